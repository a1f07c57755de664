//! Runs a seed as it is on one target, to find out how well that target can test it.

use spvfuzz_harness::runner::{
    Alarm, Case, Halt, Kind, Limit, LoopCap, Oracle, Outcome, Route, Runner, Symptom,
};
use spvfuzz_harness::{Failure, Phase};
use spvfuzz_ir::{Id, Module};
use spvfuzz_job::unobserved::Unobserved;
use spvfuzz_job::{Command, Job, expect};
use spvfuzz_reference::Judgement;

use crate::state::results::{FileResult, Status};

/// The baseline result of a target that can take the job.
pub struct Baseline {
    pub target: usize,
    pub oracle: Oracle,
    /// What the job did as it is, without `--via`.
    pub original: Outcome,
    /// What it did with its first shader given to `--via`, if there is such a compiler.
    pub through_via: Option<Outcome>,
    /// False if variants would only hang or lose the device as the original did, or if there is
    /// nothing to compare them with.
    pub takes_variants: bool,
}

impl Baseline {
    /// The result of the seed's first test, which calibration has run.
    pub fn first_outcome(&self) -> &Outcome {
        self.through_via.as_ref().unwrap_or(&self.original)
    }
}

pub struct Assessment {
    pub status: Status,
    pub remark: Option<String>,
    failed_expectation: Option<String>,
    pub baseline: Option<Baseline>,
}

fn refusal(status: Status, reason: &str) -> Result<Assessment, Halt> {
    let remark = Some(reason.to_owned());
    Ok(Assessment { status, remark, failed_expectation: None, baseline: None })
}

/// With `has_taken_down`, the job has twice taken this target down, and is not run again.
pub fn assess(
    case: &Case,
    is_program: bool,
    has_taken_down: bool,
    target: usize,
    runner: &mut Runner,
) -> Result<Assessment, Halt> {
    let mut assessment = assess_device(case, is_program, has_taken_down, target, runner)?;
    if let Some(baseline) = assessment.baseline.as_mut().filter(|own| own.takes_variants)
        && runner.setup(target).via.is_some()
    {
        match runner.test(case, &baseline.oracle, Route::to(target))? {
            Outcome::Skipped(reason) => return refusal(Status::Skipped, &reason),
            outcome => baseline.through_via = Some(outcome),
        }
    }
    Ok(assessment)
}

