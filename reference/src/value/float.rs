//! Float ranges, and how they are packed into a [`Scalar`].

use std::fmt;

use half::f16;

use super::{Field, Form, History, IntRange, Kind, Precision, SIZE, Scalar, header, mask};

pub(super) const PART: Field = SIZE.then(4);
const NAN: Field = PART.then(1);
const HALF: Field = NAN.then(1);
const EXACT: Field = HALF.then(1);
const CANCELS: Field = EXACT.then(1);
const ROUNDINGS: Field = CANCELS.then(10);
const PRODUCTS: Field = ROUNDINGS.then(3);
const QUANTUM: Field = PRODUCTS.then(9);
const GROWTH: Field = QUANTUM.then(8);
/// The top of an `f32` without its sign, rounded up.
const MAGNITUDE: Field = GROWTH.then(21);
const MAGNITUDE_CUT: u32 = 31 - MAGNITUDE.width;
const QUANTUM_BIAS: i32 = 256;

/// The value of a float's bits.
#[inline]
pub(crate) fn decode(bits: u64, width: u32) -> f64 {
    match width {
        16 => f16::from_bits(bits as u16).to_f64(),
        64 => f64::from_bits(bits),
        _ => f32::from_bits(bits as u32).into(),
    }
}

/// The bits of the nearest float.
#[inline]
pub(crate) fn encode(value: f64, width: u32) -> u64 {
    match width {
        16 => f16::from_f64(Precision::HALF.nearest(value)).to_bits().into(),
        64 => value.to_bits(),
        _ => (value as f32).to_bits().into(),
    }
}

/// The floats from `low` to `high`, and perhaps NaN. Both zeros count as one number.
/// For NaN alone, `low` is above `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatRange {
    pub low: f64,
    pub high: f64,
    pub nan: bool,
}

impl FloatRange {
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, nan: true };
    const NAN: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, nan: true };

    /// From the lesser to the greater, or everything if either is NaN.
    #[inline]
    pub fn new(a: f64, b: f64) -> Self {
        match a.partial_cmp(&b) {
            None => Self::ALL,
            Some(std::cmp::Ordering::Greater) => Self { low: b, high: a, nan: false },
            Some(_) => Self { low: a, high: b, nan: false },
        }
    }

    #[inline]
    pub fn point(value: f64) -> Self {
        if value.is_nan() { Self::NAN } else { Self { low: value, high: value, nan: false } }
    }

    #[inline]
    pub fn is_point(self) -> bool {
        self.low == self.high && !self.nan
    }

    /// Whether it holds neither NaN nor an infinity.
    #[inline]
    pub fn is_finite(self) -> bool {
        !self.nan && self.low.is_finite() && self.high.is_finite()
    }

    pub fn contains(self, value: f64) -> bool {
        if value.is_nan() { self.nan } else { self.low <= value && value <= self.high }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.nan && other.nan || self.low.max(other.low) <= self.high.min(other.high)
    }

    #[must_use]
    pub fn join(self, other: Self) -> Self {
        Self {
            low: std::cmp::min_by(self.low, other.low, f64::total_cmp),
            high: std::cmp::max_by(self.high, other.high, f64::total_cmp),
            nan: self.nan || other.nan,
        }
    }

    #[inline]
    pub fn max_abs(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    #[inline]
    pub fn min_abs(self) -> f64 {
        self.low.max(-self.high).max(0.0)
    }

    #[must_use]
    pub fn widened(self, error: f64) -> Self {
        Self { low: self.low - error, high: self.high + error, nan: self.nan }
    }

    pub(crate) fn negated(self) -> Self {
        Self { low: -self.high, high: -self.low, nan: self.nan }
    }

    /// The image under a function that only rises or only falls.
    pub(crate) fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::new(function(self.low), function(self.high))
    }

    #[inline]
    pub(crate) fn rounded_out(self, grid: Precision) -> Self {
        Self { low: grid.down(self.low), high: grid.up(self.high), nan: self.nan }
    }
}

impl fmt::Display for FloatRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |value: f64| match value as f32 {
            // The short form of a large whole number would end in false zeros.
            single if f64::from(single) == value && !(1e7..1e16).contains(&value.abs()) => {
                format!("{single:?}")
            }
            _ => format!("{value:?}"),
        };
        if self.low > self.high {
            return f.write_str("NaN");
        }
        f.write_str(&short(self.low))?;
        if self.low.to_bits() != self.high.to_bits() {
            write!(f, " to {}", short(self.high))?;
        }
        f.write_str(if self.nan { " or NaN" } else { "" })
    }
}

impl History {
    #[inline]
    fn pack(self) -> u64 {
        let magnitude = u64::from((Precision::SINGLE.up(self.magnitude) as f32).abs().to_bits());
        let quantum = self.quantum.clamp(-QUANTUM_BIAS, QUANTUM_BIAS - 1) + QUANTUM_BIAS;
        HALF.put(self.half.into())
            | CANCELS.put(self.cancels.into())
            | ROUNDINGS.put(u64::from(self.roundings).min(mask(ROUNDINGS.width)))
            | PRODUCTS.put(u64::from(self.products).min(mask(PRODUCTS.width)))
            | QUANTUM.put(quantum as u64)
            | GROWTH.put((self.growth as u64).min(mask(GROWTH.width)))
            | MAGNITUDE.put(magnitude.div_ceil(1 << MAGNITUDE_CUT))
    }

