//! What each pure instruction computes.

use std::f64::consts::PI;

use spirv::{GlslStd450Op as Glsl, Op};

use super::convert::bitcast;
use super::geometry::{Vector, fill};
use super::{Comparison, Context, Int, IntOp, select};
use crate::value::Scalar;

/// Missing operands are anything, and a scalar operand stands for every lane.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rule {
    Int(IntOp),
    /// A float comparison, and its answer for NaN.
    Compare(Comparison, bool),
    Lanes(fn(&Context, [Scalar; 4]) -> Scalar),
    /// Lane by lane, into the two members of a struct.
    Pairs(fn(&Context, [Scalar; 4]) -> [Scalar; 2]),
    Whole(fn(&Context, [&[Scalar]; 3], &mut [Scalar])),
    /// An integer dot product, and whether each vector is signed.
    Dot([bool; 2]),
}

use Rule::{Compare, Lanes, Pairs, Whole};

pub(super) fn core(op: Op) -> Option<Rule> {
    int_op(op).map(Rule::Int).or_else(|| other_int(op)).or_else(|| float(op)).or_else(|| mixed(op))
}

fn int_op(op: Op) -> Option<IntOp> {
    Some(match op {
        Op::IAdd => IntOp::Add,
        Op::ISub => IntOp::Sub,
        Op::IMul => IntOp::Mul,
        Op::UDiv => IntOp::UDiv,
        Op::SDiv => IntOp::SDiv,
        Op::UMod => IntOp::UMod,
        Op::SRem => IntOp::SRem,
        Op::SMod => IntOp::SMod,
        Op::BitwiseAnd | Op::LogicalAnd => IntOp::And,
        Op::BitwiseOr | Op::LogicalOr => IntOp::Or,
        Op::BitwiseXor => IntOp::Xor,
        Op::ShiftLeftLogical => IntOp::Shl,
        Op::ShiftRightLogical => IntOp::LShr,
        Op::ShiftRightArithmetic => IntOp::AShr,
        Op::IEqual | Op::LogicalEqual => IntOp::Eq,
        Op::INotEqual | Op::LogicalNotEqual => IntOp::Ne,
        Op::ULessThan => IntOp::ULt,
        Op::ULessThanEqual => IntOp::ULe,
        Op::UGreaterThan => IntOp::UGt,
        Op::UGreaterThanEqual => IntOp::UGe,
        Op::SLessThan => IntOp::SLt,
        Op::SLessThanEqual => IntOp::SLe,
        Op::SGreaterThan => IntOp::SGt,
        Op::SGreaterThanEqual => IntOp::SGe,
        _ => return None,
    })
}

fn other_int(op: Op) -> Option<Rule> {
    Some(match op {
        Op::SNegate => Lanes(|c, [a, ..]| c.int().binary(IntOp::Sub, Scalar::ZERO, a)),
        Op::Not | Op::LogicalNot => Lanes(|c, [a, ..]| c.int().not(a)),
        Op::UConvert | Op::ConvertUToPtr | Op::ConvertPtrToU => {
            Lanes(|c, [a, ..]| c.result().convert(a, c.int().width, false))
        }
        Op::SConvert => Lanes(|c, [a, ..]| c.result().convert(a, c.int().width, true)),
        Op::BitFieldInsert => Lanes(|c, operands| c.int().insert_field(operands)),
        Op::BitFieldUExtract => Lanes(|c, [a, at, n, _]| c.int().extract_field([a, at, n], false)),
        Op::BitFieldSExtract => Lanes(|c, [a, at, n, _]| c.int().extract_field([a, at, n], true)),
        Op::BitReverse => Lanes(|c, [a, ..]| c.int().reverse(a)),
        Op::BitCount => Lanes(|c, [a, ..]| c.result().between(Some(c.int().count_ones(a)))),
        Op::IAddCarry => Pairs(|c, [a, b, ..]| c.int().extended(IntOp::Add, a, b, false)),
        Op::ISubBorrow => Pairs(|c, [a, b, ..]| c.int().extended(IntOp::Sub, a, b, false)),
        Op::UMulExtended => Pairs(|c, [a, b, ..]| c.int().extended(IntOp::Mul, a, b, false)),
        Op::SMulExtended => Pairs(|c, [a, b, ..]| c.int().extended(IntOp::Mul, a, b, true)),
        Op::UDot | Op::UDotAccSat => Rule::Dot([false, false]),
        Op::SDot | Op::SDotAccSat => Rule::Dot([true, true]),
        Op::SUDot | Op::SUDotAccSat => Rule::Dot([true, false]),
        Op::Any => Whole(|_, [v, ..], out| out.fill(fold_truths(IntOp::Or, v))),
        Op::All => Whole(|_, [v, ..], out| out.fill(fold_truths(IntOp::And, v))),
        _ => return None,
    })
}

