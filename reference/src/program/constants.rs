//! Works out constants, specialized as the pipeline asks.

use spirv::Decoration;
use spvfuzz_ir::{Id, Inst, InstRef, Op};

use super::{Builder, Program, Slots, invalid, unsupported};
use crate::Refusal;
use crate::value::{Scalar, mask};

impl Program<'_> {
    /// The value of an integer constant, which may be specialized.
    pub fn constant(&mut self, id: Id) -> Result<u32, Refusal> {
        let slot = self.scalar(id)?;
        let value = self.template[slot].bits().and_then(|bits| u32::try_from(bits).ok());
        value.ok_or_else(|| unsupported(format_args!("{id} where a small constant is needed")))
    }

    /// Puts the value of something declared outside functions in the template.
    pub(super) fn define_global(
        &mut self,
        id: Id,
        definition: InstRef,
        slots: Slots,
    ) -> Result<(), Refusal> {
        let inst = &self.module[definition];
        let bits = match inst.op {
            Op::Undef => return Ok(()),
            Op::Variable => return self.define_variable(id, inst, slots),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let parts = inst.operands.iter().copied();
                return self.fold(definition, Inst::new(Op::CompositeConstruct, parts), slots);
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                let part = inst.operands.iter().copied();
                let replicate = Inst::new(Op::CompositeConstructReplicateEXT, part);
                return self.fold(definition, replicate, slots);
            }
            Op::SpecConstantOp => {
                let op = inst.literal(0).and_then(Op::from_u32).unwrap_or(Op::SpecConstantOp);
                let operands = inst.operands.iter().skip(1).copied();
                return self.fold(definition, Inst::new(op, operands), slots);
            }
            Op::ConstantNull | Op::ConstantFalse => 0,
            Op::ConstantTrue => 1,
            Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let default = inst.op == Op::SpecConstantTrue;
                self.specialization(id).map_or(default, |bits| bits != 0).into()
            }
            Op::Constant | Op::SpecConstant => self.number(id, inst)?,
            _ => return Err(unsupported(self.describe(definition))),
        };
        self.template[slots.range()].fill(Scalar::exact(bits));
        Ok(())
    }

    fn number(&mut self, id: Id, inst: &Inst) -> Result<u64, Refusal> {
        let width = self.number_of(id)?.width();
        let word = |index| u64::from(inst.literal(index).unwrap_or(0));
        match (inst.op == Op::SpecConstant).then(|| self.specialization(id)).flatten() {
            Some(bits) if width == 32 => Ok(bits.into()),
            Some(_) => Err(unsupported(format_args!("specializing the {width}-bit constant {id}"))),
            None => Ok((word(0) | word(1) << 32) & mask(width)),
        }
    }

    fn specialization(&self, id: Id) -> Option<u32> {
        let spec_id = self.module.decoration_value(id, Decoration::SpecId)?;
        let mut given = self.stage.specialization.iter();
        given.rfind(|(found, _)| *found == spec_id).map(|(_, bits)| *bits)
    }

    /// Runs an ordinary instruction on the template, in the place of a constant's definition.
    fn fold(&mut self, definition: InstRef, mut inst: Inst, to: Slots) -> Result<(), Refusal> {
        (inst.ty, inst.result) = (self.module[definition].ty, self.module[definition].result);
        let mut builder = Builder::new(self, definition);
        builder.value_instruction(&inst, to)?;
        let ops = builder.into_register_ops().ok_or_else(|| invalid("a constant uses memory"))?;
        for op in ops {
            // Folding happens whether or not the constant is used, so only its value is spoiled.
            if op.run(&mut self.template, &self.register_types, &mut 0).is_err() {
                self.template[to.range()].fill(Scalar::POISON);
                break;
            }
        }
        Ok(())
    }
}
