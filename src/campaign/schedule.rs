//! The order in which files and generated programs are tested.
//!
//! A window of files take turns, with ever larger slices of their variants, and a file that is done
//! makes room for the next. Programs get a fixed share of the time beside them.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::state::ids::{SeedId, Slice, TestId};
use crate::state::plan::Plan;
use crate::state::resume::ResumeState;

/// The original and one variant, so that every file is reached early.
const FIRST_SLICE: u64 = 2;
/// Enough to make up for loading a file again.
const LARGEST_SLICE: u64 = 32;
/// The part of the hunting time that programs get beside a corpus.
const PROGRAM_SHARE: f64 = 0.8;
/// Programs find a bug sooner than variants do, so they get this many seconds before the first file.
const PROGRAM_HEAD_START: f64 = 2.0;
/// Unless `--variants` says otherwise, one program in this many gets a variant. A new program tests
/// more than a variant does, and costs less.
const PROGRAMS_A_VARIANT: u64 = 8;

#[derive(Default)]
pub struct Schedule {
    plan: Plan,
    /// The hashes of the alarms that earlier campaigns left. They come before all else.
    pub undecided: Vec<u64>,
    turns: VecDeque<Slice>,
    unopened: VecDeque<usize>,
    /// The programs that are left, counted from 0.
    programs: Range<u64>,
    /// How many seconds programs have had beyond their share.
    program_lead: f64,
}

impl Schedule {
    /// `window` is how many files take turns if the campaign has no time limit.
    pub fn new(plan: &Plan, window: usize) -> Self {
        let mut files = Vec::from_iter((0..plan.files.len()).filter(|&index| plan.has_file(index)));
        // The time may not be enough for all files, so each seed starts with different ones.
        let window = if plan.seconds.is_some() { files.len() } else { window };
        if plan.seconds.is_some() {
            files.sort_by_cached_key(|index| xxh3_64_with_seed(&index.to_le_bytes(), plan.seed()));
        }
        let (unopened, programs) = (files.into(), 0..plan.program_limit());
        // Files that the user gave are never kept waiting.
        let head_start = if plan.corpus.is_empty() { PROGRAM_HEAD_START } else { 0.0 };
        let program_lead = -head_start * (1.0 - PROGRAM_SHARE);
        let mut schedule =
            Self { plan: plan.clone(), unopened, programs, program_lead, ..Self::default() };
        (0..window).for_each(|_| schedule.open_next_file());
        schedule
    }

    pub fn has_files(&self) -> bool {
        !self.turns.is_empty() || !self.undecided.is_empty()
    }

    pub fn has_programs(&self) -> bool {
        !self.programs.is_empty()
    }

    /// Takes note of time spent on hunting in a seed.
    pub fn charge(&mut self, seed: SeedId, time: Duration) {
        let share = if matches!(seed, SeedId::Program(_)) { 1.0 } else { 0.0 };
        self.program_lead += (share - PROGRAM_SHARE) * time.as_secs_f64();
    }

    /// A file that is taken has no further turn until [`Self::follow`] is called.
    pub fn take(&mut self, allows_programs: bool, resume: &ResumeState) -> Option<Slice> {
        if let Some(hash) = self.undecided.pop() {
            return Some(Slice { seed: SeedId::Undecided(hash), variants: 0..1 });
        }
        let is_programs_turn = allows_programs && (self.program_lead <= 0.0 || !self.has_files());
        let program = if is_programs_turn { self.take_program(resume) } else { None };
        program.or_else(|| self.turns.pop_front())
    }

    /// The next program of this shard that is not done, with all its variants.
    fn take_program(&mut self, resume: &ResumeState) -> Option<Slice> {
        let Plan { variants, shard, .. } = self.plan;
        let own = self.programs.by_ref().filter(|&index| shard.is_none_or(|it| it.owns(0, index)));
        let mut slices = own.map(|index| {
            // By a hash, so that every shard gets its part of them.
            let has_variant = xxh3_64(&index.to_le_bytes()).is_multiple_of(PROGRAMS_A_VARIANT);
            let last = variants.unwrap_or(has_variant.into());
            Slice { seed: SeedId::Program(index + 1), variants: 0..last.saturating_add(1) }
        });
        slices.find(|Slice { seed, variants }| {
            variants
                .clone()
                .any(|variant| !resume.is_done(TestId { variant, ..TestId::first_of(*seed) }))
        })
    }

    /// Gives the file of a slice its next turn, or else opens another file in its place.
    pub fn follow(&mut self, Slice { seed, variants }: &Slice, takes_variants: bool) {
        let size = (variants.end - variants.start).saturating_mul(2).min(LARGEST_SLICE);
        let variants = variants.end..variants.end.saturating_add(size).min(self.end());
        match seed {
            SeedId::Program(_) | SeedId::Undecided(_) => {}
            _ if variants.is_empty() || !takes_variants => self.open_next_file(),
            _ => self.turns.push_back(Slice { seed: *seed, variants }),
        }
    }

    /// One more than the number of a file's last variant.
    fn end(&self) -> u64 {
        self.plan.variant_limit().map_or(u64::MAX, |last| last.saturating_add(1))
    }

    fn open_next_file(&mut self) {
        let variants = 0..FIRST_SLICE.min(self.end());
        let file = self.unopened.pop_front().map(SeedId::File);
        self.turns.extend(file.map(|seed| Slice { seed, variants }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_tests(plan: Plan, files: usize, window: usize) -> Vec<(usize, u64)> {
        let plan = Plan { files: vec![String::new(); files], corpus: vec![String::new()], ..plan };
        let (mut schedule, mut all) = (Schedule::new(&plan.begin(), window), Vec::new());
        while let Some(slice) = schedule.take(true, &ResumeState::default()) {
            schedule.follow(&slice, true);
            all.extend(slice.variants.map(|variant| (slice.seed.file().unwrap(), variant)));
        }
        all
    }

    #[test]
    fn hands_out_each_variant_of_each_file_once() {
        for (files, last, window) in [(1, 0, 4), (7, 100, 4), (5, 9, 100), (0, 3, 8)] {
            let mut all =
                all_tests(Plan { variants: Some(last), ..Plan::default() }, files, window);
            all.sort_unstable();
            let expected = (0..files).flat_map(|file| (0..=last).map(move |number| (file, number)));
            assert_eq!(all, Vec::from_iter(expected));
        }
    }

    #[test]
    fn with_a_time_limit_seeds_start_at_different_files_and_shards_divide_them() {
        let timed = |seed, shard: Option<&str>| {
            let (seed, shard) = (Some(seed), shard.map(|text| text.parse().unwrap()));
            let plan =
                Plan { seconds: Some(1.0), variants: Some(0), seed, shard, ..Plan::default() };
            all_tests(plan, 100, 4)
        };
        assert_ne!(timed(1, None)[..5], timed(2, None)[..5]);
        let mut shards = ["1/3", "2/3", "3/3"].map(|shard| timed(1, Some(shard))).concat();
        shards.sort_unstable();
        assert_eq!(shards, Vec::from_iter((0..100).map(|file| (file, 0))));
    }
}
