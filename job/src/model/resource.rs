//! Buffers, images and samplers.

use super::Bytes;
use serde::{Deserialize, Serialize};

use super::{DataType, Format, Layout};

/// Bytes that commands read and write. As in AmberScript, an image is a buffer with a shape, and
/// one buffer may be bound in different ways by different pipelines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub element: Element,
    /// Its first contents, at its full size. See [`ImageShape`] for the order of texels.
    pub bytes: Bytes,
    /// Present if any pipeline uses it as an image or an attachment, or `EXPECT` reads pixels.
    pub image: Option<ImageShape>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Element {
    Data(DataType),
    /// Images, attachments and texel buffers always have this.
    Texel(Format),
    /// An AmberScript `STRUCT`.
    Struct(Layout),
}

impl Buffer {
    pub fn format(&self) -> Option<&Format> {
        match &self.element {
            Element::Texel(format) => Some(format),
            Element::Data(_) | Element::Struct(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dimension {
    D1,
    D2,
    D3,
    /// A 2D image whose z coordinate is the index of a sample. It starts as zeros and is never read
    /// back, because Vulkan cannot copy between it and a buffer.
    Multisampled,
}

/// Texels are packed tightly: by mip level, then layer, then z, y and x. Whether a view is arrayed
/// or a cube (six layers to each) follows from the image type in the shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageShape {
    pub dimension: Dimension,
    pub extent: [u32; 3],
    pub layers: u32,
    pub mip_levels: u32,
}

impl ImageShape {
    pub const fn flat(width: u32, height: u32) -> Self {
        Self { dimension: Dimension::D2, extent: [width, height, 1], layers: 1, mip_levels: 1 }
    }

    /// A 2D image with this many samples in each texel.
    pub const fn with_samples(self, samples: u32) -> Self {
        let dimension = if samples > 1 { Dimension::Multisampled } else { Dimension::D2 };
        Self { dimension, extent: [self.extent[0], self.extent[1], samples], ..self }
    }

    pub fn samples(&self) -> u32 {
        if self.dimension == Dimension::Multisampled { self.extent[2] } else { 1 }
    }

    pub fn level_extent(&self, level: u32) -> [u32; 3] {
        self.extent.map(|size| size.checked_shr(level).unwrap_or(0).max(1))
    }

    /// How many texels come before a mip level. Given `mip_levels`, how many there are in all.
    pub fn texels_before(&self, level: u32) -> usize {
        let texels =
            |level| self.level_extent(level).iter().map(|&n| n as usize).product::<usize>();
        (0..level).map(texels).sum::<usize>() * self.layers as usize
    }

    /// Fills each later mip level with the first bytes of the first, as Amber does.
    pub(crate) fn repeat_first_level(&self, bytes: &mut [u8]) {
        let texel_bytes = bytes.len() / self.texels_before(self.mip_levels);
        let start = |level| self.texels_before(level) * texel_bytes;
        for level in 1..self.mip_levels {
            bytes.copy_within(..start(level + 1) - start(level), start(level));
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressMode {
    #[default]
    Repeat,
    MirroredRepeat,
    ClampToEdge,
    ClampToBorder,
    MirrorClampToEdge,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BorderColor {
    #[default]
    FloatTransparentBlack,
    IntTransparentBlack,
    FloatOpaqueBlack,
    IntOpaqueBlack,
    FloatOpaqueWhite,
    IntOpaqueWhite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CompareOp {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    #[default]
    Always,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampler {
    pub name: String,
    pub mag_filter: Filter,
    pub min_filter: Filter,
    pub mipmap_filter: Filter,
    pub address_modes: [AddressMode; 3],
    pub border_color: BorderColor,
    pub min_lod: f32,
    pub max_lod: f32,
    pub unnormalized: bool,
    pub compare: Option<CompareOp>,
}
