//! What the specifications do not promise. Each file of `tests/cases` says its rule and its right outcome.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const DEVICES: [&str; 2] = ["reference", "llvmpipe"];
const OUT_OF_STEP: &str = "--only add_divergent_idle_trips,split_loop_divergently --variants 6";

fn case(name: &str) -> PathBuf {
    in_repository("tests/cases").join(name)
}

/// The summary of a campaign that has no engine fault and exits with `code`.
#[track_caller]
fn campaign(scratch: &Scratch, file: &Path, options: &str, code: i32) -> Value {
    std::fs::remove_dir_all(scratch.path("out")).ok();
    let mut command = scratch.command(&format!("--seed 1 --reduce-time 2s --out out {options}"));
    finish(spawn(command.arg(file))).exits(code);
    let summary = scratch.json("out/summary.json");
    assert_eq!(summary["engine_faults"], 0, "{}", file.display());
    summary
}

#[track_caller]
fn is_quiet(file: &Path, options: &str) {
    let summary = campaign(&Scratch::new(), file, options, 0);
    let got = [&summary["shaders"][0]["status"], &summary["findings"]];
    assert_eq!(got, [&json!("tested"), &json!([])], "{} with {options}", file.display());
}

fn via(name: &str) -> String {
    format!("--via \"bash '{}' {{in}} {{out}}\"", case(&format!("via/{name}.sh")).display())
}

#[test]
fn an_undefined_shader_is_only_compiled_and_its_cause_is_named() {
    let causes = [
        ("branch_on_undef", "a branch on an undefined value"),
        ("branch", "a branch on what may be poison"),
        ("descriptor", "may differ between invocations"),
        ("push", "may differ between invocations"),
        ("divide", "by zero"),
        ("float", "may not fit"),
        ("masked", "an index is what may be poison"),
    ];
    let summary =
        campaign(&Scratch::new(), &case("undefined"), "--device reference --variants 0", 0);
    let shaders = summary["shaders"].as_array().unwrap();
    assert_eq!(shaders.len(), 11);
    for shader in shaders {
        let name = shader["path"].as_str().unwrap().rsplit('/').next().unwrap();
        let (_, cause) = causes.iter().find(|(start, _)| name.starts_with(start)).unwrap();
        assert_eq!(shader["status"], "compile_only", "{name}");
        assert!(shader["reason"].as_str().unwrap().contains(cause), "{shader}");
    }
}

#[test]
fn variants_and_made_up_inputs_keep_an_index_uniform() {
    for name in ["loop_over_descriptors", "loop_over_push_array"] {
        is_quiet(
            &case(&format!("quiet/{name}.amber")),
            &format!("--device llvmpipe {OUT_OF_STEP}"),
        );
    }
    is_quiet(&case("quiet/made_up_stripe_step.frag"), "--device llvmpipe --variants 0");
    let name = "push_index_from_first_lane";
    is_quiet(
        &case(&format!("via/{name}.amber")),
        &format!("--device llvmpipe {OUT_OF_STEP} {}", via(name)),
    );
}

#[test]
fn a_correct_compiler_gives_no_finding() {
    let names = [
        "case_with_two_labels",
        "poison_and_false",
        "poison_and_zero",
        "subgroups_are_columns",
        "subgroups_half_empty",
        "sum_after_continue",
        "sum_after_fall_through",
    ];
    for (name, device) in names.iter().flat_map(|name| DEVICES.map(|device| (name, device))) {
        is_quiet(
            &case(&format!("via/{name}.amber")),
            &format!("--device {device} --variants 0 {}", via(name)),
        );
    }
}

#[test]
fn an_output_that_is_less_defined_than_its_input_is_a_finding() {
    let faults = [
        ("barrier_dropped", "race"),
        ("binding_moved", "binding"),
        ("entry_point_renamed", "entry point"),
        ("guarded_load_hoisted", "out of bounds"),
    ];
    for ((name, word), device) in
        faults.iter().flat_map(|fault| DEVICES.map(|device| (fault, device)))
    {
        let (scratch, options) = (Scratch::new(), format!("--device {device} {}", via(name)));
        let summary = campaign(
            &scratch,
            &case(&format!("via/{name}.amber")),
            &format!("{options} --variants 0"),
            1,
        );
        let folder = format!("out/{}", summary["findings"][0]["dir"].as_str().unwrap());
        let finding = scratch.json(&format!("{folder}/finding.json"));
        assert_eq!(finding["culprit"], "via");
        assert!(finding["symptom"].as_str().unwrap().contains(word), "{finding}");
        scratch.run(&format!("check {folder}")).exits(1);
        scratch.run(&format!("exec {folder}/repro.amber {options}")).exits(1);
    }
}

