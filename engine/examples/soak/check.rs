//! Whether a variant is valid and means the same as its original.

use std::path::Path;
use std::process::Command;

use spvfuzz_engine::Variant;
use spvfuzz_ir::bytes_from_words;
use spvfuzz_job::tools;
use spvfuzz_reference::{Change, Refusal, judge};

use crate::subject::Subject;

#[derive(PartialEq, Eq)]
pub enum Checked {
    Validated,
    Interpreted,
    /// No output contradicts the original's, but not all could be pinned. The reference cannot
    /// follow an identity such as `x ^ y ^ y` on a value that it knows only as a range.
    Inconclusive,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("invalid: {0}")]
    Invalid(String),
    #[error("not judged: {0}")]
    Refused(String),
    #[error("it {0}")]
    Changed(Change),
    #[error("it {0}")]
    Freed(Change),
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
        let unproven = |fault| if run.is_inexact { Ok(Checked::Inconclusive) } else { Err(fault) };
        let judgement = match judge(&job, 0, self.reference.info(), &run.options) {
            Ok(judgement) => judgement,
            Err(why @ Refusal::Undefined(_)) => return Err(Fault::Refused(why.to_string())),
            Err(why) => return unproven(Fault::Refused(why.to_string())),
        };
        match run.judgement.change_in(&judgement) {
            None => Ok(Checked::Interpreted),
            Some(change @ Change::Conflict { .. }) => Err(Fault::Changed(change)),
            Some(freed) if judgement.spoiled_stores > run.judgement.spoiled_stores => {
                Err(Fault::Freed(freed))
            }
            Some(change @ Change::Freed { .. }) => unproven(Fault::Freed(change)),
        }
    }
}
