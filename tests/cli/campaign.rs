use serde_json::{Value, json};
use spvfuzz_job::Job;
use spvfuzz_reference::{Options, Reference, judge};

use crate::support::*;

fn entry<'a>(summary: &'a Value, name: &str) -> &'a Value {
    let mut shaders = summary["shaders"].as_array().unwrap().iter();
    shaders.find(|shader| shader["path"].as_str().unwrap().ends_with(name)).unwrap()
}

#[test]
fn every_file_of_a_mixed_corpus_gets_its_status() {
    let scratch = Scratch::new();
    scratch.write("corpus/sound.amber", script(SOUND).replace('\n', "\r\n"));
    scratch.write("corpus/deep/er/BARE.FRAG", "#version 450\nlayout(location=0) in vec2 uv; layout(location=0) out vec4 c;\nvoid main() { c = vec4(uv, 0, 1); }");
    scratch.write("corpus/race.amber", script("data[0] += me;"));
    scratch.write(
        "corpus/bounds.amber",
        script("int a[2] = int[](1, 2); data[me + 4] = a[data[me]];"),
    );
    scratch.write(
        "corpus/partly.amber",
        script("int nothing; data[me] = me; data[me + 4] = nothing;"),
    );
    scratch.write("corpus/wide.amber", script("data[me] = int(double(data[me]) * 2.0);"));
    scratch.write("corpus/broken.amber", "#!amber\n\nBUFER x\n");
    scratch.write("corpus/README.md", "Not a shader.");
    scratch
        .run("corpus --device swiftshader --variants 2 --seed 1 --out out")
        .exits(2)
        .says("corpus/broken.amber:3");

    let summary = scratch.json("out/summary.json");
    let standing = |name| {
        (
            entry(&summary, name)["status"].as_str().unwrap(),
            entry(&summary, name)["variants"].as_u64().unwrap(),
        )
    };
    let reason = |name| entry(&summary, name)["reason"].as_str().unwrap();
    assert_eq!(summary["shaders"].as_array().unwrap().len(), 7);
    assert_eq!(["sound.amber", "BARE.FRAG", "partly.amber"].map(standing), [("tested", 2); 3]);
    assert_eq!(["race.amber", "bounds.amber"].map(standing), [("compile_only", 2); 2]);
    assert_eq!(["wide.amber", "broken.amber"].map(standing), [("skipped", 0), ("error", 0)]);
    assert!(reason("race.amber").contains("race") && reason("bounds.amber").contains("bounds"));
    assert!(reason("wide.amber").contains("Float64"));
    assert_eq!(
        [&entry(&summary, "sound.amber")["compared"], &entry(&summary, "partly.amber")["compared"]],
        [1.0, 0.5]
    );
    assert_eq!(
        [&summary["format"], &summary["seed"], &summary["variants"], &summary["engine_faults"]],
        [1, 1, 10, 0]
    );
    let cpu = |part: &str| summary["cpu_seconds"][part].as_f64().unwrap();
    assert!(0.0 < cpu("driver") && cpu("driver") < cpu("total"));
}

#[test]
fn what_cannot_be_done_exits_with_2_and_leaves_results_alone() {
    let scratch = Scratch::new();
    scratch.write("empty/notes.txt", "");
    scratch.write("bad/a.spv", "not SPIR-V");
    scratch.write("a.amber", script(SOUND));
    scratch.run("empty").exits(2).says("nothing to test");
    scratch.run("missing.amber").exits(2).says("missing.amber");
    scratch.run("a.amber --only nope").exits(2).says("`nope`");
    scratch.run("a.amber --device nope").exits(2).says("no device matches");
    scratch.run("a.amber --via cp").exits(2).says("{in}");
    assert!(!scratch.path("spvfuzz-out").exists());
    scratch.run("bad --device reference --out out").exits(2).says("a.spv: word 0");
    let before = scratch.read("out/summary.json");
    scratch.run("a.amber --device reference --out out").exits(2).says("--resume");
    scratch.run("a.amber --device reference --out out --resume").exits(2).says("cannot resume");
    scratch.run("a.amber --device reference --out empty").exits(2).says("not empty");
    assert_eq!(scratch.read("out/summary.json"), before);
}

