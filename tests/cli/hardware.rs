//! How GPUs fail and software drivers do not, played by `tests/faulty_driver`.

use serde_json::json;

use crate::support::*;

/// Runs a campaign on a sound file and on one with this body.
fn campaign(fault: &str, body: &str, options: &str) -> (Ran, Scratch) {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("corpus/a.amber", script(SOUND));
    scratch.write("corpus/b.amber", script(body));
    let common = "--device faulty.json --seed 1 --only split_block --no-shrink --out out";
    (scratch.run(&format!("corpus {common} --env FAULT={fault} {options}")), scratch)
}

#[test]
fn a_device_that_runs_nothing_is_refused() {
    campaign("idle", SOUND, "--variants 1")
        .0
        .exits(2)
        .says("fails a trivial job")
        .says("--compile-only");
    campaign("idle", SOUND, "--variants 1 --compile-only").0.exits(0);
}

#[test]
fn a_device_that_takes_one_process_at_a_time_is_shared() {
    let (ran, scratch) = campaign("one_device", SOUND, "--variants 8 --jobs 3 --strict -v");
    ran.exits(0).says("TOO_MANY_OBJECTS");
    assert_eq!(scratch.json("out/summary.json")["variants"], 16);
}

#[test]
fn a_lost_device_is_a_crash_unless_a_watchdog_may_have_ended_a_slow_shader() {
    for fault in ["lost", "watchdog"] {
        let (ran, scratch) = campaign(fault, TRIGGERING, "--variants 1");
        ran.exits(1).says("DEVICE_LOST");
        assert_eq!(scratch.only_finding().1["kind"], "crash");
        assert_eq!(scratch.json("out/summary.json")["shaders"][0]["variants"], 1);
    }
    let inner = "x = x * 3 + 1; ".repeat(12);
    let slow = format!(
        "int x = me; for (int i = 0; i < 20000; i++) {{ {inner} }} data[me] = x; {TRIGGERING}"
    );
    let (ran, scratch) = campaign("watchdog", &slow, "--variants 0");
    ran.exits(0);
    assert!(scratch.only_finding().1["doubt"].as_str().unwrap().contains("watchdog"));
}

#[test]
fn a_compile_that_fails_for_host_memory_is_a_finding_and_a_full_device_is_none() {
    let (ran, scratch) = campaign("no_host_memory", TRIGGERING, "--variants 0");
    ran.exits(1);
    assert_eq!(scratch.only_finding().1["kind"], "compile_error");

    let (ran, scratch) = campaign("no_device_memory", TRIGGERING, "--variants 1");
    ran.exits(0).says("out of memory");
    let summary = scratch.json("out/summary.json");
    assert_eq!(
        [&summary["shaders"][1]["status"], &summary["findings"]],
        [&json!("skipped"), &json!([])]
    );
}

#[test]
fn a_job_is_not_blamed_for_what_another_has_done_to_the_device() {
    let (ran, scratch) = campaign("bystander", TRIGGERING, "--variants 1");
    ran.exits(0).says("1 alarm excused: it passes alone");
    assert_eq!(scratch.json("out/summary.json")["findings"], json!([]));

    let (ran, scratch) = campaign("wedged", TRIGGERING, "--variants 1");
    ran.exits(0);
    assert!(scratch.only_finding().1["doubt"].as_str().unwrap().contains("passed before"));
}
