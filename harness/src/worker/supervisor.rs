//! An executor that keeps one worker process going, and replaces it when it has to.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use super::DeviceChoice;
use super::process::{Launcher, Process};
use super::protocol::{CpuTime, Reply, Request};
use crate::executor::{Executor, Failure, Phase};
use crate::vulkan::{self, Mode};
use spvfuzz_job::Job;
use spvfuzz_job::{DeviceInfo, Outputs};

/// The least time that a driver gets to load, however short the timeout for jobs is.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// Drivers leak a little with each pipeline, so a process is retired after this many jobs.
const JOBS_PER_PROCESS: u32 = 2_000;

#[derive(Clone, Debug)]
pub struct Options {
    /// For a whole job: compiling, and running every input set.
    pub timeout: Duration,
    /// Turns on the Khronos layer, as `SPVFUZZ_VALIDATE=1` does too. Its messages fail the job.
    pub validation: bool,
    /// The resident bytes past which a process is replaced.
    pub memory_limit: Option<u64>,
    /// While this is set, from any thread or a signal handler, jobs end as `Interrupted`.
    pub interrupt: Arc<AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        let (timeout, memory_limit) = (Duration::from_secs(10), Some(2 << 30));
        Self { timeout, validation: false, memory_limit, interrupt: Arc::default() }
    }
}

impl Options {
    /// The limits for a worker's own start.
    pub(super) fn for_start(&self) -> Self {
        Self { timeout: self.timeout.max(START_TIMEOUT), memory_limit: None, ..self.clone() }
    }
}

pub struct Worker {
    launcher: Launcher,
    choice: DeviceChoice,
    options: Options,
    info: DeviceInfo,
    process: Option<Process>,
    /// How many jobs the process has been given.
    jobs: u32,
    /// That of the processes that have ended.
    past_cpu_time: CpuTime,
    memory_replacements: u64,
}

impl Worker {
    pub fn start(
        launcher: &Launcher,
        choice: &DeviceChoice,
        options: Options,
    ) -> Result<Self, Failure> {
        let mut worker = Self {
            launcher: launcher.clone(),
            choice: choice.clone(),
            options: options.for_start(),
            info: DeviceInfo::default(),
            process: None,
            jobs: 0,
            past_cpu_time: CpuTime::default(),
            memory_replacements: 0,
        };
        worker.open()?;
        let mut probed = choice.loop_cap.lock().unwrap_or_else(PoisonError::into_inner);
        worker.info.loop_cap = match *probed {
            Some(loop_cap) => loop_cap,
            None => *probed.insert(vulkan::loop_cap(&mut worker)?),
        };
        worker.options = options;
        Ok(worker)
    }

    /// Has the driver compile the job's pipelines, also where it waits for their first use, and
    /// runs no workgroup and no triangle.
    pub fn compile(&mut self, job: &Job) -> Result<(), Failure> {
        self.execute(job, Mode::CompileOnly).map(drop)
    }

    /// Ends the process. The next job starts a new one.
    pub fn restart(&mut self) {
        self.jobs = 0;
        if let Some(mut process) = self.process.take() {
            process.end();
            self.past_cpu_time = self.past_cpu_time + process.cpu_time;
        }
    }

    /// `None` from the end of one process until the next job.
    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(Process::pid)
    }

    pub fn set_timeout(&mut self, timeout: Duration) {
        self.options.timeout = timeout;
    }

    /// Of all its processes, up to the end of the last job.
    pub fn cpu_time(&self) -> CpuTime {
        self.past_cpu_time + self.process.as_ref().map(|own| own.cpu_time).unwrap_or_default()
    }

    /// How many processes were ended for their memory.
    pub fn memory_replacements(&self) -> u64 {
        self.memory_replacements
    }

    fn open(&mut self) -> Result<(), Failure> {
        let process =
            self.process.insert(Process::spawn(&self.launcher, self.choice.icd.as_deref())?);
        let validation = self.options.validation || vulkan::validation_is_requested();
        let request = Request::Open { index: self.choice.index, validation };
        let name = &self.choice.description.name;
        let failure = match process.ask(&request, &self.options.for_start()) {
            Ok(Reply::Opened(info)) if info.name == *name => {
                self.info = DeviceInfo { loop_cap: self.info.loop_cap, ..info };
                return Ok(());
            }
            Ok(_) => Failure::Internal(format!("{name} is no longer where it was found")),
            Err(Failure::Interrupted) => Failure::Interrupted,
            Err(failure) => Failure::Internal(format!("cannot open {name}: {}", explain(&failure))),
        };
        self.restart();
        Err(failure)
    }

    fn execute(&mut self, job: &Job, mode: Mode) -> Result<Vec<Outputs>, Failure> {
        let was_running = self.process.is_some();
        match self.attempt(job, mode) {
            // The memory may have gone to earlier jobs.
            Err(Failure::OutOfMemory) if was_running => self.attempt(job, mode),
            result => result,
        }
    }

    fn attempt(&mut self, job: &Job, mode: Mode) -> Result<Vec<Outputs>, Failure> {
        if self.options.interrupt.load(Ordering::Relaxed) {
            return Err(Failure::Interrupted);
        }
        if self.process.is_none() {
            self.open()?;
        }
        let process = self.process.as_mut().expect("it has just been opened");
        let result = match process.ask(&Request::Execute(Cow::Borrowed(job), mode), &self.options) {
            Ok(Reply::Finished(outputs)) => Ok(outputs),
            Ok(_) => Err(Failure::Internal("the worker answered out of turn".to_owned())),
            Err(failure) => Err(failure),
        };
        let (is_spent, has_ballooned) = match result {
            Ok(_)
            | Err(Failure::Unsupported(_) | Failure::InvalidJob(_) | Failure::CompileError(_)) => {
                (false, process.exceeds(self.options.memory_limit))
            }
            Err(ref failure) => (true, *failure == Failure::OutOfMemory),
        };
        self.memory_replacements += u64::from(has_ballooned);
        self.jobs += 1;
        if is_spent || has_ballooned || self.jobs >= JOBS_PER_PROCESS {
            self.restart();
        }
        result
    }
}

impl Executor for Worker {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job) -> Result<Vec<Outputs>, Failure> {
        match self.execute(job, Mode::Run) {
            // Software drivers compile in the first dispatch, even in one that runs nothing.
            Err(Failure::Hang { phase: Phase::Run }) if self.choice.description.is_software => {
                Err(match self.compile(job) {
                    Err(failure @ (Failure::Hang { .. } | Failure::Interrupted)) => failure,
                    _ => Failure::Hang { phase: Phase::Run },
                })
            }
            result => result,
        }
    }
}

/// A failure in words, with what a crashed process printed.
pub(super) fn explain(failure: &Failure) -> String {
    match failure {
        Failure::Crash { cause, log, .. } => {
            format!("the worker died ({cause})\n{log}").trim().to_owned()
        }
        _ => failure.to_string(),
    }
}
