//! What the benchmarks share. They read their clocks from Linux's `/proc`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_spvfuzz-diff");
pub const BUILT_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/built");

/// The CPU seconds of this process and of all that it has waited for. The clock ticks 100 times a second.
fn cpu_seconds() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit_once(')').context("/proc/self/stat has no name")?.1.split_whitespace();
    let ticks = fields.skip(11).take(4).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / 100.0)
}

/// What `work` gives, and the CPU seconds that it took here and in child processes.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = cpu_seconds()?;
    Ok((work()?, cpu_seconds()? - start))
}

/// Runs a campaign to its end, and gives its summary.
pub fn finish(campaign: &mut Command, out: &Path) -> Result<Value> {
    let output = campaign.output()?;
    ensure!(
        matches!(output.status.code(), Some(0 | 1)),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    summary(out)
}

pub fn summary(out: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&std::fs::read(out.join("summary.json"))?)?)
}

/// A number of a summary, by its JSON pointer.
pub fn figure(summary: &Value, pointer: &str) -> Result<f64> {
    summary.pointer(pointer).and_then(Value::as_f64).with_context(|| format!("no {pointer}"))
}
