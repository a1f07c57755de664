//! Which failures are one bug, and which compiler a bug belongs to.

use crate::support::*;

const ONCE: &str = "--device reference --variants 0";

fn signatures(scratch: &Scratch, out: &str) -> Vec<String> {
    let summary = scratch.json(&format!("{out}/summary.json"));
    let findings = summary["findings"].as_array().unwrap().iter();
    findings.map(|entry| entry["signature"].as_str().unwrap().to_owned()).collect()
}

/// A compiler that prints `message` and dies of `signal` if the shader has one of `opcodes`.
fn crashing(opcodes: &str, message: &str, signal: &str) -> String {
    format!(
        "spirv-dis \"$1\" | grep -qE '{opcodes}' && echo \"{message}\" >&2 && kill -s {signal} $$; cp \"$1\" \"$2\""
    )
}

#[test]
fn a_known_crash_hides_no_other_that_prints_the_same_warning_and_none_of_another_script() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script("data[me + 4] = bitCount(data[me]);"));
    scratch.write("b.amber", script("data[me + 4] = bitfieldReverse(data[me]);"));
    let compiler =
        crashing("OpBitCount|OpBitReverse", "warning: unknown option -g ignored", "SEGV");
    ["one.sh", "other.sh"].iter().for_each(|name| scratch.write(name, &compiler));
    let run = |file: &str, compiler: &str, more: &str| {
        scratch.run(&format!("{file} {ONCE} --via 'sh {compiler} {{in}} {{out}}' {more}"))
    };
    run("a.amber", "one.sh", "--out out").exits(1);
    assert_eq!(signatures(&scratch, "out"), [r#"crash: "SIGSEGV"; needs BitCount; on sh one.sh"#]);
    run("a.amber", "one.sh", "--known out/summary.json").exits(0);
    run("b.amber", "one.sh", "--known out/summary.json").exits(1);
    run("a.amber", "other.sh", "--known out/summary.json").exits(1);
}

#[test]
fn a_failed_check_is_one_bug_in_every_shard_and_its_whole_log_is_kept() {
    let scratch = Scratch::new();
    let log = "NIR validation failed after nir_opt_if\n$(seq 9000)\n\
        error: ssa->bit_size == 32 (../nir_validate.c:$$)\n$(seq 9000)";
    for shard in ["1", "2"] {
        scratch.write(&format!("{shard}/cc.sh"), crashing("OpISub", log, "ABRT"));
        scratch.write(&format!("{shard}/a.amber"), script(SOUND));
        let options = "--device reference --variants 4 --only split_block --no-shrink --out out";
        let mut command = scratch.command(&format!("a.amber {options} --shard {shard}/2"));
        command.args(["--via", "sh cc.sh {in} {out} {dir}"]).current_dir(scratch.path(shard));
        finish(spawn(&mut command)).exits(1);
    }
    scratch.run("merge 1/out 2/out --out out").exits(1);
    let (folder, finding) = scratch.only_finding();
    assert_eq!(
        finding["signature"],
        r#"crash: check "ssa->bit_size == 32"; pass nir_opt_if; on sh cc.sh"#
    );
    assert!(scratch.text(&format!("{folder}/log.txt")).lines().count() > 18_000);
    assert!(scratch.text(&format!("{folder}/report.md")).contains("nir_validate.c"));
}

#[test]
fn a_merge_keeps_what_the_compiler_wrote() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    let via = scratch.compiler("s/OpISub/OpIAdd/");
    scratch.run(&format!("a.amber {ONCE} --no-shrink {via} --out shard")).exits(1);
    scratch.run("merge shard --out out").exits(1);
    assert!(!scratch.read(&format!("{}/via/out.spv", scratch.only_finding().0)).is_empty());
}

#[test]
fn a_crash_in_a_driver_is_known_by_the_names_of_its_functions() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(TRIGGERING));
    let options = "--device faulty.json --env FAULT=assertion --variants 0 --no-shrink";
    scratch.run(&format!("a.amber {options} --out out")).exits(1);
    let signature = signatures(&scratch, "out").remove(0);
    assert!(signature.starts_with("crash: in ") && !signature.contains("0x"), "{signature}");
    assert!(
        signature.contains("allocate_registers") && signature.ends_with("on llvmpipe"),
        "{signature}"
    );
}

#[test]
fn a_summary_larger_than_any_input_file_is_merged_and_its_page_stays_small() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    scratch.run(&format!("a.amber {ONCE} --out shard")).exits(0);
    let mut summary = scratch.json("shard/summary.json");
    let files = (0..20_000).map(|index| {
        let mut file = summary["shaders"][0].clone();
        file["path"] = format!("{index}.amber").into();
        file
    });
    summary["shaders"] = Vec::from_iter(files).into();
    scratch.write("shard/summary.json", summary.to_string() + &" ".repeat(64 << 20));
    scratch.run("merge shard --out out").exits(0).says("20000 tested");
    assert!(scratch.read("out/index.html").len() < 1 << 19);
}
