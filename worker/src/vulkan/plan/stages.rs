//! The rules between the stages of a draw, and the limits on their inputs and outputs.

use ash::vk::ShaderStageFlags as Flags;
use spirv::ExecutionMode as Mode;
use spvfuzz_job::reflect::Slot;
use spvfuzz_job::rules::TESSELLATION_MODES;
use spvfuzz_job::{Pipeline, ScalarType, Stage, Topology};

use super::graphics::slots;
use super::{Checked, StagePlan, Support, at_most, invalid, require};

pub(super) fn check_set(pipeline: &Pipeline, is_graphics: bool) -> Checked {
    use Stage::*;
    let mut stages: Vec<Stage> = pipeline.stages.iter().map(|stage| stage.stage).collect();
    stages.sort_by_key(|stage| stage.rank());
    // A recorded pipeline may draw only depth, with no fragment shader.
    let has_fragment = stages.pop_if(|last| is_graphics && *last == Fragment).is_some();
    match (&stages[..], is_graphics && (has_fragment || pipeline.recording.is_some())) {
        ([Compute], _) if !is_graphics => Ok(()),
        (
            [Vertex]
            | [Vertex, Geometry]
            | [Vertex, TessellationControl, TessellationEvaluation]
            | [Vertex, TessellationControl, TessellationEvaluation, Geometry]
            | [Mesh]
            | [Task, Mesh],
            true,
        ) => Ok(()),
        _ => Err(invalid!("it needs one compute shader, or all the stages of a draw")),
    }
}

/// `stages` are in the order in which they run.
pub(super) fn check_links(stages: &[StagePlan]) -> Checked {
    let kind = |slot: &Slot| (slot.scalar.bytes(), matches!(slot.scalar, ScalarType::Float(_)));
    for (before, after) in stages.iter().zip(stages.iter().skip(1)) {
        for input in slots(after.interface.inputs.iter().filter(|input| input.used)) {
            let outputs = || slots(&before.interface.outputs).filter(|it| kind(it) == kind(input));
            if !input.words().all(|word| outputs().any(|output| output.words().contains(&word))) {
                let (from, to, location) = (before.name(), after.name(), input.location);
                return Err(invalid!(
                    "no {from} output feeds the {to} input at location {location}"
                ));
            }
        }
        let ([_, given], [taken, _]) =
            (&before.interface.built_in_blocks, &after.interface.built_in_blocks);
        if after.stage != Flags::FRAGMENT
            && !given.is_empty()
            && !taken.is_empty()
            && given != taken
        {
            let (from, to) = (before.name(), after.name());
            return Err(invalid!("the {from} and {to} blocks of built-ins have different members"));
        }
        if before.stage == Flags::TESSELLATION_CONTROL {
            for group in TESSELLATION_MODES.into_iter().chain([&[Mode::OutputVertices][..]]) {
                let modes = before.modes.iter().chain(&after.modes);
                let mut given = modes.filter(|(mode, _)| group.contains(mode));
                // Isolines and points have no order of vertices.
                let is_needed = group[0] != Mode::VertexOrderCw
                    || output_of(&[before, after]) == Topology::TriangleList;
                if given.next().map_or(is_needed, |first| given.any(|other| other != first)) {
                    return Err(invalid!("the tessellation stages must agree on one of {group:?}"));
                }
            }
        }
    }
    Ok(())
}

/// What tessellation stages put out.
fn output_of(stages: &[&StagePlan]) -> Topology {
    match [Mode::PointMode, Mode::Isolines].map(|mode| stages.iter().any(|own| own.has(mode))) {
        [true, _] => Topology::PointList,
        [_, true] => Topology::LineList,
        _ => Topology::TriangleList,
    }
}

