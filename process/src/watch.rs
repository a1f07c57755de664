//! Tells a process that hangs from one that is only slow because its machine is busy.

use std::time::{Duration, Instant};

use crate::linux::{self, Sample};
use crate::stop::Stop;

/// A process is looked at this often in its time limit, within the two bounds below.
const LOOKS: u32 = 20;
const SHORTEST_GAP: Duration = Duration::from_millis(10);
const LONGEST_GAP: Duration = Duration::from_millis(200);
/// A longer gap between two looks means that we were suspended, which is not the process's time.
const SUSPENSION: Duration = Duration::from_secs(1);
/// Using this part of the limit in CPU time is progress. A shell that polls with `sleep` uses less.
const PROGRESS: u32 = 50;

#[derive(Clone, Debug)]
pub struct Limits {
    /// How much CPU time the work may have, and how long it may wait without making progress.
    pub time: Duration,
    pub resident_bytes: Option<u64>,
    pub stop: Stop,
}

impl Limits {
    pub fn of_time(time: Duration) -> Self {
        Self { time, resident_bytes: None, stop: Stop::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    Hang,
    Memory,
    Stopped,
}

/// Follows one piece of a process's work.
pub struct Watch<'a> {
    pid: u32,
    limits: &'a Limits,
    last_look: Instant,
    elapsed: Duration,
    /// The process's CPU time when the work began, and when it last made progress.
    first_cpu_time: Duration,
    progress_cpu_time: Duration,
    /// Since then, the time in which it has not asked for a core.
    idle: Duration,
    spent: Duration,
}

impl<'a> Watch<'a> {
    pub fn new(pid: u32, limits: &'a Limits) -> Self {
        let cpu_time = linux::alone(pid).cpu_time;
        Self {
            pid,
            limits,
            last_look: Instant::now(),
            elapsed: Duration::ZERO,
            first_cpu_time: cpu_time,
            progress_cpu_time: cpu_time,
            idle: Duration::ZERO,
            spent: Duration::ZERO,
        }
    }

    /// How much of the time limit had gone at the last look.
    pub fn spent(&self) -> Duration {
        self.spent
    }

    /// How long the caller may sleep before it checks again.
    pub fn check(&mut self) -> Result<Duration, Breach> {
        let gap = (self.limits.time / LOOKS).clamp(SHORTEST_GAP, LONGEST_GAP);
        if self.limits.stop.is_raised() {
            return Err(Breach::Stopped);
        }
        if self.last_look.elapsed() >= gap {
            let passed = std::mem::replace(&mut self.last_look, Instant::now()).elapsed();
            self.note(passed.min(SUSPENSION), &linux::sample(self.pid))?;
        }
        Ok(gap.saturating_sub(self.last_look.elapsed()).min(SHORTEST_GAP * 5))
    }

    fn note(&mut self, passed: Duration, sample: &Sample) -> Result<(), Breach> {
        self.elapsed += passed;
        if sample.cpu_time > self.progress_cpu_time + self.limits.time / PROGRESS {
            (self.progress_cpu_time, self.idle) = (sample.cpu_time, Duration::ZERO);
        } else if !sample.is_runnable {
            self.idle += passed;
        }
        // Many threads use the limit up no sooner than one does.
        let busy = sample.cpu_time.saturating_sub(self.first_cpu_time).min(self.elapsed);
        self.spent = busy.max(self.idle);
        if self.limits.resident_bytes.is_some_and(|most| sample.resident_bytes > most) {
            Err(Breach::Memory)
        } else if self.spent >= self.limits.time {
            Err(Breach::Hang)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many seconds a limit of ten is passed, at this many CPU milliseconds a second.
    fn seconds_to_hang(rate: u64, is_runnable: bool) -> Option<u64> {
        let limits = Limits::of_time(Duration::from_secs(10));
        let mut watch = Watch::new(0, &limits);
        (1..=500).find(|second| {
            let cpu_time = Duration::from_millis(rate * second);
            let sample = Sample { cpu_time, is_runnable, resident_bytes: 0 };
            watch.note(Duration::from_secs(1), &sample).is_err()
        })
    }

    #[test]
    fn a_hang_is_cpu_time_or_no_progress() {
        assert_eq!(seconds_to_hang(1000, true), Some(10));
        assert_eq!(seconds_to_hang(8000, true), Some(10), "eight threads");
        assert_eq!(seconds_to_hang(100, true), Some(100), "a busy machine");
        assert_eq!(seconds_to_hang(100, false), Some(100), "throttled by signals");
        assert_eq!(seconds_to_hang(0, true), None, "starved");
        assert_eq!(seconds_to_hang(0, false), Some(10), "deadlocked");
        assert_eq!(seconds_to_hang(10, false), Some(10), "polling");
    }
}
