//! Ranges hold whatever their members give, and whatever a rearranged expression gives.

use rand::RngExt;
use spvfuzz_reference::ops::{Float, Int, IntOp};
use spvfuzz_reference::value::{IntRange, Number, Scalar, mask};

use super::batch::random;
use super::evaluate::{apply, operations};
use super::expression::Type;
use super::instructions::{ELEMENTARY, FLOAT, INTEGER, PACKING, VECTOR, WORD, conversions, parse};
use super::shader::Controls;
use super::values::{KINDS, Random, pick, value};

/// A member, and a set that holds it.
fn member_and_set(random: &mut Random, number: Number, kind: u32) -> (Scalar, Scalar) {
    let member = Scalar::exact(value(random, number, kind));
    let other = match random.random_range(0..4) {
        0 => member.sample(),
        1 => value(random, number, kind),
        _ => member.sample().wrapping_add_signed(random.random_range(-9..9)) & mask(number.width()),
    };
    let set = member.join_as(Scalar::exact(other), number);
    assert!(set.allows(member.sample(), number) && set.allows(other, number));
    assert!(set.allows(set.sample(), number) && set.overlaps(member, number), "{set}");
    (member, if random.random_ratio(1, 16) { Scalar::ANY } else { set })
}

#[test]
fn an_instruction_on_ranges_allows_what_it_gives_for_their_members() {
    let mut random = random(2);
    let tables =
        [INTEGER, WORD, FLOAT, VECTOR, ELEMENTARY, PACKING].map(|table| parse(table, &[32]));
    let expressions = [tables.concat(), parse(INTEGER, &[8, 64]), conversions()].concat();
    for (expression, operation) in
        expressions.iter().zip(operations(&expressions, Controls::default()))
    {
        let numbers = expression.result_numbers();
        for round in 0..100 {
            let draw = |ty: Type| {
                let mut one = || member_and_set(&mut random, ty.number, round % KINDS);
                (0..ty.rows * ty.columns).map(|_| one()).unzip()
            };
            let (members, sets): (Vec<Vec<_>>, Vec<Vec<_>>) =
                expression.operand_types().map(draw).unzip();
            let results = apply(&operation, &members).into_iter().zip(apply(&operation, &sets));
            for ((one, all), &number) in results.zip(&numbers) {
                let holds = all.is_any() || !one.is_any() && all.allows(one.sample(), number);
                assert!(
                    holds,
                    "{expression}: {one} from {members:?} is not in {all} from {sets:?}"
                );
            }
        }
    }
}

#[test]
fn a_sum_allows_every_order() {
    let mut random = random(3);
    for round in 0..4000 {
        let count = random.random_range(3..7);
        let draw = |_| f32::from_bits(value(&mut random, Number::F32, round % KINDS) as u32);
        let mut terms: Vec<f32> = (0..count).map(draw).collect();
        if round % 2 == 0 {
            terms[1] = -terms[0];
        }
        let factor = pick(&mut random, &[1.0f32, 3.0, 0.1, -1e10]);
        let sum = Float::F32.sum(terms.iter().map(|&term| term.into()));
        let allowed = Float::F32.mul(sum, factor.into());
        let spread: Vec<f32> = terms.iter().map(|term| term * factor).collect();
        for result in
            [shuffled_sum(&mut random, &terms) * factor, shuffled_sum(&mut random, &spread)]
        {
            let holds = allowed.allows(result.to_bits().into(), Number::F32);
            assert!(holds, "{terms:?} times {factor} may be {result}, which is not in {allowed}");
        }
    }
}

fn shuffled_sum(random: &mut Random, terms: &[f32]) -> f32 {
    let mut terms = terms.to_vec();
    while terms.len() > 1 {
        let taken = terms.swap_remove(random.random_range(0..terms.len()));
        let other = random.random_range(0..terms.len());
        terms[other] += taken;
    }
    terms[0]
}

