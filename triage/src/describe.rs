//! Gathers what an investigation found into a finding and its evidence.

use spvfuzz_engine::Variant;
use spvfuzz_harness::runner::{
    Case, Culprit, Fingerprint, Halt, Kind, Limit, Oracle, Outcome, Route, Runner, Symptom,
    differences,
};
use spvfuzz_harness::{Blame, Failure, failed_check, is_emulated};
use spvfuzz_ir::{Module, bytes_from_words};
use spvfuzz_job::{Buffer, DeviceInfo, Job, Outputs, tools};
use spvfuzz_reference::{Change, Options, Refusal, judge};
use xxhash_rust::xxh3::xxh3_64;

use crate::confirm::{Doubt, Verdict};
use crate::failing::Failing;
use crate::finding::{Agreement, CauseRecord, FINDING_FORMAT, Finding, Origin, Sizes, WrongValue};
use crate::investigation::{Investigation, Step};
use crate::recheck::Recheck;
use crate::{inputs, source};

/// How many wrong values a finding lists.
const MAX_WRONG_VALUES: usize = 8;
/// A compiler that is wrong only sometimes may need this many tries to be wrong again.
const BLAME_TRIES: usize = 8;
/// An old bug may show only in some runs, so a regression has to pass this often on the baseline.
const BASELINE_RUNS: u32 = 8;

