//! Runs a finding's `repro.amber` again.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use spvfuzz_harness::runner::{
    Alarm, Case, Fingerprint, Halt, Kind, Limit, Oracle, Outcome, Route, Runner, Symptom,
};
use spvfuzz_ir::{Module, Op};
use spvfuzz_job::{Job, Shader, expect};
use spvfuzz_store::files;
use spvfuzz_triage::{Excuse, Finding};

use crate::source::Source;

/// A failure that looked steady gets this many runs, in case it is not.
const LEAST_RUNS: u32 = 4;
/// For a finding that was only confirmed, and so may fail less often than it seemed to.
const RUNS_AT_UNKNOWN_RATE: u32 = 8;

pub struct Failure {
    kind: Kind,
    pub fingerprint: Fingerprint,
    pub description: String,
    /// Whether the `--baseline` build fails too.
    pub is_old: bool,
}

/// What is still wrong, if anything. A failure of another kind is an error.
pub fn failure(
    folder: &Path,
    finding: &Finding,
    route: Route,
    limit: Limit,
    runner: &mut Runner,
) -> Result<Option<Failure>> {
    let target = route.target;
    let job = Source::File(folder.join("repro.amber")).load(runner.info(target), 0)?;
    if let Some(why) = runner.only_compiles(&job, target).filter(|_| !finding.compile_only) {
        bail!("the finding has to be run, and {why}");
    }
    let shader = shader_under_test(&job, finding, folder);
    let shader =
        shader.with_context(|| format!("repro.amber has no shader `{}`", finding.shader))?;
    let case = Case { job, shader };
    let oracle = match finding.compile_only {
        true => Oracle::CompileOnly,
        false => match Oracle::judge(&case.job, runner.info(target)) {
            Ok(oracle) => oracle,
            Err(why) if why.allows_running(runner.is_hardware(target)) => {
                Oracle::Baseline(Vec::new())
            }
            Err(why) => bail!("repro.amber is not safe to run on this device: {why}"),
        },
    };
    let least = if finding.reproduced.runs > 2 { LEAST_RUNS } else { RUNS_AT_UNKNOWN_RATE };
    for _ in 0..finding.reproduced.attempts().max(least) {
        let Some(failure) = run(&case, &oracle, route, limit, runner)? else {
            // Some failures depend on the layout of their process's memory.
            runner.restart(target);
            continue;
        };
        // A watchdog makes the same hang a lost device, if it comes before our time limit.
        let is_alike = failure.kind == finding.kind
            || (finding.symptom.contains("DEVICE_LOST") && failure.kind == Kind::Hang);
        ensure!(is_alike, "it fails in another way: {}", failure.description);
        return Ok(Some(failure));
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
    runner: &mut Runner,
) -> Result<Option<Failure>> {
    let outcome = match oracle {
        Oracle::Baseline(_) => match runner.outputs(case, route, limit) {
            Ok(outputs) => {
                let failed = expect::check(&case.job, &outputs[0]);
                return Ok(failed.first().map(|failed| Failure {
                    kind: Kind::Mismatch,
                    fingerprint: Fingerprint::WrongOutput,
                    description: failed.message.clone(),
                    is_old: false,
                }));
            }
            Err(failure) => Outcome::of(failure),
        },
        _ => runner.test_within(case, oracle, route, limit),
    };
    let Alarm { symptom, fails_on_baseline, .. } = match outcome.map_err(Halt::into_error)? {
        Outcome::Pass => return Ok(None),
        Outcome::Skipped(reason) | Outcome::Invalid(reason) => bail!("{reason}"),
        Outcome::Alarm(alarm) if alarm.may_be_only_layout() => bail!("{}", Excuse::SubgroupLayout),
        Outcome::Alarm(alarm) | Outcome::Old(alarm) => alarm,
    };
    let mut what = symptom.to_string();
    if let Symptom::Mismatch { input, outputs } = &symptom {
        let pairs = oracle.judgements()[*input].outputs.iter().zip(outputs);
        let mut wrong = pairs.flat_map(|(expected, actual)| expected.mismatches(actual));
        what.extend(wrong.next().map(|first| format!(" {first}")));
    }
    let (kind, fingerprint) = (symptom.kind(), Fingerprint::of(&symptom));
    Ok(Some(Failure { kind, fingerprint, description: what, is_old: fails_on_baseline }))
}