fn fold_truths(op: IntOp, values: &[Scalar]) -> Scalar {
    values.iter().copied().reduce(|a, b| Int::new(1).binary(op, a, b)).unwrap_or_default()
}

fn float(op: Op) -> Option<Rule> {
    Some(match op {
        Op::FNegate => Lanes(|c, [a, ..]| c.float.neg(a)),
        Op::FAdd => Lanes(|c, [a, b, ..]| c.float.add(a, b)),
        Op::FSub => Lanes(|c, [a, b, ..]| c.float.sub(a, b)),
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => {
            Lanes(|c, [a, b, ..]| c.float.mul(a, b))
        }
        Op::FDiv => Lanes(|c, [a, b, ..]| c.float.div(a, b)),
        Op::FRem => Lanes(|c, [a, b, ..]| c.float.modulo(a, b, f64::trunc)),
        Op::FMod => Lanes(|c, [a, b, ..]| c.float.modulo(a, b, f64::floor)),
        Op::FmaKHR => Lanes(|c, [a, b, d, _]| c.float.fused(a, b, d)),
        Op::Dot => Whole(|c, [a, b, _], out| out.fill(c.float.dot(a, b))),
        Op::VectorTimesMatrix => Whole(|c, [a, b, _], out| c.float.matrix_product(a, b, 1, out)),
        Op::MatrixTimesVector | Op::MatrixTimesMatrix => {
            Whole(|c, [a, b, _], out| c.float.matrix_product(a, b, c.operands[0].rows, out))
        }
        Op::OuterProduct => Whole(|c, [a, b, _], out| {
            fill(out, b.iter().flat_map(|&b| a.iter().map(move |&a| c.float.mul(a, b))));
        }),
        Op::IsNan => Lanes(|c, [a, ..]| c.float.is_nan(a)),
        Op::IsInf => Lanes(|c, [a, ..]| c.float.is_inf(a)),
        Op::FOrdEqual => Compare(Comparison::Eq, false),
        Op::FUnordEqual => Compare(Comparison::Eq, true),
        Op::FOrdNotEqual => Compare(Comparison::Ne, false),
        Op::FUnordNotEqual => Compare(Comparison::Ne, true),
        Op::FOrdLessThan => Compare(Comparison::Lt, false),
        Op::FUnordLessThan => Compare(Comparison::Lt, true),
        Op::FOrdLessThanEqual => Compare(Comparison::Le, false),
        Op::FUnordLessThanEqual => Compare(Comparison::Le, true),
        Op::FOrdGreaterThan => Compare(Comparison::Gt, false),
        Op::FUnordGreaterThan => Compare(Comparison::Gt, true),
        Op::FOrdGreaterThanEqual => Compare(Comparison::Ge, false),
        Op::FUnordGreaterThanEqual => Compare(Comparison::Ge, true),
        _ => return None,
    })
}

fn mixed(op: Op) -> Option<Rule> {
    Some(match op {
        Op::Select => Lanes(|c, [test, a, b, _]| select(test, a, b, c.results[0].number)),
        Op::Bitcast => Whole(|c, [a, ..], out| bitcast(a, c.int().width, c.result().width, out)),
        Op::FConvert => Lanes(|c, [a, ..]| c.float.convert(a, c.last_float)),
        Op::QuantizeToF16 => Lanes(|c, [a, ..]| c.float.quantize_to_half(a)),
        Op::ConvertFToU => Lanes(|c, [a, ..]| c.float.to_int(a, c.result().width, false)),
        Op::ConvertFToS => Lanes(|c, [a, ..]| c.float.to_int(a, c.result().width, true)),
        Op::ConvertUToF => Lanes(|c, [a, ..]| c.float.convert_int(a.int(c.int().width), false)),
        Op::ConvertSToF => Lanes(|c, [a, ..]| c.float.convert_int(a.int(c.int().width), true)),
        _ => return None,
    })
}

