//! Integer arithmetic, comparisons and logic, on exact values and on ranges.

use super::{Comparison, address};
use crate::value::{IntRange, Scalar, mask, sign_extend};

/// An operation on two integers. Booleans are integers of one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    UMod,
    SRem,
    SMod,
    /// The same two, where they are defined for negative operands.
    SignedRem,
    SignedMod,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    Eq,
    Ne,
    ULt,
    ULe,
    UGt,
    UGe,
    SLt,
    SLe,
    SGt,
    SGe,
}

impl IntOp {
    /// The result for two zero-extended values. `None` for poison and for undefined behaviour.
    #[inline(always)]
    pub fn exact(self, a: u64, b: u64, width: u32) -> Option<u64> {
        let signed = |bits| sign_extend(bits, width);
        let shift = || (b < u64::from(width)).then_some(b);
        let bits = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::UDiv => a.checked_div(b)?,
            Self::SDiv | Self::SignedRem | Self::SignedMod
                if a == 1 << (width - 1) && b == mask(width) =>
            {
                return None;
            }
            Self::SDiv => signed(a).checked_div(signed(b))? as u64,
            Self::SignedRem => signed(a).checked_rem(signed(b))? as u64,
            Self::SignedMod => match signed(a).checked_rem(signed(b))? {
                rest if rest != 0 && (rest < 0) != (signed(b) < 0) => (rest + signed(b)) as u64,
                rest => rest as u64,
            },
            // Without `maintenance8`, Vulkan makes these poison for negative operands.
            Self::SRem | Self::SMod if signed(a | b) < 0 => return None,
            Self::UMod | Self::SRem | Self::SMod => a.checked_rem(b)?,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << shift()?,
            Self::LShr => a >> shift()?,
            Self::AShr => (signed(a) >> shift()?) as u64,
            Self::UMin => a.min(b),
            Self::UMax => a.max(b),
            Self::SMin => signed(a).min(signed(b)) as u64,
            Self::SMax => signed(a).max(signed(b)) as u64,
            Self::Eq => (a == b).into(),
            Self::Ne => (a != b).into(),
            Self::ULt => (a < b).into(),
            Self::ULe => (a <= b).into(),
            Self::UGt => (a > b).into(),
            Self::UGe => (a >= b).into(),
            Self::SLt => (signed(a) < signed(b)).into(),
            Self::SLe => (signed(a) <= signed(b)).into(),
            Self::SGt => (signed(a) > signed(b)).into(),
            Self::SGe => (signed(a) >= signed(b)).into(),
        };
        Some(bits & mask(width))
    }
}

/// Integer arithmetic of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    pub width: u32,
}

pub(super) type Bounds = (i128, i128);

/// Every value of any width.
pub(super) const UNBOUNDED: Bounds = (0, u64::MAX as i128);

/// The least and greatest of a function that is monotonic in each argument.
pub(super) fn corners(
    a: Bounds,
    b: Bounds,
    function: impl Fn(i128, i128) -> Option<i128>,
) -> Option<Bounds> {
    let values =
        [function(a.0, b.0)?, function(a.0, b.1)?, function(a.1, b.0)?, function(a.1, b.1)?];
    Some((values.into_iter().min()?, values.into_iter().max()?))
}

/// The bits that are set in every member, and those that are set in any.
pub(super) fn known_bits(range: IntRange) -> (u64, u64) {
    let (low, high) = range.unsigned();
    let varying = u64::MAX.checked_shr((low ^ high).leading_zeros()).unwrap_or(0);
    (low & !varying, high | varying)
}

fn remainder(a: Bounds, b: Bounds) -> Option<Bounds> {
    (a.0 >= 0 && b.0 > 0).then(|| match () {
        () if b.0 == b.1 && a.0 / b.0 == a.1 / b.0 => (a.0 % b.0, a.1 % b.0),
        () if a.1 < b.0 => a,
        () => (0, a.1.min(b.1 - 1)),
    })
}

fn bitwise(op: IntOp, a: IntRange, b: IntRange) -> Bounds {
    let ((a_all, a_any), (b_all, b_any)) = (known_bits(a), known_bits(b));
    let ((a_low, a_high), (b_low, b_high)) = (a.unsigned(), b.unsigned());
    let (low, high) = match op {
        IntOp::And => (a_all & b_all, (a_any & b_any).min(a_high).min(b_high)),
        IntOp::Or => ((a_all | b_all).max(a_low).max(b_low), a_any | b_any),
        _ => (a_all & !b_any | b_all & !a_any, (a_any | b_any) & !(a_all & b_all)),
    };
    (low.into(), high.into())
}

impl Int {
    pub const fn new(width: u32) -> Self {
        Self { width }
    }

    #[inline]
    pub fn binary(self, op: IntOp, a: Scalar, b: Scalar) -> Scalar {
        match (a.bits(), b.bits()) {
            (Some(a), Some(b)) => {
                op.exact(a, b, self.width).map_or(Scalar::SURE_POISON, Scalar::exact)
            }
            _ => address::binary(op, a, b, self.width)
                .unwrap_or_else(|| self.ranged(op, a, b).tainted_by(a).tainted_by(b)),
        }
    }

