//! Computing an instruction's result another way. The result keeps its id, and so its uses and facts.

use spirv::Decoration::{self, *};

use crate::kinds::prelude::*;

/// What new float arithmetic has to inherit.
const FLOAT_RULES: [Decoration; 2] = [NoContraction, FPFastMathMode];
/// Leave to be less exact, which a rewrite may do without.
const LIBERTIES: [Decoration; 3] = [RelaxedPrecision, NoSignedWrap, NoUnsignedWrap];

/// An instruction that may be rewritten.
#[derive(Clone, Debug)]
pub(super) struct Original {
    pub at: InstRef,
    pub op: Op,
    pub ty: Id,
    /// Its id operands, without the set of an extended instruction.
    pub operands: Vec<Id>,
    result: Id,
}

impl Original {
    /// A pure instruction on plain values, with no decoration that a rewrite would have to mind.
    pub fn at(view: &View, at: InstRef) -> Option<Self> {
        let inst = &view[at];
        let (ty, result) = (inst.ty?, inst.result?);
        let operands: Vec<Id> = inst.ids().skip(usize::from(inst.op == Op::ExtInst)).collect();
        let is_plain = |&id: &Id| view.type_of(id).is_some_and(|ty| view.is_plain(ty));
        let is_known = |(found, _)| FLOAT_RULES.contains(&found) || LIBERTIES.contains(&found);
        let fits = view.effect(inst) == Effect::Pure
            && operands.iter().chain([&result]).all(is_plain)
            && view.decorations(result).all(is_known)
            && view.uses(result).iter().all(|&user| view[user].op != Op::GroupDecorate);
        fits.then_some(Self { at, op: inst.op, ty, operands, result })
    }

    pub fn find(view: &View, name: &Name) -> Option<Self> {
        Self::at(view, view.find_inst(name)?)
    }

    /// The same, for a rewrite that reads operands more than once.
    pub fn find_stable(view: &View, name: &Name) -> Option<Self> {
        Self::find(view, name).filter(|found| found.operands.iter().all(|&id| view.is_stable(id)))
    }

    /// Adds an operation under the original's rules for floats.
    pub fn emit(&self, edit: &mut Edit<'_>, op: Op, ty: Id, operands: &[Id]) -> Id {
        let id = edit.value(self.at, op, ty, operands.iter().copied());
        for rule in FLOAT_RULES {
            if edit.has_decoration(self.result, rule) {
                let parameter = edit.decoration_value(self.result, rule);
                edit.decorate(id, rule, parameter.as_slice());
            }
        }
        id
    }

    /// Puts `inst` in the original's place, without the original's decorations.
    pub fn replace(&self, edit: &mut Edit<'_>, inst: Inst) {
        for user in edit.uses(self.result).to_vec() {
            if edit[user].op == Op::Decorate {
                edit.remove(user);
            }
        }
        edit.replace(self.at, inst);
    }

    /// Makes the result a copy of `value`, which may differ from it in signedness.
    pub fn become_value(&self, edit: &mut Edit<'_>, value: Id) {
        let op = if edit.type_of(value) == Some(self.ty) { Op::CopyObject } else { Op::Bitcast };
        self.replace(edit, Inst::typed(op, self.ty, [value]));
    }
}

/// The width and lane count of an integer scalar or vector type.
pub(super) fn int_shape(module: &spvfuzz_ir::Module, ty: Id) -> Option<(u32, u32)> {
    match module.lane_kind(ty) {
        TypeKind::Int { width, .. } => Some((width, module.lanes(ty).1)),
        _ => None,
    }
}

pub(super) fn unsigned_type(edit: &mut Edit<'_>, width: u32, lanes: u32) -> Id {
    edit.type_id(&Type::Int { width, signed: false }.times(lanes))
}
