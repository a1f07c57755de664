//! Whether a variant is valid and means the same as its original.

use std::path::Path;
use std::process::Command;

use spvfuzz_engine::Variant;
use spvfuzz_harness::executor::Executor;
use spvfuzz_harness::tools;
use spvfuzz_ir::bytes_from_words;
use spvfuzz_reference::judge;

use crate::subject::Subject;

#[derive(PartialEq, Eq)]
pub enum Checked {
    Validated,
    Interpreted,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("invalid: {0}")]
    Invalid(String),
    #[error("not judged: {0}")]
    Refused(String),
    #[error("changed meaning: output {0} at offset {1}")]
    Changed(usize, usize),
    #[error("no longer pinned: output {0} at offset {1}")]
    Freed(usize, usize),
}

impl Fault {
    pub fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

pub fn validate(words: &[u32], second_validator: Option<&Path>) -> Result<(), Fault> {
    tools::validate(words).map_err(|error| Fault::Invalid(error.to_string()))?;
    let Some(validator) = second_validator else { return Ok(()) };
    let output = tempfile::NamedTempFile::new()
        .and_then(|file| {
            std::fs::write(&file, bytes_from_words(words))?;
            Command::new(validator).args(tools::validator_flags(words)).arg(file.path()).output()
        })
        .expect("the validator given with --validator runs");
    match output.status.success() {
        true => Ok(()),
        false => Err(Fault::Invalid(format!(
            "(second validator) {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}

impl Subject {
    pub fn check(&self, variant: &Variant) -> Result<Checked, Fault> {
        validate(variant.words(), self.validator.as_deref())?;
        let Some(run) = &self.run else { return Ok(Checked::Validated) };
        let buffer =
            variant.opaque_buffer().map(|buffer| (buffer.set, buffer.binding, &buffer.words[..]));
        let job = run.job.with_shader(run.shader, variant.words(), buffer);
        let judgement = judge(&job, 0, self.reference.info(), &run.options)
            .map_err(|why| Fault::Refused(why.to_string()))?;
        for (index, (expected, actual)) in
            run.judgement.outputs.iter().zip(&judgement.outputs).enumerate()
        {
            if let Some(offset) = expected.conflicts_with(actual) {
                return Err(Fault::Changed(index, offset));
            }
            if let Some(offset) = expected.pinned_but_free_in(actual) {
                return Err(Fault::Freed(index, offset));
            }
        }
        Ok(Checked::Interpreted)
    }
}
