//! Instructions that go from one type to another.

use spirv::{GlslStd450Op as Glsl, Op};

use super::Arg::{Loose, Special, Sure, Value};
use super::Family::Conversion;
use super::floats::not_zero;
use super::{Arg, Call, Signature, call, either_sign, loose, reals, usual};
use crate::domain::Domain::{self, Any, Ints, Masked, Reals};
use crate::rng::Rng;
use crate::ty::{F32, F64, Kind, Ty, U32};

/// A half holds no more than twice this.
const MOST_OF_HALF: f64 = 32768.0;

/// Bits that make floats of `width` from 1/8 to 2, of either sign, when they fill `int`.
fn tame_floats(int: Ty, width: u32) -> Domain {
    let (free, fixed): (u64, u64) = match width {
        16 => (0x8fff_8fff_8fff_8fff, 0x3000_3000_3000_3000),
        32 => (0x81ff_ffff_81ff_ffff, 0x3e00_0000_3e00_0000),
        _ => (0x803f_ffff_ffff_ffff, 0x3fc0_0000_0000_0000),
    };
    Masked { free: free >> (64 - int.width), fixed: fixed >> (64 - int.width) }
}

/// A type of as many bits as `ty`.
fn same_size(rng: &mut Rng, ty: Ty, kind: Kind) -> Option<Ty> {
    let like = ty.with_kind(kind);
    let other = if rng.flip() { rng.other_width(like).unwrap_or(like) } else { like };
    let bits = ty.width * ty.lanes;
    let is_whole = bits.is_multiple_of(other.width) && bits / other.width <= 4;
    let exists = rng.has_type(other) && (other.is_int() || other.width > 8);
    Some(other.times(bits / other.width)).filter(|&own| is_whole && exists && own != ty)
}

fn to_int(rng: &mut Rng, result: Ty, least: i128, most: i128) -> Option<Call> {
    let float = rng.float_type(result.lanes);
    let limit = if float.width == 16 { MOST_OF_HALF } else { f64::MAX };
    // Just short of the limit, in a number that every width holds.
    let high = (most + 1) as f64 / 256.0 * 255.0;
    call([Sure(float, Reals((least as f64).max(-limit), high.min(limit)))])
}

fn to_float(rng: &mut Rng, result: Ty, least: i128) -> Option<Call> {
    let int = rng.int_type(result.lanes);
    let is_small = int.width > 8 && (result.width == 16 || rng.flip());
    call([Loose(int, if is_small { Ints(least, 255) } else { Any })])
}

pub fn numbers() -> Vec<Signature> {
    let (family, resize) = (Conversion, |rng: &mut Rng, r| call([loose(rng.other_width(r)?)]));
    vec![
        family.core(&[Op::UConvert], Ty::is_unsigned, resize).weight(30),
        family.core(&[Op::SConvert], Ty::is_int, resize).weight(30),
        family
            .core(&[Op::FConvert], Ty::is_float, |rng, r| {
                let other = rng.other_width(r)?;
                call([if r.width == 16 { Value(other, Domain::usual(r)) } else { Special(other) }])
            })
            .weight(20),
        family
            .core(
                &[Op::QuantizeToF16],
                |r| r.is_float() && r.width == 32,
                |_, r| call([reals(r, -2048.0, 2048.0)]),
            )
            .rough()
            .weight(3),
        family.core(&[Op::ConvertFToU], Ty::is_unsigned, |rng, r| {
            to_int(rng, r, 0, r.unsigned_max())
        }),
        family.core(&[Op::ConvertFToS], Ty::is_int, |rng, r| {
            to_int(rng, r, r.signed_min(), r.signed_max())
        }),
        family
            .core(&[Op::ConvertUToF], Ty::is_float, |rng, r| to_float(rng, r, 0))
            .bound(|m| (0.0, m)),
        family.core(&[Op::ConvertSToF], Ty::is_float, |rng, r| to_float(rng, r, -256)),
        family
            .core(&[Op::Bitcast], Ty::is_int, |rng, r| {
                let kind = rng.one_of(&[Kind::Signed, Kind::Unsigned, Kind::Float]);
                let other = same_size(rng, r, kind)?;
                // A computed zero may have either sign.
                call([if other.is_int() { usual(other) } else { not_zero(rng, other) }])
            })
            .weight(20),
        family
            .core(&[Op::Bitcast], Ty::is_float, |rng, r| {
                let int =
                    same_size(rng, r, Kind::Unsigned).filter(|own| own.width * 2 >= r.width)?;
                call([Loose(int, tame_floats(int, r.width))])
            })
            .bound(|_| either_sign(2.0))
            .rough()
            .weight(4),
    ]
}

pub fn packing() -> Vec<Signature> {
    use Glsl::*;
    fn near_one(lanes: u32) -> [Arg; 1] {
        [reals(F32.times(lanes), -2.0, 2.0)]
    }
    let (family, is_word) = (Conversion, |r: Ty| r.is_int() && r.width == 32 && r.is_scalar());
    let rows = [
        family.glsl(&[PackUnorm4x8, PackSnorm4x8], is_word, |_, _| call(near_one(4))),
        family.glsl(&[PackUnorm2x16, PackSnorm2x16], is_word, |_, _| call(near_one(2))),
        family.glsl(&[PackHalf2x16], is_word, |_, _| call([reals(F32.times(2), 0.0625, 64.0)])),
        family.glsl(
            &[UnpackUnorm4x8, UnpackSnorm4x8],
            |r| r == F32.times(4),
            |_, _| call([loose(U32)]),
        ),
        family.glsl(
            &[UnpackUnorm2x16, UnpackSnorm2x16],
            |r| r == F32.times(2),
            |_, _| call([loose(U32)]),
        ),
        family.glsl(
            &[UnpackHalf2x16],
            |r| r == F32.times(2),
            |_, _| call([Loose(U32, tame_floats(U32, 16))]),
        ),
        family.glsl(
            &[PackDouble2x32],
            |r| r == F64,
            |_, _| call([Value(U32.times(2), tame_floats(U32, 64))]),
        ),
        family.glsl(
            &[UnpackDouble2x32],
            |r| r == U32.times(2),
            |rng, _| call([not_zero(rng, F64)]).filter(|_| rng.has_type(F64)),
        ),
    ];
    rows.map(|row| row.bound(|_| either_sign(2.0)).rough().weight(2)).into()
}
