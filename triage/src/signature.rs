//! What findings are grouped by.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use spvfuzz_harness::Phase;
use spvfuzz_ir::{Id, Module};

use crate::alarm::{Alarm, Culprit, Symptom, first_line};
use crate::cause::Cause;
use crate::features::Features;
use crate::message::{Wording, normalize, panic, reason};

const MAX_FRAMES: usize = 3;
/// Parts a signal or a Vulkan error from what the driver said of it.
const BEFORE_WORDS: &str = "; ";
const VIA: &str = "via, ";
const ON: &str = "on ";
const VULKAN_CALL: &str = "vkCreate";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Mismatch,
    Crash,
    Hang,
    CompileError,
    InvalidOutput,
}

impl Kind {
    const ALL: [Self; 5] =
        [Self::Mismatch, Self::Crash, Self::Hang, Self::CompileError, Self::InvalidOutput];

    /// For these, the symptom is where the harm came out and not where it was done.
    pub fn is_wrong_code(self) -> bool {
        matches!(self, Self::Mismatch | Self::InvalidOutput)
    }

    pub fn of(symptom: &Symptom) -> Self {
        match symptom {
            Symptom::Mismatch { .. } | Symptom::Undefined(_) => Self::Mismatch,
            Symptom::Crash { .. } => Self::Crash,
            Symptom::Hang { .. } => Self::Hang,
            Symptom::CompileError(_) => Self::CompileError,
            Symptom::InvalidOutput(_) => Self::InvalidOutput,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mismatch => "mismatch",
            Self::Crash => "crash",
            Self::Hang => "hang",
            Self::CompileError => "compile_error",
            Self::InvalidOutput => "invalid_output",
        })
    }
}

/// One line of text with nothing in it that depends on the run: `kind: symptom; cause; on target`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Signature {
    pub kind: Kind,
    /// Empty for a mismatch with a cause.
    detail: String,
    pub cause: Option<Cause>,
    pub target: Option<String>,
}

impl Signature {
    fn new(kind: Kind, detail: String) -> Self {
        Self { kind, detail, cause: None, target: None }
    }

    /// `None` for a mismatch, whose symptom tells nothing of its cause.
    pub fn of_symptom(alarm: &Alarm) -> Option<Self> {
        Self::worded(alarm, Wording::Current)
    }

    pub(crate) fn worded(alarm: &Alarm, wording: Wording) -> Option<Self> {
        let plain = |text| normalize(text, wording);
        let detail = match &alarm.symptom {
            Symptom::Mismatch { .. } | Symptom::Undefined(_) => return None,
            Symptom::Crash { cause, log, frames, .. } => match (reason(log, wording), wording) {
                (Some(said), Wording::Current) => format!("{cause}{BEFORE_WORDS}{}", plain(said)),
                (Some(said), Wording::Released) => format!("{cause}, {}", plain(said)),
                (None, _) => {
                    let places = frames.iter().filter_map(|frame| frame.split(" in ").next());
                    Vec::from_iter([cause.as_str()].into_iter().chain(places.take(MAX_FRAMES)))
                        .join(", ")
                }
            },
            Symptom::Hang { phase: Phase::Compile, .. } => "compiling".to_owned(),
            Symptom::Hang { phase: Phase::Run, .. } => "running".to_owned(),
            Symptom::CompileError(text) => match first_line(text) {
                // A driver's first line is only a Vulkan error code.
                (code, log) if code.starts_with(VULKAN_CALL) && !log.is_empty() => {
                    let said = panic(log).or(reason(log, wording)).or(log.lines().next());
                    format!("{}{BEFORE_WORDS}{}", plain(code), plain(said.unwrap_or(log)))
                }
                (message, _) => plain(message),
            },
            Symptom::InvalidOutput(message) => plain(message),
        };
        let detail = if alarm.culprit == Culprit::Via { format!("{VIA}{detail}") } else { detail };
        Some(Self::new(Kind::of(&alarm.symptom), detail))
    }

    /// That of a mismatch, from what is left of the shader and from its first wrong value.
    pub(crate) fn of_reduced(words: &[u32], located: Option<Id>) -> Self {
        let features = features(words, |module| Features::of_reduced(module, located));
        Self::new(Kind::Mismatch, features.to_string())
    }

    /// That of a mismatch which is not reduced, from all that its shader has.
    pub(crate) fn of_whole(words: &[u32]) -> Self {
        Self::new(Kind::Mismatch, features(words, Features::of_whole).to_string())
    }

    /// The same from the kinds of step that it needs, if there are any.
    pub(crate) fn of_steps(kinds: &BTreeSet<&str>) -> Option<Self> {
        let detail = Vec::from_iter(kinds.iter().copied()).join(" ");
        (!kinds.is_empty()).then_some(Self::new(Kind::Mismatch, detail))
    }

    pub(crate) fn with_cause(mut self, cause: Option<Cause>) -> Self {
        if self.kind == Kind::Mismatch && cause.is_some() {
            self.detail.clear();
        }
        Self { cause, ..self }
    }

    /// Whether it is a crash with a message, which names the bug better than any experiment does.
    pub fn names_its_cause(&self) -> bool {
        self.kind == Kind::Crash && self.detail.contains(BEFORE_WORDS)
    }

    /// Whether the compiler gave a message or a stack.
    fn has_words(&self) -> bool {
        let detail = self.detail.trim_start_matches(VIA);
        match self.kind {
            Kind::Mismatch | Kind::Hang => false,
            Kind::Crash => detail.contains([',', ';']),
            _ if detail.starts_with(VULKAN_CALL) => detail.contains(BEFORE_WORDS),
            _ => !detail.starts_with("exit status"),
        }
    }

