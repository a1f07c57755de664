//! The graphics faults that tell whether tuning carries over. Do not read them while working on the
//! generator, or they no longer can. The comments are as in the tuning set.

use spvfuzz_ir::Type;
use spvfuzz_ir::spirv::{ExecutionMode, ImageFormat};

use super::graphics::*;
use super::*;

rules! {
    |Known { a, .. }|

    // "aco: fix combine_inverse_comparison()". That all bits of a mask are set is taken for the
    // inverse of none being set, which holds only for one bit. (x & 6) == 6 at 2: false, true.
    all_bits_set_becomes_any_bit_set: (IEqual (BitwiseAnd x a) a) if a.u.count_ones() > 1
        => (ULessThan {0} (BitwiseAnd x a));

    @ explicit_level_rounds_layer_twice
    @ two_channel_store_loses_green
    @ texel_buffer_size_is_scaled_down
    @ integer_gather_repeats_row
    @ image_atomic_loses_third_coordinate
    @ constant_index_beside_dynamic_is_zero
    @ derivative_sinks_into_branch
    @ write_in_discarding_block_is_lost
    @ member_after_wide_member_is_zero
    @ packed_flat_input_starts_at_x
    @ duplicate_output_repeats_x
    @ colour_after_gap_is_zero
    @ third_neighbouring_load_repeats_first
    @ inner_select_with_shared_arm_is_dropped
    @ stencil_without_depth_is_zero
    @ dynamic_interpolation_sample_is_zero
    @ later_computed_tessellation_level_is_one
    @ fourth_vertex_of_strip_is_lost
    @ early_primitive_output_is_zero
}

fn interface(module: &Module) -> impl Iterator<Item = Id> {
    module.entry_points().flat_map(|entry| entry.interface)
}

fn location(module: &Module, variable: Id) -> Option<u32> {
    module.decoration_value(variable, Decoration::Location)
}

/// Inserts a vector of the same type, made of the given components of `vector`.
fn swizzle(edit: &mut Editor<'_>, at: InstRef, vector: Id, lanes: Vec<u32>) -> Option<Id> {
    let shuffle = Inst::typed(Op::VectorShuffle, edit.type_of(vector)?, [vector, vector]);
    Some(edit.insert_value(at, shuffle.with_literals(lanes)))
}

/// How many selections and loops decide whether an instruction runs, within its function.
fn nesting(module: &Module, at: InstRef) -> Option<usize> {
    let block = module.block_of(at)?;
    // The header of a selection runs whichever way it then branches.
    let own = module.merge_inst(block).is_some() && !module.is_loop_header(block);
    module.cfg_of(block).constructs_around(block).count().checked_sub(own.into())
}

/// "spirv: Don't add 0.5 to array indicies for OpImageSampleExplicitLod". A sample from an array at
/// an explicit level adds a half to the layer, which the sampler then rounds again.
fn explicit_level_rounds_layer_twice(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let sample = one_of(edit, at, &[Op::ImageSampleExplicitLod])?;
    image_operand(&sample, ImageOperands::LOD)?;
    let lane = match image_shape(edit, sample.id(0)?)? {
        (Dim::Dim1D, true) => 1,
        (Dim::Dim2D, true) => 2,
        (Dim::DimCube, true) => 3,
        _ => return None,
    };
    let coordinate = sample.id(1)?;
    let ty = edit.lanes(edit.type_of(coordinate)?).0;
    require(edit.type_kind(ty) == TypeKind::Float { width: 32 })?;
    let half = edit.constant_of(ty, &[0.5f32.to_bits().into()]);
    let layer = extract(edit, at, coordinate, lane)?;
    let layer = edit.value(at, Op::FAdd, ty, [layer, half]);
    let coordinate = insert(edit, at, layer, coordinate, lane)?;
    set_operand(edit, at, 1, coordinate)
}

