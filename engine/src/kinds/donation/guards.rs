//! Keeps the operands of donated instructions in the ranges for which those are defined.

use spirv::GlslStd450Op as Glsl;

use super::operators::Opcode;
use crate::kinds::prelude::*;

/// `index`, or the last one of a composite type if it is beyond that.
pub(super) fn clamp_index(edit: &mut Edit<'_>, at: At, index: Id, composite: Id) -> Id {
    let last = edit.part_count(composite).unwrap_or(1) - 1;
    match edit.type_of(index) {
        Some(ty) if edit.constant_u32(index).is_none_or(|known| known > last) => {
            let last = edit.constant_of(ty, &[last.into()]);
            let least = edit.glsl(Glsl::UMin, ty, [index, last]);
            edit.insert_value(at, least)
        }
        _ => index,
    }
}

/// The operands have to be those that the opcode takes.
pub(super) fn guard_operands(edit: &mut Edit<'_>, at: At, opcode: Opcode, operands: &mut [Id]) {
    let Some(ty) = operands.first().and_then(|&first| edit.type_of(first)) else { return };
    let width = if let TypeKind::Int { width, .. } = edit.lane_kind(ty) { width } else { 32 };
    let not_negative = (1 << (width - 1)) - 1;
    match (opcode, operands) {
        (Opcode::Core(Op::UDiv | Op::UMod), [_, divisor]) => {
            make_positive(edit, at, divisor, u64::MAX)
        }
        (Opcode::Core(Op::SDiv), [_, divisor]) => make_positive(edit, at, divisor, not_negative),
        // Vulkan leaves these undefined for any negative operand.
        (Opcode::Core(Op::SRem | Op::SMod), [dividend, divisor]) => {
            mask(edit, at, dividend, not_negative);
            make_positive(edit, at, divisor, not_negative);
        }
        (
            Opcode::Core(Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic),
            [_, amount],
        ) => {
            mask(edit, at, amount, u64::from(width) - 1);
        }
        (
            Opcode::Core(Op::BitFieldInsert | Op::BitFieldUExtract | Op::BitFieldSExtract),
            [.., offset, count],
        ) => {
            mask(edit, at, offset, 15);
            mask(edit, at, count, 15);
        }
        (Opcode::Core(Op::VectorExtractDynamic | Op::VectorInsertDynamic), [.., index]) => {
            *index = clamp_index(edit, at, *index, ty);
        }
        (Opcode::Glsl(clamp @ (Glsl::SClamp | Glsl::UClamp)), [_, low, high]) => {
            let max = if clamp == Glsl::SClamp { Glsl::SMax } else { Glsl::UMax };
            // The lower bound is read twice, and may be irrelevant.
            let low_type = edit.type_of(*low).unwrap_or(ty);
            *low = edit.value(at, Op::CopyObject, low_type, [*low]);
            let greater = edit.glsl(max, ty, [*low, *high]);
            *high = edit.insert_value(at, greater);
        }
        _ => {}
    }
}

fn mask(edit: &mut Edit<'_>, at: At, value: &mut Id, bits: u64) {
    if bits != u64::MAX && edit.constant_bits(*value).is_none_or(|known| known & !bits != 0) {
        combine(edit, at, Op::BitwiseAnd, value, bits);
    }
}

fn make_positive(edit: &mut Edit<'_>, at: At, value: &mut Id, allowed: u64) {
    mask(edit, at, value, allowed);
    if edit.constant_bits(*value).is_none_or(|known| known == 0) {
        combine(edit, at, Op::BitwiseOr, value, 1);
    }
}

fn combine(edit: &mut Edit<'_>, at: At, op: Op, value: &mut Id, bits: u64) {
    if let Some(ty) = edit.type_of(*value) {
        let constant = edit.constant_of(ty, &[bits]);
        *value = edit.value(at, op, ty, [*value, constant]);
    }
}
