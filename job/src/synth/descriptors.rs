//! Buffers, images and samplers for a shader's descriptors and push constants.

use spirv::{Dim, ImageFormat};
use spvfuzz_ir::{Id, Module};

use super::leaves::Leaf;
use super::wishes::named_members;
use super::{Error, Input, MAX_TOTAL_BYTES, Role, Template, leaves, name_of};
use crate::reflect::{ImageType, Interface, Resource};
use crate::{
    AddressMode, Binding, CompareOp, DataType, Descriptor, DescriptorKind, Dimension, Element,
    Filter, Format, ImageShape, Layout, Sampler, ScalarType,
};

const MAX_DESCRIPTORS: u32 = 1024;
/// The length given to a descriptor array of no fixed length. Longer read-only ones repeat.
const DISTINCT_DESCRIPTORS: u32 = 8;
/// A block with more scalars than this is a table.
const MOST_NAMED: usize = 128;
const LAYERS: u32 = 4;
const CUBE_FACES: u32 = 6;
const MAX_IMAGE_SIDE: u32 = 4096;
/// Vulkan's least `maxUniformBufferRange`.
const UNIFORM_BYTES: u64 = 16_384;

impl Template {
    pub(super) fn add_descriptors(
        &mut self,
        module: &Module,
        interface: &Interface,
    ) -> Result<(), Error> {
        let counts = interface.resources.iter().map(|resource| u64::from(count_of(resource)));
        if counts.sum::<u64>() > MAX_DESCRIPTORS.into() {
            return Err(Error::unsupported(format!("over {MAX_DESCRIPTORS} descriptors")));
        }
        for aliases in interface.resources.chunk_by(|a, b| (a.set, a.binding) == (b.set, b.binding))
        {
            let binding = self.binding(module, aliases, interface)?;
            self.job.pipelines[0].bindings.push(binding);
        }
        if let Some(push) = interface.push_constants {
            let buffer =
                self.add_block(module, "push_constants".to_owned(), push.ty, push.size, true)?;
            self.job.pipelines[0].push_constants = Some(buffer);
        }
        Ok(())
    }

    /// One binding for all the variables that share it.
    fn binding(
        &mut self,
        module: &Module,
        aliases: &[Resource],
        interface: &Interface,
    ) -> Result<Binding, Error> {
        let Resource { set, binding, kind, .. } = aliases[0];
        let fits_all = |&kind: &DescriptorKind| aliases.iter().all(|alias| alias.accepts(kind));
        let kind = [kind, DescriptorKind::CombinedImageSampler]
            .into_iter()
            .find(fits_all)
            .ok_or_else(|| {
                Error::unsupported(format!(
                    "different kinds of descriptor at set {set}, binding {binding}"
                ))
            })?;
        let largest =
            aliases.iter().max_by_key(|alias| (alias.image.is_some(), self.block_length(alias)));
        let resource = largest.unwrap_or(&aliases[0]);
        let name = name_of(module, [resource.variable, resource.ty], || {
            format!("set{set}_binding{binding}")
        });
        let has_sampler =
            matches!(kind, DescriptorKind::Sampler | DescriptorKind::CombinedImageSampler);
        let sampler = has_sampler.then(|| self.add_sampler(&name, aliases, interface));
        let count = aliases.iter().map(count_of).max().unwrap_or(1);
        let distinct = if kind.is_writable() { count } else { count.min(DISTINCT_DESCRIPTORS) };
        let descriptor = |index| {
            let name = if count == 1 { name.clone() } else { format!("{name}_{index}") };
            Ok(Descriptor {
                buffer: self.backing(module, name, resource)?,
                sampler,
                ..Descriptor::default()
            })
        };
        let descriptors = (0..distinct).map(descriptor).collect::<Result<Vec<_>, Error>>()?;
        Ok(Binding {
            set,
            binding,
            kind,
            descriptors: descriptors.into_iter().cycle().take(count as usize).collect(),
        })
    }

    fn backing(
        &mut self,
        module: &Module,
        name: String,
        resource: &Resource,
    ) -> Result<Option<usize>, Error> {
        match (&resource.image, resource.kind) {
            (Some(image), kind) => self.add_image(name, image, kind).map(Some),
            (None, DescriptorKind::Uniform | DescriptorKind::Storage) => {
                let is_settings = resource.kind == DescriptorKind::Uniform;
                self.add_block(module, name, resource.ty, self.block_length(resource), is_settings)
                    .map(Some)
            }
            (None, DescriptorKind::Sampler) => Ok(None),
            (None, _) => Err(Error::unsupported(format!("the image type of {name}"))),
        }
    }

