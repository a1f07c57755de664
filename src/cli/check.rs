//! `check` and `reduce`, which take up a finding again.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use spvfuzz_harness::LOADER_VARIABLES;
use spvfuzz_harness::runner::Route;
use spvfuzz_harness::{Environment, Setup};
use spvfuzz_store::read_finding;
use spvfuzz_triage::Finding;

use super::args::{CheckArgs, ReduceArgs};
use super::exit::{self, Exit};
use super::targets;
use crate::campaign::{self, Limits, Settings};
use crate::state::plan::Plan;
use crate::text::say;
use crate::{reproducer, trust};

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

pub fn check(args: &CheckArgs) -> Result<Exit> {
    let folder = if args.finding.is_file() {
        args.finding.parent().unwrap_or(Path::new(""))
    } else {
        &args.finding
    };
    let (finding, stop) = (read_finding(folder)?, exit::interrupt_to(Exit::CannotTell)?);
    let recorded = Duration::try_from_secs_f64(finding.timeout_seconds).unwrap_or(USUAL_TIMEOUT);
    let setup = setup_for(&finding, args, false)?;
    let mut runner = targets::open(&setup, args.timeout.unwrap_or(recorded), &stop)?;
    runner.label = folder.display().to_string();
    let failure =
        reproducer::failure(folder, &finding, Route::to(0), runner.patient(), &mut runner)?;
    let name = runner.record(0);
    say(&failure.as_ref().map_or(format!("passes on {name}"), |own| {
        format!("still fails on {name}: {}", own.description)
    }));
    Ok(if failure.is_some() { Exit::Found } else { Exit::Clean })
}

/// Reduces a failing file, or a finding's reproducer on the finding's target.
pub fn reduce(args: &ReduceArgs) -> Result<Exit> {
    let (CheckArgs { finding: path, device, target, timeout, .. }, mut setups) =
        (&args.check, None);
    let folder =
        if path.ends_with("finding.json") { path.with_file_name("") } else { path.clone() };
    let (mut file, mut timeout) = (path.clone(), *timeout);
    if folder.join("finding.json").exists() {
        let finding = read_finding(&folder)?;
        let setup = setup_for(&finding, &args.check, true)?;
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
    let (resume, trust, known, store, junit) = Default::default();
    let settings =
        Settings { corpus, out, resume, trust, known, store, junit, launcher, limits, setups };
    Ok(super::exit_for(&campaign::run(plan, settings)?, false))
}

/// The target of the arguments, with what they leave open taken from the finding.
fn setup_for(finding: &Finding, args: &CheckArgs, needs_switches: bool) -> Result<Setup> {
    let (stored, flags) = (&finding.device, args.target.flags());
    let mut setup = Setup::new(args.device.as_deref().unwrap_or("0"), &flags)?;
    let mut taken = Setup::default();
    if args.device.as_ref().is_none_or(|device| *device == stored.name) && setup.compiler.is_none()
    {
        setup.compile_only |= stored.compile_only;
        taken.compiler.clone_from(&stored.compiler);
        taken.launcher = stored.launcher.clone().filter(|_| setup.launcher.is_none());
        // The worker's path is one on the machine that the launcher leads to.
        taken.worker =
            stored.worker.clone().filter(|_| setup.launcher.is_none() && setup.worker.is_none());
        setup.symbols = setup.symbols.or(stored.symbols.clone());
        setup.name = setup.name.or(stored.target_name.clone());
        if args.device.is_none() && taken.compiler.is_none() {
            taken.device = stored.icd.clone().unwrap_or_else(|| stored.name.clone());
            setup.device.clone_from(&taken.device);
        }
    }
    // Whoever tells the loader where to look now, as in a bisection, means that driver.
    let has_own_driver = args.device.as_ref().is_some_and(|device| *device != stored.name)
        || LOADER_VARIABLES
            .iter()
            .any(|&name| setup.env.contains_key(name) || std::env::var_os(name).is_some());
    let is_open = |key: &str| {
        !(setup.env.contains_key(key) || (has_own_driver && LOADER_VARIABLES.contains(&key)))
    };
    taken.env =
        Environment::from_iter(stored.env.clone().into_iter().filter(|(key, _)| is_open(key)));
    taken.via = finding.via.clone().filter(|_| setup.via.is_none());
    let switches = finding.cause.iter().flat_map(|record| &record.cause.switches);
    taken
        .switches
        .extend(switches.filter(|own| needs_switches && !setup.switches.contains(own)).cloned());
    taken.passes = stored.passes.clone().filter(|_| needs_switches && setup.passes.is_none());
    if !args.trust {
        trust::require_finding(&args.finding, finding, &taken)?;
    }
    trust::describe(&taken).iter().for_each(|line| say(&format!("using the finding's {line}")));
    setup.env.extend(taken.env);
    setup.switches.extend(taken.switches);
    setup.passes = setup.passes.or(taken.passes);
    (setup.via, setup.launcher) = (setup.via.or(taken.via), setup.launcher.or(taken.launcher));
    (setup.compiler, setup.worker) =
        (setup.compiler.or(taken.compiler), setup.worker.or(taken.worker));
    Ok(setup)
}
