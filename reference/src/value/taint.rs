//! Poison and undefined values. Both may be anything, and a branch on either is undefined behaviour.

use super::Scalar;

/// The greater one wins where two meet. It is kept in the bits of [`Scalar::ANY`].
const UNDEFINED: u64 = 1;
const POISON: u64 = 2;

impl Scalar {
    /// What may be another value at each use.
    pub const UNDEFINED: Self = Self { bits: UNDEFINED, ..Self::ANY };
    /// What may be poison.
    pub const POISON: Self = Self { bits: POISON, ..Self::ANY };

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
            UNDEFINED if self.is_exact() => self,
            taint => Self { bits: taint.max(self.taint()), ..Self::ANY },
        }
    }

    /// The same for several operands.
    #[must_use]
    pub fn tainted_by_all<'a>(self, operands: impl IntoIterator<Item = &'a Self>) -> Self {
        operands.into_iter().fold(self, |result, &operand| result.tainted_by(operand))
    }

    /// What a message calls a tainted value.
    pub(crate) fn taint_name(self) -> &'static str {
        if self.taint() == POISON { "what may be poison" } else { "an undefined value" }
    }
}
