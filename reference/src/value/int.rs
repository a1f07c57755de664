//! Integer ranges.

use super::{Field, Kind, SIZE, Scalar, header, mask, sign_extend};

const SPAN: Field = SIZE.then(59);

/// The integers from `start` to `start + span`, wrapping at the width. One range thus serves
/// both signed and unsigned readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntRange {
    start: u64,
    span: u64,
    width: u32,
}

impl IntRange {
    pub fn full(width: u32) -> Self {
        Self { start: 0, span: mask(width), width }
    }

    /// The numbers from `low` to `high`, each reduced to `width` bits.
    pub fn new(low: i128, high: i128, width: u32) -> Self {
        match high.checked_sub(low).and_then(|span| u64::try_from(span).ok()) {
            Some(span) if span < mask(width) => {
                Self { start: low as u64 & mask(width), span, width }
            }
            _ => Self::full(width),
        }
    }

    pub fn width(self) -> u32 {
        self.width
    }

    /// The least and greatest member as unsigned numbers.
    pub fn unsigned(self) -> (u64, u64) {
        if self.wraps() { (0, mask(self.width)) } else { (self.start, self.start + self.span) }
    }

    /// The least and greatest member as signed numbers.
    pub fn signed(self) -> (i64, i64) {
        let max = (mask(self.width) >> 1) as i64;
        let low = sign_extend(self.start, self.width);
        match low.checked_add_unsigned(self.span) {
            Some(high) if high <= max => (low, high),
            _ => (-max - 1, max),
        }
    }

    pub fn bounds(self, signed: bool) -> (i128, i128) {
        if signed {
            let (low, high) = self.signed();
            (low.into(), high.into())
        } else {
            let (low, high) = self.unsigned();
            (low.into(), high.into())
        }
    }

    /// Bounds that are right modulo the width, and never further apart than they need be.
    pub(crate) fn modular(self) -> (i128, i128) {
        let low = i128::from(sign_extend(self.start, self.width));
        (low, low + i128::from(self.span))
    }

    pub fn contains(self, bits: u64) -> bool {
        self.distance_to(bits) <= self.span
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.contains(other.start) || other.contains(self.start)
    }

    #[must_use]
    pub fn join(self, other: Self) -> Self {
        let reach = |from: Self, to: Self| {
            (i128::from(from.distance_to(to.start)) + i128::from(to.span)).max(from.span.into())
        };
        let (span, start) = (reach(self, other), self.start).min((reach(other, self), other.start));
        Self::new(start.into(), i128::from(start) + span, self.width)
    }

    /// Whether it passes from the greatest unsigned number to zero.
    pub(super) fn wraps(self) -> bool {
        self.span > mask(self.width) - self.start
    }

    pub(super) fn middle(self) -> u64 {
        self.start.wrapping_add(self.span / 2) & mask(self.width)
    }

    fn distance_to(self, bits: u64) -> u64 {
        bits.wrapping_sub(self.start) & mask(self.width)
    }
}

impl From<IntRange> for Scalar {
    fn from(IntRange { start, span, width }: IntRange) -> Self {
        if span == 0 {
            Self::exact(start)
        } else if span == mask(width) || span > mask(SPAN.width) {
            Self::ANY
        } else {
            Self { bits: start, note: header(Kind::Int, width) | SPAN.put(span) }
        }
    }
}

impl Scalar {
    /// Any integer from `low` to `high`.
    pub fn unsigned_range(low: u64, high: u64, width: u32) -> Self {
        IntRange::new(low.into(), high.into(), width).into()
    }

    /// Any integer from `low` to `high`.
    pub fn signed_range(low: i64, high: i64, width: u32) -> Self {
        IntRange::new(low.into(), high.into(), width).into()
    }

    /// The integers of this width that it may be.
    pub fn int(self, width: u32) -> IntRange {
        let between = |low: u64, high: u64| IntRange::new(low.into(), high.into(), width);
        match self.kind() {
            Kind::Exact => IntRange { start: self.bits & mask(width), span: 0, width },
            Kind::Int => {
                let span = SPAN.get(self.note);
                let own = IntRange { start: self.bits, span, width: self.own_width() };
                let (low, high) = if width > own.width { own.bounds(false) } else { own.modular() };
                IntRange::new(low, high, width)
            }
            Kind::Bytes => between(self.bits & mask(32), self.bits >> 32),
            Kind::Packed => {
                let (low, high) = self.packed_bounds();
                between(low, high)
            }
            Kind::Float => self.float_bits(width),
            Kind::Address | Kind::Any => IntRange::full(width),
        }
    }
}
