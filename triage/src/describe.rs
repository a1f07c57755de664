//! Puts what an inquiry found into words.

use spvfuzz_engine::Variant;
use spvfuzz_harness::{Blame, Failure};
use spvfuzz_ir::Module;
use spvfuzz_job::{Buffer, Job, Outputs, tools};

use crate::alarm::{Culprit, Halt, Outcome, Symptom};
use crate::case::Case;
use crate::confirm::Verdict;
use crate::draft::Draft;
use crate::failing::Failing;
use crate::finding::{Agreement, CauseRecord, FORMAT, Finding, Origin, Sizes, WrongValue};
use crate::inquiry::{Inquiry, Step};
use crate::oracle::{Oracle, differences};
use crate::rig::{Rig, Route};
use crate::signature::Kind;

/// How many wrong values a finding lists.
const MAX_WRONG_VALUES: usize = 8;
/// A compiler that is wrong only sometimes may need this many tries to be wrong again.
const BLAME_TRIES: usize = 8;

/// The shaders and results behind a finding.
pub struct Evidence {
    pub original: Case,
    pub variant: Variant,
    /// The original's job with the variant in it.
    pub shrunk: Witness,
    pub reduced: Witness,
    /// What `--via` or `--compiler` wrote for the reduced shader.
    pub intermediates: Vec<(String, Vec<u8>)>,
    /// The reduced shader, if SPIRV-Cross is installed and takes it.
    pub glsl: Option<String>,
    /// Lines of AmberScript that ask for what the target lacks and did not need.
    pub needless: Vec<String>,
}

impl Evidence {
    /// Whether other causes were taken out of the variant before it failed in this way.
    pub fn is_cleared(&self) -> bool {
        self.shrunk.case.words() != self.variant.words()
    }
}

/// A failing case, what it should give, and for a mismatch what it gave.
pub struct Witness {
    pub case: Case,
    pub oracle: Oracle,
    pub actual: Option<Outputs>,
}

impl From<Failing> for Witness {
    fn from(Failing { case, oracle, alarm }: Failing) -> Self {
        Self { case, oracle, actual: alarm.symptom.outputs().cloned() }
    }
}

/// The finding's id is left for the campaign to fill in.
pub fn describe(
    inquiry: &Inquiry,
    origin: Origin,
    rig: &mut Rig,
) -> Result<(Finding, Evidence), Halt> {
    let Inquiry { original, variant, recheck, .. } = inquiry;
    let (shrunk, smallest, route) = (inquiry.shrunk(), inquiry.smallest(), recheck.route);
    let Failing { case, oracle, alarm } = &smallest;
    let first_wrong = inquiry.reduced.as_ref().and_then(|stage| stage.first_wrong());
    let via = rig.setup(route.target).via.clone().filter(|_| !route.skips_via);
    let (wrong_count, wrong) = match &alarm.symptom {
        Symptom::Mismatch { outputs, .. } => wrong_values(&case.job, oracle, outputs),
        _ => (0, Vec::new()),
    };
    let (log, frames) = alarm.symptom.last_words();
    let size =
        |case: &Case| Module::from_words(case.words()).map_or(0, |module| module.inst_bound());
    let compile_only = recheck.is_about_compiling || matches!(oracle, Oracle::CompileOnly);
    let glsl = (inquiry.next == Step::Done && inquiry.reduced.is_some())
        .then(|| tools::decompile(case.words()).ok())
        .flatten();
    let glsl_fails = glsl.as_ref().map(|text| fails_as_glsl(text, inquiry, case, rig));
    let mut finding = Finding {
        format: FORMAT,
        id: String::new(),
        kind: Kind::of(&alarm.symptom),
        confirmed: inquiry.is_confirmed(),
        doubt: match &inquiry.verdict {
            Verdict::Unconfirmed(doubt) => Some(doubt.to_string()),
            _ => None,
        },
        unfinished: inquiry.next != Step::Done,
        signature: inquiry.signature(),
        shape: Some(inquiry.shape()),
        cause: None,
        first_seen: None,
        met_in_reducing: inquiry.is_stray,
        glsl_fails: glsl_fails.transpose()?.flatten(),
        symptom: alarm.symptom.to_string(),
        culprit: if via.is_some() { blame(&smallest, route.target, rig)? } else { Culprit::Device },
        compile_only,
        rests_on_layout: oracle.judgements().iter().any(|own| !own.layouts.is_empty()),
        origin,
        shader: case.job.shaders[case.shader].name.clone(),
        device: rig.record(route.target),
        devices: agreements(case, compile_only, route, rig)?,
        via,
        tools: tools::versions().clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        timeout_seconds: rig.timeout.as_secs_f64(),
        reproduced: inquiry.reproduced,
        steps: variant.log().steps().len(),
        steps_before_shrinking: inquiry.first_steps,
        shrink_runs: inquiry.shrink_runs,
        reduce_runs: inquiry.reduce_runs,
        explain_seconds: inquiry.explaining_time.as_millis() as f64 / 1000.0,
        kinds: variant.log().steps().iter().map(|step| step.kind().name().to_owned()).collect(),
        instructions: Sizes {
            original: size(original),
            variant: size(&shrunk.case),
            reduced: size(case),
        },
        wrong_count,
        wrong,
        location: first_wrong.and_then(|first| first.location(case.words())),
        log,
        frames,
    };
    finding.signature.target = Some(finding.target());
    finding.cause = inquiry.cause.clone().map(|cause| CauseRecord {
        text: cause.to_string(),
        cause,
        fails_too: finding.others(false),
        passes_on: finding.others(true),
    });
    let mut needless = rig.refused_requests(&original.with_variant(variant).job, route.target);
    needless.extend(rig.refused_requests(&case.job, route.target));
    let (original, variant) = (original.clone(), variant.clone());
    // A command that hangs would only do so again.
    let is_wanted = !route.skips_via && finding.kind != Kind::Hang;
    let intermediates = if is_wanted { rig.files_left(case, route.target) } else { Vec::new() };
    let (shrunk, reduced) = (shrunk.into(), smallest.into());
    Ok((finding, Evidence { original, variant, shrunk, reduced, intermediates, glsl, needless }))
}

