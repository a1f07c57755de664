//! A pipeline's filled descriptor sets.

use ash::vk;

use super::arena::Arena;
use super::failed;
use super::gpu::Gpu;
use super::layout::Layout;
use super::plan::{BindingPlan, Bound, PipelinePlan, View};
use super::storage::{LAYOUT, Storage};
use crate::failure::Failure;
use spvfuzz_job::{AddressMode, BorderColor, CompareOp, Filter, Job, Sampler};

pub(super) struct Descriptors {
    layout: vk::PipelineLayout,
    /// Those that are input attachments have to be the framebuffer's too.
    views: Vec<(View, vk::ImageView)>,
    stages: vk::ShaderStageFlags,
    sets: Vec<vk::DescriptorSet>,
    dynamic_offsets: Vec<u32>,
}

impl Descriptors {
    pub fn new(
        arena: &mut Arena,
        job: &Job,
        plan: &PipelinePlan,
        layout: &Layout,
        storage: &Storage,
    ) -> Result<Self, Failure> {
        let mut descriptors = Self {
            layout: layout.raw,
            views: Vec::new(),
            stages: layout.stages,
            sets: allocate(arena, &plan.bindings, &layout.sets)?,
            dynamic_offsets: plan
                .bindings
                .iter()
                .flat_map(|binding| &binding.dynamic_offsets)
                .copied()
                .collect(),
        };
        for binding in &plan.bindings {
            for (element, &bound) in (0..).zip(&binding.descriptors) {
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(descriptors.sets[binding.set as usize])
                    .dst_binding(binding.binding)
                    .dst_array_element(element)
                    .descriptor_type(binding.ty);
                descriptors.write(arena, job, storage, write, bound)?;
            }
        }
        Ok(descriptors)
    }

    pub fn bind(&self, gpu: &Gpu, point: vk::PipelineBindPoint, push_constants: &[u8]) {
        let Self { layout, stages, ref sets, ref dynamic_offsets, .. } = *self;
        // SAFETY: the command buffer is recording, and all of this was made for the one layout.
        unsafe {
            if !sets.is_empty() {
                gpu.device.cmd_bind_descriptor_sets(
                    gpu.commands,
                    point,
                    layout,
                    0,
                    sets,
                    dynamic_offsets,
                );
            }
            if !push_constants.is_empty() {
                gpu.device.cmd_push_constants(gpu.commands, layout, stages, 0, push_constants);
            }
        }
    }

    fn write(
        &mut self,
        arena: &mut Arena,
        job: &Job,
        storage: &Storage,
        write: vk::WriteDescriptorSet<'_>,
        bound: Bound,
    ) -> Result<(), Failure> {
        let (buffers, texels, images);
        let write = match bound {
            Bound::Buffer { buffer, offset, size } => {
                buffers = [vk::DescriptorBufferInfo {
                    buffer: storage.buffers[buffer],
                    offset,
                    range: size,
                }];
                write.buffer_info(&buffers)
            }
            Bound::Texels { buffer, offset, size, format } => {
                let info = vk::BufferViewCreateInfo::default().buffer(storage.buffers[buffer]);
                let info = info.format(format).offset(offset).range(size);
                texels = [arena.create(ash::Device::create_buffer_view, &info)?];
                write.texel_buffer_view(&texels)
            }
            Bound::Image { view, sampler } => {
                let mut info = vk::DescriptorImageInfo::default().image_layout(LAYOUT);
                if let Some(view) = view {
                    info.image_view = self.view(arena, storage, view)?;
                }
                if let Some(sampler) = sampler {
                    info.sampler = arena.create(
                        ash::Device::create_sampler,
                        &sampler_info(&job.samplers[sampler]),
                    )?;
                }
                images = [info];
                write.image_info(&images)
            }
        };
        // SAFETY: the set is not in use, and the plan gave the binding this type.
        unsafe { arena.gpu.device.update_descriptor_sets(&[write], &[]) };
        Ok(())
    }

