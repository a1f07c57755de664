//! Between the bits of one channel of a texel and the value that a shader sees.

use spvfuzz_job::Numeric;

use super::leeway::Leeway;
use super::span::{FIXED_FUNCTION_ERROR, Span};
use crate::value::{IntRange, Number, Scalar, mask};

/// A value this close to a fixed-point code, in steps, is taken to be that code: no 32-bit float is
/// exactly `c / 255`, yet every device writes back the code that it read.
const SAME_CODE: f64 = 1.0 / 32.0;

/// How far an sRGB conversion may be off, in steps of the stored code.
const SRGB_ERROR: f64 = 0.5;

/// The least normal number of the 16, 11 and 10-bit floats, which share their exponent's width.
const LEAST_SMALL_NORMAL: f64 = Span::least_normal(16);

#[derive(Clone, Copy, Debug)]
pub(super) struct Channel {
    pub numeric: Numeric,
    pub bits: u32,
    pub leeway: Leeway,
}

impl Channel {
    /// The width of the value that a shader sees.
    pub fn value_width(self) -> u32 {
        self.bits.max(32)
    }

    /// The type of its bits, if they fill whole bytes.
    pub fn stored_as(self) -> Number {
        match self.numeric {
            Numeric::Sfloat => Number::Float { width: self.bits },
            _ => Number::Int { width: self.bits, signed: self.is_signed() },
        }
    }

    fn is_signed(self) -> bool {
        matches!(self.numeric, Numeric::Snorm | Numeric::Sscaled | Numeric::Sint)
    }

    pub fn decode(self, code: Code) -> Scalar {
        let (low, high) = code.range(self.bits).bounds(self.is_signed());
        let codes = Span::new(low as f64, high as f64);
        let span = match (self.numeric, code) {
            (Numeric::Uint | Numeric::Sint, _) => {
                return IntRange::new(low, high, self.value_width()).into();
            }
            (Numeric::Sfloat, Code::Whole(code)) => Span::of_float(code, self.bits),
            (Numeric::Sfloat, Code::Field(_)) => Span::ANY,
            (Numeric::Uscaled | Numeric::Sscaled, _) => codes,
            (Numeric::Unorm | Numeric::Snorm, _) => self.decode_fixed(codes),
            (Numeric::Srgb, _) => self.decode_srgb(codes),
            (Numeric::Ufloat, _) => {
                let [low, high] = [low, high].map(|code| self.small_float(code as u32));
                self.flushed(Span::new(low, high))
            }
        };
        self.stored_float(span, self.value_width())
    }

    pub fn encode(self, value: Scalar) -> Code {
        let width = self.value_width();
        let span = || Span::of_float(value, width);
        let codes = match self.numeric {
            Numeric::Uint | Numeric::Sint => return Code::Field(self.encode_int(value)),
            Numeric::Sfloat if self.bits == 16 => {
                return Code::Whole(self.stored_float(self.flushed(span()), 16));
            }
            Numeric::Sfloat => return Code::Whole(self.stored_float(span(), width)),
            _ if span() == Span::ANY => return Code::Field(IntRange::full(self.bits)),
            Numeric::Unorm => self.encode_fixed(span().clamp(0.0, 1.0)),
            Numeric::Snorm => self.encode_fixed(span().clamp(-1.0, 1.0)),
            Numeric::Uscaled => span().clamp(0.0, self.one()).snapped(1.0),
            Numeric::Sscaled => span().clamp(-self.one() - 1.0, self.one()).snapped(1.0),
            Numeric::Srgb => self.encode_srgb(span().clamp(0.0, 1.0)),
            Numeric::Ufloat => self.encode_small_float(span()),
        };
        Code::Field(IntRange::new(codes.low as i128, codes.high as i128, self.bits))
    }

    /// The distance between neighbouring values near `magnitude`. A filter may keep no more.
    pub fn step(self, magnitude: f64) -> f64 {
        match self.numeric {
            Numeric::Ufloat => magnitude / f64::from(1 << self.mantissa_bits()),
            Numeric::Sfloat if self.bits == 16 => magnitude / 1024.0,
            Numeric::Sfloat | Numeric::Uint | Numeric::Sint => 0.0,
            Numeric::Uscaled | Numeric::Sscaled => 1.0,
            Numeric::Unorm | Numeric::Snorm | Numeric::Srgb => 1.0 / self.one(),
        }
    }

