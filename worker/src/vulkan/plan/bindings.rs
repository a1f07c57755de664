//! Matches a pipeline's bindings to what its shaders declare.

use ash::vk::{self, BufferUsageFlags as Usage, FormatFeatureFlags2 as FormatFeatures};

use super::images::{View, check_numeric, require_features, storage_features};
use super::{Checked, Planner, StagePlan, at_most, invalid, unsupported, within};
use crate::vulkan::support::vk_format;
use spvfuzz_job::reflect::Resource;
use spvfuzz_job::{Binding, BufferRange, Descriptor, DescriptorKind as Kind, Pipeline};

pub struct BindingPlan {
    pub set: u32,
    pub binding: u32,
    pub ty: vk::DescriptorType,
    pub descriptors: Vec<Bound>,
    pub dynamic_offsets: Vec<u32>,
    /// `None` for all the pipeline's stages.
    pub stages: Option<vk::ShaderStageFlags>,
}

#[derive(Clone, Copy)]
pub enum Bound {
    Buffer { buffer: usize, offset: u64, size: u64 },
    Texels { buffer: usize, offset: u64, size: u64, format: vk::Format },
    Image { view: Option<View>, sampler: Option<usize> },
}

impl Planner<'_, '_> {
    pub(super) fn bindings(
        &mut self,
        pipeline: &Pipeline,
        stages: &[StagePlan],
    ) -> Checked<Vec<BindingPlan>> {
        let mut bindings: Vec<&Binding> = pipeline.bindings.iter().collect();
        bindings.sort_by_key(|binding| (binding.set, binding.binding));
        let resources = || stages.iter().flat_map(|stage| &stage.interface.resources);
        for resource in resources() {
            let bound = bindings.iter().find(|binding| is_for(binding, resource));
            check_fit(resource, bound.copied()).map_err(at(resource.set, resource.binding))?;
        }
        let mut plans: Vec<BindingPlan> = Vec::new();
        for binding in bindings {
            let context = at(binding.set, binding.binding);
            if plans
                .last()
                .is_some_and(|last| (last.set, last.binding) == (binding.set, binding.binding))
            {
                return Err(context(invalid!("it is bound twice")));
            }
            let users: Vec<_> = resources().filter(|resource| is_for(binding, resource)).collect();
            // Unused bindings are kept, as Amber keeps them, where they need nothing from a shader.
            let is_idle = binding.kind == Kind::InputAttachment && users.is_empty();
            if !is_idle && !binding.descriptors.is_empty() {
                plans.push(self.binding(binding, &users).map_err(context)?);
            }
        }
        stages.iter().try_for_each(|stage| self.check_sampling(&stage.interface, &plans))?;
        let colors = pipeline.graphics.as_ref().map_or(0, |graphics| graphics.color.len());
        check_counts(&plans, colors, &self.support.limits)?;
        Ok(plans)
    }

    fn binding(&mut self, binding: &Binding, users: &[&Resource]) -> Checked<BindingPlan> {
        let kind = binding.kind;
        let descriptors = binding.descriptors.iter();
        let is_dynamic = matches!(kind, Kind::UniformDynamic | Kind::StorageDynamic);
        let dynamic = descriptors.clone().filter(|_| is_dynamic);
        Ok(BindingPlan {
            set: binding.set,
            binding: binding.binding,
            ty: descriptor_type(kind),
            stages: None,
            dynamic_offsets: dynamic.map(|descriptor| descriptor.range.dynamic_offset).collect(),
            descriptors: descriptors
                .map(|each| self.bound(kind, each, users))
                .collect::<Checked<_>>()?,
        })
    }

    fn bound(
        &mut self,
        kind: Kind,
        descriptor: &Descriptor,
        users: &[&Resource],
    ) -> Checked<Bound> {
        let buffer = descriptor.buffer.ok_or_else(|| invalid!("it has no buffer"));
        let sampler = || self.sampler(descriptor).map(Some);
        match kind {
            Kind::Uniform | Kind::UniformDynamic | Kind::Storage | Kind::StorageDynamic => {
                self.block(kind, buffer?, descriptor.range, users)
            }
            Kind::UniformTexel | Kind::StorageTexel => {
                self.texels(kind, buffer?, descriptor.range, users)
            }
            Kind::AccelerationStructure => Err(unsupported!("acceleration structures")),
            Kind::Sampler => Ok(Bound::Image { view: None, sampler: sampler()? }),
            Kind::CombinedImageSampler
            | Kind::SampledImage
            | Kind::StorageImage
            | Kind::InputAttachment => {
                let sampler = if kind == Kind::CombinedImageSampler { sampler()? } else { None };
                let view = self.shader_view(kind, buffer?, descriptor.base_mip_level, users)?;
                Ok(Bound::Image { view: Some(view), sampler })
            }
        }
    }

