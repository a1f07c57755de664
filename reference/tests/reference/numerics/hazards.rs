//! The ways in which floats differ within one driver, through the whole judge.

use spvfuzz_job::tools::compile_glsl;
use spvfuzz_job::{Job, Stage};
use spvfuzz_reference::{Options, judge};

use super::batch::{compute_job, devices};

/// Statements that set `r` from the inputs `a`, `b` and `c`.
struct Hazard {
    inputs: [f32; 3],
    original: &'static str,
    /// What a compiler may make of it.
    legal: &'static [&'static str],
    /// What it may not.
    wrong: &'static str,
}

fn job(statements: &str, inputs: [f32; 3]) -> Job {
    let text = format!(
        "#version 450
        layout(binding = 0) buffer Data {{ float v[]; }};
        void main() {{ float a = v[0], b = v[1], c = v[2], r; {statements} v[3] = r; }}"
    );
    let words = compile_glsl(&text, Stage::Compute, None).expect("it compiles");
    compute_job(
        &words,
        vec![inputs.iter().chain(&[0.0]).flat_map(|x| x.to_le_bytes()).collect()],
        1,
    )
}

impl Hazard {
    fn check(self) {
        let original = job(self.original, self.inputs);
        let rewrites = [self.original].into_iter().chain(self.legal.iter().copied());
        let jobs: Vec<_> = (rewrites.map(|text| (text, false)).chain([(self.wrong, true)]))
            .map(|(text, is_wrong)| (text, job(text, self.inputs), is_wrong))
            .collect();
        for mut device in devices() {
            let judgement = judge(&original, 0, device.info(), &Options::default());
            let expected = judgement.expect("a judgement").outputs.remove(0);
            for (text, job, is_wrong) in &jobs {
                let outputs = device.run(job).expect("it runs").remove(0);
                let alarm = expected.mismatches(&outputs[0]).next();
                let driver = &device.info().driver;
                assert_eq!(alarm.is_some(), *is_wrong, "`{text}` on {driver}: {alarm:?}");
            }
        }
    }
}

#[test]
fn a_sum_changes_when_its_terms_become_constants() {
    Hazard {
        inputs: [0.1, 7.3, -6.9],
        original: "r = (a + b) + c;",
        legal: &["r = (a + 7.3) + -6.9;", "r = (a + c) + b;"],
        wrong: "r = (a + b) + c + 1e-5;",
    }
    .check();
}

#[test]
fn cancellation_is_remembered_through_a_variable() {
    Hazard {
        inputs: [1e8, 1e8, 1.0],
        original: "float d[2]; d[1] = a - b; r = d[1] + c;",
        legal: &["precise float s = a + c; precise float t = s - b; r = t;"],
        wrong: "r = 100.0;",
    }
    .check();
}

#[test]
fn no_contraction_forbids_regrouping() {
    Hazard {
        inputs: [1e8, -1e8, 1.0],
        original: "precise float s = (a + b) + c; r = s;",
        legal: &["float k = -1e8; precise float s = (a + k) + 1.0; r = s;"],
        wrong: "precise float s = a + (b + c); r = s;",
    }
    .check();
}

#[test]
fn a_common_factor_may_be_taken_out() {
    Hazard {
        inputs: [0.7, 1000.1, -1000.0],
        original: "r = a * b + a * c;",
        legal: &["r = a * (b + c);", "r = fma(a, b, a * c);"],
        wrong: "r = a * (b + c) * 1.02;",
    }
    .check();
}

#[test]
fn fma_may_be_fused_or_not() {
    Hazard {
        inputs: [4097.0, 4097.0, -16785408.0],
        original: "r = fma(a, b, c);",
        legal: &["r = 1.0;", "r = 0.0;"],
        wrong: "r = 20.0;",
    }
    .check();
}

#[test]
fn a_folded_power_differs_from_a_computed_one() {
    Hazard {
        inputs: [1.7, 5.3, 0.0],
        original: "r = pow(a, b);",
        legal: &["float x = 1.7, y = 5.3; r = pow(x, y);"],
        wrong: "r = pow(a, b) * 1.00002;",
    }
    .check();
}

#[test]
fn a_folded_sine_differs_from_a_computed_one() {
    Hazard {
        inputs: [2.9, 0.0, 0.0],
        original: "r = sin(a);",
        legal: &["float x = 2.9; r = sin(x);"],
        wrong: "r = sin(a) + 0.001;",
    }
    .check();
}

#[test]
fn a_computed_zero_has_either_sign() {
    Hazard {
        inputs: [-0.0, 0.0, 0.0],
        original: "r = a + b;",
        legal: &["r = a + 0.0;", "r = a;"],
        wrong: "r = 2e-38;",
    }
    .check();
}

#[test]
fn an_infinity_frees_only_what_it_reaches() {
    Hazard {
        inputs: [f32::INFINITY, 0.0, 5.0],
        original: "v[0] = a * b; r = c * b;",
        legal: &["v[0] = a * 0.0; r = c * 0.0;", "v[0] = 0.0; r = 0.0;"],
        wrong: "v[0] = a * b; r = a * b;",
    }
    .check();
}

#[test]
fn a_denormal_may_be_flushed() {
    Hazard {
        inputs: [1e-40, 1e30, 0.0],
        original: "r = a * b;",
        legal: &["float x = 1e-40; r = x * b;", "r = 0.0;", "r = 0.99999e-10;"],
        wrong: "r = 1.1e-10;",
    }
    .check();
}

#[test]
fn a_lit_colour_is_pinned_to_a_level() {
    macro_rules! lighting {
        ($last:literal) => {
            concat!(
                "vec3 n = normalize(vec3(a, b, c)), l = normalize(vec3(0.3, 0.9, 1.4) - vec3(a, b, 0));
                vec3 h = normalize(l + vec3(0, 0, 1));
                float shine = pow(max(dot(n, h), 0.0), 32.0), fog = smoothstep(0.0, 4.0, length(n + l));
                r = 0.05 + 0.6 * max(dot(n, l), 0.0) + 0.3 * shine;
                r = pow(mix(r, 0.5, fog), 1.0 / 2.2);",
                $last
            )
        };
    }
    Hazard {
        inputs: [0.1, 0.2, 0.9],
        original: lighting!(""),
        legal: &[],
        wrong: lighting!("r += 0.05 / 255.0;"),
    }
    .check();
}

#[test]
fn the_rounding_of_a_conversion_outlasts_a_difference() {
    Hazard {
        inputs: [16_777_216.0, 1.0, 0.0],
        original: "r = float(int(a) + int(b)) - a;",
        legal: &["r = b;", "r = c;"],
        wrong: "r = a;",
    }
    .check();
}

#[test]
fn an_angle_may_be_regrouped_with_its_sum() {
    Hazard {
        inputs: [1.0, 0.5, 1.570_796_4],
        original: "r = b + acos(a);",
        legal: &["precise float sum = b + c; precise float rest = sum - c; r = rest;"],
        wrong: "r = b + 0.01;",
    }
    .check();
}

#[test]
fn a_rounding_that_changes_nothing_may_be_dropped_and_its_operand_regrouped() {
    Hazard {
        inputs: [2.0, 1.0, 1.000_000_1],
        original: "r = floor(step(a, b)) + c;",
        legal: &["precise float sum = 1.0 + c; precise float rest = sum - float(b < a); r = rest;"],
        wrong: "r = c * 1.001;",
    }
    .check();
}
