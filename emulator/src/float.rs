//! Float formats, rounding modes and denormal modes.
//!
//! Every width is computed in `f64`. An inexact result keeps the sign of its error, which is enough
//! to round it once, in any mode, to the width of the instruction.

use crate::{bit, field, ones};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

impl Rounding {
    pub fn from_field(field: u32) -> Self {
        [Self::NearestEven, Self::Up, Self::Down, Self::TowardZero][field as usize]
    }

    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::Up => value.ceil(),
            Self::Down => value.floor(),
            Self::TowardZero => value.trunc(),
        }
    }
}

/// The low byte of the MODE register. The 16-bit and 64-bit formats share their fields.
#[derive(Clone, Copy, Debug)]
pub struct Mode(pub u8);

impl Mode {
    /// Rounds to nearest and keeps denormals.
    pub const IEEE: Self = Self(0xf0);

    fn shift(bits: u32) -> u32 {
        if bits == 32 { 0 } else { 2 }
    }

    pub fn rounding(self, bits: u32) -> Rounding {
        Rounding::from_field(field(self.0, Self::shift(bits), 2))
    }

    pub fn reads_denormals(self, bits: u32) -> bool {
        bit(self.0, 4 + Self::shift(bits))
    }

    pub fn writes_denormals(self, bits: u32) -> bool {
        bit(self.0, 5 + Self::shift(bits))
    }
}

/// A real number: the nearest `f64`, and a number with the sign of what that leaves out.
#[derive(Clone, Copy, Debug)]
pub struct Real {
    pub nearest: f64,
    error: f64,
}

impl From<f64> for Real {
    fn from(nearest: f64) -> Self {
        Self { nearest, error: 0.0 }
    }
}

/// `a * b + c`. The error comes from Boldo and Muller's exact decomposition of a fused multiply-add.
pub fn fma(a: f64, b: f64, c: f64) -> Real {
    let nearest = a.mul_add(b, c);
    if !nearest.is_finite() {
        let has_overflowed = a.is_finite() && b.is_finite() && c.is_finite();
        return Real { nearest, error: if has_overflowed { -nearest } else { 0.0 } };
    }
    let product = a * b;
    let (low, lowest) = two_sum(c, a.mul_add(b, -product));
    let (high, middle) = two_sum(product, low);
    let error = (high - nearest) + middle + lowest;
    Real { nearest, error: if error.is_finite() { error } else { 0.0 } }
}

fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

pub fn add(a: f64, b: f64) -> Real {
    fma(a, 1.0, b)
}

pub fn mul(a: f64, b: f64) -> Real {
    fma(a, b, -0.0)
}

/// For an exponent in the range of normal numbers.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

fn exponent_of(value: f64) -> i32 {
    field(value.to_bits(), 52, 11) as i32 - 1023
}

/// A mantissa whose magnitude is in [0.5, 1), and its exponent. Other values stay, with exponent 0.
pub fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        (value, 0)
    } else if value.is_subnormal() {
        let (mantissa, exponent) = frexp(value * power_of_two(64));
        (mantissa, exponent - 64)
    } else {
        (f64::from_bits(value.to_bits() & !(0x7ff << 52) | 1022 << 52), exponent_of(value) + 1)
    }
}

pub fn ldexp(value: f64, exponent: i128) -> Real {
    let (mantissa, own) = frexp(value);
    let total = (exponent + i128::from(own)).clamp(-1200, 1200) as i32;
    mul(mantissa * power_of_two(total / 2), power_of_two(total - total / 2))
}

/// The layout of a float of 16, 32 or 64 bits.
#[derive(Clone, Copy)]
pub struct Format(pub u32);

