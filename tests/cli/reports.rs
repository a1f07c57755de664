//! What is handed over with a finding.

use crate::support::*;

const PICTURE: &str = "#!amber
SHADER vertex vertex PASSTHROUGH
SHADER fragment <b>shader</b> GLSL
#version 450
layout(location = 0) out vec4 color;
void main() { ivec2 at = ivec2(gl_FragCoord.xy); color = vec4(at.x * 32, 255 - at.y * 32, 0, 255) / 255.0; }
END
BUFFER <script>alert</script> FORMAT R8G8B8A8_UNORM
PIPELINE graphics pipeline
  ATTACH vertex
  ATTACH <b>shader</b>
  FRAMEBUFFER_SIZE 8 8
  BIND BUFFER <script>alert</script> AS color LOCATION 0
END
RUN pipeline DRAW_RECT POS 0 0 SIZE 8 8
";

#[test]
fn a_failure_in_compiling_keeps_the_vertex_data_that_its_draw_needs() {
    let scratch = Scratch::new();
    scratch.write("picky.sh", "spirv-dis $1 | grep -q 'OpEntryPoint Vertex' && cp $1 $2");
    let mut command =
        scratch.command("--device reference --variants 0 --out out --via 'sh picky.sh {in} {out}'");
    finish(spawn(command.arg(in_repository("shaders/built/instanced_dials.amber")))).exits(1);
    let entry = scratch.json("out/summary.json")["findings"][0].clone();
    let folder = format!("out/{}", entry["dir"].as_str().unwrap());
    let sizes = scratch.json(&format!("{folder}/finding.json"))["instructions"].clone();
    assert!(sizes["reduced"].as_u64() < Some(40), "{sizes}");
    scratch.run(&format!("check {folder}")).exits(1);
    scratch.run(&format!("check {folder} --device swiftshader --via 'cp {{in}} {{out}}'")).exits(0);
}

#[test]
fn a_finding_stands_alone_and_foreign_text_stays_text() {
    let scratch = Scratch::new();
    scratch.write("a <i> $(touch x).amber", PICTURE);
    let via = scratch.compiler("/Volatile/,$ s/OpISub/OpIAdd/");
    let options = "--device swiftshader --only set_memory_operands_mask --variants 3 --seed 1 --junit junit.xml --out out";
    scratch.run(&format!("'a <i> $(touch x).amber' {options} {via}")).exits(1);
    let entry = scratch.json("out/summary.json")["findings"][0].clone();
    assert_eq!(entry["steps"], 1);

    let page = scratch.text("out/index.html");
    assert!(page.contains("difference.png") && page.contains("touch x"));
    assert!(["<script", "<i>", "<b>shader", "http"].iter().all(|markup| !page.contains(markup)));
    let junit = scratch.text("junit.xml");
    assert!(junit.contains("<failure") && !junit.contains("<i>") && !scratch.path("x").exists());

    std::fs::rename(
        scratch.path("out").join(entry["dir"].as_str().unwrap()),
        scratch.path("moved"),
    )
    .unwrap();
    std::fs::remove_file(scratch.path("a <i> $(touch x).amber")).unwrap();
    let report = scratch.text("moved/report.md");
    for part in [
        "SwiftShader",
        "spirv-val",
        "set_memory_operands_mask",
        "```diff",
        "Volatile",
        "spvfuzz-diff check",
    ] {
        assert!(report.contains(part), "{part} is not in:\n{report}");
    }
    assert_ne!(scratch.read("moved/expected.png"), scratch.read("moved/actual.png"));
    scratch.run("replay moved/original.spv moved/transformations.json -o again.spv").exits(0);
    assert_eq!(scratch.read("again.spv"), scratch.read("moved/variant.spv"));
    scratch.run("exec moved/repro.amber --device swiftshader").exits(0);
    scratch
        .run("exec moved/repro.amber --device swiftshader --via 'sh compiler.sh {in} {out}'")
        .exits(1);
    scratch.run("check moved").exits(1).says("still fails");
    scratch.run("check moved --via 'cp {in} {out}'").exits(0);
    scratch.run("check moved --via 'false {in} {out}'").exits(125);
    scratch.run("check nowhere").exits(125);
}
