//! `finding.json`.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use spvfuzz_harness::CommandLine;
use spvfuzz_harness::runner::{Builds, Culprit, DeviceRecord, Fingerprint, Kind, TargetId};

use crate::cause::Cause;

/// The version of `finding.json`.
pub const FINDING_FORMAT: u32 = 3;
/// The chance that a failing candidate is let go as passing.
const MISS_CHANCE: f64 = 0.005;
const MAX_ATTEMPTS: u32 = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub format: u32,
    /// The name of its folder.
    pub id: String,
    pub kind: Kind,
    pub confirmed: bool,
    /// Why it is not confirmed.
    pub doubt: Option<String>,
    /// Whether it was saved before triage had finished with it. `--resume` replaces it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The key of its bug as text, which the store fills in together with the id.
    pub signature: String,
    /// The same as `signature`.
    pub shape: String,
    pub target: TargetId,
    pub fingerprint: Fingerprint,
    /// A hash of the shader that the variant was made from.
    pub original_hash: String,
    /// `None` unless reduction and the experiments ran to their end.
    #[serde(default)]
    pub cause: Option<CauseRecord>,
    /// When its first alarm was raised, in seconds into the campaign.
    #[serde(default)]
    pub first_seen: Option<f64>,
    /// Whether its original is no file of the corpus, but a shader that reduction made from one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub met_in_reducing: bool,
    /// Whether the reduced shader still fails as GLSL, compiled again. `None` if that cannot be told.
    #[serde(default)]
    pub glsl_fails: Option<bool>,
    /// How `spirv-opt -O` fails on the reduced shader with no driver, if it does and the finding is
    /// a device's. Many drivers run its passes.
    #[serde(default)]
    pub spirv_opt: Option<String>,
    pub symptom: String,
    pub culprit: Culprit,
    /// Whether the shader is only to be compiled, since running it may be undefined.
    pub compile_only: bool,
    /// Whether its expected values hold only for the layout of subgroups that the device reported.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rests_on_layout: bool,
    pub origin: Origin,
    /// The name of the shader under test.
    pub shader: String,
    pub device: DeviceRecord,
    /// Set if the campaign had a `--baseline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builds: Option<Builds>,
    /// Every device of the campaign.
    pub devices: Vec<Agreement>,
    /// Set if the failure needs this compiler to run before the device.
    pub via: Option<CommandLine>,
    pub tools: BTreeMap<String, String>,
    /// That of `spvfuzz-diff`.
    pub version: String,
    pub timeout_seconds: f64,
    pub reproduced: Reproduced,
    pub steps: usize,
    pub steps_before_shrinking: usize,
    pub shrink_runs: usize,
    /// How many shaders were run on the device to reduce it and to locate the fault.
    #[serde(default)]
    pub reduce_runs: usize,
    /// How long the experiments took.
    #[serde(default)]
    pub explain_seconds: f64,
    /// The kind of each step.
    pub kinds: Vec<String>,
    pub instructions: Sizes,
    /// The values that the reduced shader reads from its buffers, one on each line.
    #[serde(default)]
    pub inputs: Vec<String>,
    /// How many output values of the reduced shader are wrong; `wrong` has the first few.
    pub wrong_count: usize,
    pub wrong: Vec<WrongValue>,
    pub location: Option<Location>,
    /// The lines of `log` that say which of the compiler's checks failed.
    #[serde(default)]
    pub failed_check: Option<String>,
    /// All that a failing compiler printed, and the top of its stack.
    pub log: String,
    pub frames: Vec<String>,
}

/// A cause as reports give it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CauseRecord {
    pub text: String,
    #[serde(flatten)]
    pub cause: Cause,
    /// The campaign's other targets.
    pub fails_too: Vec<String>,
    pub passes_on: Vec<String>,
}

impl Finding {
    pub fn is_vias(&self) -> bool {
        self.culprit == Culprit::Via
    }

    /// The campaign's other targets on which the reduced shader is right, or is not.
    pub fn others(&self, agree: bool) -> Vec<String> {
        let others = self.devices.iter().filter(|other| other.device != self.device);
        others.filter(|it| it.agrees == Some(agree)).map(|it| it.device.to_string()).collect()
    }

    /// What goes wrong and what triggers it, in one line.
    pub fn title(&self) -> String {
        let cause = self.cause.as_ref().map(|cause| format!(": {}", cause.text));
        format!("{}: {}{}", self.target.compiler, self.symptom, cause.unwrap_or_default())
    }

