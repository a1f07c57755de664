//! What one buffer may hold.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use spvfuzz_job::Bytes;
use spvfuzz_job::expect::{Bounds, Doubt};

use super::{Allowed, Field, Invocation};
use crate::paged::Paged;

/// Where a byte stands in the value that was last written over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
pub(crate) enum Mark {
    #[default]
    Unwritten,
    First,
    Later,
}

/// What is known of a byte besides its sample.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cell {
    /// The bits that are not exact.
    pub loose: u8,
    pub mark: Mark,
    /// One more than the index of the invocation that wrote it, or zero.
    pub writer: u32,
}

/// A buffer's bytes and who wrote them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Image {
    pub bytes: Bytes,
    pub cells: Paged<Cell>,
}

impl Image {
    /// Where the value that holds a byte starts.
    pub fn start_of(&self, offset: usize) -> usize {
        (0..=offset).rfind(|&at| self.cells[at].mark != Mark::Later).unwrap_or(0)
    }
}

/// Every result that a conforming device may give for one buffer.
#[derive(Clone, Debug)]
pub struct Expected {
    image: Image,
    /// The loose bits that are not free, sorted by the offset of their value.
    ranges: Vec<(usize, Field)>,
    invocations: Arc<[Invocation]>,
}

/// A value that a device got wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mismatch {
    pub offset: usize,
    /// In bytes, from 1 to 8.
    pub width: usize,
    /// Which bits `allowed` and `actual` speak of: all, unless it is a channel of a packed texel.
    pub shift: u8,
    pub bits: u8,
    pub allowed: Allowed,
    pub actual: u64,
    pub writer: Option<Invocation>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub offset: usize,
    pub len: usize,
    pub pin: Pin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pin {
    /// The bytes of [`Expected::sample`].
    Exact,
    /// One number that fills the span.
    Ranged(Allowed),
    /// One packed texel whose channels are neither all exact nor all free.
    Packed,
    Free,
}

