//! The changes that experiments make to single instructions.

use std::collections::BTreeSet;

use spvfuzz_harness::runner::editable::{EditableCase, buffer_variable};
use spvfuzz_ir::spirv::{MemoryAccess, StorageClass};
use spvfuzz_ir::{Code, Editor, Id, Inst, InstRef, Op, Operand, Type, TypeKind, Use};
use spvfuzz_job::{DataType, DescriptorKind, ScalarType};

use crate::cause::attributes;
use crate::reduce;

/// A uniform that is 1, which the compiler cannot know.
struct One(Id);

impl One {
    fn bind(editable: &mut EditableCase) -> Self {
        let (kind, word) = (DescriptorKind::Uniform, DataType::scalar(ScalarType::Uint(32)));
        let binding = editable.bind("one", kind, word, 1u32.to_le_bytes().to_vec());
        let mut edit = editable.edit();
        let uint = edit.type_id(&Type::U32);
        Self(buffer_variable(&mut edit, "one", (kind, binding), &[(uint, 0)]))
    }

    fn load(&self, edit: &mut Editor<'_>, at: InstRef) -> Id {
        let (uint, zero) = (edit.type_id(&Type::U32), edit.u32(0));
        let pointer = edit.pointer_type(StorageClass::Uniform, uint);
        let member = edit.value(at, Op::AccessChain, pointer, [self.0, zero]);
        edit.value(at, Op::Load, uint, [member])
    }
}

pub fn swap(edit: &mut Editor<'_>, inst: InstRef, code: Code) -> Option<()> {
    let (ty, skipped) = (edit[inst].ty?, usize::from(edit[inst].op == Op::ExtInst));
    let operands = Vec::from_iter(edit[inst].ids().skip(skipped));
    let new = match code {
        Code::Core(op) => Inst::typed(op, ty, operands),
        Code::Glsl(op) => edit.glsl(op, ty, operands),
    };
    edit.replace(inst, new);
    Some(())
}

/// Passes operands through selections on a uniform, so that the compiler knows nothing of them.
pub fn make_opaque(editable: &mut EditableCase, uses: &[Use]) -> Option<()> {
    let (one, mut edit) = (One::bind(editable), editable.edit());
    let (boolean, zero) = (edit.type_id(&Type::Bool), edit.u32(0));
    for &usage in uses {
        let (at, value) = (edit.site_of(usage)?, edit[usage.inst].id(usage.operand)?);
        let loaded = one.load(&mut edit, at);
        let mut always = edit.value(at, Op::INotEqual, boolean, [loaded, zero]);
        let ty = edit.type_of(value)?;
        if let (_, lanes @ 2..) = edit.lanes(ty) {
            let vector = edit.vector_type(boolean, lanes);
            always = edit.value(at, Op::CompositeConstruct, vector, vec![always; lanes as usize]);
        }
        let other = unknown_int(&mut edit, at, loaded, ty).unwrap_or_else(|| {
            let is_zero = attributes::number(&edit, value) == Some(0.0);
            edit.constant_of(ty, &[is_zero.into()])
        });
        let opaque = edit.value(at, Op::Select, ty, [always, value, other]);
        edit.set_operand(usage, opaque);
    }
    edit.complete_interfaces();
    Some(())
}

/// An integer that may be any, as far as a compiler knows. With a constant on the other side of a
/// selection, it would still know bounds for the result.
fn unknown_int(edit: &mut Editor<'_>, at: InstRef, word: Id, ty: Id) -> Option<Id> {
    let (TypeKind::Int { width, .. }, (lane, lanes)) = (edit.lane_kind(ty), edit.lanes(ty)) else {
        return None;
    };
    let op = if width == 32 { Op::Bitcast } else { Op::SConvert };
    let scalar = if edit.type_of(word)? == lane { word } else { edit.value(at, op, lane, [word]) };
    let parts = vec![scalar; lanes as usize];
    Some(if lanes > 1 { edit.value(at, Op::CompositeConstruct, ty, parts) } else { scalar })
}

