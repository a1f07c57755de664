//! Subgroup operations, at every size.

use spvfuzz_reference::Options;

use super::support::*;

/// An expression, and its value given the lane `l` and the size `s`. `v` is `l + 1`.
type Case = (&'static str, fn(i32, i32) -> Option<i32>);

const CASES: &[Case] = &[
    ("subgroupAdd(v)", |_, s| Some(s * (s + 1) / 2)),
    ("subgroupInclusiveAdd(v)", |l, _| Some((l + 1) * (l + 2) / 2)),
    ("subgroupExclusiveMax(-v)", |l, _| Some(if l == 0 { i32::MIN } else { -1 })),
    ("subgroupAdd(float(v))", |_, s| Some(s * (s + 1) / 2)),
    ("subgroupOr(ivec2(0, v - 1)).y", |_, s| Some(s - 1)),
    ("subgroupElect()", |l, _| Some((l == 0).into())),
    ("subgroupAny(v == 3)", |_, s| Some((s >= 3).into())),
    ("subgroupAllEqual(v / 5)", |_, s| Some((s < 5).into())),
    ("subgroupBroadcastFirst(v)", |_, _| Some(1)),
    ("subgroupBroadcast(v, 1)", |_, s| (s > 1).then_some(2)),
    ("subgroupShuffle(v, gl_SubgroupSize - v)", |l, s| Some(s - l)),
    ("subgroupShuffleXor(v, 1)", |l, s| (s > 1).then_some((l ^ 1) + 1)),
    ("subgroupShuffleUp(v, 2)", |l, _| (l >= 2).then_some(l - 1)),
    ("subgroupShuffleDown(v, 1)", |l, s| (l + 1 < s).then_some(l + 2)),
    ("subgroupQuadSwapDiagonal(v)", |l, s| (s >= 4).then_some((l ^ 3) + 1)),
    ("subgroupQuadBroadcast(v, 2)", |l, s| (s >= 4).then_some(l / 4 * 4 + 3)),
    ("subgroupBallotExclusiveBitCount(subgroupBallot(v % 2 == 0))", |l, _| Some(l / 2)),
    ("subgroupBallotFindMSB(gl_SubgroupLtMask)", |l, _| (l > 0).then_some(l - 1)),
    ("subgroupBallotFindLSB(gl_SubgroupGeMask)", |l, _| Some(l)),
    ("subgroupInverseBallot(uvec4(2, 0, 1, 0))", |l, _| Some((l == 1 || l == 64).into())),
    ("gl_NumSubgroups * gl_SubgroupSize", |_, _| Some(128)),
];

fn word(value: Option<i32>) -> String {
    value.map_or("?".to_owned(), |value| value.to_string())
}

#[test]
fn each_operation_at_each_size() {
    let stores =
        CASES.iter().enumerate().map(|(n, (text, _))| format!("o[{n} * 128 + id] = int({text});"));
    let main = format!("int v = n[gl_SubgroupInvocationID + 1]; {}", stores.collect::<String>());
    let job = shape(128, 1, 128 * CASES.len()).glsl("", &main);
    for size in (0..8).map(|power| 1 << power) {
        let found =
            outline(&last_output(judge_with(&job, size as u32, &Options::default()).unwrap()));
        let found: Vec<&str> = found.split(' ').collect();
        for ((text, rule), found) in CASES.iter().zip(found.chunks(128)) {
            let wanted: Vec<_> = (0..128).map(|id| word(rule(id % size, size))).collect();
            assert_eq!(found, wanted, "{text} at size {size}");
        }
    }
    assert_drivers_agree(&job);
}

#[test]
fn a_cluster_must_fit() {
    let job = shape(8, 1, 8).glsl("", "o[id] = subgroupClusteredAdd(id, 4);");
    assert_outline(&job, "6 6 6 6 22 22 22 22");
    assert!(judge_with(&job, 2, &Options::default()).is_err());
}

#[test]
fn divergence_frees_a_result_unless_subgroups_are_fixed() {
    let job = shape(4, 1, 8)
        .glsl("", "if (id > 0) o[id] = subgroupAdd(id); o[4 + id] = subgroupAdd(id);");
    assert_gives(&job, "99 ? ? ? 6 6 6 6");
    let fixed = Options { fixed_subgroups: true, ..Options::default() };
    assert_eq!(outline(&last_output(judge_with(&job, 8, &fixed).unwrap())), "99 6 6 6 6 6 6 6");
}

#[test]
fn short_rows_leave_open_who_shares_a_subgroup() {
    let job = shape(2, 1, 8).glsl(
        "layout(local_size_y = 2) in;",
        "uint i = gl_LocalInvocationIndex;
         o[i] = subgroupAdd(1); o[4 + i] = int(gl_SubgroupInvocationID);",
    );
    assert_gives(&job, "? ? ? ? 0..7 0..7 0..7 0..7");
}