    pub fn has_symptom(&self, other: &Self) -> bool {
        (self.kind, &self.detail) == (other.kind, &other.detail)
    }

    /// Whether two failures on one target are taken to have one cause.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_same_symptom = self.has_symptom(other);
        match (&self.cause, &other.cause) {
            _ if self.names_its_cause() => is_same_symptom,
            (Some(one), Some(own)) if self.kind == Kind::InvalidOutput && !is_same_symptom => {
                self.kind == other.kind
                    && (one.has_remedy() && one.is_like(own) || one.shares_constant(own))
            }
            (Some(one), Some(other)) if self.has_words() => {
                is_same_symptom && one.may_be_like(other)
            }
            (Some(one), Some(other)) => is_same_symptom && one.is_like(other),
            (None, None) if [self.kind, other.kind] == [Kind::Mismatch; 2] => {
                Features::parse(&self.detail).is_like(&Features::parse(&other.detail))
            }
            _ => is_same_symptom,
        }
    }

    /// Whether this entry of a `--known` list takes in a finding. In doubt it does not.
    pub(crate) fn covers(&self, own: &Self, shape: Option<&Self>, on: &str) -> bool {
        if self.target.as_ref().is_some_and(|target| target != on) {
            return false;
        } else if self.cause.is_some() {
            return (own.cause.is_some() || self.has_words()) && self.is_like(own);
        }
        [own, shape.unwrap_or(own)].into_iter().any(|other| match self.kind {
            _ if self.kind != other.kind || other.detail.is_empty() => false,
            Kind::Mismatch => {
                Features::parse(&self.detail).is_close_to(&Features::parse(&other.detail))
            }
            // Released lists have a bare Vulkan error, whatever the driver said of it.
            Kind::CompileError
                if other.detail.starts_with(&(self.detail.clone() + BEFORE_WORDS)) =>
            {
                true
            }
            _ => self.detail == other.detail,
        })
    }

    /// Whether it would take in other bugs, as an entry of a `--known` list.
    pub fn is_broad(&self) -> bool {
        match (&self.cause, self.kind) {
            (Some(cause), _) => self.kind == Kind::Mismatch && cause.is_broad(),
            (None, Kind::Mismatch) => Features::parse(&self.detail).is_broad(),
            (None, _) => !self.has_words(),
        }
    }
}

fn features(words: &[u32], of: impl FnOnce(&Module) -> Features) -> Features {
    Module::from_words(words).map(|module| of(&module)).unwrap_or_default()
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            Some(self.detail.clone()).filter(|detail| !detail.is_empty()),
            self.cause.as_ref().map(Cause::to_string),
            self.target.as_ref().map(|target| format!("{ON}{target}")),
        ];
        write!(f, "{}: {}", self.kind, Vec::from_iter(parts.into_iter().flatten()).join("; "))
    }
}

impl FromStr for Signature {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once(':').and_then(|(kind, rest)| {
            let kind = Kind::ALL.into_iter().find(|each| each.to_string() == kind)?;
            let mut parts = Vec::from_iter(rest.trim().split("; "));
            let target = parts.pop_if(|last| last.starts_with(ON));
            let cause = Cause::parse(&parts);
            parts.truncate(
                parts.iter().position(|part| part.starts_with("needs ")).unwrap_or(usize::MAX),
            );
            let target = target.map(|part| part[ON.len()..].to_owned());
            Some(Self { kind, detail: parts.join("; "), cause, target })
        });
        parsed.ok_or_else(|| format!("`{text}` is not a finding's signature"))
    }
}

impl From<Signature> for String {
    fn from(signature: Signature) -> Self {
        signature.to_string()
    }
}

impl TryFrom<String> for Signature {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crash(log: &str) -> Option<Signature> {
        let symptom = Symptom::Crash {
            phase: Phase::Compile,
            cause: "SIGABRT".into(),
            log: log.into(),
            frames: Vec::new(),
        };
        Signature::of_symptom(&Alarm::new(symptom, Culprit::Device))
    }

    #[test]
    fn a_crash_is_known_by_its_assertion_whatever_the_numbers_and_folders() {
        let first =
            crash("loading\n/a/b/nir_opt.c:120: fold_i32: Assertion `ssa 17 at 0x55aa' failed.");
        assert_eq!(
            first,
            crash("/build/nir_opt.c:131: fold_i32: Assertion `ssa 4096 at 0x7f01' failed.")
        );
        assert_ne!(
            first,
            crash("/a/b/nir_opt.c:120: fold_i64: Assertion `ssa 17 at 0x55aa' failed.")
        );
        assert_eq!(first.as_ref().unwrap().to_string().parse().ok(), first);
    }

    #[test]
    fn a_dump_is_no_reason_and_a_panic_is_known_by_its_message() {
        assert_eq!(crash(&"MESA: error: block b1\n".repeat(40)), crash(""));
        let refusal = |message| {
            let text =
                format!("vkCreate gave an error\nthread 'a' panicked at a.rs:1:2:\n{message}");
            Signature::of_symptom(&Alarm::new(Symptom::CompileError(text), Culprit::Device))
        };
        assert_ne!(refusal("no such width"), refusal("no such register"));
    }

    #[test]
    fn a_message_counts_before_the_frames() {
        let at = |frame: &str| {
            let (log, frames) = ("Unhandled ALU op pack".into(), vec![frame.into()]);
            let symptom =
                Symptom::Crash { phase: Phase::Compile, cause: "SIGSEGV".into(), log, frames };
            Signature::of_symptom(&Alarm::new(symptom, Culprit::Device))
        };
        assert_eq!(at("lib+0x10"), at("lib+0x20"));
    }
}
