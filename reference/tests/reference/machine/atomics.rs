//! Atomics: exact where order cannot matter, and bounded where it can.

use super::support::*;

#[test]
fn commutative_atomics_end_exactly() {
    let job = shape(4, 2, 5).glsl(
        "",
        "atomicAdd(o[0], id); atomicMin(o[1], 5 - id); atomicXor(o[2], 1 << id);
         atomicExchange(o[3], id + 10); if (id == 1) atomicMax(o[4], 100); else atomicAdd(o[4], 1);",
    );
    assert_gives(&job, "127 -2 156 10..17 ?");
}

#[test]
fn an_atomic_that_meets_no_other_reads_exactly() {
    let job = shape(2, 1, 4).glsl(
        "shared int count;",
        "if (id == 0) count = 0; barrier(); atomicAdd(count, 3); barrier();
         if (id == 1) o[2] = atomicCompSwap(count, 6, 1) + atomicAdd(count, 1);
         o[id] = atomicAdd(o[id], 1) + id;",
    );
    assert_gives(&job, "99 100 7 99");
}

#[test]
fn a_ticket_is_bounded_even_before_its_rivals_run() {
    let job = shape(1, 3, 4).glsl("", "o[1 + id] = atomicAdd(o[0], 2) - 99;");
    assert_gives(&job, "105 0..4 0..4 0..4");
}

#[test]
fn appending_frees_only_the_slots_that_it_may_fill() {
    let append = "if (id % 2 == 0) o[atomicAdd(o[0], 1) - 98] = id;";
    assert_gives(&shape(4, 2, 6).glsl("", append), "103 0..99 0..99 0..99 0..99 99");
    let long = format!("131 {}99", "? ".repeat(32));
    assert_gives(&shape(16, 4, 34).glsl("", append), &long);
    assert_undefined(&shape(4, 2, 4).glsl("", append), &["bounds"]);
}

#[test]
fn a_guard_keeps_a_ticket_in_bounds() {
    let main = "int slot = atomicAdd(o[0], 1) - 98; if (slot < 3) o[slot] = 7;";
    assert_gives(&shape(8, 1, 3).glsl("", main), "107 7..99 7..99");
}

#[test]
fn tickets_that_collide_still_race() {
    let main = "o[1 + (atomicAdd(o[0], 1) & 1)] = id;";
    assert_undefined(&shape(4, 1, 3).glsl("", main), &["race"]);
}

#[test]
fn a_ticket_that_feeds_another_counter_widens_it() {
    let main = "int first = atomicAdd(o[0], 1) - 99; o[2 + id] = atomicAdd(o[1], first) - 99;";
    assert_gives(&shape(2, 1, 4).glsl("", main), "101 99..101 0..1 0..1");
}

#[test]
fn locks_and_flags_are_refused_with_the_reason() {
    let lock = "while (atomicCompSwap(o[0], 99, 1) == 99) {}";
    assert_may_not_end(&shape(2, 1, 1).glsl("", lock));
    let flag = "o[1 + id] = 1; memoryBarrier(); if (atomicAdd(o[0], 1) == 100) o[3] = o[1] + o[2];";
    assert_undefined(&shape(1, 2, 4).glsl("", flag), &["race", "unless atomics order it"]);
}

#[test]
fn a_counter_reset_between_subgroup_barriers_is_not_taken_to_count_on() {
    let main = "atomicAdd(o[0], 1); subgroupBarrier(); if (id == 0) o[0] = 5; subgroupBarrier();
                o[1 + id] = atomicAdd(o[0], 1);";
    assert_gives(&shape(2, 1, 3).glsl("", main), "7 ? ?");
}