/// The part that leaves out `--via`.
fn assess_device(
    case: &Case,
    is_program: bool,
    has_taken_down: bool,
    target: usize,
    runner: &mut Runner,
) -> Result<Assessment, Halt> {
    let route = Route { target, skips_via: true };
    let has_via = runner.setup(target).via.is_some();
    // A program is tested once or twice, so running it without `--via` too would double its cost.
    if has_via && is_program && !has_taken_down && !runner.is_hardware(target) {
        let (status, remark, oracle) = choose_oracle(case, target, runner);
        let oracle = if let Oracle::Baseline(_) = oracle { Oracle::CompileOnly } else { oracle };
        let (original, takes_variants) = (Outcome::Pass, true);
        let baseline =
            Some(Baseline { target, oracle, original, through_via: None, takes_variants });
        return Ok(Assessment { status, remark, failed_expectation: None, baseline });
    }
    let (mut status, mut remark, mut oracle) = choose_oracle(case, target, runner);
    let (mut original, mut takes_variants) = (Outcome::Alarm(Alarm::outage()), false);
    for is_alone in [false, true].into_iter().filter(|_| !has_taken_down) {
        (original, takes_variants) = run_original(case, &mut oracle, route, is_alone, runner)?;
        // Another test may have hung or lost the device. Then this one passes when it runs alone.
        let Outcome::Alarm(Alarm { symptom, .. }) = &original else { break };
        if !runner.is_disruptive(symptom, target) || symptom.is_outage() {
            break;
        }
    }
    // An old failure limits what can be tested just as a new one does.
    let is_old = matches!(original, Outcome::Old(_));
    if let Outcome::Old(alarm) = original {
        original = Outcome::Alarm(alarm);
    }
    let mut failed_expectation = None;
    match &original {
        Outcome::Skipped(reason) if has_via => {
            (status, remark) =
                (Status::CompileOnly, Some(format!("only --via takes it: {reason}")));
            (oracle, original, takes_variants) = (Oracle::CompileOnly, Outcome::Pass, true);
        }
        Outcome::Skipped(reason) => return refusal(Status::Skipped, reason),
        Outcome::Invalid(reason) => return refusal(Status::Error, reason),
        // Neither the reference nor the driver has seen it end, so it may well have no end.
        Outcome::Alarm(Alarm { symptom: Symptom::Hang { phase: Phase::Run, .. }, .. })
            if matches!(oracle, Oracle::Baseline(_)) =>
        {
            (status, remark) = (Status::CompileOnly, Some("it may never end".to_owned()));
            (oracle, original, takes_variants) = (Oracle::CompileOnly, Outcome::Pass, true);
        }
        Outcome::Alarm(Alarm { symptom, .. })
            if symptom.kind() == Kind::Hang || symptom.loses_device() =>
        {
            takes_variants = false;
        }
        Outcome::Alarm(Alarm { symptom: Symptom::Mismatch { .. }, .. }) => {
            let unsteady = matches!(oracle, Oracle::Baseline(_))
                .then(|| "its outputs differ from run to run".to_owned());
            let capped = oracle
                .judgements()
                .iter()
                .find_map(|each| LoopCap::reached(each, runner.info(target)));
            if let Some(reason) = unsteady.or(capped.map(|reached| reached.to_string())) {
                (status, remark, oracle, original) =
                    (Status::CompileOnly, Some(reason), Oracle::CompileOnly, Outcome::Pass);
            }
        }
        Outcome::Pass if !matches!(oracle, Oracle::CompileOnly) => {
            failed_expectation = first_failed(case, route, runner)?
        }
        Outcome::Pass | Outcome::Alarm(_) | Outcome::Old(_) => {}
    }
    if !takes_variants && let Outcome::Alarm(alarm) = &original {
        let reason = match &alarm.symptom {
            Symptom::Hang { by_watchdog: false, .. } => {
                "the original does not finish within --timeout".to_owned()
            }
            symptom => format!("the original already fails: {symptom}"),
        };
        (status, remark) = (Status::Skipped, Some(reason));
    }
    let original = match original {
        Outcome::Alarm(alarm) if is_old => Outcome::Old(alarm),
        other => other,
    };
    let baseline = Some(Baseline { target, oracle, original, through_via: None, takes_variants });
    Ok(Assessment { status, remark, failed_expectation, baseline })
}

/// Also says whether there is an oracle for variants. If they are to be compared with the original,
/// this fills in its outputs.
fn run_original(
    case: &Case,
    oracle: &mut Oracle,
    route: Route,
    is_alone: bool,
    runner: &mut Runner,
) -> Result<(Outcome, bool), Halt> {
    let limit = Limit { is_alone, ..runner.usual() };
    if let Oracle::Baseline(expected) = oracle {
        match runner.outputs(case, route, limit) {
            Ok(outputs) => *expected = outputs,
            Err(failure) => return Ok((Outcome::of(failure)?, false)),
        }
    }
    Ok((runner.test_within(case, oracle, route, limit)?, true))
}

fn choose_oracle(case: &Case, target: usize, runner: &Runner) -> (Status, Option<String>, Oracle) {
    if let Some(why) = runner.only_compiles(&case.job, target) {
        return (Status::CompileOnly, Some(why.to_owned()), Oracle::CompileOnly);
    }
    match Oracle::judge(&case.job, runner.info(target)) {
        Ok(oracle) if oracle.coverage().compared == 0 => {
            (Status::CompileOnly, Some(why_nothing_is_compared(&oracle).to_owned()), oracle)
        }
        Ok(oracle) => (Status::Tested, None, oracle),
        Err(refusal) if !refusal.allows_running(runner.is_hardware(target)) => {
            (Status::CompileOnly, Some(refusal.to_string()), Oracle::CompileOnly)
        }
        Err(refusal) => {
            let remark = format!(
                "{refusal}, so variants are compared with the original, and mismatches stay unconfirmed"
            );
            (Status::Tested, Some(remark), Oracle::Baseline(Vec::new()))
        }
    }
}