/// "ac/llvm: fix invalid IR if image stores are shrinked using the format". A store to a format of
/// two channels is cut down to one, and the second channel becomes zero.
fn two_channel_store_loses_green(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    use ImageFormat::*;
    let write = one_of(edit, at, &[Op::ImageWrite])?;
    let format = ImageFormat::from_u32(edit.def(edit.type_of(write.id(0)?)?)?.literal(6)?)?;
    let floats = [Rg32f, Rg16f, Rg16, Rg8, Rg16Snorm, Rg8Snorm];
    let integers = [Rg32i, Rg16i, Rg8i, Rg32ui, Rg16ui, Rg8ui];
    require(floats.contains(&format) || integers.contains(&format))?;
    let (lane, count) = edit.lanes(edit.type_of(write.id(2)?)?);
    require(count > 1 && edit.is_plain(lane))?;
    let zero = edit.constant_of(lane, &[]);
    let texel = insert(edit, at, zero, write.id(2)?, 1)?;
    set_operand(edit, at, 2, texel)
}

/// "aco: fix imageSize()/textureSize() with large buffers on GFX8". The size of a texel buffer is
/// taken to be in bytes, so it is divided by four and rounded up.
fn texel_buffer_size_is_scaled_down(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let query = one_of(edit, at, &[Op::ImageQuerySize])?;
    require(image_shape(edit, query.id(0)?)?.0 == Dim::DimBuffer)?;
    change_result(edit, at, |edit, next, size, ty| {
        let [three, two] = [3, 2].map(|number| edit.constant_of(ty, &[number]));
        let padded = edit.value(next, Op::IAdd, ty, [size, three]);
        Some(edit.value(next, Op::ShiftRightLogical, ty, [padded, two]))
    })
}

/// "aco: fix integer tg4 workaround with unnormalized coordinates". A gather from a 2D image of
/// integers, with or without layers, reads the first of its two rows twice.
fn integer_gather_repeats_row(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let gather = one_of(edit, at, &[Op::ImageGather])?;
    require(image_shape(edit, gather.id(0)?)?.0 == Dim::Dim2D)?;
    require(matches!(edit.lane_kind(gather.ty?), TypeKind::Int { .. }))?;
    change_result(edit, at, |edit, next, texels, _| swizzle(edit, next, texels, vec![3, 2, 2, 3]))
}

/// "ac/nir: fix CDNA image lowering for array textures". The address of an atomic is computed from
/// two coordinates, so it goes to the first layer, face or slice.
fn image_atomic_loses_third_coordinate(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let coordinate = one_of(edit, at, &[Op::ImageTexelPointer])?.id(1)?;
    let (lane, count) = edit.lanes(edit.type_of(coordinate)?);
    require(count == 3)?;
    let zero = edit.constant_of(lane, &[]);
    let coordinate = insert(edit, at, zero, coordinate, 2)?;
    set_operand(edit, at, 1, coordinate)
}

/// "lavapipe: fix shader indexing of sampler arrays with const array index". If an array of images
/// or samplers has a dynamic index anywhere, its constant indices are taken as zero.
fn constant_index_beside_dynamic_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let chain = one_of(edit, at, CHAINS)?;
    let array = chain.id(0)?;
    require(class_of(edit, array)? == StorageClass::UniformConstant)?;
    require(int(edit, source(edit, chain.id(1)?))?.u > 0)?;
    let mut indices =
        edit.operand_uses(array).into_iter().filter_map(|it| one_of(edit, it.inst, CHAINS)?.id(1));
    require(indices.any(|index| int(edit, source(edit, index)).is_none()))?;
    set_constant(edit, at, 1, 0)
}

/// "nir/opt_sink: Do not move derivatives". A derivative that is used only inside later branches or
/// loops moves into them, where the neighbouring fragments may be missing, and gives zero.
fn derivative_sinks_into_branch(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let widths = [Op::Fwidth, Op::FwidthFine, Op::FwidthCoarse];
    let result = one_of(edit, at, DERIVATIVES).or_else(|| one_of(edit, at, &widths))?.result?;
    let users_of = |id| Vec::from_iter(edit.operand_uses(id).into_iter().map(|usage| usage.inst));
    let mut users = users_of(result);
    // Unoptimised code keeps the value in a local variable until it is used.
    if let [only] = users[..] {
        let target = one_of(edit, only, &[Op::Store]).and_then(|store| store.id(0));
        let is_local =
            |&id: &Id| edit.op_of(id) == Some(Op::Variable) && !edit.is_global_variable(id);
        if let Some(variable) = target.filter(is_local) {
            users = users_of(variable);
            users.retain(|&user| user != only);
        }
    }
    let depth = nesting(edit, at)?;
    require(!users.is_empty() && users.iter().all(|&user| nesting(edit, user) > Some(depth)))?;
    zero_result(edit, at)
}

