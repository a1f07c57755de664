//! Workers behind `--launcher`.

use std::process::Command;

use crate::support::*;

#[test]
fn the_small_worker_serves_and_the_host_names_the_frames_of_a_stripped_driver() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(TRIGGERING));
    scratch.write("build/faulty.so", scratch.read("faulty.so"));
    finish(spawn(Command::new("strip").arg(scratch.path("faulty.so")))).exits(0);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_spvfuzz-worker"), scratch.path("small"))
        .unwrap();
    scratch.write("start.sh", "[ \"$1\" = ./small ] && exec \"$@\"");
    let board = "device = 'faulty.json'\nlauncher = 'sh start.sh'\nenv = ['FAULT=assertion']\n";
    scratch.write("bare.toml", board);
    let ran = scratch.run("exec a.amber --device bare.toml --worker ./small").exits(1);
    assert!(ran.err.contains("faulty.so+0x") && !ran.err.contains("allocate_registers"));

    scratch.write("board.toml", format!("{board}worker = './small'\nsymbols = 'build'"));
    scratch.run("a.amber --device board.toml --variants 0 --no-shrink --out out").exits(1);
    let (folder, finding) = scratch.only_finding();
    assert!(finding["frames"].to_string().contains("allocate_registers"), "{finding}");
    scratch.run(&format!("check {folder}")).exits(1).says("--worker ./small");

    let path = format!("{folder}/finding.json");
    scratch.write(&path, scratch.text(&path).replace("./small", "./other"));
    scratch.run(&format!("check {folder}")).exits(125).says("--trust");
    scratch.run("exec a.amber --worker ./small").exits(2).says("--launcher");
}

#[test]
fn noise_does_not_break_the_link_and_a_crash_comes_through_it() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("corpus/a.amber", script(SOUND));
    scratch.write("corpus/b.amber", script(TRIGGERING));
    // As `ssh` does, it greets and passes no variable on.
    scratch.write("start.sh", "printf 'Welcome to the board'; exec env -i \"$@\" 2>&1");
    let target = "--device faulty.json --launcher 'sh start.sh' --env FAULT=assertion";
    scratch
        .run(&format!("corpus {target} --seed 1 --variants 1 --only split_block --out out"))
        .exits(1);
    let (folder, finding) = scratch.only_finding();
    assert!(finding["frames"].to_string().contains("allocate_registers"), "{finding}");
    let summary = scratch.json("out/summary.json");
    assert_eq!(summary["shaders"][0]["status"], "tested");
    assert!(summary["cpu_seconds"]["driver"].as_f64().unwrap() > 0.0);
    scratch.run(&format!("check {folder}")).exits(1).says("sh start.sh");
}

#[test]
fn a_link_that_drops_is_not_the_drivers_crash() {
    let scratch = Scratch::new();
    scratch.write("corpus/a.amber", script(SOUND));
    scratch.write("corpus/b.amber", script(&"data[me] = data[me] * 3 + 1; ".repeat(2_000)));
    // No job larger than this gets through.
    scratch.write("start.sh", "dd bs=1 count=60000 2>/dev/null | \"$@\"");
    let target = "--device llvmpipe --launcher 'sh start.sh'";
    scratch
        .run(&format!("corpus {target} --variants 0 --out out"))
        .exits(2)
        .says("1 test never reached");
    let summary = scratch.json("out/summary.json");
    assert_eq!(summary["findings"], serde_json::json!([]));
    assert_eq!([0, 1].map(|file| &summary["shaders"][file]["status"]), ["tested", "skipped"]);
}

#[test]
fn a_test_that_twice_takes_the_board_down_is_a_finding() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("corpus/a.amber", script(TRIGGERING));
    scratch.write("corpus/b.amber", script(SOUND));
    // After each fault, the board refuses five connections.
    let script = "if [ -e rebooting ]; then printf '|' >>refusals
        [ $(($(wc -c <refusals) % 5)) = 0 ] && rm rebooting; exit 255; fi; exec \"$@\"";
    scratch.write("start.sh", script);
    let target = "--device faulty.json --launcher 'sh start.sh' --env FAULT=board --jobs 1";
    scratch.run(&format!("corpus {target} --variants 2 --only split_block --out out")).exits(1);
    assert_eq!(scratch.only_finding().1["origin"]["path"], "corpus/a.amber");
    assert_eq!(scratch.json("out/summary.json")["shaders"][1]["variants"], 2);

    scratch.run("--resume --out out").exits(1);
    assert_eq!(scratch.tally("refusals"), 10);
}

#[test]
fn another_version_or_no_program_at_the_far_end_is_named() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    scratch.write("older.sh", "exec \"$1\" \"$2\" \"$3\" 0.0.1");
    scratch.run("exec a.amber --launcher 'sh older.sh'").exits(2).says("0.0.1 before it");
    scratch.run("exec a.amber --launcher no-such-launcher").exits(2).says("no-such-launcher");
}
