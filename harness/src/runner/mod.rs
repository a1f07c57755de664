//! Gives a test to a target and judges the result. Hunting and triage both work through this.
//!
//! Each thread has a [`Runner`] with processes of its own. All the runners of a campaign share the
//! devices, so they also share what is known of the devices' health: see `health.rs`.

mod case;
mod device_record;
pub mod editable;
mod fingerprint;
mod health;
pub mod layout;
mod oracle;
mod outcome;
mod regression;
mod speed;

use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

pub use case::Case;
pub use device_record::{Builds, DeviceRecord, TargetId};
pub use fingerprint::Fingerprint;
use health::Health;
pub use oracle::{LoopCap, Oracle, differences, violates};
pub use outcome::{Alarm, Culprit, Halt, Kind, Layout, Outcome, Symptom};
use regression::Judged;
use spvfuzz_job::{DeviceInfo, Job, Outputs, amber};
use spvfuzz_process::Stop;
use spvfuzz_reference::Mismatch;

use crate::command_line::CommandLine;
use crate::emulator;
use crate::failure::{Failure, OUTAGE, Phase};
use crate::pass_control::PassControl;
use crate::refinement::unsafe_variant;
use crate::setup::{Maker, Setup};
use crate::target::{Experiment, Mode, Output, Target, Test, Usage};
use crate::worker::Launcher;

/// A test has to outlast this many times `--timeout` to be confirmed as a hang.
const PATIENCE: u32 = 3;

/// Where a test goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Route {
    /// An index into the runner's targets.
    pub target: usize,
    /// Whether it goes straight to the device, without the `--via` compiler.
    pub skips_via: bool,
}

