//! Ways to tell invocations apart, as a log spells them.

use crate::invocation::Numbering;
use crate::kinds::prelude::*;

/// The most extra trips that a step gives to a loop.
pub(super) const MAX_TRIPS: u32 = 3;

/// A condition on the invocation's number.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Parting {
    /// True where this bit is set. A high bit parts whole subgroups.
    Bit(u8),
    /// True for one in eight, so that some of a subgroup's lanes are alone.
    OneInEight(u8),
    /// True for the numbers below this.
    Below(u8),
}

impl Parting {
    pub fn pick(pick: &mut Picker<'_>) -> Self {
        match pick.range(0..5) {
            0 | 1 => Self::Bit(pick.range(0..2) as u8),
            2 => Self::Bit(pick.range(2..6) as u8),
            3 => Self::OneInEight(pick.range(0..8) as u8),
            _ => Self::Below(pick.range(1..12) as u8),
        }
    }

    pub fn condition(self, edit: &mut Edit<'_>, at: InstRef, numbering: Numbering) -> Id {
        let number = edit.invocation_number(at, numbering);
        let (mask, op, bound) = match self {
            Self::Bit(bit) => (1 << (bit % 32), Op::INotEqual, 0),
            Self::OneInEight(which) => (7, Op::IEqual, which),
            Self::Below(bound) => return edit.compare_u32(at, Op::ULessThan, number, bound.into()),
        };
        let masked = edit.with_u32(at, Op::BitwiseAnd, number, mask);
        edit.compare_u32(at, op, masked, bound.into())
    }
}

/// A number up to [`MAX_TRIPS`]: the invocation's own, plus `offset`, cut short.
pub(super) fn own_trips(edit: &mut Edit<'_>, at: InstRef, numbering: Numbering, offset: u32) -> Id {
    let mut number = edit.invocation_number(at, numbering);
    if offset != 0 {
        number = edit.with_u32(at, Op::IAdd, number, offset);
    }
    edit.with_u32(at, Op::BitwiseAnd, number, MAX_TRIPS)
}
