//! Sends a wrong value straight to an output, so that all that follows it can go.

use spvfuzz_harness::runner::editable::{
    EditableCase, bool_to_uint, buffer_variable, runtime_array, store_at,
};
use spvfuzz_ir::{Id, InstRef, Module, Op, Type, TypeKind};
use spvfuzz_job::{DataType, DescriptorKind, ScalarType};

use super::candidate::{Candidate, Change, Context};
use super::values::plain_values;
use crate::locate::writes_output;

const NAME: &str = "observed";
/// How many of the earliest wrong values are tried. A later iteration may overwrite one.
const MAX_VALUES: usize = 4;
/// With no wrong value, each is tried once there are no more than this many.
const MAX_UNLOCATED: usize = 48;
const MAX_INVOCATIONS: u64 = 1 << 16;

pub fn wrong_values(context: &Context<'_>) -> Vec<Change> {
    let ids = context.departures.iter().take(MAX_VALUES).map(|departure| departure.id);
    // A shader may read its outputs back, so the second try keeps the writes that come first.
    ids.flat_map(|id| [false, true].map(|keeps_earlier| (id, keeps_earlier)))
        .map(|(id, keeps_earlier)| Change::new(move |it| send(it, id, keeps_earlier)))
        .collect()
}

/// A failure with no wrong value may lie in how any of them is made. One that hides from the log is in
/// what gets stored.
pub fn any_values(Context { editable, traced, .. }: &Context<'_>) -> Vec<Change> {
    let module = &editable.module;
    let is_stored = |id| module.uses(id).iter().any(|&user| writes_output(module, user));
    let values = plain_values(module).filter(|&(_, id)| traced.culprit.is_none() || is_stored(id));
    let values = Vec::from_iter(values);
    let few = values.iter().rev().filter(|_| values.len() <= MAX_UNLOCATED);
    few.map(|&(inst, _)| only(inst)).collect()
}

/// The reference logs no specialization constants, so each that is computed is tried, the first first.
pub fn specialized(Context { editable, .. }: &Context<'_>) -> Vec<Change> {
    let module = &editable.module;
    let computed = module.all_insts().filter(|&inst| module[inst].op == Op::SpecConstantOp);
    let send_copy = |inst| {
        Change::at(inst, move |it| {
            let (module, stage) = (&it.editable.module, it.editable.stage()?);
            let (ty, id) = (module[inst].ty?, module[inst].result?);
            data_type(module, ty)?;
            let first = *module.function(stage.entry_in(module)?.function).blocks().first()?;
            let mut edit = it.editable.edit();
            let copy = edit.value(edit.block_start(first), Op::CopyObject, ty, [id]);
            drop(edit);
            send(it, copy, false)?;
            let mut edit = it.editable.edit();
            edit.replace_uses(copy, id);
            edit.remove(edit.def_ref(copy)?);
            Some(())
        })
    };
    computed.take(MAX_UNLOCATED).map(send_copy).collect()
}

pub fn only(inst: InstRef) -> Change {
    Change::at(inst, move |it| send(it, it.editable.module[inst].result?, false))
}

fn send(Candidate { editable, .. }: &mut Candidate, id: Id, keeps_earlier: bool) -> Option<()> {
    let module = &editable.module;
    let (def, at) = (module.def_ref(id)?, module.place_after(id)?);
    let element = data_type(module, module.type_of(id)?)?;
    let insts = module.functions().iter().flat_map(|&function| module.body(function));
    let writes =
        insts.filter(|&inst| writes_output(module, inst) && (inst > def || !keeps_earlier));
    let writes: Vec<InstRef> = writes.filter(|&write| write != def).collect();
    write_out(editable, at, id, element)?;
    writes.into_iter().for_each(|write| editable.edit().remove(write));
    Some(())
}

fn data_type(module: &Module, ty: Id) -> Option<DataType> {
    let rows = module.lanes(ty).1 as u8;
    let scalar = match module.lane_kind(ty) {
        TypeKind::Bool if rows == 1 => ScalarType::Uint(32),
        TypeKind::Int { width: width @ 32.., signed: true } => ScalarType::Int(width as u8),
        TypeKind::Int { width: width @ 32.., .. } => ScalarType::Uint(width as u8),
        TypeKind::Float { width: width @ 32.. } => ScalarType::Float(width as u8),
        TypeKind::Int { .. } => ScalarType::Uint(32),
        TypeKind::Float { .. } => ScalarType::Float(32),
        _ => return None,
    };
    Some(DataType { rows, ..DataType::scalar(scalar) })
}

/// Stores a value in a new buffer, which has an element for each invocation.
fn write_out(editable: &mut EditableCase, at: InstRef, id: Id, element: DataType) -> Option<()> {
    let count = editable.grid()?.into_iter().fold(1u64, |n, size| n.saturating_mul(size.into()));
    let index = match count {
        1 => None,
        ..=MAX_INVOCATIONS => Some(editable.invocation_index(at)?),
        _ => return None,
    };
    let (kind, stride) = (DescriptorKind::Storage, element.layout().stride);
    let binding = editable.bind(NAME, kind, element, vec![0; stride * count as usize]);
    let mut edit = editable.edit();
    let kind_of_lane = edit.lane_kind(edit.type_of(id)?);
    let mut widened = |op, scalar: Type| {
        let ty = edit.type_id(&scalar.times(element.rows.into()));
        edit.value(at, op, ty, [id])
    };
    let value = match kind_of_lane {
        TypeKind::Int { width: ..32, .. } => widened(Op::UConvert, Type::U32),
        TypeKind::Float { width: ..32 } => widened(Op::FConvert, Type::F32),
        TypeKind::Bool => bool_to_uint(&mut edit, at, id),
        _ => id,
    };
    let ty = edit.type_of(value)?;
    let member = index.map_or(ty, |_| runtime_array(&mut edit, ty, stride as u32));
    let variable = buffer_variable(&mut edit, NAME, (kind, binding), &[(member, 0)]);
    let path = Vec::from_iter(std::iter::once(edit.u32(0)).chain(index));
    store_at(&mut edit, at, (variable, &path), value)
}
