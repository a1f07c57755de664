//! A Vulkan device as a target: it keeps one worker process going, and replaces it when it has to.

use std::borrow::Cow;
use std::sync::Arc;

use spvfuzz_job::{DeviceInfo, Job};
use spvfuzz_process::{Limits, Stop};
use spvfuzz_worker::protocol::{Reply, Request};
use spvfuzz_worker::{LISTING_HEADING, LISTING_VARIABLE, Process, loop_cap, start_limits};

use super::devices::DeviceChoice;
use super::launcher::Launcher;
use super::pool::Pool;
use super::symbols;
use crate::diagnostic::check_successful_log;
use crate::emulator::{self, LISTING_FILE};
use crate::failure::{Failure, Phase};
use crate::target::{Mode, Output, Target, Test, Usage};

/// Drivers leak a little with each pipeline, so a process is retired after this many jobs.
const JOBS_PER_PROCESS: u32 = 2_000;
/// A worker holds a job's buffers as they came, on the device, as read back, and in its reply.
const COPIES_OF_BUFFERS: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Turns on the Khronos layer, as `SPVFUZZ_VALIDATE=1` does too. Its messages fail the job.
    pub validation: bool,
    /// The resident bytes, beside the job's buffers, past which a process is replaced.
    pub memory_limit: u64,
    /// It creates pipelines and no more, whatever a test asks.
    pub compile_only: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { validation: false, memory_limit: 2 << 30, compile_only: false }
    }
}

pub struct Worker {
    launcher: Launcher,
    choice: DeviceChoice,
    options: Options,
    info: DeviceInfo,
    pool: Arc<Pool>,
    /// Its number in the pool.
    number: usize,
    wants_new_process: bool,
    usage: Usage,
}

impl Worker {
    pub fn start(
        launcher: &Launcher,
        choice: &DeviceChoice,
        options: Options,
        stop: &Stop,
    ) -> Result<Self, Failure> {
        let (launcher, choice) = (launcher.clone(), choice.clone());
        let (info, pool, number, wants_new_process, usage) = Default::default();
        let mut worker =
            Self { launcher, choice, options, info, pool, number, wants_new_process, usage };
        worker.info.loop_cap = loop_cap(worker.runs(), |job| {
            let test =
                Test { stop: stop.clone(), allows_unverified: true, ..Test::new(job, Mode::Run) };
            worker.test(&test).map(Output::into_values)
        })?;
        Ok(worker)
    }

    /// Another on the same device, with no process yet.
    pub fn sibling(&self) -> Self {
        Self {
            launcher: self.launcher.clone(),
            choice: self.choice.clone(),
            options: self.options,
            info: self.info.clone(),
            pool: self.pool.clone(),
            number: self.pool.enrol(),
            wants_new_process: false,
            usage: Usage::default(),
        }
    }

    /// `None` from the end of one process until the next job.
    pub fn pid(&self) -> Option<u32> {
        self.pool.pid(self.number)
    }

    fn open(&mut self, stop: &Stop) -> Result<Process, Failure> {
        let mut process = self.launcher.start(self.choice.icd.as_deref())?;
        let Options { validation, compile_only, .. } = self.options;
        let request = Request::Open { index: self.choice.index, validation, compile_only };
        let name = &self.choice.description.name;
        Err(match process.ask(request, &start_limits(stop)) {
            Ok(Reply::Opened(info)) if info.name == *name => {
                self.info = DeviceInfo { loop_cap: self.info.loop_cap, ..info };
                if emulator::is_active(&process.log) {
                    self.info.driver += emulator::DRIVER_SUFFIX;
                }
                return Ok(process);
            }
            Ok(_) => Failure::Internal(format!("{name} is no longer where it was found")),
            Err(Failure::Interrupted) => Failure::Interrupted,
            Err(failure) => Failure::Internal(format!("cannot open {name}: {}", failure.in_full())),
        })
    }

    fn execute(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
        let was_running = self.pid().is_some();
        match self.attempt(test) {
            // The memory may have gone to earlier jobs.
            Err(Failure::OutOfMemory { .. }) if was_running => self.attempt(test),
            result => result,
        }
    }

