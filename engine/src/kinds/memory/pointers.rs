//! What a step may do through a pointer.

use spirv::{ExecutionModel, StorageClass};

use crate::kinds::prelude::*;

/// Whether a pointer is to memory that no other invocation can see.
pub(super) fn is_own(view: &View, pointer: Id) -> bool {
    matches!(view.pointee(pointer), Some((StorageClass::Function | StorageClass::Private, _)))
}

/// Whether every index on the way to a pointer is a constant within its bounds.
pub(super) fn has_fixed_path(view: &View, pointer: Id) -> bool {
    let (root, indices) = view.pointer_path(pointer);
    let part = |ty, index| {
        let index = view.constant_u32(index).filter(|&index| Some(index) < view.part_count(ty))?;
        view.part_type(ty, index)
    };
    let is_whole = view.op_of(root) == Some(Op::Variable)
        || (view.op_of(root) == Some(Op::FunctionParameter) && is_own(view, root));
    let outer = view.pointee(root).filter(|_| is_whole);
    outer.and_then(|(_, ty)| indices.into_iter().try_fold(ty, part)).is_some()
}

/// The pointee type, if a new read through `pointer` may go at `at`. In live code it has to be in
/// bounds, free of races and defined. A buffer may be shorter than its type, so none is read there.
pub(super) fn read_type(view: &View, pointer: Id, at: InstRef) -> Option<Id> {
    let (class, ty) = view.pointee(pointer)?;
    let reads_own_outputs =
        |stage| matches!(stage, Some(ExecutionModel::Vertex | ExecutionModel::Fragment));
    let is_valid = view.is_plain(ty)
        && view.is_readable(pointer)
        && (class != StorageClass::Output
            || view.stages_of(view.function_of(at)?).all(reads_own_outputs));
    let is_harmless = || {
        view.points_to_irrelevant(pointer)
            || view.is_dead_inst(at)
            || ((is_own(view, pointer) || class == StorageClass::Input)
                && has_fixed_path(view, pointer)
                && view.holds_defined(pointer, at))
    };
    (is_valid && is_harmless()).then_some(ty)
}

/// A place, often a dead one, and a pointer there that passes `test`. It leans to what the step
/// before made.
pub(super) fn pick_pointer(
    pick: &mut Picker<'_>,
    mut test: impl FnMut(Id, InstRef) -> bool,
) -> Option<(InstRef, Id)> {
    let view = pick.view;
    let is_pointer = |&id: &Id| view.pointee(id).is_some();
    let made = pick.focus.iter().rev().filter_map(|&inst| view[inst].result).find(is_pointer);
    let for_made = made.and_then(|pointer| {
        let mut anywhere = Picker { focus: &[], rng: pick.rng, ..*pick };
        let fits = |at| view.can_insert_before(at) && view.is_available(pointer, at);
        let at = anywhere.inst_where(fits).or_else(|| view.place_after(pointer))?;
        test(pointer, at).then_some((at, pointer))
    });
    for_made.or_else(|| {
        let at = pick.coin().then(|| pick.dead_place()).flatten().or_else(|| pick.place())?;
        Some((at, pick.value_at(at, |id| is_pointer(&id) && test(id, at))?))
    })
}

/// Where a new variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Storage {
    Function,
    Private,
}

impl Storage {
    pub fn pick(pick: &mut Picker<'_>) -> Self {
        if pick.chance(35) { Self::Private } else { Self::Function }
    }

    /// Whether a value stored there at `at` is sure to stay until it is loaded.
    pub fn keeps_values(self, view: &View, at: InstRef) -> bool {
        self == Self::Function || !view.may_be_called_anywhere(at)
    }

    /// A new variable for the code at `at`.
    pub fn add_variable(self, edit: &mut Edit<'_>, at: InstRef, ty: Id, first: Option<Id>) -> Id {
        match edit.function_of(at).filter(|_| self == Self::Function) {
            Some(function) => edit.add_local_variable(function, ty, first),
            None => edit.add_global_variable(StorageClass::Private, ty, first),
        }
    }
}

/// A pointer to a part of what `base` points to, which has type `ty`.
pub(super) fn chain(edit: &mut Edit<'_>, at: InstRef, base: Id, ty: Id, indices: &[Id]) -> Id {
    let (class, _) = edit.pointee(base).expect("the base is a pointer");
    let pointer_type = edit.pointer_type(class, ty);
    edit.value(at, Op::AccessChain, pointer_type, [base].into_iter().chain(indices.iter().copied()))
}

/// A first value for a new variable: of a type that the shader works with, or a few of those.
pub(super) fn pick_initializer(pick: &mut Picker<'_>) -> Option<spvfuzz_ir::Constant> {
    let (like, _) = pick.used_value(|_| true)?;
    let ty = pick.view.type_of(like)?;
    let mut constant = pick.constant(ty)?;
    if pick.view.scalar_count(ty)? <= 4 {
        for _ in 0..pick.range(0..3) {
            constant.ty = match pick.range(0..3) {
                0 => Type::Struct(vec![constant.ty.clone(), constant.ty]),
                _ => Type::Array(Box::new(constant.ty), pick.range(1..6)),
            };
        }
    }
    Some(constant)
}
