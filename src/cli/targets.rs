//! Opens the target that a command names.

use std::time::Duration;

use anyhow::Result;
use spvfuzz_harness::Setup;
use spvfuzz_harness::runner::Runner;
use spvfuzz_harness::worker::Launcher;
use spvfuzz_process::Stop;

/// Workers are this program, run again.
pub fn launcher() -> Result<Launcher> {
    Ok(Launcher::current_exe(&["worker"])?)
}

/// The runner's only target has the index 0.
pub fn open(setup: &Setup, timeout: Duration, stop: &Stop) -> Result<Runner> {
    Runner::open(std::slice::from_ref(setup), &launcher()?, timeout, stop)
}
