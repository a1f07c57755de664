//! What the interpreter knows of one scalar: its bits, a range, or nothing.

mod address;
mod float;
mod form;
mod int;
mod packed;
mod parts;
mod precision;
mod taint;

use std::fmt;

pub(crate) use address::{AddressPart, aligned};
pub use float::FloatRange;
use float::decode;
pub(crate) use form::{Form, History};
pub use int::IntRange;
pub(crate) use precision::{Precision, exponent, power_of_two};

/// The type of a scalar. Widths are 8, 16, 32 or 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Bool,
    Int { width: u32, signed: bool },
    Float { width: u32 },
}

impl Number {
    pub const U32: Self = Self::Int { width: 32, signed: false };
    pub const I32: Self = Self::Int { width: 32, signed: true };
    pub const F32: Self = Self::Float { width: 32 };

    pub fn width(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int { width, .. } | Self::Float { width } => width,
        }
    }
}

/// The set of values that a conforming device may hold in one scalar.
///
/// It has no type: a ranged float read as an integer, or copied as one, stays what it was.
/// Exact bits are zero-extended, and booleans are 0 or 1. `==` also compares how a float was
/// computed; [`Scalar::same`] does not.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scalar {
    bits: u64,
    /// The [`Kind`], the width and whatever else that kind needs. Zero for plain exact bits.
    note: u64,
}

/// A run of bits in [`Scalar::note`].
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    width: u32,
}

impl Field {
    const fn then(self, width: u32) -> Self {
        Self { shift: self.shift + self.width, width }
    }

    #[inline]
    const fn get(self, note: u64) -> u64 {
        note >> self.shift & mask(self.width)
    }

    #[inline]
    const fn put(self, value: u64) -> u64 {
        (value & mask(self.width)) << self.shift
    }
}

const KIND: Field = Field { shift: 0, width: 3 };
/// The base 2 logarithm of the size in bytes.
const SIZE: Field = KIND.then(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Exact,
    /// A float range, or some bytes of one.
    Float,
    Int,
    /// Up to four bytes, each with its own range.
    Bytes,
    /// Bit fields, each with its own range.
    Packed,
    /// A number that is made from the address of a buffer.
    Address,
    Any,
}

/// The low `width` bits, for a width from 1 to 64.
#[inline]
pub const fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// The signed number that the low `width` bits stand for.
#[inline]
pub const fn sign_extend(bits: u64, width: u32) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width)
}

fn header(kind: Kind, width: u32) -> u64 {
    KIND.put(kind as u64) | SIZE.put(u64::from((width / 8).max(1).ilog2()))
}

impl Scalar {
    /// Some value that is not known. It is neither poison nor undefined.
    pub const ANY: Self = Self { bits: 0, note: Kind::Any as u64 };
    pub const ZERO: Self = Self::exact(0);
    pub const FALSE: Self = Self::exact(0);
    pub const TRUE: Self = Self::exact(1);

    /// Exactly these bits, which must be zero above the type's width.
    #[inline]
    pub const fn exact(bits: u64) -> Self {
        Self { bits, note: 0 }
    }

