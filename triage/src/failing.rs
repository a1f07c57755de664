//! A case that has been seen to fail.

use spvfuzz_harness::runner::{Alarm, Case, Oracle};
use spvfuzz_ir::Module;
use spvfuzz_reference::{Invocation, Mismatch};

use crate::cause::Cause;

/// A candidate may run this many times as long as the case that it was made from, and a little more.
pub const STEP_ALLOWANCE: u64 = 2;
pub const SPARE_STEPS: u64 = 5_000;

/// A case that fails, with its own oracle.
#[derive(Clone)]
pub struct Failing {
    pub case: Case,
    pub oracle: Oracle,
    pub alarm: Alarm,
}

impl Failing {
    /// The wrong values, each with the index of its observation.
    pub fn mismatches(&self) -> impl Iterator<Item = (usize, Mismatch)> {
        let actual = self.alarm.symptom.outputs().map_or(&[][..], Vec::as_slice);
        let expected = self.oracle.judgements().first().map_or(&[][..], |first| &first.outputs);
        expected.iter().zip(actual).enumerate().flat_map(|(index, (expected, actual))| {
            expected.mismatches(actual).map(move |wrong| (index, wrong))
        })
    }

    /// The first invocation that wrote a wrong value.
    pub fn culprit(&self) -> Option<Invocation> {
        self.mismatches().find_map(|(_, wrong)| wrong.writer)
    }

    /// Those of the causes whose triggers the shader has.
    pub fn has<'a>(&self, causes: impl IntoIterator<Item = &'a Cause>) -> Vec<Cause> {
        let module = std::cell::LazyCell::new(|| Module::from_words(self.case.words()));
        let is_present = |cause: &&Cause| module.as_ref().is_ok_and(|own| cause.is_in(own));
        causes.into_iter().filter(is_present).cloned().collect()
    }

    pub fn steps(&self) -> u64 {
        self.oracle.judgements().first().map_or(0, |judgement| judgement.steps)
    }

    /// How many steps a smaller case gets, so that one that never ends is soon given up.
    pub fn step_limit(&self) -> u64 {
        self.steps() * STEP_ALLOWANCE + SPARE_STEPS
    }
}
