//! The graphics faults that tell whether tuning carries over. Do not read them while working on the
//! generator, or they no longer can. The comments are as in the tuning set.

use spvfuzz_ir::spirv::{ExecutionMode, ImageFormat};
use spvfuzz_ir::{Operand, Type, is_atomic};

use super::graphics::*;
use super::*;

rules! {
    |Known { a, b, .. }|

    // "ac/nir/ngg: fix nogs culling with nuw add". The sum is taken never to wrap, which breaks the
    // usual range check. x - 2 < 5 unsigned at 1: false, true.
    range_check_loses_lower_bound: (ULessThan (IAdd x a) b) if a.s < 0 && b.s > 0
        => (ULessThan x {b.s - a.s});

    @ narrow_signed_texel_is_stored_unsigned
    @ dynamic_level_of_deep_fetch_is_zero
    @ plain_2d_sample_loses_bias
    @ image_load_overtakes_store
    @ signed_image_extremum_is_unsigned
    @ query_asks_first_descriptor
    @ derivative_drops_modifier
    @ discard_in_loop_is_skipped
    @ narrow_input_repeats_low_half
    @ attribute_without_x_shifts_down
    @ conditional_constant_output_wins
    @ integer_colour_gets_nan_fixup
    @ descending_stores_swap_values
    @ select_on_sign_swaps_arms
    @ discard_drops_depth_export
    @ sample_sees_whole_pixel_coverage
    @ patch_index_is_clamped_to_output_size
    @ nested_end_of_strip_is_lost
    @ mesh_workgroup_id_has_only_x
}

/// The definition of a value, behind any copies.
fn origin(module: &Module, id: Id) -> Option<&Inst> {
    module.def(source(module, id))
}

fn has_mode(module: &Module, wanted: ExecutionMode) -> bool {
    let mut entries = module.entry_points();
    entries.any(|entry| module.execution_modes(entry.function).any(|(mode, _)| mode == wanted))
}

fn find_built_in(module: &Module, wanted: BuiltIn) -> Option<Id> {
    let mut variables = module.entry_points().flat_map(|entry| entry.interface);
    variables.find(|&id| module.built_in(id) == Some(wanted))
}

/// Whether an instruction is inside a selection or a loop of its function.
fn is_nested(module: &Module, at: InstRef) -> bool {
    module.block_of(at).is_some_and(|block| {
        // A header is inside its own construct, though it runs whichever way it then branches.
        let own = module.merge_inst(block).is_some() && !module.is_loop_header(block);
        module.cfg_of(block).constructs_around(block).count() > usize::from(own)
    })
}

/// "gallivm/nir: fix image store conversions". A store to a signed format of 8 or 16 bits clamps as
/// if the format were unsigned, so negative components become zero.
fn narrow_signed_texel_is_stored_unsigned(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    use ImageFormat::*;
    let write = one_of(edit, at, &[Op::ImageWrite])?;
    let format = edit.def(edit.type_of(write.id(0)?)?)?.literal(6)?;
    let maximum = match ImageFormat::from_u32(format)? {
        R8i | Rg8i | Rgba8i | R16i | Rg16i | Rgba16i => Glsl::SMax,
        R8Snorm | Rg8Snorm | Rgba8Snorm | R16Snorm | Rg16Snorm | Rgba16Snorm => Glsl::FMax,
        _ => return None,
    };
    let texel = write.id(2)?;
    let ty = edit.type_of(texel).filter(|&ty| edit.is_plain(ty))?;
    let zero = edit.constant_of(ty, &[]);
    let clamp = edit.glsl(maximum, ty, [texel, zero]);
    let clamped = edit.insert_value(at, clamp);
    set_operand(edit, at, 2, clamped)
}

/// "aco: fix determining if LOD is zero for nir_texop_txf/nir_texop_txs". A fetch with three
/// coordinates, from a 3D image or a 2D array, takes a level that is not a constant for zero.
fn dynamic_level_of_deep_fetch_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let fetch = one_of(edit, at, &[Op::ImageFetch])?;
    require(matches!(image_shape(edit, fetch.id(0)?)?, (Dim::Dim3D, _) | (Dim::Dim2D, true)))?;
    let level = image_operand(&fetch, ImageOperands::LOD)?;
    require(int(edit, source(edit, fetch.id(level)?)).is_none())?;
    set_constant(edit, at, level, 0)
}

