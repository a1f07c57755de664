//! The images and views that a job needs.

use ash::vk::{self, FormatFeatureFlags2 as FormatFeatures, ImageUsageFlags as Usage};
use ash::vk::{ImageAspectFlags as Aspects, ImageViewType as ViewType};
use spirv::{Dim, ImageFormat};

use super::{Checked, Form, Holder, Planner, invalid, require, unsupported};
use crate::vulkan::support::vk_format;
use spvfuzz_job::reflect::{ImageType, Resource};
use spvfuzz_job::{DescriptorKind, Dimension, Format, ImageShape, Numeric, ScalarType};

#[derive(Clone, Copy)]
pub struct ImagePlan {
    pub format: vk::Format,
    pub shape: ImageShape,
    pub texel_bytes: usize,
    /// The part of the image that holds the buffer.
    pub aspect: Aspects,
    /// Set for a stencil that lies in the image of this depth.
    pub owner: Option<Holder>,
    usage: Usage,
    flags: vk::ImageCreateFlags,
}

/// A view starts at the first layer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct View {
    pub image: Holder,
    pub format: vk::Format,
    pub ty: ViewType,
    pub base_level: u32,
    pub levels: u32,
    pub layers: u32,
    pub samples: u32,
    pub aspects: Aspects,
}

impl View {
    pub(super) fn attachment(image: Holder, format: vk::Format, base_level: u32) -> Self {
        let (ty, aspects) = (ViewType::TYPE_2D, aspects_of(format));
        Self { image, format, ty, base_level, levels: 1, layers: 1, samples: 1, aspects }
    }
}

pub fn aspects_of(format: vk::Format) -> Aspects {
    use vk::Format as F;
    match format {
        F::D16_UNORM | F::X8_D24_UNORM_PACK32 | F::D32_SFLOAT => Aspects::DEPTH,
        F::S8_UINT => Aspects::STENCIL,
        F::D16_UNORM_S8_UINT | F::D24_UNORM_S8_UINT | F::D32_SFLOAT_S8_UINT => {
            Aspects::DEPTH | Aspects::STENCIL
        }
        _ => Aspects::COLOR,
    }
}

impl ImagePlan {
    pub fn create_info(&self) -> vk::ImageCreateInfo<'static> {
        let ([width, height, depth], samples) = (self.shape.extent, self.shape.samples());
        vk::ImageCreateInfo::default()
            .flags(self.flags)
            .image_type(match self.shape.dimension {
                Dimension::D1 => vk::ImageType::TYPE_1D,
                Dimension::D2 | Dimension::Multisampled => vk::ImageType::TYPE_2D,
                Dimension::D3 => vk::ImageType::TYPE_3D,
            })
            .format(self.format)
            .extent(vk::Extent3D { width, height, depth: depth / samples })
            .mip_levels(self.shape.mip_levels)
            .array_layers(self.shape.layers)
            .samples(vk::SampleCountFlags::from_raw(samples))
            .tiling(vk::ImageTiling::OPTIMAL)
            .usage(self.usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST)
    }
}

