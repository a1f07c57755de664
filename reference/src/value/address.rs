//! Buffer addresses, which are kept as a buffer and an offset because no number can stand for them.
//!
//! A device may place a buffer anywhere, so a result is known only if it is the same for every
//! placement. The few operations for which that holds are in `ops/address.rs`. Any other treats an
//! address as an unknown number, and taints its result as depending on the placement.

use spvfuzz_job::Address;

use super::float::PART;
use super::{Field, Kind, Scalar, header, mask};

/// Zero for an address or some bytes of one.
const ROLE: Field = PART.then(2);
const HIGH_IN_PLACE: u64 = 1;
const CARRY: u64 = 2;
const BUFFER: Field = ROLE.then(32);

/// A number that is made from the address at some offset into a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddressPart {
    Whole(u64),
    /// The low 32 bits.
    Low(u64),
    /// The high 32 bits.
    High(u64),
    /// All 64 bits, with the low 32 cleared.
    HighInPlace(u64),
    /// What the high 32 bits gain from one offset to another.
    Carry {
        from: u32,
        to: u32,
    },
}

/// Buffers are aligned, so offsets with the same result here differ only in the lowest address byte.
pub(crate) fn aligned(offset: u64) -> u64 {
    offset & !(Address::ALIGNMENT - 1)
}

impl Scalar {
    pub(crate) fn address(buffer: usize, part: AddressPart) -> Self {
        let note = header(Kind::Address, 64) | BUFFER.put(buffer as u64);
        let with_role = |role, bits| Self { bits, note: note | ROLE.put(role) };
        match part {
            AddressPart::Whole(offset) => with_role(0, offset),
            AddressPart::Low(offset) => with_role(0, offset).extract(64, 0, 32),
            AddressPart::High(offset) => with_role(0, offset).extract(64, 32, 32),
            AddressPart::HighInPlace(offset) => with_role(HIGH_IN_PLACE, aligned(offset)),
            AddressPart::Carry { from, to } => {
                with_role(CARRY, u64::from(from) | u64::from(to) << 32)
            }
        }
    }

    #[inline]
    pub(crate) fn is_address(self) -> bool {
        super::KIND.get(self.note) == Kind::Address as u64
    }

    /// The buffer, and which number this is of its address. `None` also for a smaller piece.
    pub(crate) fn as_address(self) -> Option<(usize, AddressPart)> {
        let part = match (self.is_address().then(|| ROLE.get(self.note))?, self.place()) {
            (HIGH_IN_PLACE, _) => AddressPart::HighInPlace(self.bits),
            (CARRY, _) => AddressPart::Carry {
                from: (self.bits & mask(32)) as u32,
                to: (self.bits >> 32) as u32,
            },
            (_, (0, 64)) => AddressPart::Whole(self.bits),
            (_, (0, 32)) => AddressPart::Low(self.bits),
            (_, (32, 32)) => AddressPart::High(self.bits),
            _ => return None,
        };
        Some((BUFFER.get(self.note) as usize, part))
    }

    /// [`Scalar::extract`] for an address.
    pub(super) fn address_piece(self, whole: u32, offset: u32, width: u32) -> Self {
        let piece = self.piece(whole, offset, width).filter(|_| ROLE.get(self.note) == 0);
        match piece {
            // Equal pieces must look alike, so that they can be put together with any lowest byte.
            Some(piece) if piece.place().0 > 0 => Self { bits: aligned(piece.bits), ..piece },
            Some(piece) => piece,
            None => Self::ANY.tainted_by(self),
        }
    }
}
