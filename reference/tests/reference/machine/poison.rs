//! Poison, undefined values, and what makes undefined behaviour of them.

use super::support::*;

/// `bad` is poison, and `unknown` is some number.
fn with(main: &str) -> spvfuzz_job::Job {
    let main = format!("int bad = 1 << n[32]; mediump int unknown = n[1] << 20; {main}");
    shape(1, 1, 2).glsl("shared int slot, unset; int own;", &main)
}

#[test]
fn no_mask_stops_poison() {
    for value in [
        "bad",
        "own",
        "unset",
        "-n[3] % n[2]",
        "bitfieldExtract(n[1], n[30], n[3])",
        "clamp(n[1], n[3], n[2])",
        "int(sqrt(-float(n[1])) > 0.0)",
        "bitCount(bad)",
        "(bad > 0 ? 1 : 1)",
        "int(any(bvec2(true, bad > 0)))",
        "int(unpack8(bad).y)",
        "pack32(i8vec4(bad, 0, 0, 0))",
        "(slot = bad, slot)",
        "(o[1] = bad, o[1])",
        "(o[1] = bad, atomicOr(o[1], 0))",
        "subgroupMin(bad)",
        "subgroupShuffle(n[1], 5u)",
    ] {
        let job = with(&format!("o[1] = 0; o[0] = ({value}) & n[0];"));
        assert!(outline(&last_output(judged(&job))).starts_with('?'), "{value}");
        assert_undefined(
            &with(&format!("switch (({value}) & n[0]) {{ case 0: o[0] = 1; }}")),
            &["poison"],
        );
    }
}

#[test]
fn poison_spares_other_lanes_and_the_side_that_is_not_selected() {
    let job = with("o[0] = (ivec2(bad, 1) + n[2]).y; o[1] = mix(bad, 5, n[1] > 0);");
    assert_gives(&job, "3 5");
}

#[test]
fn a_value_that_is_only_unknown_can_be_masked_and_tested() {
    let job = with(
        "o[0] = n[unknown & 3]; o[1] = 1; if (bitfieldExtract(1, unknown & 3, 1) > 0) o[1] = 2;",
    );
    assert_gives(&job, "0..3 1..2");
}

#[test]
fn an_undefined_value_that_is_cut_down_to_one_is_stable() {
    let job = shape(1, 1, 2).assembly(
        "",
        "",
        "%whim = OpUndef %int",
        "%zero = OpBitwiseAnd %int %whim %n0\nOpStore %o0 %zero
         %bit = OpBitwiseAnd %int %whim %n1\nOpStore %o1 %bit\nOpReturn",
    );
    assert_outline(&job, "0 ?");
}
