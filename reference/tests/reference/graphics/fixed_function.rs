//! Depth, stencil, blending and multisampling.

use spvfuzz_job::synth::read_samples_back;
use spvfuzz_reference::{Options, Refusal};

use super::support::*;

const DEPTH: &str = "BIND BUFFER depth AS depth_stencil\nDEPTH\nTEST on\nWRITE on";
const SLOPE: &str = "layout(location = 0) out vec4 color;
    void main() { color = gl_FragCoord; gl_FragDepth = (gl_FragCoord.x + 0.25) / 16; }";

/// The value that the verdict pins each texel of a 32-bit buffer to, in its first channel.
fn firsts(job: &spvfuzz_job::Job, name: &str, stride: usize) -> Vec<f32> {
    let bytes = verdict(job, name).sample();
    bytes
        .chunks(stride)
        .map(|texel| f32::from_le_bytes(*texel.first_chunk().expect("it is a float")))
        .collect()
}

#[test]
fn a_written_depth_is_tested_and_stored() {
    for format in ["D16_UNORM", "D32_SFLOAT"] {
        for (op, passing) in [("less", 0..8), ("greater_or_equal", 8..16), ("never", 0..0)] {
            let job = Scene {
                fragment: SLOPE,
                resources: &format!("BUFFER depth FORMAT {format}"),
                bindings: &format!("{DEPTH}\nCOMPARE_OP {op}\nEND"),
                commands: "CLEAR_DEPTH p 0.5\nCLEAR p\nRUN p DRAW_RECT POS 0 0 SIZE 16 16",
                ..Scene::default()
            }
            .job();
            hold_as(op, &job, 0.01, 1.0);
            let drawn = |x| if passing.contains(&x) { x as f32 + 0.5 } else { 0.0 };
            assert_eq!(firsts(&job, "out", 16)[..16], Vec::from_iter((0..16).map(drawn)), "{op}");
            let depth = verdict(&job, "depth");
            assert_eq!(depth.coverage().compared, depth.coverage().written);
        }
    }
}

#[test]
fn a_depth_outside_the_viewports_range_is_free_unless_it_is_clamped() {
    let compared = |clamp: &str| {
        let job = Scene {
            fragment: "void main() { gl_FragDepth = 1.5; }",
            resources: "BUFFER depth FORMAT D32_SFLOAT",
            bindings: &format!("{DEPTH}\nCLAMP {clamp}\nEND"),
            ..Scene::default()
        };
        let depth = verdict(&job.job(), "depth");
        (depth.coverage().compared, depth.sample()[..4] == 1.0_f32.to_le_bytes())
    };
    assert_eq!((compared("off").0, compared("on")), (0, (1024, true)));
}

#[test]
fn early_tests_keep_failing_fragments_from_storing_and_ignore_a_discard() {
    for (mode, stored, depth) in
        [("", [1.0, 1.0], 0.5), ("layout(early_fragment_tests) in;", [1.0, 0.0], 0.25)]
    {
        let job = Scene {
            vertex: "layout(location = 0) in vec4 p; void main() { gl_Position = vec4(p.xy, 0.25, 1); }",
            fragment: &format!(
                "{mode} layout(binding = 0) buffer B {{ float seen[]; }};
                 void main() {{ seen[int(gl_FragCoord.x)] = 1; discard; }}"
            ),
            size: [2, 1],
            resources: "IMAGE depth FORMAT D32_SFLOAT DIM_2D WIDTH 2 HEIGHT 1 DATA 0.5 0.125 END
                BUFFER seen DATA_TYPE float SIZE 2 FILL 0",
            bindings: &format!("BIND BUFFER seen AS storage DESCRIPTOR_SET 0 BINDING 0\n{DEPTH}\nCOMPARE_OP less\nEND"),
            commands: "RUN p DRAW_RECT POS 0 0 SIZE 2 1",
            ..Scene::default()
        }
        .job();
        drivers().for_each(|mut driver| _ = agree(&mut driver, mode, &job));
        assert_eq!(firsts(&job, "seen", 4), stored);
        assert!((firsts(&job, "depth", 4)[0] - depth).abs() < 1e-4);
    }
}

