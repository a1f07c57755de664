//! Passes that leave a shader with fewer types and constants.

use rustc_hash::FxHashMap;
use spvfuzz_ir::spirv::{Decoration, StorageClass};
use spvfuzz_ir::{Editor, Id, Inst, InstRef, Module, Op, Operand, Section, TypeKind};

use super::candidate::{Change, Context};
use super::declarations::is_made_of;
use crate::blocks::scalar_bytes;
use crate::retype::retype;

/// How many parts of a composite, and how many other constants, are tried.
const MAX_CHOICES: usize = 4;

fn globals(module: &Module) -> impl Iterator<Item = Id> {
    module.section_insts(Section::Globals).filter_map(|inst| inst.result)
}

/// Whether a type has to match an image, an attribute, an attachment or another stage. The validator
/// would not see that it no longer does.
fn is_in_interface(module: &Module, ty: Id) -> bool {
    globals(module).filter_map(|id| Some((id, module.pointee(id)?))).any(|(id, (class, outer))| {
        matches!(class, StorageClass::Input | StorageClass::Output)
            && module.built_in(id).is_none()
            && is_made_of(module, outer, &|part| part == ty)
    }) || module.uses(ty).iter().any(|&user| module[user].op == Op::TypeImage)
}

/// Makes one scalar type another that the shader has, of 32 bits or of its own width.
pub fn scalars(Context { editable, .. }: &Context<'_>) -> Vec<Change> {
    let (module, mut changes) = (&editable.module, Vec::new());
    let kinds = Vec::from_iter(globals(module).map(|ty| module.type_kind(ty)));
    for ty in globals(module).filter(|&ty| !is_in_interface(module, ty)) {
        let from = module.type_kind(ty);
        let int = |width, signed| TypeKind::Int { width, signed };
        let others = match from {
            TypeKind::Int { width, signed } => {
                vec![int(32, false), int(32, true), int(width, !signed)]
            }
            TypeKind::Float { .. } => vec![TypeKind::Float { width: 32 }],
            _ => continue,
        };
        changes.extend(others.into_iter().filter(|to| *to != from && kinds.contains(to)).map(
            |to| {
                Change::new(move |it| {
                    it.editable = retype(&it.editable, |own| if own == from { to } else { own })?;
                    Some(())
                })
            },
        ));
    }
    changes
}

/// Replaces a composite type by one of its parts. Vectors of one size go together, since
/// comparisons and conversions tie them.
pub fn composites(Context { editable, .. }: &Context<'_>) -> Vec<Change> {
    let module = &editable.module;
    let is_free = |&ty: &Id| {
        let is_block = [Decoration::Block, Decoration::BufferBlock]
            .into_iter()
            .any(|decoration| module.has_decoration(ty, decoration));
        let is_whole_variable = |id| match module.pointee(id) {
            Some((StorageClass::Input | StorageClass::Output, own)) => own == ty,
            own => own.is_some_and(|own| own.1 == ty) && module.is_descriptor_array(id),
        };
        module.part_type(ty, 0).is_some()
            && !is_block
            && !is_in_interface(module, ty)
            && !globals(module).any(is_whole_variable)
    };
    let free = Vec::from_iter(globals(module).filter(is_free));
    let of_size =
        |size| Vec::from_iter(free.iter().copied().filter(|&it| module.lanes(it).1 == size));
    let vectors = (2..=4).map(of_size).filter(|group| group.len() > 1);
    let mut changes = Vec::new();
    for group in vectors.chain(free.iter().rev().map(|&ty| vec![ty])) {
        for part in (0..module.part_count(group[0]).unwrap_or(1)).take(MAX_CHOICES) {
            let group = group.clone();
            changes.push(Change::new(move |it| unwrap(&mut it.editable.edit(), &group, part)));
        }
    }
    changes
}

fn unwrap(edit: &mut Editor<'_>, types: &[Id], part: u32) -> Option<()> {
    let old = Module::clone(edit);
    types.iter().all(|&ty| old.part_type(ty, part).is_some()).then_some(())?;
    let goes = |ty: Option<Id>| ty.is_some_and(|ty| types.contains(&ty));
    for handle in old.all_insts() {
        let inst = &old[handle];
        if inst.op == Op::ConstantComposite && goes(inst.ty) {
            let chosen = edit[handle].id(part as usize)?;
            replace_everywhere(edit, inst.result?, chosen)?;
        } else if let Some(new) = without_level(&old, (inst, &edit[handle]), &goes, part) {
            edit.modify(handle, |inst| (inst.op, inst.operands) = (new.op, new.operands));
        }
    }
    for &ty in types {
        let inner = edit.part_type(ty, part)?;
        replace_everywhere(edit, ty, inner)?;
    }
    merge_equal(edit);
    Some(())
}

