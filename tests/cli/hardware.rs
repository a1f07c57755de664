//! How GPUs fail and software drivers do not, played by `tests/faulty_driver`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const TRIGGERING: &str = "data[me + 4] = data[me] ^ 0x5eed0bad;";

/// Runs a campaign on a sound file and on one with this body.
fn campaign(fault: &str, body: &str, options: &str) -> (Ran, Scratch) {
    let scratch = Scratch::new();
    let mut rustc = Command::new("rustc");
    rustc
        .args(["--edition=2024", "--crate-type=cdylib", "-Dwarnings", "-o"])
        .arg(scratch.path("faulty.so"));
    finish(spawn(rustc.arg(in_repository("tests/faulty_driver/lib.rs")))).exits(0);
    let manifest = json!({
        "file_format_version": "1.0.0",
        "ICD": { "api_version": "1.3.0", "library_path": scratch.path("faulty.so") },
    });
    scratch.write("faulty.json", manifest.to_string());
    scratch.write("corpus/a.amber", script(SOUND));
    scratch.write("corpus/b.amber", script(body));
    let common = "--device faulty.json --seed 1 --only split_block --no-shrink --out out";
    (scratch.run(&format!("corpus {common} --env FAULT={fault} {options}")), scratch)
}

fn only_finding(scratch: &Scratch) -> Value {
    let summary = scratch.json("out/summary.json");
    assert_eq!(summary["findings"].as_array().unwrap().len(), 1, "{summary}");
    scratch.json(&format!("out/{}/finding.json", summary["findings"][0]["dir"].as_str().unwrap()))
}

#[test]
fn a_device_that_runs_nothing_is_refused() {
    campaign("idle", SOUND, "--variants 1").0.exits(2).says("fails a trivial job");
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
        assert_eq!(only_finding(&scratch)["kind"], "crash");
        assert_eq!(scratch.json("out/summary.json")["shaders"][0]["variants"], 1);
    }
    let inner = "x = x * 3 + 1; ".repeat(12);
    let slow = format!(
        "int x = me; for (int i = 0; i < 20000; i++) {{ {inner} }} data[me] = x; {TRIGGERING}"
    );
    let (ran, scratch) = campaign("watchdog", &slow, "--variants 0");
    ran.exits(0);
    assert!(only_finding(&scratch)["doubt"].as_str().unwrap().contains("watchdog"));
}

#[test]
fn a_compile_that_fails_for_host_memory_is_a_finding_and_a_full_device_is_none() {
    let (ran, scratch) = campaign("no_host_memory", TRIGGERING, "--variants 0");
    ran.exits(1);
    assert_eq!(only_finding(&scratch)["kind"], "compile_error");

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
    assert!(only_finding(&scratch)["doubt"].as_str().unwrap().contains("passed before"));
}