#[test]
fn each_stencil_operation_gives_its_value() {
    let ops = [("keep", 255), ("zero", 0xf0), ("replace", 0xf6), ("increment_and_clamp", 255)];
    let more = [("decrement_and_clamp", 254), ("invert", 0xf0), ("increment_and_wrap", 0xf0)];
    for (op, value) in ops.into_iter().chain(more) {
        let job = Scene {
            fragment: SLOPE,
            resources: "BUFFER depth FORMAT D32_SFLOAT_S8_UINT",
            bindings: &format!(
                "{DEPTH}\nCOMPARE_OP less\nEND\nSTENCIL front_and_back\nTEST on\nCOMPARE_OP less
                 COMPARE_MASK 127\nWRITE_MASK 15\nREFERENCE 6\nPASS_OP {op}\nDEPTH_FAIL_OP decrement_and_wrap\nEND"
            ),
            commands: "CLEAR_DEPTH p 0.5\nCLEAR_STENCIL p 255\nCLEAR p\nRUN p DRAW_RECT POS 0 0 SIZE 16 16",
            ..Scene::default()
        }
        .job();
        hold_as(op, &job, 0.01, 1.0);
        assert_eq!(verdict(&job, "depth_stencil").sample()[7..9], [value, 254], "{op}");
    }
}

#[test]
fn blending_is_bounded_by_the_precision_of_the_attachment() {
    let fragment =
        "layout(location = 0) out vec4 color; void main() { color = gl_FragCoord.xyyx / 16; }";
    let settings = [
        ("src_alpha", "one_minus_src_alpha", "add"),
        ("dst_color", "one_minus_dst_alpha", "subtract"),
        ("src_alpha_saturate", "one", "reverse_subtract"),
        ("zero", "zero", "max"),
    ];
    for (source, destination, op) in settings {
        let job = Scene {
            fragment,
            format: "R8G8B8A8_UNORM",
            bindings: &format!(
                "BLEND\nSRC_COLOR_FACTOR {source}\nDST_COLOR_FACTOR {destination}\nCOLOR_OP {op}\nEND"
            ),
            commands: "CLEAR_COLOR p 200 120 60 100\nCLEAR p\nRUN p DRAW_RECT POS 0 0 SIZE 16 16",
            ..Scene::default()
        };
        hold_as(source, &job.job(), 16.0, 1.0);
    }
}

#[test]
fn each_sample_has_its_own_place_inputs_and_mask() {
    let mut job = Scene {
        fragment: "layout(location = 0) out vec4 color;
            void main() {
                color = vec4(gl_FragCoord.x, gl_SamplePosition.y, gl_SampleID, gl_SampleMaskIn[0]);
                gl_SampleMask[0] = ~4;
            }",
        format: &format!("{FLOATS} SAMPLES 4"),
        ..Scene::default()
    }
    .job();
    read_samples_back(&mut job);
    drivers().for_each(|mut driver| _ = agree(&mut driver, "the samples", &job));
    let expected =
        [[0.375, 0.125, 0.0, 1.0], [0.875, 0.375, 1.0, 2.0], [0.0; 4], [0.625, 0.875, 3.0, 8.0]];
    assert_eq!(firsts(&job, "samples", 4)[..16], expected.concat());
    let coverage = verdict(&job, "samples").coverage();
    assert_eq!(coverage.compared, coverage.written);
}

#[test]
fn a_resolve_lies_between_its_samples() {
    let job = Scene {
        fragment: "layout(location = 0) out vec4 color; void main() { color = vec4(0.25 + gl_SampleID / 64.0); }",
        format: "R8G8B8A8_UNORM",
        resources: "BUFFER drawn FORMAT R8G8B8A8_UNORM SAMPLES 4",
        bindings: "BIND BUFFER drawn AS color LOCATION 0\nBIND BUFFER out AS resolve",
        ..Scene::default()
    };
    hold(&job.job(), 10.0, 1.0);
}

#[test]
fn a_shader_that_may_run_once_or_for_each_sample_must_not_store() {
    let job = Scene {
        fragment: "layout(binding = 0) buffer B { uint count; }; void main() { atomicAdd(count, 1); }",
        format: "R8G8B8A8_UNORM SAMPLES 4",
        resources: "BUFFER count DATA_TYPE uint32 DATA 0 END",
        bindings: "BIND BUFFER count AS storage DESCRIPTOR_SET 0 BINDING 0",
        ..Scene::default()
    };
    assert!(matches!(judged(&job.job(), &Options::default()), Err(Refusal::Unsupported(_))));
}
