//! Poison and undefined values. Both may be anything, and a branch on either is undefined behaviour.

use super::Scalar;
use crate::Refusal;

/// The greater one wins where two meet. It is kept in the bits of [`Scalar::ANY`].
const UNDEFINED: u64 = 2;
const POISON: u64 = 4;
/// Added to either where it is no mere possibility.
const SURE: u64 = 1;

impl Scalar {
    /// What may be another value at each use.
    pub const UNDEFINED: Self = Self { bits: UNDEFINED | SURE, ..Self::ANY };
    /// What may be poison.
    pub const POISON: Self = Self { bits: POISON, ..Self::ANY };
    pub const SURE_POISON: Self = Self { bits: POISON | SURE, ..Self::ANY };

    #[inline]
    fn taint(self) -> u64 {
        if self.is_any() { self.bits } else { 0 }
    }

    /// Whether it may be poison or an undefined value.
    #[inline]
    pub fn is_tainted(self) -> bool {
        self.taint() != 0
    }

    /// This result, given an operand that it was computed from. No mask stops poison, but an
    /// undefined value that is cut down to a single one is stable.
    #[inline]
    #[must_use]
    pub fn tainted_by(self, operand: Self) -> Self {
        match operand.taint() {
            0 => self,
            taint if taint < POISON && self.is_exact() => self,
            taint => Self { bits: taint.max(self.taint()), ..Self::ANY },
        }
    }

    /// The same for several operands.
    #[must_use]
    pub fn tainted_by_all<'a>(self, operands: impl IntoIterator<Item = &'a Self>) -> Self {
        operands.into_iter().fold(self, |result, &operand| result.tainted_by(operand))
    }

    /// Any value, with the taint that one of the two may bring.
    pub(crate) fn either(self, other: Self) -> Self {
        Self { bits: self.taint().max(other.taint()) & !SURE, ..Self::ANY }
    }

    pub(crate) fn is_surely_tainted(self) -> bool {
        self.taint() & SURE != 0
    }

    /// For a use of this tainted value, which `usage` leads up to.
    pub(crate) fn misuse(self, usage: &str) -> Refusal {
        let name = if self.taint() >= POISON { "what may be poison" } else { "an undefined value" };
        Refusal::undefined(self.is_surely_tainted(), format!("{usage} {name}"))
    }
}
