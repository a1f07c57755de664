//! A mismatch rests on an assumption only if the assumption reaches the wrong output.

use spvfuzz_job::{Job, Outputs};
use spvfuzz_reference::Assumption::{self, *};
use spvfuzz_reference::{Options, Reference, assumption_behind, forbid_regrouping};

use super::fragments::quad;
use super::support::*;

/// What a mismatch rests on when one word of one output is `wrong` and the rest are right.
#[track_caller]
pub fn blamed_in(job: &Job, output: usize, word: usize, wrong: i32) -> Option<Assumption> {
    let judgement = judged(job);
    let mut samples = Vec::from_iter(judgement.outputs.iter().map(|it| it.sample()));
    samples[output][word * 4..][..4].copy_from_slice(&wrong.to_le_bytes());
    assert_eq!(judgement.outputs[output].mismatches(&samples[output]).count(), 1);
    let outputs: Outputs = samples.into_iter().map(Into::into).collect();
    let device = Reference::new(8);
    assumption_behind(job, 0, device.info(), &Options::default(), &judgement, Some(&outputs))
}

/// The same for the last output.
#[track_caller]
pub fn blamed(job: &Job, word: usize, wrong: i32) -> Option<Assumption> {
    blamed_in(job, job.observations().len() - 1, word, wrong)
}

#[test]
fn an_assumption_reaches_outputs_by_data_and_by_control_and_no_others() {
    let job = shape(1, 1, 4).glsl(
        "shared float kept;",
        "kept = intBitsToFloat(n[0] | 0x7f800000); int bits = floatBitsToInt(kept);
         o[0] = bits; o[1] = 1; if (bits > 0) o[1] = 2; o[2] = n[7] + 1; o[3] = bits & 15;",
    );
    assert_eq!(blamed(&job, 0, 5), Some(FloatBits));
    assert_eq!(blamed(&job, 1, 1), Some(FloatBits));
    assert_eq!(blamed(&job, 1, 3), None);
    assert_eq!(blamed(&job, 2, 9), None);
    assert_eq!([15, 16].map(|wrong| blamed(&job, 3, wrong)), [Some(FloatBits), None]);
}

#[test]
fn a_counter_that_hands_out_slots_reaches_only_the_slots() {
    let job = shape(4, 1, 7).glsl(
        "",
        "int slot = atomicAdd(o[0], 1) - 99; o[1 + slot] = id; if (id == 0) o[5] = n[3];",
    );
    assert_eq!(blamed(&job, 2, 1000), Some(Tickets));
    assert_eq!([0, 5, 6].map(|word| blamed(&job, word, 1000)), [None; 3]);
}

#[test]
fn a_fragment_may_be_shaded_again_but_is_shaded_at_least_once() {
    let job = quad("atomicAdd(count, 1); o = x;");
    let counts = job.observations().iter().position(|it| job.buffers[it.buffer].name == "counts");
    let counts = counts.expect("an observation");
    let blames = [0, 3, 5, 8].map(|wrong| blamed_in(&job, counts, 0, wrong));
    assert_eq!(blames, [None, None, Some(ShadedOnce), Some(ShadedOnce)]);
    assert_eq!(blamed_in(&job, 1 - counts, 1, 7), None);

    let job = quad("if (x + y == 0) count += 1; o = x;");
    assert_eq!(blamed_in(&job, counts, 0, 2), Some(ShadedOnce));
    assert_eq!(blamed_in(&job, 1 - counts, 1, 7), None);
}

#[test]
fn a_derivative_that_only_some_quads_take_does_not_reach_those_that_all_take() {
    let job = script(
        "SHADER vertex corners GLSL
#version 450
void main() { gl_Position = vec4(gl_VertexIndex % 2 * 8 - 2, gl_VertexIndex / 2 * 8 - 2, 0, 1); }
END
SHADER fragment test GLSL
#version 450
layout(location = 0) out ivec2 o;
void main() {
  float x = floor(gl_FragCoord.x);
  o = ivec2(dFdxFine(x * 3.0), 0);
  if (x < 2.0) o.y = int(dFdxFine(x * 5.0));
}
END
BUFFER picture DATA_TYPE R32G32_SINT SIZE 8 FILL 0
PIPELINE graphics pipeline
  ATTACH corners
  ATTACH test
  FRAMEBUFFER_SIZE 4 2
  BIND BUFFER picture AS color LOCATION 0
END
RUN pipeline DRAW_ARRAY AS TRIANGLE_LIST START_IDX 0 COUNT 3
",
    );
    assert_eq!([0, 1].map(|word| blamed(&job, word, 77)), [None, Some(QuadDerivatives)]);
}