pub(super) fn glsl(op: Glsl) -> Option<Rule> {
    glsl_int(op).or_else(|| common(op)).or_else(|| elementary(op)).or_else(|| vector(op))
}

fn glsl_int(op: Glsl) -> Option<Rule> {
    Some(match op {
        Glsl::UMin => Rule::Int(IntOp::UMin),
        Glsl::UMax => Rule::Int(IntOp::UMax),
        Glsl::SMin => Rule::Int(IntOp::SMin),
        Glsl::SMax => Rule::Int(IntOp::SMax),
        Glsl::SAbs => Lanes(|c, [a, ..]| c.int().abs(a)),
        Glsl::SSign => Lanes(|c, [a, ..]| c.int().sign(a)),
        Glsl::UClamp => Lanes(|c, [x, low, high, _]| c.int().clamp([x, low, high], false)),
        Glsl::SClamp => Lanes(|c, [x, low, high, _]| c.int().clamp([x, low, high], true)),
        Glsl::FindILsb => Lanes(|c, [a, ..]| c.result().between(Some(c.int().lowest_one(a)))),
        Glsl::FindUMsb => {
            Lanes(|c, [a, ..]| c.result().between(Some(c.int().highest_one(a, false))))
        }
        Glsl::FindSMsb => {
            Lanes(|c, [a, ..]| c.result().between(Some(c.int().highest_one(a, true))))
        }
        _ => return None,
    })
}

fn common(op: Glsl) -> Option<Rule> {
    Some(match op {
        Glsl::Round => Lanes(|c, [a, ..]| c.float.nearest_whole(a)),
        Glsl::RoundEven => Lanes(|c, [a, ..]| c.float.stepped(a, f64::round_ties_even)),
        Glsl::Trunc => Lanes(|c, [a, ..]| c.float.stepped(a, f64::trunc)),
        Glsl::Floor => Lanes(|c, [a, ..]| c.float.floor(a)),
        Glsl::Ceil => Lanes(|c, [a, ..]| c.float.stepped(a, f64::ceil)),
        Glsl::Fract => Lanes(|c, [a, ..]| c.float.fract(a)),
        Glsl::FAbs => Lanes(|c, [a, ..]| c.float.abs(a)),
        Glsl::FSign => Lanes(|c, [a, ..]| c.float.sign(a)),
        // Vulkan lets every extended instruction assume that there is no NaN.
        Glsl::FMin | Glsl::NMin => Lanes(|c, [a, b, ..]| c.float.min(a, b)),
        Glsl::FMax | Glsl::NMax => Lanes(|c, [a, b, ..]| c.float.max(a, b)),
        Glsl::FClamp | Glsl::NClamp => Lanes(|c, [x, low, high, _]| c.float.clamp(x, low, high)),
        Glsl::FMix => Lanes(|c, [x, y, t, _]| c.float.mix(x, y, t)),
        Glsl::Step => Lanes(|c, [edge, x, ..]| c.float.step(edge, x)),
        Glsl::SmoothStep => Lanes(|c, [from, to, x, _]| c.float.smooth_step(from, to, x)),
        Glsl::Fma => Lanes(|c, [a, b, d, _]| c.float.fma(a, b, d)),
        Glsl::Modf | Glsl::ModfStruct => Pairs(|c, [a, ..]| c.float.modf(a)),
        Glsl::Frexp | Glsl::FrexpStruct => Pairs(|c, [a, ..]| c.float.frexp(a, c.result().width)),
        Glsl::Ldexp => Lanes(|c, [a, by, ..]| c.float.ldexp(a, by.int(c.last_width()).signed())),
        _ => return None,
    })
}

