//! Integer instructions.

use rand::RngExt;
use spirv::Capability::{DotProduct, DotProductInput4x8BitPacked, DotProductInputAll};
use spirv::{GlslStd450Op as Glsl, Op};

use super::Arg::{Literal, Loose, Value};
use super::Family::{Arithmetic, Bits, Order};
use super::{Arg, Call, Signature, below, call, loose, usual};
use crate::domain::Domain::{Any, Ints};
use crate::domain::RelatedConstants;
use crate::rng::Rng;
use crate::ty::{Kind, Ty, U32};
use crate::weights;

/// Vulkan takes no other width for these without `maintenance9`.
fn is_word(ty: Ty) -> bool {
    ty.is_int() && ty.width == 32
}

fn is_int_scalar(ty: Ty) -> bool {
    ty.is_int() && ty.is_scalar()
}

fn extended(rng: &mut Rng, ty: Ty) -> Option<Call> {
    Some(Call { args: vec![usual(ty); 2], pair: Some(([ty; 2], rng.below(2))) })
}

pub fn arithmetic() -> Vec<Signature> {
    vec![
        Arithmetic
            .core(&[Op::IAdd, Op::ISub, Op::IMul], Ty::is_int, |_, r| call([loose(r); 2]))
            .weight(40),
        Arithmetic.core(&[Op::SNegate], Ty::is_int, |_, r| call([loose(r)])).weight(20),
        Arithmetic.glsl(&[Glsl::SAbs, Glsl::SSign], Ty::is_int, |_, r| call([loose(r)])),
        Arithmetic
            .core(&[Op::UDiv, Op::UMod], Ty::is_unsigned, |_, r| {
                call([usual(r), Value(r, Ints(1, r.unsigned_max()))])
            })
            .weight(20),
        Arithmetic
            .core(&[Op::SDiv], Ty::is_int, |rng, r| match rng.chance(weights::POSITIVE_DIVISOR) {
                true => call([loose(r), Loose(r, Ints(1, r.signed_max()))]),
                false => call([
                    Loose(r, Ints(-r.signed_max(), r.signed_max())),
                    Loose(r, Ints(r.signed_min(), -1)),
                ]),
            })
            .weight(25),
        Arithmetic.core(&[Op::SRem, Op::SMod], Ty::is_int, |_, r| {
            call([0, 1].map(|least| Loose(r, Ints(least, r.signed_max()))))
        }),
        Arithmetic
            .core(&[Op::IAddCarry, Op::ISubBorrow, Op::UMulExtended], Ty::is_unsigned, extended)
            .weight(5),
        Arithmetic.core(&[Op::SMulExtended], Ty::is_int, extended).weight(5),
    ]
}

/// An offset and a count that stay within a word.
fn field(rng: &mut Rng) -> [Arg; 2] {
    let split = if rng.flip() { rng.below(5) * 8 } else { rng.below(33) };
    [split, 32 - split].map(|most| below(U32, most + 1))
}

pub fn bits() -> Vec<Signature> {
    let shifts = [Op::ShiftLeftLogical, Op::ShiftRightLogical, Op::ShiftRightArithmetic];
    vec![
        Bits.core(&[Op::BitwiseAnd, Op::BitwiseOr, Op::BitwiseXor], Ty::is_int, |_, r| {
            call([loose(r); 2])
        })
        .weight(30),
        Bits.core(&[Op::Not], Ty::is_int, |_, r| call([loose(r)])).weight(20),
        Bits.core(&shifts, Ty::is_int, |rng, r| {
            call([loose(r), below(rng.int_type(r.lanes), r.width)])
        })
        .weight(30),
        Bits.core(&[Op::BitFieldUExtract, Op::BitFieldSExtract], is_word, |rng, r| {
            call([usual(r)].into_iter().chain(field(rng)))
        }),
        Bits.core(&[Op::BitFieldInsert], is_word, |rng, r| {
            call([usual(r); 2].into_iter().chain(field(rng)))
        }),
        Bits.core(&[Op::BitReverse], is_word, |_, r| call([usual(r)])).weight(7),
        Bits.core(&[Op::BitCount], is_word, |_, r| call([loose(r)])).weight(7),
        Bits.glsl(&[Glsl::FindILsb, Glsl::FindUMsb, Glsl::FindSMsb], is_word, |_, r| {
            call([loose(r)])
        })
        .weight(7),
    ]
}

