//! The installed SPIR-V tools and glslang, run as programs.

mod build;
mod includes;
mod program;
mod relaxed;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use spvfuzz_ir::bytes_from_words;

pub use build::{Language, Source, assemble, compile_glsl};
use program::Program;
pub use validate::{validate, validator_flags, validator_knows};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The tool found fault with its input.
    Invalid,
    /// The input uses a real feature that the installed tool does not know, or breaks a rule that
    /// later releases of the tool have relaxed.
    TooOld,
    /// The tool is not installed.
    Missing,
    /// The tool crashed or ran out of time, or its files could not be written.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Error {
    pub kind: ErrorKind,
    /// The line at fault, counted from 1, if the input was text.
    pub line: Option<u32>,
    pub message: String,
}

impl Error {
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, line: None, message: message.into() }
    }
}

/// Assembly with readable names for ids.
pub fn disassemble(words: &[u32]) -> Result<String, Error> {
    disassemble_with(words, &[])
}

/// Assembly that [`assemble`] turns back into the same ids.
pub fn disassemble_with_raw_ids(words: &[u32]) -> Result<String, Error> {
    disassemble_with(words, &["--raw-id"])
}

fn disassemble_with(words: &[u32], flags: &[&str]) -> Result<String, Error> {
    let input = bytes_from_words(&validate::with_known_source_language(words));
    let text = Program::Disassembler.convert(&input, flags.iter().chain(&["--no-color"]))?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// GLSL for Vulkan. `options` are more flags for SPIRV-Cross.
pub fn decompile(words: &[u32], options: &[&str]) -> Result<String, Error> {
    let flags = ["--vulkan-semantics", "--no-es", "--version", "460"];
    let text = Program::Cross.convert(&bytes_from_words(words), flags.iter().chain(options))?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Runs `spirv-opt` with flags such as `-O`. Neither the input nor the result is validated.
pub fn optimize(words: &[u32], flags: &[&str]) -> Result<Vec<u32>, Error> {
    let input = bytes_from_words(&validate::with_known_source_language(words));
    let target = format!("--target-env={}", validate::environment_of(words));
    let fixed = ["--skip-validation", &target];
    Program::Optimizer.convert_to_words(&input, fixed.iter().chain(flags))
}

/// Fails, with advice, unless the tools that confirm and write up a finding are installed.
pub fn require_for_campaigns() -> Result<(), Error> {
    [Program::Validator, Program::Disassembler]
        .into_iter()
        .try_for_each(|tool| tool.find().map(drop))
}

/// The version of each installed tool, by the tool's name.
pub fn versions() -> &'static BTreeMap<String, String> {
    static VERSIONS: OnceLock<BTreeMap<String, String>> = OnceLock::new();
    let version = |program: Program| Some((program.name().to_owned(), program.version()?));
    VERSIONS.get_or_init(|| Program::ALL.into_iter().filter_map(version).collect())
}