/// "ir3: Fix bug with shaders that only exit via discard". A write to a buffer or an image is taken
/// for dead code if its block goes on to discard. An atomic stays if its result is used.
fn write_in_discarding_block_is_lost(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    require(is_side_effect(edit, &edit[at]))?;
    require(edit[at].result.is_none_or(|result| edit.operand_uses(result).is_empty()))?;
    let (block, index) = edit.position(at)?;
    let rest = &edit.block(block).insts()[index..];
    require(rest.iter().any(|&later| DISCARDS.contains(&edit[later].op)))?;
    edit.remove(at);
    Some(())
}

/// Whether a type is a struct in which a matrix, or an array of several elements, comes just before
/// the given member.
fn follows_wide_member(module: &Module, ty: Id, member: u32) -> bool {
    let previous = member.checked_sub(1).and_then(|index| module.members(ty).nth(index as usize));
    previous.is_some_and(|previous| {
        matches!(module.type_kind(previous), TypeKind::Matrix { .. } | TypeKind::Array { .. })
            && module.part_count(previous) > Some(1)
    })
}

/// "nir: fix deref offset builder". In a fragment shader's input struct or block, an array or a
/// matrix counts as one location. The member after it is not found, and reads as zero.
fn member_after_wide_member_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let (input, path) = edit.pointer_path(one_of(edit, at, &[Op::Load])?.id(0)?);
    let (class, mut ty) = edit.pointee(input)?;
    require(is_stage(edit, ExecutionModel::Fragment) && class == StorageClass::Input)?;
    for index in path {
        let member = edit.constant_u32(index).unwrap_or(0);
        if follows_wide_member(edit, ty, member) {
            return zero_result(edit, at);
        }
        ty = edit.part_type(ty, member)?;
    }
    let member = (0..edit.part_count(ty)?).find(|&member| follows_wide_member(edit, ty, member))?;
    change_result(edit, at, |edit, next, whole, ty| {
        let member_type = edit.part_type(ty, member)?;
        let zero = edit.constant_of(member_type, &[]);
        insert(edit, next, zero, whole, member)
    })
}

/// "nir: Fix flat new_var assignment in create_new_io_vars()". Flat inputs that share a location
/// are merged, and the first component of each later one is read from the start of the location.
fn packed_flat_input_starts_at_x(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let load = one_of(edit, at, &[Op::Load])?;
    let (input, path) = edit.pointer_path(load.id(0)?);
    require(is_stage(edit, ExecutionModel::Fragment))?;
    require(path.iter().all(|&index| edit.constant_u32(index) == Some(0)))?;
    let lane = edit.lanes(load.ty?).0;
    require(edit.part_count(lane).is_none())?;
    let slot = |id| {
        require(is_varying(edit, id, StorageClass::Input))?;
        require(edit.has_decoration(id, Decoration::Flat))?;
        require(edit.lanes(edit.pointee(id)?.1).0 == lane)?;
        Some((location(edit, id)?, edit.decoration_value(id, Decoration::Component).unwrap_or(0)))
    };
    let (shared, _) = slot(input).filter(|&(_, component)| component > 0)?;
    let first = interface(edit).find(|&other| slot(other) == Some((shared, 0)))?;
    let first_type = edit.pointee(first)?.1;
    change_result(edit, at, |edit, next, value, ty| {
        let mut x = edit.value(next, Op::Load, first_type, [first]);
        if first_type != lane {
            x = extract(edit, next, x, 0)?;
        }
        if ty == lane { Some(x) } else { insert(edit, next, x, value, 0) }
    })
}

