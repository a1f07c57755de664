//! What the standard library does not offer of the operating system.
#![expect(unsafe_code, reason = "these are system calls")]

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

fn cpu_time_of(who: libc::c_int) -> Duration {
    // SAFETY: `rusage` is plain data, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &raw mut usage);
        usage
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

pub fn own_cpu_time() -> Duration {
    cpu_time_of(libc::RUSAGE_SELF)
}

/// Of the child processes that have ended.
pub fn children_cpu_time() -> Duration {
    cpu_time_of(libc::RUSAGE_CHILDREN)
}

/// Starts a process in a group of its own, with no core dumps. On Linux it dies with this thread.
pub fn spawn_tethered(command: &mut Command) -> std::io::Result<Child> {
    let tether = || {
        let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both calls only change settings of the calling process.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &raw const none);
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        }
        Ok(())
    };
    // SAFETY: `tether` makes plain system calls, which are safe between fork and exec.
    unsafe { command.process_group(0).pre_exec(tether) }.spawn()
}

/// Kills what [`spawn_tethered`] started, and all that it started in turn.
pub fn kill_group(child: &mut Child) {
    // SAFETY: the child has not been waited for, so its id still names its own group.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    child.wait().ok();
}
