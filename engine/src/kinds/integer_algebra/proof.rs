//! Checks formulas by evaluating them, with no help from the code that emits them.

use super::formula::{literal, mentions, words};
use crate::testing::Case;

/// The values of `x`, `y`, `k` and `s`.
type Point = [u64; 4];

struct Machine {
    width: u32,
    point: Point,
}

impl Machine {
    fn signed(&self, bits: u128) -> i128 {
        (bits as i128) << (128 - self.width) >> (128 - self.width)
    }

    /// `None` where SPIR-V leaves the result undefined.
    fn term<'t>(&self, words: &mut impl Iterator<Item = &'t str>) -> Option<u128> {
        let word = words.next().unwrap();
        let named = ["x", "y", "k", "s"].iter().position(|&name| name == word);
        let result = match named.map(|index| self.point[index]).or(literal(word, self.width)) {
            Some(bits) => bits.into(),
            None => self.operate(word, &mut || self.term(words))?,
        };
        Some(result & ((1 << self.width) - 1))
    }

    fn operate(&self, word: &str, next: &mut dyn FnMut() -> Option<u128>) -> Option<u128> {
        let a = next()?;
        let highest = |bits: u128| bits.checked_ilog2().map_or(u128::MAX, u128::from);
        Some(match word {
            "neg" => a.wrapping_neg(),
            "not" => !a,
            "abs" => self.signed(a).unsigned_abs(),
            "sign" => self.signed(a).signum() as u128,
            "reverse" => a.reverse_bits() >> (128 - self.width),
            "count" => a.count_ones().into(),
            "lsb" => highest(a & a.wrapping_neg()),
            "umsb" => highest(a),
            "smsb" => highest(self.signed(a).max(!self.signed(a)) as u128),
            "if" => [next()?, next()?][usize::from(a == 0)],
            "uclamp" | "sclamp" => {
                let key = |bits| if word == "sclamp" { self.signed(bits) } else { bits as i128 };
                let (low, high) = (key(next()?), key(next()?));
                (low <= high).then(|| key(a).clamp(low, high) as u128)?
            }
            "ufield" | "sfield" | "insert" => {
                let new = if word == "insert" { next()? } else { 0 };
                let (offset, count) = (next()?, next()?);
                let mask = (offset + count <= self.width.into()).then(|| (1 << count) - 1)?;
                let field = a >> offset & mask;
                match word {
                    "insert" => a & !(mask << offset) | (new & mask) << offset,
                    "sfield" if field > mask / 2 => field | !mask,
                    _ => field,
                }
            }
            _ => self.binary(word, a, next()?)?,
        })
    }

    fn binary(&self, word: &str, a: u128, b: u128) -> Option<u128> {
        let (p, q, width) = (self.signed(a), self.signed(b), self.width);
        let shift = Some(b).filter(|&b| b < width.into());
        Some(match word {
            "add" => a + b,
            "sub" => a.wrapping_sub(b),
            "mul" => a * b,
            "udiv" => a.checked_div(b)?,
            "umod" => a.checked_rem(b)?,
            "sdiv" => p.checked_div(q).filter(|&quotient| quotient < 1 << (width - 1))? as u128,
            "and" | "both" => a & b,
            "or" | "either" => a | b,
            "xor" | "differ" => a ^ b,
            "shl" => a << shift?,
            "shr" => a >> shift?,
            "sar" => (p >> shift?) as u128,
            "umin" => a.min(b),
            "umax" => a.max(b),
            "smin" => p.min(q) as u128,
            "smax" => p.max(q) as u128,
            "carry" => (a + b) >> width,
            "umulhi" => (a * b) >> width,
            "smulhi" => ((p * q) >> width) as u128,
            "eq" => (a == b).into(),
            "ne" => (a != b).into(),
            "ult" | "borrow" => (a < b).into(),
            "ule" => (a <= b).into(),
            "ugt" => (a > b).into(),
            "uge" => (a >= b).into(),
            "slt" => (p < q).into(),
            "sle" => (p <= q).into(),
            "sgt" => (p > q).into(),
            "sge" => (p >= q).into(),
            _ => panic!("unknown word {word}"),
        })
    }
}

pub(super) fn evaluate(formula: &str, width: u32, point: Point) -> Option<u128> {
    let mut words = words(formula);
    let result = Machine { width, point }.term(&mut words)?;
    assert_eq!(words.next(), None, "{formula} goes on after its end");
    Some(result)
}

/// Every number at 4 bits, and the edges of wider ranges.
pub(super) fn samples(width: u32) -> Vec<u64> {
    let (ones, min) = (u64::MAX >> (64 - width), 1 << (width - 1));
    match width {
        4 => (0..16).collect(),
        _ => vec![
            0,
            1,
            3,
            min - 1,
            min,
            min + 1,
            ones - 1,
            ones,
            ones / 3,
            0x9e37_79b9_7f4a_7c15 & ones,
        ],
    }
}

/// Asserts that `right` is defined and equals `left` wherever that is defined.
#[track_caller]
pub(super) fn assert_equal(left: &str, right: &str) {
    for width in [4, 8, 16, 32, 64] {
        let if_used = |name, all: Vec<u64>| {
            if mentions(left, name) || mentions(right, name) { all } else { vec![1] }
        };
        let [xs, ys, ks] = ["x", "y", "k"].map(|name| if_used(name, samples(width)));
        for s in if_used("s", [1, width / 2, width - 1].map(u64::from).to_vec()) {
            for point in xs.iter().flat_map(|&x| ys.iter().map(move |&y| [x, y])) {
                for point in ks.iter().map(|&k| [point[0], point[1], k, s]) {
                    let expected = evaluate(left, width, point);
                    assert!(
                        expected.is_none() || expected == evaluate(right, width, point),
                        "{right} is not {left} at {width} bits for x, y, k, s = {point:?}"
                    );
                }
            }
        }
    }
}

/// A shader that runs `statements` on edge values `x` and `y`. They show a value by `keep(value)`.
pub(super) fn edge_case(statements: &str) -> Case {
    let source = format!(
        "#define keep(value) sum = sum * 31 + int(value)
        void main() {{
            const int edges[] = int[](0, 1, -1, 0x7fffffff, 0x80000000, 77, -20000, 5);
            int sum = 0;
            for (int i = 0; i < 16; i++) {{
                int x = edges[me + i / 8 * 4], y = edges[i % 8];
                uint ux = x, uy = y;
                {statements}
            }}
            result[me] = sum;
        }}"
    );
    Case::compute(&source)
}