    fn block(
        &mut self,
        kind: Kind,
        buffer: usize,
        range: BufferRange,
        users: &[&Resource],
    ) -> Checked<Bound> {
        let limits = &self.support.limits;
        let (usage, alignment, most) = if kind.is_writable() {
            (
                Usage::STORAGE_BUFFER,
                limits.min_storage_buffer_offset_alignment,
                limits.max_storage_buffer_range,
            )
        } else {
            (
                Usage::UNIFORM_BUFFER,
                limits.min_uniform_buffer_offset_alignment,
                limits.max_uniform_buffer_range,
            )
        };
        let (start, size) = self.span(buffer, range, alignment)?;
        at_most(size, most, "bytes in one binding")?;
        self.use_buffer(buffer, usage, kind.is_writable() && !users.is_empty());
        let is_dynamic = matches!(kind, Kind::UniformDynamic | Kind::StorageDynamic);
        Ok(Bound::Buffer { buffer, offset: if is_dynamic { range.offset } else { start }, size })
    }

    fn texels(
        &mut self,
        kind: Kind,
        buffer: usize,
        range: BufferRange,
        users: &[&Resource],
    ) -> Checked<Bound> {
        let texel = self.texel_format(buffer)?;
        let format = vk_format(texel)?;
        let (usage, mut needs) = match kind {
            Kind::StorageTexel => {
                (Usage::STORAGE_TEXEL_BUFFER, FormatFeatures::STORAGE_TEXEL_BUFFER)
            }
            _ => (Usage::UNIFORM_TEXEL_BUFFER, FormatFeatures::UNIFORM_TEXEL_BUFFER),
        };
        for image in users.iter().filter_map(|user| user.image.as_ref()) {
            check_numeric(image.sampled_type, texel)?;
            needs |= storage_features(image, FormatFeatures::STORAGE_TEXEL_BUFFER_ATOMIC);
        }
        require_features(format, self.support.format(format).buffer, needs)?;
        let limits = &self.support.limits;
        let (offset, size) = self.span(buffer, range, limits.min_texel_buffer_offset_alignment)?;
        let count = size / texel.texel_bytes() as u64;
        if count == 0 {
            return Err(invalid!("its range holds no whole texel"));
        }
        at_most(count, limits.max_texel_buffer_elements, "texels in a buffer")?;
        self.use_buffer(buffer, usage, kind.is_writable() && !users.is_empty());
        Ok(Bound::Texels { buffer, offset, size: count * texel.texel_bytes() as u64, format })
    }

    /// Where the bytes that a shader sees start, and how many they are.
    fn span(&self, buffer: usize, range: BufferRange, alignment: u64) -> Checked<(u64, u64)> {
        for offset in [range.offset, range.dynamic_offset.into()] {
            // Another device may take a word-aligned offset that this one does not.
            if !offset.is_multiple_of(alignment.min(4)) {
                return Err(invalid!("the offset {offset} is no multiple of 4"));
            } else if !offset.is_multiple_of(alignment) {
                return Err(unsupported!(
                    "the offset {offset} is no multiple of this device's {alignment}"
                ));
            }
        }
        let buffer = &self.job.buffers[buffer];
        let (name, length) = (&buffer.name, buffer.bytes.len() as u64);
        let start = range.offset.saturating_add(range.dynamic_offset.into());
        let rest = length.saturating_sub(start);
        match range.size.unwrap_or(rest) {
            size if (1..=rest).contains(&size) => Ok((start, size)),
            size => {
                Err(invalid!("`{name}` has {length} bytes, so {size} from {start} cannot be bound"))
            }
        }
    }
}

fn is_for(binding: &Binding, resource: &Resource) -> bool {
    (binding.set, binding.binding) == (resource.set, resource.binding)
}

pub(super) fn at(set: u32, binding: u32) -> impl Fn(super::Failure) -> super::Failure {
    within(format!("set {set} binding {binding}"))
}

