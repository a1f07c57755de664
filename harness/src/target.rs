//! What every target has in common.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use spvfuzz_job::{DeviceInfo, Job, Outputs};
use spvfuzz_process::Stop;
use spvfuzz_reference::{Judgement, Mismatch};
pub use spvfuzz_worker::Mode;

use crate::command_line::CommandLine;
use crate::failure::Failure;

/// Long enough for any job that ends, on a machine that is busy with other things.
const GENEROUS_TIMEOUT: Duration = Duration::from_secs(120);

/// Takes a job and gives its outputs, or says only that it compiled, or fails.
pub trait Target: Send {
    fn info(&self) -> &DeviceInfo;

    fn test(&mut self, test: &Test<'_>) -> Result<Output, Failure>;

    /// Unset if it only compiles, whatever a test asks.
    fn runs(&self) -> bool {
        true
    }

    /// Why it would only compile this job, if it would.
    fn only_compiles(&self, _: &Job) -> Option<&'static str> {
        (!self.runs()).then_some("the target only compiles")
    }

    /// Whether a bug in it can take the whole machine down.
    fn is_hardware(&self) -> bool {
        false
    }

    /// Whether it is a driver that compiles for a GPU, with or without one.
    fn is_gpu_driver(&self) -> bool {
        false
    }

    /// Whether it answers [`Mode::Bound`] with what the reference allows.
    fn gives_bounds(&self) -> bool {
        false
    }

    /// Makes the next test start in a new process.
    fn restart(&mut self) {}

    /// What it has used since the last call.
    fn take_usage(&mut self) -> Usage {
        Usage::default()
    }

    /// The target that it hands its jobs on to, if there is one.
    fn inner(&mut self) -> Option<&mut dyn Target> {
        None
    }

    /// The job as it would hand it on.
    fn translate(&self, test: &Test<'_>) -> Result<Job, Failure> {
        Ok(test.job.clone())
    }

    /// The names and contents of the files that its commands write for a test.
    fn files_left(&self, _: &Test<'_>) -> Vec<(String, Vec<u8>)> {
        Vec::new()
    }

    /// The outputs of each input set.
    fn run(&mut self, job: &Job) -> Result<Vec<Outputs>, Failure> {
        self.test(&Test::new(job, Mode::Run)).map(Output::into_values)
    }
}

#[derive(Clone)]
pub struct Test<'a> {
    pub job: &'a Job,
    /// The shader under test. `None` for all that the job's author wrote.
    pub shader: Option<usize>,
    pub mode: Mode,
    /// For the whole job: in CPU time, or in time without progress.
    pub timeout: Duration,
    /// Set if `timeout` is short on purpose for a compiler too, as when its hang is cut down.
    pub is_brief: bool,
    pub stop: Stop,
    /// A command in the place of `--via`.
    pub via: Option<&'a CommandLine>,
    pub experiment: Option<&'a Experiment>,
    /// Lets an emulator give outputs that rest on an instruction form which is not verified. Without
    /// this such a test is not run, so a failure that it shows has to be confirmed without it.
    pub allows_unverified: bool,
    /// A wrong output of this job, which the files left by an emulator explain.
    pub wrong_value: Option<Mismatch>,
}

/// Runs a test with one more variable, in a process that no other test uses.
pub struct Experiment {
    pub(crate) variable: (String, String),
    /// What the compiler and the driver have printed.
    pub(crate) log: Mutex<String>,
}

impl Experiment {
    pub(crate) fn note(&self, printed: &str) {
        self.log.lock().unwrap_or_else(PoisonError::into_inner).push_str(printed);
    }
}

impl<'a> Test<'a> {
    pub fn new(job: &'a Job, mode: Mode) -> Self {
        let (timeout, stop) = (GENEROUS_TIMEOUT, Stop::default());
        Self {
            job,
            shader: None,
            mode,
            timeout,
            is_brief: false,
            stop,
            via: None,
            experiment: None,
            allows_unverified: false,
            wrong_value: None,
        }
    }

    /// The indices of the shaders under test.
    pub(crate) fn shaders(&self) -> impl Iterator<Item = usize> {
        let is_tested = |&index: &usize| {
            self.shader.map_or(!self.job.shaders[index].generated, |tested| tested == index)
        };
        (0..self.job.shaders.len()).filter(is_tested)
    }
}

/// For each input set.
#[derive(Debug)]
pub enum Output {
    Compiled,
    Values(Vec<Outputs>),
    Bounds(Vec<Judgement>),
}

impl Output {
    /// Empty unless the job ran to values, as it does in [`Mode::Run`].
    pub fn into_values(self) -> Vec<Outputs> {
        if let Self::Values(values) = self { values } else { Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The CPU time spent in Vulkan calls and in the driver's threads.
    pub driver_time: Duration,
    /// How many processes were ended for their memory.
    pub memory_replacements: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.driver_time += other.driver_time;
        self.memory_replacements += other.memory_replacements;
    }
}
