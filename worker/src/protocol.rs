//! The messages between the host and a worker. Each is encoded with postcard, and is preceded by a
//! marker and its length, so that it can be told from whatever a launcher prints on the same stream.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use spvfuzz_job::{DeviceInfo, Job, Outputs};

use crate::failure::Failure;
use crate::stack::CodeAddress;
use crate::vulkan::{Description, Mode};

/// Both ends must have the same version, because postcard's encoding does not describe itself.
/// Raise the last number whenever a type in a message changes. The test below checks that.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+5");

/// Environment variables, by name.
pub type Environment = BTreeMap<String, String>;

/// Tells a message from what a launcher prints.
const MARK: &[u8] = b"\xff\xfespvfuz";
const HEADER_BYTES: usize = MARK.len() + size_of::<u64>();

/// A request, with the limits that a relay enforces and the variables that it sets for its worker.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order<'a> {
    pub request: Request<'a>,
    pub time: Duration,
    pub resident_bytes: Option<u64>,
    pub env: Environment,
}

#[derive(Clone, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "only one request exists at a time")]
pub enum Request<'a> {
    List,
    Open { index: usize, validation: bool, compile_only: bool },
    Execute(Cow<'a, Job>, Mode),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The pipelines are built, and the job's last reply is still to come.
    Compiled,
    /// A relay is still there.
    Alive,
    /// A relay has the whole job, and is about to run it.
    Received,
    Devices(Vec<Description>),
    Opened(DeviceInfo),
    Finished(Vec<Outputs>),
    Failed(Failure),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub reply: Reply,
    /// The worker's CPU time so far.
    pub cpu_time: CpuTime,
    /// From a relay, what its worker printed during the request. The same text also goes to the
    /// launcher's standard error, but there it may arrive after the reply.
    pub log: String,
    /// From a relay, the stack of a worker that has crashed or hung.
    pub stack: Vec<CodeAddress>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CpuTime {
    pub total: Duration,
    /// The part spent in Vulkan calls and in the driver's threads.
    pub driver: Duration,
}

pub(crate) fn encode(message: &impl Serialize) -> Vec<u8> {
    let frame = postcard::to_extend(message, vec![0; HEADER_BYTES]);
    let mut frame = frame.expect("messages are plain data");
    let length = (frame.len() - HEADER_BYTES) as u64;
    frame[..HEADER_BYTES].copy_from_slice(&[MARK, &length.to_le_bytes()].concat());
    frame
}

/// Takes the first message off `bytes`, if all of it has arrived. What came before it is dropped.
pub(crate) fn take_message<T: DeserializeOwned>(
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
pub(crate) fn receive(mut from: impl Read) -> io::Result<Order<'static>> {
    let mut length = [0; size_of::<u64>()];
    from.read_exact(&mut [0; MARK.len()])?;
    from.read_exact(&mut length)?;
    let mut message = Vec::new();
    from.take(u64::from_le_bytes(length)).read_to_end(&mut message)?;
    postcard::from_bytes(&message).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use serde_reflection::{Tracer, TracerConfig};
    use spvfuzz_job as job;

    use super::*;

    /// Each version of the protocol, with a hash of the types in its messages. Only add lines.
    const HASHES: [(&str, u64); 4] = [
        ("2", 0xf210_2af9_fbf0_2600),
        ("3", 0xe871_d3b3_ab23_debe),
        ("4", 0xaddc_a887_3770_9e3d),
        ("5", 0xbe11_11ce_fff9_03dd),
    ];

    /// The names and types of all fields and variants that a message can hold.
    fn schema() -> String {
        let mut tracer = Tracer::new(TracerConfig::default());
        macro_rules! trace {
            ($($ty:ty),*) => { $(tracer.trace_simple_type::<$ty>().unwrap();)* };
        }
        // The tracer finds structs by itself, but has to be given each enum.
        trace!(crate::failure::Phase, Failure, Mode, job::Stage, job::ScalarType, job::Channel);
        trace!(job::Numeric, job::Element, job::Dimension, job::Filter, job::AddressMode);
        trace!(job::BorderColor, job::CompareOp, job::SubgroupSize, job::DescriptorKind);
        trace!(job::Topology, job::Draw, job::Number, job::Comparator, job::Check, job::Command);
        trace!(job::PolygonMode, job::StencilOp, job::BlendFactor, job::BlendOp);
        trace!(Request, Reply, Order, Report);
        format!("{:?}", tracer.registry().expect("every enum of a message is listed above"))
    }

    #[test]
    fn the_version_changes_with_the_messages() {
        let hash = xxhash_rust::xxh3::xxh3_64(schema().as_bytes());
        let number = VERSION.rsplit('+').next().unwrap();
        assert!(
            HASHES.contains(&(number, hash)),
            "the messages have changed: raise VERSION, and add it to HASHES with {hash:#x}"
        );
        assert_eq!(BTreeMap::from(HASHES).len(), HASHES.len(), "a version is listed twice");
    }
}
