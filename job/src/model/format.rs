//! How the elements of buffers and the texels of images are laid out.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ScalarType {
    Int(u8),
    Uint(u8),
    Float(u8),
}

impl ScalarType {
    pub fn bytes(self) -> usize {
        let (Self::Int(bits) | Self::Uint(bits) | Self::Float(bits)) = self;
        usize::from(bits / 8)
    }
}

/// An AmberScript `DATA_TYPE`: a scalar, a vector or a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataType {
    pub scalar: ScalarType,
    pub rows: u8,
    pub columns: u8,
    pub array: bool,
    pub std140: bool,
}

impl DataType {
    pub const fn scalar(scalar: ScalarType) -> Self {
        Self { scalar, rows: 1, columns: 1, array: false, std140: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Channel {
    R,
    G,
    B,
    A,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Ufloat,
    Sfloat,
    Srgb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Component {
    pub channel: Channel,
    /// Counted from the least significant bit of the texel, read as a little-endian number.
    pub bit_offset: u16,
    pub bits: u8,
}

/// Each with its one component, which reads as red.
const DEPTHS_AND_STENCIL: [(&str, Numeric, u8); 4] = [
    ("D16_UNORM", Numeric::Unorm, 16),
    ("X8_D24_UNORM_PACK32", Numeric::Unorm, 24),
    ("D32_SFLOAT", Numeric::Sfloat, 32),
    (Format::STENCIL, Numeric::Uint, 8),
];

/// An uncompressed `VkFormat` of colour, of depth alone or of stencil alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Format {
    /// Without the `VK_FORMAT_` prefix.
    name: String,
    numeric: Numeric,
    components: Vec<Component>,
}

impl Format {
    pub const STENCIL: &str = "S8_UINT";

    /// Reads a name such as `R8G8B8A8_UNORM` or `A2B10G10R10_UINT_PACK32`.
    pub fn from_name(name: &str) -> Option<Self> {
        if let Some(&(_, numeric, bits)) = DEPTHS_AND_STENCIL.iter().find(|row| row.0 == name) {
            let components = vec![Component { channel: Channel::R, bit_offset: 0, bits }];
            return Some(Self { name: name.to_owned(), numeric, components });
        }
        let mut parts = name.split('_');
        let mut components = parse_components(parts.next()?)?;
        let numeric = match parts.next()? {
            "UNORM" => Numeric::Unorm,
            "SNORM" => Numeric::Snorm,
            "USCALED" => Numeric::Uscaled,
            "SSCALED" => Numeric::Sscaled,
            "UINT" => Numeric::Uint,
            "SINT" => Numeric::Sint,
            "UFLOAT" => Numeric::Ufloat,
            "SFLOAT" => Numeric::Sfloat,
            "SRGB" => Numeric::Srgb,
            _ => return None,
        };
        let total: u16 = components.iter().map(|component| u16::from(component.bits)).sum();
        match parts.next() {
            // A packed format names its components from the most significant bit down.
            Some(pack) if pack.strip_prefix("PACK")?.parse() == Ok(total) && total <= 32 => {
                for component in &mut components {
                    component.bit_offset = total - component.bit_offset - u16::from(component.bits);
                }
            }
            None if components.iter().all(|c| matches!(c.bits, 8 | 16 | 32 | 64)) => {}
            _ => return None,
        }
        parts.next().is_none().then(|| Self { name: name.to_owned(), numeric, components })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn numeric(&self) -> Numeric {
        self.numeric
    }

    /// In the order of the name.
    pub fn components(&self) -> &[Component] {
        &self.components
    }

    pub fn is_stencil(&self) -> bool {
        self.name == Self::STENCIL
    }

    pub fn is_depth(&self) -> bool {
        !self.is_stencil() && DEPTHS_AND_STENCIL.iter().any(|row| row.0 == self.name)
    }

    pub fn texel_bytes(&self) -> usize {
        let bits: usize = self.components.iter().map(|component| usize::from(component.bits)).sum();
        if self.is_depth() { bits.next_power_of_two() / 8 } else { bits / 8 }
    }
}

fn parse_components(mut text: &str) -> Option<Vec<Component>> {
    let mut components: Vec<Component> = Vec::new();
    let mut bit_offset = 0;
    while let Some((letter, rest)) = text.split_at_checked(1) {
        let channel = match letter {
            "R" => Channel::R,
            "G" => Channel::G,
            "B" => Channel::B,
            "A" => Channel::A,
            _ => return None,
        };
        let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let bits: u8 = digits.parse().ok().filter(|&bits| bits > 0)?;
        if components.iter().any(|component| component.channel == channel) {
            return None;
        }
        components.push(Component { channel, bit_offset, bits });
        bit_offset += u16::from(bits);
        text = rest;
    }
    (text.is_empty() && !components.is_empty()).then_some(components)
}
