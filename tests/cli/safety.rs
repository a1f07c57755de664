//! A device runs only what the reference has seen to end, and a compiler's legal output is no finding.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

fn case(name: &str) -> PathBuf {
    in_repository("tests/cases").join(name)
}

/// The summary of a campaign on the originals of one case that finds nothing.
#[track_caller]
fn quiet(scratch: &Scratch, name: &str, options: &str) -> Value {
    let mut command = scratch.command(&format!("--variants 0 --no-shrink --out out {options}"));
    finish(spawn(command.arg(case(name)))).exits(0);
    let summary = scratch.json("out/summary.json");
    assert_eq!(summary["findings"], json!([]), "{name}");
    summary
}

#[test]
fn a_shader_that_helpers_or_waiting_may_hang_or_crash_is_only_compiled() {
    let summary = quiet(&Scratch::new(), "unsafe_to_run", "--device swiftshader");
    let shaders = summary["shaders"].as_array().unwrap();
    let causes = ["out of bounds", "may never end", "may never end", "end"];
    assert_eq!(shaders.len(), causes.len());
    for (shader, cause) in shaders.iter().zip(causes) {
        assert_eq!(shader["status"], "compile_only", "{shader}");
        assert!(shader["reason"].as_str().unwrap().contains(cause), "{shader}");
    }
}

#[test]
fn a_descriptor_index_that_each_subgroup_agrees_on_needs_no_decoration() {
    let name = "legal_output/waterfall.amber";
    let (compiler, source) = (case("legal_output/rewrite.sh"), case(name));
    let via =
        format!("--via \"sh '{}' '{}' {{in}} {{out}}\"", compiler.display(), source.display());
    let summary = quiet(&Scratch::new(), name, &format!("--device reference {via}"));
    assert_eq!(summary["shaders"][0]["status"], "tested");

    // Without the loop, neighbours disagree.
    let scratch = Scratch::new();
    let via = scratch.compiler("/ NonUniform$/d");
    let options = format!("--device reference --variants 0 --no-shrink --out out {via}");
    finish(spawn(scratch.command(&options).arg(source))).exits(1);
}

#[test]
fn the_round_trip_gives_an_entry_point_its_name_back() {
    let scratch = Scratch::new();
    // This stands in for the script that runs the newest tools, with the installed ones.
    let sid = "#!/bin/sh\ntool=$1; shift\n[ \"$tool\" != glslang ] || tool=glslangValidator\nexec \"$tool\" \"$@\"\n";
    scratch.write("sid", sid);
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(scratch.path("sid"), executable).unwrap();
    std::fs::copy(in_repository("targets/round-trip"), scratch.path("round-trip")).unwrap();
    let via = "--device reference --via 'sh ./round-trip spirv-cross {in} {out} {stage}'";
    let summary = quiet(&scratch, "legal_output/entry_name.spvasm", via);
    assert_eq!(summary["shaders"][0]["status"], "tested");
}

#[test]
fn output_that_only_an_old_validator_refuses_is_no_finding() {
    let via = "--device reference --via 'spirv-opt --merge-blocks {in} -o {out}'";
    let summary = quiet(&Scratch::new(), "legal_output/old_validator.spvasm", via);
    assert_eq!(summary["shaders"][0]["status"], "tested");
}

#[test]
fn a_compiler_that_makes_a_loop_endless_is_blamed_before_the_device_runs_it() {
    let body = "int x = 0; for (int i = 0; i < data[me]; i++) x ^= i; data[me + 4] = x;";
    let scratch = Scratch::new();
    scratch.write("a.amber", script(body));
    let via = scratch.compiler("s/OpSLessThan (%[0-9]+) (%[0-9]+) .*/OpIEqual \\1 \\2 \\2/");
    scratch
        .run(&format!("a.amber --device llvmpipe --variants 0 --no-shrink --out out {via}"))
        .exits(1);
    let finding = scratch.only_finding().1;
    assert_eq!(finding["culprit"], "via");
    assert!(finding["symptom"].as_str().unwrap().contains("does not end"), "{finding}");
}
