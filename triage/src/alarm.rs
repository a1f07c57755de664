//! What running a case can lead to.

use serde::{Deserialize, Serialize};
use spvfuzz_harness::{Failure, Phase};
use spvfuzz_job::Outputs;
use spvfuzz_reference::Layouts;

#[derive(Clone, Debug)]
pub enum Outcome {
    Pass,
    Alarm(Alarm),
    /// The device cannot run it, for this reason.
    Skipped(String),
    /// The job breaks this rule of Vulkan's.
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
            Failure::Crash { phase, cause, log, frames } => Symptom::Crash {
                phase,
                cause,
                log,
                frames: frames.into_iter().map(Into::into).collect(),
            },
            Failure::Hang { phase, frames } => {
                Symptom::Hang { phase, frames: frames.into_iter().map(Into::into).collect() }
            }
            Failure::OutOfMemory { phase: phase @ Phase::Compile } => {
                let (cause, log) = ("out of memory".to_owned(), String::new());
                Symptom::Crash { phase, cause, log, frames: Vec::new() }
            }
            Failure::Unsupported(_) | Failure::OutOfMemory { .. } | Failure::LinkDown(_) => {
                return Ok(Self::Skipped(failure.to_string()));
            }
            Failure::InvalidJob(reason) => return Ok(Self::Invalid(reason)),
            Failure::Interrupted => return Err(Halt::Interrupted),
            Failure::Internal(_) | Failure::Via(_) => return Err(failure.into()),
        };
        Ok(Self::Alarm(Alarm::new(symptom, culprit)))
    }
}

/// Something that looks like a bug, before it has been examined.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alarm {
    pub symptom: Symptom,
    pub culprit: Culprit,
    #[serde(default)]
    pub(crate) layout: Layout,
}

impl Alarm {
    pub(crate) fn new(symptom: Symptom, culprit: Culprit) -> Self {
        Self { symptom, culprit, layout: Layout::AsJudged }
    }

    /// Whether the output is right for some layout of subgroups that the device may have used.
    pub fn may_be_only_layout(&self) -> bool {
        self.layout == Layout::Unproven
    }
}

/// How a mismatch stands to the layout of subgroups that its oracle was judged for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Layout {
    /// The pipeline reported that one, or the output is wrong for any.
    #[default]
    AsJudged,
    /// It reported these, and is wrong for them too.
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
        frames: Vec<String>,
    },
    Hang {
        phase: Phase,
        #[serde(default)]
        frames: Vec<String>,
    },
    /// What the compiler printed follows the first line.
    CompileError(String),
    InvalidOutput(String),
    /// A compiler's output allows values that its input rules out. It is a kind of mismatch.
    Undefined(String),
}

impl Symptom {
    pub(crate) fn is_lost_device(&self) -> bool {
        matches!(self, Self::Crash { cause, .. } if cause.contains("DEVICE_LOST"))
    }

    /// What the compiler printed, and the top of its stack.
    pub fn last_words(&self) -> (String, Vec<String>) {
        match self {
            Self::Crash { log, frames, .. } => (log.clone(), frames.clone()),
            Self::Hang { frames, .. } => (String::new(), frames.clone()),
            Self::CompileError(text) => (first_line(text).1.to_owned(), Vec::new()),
            _ => Default::default(),
        }
    }

    /// What came out, if that is what is wrong.
    pub fn outputs(&self) -> Option<&Outputs> {
        if let Self::Mismatch { outputs, .. } = self { Some(outputs) } else { None }
    }
}

/// And the rest.
pub(crate) fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// Why the work cannot go on.
#[derive(Debug)]
pub enum Halt {
    Interrupted,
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
            Self::Failed(error) => error,
        }
    }
}

impl std::fmt::Display for Symptom {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let doing = |phase: &Phase| if *phase == Phase::Compile { "compiling" } else { "running" };
        match self {
            Self::Mismatch { .. } => write!(f, "wrong output"),
            Self::Crash { phase, cause, .. } => write!(f, "crash while {} ({cause})", doing(phase)),
            Self::Hang { phase, .. } => write!(f, "hang while {}", doing(phase)),
            Self::CompileError(message) => {
                write!(f, "valid shader refused: {}", first_line(message).0)
            }
            Self::Undefined(how) => write!(f, "output less defined than its input: {how}"),
            Self::InvalidOutput(message) => write!(f, "invalid output: {message}"),
        }
    }
}