impl<'a> Planner<'a, '_> {
    pub(super) fn texel_format(&self, buffer: usize) -> Checked<&'a Format> {
        let buffer = &self.job.buffers[buffer];
        buffer.format().ok_or_else(|| invalid!("`{}` has no texel format", buffer.name))
    }

    pub(super) fn shader_view(
        &mut self,
        kind: DescriptorKind,
        buffer: usize,
        base_level: u32,
        users: &[&Resource],
    ) -> Checked<View> {
        let types: Vec<&ImageType> = users.iter().filter_map(|user| user.image.as_ref()).collect();
        let (usage, mut needs) = match kind {
            DescriptorKind::StorageImage => (Usage::STORAGE, FormatFeatures::STORAGE_IMAGE),
            DescriptorKind::InputAttachment => {
                (Usage::INPUT_ATTACHMENT, FormatFeatures::COLOR_ATTACHMENT)
            }
            _ => (Usage::SAMPLED, FormatFeatures::SAMPLED_IMAGE),
        };
        for image in &types {
            check_numeric(image.sampled_type, self.texel_format(buffer)?)?;
            if kind == DescriptorKind::StorageImage {
                needs |= storage_features(image, FormatFeatures::STORAGE_IMAGE_ATOMIC);
            }
        }
        let is_compared = types.iter().any(|image| image.usage.compared);
        let samples = self.job.samples_of(buffer);
        if types.iter().any(|image| image.multisampled != (samples > 1)) {
            return Err(invalid!("the shader and the image differ in whether it is multisampled"));
        }
        let form = match is_compared && !self.texel_format(buffer)?.is_depth() {
            _ if samples > 1 => Form::Attachment,
            true => Form::Depth,
            false => Form::Image,
        };
        if samples > 1 && usage == Usage::STORAGE {
            require(self.support, "shaderStorageImageMultisample", "such a storage image")?;
        }
        let image = (buffer, form);
        let shape = self.image(image, usage, needs, base_level)?;
        let (ty, layers) = view_type(shape, types.first().copied())?;
        if types.iter().any(|&other| view_type(shape, Some(other)) != Ok((ty, layers))) {
            return Err(invalid!("the shaders use it as images of different types"));
        }
        if ty == ViewType::CUBE_ARRAY {
            require(self.support, "imageCubeArray", "an array of cubes")?;
        }
        if let (ViewType::CUBE | ViewType::CUBE_ARRAY, Some(plan)) =
            (ty, self.plan.images.get_mut(&image))
        {
            plan.flags |= vk::ImageCreateFlags::CUBE_COMPATIBLE;
        }
        self.access(image, kind.is_writable() && !users.is_empty());
        let levels = if usage == Usage::SAMPLED { shape.mip_levels - base_level } else { 1 };
        let ImagePlan { format, aspect: aspects, .. } = self.plan.images[&image];
        Ok(View { image, format, ty, base_level, levels, layers, samples, aspects })
    }

    pub(super) fn attachment_view(
        &mut self,
        buffer: usize,
        level: u32,
        aspect: Aspects,
    ) -> Checked<View> {
        let (image, name) = ((buffer, Form::Attachment), &self.job.buffers[buffer].name);
        if aspects_of(vk_format(self.texel_format(buffer)?)?) != aspect {
            return Err(invalid!("the format of `{name}` does not fit its attachment"));
        }
        let (usage, needs) = match aspect {
            Aspects::COLOR => (Usage::COLOR_ATTACHMENT, FormatFeatures::COLOR_ATTACHMENT),
            _ => (Usage::DEPTH_STENCIL_ATTACHMENT, FormatFeatures::DEPTH_STENCIL_ATTACHMENT),
        };
        let shape = self.image(image, usage, needs, level)?;
        if matches!(shape.dimension, Dimension::D1 | Dimension::D3) {
            return Err(invalid!("`{name}` is not a 2D image"));
        }
        self.access(image, true);
        let view = View::attachment(image, self.plan.images[&image].format, level);
        Ok(View { samples: shape.samples(), ..view })
    }

    /// Notes one more use of an image, from a mip level on.
    fn image(
        &mut self,
        image: Holder,
        usage: Usage,
        needs: FormatFeatures,
        level: u32,
    ) -> Checked<ImageShape> {
        let plan = match self.plan.images.get(&image) {
            Some(plan) => *plan,
            None => self.new_image(image)?,
        };
        if level >= plan.shape.mip_levels {
            return Err(invalid!("`{}` has no mip level {level}", self.job.buffers[image.0].name));
        }
        let needs = needs | FormatFeatures::TRANSFER_SRC | FormatFeatures::TRANSFER_DST;
        require_features(plan.format, self.support.format(plan.format).image, needs)?;
        self.plan.images.insert(image, ImagePlan { usage: plan.usage | usage, ..plan });
        if let Some(owner) = plan.owner
            && self.image(owner, usage, needs, level)? != plan.shape
        {
            return Err(invalid!("the depth and the stencil differ in shape"));
        }
        Ok(plan.shape)
    }

    fn new_image(&self, (index, form): Holder) -> Checked<ImagePlan> {
        let (buffer, texel) = (&self.job.buffers[index], self.texel_format(index)?);
        let name = &buffer.name;
        let shape = buffer.image.ok_or_else(|| invalid!("`{name}` is not an image"))?;
        if !is_well_formed(shape) {
            return Err(invalid!("`{name}` has a shape that no image can have: {shape:?}"));
        }
        // The first level is measured apart, as a product that cannot overflow.
        let first =
            shape.extent.into_iter().chain([shape.layers]).map(u128::from).product::<u128>();
        let (length, texel_bytes) = (buffer.bytes.len(), texel.texel_bytes());
        if first > length as u128 || shape.texels_before(shape.mip_levels) * texel_bytes > length {
            return Err(invalid!("`{name}` has only {length} bytes, too few for its texels"));
        }
        let is_depth = form == Form::Depth || texel.is_depth();
        let mut format =
            if is_depth { self.depth_format(index, shape)? } else { vk_format(texel)? };
        let (aspect, mut owner) = (aspects_of(format), None);
        if let Some(depth) = self.depth_with_stencil(index)?.filter(|_| form == Form::Attachment) {
            format = match self.texel_format(depth)?.name() {
                "D16_UNORM" => vk::Format::D16_UNORM_S8_UINT,
                "D32_SFLOAT" => vk::Format::D32_SFLOAT_S8_UINT,
                _ => vk::Format::D24_UNORM_S8_UINT,
            };
            owner = (depth != index).then_some((depth, form));
        }
        let (usage, flags) = Default::default();
        Ok(ImagePlan { format, shape, texel_bytes, aspect, owner, usage, flags })
    }

    /// If this buffer is one of a depth and a stencil that are attached together, the depth.
    fn depth_with_stencil(&self, buffer: usize) -> Checked<Option<usize>> {
        let graphics = self.job.pipelines.iter().filter_map(|own| own.graphics.as_ref());
        let pairs = graphics.filter_map(|own| own.depth.zip(own.stencil));
        let mut pairs = pairs.filter(|&(depth, stencil)| depth == buffer || stencil == buffer);
        match pairs.next() {
            Some(first) if pairs.any(|other| other != first) => {
                Err(unsupported!("a depth and a stencil must be attached to no other partner"))
            }
            first => Ok(first.map(|(depth, _)| depth)),
        }
    }

    fn depth_format(&self, buffer: usize, shape: ImageShape) -> Checked<vk::Format> {
        let name = &self.job.buffers[buffer].name;
        let is_depth = |word: &[u8; 4]| (0.0..=1.0).contains(&f32::from_le_bytes(*word));
        let holds_depths =
            |input| self.job.initial_bytes(input, buffer).as_chunks().0.iter().all(is_depth);
        // Copies to a depth image start at multiples of four bytes.
        let is_aligned = |level| shape.texels_before(level).is_multiple_of(2);
        match self.texel_format(buffer)?.name() {
            "R32_SFLOAT" | "D32_SFLOAT" if (0..self.job.input_count()).all(holds_depths) => {
                Ok(vk::Format::D32_SFLOAT)
            }
            "R32_SFLOAT" | "D32_SFLOAT" => {
                Err(invalid!("`{name}` is used as depth, and leaves the range 0 to 1"))
            }
            "X8_D24_UNORM_PACK32" => Ok(vk::Format::X8_D24_UNORM_PACK32),
            "R16_UNORM" | "D16_UNORM" if (0..shape.mip_levels).all(is_aligned) => {
                Ok(vk::Format::D16_UNORM)
            }
            other => Err(unsupported!("`{name}` is used as depth, which its {other} cannot be")),
        }
    }

    pub(super) fn check_images(&self) -> Checked {
        let mut images = self.plan.images.iter();
        match images.find(|(_, image)| !self.support.allows_image(&image.create_info())) {
            Some((&(buffer, _), ImagePlan { format, shape, .. })) => {
                let name = &self.job.buffers[buffer].name;
                Err(unsupported!(
                    "the device cannot make the image `{name}`: {format:?}, {shape:?}"
                ))
            }
            None => Ok(()),
        }
    }
}