fn why_nothing_is_compared(oracle: &Oracle) -> &'static str {
    if oracle.coverage().written == 0 {
        "it writes no output that can be compared"
    } else if oracle.judgements().iter().any(|own| own.spoiled_stores > 0) {
        "it writes no output that can be compared: it all comes from poison, or from memory that nothing wrote"
    } else {
        "it writes no output that can be compared: all may be poison, or is known too roughly"
    }
}

/// The first of the script's own `EXPECT` lines that does not hold.
fn first_failed(case: &Case, route: Route, runner: &mut Runner) -> Result<Option<String>, Halt> {
    if !case.job.commands.iter().any(|command| matches!(command, Command::Expect(_))) {
        return Ok(None);
    }
    match runner.outputs(&case.with_only_input(0), route, runner.usual()) {
        Ok(outputs) => {
            let failed = expect::check(&case.job, &outputs[0]);
            Ok(failed.first().map(|first| format!("line {}: {}", first.line, first.message)))
        }
        Err(failure @ (Failure::Interrupted | Failure::Internal(_))) => {
            Outcome::of(failure).map(|_| None)
        }
        // The reference gives no values where a line rests on one that Vulkan leaves open.
        Err(_) => Ok(None),
    }
}

/// The share of the blocks that can run which some input set does run.
fn covered(job: &Job, oracle: &Oracle) -> Option<f64> {
    let (mut reached, mut all) = (0, 0);
    oracle.judgements().first()?;
    for (index, shader) in job.shaders.iter().enumerate().filter(|(_, own)| !own.generated) {
        let module = Module::from_words(&shader.words).ok()?;
        let stages = job.pipelines.iter().flat_map(|pipeline| &pipeline.stages);
        let entries =
            stages.filter(|own| own.shader == index).filter_map(|it| it.entry_in(&module));
        let entries = Vec::from_iter(entries.map(|entry| entry.function));
        let is_called = |&&function: &&Id| {
            module.call_graph().entries_reaching(function).iter().any(|own| entries.contains(own))
        };
        let blocks = module
            .functions()
            .iter()
            .filter(is_called)
            .flat_map(|&id| module.function(id).blocks());
        for label in blocks.filter(|&&label| module.cfg_of(label).is_reachable(label)) {
            let has_run = |own: &Judgement| own.blocks_reached[index].contains(label);
            (reached, all) =
                (reached + usize::from(oracle.judgements().iter().any(has_run)), all + 1);
        }
    }
    Some((reached * 1000).checked_div(all)? as f64 / 1000.0)
}

/// A file counts as its best target has it. What the others lack goes in the note.
pub fn file_result(
    path: String,
    job: Option<&Job>,
    assessments: &[Assessment],
    runner: &Runner,
) -> FileResult {
    let (best_target, best) = assessments
        .iter()
        .enumerate()
        .min_by_key(|(_, each)| each.status)
        .expect("there is a target");
    let reason = best.remark.clone().filter(|_| best.status != Status::Tested);
    let remarks =
        assessments.iter().enumerate().filter_map(|(target, each)| match each.remark.as_ref()? {
            remark if target == best_target => reason.is_none().then(|| remark.clone()),
            remark => (each.remark != best.remark)
                .then(|| format!("on {}: {remark}", runner.info(target).name)),
        });
    let unobserved = job.filter(|_| best.status == Status::Tested).map(Unobserved::of);
    let unobserved = unobserved.unwrap_or_default();
    let note = Some(remarks.chain(unobserved.note()).collect::<Vec<String>>().join("; "))
        .filter(|note| !note.is_empty());
    let coverage = best
        .baseline
        .as_ref()
        .map(|baseline| baseline.oracle.coverage())
        .filter(|own| own.written > 0);
    let compared = coverage
        .map(|own| (own.compared * 1000 / unobserved.total_bytes(own.written)) as f64 / 1000.0);
    let failed_expectation = assessments.iter().find_map(|each| each.failed_expectation.clone());
    FileResult {
        compared,
        covered: best.baseline.as_ref().and_then(|baseline| covered(job?, &baseline.oracle)),
        note,
        failed_expectation,
        ..FileResult::new(path, best.status, reason)
    }
}
