//! `check`: whether a finding still fails.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use spvfuzz_harness::{CommandLine, Setup, worker};
use spvfuzz_ir::{Module, Op};
use spvfuzz_job::{Job, Shader, expect};
use spvfuzz_process::Stop;
use spvfuzz_triage::{Case, Excuse, Finding, Halt, Kind, Oracle, Outcome, Rig, Route, Symptom};

use super::args::CheckArgs;
use super::exit::{self, Exit};
use super::targets;
use crate::files;
use crate::report::read_finding;
use crate::source::Source;
use crate::text::say;

pub fn check(args: &CheckArgs) -> Result<Exit> {
    let folder = if args.finding.is_file() {
        args.finding.parent().unwrap_or(Path::new(""))
    } else {
        &args.finding
    };
    let (finding, stop) = (read_finding(folder)?, exit::interrupt_to(Exit::CannotTell)?);
    let recorded =
        Duration::try_from_secs_f64(finding.timeout_seconds).unwrap_or(Duration::from_secs(10));
    let setup = setup_for(&finding, args, &stop)?;
    let mut rig =
        Rig::open(&[setup], &targets::launcher()?, args.timeout.unwrap_or(recorded), &stop)?;
    ensure!(
        finding.compile_only || rig.runs(0),
        "the finding has to be run, and this target only compiles"
    );
    let job = Source::File(folder.join("repro.amber")).load(rig.info(0), 0)?;
    let shader = shader_under_test(&job, &finding, folder);
    let case = Case {
        shader: shader
            .with_context(|| format!("repro.amber has no shader `{}`", finding.shader))?,
        job,
    };
    let oracle = match finding.compile_only {
        true => Oracle::CompileOnly,
        false => Oracle::judge(&case.job, rig.info(0)).unwrap_or(Oracle::Baseline(Vec::new())),
    };
    // A failure that looked steady gets a second run, in case it is not.
    for _ in 0..finding.reproduced.attempts().max(2) {
        match failure(&case, &oracle, &mut rig)? {
            Some((kind, what)) if kind == finding.kind => {
                say(&format!("still fails on {}: {what}", rig.info(0).name));
                return Ok(Exit::Found);
            }
            Some((_, what)) => bail!("it fails in another way: {what}"),
            None => {}
        }
    }
    say(&format!("passes on {}", rig.info(0).name));
    Ok(Exit::Clean)
}

/// The arguments go before a target file, and that before what the finding records.
fn setup_for(finding: &Finding, args: &CheckArgs, stop: &Stop) -> Result<Setup> {
    let name = &finding.device.name;
    let mut setup = Setup::new(args.device.as_ref().unwrap_or(name), &args.target.flags())?;
    let stored = &finding.device;
    if args.device.as_ref().is_none_or(|device| device == name) && setup.compiler.is_none() {
        setup.compile_only |= stored.compile_only;
        setup.compiler = announce("--compiler", &stored.compiler);
        setup.launcher = setup.launcher.or_else(|| announce("--launcher", &stored.launcher));
        let is_here = |icd: &String| setup.launcher.is_some() || Path::new(icd).is_file();
        if let Some(icd) = stored.icd.clone().filter(|icd| is_here(icd) && args.device.is_none()) {
            say(&format!("loading the finding's driver, {icd}"));
            setup.device = icd;
        }
    }
    for (key, value) in &finding.device.env {
        setup.env.entry(key.clone()).or_insert_with(|| {
            say(&format!("setting the finding's {key}={value}"));
            value.clone()
        });
    }
    setup.via = setup.via.or_else(|| announce("--via", &finding.via));
    let launcher = setup.worker_launcher(&targets::launcher()?);
    if args.device.is_none()
        && (&setup.device, &setup.compiler, &setup.launcher) == (name, &None, &None)
        && name != "reference"
        && worker::find_device(&launcher, name, stop).is_err()
    {
        say(&format!("warning: {name} is not here, so device 0 stands in"));
        setup.device = "0".to_owned();
    }
    Ok(setup)
}

fn announce(option: &str, stored: &Option<CommandLine>) -> Option<CommandLine> {
    stored.clone().inspect(|CommandLine { command, directory }| {
        say(&format!("running the finding's {option} in {directory}: {command}"));
    })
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
fn failure(case: &Case, oracle: &Oracle, rig: &mut Rig) -> Result<Option<(Kind, String)>> {
    let (route, limit) = (Route::to(0), rig.patient());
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