    /// Whether the divisor may be 0, or be -1 under the least signed number.
    pub(super) fn may_fail_to_divide(self, op: IntOp, a: Scalar, b: Scalar) -> bool {
        let may_be =
            |value, bits| self.binary(IntOp::Ne, value, Scalar::exact(bits)).bits() != Some(1);
        let is_signed = !matches!(op, IntOp::UDiv | IntOp::UMod);
        may_be(b, 0)
            || (is_signed && may_be(b, mask(self.width)) && may_be(a, 1 << (self.width - 1)))
    }

    /// With no bounds, the result is poison.
    pub(super) fn between(self, bounds: Option<Bounds>) -> Scalar {
        bounds.map_or(Scalar::POISON, |(low, high)| IntRange::new(low, high, self.width).into())
    }

    fn ranged(self, op: IntOp, a: Scalar, b: Scalar) -> Scalar {
        use IntOp::*;
        let (x, y) = (a.int(self.width), b.int(self.width));
        let signed = matches!(op, SDiv | SRem | SMod | AShr | SMin | SMax | SLt | SLe | SGt | SGe)
            || matches!(op, SignedRem | SignedMod);
        let (p, q) = (x.bounds(signed), y.bounds(signed));
        let compare = |comparison: Comparison| Scalar::from_truth(comparison.decide(p, q));
        // The amount of a shift has a width of its own.
        let amount = Some(b.int(64).bounds(false)).filter(|by| by.1 < self.width.into());
        self.between(match op {
            Add => corners(x.modular(), y.modular(), i128::checked_add),
            Sub => corners(x.modular(), y.modular(), i128::checked_sub),
            Mul => corners(x.modular(), y.modular(), i128::checked_mul).or(Some(UNBOUNDED)),
            UDiv | SDiv if q.0 <= 0 && q.1 >= 0 => None,
            SDiv if x.contains(1 << (self.width - 1)) && q.1 == -1 => None,
            UDiv | SDiv => corners(p, q, i128::checked_div),
            UMod | SRem | SMod => remainder(p, q),
            SignedRem | SignedMod => {
                let most = q.0.abs().max(q.1.abs()) - 1;
                remainder(p, q).or((q.0 > 0 || q.1 < 0).then_some((-most, most)))
            }
            And if q.0 == q.1 && (q.0 + 1).count_ones() == 1 => remainder(p, (q.0 + 1, q.0 + 1)),
            And | Or | Xor => Some(bitwise(op, x, y)),
            Shl => amount.map(|by| {
                corners(x.modular(), by, |a, by| a.checked_mul(1 << by)).unwrap_or(UNBOUNDED)
            }),
            LShr | AShr => amount.and_then(|by| corners(p, by, |a, by| Some(a >> by))),
            UMin | SMin => Some((p.0.min(q.0), p.1.min(q.1))),
            UMax | SMax => Some((p.0.max(q.0), p.1.max(q.1))),
            Eq | Ne => return Scalar::from_truth((!x.overlaps(y)).then_some(op == Ne)),
            ULt | SLt => return compare(Comparison::Lt),
            ULe | SLe => return compare(Comparison::Le),
            UGt | SGt => return compare(Comparison::Gt),
            UGe | SGe => return compare(Comparison::Ge),
        })
    }

    /// Converts an integer of `from` bits.
    #[inline]
    pub fn convert(self, value: Scalar, from: u32, signed: bool) -> Scalar {
        if let Some(address) = address::convert(value, from, self.width, signed) {
            return address;
        }
        let range = value.int(from);
        self.between(Some(if from >= self.width { range.modular() } else { range.bounds(signed) }))
    }

    pub(super) fn not(self, a: Scalar) -> Scalar {
        self.binary(IntOp::Sub, Scalar::exact(mask(self.width)), a)
    }

    pub(super) fn abs(self, a: Scalar) -> Scalar {
        let (low, high) = a.int(self.width).bounds(true);
        self.between(Some((low.max(-high).max(0), high.max(-low))))
    }

    pub(super) fn sign(self, a: Scalar) -> Scalar {
        let (low, high) = a.int(self.width).bounds(true);
        self.between(Some((low.signum(), high.signum())))
    }

    pub(super) fn clamp(self, operands: [Scalar; 3], signed: bool) -> Scalar {
        let [x, low, high] = operands.map(|value| value.int(self.width).bounds(signed));
        let bounds = || (x.0.clamp(low.0, high.0), x.1.clamp(low.1, high.1));
        self.between((low.1 <= high.0).then(bounds))
    }

    /// The result with no wrapping, for an addition, subtraction, multiplication or left shift.
    pub(super) fn unwrapped(self, op: IntOp, a: Scalar, b: Scalar, signed: bool) -> Option<Bounds> {
        let (x, y) = (a.int(self.width).bounds(signed), b.int(self.width).bounds(signed));
        match op {
            IntOp::Add => corners(x, y, i128::checked_add),
            IntOp::Sub => corners(x, y, i128::checked_sub),
            IntOp::Shl => {
                corners(x, b.int(64).bounds(false), |a, by| a.checked_mul(1 << by.min(64)))
            }
            _ => corners(x, y, i128::checked_mul),
        }
    }

    pub(super) fn holds(self, (low, high): Bounds, signed: bool) -> bool {
        let (min, max) = IntRange::full(self.width).bounds(signed);
        min <= low && high <= max
    }
}
