//! A Vulkan device behind a worker, or the reference interpreter.

use std::time::Duration;

use anyhow::{Context, Result};
use spvfuzz_harness::executor::{Executor, Failure};
use spvfuzz_harness::worker::{self, CpuTime, DeviceChoice, Launcher, Worker};
use spvfuzz_job::Job;
use spvfuzz_job::{DeviceInfo, Outputs};
use spvfuzz_reference::{Expected, Options, Reference, judge};

use super::{Oracle, Setup};

const REFERENCE_SUBGROUP_SIZE: u32 = 8;

/// What `--device` names.
#[derive(Clone, Debug)]
pub enum Choice {
    Reference,
    Vulkan(DeviceChoice),
}

pub fn launcher() -> Result<Launcher> {
    Launcher::current_exe(&["worker"]).context("cannot find this program, to start workers from")
}

impl Choice {
    pub fn find(spec: &str) -> Result<Self> {
        if spec.eq_ignore_ascii_case("reference") {
            return Ok(Self::Reference);
        }
        Ok(Self::Vulkan(worker::find_device(&launcher()?, spec)?))
    }

    /// Whether a bug in its driver can take the whole machine down.
    pub fn is_hardware(&self) -> bool {
        matches!(self, Self::Vulkan(choice) if !choice.description.is_software)
    }
}

pub(super) enum Device {
    Reference(Reference),
    Vulkan(Box<Worker>),
}

impl Device {
    pub fn start(choice: &Choice, setup: &Setup) -> Result<Self> {
        let Choice::Vulkan(choice) = choice else {
            return Ok(Self::Reference(Reference::new(REFERENCE_SUBGROUP_SIZE)));
        };
        let options =
            worker::Options { interrupt: setup.interrupt.clone(), ..worker::Options::default() };
        Ok(Self::Vulkan(Box::new(Worker::start(&launcher()?, choice, options)?)))
    }

    pub fn info(&self) -> &DeviceInfo {
        match self {
            Self::Reference(reference) => reference.info(),
            Self::Vulkan(worker) => worker.info(),
        }
    }

    pub fn run(
        &mut self,
        job: &Job,
        oracle: &Oracle,
        timeout: Duration,
    ) -> Result<Vec<Outputs>, Failure> {
        if let Self::Vulkan(worker) = self {
            worker.set_timeout(timeout);
        }
        match (self, oracle) {
            (Self::Vulkan(worker), Oracle::CompileOnly) => worker.compile(job).map(|()| Vec::new()),
            (Self::Vulkan(worker), _) => worker.run(job),
            (Self::Reference(_), Oracle::CompileOnly) => Ok(Vec::new()),
            (Self::Reference(reference), Oracle::Baseline(_)) => reference.run(job),
            (Self::Reference(reference), Oracle::Judged(judgements)) => {
                let run = |input: usize| {
                    interpret(job, input, reference.info(), &judgements[input].outputs)
                };
                (0..judgements.len()).map(run).collect()
            }
        }
    }

    pub fn restart(&mut self) {
        if let Self::Vulkan(worker) = self {
            worker.restart();
        }
    }

    pub fn cpu_time(&self) -> CpuTime {
        if let Self::Vulkan(worker) = self { worker.cpu_time() } else { CpuTime::default() }
    }

    pub fn memory_replacements(&self) -> u64 {
        if let Self::Vulkan(worker) = self { worker.memory_replacements() } else { 0 }
    }
}

/// The reference gives ranges, not values. As a device it is wrong only if none of them is expected.
fn interpret(
    job: &Job,
    input: usize,
    info: &DeviceInfo,
    expected: &[Expected],
) -> Result<Outputs, Failure> {
    let options = Options { fixed_subgroups: true, ..Options::default() };
    let judgement =
        judge(job, input, info, &options).map_err(|why| Failure::Unsupported(why.to_string()))?;
    let sample = |(own, expected): (&Expected, &Expected)| {
        let mut bytes = expected.sample();
        if let Some(start) = expected.conflicts_with(own) {
            bytes[start..].copy_from_slice(&own.sample()[start..]);
        }
        bytes.into()
    };
    Ok(judgement.outputs.iter().zip(expected).map(sample).collect())
}
