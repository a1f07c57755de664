//! Opens the target that a command names.

use std::time::Duration;

use anyhow::Result;
use spvfuzz_harness::worker::Launcher;
use spvfuzz_harness::{Setup, Target};
use spvfuzz_process::Stop;

/// Workers are this program, run again.
pub fn launcher() -> Result<Launcher> {
    Ok(Launcher::current_exe(&["worker"])?)
}

pub fn open(setup: &Setup, timeout: Duration, stop: &Stop) -> Result<Box<dyn Target>> {
    Ok(setup.open(&launcher()?, timeout, stop)?())
}
