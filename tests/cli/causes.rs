//! Causes, `--known` and `reduce`.

use crate::support::*;

/// Subtraction becomes addition.
const WRONG: &str = "s/OpISub/OpIAdd/";

#[test]
fn reduce_cuts_down_a_file_and_then_its_finding_and_the_report_can_be_filed() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    scratch.run("reduce a.amber --device reference --out clean").exits(0);
    let via = scratch.compiler(WRONG);
    scratch.run(&format!("reduce a.amber --device reference {via} --out out")).exits(1);
    let (folder, finding) = scratch.only_finding();
    assert_eq!(finding["cause"]["text"], "needs ISub");
    assert!(scratch.json("out/summary.json")["findings"][0]["first_seen"].is_number());
    let report = scratch.text(&format!("{folder}/report.md"));
    assert!(report.contains(": wrong output: needs ISub\n\n```glsl\n#version"), "{report}");
    assert!(report.contains("This GLSL, compiled again,"), "{report}");
    scratch.run(&format!("reduce {folder} --out again")).exits(1).says("needs ISub");
    scratch.run("reduce missing.amber").exits(2).says("missing.amber");
}

#[test]
fn a_known_entry_has_a_note_is_tied_to_its_target_and_is_named_once_it_passes() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    let campaign = format!("a.amber --device reference --variants 0 {}", scratch.compiler(WRONG));
    scratch.run(&format!("{campaign} --out out")).exits(1);
    let (folder, finding) = scratch.only_finding();
    let signature = finding["signature"].as_str().unwrap();
    let run = |list: &str| {
        scratch.write("known", list);
        scratch.run(&format!("{campaign} --known known --junit junit.xml"))
    };
    run(&format!("{signature} # https://example.org/1#note"))
        .exits(0)
        .says("known: https://example.org/1#note");
    run(&format!("{signature}-elsewhere")).exits(1);
    run(finding["shape"].as_str().unwrap()).exits(0);
    run(finding["id"].as_str().unwrap()).exits(0);
    run("mismatch: needs ISub").exits(0);
    for too_broad in ["mismatch: loop", "crash: via, SIGSEGV", "mismatch: needs ISub; on sh"] {
        run(too_broad).exits(2).says("known:1").says("To make the line again");
    }
    assert!(!run(&folder).exits(0).err.contains("now passes"));
    scratch.compiler("s/nothing//");
    run(&folder).exits(0).says(&format!("reproducer now passes: {folder}"));
    assert!(scratch.text("junit.xml").contains("reproducer now passes"));
}

#[test]
fn the_guilty_pass_of_a_recipe_is_named() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script("data[me + 4] = 3;"));
    let wrapper = "case \"$*\" in *-O*|*--ccp*) kill -s SEGV $$;; esac; exec spirv-opt \"$@\"";
    scratch.write("spirv-opt-faulty", wrapper);
    let via = "--via 'sh spirv-opt-faulty -O {in} -o {out}'";
    scratch.run(&format!("reduce a.amber --device reference {via} --out out")).exits(1);
    assert_eq!(scratch.only_finding().1["cause"]["passes"], serde_json::json!(["ccp"]));
}

#[test]
fn a_report_says_first_that_other_targets_fail_too() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(TRIGGERING));
    scratch.write("twin.toml", "device = 'faulty.json'");
    scratch.run("a.amber --device faulty.json --device twin.toml --env FAULT=assertion --variants 0 --out out").exits(1);
    let entry = &scratch.json("out/summary.json")["findings"][0];
    assert_eq!(entry["cause"]["fails_too"].as_array().unwrap().len(), 1, "{entry}");
    let report = scratch.text(&format!("out/{}/report.md", entry["dir"].as_str().unwrap()));
    assert!(
        report.lines().nth(2).unwrap().starts_with("**Other targets fail this too"),
        "{report}"
    );
}

#[test]
fn a_reproducer_asks_for_no_feature_that_its_device_did_without() {
    let scratch = Scratch::new();
    scratch.write(
        "a.amber",
        "#!amber
SHADER compute shader GLSL
#version 450
#extension GL_EXT_shader_image_load_formatted : require
layout(binding = 0) uniform uimage2D picture;
layout(binding = 1) buffer Data { uint data; };
void main() { data = imageLoad(picture, ivec2(0)).x; }
END
IMAGE picture FORMAT R32_UINT DIM_2D WIDTH 1 HEIGHT 1 FILL 7
BUFFER data DATA_TYPE uint32 DATA 0 END
PIPELINE compute pipeline
  ATTACH shader
  BIND BUFFER picture AS storage_image DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 1
END
RUN pipeline 1 1 1
",
    );
    scratch.write(
        "crash.sh",
        "spirv-dis \"$1\" | grep -q ImageRead && kill -s SEGV $$; cp \"$1\" \"$2\"",
    );
    scratch
        .run("reduce a.amber --device llvmpipe --via 'sh crash.sh {in} {out}' --out out")
        .exits(1);
    let folder = scratch.only_finding().0;
    scratch.run(&format!("exec {folder}/repro.amber --device llvmpipe")).exits(0);
}
