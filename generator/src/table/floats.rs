//! Float instructions. Their domains keep clear of overflow, and of where Vulkan bounds no error.

use spirv::Capability::InterpolationFunction;
use spirv::{GlslStd450Op as Glsl, Op};

use super::Arg::{Constant, Out, Special, Value, Varying};
use super::Family::{Elementary, FloatArithmetic, FloatOrder, Geometry};
use super::{Arg, Call, Signature, call, either_sign, reals, usual};
use crate::domain::Domain::{self, Ints};
use crate::rng::Rng;
use crate::ty::{F32, I32, Ty};
use crate::weights;

/// The least magnitude of a divisor.
const LEAST: f64 = 0.0625;

/// Vulkan has no elementary functions of doubles.
fn is_single(ty: Ty) -> bool {
    ty.is_float() && ty.width <= 32
}

fn is_float_scalar(ty: Ty) -> bool {
    ty.is_float() && ty.is_scalar()
}

fn is_float_vector(ty: Ty) -> bool {
    ty.is_float() && ty.is_vector()
}

fn positive(ty: Ty) -> Arg {
    reals(ty, LEAST, Domain::most(ty))
}

pub(super) fn not_zero(rng: &mut Rng, ty: Ty) -> Arg {
    if rng.chance(weights::POSITIVE_FLOAT_DIVISOR) {
        positive(ty)
    } else {
        reals(ty, -Domain::most(ty), -LEAST)
    }
}

fn small(ty: Ty) -> Arg {
    reals(ty, -4.0, 4.0)
}

fn products(most: f64) -> (f64, f64) {
    either_sign(4.0 * most * most + most)
}

pub fn arithmetic() -> Vec<Signature> {
    let (family, divide) = (FloatArithmetic, |rng: &mut Rng, r| call([usual(r), not_zero(rng, r)]));
    vec![
        family
            .core(&[Op::FAdd, Op::FSub], Ty::is_float, |_, r| call([Special(r); 2]))
            .bound(|m| either_sign(2.0 * m))
            .weight(30),
        family
            .core(&[Op::FMul], Ty::is_float, |_, r| call([Special(r); 2]))
            .bound(|m| either_sign(m * m))
            .weight(30),
        family.core(&[Op::FNegate], Ty::is_float, |_, r| call([Special(r)])).weight(20),
        family
            .core(&[Op::FDiv], Ty::is_float, divide)
            .bound(|m| either_sign(m / LEAST))
            .rough()
            .weight(20),
        family
            .core(&[Op::FRem, Op::FMod], Ty::is_float, divide)
            .bound(|m| either_sign(2.0 * m))
            .rough()
            .weight(5),
        family
            .glsl(&[Glsl::Fma, Glsl::FMix], Ty::is_float, |_, r| call([usual(r); 3]))
            .bound(products),
        family
            .glsl(&[Glsl::Ldexp], Ty::is_float, |_, r| {
                call([usual(r), Value(I32.times(r.lanes), Ints(-4, 4))])
            })
            .bound(|m| either_sign(16.0 * m))
            .weight(4),
        family
            .glsl(&[Glsl::Frexp], Ty::is_float, |rng, r| {
                call([not_zero(rng, r), Out(I32.times(r.lanes))])
            })
            .bound(|_| either_sign(1.0))
            .weight(1),
        family
            .glsl(
                &[Glsl::FrexpStruct],
                |r| r.is_float() || r.scalar() == I32,
                |rng, r| {
                    let float = if r.is_float() { r } else { rng.float_type(r.lanes) };
                    let pair = Some(([float, I32.times(r.lanes)], r.is_int().into()));
                    Some(Call { args: vec![not_zero(rng, float)], pair })
                },
            )
            .bound(|_| either_sign(1.0))
            .weight(3),
        family.glsl(&[Glsl::Modf], Ty::is_float, |_, r| call([usual(r), Out(r)])).weight(1),
        family
            .glsl(&[Glsl::ModfStruct], Ty::is_float, |rng, r| {
                Some(Call { args: vec![usual(r)], pair: Some(([r; 2], rng.below(2))) })
            })
            .weight(3),
    ]
}

