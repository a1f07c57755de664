//! Estimates how much of a campaign's time triage still needs, so that hunting can stop before that.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::state::ids::AlarmId;

/// What the last alarm is expected to take, until one has taken longer.
const USUAL_ALARM: Duration = Duration::from_secs(20);
/// The last alarm gets at most this part of the time, and all of triage's reserve this part.
const LAST_ALARM_SHARE: u32 = 5;
const RESERVE_SHARE: u32 = 2;

#[derive(Default)]
pub struct Pace {
    /// The time so far of each alarm that has begun and is not settled.
    spent: BTreeMap<AlarmId, Duration>,
    longest: Duration,
    total: Duration,
    settled: u32,
}

impl Pace {
    /// In a gate, even a first alarm that is left unfinished changes the exit code.
    pub fn new(is_gate: bool) -> Self {
        Self { longest: if is_gate { USUAL_ALARM } else { Duration::ZERO }, ..Self::default() }
    }

    pub fn charge(&mut self, id: AlarmId, time: Duration) {
        let spent = self.spent.entry(id).or_default();
        *spent += time;
        (self.longest, self.total) = (self.longest.max(*spent), self.total + time);
    }

    pub fn settle(&mut self, id: AlarmId) {
        self.spent.remove(&id);
        self.settled += 1;
    }

    /// The time to keep for the alarms that are waiting, and for one more that is as slow as any.
    pub fn reserve(&self, waiting: usize, jobs: usize, length: Duration) -> Duration {
        let mean = self.total / self.settled.max(1);
        let backlog = mean.mul_f64(waiting as f64 / jobs as f64);
        (self.longest.min(length / LAST_ALARM_SHARE) + backlog).min(length / RESERVE_SHARE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::ids::{SeedId, TestId};

    #[test]
    fn the_reserve_grows_with_the_backlog_and_leaves_hunting_half_of_the_time() {
        let (mut pace, seconds) = (Pace::new(false), Duration::from_secs);
        assert_eq!(pace.reserve(0, 2, seconds(600)), Duration::ZERO);
        for (file, time) in [(0, 30), (1, 2), (2, 1)] {
            let id = AlarmId { test: TestId::first_of(SeedId::File(file)), target: 0 };
            pace.charge(id, seconds(time));
            pace.settle(id);
        }
        let reserves = [0, 4, 400].map(|waiting| pace.reserve(waiting, 2, seconds(600)));
        assert_eq!(reserves, [30, 52, 300].map(seconds));
    }
}