    /// Fits every image that the shader samples through these variables.
    fn add_sampler(&mut self, name: &str, aliases: &[Resource], interface: &Interface) -> usize {
        let images = interface.resources.iter().filter_map(|resource| {
            let image = resource.image.as_ref()?;
            let meets = |own: &Resource| {
                own.variable == resource.variable || image.usage.samplers.contains(&own.variable)
            };
            aliases.iter().any(meets).then_some(image)
        });
        let compares = images.clone().any(|image| image.usage.compared);
        let can_filter = !compares
            && images.clone().all(|image| {
                matches!(image.sampled_type, ScalarType::Float(_))
                    && image.format == ImageFormat::Unknown
            });
        let filter = if can_filter { Filter::Linear } else { Filter::Nearest };
        let modes = [AddressMode::Repeat, AddressMode::ClampToEdge, AddressMode::MirroredRepeat];
        self.job.samplers.push(Sampler {
            name: format!("{name}_sampler"),
            mag_filter: filter,
            min_filter: filter,
            address_modes: [modes[self.job.samplers.len() % modes.len()]; 3],
            max_lod: self.scale.mip_levels as f32,
            compare: compares.then_some(CompareOp::LessOrEqual),
            ..Sampler::default()
        });
        self.job.samplers.len() - 1
    }

    /// The length of runtime arrays and texel buffers.
    pub(super) fn array_length(&self) -> u64 {
        let [width, height] = self.span.map(u64::from);
        (width * height).max(32) * u64::from(self.scale.margin)
    }

    fn block_length(&self, resource: &Resource) -> u64 {
        let array = resource
            .runtime_stride
            .map_or(0, |stride| u64::from(stride).saturating_mul(self.array_length()));
        let room = if resource.kind == DescriptorKind::Uniform { UNIFORM_BYTES } else { u64::MAX };
        resource.least_size.saturating_add(array.min(room.saturating_sub(resource.least_size)))
    }

    fn add_block(
        &mut self,
        module: &Module,
        name: String,
        ty: Id,
        length: u64,
        is_settings: bool,
    ) -> Result<usize, Error> {
        let leaves = leaves::of_block(module, ty, length.min(MAX_TOTAL_BYTES as u64) as usize)?;
        let given = match is_settings {
            true => self.wishes.members(module, (ty, &leaves), &mut self.unmet)?,
            false => Vec::new(),
        };
        // A runtime array is data, which a fill gives better than a list of names.
        let last = module.def(ty).and_then(|block| block.ids().last());
        let is_data = last.and_then(|id| module.op_of(id)) == Some(spirv::Op::TypeRuntimeArray);
        let named = named_layout(module, ty, &leaves, length).filter(|_| !is_data);
        let (buffer, index) =
            (self.add_filled(name, length, leaves, is_settings)?, self.inputs.len() - 1);
        self.inputs[index].given = given;
        if let Some(layout) = named {
            self.job.buffers[buffer].element = Element::Struct(layout);
        }
        self.add_targets(module, (index, ty), 0)?;
        Ok(buffer)
    }

    pub(super) fn add_filled(
        &mut self,
        name: String,
        length: u64,
        leaves: Vec<Leaf>,
        is_settings: bool,
    ) -> Result<usize, Error> {
        let length = length.max(4).checked_next_multiple_of(4).unwrap_or(u64::MAX);
        // A block of one type is easier to read and edit as that type.
        let scalar = leaves.first().map(|leaf| leaf.field.scalar).filter(|&scalar| {
            leaves.iter().all(|leaf| leaf.field.scalar == scalar)
                && length.is_multiple_of(scalar.bytes() as u64)
        });
        let element = Element::Data(DataType::scalar(scalar.unwrap_or(ScalarType::Uint(32))));
        let buffer = self.add_buffer(name, element, length, None)?;
        self.inputs.push(Input { buffer, leaves, is_settings, given: Vec::new() });
        Ok(buffer)
    }

    fn add_image(
        &mut self,
        name: String,
        image: &ImageType,
        kind: DescriptorKind,
    ) -> Result<usize, Error> {
        if image.multisampled {
            return Err(Error::unsupported(format!("a multisampled image ({name})")));
        }
        let format = format_for(image, kind)
            .ok_or_else(|| Error::unsupported(format!("the format of {name}")))?;
        let shape = (image.dim != Dim::DimBuffer).then(|| self.shape_for(image, kind));
        let texels =
            shape.map_or(self.array_length(), |shape| shape.texels_before(shape.mip_levels) as u64);
        let length = texels * format.texel_bytes() as u64;
        let buffer = self.add_buffer(name, Element::Texel(format), length, shape)?;
        self.fill_elements(buffer, if image.usage.compared { Role::Depth } else { Role::Number });
        Ok(buffer)
    }

