//! What is computed from a buffer's address is known only if it is the same wherever buffers lie.

use spvfuzz_job::{Address, Job};
use spvfuzz_reference::Assumption;

use super::assumptions::blamed_in;
use super::support::*;

/// `a` and `b` point 16 and 48 bytes into one buffer of 0, 1, 2 and so on, and `c` into another.
fn job(main: &str) -> Job {
    let mut job = shape(1, 1, 2).glsl(
        "#extension GL_EXT_buffer_reference2 : require
         #extension GL_EXT_buffer_reference_uvec2 : require
         layout(buffer_reference, buffer_reference_align = 4) buffer Word { int x; };
         layout(binding = 2) readonly buffer Table { Word a, b, c; };",
        main,
    );
    let inputs = job.buffers[0].clone();
    let named = |name: &str| spvfuzz_job::Buffer { name: name.to_owned(), ..inputs.clone() };
    job.buffers.extend(["table", "near", "far"].map(named));
    job.buffers[2].bytes[..24].copy_from_slice(&[16u64, 48, 0].map(u64::to_le_bytes).concat());
    let pipeline = &mut job.pipelines[0];
    let mut binding = pipeline.bindings[0].clone();
    (binding.binding, binding.descriptors[0].buffer) = (2, Some(2));
    pipeline.bindings.push(binding);
    let addresses = [(0, 3), (8, 3), (16, 4)];
    pipeline.addresses.extend(addresses.map(|(offset, target)| Address {
        holder: 2,
        offset,
        target,
    }));
    job
}

fn outputs_index(job: &Job) -> usize {
    job.observations().iter().position(|it| it.buffer == 1).expect("an observation")
}

#[test]
fn arithmetic_within_one_buffer_is_followed() {
    for (expression, wanted) in [
        ("int(uint64_t(b) - uint64_t(a))", 32),
        ("int(uvec2(b).x - uvec2(a).x)", 32),
        ("int(uint64_t(b) % 32ul) + int(uvec2(a).x & 255u)", 32),
        ("int(uint64_t(a) < uint64_t(b)) + int(uint64_t(a) != 0ul)", 2),
        ("Word(uint64_t(b) + 400ul & ~63ul).x", 112),
        ("Word(uint64_t(uvec2(a).y) << 32 | uint64_t(uvec2(a).x)).x", 4),
        ("Word(uvec2(uaddCarry(uvec2(a).x, 400u, carry), uvec2(a).y + carry)).x", 104),
    ] {
        let job = job(&format!("uint carry; o[0] = {expression};"));
        assert_eq!(outline(&judged(&job).outputs[outputs_index(&job)]), format!("{wanted} 99"));
        assert_drivers_agree(&job);
    }
}

#[test]
fn nothing_else_about_an_address_is_known() {
    for main in [
        "o[0] = int(uint64_t(c) - uint64_t(a));",
        "o[0] = int(uint64_t(c) - uint64_t(a) == 4080ul);",
        "o[0] = int(uint64_t(a) % 1000ul == 16ul);",
        "o[0] = int((uint64_t(a) ^ uint64_t(c)) >> 48);",
        "if (uvec2(a).y == uvec2(c).y) o[0] = 1;",
    ] {
        assert_unsupported(&job(main), "where a buffer lies");
    }
    // The low half may overflow, and nothing carries into the high one.
    assert_unsupported(&job("o[0] = Word(uvec2(a) + uvec2(400, 0)).x;"), "target is not known");
}

#[test]
fn restrict_matters_only_where_two_pointers_reach_the_same_bytes() {
    let job = job("restrict Word p = a; restrict Word q = b; restrict Word alias = b;
         p.x += 1; o[0] = p.x; q.x = 7; o[1] = alias.x;");
    let blames = [0, 1].map(|word| blamed_in(&job, outputs_index(&job), word, 12));
    assert_eq!(blames, [None, Some(Assumption::Restricted)]);
}