    /// A boolean, or either if `None`.
    #[inline]
    pub fn from_truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::ANY, Self::from)
    }

    #[inline]
    pub const fn is_exact(self) -> bool {
        KIND.get(self.note) == Kind::Exact as u64
    }

    #[inline]
    pub const fn is_any(self) -> bool {
        KIND.get(self.note) == Kind::Any as u64
    }

    /// The bits, if only one pattern is possible.
    #[inline]
    pub const fn bits(self) -> Option<u64> {
        if self.is_exact() { Some(self.bits) } else { None }
    }

    /// The value of a boolean, if it is known.
    #[inline]
    pub fn truth(self) -> Option<bool> {
        self.bits().map(|bits| bits != 0)
    }

    /// Whether both are known to hold one and the same bit pattern.
    #[inline]
    pub fn same(self, other: Self) -> bool {
        self.is_exact() && other.is_exact() && self.bits == other.bits
    }

    fn kind(self) -> Kind {
        [Kind::Exact, Kind::Float, Kind::Int, Kind::Bytes, Kind::Packed, Kind::Address]
            .get(KIND.get(self.note) as usize)
            .map_or(Kind::Any, |&kind| kind)
    }

    fn has_no_range(self) -> bool {
        self.is_any() || self.is_address()
    }

    /// The width that a range was made with.
    fn own_width(self) -> u32 {
        8 << SIZE.get(self.note)
    }

    /// A width that loses nothing of it. It may be less than its type's.
    fn width_needed(self) -> u32 {
        match self.bits() {
            Some(bits) => (u64::BITS - bits.leading_zeros()).next_power_of_two().max(8),
            None => self.own_width(),
        }
    }

    /// A set that holds both, where the type is not at hand. [`Scalar::join_as`] is tighter for
    /// two exact floats and for integers of both signs.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        let ranged = if self.is_exact() { other } else { self };
        let ty = match ranged.kind() {
            Kind::Exact if self.bits == other.bits => return self.with_history_of(other),
            Kind::Exact => {
                let (low, high) = (self.bits.min(other.bits), self.bits.max(other.bits));
                return Self::unsigned_range(low, high, Self::exact(high).width_needed().max(32));
            }
            _ if self == other => return self,
            _ if self.has_no_range() || other.has_no_range() => return self.either(other),
            Kind::Float if ranged.is_part() => return Self::ANY,
            Kind::Float => Number::Float { width: ranged.own_width() },
            Kind::Int | Kind::Bytes | Kind::Packed | Kind::Address | Kind::Any => {
                Number::Int { width: self.width_needed().max(other.width_needed()), signed: false }
            }
        };
        self.join_as(other, ty)
    }

    /// A set that holds both.
    #[must_use]
    pub fn join_as(self, other: Self, ty: Number) -> Self {
        if self == other || self.same(other) {
            return self.with_history_of(other);
        }
        match ty {
            _ if self.has_no_range() || other.has_no_range() => self.either(other),
            Number::Bool => Self::ANY,
            Number::Int { width, .. } => self.int(width).join(other.int(width)).into(),
            Number::Float { width } => match (self.form(width), other.form(width)) {
                (Some(a), Some(b)) => a.join(b).pack(width),
                _ => Self::ANY,
            },
        }
    }

    /// Whether a device may give these bits. As floats, both zeros are alike, and so are all NaNs.
    pub fn allows(self, bits: u64, ty: Number) -> bool {
        let width = ty.width();
        let as_float = || self.float(width).contains(decode(bits, width));
        match (self.kind(), ty) {
            (Kind::Any, _) => true,
            (Kind::Exact, Number::Float { .. }) => {
                let (ours, theirs) = (decode(self.bits, width), decode(bits, width));
                ours == theirs || ours.is_nan() && theirs.is_nan()
            }
            (Kind::Exact, _) => self.bits == bits,
            (Kind::Float, _) if self.is_whole_float(width) => as_float(),
            (Kind::Bytes, _) => (0..width / 8).all(|byte| {
                self.extract(width, byte * 8, 8).int(8).contains(bits >> (byte * 8) & 0xff)
            }),
            _ => self.int(width).contains(bits),
        }
    }

    /// Whether some value may be in both.
    pub fn overlaps(self, other: Self, ty: Number) -> bool {
        let width = ty.width();
        if let Some(bits) = other.bits() {
            self.allows(bits, ty)
        } else if let Some(bits) = self.bits() {
            other.allows(bits, ty)
        } else if self.is_whole_float(width) || other.is_whole_float(width) {
            self.float(width).overlaps(other.float(width))
        } else {
            self.int(width).overlaps(other.int(width))
        }
    }

    /// The bits of one allowed value, from the middle of a range.
    pub fn sample(self) -> u64 {
        match self.kind() {
            Kind::Exact => self.bits,
            Kind::Float => self.sample_float(),
            Kind::Int => self.int(self.own_width()).middle(),
            Kind::Bytes | Kind::Packed => self.bits & mask(32),
            Kind::Address | Kind::Any => 0,
        }
    }

    /// Shows the set as values of a type, where `Display` has only bits to go by.
    pub fn display(self, ty: Number) -> impl fmt::Display {
        Typed(self, ty)
    }
}

impl Default for Scalar {
    fn default() -> Self {
        Self::ANY
    }
}

impl From<bool> for Scalar {
    #[inline]
    fn from(value: bool) -> Self {
        Self::exact(value.into())
    }
}

impl From<u32> for Scalar {
    #[inline]
    fn from(value: u32) -> Self {
        Self::exact(value.into())
    }
}

impl From<f32> for Scalar {
    #[inline]
    fn from(value: f32) -> Self {
        value.to_bits().into()
    }
}

struct Typed(Scalar, Number);

impl fmt::Display for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value, ty) = *self;
        let (low, high) = match ty {
            _ if value.is_any() => return f.write_str("anything"),
            Number::Bool => return write!(f, "{}", value.bits != 0),
            Number::Float { width } => return value.float(width).fmt(f),
            Number::Int { width, signed } => value.int(width).bounds(signed),
        };
        if low == high { write!(f, "{low}") } else { write!(f, "{low} to {high}") }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.own_width();
        match self.kind() {
            Kind::Exact => write!(f, "{:#x}", self.bits),
            Kind::Float if self.is_part() => write!(f, "part of {}", self.whole().float(width)),
            Kind::Float => self.float(width).fmt(f),
            Kind::Bytes => {
                write!(f, "{:#x} to {:#x} in each byte", self.bits & mask(32), self.bits >> 32)
            }
            Kind::Address => f.write_str("an address"),
            Kind::Int | Kind::Packed | Kind::Any => {
                Typed(*self, Number::Int { width, signed: self.int(width).wraps() }).fmt(f)
            }
        }
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
