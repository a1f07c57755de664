//! The grids that floats are rounded to.

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Precision {
    /// Significand bits, without the leading one.
    pub fraction_bits: i32,
    /// The exponent of the least normal number.
    pub min_exponent: i32,
}

/// 2 to a power, which is clamped to those of normal doubles.
#[inline]
pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52)
}

/// The floor of the base 2 logarithm of the magnitude; -1023 for zero.
#[inline]
pub(crate) fn exponent(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

impl Precision {
    pub const HALF: Self = Self { fraction_bits: 10, min_exponent: -14 };
    pub const SINGLE: Self = Self { fraction_bits: 23, min_exponent: -126 };
    pub const DOUBLE: Self = Self { fraction_bits: 52, min_exponent: -1022 };

    pub fn of(width: u32) -> Self {
        match width {
            16 => Self::HALF,
            64 => Self::DOUBLE,
            _ => Self::SINGLE,
        }
    }

    /// The greatest relative error of one rounding in either direction.
    #[inline]
    pub fn unit(self) -> f64 {
        power_of_two(-self.fraction_bits)
    }

    #[inline]
    pub fn min_normal(self) -> f64 {
        power_of_two(self.min_exponent)
    }

    /// The least power of two that overflows.
    pub fn overflow_exponent(self) -> i32 {
        2 - self.min_exponent
    }

    #[inline]
    pub fn max(self) -> f64 {
        (2.0 - self.unit()) * power_of_two(self.overflow_exponent() - 1)
    }

    /// The spacing of the grid just above `value`'s magnitude.
    #[inline]
    pub fn ulp(self, value: f64) -> f64 {
        power_of_two(exponent(value).max(self.min_exponent) - self.fraction_bits)
    }

    /// The greatest grid point, infinities included, that is not above `value`.
    #[inline]
    pub fn down(self, value: f64) -> f64 {
        if self == Self::SINGLE {
            let near = value as f32;
            return f64::from(if f64::from(near) > value { near.next_down() } else { near });
        }
        if self == Self::DOUBLE || !value.is_finite() {
            return value;
        }
        let point = (value / self.ulp(value)).floor() * self.ulp(value);
        if point < -self.max() { f64::NEG_INFINITY } else { point.min(self.max()) }
    }

    #[inline]
    pub fn up(self, value: f64) -> f64 {
        -self.down(-value)
    }

    /// The nearest grid point, ties to even.
    pub fn nearest(self, value: f64) -> f64 {
        if self == Self::DOUBLE || !value.is_finite() {
            return value;
        }
        let point = (value / self.ulp(value)).round_ties_even() * self.ulp(value);
        if point.abs() > self.max() { f64::INFINITY.copysign(value) } else { point }
    }

    #[inline]
    pub fn holds(self, value: f64) -> bool {
        self.down(value) == value
    }
}
