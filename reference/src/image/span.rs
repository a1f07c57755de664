//! Intervals of real numbers, for the arithmetic that a device does outside shaders.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::value::Scalar;

/// Vulkan asks for about one part in 10^5 of arithmetic outside shaders.
pub(crate) const FIXED_FUNCTION_ERROR: f64 = 1e-5;

/// What a few roundings to 32-bit floats lose, relative to the largest operand.
pub(crate) const ROUNDING: f64 = 1.0 / (1 << 21) as f64;

/// The numbers from `low` to `high`. One that is not bounded may also be a NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub low: f64,
    pub high: f64,
}

impl Span {
    pub const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };
    pub const ZERO: Self = Self::exact(0.0);
    /// Holds nothing, and leaves a hull as it is.
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    pub const fn exact(value: f64) -> Self {
        Self { low: value, high: value }
    }

    /// Anything, if a bound is a NaN.
    pub fn new(low: f64, high: f64) -> Self {
        if low <= high { Self { low, high } } else { Self::ANY }
    }

    pub fn around(middle: f64, radius: f64) -> Self {
        Self::new(middle - radius, middle + radius)
    }

    /// The values of a float. A denormal may be flushed.
    pub fn of_float(value: Scalar, width: u32) -> Self {
        let range = value.float(width);
        let span = if range.nan { Self::ANY } else { Self::new(range.low, range.high) };
        span.flushed_below(Self::least_normal(width))
    }

    pub const fn least_normal(width: u32) -> f64 {
        if width == 16 { 1.0 / (1 << 14) as f64 } else { f32::MIN_POSITIVE as f64 }
    }

    pub fn of_int(value: Scalar, width: u32) -> Self {
        let (low, high) = value.int(width).signed();
        Self::new(low as f64, high as f64)
    }

    pub fn is_exact(self) -> bool {
        self.low == self.high
    }

    pub fn is_bounded(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    pub fn middle(self) -> f64 {
        (self.low + self.high) / 2.0
    }

    pub fn radius(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub fn abs(self) -> Self {
        Self { low: self.low.max(-self.high).max(0.0), high: self.magnitude() }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn max(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.max(other.high) }
    }

    pub fn clamp(self, least: f64, most: f64) -> Self {
        Self { low: self.low.max(least).min(most), high: self.high.max(least).min(most) }
    }

    pub fn widened(self, by: f64) -> Self {
        Self::new(self.low - by, self.high + by)
    }

    pub fn scaled(self, factor: f64) -> Self {
        let (a, b) = (self.low * factor, self.high * factor);
        if factor < 0.0 { Self::new(b, a) } else { Self::new(a, b) }
    }

    /// Reaches out to the multiples of `step` on either side.
    pub fn snapped(self, step: f64) -> Self {
        Self { low: (self.low / step).floor() * step, high: (self.high / step).ceil() * step }
    }

    /// Takes in zero if it holds a number that is nearer to zero than `least`.
    pub fn flushed_below(self, least: f64) -> Self {
        if self.abs().low < least && self.magnitude() > 0.0 { self.hull(Self::ZERO) } else { self }
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }
}

impl Neg for Span {
    type Output = Self;

    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

impl Sub for Span {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Span {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        if !other.is_bounded() {
            return Self::ANY;
        }
        self.scaled(other.low).hull(self.scaled(other.high))
    }
}

impl Div for Span {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        if divisor.abs().low == 0.0 || !divisor.is_bounded() {
            return Self::ANY;
        }
        self * Self::new(1.0 / divisor.high, 1.0 / divisor.low)
    }
}
