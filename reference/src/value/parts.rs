//! Cutting a scalar into narrower ones and putting them together, for memory and `OpBitcast`.

use super::float::PART;
use super::{IntRange, Kind, Scalar, header, mask};

/// Numbers the aligned pieces of a value as in a binary heap, less one: 0 is the whole.
fn part_number(whole: u32, offset: u32, width: u32) -> u64 {
    u64::from(whole / width + offset / width - 1)
}

fn is_aligned(offset: u32, width: u32) -> bool {
    width.is_power_of_two() && offset.is_multiple_of(width)
}

impl Scalar {
    /// The `width` bits from bit `offset` of a value that is `whole` bits wide.
    /// All three are multiples of 8.
    #[inline]
    #[must_use]
    pub fn extract(self, whole: u32, offset: u32, width: u32) -> Self {
        if width == whole {
            self
        } else if self.is_exact() {
            Self::exact(self.bits >> offset & mask(width))
        } else {
            self.extract_ranged(whole, offset, width)
        }
    }

    fn extract_ranged(self, whole: u32, offset: u32, width: u32) -> Self {
        match self.kind() {
            Kind::Float if is_aligned(offset, width) => {
                self.piece(whole, offset, width).unwrap_or(Self::ANY)
            }
            Kind::Address => self.address_piece(whole, offset, width),
            Kind::Bytes if width <= 32 => {
                let cut = |bound: u64| (bound & mask(32)) >> offset & mask(width);
                Self::bytes_between(cut(self.bits), cut(self.bits >> 32), width)
            }
            Kind::Any => self,
            _ => self.int(whole).field(offset, width).into(),
        }
    }

    /// An aligned piece of a ranged float or an address, which remembers what it is a piece of.
    pub(super) fn piece(self, whole: u32, offset: u32, width: u32) -> Option<Self> {
        let (start, own) = self.place();
        (own == whole && is_aligned(offset, width)).then(|| {
            let number = part_number(self.own_width(), start + offset, width);
            Self { bits: self.bits, note: self.whole().note | PART.put(number) }
        })
    }

    /// The value made of `parts`, each `width` bits wide, lowest first. At most 64 bits in all.
    /// The pieces of a ranged float or an address give it back.
    pub fn concat(parts: &[Self], width: u32) -> Self {
        let whole = width * parts.len() as u32;
        let placed = || parts.iter().zip((0..).step_by(width as usize));
        if let [only] = parts {
            return *only;
        }
        if parts.iter().all(|part| part.is_exact()) {
            return Self::exact(placed().fold(0, |bits, (part, at)| bits | part.bits << at));
        }
        if let Some(value) = parts[0].enclosing(whole)
            && placed().all(|(&part, at)| part == value.extract(whole, at, width))
        {
            return value;
        }
        if parts.iter().any(|part| part.is_tainted()) {
            return Self::ANY.tainted_by_all(parts);
        }
        let step = if whole <= 32 { 8 } else { width };
        let (mut low, mut high) = (0, 0);
        for (part, at) in placed() {
            for offset in (0..width).step_by(step as usize) {
                let bounds = part.extract(width, offset, step).int(step).unsigned();
                low |= bounds.0 << (at + offset);
                high |= bounds.1 << (at + offset);
            }
        }
        if whole <= 32 {
            Self::bytes_between(low, high, whole)
        } else {
            Self::unsigned_range(low, high, whole)
        }
    }

    fn bytes_between(low: u64, high: u64, width: u32) -> Self {
        if low ^ high <= 0xff || high - low == mask(width) {
            Self::unsigned_range(low, high, width)
        } else {
            Self { bits: low | high << 32, note: header(Kind::Bytes, width.next_power_of_two()) }
        }
    }

    /// The larger piece, `width` bits wide, that this piece would start.
    fn enclosing(self, width: u32) -> Option<Self> {
        let own = self.own_width();
        let fits =
            matches!(self.kind(), Kind::Float | Kind::Address) && self.place().0 + width <= own;
        fits.then(|| self.whole().extract(own, self.place().0, width))
    }

    pub(super) fn is_part(self) -> bool {
        PART.get(self.note) != 0
    }

    /// The ranged float that this is a piece of.
    pub(super) fn whole(self) -> Self {
        Self { bits: self.bits, note: self.note & !PART.put(u64::MAX) }
    }

    /// The offset and width of this piece of a ranged float.
    pub(super) fn place(self) -> (u32, u32) {
        let number = PART.get(self.note) as u32 + 1;
        let width = self.own_width() >> number.ilog2();
        ((number - (1 << number.ilog2())) * width, width)
    }
}

impl IntRange {
    /// The values of `width` bits from bit `offset`.
    pub(crate) fn field(self, offset: u32, width: u32) -> Self {
        let (low, high) = self.modular();
        Self::new(low >> offset, high >> offset, width)
    }
}
