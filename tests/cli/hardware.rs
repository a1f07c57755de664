//! How GPUs fail and software drivers do not, played by `tests/faulty_driver`.

use serde_json::json;

use crate::support::*;

const GPU: &str = "--device faulty.json --env HARDWARE=1 --seed 1 --only split_block --out out";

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
fn a_lost_device_is_a_crash_and_a_watchdog_a_hang_unless_the_shader_is_slow() {
    for (fault, options, kind) in [
        ("lost", "", "crash"),
        ("watchdog", "", "hang"),
        // The watchdog comes after the time limit, and before the longer limit that confirms a hang.
        ("watchdog", "--timeout 1s --env WATCHDOG_MS=1600", "hang"),
        ("watchdog", "--timeout 1s --env WATCHDOG_MS=1600 --env HARDWARE=1", "hang"),
    ] {
        let (ran, scratch) = campaign(fault, TRIGGERING, &format!("--variants 1 {options}"));
        ran.exits(1);
        assert_eq!(scratch.only_finding().1["kind"], kind);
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

#[test]
fn a_file_whose_original_met_another_tests_fault_is_tried_again() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(TRIGGERING));
    // The fault strikes at the second job with the trigger, which is now the original.
    scratch.write("jobs", "|");
    scratch.run(&format!("a.amber {GPU} --env FAULT=bystander --variants 3")).exits(0);
    assert_eq!(scratch.tally("losses"), 1);
    assert_eq!(scratch.json("out/summary.json")["variants"], 3);
}

#[test]
fn a_device_that_stays_broken_stops_the_campaign_and_the_test_that_broke_it_is_named() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("corpus/a.amber", script(TRIGGERING));
    for name in ["b", "c", "d"] {
        let shader =
            "#version 450\nlayout(location = 0) out vec4 color; void main() { color = vec4(1); }";
        scratch.write(&format!("corpus/{name}.frag"), shader);
    }
    let run = || {
        let command = format!("corpus {GPU} --env FAULT=breaks_draws --variants 2 --resume");
        finish(spawn(scratch.command(&command).env("SPVFUZZ_RECOVERY_SECONDS", "1")))
    };
    for _ in 0..2 {
        run()
            .exits(2)
            .says("did not recover")
            .says("the first to run was")
            .says("variant 0 of corpus/a.amber.");
        assert_eq!(scratch.json("out/summary.json")["findings"], json!([]));
        // Until the device is reset, no test is run, so none can be blamed.
        run().exits(2).says("fails a trivial draw");
        std::fs::remove_file(scratch.path("broken")).unwrap();
    }
    assert!(scratch.tally("losses") < 25);

    // It has now taken the device down twice, so it is filed, and the campaign gets past it.
    run().exits(1);
    assert_eq!(scratch.only_finding().1["origin"]["path"], "corpus/a.amber");
    assert_eq!(scratch.json("out/summary.json")["variants"], 6);
    assert!(!scratch.path("broken").exists());
}

#[test]
fn a_reset_is_waited_out() {
    let (ran, scratch) = campaign("reset", TRIGGERING, "--variants 2 --env HARDWARE=1");
    ran.exits(1);
    assert_eq!(scratch.only_finding().1["origin"]["path"], "corpus/b.amber");
    assert_eq!(scratch.json("out/summary.json")["shaders"][0]["variants"], 2);
}

#[test]
fn one_finding_costs_at_most_25_device_losses() {
    let scratch = Scratch::with_faulty_driver();
    let filler = "if (data[me] > 5) data[me] = data[me] * 3 + me; else data[me] -= 7; ".repeat(12);
    scratch.write("a.amber", script(&format!("{filler} {TRIGGERING} {filler}")));
    scratch.run(&format!("a.amber {GPU} --env FAULT=lost --variants 5")).exits(1);
    let sizes = &scratch.only_finding().1["instructions"];
    assert!(sizes["reduced"].as_u64() < sizes["original"].as_u64());
    assert!((5..=25).contains(&scratch.tally("losses")), "{}", scratch.tally("losses"));
}

#[test]
fn one_job_runs_one_test_at_a_time() {
    for (jobs, has_overlaps) in [(1, false), (4, true)] {
        let options = format!("--variants 12 --jobs {jobs} --env JOB_MS=40 --env HARDWARE=1");
        let (ran, scratch) = campaign("assertion", TRIGGERING, &options);
        ran.exits(1);
        assert_eq!(scratch.tally("overlaps") > 0, has_overlaps);
    }
}

#[test]
fn the_journal_is_synced_in_groups_and_still_names_what_was_running() {
    let scratch = Scratch::with_faulty_driver();
    scratch.write("a.amber", script(SOUND));
    let command = format!("a.amber {GPU} --variants 100 --resume");
    scratch.run(&command).exits(0);
    let journal = scratch.text("out/journal.jsonl");
    assert!((2..12).contains(&journal.matches("\"syncing\"").count()), "{journal}");

    // A machine that goes down keeps only what was synced. The third group has variants 6 to 13.
    let end = journal.match_indices("\"syncing\"\n").nth(2).unwrap();
    scratch.write("out/journal.jsonl", &journal[..end.0 + end.1.len()]);
    scratch.run(&command).exits(0);
    let summary = scratch.json("out/summary.json");
    let suspects = summary["suspects"].as_array().unwrap();
    assert!(
        (6..14).all(|variant| suspects.iter().any(|own| own["variant"] == variant)),
        "{summary}"
    );
    assert!(suspects.len() < 16 && summary["variants"] == 100, "{summary}");
}