fn is_well_formed(shape: ImageShape) -> bool {
    let [width, height, depth] = shape.extent;
    let fits_dimension = match shape.dimension {
        Dimension::D1 => height == 1 && depth == 1,
        Dimension::D2 => depth == 1,
        Dimension::D3 => shape.layers == 1,
        Dimension::Multisampled => depth.is_power_of_two() && depth > 1 && shape.mip_levels == 1,
    };
    fits_dimension
        && ![width, height, depth, shape.layers].contains(&0)
        && (1..=width.max(height).max(depth).ilog2() + 1).contains(&shape.mip_levels)
}

/// The type of the view that a shader expects, and how many layers it has.
fn view_type(shape: ImageShape, wanted: Option<&ImageType>) -> Checked<(ViewType, u32)> {
    let own = match shape.dimension {
        Dimension::D1 => Dim::Dim1D,
        Dimension::D2 | Dimension::Multisampled => Dim::Dim2D,
        Dimension::D3 => Dim::Dim3D,
    };
    let (dim, arrayed) = wanted.map_or((own, false), |image| (image.dim, image.arrayed));
    let has_faces = shape.extent[0] == shape.extent[1] && shape.layers >= 6;
    Ok(match (own, dim, arrayed) {
        (Dim::Dim1D, Dim::Dim1D, false) => (ViewType::TYPE_1D, 1),
        (Dim::Dim1D, Dim::Dim1D, true) => (ViewType::TYPE_1D_ARRAY, shape.layers),
        (Dim::Dim2D, Dim::Dim2D | Dim::DimSubpassData, false) => (ViewType::TYPE_2D, 1),
        (Dim::Dim2D, Dim::Dim2D, true) => (ViewType::TYPE_2D_ARRAY, shape.layers),
        (Dim::Dim2D, Dim::DimCube, false) if has_faces => (ViewType::CUBE, 6),
        (Dim::Dim2D, Dim::DimCube, true) if has_faces => {
            (ViewType::CUBE_ARRAY, shape.layers / 6 * 6)
        }
        (Dim::Dim3D, Dim::Dim3D, false) => (ViewType::TYPE_3D, 1),
        _ => return Err(invalid!("the shader's image is {dim:?}, which does not fit {shape:?}")),
    })
}

