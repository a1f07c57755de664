//! The reference frees no more than it must.

use spvfuzz_ir::spirv::Capability;
use spvfuzz_reference::ops::{Comparison, Float, UndefinedBehaviour, relax};
use spvfuzz_reference::value::{Number, Scalar};

use super::evaluate::{apply, operations};
use super::instructions::parse;
use super::shader::Controls;

const FLOAT: Float = Float::F32;

fn f(value: f32) -> Scalar {
    value.into()
}

#[track_caller]
fn assert_is(value: Scalar, expected: f64) {
    let range = value.float(32);
    assert!(range.is_point() && range.low == expected, "{range} is not just {expected}");
}

/// A line like `OpFAdd : f f > f`, and its operands.
type Case<'a> = (&'static str, &'a [f64]);

fn results(cases: &[Case], controls: Controls) -> Vec<Scalar> {
    let table: Vec<_> = cases.iter().map(|case| case.0).collect();
    let expressions = parse(&table.join("\n"), &[32]);
    let all = expressions.iter().zip(operations(&expressions, controls)).zip(cases);
    all.map(|((expression, operation), (_, values))| {
        let mut values = values.iter();
        let operand = |ty: super::expression::Type| {
            let scalar = |&value: &f64| match ty.number {
                Number::Float { width } => Scalar::from_f64(value, width),
                number => Scalar::signed_range(value as i64, value as i64, number.width()),
            };
            values.by_ref().take(ty.rows * ty.columns).map(scalar).collect()
        };
        apply(&operation, &expression.operand_types().map(operand).collect::<Vec<_>>())[0]
    })
    .collect()
}

#[test]
fn each_function_is_held_to_about_its_documented_error() {
    // The true value, and how many units in the last place the range may reach from it.
    let cases: &[(Case, f64, f64)] = &[
        (("OpFAdd : f f > f", &[1.0, 1e-9]), 1.0, 1.0),
        (("OpFMul : f f > f", &[4097.0, 4097.0]), 16785409.0, 0.5),
        (("OpFDiv : f f > f", &[1.0, 7.0]), 1.0 / 7.0, 6.0),
        (("OpFMod : f f > f", &[7.5, 2.0]), 1.5, 0.0),
        (("OpFRem : f f > f", &[-7.5, 2.0]), -1.5, 0.0),
        (("RoundEven : f > f", &[1.5]), 2.0, 0.0),
        (("OpDot : f*2 f*2 > f", &[1.0, 2.0, 3.0, 4.0]), 11.0, 0.0),
        (("Determinant : f*2*2 > f", &[1.0, 2.0, 3.0, 4.0]), -2.0, 0.0),
        (("FMix : f f f > f", &[2.0, 4.0, 0.25]), 2.5, 0.0),
        (("Ldexp : f i > f", &[3.0, 4.0]), 48.0, 0.0),
        (("Sqrt : f > f", &[81.0]), 9.0, 6.0),
        (("InverseSqrt : f > f", &[9.0]), 1.0 / 3.0, 3.0),
        (("Exp2 : f > f", &[0.5]), 2f64.sqrt(), 5.0),
        (("Log2 : f > f", &[10.0]), 10f64.log2(), 4.0),
        (("Pow : f f > f", &[3.0, 2.0]), 9.0, 40.0),
        (("Cos : f > f", &[1.0]), 1f64.cos(), 8193.0),
        (("Atan : f > f", &[2.0]), 2f64.atan(), 4097.0),
        (("Asin : f > f", &[0.5]), 0.5f64.asin(), 4200.0),
        (("Tanh : f > f", &[1.0]), 1f64.tanh(), 50.0),
        (("Length : f*2 > f", &[3.0, 4.0]), 5.0, 7.0),
        (("Normalize : f*2 > f*2", &[3.0, 4.0]), 0.6, 14.0),
        (("SmoothStep : f f f > f", &[0.0, 4.0, 1.0]), 0.15625, 40.0),
    ];
    let lines: Vec<_> = cases.iter().map(|case| case.0).collect();
    for (result, &((line, _), truth, ulps)) in
        results(&lines, Controls::default()).iter().zip(cases)
    {
        let (range, ulp) = (result.float(32), (truth.abs().log2().floor() - 23.0).exp2());
        let reach = (truth - range.low).max(range.high - truth) / ulp;
        assert!(range.contains(truth) && reach <= ulps, "{line}: {range} reaches {reach} ULP");
    }
}

#[test]
fn undefined_results_are_anything() {
    let cases: &[Case] = &[
        ("OpUDiv : u u > u", &[1.0, 0.0]),
        ("OpSDiv : i i > i", &[-2147483648.0, -1.0]),
        ("OpSRem : i i > i", &[-7.0, 2.0]),
        ("OpShiftLeftLogical : u u > u", &[0.0, 32.0]),
        ("OpBitFieldUExtract : u u u > u", &[0.0, 20.0, 13.0]),
        ("SClamp : i i i > i", &[0.0, 2.0, 1.0]),
        ("OpConvertFToU : f > u", &[-1.0]),
        ("OpConvertFToS : f > i", &[2147483648.0]),
        ("OpFMul : f f > f", &[3e38, 2.0]),
        ("OpIsNan : f > b", &[f64::NAN]),
        ("Sqrt : f > f", &[-1.0]),
        ("Pow : f f > f", &[0.0, 0.0]),
        ("Sin : f > f", &[4.0]),
        ("SmoothStep : f f f > f", &[1.0, 1.0, 0.0]),
    ];
    for (result, (line, _)) in results(cases, Controls::default()).iter().zip(cases) {
        assert!(result.is_any(), "{line} gave {result}");
    }
}

