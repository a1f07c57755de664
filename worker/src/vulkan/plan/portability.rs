//! What a device of the portability subset may lack, though Vulkan has it.

use spvfuzz_ir::Module;
use spvfuzz_ir::spirv::{Capability, ExecutionMode, Op};
use spvfuzz_job::{BlendFactor, Command, Draw, Job, PolygonMode, Topology};

use super::{Checked, require};
use crate::vulkan::support::Support;

pub(super) fn check(job: &Job, support: &Support) -> Checked {
    if !support.has("VK_KHR_portability_subset") {
        return Ok(());
    }
    let has_fan = job.commands.iter().any(|command| {
        matches!(
            command,
            Command::Draw { draw: Draw::Arrays { topology: Topology::TriangleFan, .. }, .. }
        )
    });
    let graphics = job.pipelines.iter().filter_map(|pipeline| pipeline.graphics.as_ref());
    let passes_stride = graphics
        .flat_map(|own| &own.vertex_inputs)
        .any(|input| input.offset as usize + input.format.texel_bytes() > input.stride as usize);
    let compares = job.samplers.iter().any(|sampler| sampler.compare.is_some());
    let mut modules =
        job.shaders.iter().filter_map(|shader| Module::from_words(&shader.words).ok());
    let interpolates = modules.any(|own| own.has_capability(Capability::InterpolationFunction));
    let states = || job.pipelines.iter().filter_map(|own| Some(own.graphics.as_ref()?.state));
    let constants = [BlendFactor::ConstantAlpha, BlendFactor::OneMinusConstantAlpha];
    let has_constant = states().any(|own| own.blend_factors().any(|it| constants.contains(&it)));
    let has_mode = |mode: ExecutionMode| {
        let mut modes = job.shaders.iter().flat_map(|shader| shader.declared(Op::ExecutionMode));
        modes.any(|words| words.get(1) == Some(&(mode as u32)))
    };
    let needs = [
        (has_constant, "constantAlphaColorBlendFactors", "blending by a constant alpha"),
        (
            states().any(|own| own.polygon_mode == PolygonMode::Point),
            "pointPolygons",
            "polygons as points",
        ),
        (
            states().any(|own| own.stencil[0] != own.stencil[1]),
            "separateStencilMaskRef",
            "a stencil for each face",
        ),
        (has_mode(ExecutionMode::Isolines), "tessellationIsolines", "tessellating isolines"),
        (has_mode(ExecutionMode::PointMode), "tessellationPointMode", "tessellating points"),
        (has_fan, "triangleFans", "a triangle fan"),
        (passes_stride, "vertexAttributeAccessBeyondStride", "an attribute that passes its stride"),
        (compares, "mutableComparisonSamplers", "a sampler that compares"),
        (interpolates, "shaderSampleRateInterpolationFunctions", "interpolating at a place"),
    ];
    let mut needed = needs.into_iter().filter(|&(is_needed, ..)| is_needed);
    needed.try_for_each(|(_, feature, what)| require(support, feature, what))
}
