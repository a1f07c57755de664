//! The images and texel buffers of a program: their types, samplers and texels.
//!
//! Sizes are powers of two and most filters are nearest, so a coordinate in the middle of a texel
//! gives one exact answer. All texels are random, so a wrong level, layer, face or offset shows.

use rand::RngExt;
use spirv::{Capability, Dim, ImageFormat, Op, StorageClass};
use spvfuzz_ir::{Id, Inst, Type};
use spvfuzz_job::{
    AddressMode, Binding, BorderColor, Buffer, CompareOp, Descriptor, DescriptorKind, Dimension,
    Element, Filter, Format, ImageShape, Job, Numeric, Pipeline, Sampler,
};

use crate::domain::{Domain, encode};
use crate::rng::Rng;
use crate::ty::{F32, I32, Ty, U32};
use crate::weights;
use crate::writer::Writer;

/// With arrays of three, this stays within the sampled images that every device can bind.
pub const MOST_IMAGES: usize = 4;
/// The buffers are bound before them. Each image has two bindings, the second for its sampler.
const FIRST_BINDING: u32 = 4;
pub const END_OF_BINDINGS: u32 = FIRST_BINDING + 2 * MOST_IMAGES as u32;

/// Vulkan requires each of these for sampling. Those with a SPIR-V name are also required for
/// storage images and texel buffers.
const FORMATS: [(&str, ImageFormat); 21] = [
    ("R32_UINT", ImageFormat::R32ui),
    ("R32_SINT", ImageFormat::R32i),
    ("R32_SFLOAT", ImageFormat::R32f),
    ("R8G8B8A8_UNORM", ImageFormat::Rgba8),
    ("R8G8B8A8_SNORM", ImageFormat::Rgba8Snorm),
    ("R8G8B8A8_UINT", ImageFormat::Rgba8ui),
    ("R8G8B8A8_SINT", ImageFormat::Rgba8i),
    ("R16G16B16A16_UINT", ImageFormat::Rgba16ui),
    ("R16G16B16A16_SINT", ImageFormat::Rgba16i),
    ("R16G16B16A16_SFLOAT", ImageFormat::Rgba16f),
    ("R32G32B32A32_UINT", ImageFormat::Rgba32ui),
    ("R32G32B32A32_SINT", ImageFormat::Rgba32i),
    ("R32G32B32A32_SFLOAT", ImageFormat::Rgba32f),
    ("R8_UNORM", ImageFormat::Unknown),
    ("R8G8_SINT", ImageFormat::Unknown),
    ("R16_UINT", ImageFormat::Unknown),
    ("R16G16_SFLOAT", ImageFormat::Unknown),
    ("R32G32_UINT", ImageFormat::Unknown),
    ("B8G8R8A8_UNORM", ImageFormat::Unknown),
    ("R8G8B8A8_SRGB", ImageFormat::Unknown),
    ("A2B10G10R10_UNORM_PACK32", ImageFormat::Unknown),
];
const STORAGE_FORMATS: usize = 13;
/// The first two formats, which take atomics.
const ATOMIC_FORMATS: usize = 2;
const DEPTH_FORMAT: usize = 2;

#[derive(Clone, Debug)]
pub struct Image {
    pub kind: DescriptorKind,
    pub dim: Dim,
    pub is_arrayed: bool,
    pub shape: ImageShape,
    pub format: Format,
    /// The type of each channel in the shader.
    pub channel: Ty,
    /// If it is written, each invocation has the column of its own number.
    pub is_written: bool,
    /// Only samplers with descriptors of their own can be more than one.
    pub samplers: Vec<Sampler>,
    /// The set and the binding.
    pub binding: (u32, u32),
    /// More than one for an array of descriptors.
    pub count: u32,
    /// Its `OpTypeImage`, and the type of each of its descriptors.
    pub ty: Id,
    pub held: Id,
    pub variable: Id,
    /// Set if the sampler has a descriptor of its own.
    pub sampler_variable: Option<Id>,
}

