//! Legal results are never confirmed, and an assumption excuses only the outputs that it reaches.
//! Each file of `tests/cases/judging` says its right outcome.

use serde_json::Value;

use crate::support::*;

/// The findings of a campaign on one case, which must exit with `code`.
#[track_caller]
fn findings(scratch: &Scratch, case: &str, options: &str, code: i32) -> Vec<Value> {
    let mut command = scratch.command(&format!("--seed 1 --variants 0 --out out {options}"));
    finish(spawn(command.arg(in_repository("tests/cases/judging").join(case)))).exits(code);
    scratch.json("out/summary.json")["findings"].as_array().unwrap().clone()
}

#[test]
fn a_wrong_value_beside_an_assumption_is_confirmed() {
    for (case, fault) in [
        ("stored_infinity.amber", "s/OpIAdd/OpISub/"),
        ("counter_then_discard.frag", r"s/OpAtomicIAdd (\S+) \S+ \S+ \S+/OpCopyObject \1/"),
        ("unrelated_counter.frag", "s/ ConstOffsets .*//"),
    ] {
        let scratch = Scratch::new();
        let options = format!("--device reference --no-shrink {}", scratch.compiler(fault));
        assert_eq!(findings(&scratch, case, &options, 1)[0]["confirmed"], true, "{case}");
    }
}

#[test]
fn a_long_product_that_the_driver_regroups_is_not_confirmed() {
    let found = findings(&Scratch::new(), "long_product.amber", "--device llvmpipe", 0);
    assert!(found.iter().all(|finding| finding["confirmed"] == false));
}

#[test]
fn a_fault_in_a_long_sum_is_confirmed_where_regrouping_is_forbidden() {
    let scratch = Scratch::new();
    let options = format!("--device reference {}", scratch.compiler("s/OpFSub/OpFAdd/"));
    let found = findings(&scratch, "long_sum.amber", &options, 1);
    assert!(found.iter().any(|finding| finding["confirmed"] == true));
}

#[test]
fn an_output_that_depends_on_where_buffers_lie_is_not_judged() {
    let scratch = Scratch::new();
    let found = findings(&scratch, "address_distance.comp", "--device llvmpipe", 0);
    assert!(found.iter().all(|finding| finding["confirmed"] == false));
    assert!(scratch.text("out/summary.json").contains("where a buffer lies"));
}
