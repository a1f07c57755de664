//! What runs a job, and the ways in which that fails.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::job::Job;

/// A device, or the reference interpreter.
pub trait Executor {
    fn info(&self) -> &DeviceInfo;

    /// Builds the job's pipelines once, and runs its commands once for each input set.
    fn run(&mut self, job: &Job) -> Result<Vec<Outputs>, Failure>;
}

/// What one input set gave: the bytes of each of [`Job::observations`], in that order.
pub type Outputs = Vec<ByteBuf>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub name: String,
    /// The driver's name and version, as it gives them.
    pub driver: String,
    /// Vulkan's (major, minor, patch).
    pub api_version: (u32, u32, u32),
    pub subgroup_size: u32,
    /// The least and the most lanes that a shader's subgroups may really have.
    pub subgroup_size_range: (u32, u32),
    /// The SPIR-V capabilities that a shader may declare.
    pub capabilities: BTreeSet<u32>,
    /// The stages, as `VkShaderStageFlags`, in which subgroup operations work.
    pub subgroup_stages: u32,
    pub sub_pixel_precision_bits: u32,
    pub sub_texel_precision_bits: u32,
    pub mipmap_precision_bits: u32,
    /// Set if a probe showed that the driver cuts loops short after this many iterations in all.
    pub loop_cap: Option<u64>,
}

/// What the driver was doing. Some drivers compile in the first dispatch: a crash there counts as
/// `Run`, and a hang as `Compile` only if a dispatch of nothing hangs too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Compile,
    Run,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    /// The device or the tool cannot run this job. Nobody's bug.
    #[error("{0}")]
    Unsupported(String),
    /// The job breaks Vulkan's rules, such as by leaving a used descriptor unbound.
    #[error("{0}")]
    InvalidJob(String),
    /// The driver refused to build a pipeline.
    #[error("the driver failed to compile: {0}")]
    CompileError(String),
    /// The driver's process died or the device was lost.
    #[error("the driver crashed: {cause}")]
    Crash {
        phase: Phase,
        /// A signal's name, an exit status or a Vulkan error.
        cause: String,
        /// The end of what the driver printed during the job.
        log: String,
        /// The top of the stack, innermost first, as `module+0xoffset` or `module!symbol`.
        frames: Vec<String>,
    },
    #[error("the driver did not finish in time")]
    Hang { phase: Phase },
    /// The job alone took the driver past the memory limit, or past what it could allocate.
    #[error("the driver ran out of memory")]
    OutOfMemory,
    /// The user asked to stop.
    #[error("interrupted")]
    Interrupted,
    /// The tool could not do its own part, such as starting a worker.
    #[error("{0}")]
    Internal(String),
}
