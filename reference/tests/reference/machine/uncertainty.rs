//! Branches and indices whose values are not known.

use spvfuzz_job::Job;
use spvfuzz_reference::Options;

use super::support::*;

/// `tie` is too close to call in invocation 1, true before it and false after.
fn with_tie(outputs: usize, main: &str) -> Job {
    let tie = "bool tie = sin(float(n[id]) * 0.5) < 0.479425538;";
    shape(3, 1, outputs).glsl("", &format!("{tie} {main}"))
}

#[test]
fn a_near_tie_costs_only_its_invocation_and_joins_the_sides() {
    let job = with_tie(
        9,
        "int x, same;
         if (tie) { x = 0; for (int i = 0; i < n[4]; i++) x += i; same = 1; } else { x = 8; same = 1; }
         o[id] = x; o[3 + id] = same;
         if (tie) o[6 + id] = 90;",
    );
    assert_gives(&job, "6 6..8 8 1 1 1 90 90..99 99");
}

#[test]
fn an_uncertain_exit_leaves_every_count_that_it_may() {
    let job = with_tie(
        6,
        "int i = 0; for (; i < 5; i++) if (tie && i >= 2) break;
         o[id] = i;
         if (tie) return;
         o[3 + id] = 100;",
    );
    assert_gives(&job, "2 2..5 5 99 99..100 100");
}

#[test]
fn an_uncertain_switch_takes_only_the_cases_in_range() {
    let job = with_tie(
        3,
        "int x; switch (tie ? 1 : 2) { case 1: x = 10; break; case 2: x = 12; break; default: x = 50; }
         o[id] = x;",
    );
    assert_gives(&job, "10 10..12 12");
}

#[test]
fn an_uncertain_index_reaches_only_what_it_may() {
    let job = with_tie(
        9,
        "ivec2 a[3] = {ivec2(1, 70), ivec2(3, 80), ivec2(5, 90)}; int i = tie ? 0 : 1;
         o[id] = a[i].x + n[i]; a[i].x = 2; o[3 + id] = a[1].x; o[6 + id] = a[0].y + a[2].x;",
    );
    assert_gives(&job, "1 1..4 4 3 2..3 2 75 75 75");
}

#[test]
fn the_side_not_taken_hides_nothing() {
    let only = |body| with_tie(3, &format!("if (id == 1 && tie) {{ {body} }}"));
    assert_undefined(&only("o[3] = 1;"), &["bounds", "either way"]);
    assert_undefined(&with_tie(3, "if (tie) o[0] = id;"), &["race", "possible write"]);
    assert_undefined(&with_tie(3, "if (tie || id != 1) barrier();"), &["divergent"]);
    assert_may_not_end(&with_tie(3, "while (id == 1 && tie) {}"));
    assert_undefined(
        &with_tie(3, "int a[2] = {1, 2}; o[id] = a[tie ? 1 : 2];"),
        &["may be out of bounds"],
    );
}

#[test]
fn a_division_without_a_result_is_undefined_behaviour() {
    for (value, is_sound) in [
        ("n[5] / n[1]", true),
        ("n[5] / -n[1]", true),
        ("n[5] / (tie ? 1 : 2)", true),
        ("int(0x80000000u / uint(-n[1]))", true),
        ("n[5] / n[0]", false),
        ("int(uint(n[5]) % uint(n[0]))", false),
        ("(ivec2(n[5]) / ivec2(n[1], n[0])).x", false),
        ("n[5] / (id == 1 && tie ? 0 : 2)", false),
        ("(n[1] << 31) / -n[1]", false),
    ] {
        let job = with_tie(3, &format!("o[id] = {value};"));
        assert_eq!(judge_with(&job, 8, &Options::default()).is_ok(), is_sound, "{value}");
    }
}
