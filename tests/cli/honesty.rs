//! What was asked for and not done is an error, a warning or a note, and never passes in silence.

use crate::support::*;

const QUICK: &str = "--device reference --seed 1 --variants 2";

#[test]
fn work_that_was_not_done_gives_exit_2() {
    let scratch = Scratch::new();
    scratch.write("corpus/a.amber", script(SOUND));
    scratch.run(&format!("corpus {QUICK} --strict")).exits(0);

    scratch.run(&format!("corpus {QUICK} --shard 1/2 --strict --out shard")).exits(0);
    scratch.run("merge shard --out merged").exits(2).says("only 1 of 2 shards");

    let constant = "#version 450\nlayout(constant_id = 0) const int size = 1;
        layout(binding = 0) buffer B { int n; }; void main() { n = size; }";
    scratch.write("corpus/c.comp", constant);
    scratch.run(&format!("corpus {QUICK} --set size=2")).exits(0);
    scratch.run(&format!("corpus {QUICK} --set size=2 --set sice=2")).exits(2).says("--set sice");
    scratch.run(&format!("corpus/a.amber {QUICK} --set size=2")).exits(2).says("--set size");

    scratch.write("corpus/b.spv", "not SPIR-V");
    scratch.run(&format!("corpus {QUICK}")).exits(2).says("1 of 3 files could not be read");
    // A new finding comes first, except under `--strict`.
    let failing = format!("corpus {QUICK} --no-shrink {}", scratch.compiler("s/OpISub/OpIAdd/"));
    scratch.run(&failing).exits(1);
    scratch.run(&format!("{failing} --strict")).exits(2);

    scratch.write("wrong.amber", script(SOUND) + "EXPECT data IDX 0 EQ 99\n");
    scratch.run(&format!("wrong.amber {QUICK}")).exits(0).says("wrong.amber's own EXPECT fails");
    scratch.run(&format!("wrong.amber {QUICK} --strict")).exits(2);
}

#[test]
fn an_alarm_that_was_never_examined_gives_exit_2() {
    let scratch = Scratch::new();
    // It crashes once, and every later run outlasts the campaign.
    scratch.write("compiler.sh", "[ -e crashed ] && sleep 600; touch crashed; kill -s SEGV $$");
    scratch.write("a.amber", script(SOUND));
    let rest = "--device reference --seed 1 --variants 0 --time 1s --timeout 5m";
    for seed in ["--programs 1", "a.amber"] {
        scratch
            .run(&format!("{seed} {rest} --via 'sh compiler.sh {{in}} {{out}}'"))
            .exits(2)
            .says(" not examined");
        std::fs::remove_file(scratch.path("crashed")).unwrap();
    }
}

#[test]
fn a_failure_that_comes_after_the_end_of_the_time_is_kept() {
    let scratch = Scratch::new();
    scratch.write("compiler.sh", "sleep 3; kill -s SEGV $$");
    scratch.write("a.amber", script(SOUND));
    // The crash falls between the end of the time and the moment at which all work is stopped.
    let command = "a.amber --device reference --variants 0 --time 1s --timeout 5m";
    scratch.run(&format!("{command} --via 'sh compiler.sh {{in}} {{out}}'")).exits(2);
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
    let campaign = format!("corpus --device reference --variants 0 {via} --out out");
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