/// "pan/bi: Don't use TEXS for tex operations with a src that's not lod or coord". A 2D image
/// without layers is sampled by a short instruction that has no room for a bias.
fn plain_2d_sample_loses_bias(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let sample = one_of(edit, at, &[Op::ImageSampleImplicitLod, Op::ImageSampleProjImplicitLod])?;
    require(image_shape(edit, sample.id(0)?)? == (Dim::Dim2D, false))?;
    set_constant(edit, at, image_operand(&sample, ImageOperands::BIAS)?, 0)
}

/// "pan/bi: Don't reorder image loads across stores". Within a block, a load from a storage image
/// happens before the last store to it, unless a barrier, a call or a demotion lies between them.
fn image_load_overtakes_store(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let variable = |at, op| {
        let load = origin(edit, one_of(edit, at, &[op])?.id(0)?)?;
        require(load.op == Op::Load)?;
        Some(edit.pointer_root(load.id(0)?))
    };
    let image = variable(at, Op::ImageRead)?;
    let fences =
        [Op::ControlBarrier, Op::MemoryBarrier, Op::FunctionCall, Op::DemoteToHelperInvocation];
    let store = before(edit, at)
        .into_iter()
        .take_while(|&at| !fences.contains(&edit[at].op))
        .find(|&at| variable(at, Op::ImageWrite) == Some(image))?;
    let next = edit.next(at)?;
    edit.move_inst(store, next);
    Some(())
}

/// "ir3: Don't use the format to get the image type". An atomic minimum or maximum on a signed
/// image compares without the sign.
fn signed_image_extremum_is_unsigned(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let atomic = one_of(edit, at, &[Op::AtomicSMin, Op::AtomicSMax])?;
    require(class_of(edit, atomic.id(0)?)? == StorageClass::Image)?;
    let unsigned = if atomic.op == Op::AtomicSMin { Op::AtomicUMin } else { Op::AtomicUMax };
    edit.modify(at, |atomic| atomic.op = unsigned);
    Some(())
}

/// "ir3: Fix txs with bindless". A query for the size or the levels of one of an array of images
/// answers for the first. Other uses of the image are right.
fn query_asks_first_descriptor(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let ops = [Op::ImageQuerySize, Op::ImageQuerySizeLod, Op::ImageQueryLevels];
    let image = one_of(edit, at, &ops)?.id(0)?;
    let mut load = origin(edit, image)?;
    while matches!(load.op, Op::Image | Op::SampledImage) {
        load = origin(edit, load.id(0)?)?;
    }
    require(load.op == Op::Load)?;
    let (pointer, loaded_type, image_type) = (load.id(0)?, load.ty?, edit.type_of(image)?);
    let (array, path) = edit.pointer_path(pointer);
    require(edit.is_descriptor_array(array) && path.len() == 1)?;
    require(edit.constant_u32(path[0]) != Some(0))?;
    let (pointer_type, zero) = (edit.type_of(pointer)?, edit.u32(0));
    let pointer = edit.value(at, Op::AccessChain, pointer_type, [array, zero]);
    let mut first = edit.value(at, Op::Load, loaded_type, [pointer]);
    if loaded_type != image_type {
        first = edit.value(at, Op::Image, image_type, [first]);
    }
    set_operand(edit, at, 0, first)
}

/// "aco: fix applying input modifiers to DPP8". The derivative of `-x` or `abs(x)` is that of `x`.
fn derivative_drops_modifier(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let operand = one_of(edit, at, DERIVATIVES)?.id(0)?;
    let (modifier, values) = operation(edit, origin(edit, operand)?);
    require(matches!(modifier, Operation::Core(Op::FNegate) | Operation::Glsl(Glsl::FAbs)))?;
    set_operand(edit, at, 0, *values.first()?)
}

/// "aco: don't do divergent break+discard". In a loop that has another way out, a branch to a block
/// that discards or demotes is never taken.
fn discard_in_loop_is_skipped(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let branch = one_of(edit, at, &[Op::BranchConditional])?;
    let block = edit.block_of(at)?;
    let merge = one_of(edit, edit.merge_inst(block)?, &[Op::SelectionMerge])?.id(0)?;
    let cfg = edit.cfg_of(block);
    let exit = edit[edit.merge_inst(cfg.loops_around(block).next()?.header)?].id(0)?;
    require(cfg.is_reachable(exit))?;
    let discards = |arm| {
        arm != merge && edit.block(arm).insts().iter().any(|&at| DISCARDS.contains(&edit[at].op))
    };
    let (if_true, if_false) = (discards(branch.id(1)?), discards(branch.id(2)?));
    require(if_true != if_false)?;
    set_constant(edit, at, 0, if_false.into())
}