impl Route {
    pub fn to(target: usize) -> Self {
        Self { target, skips_via: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub time: Duration,
    /// Whether no other test may run at the same time.
    pub is_alone: bool,
    /// See [`Test::is_brief`].
    pub is_brief: bool,
}

pub struct Runner {
    kinds: Arc<[(Setup, Maker)]>,
    targets: Vec<Box<dyn Target>>,
    launcher: Launcher,
    health: Arc<Health>,
    /// For each target, what its time limits are multiplied by. It is measured at the first hang.
    slowdowns: Arc<[OnceLock<u32>]>,
    experiment: Option<Arc<Experiment>>,
    usage: Usage,
    /// The time that tests have taken in workers and on GPUs.
    target_time: Duration,
    /// Replaces the `--via` command while triage experiments with its passes.
    pub via: Option<CommandLine>,
    pub timeout: Duration,
    /// Ends the running test, and refuses all later ones.
    pub stop: Stop,
    /// Names the current work in the error for a device that does not recover.
    pub label: String,
    /// How many more tests may hang or lose a device. At zero, tests are skipped.
    pub losses_left: u32,
    /// Set to a target's index if one of this runner's tests failed on it and it did not recover.
    pub outage: Option<usize>,
}

impl Runner {
    pub fn open(
        setups: &[Setup],
        launcher: &Launcher,
        timeout: Duration,
        stop: &Stop,
    ) -> anyhow::Result<Self> {
        let open = |setup: &Setup| Ok((setup.clone(), setup.open(launcher, timeout, stop)?));
        let kinds = setups.iter().map(open).collect::<anyhow::Result<_>>()?;
        Ok(Self { launcher: launcher.clone(), stop: stop.clone(), ..Self::new(kinds, timeout) })
    }

    /// Takes any targets, so that a test can put in a fake one.
    pub fn new(kinds: Arc<[(Setup, Maker)]>, timeout: Duration) -> Self {
        Self {
            targets: kinds.iter().map(|(_, make)| make()).collect(),
            slowdowns: kinds.iter().map(|_| OnceLock::new()).collect(),
            experiment: None,
            kinds,
            launcher: Launcher::default(),
            health: Arc::default(),
            usage: Usage::default(),
            target_time: Duration::ZERO,
            via: None,
            timeout,
            stop: Stop::default(),
            label: String::new(),
            losses_left: u32::MAX,
            outage: None,
        }
    }

    /// A runner for another thread, with the same targets in new processes.
    pub fn sibling(&self) -> Self {
        let slowdowns = self.slowdowns.clone();
        self.sharing_devices(Self { slowdowns, ..Self::new(self.kinds.clone(), self.timeout) })
    }

    /// A runner for one target that is set up differently, such as with a switch.
    pub fn for_setup(&self, setup: Setup) -> anyhow::Result<Self> {
        Ok(self.sharing_devices(Self::open(&[setup], &self.launcher, self.timeout, &self.stop)?))
    }

    fn sharing_devices(&self, other: Self) -> Self {
        Self {
            launcher: self.launcher.clone(),
            health: self.health.clone(),
            stop: self.stop.clone(),
            label: self.label.clone(),
            losses_left: self.losses_left,
            ..other
        }
    }

    /// The targets under test, which the baseline is not.
    pub fn targets(&self) -> std::ops::Range<usize> {
        0..self.baseline().unwrap_or(self.targets.len())
    }

    /// The index of the `--baseline` build, which comes after the targets.
    pub fn baseline(&self) -> Option<usize> {
        self.kinds.iter().position(|(setup, _)| setup.is_baseline)
    }

    /// The build under test and the baseline, if there is one.
    pub fn builds(&self) -> Option<Builds> {
        let name = |target| {
            let (record, setup) = (self.record(target), self.setup(target));
            let via = setup.via.iter().map(|via| format!(" behind `{}`", via.command));
            let is_named = setup.compiler.is_some() || setup.file.is_some();
            let device = (!is_named).then(|| format!(", device `{}`", setup.device));
            format!("{record}{}", String::from_iter(device.into_iter().chain(via)))
        };
        self.baseline().map(|baseline| Builds { tested: name(0), baseline: name(baseline) })
    }

    pub fn info(&self, target: usize) -> &DeviceInfo {
        self.targets[target].info()
    }

    pub fn setup(&self, target: usize) -> &Setup {
        &self.kinds[target].0
    }

    pub fn record(&self, target: usize) -> DeviceRecord {
        DeviceRecord::new(self.info(target), self.setup(target))
    }

    /// The compilers that a failure on this target can be blamed on: the device, and `--via`.
    pub fn ids(&self, target: usize) -> Vec<TargetId> {
        let (record, via) = (self.record(target), self.setup(target).via.as_ref());
        [record.id(None)].into_iter().chain(via.map(|via| record.id(Some(via)))).collect()
    }

    /// How to list and skip the target's passes. Skipping a pass that a driver needs can hang a GPU,
    /// so if `runs_shaders` is set, that is done there only when the target file asks for it.
    pub fn pass_control(&self, target: usize, runs_shaders: bool) -> Option<PassControl> {
        let is_mesa = self.info(target).driver.contains("Mesa");
        let is_safe = !(runs_shaders && self.is_hardware(target));
        self.setup(target).passes.clone().or_else(|| (is_mesa && is_safe).then(PassControl::nir))
    }

    /// Gives the tests of `work` one more variable, and also returns what the target printed in them.
    /// If the target has that variable already, the value is added to it after a comma, since the
    /// failure may need the options that are there.
    pub fn with_variable<T>(
        &mut self,
        target: usize,
        (key, value): (String, String),
        work: impl FnOnce(&mut Self) -> T,
    ) -> (T, String) {
        let old = self.setup(target).env.get(&key).cloned().or_else(|| std::env::var(&key).ok());
        let old = old.filter(|old| !old.is_empty());
        let variable = (key, Vec::from_iter(old.into_iter().chain([value])).join(","));
        let experiment = Arc::new(Experiment { variable, log: Mutex::default() });
        self.experiment = Some(experiment.clone());
        let result = work(self);
        self.experiment = None;
        let mut log = experiment.log.lock().unwrap_or_else(PoisonError::into_inner);
        (result, std::mem::take(&mut log))
    }

    pub fn runs(&self, target: usize) -> bool {
        self.targets[target].runs()
    }

    /// Why the target would only compile this job, if it would.
    pub fn only_compiles<'a>(&self, job: &'a Job, target: usize) -> Option<&'a str> {
        job.only_compiles().or(self.targets[target].only_compiles(job))
    }