impl Format {
    fn mantissa_bits(self) -> u32 {
        match self.0 {
            16 => 10,
            32 => 23,
            _ => 52,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.0 - 1)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.mantissa_bits())
    }

    /// The exponent of the smallest normal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.0 - self.mantissa_bits() - 2))
    }

    /// Replaces a denormal by a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// The index of the bit that `v_cmp_class` tests for this value.
    pub fn class(self, bits: u64) -> u32 {
        let magnitude = bits & !self.sign();
        let rank = match magnitude {
            _ if magnitude > self.infinity() => return field(bits, self.mantissa_bits() - 1, 1),
            _ if magnitude == self.infinity() => 3,
            0 => 0,
            _ if magnitude >> self.mantissa_bits() == 0 => 1,
            _ => 2,
        };
        if bits & self.sign() == 0 { 6 + rank } else { 5 - rank }
    }

    /// Exact, even for the payload of a NaN, because the compiler moves integers with `v_pack_b32_f16`.
    pub fn decode(self, bits: u64) -> f64 {
        if self.0 == 64 {
            return f64::from_bits(bits);
        }
        let width = self.mantissa_bits();
        let (mantissa, exponent) = (bits & ones(width), (bits & self.infinity()) >> width);
        let scale = |steps: u64| power_of_two(self.least_exponent() - width as i32 + steps as i32);
        let magnitude = match exponent {
            _ if exponent << width == self.infinity() => 0x7ff << 52 | mantissa << (52 - width),
            0 => (mantissa as f64 * scale(0)).to_bits(),
            _ => ((mantissa | 1 << width) as f64 * scale(exponent - 1)).to_bits(),
        };
        f64::from_bits(magnitude | (bits & self.sign()) << (64 - self.0))
    }

    pub fn encode(self, Real { nearest, error }: Real, rounding: Rounding) -> u64 {
        let is_negative = nearest.is_sign_negative();
        let sign = if is_negative { self.sign() } else { 0 };
        let (bits, width) = (nearest.abs().to_bits(), self.mantissa_bits());
        if nearest.is_nan() {
            return sign | self.infinity() | ((bits & ones(52)) >> (52 - width)).max(1);
        }
        let outward_error = if is_negative { -error } else { error };
        let (is_above, is_below) = (outward_error > 0.0, outward_error < 0.0 && bits > 0);
        // Whether the magnitude rounds up, in the modes that have a direction.
        let outward = match rounding {
            Rounding::NearestEven => None,
            Rounding::Up => Some(!is_negative),
            Rounding::Down => Some(is_negative),
            Rounding::TowardZero => Some(false),
        };
        if self.0 == 64 {
            return sign
                | match outward {
                    Some(true) => bits + u64::from(is_above),
                    Some(false) => bits - u64::from(is_below),
                    None => bits,
                };
        }
        // Rounding to odd first makes the second rounding give what a single one would.
        let odd = f64::from_bits((bits - u64::from(is_below)) | u64::from(is_above || is_below));
        if odd.is_infinite() {
            return sign | self.infinity();
        }
        let exponent = exponent_of(odd).max(self.least_exponent());
        let units = odd * power_of_two(width as i32 - exponent);
        let units = match outward {
            None => units.round_ties_even(),
            Some(true) => units.ceil(),
            Some(false) => units.floor(),
        };
        let magnitude = (((exponent - self.least_exponent()) as u64) << width) + units as u64;
        sign | magnitude.min(self.infinity() - u64::from(outward == Some(false)))
    }

    pub fn round(self, value: Real, rounding: Rounding) -> f64 {
        self.decode(self.encode(value, rounding))
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::{Down, NearestEven, TowardZero, Up};
    use super::*;
    use crate::wave::garbage;

    #[test]
    fn every_half_survives_a_round_trip() {
        for bits in 0..=0xffff {
            assert_eq!(Format(16).encode(Format(16).decode(bits).into(), TowardZero), bits);
        }
        assert_eq!(Format(16).decode(0x7bff), 65504.0);
        assert_eq!(Format(16).decode(0x8001), -(2f64.powi(-24)));
    }

    #[test]
    fn a_fused_multiply_add_rounds_as_the_processor_does() {
        for seed in 0..50_000 {
            let [a, b, c] = [0, 1, 2].map(|index| f32::from_bits(garbage(seed * 3 + index)));
            let ours = Format(32).encode(fma(a.into(), b.into(), c.into()), NearestEven);
            let expected = a.mul_add(b, c);
            assert!(expected.is_nan() || ours == expected.to_bits().into(), "{a} {b} {c}");
        }
    }

    #[test]
    fn directed_rounding_sees_an_error_that_a_double_cannot_hold() {
        let below_one = add(1.0, -1e-40);
        assert_eq!(Format(32).encode(below_one, TowardZero), 0x3f7f_ffff);
        assert_eq!(Format(32).encode(below_one, Up), 0x3f80_0000);
        assert_eq!(Format(64).round(below_one, Down), 1f64.next_down());
        assert_eq!(Format(64).round(mul(f64::MAX, -2.0), TowardZero), f64::MIN);
        assert_eq!(Format(16).encode(1e6.into(), TowardZero), 0x7bff);
        assert_eq!(Format(16).encode(65520.0.into(), NearestEven), 0x7c00);
    }

    #[test]
    fn scaling_reaches_the_ends_of_the_range() {
        assert_eq!(frexp(f64::from_bits(1)), (0.5, -1073));
        assert_eq!(ldexp(f64::from_bits(1), 2097).nearest, 2f64.powi(1023));
        assert_eq!(ldexp(-3.0, i32::MIN.into()).nearest, 0.0);
    }
}
