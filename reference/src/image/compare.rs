//! Depth comparison. An image that a shader compares is bound as a depth image of the same bits.

use spvfuzz_job::{CompareOp, Numeric};

use super::codec::{Codec, Texel};
use super::span::{ROUNDING, Span};
use crate::value::Scalar;

#[derive(Clone, Copy)]
pub(super) struct Comparison {
    op: CompareOp,
    reference: Span,
}

impl Comparison {
    /// `None` if no depth format has the bits of this one.
    pub fn new(op: CompareOp, reference: Span, codec: &Codec) -> Option<Self> {
        let depth = codec.channel(0).filter(|_| codec.channel(1).is_none())?;
        let clamped = reference.clamp(0.0, 1.0);
        let reference = match (depth.numeric, depth.bits) {
            _ if !reference.is_bounded() => Span::ANY,
            (Numeric::Sfloat, 32) => reference,
            // A device may first round the reference to the image's own precision.
            (Numeric::Unorm, 16 | 24) => {
                clamped.widened(codec.leeway.of(depth.step(1.0).max(ROUNDING))).clamp(0.0, 1.0)
            }
            _ => return None,
        };
        Some(Self { op, reference })
    }

    /// Puts 1 for a pass and 0 for a failure in place of the depth.
    pub fn apply(self, [depth, green, blue, alpha]: Texel) -> Texel {
        let passes = compare(self.op, self.reference - Span::of_float(depth, 32));
        let result = passes.map_or(Scalar::float_range(0.0, 1.0, 32), |own| f32::from(own).into());
        [result, green, blue, alpha]
    }
}

/// Whether a reference passes against a value that is `gap` below it, if that is known.
pub(crate) fn compare(op: CompareOp, gap: Span) -> Option<bool> {
    let [less, equal, greater] = match op {
        CompareOp::Never => [false, false, false],
        CompareOp::Less => [true, false, false],
        CompareOp::Equal => [false, true, false],
        CompareOp::LessOrEqual => [true, true, false],
        CompareOp::Greater => [false, false, true],
        CompareOp::NotEqual => [true, false, true],
        CompareOp::GreaterOrEqual => [false, true, true],
        CompareOp::Always => [true, true, true],
    };
    let cases = [(gap.low < 0.0, less), (gap.abs().low == 0.0, equal), (gap.high > 0.0, greater)];
    let [fails, passes] = [false, true].map(|result| cases.contains(&(true, result)));
    (fails != passes).then_some(passes)
}
