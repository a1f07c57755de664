//! Comparing with a judgement, tracing, and the reference as a device.

use spvfuzz_job::{Check, Command, Comparator, Expectation, Number};
use spvfuzz_reference::{
    Allowed, Coverage, Invocation, InvocationId, NoSample, Options, Reference, TraceRequest,
};

use super::support::*;

#[test]
fn a_mismatch_names_the_value_and_its_writer() {
    let job = shape(2, 1, 5).glsl("", "int unset; o[id] = 40 + id; o[2 + id] = unset & 3 * id;");
    let expected = last_output(judged(&job));
    let words: [i32; 5] = [40, 7, 0, 4, 98];
    let actual: Vec<u8> = words.into_iter().flat_map(i32::to_le_bytes).collect();
    let found: Vec<_> = expected.mismatches(&actual).map(|each| each.to_string()).collect();
    let writer = "written by invocation (1, 0, 0) of workgroup (0, 0, 0)";
    let first = format!("at byte 4: expected 41 (0x29), got 7, {writer}");
    assert_eq!(found.first(), Some(&first));
    assert_eq!(found.last().unwrap(), "at byte 16: expected 99 (0x63), got 98 (0x62)");
}

#[test]
fn floats_keep_their_ranges_and_either_zero() {
    let job = shape(1, 1, 4).glsl(
        "layout(binding = 1) buffer Floats { float f[]; };",
        "float x = float(n[1]), unset; f[0] = x / 3.0; f[1] = x - 1.0; f[2] = x * 1.5; f[3] = unset;",
    );
    assert_drivers_agree(&job);
    let expected = last_output(judged(&job));
    let wrong = |values: [f32; 4]| {
        let bytes: Vec<u8> = values.into_iter().flat_map(f32::to_le_bytes).collect();
        expected.mismatches(&bytes).map(|each| each.offset / 4).collect::<Vec<_>>()
    };
    assert!(wrong([(1.0_f32 / 3.0).next_up(), -0.0, 1.5, f32::NAN]).is_empty());
    assert_eq!(wrong([0.3334, 1e-3, 1.5_f32.next_up(), 0.0]), [0, 1, 2]);
    assert_eq!(expected.coverage(), Coverage { written: 16, compared: 12 });
}

#[test]
fn variants_that_change_meaning_or_lose_it_are_told() {
    let of = |value| {
        let main = format!("int unset; mediump int big = n[1] << 20; o[0] = 1; o[1] = {value};");
        last_output(judged(&shape(1, 1, 2).glsl("", &main)))
    };
    let [five, low, high, free] = ["5", "big > 0 ? 4 : 6", "big > 0 ? 7 : 9", "unset"].map(of);
    assert_eq!(five.conflicts_with(&low), None);
    assert_eq!(five.conflicts_with(&high), Some(4));
    assert_eq!(high.conflicts_with(&low), Some(4));
    assert_eq!(free.conflicts_with(&five), None);
    assert_eq!(low.pinned_but_free_in(&free), Some(4));
    assert_eq!(free.pinned_but_free_in(&low), None);
}

#[test]
fn a_trace_follows_ids_and_one_invocation() {
    let job = shape(2, 1, 2).glsl("", "o[id] = n[6] * 7 + id;");
    let id = InvocationId::Compute { workgroup: [0; 3], local: [1, 0, 0] };
    let request = TraceRequest { shader: 0, invocation: Some(Invocation { command: 0, id }) };
    let options = Options { trace: Some(request), ..Options::default() };
    let trace = judge_with(&job, 8, &options).unwrap().trace;
    let constants = trace.ids.iter().filter(|seen| seen.constant).map(|seen| seen.first[0]);
    assert_eq!(constants.collect::<Vec<_>>(), [6, 42].map(Allowed::Exact));
    let (sum, last) = (trace.ids.last().unwrap(), trace.sequence.last().unwrap());
    assert_eq!((sum.first[0], sum.constant), (Allowed::Exact(42), false));
    assert_eq!(*last, (sum.id, vec![Allowed::Exact(43)]));
    assert!(judged(&job).trace.ids.is_empty());
}

#[test]
fn as_a_device_it_gives_one_real_result_or_none() {
    let mut job = shape(2, 1, 4)
        .glsl("", "int unset; o[1 + id] = atomicAdd(o[0], 1); if (id == 0) o[3] = unset;");
    let outputs = Reference::new(4).run(&job).unwrap();
    assert_eq!(outputs[0][1][..12], [101, 0, 0, 0, 99, 0, 0, 0, 100, 0, 0, 0]);
    let (values, tolerances) = (vec![Number::Int(1)], Vec::new());
    let check = Check::Values { offset: 12, comparator: Comparator::Eq, values, tolerances };
    job.commands.push(Command::Expect(Expectation { line: 7, buffer: 1, check }));
    let refused = Reference::new(4).run(&job);
    assert!(matches!(refused, Err(NoSample::Open(7))));
}