/// Counts of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// Those that shaders wrote, or may have.
    pub written: usize,
    /// Those of `written` that are exact or within a range.
    pub compared: usize,
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl Expected {
    /// `fields` says what the loose bits of `image` may hold. Those that it leaves out are free.
    pub(crate) fn new(mut image: Image, fields: impl Iterator<Item = (usize, Field)>) -> Self {
        let mut ranges = Vec::new();
        for (offset, field) in fields {
            let allowed = field.allowed.simplified(field.bits);
            let is_exact = matches!(allowed, Allowed::Exact(_));
            let masks = field.mask().to_le_bytes();
            let samples = (allowed.sample(field.bits) << field.shift).to_le_bytes();
            for (at, (mask, sample)) in (offset..).zip(masks.into_iter().zip(samples)) {
                if mask != 0 {
                    image.bytes[at] = image.bytes[at] & !mask | sample & mask;
                    image.cells[at].loose &= if is_exact { !mask } else { u8::MAX };
                }
            }
            if !is_exact && allowed != Allowed::Any {
                ranges.push((offset, Field { allowed, ..field }));
            }
        }
        ranges.sort_unstable_by_key(|(offset, field)| (*offset, field.shift));
        Self { image, ranges, invocations: Arc::new([]) }
    }

    pub(crate) fn name_writers(&mut self, invocations: &Arc<[Invocation]>) {
        self.invocations = Arc::clone(invocations);
    }

    /// One allowed result.
    pub fn sample(&self) -> Vec<u8> {
        self.image.bytes.to_vec()
    }

    /// The values of `actual` that are not allowed, by offset. Missing bytes count as zeros.
    pub fn mismatches<'a>(&'a self, actual: &'a [u8]) -> impl Iterator<Item = Mismatch> + 'a {
        // A sample is always allowed, and most results are just that.
        let values = (actual != &self.image.bytes[..]).then(|| self.values()).into_iter().flatten();
        values.flat_map(move |place| {
            let found = little_endian(actual.get(place.clone()).unwrap_or_default());
            let fields = self.fields(&place, found);
            let wrong = fields.filter(move |f| !f.allowed.contains(f.extract(found), f.bits));
            wrong.map(move |field| Mismatch {
                offset: place.start,
                width: place.len(),
                shift: field.shift,
                bits: field.bits,
                allowed: field.allowed,
                actual: field.extract(found),
                writer: self.writer(place.start),
            })
        })
    }

    /// The invocation that last wrote the byte at `offset`.
    pub fn writer(&self, offset: usize) -> Option<Invocation> {
        let writer = self.image.cells[offset].writer;
        self.invocations.get(writer.checked_sub(1)? as usize).copied()
    }

    /// The whole buffer in order. Neighbouring exact values share a span, as do free ones.
    pub fn spans(&self) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::new();
        for place in self.values() {
            let pin = self.pin(&place);
            match spans.last_mut() {
                Some(last) if last.pin == pin && matches!(pin, Pin::Exact | Pin::Free) => {
                    last.len += place.len();
                }
                _ => spans.push(Span { offset: place.start, len: place.len(), pin }),
            }
        }
        spans
    }

    /// What is not exact, in the form that checking a script's `EXPECT` lines takes.
    pub fn doubts(&self) -> Vec<Doubt> {
        let bounds = |pin| match pin {
            Pin::Ranged(Allowed::Unsigned { low, high }) => {
                Some(Bounds::Int { low: low.into(), high: high.into() })
            }
            Pin::Ranged(Allowed::Signed { low, high }) => {
                Some(Bounds::Int { low: low.into(), high: high.into() })
            }
            Pin::Ranged(Allowed::Float { low, high, nan: false }) => {
                Some(Bounds::Float { low, high })
            }
            _ => None,
        };
        let loose = self.spans().into_iter().filter(|span| span.pin != Pin::Exact);
        let doubt =
            |Span { offset, len, pin }| Doubt { bytes: offset..offset + len, bounds: bounds(pin) };
        loose.map(doubt).collect()
    }

    pub fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        let starts =
            self.image.cells.touched().filter(|(_, it)| it.mark == Mark::First && it.writer != 0);
        for place in starts.filter_map(|(start, _)| self.value_from(start)) {
            coverage.written += place.len();
            coverage.compared += if self.pin(&place) == Pin::Free { 0 } else { place.len() };
        }
        coverage
    }

    /// The offset of the first value for which no result satisfies both.
    pub fn conflicts_with(&self, other: &Self) -> Option<usize> {
        let (own_len, other_len) = (self.image.bytes.len(), other.image.bytes.len());
        if own_len != other_len {
            return Some(own_len.min(other_len));
        }
        let firsts = [self.excluded(other).next(), other.excluded(self).next()];
        firsts.into_iter().flatten().map(|place| place.start).min()
    }

    /// One allowed result, but with the values of `other` wherever the two conflict.
    pub(super) fn sample_against(&self, other: &Self) -> Vec<u8> {
        let (mut bytes, theirs) = (self.sample(), other.sample());
        if bytes.len() != theirs.len() {
            return theirs;
        }
        for place in self.excluded(other).chain(other.excluded(self)) {
            bytes[place.clone()].copy_from_slice(&theirs[place]);
        }
        bytes
    }

    /// The offset of the first byte that is compared here and free in `other`.
    pub fn pinned_but_free_in(&self, other: &Self) -> Option<usize> {
        self.free_bytes().zip(other.free_bytes()).position(|(here, there)| !here && there)
    }

    fn free_bytes(&self) -> impl Iterator<Item = bool> {
        let each = |span: Span| std::iter::repeat_n(span.pin == Pin::Free, span.len);
        self.spans().into_iter().flat_map(each)
    }

    /// The values for which this one rules out all that `other` allows.
    fn excluded(&self, other: &Self) -> impl Iterator<Item = Range<usize>> {
        let excludes = move |place: &Range<usize>| {
            let ((bytes, loose), (theirs, their_loose)) = (self.bits(place), other.bits(place));
            let their_range = |field: &Field| {
                let mut ranges = other.ranges_at(place.start);
                let same = ranges.find(|f| (f.shift, f.bits) == (field.shift, field.bits));
                let exact = their_loose & field.mask() == 0;
                let pinned = exact.then(|| Allowed::Exact(field.extract(theirs)));
                pinned.or(same.map(|found| found.allowed)).unwrap_or(Allowed::Any)
            };
            (bytes ^ theirs) & !loose & !their_loose != 0
                || self.ranges_at(place.start).any(|f| !f.allowed.meets(&their_range(&f), f.bits))
        };
        self.values().filter(excludes)
    }

    /// Splits the buffer into the values that were written, and the rest into words.
    fn values(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        std::iter::successors(self.value_from(0), |place| self.value_from(place.end))
    }

    fn value_from(&self, start: usize) -> Option<Range<usize>> {
        let Image { bytes, cells } = &self.image;
        let (following, most) = match bytes.get(start).map(|_| cells[start].mark)? {
            Mark::Unwritten => (Mark::Unwritten, 3 - start % 4),
            Mark::First | Mark::Later => (Mark::Later, 7),
        };
        let rest = (start + 1..bytes.len()).take(most);
        Some(start..start + 1 + rest.take_while(|&at| cells[at].mark == following).count())
    }

    /// A value's sample, and which of its bits are loose.
    fn bits(&self, place: &Range<usize>) -> (u64, u64) {
        let Image { bytes, cells } = &self.image;
        let loose = place.clone().rev().fold(0, |all, at| all << 8 | u64::from(cells[at].loose));
        (little_endian(&bytes[place.clone()]), loose)
    }

    fn ranges_at(&self, offset: usize) -> impl Iterator<Item = Field> + '_ {
        let any_loose = (offset..offset + 8).any(|at| self.image.cells[at].loose != 0);
        let first = any_loose.then(|| self.ranges.partition_point(|(at, _)| *at < offset));
        let rest = first.map_or(&[][..], |first| &self.ranges[first..]);
        rest.iter().take_while(move |(at, _)| *at == offset).map(|(_, field)| *field)
    }

    /// All that is asked of a value. The first covers its exact bits, with the others from `found`.
    fn fields<'a>(
        &'a self,
        at: &Range<usize>,
        found: u64,
    ) -> impl Iterator<Item = Field> + use<'a> {
        let (bytes, loose) = self.bits(at);
        let allowed = Allowed::Exact(bytes & !loose | found & loose);
        let exact = Field { shift: 0, bits: at.len() as u8 * 8, allowed };
        std::iter::once(exact).chain(self.ranges_at(at.start))
    }

    fn pin(&self, place: &Range<usize>) -> Pin {
        let (_, loose) = self.bits(place);
        let bits = place.len() * 8;
        match self.ranges_at(place.start).next() {
            None if loose == 0 => Pin::Exact,
            None if loose.count_ones() as usize == bits => Pin::Free,
            Some(field) if usize::from(field.bits) == bits => Pin::Ranged(field.allowed),
            _ => Pin::Packed,
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at byte {}", self.offset)?;
        if usize::from(self.bits) != self.width * 8 {
            write!(f, ", bits {} to {}", self.shift, self.shift + self.bits - 1)?;
        }
        let actual = self.allowed.show(self.actual, self.bits);
        write!(f, ": expected {}, got {actual}", self.allowed)?;
        self.writer.map_or(Ok(()), |writer| write!(f, ", written by {writer}"))
    }
}
