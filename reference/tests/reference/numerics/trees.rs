//! Random float expressions, which drivers fold, fuse, regroup and multiply out.

use rand::RngExt;
use spvfuzz_reference::value::Number;

use super::batch::{Trial, random};
use super::expression::{Expression, Type};
use super::shader::Controls;
use super::values::{Random, float_bits, pick};

const RING: [(&str, usize); 5] =
    [("OpFAdd", 2), ("OpFAdd", 2), ("OpFSub", 2), ("OpFMul", 2), ("OpFMul", 2)];
const OTHERS: [(&str, usize); 27] = [
    ("OpFDiv", 2),
    ("OpFDiv", 2),
    ("OpFNegate", 1),
    ("OpFMod", 2),
    ("Fma", 3),
    ("FMix", 3),
    ("FMin", 2),
    ("FMax", 2),
    ("FAbs", 1),
    ("Floor", 1),
    ("Fract", 1),
    ("Step", 2),
    ("Sqrt", 1),
    ("InverseSqrt", 1),
    ("Exp2", 1),
    ("Log2", 1),
    ("Exp", 1),
    ("Log", 1),
    ("Pow", 2),
    ("Sin", 1),
    ("Atan", 1),
    ("Ceil", 1),
    ("Trunc", 1),
    ("FSign", 1),
    ("OpFRem", 2),
    ("FClamp", 3),
    ("SmoothStep", 3),
];

/// Few inputs and few constants, so that terms repeat and cancel.
fn tree(random: &mut Random, number: Number, depth: u32) -> Expression {
    if depth == 0 || random.random_ratio(1, 5) {
        if random.random() {
            return Expression::Input(number, random.random_range(0..3));
        }
        let value = pick(random, &[0.1, 0.5, 1.0, 2.0, 3.0, 0.7, 1000.0, 1e-3, 4096.0, 33554432.0]);
        let bits = float_bits(value * pick(random, &[1.0, 1.0, -1.0]), number.width());
        return Expression::Constant(number, bits);
    }
    if random.random_ratio(1, 12) {
        let [a, b, x, y] = std::array::from_fn(|_| tree(random, number, depth - 1));
        let name = pick(random, &["OpFOrdLessThan", "OpFOrdGreaterThanEqual", "OpFOrdEqual"]);
        let test = Expression::apply(name, Type::scalar(Number::Bool), vec![a, b]);
        return Expression::apply("OpSelect", Type::scalar(number), vec![test, x, y]);
    }
    let choices: &[_] = if random.random_ratio(2, 3) { &RING } else { &OTHERS };
    let (name, count) = pick(random, choices);
    let operands = (0..count).map(|_| tree(random, number, depth - 1)).collect();
    Expression::apply(name, Type::scalar(number), operands)
}

fn check(width: u32, count: usize, decoration: Option<&'static str>) {
    let (number, mut random) = (Number::Float { width }, random(width.into()));
    let trees: Vec<_> = (0..count).map(|i| tree(&mut random, number, 2 + i as u32 % 3)).collect();
    let mut trial = Trial::new();
    let outcomes = trial.run(&trees, 64, Controls { decoration, mode: None });
    trial.finish();
    let pinned = outcomes.iter().filter(|outcome| !outcome.allowed.is_any()).count();
    assert!(pinned * 4 > outcomes.len(), "only {pinned} of {} are pinned", outcomes.len());
}

#[test]
fn single_precision() {
    check(32, 320, None);
}

#[test]
fn half_precision() {
    check(16, 80, None);
}

#[test]
fn without_contraction() {
    check(32, 40, Some("NoContraction"));
}