/// `None` if the GLSL does not compile, or is not defined.
fn fails_as_glsl(
    text: &str,
    inquiry: &Inquiry,
    case: &Case,
    rig: &mut Rig,
) -> Result<Option<bool>, Halt> {
    let recheck = &inquiry.recheck;
    let compiled = Draft::open(case, case.shader).and_then(|draft| {
        let (stage, version) = (draft.stage()?.stage, draft.module.version());
        let words = tools::compile_glsl(text, stage, Some(version)).ok()?;
        tools::validate(&words).ok()?;
        let job = case.job.with_shader(case.shader, &words, None);
        let oracle = match recheck.is_about_compiling {
            true => Oracle::CompileOnly,
            false => Oracle::judge(&job, rig.info(recheck.route.target)).ok()?,
        };
        Some((Case { job, shader: case.shader }, oracle))
    });
    let Some((case, oracle)) = compiled else { return Ok(None) };
    Ok(Some(recheck.any_quickly(&case, &oracle, rig)?.is_some_and(|own| recheck.is_alike(&own))))
}

/// How many values are wrong, and the first few.
fn wrong_values(job: &Job, oracle: &Oracle, outputs: &Outputs) -> (usize, Vec<WrongValue>) {
    let (mut count, mut listed) = (0, Vec::new());
    for (index, (seen, actual)) in job.observations().into_iter().zip(outputs).enumerate() {
        let buffer = &job.buffers[seen.buffer];
        let mut add = |offset, describe: &dyn Fn() -> (String, String, Option<String>)| {
            count += 1;
            if listed.len() < MAX_WRONG_VALUES {
                let (expected, actual, invocation) = describe();
                let (texel, buffer) = (texel_at(buffer, offset), buffer.name.clone());
                listed.push(WrongValue { buffer, offset, texel, expected, actual, invocation });
            }
        };
        match oracle {
            Oracle::Judged(judgements) => {
                judgements[0].outputs[index].mismatches(actual).for_each(|wrong| {
                    add(wrong.offset, &|| {
                        let writer = wrong.writer.map(|writer| writer.to_string());
                        (
                            wrong.allowed.to_string(),
                            wrong.allowed.show(wrong.actual, wrong.bits),
                            writer,
                        )
                    });
                })
            }
            Oracle::Baseline(baseline) => differences(buffer, &baseline[0][index], actual)
                .into_iter()
                .for_each(|(offset, expected, actual)| {
                    add(offset, &|| (format!("{expected:#x}"), format!("{actual:#x}"), None));
                }),
            Oracle::CompileOnly => {}
        }
    }
    (count, listed)
}

fn texel_at(buffer: &Buffer, offset: usize) -> Option<[u32; 2]> {
    let (shape, index) = (buffer.image?, offset / buffer.format()?.texel_bytes());
    (index < shape.texels_before(1))
        .then(|| [index as u32 % shape.extent[0], index as u32 / shape.extent[0]])
}

/// A wrong result behind `--via` is that compiler's if the reference finds its output wrong too.
fn blame(failing: &Failing, target: usize, rig: &Rig) -> Result<Culprit, Halt> {
    let Failing { case, oracle, alarm } = failing;
    let (Some(expected), Culprit::Device) = (oracle.judgements().first(), alarm.culprit) else {
        return Ok(alarm.symptom.outputs().map_or(alarm.culprit, |_| Culprit::Via));
    };
    for _ in 0..BLAME_TRIES {
        let job = match rig.translate(case, target) {
            Err(Failure::Via(_)) => return Ok(Culprit::Via),
            Err(Failure::Interrupted) => return Err(Halt::Interrupted),
            other => other?,
        };
        let blame = |actual| spvfuzz_harness::blame(expected, &job, actual, rig.info(target));
        if alarm.symptom.outputs().is_some_and(|actual| blame(actual) != Blame::Device) {
            return Ok(Culprit::Via);
        }
    }
    Ok(Culprit::Device)
}

/// Runs the case on each of the other targets.
fn agreements(
    case: &Case,
    compile_only: bool,
    failing: Route,
    rig: &mut Rig,
) -> Result<Vec<Agreement>, Halt> {
    let targets = rig.targets();
    let agreement = |target| {
        let oracle = |rig: &Rig| match compile_only {
            true => Some(Oracle::CompileOnly),
            false => Oracle::judge(&case.job, rig.info(target)).ok().filter(|_| rig.runs(target)),
        };
        let agrees = if target == failing.target {
            Some(false)
        } else if let Some(oracle) = oracle(rig) {
            match rig.test(case, &oracle, Route { target, ..failing })? {
                Outcome::Pass => Some(true),
                Outcome::Alarm(_) => Some(false),
                Outcome::Skipped(_) | Outcome::Invalid(_) => None,
            }
        } else {
            None
        };
        Ok(Agreement { device: rig.record(target), agrees })
    };
    targets.map(agreement).collect()
}
