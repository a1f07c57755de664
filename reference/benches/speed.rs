//! How fast the interpreter runs integer code, and how it scales: `cargo bench -p spvfuzz-reference`.
//!
//! Time is this thread's CPU time, and memory the process's peak, both as Linux reports them.

use std::error::Error;
use std::fs;
use std::path::Path;

use spvfuzz_job::Job;
use spvfuzz_job::amber;
use spvfuzz_reference::{Options, Reference, judge};

type Fallible<T> = Result<T, Box<dyn Error>>;

/// Hashes, with a divergent branch, a call, a local array and buffer traffic.
const SHADER: &str = "
layout(binding = 0) readonly buffer Table { uint table[256]; };
layout(binding = 1) buffer Results { uint results[]; };
uint scramble(uint x) { x ^= x >> 15; x *= 0x2c1b3c6du; return x ^ x >> 12; }
void main() {
  uint state = gl_GlobalInvocationID.x, recent[4] = {1, 2, 3, 4};
  for (uint i = 0; i < 40; i++) {
    state = scramble(state + table[state & 255]);
    if ((state & 4) != 0) recent[state & 3] += i; else state -= recent[i & 3] / 3;
  }
  results[gl_GlobalInvocationID.x] = state;
}";

fn job(workgroup_size: u32, invocations: u32) -> Fallible<Job> {
    let groups = invocations / workgroup_size;
    let script = format!(
        "#!amber
SHADER compute hash GLSL
#version 450
layout(local_size_x = {workgroup_size}) in;{SHADER}
END
BUFFER table DATA_TYPE uint32 SIZE 256 SERIES_FROM 7 INC_BY 9973
BUFFER results DATA_TYPE uint32 SIZE {invocations} FILL 0
PIPELINE compute pipeline
  ATTACH hash
  BIND BUFFER table AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER results AS storage DESCRIPTOR_SET 0 BINDING 1
END
RUN pipeline {groups} 1 1
"
    );
    Ok(amber::parse(&script, Path::new("speed.amber"))?)
}

/// The first number after `label` in a file.
fn figure(path: &str, label: &str) -> Fallible<f64> {
    let text = fs::read_to_string(path)?;
    let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(word.ok_or_else(|| format!("{path} has no {label}"))?.parse()?)
}

fn main() -> Fallible<()> {
    let seconds = || figure("/proc/thread-self/schedstat", "").map(|nanoseconds| nanoseconds / 1e9);
    let options = Options { max_steps: u64::MAX, ..Options::default() };
    println!("workgroup  invocations  million steps  CPU seconds  million steps/s  peak MiB");
    for (size, invocations) in [(1, 25_600), (64, 25_600), (1024, 25_600), (64, 256_000)] {
        let job = job(size, invocations)?;
        let start = seconds()?;
        let steps = judge(&job, 0, Reference::new(8).info(), &options)?.steps as f64 / 1e6;
        let time = seconds()? - start;
        let (rate, peak) = (steps / time, figure("/proc/self/status", "VmHWM:")? / 1024.0);
        println!("{size:9}  {invocations:11}  {steps:13.1}  {time:11.2}  {rate:15.0}  {peak:8.1}");
    }
    Ok(())
}
