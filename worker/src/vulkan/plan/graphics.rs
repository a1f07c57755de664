//! A graphics pipeline's attachments, viewport and the link between its stages.

use ash::vk::{self, FormatFeatureFlags2 as FormatFeatures, ImageAspectFlags as Aspects};

use super::bindings::bound_to;
use super::images::require_features;
use super::{Assembly, Bound, Checked, PipelinePlan, Planner, StagePlan, Support, View};
use super::{at_most, invalid, require, unsupported};
use spvfuzz_job::reflect::{Interface, Slot, Varying};
use spvfuzz_job::{Blend, FixedFunction, Graphics, Raster, VertexInput, Viewport};

#[derive(Default)]
pub struct GraphicsPlan {
    pub extent: vk::Extent2D,
    pub viewport: vk::Viewport,
    /// By location.
    pub color: Vec<Option<View>>,
    /// How each of those is written.
    pub writes: Vec<(vk::ColorComponentFlags, Option<[Blend; 2]>)>,
    /// By input attachment index.
    pub inputs: Vec<Option<View>>,
    /// The vertex inputs that the shader declares, and their formats.
    pub attributes: Vec<(VertexInput, vk::Format)>,
    pub assemblies: Vec<Assembly>,
    /// By location, or empty.
    pub resolves: Vec<Option<View>>,
    pub depth_stencil: Option<View>,
    /// The parts of that attachment that the pipeline has.
    pub tested: vk::ImageAspectFlags,
    pub samples: u32,
    pub state: FixedFunction,
    pub raster: Raster,
}

impl Planner<'_, '_> {
    pub(super) fn graphics(
        &mut self,
        graphics: &Graphics,
        pipeline: &PipelinePlan,
    ) -> Checked<GraphicsPlan> {
        if !self.support.can_draw {
            return Err(unsupported!("the device has no graphics queue"));
        }
        let limits = &self.support.limits;
        let [width, height] = graphics.framebuffer;
        if width == 0 || height == 0 {
            return Err(invalid!("the framebuffer is empty"));
        }
        at_most(width, limits.max_framebuffer_width, "pixels across")?;
        at_most(height, limits.max_framebuffer_height, "pixels down")?;
        let mut plan = GraphicsPlan {
            extent: vk::Extent2D { width, height },
            viewport: viewport(graphics, limits)?,
            state: graphics.state,
            tested: [(graphics.depth, Aspects::DEPTH), (graphics.stencil, Aspects::STENCIL)]
                .into_iter()
                .filter(|(buffer, _)| buffer.is_some())
                .fold(Aspects::empty(), |all, (_, aspect)| all | aspect),
            ..GraphicsPlan::default()
        };
        for color in &graphics.color {
            at_most(
                u64::from(color.location) + 1,
                limits.max_color_attachments,
                "colour attachments",
            )?;
            let view = self.attachment_view(color.buffer, color.mip_level, Aspects::COLOR)?;
            if plan.color.contains(&Some(view)) || place(&mut plan.color, color.location, view) {
                return Err(invalid!(
                    "the colour attachment at location {} is a repeat",
                    color.location
                ));
            }
        }
        plan.depth_stencil = self.depth_stencil_view(graphics)?;
        self.add_resolves(graphics, &mut plan)?;
        if let Some(fragment) = interface(&pipeline.stages, vk::ShaderStageFlags::FRAGMENT) {
            plan.inputs = input_attachments(fragment, pipeline, limits)?;
            let masks = self.write_masks(fragment, plan.color.len()).into_iter();
            plan.writes = masks.map(|mask| (mask, graphics.state.blend)).collect();
        }
        check_state(&plan, &pipeline.stages, self.support)?;
        let samples = self.job.samples_in(graphics);
        let mut attached =
            plan.color.iter().chain(&plan.inputs).flatten().chain(&plan.depth_stencil);
        if attached.any(|view| view.samples != samples) {
            return Err(invalid!("its attachments differ in their numbers of samples"));
        }
        if samples > 1 && limits.standard_sample_locations == vk::FALSE {
            return Err(unsupported!("the device has no standard sample locations"));
        }
        let mut bound = pipeline.bindings.iter().flat_map(|binding| &binding.descriptors);
        let is_attached =
            |view: View| view.samples > 1 && graphics.attachments().any(|it| it == view.image.0);
        if bound
            .any(|own| matches!(*own, Bound::Image { view: Some(view), .. } if is_attached(view)))
        {
            return Err(unsupported!("a draw cannot read its own multisampled attachment"));
        }
        plan.samples = samples;
        let mut views = plan
            .color
            .iter()
            .chain(&plan.inputs)
            .chain(&plan.resolves)
            .flatten()
            .chain(&plan.depth_stencil);
        views.try_for_each(|view| self.check_covers(view, graphics.framebuffer))?;
        Ok(plan)
    }

    /// Where there are both, either's view shows the two.
    fn depth_stencil_view(&mut self, graphics: &Graphics) -> Checked<Option<View>> {
        let stencil = graphics.stencil.map(|own| self.attachment_view(own, 0, Aspects::STENCIL));
        let stencil = stencil.transpose()?;
        let depth = graphics.depth.map(|own| self.attachment_view(own, 0, Aspects::DEPTH));
        Ok(depth.transpose()?.or(stencil))
    }

