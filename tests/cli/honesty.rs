//! What was asked for and not done is an error, a warning or a note, and never passes in silence.

use crate::support::*;

const QUICK: &str = "--device reference --seed 1 --variants 2";

#[track_caller]
fn falls_short(scratch: &Scratch, command: &str, warning: &str) {
    scratch.run(&format!("{command} --out lax")).exits(0).says(&format!("warning: {warning}"));
    scratch.run(&format!("{command} --out strict --strict")).exits(2).says(warning);
    ["lax", "strict"].iter().for_each(|out| std::fs::remove_dir_all(scratch.path(out)).unwrap());
}

#[test]
fn a_shortfall_is_a_warning_and_fails_a_strict_run() {
    let scratch = Scratch::new();
    scratch.write("corpus/a.amber", script(SOUND));
    scratch.run(&format!("corpus {QUICK} --strict --out whole")).exits(0);

    scratch.run(&format!("corpus {QUICK} --shard 1/2 --strict --out shard")).exits(0);
    falls_short(&scratch, "merge shard", "only 1 of 2 shards");

    scratch.write("corpus/b.spv", "not SPIR-V");
    falls_short(&scratch, &format!("corpus {QUICK}"), "1 of 2 files could not be read");

    scratch.write("wrong.amber", script(SOUND) + "EXPECT data IDX 0 EQ 99\n");
    falls_short(&scratch, &format!("wrong.amber {QUICK}"), "wrong.amber's own EXPECT fails");
}

#[test]
fn a_wrong_command_is_refused_before_any_work() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    scratch.run("reduse a.amber").exits(2).says("reduse");
    scratch.run(&format!("a.amber {QUICK} --junit a.amber/junit.xml")).exits(2).says("junit.xml");
    assert!(!scratch.path("spvfuzz-out").exists());

    scratch.run(&format!("a.amber {QUICK} --shard 1/2 --out one")).exits(0);
    scratch.run(&format!("a.amber {QUICK} --shard 2/2 --only split_block --out other")).exits(0);
    scratch.write("a.amber", script("data[me + 4] = me;"));
    scratch.run(&format!("a.amber {QUICK} --shard 2/2 --out edited")).exits(0);
    for second in ["other", "edited"] {
        scratch.run(&format!("merge one {second} --out merged")).exits(2).says(second);
    }
    assert!(!scratch.path("merged").exists());

    let module =
        std::fs::read(in_repository("tests/samples/format-1/logs/0/original.spv")).unwrap();
    scratch.write("in.spv", &module);
    std::os::unix::fs::symlink("in.spv", scratch.path("link.spv")).unwrap();
    for output in ["in.spv", "./in.spv", "link.spv"] {
        scratch.run(&format!("fuzz in.spv -o {output}")).exits(2).says("in.spv");
    }
    assert_eq!(scratch.read("in.spv"), module);
}

#[test]
fn a_file_that_has_changed_starts_again() {
    let scratch = Scratch::new();
    scratch.write("corpus/a.amber", script(SOUND));
    scratch.write("corpus/b.amber", script("data[me + 4] = me;"));
    scratch.run(&format!("corpus {QUICK} --out out")).exits(0);
    let plan = scratch.json("out/campaign.json");
    assert_eq!(plan["version"], env!("CARGO_PKG_VERSION"));

    scratch.write("corpus/b.amber", script("data[0] += me;"));
    let ran = scratch.run("--resume --out out").exits(0).says("corpus/b.amber has changed");
    assert!(!ran.err.contains("a.amber has changed"));
    let summary = scratch.json("out/summary.json");
    assert_eq!(summary["shaders"][1]["status"], "compile_only");
    assert_eq!([&summary["variants"], &summary["shaders"][1]["variants"]], [4, 2]);
}

#[test]
fn what_is_left_out_is_counted() {
    let scratch = Scratch::new();
    let two_entry_points = "OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"first\"
        OpEntryPoint GLCompute %main \"second\"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %main = OpFunction %void None %type
        %entry = OpLabel
        OpReturn
        OpFunctionEnd";
    scratch.write("corpus/two.spvasm", two_entry_points);
    ["a.hlsl", "b.wgsl", "notes.txt"]
        .iter()
        .for_each(|name| scratch.write(&format!("corpus/{name}"), ""));
    scratch
        .run(&format!("corpus {QUICK} --only add_dead_block,unroll_loop -v --out out"))
        .says("2 files passed over")
        .says("passed over corpus/a.hlsl")
        .says("--only unroll_loop never applied");
}

#[test]
fn odd_names_and_line_ends_change_nothing() {
    let scratch = Scratch::new();
    scratch.write("corpus/a\u{fffe}.amber", script(SOUND));
    let via = scratch.compiler("s/OpISub/OpIAdd/");
    let campaign =
        format!("corpus --device reference --variants 0 --reduce-time 1s {via} --out out");
    scratch.run(&format!("{campaign} --junit junit.xml")).exits(1);
    let junit = scratch.text("junit.xml");
    assert!(junit.contains("<failure") && !junit.contains('\u{fffe}'));

    let entry = &scratch.json("out/summary.json")["findings"][0];
    scratch.write("known.txt", format!("# accepted\r{}\r", entry["signature"].as_str().unwrap()));
    scratch.run(&format!("{campaign} --resume --known known.txt")).exits(0);
}

#[test]
fn a_buffer_of_the_largest_size_takes_a_few_times_that_in_memory() {
    let scratch = Scratch::new();
    let largest = script(SOUND).replace("SIZE 8 SERIES_FROM 3 INC_BY 7", "SIZE 67108864 FILL 11");
    scratch.write("a.amber", largest);
    let limited =
        format!("ulimit -d {}; exec '{BINARY}' a.amber {QUICK} --jobs 1 --strict", 6 * 256 * 1024);
    let mut shell = std::process::Command::new("sh");
    finish(spawn(shell.args(["-c", &limited]).current_dir(scratch.path(""))))
        .exits(0)
        .says("2 variants");
}
