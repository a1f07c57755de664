//! Images as PNG files, for people to look at.

use std::io::Cursor;

use image::{ImageFormat, Rgba, RgbaImage};

use crate::{Buffer, Channel, Component, Format, Numeric};

/// An image's first mip level, with its slices and layers one below the other. `bytes` takes the
/// place of the buffer's own. `None` if the buffer is no image, or there are too few bytes.
///
/// Floats are clamped to 0 to 1, signed normalized values are spread over that range, and integers
/// show their low eight bits.
pub fn pixels(buffer: &Buffer, bytes: &[u8]) -> Option<RgbaImage> {
    let (format, shape) = (buffer.format()?, buffer.image?);
    let [width, height, depth] = shape.extent;
    let size = format.texel_bytes();
    let texels = bytes.get(..shape.texels_before(1) * size)?.chunks_exact(size);
    let raw = texels.flat_map(|texel| pixel(format, texel).0).collect();
    RgbaImage::from_raw(width, height * depth * shape.layers, raw)
}

/// The PNG file of [`pixels`].
pub fn png(buffer: &Buffer, bytes: &[u8]) -> Option<Vec<u8>> {
    let mut file = Cursor::new(Vec::new());
    pixels(buffer, bytes)?.write_to(&mut file, ImageFormat::Png).ok()?;
    Some(file.into_inner())
}

fn pixel(format: &Format, texel: &[u8]) -> Rgba<u8> {
    let mut rgba = [0; 4];
    rgba[Channel::A as usize] = u8::MAX;
    for &component in format.components() {
        rgba[component.channel as usize] =
            level(component, format.numeric(), component.bits_in(texel));
    }
    Rgba(rgba)
}

fn level(component: Component, numeric: Numeric, bits: u64) -> u8 {
    let stored = component.stored(numeric, bits);
    let unit = match numeric {
        Numeric::Uint | Numeric::Sint | Numeric::Uscaled | Numeric::Sscaled => return bits as u8,
        Numeric::Snorm => component.scaled(numeric, stored).midpoint(1.0),
        // A PNG is shown as sRGB already.
        Numeric::Unorm | Numeric::Srgb => component.scaled(Numeric::Unorm, stored),
        Numeric::Sfloat | Numeric::Ufloat => stored,
    };
    (unit * 255.0).round() as u8
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Element, ImageShape};

    fn decoded(format: &str, bytes: &[u8]) -> Option<[u8; 4]> {
        let element = Element::Texel(Format::from_name(format).unwrap());
        let image = Some(ImageShape::flat(1, 1));
        let buffer = Buffer { name: String::new(), element, bytes: Default::default(), image };
        Some(image::load_from_memory(&png(&buffer, bytes)?).unwrap().into_rgba8()[(0, 0)].0)
    }

    #[test]
    fn each_kind_of_format_shows_its_colour() {
        assert_eq!(decoded("B8G8R8A8_UNORM", &[1, 2, 3, 4]), Some([3, 2, 1, 4]));
        assert_eq!(decoded("R5G6B5_UNORM_PACK16", &[0xe0, 0x07]), Some([0, 255, 0, 255]));
        assert_eq!(decoded("R16G16_SFLOAT", &[0, 0x38, 0, 0x7c]), Some([128, 255, 0, 255]));
        assert_eq!(
            decoded("B10G11R11_UFLOAT_PACK32", &[0xc0, 3, 0, 0x70]),
            Some([255, 0, 128, 255])
        );
        assert_eq!(decoded("R8G8_SNORM", &[0x80, 0x7f]), Some([0, 255, 0, 255]));
        assert_eq!(decoded("R32_UINT", &[7, 1, 0, 0]), Some([7, 0, 0, 255]));
        assert_eq!(decoded("R32_UINT", &[7]), None);
    }
}
