//! The ways in which a test fails.

use serde::{Deserialize, Serialize};
use spvfuzz_process::Breach;

/// The cause of a crash that may be only a GPU's watchdog, ending a slow shader.
pub const LOST_LATE: &str = "VK_ERROR_DEVICE_LOST after a long run";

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
    #[error("invalid output: {0}")]
    InvalidOutput(String),
    /// What the compiler made is valid, but undefined where its input is not.
    #[error("undefined output: {0}")]
    UndefinedOutput(String),
    /// The compiler in front of the device failed in this way.
    #[error("--via: {0}")]
    Via(Box<Self>),
    /// The test was told to stop.
    #[error("interrupted")]
    Interrupted,
    /// The tool could not do its own part, such as starting a worker.
    #[error("{0}")]
    Internal(String),
}

impl Failure {
    pub(crate) fn of_breach(breach: Breach, phase: Phase) -> Self {
        match breach {
            Breach::Hang => Self::Hang { phase },
            Breach::Memory => Self::OutOfMemory,
            Breach::Stopped => Self::Interrupted,
        }
    }

    /// In words, with what a crashed process printed.
    pub(crate) fn in_full(&self) -> String {
        match self {
            Self::Crash { cause, log, .. } => {
                format!("the worker died ({cause})\n{log}").trim().to_owned()
            }
            _ => self.to_string(),
        }
    }
}