impl Image {
    /// How many coordinates name a texel within a layer or a face.
    pub fn axes(&self) -> usize {
        match self.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D => 3,
            _ => 2,
        }
    }

    pub fn is_sampled(&self) -> bool {
        !self.samplers.is_empty()
    }

    pub fn is_cube(&self) -> bool {
        self.dim == Dim::DimCube
    }

    pub fn is_depth(&self) -> bool {
        self.samplers.first().is_some_and(|own| own.compare.is_some())
    }

    /// The second image of an array is larger, so that a query shows a wrong descriptor too. At three
    /// times the width, the middle of a texel is still the middle of one.
    fn shape_of(&self, index: u32) -> ImageShape {
        let mut shape = self.shape;
        if index == 1 {
            shape.extent[0] *= if self.is_cube() { 1 } else { 3 };
            shape.layers += u32::from(self.is_arrayed) * if self.is_cube() { 6 } else { 1 };
            shape.mip_levels = if self.is_sampled() { 3 } else { 1 };
        }
        shape
    }

    fn texels(&self, shape: ImageShape, rng: &mut Rng) -> Vec<u8> {
        let length = shape.texels_before(shape.mip_levels) * self.format.texel_bytes();
        if self.format.numeric() != Numeric::Sfloat {
            return (0..length).map(|_| rng.source.random()).collect();
        }
        // Depths lie between the numbers that they are compared with.
        let (width, (first, step)) = (
            u32::from(self.format.components()[0].bits),
            if self.is_depth() { (1.0 / 128.0, 1.0 / 64.0) } else { (-8.0, 0.25) },
        );
        let bytes = width as usize / 8;
        let floats = (0..length / bytes).map(|_| first + step * f64::from(rng.below(64)));
        floats.flat_map(|real| encode(real, width).to_le_bytes().into_iter().take(bytes)).collect()
    }

    /// Adds it and its samplers to a job.
    pub fn bind(&self, name: &str, job: &mut Job, pipeline: &mut Pipeline, rng: &mut Rng) {
        let samplers = Vec::from_iter(self.samplers.iter().enumerate().map(|(index, own)| {
            job.samplers.push(Sampler { name: format!("{name}_sampler{index}"), ..own.clone() });
            job.samplers.len() - 1
        }));
        let descriptors = Vec::from_iter((0..self.count).map(|index| {
            job.buffers.push(Buffer {
                name: format!("{name}_{index}"),
                element: Element::Texel(self.format.clone()),
                bytes: self.texels(self.shape_of(index), rng).into(),
                image: (self.dim != Dim::DimBuffer).then_some(self.shape_of(index)),
            });
            let sampler = samplers.first().copied().filter(|_| self.sampler_variable.is_none());
            Descriptor { sampler, ..Descriptor::of_buffer(job.buffers.len() - 1) }
        }));
        let (set, binding) = self.binding;
        let alone = |sampler| Descriptor { sampler: Some(sampler), ..Descriptor::default() };
        pipeline.bindings.push(Binding { set, binding, kind: self.kind, descriptors });
        pipeline.bindings.extend(self.sampler_variable.map(|_| Binding {
            set,
            binding: binding + 1,
            kind: DescriptorKind::Sampler,
            descriptors: samplers.into_iter().map(alone).collect(),
        }));
    }
}

/// The type of a format's channels in a shader, and values that fit them.
pub fn texel_of(format: &Format) -> (Ty, Domain) {
    let stored = Ty { width: format.components()[0].bits.into(), ..U32 };
    match format.numeric() {
        Numeric::Uint => (U32, Domain::Ints(0, stored.unsigned_max())),
        Numeric::Sint => (I32, Domain::Ints(stored.signed_min(), stored.signed_max())),
        _ => (F32, Domain::around_zero(2.0)),
    }
}

/// What a type of image needs beyond `Shader`.
fn capability_of(dim: Dim, is_arrayed: bool, is_storage: bool) -> Option<Capability> {
    Some(match (dim, is_storage) {
        (Dim::Dim1D, false) => Capability::Sampled1D,
        (Dim::Dim1D, true) => Capability::Image1D,
        (Dim::DimBuffer, false) => Capability::SampledBuffer,
        (Dim::DimBuffer, true) => Capability::ImageBuffer,
        (Dim::DimCube, false) if is_arrayed => Capability::SampledCubeArray,
        (Dim::DimCube, true) if is_arrayed => Capability::ImageCubeArray,
        _ => return None,
    })
}

fn draw_sampler(rng: &mut Rng, format: &Format, is_depth: bool) -> Sampler {
    use AddressMode::{ClampToBorder, ClampToEdge, MirroredRepeat, Repeat};
    use BorderColor::*;
    use CompareOp::*;
    let can_blend = matches!(format.numeric(), Numeric::Unorm | Numeric::Snorm);
    let filter = if can_blend && rng.chance(weights::LINEAR_FILTER) {
        Filter::Linear
    } else {
        Filter::Nearest
    };
    let borders = match format.numeric() {
        Numeric::Uint | Numeric::Sint => [IntTransparentBlack, IntOpaqueWhite],
        _ => [FloatTransparentBlack, FloatOpaqueWhite],
    };
    let comparisons = [Less, LessOrEqual, Greater, GreaterOrEqual, NotEqual, Never];
    Sampler {
        mag_filter: filter,
        min_filter: filter,
        address_modes: [(); 3]
            .map(|()| rng.one_of(&[Repeat, MirroredRepeat, ClampToEdge, ClampToBorder])),
        border_color: rng.one_of(&borders),
        max_lod: 4.0,
        compare: is_depth.then(|| rng.one_of(&comparisons)),
        ..Sampler::default()
    }
}

