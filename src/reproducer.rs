//! Runs a finding's `repro.amber` again.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use spvfuzz_harness::runner::{Case, Halt, Kind, Limit, Oracle, Outcome, Route, Runner, Symptom};
use spvfuzz_ir::{Module, Op};
use spvfuzz_job::{Job, Shader, expect};
use spvfuzz_store::{Known, files, read_finding};
use spvfuzz_triage::{Excuse, Finding};

use crate::source::Source;

/// The entries whose reproducer passes on the compiler that they are for.
pub fn fixed(known: &Known, runner: &mut Runner) -> BTreeSet<String> {
    let mut passes = |folder: &Path| {
        let finding = read_finding(folder).ok()?;
        let has_compiler =
            |&own: &usize| runner.ids(own).iter().any(|id| id.compiler == finding.target.compiler);
        let target = runner.targets().find(has_compiler)?;
        runner.label = format!("the reproducer in {}", folder.display());
        Some(failure(folder, &finding, target, runner.usual(), runner).ok()?.is_none())
    };
    let fixed =
        known.0.iter().filter(|entry| entry.folder.as_deref().and_then(&mut passes) == Some(true));
    fixed.map(ToString::to_string).collect()
}

/// What is still wrong, if anything. A failure of another kind is an error.
pub fn failure(
    folder: &Path,
    finding: &Finding,
    target: usize,
    limit: Limit,
    runner: &mut Runner,
) -> Result<Option<String>> {
    ensure!(
        finding.compile_only || runner.runs(target),
        "the finding has to be run, and this target only compiles"
    );
    let job = Source::File(folder.join("repro.amber")).load(runner.info(target), 0)?;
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
    // A failure that looked steady gets a second run, in case it is not.
    for _ in 0..finding.reproduced.attempts().max(2) {
        match run(&case, &oracle, Route::to(target), limit, runner)? {
            // A watchdog makes the same hang a lost device, if it comes before our time limit.
            Some((kind, what))
                if kind == finding.kind
                    || (finding.symptom.contains("DEVICE_LOST") && kind == Kind::Hang) =>
            {
                return Ok(Some(what));
            }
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
    runner: &mut Runner,
) -> Result<Option<(Kind, String)>> {
    let outcome = match oracle {
        Oracle::Baseline(_) => match runner.outputs(case, route, limit) {
            Ok(outputs) => {
                let failed = expect::check(&case.job, &outputs[0]);
                return Ok(failed.first().map(|failed| (Kind::Mismatch, failed.message.clone())));
            }
            Err(failure) => Outcome::of(failure),
        },
        _ => runner.test_within(case, oracle, route, limit),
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
    Ok(Some((symptom.kind(), what)))
}