/// "aco: fix vectorized 16-bit load_input/load_interpolated_input". Two components of a fragment
/// shader's 16-bit input share a word and both read its low half, so y gives x and w gives z.
fn narrow_input_repeats_low_half(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let inst = one_of(edit, at, &[Op::Load, Op::FConvert, Op::SConvert, Op::UConvert])?;
    require(is_stage(edit, ExecutionModel::Fragment))?;
    // A type that allows no arithmetic is changed only once it has been widened.
    let load = match inst.op {
        Op::Load => &inst,
        _ => edit.def(inst.id(0)?).filter(|def| def.ty.is_some_and(|ty| !edit.is_plain(ty)))?,
    };
    let pointer = load.id(0).filter(|_| load.op == Op::Load)?;
    require(is_varying(edit, pointer, StorageClass::Input) && width(edit, load.ty?) == 16)?;
    let count = edit.lanes(load.ty?).1;
    if count > 1 {
        return change_result(edit, at, |edit, next, vector, ty| {
            let shuffle = Inst::typed(Op::VectorShuffle, ty, [vector, vector]);
            Some(edit.insert_value(next, shuffle.with_literals((0..count).map(|lane| lane & !1))))
        });
    }
    let chain = edit.def_ref(pointer)?;
    let whole = edit.pointee(one_of(edit, chain, CHAINS)?.id(0)?)?.1;
    require(edit.lanes(whole).1 > 1)?;
    let lane = edit.constant_u32(edit[chain].id(1)?).filter(|lane| lane % 2 == 1)?;
    set_constant(edit, chain, 1, (lane - 1).into())
}

/// Each operand that picks a component of a vector variable, with that component. There is no
/// answer if the vector is used whole or with a dynamic index.
fn component_reads(module: &Module, variable: Id) -> Option<Vec<(InstRef, usize, u32)>> {
    let count = Some(module.lanes(module.pointee(variable)?.1).1).filter(|&count| count > 1)?;
    let mut reads = Vec::new();
    for access in module.operand_uses(variable).into_iter().map(|usage| usage.inst) {
        if let Some(chain) = one_of(module, access, CHAINS) {
            reads.push((access, 1, module.constant_u32(chain.id(1)?)?));
            continue;
        }
        let vector = one_of(module, access, &[Op::Load])?.result?;
        for usage in module.operand_uses(vector) {
            let user = one_of(module, usage.inst, &[Op::CompositeExtract, Op::VectorShuffle])?;
            // A shuffle numbers the components of its second vector after those of its first.
            let start = usage.operand as u32 * module.lanes(module.type_of(user.id(0)?)?).1;
            reads.extend((0..user.operands.len()).filter_map(|operand| {
                let lane = user.literal(operand)?.checked_sub(start)?;
                (lane < count).then_some((usage.inst, operand, lane))
            }));
        }
    }
    Some(reads)
}

/// "radv: Fix swizzled VS input loads when some components are unused". If the leading components
/// of a vertex attribute are never read, the others are taken from its start.
fn attribute_without_x_shifts_down(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let attribute = edit.pointer_root(one_of(edit, at, &[Op::Load])?.id(0)?);
    require(is_stage(edit, ExecutionModel::Vertex))?;
    require(is_varying(edit, attribute, StorageClass::Input))?;
    let reads = component_reads(edit, attribute)?;
    let unused = reads.iter().map(|&(_, _, lane)| lane).min().filter(|&first| first > 0)?;
    for (inst, operand, lane) in reads {
        match edit[inst].literal(operand) {
            Some(index) => edit.modify(inst, |inst| {
                inst.operands[operand] = Operand::Literal(index - unused);
            }),
            None => set_constant(edit, inst, operand, (lane - unused).into())?,
        }
    }
    Some(())
}

