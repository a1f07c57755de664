//! `--baseline`: only what passes on the other build fails the run.

use crate::support::*;

const OLD_BUG: &str = "s/OpISub/OpIAdd/";
const REGRESSION: &str = "s/OpBitCount/OpBitReverse/";
const BOTH_BUILDS: &str =
    "--device reference --via 'sh new.sh {in} {out}' --baseline 'sh old.sh {in} {out}'";

fn with_builds(old: &str, new: &str) -> Scratch {
    let scratch = Scratch::new();
    for (name, sed) in [("old.sh", old), ("new.sh", new)] {
        scratch.compiler(sed);
        scratch.write(name, scratch.read("compiler.sh"));
    }
    scratch
}

#[test]
fn an_old_bug_is_counted_and_not_examined() {
    let scratch = with_builds(OLD_BUG, OLD_BUG);
    scratch.write("a.amber", script(SOUND));
    let campaign = format!("a.amber {BOTH_BUILDS} --variants 2 --only split_block --out out");
    scratch.run(&campaign).exits(0).says("3 tests failed on the baseline too");
    let summary = scratch.json("out/summary.json");
    assert_eq!([&summary["old_failures"], &summary["excused"]], [3, 0]);
    assert_eq!(summary["findings"], serde_json::json!([]));
}

#[test]
fn the_baseline_runs_only_after_an_alarm() {
    let scratch = with_builds("", "");
    scratch.write("old.sh", "touch ran; cp \"$1\" \"$2\"");
    scratch.write("a.amber", script(SOUND));
    scratch.run(&format!("a.amber {BOTH_BUILDS} --variants 2")).exits(0);
    assert!(!scratch.path("ran").exists());
}

#[test]
fn an_old_bug_in_the_same_value_does_not_mask_a_regression() {
    let scratch = with_builds(OLD_BUG, &format!("{OLD_BUG}; {REGRESSION}"));
    scratch.write("a.amber", script("data[me + 4] = bitCount(data[me] - me - 5) - me;"));
    scratch.run(&format!("a.amber {BOTH_BUILDS} --variants 0 --out out")).exits(1);
    let (folder, finding) = scratch.only_finding();
    assert_eq!(finding["cause"]["text"], "needs BitCount");
    scratch.run(&format!("check {folder} --via 'sh old.sh {{in}} {{out}}'")).exits(0);
    for report in [format!("{folder}/report.md"), "out/index.html".to_owned()] {
        assert!(["old.sh", "new.sh"].iter().all(|name| scratch.text(&report).contains(name)));
    }
}

#[test]
fn an_old_bug_that_gives_garbage_is_no_regression() {
    let scratch = with_builds("", "");
    scratch.compiler("s/(OpConstant %[0-9]+) 77$/\\1 '$$'/");
    ["old.sh", "new.sh"].iter().for_each(|name| scratch.write(name, scratch.read("compiler.sh")));
    scratch.write("a.amber", script("data[me + 4] = 77;"));
    scratch.run(&format!("a.amber {BOTH_BUILDS} --variants 0 --out out")).exits(0);
    assert_eq!(scratch.json("out/summary.json")["old_failures"], 1);
}

#[test]
fn offline_compilers_are_compared_by_their_crashes() {
    let scratch = Scratch::new();
    let crash_on =
        |opcodes| format!("spirv-dis \"$1\" | grep -qE '{opcodes}' && kill -s SEGV $$; :");
    scratch.write("old.sh", crash_on("OpISub"));
    scratch.write("new.sh", crash_on("OpISub|OpBitCount"));
    scratch.write("a.amber", script(SOUND));
    scratch.write("b.amber", script("data[me + 4] = bitCount(data[me]);"));
    let builds = "--compiler 'sh new.sh {in}' --baseline 'sh old.sh {in}' --variants 0";
    scratch.run(&format!("a.amber {builds}")).exits(0);
    scratch.run(&format!("a.amber b.amber {builds} --out out")).exits(1);
    assert_eq!(scratch.only_finding().1["cause"]["text"], "needs BitCount");
    scratch.run("a.amber --compiler 'sh new.sh {in}' --baseline 0").exits(2).says("another kind");
}

#[test]
fn two_drivers_with_one_name_are_told_apart_when_they_only_compile() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(TRIGGERING));
    let campaign = "a.amber --device faulty.json --env FAULT=assertion --compile-only --variants 0";
    scratch.run(&format!("{campaign} --baseline faulty.json")).exits(0);
    scratch.run(&format!("{campaign} --baseline llvmpipe --no-shrink --out out")).exits(1);
    let builds = &scratch.only_finding().1["builds"];
    assert!(builds["tested"].as_str().unwrap().ends_with("device `faulty.json`"), "{builds}");
    assert!(builds["baseline"].as_str().unwrap().ends_with("device `llvmpipe`"), "{builds}");
}
