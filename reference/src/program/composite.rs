//! Decodes the instructions that work on values alone.

use spirv::GlslStd450Op;
use spvfuzz_ir::{Id, Inst, Op};

use super::pointer::{Chain, Index};
use super::{Builder, Pointer, Pure, RegisterOp, Slot, Slots, invalid, operand};
use crate::Refusal;
use crate::ops::Operation;

impl Builder<'_, '_> {
    /// Decodes an instruction that only moves scalars about. Says whether it was one.
    pub(super) fn composite(&mut self, inst: &Inst, to: Slots) -> Result<bool, Refusal> {
        match inst.op {
            Op::CopyObject | Op::CopyLogical | Op::Image | Op::ExpectKHR => {
                let from = self.value(inst, 0)?;
                self.copy(to, from)?;
                self.inherit_place(inst)?;
            }
            Op::CompositeConstruct => {
                let parts = inst.ids().map(|id| self.program.value(id));
                let parts = parts.collect::<Result<Vec<_>, _>>()?;
                self.concatenate(to, parts)?;
            }
            Op::CompositeConstructReplicateEXT => {
                let part = self.value(inst, 0)?;
                self.concatenate(to, vec![part; to.len / part.len.max(1)])?;
            }
            Op::CompositeExtract => {
                let whole = self.value(inst, 0)?;
                let part = self.part(operand(inst, 0)?, whole, inst.words_from(1))?;
                self.copy(to, part)?;
            }
            Op::CompositeInsert => {
                let (object, whole) = (self.value(inst, 0)?, self.value(inst, 1)?);
                self.copy(to, whole)?;
                let part = self.part(operand(inst, 1)?, to, inst.words_from(2))?;
                self.copy(part, object)?;
            }
            Op::VectorShuffle => self.shuffle(inst, to)?,
            Op::Transpose => self.transpose(inst, to)?,
            Op::VectorExtractDynamic => {
                let vector = self.value(inst, 0)?;
                let pointer = self.component_pointer(vector, operand(inst, 1)?)?;
                self.emit(RegisterOp::Load { to, pointer });
            }
            Op::VectorInsertDynamic => {
                let (vector, from) = (self.value(inst, 0)?, self.value(inst, 1)?);
                self.copy(to, vector)?;
                let pointer = self.component_pointer(to, operand(inst, 2)?)?;
                self.emit(RegisterOp::Store { from, pointer });
            }
            Op::SampledImage if to.len == 1 => {
                let (image, sampler) = (self.scalar(inst, 0)?, self.scalar(inst, 1)?);
                self.emit(RegisterOp::Combine { to: to.start, image, sampler });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn concatenate(&mut self, to: Slots, parts: Vec<Slots>) -> Result<(), Refusal> {
        if parts.iter().map(|part| part.len).sum::<usize>() != to.len {
            return Err(invalid("the parts do not make up the composite"));
        }
        let mut offset = 0;
        for part in parts {
            self.copy(to.part(offset, part.len), part)?;
            offset += part.len;
        }
        Ok(())
    }

    /// Where a part of `composite` sits, if the whole sits in `slots`.
    fn part(
        &mut self,
        composite: Id,
        mut slots: Slots,
        indices: impl Iterator<Item = u32>,
    ) -> Result<Slots, Refusal> {
        let whole = self.program.type_of(composite)?;
        let mut ty = &whole;
        for index in indices {
            if ty.is_cooperative() {
                return Err(super::cooperative::own_share());
            }
            let (part, offset) = ty.part(index).ok_or_else(|| {
                Refusal::Undefined(format!("index {index} is out of bounds for {composite}"))
            })?;
            (ty, slots) = (part, slots.part(offset, part.len));
        }
        Ok(slots)
    }

    fn shuffle(&mut self, inst: &Inst, to: Slots) -> Result<(), Refusal> {
        let (first, second) = (self.value(inst, 0)?, self.value(inst, 1)?);
        for (to, index) in to.range().zip(inst.words_from(2)) {
            // A component with no source keeps the undefined value that its register starts with.
            if let Some(from) = first.range().chain(second.range()).nth(index as usize) {
                self.emit(RegisterOp::Copy { to, from });
            }
        }
        Ok(())
    }

    fn transpose(&mut self, inst: &Inst, to: Slots) -> Result<(), Refusal> {
        let matrix = operand(inst, 0)?;
        let from = self.program.sized(matrix, to.len)?;
        let rows = self.program.type_of(matrix)?.part(0).map_or(0, |(column, _)| column.len);
        let sources = (0..rows).flat_map(|row| from.range().skip(row).step_by(rows));
        for (to, from) in to.range().zip(sources) {
            self.emit(RegisterOp::Copy { to, from });
        }
        Ok(())
    }

    fn component_pointer(&mut self, vector: Slots, index: Id) -> Result<Slot, Refusal> {
        let (base, to) = (self.program.temporary(2)?.start, self.program.temporary(2)?.start);
        Pointer::new(Pointer::LOCAL, vector.start as u32).write(&mut self.program.template, base);
        let (slot, width) = (self.program.scalar(index)?, self.program.number_of(index)?.width());
        let index = Index { slot, width, stride: 1, least: 0, length: Some(vector.len as u32) };
        self.emit(RegisterOp::Chain(Box::new(Chain { to, base, offset: 0, indices: vec![index] })));
        Ok(to)
    }

    /// An `OpSelect` of pointers, structs or arrays.
    pub(super) fn select(&mut self, inst: &Inst, to: Slots) -> Result<(), Refusal> {
        let condition = self.scalar(inst, 0)?;
        let a = self.program.sized(operand(inst, 1)?, to.len)?.start;
        let b = self.program.sized(operand(inst, 2)?, to.len)?.start;
        self.charge(to);
        self.emit(RegisterOp::Select { to, condition, a, b });
        Ok(())
    }

    pub(super) fn arithmetic(
        &mut self,
        inst: &Inst,
        operation: Operation,
        result: Slots,
    ) -> Result<(), Refusal> {
        let operands = operation.operands().iter().map(|&id| self.program.value(id));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let glsl_op = self.program.module.glsl_op(inst);
        let has_pointer = matches!(glsl_op, Some(GlslStd450Op::Modf | GlslStd450Op::Frexp));
        let to = if has_pointer { self.program.temporary(result.len * 2)? } else { result };
        if operation.result_len() != to.len || operands.contains(&to) {
            return Err(invalid("an operand does not fit the result"));
        }
        let fast = match (operation.as_int_binary(), operands.as_slice()) {
            (Some((op, _)), &[a, b]) if a.len == to.len && b.len == to.len => {
                let width = self.program.number_of(operation.operands()[0])?.width();
                Some((op, width, a.start, b.start))
            }
            _ => None,
        };
        let pure = Box::new(Pure { operation, operands, to });
        self.emit(match fast {
            Some((op, width, a, b)) => RegisterOp::Int { op, width, to, a, b, otherwise: pure },
            None => RegisterOp::Pure(pure),
        });
        if has_pointer {
            self.copy(result, to.part(0, result.len))?;
            self.store(
                operand(inst, 3)?,
                to.part(result.len, result.len),
                super::memory::Access::NONE,
            )?;
        }
        Ok(())
    }
}
