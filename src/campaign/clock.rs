//! How a campaign winds down, at the end of its time or at a signal.

use std::time::{Duration, Instant};

/// These count from the end. With the reports, they keep within the five seconds that are promised.
const CONFIRMING_ENDS: Duration = Duration::from_millis(1500);
const WORK_ENDS: Duration = Duration::from_secs(3);
const WAITING_ENDS: Duration = Duration::from_millis(3500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Period {
    Open,
    /// No more tests start, and reductions pause and save what they have. Alarms are still confirmed.
    Closing,
    /// Nothing starts.
    Draining,
    /// All work is told to stop.
    Stopping,
    /// What has not stopped is left behind.
    Over,
}

pub struct Clock {
    pub start: Instant,
    end: Option<Instant>,
    /// By a signal or a failure.
    pub is_cut_short: bool,
}

impl Clock {
    pub fn new(start: Instant, seconds: Option<f64>) -> Self {
        let end = seconds
            .and_then(|seconds| start.checked_add(Duration::try_from_secs_f64(seconds).ok()?));
        Self { start, end, is_cut_short: false }
    }

    /// When all work has to stop.
    pub fn deadline(&self) -> Option<Instant> {
        self.end.map(|end| end + WORK_ENDS)
    }

    pub fn time_left(&self) -> Duration {
        self.end.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    /// The whole of `--time`.
    pub fn length(&self) -> Option<Duration> {
        self.end.map(|end| end - self.start)
    }

    pub fn cut_short(&mut self) {
        self.is_cut_short = true;
        self.end = self.end.into_iter().chain([Instant::now()]).min();
    }

    pub fn period(&self) -> Period {
        match self.end.and_then(|end| Instant::now().checked_duration_since(end)) {
            None => Period::Open,
            Some(past) if past < CONFIRMING_ENDS && !self.is_cut_short => Period::Closing,
            Some(past) if past < WORK_ENDS => Period::Draining,
            Some(past) if past < WAITING_ENDS => Period::Stopping,
            Some(_) => Period::Over,
        }
    }
}
