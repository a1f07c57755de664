//! `check`: whether a finding still fails.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use spvfuzz_ir::{Module, Op};
use spvfuzz_job::expect;
use spvfuzz_job::{Job, Shader};

use super::Exit;
use super::args::CheckArgs;
use crate::campaign::say;
use crate::files;
use crate::report::Finding;
use crate::rig::{Case, Choice, Halt, Manner, Oracle, Outcome, Rig, Setup, Symptom};
use crate::source::Source;
use crate::triage::Kind;

pub fn check(args: &CheckArgs) -> Result<Exit> {
    let folder = if args.finding.is_file() {
        args.finding.parent().unwrap_or(Path::new(""))
    } else {
        &args.finding
    };
    let finding = Finding::read(folder)?;
    let own_device = || Some(finding.device.name.clone()).filter(|name| Choice::find(name).is_ok());
    let device = args.device.clone().or_else(own_device);
    let recorded =
        Duration::try_from_secs_f64(finding.timeout_seconds).unwrap_or(Duration::from_secs(10));
    let mut setup = Setup::new(
        device.as_slice(),
        args.via.as_deref(),
        args.timeout.unwrap_or(recorded),
        super::interrupt_flag()?,
    )?;
    if let (None, Some(via)) = (&setup.via, &finding.via) {
        say(&format!("running the finding's --via: {}", via.command));
        setup.via = Some(via.clone());
    }
    let mut rig = Rig::start(&setup)?;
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
fn failure(case: &Case, oracle: &Oracle, rig: &mut Rig<'_>) -> Result<Option<(Kind, String)>> {
    let describe = |symptom: &Symptom| Some((Kind::of(symptom), symptom.to_string()));
    match rig
        .run(
            case,
            oracle,
            Manner { timeout: Some(rig.setup.patient_timeout()), ..Manner::default() },
        )
        .map_err(Halt::into_error)?
    {
        Ok(outputs) if matches!(oracle, Oracle::Baseline(_)) => {
            Ok(expect::check(&case.job, &outputs[0])
                .first()
                .map(|failed| (Kind::Mismatch, failed.message.clone())))
        }
        Ok(outputs) => {
            let pairs = oracle
                .judgements()
                .iter()
                .zip(&outputs)
                .flat_map(|(judged, actual)| judged.outputs.iter().zip(actual));
            let mut wrong = pairs.flat_map(|(expected, actual)| expected.mismatches(actual));
            Ok(wrong.next().map(|first| (Kind::Mismatch, format!("wrong output {first}"))))
        }
        Err(Outcome::Alarm(alarm)) => Ok(describe(&alarm.symptom)),
        Err(Outcome::Skipped(reason) | Outcome::Invalid(reason)) => bail!("{reason}"),
        Err(Outcome::Pass) => Ok(None),
    }
}
