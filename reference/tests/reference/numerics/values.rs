//! Edge and random inputs.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use spvfuzz_reference::value::{Number, Scalar, mask};

pub type Random = Xoshiro256PlusPlus;

/// How many kinds of value [`value`] knows. A row keeps mostly to one, so that instructions with
/// many operands or a narrow domain get defined results too.
pub const KINDS: u32 = 8;

pub fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}

pub fn value(random: &mut Random, number: Number, kind: u32) -> u64 {
    let kind = if random.random_ratio(1, 12) { random.random_range(0..KINDS) } else { kind };
    let bits = match number {
        Number::Bool => random.random(),
        Number::Int { width, .. } => integer(random, width, kind),
        Number::Float { width } => float(random, width, kind),
    };
    bits & mask(number.width())
}

fn integer(random: &mut Random, width: u32, kind: u32) -> u64 {
    let top = 1 << (width - 1);
    match kind {
        0 | 1 => pick(random, &[0, 1, 2, u64::MAX, top, top - 1, top + 1, u64::from(width)]),
        2 | 3 => random.random_range(0..=u64::from(width / 2)),
        4 => random.random_range(-20..40i64) as u64,
        5 => random.random::<u64>() >> random.random_range(0..64),
        _ => random.random(),
    }
}

pub fn float_bits(value: f64, width: u32) -> u64 {
    Scalar::from_f64(value, width).sample()
}

fn float(random: &mut Random, width: u32, kind: u32) -> u64 {
    let sign = pick(random, &[-1.0, 1.0]);
    let value = match kind {
        0 => return float_edge(random, width),
        1 => return random.random(),
        2 => f64::from(random.random_range(-8..=8)) / pick(random, &[1.0, 1.0, 2.0, 4.0]),
        3 => random.random_range(-1.0..1.0),
        4 => random.random_range(0.0..3.2),
        5 => random.random_range(-20.0..20.0),
        6 => sign * random.random_range(-12.0..12.0f64).exp2(),
        _ => sign * random.random_range(-70.0..70.0f64).exp2(),
    };
    float_bits(value, width)
}

/// A landmark or one of its neighbours: zero and a denormal, the least normal, the greatest finite
/// number, infinity and NaN, and the points where a function or a conversion changes its ways.
fn float_edge(random: &mut Random, width: u32) -> u64 {
    let infinity = float_bits(f64::INFINITY, width);
    let least_normal = 1 << infinity.trailing_zeros();
    let points = [0.5, 1.0, 1.0, 1.5, 2.0, 2.5, std::f64::consts::PI, 128.0, 65504.0];
    let powers = [10.0, 16.0, 23.0, 24.0, 31.0, 32.0, 63.0].map(f64::exp2);
    let landmark = match random.random_range(0..5) {
        0 => 0,
        1 => pick(random, &[least_normal, infinity]),
        2 => float_bits(pick(random, &powers), width),
        _ => float_bits(pick(random, &points), width),
    };
    let sign = pick(random, &[0, 0, 1 << (width - 1)]);
    landmark.saturating_add_signed(pick(random, &[-1, 0, 0, 1])) | sign
}
