//! How well a target can test a job, and what the job does on it as it is.

use spvfuzz_harness::Failure;
use spvfuzz_ir::{Id, Module};
use spvfuzz_job::unobserved::Unobserved;
use spvfuzz_job::{Command, Job, expect};
use spvfuzz_reference::Judgement;
use spvfuzz_triage::{Alarm, Case, Halt, Oracle, Outcome, Rig, Route, Symptom, loop_cap};

use crate::report::{ShaderEntry, Status};

/// A target that can take the job.
pub struct Bench {
    pub target: usize,
    pub oracle: Oracle,
    /// What the job did as it is, without `--via`.
    pub original: Outcome,
    /// Unset if variants would only fail slowly as the original did, or have nothing to be held against.
    pub takes_variants: bool,
}

pub struct Assessment {
    status: Status,
    remark: Option<String>,
    failed_expectation: Option<String>,
    pub bench: Option<Bench>,
}

pub fn assess(
    case: &Case,
    is_program: bool,
    target: usize,
    rig: &mut Rig,
) -> Result<Assessment, Halt> {
    let route = Route { target, skips_via: true };
    let refusal = |status, reason: &String| {
        Ok(Assessment {
            status,
            remark: Some(reason.clone()),
            failed_expectation: None,
            bench: None,
        })
    };
    let has_via = rig.setup(target).via.is_some();
    // A program is tested once or twice, so running it without `--via` too would double its cost.
    if has_via && is_program && !rig.is_hardware(target) {
        let (status, remark, oracle) = choose_oracle(case, target, rig);
        let oracle = if let Oracle::Baseline(_) = oracle { Oracle::CompileOnly } else { oracle };
        let bench = Some(Bench { target, oracle, original: Outcome::Pass, takes_variants: true });
        return Ok(Assessment { status, remark, failed_expectation: None, bench });
    }
    if has_via && let Err(Failure::Unsupported(reason)) = rig.translate(case, target) {
        return refusal(Status::Skipped, &reason);
    }
    let (mut status, mut remark, mut oracle) = choose_oracle(case, target, rig);
    let mut original = Outcome::Pass;
    if matches!(oracle, Oracle::Baseline(_)) {
        match rig.outputs(case, route) {
            Ok(outputs) => oracle = Oracle::Baseline(outputs),
            Err(failure) => original = Outcome::of(failure)?,
        }
    }
    let mut takes_variants = matches!(original, Outcome::Pass);
    if takes_variants {
        original = rig.test(case, &oracle, route)?;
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
        Outcome::Alarm(Alarm { symptom: Symptom::Hang { .. }, .. }) => takes_variants = false,
        Outcome::Alarm(Alarm { symptom: Symptom::Mismatch { .. }, .. }) => {
            let unsteady = matches!(oracle, Oracle::Baseline(_))
                .then(|| "its outputs differ from run to run".to_owned());
            let capped = oracle
                .judgements()
                .iter()
                .find_map(|each| loop_cap::check(each, rig.info(target)).err());
            if let Some(reason) = unsteady.or(capped.map(|reached| reached.to_string())) {
                (status, remark, oracle, original) =
                    (Status::CompileOnly, Some(reason), Oracle::CompileOnly, Outcome::Pass);
            }
        }
        Outcome::Pass if !matches!(oracle, Oracle::CompileOnly) => {
            failed_expectation = first_failed(case, route, rig)?
        }
        Outcome::Pass | Outcome::Alarm(_) => {}
    }
    if !takes_variants && let Outcome::Alarm(alarm) = &original {
        let reason = match &alarm.symptom {
            Symptom::Hang { .. } => "the original does not finish within --timeout".to_owned(),
            symptom => format!("the original already fails: {symptom}"),
        };
        (status, remark) = (Status::Skipped, Some(reason));
    }
    let bench = Some(Bench { target, oracle, original, takes_variants });
    Ok(Assessment { status, remark, failed_expectation, bench })
}

fn choose_oracle(case: &Case, target: usize, rig: &Rig) -> (Status, Option<String>, Oracle) {
    if let Some(why) =
        case.job.only_compiles().or((!rig.runs(target)).then_some("the target only compiles"))
    {
        return (Status::CompileOnly, Some(why.to_owned()), Oracle::CompileOnly);
    }
    match Oracle::judge(&case.job, rig.info(target)) {
        Ok(oracle) if oracle.coverage().compared == 0 => {
            (Status::CompileOnly, Some(why_nothing_is_compared(&oracle).to_owned()), oracle)
        }
        Ok(oracle) => (Status::Tested, None, oracle),
        Err(refusal) if !refusal.allows_running(rig.is_hardware(target)) => {
            (Status::CompileOnly, Some(refusal.to_string()), Oracle::CompileOnly)
        }
        Err(refusal) => {
            let remark = format!(
                "{refusal}, so variants are held against the original, and mismatches stay unconfirmed"
            );
            (Status::Tested, Some(remark), Oracle::Baseline(Vec::new()))
        }
    }
}

fn why_nothing_is_compared(oracle: &Oracle) -> &'static str {
    if oracle.coverage().written == 0 {
        "it writes no output that can be compared"
    } else if oracle.judgements().iter().any(|own| own.spoiled_stores > 0) {
        "it writes no output that can be compared: all comes of poison, or of memory that nothing wrote"
    } else {
        "it writes no output that can be compared: all may be poison, or is known too roughly"
    }
}

/// The first of the script's own `EXPECT` lines that does not hold.
fn first_failed(case: &Case, route: Route, rig: &mut Rig) -> Result<Option<String>, Halt> {
    if !case.job.commands.iter().any(|command| matches!(command, Command::Expect(_))) {
        return Ok(None);
    }
    match rig.outputs(&case.with_only_input(0), route) {
        Ok(outputs) => {
            let failed = expect::check(&case.job, &outputs[0]);
            Ok(failed.first().map(|first| format!("line {}: {}", first.line, first.message)))
        }
        Err(Failure::Interrupted) => Err(Halt::Interrupted),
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
pub fn entry_for(
    path: String,
    job: Option<&Job>,
    assessments: &[Assessment],
    rig: &Rig,
) -> ShaderEntry {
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
                .then(|| format!("on {}: {remark}", rig.info(target).name)),
        });
    let unobserved = job.filter(|_| best.status == Status::Tested).map(Unobserved::of);
    let unobserved = unobserved.unwrap_or_default();
    let note = Some(remarks.chain(unobserved.note()).collect::<Vec<String>>().join("; "))
        .filter(|note| !note.is_empty());
    let coverage =
        best.bench.as_ref().map(|bench| bench.oracle.coverage()).filter(|own| own.written > 0);
    let compared = coverage
        .map(|own| (own.compared * 1000 / unobserved.total_bytes(own.written)) as f64 / 1000.0);
    let failed_expectation = assessments.iter().find_map(|each| each.failed_expectation.clone());
    ShaderEntry {
        compared,
        covered: best.bench.as_ref().and_then(|bench| covered(job?, &bench.oracle)),
        note,
        failed_expectation,
        ..ShaderEntry::new(path, best.status, reason)
    }
}
