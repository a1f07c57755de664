//! What a parent and a worker say to each other: postcard messages, each after a mark and its length.

use std::borrow::Cow;
use std::io::{self, Read};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Description;
use crate::failure::Failure;
use crate::setup::Environment;
use crate::target::Mode;
use spvfuzz_job::Job;
use spvfuzz_job::{DeviceInfo, Outputs};

/// Both ends have to be of this. The last number changes with any type that a message holds.
pub(super) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+1");

/// Tells a message from what a launcher prints.
const MARK: &[u8] = b"\xff\xfespvfuz";
const HEADER_BYTES: usize = MARK.len() + size_of::<u64>();

/// The limits and the variables are for a relay.
#[derive(Serialize, Deserialize)]
pub(super) struct Order<'a> {
    pub request: Request<'a>,
    pub time: Duration,
    pub resident_bytes: Option<u64>,
    pub env: Environment,
}

#[derive(Clone, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "only one request exists at a time")]
pub(super) enum Request<'a> {
    List,
    Open { index: usize, validation: bool, compile_only: bool },
    Execute(Cow<'a, Job>, Mode),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// The pipelines are built, and the job's last reply is still to come.
    Compiled,
    /// A relay is still there.
    Alive,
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
    frame[..HEADER_BYTES].copy_from_slice(&[MARK, &length.to_le_bytes()].concat());
    frame
}

/// Takes the first message off `bytes`, if all of it has arrived. What came before it is dropped.
pub(super) fn take_message<T: DeserializeOwned>(
    bytes: &mut Vec<u8>,
) -> Option<postcard::Result<T>> {
    let start = bytes.windows(MARK.len()).position(|window| window == MARK)?;
    let (length, rest) = bytes[start + MARK.len()..].split_first_chunk()?;
    let message = rest.get(..u64::from_le_bytes(*length).try_into().ok()?)?;
    let (decoded, end) = (postcard::from_bytes(message), start + HEADER_BYTES + message.len());
    *bytes = bytes.split_off(end);
    Some(decoded)
}

/// Waits for the next order.
pub(super) fn receive(mut from: impl Read) -> io::Result<Order<'static>> {
    let mut length = [0; size_of::<u64>()];
    from.read_exact(&mut [0; MARK.len()])?;
    from.read_exact(&mut length)?;
    let mut message = Vec::new();
    from.take(u64::from_le_bytes(length)).read_to_end(&mut message)?;
    postcard::from_bytes(&message).map_err(io::Error::other)
}