/// What an instruction or an offset becomes, if it changes. `now` has the current operands of `inst`.
fn without_level(
    old: &Module,
    (inst, now): (&Inst, &Inst),
    goes: &impl Fn(Option<Id>) -> bool,
    part: u32,
) -> Option<Inst> {
    let type_at = |operand| old.type_of(inst.id(operand)?);
    let copy = |operand| Some(Inst::new(Op::CopyObject, [now.id(operand)?]));
    let component = |operand, index| match goes(type_at(operand)) {
        true => copy(operand),
        false => Some(Inst::new(Op::CompositeExtract, [now.id(operand)?]).with_literals([index])),
    };
    let (mut outer, first) = match inst.op {
        Op::AccessChain | Op::InBoundsAccessChain => (old.pointee(inst.id(0)?)?.1, 1),
        Op::CompositeExtract => (type_at(0)?, 1),
        Op::CompositeInsert => (type_at(1)?, 2),
        Op::CompositeConstruct if goes(inst.ty) => return copy(part as usize).or(copy(0)),
        Op::VectorShuffle if goes(inst.ty) => {
            let (index, count) = (inst.literal(2 + part as usize)?, old.lanes(type_at(0)?).1);
            return index.checked_sub(count).map_or(component(0, index), |it| component(1, it));
        }
        Op::Any | Op::All | Op::VectorExtractDynamic if goes(type_at(0)) => return copy(0),
        Op::Dot | Op::VectorTimesScalar if goes(type_at(0)) => {
            return Some(Inst::new(Op::FMul, now.ids()));
        }
        // The member keeps the value that this component had.
        Op::MemberDecorate if inst.literal(2) == Some(Decoration::Offset as u32) => {
            let vector = old.part_type(inst.id(0)?, inst.literal(1)?).filter(|&it| goes(Some(it)));
            let offset = inst.literal(3)? + part * scalar_bytes(old, vector?)? as u32;
            let mut moved = now.clone();
            moved.operands[3] = Operand::Literal(offset);
            return Some(moved);
        }
        _ => return None,
    };
    let mut new = Inst::new(inst.op, now.operands[..first].iter().copied());
    for (operand, &index) in inst.operands.iter().enumerate().skip(first) {
        new.operands.extend((!goes(Some(outer))).then_some(now.operands[operand]));
        let number = index.id().map_or(Some(index.word()), |id| old.constant_u32(id));
        outer = old.part_type(outer, number.unwrap_or(0))?;
    }
    match new.operands.len() {
        count if count == inst.operands.len() => None,
        count if count == first => copy(0),
        _ => Some(new),
    }
}

/// Removes a type or a constant with its annotations, and has its users take another.
fn replace_everywhere(edit: &mut Editor<'_>, old: Id, new: Id) -> Option<()> {
    edit.remove(edit.def_ref(old)?);
    for user in edit.uses(old).to_vec() {
        let to = |own| if own == old { new } else { own };
        edit.modify(user, |user| {
            user.ty = user.ty.map(to);
            user.map_ids(to);
        });
    }
    Some(())
}

/// Keeps the first of each set of equal types and constants that have no decorations.
fn merge_equal(edit: &mut Editor<'_>) -> Option<()> {
    let (mut first, mut is_changed) = (FxHashMap::default(), false);
    for handle in edit.section(Section::Globals).to_vec() {
        let mut key = edit[handle].clone();
        let Some(id) = key.result.take() else { continue };
        let is_decoration = |&user: &InstRef| edit[user].op == Op::MemberDecorate;
        let is_shared = (key.ty.is_none() || edit.is_fixed_constant(id))
            && edit.decorations(id).next().is_none()
            && !edit.uses(id).iter().any(is_decoration);
        if is_shared && *first.entry(key.clone()).or_insert(id) != id {
            is_changed |= replace_everywhere(edit, id, first[&key]).is_some();
        }
    }
    is_changed.then_some(())
}

/// Merges equal declarations, and then replaces each constant by another of its type.
pub fn constants(Context { editable, .. }: &Context<'_>) -> Vec<Change> {
    let module = &editable.module;
    let mut all = Vec::from_iter(globals(module).filter(|&id| module.is_fixed_constant(id)));
    all.sort_by_key(|&id| module.constant_bits(id));
    let mut changes = vec![Change::new(|it| merge_equal(&mut it.editable.edit()))];
    for &old in all.iter().rev() {
        let others = all.iter().filter(|&&new| module.type_of(new) == module.type_of(old));
        changes.extend(others.filter(|&&new| new != old).take(MAX_CHOICES / 2).map(|&new| {
            Change::new(move |it| {
                it.editable.module.def(old).and(it.editable.module.def(new))?;
                replace_everywhere(&mut it.editable.edit(), old, new)
            })
        }));
    }
    changes
}
