//! The order in which files are hunted in.

use std::collections::VecDeque;
use std::ops::Range;

/// The original and one variant, so that every file is reached early.
const FIRST_SLICE: u64 = 2;
/// Enough to make up for loading a file again.
const LARGEST_SLICE: u64 = 32;

/// Some variants of each shader of a file.
#[derive(Debug, PartialEq, Eq)]
pub struct Slice {
    pub file: usize,
    pub variants: Range<u64>,
}

/// Goes round a window of files with ever larger slices. A file that is done makes room for the next.
pub struct Schedule {
    turns: VecDeque<Slice>,
    unopened: Range<usize>,
    /// One more than the last variant's number.
    end: u64,
}

impl Schedule {
    pub fn new(files: usize, variants: Option<u64>, window: usize) -> Self {
        let end = variants.map_or(u64::MAX, |last| last.saturating_add(1));
        let mut schedule = Self { turns: VecDeque::new(), unopened: 0..files, end };
        (0..window.min(files)).for_each(|_| schedule.open_next_file());
        schedule
    }

    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    /// Its file has no further turn until [`Self::follow`] is called.
    pub fn take(&mut self) -> Option<Slice> {
        self.turns.pop_front()
    }

    pub fn follow(&mut self, Slice { file, variants }: &Slice) {
        let size = ((variants.end - variants.start) * 2).min(LARGEST_SLICE);
        let variants = variants.end..variants.end.saturating_add(size).min(self.end);
        match variants.is_empty() {
            true => self.open_next_file(),
            false => self.turns.push_back(Slice { file: *file, variants }),
        }
    }

    /// In the place of [`Self::follow`], for a file that has nothing to fuzz.
    pub fn open_next_file(&mut self) {
        let first = |file| Slice { file, variants: 0..FIRST_SLICE.min(self.end) };
        self.turns.extend(self.unopened.next().map(first));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hands_out_each_variant_of_each_file_once() {
        for (files, last, window) in [(1, 0, 4), (7, 100, 4), (5, 9, usize::MAX), (0, 3, 8)] {
            let (mut schedule, mut all) = (Schedule::new(files, Some(last), window), Vec::new());
            while let Some(slice) = schedule.take() {
                schedule.follow(&slice);
                all.extend(slice.variants.map(|variant| (slice.file, variant)));
            }
            all.sort_unstable();
            assert_eq!(
                all,
                Vec::from_iter((0..files).flat_map(|file| (0..=last).map(move |n| (file, n))))
            );
        }
    }
}
