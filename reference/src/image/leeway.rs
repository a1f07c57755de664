//! How much of the freedom that Vulkan gives to fixed-function hardware is allowed for.

use super::span::Span;
use crate::value::{IntRange, Number, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Leeway {
    /// What any conforming device may do.
    Utmost,
    /// The same but for [`crate::Assumption::NearestCode`]. This is for judging.
    Full,
    /// What one ideal device does: it snaps nothing, errs nowhere and rounds to nearest.
    None,
}

impl Leeway {
    /// The part of a device's greatest error that counts.
    pub fn of(self, error: f64) -> f64 {
        if self != Self::None { error } else { 0.0 }
    }

    /// Where values may go when they are rounded to multiples of `step`.
    pub fn round(self, span: Span, step: f64) -> Span {
        match self {
            Self::Utmost | Self::Full => span.snapped(step),
            Self::None => {
                Span::new((span.low / step).round(), (span.high / step).round()).scaled(step)
            }
        }
    }

    /// As a float that a shader or a texel holds.
    pub fn float(self, span: Span, width: u32) -> Scalar {
        if span == Span::ANY {
            return Scalar::ANY;
        }
        if self != Self::None {
            return Scalar::float_range(span.low, span.high, width);
        }
        let [low, high] = [span.low, span.high].map(|end| Scalar::from_f64(end, width));
        low.join_as(high, Number::Float { width })
    }

    /// Between the width that a format gives a value and the width that a shader uses.
    pub fn convert(self, value: Scalar, from: Number, to: Number) -> Scalar {
        match from {
            _ if from.width() == to.width() => value,
            Number::Int { width, signed } => {
                let (low, high) = value.int(width).bounds(signed);
                let (least, most) = IntRange::full(to.width()).bounds(signed);
                let fits = least <= low && high <= most;
                if fits { IntRange::new(low, high, to.width()).into() } else { Scalar::ANY }
            }
            _ => {
                let span = Span::of_float(value, from.width());
                self.float(span.flushed_below(self.of(Span::least_normal(to.width()))), to.width())
            }
        }
    }
}
