//! Targets that only compile: `--compile-only` and `--compiler`.

use crate::support::*;

const PADDING: &str = "for (int i = 0; i < data[0]; i++) data[me] += i % 3 == 1 ? i : me;";

fn faulty_campaign(options: &str) -> Scratch {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("corpus/a.amber", script(SOUND));
    scratch.write("corpus/b.amber", script(&format!("{PADDING} {TRIGGERING}")));
    let common = "corpus --device faulty.json --compile-only --variants 0 --out out";
    scratch.run(&format!("{common} --reduce-time 10m {options}")).exits(1);
    scratch
}

#[test]
fn a_crash_in_compiling_has_the_drivers_words_and_named_frames() {
    let scratch = faulty_campaign("--env FAULT=assertion");
    let (folder, finding) = scratch.only_finding();
    assert!(finding["log"].as_str().unwrap().contains("out of registers"), "{finding}");
    assert!(finding["frames"].to_string().contains("allocate_registers"), "{finding}");
    assert!(!scratch.text(&format!("{folder}/reduced.spvasm")).contains("OpLoopMerge"));
    assert_eq!(scratch.json("out/summary.json")["shaders"][0]["status"], "compile_only");
    scratch.run(&format!("check {folder}")).exits(1);
    scratch.run(&format!("check {folder} --env FAULT=")).exits(0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_call_through_a_wild_pointer_has_its_callers_frames() {
    let (_, finding) = faulty_campaign("--env FAULT=wild_call --no-shrink").only_finding();
    assert!(finding["frames"][0].to_string().contains("allocate_registers"), "{finding}");
}

#[test]
fn a_hang_in_compiling_has_a_stack_and_is_reduced() {
    let scratch = faulty_campaign("--env FAULT=endless_compile --timeout 1s");
    let (folder, finding) = scratch.only_finding();
    assert_eq!(finding["kind"], "hang");
    assert!(finding["frames"].to_string().contains("allocate_registers"), "{finding}");
    assert!(!scratch.text(&format!("{folder}/reduced.spvasm")).contains("OpLoopMerge"));
}

#[test]
fn exec_does_not_call_a_compile_a_pass() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND) + "EXPECT data IDX 16 EQ 0\n");
    let ran = scratch.run("exec a.amber --device llvmpipe --compile-only").exits(0);
    assert_eq!(ran.out, "COMPILED a.amber\n");
}

/// A campaign on an offline compiler that does `then` when it meets a subtraction.
fn offline(then: &str) -> (Ran, Scratch) {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    let text = format!(
        "spirv-dis \"$1\" -o \"$2/listing.$3\"; ! grep -q OpISub \"$2/listing.$3\" || {{ {then}; }}"
    );
    scratch.write("cc.sh", text);
    let compiler = "--compiler 'sh cc.sh {in} {dir} {stage}'";
    (scratch.run(&format!("a.amber {compiler} --variants 0 --out out")), scratch)
}

#[test]
fn an_offline_compilers_failure_is_reduced_and_keeps_its_files() {
    for (then, kind) in [("kill -SEGV $$", "crash"), ("echo error: no; exit 1", "compile_error")] {
        let (ran, scratch) = offline(then);
        ran.exits(1);
        let (folder, finding) = scratch.only_finding();
        assert_eq!(finding["kind"], kind);
        let listing = scratch.text(&format!("{folder}/via/listing.comp"));
        assert!(listing.contains("OpISub") && !listing.contains("OpIMul"), "{listing}");
        scratch.run(&format!("check {folder}")).exits(1);
    }
}

#[test]
fn an_honest_refusal_is_no_finding() {
    let (ran, scratch) = offline("echo 'error: subtraction is not supported'; exit 1");
    ran.exits(2).says("subtraction is not supported");
    assert_eq!(scratch.json("out/summary.json")["findings"], serde_json::json!([]));
}

#[test]
fn a_target_file_keeps_variants_to_what_its_compiler_takes() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    scratch
        .write("cc.sh", "! spirv-dis \"$1\" | grep -E 'Capability [^S]|Version: 1.[1-6]|OpDemote'");
    let compiler = "compiler = \"sh cc.sh {in}\"\n";
    scratch.write("free.toml", compiler);
    scratch.write("kept.toml", format!("{compiler}capabilities = [\"Shader\"]\nspirv = \"1.0\"\n"));
    let campaign = "a.amber --seed 1 --variants 20 --no-shrink --only send_through_other_width,raise_spirv_version";
    scratch.run(&format!("{campaign},split_block --device free.toml --out free")).exits(1);
    scratch.run(&format!("{campaign},split_block --device kept.toml --out kept --strict")).exits(0);
}
