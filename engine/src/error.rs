//! Why the engine refuses an input.

/// Why a module, a log or an option was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The words are not a well-formed SPIR-V module.
    #[error("{0}")]
    Module(String),
    /// The text is not a transformation log, or the log is for another module.
    #[error("{0}")]
    Log(String),
    /// The text is not a facts file, or its facts do not fit the module.
    #[error("{0}")]
    Facts(String),
    /// No transformation has this name.
    #[error("there is no transformation called `{0}`; `spvfuzz-diff list` shows them all")]
    UnknownKind(String),
    /// Shrinking needs a variant that is interesting to begin with.
    #[error("the variant is not interesting to begin with")]
    NotInteresting,
}
