//! A graphics pipeline's render pass and framebuffer.

use ash::vk;
use spvfuzz_job::ClearValues;

use super::arena::Arena;
use super::descriptors::Descriptors;
use super::gpu::Gpu;
use super::plan::{GraphicsPlan, View};
use super::storage::{LAYOUT, Storage};
use crate::failure::Failure;

pub(super) struct RenderPass {
    pub raw: vk::RenderPass,
    views: Vec<View>,
}

pub(super) struct Framebuffer {
    pass: vk::RenderPass,
    framebuffer: vk::Framebuffer,
    area: vk::Rect2D,
    locations: Vec<u32>,
    tested: vk::ImageAspectFlags,
}

impl RenderPass {
    pub fn new(arena: &mut Arena, plan: &GraphicsPlan) -> Result<Self, Failure> {
        let mut views: Vec<View> = Vec::new();
        let mut refer = |view: &Option<View>| {
            let index = view.map(|view| {
                views.iter().position(|&own| own == view).unwrap_or_else(|| {
                    views.push(view);
                    views.len() - 1
                })
            });
            let attachment = index.map_or(vk::ATTACHMENT_UNUSED, |index| index as u32);
            vk::AttachmentReference { attachment, layout: LAYOUT }
        };
        let color: Vec<_> = plan.color.iter().map(&mut refer).collect();
        let inputs: Vec<_> = plan.inputs.iter().map(&mut refer).collect();
        let resolves: Vec<_> = plan.resolves.iter().map(&mut refer).collect();
        let tested = refer(&plan.depth_stencil);
        let attachments: Vec<_> = views.iter().map(attachment).collect();
        let mut subpass =
            vk::SubpassDescription::default().color_attachments(&color).input_attachments(&inputs);
        if plan.depth_stencil.is_some() {
            subpass = subpass.depth_stencil_attachment(&tested);
        }
        if !resolves.is_empty() {
            subpass = subpass.resolve_attachments(&resolves);
        }
        let subpasses = [subpass];
        let info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        Ok(Self { raw: arena.create(ash::Device::create_render_pass, &info)?, views })
    }
}

impl Framebuffer {
    pub fn new(
        arena: &mut Arena,
        (plan, pass): (&GraphicsPlan, &RenderPass),
        storage: &Storage,
        descriptors: &mut Descriptors,
    ) -> Result<Self, Failure> {
        let views = pass.views.iter().map(|&view| descriptors.view(arena, storage, view));
        let views = views.collect::<Result<Vec<_>, _>>()?;
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(pass.raw)
            .attachments(&views)
            .width(plan.extent.width)
            .height(plan.extent.height)
            .layers(1);
        let framebuffer = arena.create(ash::Device::create_framebuffer, &info)?;
        let locations =
            (0..).zip(&plan.color).filter_map(|(location, view)| view.map(|_| location));
        Ok(Self {
            pass: pass.raw,
            framebuffer,
            area: plan.extent.into(),
            locations: locations.collect(),
            tested: plan.tested,
        })
    }

    /// Records the commands of `inside` as one instance of the pass.
    pub fn record(&self, gpu: &Gpu, inside: impl FnOnce()) {
        let info = vk::RenderPassBeginInfo::default()
            .render_pass(self.pass)
            .framebuffer(self.framebuffer)
            .render_area(self.area);
        // SAFETY: the command buffer is recording, and the attachments are in their layout.
        unsafe {
            gpu.device.cmd_begin_render_pass(gpu.commands, &info, vk::SubpassContents::INLINE)
        };
        inside();
        // SAFETY: the pass has one subpass.
        unsafe { gpu.device.cmd_end_render_pass(gpu.commands) };
    }

    pub fn clear(&self, gpu: &Gpu, color: [f32; 4], others: ClearValues) {
        let clear = |&location| vk::ClearAttachment {
            aspect_mask: vk::ImageAspectFlags::COLOR,
            color_attachment: location,
            clear_value: vk::ClearValue { color: vk::ClearColorValue { float32: color } },
        };
        let mut clears: Vec<_> = self.locations.iter().map(clear).collect();
        let depth_stencil =
            vk::ClearDepthStencilValue { depth: others.depth, stencil: others.stencil.into() };
        clears.extend((!self.tested.is_empty()).then_some(vk::ClearAttachment {
            aspect_mask: self.tested,
            color_attachment: 0,
            clear_value: vk::ClearValue { depth_stencil },
        }));
        let area = [vk::ClearRect { rect: self.area, base_array_layer: 0, layer_count: 1 }];
        if !clears.is_empty() {
            // SAFETY: it is inside the pass, whose own attachments and area these are.
            self.record(gpu, || unsafe {
                gpu.device.cmd_clear_attachments(gpu.commands, &clears, &area)
            });
        }
    }
}

fn attachment(view: &View) -> vk::AttachmentDescription {
    vk::AttachmentDescription::default()
        .format(view.format)
        .samples(vk::SampleCountFlags::from_raw(view.samples))
        .load_op(vk::AttachmentLoadOp::LOAD)
        .store_op(vk::AttachmentStoreOp::STORE)
        .stencil_load_op(vk::AttachmentLoadOp::LOAD)
        .stencil_store_op(vk::AttachmentStoreOp::STORE)
        .initial_layout(LAYOUT)
        .final_layout(LAYOUT)
}
