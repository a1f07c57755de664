//! Compiles a job's pipelines.

use ash::vk;

use super::arena::Arena;
use super::descriptors::Descriptors;
use super::failed;
use super::plan::{Assembly, GraphicsPlan, PipelinePlan, StagePlan};
use super::render_pass::RenderPass;
use super::storage::Storage;
use crate::failure::Failure;
use spvfuzz_job::{Graphics, Job, Topology};

type Stages<'a> = [vk::PipelineShaderStageCreateInfo<'a>];

pub(super) struct Pipeline<'a> {
    pub plan: &'a PipelinePlan,
    pub descriptors: Descriptors,
    pub render_pass: Option<RenderPass>,
    /// A compute pipeline's only one, or one for each of the plan's assemblies.
    pub compiled: Vec<vk::Pipeline>,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        arena: &mut Arena,
        job: &Job,
        index: usize,
        plan: &'a PipelinePlan,
        storage: &Storage,
    ) -> Result<Self, Failure> {
        let mut descriptors = Descriptors::new(arena, job, plan, storage)?;
        let layout = descriptors.layout;
        let mut parts = Vec::new();
        for stage in &plan.stages {
            parts.push(StageParts::new(arena, job, stage)?);
        }
        let stages: Vec<_> = parts.iter_mut().map(StageParts::info).collect();
        let Some((graphics, own)) =
            job.pipelines[index].graphics.as_ref().zip(plan.graphics.as_ref())
        else {
            let compiled = vec![compute(arena, &stages, layout)?];
            return Ok(Self { plan, descriptors, render_pass: None, compiled });
        };
        let render_pass = RenderPass::new(arena, own, storage, &mut descriptors)?;
        let base = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .layout(layout)
            .render_pass(render_pass.raw);
        let compiled =
            own.assemblies.iter().map(|&assembly| drawing(arena, base, graphics, own, assembly));
        let compiled = compiled.collect::<Result<_, _>>()?;
        Ok(Self { plan, descriptors, render_pass: Some(render_pass), compiled })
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
    fn new(arena: &mut Arena, job: &Job, plan: &'a StagePlan) -> Result<Self, Failure> {
        let info = vk::ShaderModuleCreateInfo::default().code(&job.shaders[plan.shader].words);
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
    // SAFETY: the plan has checked the stage against the layout and the device.
    let made = unsafe {
        arena.gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &infos, None)
    };
    let made = made.map_err(|(_, error)| refused("vkCreateComputePipelines")(error))?;
    Ok(arena.adopt(made[0]))
}

fn drawing(
    arena: &mut Arena,
    base: vk::GraphicsPipelineCreateInfo<'_>,
    graphics: &Graphics,
    plan: &GraphicsPlan,
    assembly: Assembly,
) -> Result<vk::Pipeline, Failure> {
    let (bindings, attributes) = vertex_input(graphics, plan, assembly);
    let vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&bindings)
        .vertex_attribute_descriptions(&attributes);
    let input_assembly =
        vk::PipelineInputAssemblyStateCreateInfo::default().topology(match assembly.topology {
            Topology::TriangleList => vk::PrimitiveTopology::TRIANGLE_LIST,
            Topology::TriangleStrip => vk::PrimitiveTopology::TRIANGLE_STRIP,
            Topology::TriangleFan => vk::PrimitiveTopology::TRIANGLE_FAN,
        });
    let (viewports, scissors) = ([plan.viewport], [plan.extent.into()]);
    let viewport =
        vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&scissors);
    let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let multisample = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let blend = |&mask| vk::PipelineColorBlendAttachmentState::default().color_write_mask(mask);
    let blends: Vec<_> = plan.write_masks.iter().map(blend).collect();
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
    let infos = [base
        .vertex_input_state(&vertex_input)
        .input_assembly_state(&input_assembly)
        .viewport_state(&viewport)
        .rasterization_state(&rasterization)
        .multisample_state(&multisample)
        .color_blend_state(&blend)];
    // SAFETY: the plan has checked the stages against each other, the state and the device.
    let made = unsafe {
        arena.gpu.device.create_graphics_pipelines(vk::PipelineCache::null(), &infos, None)
    };
    let made = made.map_err(|(_, error)| refused("vkCreateGraphicsPipelines")(error))?;
    Ok(arena.adopt(made[0]))
}

/// Each attribute has a binding of its own.
fn vertex_input(
    graphics: &Graphics,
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
    let own = (0..).zip(&plan.attributes).map(|(binding, &(index, format))| {
        let input = &graphics.vertex_inputs[index];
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
