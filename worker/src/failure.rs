//! The ways in which a test fails.

use serde::{Deserialize, Serialize};
use spvfuzz_process::Breach;

use crate::frame::Frame;

/// The cause of a crash that may be only a GPU's watchdog, ending a slow shader.
pub const LOST_LATE: &str = "VK_ERROR_DEVICE_LOST after a long run";

/// The cause of a crash that took the link, the board or the whole device with it.
pub const OUTAGE: &str = "the device or the link to it went down";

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
    /// The driver refused to build a pipeline. What it printed follows the first line.
    #[error("the driver failed to compile: {0}")]
    CompileError(String),
    /// The driver's process died or the device was lost.
    #[error("the driver crashed: {cause}")]
    Crash {
        phase: Phase,
        /// A signal's name, an exit status or a Vulkan error.
        cause: String,
        /// What the driver printed during the job.
        log: String,
        /// The top of the stack, innermost first.
        frames: Vec<Frame>,
    },
    #[error("the driver did not finish in time")]
    Hang { phase: Phase, frames: Vec<Frame> },
    /// The job alone took the driver past the memory limit, or past what it could allocate.
    /// A failed allocation always counts as `Run`, since other programs may have the device's memory.
    #[error("the driver ran out of memory")]
    OutOfMemory { phase: Phase },
    #[error("invalid output: {0}")]
    InvalidOutput(String),
    /// What the compiler made is valid, but undefined where its input is not.
    #[error("undefined output: {0}")]
    UndefinedOutput(String),
    /// The compiler in front of the device failed in this way.
    #[error("--via: {0}")]
    Via(Box<Self>),
    /// The launcher ended or fell silent before the job got through, which says nothing of the driver.
    #[error("the link to the worker is down: {0}")]
    LinkDown(String),
    /// The test was told to stop.
    #[error("interrupted")]
    Interrupted,
    /// The tool could not do its own part, such as starting a worker.
    #[error("{0}")]
    Internal(String),
}

impl Failure {
    pub fn of_breach(breach: Breach, phase: Phase) -> Self {
        match breach {
            Breach::Hang => Self::Hang { phase, frames: Vec::new() },
            Breach::Memory => Self::OutOfMemory { phase },
            Breach::Stopped => Self::Interrupted,
        }
    }

    /// Adds what the process printed to the failures whose message it may explain.
    pub fn with_log(mut self, log: &str) -> Self {
        if let Self::CompileError(text) | Self::Internal(text) | Self::LinkDown(text) = &mut self {
            *text = format!("{text}\n{}", log.trim()).trim_end().to_owned();
        }
        self
    }

    /// The message, together with the log if the process crashed.
    pub fn in_full(&self) -> String {
        match self {
            Self::Crash { cause, log, .. } => {
                format!("the worker died ({cause})\n{log}").trim().to_owned()
            }
            _ => self.to_string(),
        }
    }
}
