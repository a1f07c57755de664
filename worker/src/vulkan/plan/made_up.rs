//! A pipeline that is only compiled. What was not recorded with it follows from its modules.

use ash::vk;
use spvfuzz_job::reflect::Resource;
use spvfuzz_job::{
    DataType, DescriptorKind, Job, Pipeline, PipelineStage, RecordedDraw, ScalarType, Stage,
    Topology, VertexInput, synth,
};

use super::bindings::{at, check_counts, descriptor_type};
use super::graphics::{interface, place, slots};
use super::stages::{check_links, check_primitives, check_set};
use super::{Assembly, BindingPlan, Bound, Checked, Form, GraphicsPlan, PipelinePlan, StagePlan};
use super::{Support, View, at_most, recorded, shader, unsupported};
use crate::vulkan::support::vk_format;

/// For an array of descriptors whose length the module leaves open.
const OPEN_LENGTH: u32 = 4;
const EXTENT: u16 = 16;

pub(super) fn plan(pipeline: &Pipeline, job: &Job, support: &Support) -> Checked<PipelinePlan> {
    let (recording, mut stages) = (pipeline.recording.as_ref(), Vec::new());
    for stage in &pipeline.stages {
        let words = &job.shaders[stage.shader].words;
        let module = shader::read(words, true, support)?;
        stages.push(StagePlan::new(stage, &module, words, support)?);
        let others = if recording.is_some() {
            Some(Vec::new())
        } else {
            synth::other_stages(&module, stage)
        };
        for (own, words) in
            others.ok_or_else(|| unsupported!("no stage can be made up to fit its types"))?
        {
            let other = shader::read(&words, true, support)?;
            stages.push(StagePlan::new(
                &PipelineStage::new(own, 0),
                &other,
                &words.into(),
                support,
            )?);
        }
    }
    stages.sort_by_key(|own| (own.stage == vk::ShaderStageFlags::FRAGMENT, own.stage));
    let is_graphics = pipeline
        .stages
        .iter()
        .any(|own| own.stage != Stage::Compute && !own.stage.is_ray_tracing());
    let draw = recording.and_then(|own| own.draw.as_ref());
    if recording.is_some() {
        check_set(pipeline, is_graphics)?;
        check_links(&stages).map_err(|why| unsupported!("{why}"))?;
    }
    let mut graphics = is_graphics.then(|| graphics(&stages, draw, support)).transpose()?;
    if let Some((plan, draw)) = graphics.as_mut().zip(draw) {
        recorded::merge_state(plan, draw, &stages, support)?;
    }
    let mut resources =
        Vec::from_iter(stages.iter().flat_map(|own| own.interface.resources.clone()));
    resources.sort_by_key(|own| (own.set, own.binding));
    let mut bindings = bindings(&resources)?;
    recorded::merge_layout(&mut bindings, recording.map_or(&[], |own| &own.layout), &stages);
    check_counts(&bindings, graphics.as_ref().map_or(0, |own| own.color.len()), &support.limits)?;
    let used =
        stages.iter().filter_map(|own| own.interface.push_constants).map(|own| own.size.max(1));
    let pushed = used.fold(recording.map_or(0, |own| own.push_constant_bytes.into()), u64::max);
    at_most(pushed, support.limits.max_push_constants_size, "bytes of push constants")?;
    let push_constants = (pushed > 0).then(|| (0, (pushed as u32).next_multiple_of(4)));
    Ok(PipelinePlan {
        is_made_up: true,
        stages,
        bindings,
        push_constants,
        graphics,
        ..PipelinePlan::default()
    })
}

fn bindings(resources: &[Resource]) -> Checked<Vec<BindingPlan>> {
    let binding = |users: &[Resource]| {
        let Resource { set, binding, kind, .. } = users[0];
        let fits = |&kind: &DescriptorKind| users.iter().all(|user| user.accepts(kind));
        let kind = [kind, DescriptorKind::CombinedImageSampler].into_iter().find(fits);
        let kind = kind.ok_or_else(|| at(set, binding)(unsupported!("it is of several kinds")))?;
        let count = users.iter().map(|user| user.count.unwrap_or(OPEN_LENGTH)).fold(1, u32::max);
        at_most(count, 1_u32 << 20, "descriptors in one array")?;
        let descriptors = vec![Bound::Image { view: None, sampler: None }; count as usize];
        let ty = descriptor_type(kind);
        Ok(BindingPlan { set, binding, ty, descriptors, dynamic_offsets: Vec::new(), stages: None })
    };
    resources.chunk_by(|a, b| (a.set, a.binding) == (b.set, b.binding)).map(binding).collect()
}

