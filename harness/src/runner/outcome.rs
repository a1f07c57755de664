//! What running a test can lead to.

use std::fmt;

use serde::{Deserialize, Serialize};
use spvfuzz_job::Outputs;
use spvfuzz_reference::Layouts;
use spvfuzz_worker::Frame;

use crate::failure::{Failure, LOST_LATE, OUTAGE, Phase};

#[derive(Clone, Debug)]
pub enum Outcome {
    Pass,
    Alarm(Alarm),
    /// The `--baseline` build fails in the same way.
    Old(Alarm),
    /// The device cannot run the test, for this reason.
    Skipped(String),
    /// The job breaks this rule of Vulkan.
    Invalid(String),
}

impl Outcome {
    pub fn of(failure: Failure) -> Result<Self, Halt> {
        let (culprit, failure) = match failure {
            Failure::Via(own) => (Culprit::Via, *own),
            other => (Culprit::Device, other),
        };
        let symptom = match failure {
            Failure::CompileError(message) => Symptom::CompileError(message),
            Failure::InvalidOutput(message) => Symptom::InvalidOutput(message),
            Failure::UndefinedOutput(how) => Symptom::Undefined(how),
            Failure::Crash { phase, cause, .. } if cause == LOST_LATE => {
                Symptom::Hang { phase, frames: Vec::new(), by_watchdog: true }
            }
            Failure::Crash { phase, cause, log, frames } => {
                Symptom::Crash { phase, cause, log, frames }
            }
            Failure::Hang { phase, frames } => Symptom::Hang { phase, frames, by_watchdog: false },
            Failure::OutOfMemory { phase: phase @ Phase::Compile } => {
                Symptom::crash(phase, "out of memory")
            }
            Failure::Unsupported(_) | Failure::OutOfMemory { .. } => {
                return Ok(Self::Skipped(failure.to_string()));
            }
            Failure::LinkDown(_) => return Err(Halt::Lost(failure.to_string())),
            Failure::InvalidJob(reason) => return Ok(Self::Invalid(reason)),
            Failure::Interrupted => return Err(Halt::Interrupted),
            Failure::Internal(_) | Failure::Via(_) => return Err(failure.into()),
        };
        Ok(Self::Alarm(Alarm::new(symptom, culprit)))
    }
}

/// A result that looks like a bug, before triage has examined it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alarm {
    pub symptom: Symptom,
    pub culprit: Culprit,
    #[serde(default)]
    pub layout: Layout,
    /// Whether the `--baseline` build does not pass either, though it does not fail in this way.
    #[serde(default)]
    pub fails_on_baseline: bool,
}

impl Alarm {
    pub fn new(symptom: Symptom, culprit: Culprit) -> Self {
        Self { symptom, culprit, layout: Layout::AsJudged, fails_on_baseline: false }
    }

    /// The alarm for a test that has twice taken the device, the link or the machine down.
    pub fn outage() -> Self {
        Self::new(Symptom::crash(Phase::Run, OUTAGE), Culprit::Device)
    }

    /// Whether the output is right for some layout of subgroups that the device may have used.
    pub fn may_be_only_layout(&self) -> bool {
        self.layout == Layout::Unproven
    }
}

/// Whether the device laid out its subgroups as the reference assumed when it judged the job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    /// It did, or the output is wrong for every layout.
    #[default]
    AsJudged,
    /// It reported these layouts instead, and the output is wrong for them too.
    Other(Layouts),
    /// No run showed both a layout and a wrong output.
    Unproven,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Culprit {
    Device,
    /// The compiler given by `--via`.
    Via,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    /// `outputs` are those of the first input set that came out wrong.
    Mismatch {
        input: usize,
        #[serde(skip)]
        outputs: Outputs,
    },
    Crash {
        phase: Phase,
        cause: String,
        log: String,
        frames: Vec<Frame>,
    },
    Hang {
        phase: Phase,
        #[serde(default)]
        frames: Vec<Frame>,
        /// Whether the GPU's watchdog ended it before our own time limit did.
        #[serde(default)]
        by_watchdog: bool,
    },
    /// The first line is the error, and the rest is all that the compiler printed.
    CompileError(String),
    InvalidOutput(String),
    /// A compiler's output is undefined where its input is not. This counts as a mismatch.
    Undefined(String),
}

impl Symptom {
    fn crash(phase: Phase, cause: &str) -> Self {
        Self::Crash { phase, cause: cause.to_owned(), log: String::new(), frames: Vec::new() }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Mismatch { .. } | Self::Undefined(_) => Kind::Mismatch,
            Self::Crash { .. } => Kind::Crash,
            Self::Hang { .. } => Kind::Hang,
            Self::CompileError(_) => Kind::CompileError,
            Self::InvalidOutput(_) => Kind::InvalidOutput,
        }
    }

    pub fn loses_device(&self) -> bool {
        match self {
            Self::Crash { cause, .. } => cause.contains("DEVICE_LOST") || cause == OUTAGE,
            Self::Hang { by_watchdog, .. } => *by_watchdog,
            _ => false,
        }
    }

    /// See [`Alarm::outage`].
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Crash { cause, .. } if cause == OUTAGE)
    }

    /// What the compiler printed.
    pub fn log(&self) -> &str {
        match self {
            Self::Crash { log, .. } => log,
            Self::CompileError(text) => text.split_once('\n').map_or("", |(_, log)| log),
            _ => "",
        }
    }

    /// The top of the compiler's stack.
    pub fn frames(&self) -> &[Frame] {
        match self {
            Self::Crash { frames, .. } | Self::Hang { frames, .. } => frames,
            _ => &[],
        }
    }

    /// The outputs, if they are what is wrong.
    pub fn outputs(&self) -> Option<&Outputs> {
        if let Self::Mismatch { outputs, .. } = self { Some(outputs) } else { None }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let doing = |phase: &Phase| if *phase == Phase::Compile { "compiling" } else { "running" };
        match self {
            Self::Mismatch { .. } => write!(f, "wrong output"),
            Self::Crash { phase, cause, .. } => write!(f, "crash while {} ({cause})", doing(phase)),
            Self::Hang { by_watchdog: true, .. } => write!(f, "hang while running ({LOST_LATE})"),
            Self::Hang { phase, .. } => write!(f, "hang while {}", doing(phase)),
            Self::CompileError(message) => {
                write!(f, "valid shader refused: {}", message.lines().next().unwrap_or_default())
            }
            Self::Undefined(how) => write!(f, "output less defined than its input: {how}"),
            Self::InvalidOutput(message) => write!(f, "invalid output: {message}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Mismatch,
    Crash,
    Hang,
    CompileError,
    InvalidOutput,
}

impl Kind {
    /// For these kinds the symptom shows where wrong code was used, and not where it was made.
    pub fn is_wrong_code(self) -> bool {
        matches!(self, Self::Mismatch | Self::InvalidOutput)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why the work cannot go on.
#[derive(Debug)]
pub enum Halt {
    Interrupted,
    /// The link to the device dropped twice before the test got there. Other tests may still run.
    Lost(String),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Halt {
    pub fn into_error(self) -> anyhow::Error {
        match self {
            Self::Interrupted => anyhow::anyhow!("interrupted"),
            Self::Lost(reason) => anyhow::anyhow!(reason),
            Self::Failed(error) => error,
        }
    }
}