    fn shape_for(&self, image: &ImageType, kind: DescriptorKind) -> ImageShape {
        // An image that is only filtered is never out of bounds, so it can be small.
        let is_indexed = image.usage.read || image.usage.written || image.usage.atomic;
        let margin = if self.scale.margin > 2 { 4 } else { 1 };
        let [width, height] = self
            .span
            .map(|side| if is_indexed { (side.max(8) * margin).min(MAX_IMAGE_SIDE) } else { 8 });
        let layers = if image.arrayed { LAYERS } else { 1 };
        let mip_levels =
            if kind == DescriptorKind::StorageImage { 1 } else { self.scale.mip_levels };
        let flat = ImageShape { layers, mip_levels, ..ImageShape::flat(width, height) };
        match image.dim {
            Dim::DimSubpassData => ImageShape::flat(self.span[0], self.span[1]),
            Dim::Dim1D => ImageShape {
                dimension: Dimension::D1,
                extent: [width, 1, 1],
                mip_levels: 1,
                ..flat
            },
            Dim::Dim3D => {
                let extent = [width.min(256), height.min(256), 8];
                ImageShape { dimension: Dimension::D3, extent, layers: 1, mip_levels: 1 }
            }
            Dim::DimCube => ImageShape {
                extent: [width.max(height), width.max(height), 1],
                layers: layers * CUBE_FACES,
                ..flat
            },
            _ => flat,
        }
    }
}

/// For a small block whose members have names.
fn named_layout(module: &Module, block: Id, leaves: &[Leaf], length: u64) -> Option<Layout> {
    (2..=MOST_NAMED).contains(&leaves.len()).then_some(())?;
    let (members, mut fields) =
        (named_members(module, block), Vec::from_iter(leaves.iter().map(|it| it.field)));
    fields.sort_by_key(|field| field.offset);
    let is_word = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_lowercase() || it.is_ascii_uppercase())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let name = |field: &crate::Field| {
        let (name, start, end) = members.iter().find(|it| (it.1..it.2).contains(&field.offset))?;
        let own = Vec::from_iter(fields.iter().filter(|it| (*start..*end).contains(&it.offset)));
        let index = own.iter().position(|&it| it == field).filter(|_| is_word(name))?;
        Some(if own.len() == 1 { name.clone() } else { format!("{name}_{index}") })
    };
    let names: Vec<String> = fields.iter().map(name).collect::<Option<_>>()?;
    let are_apart = std::collections::BTreeSet::from_iter(&names).len() == names.len();
    let stride = length.checked_next_multiple_of(4).filter(|_| are_apart)? as usize;
    Some(Layout { fields, stride, names })
}

fn count_of(resource: &Resource) -> u32 {
    resource.count.unwrap_or(DISTINCT_DESCRIPTORS).max(1)
}

/// The format that the type names, or one that every device has for this use.
fn format_for(image: &ImageType, kind: DescriptorKind) -> Option<Format> {
    let scalar = match image.sampled_type {
        ScalarType::Float(_) if image.usage.sampled && !kind.is_writable() => ScalarType::Float(16),
        ScalarType::Float(bits) => ScalarType::Float(bits.max(32)),
        ScalarType::Int(bits) => ScalarType::Int(bits.max(32)),
        ScalarType::Uint(bits) => ScalarType::Uint(bits.max(32)),
    };
    let rows = if image.usage.atomic || scalar.bytes() == 8 { 1 } else { 4 };
    match image.format {
        _ if image.usage.compared => Format::from_name("D32_SFLOAT"),
        ImageFormat::Unknown => DataType { rows, ..DataType::scalar(scalar) }.format(),
        ImageFormat::R11fG11fB10f => Format::from_name("B10G11R11_UFLOAT_PACK32"),
        ImageFormat::Rgb10A2 => Format::from_name("A2B10G10R10_UNORM_PACK32"),
        ImageFormat::Rgb10a2ui => Format::from_name("A2B10G10R10_UINT_PACK32"),
        plain => plain_format(&format!("{plain:?}")),
    }
}

/// Reads a SPIR-V name such as `Rg16f`.
fn plain_format(name: &str) -> Option<Format> {
    let (channels, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let suffix = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let numeric = match suffix {
        "" => "UNORM",
        "Snorm" => "SNORM",
        "f" => "SFLOAT",
        "i" => "SINT",
        "ui" => "UINT",
        _ => return None,
    };
    let bits = rest.strip_suffix(suffix)?;
    let channels: String =
        channels.to_uppercase().chars().map(|channel| format!("{channel}{bits}")).collect();
    Format::from_name(&format!("{channels}_{numeric}"))
}
