//! A graphics pipeline's attachments, viewport and the link between its stages.

use ash::vk;

use super::bindings::bound_to;
use super::{Assembly, Bound, Checked, PipelinePlan, Planner, StagePlan, View};
use super::{at_most, invalid, unsupported};
use spvfuzz_job::reflect::{Interface, Slot, Varying};
use spvfuzz_job::{Graphics, VertexInput, Viewport};

#[derive(Default)]
pub struct GraphicsPlan {
    pub extent: vk::Extent2D,
    pub viewport: vk::Viewport,
    /// By location.
    pub color: Vec<Option<View>>,
    pub write_masks: Vec<vk::ColorComponentFlags>,
    /// By input attachment index.
    pub inputs: Vec<Option<View>>,
    /// The vertex inputs that the shader declares, and their formats.
    pub attributes: Vec<(VertexInput, vk::Format)>,
    pub assemblies: Vec<Assembly>,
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
            ..GraphicsPlan::default()
        };
        for color in &graphics.color {
            at_most(
                u64::from(color.location) + 1,
                limits.max_color_attachments,
                "colour attachments",
            )?;
            let view = self.attachment_view(color.buffer, color.mip_level)?;
            if plan.color.contains(&Some(view)) || place(&mut plan.color, color.location, view) {
                return Err(invalid!(
                    "the colour attachment at location {} is a repeat",
                    color.location
                ));
            }
        }
        let stages = &pipeline.stages;
        let vertex = interface(stages, vk::ShaderStageFlags::VERTEX);
        if let Some((vertex, fragment)) =
            vertex.zip(interface(stages, vk::ShaderStageFlags::FRAGMENT))
        {
            check_link(vertex, fragment, limits)?;
            plan.inputs = input_attachments(fragment, pipeline, limits)?;
            plan.write_masks = self.write_masks(fragment, plan.color.len());
        }
        let mut views = plan.color.iter().chain(&plan.inputs).flatten();
        views.try_for_each(|view| self.check_covers(view, graphics.framebuffer))?;
        Ok(plan)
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

fn check_link(
    vertex: &Interface,
    fragment: &Interface,
    limits: &vk::PhysicalDeviceLimits,
) -> Checked {
    let end = |varyings| slots(varyings).map(Slot::end_location).max().unwrap_or(0);
    at_most(end(&vertex.inputs), limits.max_vertex_input_attributes, "vertex input locations")?;
    at_most(
        end(&vertex.outputs),
        limits.max_vertex_output_components / 4,
        "vertex output locations",
    )?;
    at_most(
        end(&fragment.inputs),
        limits.max_fragment_input_components / 4,
        "fragment input locations",
    )?;
    at_most(end(&fragment.outputs), limits.max_fragment_output_attachments, "fragment outputs")?;
    for input in slots(fragment.inputs.iter().filter(|input| input.used)) {
        let is_fed = |word| slots(&vertex.outputs).any(|output| output.words().contains(&word));
        if !input.words().all(is_fed) {
            let location = input.location;
            return Err(invalid!(
                "no vertex output feeds the fragment input at location {location}"
            ));
        }
    }
    Ok(())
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
