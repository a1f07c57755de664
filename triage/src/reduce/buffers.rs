//! Replaces blocks by one that has only the values which the shader touches, laid out in the standard
//! way. Dropping members leaves the others at offsets and strides that GLSL cannot express.

use spvfuzz_harness::runner::editable::{EditableCase, buffer_variable, runtime_array};
use spvfuzz_ir::spirv::{Decoration, StorageClass};
use spvfuzz_ir::{
    Editor, Id, Inst, InstRef, Module, Op, Section, Type, TypeKind, Use, Version, string_operands,
};
use spvfuzz_job::{DataType, DescriptorKind, ScalarType};

use super::candidate::{Candidate, Change, Context};
use super::values::backwards;
use super::{dead_code, tidy, uniform};
use crate::blocks::{Block, blocks, member_name, scalar_bytes};

const MERGED_NAME: &str = "data";
/// The least alignment of an array and its elements in a uniform block.
const UNIFORM_ALIGNMENT: usize = 16;

/// All blocks as one, and else each by itself. A bug may need the offsets, so those can stay.
pub fn flattening(Context { editable, .. }: &Context<'_>) -> Vec<Change> {
    let all = Vec::from_iter(blocks(editable).iter().map(|block| block.variable));
    let single = all.iter().filter(|&&own| !uniform::is_the_buffer(&editable.module, own));
    let groups = (all.len() > 1).then(|| all.clone()).into_iter().chain(single.map(|&it| vec![it]));
    let ways = groups.flat_map(|group| [(group.clone(), false), (group, true)]);
    ways.map(|(group, keeps)| Change::new(move |it| flatten(it, &group, keeps))).collect()
}

/// Sends a store to the start of an array of buffers, which cannot be merged with its block.
pub fn sharing(Context { editable, .. }: &Context<'_>) -> Vec<Change> {
    let module = &editable.module;
    let globals = module.section_insts(Section::Globals).filter_map(|inst| inst.result);
    let arrays =
        globals.filter(|&id| module.is_global_variable(id) && module.is_descriptor_array(id));
    let redirect = |array, store| {
        Change::edit(store, move |edit| {
            let (class, whole) = edit.pointee(array)?;
            let ty = edit.type_of(edit[store].id(1)?)?;
            let mut firsts = std::iter::successors(Some(whole), |&outer| edit.part_type(outer, 0));
            let depth = firsts.position(|part| part == ty)?;
            let (pointer_type, zero) = (edit.pointer_type(class, ty), integer(edit, 0));
            let path = std::iter::once(array).chain(std::iter::repeat_n(zero, depth));
            let pointer = edit.value(store, Op::AccessChain, pointer_type, path);
            // The validator does not see every store to a buffer that is only for reading.
            if edit.is_writable(pointer) {
                edit.set_operand(Use { inst: store, operand: 0 }, pointer);
            }
            Some(())
        })
    };
    let stores = || backwards(module).filter(|&inst| module[inst].op == Op::Store);
    arrays.flat_map(|array| stores().map(move |store| redirect(array, store))).collect()
}

/// A scalar, vector or matrix of an old block, or an array of them that one index picks from.
#[derive(PartialEq)]
struct Member {
    ty: Id,
    name: Option<String>,
    /// Its buffer, its offset there, and for an array its stride.
    place: (usize, usize, Option<usize>),
    /// The bytes of each element.
    elements: Vec<Vec<u8>>,
}

/// The member that an access chain leads to, and its one index that is not constant.
fn member_at(editable: &EditableCase, block: &Block, chain: Id) -> Option<(Member, Option<Id>)> {
    let (module, bytes) = (&editable.module, &editable.job.buffers[block.buffer].bytes);
    let (mut at, mut name, mut dynamic) = (block.whole, None, None);
    for index in module.pointer_path(chain).1 {
        let number = module.constant_u32(index);
        if let Some(member) = number.filter(|_| module.type_kind(at.ty) == TypeKind::Struct) {
            is_ordinary(module.member_decorations(at.ty, member).map(|it| it.0)).then_some(())?;
            name = member_name(module, at.ty, member).or(name);
        } else if number.is_none() {
            let array = (index, at.stride(module)?.max(1), module.part_count(at.ty));
            dynamic.replace(array).is_none().then_some(())?;
        }
        at = at.part(module, number.unwrap_or(0))?;
    }
    let (index, stride) = (dynamic.map(|it| it.0), dynamic.map(|it| it.1));
    let count = dynamic.map_or(1, |it| it.2.unwrap_or(u32::MAX));
    let elements = Vec::from_iter((0..count as usize).map_while(|nth| {
        let later = bytes.get(nth * stride.unwrap_or(0)..)?;
        let TypeKind::Matrix { count, .. } = module.type_kind(at.ty) else {
            return Some(at.components(module, later)?.concat());
        };
        let column = |index| {
            let mut column = at.part(module, index)?.components(module, later)?.concat();
            column.resize(column.len().next_multiple_of(UNIFORM_ALIGNMENT), 0);
            Some(column)
        };
        Some((0..count).map(column).collect::<Option<Vec<_>>>()?.concat())
    }));
    elements.first()?;
    Some((Member { ty: at.ty, name, place: (block.buffer, at.offset, stride), elements }, index))
}

/// The new block would lack the decorations that make an access safe.
fn is_ordinary(mut decorations: impl Iterator<Item = Decoration>) -> bool {
    use Decoration::{Aliased, Coherent, Volatile};
    !decorations.any(|own| matches!(own, Aliased | Coherent | Volatile))
}