    fn add_resolves(&mut self, graphics: &Graphics, plan: &mut GraphicsPlan) -> Checked {
        for (index, &buffer) in graphics.resolves.iter().enumerate() {
            let view = self.attachment_view(buffer, 0, Aspects::COLOR)?;
            let fits =
                |own: View| own.samples > 1 && view.samples == 1 && own.format == view.format;
            let source = graphics.color.get(index).map(|color| color.location);
            let source = source.filter(|&location| plan.color[location as usize].is_some_and(fits));
            match source.filter(|_| !plan.resolves.contains(&Some(view))) {
                Some(location) => place(&mut plan.resolves, location, view),
                None => {
                    let name = &self.job.buffers[buffer].name;
                    return Err(invalid!("no multisampled attachment can be resolved to `{name}`"));
                }
            };
            plan.resolves.resize(plan.color.len(), None);
        }
        Ok(())
    }

    /// An attachment that the shader has no output for would get undefined values. Keep the old.
    fn write_masks(&self, fragment: &Interface, count: usize) -> Vec<vk::ColorComponentFlags> {
        let is_written = |location| slots(&fragment.outputs).any(|slot| slot.location == location);
        let may_differ = self.support.has("independentBlend");
        let mask = |location| match is_written(location) || !may_differ {
            true => vk::ColorComponentFlags::RGBA,
            false => vk::ColorComponentFlags::empty(),
        };
        (0..count as u32).map(mask).collect()
    }

    fn check_covers(&self, view: &View, [width, height]: [u32; 2]) -> Checked {
        let [own_width, own_height, _] =
            self.plan.images[&view.image].shape.level_extent(view.base_level);
        if own_width < width || own_height < height {
            let name = &self.job.buffers[view.image.0].name;
            return Err(invalid!("the attachment `{name}` is smaller than the framebuffer"));
        }
        Ok(())
    }
}

pub(super) fn check_state(plan: &GraphicsPlan, stages: &[StagePlan], support: &Support) -> Checked {
    for (_, feature) in plan.state.features().into_iter().filter(|own| own.0) {
        require(support, feature, "the pipeline's state")?;
    }
    let limits = &support.limits;
    at_most(
        plan.state.patch_size,
        limits.max_tessellation_patch_size.max(3),
        "vertices in a patch",
    )?;
    if let Some(fragment) =
        interface(stages, vk::ShaderStageFlags::FRAGMENT).filter(|_| plan.state.has_second_source())
    {
        let end = slots(&fragment.outputs).map(Slot::end_location).max().unwrap_or(0);
        at_most(end, limits.max_fragment_dual_src_attachments, "outputs with two sources")?;
    }
    let blended = plan.color.iter().zip(&plan.writes).filter_map(|(view, own)| own.1.and(*view));
    blended.into_iter().try_for_each(|View { format, .. }| {
        require_features(
            format,
            support.format(format).image,
            FormatFeatures::COLOR_ATTACHMENT_BLEND,
        )
    })
}

pub(super) fn interface(stages: &[StagePlan], stage: vk::ShaderStageFlags) -> Option<&Interface> {
    stages.iter().find(|own| own.stage == stage).map(|own| &own.interface)
}

pub(super) fn slots<'a>(
    varyings: impl IntoIterator<Item = &'a Varying>,
) -> impl Iterator<Item = &'a Slot> {
    varyings.into_iter().flat_map(|varying| &varying.slots)
}

/// Puts a view at an index, and says whether another was there.
pub(super) fn place(views: &mut Vec<Option<View>>, index: u32, view: View) -> bool {
    views.resize(views.len().max(index as usize + 1), None);
    views[index as usize].replace(view).is_some_and(|old| old != view)
}

fn viewport(graphics: &Graphics, limits: &vk::PhysicalDeviceLimits) -> Checked<vk::Viewport> {
    let size = graphics.framebuffer.map(|pixels| pixels as f32);
    let whole = Viewport { origin: [0.0; 2], size, depth: [0.0, 1.0] };
    let Viewport { origin: [x, y], size: [width, height], depth } =
        graphics.viewport.unwrap_or(whole);
    let [low, high] = limits.viewport_bounds_range;
    let [widest, tallest] = limits.max_viewport_dimensions.map(|pixels| pixels as f32);
    let fits = (f32::MIN_POSITIVE..=widest).contains(&width)
        && height.abs() <= tallest
        && [x, y, x + width, y + height].iter().all(|edge| (low..=high).contains(edge))
        && depth.iter().all(|depth| (0.0..=1.0).contains(depth));
    if !fits {
        return Err(unsupported!("the viewport is outside the device's limits"));
    }
    Ok(vk::Viewport { x, y, width, height, min_depth: depth[0], max_depth: depth[1] })
}

fn input_attachments(
    fragment: &Interface,
    pipeline: &PipelinePlan,
    limits: &vk::PhysicalDeviceLimits,
) -> Checked<Vec<Option<View>>> {
    let mut views = Vec::new();
    for resource in &fragment.resources {
        let first = resource.image.as_ref().and_then(|image| image.input_attachment_index);
        let Some(first) = first else { continue };
        let bound = bound_to(&pipeline.bindings, resource);
        let bound = &bound[..resource.count.map_or(bound.len(), |count| count as usize)];
        let most = limits.max_per_stage_descriptor_input_attachments;
        at_most(u64::from(first) + bound.len() as u64, most, "input attachment indices")?;
        for (index, bound) in (first..).zip(bound) {
            if let Bound::Image { view: Some(view), .. } = *bound
                && place(&mut views, index, view)
            {
                return Err(invalid!("two images are bound as input attachment {index}"));
            }
        }
    }
    Ok(views)
}