#[test]
fn doubles_are_promised_only_single_precision() {
    let job = shape(1, 1, 3).glsl(
        "",
        "double big = double(n[1] << 24), one = double(n[1]);
         o[0] = int(big + one); o[1] = int(one + one); o[2] = int(double(n[1] << 24 | 1));",
    );
    assert_eq!([0, 2].map(|word| blamed(&job, word, 1 << 24)), [Some(DoublePrecision); 2]);
    assert_eq!([blamed(&job, 0, 5), blamed(&job, 1, 3)], [None; 2]);
}

#[test]
fn a_determinant_is_promised_no_precision_and_reaches_only_what_uses_it() {
    let job = shape(1, 1, 3).glsl(
        "",
        "mat2 m = mat2(n[1], n[2], n[3], n[4]); float d = determinant(m);
         o[0] = int(d); if (d < 0.0) o[1] = floatBitsToInt(inverse(m)[0][0]); o[2] = int(m[1][1] * 2.0);",
    );
    assert_eq!([0, 1].map(|word| blamed(&job, word, 77)), [Some(DeterminantPrecision); 2]);
    assert_eq!(blamed(&job, 2, 77), None);
}

#[test]
fn a_product_of_any_length_may_be_regrouped_unless_that_is_forbidden() {
    for (ty, start, factors) in [("float16_t", 15, 14), ("float", 100, 70), ("float", 120, 100)] {
        let job = shape(1, 1, 2).glsl(
            "",
            &format!(
                "{ty} x = {ty}(intBitsToFloat(n[{start}] + 127 << 23));
                 for (int i = 0; i < {factors}; i++) x *= {ty}(0.25);
                 o[0] = floatBitsToInt(float(x)); o[1] = int(float(n[3]) * 1.5 * 4.0);"
            ),
        );
        assert_eq!(blamed(&job, 0, 0), Some(LimitedRegrouping), "{ty}");
        assert_eq!([blamed(&job, 0, 0x7e00_0000), blamed(&job, 1, 17)], [None; 2], "{ty}");
        let precise = forbid_regrouping(&job).expect("it has float arithmetic");
        spvfuzz_job::tools::validate(&precise.shaders[0].words).expect("it is valid");
        assert_eq!(blamed(&precise, 0, 0), None, "{ty}");
        assert!(forbid_regrouping(&precise).is_none());
    }
}

#[test]
fn a_sum_of_any_length_may_be_regrouped() {
    // The two large terms cancel at the start, but a compiler may add the second one last.
    let job = shape(1, 1, 1).glsl(
        "",
        "float big = float(n[1] << 30), sum = big - float(n[2] << 29);
         for (int i = 0; i < 3000; i++) sum += 0.3;
         o[0] = floatBitsToInt(sum);",
    );
    let beyond = 350_000f32.to_bits() as i32;
    assert_eq!(blamed(&job, 0, beyond), Some(LimitedRegrouping));
    assert_eq!(blamed(&forbid_regrouping(&job).expect("it has sums"), 0, beyond), None);
}

#[test]
fn a_crash_rests_on_an_assumption_only_if_the_job_needs_it_to_be_defined() {
    let blamed = |index: &str| {
        let main = format!(
            "int bits = floatBitsToInt(intBitsToFloat(n[0] | 0x7f800000)); o[{index}] = bits;"
        );
        let (job, device) = (shape(1, 1, 2).glsl("", &main), Reference::new(8));
        assumption_behind(&job, 0, device.info(), &Options::default(), &judged(&job), None)
    };
    assert_eq!(["0", "bits - 0x7f800000"].map(blamed), [None, Some(FloatBits)]);
}
