//! The buffers and images that stand for a job's buffers, and the copies between them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ash::vk;
use gpu_allocator::MemoryLocation;

use super::arena::{Arena, Buffer};
use super::gpu::Gpu;
use super::plan::{Form, Holder, ImagePlan, Plan, View, aspects_of};
use crate::failure::Failure;

/// Images stay in the one layout that serves every use.
pub(super) const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub(super) struct Storage {
    /// In the device's own memory.
    pub buffers: Vec<vk::Buffer>,
    /// Of those that shaders may reach by address.
    pub addresses: Vec<u64>,
    sizes: Vec<usize>,
    images: BTreeMap<Holder, (vk::Image, ImagePlan)>,
    /// The forms that hold their buffer's latest contents.
    fresh: BTreeSet<Holder>,
}

/// Host memory, cut into one part for each of several buffers.
pub(super) struct Staging {
    buffer: Buffer,
    parts: Vec<Range<usize>>,
}

impl Staging {
    pub fn new(
        arena: &mut Arena,
        sizes: impl Iterator<Item = usize>,
        location: MemoryLocation,
    ) -> Result<Self, Failure> {
        let mut end = 0_usize;
        let part = |size| {
            let start = end.next_multiple_of(16);
            end = start + size;
            start..end
        };
        let parts = sizes.map(part).collect();
        Ok(Self { buffer: arena.buffer(end, vk::BufferUsageFlags::empty(), location)?, parts })
    }

    pub fn bytes<'a>(&self, arena: &'a mut Arena, part: usize) -> &'a mut [u8] {
        &mut arena.mapped(self.buffer)[self.parts[part].clone()]
    }

    fn place(&self, part: usize) -> (vk::Buffer, usize) {
        (self.buffer.raw, self.parts[part].start)
    }
}

