//! Shaders of every stage.

use crate::support::*;

#[test]
fn every_stage_gives_valid_variants_for_a_compiler() {
    let scratch = Scratch::new();
    let stages = in_repository("shaders/stages");
    let files = std::fs::read_dir(&stages).unwrap().count();
    let compiler = "--compiler 'spirv-val --target-env vulkan1.3 --scalar-block-layout {in}'";
    let options = "--seed 1 --variants 5 --strict --out out";
    scratch.run(&format!("'{}' {compiler} {options}", stages.display())).exits(0);
    assert_eq!(scratch.json("out/summary.json")["variants"], files * 5);
}

#[test]
fn made_up_pipelines_pass_the_validation_layer_and_can_be_saved() {
    let scratch = Scratch::new();
    // Every lavapipe has these stages.
    for name in ["levels.tesc", "terrain.tese", "fins.geom"] {
        scratch.write(name, std::fs::read(in_repository("shaders/stages").join(name)).unwrap());
        scratch.run(&format!("job {name} --device llvmpipe -o {name}.amber")).exits(0);
    }
    let mut campaign =
        scratch.command(". --device llvmpipe --seed 1 --variants 2 --strict --out out");
    finish(spawn(campaign.env("SPVFUZZ_VALIDATE", "1"))).exits(0);
    let summary = scratch.json("out/summary.json");
    let files = summary["shaders"].as_array().unwrap();
    assert!(files.len() == 6 && files.iter().all(|it| it["status"] == "tested"));
    assert!(summary["variants"].as_u64() >= Some(12));
}

/// The faults are those of the public reports that the cases name.
#[test]
fn faults_in_survival_samples_and_tessellation_are_confirmed() {
    let cases = [
        ("depth_unseen.frag", "swiftshader", "s/OpFOrdLessThan/OpFUnordNotEqual/"),
        (
            "one_sample.frag",
            "llvmpipe",
            "s/(%[0-9]+) = OpConstant (%[0-9]+) 0$/&\\n%one = OpConstant \\2 1/; 0,/OpBitcast/s/OpBitcast (.*)/OpBitwiseAnd \\1 %one/",
        ),
        ("stage_not_run.tese", "llvmpipe", "s/(OpVectorShuffle .*) 0 1$/\\1 0 0/"),
    ];
    for (name, device, fault) in cases {
        for (fault, code) in [("", 0), (fault, 1)] {
            let (scratch, case) =
                (Scratch::new(), in_repository("tests/cases/graphics").join(name));
            let options = format!("{} --variants 0 --no-shrink --out out", scratch.compiler(fault));
            scratch.run(&format!("'{}' --device {device} {options}", case.display())).exits(code);
            let shader = &scratch.json("out/summary.json")["shaders"][0];
            assert!(
                code == 1 || (shader["compared"] == 1.0 && shader["note"].is_null()),
                "{shader}"
            );
        }
    }
}

#[test]
fn a_fault_of_a_fragment_shader_is_left_with_no_other_shader_to_read() {
    let scratch = Scratch::new();
    let script = "#!amber
        SHADER vertex first GLSL\n#version 450
        layout(location = 0) flat out int number;
        void main() { gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; number = 6; }\nEND
        SHADER fragment second GLSL\n#version 450
        layout(location = 0) flat in int number;
        layout(location = 0) out int color;
        void main() { color = number | 48; }\nEND
        IMAGE color FORMAT R32_SINT DIM_2D WIDTH 1 HEIGHT 1 FILL 0
        PIPELINE graphics pipeline\nATTACH first\nATTACH second\nFRAMEBUFFER_SIZE 1 1
        BIND BUFFER color AS color LOCATION 0\nEND
        RUN pipeline DRAW_ARRAY AS POINT_LIST START_IDX 0 COUNT 1\n";
    scratch.write("a.amber", script);
    let via = scratch.compiler("s/OpBitwiseOr/OpBitwiseAnd/");
    scratch.run(&format!("a.amber --device reference --variants 0 --out out {via}")).exits(1);
    let repro = scratch.text(&format!("{}/repro.amber", scratch.only_finding().0));
    assert!(repro.contains("PASSTHROUGH") && repro.contains("DRAW_RECT"), "{repro}");
}

#[test]
fn each_output_of_a_vertex_shader_is_compared() {
    let source = "#version 450
        layout(location = 0) in vec4 position;
        layout(location = 1) in ivec2 cell;
        layout(location = 3) out int index;
        void main() { gl_Position = position + vec4(1, 2, 3, 4); index = cell.x | 48; }";
    for (fault, code) in [("", 0), ("s/OpFAdd/OpFSub/", 1), ("s/OpBitwiseOr/OpBitwiseAnd/", 1)] {
        let scratch = Scratch::new();
        scratch.write("a.vert", source);
        let via = scratch.compiler(fault);
        scratch
            .run(&format!("a.vert --device llvmpipe {via} --variants 0 --no-shrink --out out"))
            .exits(code);
        assert_eq!(scratch.json("out/summary.json")["shaders"][0]["status"], "tested");
    }
}

#[test]
fn a_failure_of_a_whole_pipeline_is_put_down_to_the_stage_that_causes_it() {
    let scratch = Scratch::with_faulty_driver();
    let script = "#!amber\nSHADER vertex first GLSL\n#version 450
        layout(location = 0) in vec4 p; layout(location = 0) flat out int v;
        void main() { gl_Position = p; v = 0x5eed0bad; }\nEND
        SHADER fragment last GLSL\n#version 450
        layout(location = 0) flat in int v; layout(location = 0) out vec4 c;
        void main() { c = vec4(v & 1); }\nEND
        PIPELINE graphics p\nATTACH first\nATTACH last\nFRAMEBUFFER_SIZE 2 2\nEND
        RUN p DRAW_RECT POS 0 0 SIZE 2 2\n";
    scratch.write("a.amber", script);
    scratch.run("reduce a.amber --device faulty.json --env FAULT=any_stage --out out").exits(1);
    let (folder, finding) = scratch.only_finding();
    assert_eq!(finding["shader"], "first");
    let report = scratch.text(&format!("{folder}/report.md"));
    assert!(report.contains("1592593325") && report.contains("It runs with the shader `last`"));
    scratch.run(&format!("check {folder}")).exits(1);
}
