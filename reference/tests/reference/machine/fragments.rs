//! Derivatives, quads, discard, demote and helper invocations, on one quad.

use spvfuzz_job::Job;
use spvfuzz_reference::{Options, Refusal};

use super::support::*;

/// Shades a 2 by 2 picture of integers that starts as 99s. `x` and `y` are the pixel, and `v` is
/// 1, 2, 4 and 8 from pixel to pixel.
pub fn quad(main: &str) -> Job {
    script(&format!(
        "SHADER vertex corners GLSL
#version 450
void main() {{ gl_Position = vec4(gl_VertexIndex % 2 * 8 - 2, gl_VertexIndex / 2 * 8 - 2, 0, 1); }}
END
SHADER fragment test GLSL TARGET_ENV spv1.3
#version 450
#extension GL_EXT_demote_to_helper_invocation : enable
#extension GL_KHR_shader_subgroup_quad : enable
#extension GL_KHR_shader_subgroup_arithmetic : enable
layout(binding = 0) buffer Counts {{ int count; }};
layout(location = 0) out int o;
void main() {{
  int x = int(gl_FragCoord.x), y = int(gl_FragCoord.y); float v = float(1 << x + 2 * y);
  {main}
}}
END
BUFFER counts DATA_TYPE int32 DATA 0 END
BUFFER picture DATA_TYPE R32_SINT DATA 99 99 99 99 END
PIPELINE graphics pipeline
  ATTACH corners
  ATTACH test
  FRAMEBUFFER_SIZE 2 2
  BIND BUFFER counts AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER picture AS color LOCATION 0
END
RUN pipeline DRAW_ARRAY AS TRIANGLE_LIST START_IDX 0 COUNT 3
"
    ))
}

#[test]
fn a_fine_derivative_is_exact_and_a_coarse_one_may_take_either_row() {
    assert_gives(&quad("o = int(dFdxFine(v)) * 10 + int(dFdyFine(v));"), "13 16 43 46");
    assert_gives(&quad("o = int(fwidth(v) + 0.5);"), "4..10 4..10 4..10 4..10");
}

#[test]
fn a_derivative_in_divergent_flow_or_after_a_discard_is_undefined() {
    for main in [
        "o = 0; if (y == 0) o = int(dFdxFine(v));",
        "if (x + y == 2) discard; o = int(dFdxFine(v));",
        "switch (x) { case 0: case 1: o = int(dFdxFine(v)); }",
    ] {
        assert_undefined(&quad(main), &["derivative"]);
    }
}

#[test]
fn a_demoted_fragment_still_helps_but_writes_nothing() {
    let job = quad(
        "if (x == 1) demote; atomicAdd(count, 1);
         o = int(dFdxFine(v)) + int(dFdxFine(float(helperInvocationEXT()))) * 10;",
    );
    assert_outline(&job, "11 99 14 99");
    assert_eq!(outline(&judged(&job).outputs[0]), "2");
}

#[test]
fn an_uncertain_discard_leaves_either_pixel() {
    let tie = "sin(v * 0.25) < 0.479425538";
    assert_gives(&quad(&format!("if ({tie}) discard; o = 90;")), "99 90..99 90 90");
}

#[test]
fn a_quad_is_known_and_a_subgroup_is_not() {
    assert_gives(&quad("o = int(subgroupQuadSwapVertical(v));"), "4 8 1 2");
    assert_gives(&quad("o = subgroupAdd(1);"), "? ? ? ?");
}

#[test]
fn fragments_race() {
    assert_undefined(&quad("count = x; o = 0;"), &["race", "fragment (0, 0)", "fragment (1, 0)"]);
}

#[test]
fn a_discard_guards_no_index_and_ends_no_loop() {
    let options = Options { max_steps: 100_000, fixed_subgroups: true, ..Options::default() };
    let refusal = |main| judge_with(&quad(main), 8, &options).err();
    let index = refusal("int a[1] = int[](5); if (x > 0) discard; o = a[x];");
    assert!(matches!(index, Some(Refusal::MaybeUndefined(_))), "{index:?}");
    for main in [
        "for (o = x; o != 8; o += 2) if (o == 3) discard;",
        "o = 0; while (x == 1) discard;",
        // After the discard, the invocation may be left out of the vote.
        "if (x == 1) discard; o = 0; while (subgroupOr(0) != 0) o++;",
    ] {
        assert!(matches!(refusal(main), Some(Refusal::MayNotEnd(_))), "{main}");
    }
}

#[test]
fn a_discard_that_is_safe_either_way_is_judged_and_writes_nothing_after_it() {
    let job = quad("int a[2] = int[](5, 6); if (y > 0) discard; atomicAdd(count, 1); o = a[x];");
    assert_outline(&job, "5 6 99 99");
    assert_eq!(outline(&judged(&job).outputs[0]), "2");
    assert!(judged(&job).reaches_kill);
    assert!(!judged(&quad("if (y > 5) discard; o = 1;")).reaches_kill);
}
