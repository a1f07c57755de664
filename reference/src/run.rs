//! Runs a job's commands.

use spvfuzz_harness::executor::DeviceInfo;
use spvfuzz_harness::job::Job;

use crate::{Judgement, Options, Refusal};

/// Says what a conforming device like `device` may give for one input set of a job.
pub fn judge(
    _job: &Job,
    _input: usize,
    _device: &DeviceInfo,
    _options: &Options,
) -> Result<Judgement, Refusal> {
    Err(Refusal::Unsupported("running commands".to_owned()))
}