fn graphics(
    stages: &[StagePlan],
    draw: Option<&RecordedDraw>,
    support: &Support,
) -> Checked<GraphicsPlan> {
    if !support.can_draw {
        return Err(unsupported!("the device has no graphics queue"));
    }
    let side = f32::from(EXTENT);
    let mut plan = GraphicsPlan {
        extent: vk::Extent2D { width: EXTENT.into(), height: EXTENT.into() },
        viewport: vk::Viewport { width: side, height: side, max_depth: 1.0, ..Default::default() },
        samples: 1,
        ..GraphicsPlan::default()
    };
    let topology = match (draw.and_then(|own| own.topology), stages.get(1).map(|own| own.stage)) {
        (Some(recorded), _) => recorded,
        (_, Some(vk::ShaderStageFlags::TESSELLATION_CONTROL)) => Topology::PatchList,
        (_, Some(vk::ShaderStageFlags::GEOMETRY)) => {
            stages[1].topology().unwrap_or(Topology::TriangleList)
        }
        _ => Topology::TriangleList,
    };
    let topology = (stages[0].stage == vk::ShaderStageFlags::VERTEX).then_some(topology);
    check_primitives(stages, topology, support)?;
    plan.assemblies = vec![Assembly { topology, generated: false }];
    for slot in
        interface(stages, vk::ShaderStageFlags::VERTEX).iter().flat_map(|own| slots(&own.inputs))
    {
        let (format, raw) =
            format_for(slot.scalar, if slot.scalar.bytes() == 8 { slot.lanes as u8 } else { 4 })?;
        if !support.format(raw).buffer.contains(vk::FormatFeatureFlags2::VERTEX_BUFFER) {
            return Err(unsupported!("the device takes no attribute of {raw:?}"));
        }
        let (location, stride) = (slot.location, format.texel_bytes() as u32);
        let input =
            VertexInput { location, buffer: 0, format, offset: 0, stride, per_instance: false };
        plan.attributes.push((input, raw));
    }
    plan.attributes.sort_by_key(|(input, _)| input.location);
    plan.attributes.dedup_by_key(|(input, _)| input.location);
    let most = support.limits.max_vertex_input_bindings;
    at_most(plan.attributes.len() as u64, most, "vertex buffers")?;
    let Some(fragment) = interface(stages, vk::ShaderStageFlags::FRAGMENT) else { return Ok(plan) };
    let view = |index: u32, form, scalar| {
        Ok(View::attachment((index as usize, form), format_for(scalar, 4)?.1, 0))
    };
    for slot in slots(&fragment.outputs) {
        place(&mut plan.color, slot.location, view(slot.location, Form::Attachment, slot.scalar)?);
    }
    plan.writes = vec![(vk::ColorComponentFlags::RGBA, None); plan.color.len()];
    for resource in
        fragment.resources.iter().filter(|own| own.kind == DescriptorKind::InputAttachment)
    {
        let image = resource.image.as_ref().filter(|image| !image.multisampled);
        let image = image.ok_or_else(|| unsupported!("multisampled input attachments"))?;
        let first = image.input_attachment_index.unwrap_or(0);
        let end = first.saturating_add(resource.count.unwrap_or(OPEN_LENGTH));
        at_most(
            end,
            support.limits.max_per_stage_descriptor_input_attachments,
            "input attachments",
        )?;
        for index in first..end {
            place(&mut plan.inputs, index, view(index, Form::Image, image.sampled_type)?);
        }
    }
    Ok(plan)
}

/// One of at least 32 bits a channel.
fn format_for(scalar: ScalarType, rows: u8) -> Checked<(spvfuzz_job::Format, vk::Format)> {
    let scalar = if scalar.bytes() == 8 { scalar } else { synth::widened(scalar) };
    let format =
        DataType { rows, ..DataType::scalar(scalar) }.format().expect("a vector has a format");
    vk_format(&format).map(|raw| (format, raw))
}