/// Makes values leave their loops through memory, in a way that the compiler cannot undo.
pub fn spill(editable: &mut EditableCase, values: &[InstRef]) -> Option<()> {
    let (one, mut edit) = (One::bind(editable), editable.edit());
    let mut variables = BTreeSet::new();
    for &inst in values {
        let Some(id) = edit[inst].result else {
            variables.extend(edit[inst].id(0));
            continue;
        };
        for usage in attributes::uses_after_loop(&edit, inst, id) {
            let site = edit.site_of(usage)?;
            let value = carried(&mut edit, &one, id, site)?;
            edit.set_operand(usage, value);
        }
    }
    // A callee has to be given a whole variable.
    variables.retain(|&id| edit.uses(id).iter().all(|&user| edit[user].op != Op::FunctionCall));
    variables.into_iter().try_for_each(|variable| put_in_array(&mut edit, &one, variable))?;
    edit.complete_interfaces();
    Some(())
}

fn put_in_array(edit: &mut Editor<'_>, one: &One, variable: Id) -> Option<()> {
    let ((class, ty), def, length) =
        (edit.pointee(variable)?, edit.def_ref(variable)?, edit.u32(2));
    let array = edit.add_global(Inst::new(Op::TypeArray, [ty, length]));
    let first = edit[def].id(1).map(|own| Inst::typed(Op::ConstantComposite, array, [own; 2]));
    let first = first.map(|inst| edit.add_global(inst));
    let new = match edit.function_of(def) {
        Some(function) => edit.add_local_variable(function, array, first),
        None => edit.add_global_variable(class, array, first),
    };
    for usage in edit.operand_uses(variable) {
        if edit.block_of(usage.inst).is_some() {
            let (index, pointer) = (one.load(edit, usage.inst), edit[def].ty?);
            let element = edit.value(usage.inst, Op::AccessChain, pointer, [new, index]);
            edit.set_operand(usage, element);
        }
    }
    Some(())
}

/// A pointer is made again from its indices.
fn carried(edit: &mut Editor<'_>, one: &One, id: Id, site: InstRef) -> Option<Id> {
    let (def, ty) = (edit.def_ref(id)?, edit.type_of(id)?);
    if edit.block_of(def).is_none() || edit[def].op == Op::Variable {
        return Some(id);
    } else if edit.pointee(id).is_some() {
        let (op, operands) = (edit[def].op, Vec::from_iter(edit[def].ids()));
        let operands: Option<Vec<Id>> =
            operands.into_iter().map(|own| carried(edit, one, own, site)).collect();
        return Some(edit.value(site, op, ty, operands?));
    }
    let (length, function) = (edit.u32(2), edit.function_of(def)?);
    let array = edit.add_global(Inst::new(Op::TypeArray, [ty, length]));
    let variable = edit.add_local_variable(function, array, None);
    let (pointer, after) = (edit.pointer_type(StorageClass::Function, ty), edit.place_after(id)?);
    let [to, from] = [after, site].map(|at| {
        let index = one.load(edit, at);
        edit.value(at, Op::AccessChain, pointer, [variable, index])
    });
    edit.statement(edit.place_after(to)?, Op::Store, [to, id]);
    Some(edit.value(site, Op::Load, ty, [from]))
}

/// Moves the hints of a load to a store, or those of a store or a copy to a load.
pub fn move_access_hints(edit: &mut Editor<'_>, inst: InstRef) -> Option<()> {
    let is_load = edit[inst].op == Op::Load;
    let hints = (MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL).bits();
    let mask = edit[inst].literal(if is_load { 1 } else { 2 }).filter(|mask| mask & !hints == 0)?;
    let pointer = edit[inst]
        .id(0)
        .filter(|_| is_load || matches!(edit[inst].op, Op::Store | Op::CopyMemory))?;
    if is_load {
        let store = edit
            .all_insts()
            .find(|&own| edit[own].op == Op::Store && edit[own].operands.len() == 2)?;
        edit.modify(store, |own| own.operands.push(Operand::Literal(mask)));
    } else {
        let load = Inst::typed(Op::Load, edit.pointee(pointer)?.1, [pointer]).with_literals([mask]);
        edit.insert(inst, load);
    }
    reduce::drop_hints(edit, inst);
    Some(())
}