/// Vulkan converts between widths up to 32 bits, but not between floats and integers.
pub(super) fn check_numeric(scalar: ScalarType, format: &Format) -> Checked {
    let is_integer = matches!(format.numeric(), Numeric::Uint | Numeric::Sint);
    let is_wide = format.components().iter().any(|component| component.bits == 64);
    if is_integer == matches!(scalar, ScalarType::Float(_)) || is_wide != (scalar.bytes() == 8) {
        return Err(invalid!("the shader takes {scalar:?} from the format {}", format.name()));
    }
    Ok(())
}

/// What the accesses to a storage image or a storage texel buffer need of its format.
pub(super) fn storage_features(image: &ImageType, atomic: FormatFeatures) -> FormatFeatures {
    let is_untyped = image.format == ImageFormat::Unknown;
    let needs = [
        (image.usage.atomic, atomic),
        (is_untyped && image.usage.read, FormatFeatures::STORAGE_READ_WITHOUT_FORMAT),
        (is_untyped && image.usage.written, FormatFeatures::STORAGE_WRITE_WITHOUT_FORMAT),
    ];
    needs.into_iter().filter(|need| need.0).fold(FormatFeatures::empty(), |all, need| all | need.1)
}

pub(super) fn require_features(
    format: vk::Format,
    has: FormatFeatures,
    needs: FormatFeatures,
) -> Checked {
    match needs & !has {
        missing if missing.is_empty() => Ok(()),
        missing => Err(unsupported!("the device's {format:?} lacks {missing:?}")),
    }
}