/// "ac/nir/nggc: Don't reuse uniform values from divergent control flow". A vertex shader's output
/// that is given a constant in some branch is taken to be that constant on every path.
fn conditional_constant_output_wins(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let store = one_of(edit, at, &[Op::Store])?;
    let output = store.id(0).filter(|&id| edit.is_global_variable(id))?;
    require(is_stage(edit, ExecutionModel::Vertex))?;
    require(is_varying(edit, output, StorageClass::Output))?;
    require(!edit.is_fixed_constant(store.id(1)?))?;
    let constant = edit.operand_uses(output).into_iter().find_map(|usage| {
        let value = one_of(edit, usage.inst, &[Op::Store])?.id(1)?;
        (edit.is_fixed_constant(value) && is_nested(edit, usage.inst)).then_some(value)
    })?;
    set_operand(edit, at, 1, constant)
}

/// "radv: only apply enable_mrt_output_nan_fixup for 32-bit float MRTs". A component of an integer
/// colour becomes zero if its bits are those of a NaN, as they are for small negative numbers.
fn integer_colour_gets_nan_fixup(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let store = one_of(edit, at, &[Op::Store])?;
    let (colour, ty) = (store.id(1)?, edit.type_of(store.id(1)?)?);
    require(is_stage(edit, ExecutionModel::Fragment))?;
    require(is_varying(edit, store.id(0)?, StorageClass::Output))?;
    require(matches!(edit.lane_kind(ty), TypeKind::Int { width: 32, .. }))?;
    let [zero, no_sign, infinity] =
        [0, 0x7fff_ffff, 0x7f80_0000].map(|bits| edit.constant_of(ty, &[bits]));
    let flags = Type::Bool.times(edit.lanes(ty).1);
    let flags = edit.type_id(&flags);
    let magnitude = edit.value(at, Op::BitwiseAnd, ty, [colour, no_sign]);
    let is_nan = edit.value(at, Op::UGreaterThan, flags, [magnitude, infinity]);
    let colour = edit.value(at, Op::Select, ty, [is_nan, zero, colour]);
    set_operand(edit, at, 1, colour)
}

/// "ir3: Fix vectorizer condition for SSBOs". A store to `a[x + c + 1]` and a following one to
/// `a[x + c]` are merged with their values in program order, so each lands in the other's place.
fn descending_stores_swap_values(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let second = one_of(edit, at, &[Op::Store])?;
    let low = element(edit, second.id(0).filter(|&to| is_buffer(edit, to))?)?;
    let earlier = before(edit, at).into_iter().find(|&at| {
        let inst = &edit[at];
        let is_access = matches!(inst.op, Op::Load | Op::Store) || is_atomic(inst.op);
        matches!(inst.op, Op::ControlBarrier | Op::FunctionCall | Op::DemoteToHelperInvocation)
            || (is_access && inst.id(0).is_some_and(|to| edit.pointer_root(to) == low.root))
    })?;
    let first = one_of(edit, earlier, &[Op::Store])?;
    let high = element(edit, first.id(0)?)?;
    require((&high.path, high.offset) == (&low.path, low.offset + 1))?;
    require(is_same(edit, high.base, low.base))?;
    set_operand(edit, at, 1, first.id(1)?)?;
    edit.move_inst(earlier, at);
    set_operand(edit, earlier, 1, second.id(1)?)
}

/// "nir_to_tgsi: Fix indices for CMP in nir_to_tgsi for nir_op_fcsel". `x < 0.0 ? y : z` on floats
/// becomes one instruction, which is given `y` and `z` in the wrong order.
fn select_on_sign_swaps_arms(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let select = one_of(edit, at, &[Op::Select])?;
    require(matches!(edit.lane_kind(select.ty?), TypeKind::Float { .. }))?;
    let comparison = origin(edit, select.id(0)?)?;
    let bound = match comparison.op {
        Op::FOrdLessThan => comparison.id(1)?,
        Op::FOrdGreaterThan => comparison.id(0)?,
        _ => return None,
    };
    require(float(edit, source(edit, bound))? == 0.0 && select.id(1) != select.id(2))?;
    edit.modify(at, |select| select.operands.swap(1, 2));
    Some(())
}

