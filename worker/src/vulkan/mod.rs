//! Runs jobs on a Vulkan device, in the calling process.
//!
//! A job is first checked against the device and turned into a `plan`, so that the driver never
//! sees a call that breaks Vulkan's rules. The `unsafe` calls in this module rest on those checks.
#![allow(unsafe_code, reason = "every Vulkan call is unsafe")]

mod arena;
pub(crate) mod clock;
mod descriptors;
mod drivers;
mod feature_table;
mod features;
mod fixed_function;
mod gpu;
mod instance;
mod layout;
mod listing;
mod pipeline;
mod plan;
mod probe;
mod render_pass;
mod run;
mod spirv_table;
mod storage;
mod support;
mod widen;

use std::collections::btree_map::{BTreeMap, Entry};
use std::time::Duration;

use ash::vk;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Phase};
pub use drivers::{INSTALL_ADVICE, swiftshader_icd};
use features::Requests;
use gpu::Gpu;
pub use instance::Description;
pub(crate) use instance::{Instance, validation_is_requested};
pub use listing::{LISTING_HEADING, LISTING_VARIABLE};
use plan::Plan;
pub use probe::loop_cap;
use spvfuzz_job::{Command, DeviceInfo, Job, Outputs};
use support::Support;

/// How far to take a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// Dispatches no workgroup and draws no triangle, so that a lazy driver compiles and no more.
    Compile,
    Run,
    /// Like `Run`, but a target that knows all that it might output may answer with that.
    Bound,
}

/// What a device is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    /// It creates pipelines, and uses no queue, fence or memory.
    Compile,
    /// Without a `timeout`, a hung shader blocks for ever.
    Run { timeout: Option<Duration> },
}

/// An open Vulkan device.
pub struct Device {
    /// By their features, and whether they are for made-up pipelines. Declared before the instance,
    /// which outlives them.
    gpus: BTreeMap<(Requests, bool), Gpu>,
    support: Support,
    made_up_support: Support,
    info: DeviceInfo,
    work: Work,
    driver_time: Duration,
    instance: Instance,
}

impl Device {
    pub(crate) fn open(instance: Instance, index: usize, work: Work) -> Result<Self, Failure> {
        let physical = instance.physical_devices()?.get(index).copied();
        let physical = physical.ok_or_else(|| internal(format!("device {index} has gone")))?;
        let support = Support::query(&instance, physical, false)?;
        let made_up_support = Support::query(&instance, physical, true)?;
        let gpus =
            BTreeMap::from([(Default::default(), Gpu::new(&support, &Requests::new(), work)?)]);
        instance.take_messages()?;
        let info = support.info(&instance.describe(physical));
        Ok(Self {
            gpus,
            support,
            made_up_support,
            info,
            work,
            driver_time: Duration::ZERO,
            instance,
        })
    }

    pub(crate) fn probe_loop_cap(&mut self) -> Result<(), Failure> {
        self.info.loop_cap = loop_cap(self.work != Work::Compile, |job| self.run(job))?;
        Ok(())
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Runs a job, and gives the outputs of each input set.
    pub fn run(&mut self, job: &Job) -> Result<Vec<Outputs>, Failure> {
        self.execute(job, Mode::Run, || {})
    }

    /// The CPU time that jobs have spent in Vulkan calls and in the driver's threads.
    pub fn driver_time(&self) -> Duration {
        self.driver_time
    }

    /// Calls `on_compiled` between building the pipelines and running them.
    pub fn execute(
        &mut self,
        job: &Job,
        mode: Mode,
        on_compiled: impl FnOnce(),
    ) -> Result<Vec<Outputs>, Failure> {
        let is_made_up = job.commands.iter().any(|own| matches!(own, Command::Compile { .. }));
        let support = if is_made_up { &self.made_up_support } else { &self.support };
        let job = widen::widened(job, support);
        let plan = Plan::new(&job, support)?;
        let (start, mut own_time) = (clock::process(), Duration::ZERO);
        let mut requests = features::requests(&job);
        // Acceleration structures need it.
        requests.extend(is_made_up.then_some(feature_table::ADDRESSES));
        let gpu = match self.gpus.entry((requests.clone(), is_made_up)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Gpu::new(support, &requests, self.work)?),
        };
        let result = run::run(gpu, &plan, mode, on_compiled, &mut own_time);
        self.driver_time += clock::process().saturating_sub(start + own_time);
        self.instance.take_messages()?;
        result
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // Destroying a hung device blocks, so it is left as it is, along with its instance.
        if self.gpus.values().any(|gpu| gpu.is_broken) {
            std::mem::forget(std::mem::take(&mut self.gpus));
            self.instance.leak();
        }
    }
}

fn internal(message: impl Into<String>) -> Failure {
    Failure::Internal(message.into())
}

/// What an error from the named Vulkan call means for the job.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Failure {
    move |error| match error {
        vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => {
            Failure::OutOfMemory { phase: Phase::Run }
        }
        vk::Result::ERROR_DEVICE_LOST => Failure::Crash {
            phase: Phase::Run,
            cause: "VK_ERROR_DEVICE_LOST".to_owned(),
            log: String::new(),
            frames: Vec::new(),
        },
        _ => internal(format!("{call} gave VK_{error:?}")),
    }
}
