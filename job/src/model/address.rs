//! Buffers that shaders reach through their addresses.

use serde::{Deserialize, Serialize};

use super::{Field, Job, ScalarType};

/// Whoever runs the job adds the address of `target` to the 64 bits at `offset` in `holder`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub holder: usize,
    pub offset: usize,
    pub target: usize,
}

impl Address {
    /// Every buffer's address is a multiple of this.
    pub const ALIGNMENT: u64 = 256;

    pub fn field(self) -> Field {
        Field { offset: self.offset, scalar: ScalarType::Uint(64) }
    }
}

/// The addresses that one buffer starts with: where each is, as written and as it is on a device.
pub struct Relocations(Vec<(Field, u64, u64)>);

impl Job {
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.pipelines.iter().flat_map(|pipeline| pipeline.addresses.iter().copied())
    }

    /// `bases` has the address of each buffer.
    pub fn relocations(&self, input: usize, buffer: usize, bases: &[u64]) -> Relocations {
        let each = self.addresses().filter(|own| own.holder == buffer).filter_map(|own| {
            let written = own.field().read(self.initial_bytes(input, buffer))?;
            Some((own.field(), written, written.wrapping_add(bases[own.target])))
        });
        Relocations(each.collect())
    }
}

impl Relocations {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, bytes: &mut [u8]) {
        self.0.iter().for_each(|&(field, _, address)| field.write(bytes, address));
    }

    /// Takes back those that are still there, so that outputs do not depend on the device.
    pub fn undo(&self, bytes: &mut [u8]) {
        for &(field, written, address) in &self.0 {
            if field.read(bytes) == Some(address) {
                field.write(bytes, written);
            }
        }
    }
}
