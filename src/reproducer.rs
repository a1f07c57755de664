//! Runs a finding's `repro.amber` again.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use spvfuzz_ir::{Module, Op};
use spvfuzz_job::{Job, Shader, expect};
use spvfuzz_triage::{
    Case, Excuse, Finding, Halt, Kind, Limit, Oracle, Outcome, Rig, Route, Symptom,
};

use crate::files;
use crate::source::Source;

/// What is still wrong, if anything. A failure of another kind is an error.
pub fn failure(
    folder: &Path,
    finding: &Finding,
    target: usize,
    limit: Limit,
    rig: &mut Rig,
) -> Result<Option<String>> {
    ensure!(
        finding.compile_only || rig.runs(target),
        "the finding has to be run, and this target only compiles"
    );
    let job = Source::File(folder.join("repro.amber")).load(rig.info(target), 0)?;
    let shader = shader_under_test(&job, finding, folder);
    let shader =
        shader.with_context(|| format!("repro.amber has no shader `{}`", finding.shader))?;
    let case = Case { job, shader };
    let oracle = match finding.compile_only {
        true => Oracle::CompileOnly,
        false => match Oracle::judge(&case.job, rig.info(target)) {
            Ok(oracle) => oracle,
            Err(why) if why.allows_running(rig.is_hardware(target)) => Oracle::Baseline(Vec::new()),
            Err(why) => bail!("repro.amber is not safe to run on this device: {why}"),
        },
    };
    // A failure that looked steady gets a second run, in case it is not.
    for _ in 0..finding.reproduced.attempts().max(2) {
        match run(&case, &oracle, Route::to(target), limit, rig)? {
            Some((kind, what)) if kind == finding.kind => return Ok(Some(what)),
            Some((_, what)) => bail!("it fails in another way: {what}"),
            None => {}
        }
    }
    Ok(None)
}

/// By its opcodes, since the script may have renamed it and renumbered its ids, and else by its name.
fn shader_under_test(job: &Job, finding: &Finding, folder: &Path) -> Option<usize> {
    let opcodes =
        |module: Module| module.all_insts().map(|inst| module[inst].op).collect::<Vec<Op>>();
    let bytes = files::read(&folder.join("reduced.spv")).unwrap_or_default();
    let reduced = Module::from_bytes(&bytes).map(opcodes);
    let has_code = |shader: &Shader| Module::from_words(&shader.words).map(opcodes) == reduced;
    let by_name = || job.shaders.iter().position(|shader| shader.name == finding.shader);
    job.shaders.iter().position(has_code).or_else(by_name)
}

/// Where the reference cannot judge the case, its `EXPECT` lines do.
fn run(
    case: &Case,
    oracle: &Oracle,
    route: Route,
    limit: Limit,
    rig: &mut Rig,
) -> Result<Option<(Kind, String)>> {
    let outcome = match oracle {
        Oracle::Baseline(_) => match rig.outputs_within(case, route, limit) {
            Ok(outputs) => {
                let failed = expect::check(&case.job, &outputs[0]);
                return Ok(failed.first().map(|failed| (Kind::Mismatch, failed.message.clone())));
            }
            Err(failure) => Outcome::of(failure),
        },
        _ => rig.test_within(case, oracle, route, limit),
    };
    let symptom = match outcome.map_err(Halt::into_error)? {
        Outcome::Pass => return Ok(None),
        Outcome::Skipped(reason) | Outcome::Invalid(reason) => bail!("{reason}"),
        Outcome::Alarm(alarm) if alarm.may_be_only_layout() => bail!("{}", Excuse::SubgroupLayout),
        Outcome::Alarm(alarm) => alarm.symptom,
    };
    let mut what = symptom.to_string();
    if let Symptom::Mismatch { input, outputs } = &symptom {
        let pairs = oracle.judgements()[*input].outputs.iter().zip(outputs);
        let mut wrong = pairs.flat_map(|(expected, actual)| expected.mismatches(actual));
        what.extend(wrong.next().map(|first| format!(" {first}")));
    }
    Ok(Some((Kind::of(&symptom), what)))
}
