//! Keeps most generated programs away from the bugs that the campaign meets often.
//!
//! Such a bug fills the queue with duplicates, and hides other bugs in the same program. Some programs
//! still use its instruction, since another bug may need the same one.

use std::sync::{Mutex, PoisonError};

use spvfuzz_ir::Code;
use spvfuzz_triage::Finding;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A bug is steered around once it has raised this many alarms.
pub const ALARMS_TO_STEER: u64 = 3;
/// One program in this many may still use an instruction that is avoided.
const UNSTEERED_INTERVAL: u64 = 5;

/// Each avoided instruction, with the number of the first program that avoids it. The journal has
/// these too, so a resumed campaign makes the same programs.
#[derive(Default)]
pub struct Steering(Mutex<Vec<(u64, Code)>>);

impl Steering {
    pub fn set(&self, avoided: &[(u64, Code)]) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = avoided.to_vec();
    }

    pub fn avoided_by(&self, program: u64) -> Vec<Code> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let applies = |&(&(first, _), index): &(&(u64, Code), u64)| {
            let hash = xxh3_64_with_seed(&program.to_le_bytes(), index);
            program >= first && !hash.is_multiple_of(UNSTEERED_INTERVAL)
        };
        all.iter().zip(0..).filter(applies).map(|(own, _)| own.1).collect()
    }
}

/// The instruction that is nearest to the finding's fault, if a program can do without it.
pub fn code_to_avoid(finding: &Finding) -> Option<Code> {
    let first = finding.cause.as_ref()?.cause.trigger.first().filter(|own| own.is_specific())?;
    serde_json::from_value(first.name().into()).ok()
}
