//! Image instructions.

use spvfuzz_ir::{Inst, InstRef};

use super::{LaneIndex, Machine};
use crate::Refusal;
use crate::program::{Builder, Slots, unsupported};
use crate::world::World;

pub enum ImageInstruction {}

impl ImageInstruction {
    /// Gets every instruction that nothing else has decoded. `to` is where its result goes, and
    /// `builder.program.value(id)` gives the registers of an operand.
    pub fn decode(_builder: &mut Builder, _inst: &Inst, _to: Slots) -> Result<Self, Refusal> {
        Err(unsupported("this instruction"))
    }
}

impl<'a> Machine<'a> {
    /// A register that holds an image is a `Handle`, and `program.object` gives its descriptors.
    /// `agent` gives a lane's registers and its checked way to memory. `sure_lanes` and `quad_of`
    /// give its quad. A texel pointer is a `Pointer` into the image's object. Errors go through
    /// `locate`.
    pub(super) fn image(
        &mut self,
        _world: &mut World<'a>,
        instruction: &ImageInstruction,
        _origin: InstRef,
        _lanes: &[LaneIndex],
    ) -> Result<(), Refusal> {
        match *instruction {}
    }
}
