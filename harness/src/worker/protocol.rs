//! What a parent and a worker say to each other: postcard messages, each after its length.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Description;
use crate::failure::Failure;
use crate::target::Mode;
use spvfuzz_job::Job;
use spvfuzz_job::{DeviceInfo, Outputs};

pub(super) const HEADER_BYTES: usize = size_of::<u64>();

#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "only one request exists at a time")]
pub(super) enum Request<'a> {
    List,
    Open { index: usize, validation: bool },
    Execute(Cow<'a, Job>, Mode),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// The pipelines are built, and the job's last reply is still to come.
    Compiled,
    Devices(Vec<Description>),
    Opened(DeviceInfo),
    Finished(Vec<Outputs>),
    Failed(Failure),
}

/// Each reply comes with the worker's CPU time so far.
pub(super) type Report = (Reply, CpuTime);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct CpuTime {
    pub total: Duration,
    /// The part spent in Vulkan calls and in the driver's threads.
    pub driver: Duration,
}

pub(super) fn encode(message: &impl Serialize) -> Vec<u8> {
    let frame = postcard::to_extend(message, vec![0; HEADER_BYTES]);
    let mut frame = frame.expect("messages are plain data");
    let length = (frame.len() - HEADER_BYTES) as u64;
    frame[..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    frame
}

/// The first message of `bytes`, if all of it has arrived.
pub(super) fn first_message(bytes: &[u8]) -> Option<&[u8]> {
    let (header, rest) = bytes.split_first_chunk()?;
    rest.get(..u64::from_le_bytes(*header).try_into().ok()?)
}
