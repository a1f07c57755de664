//! Barriers, and what they do and do not order.

use spvfuzz_job::Job;

use super::support::*;

const SHARED: &str = "shared int s[16];";

/// Each invocation writes, does `between`, and reads what its partner wrote.
fn exchange(memory: &str, between: &str, partner: u32) -> Job {
    let main = format!("{memory}[id] = id; {between} o[16 + id] = {memory}[id ^ {partner}];");
    shape(16, 1, 32).glsl(SHARED, &main)
}

fn words(each: impl Iterator<Item = u32>) -> String {
    each.map(|word| word.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_barrier_orders_workgroup_memory() {
    let wanted = words([99; 16].into_iter().chain((0..16).map(|id| id ^ 9)));
    assert_gives(&exchange("s", "barrier();", 9), &wanted);
    let both = ["race", "`s`", "OpStore", "OpLoad", "invocation (1, 0, 0)", "invocation (8, 0, 0)"];
    assert_undefined(&exchange("s", "", 9), &both);
    assert_undefined(&exchange("s", "memoryBarrierShared();", 9), &["race"]);
}

#[test]
fn a_buffer_needs_a_barrier_that_names_it() {
    let wanted = words((0..16).chain((0..16).map(|id| id ^ 9)));
    assert_gives(&exchange("o", "memoryBarrierBuffer(); barrier();", 9), &wanted);
    assert_undefined(&exchange("o", "barrier();", 9), &["race", "outputs"]);
    let late = "memoryBarrierBuffer(); o[id] = 1; barrier();";
    assert_undefined(&exchange("o", late, 9), &["race"]);
}

#[test]
fn a_buffer_must_be_coherent() {
    let job = shape(2, 1, 4).glsl(
        "layout(binding = 1) buffer Plain { int p[]; };",
        "p[id] = id; memoryBarrierBuffer(); barrier(); p[id + 2] = p[1 - id];",
    );
    assert_undefined(&job, &["race", "coherent"]);
}

#[test]
fn a_subgroup_barrier_orders_only_its_subgroup() {
    let wanted = words([99; 16].into_iter().chain((0..16).map(|id| id ^ 1)));
    assert_gives(&exchange("s", "subgroupBarrier();", 1), &wanted);
    assert_undefined(&exchange("s", "subgroupBarrier();", 8), &["race"]);
}

#[test]
fn no_barrier_orders_workgroups() {
    let job = shape(2, 2, 4).glsl("", "o[id] = 1; memoryBarrier(); barrier(); int x = o[0];");
    assert_undefined(&job, &["race", "workgroup (0, 0, 0)", "workgroup (1, 0, 0)"]);
}

#[test]
fn a_write_races_with_any_earlier_reader() {
    let job = |writer| {
        let main = format!("int x = s[0]; subgroupBarrier(); if (id == {writer}) s[0] = x;");
        shape(16, 1, 1).glsl(SHARED, &main)
    };
    assert_undefined(&job(0), &["race", "a read"]);
    assert_undefined(&job(15), &["race", "a read"]);
}

#[test]
fn an_atomic_races_with_a_plain_access() {
    let job = shape(2, 1, 2).glsl("", "if (id == 0) atomicAdd(o[0], 1); else o[1] = o[0];");
    assert_undefined(&job, &["race", "an atomic"]);
}

#[test]
fn a_barrier_in_divergent_flow_is_undefined() {
    let job = |main| shape(4, 1, 1).glsl("", main);
    assert_undefined(&job("if (id < 3) barrier();"), &["divergent", "OpControlBarrier"]);
    assert_undefined(&job("for (int i = 0; i <= id; i++) barrier();"), &["divergent"]);
    assert_outline(
        &job("for (int i = 0; i < n[2]; i++) { if (id == i) continue; } barrier();"),
        "99",
    );
}
