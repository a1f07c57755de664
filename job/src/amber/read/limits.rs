//! What a script may ask for. Each is checked before anything of that size is allocated.

use crate::amber::Error;

pub struct Limit {
    most: u64,
    what: &'static str,
}

pub const BUFFER_BYTES: Limit = Limit { most: 256 << 20, what: "bytes in one buffer" };
pub const TOTAL_BYTES: Limit = Limit { most: 1 << 30, what: "bytes in all buffers and read-backs" };
pub const FILE_BYTES: Limit = Limit { most: 256 << 20, what: "bytes read from other files" };
pub const IMAGE_SIDE: Limit = Limit { most: 16_384, what: "texels along a side of an image" };
pub const IMAGE_LAYERS: Limit = Limit { most: 2048, what: "layers of an image" };
pub const STRUCT_MEMBERS: Limit =
    Limit { most: 1024, what: "members of a struct, nested ones included" };
pub const COMMANDS: Limit = Limit { most: 100_000, what: "commands, repeats included" };
pub const EXPECTED_VALUES: Limit =
    Limit { most: 1 << 22, what: "expected values, repeats included" };
pub const VERTICES: Limit = Limit { most: 1 << 24, what: "vertices in one draw" };
pub const NAMES: Limit = Limit { most: 4096, what: "declarations of one kind" };
pub const DESCRIPTORS: Limit = Limit { most: 1024, what: "descriptors in one pipeline" };
pub const DESCRIPTOR_SET: Limit = Limit { most: 31, what: "as a descriptor set" };
pub const BINDING: Limit = Limit { most: 65_535, what: "as a binding" };
pub const LOCATION: Limit = Limit { most: 63, what: "as a location" };

impl Limit {
    /// Gives the amount back if it is within the limit.
    pub fn check<T: Copy + TryInto<u64>>(&self, amount: T) -> Result<T, Error> {
        match amount.try_into().unwrap_or(u64::MAX) {
            asked if asked > self.most => {
                let Self { most, what } = self;
                Err(Error::unsupported(format!("{asked} {what} (the limit is {most})")))
            }
            _ => Ok(amount),
        }
    }
}
