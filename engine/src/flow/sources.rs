//! What a condition is made from.

use rustc_hash::FxHashSet;
use spvfuzz_ir::{Effect, Id, InstRef, Module, Op, TypeKind};

use crate::view::View;

/// A value and the nearest of those that it is computed from, also by way of variables.
fn sources(module: &Module, value: Id) -> Vec<Id> {
    const MAX_FOLLOWED: usize = 48;
    let (mut found, mut seen) = (vec![value], FxHashSet::default());
    let mut done = 0;
    while let Some(inst) =
        found.get(done).filter(|_| done < MAX_FOLLOWED).and_then(|&id| module.def(id))
    {
        done += 1;
        let mut is_new = |&id: &Id| module.type_of(id).is_some() && seen.insert(id);
        if inst.op == Op::Phi || module.effect(inst) == Effect::Pure {
            found.extend(inst.ids().filter(&mut is_new));
        } else if let (Op::Load, Some(pointer)) = (inst.op, inst.id(0)) {
            let users = module.uses(pointer).iter().map(|&user| &module[user]);
            let stored = users.filter(|user| user.op == Op::Store).filter_map(|store| store.id(1));
            found.extend(stored.filter(&mut is_new));
        }
    }
    found
}

impl View {
    /// Whether a campaign should not make a second choice hang on this branch. Where rounding
    /// decides it, the reference tries both sides of each choice apart, and so could not show that
    /// the variant keeps its meaning. Only a campaign's variants have an opaque buffer.
    pub fn is_hard_to_judge_twice(&self, branch: InstRef) -> bool {
        let is_float = |&id: &Id| {
            self.type_of(id).is_some_and(|ty| matches!(self.lane_kind(ty), TypeKind::Float { .. }))
        };
        self.setting.opaque_buffer.is_some()
            && matches!(self[branch].op, Op::BranchConditional | Op::Switch)
            && self[branch].id(0).is_some_and(|chooser| sources(self, chooser).iter().any(is_float))
    }
}
