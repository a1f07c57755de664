//! Samplers, alone and together with the images that they sample.

use ash::vk::{self, FormatFeatureFlags2 as FormatFeatures};

use super::bindings::{at, bound_to};
use super::images::require_features;
use super::{BindingPlan, Bound, Checked, Planner, View, invalid, require};
use spvfuzz_job::reflect::{ImageUse, Interface};
use spvfuzz_job::{AddressMode, Descriptor, Filter, Sampler};

impl Planner<'_, '_> {
    pub(super) fn sampler(&self, descriptor: &Descriptor) -> Checked<usize> {
        let index = descriptor.sampler.ok_or_else(|| invalid!("it has no sampler"))?;
        let sampler = &self.job.samplers[index];
        let name = &sampler.name;
        if sampler.address_modes.contains(&AddressMode::MirrorClampToEdge) {
            let needs = "samplerMirrorClampToEdge VK_KHR_sampler_mirror_clamp_to_edge";
            require(self.support, needs, format_args!("the sampler `{name}`"))?;
        }
        if !(..=sampler.max_lod).contains(&sampler.min_lod) {
            return Err(invalid!("the least LOD of `{name}` is above its greatest"));
        }
        if sampler.unnormalized && !may_be_unnormalized(sampler) {
            return Err(invalid!(
                "`{name}` has unnormalized coordinates, so it needs one filter, clamping, \
                 no mip levels and no comparison"
            ));
        }
        Ok(index)
    }

    /// Checks each pair of an image and a sampler that a shader may bring together.
    pub(super) fn check_sampling(&self, interface: &Interface, plans: &[BindingPlan]) -> Checked {
        let sampler_of = |bound: &Bound| match *bound {
            Bound::Image { sampler, .. } => sampler,
            _ => None,
        };
        for resource in &interface.resources {
            let usage = resource.image.as_ref().map(|image| &image.usage);
            let Some(usage) = usage.filter(|usage| usage.sampled) else { continue };
            let separate =
                interface.resources.iter().filter(|own| usage.samplers.contains(&own.variable));
            let separate: Vec<_> =
                separate.flat_map(|own| bound_to(plans, own)).filter_map(sampler_of).collect();
            for bound in bound_to(plans, resource) {
                let Bound::Image { view: Some(view), sampler } = bound else { continue };
                let samplers = if separate.is_empty() { sampler.as_slice() } else { &separate };
                samplers
                    .iter()
                    .try_for_each(|&sampler| {
                        self.check_pair(view, &self.job.samplers[sampler], usage)
                    })
                    .map_err(at(resource.set, resource.binding))?;
            }
        }
        Ok(())
    }

    fn check_pair(&self, view: &View, sampler: &Sampler, usage: &ImageUse) -> Checked {
        let name = &sampler.name;
        let is_plain = matches!(view.ty, vk::ImageViewType::TYPE_1D | vk::ImageViewType::TYPE_2D);
        if sampler.unnormalized && (usage.needs_normalized || !is_plain || view.levels > 1) {
            return Err(invalid!(
                "`{name}` has unnormalized coordinates, which only work at an explicit LOD \
                 with no offset, on a 1D or 2D image of one level"
            ));
        }
        let filters = [sampler.mag_filter, sampler.min_filter, sampler.mipmap_filter];
        let compares = view.aspects == vk::ImageAspectFlags::DEPTH && sampler.compare.is_some();
        if filters.contains(&Filter::Linear) && !compares {
            let format = self.plan.images[&view.image].format;
            let linear = FormatFeatures::SAMPLED_IMAGE_FILTER_LINEAR;
            require_features(format, self.support.format(format).image, linear)?;
        }
        Ok(())
    }
}

fn may_be_unnormalized(sampler: &Sampler) -> bool {
    let clamps = |mode| matches!(mode, &AddressMode::ClampToEdge | &AddressMode::ClampToBorder);
    sampler.min_filter == sampler.mag_filter
        && sampler.mipmap_filter == Filter::Nearest
        && [sampler.min_lod, sampler.max_lod] == [0.0; 2]
        && sampler.address_modes[..2].iter().all(clamps)
        && sampler.compare.is_none()
}
