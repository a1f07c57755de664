//! The graphics faults that the generator may be tuned against. Each comment quotes the title of
//! the fix in Mesa's release notes that suggested the fault, which is not a copy of that bug.

use super::graphics::*;
use super::*;

rules! {
    |Known { a, b, w, .. }|

    // "aco/wave32: fix comparison optimizations". Only the 32-bit pattern minds the signedness.
    // x < y ? x : y in 16 bits at 1, 65535: 1, 65535.
    selected_minimum_becomes_signed: (Select (ULessThan x y) x y) if w != 32 => [SMin x y];

    // "aco: fix combine_constant_comparison_ordering() NaN check with 16/64-bit". The two constants
    // are not compared. x < 2 ? 9 : x at 5: 5, 9.
    selected_constant_becomes_maximum: (Select (SLessThan x a) b x) if b.s > a.s => [SMax x b];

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
    @ layered_comparison_takes_layer_as_reference
    @ negative_texel_offset_loses_sign
    @ layer_of_1d_array_is_lost
    @ second_texture_shares_first_index
    @ derivative_reads_first_component
    @ atomic_rises_above_discard
    @ linear_input_gets_perspective
    @ write_mask_ignores_component
    @ last_column_of_input_repeats
    @ neighbouring_stores_merge_across_load
    @ sample_id_has_one_bit
    @ later_patch_input_is_zero
    @ triangle_inputs_change_places
    @ partial_mesh_output_goes_to_x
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

/// "zink: fix up sparse texture sampling for shadow samplers". The operand after the two
/// coordinates of a 2D array is the layer, not the reference value.
fn layered_comparison_takes_layer_as_reference(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let ops = [Op::ImageSampleDrefImplicitLod, Op::ImageSampleDrefExplicitLod, Op::ImageDrefGather];
    let sample = one_of(edit, at, &ops)?;
    require(image_shape(edit, sample.id(0)?)? == (Dim::Dim2D, true))?;
    require(edit.lanes(edit.type_of(sample.id(1)?)?).0 == edit.type_of(sample.id(2)?)?)?;
    let layer = extract(edit, at, sample.id(1)?, 2)?;
    set_operand(edit, at, 2, layer)
}

/// "nir: Don't assert on tg4 offset range". A negative offset in y keeps its three low bits.
fn negative_texel_offset_loses_sign(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let ops = [Op::ImageSampleImplicitLod, Op::ImageSampleExplicitLod, Op::ImageGather];
    let sample = one_of(edit, at, &ops)?;
    let operand = image_operand(&sample, ImageOperands::CONST_OFFSET)?;
    let (offset, ty) = (sample.id(operand)?, edit.type_of(sample.id(operand)?)?);
    let bits = edit.describe_constant(offset)?.bits.into_iter().cycle();
    let mut bits = Vec::from_iter(bits.take(edit.lanes(ty).1 as usize));
    *bits.get_mut(1).filter(|y| **y > 0x7f)? &= 7;
    let offset = edit.constant_of(ty, &bits);
    set_operand(edit, at, operand, offset)
}

/// "pan/bi: Fix 1D array indexing on Valhall". Fetches, loads and stores use layer 0.
fn layer_of_1d_array_is_lost(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let access = one_of(edit, at, &[Op::ImageFetch, Op::ImageRead, Op::ImageWrite])?;
    require(image_shape(edit, access.id(0)?)? == (Dim::Dim1D, true))?;
    let ty = edit.lanes(edit.type_of(access.id(1)?)?).0;
    let zero = edit.constant_of(ty, &[]);
    let coordinate = insert(edit, at, zero, access.id(1)?, 1)?;
    set_operand(edit, at, 1, coordinate)
}

/// "ac/llvm: fix mixing non-uniform/uniform sampler/texture descriptors". Within a block, a dynamic
/// index into an array of images is replaced by the one used before it.
fn second_texture_shares_first_index(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let chain = one_of(edit, at, CHAINS)?;
    let array = chain.id(0)?;
    require(class_of(edit, array)? == StorageClass::UniformConstant)?;
    require(int(edit, chain.id(1)?).is_none())?;
    let mut earlier = before(edit, at).into_iter().filter_map(|at| one_of(edit, at, CHAINS));
    let first = earlier.find(|first| first.id(0) == Some(array))?;
    let is_nonuniform = |id| edit.has_decoration(id, Decoration::NonUniform);
    require(is_nonuniform(chain.result?) || !is_nonuniform(first.result?))?;
    set_operand(edit, at, 1, first.id(1)?)
}

/// "intel/fs: Don't copy-propagate stride=0 sources into ddx/ddy". The derivative of a vector is
/// that of its first component.
fn derivative_reads_first_component(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let derivative = one_of(edit, at, DERIVATIVES)?;
    let (ty, vector) = (derivative.ty?, derivative.id(0)?);
    let lanes = vec![0; edit.part_count(ty)? as usize];
    let splat = Inst::typed(Op::VectorShuffle, ty, [vector, vector]).with_literals(lanes);
    let splat = edit.insert_value(at, splat);
    set_operand(edit, at, 0, splat)
}

/// "aco: don't enable store_global for helper invocations". If the first side effect after a
/// conditional discard is an atomic or an image store, it happens before the discard.
fn atomic_rises_above_discard(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let (header, _) = one_of(edit, at, &[Op::SelectionMerge]).and(edit.position(at))?;
    let merge = merge_after(edit, header, DISCARDS)?;
    let insts = edit.block(merge).insts().to_vec();
    let last = insts.iter().position(|&at| is_side_effect(edit, &edit[at]))?;
    require(edit[insts[last]].op != Op::Store && edit.phis(merge).next().is_none())?;
    insts[..=last].iter().for_each(|&inst| edit.move_inst(inst, at));
    Some(())
}

/// "intel/fs: fix dynamic interpolation mode selection". A shader with both kinds of input
/// interpolates all of them with perspective.
fn linear_input_gets_perspective(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let input = edit.pointer_root(one_of(edit, at, &[Op::Load])?.id(0)?);
    require(is_stage(edit, ExecutionModel::Fragment))?;
    let is_linear = |&user: &InstRef| {
        edit[user].op == Op::Decorate
            && edit[user].literal(1) == Some(Decoration::NoPerspective as u32)
    };
    let decoration = edit.uses(input).iter().copied().find(is_linear)?;
    require(edit.entry_points().next()?.interface.into_iter().any(|other| {
        let modes = [Decoration::Flat, Decoration::NoPerspective];
        is_varying(edit, other, StorageClass::Input)
            && !modes.iter().any(|&mode| edit.has_decoration(other, mode))
    }))?;
    edit.remove(decoration);
    Some(())
}

/// "pan/bi: Fix varying writemask handling". A vector output that does not start at component 0
/// loses its last component.
fn write_mask_ignores_component(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let store = one_of(edit, at, &[Op::Store])?;
    let (pointer, value) = (store.id(0)?, store.id(1)?);
    require(is_varying(edit, pointer, StorageClass::Output))?;
    require(edit.decoration_value(edit.pointer_root(pointer), Decoration::Component)? > 0)?;
    let (lane, count) = edit.lanes(edit.type_of(value)?);
    require(count > 1 && edit.is_plain(lane))?;
    let zero = edit.constant_of(lane, &[]);
    let value = insert(edit, at, zero, value, count - 1)?;
    set_operand(edit, at, 1, value)
}

/// "turnip: fix array/matrix varyings". A matrix with more columns than rows is given as many
/// locations as it has rows, so its last column reads the one before.
fn last_column_of_input_repeats(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let inst = edit[at].clone();
    require(inst.op == Op::Load || CHAINS.contains(&inst.op))?;
    require(is_varying(edit, inst.id(0)?, StorageClass::Input))?;
    let TypeKind::Matrix { column, count } = edit.type_kind(edit.pointee(inst.id(0)?)?.1) else {
        return None;
    };
    require(count > edit.lanes(column).1)?;
    if inst.op != Op::Load {
        require(edit.constant_u32(inst.id(1)?)? == count - 1)?;
        return set_constant(edit, at, 1, (count - 2).into());
    }
    change_result(edit, at, |edit, next, matrix, _| {
        let column = extract(edit, next, matrix, count - 2)?;
        insert(edit, next, column, matrix, count - 1)
    })
}

/// "nir/load_store_vectorize: assume CAN_REORDER ops don't alias with stores". A store to
/// `a[x + c]` moves down to that to `a[x + c + 1]`, past a load from the same array.
fn neighbouring_stores_merge_across_load(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let pointer = |at, op| one_of(edit, at, &[op])?.id(0);
    let second = element(edit, pointer(at, Op::Store)?)?;
    let is_shared = class_of(edit, second.root)? == StorageClass::Workgroup;
    require(is_shared || is_buffer(edit, second.root))?;
    let earlier = before(edit, at);
    let distance = earlier.iter().position(|&at| {
        pointer(at, Op::Store).and_then(|to| element(edit, to)).is_some_and(|first| {
            (first.root, &first.path, first.offset + 1)
                == (second.root, &second.path, second.offset)
                && is_same(edit, first.base, second.base)
        })
    })?;
    let between = &earlier[..distance];
    require(between.iter().all(|&at| edit[at].op != Op::ControlBarrier))?;
    let mut loads = between.iter().filter_map(|&at| pointer(at, Op::Load));
    require(loads.any(|from| edit.pointer_root(from) == second.root))?;
    edit.move_inst(earlier[distance], at);
    Some(())
}

/// "pan/bi: Fix gl_SampleID read". Samples 2 and 3 take themselves for 0 and 1.
fn sample_id_has_one_bit(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    require(built_in_at(edit, one_of(edit, at, &[Op::Load])?.id(0)?)? == BuiltIn::SampleId)?;
    change_result(edit, at, |edit, next, sample, ty| {
        let one = edit.constant_of(ty, &[1]);
        Some(edit.value(next, Op::BitwiseAnd, ty, [sample, one]))
    })
}

/// "nir: fix gathering patch IO usage with lowered IO". Only the first patch input is passed on.
fn later_patch_input_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let input = edit.pointer_root(one_of(edit, at, &[Op::Load])?.id(0)?);
    require(is_stage(edit, ExecutionModel::TessellationEvaluation))?;
    let location = |id| {
        require(edit.has_decoration(id, Decoration::Patch))?;
        edit.decoration_value(id, Decoration::Location)
    };
    let first = edit.entry_points().next()?.interface.into_iter().filter_map(location).min()?;
    require(location(input)? > first)?;
    zero_result(edit, at)
}