    #[inline]
    fn unpack(note: u64) -> Self {
        Self {
            roundings: ROUNDINGS.get(note) as u32,
            magnitude: decode(MAGNITUDE.get(note) << MAGNITUDE_CUT, 32),
            quantum: QUANTUM.get(note) as i32 - QUANTUM_BIAS,
            products: PRODUCTS.get(note) as u32,
            growth: GROWTH.get(note) as i32,
            cancels: CANCELS.get(note) != 0,
            half: HALF.get(note) != 0,
        }
    }
}

impl Form {
    /// Ranges are kept in single precision at every width: Vulkan asks no more of doubles.
    #[inline]
    pub(crate) fn pack(self, width: u32) -> Scalar {
        let Self { range, exact, history } = self;
        if exact && range.low.to_bits() == range.high.to_bits() {
            let note = match history.roundings {
                0 => 0,
                _ => header(Kind::Exact, width) | history.pack(),
            };
            return Scalar { bits: encode(range.low, width), note };
        }
        if range == FloatRange::ALL {
            return Scalar::ANY;
        }
        let range = range.rounded_out(Precision::SINGLE);
        let flags = NAN.put(range.nan.into()) | EXACT.put(exact.into());
        Scalar {
            bits: encode(range.low, 32) | encode(range.high, 32) << 32,
            note: header(Kind::Float, width) | flags | history.pack(),
        }
    }
}

impl Scalar {
    /// The float of this width that is nearest to `value`.
    pub fn from_f64(value: f64, width: u32) -> Self {
        Self::exact(encode(value, width))
    }

    /// Any float from `low` to `high`, with both ends rounded outward. A zero may have either sign.
    pub fn float_range(low: f64, high: f64, width: u32) -> Self {
        let mut range = FloatRange::new(low, high).rounded_out(Precision::of(width));
        if range.max_abs() == 0.0 {
            range = FloatRange::new(-0.0, 0.0);
        }
        Form::leaf(range, width == 16).pack(width)
    }

    /// What a negative zero, an infinity or a NaN may become where nothing preserves it.
    pub(crate) fn without_special_bits(self, width: u32) -> Self {
        if self.float(width).contains(0.0) { Self::float_range(0.0, 0.0, width) } else { Self::ANY }
    }

    /// The floats of this width that it may be.
    pub fn float(self, width: u32) -> FloatRange {
        self.form(width).map_or(FloatRange::ALL, Form::bounds)
    }

    /// `None` if it may be any float.
    #[inline]
    pub(crate) fn form(self, width: u32) -> Option<Form> {
        if self.is_exact() {
            let range = FloatRange::point(decode(self.bits, width));
            return Some(match self.note {
                0 => Form::leaf(range, width == 16),
                note => Form { range, exact: true, history: History::unpack(note) },
            });
        }
        if self.is_whole_float(width) {
            let (low, high) = (decode(self.bits, 32), decode(self.bits >> 32, 32));
            let range = FloatRange { low, high, nan: NAN.get(self.note) != 0 };
            let exact = EXACT.get(self.note) != 0;
            return Some(Form { range, exact, history: History::unpack(self.note) });
        }
        let (low, high) = self.int(width).unsigned();
        let range = FloatRange::new(decode(low, width), decode(high, width));
        let one_sign = (low ^ high) >> (width - 1) == 0;
        (one_sign && !range.nan).then(|| Form::leaf(range, width == 16))
    }

    #[inline]
    pub(crate) fn is_whole_float(self, width: u32) -> bool {
        self.kind() == Kind::Float && !self.is_part() && self.own_width() == width
    }

    /// For two with the same bits: one that allows for how either was computed.
    pub(super) fn with_history_of(self, other: Self) -> Self {
        if other.note == 0 || self.note == other.note {
            return self;
        }
        let width = other.own_width();
        match (self.form(width), other.form(width)) {
            (Some(a), Some(b)) if self.note != 0 => a.join(b).pack(width),
            _ => other,
        }
    }

    /// The bit patterns of a ranged float, or of a piece of one.
    pub(super) fn float_bits(self, width: u32) -> IntRange {
        let (offset, own) = self.place();
        let whole = self.own_width();
        let range = self.whole().float(whole);
        if own != width || range.nan {
            return IntRange::full(width);
        }
        let below_sign = offset + width < whole;
        if range.contains(0.0) && !(below_sign && range.is_point()) {
            return IntRange::full(width);
        }
        let bits = |value: f64| i128::from(encode(value.copysign(range.low), whole));
        IntRange::new(bits(range.min_abs()), bits(range.max_abs()), whole).field(offset, width)
    }

    pub(super) fn sample_float(self) -> u64 {
        let whole = self.own_width();
        let range = self.whole().form(whole).map_or(FloatRange::ALL, |form| form.range);
        let value = match range.low / 2.0 + range.high / 2.0 {
            _ if range.low > range.high => f64::NAN,
            middle if middle.is_nan() || middle == 0.0 => 0.0,
            middle => middle,
        };
        let (offset, width) = self.place();
        encode(value, whole) >> offset & mask(width)
    }
}
