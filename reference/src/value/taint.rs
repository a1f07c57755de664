//! Values that spoil what is computed from them. Each may be anything, and none may be branched on.
//!
//! They are poison, undefined values, and numbers that depend on where the device placed a buffer.

use super::Scalar;
use crate::Refusal;

/// The greater one wins where two meet. It is kept in the bits of [`Scalar::ANY`].
const PLACEMENT: u64 = 2;
const UNDEFINED: u64 = 4;
const POISON: u64 = 8;
/// Added to the last two where it is no mere possibility.
const SURE: u64 = 1;

impl Scalar {
    /// What may be another value at each use.
    pub const UNDEFINED: Self = Self { bits: UNDEFINED | SURE, ..Self::ANY };
    /// What may be poison.
    pub const POISON: Self = Self { bits: POISON, ..Self::ANY };
    pub const SURE_POISON: Self = Self { bits: POISON | SURE, ..Self::ANY };

    #[inline]
    fn taint(self) -> u64 {
        if self.is_any() {
            self.bits
        } else if self.is_address() {
            PLACEMENT
        } else {
            0
        }
    }

    /// Whether it may be poison or an undefined value, or depends on where a buffer lies.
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
            PLACEMENT if self.is_address() => self,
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

    /// Makes poison and undefined values merely unknown.
    pub(crate) fn frozen(self) -> Self {
        if self.taint() >= UNDEFINED { Self::ANY } else { self }
    }

    pub(crate) fn depends_on_placement(self) -> bool {
        self.taint() == PLACEMENT
    }

    pub(crate) fn is_surely_tainted(self) -> bool {
        self.taint() & SURE != 0
    }

    /// For a use of this tainted value, which `usage` leads up to.
    pub(crate) fn misuse(self, usage: &str) -> Refusal {
        if self.depends_on_placement() {
            return Refusal::Unsupported(format!(
                "{usage} a value that depends on where a buffer lies"
            ));
        }
        let name = if self.taint() >= POISON { "what may be poison" } else { "an undefined value" };
        Refusal::undefined(self.is_surely_tainted(), format!("{usage} {name}"))
    }
}