/// "ac/nir: add triangle_strip_adjacency_fix to gs input lower". With three or more input vertices,
/// a varying of vertex 2 is read from vertex 1.
fn triangle_inputs_change_places(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let chain = one_of(edit, at, CHAINS)?;
    let array = chain.id(0).filter(|&id| edit.is_global_variable(id))?;
    require(is_stage(edit, ExecutionModel::Geometry))?;
    require(is_varying(edit, array, StorageClass::Input) && edit.constant_u32(chain.id(1)?)? == 2)?;
    set_constant(edit, at, 1, 1)
}

/// "ac/nir: fix partial mesh shader output writes on GFX11". A store to one component of a vector
/// goes to its first.
fn partial_mesh_output_goes_to_x(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let chain = one_of(edit, at, CHAINS)?;
    require(is_stage(edit, ExecutionModel::MeshEXT))?;
    require(is_varying(edit, chain.id(0)?, StorageClass::Output))?;
    let last = chain.operands.len() - 1;
    let mut ty = edit.pointee(chain.id(0)?)?.1;
    for index in chain.ids().take(last).skip(1) {
        ty = edit.part_type(ty, edit.constant_u32(index).unwrap_or(0))?;
    }
    require(last > 0 && edit.lanes(ty).1 > 1 && edit.constant_u32(chain.id(last)?) != Some(0))?;
    set_constant(edit, at, last, 0)
}
