//! Workgroups that each write a part, and a counter by which the last of them adds the parts up.

use spvfuzz_job::Job;
use spvfuzz_reference::Assumption;

use super::assumptions::blamed;
use super::support::*;

const ARRIVE: &str = "atomicAdd(o[0], 1, gl_ScopeDevice, gl_StorageSemanticsBuffer, \
                      gl_SemanticsAcquireRelease)";

/// `o[0]` is the counter, `o[1]` the total, and the parts follow. `ADD_UP` sums `PARTS` of them.
fn job(local: u32, groups: u32, main: &str) -> Job {
    let parts = (local * groups) as usize;
    let main = main
        .replace("ARRIVE", ARRIVE)
        .replace(
            "ADD_UP",
            "{ int sum = 0; for (int i = 0; i < PARTS; i++) sum += o[2 + i]; o[1] = sum; }",
        )
        .replace("PARTS", &parts.to_string())
        .replace("GROUPS", &groups.to_string());
    shape(local, groups, 2 + parts).glsl("shared bool is_last;", &main)
}

#[test]
fn the_total_is_compared_and_rests_on_no_assumption() {
    let each_alone = "o[2 + id] = n[id + 1]; if (ARRIVE == 98 + PARTS) ADD_UP";
    let with_barriers = "o[2 + id] = n[id + 1]; memoryBarrierBuffer(); barrier();
        if (gl_LocalInvocationIndex == 0) is_last = ARRIVE == 98 + GROUPS;
        memoryBarrierBuffer(); barrier();
        if (is_last && gl_LocalInvocationIndex == 1) ADD_UP";
    for (job, count) in [
        (job(1, 4, each_alone), 103),
        (job(2, 2, each_alone), 103),
        (job(2, 2, with_barriers), 101),
    ] {
        assert_gives(&job, &format!("{count} 10 1 2 3 4"));
        assert_eq!(blamed(&job, 1, 9), None);
    }
}

#[test]
fn the_last_may_reset_the_counter() {
    for reset in ["o[0] = 0;", "atomicExchange(o[0], 0);"] {
        let main = format!("o[2 + id] = id; if (ARRIVE == 98 + PARTS) {{ ADD_UP {reset} }}");
        assert_gives(&job(1, 3, &main), "0 3 0 1 2");
    }
}

#[test]
fn any_workgroup_may_be_the_last() {
    let main = "o[2 + id] = id; if (ARRIVE == 98 + PARTS) { ADD_UP o[1] += id == 1 ? 5 : 0; }";
    assert_gives(&job(1, 4, main), "103 6..11 0 1 2 3");
}

#[test]
fn an_idiom_that_lacks_a_barrier_is_compared_under_an_assumption() {
    let main = "o[2 + id] = n[id + 1]; memoryBarrierBuffer(); barrier();
        if (gl_LocalInvocationIndex == 0) is_last = atomicAdd(o[0], 1) == 98 + GROUPS;
        barrier();
        if (is_last && gl_LocalInvocationIndex == 1) { memoryBarrierBuffer(); ADD_UP }";
    let job = job(2, 2, main);
    assert_gives(&job, "101 10 1 2 3 4");
    assert_eq!([1, 2].map(|word| blamed(&job, word, 9)), [Some(Assumption::Handover), None]);
}

#[test]
fn parts_that_the_counter_does_not_order_are_a_race() {
    for main in [
        "o[2 + id] = id; if (atomicAdd(o[0], 1) == 98 + PARTS) ADD_UP",
        "int count = ARRIVE; o[2 + id] = id; if (count == 98 + PARTS) ADD_UP",
        "o[2 + id] = id; if (ARRIVE == 97 + PARTS) ADD_UP",
    ] {
        assert_undefined(&job(1, 4, main), &["race"]);
    }
}

#[test]
fn many_workgroups_are_sampled_until_a_mismatch_needs_them_all() {
    let job = job(1, 800, "o[2 + id] = 2; if (ARRIVE == 98 + PARTS) ADD_UP");
    let judgement = judged(&job);
    assert!(judgement.assumptions.contains(&Assumption::AnyLast));
    assert!(outline(&last_output(judgement)).starts_with("899 1600 2 "));
    assert_eq!(blamed(&job, 1, 1598), None);
}