/// "ac/nir: Fix match_mask to work correctly for VS outputs". Of two vertex shader outputs that are
/// given one vector within a block, the second is served by the first, but only by its x.
fn duplicate_output_repeats_x(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    require(is_stage(edit, ExecutionModel::Vertex))?;
    let exported = |at| {
        let store = one_of(edit, at, &[Op::Store])?;
        require(is_varying(edit, store.id(0)?, StorageClass::Output))?;
        Some((edit.pointer_root(store.id(0)?), store.id(1)?))
    };
    let (output, value) = exported(at)?;
    let count = edit.lanes(edit.type_of(value).filter(|&ty| edit.is_plain(ty))?).1;
    let mut earlier = before(edit, at).into_iter().filter_map(exported);
    require(count > 1)?;
    require(earlier.any(|(other, first)| other != output && is_same(edit, first, value)))?;
    let splat = swizzle(edit, at, value, vec![0; count as usize])?;
    set_operand(edit, at, 1, splat)
}

/// "radv: fix hw remapping of MRT holes with color attachments without export". A colour output is
/// zero if the shader writes none at the location just below it.
fn colour_after_gap_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let output = edit.pointer_root(one_of(edit, at, &[Op::Store])?.id(0)?);
    require(is_stage(edit, ExecutionModel::Fragment))?;
    let locations = |id| {
        require(is_varying(edit, id, StorageClass::Output) && !edit.operand_uses(id).is_empty())?;
        let (first, ty) = (location(edit, id)?, edit.pointee(id)?.1);
        let is_array = matches!(edit.type_kind(ty), TypeKind::Array { .. });
        Some(first..first + if is_array { edit.part_count(ty)? } else { 1 })
    };
    let below = locations(output)?.start.checked_sub(1)?;
    require(!interface(edit).filter_map(locations).any(|taken| taken.contains(&below)))?;
    set_constant(edit, at, 1, 0)
}

/// "aco: do not select 96-bit/128-bit variants for ds_read/ds_write on". Within a block, loads of
/// `a[x + c]`, `a[x + c + 1]` and then `a[x + c + 2]` become one, which wraps after two elements.
fn third_neighbouring_load_repeats_first(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let loaded = |at| one_of(edit, at, &[Op::Load])?.id(0);
    let third = element(edit, loaded(at)?)?;
    let is_shared = class_of(edit, third.root)? == StorageClass::Workgroup;
    require(is_shared || is_buffer(edit, third.root))?;
    let neighbour = |distance: i128| {
        before(edit, at).into_iter().filter_map(loaded).find(|&pointer| {
            element(edit, pointer).is_some_and(|other| {
                (other.root, &other.path, other.offset + distance)
                    == (third.root, &third.path, third.offset)
                    && is_same(edit, other.base, third.base)
            })
        })
    };
    let first = neighbour(1).and(neighbour(2))?;
    set_operand(edit, at, 0, first)
}

/// "nir/opt_undef: Don't rewrite a bcsel to mov". Both `p ? (q ? x : y) : y` and
/// `p ? x : (q ? x : y)` become `p ? x : y`, and `q` is never merged into the condition.
fn inner_select_with_shared_arm_is_dropped(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let outer = one_of(edit, at, &[Op::Select])?;
    let (arm, value) = [(1, 2), (2, 1)].into_iter().find_map(|(arm, other)| {
        let inner = edit.def(source(edit, outer.id(arm)?))?;
        require(inner.op == Op::Select && inner.ty == outer.ty)?;
        require(!is_same(edit, inner.id(0)?, outer.id(0)?))?;
        require(is_same(edit, source(edit, inner.id(other)?), source(edit, outer.id(other)?)))?;
        Some((arm, inner.id(arm)?))
    })?;
    set_operand(edit, at, arm, value)
}

/// "aco: fix a hardware bug for MRTZ exports on GFX6". The stencil reference is exported together
/// with the depth, and is zero if the shader writes no depth.
fn stencil_without_depth_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let pointer = one_of(edit, at, &[Op::Store])?.id(0)?;
    require(built_in_at(edit, pointer)? == BuiltIn::FragStencilRefEXT)?;
    require(!writes_built_in(edit, BuiltIn::FragDepth))?;
    set_constant(edit, at, 1, 0)
}

