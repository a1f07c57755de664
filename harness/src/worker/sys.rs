//! The system calls that the standard library does not offer.
#![allow(unsafe_code, reason = "calls into libc")]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

pub(super) fn set_nonblocking(file: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Sleeps until a file is ready for its `poll` events, a signal comes or the time is up.
pub(super) fn wait_for(files: [Option<(BorrowedFd<'_>, i16)>; 2], timeout: Duration) {
    let mut files = files.map(|file| {
        let (fd, events) = file.map_or((-1, 0), |(file, events)| (file.as_raw_fd(), events));
        libc::pollfd { fd, events, revents: 0 }
    });
    let milliseconds = timeout.as_millis().try_into().unwrap_or(i32::MAX);
    // SAFETY: the array is writable, and as long as it is said to be.
    unsafe { libc::poll(files.as_mut_ptr(), files.len() as libc::nfds_t, milliseconds) };
}

/// Collects a child that has ended, with all the CPU time that it used. Never blocks.
pub(super) fn try_reap(pid: u32) -> io::Result<Option<(ExitStatus, Duration)>> {
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, and both places are writable.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid.cast_signed(), &mut status, libc::WNOHANG, &mut usage), usage)
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    match reaped {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some((
            ExitStatus::from_raw(status),
            duration(usage.ru_utime) + duration(usage.ru_stime),
        ))),
    }
}

/// The memory that a process holds. `None` where there is no `/proc`.
pub(super) fn resident_bytes(pid: u32) -> Option<u64> {
    let sizes = std::fs::read_to_string(format!("/proc/{pid}/statm")).ok()?;
    let pages: u64 = sizes.split(' ').nth(1)?.parse().ok()?;
    // SAFETY: the call has no precondition.
    Some(pages * u64::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?)
}

/// Makes standard input another file.
pub(super) fn replace_stdin(file: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the descriptor is open, and standard input stays open.
    match unsafe { libc::dup2(file.as_raw_fd(), libc::STDIN_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Ends the process without the exit handlers, which a hung driver would block.
pub(super) fn exit_at_once() -> ! {
    // SAFETY: the call has no precondition.
    unsafe { libc::_exit(0) }
}
