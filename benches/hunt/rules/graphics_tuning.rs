//! The graphics faults that the generator may be tuned against. Each comment quotes the title of
//! the fix in Mesa's release notes that suggested the fault, which is not a copy of that bug.

use super::graphics::*;
use super::*;

rules! {
    |Known { w, .. }|

    // "aco/wave32: fix comparison optimizations". Only the 32-bit pattern minds the signedness.
    // x < y ? x : y in 16 bits at 1, 65535: 1, 65535.
    selected_minimum_becomes_signed: (Select (ULessThan x y) x y) if w != 32 => [SMin x y];

    @ layered_gather_loses_high_component
    @ gradient_of_1d_image_loses_y
    @ cube_array_size_counts_faces
    @ image_compare_exchange_swaps_operands
    @ nonuniform_buffer_index_is_zero
    @ derivative_after_demote_is_zero
    @ store_sinks_past_discard
    @ dynamic_store_to_varying_array_goes_first
    @ cull_distance_overwrites_clip_distance
    @ neighbouring_load_takes_wrong_base
    @ depth_export_drops_sample_mask
    @ control_shader_reads_own_output
    @ second_vertex_keeps_first_output
    @ payload_index_is_lost
}

/// "gallivm: fix gather component handling". On an array, components 2 and 3 give 0 and 1.
fn layered_gather_loses_high_component(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let gather = one_of(edit, at, &[Op::ImageGather])?;
    require(image_shape(edit, gather.id(0)?)?.1)?;
    let component = edit.constant_bits(gather.id(2)?).filter(|&component| component > 1)?;
    set_constant(edit, at, 2, component & 1)
}

/// "aco: fix 1D textureGrad() on GFX9". The gradient in x is used for y too.
fn gradient_of_1d_image_loses_y(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let sample = one_of(edit, at, &[Op::ImageSampleExplicitLod, Op::ImageSampleDrefExplicitLod])?;
    require(image_shape(edit, sample.id(0)?)?.0 == Dim::Dim1D)?;
    let dx = image_operand(&sample, ImageOperands::GRAD)?;
    set_operand(edit, at, dx + 1, sample.id(dx)?)
}

/// "llvmpipe: fix cube image size query". The layers are not divided by six.
fn cube_array_size_counts_faces(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let query = one_of(edit, at, &[Op::ImageQuerySize, Op::ImageQuerySizeLod])?;
    require(image_shape(edit, query.id(0)?)? == (Dim::DimCube, true))?;
    change_result(edit, at, |edit, next, size, ty| {
        let factors = edit.constant_of(ty, &[1, 1, 6]);
        Some(edit.value(next, Op::IMul, ty, [size, factors]))
    })
}

/// "aco: fix image_atomic_cmp_swap". The new value and the comparator change places.
fn image_compare_exchange_swaps_operands(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let atomic = one_of(edit, at, &[Op::AtomicCompareExchange])?;
    require(class_of(edit, atomic.id(0)?)? == StorageClass::Image)?;
    edit.modify(at, |atomic| atomic.operands.swap(4, 5));
    Some(())
}

/// "nir/lower_explicit_io: fix NON_UNIFORM access for UBO loads". All use the first buffer.
fn nonuniform_buffer_index_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let chain = one_of(edit, at, CHAINS)?;
    require(edit.is_descriptor_array(chain.id(0)?) && is_buffer(edit, chain.id(0)?))?;
    let marked = [chain.result?, chain.id(1)?];
    require(marked.iter().any(|&id| edit.has_decoration(id, Decoration::NonUniform)))?;
    set_constant(edit, at, 1, 0)
}

/// "ac/llvm: fix demote inside conditional branches". Helpers stop computing, so a later derivative
/// of anything but a loaded value is lost.
fn derivative_after_demote_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let operand = one_of(edit, at, DERIVATIVES)?.id(0)?;
    require(edit.op_of(operand)? != Op::Load)?;
    let block = edit.block_of(at)?;
    let cfg = edit.cfg_of(block);
    let mut above = std::iter::successors(Some(block), |&block| cfg.immediate_dominator(block));
    require(above.any(|header| {
        let merge = merge_after(edit, header, &[Op::DemoteToHelperInvocation]);
        merge.is_some_and(|merge| cfg.dominates(merge, block))
    }))?;
    zero_result(edit, at)
}

/// "nir/opt_load_store_vectorize: don't vectorize stores across demote". The last store before a
/// conditional discard moves after it, if the same buffer is written there.
fn store_sinks_past_discard(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let (header, _) = one_of(edit, at, &[Op::SelectionMerge]).and(edit.position(at))?;
    let merge = merge_after(edit, header, DISCARDS)?;
    let stored = |at| Some(edit.pointer_root(one_of(edit, at, &[Op::Store])?.id(0)?));
    let store = before(edit, at).into_iter().find(|&at| is_side_effect(edit, &edit[at]))?;
    let buffer = stored(store)?;
    require(edit.block(merge).insts().iter().any(|&later| stored(later) == Some(buffer)))?;
    let start = edit.block_start(merge);
    edit.move_inst(store, start);
    Some(())
}

