//! Shrinks a log by replay, until no single step can be dropped.

use rustc_hash::FxHashMap;
use spvfuzz_ir::bytes_from_words;

use crate::{Error, Log, Shader, Step, Variant};

/// A test's answer about a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interest {
    /// It still shows the behaviour.
    Interesting,
    /// It does not.
    Boring,
    /// End the shrinking, with the best variant so far.
    Stop,
}

impl From<bool> for Interest {
    fn from(is_interesting: bool) -> Self {
        if is_interesting { Self::Interesting } else { Self::Boring }
    }
}

impl Shader {
    /// Finds a subsequence of `log` that `test` finds interesting and from which no single step can
    /// be dropped, and simplifies the steps that remain. `test` never sees the same module twice.
    pub fn shrink<I: Into<Interest>>(
        &self,
        log: &Log,
        mut test: impl FnMut(&Variant) -> I,
    ) -> Result<Variant, Error> {
        let best = self.replay(log)?;
        let mut test = |variant: &Variant| test(variant).into();
        let mut shrinker =
            Shrinker { shader: self, test: &mut test, answers: FxHashMap::default(), best };
        let steps = shrinker.best.log().steps.clone();
        if shrinker.accepts(steps) == Some(false) {
            return Err(Error::NotInteresting);
        }
        shrinker.run();
        Ok(shrinker.best)
    }
}

/// Its methods give `None` once the test has said to stop.
struct Shrinker<'a> {
    shader: &'a Shader,
    test: &'a mut dyn FnMut(&Variant) -> Interest,
    answers: FxHashMap<u128, Interest>,
    best: Variant,
}

impl Shrinker<'_> {
    fn run(&mut self) -> Option<()> {
        self.bisect()?;
        while self.drop_single_steps()? | self.simplify_steps()? {}
        Some(())
    }

    /// Finds the needed steps from the last to the first, each by a binary search for the shortest
    /// prefix that is interesting along with those found before. What a kept step is built on shows
    /// in replay alone, and costs no test.
    fn bisect(&mut self) -> Option<()> {
        let mut prefix = self.best.log().steps.clone();
        let mut kept: Vec<Step> = Vec::new();
        loop {
            let candidate = |length: usize| [&prefix[..length], &kept[..]].concat();
            let mut high = prefix.len();
            let mut low =
                first_passing(0, high, |length| Some(self.applies_last(candidate(length), &kept)))?;
            // Often a step needs nothing but what it is built on.
            if low == high || self.accepts(candidate(low))? {
                high = low;
            } else {
                low += 1;
            }
            let length = first_passing(low, high, |length| self.accepts(candidate(length)))?;
            prefix.truncate(length);
            match prefix.pop() {
                Some(needed) => kept.insert(0, needed),
                None => return Some(()),
            }
        }
    }

    fn drop_single_steps(&mut self) -> Option<bool> {
        let mut dropped = false;
        for index in (0..self.best.log().steps.len()).rev() {
            let mut steps = self.best.log().steps.clone();
            if index < steps.len() {
                steps.remove(index);
                dropped |= self.accepts(steps)?;
            }
        }
        Some(dropped)
    }

    fn simplify_steps(&mut self) -> Option<bool> {
        let mut simplified = false;
        let mut index = 0;
        'steps: while let Some(step) = self.best.log().steps.get(index).cloned() {
            for transformation in step.transformation.simpler_forms() {
                let mut steps = self.best.log().steps.clone();
                steps[index] = Step { transformation, ..step };
                if self.accepts(steps)? {
                    simplified = true;
                    continue 'steps;
                }
            }
            index += 1;
        }
        Some(simplified)
    }

    /// Whether replaying `steps` applies all of `last`, with which they end.
    fn applies_last(&self, steps: Vec<Step>, last: &[Step]) -> bool {
        let Some(first) = last.first() else { return true };
        self.shader.apply(&self.best.log().with_steps(steps)).is_ok_and(|(_, applied)| {
            applied.steps.iter().filter(|step| step.number >= first.number).count() == last.len()
        })
    }

    /// Tests a candidate, and keeps it if it is interesting and no longer than the best.
    fn accepts(&mut self, steps: Vec<Step>) -> Option<bool> {
        let variant = self.shader.replay(&self.best.log().with_steps(steps)).ok()?;
        let buffer = variant.opaque_buffer().map_or(&[][..], |buffer| &buffer.words);
        let key =
            xxhash_rust::xxh3::xxh3_128(&bytes_from_words(&[variant.words(), buffer].concat()));
        match *self.answers.entry(key).or_insert_with(|| (self.test)(&variant)) {
            Interest::Interesting => {
                if variant.log().steps.len() <= self.best.log().steps.len() {
                    self.best = variant;
                }
                Some(true)
            }
            Interest::Boring => Some(false),
            Interest::Stop => None,
        }
    }
}

/// The first number from `low` on that passes, given that `high` does.
fn first_passing(
    mut low: usize,
    mut high: usize,
    mut passes: impl FnMut(usize) -> Option<bool>,
) -> Option<usize> {
    while low < high {
        let middle = low.midpoint(high);
        if passes(middle)? { high = middle } else { low = middle + 1 }
    }
    Some(high)
}
