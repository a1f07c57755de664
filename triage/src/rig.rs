//! One thread's targets, and holding what they give against an oracle.

use std::sync::Arc;
use std::time::Duration;

use spvfuzz_harness::worker::Launcher;
use spvfuzz_harness::{
    CommandLine, Failure, Maker, Mode, Output, Setup, Target, Test, Usage, unsafe_variant,
};
use spvfuzz_job::{DeviceInfo, Job, Outputs, amber};
use spvfuzz_process::Stop;

use crate::alarm::{Alarm, Culprit, Halt, Outcome};
use crate::case::Case;
use crate::finding::DeviceRecord;
use crate::layout;
use crate::oracle::Oracle;

/// How much longer than `--timeout` a job gets before it is called a hang for good.
const PATIENCE: u32 = 3;

/// Where a test goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Route {
    /// An index into the rig's targets.
    pub target: usize,
    /// Straight to the device, past a `--via` compiler.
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
    /// With no other test on the device.
    pub is_alone: bool,
    /// See [`Test::is_brief`].
    pub is_brief: bool,
}

pub struct Rig {
    kinds: Arc<[(Setup, Maker)]>,
    targets: Vec<Box<dyn Target>>,
    launcher: Launcher,
    /// A command in the place of `--via`, for an experiment.
    pub(crate) via: Option<CommandLine>,
    pub timeout: Duration,
    /// Ends the test in hand, and refuses all later ones.
    pub stop: Stop,
}

impl Rig {
    pub fn open(
        setups: &[Setup],
        launcher: &Launcher,
        timeout: Duration,
        stop: &Stop,
    ) -> anyhow::Result<Self> {
        let open = |setup: &Setup| Ok((setup.clone(), setup.open(launcher, timeout, stop)?));
        let kinds = setups.iter().map(open).collect::<anyhow::Result<_>>()?;
        let (launcher, stop) = (launcher.clone(), stop.clone());
        Ok(Self { kinds, targets: Vec::new(), launcher, via: None, timeout, stop }.sibling())
    }

    pub(crate) fn for_setup(&self, setup: Setup) -> anyhow::Result<Self> {
        Self::open(&[setup], &self.launcher, self.timeout, &self.stop)
    }

    /// The same targets, in processes of their own.
    pub fn sibling(&self) -> Self {
        let targets = self.kinds.iter().map(|(_, make)| make()).collect();
        let Self { kinds, launcher, timeout, stop, .. } = self;
        let (kinds, launcher, stop) = (kinds.clone(), launcher.clone(), stop.clone());
        Self { kinds, targets, launcher, via: None, timeout: *timeout, stop }
    }

    pub fn targets(&self) -> std::ops::Range<usize> {
        0..self.targets.len()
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

    pub fn runs(&self, target: usize) -> bool {
        self.targets[target].runs()
    }

    /// What the target's commands write for a case.
    pub(crate) fn files_left(&self, case: &Case, target: usize) -> Vec<(String, Vec<u8>)> {
        self.targets[target].files_left(&self.to_test(case, Mode::Compile, self.usual()))
    }

    /// Of the lines in which a script asks for features and extensions, those that the target
    /// refuses. It can take the job without them, since Vulkan often has several ways to one thing.
    pub(crate) fn refused_requests(&mut self, job: &Job, target: usize) -> Vec<String> {
        let is_refused = |line: &String| {
            amber::parse(&format!("#!amber\n{line}\n"), "".as_ref()).is_ok_and(|asking| {
                let test = Test { stop: self.stop.clone(), ..Test::new(&asking, Mode::Run) };
                matches!(self.targets[target].test(&test), Err(Failure::Unsupported(_)))
            })
        };
        amber::requirements(job).into_iter().filter(is_refused).collect()
    }

    pub fn is_hardware(&self, target: usize) -> bool {
        self.targets[target].is_hardware()
    }

    pub fn has_hardware(&self) -> bool {
        self.targets.iter().any(|target| target.is_hardware())
    }

    pub fn restart(&mut self, target: usize) {
        self.targets[target].restart();
    }

    pub fn take_usage(&mut self) -> Vec<Usage> {
        self.targets.iter_mut().map(|target| target.take_usage()).collect()
    }

    pub fn usual(&self) -> Limit {
        Limit { time: self.timeout, is_alone: false, is_brief: false }
    }

    pub fn patient(&self) -> Limit {
        Limit { time: self.timeout.saturating_mul(PATIENCE), is_alone: true, is_brief: false }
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
        let (device, is_hardware) = (self.info(route.target), self.is_hardware(route.target));
        let unsafety = unsafe_variant(oracle.judgements(), &case.job, device, is_hardware);
        let mode = if unsafety.is_some() { Mode::Compile } else { oracle.mode() };
        let output = match self.run(case, mode, route, limit) {
            Ok(output) => output,
            Err(failure) => return Outcome::of(failure),
        };
        if let Some(why) = unsafety {
            return Ok(Outcome::Skipped(format!("only compiled: {why}")));
        }
        let Some(symptom) = oracle.first_wrong(&case.job, output) else { return Ok(Outcome::Pass) };
        let (alarm, device) =
            (Alarm::new(symptom, Culprit::Device), self.info(route.target).clone());
        let run = |reporting: &Case| self.outputs_within(reporting, route, limit);
        layout::settle(case, oracle.judgements(), alarm, &device, run)
    }

    /// The outputs of each input set.
    pub fn outputs(&mut self, case: &Case, route: Route) -> Result<Vec<Outputs>, Failure> {
        self.outputs_within(case, route, self.usual())
    }

    pub fn outputs_within(
        &mut self,
        case: &Case,
        route: Route,
        limit: Limit,
    ) -> Result<Vec<Outputs>, Failure> {
        self.run(case, Mode::Run, route, limit).map(Output::into_values)
    }

    /// The job as the device behind a `--via` compiler gets it.
    pub fn translate(&self, case: &Case, target: usize) -> Result<Job, Failure> {
        self.targets[target].translate(&self.to_test(case, Mode::Run, self.usual()))
    }

    fn run(
        &mut self,
        case: &Case,
        mode: Mode,
        route: Route,
        limit: Limit,
    ) -> Result<Output, Failure> {
        if self.stop.is_raised() {
            return Err(Failure::Interrupted);
        }
        let test = Test { via: self.via.as_ref(), ..self.to_test(case, mode, limit) };
        let target = &mut self.targets[route.target];
        match target.inner().filter(|_| route.skips_via) {
            Some(device) => device.test(&test),
            None => target.test(&test),
        }
    }

    fn to_test<'a>(&self, case: &'a Case, mode: Mode, limit: Limit) -> Test<'a> {
        let (Limit { time, is_alone, is_brief }, stop) = (limit, self.stop.clone());
        Test {
            job: &case.job,
            shader: Some(case.shader),
            mode,
            timeout: time,
            is_brief,
            is_alone,
            stop,
            via: None,
        }
    }
}
