//! What a value may be, and drawing numbers on the edges of that.

use half::f16;
use rand::RngExt;
use spirv::{GlslStd450Op as Glsl, Op};
use spvfuzz_ir::Code;

use crate::rng::Rng;
use crate::ty::{Kind, Ty};
use crate::weights;

/// It holds for every scalar of a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Domain {
    /// For a float, infinities and NaNs too.
    Any,
    /// Both ends belong to it. The bits are read as signed if the first is negative.
    Ints(i128, i128),
    /// Every width can hold both ends.
    Reals(f64, f64),
    /// Bits outside `free` are as in `fixed`.
    Masked { free: u64, fixed: u64 },
}

impl Domain {
    pub fn around_zero(magnitude: f64) -> Self {
        Self::Reals(-magnitude, magnitude)
    }

    /// What an operand of ordinary arithmetic may be. A sum of products of two does not overflow.
    pub fn usual(ty: Ty) -> Self {
        if ty.kind == Kind::Float { Self::around_zero(Self::most(ty)) } else { Self::Any }
    }

    pub fn most(float: Ty) -> f64 {
        if float.width == 16 { 64.0 } else { 2f64.powi(34) }
    }

    pub fn holds(self, other: Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Ints(low, high), Self::Ints(from, to)) => low <= from && to <= high,
            (Self::Reals(low, high), Self::Reals(from, to)) => low <= from && to <= high,
            _ => self == other,
        }
    }

    /// The greatest absolute value, whichever way the bits of an integer are read.
    pub fn magnitude(self, ty: Ty) -> f64 {
        match self {
            Self::Reals(low, high) => low.abs().max(high.abs()),
            Self::Ints(0.., high) => high as f64,
            _ if ty.kind == Kind::Float => f64::INFINITY,
            _ => ty.unsigned_max() as f64,
        }
    }
}

pub fn encode(real: f64, width: u32) -> u64 {
    match width {
        16 => f16::from_f64(real).to_bits().into(),
        32 => (real as f32).to_bits().into(),
        _ => real.to_bits(),
    }
}