#[test]
fn with_no_driver_it_says_how_to_get_one() {
    let scratch = Scratch::new();
    let mut command = scratch.command("--variants 1");
    command.env("VK_DRIVER_FILES", "/none.json").env("VK_ICD_FILENAMES", "/none.json");
    finish(spawn(&mut command)).exits(2).says("mesa-vulkan-drivers");
}

#[test]
fn a_wrong_original_is_a_finding_of_no_steps_that_says_which_devices_agree() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    let via = scratch.compiler("s/OpISub/OpIAdd/");
    let command = format!(
        "a.amber --device swiftshader --device reference --variants 2 --seed 1 --only split_block {via}"
    );
    scratch.run(&format!("{command} --out out")).exits(1);
    let entry = scratch.json("out/summary.json")["findings"][0].clone();
    assert_eq!(
        [&entry["kind"], &entry["confirmed"], &entry["steps"]],
        [&json!("mismatch"), &json!(true), &json!(0)]
    );
    let finding = scratch.json(&format!("out/{}/finding.json", entry["dir"].as_str().unwrap()));
    assert_eq!(finding["culprit"], "via");
    assert_eq!(
        [&finding["devices"][0]["agrees"], &finding["devices"][1]["agrees"]],
        [false, false]
    );
    assert!(finding["tools"]["spirv-val"].as_str().unwrap().contains("SPIRV-Tools"));

    scratch.write("known.txt", format!("# accepted\n{}\n", entry["signature"].as_str().unwrap()));
    scratch.run(&format!("{command} --out out --resume --known known.txt")).exits(0);
    assert_eq!(scratch.json("out/summary.json")["findings"][0]["known"], true);
    scratch.write("known.txt", "what is this\n");
    scratch
        .run(&format!("{command} --out out --resume --known known.txt"))
        .exits(2)
        .says("known.txt:1");
}

#[test]
fn an_invalid_variant_is_an_engine_fault_and_not_the_devices() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    // A validator for which any Volatile access is invalid, and a compiler that dies of one.
    let is_volatile = "spirv-dis \"$file\" | grep -q Volatile";
    scratch.write("val", format!("#!/bin/sh\nfor file; do :; done\nif {is_volatile}; then echo 'error: line 1: no'; exit 1; fi"));
    std::fs::set_permissions(
        scratch.path("val"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    scratch.write(
        "compiler.sh",
        format!("file=$1; {is_volatile} && kill -s SEGV $$; cp \"$1\" \"$2\""),
    );
    let mut command = scratch.command("a.amber --device reference --only set_memory_operands_mask --variants 2 --seed 1 --out out --via 'sh compiler.sh {in} {out}'");
    finish(spawn(command.env("SPVFUZZ_SPIRV_VAL", scratch.path("val"))))
        .exits(2)
        .says("warning: 2 engine faults");
    scratch.run("--resume --out out").exits(2);
    let summary = scratch.json("out/summary.json");
    assert_eq!([&summary["engine_faults"], &summary["findings"]], [&json!(2), &json!([])]);
    assert_eq!(std::fs::read_dir(scratch.path("out/engine_faults")).unwrap().count(), 2);
}

#[test]
fn a_shader_that_the_reference_cannot_run_gives_only_unconfirmed_mismatches() {
    let scratch = Scratch::new();
    // The reference does not follow calls that are nested this deep.
    let callers = (1..=300).map(|n| format!("int f{n}(int x) {{ return f{}(x); }}\n", n - 1));
    let functions =
        format!("int f0(int x) {{ return x; }}\n{}void main", String::from_iter(callers));
    let body = "data[me + 4] = data[me] - f300(7);";
    scratch.write("a.amber", script(body).replace("void main", &functions));
    let via = scratch.compiler("s/OpISub/OpIAdd/");
    scratch
        .run(&format!("a.amber --device swiftshader --variants 0 --timeout 60s --out out {via}"))
        .exits(0);
    let summary = scratch.json("out/summary.json");
    assert!(summary["shaders"][0]["note"].as_str().unwrap().contains("unconfirmed"));
    assert_eq!(
        [&summary["findings"][0]["kind"], &summary["findings"][0]["confirmed"]],
        [&json!("mismatch"), &json!(false)]
    );
}

#[test]
fn loops_that_a_driver_cuts_short_raise_no_alarm() {
    let scratch = Scratch::new();
    let body = |trips| {
        format!(
            "int x = me; for (int i = 0; i < data[0] * {trips}; i++) x = x * 3 + i; data[me + 4] = x;"
        )
    };
    scratch.write("corpus/over.amber", script(&body(25_000)));
    scratch.write("corpus/near.amber", script(&body(12_000)));
    scratch.run("corpus --device llvmpipe --only add_loop_to_create_int_constant_synonym,replace_id_with_synonym --variants 2 --seed 1 --out out").exits(0);
    assert_eq!(scratch.json("out/summary.json")["engine_faults"], 0);
}

#[test]
fn the_harness_raises_no_message_from_the_validation_layer() {
    let scratch = Scratch::new();
    let [compute, fragment] = ["bitonic_sort", "woven_quads"]
        .map(|name| in_repository(&format!("shaders/built/{name}.amber")));
    let mut command = scratch.command(
        "--device llvmpipe --variants 2 --seed 1 --only add_dead_block,store --no-shrink --out out",
    );
    let ran = finish(spawn(command.args([compute, fragment]).env("SPVFUZZ_VALIDATE", "1")));
    assert_ne!(ran.code, Some(2), "{}", ran.err);
    assert_eq!(scratch.json("out/summary.json")["variants"], 6);
}

#[test]
fn the_summary_says_how_far_the_code_of_each_kind_got() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    let kinds = "add_synonym,swap_commutable_operands,add_dead_block,store";
    scratch
        .run(&format!(
            "a.amber --device reference --only {kinds} --variants 100 --seed 1 --out out"
        ))
        .exits(0);
    let summary = scratch.json("out/summary.json");
    let counts = |kind: &str| {
        ["applied", "sampled", "ran", "reached_output"]
            .map(|name| summary["kinds"][kind][name].as_u64().unwrap())
    };
    let [applied, sampled, ran, reached] = counts("swap_commutable_operands");
    assert!(applied > sampled && sampled >= ran && ran >= reached && reached > 0);
    // No step puts the synonyms to use, and the stores can go only in dead blocks.
    let [_, _, ran, reached] = counts("add_synonym");
    assert_eq!((ran > 0, reached), (true, 0));
    let [_, sampled, ran, _] = counts("store");
    assert_eq!((sampled > 0, ran), (true, 0));
    assert!(scratch.text("out/index.html").contains("swap_commutable_operands"));
}