/// A value, and bounds that do not cross.
fn clamped(rng: &mut Rng, ty: Ty, least: i128, most: i128) -> Option<Call> {
    let bits = i128::from(rng.number(ty, Any, &RelatedConstants::default()));
    let pivot = least + ((bits - least) & ty.unsigned_max());
    let pivot = if rng.flip() { pivot } else { rng.source.random_range(0..4) };
    call([loose(ty), Loose(ty, Ints(least, pivot)), Loose(ty, Ints(pivot, most))])
}

pub fn order() -> Vec<Signature> {
    let compare = |rng: &mut Rng, r: Ty| call([loose(rng.int_type(r.lanes)); 2]);
    let unsigned = [Op::ULessThan, Op::ULessThanEqual, Op::UGreaterThan, Op::UGreaterThanEqual];
    let signed = [Op::SLessThan, Op::SLessThanEqual, Op::SGreaterThan, Op::SGreaterThanEqual];
    vec![
        Order.core(&[Op::IEqual, Op::INotEqual], Ty::is_bool, compare).weight(25),
        Order.core(&[unsigned, signed].concat(), Ty::is_bool, compare).weight(15),
        Order
            .glsl(&[Glsl::UMin, Glsl::UMax, Glsl::SMin, Glsl::SMax], Ty::is_int, |_, r| {
                call([loose(r); 2])
            })
            .weight(15),
        Order.glsl(&[Glsl::UClamp], Ty::is_int, |rng, r| clamped(rng, r, 0, r.unsigned_max())),
        Order.glsl(&[Glsl::SClamp], Ty::is_int, |rng, r| {
            clamped(rng, r, r.signed_min(), r.signed_max())
        }),
    ]
}

/// Two vectors. If `accumulates`, their own sum must not overflow.
fn vectors(rng: &mut Rng, result: Ty, accumulates: bool) -> Option<Call> {
    let lanes = rng.vector_size();
    let ty = Some(rng.int_type(lanes)).filter(|own| own.width <= result.width)?;
    let is_roomy = !accumulates || result.width >= 4 * ty.width;
    let vector = Value(ty.with_kind(Kind::Unsigned), if is_roomy { Any } else { Ints(0, 5) });
    call([vector; 2].into_iter().chain(accumulates.then(|| usual(result))))
}

pub fn dot_products() -> Vec<Signature> {
    let is_unsigned_scalar: fn(Ty) -> bool = |r| r.is_unsigned() && r.is_scalar();
    let groups = [
        (&[Op::UDot][..], &[Op::UDotAccSat][..], is_unsigned_scalar),
        (&[Op::SDot, Op::SUDot], &[Op::SDotAccSat, Op::SUDotAccSat], is_int_scalar),
    ];
    let (packed, all) =
        (&[DotProduct, DotProductInput4x8BitPacked], &[DotProduct, DotProductInputAll]);
    let rows = groups.into_iter().flat_map(|(plain, saturating, gives)| {
        [
            Arithmetic
                .core(plain, gives, |_, _| call([usual(U32), usual(U32), Literal(0)]))
                .needs(packed),
            Arithmetic
                .core(saturating, gives, |_, r| {
                    call([usual(U32), usual(U32), usual(r), Literal(0)]).filter(|_| r.width >= 32)
                })
                .needs(packed),
            Arithmetic.core(plain, gives, |rng, r| vectors(rng, r, false)).needs(all),
            Arithmetic.core(saturating, gives, |rng, r| vectors(rng, r, true)).needs(all),
        ]
    });
    rows.map(|row| row.weight(1)).collect()
}