    pub fn view(
        &mut self,
        arena: &mut Arena,
        storage: &Storage,
        view: View,
    ) -> Result<vk::ImageView, Failure> {
        if let Some(&(_, made)) = self.views.iter().find(|(own, _)| *own == view) {
            return Ok(made);
        }
        let made = storage.view(arena, &view)?;
        self.views.push((view, made));
        Ok(made)
    }
}

fn allocate(
    arena: &mut Arena,
    bindings: &[BindingPlan],
    layouts: &[vk::DescriptorSetLayout],
) -> Result<Vec<vk::DescriptorSet>, Failure> {
    if layouts.is_empty() {
        return Ok(Vec::new());
    }
    let size = |binding: &BindingPlan| vk::DescriptorPoolSize {
        ty: binding.ty,
        descriptor_count: binding.descriptors.len() as u32,
    };
    let sizes: Vec<_> = bindings.iter().map(size).collect();
    let info =
        vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
    let pool = arena.create(ash::Device::create_descriptor_pool, &info)?;
    let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(layouts);
    // SAFETY: the pool is new, and sized for these layouts.
    unsafe { arena.gpu.device.allocate_descriptor_sets(&info) }
        .map_err(failed("vkAllocateDescriptorSets"))
}

fn sampler_info(sampler: &Sampler) -> vk::SamplerCreateInfo<'static> {
    let filter = |filter| match filter {
        Filter::Nearest => vk::Filter::NEAREST,
        Filter::Linear => vk::Filter::LINEAR,
    };
    let [u, v, w] = sampler.address_modes.map(address_mode);
    vk::SamplerCreateInfo::default()
        .mag_filter(filter(sampler.mag_filter))
        .min_filter(filter(sampler.min_filter))
        .mipmap_mode(match sampler.mipmap_filter {
            Filter::Nearest => vk::SamplerMipmapMode::NEAREST,
            Filter::Linear => vk::SamplerMipmapMode::LINEAR,
        })
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(w)
        .border_color(border_color(sampler.border_color))
        .min_lod(sampler.min_lod)
        .max_lod(sampler.max_lod)
        .unnormalized_coordinates(sampler.unnormalized)
        .compare_enable(sampler.compare.is_some())
        .compare_op(sampler.compare.map(compare_op).unwrap_or_default())
}

fn address_mode(mode: AddressMode) -> vk::SamplerAddressMode {
    match mode {
        AddressMode::Repeat => vk::SamplerAddressMode::REPEAT,
        AddressMode::MirroredRepeat => vk::SamplerAddressMode::MIRRORED_REPEAT,
        AddressMode::ClampToEdge => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        AddressMode::ClampToBorder => vk::SamplerAddressMode::CLAMP_TO_BORDER,
        AddressMode::MirrorClampToEdge => vk::SamplerAddressMode::MIRROR_CLAMP_TO_EDGE,
    }
}

fn border_color(color: BorderColor) -> vk::BorderColor {
    match color {
        BorderColor::FloatTransparentBlack => vk::BorderColor::FLOAT_TRANSPARENT_BLACK,
        BorderColor::IntTransparentBlack => vk::BorderColor::INT_TRANSPARENT_BLACK,
        BorderColor::FloatOpaqueBlack => vk::BorderColor::FLOAT_OPAQUE_BLACK,
        BorderColor::IntOpaqueBlack => vk::BorderColor::INT_OPAQUE_BLACK,
        BorderColor::FloatOpaqueWhite => vk::BorderColor::FLOAT_OPAQUE_WHITE,
        BorderColor::IntOpaqueWhite => vk::BorderColor::INT_OPAQUE_WHITE,
    }
}

fn compare_op(op: CompareOp) -> vk::CompareOp {
    match op {
        CompareOp::Never => vk::CompareOp::NEVER,
        CompareOp::Less => vk::CompareOp::LESS,
        CompareOp::Equal => vk::CompareOp::EQUAL,
        CompareOp::LessOrEqual => vk::CompareOp::LESS_OR_EQUAL,
        CompareOp::Greater => vk::CompareOp::GREATER,
        CompareOp::NotEqual => vk::CompareOp::NOT_EQUAL,
        CompareOp::GreaterOrEqual => vk::CompareOp::GREATER_OR_EQUAL,
        CompareOp::Always => vk::CompareOp::ALWAYS,
    }
}
