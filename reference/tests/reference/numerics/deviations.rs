//! Where a driver breaks the specification; `docs/floats.md` gives the rule for each.
//!
//! Only the one wrong result that the driver is known to give is excused, so these operands still
//! test the reference on a driver that is fixed, and every other operand tests it on all.

use std::f32::consts::PI;

use spvfuzz_reference::value::Scalar;

use super::expression::Expression;

/// Whether `actual` is a known wrong result of an expression with its inputs filled in.
pub fn is_known(driver: &str, filled: &Expression, was_constant: bool, actual: u64) -> bool {
    let Expression::Apply { name, .. } = filled else { return false };
    let leaves = filled.nodes().into_iter().filter_map(|node| match *node {
        Expression::Constant(number, bits) => Some((number.width(), bits)),
        _ => None,
    });
    let leaves: Vec<_> = leaves.collect();
    let float = |(width, bits)| Scalar::exact(bits).float(width).low;
    if let ("Atan2", &[y @ (32, bits), _]) = (name.as_str(), &leaves[..]) {
        let negative_zero = bits >> 31 == 1 && float(y) > f64::from(-f32::MIN_POSITIVE);
        return driver.contains("SwiftShader")
            && negative_zero
            && actual == u64::from(PI.to_bits());
    }
    driver.contains("llvmpipe")
        && match (name.as_str(), &leaves[..]) {
            ("RoundEven", &[tie @ (64, _)]) => {
                (float(tie) as f32).fract().abs() == 0.5
                    && f64::from_bits(actual) == float(tie).trunc()
            }
            ("UnpackHalf2x16", _) => was_constant && actual == 0,
            ("PackSnorm4x8" | "PackSnorm2x16", lanes) => {
                let first = lanes.iter().position(|&lane| float(lane) < 0.0).unwrap_or(lanes.len());
                let above = u64::from(u32::MAX) >> (32 / lanes.len() * (first + 1)).min(32);
                was_constant && above != 0 && actual >> (32 - above.count_ones()) == above
            }
            _ => false,
        }
}