    /// What a filter may lose even between equal texels, by working in 16 bits.
    pub fn filter_noise(self, magnitude: f64) -> f64 {
        match self.numeric {
            Numeric::Sfloat if self.bits >= 32 => magnitude * FIXED_FUNCTION_ERROR,
            Numeric::Unorm | Numeric::Snorm if self.bits >= 16 => 1.0 / 4096.0,
            Numeric::Unorm | Numeric::Snorm | Numeric::Srgb => 1.0 / 1024.0,
            _ => magnitude / 512.0 + LEAST_SMALL_NORMAL,
        }
    }

    /// Unlike arithmetic, a conversion keeps a positive zero positive.
    fn stored_float(self, span: Span, width: u32) -> Scalar {
        let is_zero = span.low.to_bits() | span.high.to_bits() == 0;
        if is_zero { Scalar::ZERO } else { self.leeway.float(span, width) }
    }

    /// Allows for a device that flushes the denormals of the small floats.
    fn flushed(self, span: Span) -> Span {
        span.flushed_below(self.leeway.of(LEAST_SMALL_NORMAL))
    }

    /// The greatest code.
    fn one(self) -> f64 {
        (mask(self.bits) >> u32::from(self.is_signed())) as f64
    }

    fn decode_fixed(self, codes: Span) -> Span {
        let bound = |code: f64, side: f64| {
            let value = (code / self.one()).max(-1.0);
            let error = (value.abs() * FIXED_FUNCTION_ERROR).min(SAME_CODE / 2.0 / self.one());
            if value.abs() == 1.0 { value } else { value + side * self.leeway.of(error) }
        };
        Span::new(bound(codes.low, -1.0), bound(codes.high, 1.0))
    }

    fn encode_fixed(self, value: Span) -> Span {
        let codes = value.scaled(self.one());
        let reach = if self.leeway == Leeway::Utmost { 0.0 } else { SAME_CODE };
        let near =
            |code: f64| if (code - code.round()).abs() < reach { code.round() } else { code };
        self.leeway.round(Span::new(near(codes.low), near(codes.high)), 1.0)
    }

    fn decode_srgb(self, codes: Span) -> Span {
        let bound = |code: f64, error: f64| match code / self.one() {
            end @ (0.0 | 1.0) => end,
            _ => linear_from_srgb((code + error) / self.one()),
        };
        let error = self.leeway.of(SRGB_ERROR);
        Span::new(bound(codes.low, -error), bound(codes.high, error))
    }

    fn encode_srgb(self, value: Span) -> Span {
        let bound = |value: f64, error: f64| match value {
            0.0 | 1.0 => value * self.one(),
            _ => srgb_from_linear(value) * self.one() + error,
        };
        let error = self.leeway.of(SRGB_ERROR);
        let codes = Span::new(bound(value.low, -error), bound(value.high, error));
        self.leeway.round(codes, 1.0).clamp(0.0, self.one())
    }

    /// A value that the channel cannot hold leaves it undefined.
    fn encode_int(self, value: Scalar) -> IntRange {
        let signed = self.numeric == Numeric::Sint;
        let (low, high) = value.int(self.value_width()).bounds(signed);
        let full = IntRange::full(self.bits);
        let (least, most) = full.bounds(signed);
        if least <= low && high <= most { IntRange::new(low, high, self.bits) } else { full }
    }

    fn mantissa_bits(self) -> u32 {
        self.bits.saturating_sub(5).min(10)
    }

    fn small_float(self, code: u32) -> f64 {
        let half = code << (10 - self.mantissa_bits());
        half::f16::from_bits(half as u16).to_f64()
    }

    fn encode_small_float(self, value: Span) -> Span {
        let infinity = 31 << self.mantissa_bits();
        let value = self.flushed(value.max(Span::ZERO));
        let at_most = |value: f64| {
            let nearest = u32::from(half::f16::from_f64(value.abs()).to_bits());
            let code = nearest >> (10 - self.mantissa_bits());
            code - u32::from(self.small_float(code) > value)
        };
        let below = at_most(value.high);
        let rounds_up = self.leeway != Leeway::None && self.small_float(below) < value.high;
        let above = (below + u32::from(rounds_up)).min(infinity);
        Span::new(at_most(value.low).into(), above.into())
    }
}

/// The bits of one channel.
#[derive(Clone, Copy)]
pub(super) enum Code {
    /// Of a channel that fills whole bytes, and so may be a float.
    Whole(Scalar),
    Field(IntRange),
}

impl Code {
    pub fn range(self, bits: u32) -> IntRange {
        match self {
            Self::Whole(value) => value.int(bits),
            Self::Field(range) => range,
        }
    }
}

fn linear_from_srgb(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { libm::pow((value + 0.055) / 1.055, 2.4) }
}

fn srgb_from_linear(value: f64) -> f64 {
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * libm::pow(value, 1.0 / 2.4) - 0.055 }
}