/// Follows the primitives of a draw through its stages. A draw of meshes has no `topology`.
pub(super) fn check_primitives(
    stages: &[StagePlan],
    topology: Option<Topology>,
    support: &Support,
) -> Checked {
    let find = |flag| stages.iter().find(|own| own.stage == flag);
    let tessellation = [Flags::TESSELLATION_CONTROL, Flags::TESSELLATION_EVALUATION];
    let tessellation = Vec::from_iter(tessellation.into_iter().filter_map(find));
    if topology.is_some() != find(Flags::VERTEX).is_some() {
        return Err(invalid!("a pipeline with a mesh shader draws meshes, and no other does"));
    }
    if (topology == Some(Topology::PatchList)) == tessellation.is_empty() {
        return Err(invalid!("a pipeline with tessellation draws patches, and no other does"));
    }
    let mut list = topology.map(Topology::list);
    if !tessellation.is_empty() {
        list = Some(output_of(&tessellation));
    }
    if list.and_then(Topology::vertices) > Some(3) {
        require(support, "geometryShader", "a topology with adjacency")?;
    }
    let last =
        stages.iter().rfind(|own| own.stage != Flags::FRAGMENT).expect("the stages were checked");
    let mut has_points = list == Some(Topology::PointList);
    if last.stage == Flags::GEOMETRY && last.topology() != list {
        return Err(invalid!("the geometry shader takes other primitives than it is given"));
    } else if last.stage == Flags::GEOMETRY || last.stage == Flags::MESH_EXT {
        has_points = last.has(Mode::OutputPoints);
    }
    match has_points && !last.writes_point_size {
        true => require(support, "maintenance5", "a point with no size"),
        false => Ok(()),
    }
}

pub(super) fn check_limits(stage: Stage, own: &StagePlan, support: &Support) -> Checked {
    let (limits, mesh) = (&support.limits, &support.mesh_limits);
    let (most_in, most_out) = match stage {
        Stage::Vertex => {
            (limits.max_vertex_input_attributes * 4, limits.max_vertex_output_components)
        }
        Stage::TessellationControl => (
            limits.max_tessellation_control_per_vertex_input_components,
            limits.max_tessellation_control_per_vertex_output_components,
        ),
        Stage::TessellationEvaluation => (
            limits.max_tessellation_evaluation_input_components,
            limits.max_tessellation_evaluation_output_components,
        ),
        Stage::Geometry => {
            (limits.max_geometry_input_components, limits.max_geometry_output_components)
        }
        Stage::Fragment => {
            (limits.max_fragment_input_components, limits.max_fragment_output_attachments * 4)
        }
        Stage::Mesh => (0, mesh.max_mesh_output_components),
        _ => (0, 0),
    };
    match stage {
        Stage::Task => require(support, "taskShader", "this stage")?,
        Stage::Mesh => require(support, "meshShader", "this stage")?,
        _ => {}
    }
    let (inputs, outputs) = (&own.interface.inputs, &own.interface.outputs);
    let end = |varyings| slots(varyings).map(Slot::end_location).max().unwrap_or(0);
    at_most(end(inputs), most_in / 4, "input locations")?;
    at_most(end(outputs), most_out / 4, "output locations")?;
    // The position and the point size count too.
    let components = 5 + slots(outputs).map(|slot| slot.words().count() as u64).sum::<u64>();
    for &(mode, count) in &own.modes {
        let total = |most: u32| at_most(u64::from(count) * components, most, "output components");
        let most = match (stage, mode) {
            (Stage::Geometry, Mode::OutputVertices) => {
                total(limits.max_geometry_total_output_components)?;
                limits.max_geometry_output_vertices
            }
            (Stage::Geometry, Mode::Invocations) => limits.max_geometry_shader_invocations,
            (Stage::Mesh, Mode::OutputVertices | Mode::OutputPrimitivesEXT) => {
                let bytes = u64::from(count) * u64::from(end(outputs) + 2) * 16;
                at_most(bytes, mesh.max_mesh_output_memory_size, "bytes of outputs")?;
                match mode {
                    Mode::OutputVertices => mesh.max_mesh_output_vertices,
                    _ => mesh.max_mesh_output_primitives,
                }
            }
            (Stage::TessellationControl, Mode::OutputVertices) => {
                total(limits.max_tessellation_control_total_output_components)?;
                limits.max_tessellation_patch_size
            }
            (Stage::TessellationEvaluation, Mode::OutputVertices) => {
                limits.max_tessellation_patch_size
            }
            _ => continue,
        };
        at_most(count, most, &format!("for {mode:?}"))?;
    }
    Ok(())
}
