//! The descriptors that a shader declares.

use spirv::{Decoration, Dim, ImageFormat, StorageClass};
use spvfuzz_ir::{Id, Module, TypeKind};

use super::{ImageUse, ReflectError, Sizes, Usage, scalar_type, unsupported};
use crate::{DescriptorKind, ScalarType};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub variable: Id,
    pub set: u32,
    pub binding: u32,
    /// Never a dynamic kind: see [`Resource::accepts`].
    pub kind: DescriptorKind,
    /// How many descriptors: 1 if it is no array, `None` if the module does not fix the length.
    pub count: Option<u32>,
    /// The type of one descriptor: a struct, an image, a sampler or a sampled image.
    pub ty: Id,
    /// Where a buffer's last member ends, or where its runtime array starts.
    pub least_size: u64,
    /// The stride of the runtime array that ends a buffer.
    pub runtime_stride: Option<u32>,
    /// For images, texel buffers and input attachments.
    pub image: Option<ImageType>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageType {
    pub dim: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    /// What the type says, which Vulkan ignores. `usage.compared` is what counts.
    pub depth: bool,
    pub format: ImageFormat,
    pub sampled_type: ScalarType,
    pub input_attachment_index: Option<u32>,
    pub usage: ImageUse,
}

impl Resource {
    pub(super) fn of(
        module: &Module,
        sizes: &Sizes,
        usage: &Usage,
        variable: Id,
        class: StorageClass,
        pointee: Id,
    ) -> Result<Self, ReflectError> {
        let (ty, count) = match module.type_kind(pointee) {
            TypeKind::Array { element, length } => (element, sizes.value(length)),
            TypeKind::RuntimeArray { element } => (element, None),
            _ => (pointee, Some(1)),
        };
        let kind = descriptor_kind(module, class, ty).ok_or_else(|| {
            unsupported(module, variable, "needs a kind of descriptor that is not supported")
        })?;
        let decoration = |decoration| {
            let missing = || unsupported(module, variable, &format!("has no {decoration:?}"));
            module.decoration_value(variable, decoration).ok_or_else(missing)
        };
        let runtime_array = module
            .members(ty)
            .last()
            .filter(|&last| matches!(module.type_kind(last), TypeKind::RuntimeArray { .. }));
        Ok(Self {
            variable,
            set: decoration(Decoration::DescriptorSet)?,
            binding: decoration(Decoration::Binding)?,
            kind,
            count,
            ty,
            least_size: sizes.bytes(ty),
            runtime_stride: runtime_array
                .and_then(|array| module.decoration_value(array, Decoration::ArrayStride)),
            image: image_type(module, usage, variable, ty),
        })
    }

    /// Whether Vulkan lets a descriptor of this kind be bound to it.
    pub fn accepts(&self, bound: DescriptorKind) -> bool {
        use DescriptorKind as Kind;
        bound == self.kind
            || matches!(
                (self.kind, bound),
                (Kind::Uniform, Kind::UniformDynamic)
                    | (Kind::Storage, Kind::StorageDynamic)
                    | (Kind::Sampler | Kind::SampledImage, Kind::CombinedImageSampler)
            )
    }
}

fn descriptor_kind(module: &Module, class: StorageClass, ty: Id) -> Option<DescriptorKind> {
    let dim = |image: Id| Dim::from_u32(module.def(image)?.literal(1)?);
    Some(match module.type_kind(ty) {
        TypeKind::Struct => match class {
            StorageClass::StorageBuffer => DescriptorKind::Storage,
            _ if module.has_decoration(ty, Decoration::BufferBlock) => DescriptorKind::Storage,
            _ => DescriptorKind::Uniform,
        },
        TypeKind::Sampler => DescriptorKind::Sampler,
        TypeKind::SampledImage { image } => match dim(image)? {
            Dim::DimBuffer => DescriptorKind::UniformTexel,
            _ => DescriptorKind::CombinedImageSampler,
        },
        TypeKind::Image => match (dim(ty)?, module.def(ty)?.literal(5)? == 2) {
            (Dim::DimSubpassData, _) => DescriptorKind::InputAttachment,
            (Dim::DimBuffer, true) => DescriptorKind::StorageTexel,
            (Dim::DimBuffer, false) => DescriptorKind::UniformTexel,
            (_, true) => DescriptorKind::StorageImage,
            (_, false) => DescriptorKind::SampledImage,
        },
        _ if module.def(ty)?.op == spirv::Op::TypeAccelerationStructureKHR => {
            DescriptorKind::AccelerationStructure
        }
        _ => return None,
    })
}

fn image_type(module: &Module, usage: &Usage, variable: Id, ty: Id) -> Option<ImageType> {
    let image = module.def(match module.type_kind(ty) {
        TypeKind::Image => ty,
        TypeKind::SampledImage { image } => image,
        _ => return None,
    })?;
    Some(ImageType {
        sampled_type: scalar_type(module, image.id(0)?)?,
        dim: Dim::from_u32(image.literal(1)?)?,
        depth: image.literal(2)? == 1,
        arrayed: image.literal(3)? == 1,
        multisampled: image.literal(4)? == 1,
        format: ImageFormat::from_u32(image.literal(6)?)?,
        input_attachment_index: module.decoration_value(variable, Decoration::InputAttachmentIndex),
        usage: usage.images.get(&variable).cloned().unwrap_or_default(),
    })
}
