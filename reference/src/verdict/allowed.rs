//! The values that one number of an output may have.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Ranges include both ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Allowed {
    /// These bits, zero-extended.
    Exact(u64),
    Unsigned {
        low: u64,
        high: u64,
    },
    Signed {
        low: i64,
        high: i64,
    },
    /// Zeros of both signs count as equal. With `low` above `high`, only a NaN will do.
    Float {
        low: f64,
        high: f64,
        nan: bool,
    },
    Any,
}

/// Some bits of a little-endian value of at most eight bytes, and what they may hold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub shift: u8,
    /// A float has 16, 32 or 64, or 10 or 11 and no sign.
    pub bits: u8,
    pub allowed: Allowed,
}

impl Field {
    pub(crate) fn mask(&self) -> u64 {
        low_bits(self.bits) << self.shift
    }

    pub(crate) fn extract(&self, value: u64) -> u64 {
        (value & self.mask()) >> self.shift
    }
}

fn low_bits(bits: u8) -> u64 {
    u64::MAX >> (64 - bits)
}

fn sign_extend(value: u64, bits: u8) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// The unsigned floats are half floats without the sign and the last bits.
fn decode_float(value: u64, bits: u8) -> f64 {
    match bits {
        64 => f64::from_bits(value),
        32 => f32::from_bits(value as u32).into(),
        16.. => half::f16::from_bits(value as u16).into(),
        _ => half::f16::from_bits((value as u16) << (15 - bits)).into(),
    }
}

fn encode_float(value: f64, bits: u8) -> u64 {
    match bits {
        64 => value.to_bits(),
        32 => (value as f32).to_bits().into(),
        16.. => half::f16::from_f64(value).to_bits().into(),
        _ => u64::from(half::f16::from_f64(value).to_bits() & 0x7fff) >> (15 - bits),
    }
}

impl Allowed {
    /// Whether a number of this many bits is allowed.
    pub fn contains(&self, value: u64, bits: u8) -> bool {
        match *self {
            Self::Exact(exact) => value == exact,
            Self::Unsigned { low, high } => (low..=high).contains(&value),
            Self::Signed { low, high } => (low..=high).contains(&sign_extend(value, bits)),
            Self::Float { low, high, nan } => {
                let value = decode_float(value, bits);
                (low..=high).contains(&value) || (nan && value.is_nan())
            }
            Self::Any => true,
        }
    }

    /// The bits of one allowed number, from the middle of a range.
    pub fn sample(&self, bits: u8) -> u64 {
        match *self {
            Self::Exact(exact) => exact,
            Self::Unsigned { low, high } => low.midpoint(high),
            Self::Signed { low, high } => low.midpoint(high) as u64 & low_bits(bits),
            Self::Float { low, high, .. } => {
                let middle = if (low..=high).contains(&0.0) { 0.0 } else { low.midpoint(high) };
                let nearest = encode_float(middle, bits);
                let neighbours = [nearest, nearest.wrapping_add(1), nearest.wrapping_sub(1)];
                let mut candidates = neighbours.into_iter().map(|near| near & low_bits(bits));
                let found = candidates.find(|&candidate| self.contains(candidate, bits));
                found.unwrap_or(encode_float(f64::NAN, bits))
            }
            Self::Any => 0,
        }
    }

    /// The same set, as `Exact` or `Any` if it is one of those.
    pub(crate) fn simplified(self, bits: u8) -> Self {
        match self {
            Self::Unsigned { low, high } if low == high => Self::Exact(low),
            Self::Signed { low, high } if low == high => Self::Exact(self.sample(bits)),
            Self::Unsigned { low, high } if high - low >= low_bits(bits) => Self::Any,
            Self::Signed { low, high } if high.abs_diff(low) >= low_bits(bits) => Self::Any,
            Self::Float { low: f64::NEG_INFINITY, high: f64::INFINITY, .. } => Self::Any,
            _ => self,
        }
    }

    /// Whether some number is allowed by both. Ranges of different kinds are taken to share one.
    pub(crate) fn meets(&self, other: &Self, bits: u8) -> bool {
        match (*self, *other) {
            (Self::Exact(exact), range) | (range, Self::Exact(exact)) => {
                range.contains(exact, bits)
            }
            (Self::Unsigned { low, high }, Self::Unsigned { low: from, high: to }) => {
                low.max(from) <= high.min(to)
            }
            (Self::Signed { low, high }, Self::Signed { low: from, high: to }) => {
                low.max(from) <= high.min(to)
            }
            (Self::Float { low, high, nan }, Self::Float { low: from, high: to, nan: also }) => {
                low.max(from) <= high.min(to) || (nan && also)
            }
            _ => true,
        }
    }

    /// A number of this many bits, written as the ends of this range are.
    pub fn show(&self, value: u64, bits: u8) -> String {
        match self {
            Self::Float { .. } => format!("{:?} ({value:#x})", decode_float(value, bits)),
            Self::Signed { .. } => sign_extend(value, bits).to_string(),
            _ => Self::Exact(value).to_string(),
        }
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exact(value @ 0..10) => write!(f, "{value}"),
            Self::Exact(value) => write!(f, "{value} ({value:#x})"),
            Self::Unsigned { low, high } => write!(f, "{low} to {high}"),
            Self::Signed { low, high } => write!(f, "{low} to {high}"),
            Self::Float { low, high, .. } if low > high => write!(f, "NaN"),
            Self::Float { low, high, nan: true } => write!(f, "{low:?} to {high:?}, or NaN"),
            Self::Float { low, high, nan: false } => write!(f, "{low:?} to {high:?}"),
            Self::Any => write!(f, "anything"),
        }
    }
}
