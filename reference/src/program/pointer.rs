//! Pointers and handles as they sit in registers.

use super::Slot;
use crate::Refusal;
use crate::value::Scalar;

/// An object and the offsets in it from `low` to `high`, in steps of `stride`. Offsets count bytes
/// in buffers and scalars elsewhere. It fills two registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// One of the constants below, or an index into the program's objects from `FIRST_OBJECT` on.
    pub object: u32,
    /// For an array of descriptors, their number.
    pub stride: u32,
    pub low: u32,
    pub high: u32,
}

impl Pointer {
    pub const NULL: u32 = 0;
    /// Into the invocation's own registers.
    pub const LOCAL: u32 = 1;
    /// Only using it is an error. `low` and `high` hold the index, and `stride` the length.
    const OUT_OF_BOUNDS: u32 = 2;
    pub const UNKNOWN: u32 = 3;
    pub const FIRST_OBJECT: u32 = 4;

    pub fn new(object: u32, offset: u32) -> Self {
        Self { object, stride: 0, low: offset, high: offset }
    }

    #[inline]
    pub fn read(registers: &[Scalar], slot: Slot) -> Self {
        let (Some(head), Some(offsets)) = (registers[slot].bits(), registers[slot + 1].bits())
        else {
            return Self::new(Self::UNKNOWN, 0);
        };
        let [object, stride, low, high] = [head, head >> 32, offsets, offsets >> 32];
        Self { object: object as u32, stride: stride as u32, low: low as u32, high: high as u32 }
    }

    #[inline]
    pub fn write(self, registers: &mut [Scalar], slot: Slot) {
        registers[slot] = pair(self.object, self.stride);
        registers[slot + 1] = pair(self.low, self.high);
    }

    pub fn is_known(self) -> bool {
        self.low == self.high && ![Self::UNKNOWN, Self::OUT_OF_BOUNDS].contains(&self.object)
    }

    pub fn offsets(self) -> impl ExactSizeIterator<Item = usize> + Clone {
        (self.low as usize..self.high as usize + 1).step_by(self.stride.max(1) as usize)
    }

    /// Why it cannot be used, when it is not into the memory that its type says.
    #[cold]
    pub fn fault(self) -> Refusal {
        let (low, high) = (self.low as i32, self.high as i32);
        let length = match self.stride {
            0 => String::new(),
            length => format!(" for a length of {length}"),
        };
        match self.object {
            Self::NULL => Refusal::Undefined("use of a null or wild pointer".to_owned()),
            Self::OUT_OF_BOUNDS if low == high => {
                Refusal::Undefined(format!("index {low} is out of bounds{length}"))
            }
            Self::OUT_OF_BOUNDS => Refusal::MaybeUndefined(format!(
                "an index from {low} to {high} may be out of bounds{length}"
            )),
            _ => Refusal::Unsupported("a pointer whose target is not known".to_owned()),
        }
    }

    fn out_of_bounds((low, high): (i64, i64), length: u32) -> Self {
        let [low, high] = [low, high].map(|end| end.clamp(i32::MIN.into(), i32::MAX.into()) as u32);
        Self { object: Self::OUT_OF_BOUNDS, stride: length, low, high }
    }

    fn is_usable(self) -> bool {
        self.object == Self::LOCAL || self.object >= Self::FIRST_OBJECT
    }

    /// One of an array of descriptors.
    pub fn pick(self, index: Scalar, width: u32) -> Self {
        match index.int(width).signed() {
            _ if !self.is_usable() => self,
            (low, high) if low < 0 || high >= self.stride.into() => {
                Self::out_of_bounds((low, high), self.stride)
            }
            (low, high) if low == high => Self::new(self.object + low as u32, 0),
            _ => Self::new(Self::UNKNOWN, 0),
        }
    }

    #[inline]
    fn advance(self, (first, last): (i64, i64), stride: u32) -> Option<Self> {
        let moved = |from: u32, count: i64| {
            u32::try_from(count.checked_mul(stride.into())?.checked_add(from.into())?).ok()
        };
        let (low, high) = (moved(self.low, first)?, moved(self.high, last)?);
        let stride = if first == last { self.stride } else { common_divisor(self.stride, stride) };
        Some(Self { object: self.object, stride, low, high })
    }
}

fn pair(low: u32, high: u32) -> Scalar {
    Scalar::exact(u64::from(low) | u64::from(high) << 32)
}

fn common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

/// An access chain.
pub struct Chain {
    pub to: Slot,
    pub base: Slot,
    /// What the struct members add.
    pub offset: u32,
    pub indices: Vec<Index>,
}

pub struct Index {
    pub slot: Slot,
    pub width: u32,
    pub stride: u32,
    /// The least index allowed, which is negative only for `OpPtrAccessChain`.
    pub least: i64,
    /// `None` where only the size of the buffer limits it.
    pub length: Option<u32>,
}

impl Chain {
    #[inline]
    pub fn run(&self, registers: &mut [Scalar]) -> Result<(), Refusal> {
        let base = Pointer::read(registers, self.base);
        let pointer = if base.is_usable() { self.follow(base, registers)? } else { base };
        pointer.write(registers, self.to);
        Ok(())
    }

    #[inline]
    fn follow(&self, mut pointer: Pointer, registers: &[Scalar]) -> Result<Pointer, Refusal> {
        for index in &self.indices {
            let value = registers[index.slot];
            let (low, high) = value.int(index.width).signed();
            let within = low >= index.least && index.length.is_none_or(|n| high < n.into());
            match pointer.advance((low, high), index.stride) {
                Some(next) if within => pointer = next,
                _ if value.is_tainted() => return Err(value.misuse("an index is")),
                _ => {
                    // Where the type gives the length, even making the pointer is undefined.
                    let stray = Pointer::out_of_bounds((low, high), index.length.unwrap_or(0));
                    return if index.length.is_some() { Err(stray.fault()) } else { Ok(stray) };
                }
            }
        }
        let [low, high] = [pointer.low, pointer.high].map(|end| end.saturating_add(self.offset));
        Ok(Pointer { low, high, ..pointer })
    }
}

/// The objects behind an image, a sampler or both. It fills one register.
#[derive(Clone, Copy, Debug)]
pub struct Handle {
    pub image: u32,
    pub sampler: u32,
}

impl Handle {
    /// `None` if it is not known which they are.
    pub fn read(value: Scalar) -> Option<Self> {
        value.bits().map(|bits| Self { image: bits as u32, sampler: (bits >> 32) as u32 })
    }

    pub fn value(self) -> Scalar {
        pair(self.image, self.sampler)
    }
}