    fn attempt(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
        let (pool, wants_new) = (self.pool.clone(), std::mem::take(&mut self.wants_new_process));
        let mut process = match test.experiment {
            None => pool.take(self.number, wants_new, &test.stop, || self.open(&test.stop))?,
            // It stays out of the pool, which would take a refusal for a device that is full.
            Some(experiment) => {
                self.restart();
                let mut other = self.sibling();
                other.launcher.env.extend([experiment.variable.clone()]);
                other.open(&test.stop)?
            }
        };
        let buffers: usize = test.job.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
        let most = self.options.memory_limit + buffers as u64 * COPIES_OF_BUFFERS;
        let limits =
            Limits { time: test.timeout, resident_bytes: Some(most), stop: test.stop.clone() };
        let request = Request::Execute(Cow::Borrowed(test.job), test.mode);
        let mut result = process.ask(request, &limits).and_then(|reply| match reply {
            Reply::Finished(_) if test.mode == Mode::Compile || !self.runs() => {
                Ok(Output::Compiled)
            }
            Reply::Finished(outputs) => Ok(Output::Values(outputs)),
            _ => Err(Failure::Internal("the worker answered out of turn".to_owned())),
        });
        if let Err(Failure::Crash { frames, .. } | Failure::Hang { frames, .. }) = &mut result {
            *frames = symbols::frames(&process.stack, self.launcher.symbols.as_deref());
        }
        let reported = if result.is_ok() { check_successful_log(&process.log) } else { Ok(()) };
        let (is_spent, has_ballooned) = match result {
            // The driver may have cached the shader, and would not report the check again.
            _ if reported.is_err() => (true, false),
            Ok(_)
            | Err(Failure::Unsupported(_) | Failure::InvalidJob(_) | Failure::CompileError(_)) => {
                (false, process.child.resident_bytes() > most)
            }
            Err(ref failure) => (true, matches!(failure, Failure::OutOfMemory { .. })),
        };
        self.usage.memory_replacements += u64::from(has_ballooned);
        self.usage.driver_time += std::mem::take(&mut process.driver_time);
        process.jobs += 1;
        let log = std::mem::take(&mut process.log);
        if let Some(experiment) = test.experiment {
            experiment.note(&log);
        } else if is_spent || has_ballooned || process.jobs >= JOBS_PER_PROCESS {
            pool.retire(process);
        } else {
            pool.put_back(self.number, process);
        }
        let result = reported.and(result);
        if self.is_emulated() { emulator::interpret(result, &log, test) } else { result }
    }

    fn is_emulated(&self) -> bool {
        emulator::is_emulated(&self.info)
    }

    /// The IR and machine code of a test, which a new worker prints if the driver gives them. On the
    /// emulator, a test with a wrong value also runs, with a trace of the invocation that wrote that.
    fn listing(&self, test: &Test<'_>) -> Result<String, Failure> {
        let mut lister = self.sibling();
        let wrong = test.wrong_value.as_ref().filter(|_| self.is_emulated());
        let traced = wrong.and_then(emulator::trace::variable);
        let mode = if traced.is_some() { Mode::Run } else { Mode::Compile };
        lister.options.compile_only = traced.is_none();
        lister.launcher.env.extend(traced);
        lister.launcher.env.insert(LISTING_VARIABLE.to_owned(), "1".to_owned());
        let mut process = lister.open(&test.stop)?;
        let limits = Limits { stop: test.stop.clone(), ..Limits::of_time(test.timeout) };
        process.ask(Request::Execute(Cow::Borrowed(test.job), mode), &limits)?;
        let log = process.log.find(LISTING_HEADING).map_or("", |start| &process.log[start..]);
        let trace = wrong.and_then(|own| emulator::trace::describe(log, own));
        Ok(emulator::without_own_lines(log) + &trace.unwrap_or_default())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.pool.retire_idle(self.number);
    }
}

impl Target for Worker {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn test(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
        match self.execute(test) {
            // Software drivers compile in the first dispatch, even in one that runs nothing.
            Err(
                in_run @ (Failure::Hang { phase: Phase::Run, .. }
                | Failure::OutOfMemory { phase: Phase::Run }),
            ) if test.mode != Mode::Compile && !self.is_hardware() => {
                Err(match self.execute(&Test { mode: Mode::Compile, ..test.clone() }) {
                    Err(
                        failure @ (Failure::Hang { .. }
                        | Failure::OutOfMemory { .. }
                        | Failure::Interrupted),
                    ) => failure,
                    _ => in_run,
                })
            }
            result => result,
        }
    }

    fn is_hardware(&self) -> bool {
        self.is_gpu_driver() && !self.is_emulated() && self.runs()
    }

    fn is_gpu_driver(&self) -> bool {
        !self.choice.description.is_software
    }

    fn only_compiles(&self, job: &Job) -> Option<&'static str> {
        match self.runs() {
            true => emulator::only_compiles(job).filter(|_| self.is_emulated()),
            false => Some("the target only compiles"),
        }
    }

    fn files_left(&self, test: &Test<'_>) -> Vec<(String, Vec<u8>)> {
        let listing = self.listing(test).ok().filter(|text| !text.trim().is_empty());
        Vec::from_iter(listing.map(|text| (LISTING_FILE.to_owned(), text.into_bytes())))
    }

    fn runs(&self) -> bool {
        !self.options.compile_only
    }

    fn restart(&mut self) {
        self.pool.retire_idle(self.number);
        self.wants_new_process = true;
    }

    fn take_usage(&mut self) -> Usage {
        std::mem::take(&mut self.usage)
    }
}
