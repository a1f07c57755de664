//! A job's fixed-function state, in Vulkan's structs. The job's enums are in Vulkan's order.

use ash::vk;
use spvfuzz_job::{Blend, Raster, StencilFace};

use super::plan::GraphicsPlan;

pub(super) fn rasterization(plan: &GraphicsPlan) -> vk::PipelineRasterizationStateCreateInfo<'_> {
    let bias @ [constant, clamp, slope] = plan.state.depth.bias;
    let Raster { culls_front, culls_back, is_clockwise, discards, .. } = plan.raster;
    vk::PipelineRasterizationStateCreateInfo::default()
        .cull_mode(vk::CullModeFlags::from_raw(u32::from(culls_front) | u32::from(culls_back) << 1))
        .front_face(vk::FrontFace::from_raw(is_clockwise.into()))
        .rasterizer_discard_enable(discards)
        .line_width(1.0)
        .polygon_mode(vk::PolygonMode::from_raw(plan.state.polygon_mode as i32))
        .depth_clamp_enable(plan.state.depth.clamps)
        .depth_bias_enable(bias != [0.0; 3])
        .depth_bias_constant_factor(constant)
        .depth_bias_clamp(clamp)
        .depth_bias_slope_factor(slope)
}

/// The image may have a depth or a stencil that this pipeline is not to touch.
pub(super) fn tests(plan: &GraphicsPlan) -> vk::PipelineDepthStencilStateCreateInfo<'_> {
    let (state, has) = (&plan.state, |aspect| plan.tested.contains(aspect));
    let tests_depth = state.depth.tests && has(vk::ImageAspectFlags::DEPTH);
    vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(tests_depth)
        .depth_write_enable(tests_depth && state.depth.writes)
        .depth_compare_op(vk::CompareOp::from_raw(state.depth.compare as i32))
        .stencil_test_enable(state.has_stencil_test && has(vk::ImageAspectFlags::STENCIL))
        .front(stencil(state.stencil[0]))
        .back(stencil(state.stencil[1]))
}

fn stencil(face: StencilFace) -> vk::StencilOpState {
    let [fail_op, pass_op, depth_fail_op] =
        [face.fail, face.pass, face.depth_fail].map(|op| vk::StencilOp::from_raw(op as i32));
    vk::StencilOpState {
        fail_op,
        pass_op,
        depth_fail_op,
        compare_op: vk::CompareOp::from_raw(face.compare as i32),
        compare_mask: face.compare_mask.into(),
        write_mask: face.write_mask.into(),
        reference: face.reference.into(),
    }
}

pub(super) fn multisample(plan: &GraphicsPlan) -> vk::PipelineMultisampleStateCreateInfo<'_> {
    vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::from_raw(plan.samples))
        .sample_shading_enable(plan.raster.min_sample_shading.is_some())
        .min_sample_shading(plan.raster.min_sample_shading.unwrap_or(0.0))
        .alpha_to_coverage_enable(plan.raster.alpha_to_coverage)
}

pub(super) fn write(
    &(mask, blend): &(vk::ColorComponentFlags, Option<[Blend; 2]>),
) -> vk::PipelineColorBlendAttachmentState {
    let plain = vk::PipelineColorBlendAttachmentState::default().color_write_mask(mask);
    let Some([color, alpha]) = blend else { return plain };
    plain
        .blend_enable(true)
        .src_color_blend_factor(vk::BlendFactor::from_raw(color.source as i32))
        .dst_color_blend_factor(vk::BlendFactor::from_raw(color.destination as i32))
        .color_blend_op(vk::BlendOp::from_raw(color.op as i32))
        .src_alpha_blend_factor(vk::BlendFactor::from_raw(alpha.source as i32))
        .dst_alpha_blend_factor(vk::BlendFactor::from_raw(alpha.destination as i32))
        .alpha_blend_op(vk::BlendOp::from_raw(alpha.op as i32))
}
