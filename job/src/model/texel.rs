//! The numbers that a texel's bits stand for.

use super::{Channel, Component, Numeric};

impl Component {
    /// Its bits within a texel.
    pub fn bits_in(self, texel: &[u8]) -> u64 {
        let bytes = texel.iter().skip(usize::from(self.bit_offset / 8)).take(8);
        let wide = bytes.rfold(0, |wide, &byte| wide << 8 | u64::from(byte));
        wide >> (self.bit_offset % 8) & self.all_ones()
    }

    fn all_ones(self) -> u64 {
        u64::MAX >> (64 - self.bits.min(64))
    }

    /// The integer or the float that some bits hold, before any scaling.
    pub fn stored(self, numeric: Numeric, bits: u64) -> f64 {
        let spare = 64 - self.bits.min(64);
        match (numeric, self.bits) {
            (Numeric::Snorm | Numeric::Sscaled | Numeric::Sint, _) => {
                ((bits << spare) as i64 >> spare) as f64
            }
            (Numeric::Sfloat, 64) => f64::from_bits(bits),
            (Numeric::Sfloat, 32) => f32::from_bits(bits as u32).into(),
            (Numeric::Sfloat, _) => half::f16::from_bits(bits as u16).into(),
            // A half float without its sign and its last bits.
            (Numeric::Ufloat, width) => {
                half::f16::from_bits((bits as u16) << 15_u8.saturating_sub(width)).into()
            }
            _ => bits as f64,
        }
    }

    /// What a shader reads for a stored number.
    pub fn scaled(self, numeric: Numeric, stored: f64) -> f64 {
        let unit = stored / self.all_ones() as f64;
        match numeric {
            Numeric::Srgb if self.channel != Channel::A && unit <= 0.04045 => unit / 12.92,
            Numeric::Srgb if self.channel != Channel::A => ((unit + 0.055) / 1.055).powf(2.4),
            Numeric::Srgb | Numeric::Unorm => unit,
            Numeric::Snorm => (stored / (self.all_ones() >> 1) as f64).max(-1.0),
            _ => stored,
        }
    }
}