/// "agx: Fix storing to varying arrays". A vertex shader's dynamic index is taken as zero.
fn dynamic_store_to_varying_array_goes_first(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let chain = one_of(edit, at, CHAINS)?;
    let (array, index) = (chain.id(0)?, chain.id(1)?);
    require(is_stage(edit, ExecutionModel::Vertex))?;
    require(is_varying(edit, array, StorageClass::Output) && int(edit, index).is_none())?;
    require(matches!(edit.type_kind(edit.pointee(array)?.1), TypeKind::Array { .. }))?;
    set_constant(edit, at, 1, 0)
}

/// "nir/gather_info: fix partial masking of compact I/O with location_frac!=0". With cull distances
/// in the same slot, every clip distance but the first is 1.
fn cull_distance_overwrites_clip_distance(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let store = one_of(edit, at, &[Op::Store])?;
    let (pointer, value) = (store.id(0)?, store.id(1)?);
    require(built_in_at(edit, pointer)? == BuiltIn::ClipDistance)?;
    require(writes_built_in(edit, BuiltIn::CullDistance))?;
    let (ty, one) = (edit.type_of(value)?, 1.0f32.to_bits().into());
    if edit.part_count(ty).is_some_and(|count| count > 1) {
        let (first, ones) = (extract(edit, at, value, 0)?, edit.constant_of(ty, &[one]));
        let value = insert(edit, at, first, ones, 0)?;
        return set_operand(edit, at, 1, value);
    }
    let index = edit.pointer_path(pointer).1.pop()?;
    require(edit.part_count(ty).is_none() && edit.constant_u32(index)? > 0)?;
    set_constant(edit, at, 1, one)
}

/// "nir: Don't update base in vectorize_loads()". Loads of `a[x + c]` and `a[y + c + 1]` are taken
/// for neighbours. The second reads the first's element, which is sure to be in bounds.
fn neighbouring_load_takes_wrong_base(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let loaded = |at| one_of(edit, at, &[Op::Load])?.id(0);
    let pointer = loaded(at).filter(|&pointer| is_buffer(edit, pointer))?;
    let second = element(edit, pointer)?;
    let wrong = before(edit, at).into_iter().filter_map(loaded).find(|&other| {
        element(edit, other).is_some_and(|first| {
            (first.root, &first.path, first.offset + 1)
                == (second.root, &second.path, second.offset)
                && !is_same(edit, first.base, second.base)
        })
    })?;
    set_operand(edit, at, 0, wrong)
}

/// "agx: Fix shader info with sample mask writes". With a depth output, all samples stay covered.
fn depth_export_drops_sample_mask(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let pointer = one_of(edit, at, &[Op::Store])?.id(0)?;
    require(built_in_at(edit, pointer)? == BuiltIn::SampleMask)?;
    require(writes_built_in(edit, BuiltIn::FragDepth))?;
    set_constant(edit, at, 1, u64::MAX)
}

/// "nir: fix gathering TCS cross invocation access with lowered IO". A read of another
/// invocation's output gives what this invocation wrote.
fn control_shader_reads_own_output(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let chain = one_of(edit, at, CHAINS)?;
    let (array, index) = (chain.id(0)?, source(edit, chain.id(1)?));
    require(is_stage(edit, ExecutionModel::TessellationControl))?;
    require(is_varying(edit, array, StorageClass::Output) && edit.is_global_variable(array))?;
    require(!edit.has_decoration(array, Decoration::Patch))?;
    let mut variables = edit.entry_points().next()?.interface.into_iter();
    let own = variables.find(|&id| edit.built_in(id) == Some(BuiltIn::InvocationId))?;
    require(!edit.def(index).is_some_and(|def| def.op == Op::Load && def.id(0) == Some(own)))?;
    let ty = edit.pointee(own)?.1;
    let own = edit.value(at, Op::Load, ty, [own]);
    set_operand(edit, at, 1, own)
}

/// "ac/nir/ngg: fix and simplify gs store output lower". Within a block, an output that is written
/// again after a vertex was emitted keeps its value.
fn second_vertex_keeps_first_output(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let pointer = one_of(edit, at, &[Op::Store])?.id(0)?;
    require(is_varying(edit, pointer, StorageClass::Output))?;
    let earlier = before(edit, at).into_iter().map(|at| &edit[at]);
    let mut earlier = earlier.skip_while(|inst| inst.op != Op::EmitVertex);
    let value = earlier.find(|inst| inst.op == Op::Store && inst.id(0) == Some(pointer))?.id(1)?;
    set_operand(edit, at, 1, value)
}

/// "nir/lower_task_shader: fix task payload corruption when shared memory workaround is enabled".
/// A mesh shader's dynamic index into the payload is taken as zero.
fn payload_index_is_lost(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let chain = one_of(edit, at, CHAINS)?;
    require(is_stage(edit, ExecutionModel::MeshEXT))?;
    require(class_of(edit, chain.id(0)?)? == StorageClass::TaskPayloadWorkgroupEXT)?;
    let dynamic = chain.ids().skip(1).position(|index| int(edit, index).is_none())?;
    set_constant(edit, at, dynamic + 1, 0)
}
