//! A float together with enough about the expression that made it to bound every rearrangement.
//!
//! Sums and products are not widened as they are computed, since the next operation may be moved
//! into their midst. They keep the range that exact arithmetic gives, and a [`History`] from which
//! the rounding error of the worst order follows. See `docs/floats.md`.

use super::{FloatRange, Precision, exponent};

/// What matters about the sums and products that led to a value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct History {
    /// How many roundings there are that the range does not yet cover.
    pub roundings: u32,
    /// The sum of the magnitudes of the terms: no partial sum is greater, in any order.
    pub magnitude: f64,
    /// If the value is exact, every term is a multiple of 2 to this power.
    pub quantum: i32,
    /// How deep products are nested.
    pub products: u32,
    /// No product of some of the factors exceeds 2 to this power.
    pub growth: i32,
    /// Whether the terms may differ in sign. If not, no error changes the sign of the result.
    pub cancels: bool,
    /// Whether the roundings are to half precision and not to single.
    pub half: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Form {
    /// The results of exact arithmetic on the expression's inputs.
    pub range: FloatRange,
    /// Whether every order of evaluation gives the one value in `range`.
    pub exact: bool,
    pub history: History,
}

/// The exponent of the lowest set bit.
fn quantum(value: f64) -> i32 {
    if value == 0.0 {
        return History::NO_QUANTUM;
    }
    exponent(value) - 52 + (value.to_bits() | 1 << 52).trailing_zeros() as i32
}

impl History {
    /// The quantum of zero, which is a multiple of everything.
    pub const NO_QUANTUM: i32 = 255;

    #[inline]
    pub fn precision(self) -> Precision {
        if self.half { Precision::HALF } else { Precision::SINGLE }
    }

    /// The most that so many roundings can add up to.
    #[inline]
    pub fn error_of(self, roundings: u32) -> f64 {
        let relative = f64::from(roundings) * self.precision().unit();
        relative * (1.0 + relative) * self.magnitude
    }

    fn join(self, other: Self) -> Self {
        Self {
            roundings: self.roundings.max(other.roundings),
            magnitude: self.magnitude.max(other.magnitude),
            quantum: self.quantum.min(other.quantum),
            products: self.products.max(other.products),
            growth: self.growth.max(other.growth),
            cancels: self.cancels || other.cancels,
            half: self.half && other.half,
        }
    }
}

impl Form {
    /// A value with no history: an input, or the result of anything but a sum or product.
    #[inline]
    pub fn leaf(range: FloatRange, half: bool) -> Self {
        let magnitude = range.max_abs();
        let growth = if magnitude > 1.0 { exponent(magnitude.next_down()) + 1 } else { 0 };
        let quantum = quantum(range.low);
        let history =
            History { roundings: 0, magnitude, quantum, products: 0, growth, cancels: false, half };
        Self { range, exact: range.is_point(), history }
    }

    /// Every value that a device may hold.
    #[inline]
    pub fn bounds(self) -> FloatRange {
        if self.exact {
            return self.range;
        }
        // The last rounding is the step outward to the grid.
        let range = match self.history.roundings {
            0 | 1 => self.range,
            roundings => self.range_within(self.history.error_of(roundings - 1)),
        };
        range.rounded_out(self.history.precision())
    }

    /// The range, widened by an error that comes from rounding or flushing partial results.
    #[inline]
    pub fn range_within(self, error: f64) -> FloatRange {
        let wide = self.range.widened(error);
        match self.range {
            _ if self.history.cancels || self.range.max_abs() == 0.0 => wide,
            FloatRange { low: 0.0.., .. } => FloatRange { low: wide.low.max(0.0), ..wide },
            FloatRange { high: ..=0.0, .. } => FloatRange { high: wide.high.min(0.0), ..wide },
            _ => wide,
        }
    }

    /// The same values as a leaf, which later operations cannot be moved into.
    #[inline]
    pub fn settled(self) -> Self {
        Self::leaf(self.bounds(), self.history.half)
    }

    pub fn negated(self) -> Self {
        Self { range: self.range.negated(), ..self }
    }

    pub fn is_one(self) -> bool {
        self.exact && self.history.roundings == 0 && self.range.low == 1.0
    }

    pub fn join(self, other: Self) -> Self {
        let range = if self.history.half == other.history.half {
            self.range.join(other.range)
        } else {
            self.bounds().join(other.bounds())
        };
        let exact = self.exact && other.exact && range.is_point();
        Self { range, exact, history: self.history.join(other.history) }
    }
}
