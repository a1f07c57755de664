//! Which generated program comes next, and when it is a program's turn.

use std::ops::Range;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::journal::ShaderId;
use super::past::Past;
use super::plan::{Plan, Shard};
use super::schedule::Slice;

/// The part of the hunting time that programs get beside a corpus.
const SHARE: f64 = 0.7;
/// Unless `--variants` says otherwise, one program in this many gets a variant. A new program tests
/// more than a variant does, and costs less.
const PROGRAMS_A_VARIANT: u64 = 8;

pub struct Programs {
    /// The file that the first program counts as.
    first_file: usize,
    /// From 0 on.
    left: Range<u64>,
    variants: Option<u64>,
    shard: Option<Shard>,
    /// How many seconds programs have had beyond their share.
    lead: f64,
}

impl Programs {
    pub fn new(plan: &Plan, count: u64) -> Self {
        let &Plan { variants, shard, .. } = plan;
        Self { first_file: plan.files.len(), left: 0..count, variants, shard, lead: 0.0 }
    }

    pub fn is_empty(&self) -> bool {
        self.left.is_empty()
    }

    pub fn is_due(&self) -> bool {
        self.lead <= 0.0
    }

    /// Takes note of time spent hunting in a file.
    pub fn charge(&mut self, file: usize, time: Duration) {
        let own = if file >= self.first_file { 1.0 } else { 0.0 };
        self.lead += (own - SHARE) * time.as_secs_f64();
    }

    /// The next program of this shard that is not done, with all its variants.
    pub fn take(&mut self, past: &Past) -> Option<Slice> {
        let Self { first_file, variants, shard, .. } = *self;
        let own = self.left.by_ref().filter(|&index| shard.is_none_or(|own| own.owns(0, index)));
        let mut slices = own.map(|index| {
            // By a hash, so that every shard gets its part of them.
            let usual = xxh3_64(&index.to_le_bytes()).is_multiple_of(PROGRAMS_A_VARIANT);
            let last = variants.unwrap_or(usual.into());
            Slice { file: first_file + index as usize, variants: 0..last.saturating_add(1) }
        });
        slices.find(|Slice { file, variants }| {
            let shader = ShaderId { file: *file, shader: 0 };
            variants.clone().any(|variant| !past.is_done(shader, variant))
        })
    }
}
