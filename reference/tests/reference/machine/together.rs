//! Where invocations are sure to be together, and indices that they have to agree on.

use spvfuzz_job::Job;
use spvfuzz_reference::Options;

use super::support::*;

const HELPERS: &str = "int apart(int id) { if (id == 1) return 1; return 2; }
    int alike(int id) { int x = 2; if (id == 1) x = 1; return x; }";

/// Each has a place `@` that all invocations reach, and says whether they are together there.
const PLACES: [(&str, bool); 10] = [
    ("if (id == 1) o[4] = 1; @", true),
    ("for (int i = 0; i < id; i++) if (i == 1) continue; @", true),
    ("alike(id); @", true),
    ("if (n[1] > 0) apart(id); @", true),
    ("switch (n[1]) { case 0: case 1: @ }", true),
    ("apart(id); @", false),
    ("apart(id); if (id == 1) o[4] = 1; @", false),
    ("switch (id & 1) { case 0: case 1: @ }", false),
    ("switch (id & 1) { case 0: o[4 + id] = 1; case 1: @ }", false),
    ("for (int i = 0; i < 2; i++) { @ if (id == 1) continue; o[4 + id] = 1; }", false),
];

#[test]
fn only_the_merge_block_of_a_uniform_construct_brings_invocations_together() {
    for (main, is_together) in PLACES {
        let with = |code| shape(4, 1, 8).glsl(HELPERS, &main.replace('@', code));
        let sums = outline(&last_output(judged(&with("o[id] = subgroupAdd(id);"))));
        assert!(
            sums.starts_with(if is_together { "6 6 6 6" } else { "? ? ? ?" }),
            "{main}: {sums}"
        );
        match is_together {
            true => drop(judged(&with("barrier();"))),
            false => assert_undefined(&with("barrier();"), &["need not reconverge"]),
        }
    }
}

#[test]
fn a_subgroup_that_never_parts_stays_together() {
    let job = shape(4, 1, 4).glsl(HELPERS, "apart(id); o[id] = subgroupAdd(id);");
    let judgement = judge_with(&job, 2, &Options::default()).unwrap();
    assert_eq!(outline(&last_output(judgement)), "? ? 5 5");
}

#[test]
fn the_layout_of_subgroups_can_be_left_open() {
    let job = shape(4, 1, 4).glsl("", "o[id] = subgroupInclusiveAdd(1);");
    assert_outline(&job, "1 2 3 4");
    let open = Options { any_subgroup_layout: true, ..Options::default() };
    assert_eq!(outline(&last_output(judge_with(&job, 8, &open).unwrap())), "? ? ? ?");
}

/// Two draws of two quads, in which `x` is the quad and `at(i)` reads push constants.
fn draws(main: &str) -> Job {
    script(&format!(
        "SHADER vertex corners PASSTHROUGH
SHADER fragment test GLSL
#version 450
layout(push_constant) uniform Table {{ float table[4]; }};
layout(location = 0) out float o;
float at(int i) {{ return table[i]; }}
void main() {{ int x = int(gl_FragCoord.x) / 2; o = 0; {main} }}
END
BUFFER table DATA_TYPE float DATA 1.0 2.0 3.0 4.0 END
BUFFER picture FORMAT R32_SFLOAT
PIPELINE graphics pipeline
  ATTACH corners
  ATTACH test
  FRAMEBUFFER_SIZE 8 2
  BIND BUFFER table AS push_constant
  BIND BUFFER picture AS color LOCATION 0
END
RUN pipeline DRAW_RECT POS 0 0 SIZE 4 2
RUN pipeline DRAW_RECT POS 4 0 SIZE 4 2
"
    ))
}

#[test]
fn an_index_is_uniform_over_a_draw_for_each_iteration_and_each_call() {
    judged(&draws("o = at(x / 2);"));
    judged(&draws("for (int i = 0; i < 4; i++) if (i >= x) o += at(i);"));
    judged(&draws("o = x % 2 == 0 ? at(0) : at(1);"));
    assert_undefined(&draws("o = at(x);"), &["push constants"]);
    assert_undefined(&draws("for (int i = x; i < 4; i++) o += at(i);"), &["push constants"]);
}
