//! CPU clocks.

use std::time::Duration;

/// The CPU time of all threads of this process.
pub fn process() -> Duration {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Adds the CPU time that `work` takes on this thread to `total`.
pub fn charge<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = read(libc::CLOCK_THREAD_CPUTIME_ID);
    let result = work();
    *total += read(libc::CLOCK_THREAD_CPUTIME_ID).saturating_sub(start);
    result
}

fn read(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable. On failure it stays zero.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
