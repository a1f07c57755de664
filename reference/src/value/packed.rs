//! A word of bit fields that each have their own range, such as a packed texel.

use super::{Field, IntRange, Kind, SIZE, Scalar, header, mask};

/// A bit for each place at which a field starts.
const STARTS: Field = SIZE.then(32);

impl Scalar {
    /// The word of at most 32 bits that these fields fill. Each comes with its bit offset.
    pub fn from_fields(fields: impl IntoIterator<Item = (u32, IntRange)>, width: u32) -> Self {
        let (mut lows, mut spans, mut starts) = (0, 0, 0);
        for (offset, range) in fields {
            let (low, high) = range.modular();
            lows |= (low as u64 & mask(range.width())) << offset;
            spans |= ((high - low) as u64) << offset;
            starts |= 1 << offset;
        }
        let note = header(Kind::Packed, width) | STARTS.put(starts);
        match spans {
            0 => Self::exact(lows),
            _ if spans == mask(width) => Self::ANY,
            _ => Self { bits: lows | spans << 32, note },
        }
    }

    /// The bit offset and range of each field, if it was made of fields.
    pub fn fields(self) -> Option<impl Iterator<Item = (u32, IntRange)>> {
        let starts = STARTS.get(self.note) | 1 << self.own_width().min(32);
        let field = move |offset: u32| {
            let width = (starts >> (offset + 1)).trailing_zeros() + 1;
            let [low, span] = [self.bits, self.bits >> 32].map(|all| all >> offset & mask(width));
            (offset, IntRange::new(low.into(), (low + span).into(), width))
        };
        let offsets = (0..self.own_width()).filter(move |offset| starts >> offset & 1 == 1);
        (self.kind() == Kind::Packed).then(|| offsets.map(field))
    }

    /// The values of `width` bits from bit `offset` of a word that is `whole` bits wide.
    pub fn field(self, whole: u32, offset: u32, width: u32) -> IntRange {
        let same_place = |&(at, range): &(u32, IntRange)| (at, range.width()) == (offset, width);
        let own = self.fields().and_then(|mut fields| fields.find(same_place));
        own.map_or_else(|| self.int(whole).field(offset, width), |(_, range)| range)
    }

    /// The least and the greatest word that the fields can make.
    pub(super) fn packed_bounds(self) -> (u64, u64) {
        self.fields().into_iter().flatten().fold((0, 0), |(low, high), (offset, range)| {
            let (least, most) = range.unsigned();
            (low | least << offset, high | most << offset)
        })
    }
}