#[test]
fn float_controls_pin_what_is_otherwise_loose() {
    let under = |mode, line, operands: &[f64]| {
        let controls = Controls { decoration: Some("NoContraction"), mode: Some(mode) };
        results(&[(line, operands)], controls)[0]
    };
    let (add, mul) = ("OpFAdd : f f > f", "OpFMul : f f > f");
    assert_eq!(under(Capability::RoundingModeRTE, add, &[1.0, 1e-7]), f(1f32.next_up()));
    assert_eq!(under(Capability::RoundingModeRTZ, add, &[1.0, -1e-30]), f(1f32.next_down()));
    assert_eq!(under(Capability::DenormPreserve, mul, &[1e-40, 2.0]), f(1e-40 * 2.0));
    let preserve = Capability::SignedZeroInfNanPreserve;
    assert_eq!(under(preserve, mul, &[-3.0, 0.0]), f(-0.0));
    assert_eq!(under(preserve, add, &[-0.0, 0.0]), f(0.0));
    assert_eq!(under(preserve, mul, &[f64::INFINITY, 0.0]).to_string(), "NaN");
    assert_eq!(under(preserve, "OpFUnordEqual : f f > b", &[f64::NAN, 1.0]), Scalar::TRUE);
}

#[test]
fn a_broken_promise_not_to_wrap_is_undefined_behaviour() {
    let controls = Controls { decoration: Some("NoSignedWrap"), mode: None };
    let add = operations(&parse("OpIAdd : i i > i", &[32]), controls).remove(0);
    let sum = |a: i32| add.apply(&[&[(a as u32).into()], &[1u32.into()]], &mut [Scalar::ANY]);
    assert_eq!((sum(-1), sum(i32::MAX)), (None, Some(UndefinedBehaviour::SignedWrap)));
    assert_eq!(add.as_int_binary(), None);
}

#[test]
fn exact_arithmetic_stays_exact_through_long_loops() {
    let (mut count, mut state, mut expected) = (f(0.0), f(1.0), 1);
    for _ in 0..20_000 {
        count = FLOAT.sub(FLOAT.add(count, f(0.75)), f(0.25));
        state = FLOAT.add(FLOAT.mul(state, f(3.0)), f(1.0));
        while FLOAT.compare(Comparison::Ge, state, f(101.0)).truth().expect("a known answer") {
            state = FLOAT.sub(state, f(101.0));
        }
        state = FLOAT.max(FLOAT.abs(state), f(0.0));
        expected = (expected * 3 + 1) % 101;
    }
    assert_is(count, 10_000.0);
    assert_is(state, expected.into());
    assert_is(FLOAT.fract(FLOAT.mul(FLOAT.floor(f(7.9)), f(0.25))), 0.75);
}

#[test]
fn error_grows_slowly_through_a_loop() {
    let (mut sum, mut growing) = (f(0.0), f(1.0));
    for _ in 0..200 {
        sum = FLOAT.add(sum, f(0.1));
        growing = FLOAT.add(growing, FLOAT.mul(growing, f(0.01)));
    }
    for range in [sum.float(32), growing.float(32)] {
        assert!((range.high - range.low) / range.low < 1e-3, "{range}");
    }
}

#[test]
fn a_sum_of_positive_terms_has_a_root() {
    let light = Scalar::float_range(0.0, 1e-3, 32);
    let root = FLOAT.sqrt(FLOAT.dot(&[light; 3], &[f(0.2), f(0.7), f(0.1)])).float(32);
    assert!(root.low == 0.0 && root.high < 0.032, "{root}");
}

#[test]
fn a_regrouping_that_overflows_frees_the_result() {
    let small = FLOAT.mul(f(1e-30), f(3e38));
    assert!(!small.is_any() && FLOAT.add(small, small).is_any());
    assert!(FLOAT.mul(FLOAT.mul(f(0.0), f(1e30)), f(1e30)).is_any());
}

#[test]
fn a_regrouping_that_underflows_allows_zero() {
    let large = FLOAT.mul(f(16777216.0), f(1f32.next_down()));
    assert!(FLOAT.mul(large, f(f32::MIN_POSITIVE)).allows(0, Number::F32));
}

#[test]
fn an_exact_zero_remembers_what_cancelled() {
    let cancelled = FLOAT.sub(f(1e8), f(1e8));
    assert_is(cancelled, 0.0);
    assert!(FLOAT.add(cancelled, f(1.0)).allows(0, Number::F32));
    assert_is(FLOAT.add(FLOAT.sub(f(1e6), f(1e6)), f(1.0)), 1.0);
    let step = results(&[("Step : f f > f", &[1.0, 0.0])], Controls::default())[0];
    assert_is(step, 0.0);
    assert!(FLOAT.add(step, f(-0.1)).allows(((1.0 - 0.1f32) - 1.0).to_bits().into(), Number::F32));
    // `x + 1024 < tiny` may become `x < tiny - 1024`.
    let moved = FLOAT.compare(Comparison::Lt, FLOAT.add(f(-1024.0), f(1024.0)), f(1e-10));
    assert_eq!(moved.truth(), None);
}

#[test]
fn relaxed_precision_reaches_from_half_to_single() {
    let third = relax(f(1.0 / 3.0), Number::F32).float(32);
    assert_eq!((third.low, third.high), (1365.0 / 4096.0, 1366.0 / 4096.0));
    assert_is(FLOAT.relaxed(true).mul(f(12.5), f(8.0)), 100.0);
    assert!(FLOAT.relaxed(true).mul(f(300.0), f(300.0)).is_any());
    assert_eq!(relax(65535u32.into(), Number::U32), 65535u32.into());
    assert!(relax(32768u32.into(), Number::I32).is_any());
}