/// "radv: Fix depth-only-with-discard when epilogs are used". A shader that may discard keeps the
/// rasteriser's depth, whatever depth it writes.
fn discard_drops_depth_export(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    require(built_in_at(edit, one_of(edit, at, &[Op::Store])?.id(0)?)? == BuiltIn::FragDepth)?;
    require(all_code(edit).any(|inst| DISCARDS.contains(&inst.op)))?;
    let ty = edit.type_id(&Type::F32.times(4));
    let variable = find_built_in(edit, BuiltIn::FragCoord).unwrap_or_else(|| {
        let variable = edit.add_global_variable(StorageClass::Input, ty, None);
        edit.decorate(variable, Decoration::BuiltIn, &[BuiltIn::FragCoord as u32]);
        variable
    });
    let position = edit.value(at, Op::Load, ty, [variable]);
    edit.complete_interfaces();
    let depth = extract(edit, at, position, 2)?;
    set_operand(edit, at, 1, depth)
}

/// "lavapipe: more fixes for sample shading". In a shader that runs once for each sample, the input
/// mask has the bits of all four samples of a pixel, and not just that of its own.
fn sample_sees_whole_pixel_coverage(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let pointer = one_of(edit, at, &[Op::Load])?.id(0)?;
    require(class_of(edit, pointer)? == StorageClass::Input)?;
    require(built_in_at(edit, pointer)? == BuiltIn::SampleMask)?;
    require(edit.entry_points().next()?.interface.into_iter().any(|input| {
        matches!(edit.built_in(input), Some(BuiltIn::SampleId | BuiltIn::SamplePosition))
            || edit.has_decoration(input, Decoration::Sample)
    }))?;
    change_result(edit, at, |edit, _, _, ty| Some(edit.constant_of(ty, &[0xf])))
}

/// "intel/fs: fix per vertex input clamping". A control shader's index into the input patch is
/// clamped to the size of the output patch, which may be smaller.
fn patch_index_is_clamped_to_output_size(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let chain = one_of(edit, at, CHAINS)?;
    let (array, index) = (chain.id(0).filter(|&id| edit.is_global_variable(id))?, chain.id(1)?);
    require(is_stage(edit, ExecutionModel::TessellationControl))?;
    require(class_of(edit, array)? == StorageClass::Input)?;
    require(matches!(edit.type_kind(edit.pointee(array)?.1), TypeKind::Array { .. }))?;
    let (_, size) = edit
        .execution_modes(edit.entry_points().next()?.function)
        .find(|&(mode, _)| mode == ExecutionMode::OutputVertices)?;
    let last = size.first()?.word().checked_sub(1)?;
    // The clamp cannot change a small constant or the invocation's own number.
    require(edit.constant_u32(index).is_none_or(|index| index > last))?;
    let loaded = origin(edit, index).filter(|def| def.op == Op::Load).and_then(|load| load.id(0));
    require(loaded.and_then(|from| edit.built_in(from)) != Some(BuiltIn::InvocationId))?;
    let ty = edit.type_of(index).filter(|&ty| edit.is_plain(ty))?;
    let last = edit.constant_of(ty, &[last.into()]);
    let clamp = edit.glsl(Glsl::UMin, ty, [index, last]);
    let clamped = edit.insert_value(at, clamp);
    set_operand(edit, at, 1, clamped)
}

/// "draw: fix gs vertex stream counting". A geometry shader's strip does not end inside a branch or
/// a loop, so the vertices that follow are joined to it.
fn nested_end_of_strip_is_lost(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    one_of(edit, at, &[Op::EndPrimitive, Op::EndStreamPrimitive])?;
    require(is_nested(edit, at) && !has_mode(edit, ExecutionMode::OutputPoints))?;
    edit.remove(at);
    Some(())
}

/// "aco: Fix workgroup_id.y and .z for NV_mesh_shader". A task or mesh shader sees zero in both.
fn mesh_workgroup_id_has_only_x(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let load = one_of(edit, at, &[Op::Load])?;
    require(is_stage(edit, ExecutionModel::MeshEXT) || is_stage(edit, ExecutionModel::TaskEXT))?;
    require(built_in_at(edit, load.id(0)?)? == BuiltIn::WorkgroupId)?;
    if let Some(lane) = edit.pointer_path(load.id(0)?).1.pop() {
        require(edit.constant_u32(lane)? > 0)?;
        return zero_result(edit, at);
    }
    change_result(edit, at, |edit, next, id, ty| {
        let only_x = edit.constant_of(ty, &[1, 0, 0]);
        Some(edit.value(next, Op::IMul, ty, [id, only_x]))
    })
}
