//! The arithmetic of subgroup reductions and scans.

use spvfuzz_ir::Op;

use crate::ops::{Float, Int, IntOp};
use crate::value::{Number, Scalar, mask};

/// Combines values in any order. `None` if `op` is not a reduction.
pub(super) fn reduce(
    op: Op,
    ty: Number,
    float: Float,
    values: impl Iterator<Item = Scalar>,
) -> Option<Scalar> {
    let (width, mut values) = (ty.width(), values.peekable());
    let constant = |value| Scalar::from_f64(value, width);
    let (op, identity) = match op {
        Op::GroupNonUniformFAdd | Op::GroupNonUniformFMul => {
            let is_sum = op == Op::GroupNonUniformFAdd;
            return Some(match (is_sum, values.peek()) {
                (true, None) => Scalar::float_range(0.0, 0.0, width),
                (false, None) => constant(1.0),
                (true, _) => float.sum(values),
                (false, _) => float.product(values),
            });
        }
        Op::GroupNonUniformFMin => {
            return Some(values.reduce(|a, b| float.min(a, b)).unwrap_or(constant(f64::INFINITY)));
        }
        Op::GroupNonUniformFMax => {
            return Some(values.reduce(|a, b| float.max(a, b)).unwrap_or(constant(-f64::INFINITY)));
        }
        Op::GroupNonUniformIAdd => (IntOp::Add, 0),
        Op::GroupNonUniformIMul => (IntOp::Mul, 1),
        Op::GroupNonUniformUMin => (IntOp::UMin, mask(width)),
        Op::GroupNonUniformUMax => (IntOp::UMax, 0),
        Op::GroupNonUniformSMin => (IntOp::SMin, mask(width) >> 1),
        Op::GroupNonUniformSMax => (IntOp::SMax, 1 << (width - 1)),
        Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd | Op::GroupNonUniformAll => {
            (IntOp::And, mask(width))
        }
        Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr | Op::GroupNonUniformAny => {
            (IntOp::Or, 0)
        }
        Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => (IntOp::Xor, 0),
        _ => return None,
    };
    Some(values.fold(Scalar::exact(identity), |a, b| Int::new(width).binary(op, a, b)))
}
