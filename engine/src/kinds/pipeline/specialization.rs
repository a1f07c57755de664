//! Specialization constants that keep their default value.

use spirv::Decoration;

use crate::kinds::prelude::*;

/// A pipeline may specialize ids that its shader lacks, so ours start far above those in use.
const FIRST_SPEC_ID: u32 = 1_000_000;
const MAX_SCALARS: u64 = 16;
const SCALAR_OPS: [Op; 3] = [Op::SpecConstant, Op::SpecConstantTrue, Op::SpecConstantFalse];

/// Whether a value is a small constant that the module fixes.
pub(super) fn can_specialize(view: &View, value: Id) -> bool {
    let scalars = view.type_of(value).and_then(|ty| view.scalar_count(ty));
    scalars.is_some_and(|count| count <= MAX_SCALARS) && view.is_fixed_constant(value)
}

/// A specialization constant whose scalars default to the next of `bits`.
pub(super) fn spec_constant(
    edit: &mut Edit<'_>,
    ty: Id,
    bits: &mut impl Iterator<Item = u64>,
) -> Id {
    if let Some(count) = edit.part_count(ty) {
        let types: Vec<Id> = (0..count).filter_map(|index| edit.part_type(ty, index)).collect();
        let parts: Vec<Id> =
            types.into_iter().map(|part| spec_constant(edit, part, bits)).collect();
        return edit.add_global(Inst::typed(Op::SpecConstantComposite, ty, parts));
    }
    let fixed = edit.constant_of(ty, &[bits.next().unwrap_or(0)]);
    let op = match edit.op_of(fixed) {
        Some(Op::ConstantTrue) => Op::SpecConstantTrue,
        Some(Op::ConstantFalse) => Op::SpecConstantFalse,
        _ => Op::SpecConstant,
    };
    let words: Vec<u32> = edit.def(fixed).into_iter().flat_map(|inst| inst.words_from(0)).collect();
    let spec_id = free_spec_id(edit);
    let id = edit.add_global(Inst::typed::<Id>(op, ty, []).with_literals(words));
    edit.decorate(id, Decoration::SpecId, &[spec_id]);
    id
}

fn free_spec_id(edit: &Edit<'_>) -> u32 {
    let constants = SCALAR_OPS.iter().flat_map(|&op| edit.candidates_with_op(op));
    let ids =
        constants.filter_map(|&inst| edit.decoration_value(edit[inst].result?, Decoration::SpecId));
    let mut taken: Vec<u32> = ids.collect();
    taken.sort_unstable();
    taken.into_iter().fold(FIRST_SPEC_ID, |free, id| free + u32::from(id == free))
}