pub fn decode(bits: u64, width: u32) -> f64 {
    match width {
        16 => f16::from_bits(bits as u16).to_f64(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// How many draws may miss a domain before one is forced into it.
const TRIES: usize = 6;

/// The constants of a pattern, which its other numbers are often drawn in relation to.
#[derive(Clone, Debug, Default)]
pub struct RelatedConstants {
    pub ints: Vec<i128>,
    pub reals: Vec<f64>,
}

impl Rng {
    /// The bits of a number that compilers look for beside this instruction, if it is one's turn.
    pub fn favourite(&mut self, code: Code, ty: Ty, domain: Domain) -> Option<u64> {
        use Op::*;
        if ty.is_bool() || !self.chance(weights::FAVOURITE) {
            return None;
        }
        let (width, is_float) = (i128::from(ty.width), ty.kind == Kind::Float);
        let end = self.one_of(&[5, 9, ty.width]).min(ty.width);
        let power = 1i128 << self.within(1..=end - 1);
        let number = match code {
            Code::Core(FMul | FDiv | FMod | FRem | VectorTimesScalar)
            | Code::Glsl(Glsl::Pow | Glsl::Fma) => self.one_of(&[2.0, 2.0, 0.5, -1.0, 1.0, -2.0]),
            Code::Core(FAdd | FSub) => self.one_of(&[1.0, 0.5, -1.0, -0.5]),
            Code::Glsl(Glsl::Round | Glsl::RoundEven) => f64::from(self.below(8)) - 3.5,
            _ if is_float => self.one_of(&[0.0, 0.0, 0.0, 1.0, 1.0, -1.0, 0.5]),
            _ => 0.0,
        };
        let int = match code {
            Code::Core(IAdd | ISub) => self.one_of(&[1, -1, power]),
            Code::Core(IMul | UDiv | SDiv | UMod | SMod | SRem) => self.one_of(&[power, power, 2]),
            Code::Core(BitwiseAnd | BitwiseOr | BitwiseXor) => {
                self.one_of(&[1, power, power - 1, power - 1, -power, ty.signed_min()])
            }
            Code::Core(ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic) => {
                self.one_of(&[1, 2, 8, 16, 24, 31, width - 1])
            }
            Code::Core(BitFieldInsert | BitFieldSExtract | BitFieldUExtract) => {
                self.one_of(&[0, 1, 8, 8, 16])
            }
            _ => self.one_of(&[0, 0, 0, 0, 1, -1]),
        };
        match domain {
            Domain::Reals(low, high) if (low..=high).contains(&number) => {
                Some(encode(number, ty.width))
            }
            Domain::Ints(low, high) if !(low..=high).contains(&int) => None,
            Domain::Ints(..) | Domain::Any if !is_float => Some((int & ty.unsigned_max()) as u64),
            _ => None,
        }
    }

    /// The same as [`Self::number`], but most members of a buffer get each limit in some row.
    pub fn input(&mut self, ty: Ty, domain: Domain, related: &RelatedConstants) -> u64 {
        if !(ty.is_int() && domain == Domain::Any && self.chance(weights::LIMIT_OF_TYPE)) {
            return self.number(ty, domain, related);
        }
        let (least, most) = (ty.signed_min(), ty.signed_max());
        (self.one_of(&[0, -1, least, least, most, 1]) & ty.unsigned_max()) as u64
    }

    /// The bits of one scalar.
    pub fn number(&mut self, ty: Ty, domain: Domain, related: &RelatedConstants) -> u64 {
        let mask = ty.unsigned_max();
        match (ty.kind, domain) {
            (Kind::Bool, _) => self.flip().into(),
            (Kind::Float, Domain::Reals(low, high)) => {
                self.real_within(ty, low, high, &related.reals)
            }
            (Kind::Float, _) if self.flip() => self.real_within(ty, -4.0, 4.0, &related.reals),
            (Kind::Float, _) => {
                let specials =
                    [-0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e-40, -3e38];
                encode(self.one_of(&specials), ty.width)
            }
            (_, Domain::Ints(low, high)) => {
                (self.int_within(ty, low, high, &related.ints) & mask) as u64
            }
            (_, Domain::Masked { free, fixed }) => {
                self.int(ty, &related.ints) as u64 & free | fixed
            }
            _ => (self.int(ty, &related.ints) & mask) as u64,
        }
    }

    fn int_within(&mut self, ty: Ty, low: i128, high: i128, related: &[i128]) -> i128 {
        for _ in 0..TRIES {
            let drawn = if self.chance(weights::END_OF_DOMAIN) {
                self.one_of(&[low, high])
            } else {
                self.int(ty, related)
            };
            let number = low + ((drawn - low) & ty.unsigned_max());
            if number <= high {
                return number;
            }
        }
        self.source.random_range(low..=high)
    }

    fn int(&mut self, ty: Ty, related: &[i128]) -> i128 {
        let (width, nudge) = (i128::from(ty.width), self.one_of(&[-1, 0, 0, 0, 1]));
        let power = 1i128 << self.below(ty.width);
        if !related.is_empty() && self.flip() {
            let (one, other) = (self.one_of(related), self.one_of(related));
            let shift = one.rem_euclid(width);
            // The same number but for its top bit is where a product or a sum wraps.
            let top = if self.chance(weights::TOP_BIT_FLIPPED) { ty.signed_min() } else { 0 };
            return top
                + match self.below(20) {
                    0..3 | 16..19 => one,
                    19 => one.checked_div(other).unwrap_or(one),
                    3..5 => one + self.one_of(&[-1, 1]),
                    5 => -one,
                    6 => !one,
                    7 => width - one + nudge,
                    8 => (1 << shift) - self.one_of(&[0, 1]),
                    9 => self.one_of(&[ty.unsigned_max() >> shift, -1 << shift]),
                    10 => one.trailing_zeros().into(),
                    11 => (one as i64).wrapping_mul(self.one_of(&[-2, 2, 3, other as i64])).into(),
                    12 => self.one_of(&[one + other, one - other]) + nudge,
                    13 => self.one_of(&[one >> 1, one >> other.rem_euclid(width)]),
                    14 => self.one_of(&[ty.signed_max(), ty.signed_min()]) - one + nudge,
                    _ => ty.signed_max() / one.abs().max(1) + nudge,
                };
        }
        match self.below(20) {
            0..3 => self.one_of(&[0, 1, -1]),
            3..6 => self.source.random_range(2..10),
            6 => self.source.random_range(-9..-1),
            7..10 => power + nudge,
            10 => nudge - power,
            11..13 => self.one_of(&[ty.signed_min(), ty.signed_max()]) + nudge,
            13 => self.one_of(&[width, width - 1, width / 2, width - 8]),
            14 => self.one_of(&[0xff, 0xffff, 0x7f, 0x7fff, 0x80, 0x8000, 0xff_ffff, 0xffff_ffff]),
            15 => self.one_of(&[0xff, 0xffff, power - 1]) << (self.below(ty.width / 8) * 8),
            16 => self.source.random_range(10..300),
            _ => self.source.random::<i64>().into(),
        }
    }

    /// Mostly numbers of few bits, whose sums and products are exact.
    fn real_within(&mut self, ty: Ty, low: f64, high: f64, related: &[f64]) -> u64 {
        for _ in 0..TRIES {
            let sign = self.one_of(&[1.0, 1.0, -1.0]);
            let real = match self.below(20) {
                0..5 if !related.is_empty() => {
                    let one = self.one_of(related);
                    self.one_of(&[one, one, -one, one + 0.25, one - 0.25, 1.0 - one, 1.0 / one])
                }
                0..9 => sign * self.one_of(&[0.0, 1.0, 1.0, 2.0, 0.5]),
                9..11 => self.one_of(&[low, high]),
                11..13 => {
                    sign * 2f64
                        .powi(self.below(high.max(-low).max(1.0).log2() as u32 + 5) as i32 - 4)
                }
                13 => self.source.random_range(low..=high),
                _ => sign * f64::from(self.below(17)) / self.one_of(&[1.0, 2.0, 2.0, 4.0, 8.0]),
            };
            // Without the float controls, a negative zero is not sure to stay one.
            let bits = encode(real + 0.0, ty.width);
            if (low..=high).contains(&decode(bits, ty.width)) {
                return bits;
            }
        }
        encode(self.one_of(&[low, high]), ty.width)
    }
}
