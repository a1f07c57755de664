//! Why a user's file cannot be used.

use crate::tools;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The file is at fault.
    Bad,
    /// The file may be sound, but needs a feature that is out of reach, or passes a stated limit.
    Unsupported,
    /// A tool that the file needs is missing or broke down.
    Tool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Error {
    pub kind: ErrorKind,
    /// Counted from 1.
    pub line: Option<u32>,
    pub message: String,
}

impl Error {
    pub fn bad(cause: impl ToString) -> Self {
        Self { kind: ErrorKind::Bad, line: None, message: cause.to_string() }
    }

    pub fn unsupported(feature: impl AsRef<str>) -> Self {
        let message = format!("unsupported: {}", feature.as_ref());
        Self { kind: ErrorKind::Unsupported, line: None, message }
    }

    /// Gives it a line, unless it has one.
    #[must_use]
    pub(crate) fn at(self, line: u32) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }
}

impl From<tools::Error> for Error {
    fn from(tools::Error { kind, line, message }: tools::Error) -> Self {
        match kind {
            tools::ErrorKind::Invalid => Self { kind: ErrorKind::Bad, line, message },
            tools::ErrorKind::TooOld => Self { line, ..Self::unsupported(message) },
            tools::ErrorKind::Missing | tools::ErrorKind::Failed => {
                Self { kind: ErrorKind::Tool, line, message }
            }
        }
    }
}
