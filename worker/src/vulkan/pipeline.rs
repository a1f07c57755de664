//! Compiles a job's pipelines.

use ash::vk;

use super::arena::Arena;
use super::layout::Layout;
use super::plan::{Assembly, GraphicsPlan, PipelinePlan, StagePlan};
use super::render_pass::RenderPass;
use super::{failed, fixed_function};
use crate::failure::Failure;

type Stages<'a> = [vk::PipelineShaderStageCreateInfo<'a>];

pub(super) struct Pipeline<'a> {
    pub plan: &'a PipelinePlan,
    pub layout: Layout,
    pub render_pass: Option<RenderPass>,
    /// For a graphics pipeline, one for each of the plan's assemblies.
    pub compiled: Vec<vk::Pipeline>,
}

impl<'a> Pipeline<'a> {
    pub fn new(arena: &mut Arena, plan: &'a PipelinePlan) -> Result<Self, Failure> {
        let layout = Layout::new(arena, plan)?;
        let parts = plan.stages.iter().map(|stage| StageParts::new(arena, stage));
        let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
        let stages: Vec<_> = parts.iter_mut().map(StageParts::info).collect();
        let Some(own) = &plan.graphics else {
            let create =
                if stages[0].stage == vk::ShaderStageFlags::COMPUTE { compute } else { tracing };
            let compiled = vec![create(arena, &stages, layout.raw)?];
            return Ok(Self { plan, layout, render_pass: None, compiled });
        };
        let render_pass = RenderPass::new(arena, own)?;
        let base = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .layout(layout.raw)
            .render_pass(render_pass.raw);
        let compiled = own.assemblies.iter().map(|&assembly| drawing(arena, base, own, assembly));
        let compiled = compiled.collect::<Result<_, _>>()?;
        Ok(Self { plan, layout, render_pass: Some(render_pass), compiled })
    }
}

/// What a stage's create info points to.
struct StageParts<'a> {
    plan: &'a StagePlan,
    module: vk::ShaderModule,
    specialization: vk::SpecializationInfo<'a>,
    subgroups: vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'static>,
}

impl<'a> StageParts<'a> {
    fn new(arena: &mut Arena, plan: &'a StagePlan) -> Result<Self, Failure> {
        let info = vk::ShaderModuleCreateInfo::default().code(&plan.words);
        // SAFETY: jobs hold valid modules, and the plan has checked what this one needs.
        let module = unsafe { arena.gpu.device.create_shader_module(&info, None) };
        Ok(Self {
            plan,
            module: arena.adopt(module.map_err(refused("vkCreateShaderModule"))?),
            specialization: vk::SpecializationInfo::default()
                .map_entries(&plan.constants)
                .data(&plan.constant_data),
            subgroups: Default::default(),
        })
    }

    fn info(&mut self) -> vk::PipelineShaderStageCreateInfo<'_> {
        let mut info = vk::PipelineShaderStageCreateInfo::default()
            .flags(self.plan.flags)
            .stage(self.plan.stage)
            .module(self.module)
            .name(&self.plan.entry_point);
        if !self.plan.constants.is_empty() {
            info = info.specialization_info(&self.specialization);
        }
        if let Some(size) = self.plan.subgroup_size {
            self.subgroups.required_subgroup_size = size;
            info = info.push_next(&mut self.subgroups);
        }
        info
    }
}

fn compute(
    arena: &mut Arena,
    stages: &Stages<'_>,
    layout: vk::PipelineLayout,
) -> Result<vk::Pipeline, Failure> {
    let infos = [vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(layout)];
    let infos = infos.map(|info| info.flags(info.flags | arena.gpu.lister.flags()));
    // SAFETY: the plan has checked the stage against the layout and the device.
    let made = unsafe {
        arena.gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &infos, None)
    };
    let made = made.map_err(|(_, error)| refused("vkCreateComputePipelines")(error))?;
    arena.gpu.lister.print(made[0]);
    Ok(arena.adopt(made[0]))
}