pub fn order() -> Vec<Signature> {
    use Op::*;
    let comparisons = [
        [
            FOrdEqual,
            FOrdNotEqual,
            FOrdLessThan,
            FOrdLessThanEqual,
            FOrdGreaterThan,
            FOrdGreaterThanEqual,
        ],
        [
            FUnordEqual,
            FUnordNotEqual,
            FUnordLessThan,
            FUnordLessThanEqual,
            FUnordGreaterThan,
            FUnordGreaterThanEqual,
        ],
    ];
    let (family, unary) = (FloatOrder, |_: &mut Rng, r| call([usual(r)]));
    let compare = |rng: &mut Rng, r: Ty| call([Special(rng.float_type(r.lanes)); 2]);
    let clamp = |rng: &mut Rng, r| {
        let (pivot, most) = (rng.one_of(&[-1.0, 0.0, 0.0, 0.5, 1.0]), Domain::most(r));
        call([usual(r), reals(r, -most, pivot), reals(r, pivot, most)])
    };
    let (whole, unit) = (|m: f64| either_sign(m + 1.0), |_| (0.0, 1.0));
    vec![
        family.core(&comparisons[0], Ty::is_bool, compare).weight(8),
        family.core(&comparisons[1], Ty::is_bool, compare).weight(4),
        family
            .core(&[IsNan, IsInf], Ty::is_bool, |rng, r| call([Special(rng.float_type(r.lanes))]))
            .weight(2),
        family.glsl(&[Glsl::FMin, Glsl::FMax], Ty::is_float, |_, r| call([usual(r); 2])).weight(15),
        family.glsl(&[Glsl::NMin, Glsl::NMax], Ty::is_float, |_, r| call([usual(r); 2])).weight(3),
        family.glsl(&[Glsl::FClamp], Ty::is_float, clamp),
        family.glsl(&[Glsl::NClamp], Ty::is_float, clamp).weight(3),
        family.glsl(&[Glsl::FAbs], Ty::is_float, unary).bound(|m| (0.0, m)).weight(15),
        family.glsl(&[Glsl::FSign], Ty::is_float, unary).bound(|_| either_sign(1.0)).weight(7),
        family
            .glsl(&[Glsl::Floor, Glsl::Ceil, Glsl::Trunc, Glsl::RoundEven], Ty::is_float, unary)
            .bound(whole)
            .weight(7),
        family.glsl(&[Glsl::Round], Ty::is_float, unary).bound(whole).rough().weight(4),
        family
            .glsl(&[Glsl::Fract], Ty::is_float, unary)
            .bound(|m| either_sign(2.0 * m + 1.0))
            .weight(7),
        family.glsl(&[Glsl::Step], Ty::is_float, |_, r| call([usual(r); 2])).bound(unit).weight(5),
        family
            .glsl(&[Glsl::SmoothStep], Ty::is_float, |_, r| {
                call([reals(r, -4.0, 0.5), reals(r, 1.0, 4.0), small(r)])
            })
            .bound(|_| either_sign(1.5))
            .rough()
            .weight(3),
    ]
}

pub fn elementary() -> Vec<Signature> {
    use Glsl::*;
    let family = Elementary;
    let rows = [
        family
            .glsl(&[Sin, Cos], is_single, |_, r| call([reals(r, -3.0, 3.0)]))
            .bound(|_| either_sign(1.0)),
        family
            .glsl(&[Tan], is_single, |_, r| call([reals(r, -1.25, 1.25)]))
            .bound(|_| either_sign(3.5)),
        family
            .glsl(&[Asin, Acos], is_single, |_, r| call([reals(r, -1.0, 1.0)]))
            .bound(|_| either_sign(3.5)),
        family
            .glsl(&[Atan, Tanh, Asinh], is_single, |_, r| call([small(r)]))
            .bound(|_| either_sign(3.5)),
        family
            .glsl(&[Atan2], is_single, |rng, r| call([not_zero(rng, r), not_zero(rng, r)]))
            .bound(|_| either_sign(3.5)),
        family.glsl(&[Sinh, Cosh], is_single, |_, r| call([small(r)])).bound(|_| either_sign(30.0)),
        family
            .glsl(&[Acosh], is_single, |_, r| call([reals(r, 1.25, 16.0)]))
            .bound(|_| either_sign(3.5)),
        family
            .glsl(&[Atanh], is_single, |_, r| call([reals(r, -0.875, 0.875)]))
            .bound(|_| either_sign(3.5)),
        family.glsl(&[Exp, Exp2], is_single, |_, r| call([small(r)])).bound(|_| (0.015, 56.0)),
        family
            .glsl(&[Log, Log2], is_single, |_, r| call([positive(r)]))
            .bound(|_| either_sign(36.0)),
        family
            .glsl(&[Pow], is_single, |_, r| call([reals(r, 0.25, 8.0), small(r)]))
            .bound(|_| (0.0, 4200.0)),
        family
            .glsl(&[Sqrt, InverseSqrt], Ty::is_float, |_, r| call([positive(r)]))
            .bound(|m| (0.0, m.sqrt().max(4.0))),
        family
            .glsl(&[Radians, Degrees], is_single, |_, r| call([usual(r)]))
            .bound(|m| either_sign(58.0 * m)),
    ];
    let is_varying = |r| r == F32.times(2);
    let interpolations = [
        family.glsl(&[InterpolateAtCentroid], is_varying, |_, _| call([Varying])),
        family.glsl(&[InterpolateAtSample], is_varying, |_, _| {
            call([Varying, Constant(I32, Ints(0, 0))])
        }),
        family.glsl(&[InterpolateAtOffset], is_varying, |_, r| {
            call([Varying, reals(r, -0.5, 0.375)])
        }),
    ];
    let interpolations = interpolations
        .map(|row| row.bound(|_| either_sign(2.0)).needs(&[InterpolationFunction]).weight(4));
    rows.map(|row| row.weight(5)).into_iter().chain(interpolations).map(Signature::rough).collect()
}