impl Storage {
    pub fn new(arena: &mut Arena, plan: &Plan) -> Result<Self, Failure> {
        let sizes: Vec<usize> = plan.job.buffers.iter().map(|buffer| buffer.bytes.len()).collect();
        let (mut buffers, mut addresses) = (Vec::new(), Vec::new());
        for (&size, &usage) in sizes.iter().zip(&plan.buffer_usage) {
            let buffer = arena.buffer(size, usage, MemoryLocation::GpuOnly)?.raw;
            let info = vk::BufferDeviceAddressInfo::default().buffer(buffer);
            // SAFETY: the buffer was made for this, and has its memory.
            let address = || unsafe { arena.gpu.device.get_buffer_device_address(&info) };
            let has_one = usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS);
            addresses.push(if has_one { address() } else { 0 });
            buffers.push(buffer);
        }
        let mut images = BTreeMap::new();
        for (&holder, image) in plan.images.iter().filter(|(_, own)| own.owner.is_none()) {
            images.insert(holder, (arena.image(&image.create_info())?, *image));
        }
        for (&holder, image) in &plan.images {
            let shared = image.owner.map(|owner| (holder, (images[&owner].0, *image)));
            images.extend(shared);
        }
        Ok(Self { buffers, addresses, sizes, images, fresh: BTreeSet::new() })
    }

    pub fn view(&self, arena: &mut Arena, view: &View) -> Result<vk::ImageView, Failure> {
        let (image, plan) = self.images[&view.image];
        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(view.ty)
            .format(plan.format)
            .subresource_range(subresources(
                view.aspects,
                view.base_level,
                view.levels,
                view.layers,
            ));
        arena.create(ash::Device::create_image_view, &info)
    }

    /// Records the start of an input set: every buffer gets its part of `upload`.
    pub fn reset(&mut self, gpu: &Gpu, upload: &Staging) {
        gpu.barrier();
        for (index, (&buffer, &size)) in self.buffers.iter().zip(&self.sizes).enumerate() {
            copy(gpu, upload.place(index), (buffer, 0), size);
        }
        self.fresh = (0..self.buffers.len()).map(|buffer| (buffer, Form::Linear)).collect();
        let transition = |(image, plan): &(vk::Image, ImagePlan)| {
            vk::ImageMemoryBarrier::default()
                .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
                .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
                .new_layout(LAYOUT)
                .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .image(*image)
                .subresource_range(whole(plan))
        };
        let owned = || self.images.values().filter(|(_, plan)| plan.owner.is_none());
        let transitions: Vec<_> = owned().map(transition).collect();
        if !transitions.is_empty() {
            let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::DependencyFlags::empty());
            // SAFETY: the command buffer is recording, and the images' old contents are not needed.
            unsafe {
                gpu.device.cmd_pipeline_barrier(
                    gpu.commands,
                    all,
                    all,
                    flags,
                    &[],
                    &[],
                    &transitions,
                )
            }
        }
        for (image, plan) in owned().filter(|(_, plan)| plan.shape.samples() > 1) {
            let (device, range) = (&gpu.device, [whole(plan)]);
            // SAFETY: the command buffer is recording, and each call gets its own kind of image.
            unsafe {
                match plan.aspect {
                    vk::ImageAspectFlags::COLOR => device.cmd_clear_color_image(
                        gpu.commands,
                        *image,
                        LAYOUT,
                        &Default::default(),
                        &range,
                    ),
                    _ => device.cmd_clear_depth_stencil_image(
                        gpu.commands,
                        *image,
                        LAYOUT,
                        &Default::default(),
                        &range,
                    ),
                }
            }
        }
        let multisampled = self.images.iter().filter(|(_, (_, plan))| plan.shape.samples() > 1);
        self.fresh.extend(multisampled.map(|(&holder, _)| holder));
        gpu.barrier();
    }

    /// Records whatever copies bring one form of a buffer up to date.
    pub fn refresh(&mut self, gpu: &Gpu, holder @ (buffer, form): Holder) {
        if self.fresh.contains(&holder) {
            return;
        }
        let (device, linear) = (&gpu.device, self.buffers[buffer]);
        if form == Form::Linear {
            let latest = self.fresh.iter().find(|fresh| fresh.0 == buffer);
            let (image, plan) = &self.images[latest.expect("some form is always fresh")];
            // SAFETY: the plan has checked that the buffer holds every level of the image.
            unsafe {
                device.cmd_copy_image_to_buffer(gpu.commands, *image, LAYOUT, linear, &levels(plan))
            }
        } else {
            self.refresh(gpu, (buffer, Form::Linear));
            let (image, plan) = &self.images[&holder];
            // SAFETY: as above.
            unsafe {
                device.cmd_copy_buffer_to_image(gpu.commands, linear, *image, LAYOUT, &levels(plan))
            }
        }
        gpu.barrier();
        self.fresh.insert(holder);
    }

    /// Notes that one form has changed, which leaves the others stale.
    pub fn note_write(&mut self, holder: Holder) {
        self.fresh.retain(|fresh| fresh.0 != holder.0);
        self.fresh.insert(holder);
    }

    pub fn copy(&mut self, gpu: &Gpu, from: usize, to: usize) {
        if from != to {
            self.copy_out(gpu, from, (self.buffers[to], 0));
            self.note_write((to, Form::Linear));
        }
    }

    pub fn download(&mut self, gpu: &Gpu, buffer: usize, staging: &Staging, part: usize) {
        self.copy_out(gpu, buffer, staging.place(part));
    }

    fn copy_out(&mut self, gpu: &Gpu, buffer: usize, to: (vk::Buffer, usize)) {
        self.refresh(gpu, (buffer, Form::Linear));
        copy(gpu, (self.buffers[buffer], 0), to, self.sizes[buffer]);
        gpu.barrier();
    }
}

fn copy(gpu: &Gpu, from: (vk::Buffer, usize), to: (vk::Buffer, usize), size: usize) {
    let [src_offset, dst_offset, size] = [from.1, to.1, size].map(|bytes| bytes as u64);
    let region = vk::BufferCopy { src_offset, dst_offset, size };
    if size > 0 {
        // SAFETY: the command buffer is recording, and both places were sized for this buffer.
        unsafe { gpu.device.cmd_copy_buffer(gpu.commands, from.0, to.0, &[region]) }
    }
}

fn whole(plan: &ImagePlan) -> vk::ImageSubresourceRange {
    subresources(aspects_of(plan.format), 0, plan.shape.mip_levels, plan.shape.layers)
}

fn subresources(
    aspects: vk::ImageAspectFlags,
    base: u32,
    levels: u32,
    layers: u32,
) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default()
        .aspect_mask(aspects)
        .base_mip_level(base)
        .level_count(levels)
        .layer_count(layers)
}

fn levels(plan: &ImagePlan) -> Vec<vk::BufferImageCopy> {
    let level = |level| {
        let [width, height, depth] = plan.shape.level_extent(level);
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(plan.aspect);
        vk::BufferImageCopy::default()
            .buffer_offset((plan.shape.texels_before(level) * plan.texel_bytes) as u64)
            .image_subresource(layers.mip_level(level).layer_count(plan.shape.layers))
            .image_extent(vk::Extent3D { width, height, depth })
    };
    (0..plan.shape.mip_levels).map(level).collect()
}