    /// Why an emulator's outputs for this case cannot be relied on, if they cannot.
    pub fn unverified(&mut self, case: &Case, route: Route) -> Option<String> {
        if !emulator::is_emulated(self.info(route.target)) {
            return None;
        }
        let test = Test { allows_unverified: false, ..self.to_test(case, Mode::Run, self.usual()) };
        match self.submit(&test, route, false) {
            Err(Failure::Unsupported(why)) => Some(why),
            _ => None,
        }
    }

    pub fn is_hardware(&self, target: usize) -> bool {
        self.targets[target].is_hardware()
    }

    /// Whether a symptom on this target can harm other tests, or be caused by them.
    pub fn is_disruptive(&self, symptom: &Symptom, target: usize) -> bool {
        let hangs = matches!(symptom, Symptom::Hang { phase: Phase::Run, .. });
        symptom.loses_device() || (hangs && self.is_hardware(target))
    }

    /// The files that the target's commands write for a case.
    pub fn files_left(
        &self,
        case: &Case,
        target: usize,
        wrong_value: Option<Mismatch>,
    ) -> Vec<(String, Vec<u8>)> {
        let test = Test { wrong_value, ..self.to_test(case, Mode::Compile, self.usual()) };
        self.targets[target].files_left(&test)
    }

    /// The lines of a job's script that ask for a feature or extension which the target lacks.
    /// It can run the job without them, because Vulkan often offers one thing in several ways.
    pub fn refused_requests(&mut self, job: &Job, target: usize) -> Vec<String> {
        // With no losses left, every test is refused.
        let lines = if self.losses_left > 0 { amber::requirements(job) } else { Vec::new() };
        let is_refused = |line: &String| {
            amber::parse(&format!("#!amber\n{line}\n"), "".as_ref()).is_ok_and(|asking| {
                matches!(self.execute(&asking, target), Err(Failure::Unsupported(_)))
            })
        };
        lines.into_iter().filter(is_refused).collect()
    }

    /// Makes the target's next test start in a new process.
    pub fn restart(&mut self, target: usize) {
        self.targets[target].restart();
        // A failure may depend on what its process ran before, so the two builds start alike.
        self.restart_baseline();
    }

    /// What the targets have used since the last call.
    pub fn take_usage(&mut self) -> Usage {
        std::mem::take(&mut self.usage)
    }

    /// The CPU time of this thread, its commands and its workers, and the time that it has waited
    /// for GPUs and hangs. Unlike wall time, this does not grow faster on a busy machine.
    pub fn time_used(&self) -> Duration {
        spvfuzz_process::thread_cpu_time() + self.target_time
    }

    pub fn usual(&self) -> Limit {
        Limit { time: self.timeout, is_alone: false, is_brief: false }
    }

    pub fn patient(&self) -> Limit {
        Limit { time: self.timeout.saturating_mul(PATIENCE), ..self.usual() }
    }

    pub fn test(&mut self, case: &Case, oracle: &Oracle, route: Route) -> Result<Outcome, Halt> {
        self.test_within(case, oracle, route, self.usual())
    }

    pub fn test_within(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        route: Route,
        limit: Limit,
    ) -> Result<Outcome, Halt> {
        // An experiment's own `--via` command or variable would be the same for both builds.
        let has_baseline =
            self.baseline().is_some() && self.via.is_none() && self.experiment.is_none();
        match self.judge(case, oracle, route, limit)? {
            (Outcome::Alarm(alarm), wrong) if has_baseline => {
                regression::compare(oracle, alarm, wrong, |is_fresh| {
                    if is_fresh {
                        self.restart_baseline();
                    }
                    self.run_baseline(case, oracle, route, limit)
                })
            }
            (outcome, _) => Ok(outcome),
        }
    }