#[test]
fn an_output_that_stores_an_undefined_value_is_a_finding_and_a_wider_range_is_none() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script("int x = data[me]; data[me + 4] = x - me;"));
    let via = scratch.compiler("s/OpISub (%[0-9]+) .*/OpUndef \\1/");
    let summary = campaign(
        &scratch,
        &scratch.path("a.amber"),
        &format!("--device reference --variants 0 {via}"),
        1,
    );
    let report = format!("out/{}/report.md", summary["findings"][0]["dir"].as_str().unwrap());
    assert!(scratch.text(&report).contains("less defined than its input"));

    scratch.write("a.amber", script("data[me + 4] = floatBitsToInt(float(data[me]) * 1.0);"));
    is_quiet(
        &scratch.path("a.amber"),
        "--device reference --variants 0 --via \"sh -c 'spirv-dis $0 | sed s/OpFMul/OpFDiv/ | spirv-as --target-env spv1.0 -o $1 -' {in} {out}\"",
    );
}

#[test]
fn a_wrong_subgroup_operation_is_confirmed_for_the_layout_that_the_pipeline_reports() {
    for first in
        ["cp".to_owned(), format!("bash '{}'", case("via/subgroups_are_columns.sh").display())]
    {
        let scratch = Scratch::new();
        let fault = "spirv-dis $2 | sed s/NonUniformIAdd/NonUniformUMax/ | spirv-as --target-env spv1.3 -o $2.new -";
        scratch.write("both.sh", format!("{first} $1 $2 && {fault} && mv $2.new $2"));
        let options = "--device llvmpipe --variants 0 --no-shrink --via 'sh both.sh {in} {out}'";
        let summary = campaign(&scratch, &case("via/subgroups_are_columns.amber"), options, 1);
        let folder = format!("out/{}", summary["findings"][0]["dir"].as_str().unwrap());
        // Invocation (0, 0) shares its subgroup with its row, or else with its column.
        let expected = scratch.json(&format!("{folder}/finding.json"))["wrong"][0].clone();
        assert_eq!(expected["offset"] == 0, first != "cp", "{expected}");
        assert!(scratch.text(&format!("{folder}/report.md")).contains("layout"));
    }
}

#[test]
fn a_mismatch_that_rests_on_an_assumption_stays_unconfirmed_and_names_it() {
    let scratch = Scratch::new();
    let body =
        "float f = intBitsToFloat(data[me] | 0x7f800000); data[me + 4] = floatBitsToInt(f) - me;";
    scratch.write("a.amber", script(body));
    let via = scratch.compiler("s/OpISub/OpIAdd/");
    let summary = campaign(
        &scratch,
        &scratch.path("a.amber"),
        &format!("--device reference --variants 0 {via}"),
        0,
    );
    let report = format!("out/{}/report.md", summary["findings"][0]["dir"].as_str().unwrap());
    assert!(scratch.text(&report).contains("keeps its bits"));
}

#[test]
fn no_variant_gains_undefined_behaviour() {
    let kinds = [
        ("call_with_divergent_returns", "add_barrier"),
        ("select_on_wide_bit_field", "replace_opselect_with_conditional_branch"),
    ];
    for (name, kind) in kinds {
        let (scratch, source) = (Scratch::new(), case(&format!("fuzz/{name}.comp")));
        let run =
            |command: &mut Command| finish(spawn(command.current_dir(scratch.path("")))).exits(0);
        run(Command::new("glslangValidator").args(["-V", "-o", "in.spv"]).arg(&source));
        for seed in 0..8 {
            scratch.run(&format!("fuzz in.spv -o out.spv --only {kind} --seed {seed}")).exits(0);
            run(Command::new("bash").arg(source.with_extension("check.sh")).arg("out.spv"));
        }
    }
}
