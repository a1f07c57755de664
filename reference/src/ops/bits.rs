//! Bit fields, bit counts, double-width results and integer dot products.

use super::int::{Bounds, UNBOUNDED, corners, known_bits};
use super::{Int, IntOp};
use crate::value::{IntRange, Scalar, mask};

fn highest_bit(value: i128) -> i128 {
    value.checked_ilog2().map_or(-1, i128::from)
}

impl Int {
    /// The offset and length of a field that lies within the width.
    fn field(self, offset: Scalar, count: Scalar) -> Option<(u32, u32)> {
        let (offset, count) = (offset.bits()?, count.bits()?);
        (offset.checked_add(count)? <= self.width.into()).then_some((offset as u32, count as u32))
    }

    fn with_unknown_field(self, offset: Scalar, count: Scalar) -> Scalar {
        let end = offset.int(64).bounds(false).1 + count.int(64).bounds(false).1;
        self.between((end <= self.width.into()).then_some(UNBOUNDED))
    }

    pub(super) fn extract_field(self, [base, offset, count]: [Scalar; 3], signed: bool) -> Scalar {
        match self.field(offset, count) {
            None => self.with_unknown_field(offset, count),
            Some((_, 0)) => Scalar::ZERO,
            Some((offset, count)) => {
                self.between(Some(base.int(self.width).field(offset, count).bounds(signed)))
            }
        }
    }

    pub(super) fn insert_field(self, [base, insert, offset, count]: [Scalar; 4]) -> Scalar {
        match self.field(offset, count) {
            None => self.with_unknown_field(offset, count),
            Some((_, 0)) => base,
            Some((at, count)) => {
                let outside = Scalar::exact(!(mask(count) << at) & mask(self.width));
                let field = self.binary(IntOp::And, insert, Scalar::exact(mask(count)));
                let placed = self.binary(IntOp::Shl, field, offset);
                self.binary(IntOp::Or, self.binary(IntOp::And, base, outside), placed)
            }
        }
    }

    pub(super) fn reverse(self, a: Scalar) -> Scalar {
        a.bits().map_or(Scalar::ANY, |bits| Scalar::exact(bits.reverse_bits() >> (64 - self.width)))
    }

    pub(super) fn count_ones(self, a: Scalar) -> Bounds {
        let (all, any) = known_bits(a.int(self.width));
        (all.count_ones().into(), any.count_ones().into())
    }

    pub(super) fn lowest_one(self, a: Scalar) -> Bounds {
        match a.bits() {
            Some(0) => (-1, -1),
            Some(bits) => (bits.trailing_zeros().into(), bits.trailing_zeros().into()),
            None => (-1, highest_bit(a.int(self.width).bounds(false).1)),
        }
    }

    /// The highest bit that differs from the sign, or from zero if unsigned.
    pub(super) fn highest_one(self, a: Scalar, signed: bool) -> Bounds {
        let (low, high) = a.int(self.width).bounds(signed);
        (highest_bit(low.max(!high).max(0)), highest_bit(high.max(!low)))
    }

    /// The low half of the result, then the high half: a carry, a borrow or the top of a product.
    pub(super) fn extended(self, op: IntOp, a: Scalar, b: Scalar, signed: bool) -> [Scalar; 2] {
        if let Some(sum) = super::address::add_with_carry(a, b)
            && (op, self.width) == (IntOp::Add, 32)
        {
            return sum;
        }
        let high = match (op, a.bits().zip(b.bits())) {
            // This one may not fit a signed 128-bit number.
            (IntOp::Mul, Some((a, b))) if !signed => {
                Scalar::exact(((u128::from(a) * u128::from(b)) >> self.width) as u64)
            }
            _ => self.between(Some(self.unwrapped(op, a, b, signed).map_or(
                UNBOUNDED,
                |(low, high)| {
                    let (low, high) = (low >> self.width, high >> self.width);
                    if op == IntOp::Sub { (-high, -low) } else { (low, high) }
                },
            ))),
        };
        [self.binary(op, a, b), high]
    }

    /// The dot product of vectors of `width` bits. With an accumulator, the last addition
    /// saturates, and an overflow before it gives poison.
    pub(super) fn dot(
        self,
        vectors: [&[Scalar]; 2],
        width: u32,
        signs: [bool; 2],
        accumulator: Option<Scalar>,
    ) -> Scalar {
        let pairs = || vectors[0].iter().zip(vectors[1]);
        let Some(accumulator) = accumulator else {
            let widen = |value: Scalar, side: usize| self.convert(value, width, signs[side]);
            let terms = pairs().map(|(&a, &b)| self.binary(IntOp::Mul, widen(a, 0), widen(b, 1)));
            return terms.fold(Scalar::ZERO, |sum, term| self.binary(IntOp::Add, sum, term));
        };
        let signed = signs[0];
        let (min, max) = IntRange::full(self.width).bounds(signed);
        let (mut low, mut high) = accumulator.int(self.width).bounds(signed);
        // The terms may be added in any order, so those of each sign must fit together.
        let mut reach = (0, 0);
        for (a, b) in pairs() {
            let (a, b) = (a.int(width).bounds(signs[0]), b.int(width).bounds(signs[1]));
            let term = corners(a, b, i128::checked_mul).filter(|&term| self.holds(term, signed));
            let Some(term) = term else { return Scalar::POISON };
            reach = (reach.0 + term.0.min(0), reach.1 + term.1.max(0));
            (low, high) = (low + term.0, high + term.1);
        }
        self.between(self.holds(reach, signed).then(|| (low.clamp(min, max), high.clamp(min, max))))
    }
}