#[test]
fn reduction_brings_in_no_division_by_zero() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script("int unused = 100 / data[0]; data[me + 4] = data[me] - 7;"));
    // The fault needs the division and not its result, so the divisor could be zeroed with the rest.
    let via = scratch.compiler("/OpSDiv/,$s/OpISub/OpIAdd/");
    scratch.run(&format!("a.amber --device reference --variants 0 --out out {via}")).exits(1);
    let (repro, job) = only_reproducer(&scratch);
    assert!(repro.contains("OpSDiv") && repro.contains("LocalSize 1 1 1"), "{repro}");
    judge(&job, 0, Reference::new(8).info(), &Options::default()).expect(&repro);
}

#[test]
fn reduction_brings_in_no_branch_on_an_undefined_value() {
    let scratch = Scratch::new();
    let body = "int n = data[me]; if (n > 0) data[me] = 1; data[me + 4] = me - 7;";
    scratch.write("a.amber", script(body));
    // The fault needs a branch and a variable, and not what is stored in that.
    let via = scratch.compiler("/OpVariable.*Function/,${/OpBranchConditional/,$s/OpISub/OpIAdd/}");
    scratch.run(&format!("a.amber --device reference --variants 0 --out out {via}")).exits(1);
    let (repro, job) = only_reproducer(&scratch);
    assert!(repro.contains("OpBranchConditional") && repro.contains("LocalSize 1 1 1"), "{repro}");
    judge(&job, 0, Reference::new(8).info(), &Options::default()).expect(&repro);
}

fn only_reproducer(scratch: &Scratch) -> (String, Job) {
    let summary = scratch.json("out/summary.json");
    let repro = scratch
        .text(&format!("out/{}/repro.amber", summary["findings"][0]["dir"].as_str().unwrap()));
    let job = spvfuzz_job::amber::parse(&repro, "".as_ref()).unwrap();
    (repro, job)
}