/// "aco: fix incorrect address calculation for load_barycentric_at_sample". An input that is
/// interpolated at a sample whose number is not a constant uses the position of sample 0.
fn dynamic_interpolation_sample_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    require(edit.glsl_op(&edit[at])? == Glsl::InterpolateAtSample)?;
    require(int(edit, source(edit, edit[at].id(3)?)).is_none())?;
    set_constant(edit, at, 3, 0)
}

/// "gallivm/nir: fixup compact TCS variable storage". A control shader's store of a computed value
/// to any tessellation level but the first of its array misses, and leaves that level at 1.
fn later_computed_tessellation_level_is_one(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let store = one_of(edit, at, &[Op::Store])?;
    let (pointer, value) = (store.id(0)?, store.id(1)?);
    let levels = [BuiltIn::TessLevelOuter, BuiltIn::TessLevelInner];
    require(levels.contains(&built_in_at(edit, pointer)?) && !edit.is_fixed_constant(value))?;
    let (ty, one) = (edit.type_of(value)?, 1.0f32.to_bits().into());
    let ones = edit.constant_of(ty, &[one]);
    if edit.part_count(ty).is_some() {
        let first = extract(edit, at, value, 0)?;
        let levels = insert(edit, at, first, ones, 0)?;
        return set_operand(edit, at, 1, levels);
    }
    let index = edit.pointer_path(pointer).1.pop()?;
    if let Some(index) = edit.constant_u32(index) {
        require(index > 0)?;
        return set_operand(edit, at, 1, ones);
    }
    let (index_type, flag) = (edit.type_of(index)?, edit.type_id(&Type::Bool));
    let zero = edit.constant_of(index_type, &[]);
    let is_first = edit.value(at, Op::IEqual, flag, [index, zero]);
    let level = edit.value(at, Op::Select, ty, [is_first, value, ones]);
    set_operand(edit, at, 1, level)
}

/// "ac/nir/ngg: fix gs culling vertex liveness check for odd vertices". A strip of triangles loses
/// each vertex that is sure to follow three others, so only its first triangle is drawn.
fn fourth_vertex_of_strip_is_lost(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let emits = [Op::EmitVertex, Op::EmitStreamVertex];
    one_of(edit, at, &emits)?;
    let (entry, wanted) =
        (edit.entry_points().next()?.function, ExecutionMode::OutputTriangleStrip);
    require(edit.execution_modes(entry).any(|(mode, _)| mode == wanted))?;
    let block = edit.block_of(at)?;
    let cfg = edit.cfg_of(block);
    let above = std::iter::successors(Some(block), |&block| cfg.immediate_dominator(block));
    let above = above.skip(1).flat_map(|block| edit.block(block).insts().iter().rev().copied());
    let earlier = before(edit, at).into_iter().chain(above).map(|at| edit[at].op);
    let strip = earlier.take_while(|op| !matches!(op, Op::EndPrimitive | Op::EndStreamPrimitive));
    require(strip.filter(|op| emits.contains(op)).count() >= 3)?;
    edit.remove(at);
    Some(())
}

/// "nir: Fix sorting per-primitive outputs". A mesh shader's per-primitive outputs are taken to
/// come last, so one whose location is below that of a per-vertex output is zero.
fn early_primitive_output_is_zero(edit: &mut Editor<'_>, at: InstRef) -> Option<()> {
    let output = edit.pointer_root(one_of(edit, at, &[Op::Store])?.id(0)?);
    require(is_stage(edit, ExecutionModel::MeshEXT))?;
    let slot = |id, per_primitive| {
        require(is_varying(edit, id, StorageClass::Output))?;
        // A block has the decoration on its members.
        let element = edit.part_type(edit.pointee(id)?.1, 0)?;
        let is_marked = edit.has_decoration(id, Decoration::PerPrimitiveEXT)
            || edit.member_has_decoration(element, 0, Decoration::PerPrimitiveEXT);
        location(edit, id).filter(|_| is_marked == per_primitive)
    };
    let own = slot(output, true)?;
    require(interface(edit).any(|other| slot(other, false) > Some(own)))?;
    set_constant(edit, at, 1, 0)
}