/// The shaders and results behind a finding.
pub struct Evidence {
    pub original: Case,
    pub variant: Variant,
    /// The original's job with the variant in it.
    pub shrunk: Witness,
    pub reduced: Witness,
    /// What `--via` or `--compiler` wrote for the reduced shader, or the driver's listing of it.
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

/// The finding's id and signature are left for the store to fill in.
pub fn describe(
    investigation: &Investigation,
    origin: Origin,
    runner: &mut Runner,
) -> Result<(Finding, Evidence), Halt> {
    let Investigation { original, variant, recheck, .. } = investigation;
    let (shrunk, smallest, route) =
        (investigation.shrunk(), investigation.smallest(), recheck.route);
    let Failing { case, oracle, alarm } = &smallest;
    let via = runner.setup(route.target).via.clone().filter(|_| !route.skips_via);
    let (wrong_count, wrong) = match &alarm.symptom {
        Symptom::Mismatch { outputs, .. } => wrong_values(&case.job, oracle, outputs),
        _ => (0, Vec::new()),
    };
    let blamed = via
        .as_ref()
        .map_or(Ok(Some(Culprit::Device)), |_| blame(&smallest, route.target, runner))?;
    let culprit = blamed.unwrap_or(Culprit::Via);
    let compile_only = recheck.is_about_compiling
        || matches!(oracle, Oracle::CompileOnly)
        || runner.only_compiles(&case.job, route.target).is_some();
    let passes_on_baseline = if investigation.next == Step::Done && runner.losses_left > 0 {
        let oracle = if compile_only { &Oracle::CompileOnly } else { oracle };
        let runs = BASELINE_RUNS.max(investigation.reproduced.attempts() * 2);
        runner.passes_on_baseline(case, oracle, route, runs)?
    } else {
        !alarm.fails_on_baseline
    };
    let is_reduced = investigation.next == Step::Done && investigation.reduced.is_some();
    let is_drivers = is_reduced && via.is_none() && runner.setup(route.target).is_vulkan();
    let doubt = match &investigation.verdict {
        Verdict::Unconfirmed(doubt) => Some(doubt.clone()),
        _ if !passes_on_baseline => Some(Doubt::FailsOnBaseline),
        _ if blamed.is_none() => Some(Doubt::UnknownCulprit),
        _ if is_drivers && recheck.passes_as_script(case, oracle, runner)? => {
            Some(Doubt::NotFromScript)
        }
        _ if alarm.symptom.kind() == Kind::Mismatch => {
            runner.unverified(case, route).map(Doubt::Emulated)
        }
        _ => None,
    };
    let device = runner.record(route.target);
    let size =
        |case: &Case| Module::from_words(case.words()).map_or(0, |module| module.inst_bound());
    let glsl = if is_reduced { source::glsl(case, recheck, runner)? } else { None };
    let mut finding = Finding {
        format: FINDING_FORMAT,
        id: String::new(),
        kind: alarm.symptom.kind(),
        confirmed: doubt.is_none(),
        doubt: doubt.map(|doubt| doubt.to_string()),
        unfinished: investigation.next != Step::Done,
        signature: String::new(),
        shape: String::new(),
        target: device.id(via.as_ref().filter(|_| culprit == Culprit::Via)),
        fingerprint: Fingerprint::of(&alarm.symptom),
        original_hash: format!("{:016x}", xxh3_64(&bytes_from_words(original.words()))),
        cause: None,
        first_seen: None,
        met_in_reducing: investigation.is_slippage,
        glsl_fails: glsl.as_ref().and_then(|glsl| glsl.fails),
        spirv_opt: is_drivers
            .then(|| optimizer_fault(&smallest, runner.info(route.target)))
            .flatten(),
        symptom: alarm.symptom.to_string(),
        culprit,
        compile_only,
        rests_on_layout: oracle.judgements().iter().any(|own| !own.layouts.is_empty()),
        origin,
        shader: case.job.shaders[case.shader].name.clone(),
        device,
        builds: runner.builds(),
        devices: agreements(case, compile_only, recheck, runner)?,
        via,
        tools: tools::versions().clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        timeout_seconds: runner.timeout.as_secs_f64(),
        reproduced: investigation.reproduced,
        steps: variant.log().steps().len(),
        steps_before_shrinking: investigation.first_steps,
        shrink_runs: investigation.shrink_runs,
        reduce_runs: investigation.reduce_runs,
        explain_seconds: investigation.explaining_time.as_millis() as f64 / 1000.0,
        kinds: variant.log().steps().iter().map(|step| step.kind().name().to_owned()).collect(),
        instructions: Sizes {
            original: size(original),
            variant: size(&shrunk.case),
            reduced: size(case),
        },
        inputs: inputs::inputs(case),
        wrong_count,
        wrong,
        location: investigation.reduced.as_ref().and_then(|stage| stage.location()),
        failed_check: failed_check(alarm.symptom.log()).map(|check| check.as_printed),
        log: alarm.symptom.log().to_owned(),
        frames: alarm.symptom.frames().iter().map(ToString::to_string).collect(),
    };
    finding.cause = investigation.cause.clone().map(|cause| CauseRecord {
        text: cause.to_string(),
        cause,
        fails_too: finding.others(false),
        passes_on: finding.others(true),
    });
    let mut needless = runner.refused_requests(&original.with_variant(variant).job, route.target);
    needless.extend(runner.refused_requests(&case.job, route.target));
    let (original, variant) = (original.clone(), variant.clone());
    // A command that hangs would only do so again. A driver's listing takes a new worker, so it waits
    // for a reduced shader that compiles.
    let has_files = finding.via.is_some()
        || !runner.setup(route.target).is_vulkan()
        || is_emulated(runner.info(route.target))
        || (is_reduced && !compile_only);
    let is_wanted = has_files && !route.skips_via && finding.kind != Kind::Hang;
    let wrong_value = match (&alarm.symptom, oracle) {
        (Symptom::Mismatch { outputs, .. }, Oracle::Judged(judgements)) => judgements[0]
            .outputs
            .iter()
            .zip(outputs)
            .find_map(|(own, got)| own.mismatches(got).next()),
        _ => None,
    };
    let intermediates =
        if is_wanted { runner.files_left(case, route.target, wrong_value) } else { Vec::new() };
    let (shrunk, reduced, glsl) = (shrunk.into(), smallest.into(), glsl.map(|glsl| glsl.text));
    Ok((finding, Evidence { original, variant, shrunk, reduced, intermediates, glsl, needless }))
}

/// What `spirv-opt -O` does wrong with the shader, judged by the validator and the reference alone.
fn optimizer_fault(Failing { case, oracle, .. }: &Failing, device: &DeviceInfo) -> Option<String> {
    let words = match tools::optimize(case.words(), &["-O"]) {
        Ok(words) => words,
        // It also refuses what is too new for it, which is no fault.
        Err(error) => {
            return error.message.contains("signal").then(|| "crashes on this shader".to_owned());
        }
    };
    if tools::validate(&words).is_err_and(|error| error.kind == tools::ErrorKind::Invalid) {
        return Some("makes this shader invalid".to_owned());
    }
    let expected = oracle.judgements().first()?;
    let options = Options { layouts: expected.layouts.clone(), ..Options::default() };
    match judge(&case.job.with_shader(case.shader, &words, None), 0, device, &options) {
        Ok(given) => matches!(expected.change_in(&given)?, Change::Conflict { .. })
            .then(|| "changes this shader's output".to_owned()),
        Err(Refusal::Undefined(_)) => Some("gives this shader undefined behaviour".to_owned()),
        Err(_) => None,
    }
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

/// Who is at fault for a failure behind `--via`. `None` if the reference cannot tell.
fn blame(failing: &Failing, target: usize, runner: &Runner) -> Result<Option<Culprit>, Halt> {
    let Failing { case, oracle, alarm } = failing;
    let Some(actual) = alarm.symptom.outputs() else { return Ok(Some(alarm.culprit)) };
    let Some(expected) = oracle.judgements().first() else { return Ok(None) };
    for _ in 0..BLAME_TRIES {
        let job = match runner.translate(case, target) {
            Err(Failure::Via(_)) => return Ok(Some(Culprit::Via)),
            Err(Failure::Interrupted) => return Err(Halt::Interrupted),
            other => other?,
        };
        match spvfuzz_harness::blame(expected, &job, actual, runner.info(target)) {
            Blame::Compiler => return Ok(Some(Culprit::Via)),
            Blame::Unknown => return Ok(None),
            Blame::Device => {}
        }
    }
    Ok(Some(Culprit::Device))
}

/// Runs the case on each of the other targets.
fn agreements(
    case: &Case,
    compile_only: bool,
    &Recheck { route: failing, is_disruptive: is_alone, .. }: &Recheck,
    runner: &mut Runner,
) -> Result<Vec<Agreement>, Halt> {
    let targets = runner.targets();
    let limit = Limit { is_alone, ..runner.usual() };
    let agreement = |target| {
        let oracle = |runner: &Runner| match compile_only {
            true => Some(Oracle::CompileOnly),
            false => {
                Oracle::judge(&case.job, runner.info(target)).ok().filter(|_| runner.runs(target))
            }
        };
        let agrees = if target == failing.target {
            Some(false)
        } else if let Some(oracle) = oracle(runner) {
            match runner.test_within(case, &oracle, Route { target, ..failing }, limit)? {
                Outcome::Pass => Some(true),
                Outcome::Alarm(_) | Outcome::Old(_) => Some(false),
                _ => None,
            }
        } else {
            None
        };
        Ok(Agreement { device: runner.record(target), agrees })
    };
    targets.map(agreement).collect()
}