pub fn geometry() -> Vec<Signature> {
    let (family, is_square) = (Geometry, |r: Ty| r.is_matrix() && r.columns == r.lanes);
    let sums = [
        family.core(&[Op::Dot], is_float_scalar, |rng, r| {
            call([usual(r.times(rng.vector_size())); 2])
        }),
        family.core(&[Op::VectorTimesScalar], is_float_vector, |_, r| {
            call([usual(r), usual(r.scalar())])
        }),
        family.core(&[Op::MatrixTimesScalar], Ty::is_matrix, |_, r| {
            call([usual(r), usual(r.scalar())])
        }),
        family.core(&[Op::VectorTimesMatrix], is_float_vector, |rng, r| {
            let inner = rng.vector_size();
            call([usual(r.times(inner)), usual(r.matrix(r.lanes, inner))])
        }),
        family.core(&[Op::MatrixTimesVector], is_float_vector, |rng, r| {
            let inner = rng.vector_size();
            call([usual(r.matrix(inner, r.lanes)), usual(r.times(inner))])
        }),
        family.core(&[Op::MatrixTimesMatrix], Ty::is_matrix, |rng, r| {
            let inner = rng.vector_size();
            call([usual(r.matrix(inner, r.lanes)), usual(r.matrix(r.columns, inner))])
        }),
        family.core(&[Op::OuterProduct], Ty::is_matrix, |_, r| {
            call([r.lanes, r.columns].map(|n| usual(r.times(n))))
        }),
        family.glsl(&[Glsl::Cross], |r| r.is_float() && r.lanes == 3, |_, r| call([usual(r); 2])),
    ];
    let rough = [
        family
            .glsl(&[Glsl::Length], is_float_scalar, |rng, r| {
                call([usual(r.times(rng.within(1..=4)))])
            })
            .bound(|m| (0.0, 2.0 * m)),
        family
            .glsl(&[Glsl::Distance], is_float_scalar, |rng, r| {
                call([small(r.times(rng.within(1..=4))); 2])
            })
            .bound(|_| (0.0, 16.0)),
        family
            .glsl(&[Glsl::Normalize], Ty::is_float, |rng, r| call([not_zero(rng, r)]))
            .bound(|_| either_sign(1.0)),
        family.glsl(&[Glsl::FaceForward], Ty::is_float, |_, r| call([usual(r); 3])),
        family
            .glsl(&[Glsl::Reflect], Ty::is_float, |_, r| call([small(r); 2]))
            .bound(|_| either_sign(520.0)),
        family
            .glsl(&[Glsl::Refract], Ty::is_float, |_, r| {
                call([reals(r, -1.0, 1.0), reals(r, -1.0, 1.0), reals(r.scalar(), 0.25, 1.5)])
            })
            .bound(|_| either_sign(16.0)),
        family
            .glsl(&[Glsl::Determinant], is_float_scalar, |rng, r| {
                let size = rng.vector_size();
                call([small(r.matrix(size, size))])
            })
            .bound(|_| either_sign(6200.0)),
        family
            .glsl(&[Glsl::MatrixInverse], is_square, |_, r| call([small(r)]))
            .bound(|_| either_sign(f64::MAX)),
    ];
    let mut rows = vec![
        family
            .core(&[Op::Transpose], Ty::is_matrix, |_, r| {
                call([usual(r.matrix(r.lanes, r.columns))])
            })
            .weight(2),
    ];
    rows.extend(sums.map(|row| row.bound(products).weight(3)));
    rows.extend(rough.map(|row| row.rough().weight(1)));
    rows
}
