//! What the rules of the two graphics sets ask of a module, and the edits that they share.

pub use spvfuzz_ir::spirv::{BuiltIn, Dim, ExecutionModel, ImageOperands, StorageClass};
use spvfuzz_ir::{Use, is_atomic};

use super::*;

/// The instruction at `at`, if it is one of `ops`.
pub fn one_of(module: &Module, at: InstRef, ops: &[Op]) -> Option<Inst> {
    ops.contains(&module[at].op).then(|| module[at].clone())
}

pub fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

pub fn is_stage(module: &Module, model: ExecutionModel) -> bool {
    module.entry_points().any(|entry| entry.model == Some(model))
}

pub fn set_operand(edit: &mut Editor<'_>, inst: InstRef, operand: usize, value: Id) -> Option<()> {
    require(edit[inst].id(operand)? != value)?;
    edit.set_operand(Use { inst, operand }, value);
    Some(())
}

/// Puts a constant of the same type in place of an operand.
pub fn set_constant(edit: &mut Editor<'_>, at: InstRef, operand: usize, bits: u64) -> Option<()> {
    let ty = edit.type_of(edit[at].id(operand)?).filter(|&ty| edit.is_plain(ty))?;
    let value = edit.constant_of(ty, &[bits]);
    set_operand(edit, at, operand, value)
}

