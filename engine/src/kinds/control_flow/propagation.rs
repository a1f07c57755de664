//! What may be moved across the edges of a block.

use crate::kinds::prelude::*;

/// Whether an instruction could be replaced with copies and a phi, on the far side of `passed`.
pub(super) fn can_propagate(view: &View, inst: InstRef, passed: &[InstRef]) -> bool {
    let is_inert = |&other: &InstRef| {
        matches!(view.effect(&view[other]), Effect::Pure | Effect::Layout | Effect::Debug)
    };
    let inst = &view[inst];
    let can_move = match view.effect(inst) {
        Effect::Pure => !matches!(inst.op, Op::Undef | Op::Nop),
        Effect::Memory(access) => !access.convergent && passed.iter().all(is_inert),
        _ => false,
    };
    can_move
        && inst.ty.is_none_or(|ty| view.is_plain(ty))
        && inst.ids().all(|id| view.op_of(id) != Some(Op::SampledImage))
}

/// Gives a copy what is known against its original.
pub(super) fn inherit_facts(edit: &mut Edit<'_>, map: &IdMap, original: InstRef) {
    let mut own = IdMap::default();
    edit[original].result.into_iter().for_each(|id| own.insert(id, map.get(id)));
    edit.facts.copy(&own, |_| true);
}
