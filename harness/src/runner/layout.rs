//! Finds out which invocation ran in which subgroup lane, if a mismatch depends on that.
//!
//! Vulkan ties subgroups to no local id, and a compiler may choose anew for each pipeline. So the
//! shader is run again with a report added, and that run is held against the layout that it reports.

use std::collections::BTreeSet;

use spvfuzz_ir::spirv::{BuiltIn, Capability, Scope, StorageClass};
use spvfuzz_ir::{Editor, Id, Inst, InstRef, Op, Type};
use spvfuzz_job::{DataType, DescriptorKind, DeviceInfo, Outputs, ScalarType};
use spvfuzz_reference::{Judgement, Layouts, Options, judge};

use super::case::Case;
use super::editable::{EditableCase, buffer_variable, built_in_input, runtime_array};
use super::oracle::{Oracle, violates};
use super::outcome::{Alarm, Halt, Layout, Outcome, Symptom};
use crate::failure::Failure;

/// A report is the subgroup above this many bits, and the lane within them.
const LANE_BITS: u32 = 8;

/// Decides whether a mismatch stands once the layout is known. `run` runs a case on the same target.
pub(crate) fn settle(
    case: &Case,
    judgements: &[Judgement],
    alarm: Alarm,
    device: &DeviceInfo,
    run: impl FnOnce(&Case) -> Result<Vec<Outputs>, Failure>,
) -> Result<Outcome, Halt> {
    let Symptom::Mismatch { input, outputs } = &alarm.symptom else {
        return Ok(Outcome::Alarm(alarm));
    };
    let open = Options { any_subgroup_layout: true, ..Options::default() };
    let is_wrong_for_any =
        || judge(&case.job, *input, device, &open).is_ok_and(|own| violates(&own, outputs));
    if judgements.get(*input).is_none_or(|own| own.layouts.is_empty()) || is_wrong_for_any() {
        return Ok(Outcome::Alarm(alarm));
    }
    let unproven = Outcome::Alarm(Alarm { layout: Layout::Unproven, ..alarm.clone() });
    let shaders = Vec::from_iter(judgements[*input].layouts.keys().copied());
    let Some(reporting) =
        shaders.iter().try_fold(case.clone(), |case, &shader| with_report(&case, shader))
    else {
        return Ok(unproven);
    };
    let each = match run(&reporting) {
        Ok(each) => each,
        Err(failure) => return Outcome::of(failure).map(|_| unproven),
    };
    let mut has_other_layout = false;
    for (input, (all, expected)) in each.into_iter().zip(judgements).enumerate() {
        let Some((outputs, layouts)) = split(case, &reporting, &shaders, all) else {
            return Ok(unproven);
        };
        let (layout, is_wrong) =
            if expected.layouts.iter().all(|(shader, own)| layouts.get(shader) == Some(own)) {
                (Layout::AsJudged, violates(expected, &outputs))
            } else {
                let options = Options { layouts: layouts.clone(), ..Options::default() };
                let Ok(own) = judge(&case.job, input, device, &options) else {
                    return Ok(unproven);
                };
                has_other_layout = true;
                (Layout::Other(layouts), violates(&own, &outputs))
            };
        if is_wrong {
            return Ok(Outcome::Alarm(Alarm {
                symptom: Symptom::Mismatch { input, outputs },
                layout,
                ..alarm
            }));
        }
    }
    Ok(if has_other_layout { Outcome::Pass } else { unproven })
}

/// Judges a case of one input set again, if its alarm has another layout. False if that fails.
pub fn adopt(case: &Case, oracle: &mut Oracle, alarm: &mut Alarm, device: &DeviceInfo) -> bool {
    if let Layout::Other(layouts) = &alarm.layout {
        let options = Options { layouts: layouts.clone(), ..Options::default() };
        let Ok(judgement) = judge(&case.job, 0, device, &options) else { return false };
        (*oracle, alarm.layout) = (Oracle::Judged(vec![judgement]), Layout::AsJudged);
    }
    true
}