#[test]
fn a_product_allows_every_grouping() {
    let mut random = random(4);
    for round in 0..4000 {
        let draw = |_| f32::from_bits(value(&mut random, Number::F32, round % KINDS) as u32);
        let [a, b, c] = std::array::from_fn(draw);
        let float = Float::F32;
        let product = float.mul(float.mul(a.into(), b.into()), c.into());
        let factored = float.add(float.mul(a.into(), b.into()), float.mul(a.into(), c.into()));
        let fused = a.mul_add(b, a * c);
        let pairs = [
            (product, a * (b * c)),
            (product, a * c * b),
            (factored, fused),
            (factored, a * (b + c)),
        ];
        for (allowed, result) in pairs {
            let holds = allowed.allows(result.to_bits().into(), Number::F32);
            assert!(holds, "{a}, {b} and {c} may give {result}, which is not in {allowed}");
        }
    }
}

#[test]
fn a_ranged_float_survives_being_cut_up() {
    for width in [16, 32, 64] {
        let value = Scalar::float_range(-0.3, 0.7, width);
        let bytes: Vec<_> = (0..width / 8).map(|byte| value.extract(width, byte * 8, 8)).collect();
        assert_eq!(Scalar::concat(&bytes, 8), value);
        let halves: Vec<_> =
            bytes.chunks(bytes.len() / 2).map(|half| Scalar::concat(half, 8)).collect();
        assert_eq!(Scalar::concat(&halves, width / 2), value);
        assert_ne!(Scalar::concat(&[halves[1], halves[0]], width / 2), value);
    }
}

#[test]
fn pieces_hold_the_pieces_of_their_members() {
    let mut random = random(5);
    for round in 0..2000 {
        let width = pick(&mut random, &[16, 32, 64]);
        let number =
            pick(&mut random, &[Number::Float { width }, Number::Int { width, signed: true }]);
        let (member, set) = member_and_set(&mut random, number, round % KINDS);
        let piece = pick(&mut random, &[8, width / 2]);
        let cut = |value: Scalar| -> Vec<_> {
            (0..width / piece).rev().map(|i| value.extract(width, i * piece, piece)).collect()
        };
        for (one, all) in cut(member).into_iter().zip(cut(set)) {
            assert!(all.int(piece).contains(one.sample()), "{member} in {set}: {one} in {all}");
        }
        let (one, all) = (Scalar::concat(&cut(member), piece), Scalar::concat(&cut(set), piece));
        assert!(all.allows(one.sample(), Number::Int { width, signed: false }), "{one} in {all}");
    }
}

#[test]
fn a_join_without_a_type_holds_every_member() {
    let mut random = random(6);
    for round in 0..4000 {
        let width = pick(&mut random, &[16, 32, 64]);
        let number =
            pick(&mut random, &[Number::Float { width }, Number::Int { width, signed: true }]);
        let mut draw = || {
            let (member, set) = member_and_set(&mut random, number, round % KINDS);
            (member.sample(), pick(&mut random, &[member, member, set]))
        };
        let drawn = [draw(), draw(), draw()];
        let all = drawn[0].1.join(drawn[1].1).join(drawn[2].1);
        assert!(drawn.iter().all(|&(bits, _)| all.allows(bits, number)), "{drawn:?} in {all}");
    }
}

#[test]
fn an_unknown_integer_can_be_brought_into_range() {
    let (int, any) = (Int::new(32), Scalar::ANY);
    let bounds = |op, b: u32| int.binary(op, any, b.into()).int(32).unsigned();
    assert_eq!(bounds(IntOp::And, 0), (0, 0));
    assert_eq!(bounds(IntOp::Mul, 0), (0, 0));
    assert_eq!(bounds(IntOp::And, 12), (0, 12));
    assert_eq!(bounds(IntOp::UMod, 10), (0, 9));
    assert_eq!(bounds(IntOp::UMin, 7), (0, 7));
    assert_eq!(bounds(IntOp::LShr, 28), (0, 15));
    let around_zero = int.binary(IntOp::Sub, int.binary(IntOp::And, any, 7u32.into()), 3u32.into());
    assert_eq!(around_zero.int(32), IntRange::new(-3, 4, 32));
    assert_eq!(around_zero.display(Number::I32).to_string(), "-3 to 4");
}