/// What is bound to one of the shaders' descriptors.
pub(super) fn bound_to<'a>(plans: &'a [BindingPlan], resource: &Resource) -> &'a [Bound] {
    let plan =
        plans.iter().find(|plan| (plan.set, plan.binding) == (resource.set, resource.binding));
    plan.map_or(&[], |plan| &plan.descriptors)
}

fn check_fit(resource: &Resource, binding: Option<&Binding>) -> Checked {
    let kind = resource.kind;
    let binding =
        binding.ok_or_else(|| invalid!("nothing is bound, and the shader uses it as {kind:?}"))?;
    if !resource.accepts(binding.kind) {
        return Err(invalid!(
            "it is bound as {:?}, and the shader uses it as {kind:?}",
            binding.kind
        ));
    }
    let (bound, declared) = (binding.descriptors.len(), resource.count.unwrap_or(1).max(1));
    if bound < declared as usize {
        return Err(invalid!("it has {bound} descriptors, and the shader declares {declared}"));
    }
    Ok(())
}

/// Every binding is visible to every stage, so the limits for one stage are the ones that bind.
pub(super) fn check_counts(
    plans: &[BindingPlan],
    colors: usize,
    limits: &vk::PhysicalDeviceLimits,
) -> Checked {
    use vk::DescriptorType as Type;
    let count = |types: &[Type]| {
        let plans = plans.iter().filter(|plan| types.contains(&plan.ty));
        plans.map(|plan| plan.descriptors.len() as u64).sum::<u64>()
    };
    let uniform = count(&[Type::UNIFORM_BUFFER, Type::UNIFORM_BUFFER_DYNAMIC]);
    let storage = count(&[Type::STORAGE_BUFFER, Type::STORAGE_BUFFER_DYNAMIC]);
    let sampled =
        count(&[Type::SAMPLED_IMAGE, Type::COMBINED_IMAGE_SAMPLER, Type::UNIFORM_TEXEL_BUFFER]);
    let images = count(&[Type::STORAGE_IMAGE, Type::STORAGE_TEXEL_BUFFER]);
    let inputs = count(&[Type::INPUT_ATTACHMENT]);
    #[rustfmt::skip]
    let rows = [
        (plans.last().map_or(0, |last| u64::from(last.set) + 1),
            limits.max_bound_descriptor_sets, "descriptor sets"),
        (uniform, limits.max_per_stage_descriptor_uniform_buffers, "uniform buffers"),
        (storage, limits.max_per_stage_descriptor_storage_buffers, "storage buffers"),
        (sampled, limits.max_per_stage_descriptor_sampled_images, "sampled images"),
        (images, limits.max_per_stage_descriptor_storage_images, "storage images"),
        (inputs, limits.max_per_stage_descriptor_input_attachments, "input attachments"),
        (count(&[Type::SAMPLER, Type::COMBINED_IMAGE_SAMPLER]),
            limits.max_per_stage_descriptor_samplers, "samplers"),
        (count(&[Type::UNIFORM_BUFFER_DYNAMIC]),
            limits.max_descriptor_set_uniform_buffers_dynamic, "dynamic uniform buffers"),
        (count(&[Type::STORAGE_BUFFER_DYNAMIC]),
            limits.max_descriptor_set_storage_buffers_dynamic, "dynamic storage buffers"),
        (uniform + storage + sampled + images + inputs + colors as u64,
            limits.max_per_stage_resources, "resources"),
        // Drivers keep a table as long as the largest binding number.
        (plans.iter().map(|plan| u64::from(plan.binding) + 1).max().unwrap_or(0),
            1 << 16, "binding numbers"),
    ];
    rows.into_iter().try_for_each(|(count, most, what)| at_most(count, most, what))
}

pub(super) fn descriptor_type(kind: Kind) -> vk::DescriptorType {
    match kind {
        Kind::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
        Kind::Storage => vk::DescriptorType::STORAGE_BUFFER,
        Kind::UniformDynamic => vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC,
        Kind::StorageDynamic => vk::DescriptorType::STORAGE_BUFFER_DYNAMIC,
        Kind::UniformTexel => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
        Kind::StorageTexel => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
        Kind::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
        Kind::SampledImage => vk::DescriptorType::SAMPLED_IMAGE,
        Kind::CombinedImageSampler => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        Kind::Sampler => vk::DescriptorType::SAMPLER,
        Kind::InputAttachment => vk::DescriptorType::INPUT_ATTACHMENT,
        Kind::AccelerationStructure => vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
    }
}
