//! Puts an application's layout and state in the place of those that are made up for its shaders.
//!
//! It was recorded on another device, and a variant may have changed the shaders since. So all of it
//! is checked, and what the shaders need beyond it stays as it was made up.

use ash::vk::{self, FormatFeatureFlags2 as FormatFeatures, ImageUsageFlags as Usage};
use spvfuzz_job::reflect::Resource;
use spvfuzz_job::{FixedFunction, Format, RecordedBinding, RecordedDraw, VertexInput};

use super::bindings::descriptor_type;
use super::draws::check_attribute;
use super::graphics::{check_state, slots};
use super::images::{aspects_of, require_features};
use super::{BindingPlan, Bound, Checked, Form, GraphicsPlan, StagePlan, Support, View};
use super::{at_most, require, unsupported};

/// Longer arrays are for descriptors that are updated after binding, which have limits of their own.
const MOST_DESCRIPTORS: u32 = 1024;
/// The last dynamic state of Vulkan 1.0. Later ones need features that no device here has on.
const LAST_DYNAMIC_STATE: i32 = vk::DynamicState::STENCIL_REFERENCE.as_raw();

pub(super) fn merge_layout(
    plans: &mut Vec<BindingPlan>,
    recorded: &[RecordedBinding],
    stages: &[StagePlan],
) {
    for own in recorded {
        let is_here = |it: &&Resource| (it.set, it.binding) == (own.set, own.binding);
        let users = stages.iter().filter(|it| it.interface.resources.iter().any(|it| is_here(&it)));
        let mut resources = stages.iter().flat_map(|it| &it.interface.resources).filter(is_here);
        if own.count > MOST_DESCRIPTORS
            || resources.any(|it| !it.accepts(own.kind) || it.count > Some(own.count))
        {
            continue;
        }
        let named = vk::ShaderStageFlags::from_raw(own.stages)
            & (vk::ShaderStageFlags::ALL_GRAPHICS | vk::ShaderStageFlags::COMPUTE);
        plans.retain(|plan| (plan.set, plan.binding) != (own.set, own.binding));
        plans.push(BindingPlan {
            set: own.set,
            binding: own.binding,
            ty: descriptor_type(own.kind),
            descriptors: vec![Bound::Image { view: None, sampler: None }; own.count as usize],
            dynamic_offsets: Vec::new(),
            stages: Some(users.fold(named, |all, user| all | user.stage)),
        });
    }
    plans.sort_by_key(|plan| (plan.set, plan.binding));
}

pub(super) fn merge_state(
    plan: &mut GraphicsPlan,
    draw: &RecordedDraw,
    stages: &[StagePlan],
    support: &Support,
) -> Checked {
    for slot in slots(&stages[0].interface.inputs) {
        let Some(own) = draw.attributes.iter().find(|own| own.location == slot.location) else {
            continue;
        };
        let format = Format::from_name(&format!("{:?}", vk::Format::from_raw(own.format)));
        let format = format.ok_or_else(|| unsupported!("the vertex format {}", own.format))?;
        let input = VertexInput {
            location: own.location,
            buffer: 0,
            format,
            offset: own.offset,
            stride: own.stride,
            per_instance: own.per_instance,
        };
        let raw = check_attribute(&input, slot, support).map_err(|why| unsupported!("{why}"))?;
        plan.attributes.retain(|(other, _)| other.location != own.location);
        plan.attributes.push((input, raw));
    }
    plan.samples = draw.raster.samples.max(1);
    let limits = &support.limits;
    if !plan.samples.is_power_of_two()
        || (limits.framebuffer_color_sample_counts & limits.framebuffer_depth_sample_counts)
            .as_raw()
            & plan.samples
            == 0
    {
        return Err(unsupported!("the device cannot draw with {} samples", plan.samples));
    } else if plan.samples > 1 && !plan.inputs.is_empty() {
        return Err(unsupported!("input attachments in a multisampled draw"));
    }
    at_most(draw.color.len() as u64, limits.max_color_attachments, "colour attachments")?;
    let samples = plan.samples;
    let view = |index: usize, raw: i32, is_color: bool| {
        let format = vk::Format::from_raw(raw);
        let (usage, needs) = match is_color {
            true => (Usage::COLOR_ATTACHMENT, FormatFeatures::COLOR_ATTACHMENT),
            false => (Usage::DEPTH_STENCIL_ATTACHMENT, FormatFeatures::DEPTH_STENCIL_ATTACHMENT),
        };
        if !(1..=vk::Format::D32_SFLOAT_S8_UINT.as_raw()).contains(&raw) {
            return Err(unsupported!("the attachment format {format:?}"));
        }
        require_features(format, support.format(format).image, needs)?;
        let info = vk::ImageCreateInfo::default().format(format).image_type(vk::ImageType::TYPE_2D);
        if !support
            .allows_image(&info.usage(usage).samples(vk::SampleCountFlags::from_raw(samples)))
        {
            return Err(unsupported!("the device's {format:?} cannot have {samples} samples"));
        }
        Ok(View { samples, ..View::attachment((index, Form::Attachment), format, 0) })
    };
    let colors = draw.color.iter().enumerate();
    plan.color = colors
        .map(|(at, own)| own.map(|it| view(at, it.format, true)).transpose())
        .collect::<Checked<_>>()?;
    plan.depth_stencil =
        draw.depth_stencil_format.map(|raw| view(draw.color.len(), raw, false)).transpose()?;
    plan.tested = plan.depth_stencil.map_or_else(Default::default, |own| aspects_of(own.format));
    let mask = |bits| vk::ColorComponentFlags::from_raw(bits) & vk::ColorComponentFlags::RGBA;
    plan.writes = Vec::from_iter(
        draw.color
            .iter()
            .map(|own| own.map_or_else(Default::default, |it| (mask(it.write_mask), it.blend))),
    );
    if plan.writes.iter().any(|own| *own != plan.writes[0]) {
        require(support, "independentBlend", "attachments that blend in different ways")?;
    }
    let blends = plan.writes.iter().map(|own| own.1);
    let second =
        blends.into_iter().find(|&blend| FixedFunction { blend, ..draw.state }.has_second_source());
    plan.state = FixedFunction { blend: second.flatten(), ..draw.state };
    plan.raster = draw.raster.clone();
    if let Some(share) = &mut plan.raster.min_sample_shading {
        require(support, "sampleRateShading", "sample shading")?;
        *share = if *share >= 0.0 { share.min(1.0) } else { 0.0 };
    }
    let dynamic = &mut plan.raster.dynamic_states;
    *dynamic = Vec::from_iter((0..=LAST_DYNAMIC_STATE).filter(|own| dynamic.contains(own)));
    check_state(plan, stages, support)
}
