//! The uniform buffer that holds the values which reduction has hidden from the compiler.

use spvfuzz_harness::runner::editable::{EditableCase, buffer_variable};
use spvfuzz_ir::spirv::{Decoration, StorageClass};
use spvfuzz_ir::{Editor, Id, Inst, InstRef, Module, Op, Section, Type, TypeKind};
use spvfuzz_job::{DataType, DescriptorKind, ScalarType};

use super::traced::Traced;

const NAME: &str = "seen_values";

pub fn is_the_buffer(module: &Module, id: Id) -> bool {
    module.is_global_variable(id) && module.debug_name(id).as_deref() == Some(NAME)
}

/// One member of the buffer, and the access chain that reads it.
struct Member {
    chain: InstRef,
    ty: Id,
    bytes: Vec<u8>,
}

/// Lays the buffer out anew, with the members that are still read and those that are to be.
pub fn repack(editable: &mut EditableCase, traced: &Traced, to_hide: Vec<InstRef>) -> Option<()> {
    let globals = editable.module.section_insts(Section::Globals).filter_map(|inst| inst.result);
    let old = globals.into_iter().find(|&id| is_the_buffer(&editable.module, id));
    let bound = old.and_then(|old| bound_buffer(editable, old));
    let mut members = match old.zip(bound) {
        Some((old, (_, buffer))) => {
            members_read(editable, old, &editable.job.buffers[buffer].bytes)?
        }
        None => Vec::new(),
    };
    let mut edit = editable.edit();
    for inst in to_hide {
        if edit.block_of(inst).is_some() {
            let bits = traced.bits(&edit, edit[inst].result?);
            members.push(read_instead(&mut edit, inst, &bits)?);
        }
    }
    members.first()?;
    let (mut bytes, mut layout) = (Vec::new(), Vec::new());
    for member in &members {
        bytes.resize(bytes.len().next_multiple_of(member.bytes.len().next_power_of_two()), 0);
        layout.push((member.ty, bytes.len() as u32));
        bytes.extend(&member.bytes);
    }
    let kind = DescriptorKind::Uniform;
    let binding = match bound {
        Some((binding, buffer)) => {
            editable.job.buffers[buffer].bytes = bytes.into();
            binding
        }
        None => editable.bind(NAME, kind, DataType::scalar(ScalarType::Uint(32)), bytes),
    };
    let mut edit = editable.edit();
    let variable = buffer_variable(&mut edit, NAME, (kind, binding), &layout);
    for (index, member) in (0..).zip(members) {
        let operands = [variable, edit.u32(index)];
        edit.modify(member.chain, |inst| {
            inst.operands = operands.map(Into::into).into_iter().collect()
        });
    }
    Some(())
}

/// The binding of a variable, and the index of the job's buffer that is bound there.
fn bound_buffer(editable: &EditableCase, variable: Id) -> Option<(u32, usize)> {
    let number = editable.module.decoration_value(variable, Decoration::Binding)?;
    let mut bindings = editable.job.pipelines.iter().flat_map(|pipeline| &pipeline.bindings);
    let binding = bindings.find(|each| (each.set, each.binding) == (0, number))?;
    Some((number, binding.descriptors.first()?.buffer?))
}

fn members_read(editable: &EditableCase, variable: Id, bytes: &[u8]) -> Option<Vec<Member>> {
    let module = &editable.module;
    let block = module.pointee(variable)?.1;
    let member = |chain: InstRef| {
        let index = module.constant_u32(module[chain].id(1)?)?;
        let ty = module.part_type(block, index)?;
        let start = module.member_decoration_value(block, index, Decoration::Offset)? as usize;
        let length = lane_bytes(module, ty) * module.lanes(ty).1 as usize;
        Some(Member { chain, ty, bytes: bytes.get(start..start + length)?.to_vec() })
    };
    module.operand_uses(variable).into_iter().map(|usage| member(usage.inst)).collect()
}

fn lane_bytes(module: &Module, ty: Id) -> usize {
    match module.lane_kind(ty) {
        TypeKind::Int { width: 64, .. } | TypeKind::Float { width: 64 } => 8,
        _ => 4,
    }
}

/// Replaces an instruction with a load, through an access chain that has no operands yet.
fn read_instead(edit: &mut Editor<'_>, inst: InstRef, bits: &[u64]) -> Option<Member> {
    let (result, result_type) = (edit[inst].result?, edit[inst].ty?);
    let is_bool = edit.type_kind(result_type) == TypeKind::Bool;
    let ty = if is_bool { edit.type_id(&Type::U32) } else { result_type };
    let (at, pointer) = (edit.place_after(result)?, edit.pointer_type(StorageClass::Uniform, ty));
    let chain = edit.insert(at, Inst::typed::<Id>(Op::AccessChain, pointer, []));
    let mut value = edit.value(at, Op::Load, ty, edit[chain].result);
    if is_bool {
        let zero = edit.u32(0);
        value = edit.value(at, Op::INotEqual, result_type, [value, zero]);
    }
    edit.replace_uses(result, value);
    edit.remove(inst);
    let lanes = (0..edit.lanes(ty).1 as usize).map(|lane| bits.get(lane).copied().unwrap_or(0));
    let width = lane_bytes(edit, ty);
    let bytes = lanes.flat_map(|lane| lane.to_le_bytes().into_iter().take(width)).collect();
    Some(Member { chain, ty, bytes })
}