/// Gives the users of a result what `change` computes from it before the given instruction.
pub fn change_result(
    edit: &mut Editor<'_>,
    at: InstRef,
    change: impl FnOnce(&mut Editor<'_>, InstRef, Id, Id) -> Option<Id>,
) -> Option<()> {
    let (result, ty) = (edit[at].result?, edit[at].ty.filter(|&ty| edit.is_plain(ty))?);
    let (uses, next) = (edit.operand_uses(result), edit.next(at)?);
    let changed = change(edit, next, result, ty)?;
    uses.into_iter().for_each(|usage| edit.set_operand(usage, changed));
    Some(())
}

pub fn zero_result(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    change_result(edit, at, |edit, _, _, ty| Some(edit.constant_of(ty, &[])))
}

pub fn extract(edit: &mut Editor<'_>, at: InstRef, composite: Id, index: u32) -> Option<Id> {
    let ty = edit.part_type(edit.type_of(composite)?, index)?;
    let inst = Inst::typed(Op::CompositeExtract, ty, [composite]).with_literals([index]);
    Some(edit.insert_value(at, inst))
}

pub fn insert(edit: &mut Editor<'_>, at: InstRef, part: Id, into: Id, index: u32) -> Option<Id> {
    let inst = Inst::typed(Op::CompositeInsert, edit.type_of(into)?, [part, into]);
    Some(edit.insert_value(at, inst.with_literals([index])))
}

/// The dimension of an image or sampled image, and whether it is arrayed.
pub fn image_shape(module: &Module, image: Id) -> Option<(Dim, bool)> {
    let ty = match module.value_kind(image) {
        TypeKind::SampledImage { image } => image,
        _ => module.type_of(image)?,
    };
    let ty = module.def(ty).filter(|ty| ty.op == Op::TypeImage)?;
    Some((Dim::from_u32(ty.literal(1)?)?, ty.literal(3)? == 1))
}

/// The index of the first operand that belongs to an image operand.
pub fn image_operand(inst: &Inst, wanted: ImageOperands) -> Option<usize> {
    let at = (0..inst.operands.len()).find(|&index| inst.literal(index).is_some())?;
    let mask = inst.literal(at).filter(|mask| mask & wanted.bits() != 0)?;
    let earlier = mask & (wanted.bits() - 1);
    let has_two = earlier & ImageOperands::GRAD.bits() != 0;
    Some(at + 1 + earlier.count_ones() as usize + usize::from(has_two))
}

pub const CHAINS: &[Op] = &[Op::AccessChain, Op::InBoundsAccessChain];

pub const DERIVATIVES: &[Op] =
    &[Op::DPdx, Op::DPdy, Op::DPdxFine, Op::DPdyFine, Op::DPdxCoarse, Op::DPdyCoarse];

pub fn class_of(module: &Module, pointer: Id) -> Option<StorageClass> {
    Some(module.pointee(pointer)?.0)
}

/// The built-in variable or block member that a pointer is into.
pub fn built_in_at(module: &Module, pointer: Id) -> Option<BuiltIn> {
    let (root, path) = module.pointer_path(pointer);
    let mut ty = module.pointee(root)?.1;
    for index in path {
        let member = module.constant_u32(index).unwrap_or(0);
        if let Some(number) = module.member_decoration_value(ty, member, Decoration::BuiltIn) {
            return BuiltIn::from_u32(number);
        }
        ty = module.part_type(ty, member)?;
    }
    module.built_in(root)
}

pub fn all_code(module: &Module) -> impl Iterator<Item = &Inst> {
    module.functions().iter().flat_map(|&function| module.body(function)).map(|at| &module[at])
}

pub fn writes_built_in(module: &Module, wanted: BuiltIn) -> bool {
    let mut stores = all_code(module).filter(|inst| inst.op == Op::Store);
    stores.any(|store| store.id(0).and_then(|to| built_in_at(module, to)) == Some(wanted))
}

/// Whether a pointer is into an input or output with a location.
pub fn is_varying(module: &Module, pointer: Id, class: StorageClass) -> bool {
    let has_location = module.has_decoration(module.pointer_root(pointer), Decoration::Location);
    class_of(module, pointer) == Some(class) && has_location
}

pub fn is_buffer(module: &Module, pointer: Id) -> bool {
    use StorageClass::{PhysicalStorageBuffer, StorageBuffer, Uniform};
    matches!(class_of(module, pointer), Some(StorageBuffer | Uniform | PhysicalStorageBuffer))
}

pub fn is_side_effect(module: &Module, inst: &Inst) -> bool {
    let is_store = inst.op == Op::Store && inst.id(0).is_some_and(|to| is_buffer(module, to));
    is_store || inst.op == Op::ImageWrite || (is_atomic(inst.op) && inst.op != Op::AtomicLoad)
}

/// The instructions of a block before `at`, nearest first.
pub fn before(module: &Module, at: InstRef) -> Vec<InstRef> {
    let Some((block, _)) = module.position(at) else { return Vec::new() };
    let insts = module.block(block).insts().iter().copied();
    Vec::from_iter(insts.take_while(|&inst| inst != at)).into_iter().rev().collect()
}

/// The merge block of the selection that `header` starts, if one of its arms starts with a block
/// that holds one of `ops`.
pub fn merge_after(module: &Module, header: Id, ops: &[Op]) -> Option<Id> {
    let merge = one_of(module, module.merge_inst(header)?, &[Op::SelectionMerge])?.id(0)?;
    let holds = |arm| module.block(arm).insts().iter().any(|&at| ops.contains(&module[at].op));
    require(module.successors(header).any(|arm| arm != merge && holds(arm)))?;
    (module.cfg_of(header).immediate_dominator(merge) == Some(header)).then_some(merge)
}

pub const DISCARDS: &[Op] = &[Op::Kill, Op::TerminateInvocation, Op::DemoteToHelperInvocation];

/// A pointer to the element `base + offset` of an array.
pub struct Element {
    pub root: Id,
    /// The indices that lead to the array.
    pub path: Vec<Id>,
    pub base: Id,
    pub offset: i128,
}

pub fn element(module: &Module, pointer: Id) -> Option<Element> {
    let (root, mut path) = module.pointer_path(pointer);
    let index = source(module, path.pop()?);
    require(int(module, index).is_none())?;
    let sum = module.def(index).filter(|inst| inst.op == Op::IAdd).and_then(|sum| {
        let (x, y) = (sum.id(0)?, sum.id(1)?);
        [(x, y), (y, x)].into_iter().find_map(|(x, a)| Some((x, int(module, a)?.s)))
    });
    let (base, offset) = sum.unwrap_or((index, 0));
    Some(Element { root, path, base: source(module, base), offset })
}

/// Whether two values are one, or are loads through one pointer, as unoptimised code has them.
pub fn is_same(module: &Module, first: Id, second: Id) -> bool {
    let loaded = |id| module.def(id).filter(|inst| inst.op == Op::Load)?.id(0);
    first == second || loaded(first).is_some_and(|from| loaded(second) == Some(from))
}
