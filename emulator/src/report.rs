//! The lines that the emulator prints. `harness/src/emulator/` reads them from the worker's log.

use std::io::Write;

use crate::Stop;
use crate::trace::MAX_LINES;

fn say(label: &str, text: &str) {
    // One write keeps the line whole, even if the driver prints from another thread.
    let line = format!("spvfuzz-emulator: {label}: {}\n", text.replace('\n', " "));
    std::io::stderr().write_all(line.as_bytes()).ok();
}

/// Tells the host that the device which it has opened is emulated.
pub fn active() {
    say("active", "RDNA3 compute work runs on the CPU");
}

pub fn stopped(stop: &Stop) {
    match stop {
        Stop::NotRun(reason) => say("not run", reason),
        Stop::Fault(reason) => say("fault", reason),
    }
}

/// Names an instruction form that has run, but is not known to give right results.
pub fn unverified(form: &str) {
    say("unverified", form);
}

pub fn trace(lines: &[String]) {
    lines.iter().take(MAX_LINES).for_each(|line| say("trace", line));
    if lines.len() > MAX_LINES {
        say("trace cut", "the invocation ran more instructions");
    }
}