fn elementary(op: Glsl) -> Option<Rule> {
    Some(Lanes(match op {
        Glsl::Radians => |c, [a, ..]| c.float.scaled(a, PI / 180.0),
        Glsl::Degrees => |c, [a, ..]| c.float.scaled(a, 180.0 / PI),
        Glsl::Sin => |c, [a, ..]| c.float.sin(a),
        Glsl::Cos => |c, [a, ..]| c.float.cos(a),
        Glsl::Tan => |c, [a, ..]| c.float.tan(a),
        Glsl::Asin => |c, [a, ..]| c.float.asin(a),
        Glsl::Acos => |c, [a, ..]| c.float.acos(a),
        Glsl::Atan => |c, [a, ..]| c.float.atan(a),
        Glsl::Atan2 => |c, [y, x, ..]| c.float.atan2(y, x),
        Glsl::Sinh => |c, [a, ..]| c.float.sinh(a),
        Glsl::Cosh => |c, [a, ..]| c.float.cosh(a),
        Glsl::Tanh => |c, [a, ..]| c.float.tanh(a),
        Glsl::Asinh => |c, [a, ..]| c.float.asinh(a),
        Glsl::Acosh => |c, [a, ..]| c.float.acosh(a),
        Glsl::Atanh => |c, [a, ..]| c.float.atanh(a),
        Glsl::Pow => |c, [x, y, ..]| c.float.pow(x, y),
        Glsl::Exp => |c, [a, ..]| c.float.exp(a),
        Glsl::Exp2 => |c, [a, ..]| c.float.exp2(a),
        Glsl::Log => |c, [a, ..]| c.float.log(a),
        Glsl::Log2 => |c, [a, ..]| c.float.log2(a),
        Glsl::Sqrt => |c, [a, ..]| c.float.sqrt(a),
        Glsl::InverseSqrt => |c, [a, ..]| c.float.inverse_sqrt(a),
        _ => return None,
    }))
}

fn first(values: &[Scalar]) -> Scalar {
    values.first().copied().unwrap_or_default()
}

fn vector(op: Glsl) -> Option<Rule> {
    Some(Whole(match op {
        Glsl::Length => |c, [v, ..], out| out.fill(c.float.length(v)),
        Glsl::Distance => |c, [a, b, _], out| out.fill(c.float.distance(a, b)),
        Glsl::Cross => |c, [a, b, _], out| c.float.cross(a, b, out),
        Glsl::Normalize => |c, [v, ..], out| c.float.normalize(v, out),
        Glsl::FaceForward => |c, operands, out| c.float.face_forward(operands, out),
        Glsl::Reflect => |c, [i, n, _], out| c.float.reflect(i, n, out),
        Glsl::Refract => |c, [i, n, eta], out| {
            c.float.refract(i, n, c.float.convert(first(eta), c.last_float), out);
        },
        Glsl::Determinant => |c, [m, ..], out| out.fill(c.float.determinant(m)),
        Glsl::MatrixInverse => |c, [m, ..], out| c.float.inverse(m, out),
        Glsl::PackUnorm4x8 | Glsl::PackUnorm2x16 => {
            |c, [v, ..], out| out.fill(c.float.pack_normalized(v, false))
        }
        Glsl::PackSnorm4x8 | Glsl::PackSnorm2x16 => {
            |c, [v, ..], out| out.fill(c.float.pack_normalized(v, true))
        }
        Glsl::UnpackUnorm4x8 | Glsl::UnpackUnorm2x16 => {
            |c, [p, ..], out| c.float.unpack_normalized(first(p), false, out)
        }
        Glsl::UnpackSnorm4x8 | Glsl::UnpackSnorm2x16 => {
            |c, [p, ..], out| c.float.unpack_normalized(first(p), true, out)
        }
        Glsl::PackHalf2x16 => |c, [v, ..], out| out.fill(c.float.pack_halves(v)),
        Glsl::UnpackHalf2x16 => |c, [p, ..], out| c.float.unpack_halves(first(p), out),
        // These may flush a denormal, and leave infinities and NaNs unspecified.
        Glsl::PackDouble2x32 => |c, [v, ..], out| {
            out.fill(c.float.copy(Scalar::concat(&v[..v.len().min(2)], 32)));
        },
        Glsl::UnpackDouble2x32 => |c, [v, ..], out| bitcast(&[c.float.copy(first(v))], 64, 32, out),
        _ => return None,
    }))
}

/// An integer dot product. A scalar operand is four packed bytes.
pub(super) fn int_dot(context: &Context, operands: [&[Scalar]; 3], signs: [bool; 2]) -> Scalar {
    let [a, b, accumulator] = operands;
    let accumulator = accumulator.first().copied();
    if let ([a], [b]) = (a, b) {
        let bytes = |packed: &Scalar| (0..4).map(|i| packed.extract(32, i * 8, 8)).collect();
        let (a, b): (Vector, Vector) = (bytes(a), bytes(b));
        return context.result().dot([&a, &b], 8, signs, accumulator);
    }
    context.result().dot([a, b], context.int().width, signs, accumulator)
}
