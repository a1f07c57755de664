//! Blending, which a device may do in the precision of the attachment.

use spvfuzz_job::{Blend, BlendFactor, BlendOp};

use crate::image::{Codec, FIXED_FUNCTION_ERROR, Span, Texel};

/// Each of two operands, two factors and two products may be off by a step of the format.
const STEPS: f64 = 6.0;

/// `sources` are the fragment's first and second colours.
pub(super) fn blend(state: [Blend; 2], codec: &Codec, sources: [Texel; 2], old: Texel) -> Texel {
    let spans = |texel: Texel| texel.map(|value| codec.clamp(Span::of_float(value, 32)));
    let [source, second, destination] = [sources[0], sources[1], old].map(spans);
    [0, 1, 2, 3].map(|channel| {
        let (own, one) = (state[channel / 3], Span::exact(1.0));
        let factor = |factor| {
            use BlendFactor::*;
            codec.clamp(match factor {
                Zero | ConstantColor | ConstantAlpha => Span::ZERO,
                One | OneMinusConstantColor | OneMinusConstantAlpha => one,
                SrcColor => source[channel],
                OneMinusSrcColor => one - source[channel],
                DstColor => destination[channel],
                OneMinusDstColor => one - destination[channel],
                SrcAlpha => source[3],
                OneMinusSrcAlpha => one - source[3],
                DstAlpha => destination[3],
                OneMinusDstAlpha => one - destination[3],
                SrcAlphaSaturate if channel == 3 => one,
                SrcAlphaSaturate => least(source[3], one - destination[3]),
                Src1Color => second[channel],
                OneMinusSrc1Color => one - second[channel],
                Src1Alpha => second[3],
                OneMinusSrc1Alpha => one - second[3],
            })
        };
        let (new, old) = (source[channel], destination[channel]);
        let factors = [own.source, own.destination].map(factor);
        let (first, other) = (new * factors[0], old * factors[1]);
        let result = match own.op {
            BlendOp::Add => first + other,
            BlendOp::Subtract => first - other,
            BlendOp::ReverseSubtract => other - first,
            BlendOp::Min => least(new, old),
            BlendOp::Max => new.max(old),
        };
        // Past the largest 16-bit float, a step of the sum may overflow where the result does not.
        let size = (new.magnitude() + old.magnitude())
            * (factors[0].magnitude() + factors[1].magnitude() + 2.0);
        if size.is_nan() || size > f64::from(1 << 15) {
            return codec.leeway.float(Span::ANY, 32);
        }
        let lever = 2.0
            + factors[0].magnitude()
            + factors[1].magnitude()
            + new.magnitude()
            + old.magnitude();
        let error =
            STEPS * codec.step(size) + size * FIXED_FUNCTION_ERROR + lever * codec.least_normal();
        codec.leeway.float(result.widened(codec.leeway.of(error)), 32)
    })
}

fn least(a: Span, b: Span) -> Span {
    -(-a).max(-b)
}