/// Each stage is a group of its own.
fn tracing(
    arena: &mut Arena,
    stages: &Stages<'_>,
    layout: vk::PipelineLayout,
) -> Result<vk::Pipeline, Failure> {
    use vk::{RayTracingShaderGroupTypeKHR as Type, ShaderStageFlags as Flags};
    let group = |(index, stage): (u32, &vk::PipelineShaderStageCreateInfo<'_>)| {
        let only_if = |is_used: bool| if is_used { index } else { vk::SHADER_UNUSED_KHR };
        let ty = match stage.stage {
            Flags::ANY_HIT_KHR | Flags::CLOSEST_HIT_KHR => Type::TRIANGLES_HIT_GROUP,
            Flags::INTERSECTION_KHR => Type::PROCEDURAL_HIT_GROUP,
            _ => Type::GENERAL,
        };
        vk::RayTracingShaderGroupCreateInfoKHR::default()
            .ty(ty)
            .general_shader(only_if(ty == Type::GENERAL))
            .any_hit_shader(only_if(stage.stage == Flags::ANY_HIT_KHR))
            .closest_hit_shader(only_if(stage.stage == Flags::CLOSEST_HIT_KHR))
            .intersection_shader(only_if(stage.stage == Flags::INTERSECTION_KHR))
    };
    let groups = Vec::from_iter((0..).zip(stages).map(group));
    let info = vk::RayTracingPipelineCreateInfoKHR::default().stages(stages).groups(&groups);
    let infos = [info.max_pipeline_ray_recursion_depth(1).layout(layout)];
    let (at_once, no_cache) = Default::default();
    // SAFETY: the plan has checked the stages against the layout and the device.
    let made = unsafe {
        arena.gpu.ray_tracing.create_ray_tracing_pipelines(at_once, no_cache, &infos, None)
    };
    let made = made.map_err(|(_, error)| refused("vkCreateRayTracingPipelinesKHR")(error))?;
    Ok(arena.adopt(made[0]))
}

fn drawing(
    arena: &mut Arena,
    base: vk::GraphicsPipelineCreateInfo<'_>,
    plan: &GraphicsPlan,
    assembly: Assembly,
) -> Result<vk::Pipeline, Failure> {
    let (bindings, attributes) = vertex_input(plan, assembly);
    let vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&bindings)
        .vertex_attribute_descriptions(&attributes);
    let topology = vk::PrimitiveTopology::from_raw(assembly.topology.map_or(0, |own| own as i32));
    let input_assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
    let patches = vk::PipelineTessellationStateCreateInfo::default()
        .patch_control_points(plan.state.patch_size);
    let (viewports, scissors) = ([plan.viewport], [plan.extent.into()]);
    let viewport =
        vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&scissors);
    let (rasterization, tests) = (fixed_function::rasterization(plan), fixed_function::tests(plan));
    let multisample = fixed_function::multisample(plan);
    let states =
        Vec::from_iter(plan.raster.dynamic_states.iter().copied().map(vk::DynamicState::from_raw));
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&states);
    let blends: Vec<_> = plan.writes.iter().map(fixed_function::write).collect();
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
    let infos = [base
        .vertex_input_state(&vertex_input)
        .input_assembly_state(&input_assembly)
        .tessellation_state(&patches)
        .viewport_state(&viewport)
        .rasterization_state(&rasterization)
        .multisample_state(&multisample)
        .depth_stencil_state(&tests)
        .dynamic_state(&dynamic)
        .color_blend_state(&blend)];
    let infos = infos.map(|info| info.flags(info.flags | arena.gpu.lister.flags()));
    // SAFETY: the plan has checked the stages against each other, the state and the device.
    let made = unsafe {
        arena.gpu.device.create_graphics_pipelines(vk::PipelineCache::null(), &infos, None)
    };
    let made = made.map_err(|(_, error)| refused("vkCreateGraphicsPipelines")(error))?;
    arena.gpu.lister.print(made[0]);
    Ok(arena.adopt(made[0]))
}

/// Each attribute has a binding of its own.
fn vertex_input(
    plan: &GraphicsPlan,
    assembly: Assembly,
) -> (Vec<vk::VertexInputBindingDescription>, Vec<vk::VertexInputAttributeDescription>) {
    use vk::VertexInputRate as Rate;
    let describe = |binding, location, format, offset, stride, input_rate| {
        let attribute = vk::VertexInputAttributeDescription { location, binding, format, offset };
        (vk::VertexInputBindingDescription { binding, stride, input_rate }, attribute)
    };
    if assembly.generated {
        return [describe(0, 0, vk::Format::R32G32_SFLOAT, 0, 8, Rate::VERTEX)].into_iter().unzip();
    }
    let own = (0..).zip(&plan.attributes).map(|(binding, &(ref input, format))| {
        let rate = if input.per_instance { Rate::INSTANCE } else { Rate::VERTEX };
        describe(binding, input.location, format, input.offset, input.stride, rate)
    });
    own.unzip()
}

fn refused(call: &'static str) -> impl Fn(vk::Result) -> Failure {
    move |error| match failed(call)(error) {
        Failure::Internal(message) => Failure::CompileError(message),
        // Some drivers report any failed compile so. A real lack would not last through confirming.
        _ if error == vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
            Failure::CompileError(format!("{call} gave VK_{error:?}"))
        }
        other => other,
    }
}
