//! The bound on a driver's loop counter.

use spvfuzz_job::Job;
use spvfuzz_reference::{Options, judge};

use super::support::*;

/// Loop bodies, and what one iteration of the loop around each costs. `n[0]` is zero.
const BODIES: [(&str, u64); 5] = [
    ("", 1),
    ("if (n[0] > 0) for (int j = 0; j < n[9]; j++) x = x * 3 + j;", 2),
    ("if (n[0] > 0) { x = mix_in(x); x = mix_in(x + 1); }", 5),
    ("for (int j = 0; j < n[id % 4]; j++) x = x * 5 + j;", 5),
    ("int j = 0; do { x = x * 7 + j; } while (++j < n[2]);", 4),
];

fn job(body: &str, iterations: u64) -> Job {
    shape(2, 1, 2).glsl(
        "int mix_in(int x) {
           for (int a = 0; a < n[3]; a++) for (int b = 0; b < n[3]; b++) x = x * 9 + b;
           return x;
         }",
        &format!(
            "id *= 3; int x = id;
             for (int i = 0; i < n[1] * {iterations}; i++) {{ x = x * 31 + (i ^ x >> 7); {body} }}
             o[id / 3] = x;"
        ),
    )
}

#[test]
fn dead_loops_and_the_slowest_lane_count() {
    for (body, cost) in BODIES {
        let work = judged(&job(body, 100)).loop_work;
        assert!((100 * cost..=101 * cost).contains(&work), "{work} for {body}");
    }
}

#[test]
fn a_driver_with_a_cap_is_right_just_below_it() {
    with_drivers(|driver| {
        let Some(cap) = driver.info().loop_cap else { return };
        for (body, cost) in BODIES {
            let job = job(body, cap / cost - 2);
            let judgement = judge(&job, 0, driver.info(), &Options::default()).unwrap();
            assert!(judgement.loop_work < cap);
            let actual = &driver.run(&job).unwrap()[0][1];
            assert_eq!(last_output(judgement).mismatches(actual).next(), None, "{body}");
        }
    });
}
