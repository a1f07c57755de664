//! The order of a campaign's work.

use std::ops::Range;

const FIRST_SLICE: u64 = 4;
const LARGEST_SLICE: u64 = 32;

/// Some variants of each shader of a file.
#[derive(Debug, PartialEq, Eq)]
pub struct Slice {
    pub file: usize,
    pub variants: Range<u64>,
}

/// Takes a window of files at a time, and goes round it with ever larger slices. A campaign that is
/// bounded by time has all files in its window, so that each gets its turn early.
pub struct Schedule {
    is_live: Vec<bool>,
    window: Range<usize>,
    /// One more than the last variant's number.
    end: u64,
    round: Range<u64>,
    next_file: usize,
    largest: u64,
}

impl Schedule {
    pub fn new(files: usize, variants: Option<u64>, is_timed: bool, jobs: usize) -> Self {
        let window = 0..if is_timed { files } else { files.min(jobs * 2) };
        let end = variants.map_or(u64::MAX, |last| last.saturating_add(1));
        // With few files, large slices would leave threads idle.
        let largest =
            (end.saturating_mul(window.len() as u64) / (jobs as u64 * 16)).clamp(1, LARGEST_SLICE);
        Self {
            is_live: vec![true; files],
            window,
            end,
            round: 0..FIRST_SLICE.min(largest).min(end),
            next_file: 0,
            largest,
        }
    }

    /// For a file that has nothing to fuzz.
    pub fn retire(&mut self, file: usize) {
        self.is_live[file] = false;
    }

    fn start_next_round(&mut self) {
        let size = ((self.round.end - self.round.start) * 2).min(self.largest);
        self.round = self.round.end..self.round.end.saturating_add(size).min(self.end);
        if self.round.is_empty() || !self.is_live[self.window.clone()].contains(&true) {
            self.window =
                self.window.end..(self.window.end + self.window.len()).min(self.is_live.len());
            self.round = 0..FIRST_SLICE.min(self.largest).min(self.end);
        }
        self.next_file = self.window.start;
    }
}

impl Iterator for Schedule {
    type Item = Slice;

    fn next(&mut self) -> Option<Slice> {
        while !self.window.is_empty() {
            if let Some(file) = (self.next_file..self.window.end).find(|&file| self.is_live[file]) {
                self.next_file = file + 1;
                return Some(Slice { file, variants: self.round.clone() });
            }
            self.start_next_round();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hands_out_each_variant_of_each_file_once() {
        for (files, last, is_timed, jobs) in
            [(1, 0, false, 2), (7, 100, false, 2), (5, 9, true, 1), (0, 3, false, 4)]
        {
            let slices = Schedule::new(files, Some(last), is_timed, jobs);
            let mut all: Vec<(usize, u64)> =
                slices.flat_map(|slice| slice.variants.map(move |n| (slice.file, n))).collect();
            all.sort_unstable();
            assert_eq!(
                all,
                (0..files).flat_map(|file| (0..=last).map(move |n| (file, n))).collect::<Vec<_>>()
            );
        }
    }

    #[test]
    fn an_unbounded_schedule_ends_when_no_file_is_left() {
        let mut schedule = Schedule::new(2, None, true, 1);
        schedule.retire(0);
        assert!(schedule.by_ref().take(50).all(|slice| slice.file == 1));
        schedule.retire(1);
        assert_eq!(schedule.next(), None);
    }
}
