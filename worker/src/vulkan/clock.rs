//! CPU clocks.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The CPU time of all threads of this process.
pub fn process() -> Duration {
    read(ClockId::ProcessCPUTime)
}

/// Adds the CPU time that `work` takes on this thread to `total`.
pub fn charge<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = read(ClockId::ThreadCPUTime);
    let result = work();
    *total += read(ClockId::ThreadCPUTime).saturating_sub(start);
    result
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}
