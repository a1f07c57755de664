//! What is under test (a device, perhaps behind a SPIR-V to SPIR-V compiler), and running a job on it.

mod alarm;
mod device;
mod oracle;
mod via;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::Result;
use spvfuzz_harness::executor::Failure;
use spvfuzz_harness::worker::CpuTime;
use spvfuzz_job::Job;
use spvfuzz_job::{DeviceInfo, Outputs};

pub use alarm::{Alarm, Culprit, Halt, Outcome, Symptom};
use device::Device;
pub use device::{Choice, launcher};
pub use oracle::{Oracle, differences, violates};
pub use via::Via;

/// How much longer than `--timeout` a job gets before it is called a hang for good.
const PATIENCE: u32 = 3;

/// A job, and which of its shaders is under test.
#[derive(Clone, Debug)]
pub struct Case {
    pub job: Job,
    pub shader: usize,
}

impl Case {
    pub fn words(&self) -> &[u32] {
        &self.job.shaders[self.shader].words
    }

    pub fn with_only_input(&self, input: usize) -> Self {
        Self { job: self.job.with_only_input(input), shader: self.shader }
    }

    pub fn with_variant(&self, variant: &spvfuzz_engine::Variant) -> Self {
        let buffer =
            variant.opaque_buffer().map(|buffer| (buffer.set, buffer.binding, &buffer.words[..]));
        Self {
            job: self.job.with_shader(self.shader, variant.words(), buffer),
            shader: self.shader,
        }
    }
}

/// What all rigs of one run share.
#[derive(Debug)]
pub struct Setup {
    pub devices: Vec<Choice>,
    pub via: Option<Via>,
    pub timeout: Duration,
    pub interrupt: Arc<AtomicBool>,
    /// Held for reading by each job, and for writing by one that has to run alone.
    floor: RwLock<()>,
}

impl Setup {
    /// With no device named, the first is taken.
    pub fn new(
        devices: &[String],
        via: Option<&str>,
        timeout: Duration,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self> {
        let via = via.map(Via::new).transpose()?;
        let specs = devices.iter().map(String::as_str).chain(devices.is_empty().then_some("0"));
        let devices = specs.map(Choice::find).collect::<Result<_>>()?;
        Ok(Self { devices, via, timeout, interrupt, floor: RwLock::default() })
    }

    pub fn patient_timeout(&self) -> Duration {
        self.timeout.saturating_mul(PATIENCE)
    }

    /// An interrupt cuts the reference short, so nothing may be concluded from it after one.
    pub fn go_on(&self) -> Result<(), Halt> {
        if self.is_interrupted() { Err(Halt::Interrupted) } else { Ok(()) }
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }
}

/// How to run a case.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    /// An index into [`Setup::devices`].
    pub device: usize,
    pub without_via: bool,
    /// With no other job running.
    pub alone: bool,
    /// In place of `--timeout`. A `--via` command never gets less than that.
    pub timeout: Option<Duration>,
}

/// One thread's workers.
pub struct Rig<'a> {
    pub setup: &'a Setup,
    devices: Vec<Device>,
}

impl<'a> Rig<'a> {
    pub fn start(setup: &'a Setup) -> Result<Self> {
        let devices = setup.devices.iter().map(|choice| Device::start(choice, setup));
        Ok(Self { setup, devices: devices.collect::<Result<_>>()? })
    }

    pub fn info(&self, device: usize) -> &DeviceInfo {
        self.devices[device].info()
    }

    /// Makes the next job on a device start in a new process.
    pub fn restart(&mut self, device: usize) {
        self.devices[device].restart();
    }

    pub fn cpu_time(&self) -> CpuTime {
        self.devices.iter().map(Device::cpu_time).fold(CpuTime::default(), |sum, each| sum + each)
    }

    pub fn memory_replacements(&self) -> u64 {
        self.devices.iter().map(Device::memory_replacements).sum()
    }

    /// Runs a case and holds its outputs against the oracle.
    pub fn test(&mut self, case: &Case, oracle: &Oracle, manner: Manner) -> Result<Outcome, Halt> {
        Ok(match self.run(case, oracle, manner)? {
            Ok(mut outputs) => match oracle.first_wrong_input(&case.job, &outputs) {
                Some(input) => {
                    let symptom = Symptom::Mismatch { input, outputs: outputs.swap_remove(input) };
                    Outcome::Alarm(Alarm { symptom, culprit: Culprit::Device })
                }
                None => Outcome::Pass,
            },
            Err(outcome) => outcome,
        })
    }

    /// The outputs of a case, or what happened instead. With [`Oracle::CompileOnly`] there are none.
    pub fn run(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        manner: Manner,
    ) -> Result<Result<Vec<Outputs>, Outcome>, Halt> {
        let result = self.run_once(case, oracle, manner)?;
        self.setup.go_on().map(|()| result)
    }

    fn run_once(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        manner: Manner,
    ) -> Result<Result<Vec<Outputs>, Outcome>, Halt> {
        let floor = &self.setup.floor;
        let _alone = manner.alone.then(|| floor.write().unwrap_or_else(PoisonError::into_inner));
        let _shared = (!manner.alone).then(|| floor.read().unwrap_or_else(PoisonError::into_inner));
        let timeout = manner.timeout.unwrap_or(self.setup.timeout);
        let device = &mut self.devices[manner.device];
        let Some(via) = self.setup.via.as_ref().filter(|_| !manner.without_via) else {
            return device
                .run(&case.job, oracle, timeout)
                .map_or_else(|failure| classify(failure).map(Err), |o| Ok(Ok(o)));
        };
        let job = match via.compile(
            case.words(),
            timeout.max(self.setup.timeout),
            &self.setup.interrupt,
        )? {
            Ok(words) => case.job.with_shader(case.shader, &words, None),
            Err(symptom) => {
                return Ok(Err(Outcome::Alarm(Alarm { symptom, culprit: Culprit::Via })));
            }
        };
        device
            .run(&job, oracle, timeout)
            .map_or_else(|failure| classify(failure).map(Err), |outputs| Ok(Ok(outputs)))
    }
}

fn classify(failure: Failure) -> Result<Outcome, Halt> {
    let symptom = match failure {
        Failure::CompileError(message) => Symptom::CompileError(message),
        Failure::Crash { phase, cause, log, frames } => {
            Symptom::Crash { phase, cause, log, frames }
        }
        Failure::Hang { phase } => Symptom::Hang { phase },
        Failure::Unsupported(_) | Failure::OutOfMemory => {
            return Ok(Outcome::Skipped(failure.to_string()));
        }
        Failure::InvalidJob(reason) => return Ok(Outcome::Invalid(reason)),
        Failure::Interrupted => return Err(Halt::Interrupted),
        Failure::Internal(message) => return Err(Halt::Failed(anyhow::anyhow!(message))),
    };
    Ok(Outcome::Alarm(Alarm { symptom, culprit: Culprit::Device }))
}