    /// Whether the case passes in this many new processes of the baseline, or there is none.
    pub fn passes_on_baseline(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        route: Route,
        runs: u32,
    ) -> Result<bool, Halt> {
        for _ in 0..self.baseline().map_or(0, |_| runs) {
            self.restart_baseline();
            if !matches!(self.run_baseline(case, oracle, route, self.usual())?.0, Outcome::Pass) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn restart_baseline(&mut self) {
        if let Some(baseline) = self.baseline() {
            self.targets[baseline].restart();
        }
    }

    fn run_baseline(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        route: Route,
        limit: Limit,
    ) -> Result<Judged, Halt> {
        let there = Route { target: self.baseline().unwrap_or(route.target), ..route };
        let (own, theirs) = (self.info(route.target), self.info(there.target));
        let has_same_subgroups = (own.subgroup_size, own.subgroup_size_range)
            == (theirs.subgroup_size, theirs.subgroup_size_range);
        if has_same_subgroups || oracle.judgements().is_empty() {
            return self.judge(case, oracle, there, limit);
        }
        match Oracle::judge(&case.job, theirs) {
            Ok(oracle) => self.judge(case, &oracle, there, limit),
            Err(refusal) => Ok((Outcome::Skipped(refusal.to_string()), Vec::new())),
        }
    }

    fn judge(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        route: Route,
        limit: Limit,
    ) -> Result<Judged, Halt> {
        let (device, is_hardware) = (self.info(route.target), self.is_hardware(route.target));
        let unsafety = unsafe_variant(oracle.judgements(), &case.job, device, is_hardware);
        let mode = if unsafety.is_some() { Mode::Compile } else { oracle.mode() };
        let output = match self.run(case, mode, route, limit) {
            Ok(output) => output,
            Err(failure) => return Ok((Outcome::of(failure)?, Vec::new())),
        };
        if let Some(why) = unsafety {
            return Ok((Outcome::Skipped(format!("only compiled: {why}")), Vec::new()));
        }
        let wrong = oracle.wrong_outputs(&case.job, output);
        let Some((input, outputs)) = wrong.first().cloned() else {
            return Ok((Outcome::Pass, wrong));
        };
        let symptom = Symptom::Mismatch { input, outputs };
        let (alarm, device) =
            (Alarm::new(symptom, Culprit::Device), self.info(route.target).clone());
        let run = |reporting: &Case| self.outputs(reporting, route, limit);
        Ok((layout::settle(case, oracle.judgements(), alarm, &device, run)?, wrong))
    }

    /// Runs a case without judging it, and gives the outputs of each input set.
    pub fn outputs(
        &mut self,
        case: &Case,
        route: Route,
        limit: Limit,
    ) -> Result<Vec<Outputs>, Failure> {
        self.run(case, Mode::Run, route, limit).map(Output::into_values)
    }

    /// Runs a job as it is written, with all of its shaders under test.
    pub fn execute(&mut self, job: &Job, target: usize) -> Result<Output, Failure> {
        let (timeout, stop) = (self.timeout, self.stop.clone());
        let is_run = self.targets[target].only_compiles(job).is_none();
        let mode = if is_run { Mode::Run } else { Mode::Compile };
        self.submit(&Test { timeout, stop, ..Test::new(job, mode) }, Route::to(target), false)
    }

    /// The job as the device behind a `--via` compiler gets it.
    pub fn translate(&self, case: &Case, target: usize) -> Result<Job, Failure> {
        self.targets[target].translate(&self.to_test(case, Mode::Run, self.usual()))
    }

    /// Fails if a device is unfit before any test has run, so that no test is blamed for that.
    pub fn check_devices(&mut self) -> anyhow::Result<()> {
        for target in Vec::from_iter(
            (0..self.targets.len()).filter(|&it| self.is_device(it) && self.runs(it)),
        ) {
            health::probe(&mut *self.targets[target], &self.stop).map_err(|why| {
                anyhow::anyhow!("{} {why}; it may need a reset", self.info(target).name)
            })?;
        }
        Ok(())
    }

    fn is_device(&self, target: usize) -> bool {
        self.setup(target).is_vulkan()
    }

    fn run(
        &mut self,
        case: &Case,
        mode: Mode,
        route: Route,
        limit: Limit,
    ) -> Result<Output, Failure> {
        let (via, experiment) = (self.via.clone(), self.experiment.clone());
        let test = Test {
            via: via.as_ref(),
            experiment: experiment.as_deref(),
            ..self.to_test(case, mode, limit)
        };
        self.submit(&test, route, limit.is_alone)
    }

    /// A dropped link, or a device that does not open, may have nothing to do with the test. So the
    /// test gets a second try, alone, once the device is back. So does one that hung before
    /// its target was known to be slow.
    fn submit(&mut self, test: &Test<'_>, route: Route, is_alone: bool) -> Result<Output, Failure> {
        let slowdown = self.slowdowns[route.target].get().copied().unwrap_or(1);
        let first = self.attempt(test, route, is_alone);
        let is_worth_retrying = match &first {
            Err(failure) if self.may_be_slow(failure, route.target) => {
                self.measure_slowdown(route.target)? > slowdown
            }
            Err(Failure::Crash { cause, .. }) => cause == OUTAGE,
            Err(Failure::LinkDown(_) | Failure::Internal(_)) => self.is_device(route.target),
            _ => false,
        };
        if is_worth_retrying { self.attempt(test, route, true) } else { first }
    }

    /// A GPU runs a shader just as fast with any build of its driver.
    fn may_be_slow(&self, failure: &Failure, target: usize) -> bool {
        match failure {
            Failure::Hang { phase, .. } => *phase == Phase::Compile || !self.is_hardware(target),
            Failure::Via(failure) => self.may_be_slow(failure, target),
            _ => false,
        }
    }

    fn measure_slowdown(&mut self, target: usize) -> Result<u32, Failure> {
        if let Some(&known) = self.slowdowns[target].get() {
            return Ok(known);
        }
        let (health, time) = (self.health.clone(), self.patient().time);
        let _turn = health.take_turn(false)?;
        let measured = speed::slowdown(&mut *self.targets[target], time, &self.stop)?;
        Ok(*self.slowdowns[target].get_or_init(|| {
            if measured > 1 {
                let name = &self.info(target).name;
                let note = format!("so its time limits are now {measured} times as long");
                writeln!(std::io::stderr(), "note: {name} compiles slowly, {note}").ok();
            }
            measured
        }))
    }

    fn attempt(
        &mut self,
        test: &Test<'_>,
        route: Route,
        is_alone: bool,
    ) -> Result<Output, Failure> {
        if self.stop.is_raised() {
            return Err(Failure::Interrupted);
        } else if self.losses_left == 0 {
            return Err(Failure::Unsupported("it has lost the device too often".to_owned()));
        }
        let health = self.health.clone();
        let turn = health.take_turn(is_alone)?;
        let slowdown = self.slowdowns[route.target].get().copied().unwrap_or(1);
        let test = &Test { timeout: test.timeout.saturating_mul(slowdown), ..test.clone() };
        let (target, start) = (&mut self.targets[route.target], Instant::now());
        let result = match target.inner().filter(|_| route.skips_via) {
            Some(device) => device.test(test),
            None => target.test(test),
        };
        let result = result.map_err(|failure| match failure {
            // An experiment may keep the device from opening, and then says nothing.
            Failure::Internal(why) if test.experiment.is_some() => Failure::Unsupported(why),
            other => other,
        });
        let usage = target.take_usage();
        self.usage += usage;
        let has_waited = target.is_hardware() || matches!(result, Err(Failure::Hang { .. }));
        self.target_time += if has_waited { start.elapsed() } else { usage.driver_time };

        let Err(failure) = &result else { return result };
        let is_loss = matches!(Outcome::of(failure.clone()), Ok(Outcome::Alarm(alarm))
            if alarm.culprit == Culprit::Device && self.is_disruptive(&alarm.symptom, route.target));
        let is_unreachable = matches!(failure, Failure::LinkDown(_) | Failure::Internal(_));
        if is_loss {
            self.losses_left -= 1;
            health.note_failure(start, &self.label);
        }
        drop(turn);
        if is_loss || (is_unreachable && self.is_device(route.target)) {
            let recovered = health.recover(&mut *self.targets[route.target], &self.stop);
            if is_loss && matches!(recovered, Err(Failure::Internal(_))) {
                self.outage = Some(route.target);
            }
            recovered?;
        }
        result
    }

    fn to_test<'a>(&self, case: &'a Case, mode: Mode, limit: Limit) -> Test<'a> {
        Test {
            shader: Some(case.shader),
            timeout: limit.time,
            is_brief: limit.is_brief,
            // Triage asks `unverified` about the reduced shader, which has far fewer forms.
            allows_unverified: true,
            stop: self.stop.clone(),
            ..Test::new(&case.job, mode)
        }
    }
}
