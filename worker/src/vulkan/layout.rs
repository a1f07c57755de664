//! A pipeline's layout.

use ash::vk;

use super::arena::Arena;
use super::plan::{BindingPlan, PipelinePlan};
use crate::failure::Failure;

pub(super) struct Layout {
    pub raw: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSetLayout>,
    pub stages: vk::ShaderStageFlags,
}

impl Layout {
    pub fn new(arena: &mut Arena, plan: &PipelinePlan) -> Result<Self, Failure> {
        let stages = plan.stages.iter().fold(Default::default(), |all, stage| all | stage.stage);
        let set_count = plan.bindings.last().map_or(0, |last| last.set + 1);
        let sets = (0..set_count).map(|set| set_layout(arena, &plan.bindings, set, stages));
        let sets = sets.collect::<Result<Vec<_>, _>>()?;
        let range = |(_, size)| vk::PushConstantRange { stage_flags: stages, offset: 0, size };
        let range = plan.push_constants.map(range);
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(range.as_slice());
        Ok(Self { raw: arena.create(ash::Device::create_pipeline_layout, &info)?, sets, stages })
    }
}

fn set_layout(
    arena: &mut Arena,
    bindings: &[BindingPlan],
    set: u32,
    stages: vk::ShaderStageFlags,
) -> Result<vk::DescriptorSetLayout, Failure> {
    let entry = |binding: &BindingPlan| {
        let is_input = binding.ty == vk::DescriptorType::INPUT_ATTACHMENT;
        vk::DescriptorSetLayoutBinding::default()
            .binding(binding.binding)
            .descriptor_type(binding.ty)
            .descriptor_count(binding.descriptors.len() as u32)
            .stage_flags(if is_input {
                vk::ShaderStageFlags::FRAGMENT
            } else {
                binding.stages.unwrap_or(stages)
            })
    };
    let entries: Vec<_> = bindings.iter().filter(|binding| binding.set == set).map(entry).collect();
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
    arena.create(ash::Device::create_descriptor_set_layout, &info)
}
