//! Reads values from a uniform buffer. Unlike a constant, that cuts off the code that computed a
//! value and still leaves the compiler unable to fold the code that uses it.

use spvfuzz_ir::{InstRef, Module, Op, TypeKind};

use super::candidate::{Candidate, Change, Context};
use super::uniform::is_the_buffer;
use super::values::plain_values;

pub fn values(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let hide = |(inst, _)| Change::at(inst, move |candidate| hide(candidate, inst));
    plain_values(module).filter(|&(inst, _)| can_hide(module, inst)).map(hide).collect()
}

/// The value is read from the buffer once the candidate is complete.
pub fn hide(candidate: &mut Candidate, inst: InstRef) -> Option<()> {
    can_hide(&candidate.editable.module, inst).then(|| candidate.to_hide.push(inst))
}

fn can_hide(module: &Module, inst: InstRef) -> bool {
    let is_storable = |ty| match module.lane_kind(ty) {
        TypeKind::Int { width, .. } | TypeKind::Float { width } => width >= 32,
        _ => module.type_kind(ty) == TypeKind::Bool,
    };
    let is_hidden = module[inst].op == Op::Load
        && module[inst].id(0).is_some_and(|id| is_the_buffer(module, module.pointer_root(id)));
    module[inst].ty.is_some_and(is_storable) && !is_hidden
}
