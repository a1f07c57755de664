//! How a command ends: its exit code, its output, and the signals that cut it short.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use spvfuzz_process::Stop;

use crate::text::say;

/// Long enough to end a child process and remove its files.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    /// A confirmed finding or a failed expectation.
    Found = 1,
    Unable = 2,
    /// What `git bisect run` takes as "skip".
    CannotTell = 125,
}

/// Writes to standard output. A reader that has gone, as `head` does, is no error.
pub fn print(text: &str) -> Result<Exit> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Clean),
    }
}

/// Ctrl-C, SIGTERM or SIGHUP raises it. A second Ctrl-C ends the process at once.
pub fn interrupt() -> Result<Stop> {
    let stop = Stop::default();
    signal_hook::flag::register_conditional_default(SIGINT, stop.flag.clone())?;
    // `nohup` asks for SIGHUP to be ignored.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let hangup = (ignored.unwrap_or(0) & 1 << (SIGHUP - 1) == 0).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
        signal_hook::flag::register(signal, stop.flag.clone())?;
    }
    // With a handler, a write past the limit on file size fails like any other.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    Ok(stop)
}

/// For a command with nothing to save, which may be deep in the reference when the signal comes.
pub fn interrupt_to(exit: Exit) -> Result<Stop> {
    let stop = interrupt()?;
    let watched = stop.clone();
    std::thread::spawn(move || {
        while !watched.is_raised() {
            std::thread::sleep(GRACE);
        }
        std::thread::sleep(GRACE);
        say("error: interrupted");
        std::process::exit(exit as i32)
    });
    Ok(stop)
}
