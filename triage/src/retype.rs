//! A shader at other widths, or with other signs.

use std::collections::BTreeMap;

use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::{Id, InstRef, Module, Op, Operand, Section, TypeKind};

use crate::cause::attributes;

/// Gives every scalar type another, in a copy. `None` if that changes nothing.
pub fn retype(
    editable: &EditableCase,
    change: impl Fn(TypeKind) -> TypeKind,
) -> Option<EditableCase> {
    let (mut new, old) = (editable.clone(), &editable.module);
    let mut edit = new.edit();
    let mut first: BTreeMap<Vec<u32>, Id> = BTreeMap::new();
    let mut is_changed = false;
    for &inst in old.section(Section::Globals) {
        let Some(id) = old[inst].result else { continue };
        let literals = match (old[inst].op, change(old.type_kind(id))) {
            (Op::TypeInt, TypeKind::Int { width, signed }) => vec![width, signed.into()],
            (Op::TypeFloat, TypeKind::Float { width }) => vec![width],
            (Op::Constant | Op::SpecConstant, _) => recoded(old, &edit, inst)?,
            _ => Vec::new(),
        };
        if !literals.is_empty() {
            edit.modify(inst, |own| {
                own.operands = literals.into_iter().map(Operand::Literal).collect()
            });
            is_changed |= edit[inst].operands != old[inst].operands;
        }
        if matches!(
            old[inst].op,
            Op::TypeInt
                | Op::TypeFloat
                | Op::TypeVector
                | Op::TypeMatrix
                | Op::TypePointer
                | Op::TypeFunction
        ) {
            let key = [old[inst].op as u32].into_iter().chain(edit[inst].words_from(0)).collect();
            let kept = *first.entry(key).or_insert(id);
            if kept != id {
                for user in edit.uses(id).to_vec() {
                    let to = |own| if own == id { kept } else { own };
                    edit.modify(user, |user| {
                        user.ty = user.ty.map(to);
                        user.map_ids(to);
                    });
                }
                edit.remove(inst);
            }
        }
    }
    for inst in attributes::subjects(old) {
        let converts =
            matches!(old[inst].op, Op::UConvert | Op::SConvert | Op::FConvert | Op::Bitcast);
        let from = edit[inst].id(0).and_then(|id| edit.type_of(id));
        if converts && from == edit[inst].ty {
            edit.modify(inst, |own| own.op = Op::CopyObject);
        }
    }
    is_changed.then_some(new)
}

/// A copy in which each integer constant of this width is `number`, and every input is negative.
pub fn with_other_numbers(editable: &EditableCase, width: u32, number: u32) -> EditableCase {
    let (mut new, old) = (editable.clone(), &editable.module);
    new.job.buffers.iter_mut().for_each(|buffer| buffer.bytes.fill(0x81));
    for &inst in old.section(Section::Globals).iter().filter(|&&it| old[it].op == Op::Constant) {
        let kind = old[inst].ty.map(|ty| old.type_kind(ty));
        if matches!(kind, Some(TypeKind::Int { width: own, .. }) if own == width) {
            new.edit().modify(inst, |own| own.operands[0] = Operand::Literal(number));
        }
    }
    new
}

/// The words of a constant whose type may have changed. The limits of a type stay its limits.
fn recoded(old: &Module, new: &Module, inst: InstRef) -> Option<Vec<u32>> {
    let mut words = old[inst].words_from(0).map(u64::from);
    let bits = words.next()? | words.next().unwrap_or(0) << 32;
    let ty = new[inst].ty?;
    let (bits, width) = match (old.type_kind(old[inst].ty?), new.type_kind(ty)) {
        (TypeKind::Int { width: from, .. }, TypeKind::Int { width, signed }) => {
            let value = (bits << (64 - from)) as i64 >> (64 - from);
            let is_near_limit = from != width && value.unsigned_abs() >> (from - 2) != 0;
            let top = if is_near_limit { (value << (64 - from)) >> (64 - width) } else { value };
            let shifted = top << (64 - width);
            (
                if signed {
                    (shifted >> (64 - width)) as u64
                } else {
                    shifted as u64 >> (64 - width)
                },
                width,
            )
        }
        (from, to @ TypeKind::Float { width }) if from != to => {
            (encode(new, ty, attributes::number(old, old[inst].result?)?), width)
        }
        _ => return Some(Vec::new()),
    };
    Some([bits as u32, (bits >> 32) as u32][..width.div_ceil(32) as usize].to_vec())
}

pub fn encode(module: &Module, ty: Id, value: f64) -> u64 {
    match module.lane_kind(ty) {
        TypeKind::Float { width: 16 } => half::f16::from_f64(value).to_bits().into(),
        TypeKind::Float { width: 32 } => (value as f32).to_bits().into(),
        TypeKind::Float { .. } => value.to_bits(),
        _ => value as i64 as u64,
    }
}
