//! A campaign keeps its time, and loses nothing by that. The bounds are generous, for busy machines.

use std::time::{Duration, Instant};

use crate::support::*;

const VIA: &str = "--via 'sh compiler.sh {in} {out}'";
const ONE_KIND: &str = "--device reference --seed 1 --only set_memory_operands_mask";
/// Far less than the time limits and sleeps below, which it would otherwise wait for.
const SOON: Duration = Duration::from_secs(40);

/// A compiler that copies its input, but first runs a command if that has a `Volatile` access.
fn on_volatile(scratch: &Scratch, command: &str) {
    scratch.write("a.amber", script(SOUND));
    scratch.write(
        "compiler.sh",
        format!(
            "if spirv-dis \"$1\" | grep -q 'OpLoad.*Volatile'; then {command}; fi; cp \"$1\" \"$2\""
        ),
    );
}

#[test]
fn the_time_and_a_signal_end_a_campaign_whose_compiler_hangs() {
    let scratch = Scratch::new();
    on_volatile(&scratch, "touch hung; sleep 600");
    let campaign = format!("a.amber {ONE_KIND} --timeout 5m {VIA}");
    let start = Instant::now();
    scratch.run(&format!("{campaign} --time 3s --out timed"));
    assert!(start.elapsed() < SOON);

    std::fs::remove_file(scratch.path("hung")).ok();
    let running = scratch.start(&format!("{campaign} --out signalled"));
    wait_until("the compiler to hang", || scratch.path("hung").exists());
    let start = Instant::now();
    signal("HUP", running.id());
    finish(running).exits(2).says("warning: the campaign did not run to its end");
    assert!(start.elapsed() < SOON);
}

#[test]
fn what_the_time_leaves_is_saved_as_it_stands_and_resume_finishes_it() {
    let scratch = Scratch::new();
    // While `slow` exists, the first variant that is cut down holds triage up for good.
    let stall = "[ -e slow ] && [ -d out/findings ] && sleep 600";
    on_volatile(&scratch, &format!("{stall}; kill -s ABRT $$"));
    scratch.write("slow", "");
    let campaign = format!("a.amber {ONE_KIND} --variants 1 --timeout 5m --out out {VIA}");
    scratch.run(&format!("{campaign} --time 15s")).exits(1).says("1 alarm not examined to the end");
    let finding = |summary: &serde_json::Value| {
        assert_eq!(summary["findings"].as_array().unwrap().len(), 1, "{summary}");
        let dir = summary["findings"][0]["dir"].as_str().unwrap();
        scratch.run(&format!("check out/{dir}")).exits(1).says("using the finding's --via");
        scratch.json(&format!("out/{dir}/finding.json"))
    };
    std::fs::remove_file(scratch.path("slow")).unwrap();
    let before = finding(&scratch.json("out/summary.json"));
    assert_eq!([&before["unfinished"], &before["confirmed"]], [true, true]);

    scratch.run("--resume --out out").exits(1);
    let summary = scratch.json("out/summary.json");
    let after = finding(&summary);
    assert_ne!(after["unfinished"], true);
    assert!(after["instructions"]["reduced"].as_u64() < before["instructions"]["reduced"].as_u64());
    assert_eq!([&summary["variants"], &summary["waiting"]], [1, 0]);
    assert_eq!(std::fs::read_dir(scratch.path("out/findings")).unwrap().count(), 1);
}

#[test]
fn hunting_goes_on_beside_triage_and_two_kills_lose_no_alarm() {
    let scratch = Scratch::new();
    // Only the first module with the fault crashes, and `mkdir` lets only one of two threads be first.
    // While `slow` exists, running that module again stalls.
    let again =
        "cmp -s \"$1\" first && { [ -e slow ] && touch stalled && sleep 600; kill -s ABRT $$; }";
    on_volatile(
        &scratch,
        &format!("mkdir claimed 2>/dev/null && {{ cp \"$1\" first; kill -s ABRT $$; }}; {again}"),
    );
    scratch.write("slow", "");
    let options = "--jobs 2 --timeout 5m --out out --resume";
    let campaign = format!("a.amber {ONE_KIND} --variants 6 --no-shrink {options} {VIA}");
    for _ in 0..2 {
        let mut running = scratch.start(&campaign);
        wait_until("triage to stall", || std::fs::remove_file(scratch.path("stalled")).is_ok());
        scratch.wait_for_tests("out", 7);
        running.kill().unwrap();
        running.wait().unwrap();
        assert_eq!(std::fs::read_dir(scratch.path("out/alarms")).unwrap().count(), 1);
    }
    std::fs::remove_file(scratch.path("slow")).unwrap();
    scratch.run(&campaign).exits(1);
    assert_eq!(scratch.json("out/summary.json")["findings"][0]["kind"], "crash");
    assert_eq!(std::fs::read_dir(scratch.path("out/alarms")).unwrap().count(), 0);
}

#[test]
fn a_compile_that_is_starved_of_cpu_is_no_hang() {
    let scratch = Scratch::new();
    let sip = "i=0; while [ $i -lt 8000 ]; do i=$((i + 1)); done; sleep 0.25";
    on_volatile(&scratch, &format!("for _ in $(seq 14); do {sip}; done"));
    let campaign = format!("a.amber {ONE_KIND} --variants 1 --timeout 2s --no-shrink {VIA}");
    scratch.run(&format!("{campaign} --strict --out starved")).exits(0);
    assert_eq!(scratch.json("starved/summary.json")["findings"], serde_json::json!([]));

    on_volatile(&scratch, "while :; do :; done");
    scratch
        .run(&format!("{campaign} --timeout 1s --out spinning").replace("--timeout 2s", ""))
        .exits(1);
    assert_eq!(scratch.json("spinning/summary.json")["findings"][0]["kind"], "hang");
}
