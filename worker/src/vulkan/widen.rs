//! Four-channel stand-ins for textures whose own format a device cannot sample.
//!
//! Few devices sample three-channel formats, or sRGB ones of fewer than four. A shader reads the
//! same values from a copy with the missing channels filled in as Vulkan would fill them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ash::vk::FormatFeatureFlags2 as FormatFeatures;
use spvfuzz_job::Bytes;

use super::support::{Support, vk_format};
use spvfuzz_job::{AddressMode, Buffer, BufferRange, Descriptor, DescriptorKind, Element};
use spvfuzz_job::{Format, Job, Numeric, Pipeline};

/// The job with such bindings pointed at copies. Its observations stay as they are.
pub(super) fn widened<'a>(job: &'a Job, support: &Support) -> Cow<'a, Job> {
    let mut result = Cow::Borrowed(job);
    let mut copies = BTreeMap::new();
    for (index, pipeline) in job.pipelines.iter().enumerate() {
        for (slot, binding) in pipeline.bindings.iter().enumerate() {
            for (element, descriptor) in binding.descriptors.iter().enumerate() {
                let Some(buffer) = descriptor.buffer else { continue };
                let Some(own) = job.buffers[buffer].format() else { continue };
                if lacks(support, binding.kind, own)
                    && let Some(wide) = wide_format(own)
                    && !lacks(support, binding.kind, &wide)
                    && copy_would_do(job, pipeline, descriptor, buffer)
                {
                    let job = result.to_mut();
                    let copy =
                        copies.entry(buffer).or_insert_with(|| add_copy(job, buffer, own, wide));
                    job.pipelines[index].bindings[slot].descriptors[element].buffer = Some(*copy);
                }
            }
        }
    }
    result
}

fn lacks(support: &Support, kind: DescriptorKind, format: &Format) -> bool {
    vk_format(format).is_ok_and(|format| match kind {
        DescriptorKind::UniformTexel => {
            !support.format(format).buffer.contains(FormatFeatures::UNIFORM_TEXEL_BUFFER)
        }
        DescriptorKind::SampledImage | DescriptorKind::CombinedImageSampler => {
            !support.format(format).image.contains(FormatFeatures::SAMPLED_IMAGE)
        }
        _ => false,
    })
}

fn wide_format(own: &Format) -> Option<Format> {
    let bits = own.components()[0].bits;
    let (_, numeric) = own.name().split_once('_').filter(|_| !own.is_packed() && bits <= 32)?;
    Format::from_name(&format!("R{bits}G{bits}B{bits}A{bits}_{numeric}"))
}

/// A copy would miss later writes, shift a range of bytes, and show more of a border's colour.
fn copy_would_do(job: &Job, pipeline: &Pipeline, descriptor: &Descriptor, buffer: usize) -> bool {
    let descriptors = pipeline.bindings.iter().flat_map(|binding| &binding.descriptors);
    let mut samplers =
        descriptors.filter_map(|each| each.sampler).map(|index| &job.samplers[index]);
    descriptor.range == BufferRange::default()
        && !samplers.any(|sampler| sampler.address_modes.contains(&AddressMode::ClampToBorder))
        && !job.commands.iter().any(|command| job.written_by(command).contains(&buffer))
}

fn add_copy(job: &mut Job, buffer: usize, own: &Format, wide: Format) -> usize {
    let copy = job.buffers.len();
    for set in &mut job.further_inputs {
        let given = set.buffers.iter().find(|(index, _)| *index == buffer);
        let bytes = given.map(|(_, bytes)| widen_texels(bytes, own));
        set.buffers.extend(bytes.map(|bytes| (copy, bytes)));
    }
    let Buffer { name, bytes, image, .. } = &job.buffers[buffer];
    let (name, bytes, image) = (name.clone(), widen_texels(bytes, own), *image);
    job.buffers.push(Buffer { name, element: Element::Texel(wide), bytes, image });
    copy
}

fn widen_texels(bytes: &[u8], format: &Format) -> Bytes {
    let size = usize::from(format.components()[0].bits / 8);
    let mut blank = vec![0; 3 * size];
    blank.extend(&one(format.numeric(), size).to_le_bytes()[..size]);
    let mut wide = blank.repeat(bytes.len() / format.texel_bytes());
    for (from, to) in bytes.chunks(format.texel_bytes()).zip(wide.chunks_mut(blank.len())) {
        for (value, component) in from.chunks(size).zip(format.components()) {
            to[component.channel as usize * size..][..size].copy_from_slice(value);
        }
    }
    wide.into()
}

/// The bits of a channel that reads as one.
fn one(numeric: Numeric, bytes: usize) -> u32 {
    let all = u32::MAX >> (32 - 8 * bytes);
    match numeric {
        Numeric::Unorm | Numeric::Srgb => all,
        Numeric::Snorm => all >> 1,
        Numeric::Uint | Numeric::Sint | Numeric::Uscaled | Numeric::Sscaled => 1,
        Numeric::Sfloat | Numeric::Ufloat if bytes == 2 => half::f16::ONE.to_bits().into(),
        Numeric::Sfloat | Numeric::Ufloat => 1.0_f32.to_bits(),
    }
}