/// Each invocation ors its report into one word, and its complement into the next. So the two tell
/// whether all workgroups agree.
fn with_report(case: &Case, shader: usize) -> Option<Case> {
    let mut editable = EditableCase::open(case, shader)?;
    let own = editable.stage()?;
    let stages = editable.job.pipelines.iter().flat_map(|pipeline| &pipeline.stages);
    stages.filter(|stage| stage.shader == shader).all(|stage| stage == own).then_some(())?;
    let interface = editable.interface(own)?;
    let (size, entry) = (interface.workgroup_size?, *interface.functions.first()?);
    let (kind, words) = (DescriptorKind::Storage, DataType::scalar(ScalarType::Uint(32)));
    let binding =
        editable.bind("lanes", kind, words, vec![0; size.iter().product::<u32>() as usize * 8]);
    let edit = &mut editable.edit();
    let (at, index) = local_index(edit, entry, size)?;
    let uint = edit.type_id(&Type::U32);
    let array = runtime_array(edit, uint, 4);
    let variable = buffer_variable(edit, "lanes", (kind, binding), &[(array, 0)]);
    let pointer_type =
        edit.pointer_type(edit.pointee(variable).map_or(StorageClass::Uniform, |it| it.0), uint);
    let [subgroup, lane] = [BuiltIn::SubgroupId, BuiltIn::SubgroupLocalInvocationId].map(|which| {
        let input = built_in_input(edit, which, &Type::U32);
        Some(edit.value(at, Op::Load, edit.pointee(input)?.1, [input]))
    });
    let has_model = edit.has_capability(Capability::VulkanMemoryModel);
    let scope = if has_model { Scope::QueueFamily } else { Scope::Device };
    let [zero, one, bits, scope] = [0, 1, LANE_BITS, scope as u32].map(|n| edit.u32(n));
    let high = edit.value(at, Op::ShiftLeftLogical, uint, [subgroup?, bits]);
    let report = edit.value(at, Op::BitwiseOr, uint, [high, lane?]);
    let first = edit.value(at, Op::ShiftLeftLogical, uint, [index, one]);
    let second = edit.value(at, Op::IAdd, uint, [first, one]);
    for (place, value) in [(first, report), (second, edit.value(at, Op::Not, uint, [report]))] {
        let pointer = edit.value(at, Op::AccessChain, pointer_type, [variable, zero, place]);
        edit.value(at, Op::AtomicOr, uint, [pointer, scope, zero, value]);
    }
    edit.complete_interfaces();
    Some(editable.to_case())
}

/// A place that every invocation passes, and its local index there. This goes by the id that the
/// shader itself reads, since asking for another may change how a compiler lays it out.
fn local_index(edit: &mut Editor<'_>, entry: Id, [x, y, _]: [u32; 3]) -> Option<(InstRef, Id)> {
    let first = *edit.function(entry).blocks().first()?;
    let is_local = |variable| {
        matches!(
            edit.built_in(variable),
            Some(BuiltIn::LocalInvocationId | BuiltIn::LocalInvocationIndex)
        )
    };
    let mut insts = edit.block(first).insts().iter().map(|&inst| &edit[inst]);
    let own = insts.find(|inst| inst.op == Op::Load && inst.id(0).is_some_and(is_local));
    let (at, id) = match own.and_then(|load| load.result) {
        Some(id) => (edit.place_after(id)?, id),
        None => {
            let at = edit.block_start(first);
            let input = built_in_input(edit, BuiltIn::LocalInvocationId, &Type::U32.times(3));
            (at, edit.value(at, Op::Load, edit.pointee(input)?.1, [input]))
        }
    };
    let (uint, (lane, count)) = (edit.type_id(&Type::U32), edit.lanes(edit.type_of(id)?));
    if count == 1 {
        return Some((at, id));
    }
    let mut index = edit.u32(0);
    for (axis, stride) in (0..).zip([1, x, x * y]) {
        let along = edit
            .insert_value(at, Inst::typed(Op::CompositeExtract, lane, [id]).with_literals([axis]));
        let stride = edit.u32(stride);
        let term = edit.value(at, Op::IMul, uint, [along, stride]);
        index = edit.value(at, Op::IAdd, uint, [index, term]);
    }
    Some((at, index))
}

/// Separates the case's own outputs from the reports. `None` unless each invocation has its own lane.
fn split(
    case: &Case,
    reporting: &Case,
    shaders: &[usize],
    all: Outputs,
) -> Option<(Outputs, Layouts)> {
    let (mut outputs, mut layouts) = (Outputs::new(), Layouts::new());
    for (seen, bytes) in reporting.job.observations().into_iter().zip(all) {
        let Some(report) = seen.buffer.checked_sub(case.job.buffers.len()) else {
            outputs.push(bytes);
            continue;
        };
        let words =
            Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
        let seat = |&[own, complement]: &[u32; 2]| {
            (own == !complement).then_some([own >> LANE_BITS, own % (1 << LANE_BITS)])
        };
        let layout: Vec<[u32; 2]> = words.as_chunks().0.iter().map(seat).collect::<Option<_>>()?;
        (BTreeSet::from_iter(&layout).len() == layout.len()).then_some(())?;
        layouts.insert(shaders[report], layout);
    }
    Some((outputs, layouts))
}
