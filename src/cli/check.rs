//! `check` and `reduce`, which take up a finding again.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use spvfuzz_harness::{CommandLine, Setup, worker};
use spvfuzz_process::Stop;
use spvfuzz_triage::{Finding, Rig};

use super::args::{CheckArgs, ReduceArgs};
use super::exit::{self, Exit};
use super::targets;
use crate::campaign::{self, Limits, Plan, Settings};
use crate::report::read_finding;
use crate::reproducer;
use crate::text::say;

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

pub fn check(args: &CheckArgs) -> Result<Exit> {
    let folder = if args.finding.is_file() {
        args.finding.parent().unwrap_or(Path::new(""))
    } else {
        &args.finding
    };
    let (finding, stop) = (read_finding(folder)?, exit::interrupt_to(Exit::CannotTell)?);
    let recorded = Duration::try_from_secs_f64(finding.timeout_seconds).unwrap_or(USUAL_TIMEOUT);
    let setup = setup_for(&finding, args, &stop)?;
    let mut rig =
        Rig::open(&[setup], &targets::launcher()?, args.timeout.unwrap_or(recorded), &stop)?;
    let failure = reproducer::failure(folder, &finding, 0, rig.patient(), &mut rig)?;
    let name = &rig.info(0).name;
    say(&failure
        .as_ref()
        .map_or(format!("passes on {name}"), |what| format!("still fails on {name}: {what}")));
    Ok(if failure.is_some() { Exit::Found } else { Exit::Clean })
}

/// Cuts down a failing file, or a finding's reproducer on the finding's target.
pub fn reduce(args: &ReduceArgs) -> Result<Exit> {
    let (CheckArgs { finding: path, device, target, timeout }, mut setups) = (&args.check, None);
    let folder =
        if path.ends_with("finding.json") { path.with_file_name("") } else { path.clone() };
    let (mut file, mut timeout) = (path.clone(), *timeout);
    if folder.join("finding.json").exists() {
        let finding = read_finding(&folder)?;
        let mut setup = setup_for(&finding, &args.check, &Stop::default())?;
        setup.switches.extend(finding.signature.cause.into_iter().flat_map(|cause| cause.switches));
        setup.switches.dedup();
        timeout = timeout.or(Duration::try_from_secs_f64(finding.timeout_seconds).ok());
        (file, setups) = (folder.join("repro.amber"), Some(vec![setup]));
    }
    ensure!(!file.is_dir(), "{}: a folder with no finding.json", file.display());
    let plan = Plan {
        corpus: vec![file.display().to_string()],
        devices: device.iter().cloned().collect(),
        flags: target.flags(),
        seed: Some(args.seed),
        variants: Some(0),
        ..Plan::default()
    };
    let limits = Limits {
        jobs: 1,
        timeout: timeout.unwrap_or(USUAL_TIMEOUT),
        reduce_time: args.reduce_time,
        interrupt: exit::interrupt()?,
    };
    let (corpus, out, launcher) = (vec![file], args.out.clone(), targets::launcher()?);
    let (resume, known, junit) = Default::default();
    let settings = Settings { corpus, out, resume, known, junit, launcher, limits, setups };
    Ok(super::exit_for(&campaign::run(plan, settings)?, false))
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