impl Writer<'_> {
    pub fn declare_image(&mut self) -> Image {
        use Dim::{Dim1D, Dim2D, Dim3D, DimBuffer, DimCube};
        let is_storage = !self.is_in_front() && self.rng.chance(weights::STORAGE_IMAGE);
        let rng = &mut self.rng;
        let is_depth = !is_storage && rng.chance(weights::DEPTH_IMAGE);
        let mut dim = match (is_storage, is_depth) {
            (true, _) => rng.one_of(&[Dim1D, Dim2D, Dim2D, Dim3D, DimCube, DimBuffer]),
            (_, true) => rng.one_of(&[Dim1D, Dim2D, Dim2D, Dim2D, DimCube, DimCube]),
            _ => rng.one_of(&[Dim1D, Dim2D, Dim2D, Dim2D, Dim3D, DimCube, DimCube, DimBuffer]),
        };
        let is_arrayed = !matches!(dim, Dim3D | DimBuffer) && rng.chance(weights::ARRAYED);
        if capability_of(dim, is_arrayed, is_storage).is_some_and(|own| !rng.swarm.has(own)) {
            dim = Dim2D;
        }
        let has_sampler = !is_storage && dim != DimBuffer;
        let (name, declared) = match () {
            () if is_depth => FORMATS[DEPTH_FORMAT],
            () if has_sampler => rng.one_of(&FORMATS),
            () if is_storage && rng.chance(weights::ATOMIC_FORMAT) => {
                rng.one_of(&FORMATS[..ATOMIC_FORMATS])
            }
            () => rng.one_of(&FORMATS[..STORAGE_FORMATS]),
        };
        let format = Format::from_name(name).expect("it is a format");
        let (channel, _) = texel_of(&format);
        // A cube with a column for each invocation would be very large.
        let is_written = is_storage && dim != DimCube && rng.chance(weights::IMAGE_WRITTEN);
        let width = if is_written { self.invocations } else { rng.one_of(&[4, 8]) };
        let (dimension, extent) = match dim {
            Dim1D | DimBuffer => (Dimension::D1, [width, 1, 1]),
            Dim3D => (Dimension::D3, [width, 2, 4]),
            DimCube => (Dimension::D2, [4, 4, 1]),
            _ => (Dimension::D2, [width, 4, 1]),
        };
        let layers =
            if dim == DimCube { 6 } else { 1 } * if is_arrayed { rng.within(2..=3) } else { 1 };
        let mip_levels = if has_sampler { rng.one_of(&[1, 2, 3, 3, 3]) } else { 1 };
        let kind = match (dim == DimBuffer, is_storage) {
            (true, true) => DescriptorKind::StorageTexel,
            (true, false) => DescriptorKind::UniformTexel,
            (false, true) => DescriptorKind::StorageImage,
            (false, false) if rng.flip() => DescriptorKind::SampledImage,
            (false, false) => DescriptorKind::CombinedImageSampler,
        };
        let is_separate = kind == DescriptorKind::SampledImage;
        let samplers = u32::from(has_sampler) + u32::from(is_separate && rng.flip());
        let samplers = Vec::from_iter((0..samplers).map(|_| draw_sampler(rng, &format, is_depth)));
        let count = rng.one_of(if has_sampler { &[1, 1, 2, 3] } else { &[1, 1, 1, 2] });

        capability_of(dim, is_arrayed, is_storage).into_iter().for_each(|own| self.require(own));
        let formatless =
            [Capability::StorageImageReadWithoutFormat, Capability::StorageImageWriteWithoutFormat];
        let is_formatless = is_storage
            && FORMATS[..ATOMIC_FORMATS].iter().all(|own| own.0 != name)
            && formatless.iter().all(|&own| self.rng.swarm.has(own))
            && self.rng.chance(weights::FORMATLESS);
        formatless.into_iter().filter(|_| is_formatless).for_each(|own| self.require(own));
        let declared = if is_storage && !is_formatless { declared } else { ImageFormat::Unknown };
        let usage = if is_storage { 2 } else { 1 };
        let words = [dim as u32, is_depth.into(), is_arrayed.into(), 0, usage, declared as u32];
        let ty = Inst::new(Op::TypeImage, [self.type_id(channel)]).with_literals(words);
        let ty = self.edit.declare(ty);
        let held = match kind {
            DescriptorKind::CombinedImageSampler => self.sampled_image_type(ty),
            _ => ty,
        };
        let number = FIRST_BINDING + 2 * self.images.len() as u32;
        let variable = self.descriptors_of(held, count, number);
        let sampler_variable = is_separate.then(|| {
            let ty = self.edit.declare(Inst::bare(Op::TypeSampler));
            self.descriptors_of(ty, samplers.len() as u32, number + 1)
        });
        let binding = self.binding_of(number);
        let shape = ImageShape { dimension, extent, layers, mip_levels };
        self.images.push(Image {
            kind,
            dim,
            is_arrayed,
            shape,
            format,
            channel,
            is_written,
            samplers,
            binding,
            count,
            ty,
            held,
            variable,
            sampler_variable,
        });
        self.images[self.images.len() - 1].clone()
    }

    fn descriptors_of(&mut self, held: Id, count: u32, number: u32) -> Id {
        let array = Type::Array(Box::new(Type::Declared(held)), count);
        let whole = if count == 1 { held } else { self.edit.type_id(&array) };
        self.descriptor_variable(StorageClass::UniformConstant, whole, number)
    }

    pub fn sampled_image_type(&mut self, image: Id) -> Id {
        self.edit.declare(Inst::new(Op::TypeSampledImage, [image]))
    }
}