fn is_chain(module: &Module, inst: InstRef) -> bool {
    matches!(module[inst].op, Op::AccessChain | Op::InBoundsAccessChain)
}

fn flatten(
    Candidate { editable, spared, .. }: &mut Candidate,
    variables: &[Id],
    keeps_offsets: bool,
) -> Option<()> {
    let (module, mut old) = (&editable.module, blocks(editable));
    old.retain(|block| variables.contains(&block.variable));
    let class_of = |block: &Block| module.pointee(block.variable).map(|it| it.0);
    let is_storage = |block: &Block| {
        class_of(block) == Some(StorageClass::StorageBuffer)
            || module.has_decoration(block.whole.ty, Decoration::BufferBlock)
    };
    let has_storage = old.iter().any(is_storage);
    let class = match has_storage && module.version() >= Version(1, 3) {
        true => StorageClass::StorageBuffer,
        false => StorageClass::Uniform,
    };
    let (mut members, mut accesses) = (Vec::new(), Vec::new());
    for block in &old {
        let is_accessed =
            |id| module.operand_uses(id).iter().any(|usage| !is_chain(module, usage.inst));
        let decorations = module.decorations(block.variable).map(|it| it.0);
        (is_ordinary(decorations) && !is_accessed(block.variable)).then_some(())?;
        for chain in backwards(module).filter(|&inst| is_chain(module, inst)) {
            let pointer = module[chain].result?;
            if module.pointer_root(pointer) == block.variable && is_accessed(pointer) {
                let (member, index) = member_at(editable, block, pointer)?;
                // Narrow types need another capability in each kind of block.
                let stays = (class_of(block), is_storage(block)) == (Some(class), has_storage);
                (stays || scalar_bytes(module, member.ty)? >= 4).then_some(())?;
                accesses.push((chain, (member.ty, member.place), index));
                members.extend((!members.contains(&member)).then_some(member));
            }
        }
    }
    members.first()?;
    // An array goes last, where it needs no length.
    members.sort_by_key(|member| (member.place.2.is_some(), member.place));
    let name = match &old[..] {
        [only] => editable.job.buffers[only.buffer].name.clone(),
        _ => MERGED_NAME.to_owned(),
    };
    let variable = declare(editable, &name, has_storage, keeps_offsets, &members)?;
    let mut edit = editable.edit();
    for (chain, key, index) in accesses {
        let member = members.iter().position(|member| (member.ty, member.place) == key)?;
        let member = integer(&mut edit, member);
        let ty = edit.pointer_type(class, key.0);
        edit.replace(chain, Inst::typed(Op::AccessChain, ty, [variable, member]).with_ids(index));
    }
    dead_code::remove_dead(&mut edit, spared);
    edit.complete_interfaces();
    tidy::drop_unused(editable);
    Some(())
}

/// A constant that adds no type if the shader has a 32-bit integer of either sign.
fn integer(edit: &mut Editor<'_>, value: usize) -> Id {
    let ty = edit.find_type(&Type::U32).or(edit.find_type(&Type::I32));
    let ty = ty.unwrap_or_else(|| edit.type_id(&Type::U32));
    edit.constant_of(ty, &[value as u64])
}

/// Declares and binds a block of these members.
fn declare(
    editable: &mut EditableCase,
    name: &str,
    is_storage: bool,
    keeps_offsets: bool,
    members: &[Member],
) -> Option<Id> {
    let (mut edit, mut bytes, mut layout) = (editable.edit(), Vec::new(), Vec::new());
    for (index, Member { ty, place, elements, .. }) in members.iter().enumerate() {
        let is_array = place.2.is_some();
        let least = if is_array && !is_storage { UNIFORM_ALIGNMENT } else { 1 };
        let stride = elements[0].len().next_power_of_two().max(least);
        let ty = if !is_array {
            *ty
        } else if is_storage && index + 1 == members.len() {
            runtime_array(&mut edit, *ty, stride as u32)
        } else {
            let length = integer(&mut edit, elements.len());
            let array = edit.add_global(Inst::new(Op::TypeArray, [*ty, length]));
            edit.decorate(array, Decoration::ArrayStride, &[stride as u32]);
            array
        };
        let start = match keeps_offsets && !is_array && place.1 >= bytes.len() {
            true => place.1,
            false => bytes.len().next_multiple_of(stride),
        };
        layout.push((ty, start as u32));
        bytes.resize(start + stride * elements.len(), 0);
        for (slot, element) in bytes[start..].chunks_mut(stride).zip(elements) {
            slot[..element.len()].copy_from_slice(element);
        }
    }
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    let kind = if is_storage { DescriptorKind::Storage } else { DescriptorKind::Uniform };
    let binding = editable.bind(name, kind, DataType::scalar(ScalarType::Uint(32)), bytes);
    let mut edit = editable.edit();
    let variable = buffer_variable(&mut edit, name, (kind, binding), &layout);
    let block = edit.pointee(variable)?.1;
    for (index, member) in (0..).zip(members) {
        if let TypeKind::Matrix { count, .. } = edit.type_kind(member.ty) {
            let stride = member.elements[0].len() as u32 / count;
            edit.decorate_member(block, index, Decoration::ColMajor, &[]);
            edit.decorate_member(block, index, Decoration::MatrixStride, &[stride]);
        }
        let Some(name) = member.name.as_ref().filter(|own| *own != name) else { continue };
        let mut naming = Inst::new(Op::MemberName, [block]).with_literals([index]);
        naming.operands.extend(string_operands(name));
        edit.add_to_section(Section::Names, naming);
    }
    Some(variable)
}