    /// What a reader of a report needs to know first, as (label, value).
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Origin { path, seed, variant } = &self.origin;
        let Sizes { original, variant: varied, reduced } = self.instructions;
        let Reproduced { failures, runs } = self.reproduced;
        let standing = match &self.doubt {
            Some(doubt) => format!("unconfirmed: {doubt}"),
            None if self.compile_only => {
                "confirmed: the shader is valid, and fails in compiling".to_owned()
            }
            None => "confirmed: the shader is valid, and its behaviour is defined".to_owned(),
        };
        let mut facts = match self.builds.clone() {
            Some(Builds { tested, baseline }) => {
                let label = if self.confirmed { "Passes on the baseline" } else { "Baseline" };
                vec![("Fails on", tested), (label, baseline)]
            }
            None => vec![("Device", self.device.to_string())],
        };
        let no_cause = "not known, because the shader was not reduced to the end";
        facts.push(("Cause", self.cause.as_ref().map_or(no_cause, |own| &own.text).to_owned()));
        facts.extend((self.rests_on_layout && self.kind == Kind::Mismatch).then(|| {
            let text = "the expected values are for the layout that this shader reported, \
                        in a run that was wrong too; another device may form them otherwise";
            ("Subgroups", text.to_owned())
        }));
        facts.extend(self.spirv_opt.as_ref().map(|how| {
            ("Without the driver", format!("spirv-opt -O alone {how}, so look there first"))
        }));
        facts.extend(self.via.as_ref().map(|via| {
            let blame = if self.culprit == Culprit::Via {
                "at fault"
            } else {
                "its output is sound, and the device is at fault"
            };
            ("Compiler before it", format!("{} ({blame})", via.command))
        }));
        facts.extend([
            ("Standing", standing),
            ("Reproduced", format!("{failures} of {runs} runs in a new process")),
            ("Shader", format!("{} of {path}, variant {variant} of seed {seed}", self.shader)),
            (
                "Steps",
                format!(
                    "{} of {}, after {} runs",
                    self.steps, self.steps_before_shrinking, self.shrink_runs
                ),
            ),
            (
                "Instructions",
                format!("{original} in the original, {varied} in the variant, {reduced} reduced"),
            ),
            ("Signature", self.signature.clone()),
        ]);
        for Agreement { device, agrees } in
            self.devices.iter().filter(|other| other.device != self.device)
        {
            let label =
                agrees.map_or("Not known for", |agrees| match (agrees, self.compile_only) {
                    (true, true) => "Compiles on",
                    (true, false) => "Agrees with the reference",
                    (false, _) => "Fails too",
                });
            facts.push((label, device.to_string()));
        }
        facts
    }

    /// The finding in one line.
    pub fn headline(&self) -> String {
        let Self { symptom, steps, reproduced: Reproduced { failures, runs }, .. } = self;
        let culprit = if self.culprit == Culprit::Via { "--via" } else { &self.device.name };
        let steps = match steps {
            _ if self.met_in_reducing => "met while reducing another".to_owned(),
            0 => "the original itself".to_owned(),
            1 => "1 step".to_owned(),
            _ => format!("{steps} steps"),
        };
        let standing = match self.confirmed {
            false => ", unconfirmed".to_owned(),
            true if failures < runs => format!(", {failures} runs in {runs}"),
            true => String::new(),
        };
        let (path, size) = (&self.origin.path, self.instructions.reduced);
        let state = if self.unfinished { ", still to be reduced" } else { "" };
        let cause = self.cause.as_ref().map(|own| format!(": {}", own.text)).unwrap_or_default();
        format!(
            "{symptom} from {culprit} on {path} ({steps}, {size} instructions{standing}{state}){cause}"
        )
    }
}

/// Which variant of which file a finding came from. Variant 0 is the original.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub path: String,
    pub seed: u64,
    pub variant: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agreement {
    #[serde(flatten)]
    pub device: DeviceRecord,
    /// Whether it agrees with the reference on the reduced shader; `None` if that cannot be told.
    pub agrees: Option<bool>,
}

/// How often the failure came when it was run again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reproduced {
    pub failures: u32,
    pub runs: u32,
}

impl Reproduced {
    /// How many runs it takes to be fairly sure that a failure of this rate is gone.
    pub fn attempts(self) -> u32 {
        if self.failures >= self.runs {
            return 1;
        }
        // A few runs give a rough rate, so take it to be lower than it looks.
        let rate = (f64::from(self.failures) / f64::from(self.runs)).clamp(0.1, 0.75) * 0.6;
        (MISS_CHANCE.log(1.0 - rate).ceil() as u32).min(MAX_ATTEMPTS)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sizes {
    pub original: u32,
    pub variant: u32,
    pub reduced: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrongValue {
    pub buffer: String,
    pub offset: usize,
    /// Its (x, y), if the buffer is an image.
    pub texel: Option<[u32; 2]>,
    pub expected: String,
    pub actual: String,
    /// Who wrote it.
    pub invocation: Option<String>,
}

impl fmt::Display for WrongValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, byte {}", self.buffer, self.offset)?;
        if let Some([x, y]) = self.texel {
            write!(f, " (texel {x}, {y})")?;
        }
        write!(f, ": expected {}, got {}", self.expected, self.actual)?;
        self.invocation.iter().try_for_each(|invocation| write!(f, ", written by {invocation}"))
    }
}

/// The first instruction of the reduced shader whose value departs from the reference.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Location {
    pub instruction: String,
    pub source_line: Option<String>,
    pub invocation: String,
    pub expected: String,
    pub actual: String,
    /// The values that the reference has for its operands, as in `%7 = 3`.
    #[serde(default)]
    pub operands: Vec<String>,
    /// Set if the value was not seen to be wrong where it is computed. It says where it was.
    #[serde(default)]
    pub remark: Option<String>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { instruction, source_line, invocation, expected, actual, .. } = self;
        let source = source_line.as_ref().map(|line| format!("  ; {line}")).unwrap_or_default();
        write!(f, "{instruction}{source}\nexpected {expected}, got {actual}, in {invocation}")?;
        if !self.operands.is_empty() {
            write!(f, "\nits operands should be {}", self.operands.join(", "))?;
        }
        self.remark.iter().try_for_each(|remark| write!(f, "\n{remark}"))
    }
}
