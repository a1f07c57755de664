//! A job's fixed-function state, in Vulkan's structs. The job's enums are in Vulkan's order.

use ash::vk;
use spvfuzz_job::StencilFace;

use super::plan::GraphicsPlan;

pub(super) fn rasterization(plan: &GraphicsPlan) -> vk::PipelineRasterizationStateCreateInfo<'_> {
    let bias @ [constant, clamp, slope] = plan.state.depth.bias;
    vk::PipelineRasterizationStateCreateInfo::default()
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

pub(super) fn blend(plan: &GraphicsPlan) -> vk::PipelineColorBlendAttachmentState {
    let Some([color, alpha]) = plan.state.blend else { return Default::default() };
    vk::PipelineColorBlendAttachmentState::default()
        .blend_enable(true)
        .src_color_blend_factor(vk::BlendFactor::from_raw(color.source as i32))
        .dst_color_blend_factor(vk::BlendFactor::from_raw(color.destination as i32))
        .color_blend_op(vk::BlendOp::from_raw(color.op as i32))
        .src_alpha_blend_factor(vk::BlendFactor::from_raw(alpha.source as i32))
        .dst_alpha_blend_factor(vk::BlendFactor::from_raw(alpha.destination as i32))
        .alpha_blend_op(vk::BlendOp::from_raw(alpha.op as i32))
}
