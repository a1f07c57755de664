//! Workers and campaigns that die, hang, are interrupted or are split.

use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// A campaign with one finding: a compiler that dies of any `OpCopyObject`.
fn prepare(scratch: &Scratch) -> &'static str {
    scratch.write("corpus/a.amber", script(SOUND));
    scratch.write("corpus/b.amber", script("data[me + 4] = data[me] ^ 5;"));
    scratch.write(
        "compiler.sh",
        "[ $(spirv-dis \"$1\" | grep -c OpCopyObject) -gt 2 ] && kill -s ABRT $$; cp \"$1\" \"$2\"",
    );
    "corpus --device reference --seed 3 --variants 15 --only add_synonym,split_block --via 'sh compiler.sh {in} {out}'"
}

fn unbroken(scratch: &Scratch, campaign: &str) -> Value {
    scratch.run(&format!("{campaign} --jobs 1 --out whole")).exits(1);
    let summary = scratch.json("whole/summary.json");
    assert!((2..30).contains(&summary["findings"][0]["count"].as_u64().unwrap()));
    results(&summary)
}

#[test]
fn a_killed_worker_and_an_endless_shader_do_not_stop_the_campaign() {
    let scratch = Scratch::new();
    scratch.write("corpus/a.amber", script(SOUND));
    // One thread takes two files at a time, so this one comes well after the kill.
    scratch.write(
        "corpus/c.amber",
        script("int x = data[me]; while (x != 5) x = x * 4; data[me + 4] = x;"),
    );
    scratch.write("corpus/b.amber", script("data[me + 4] = data[me] + 1;"));
    let campaign = scratch.start("corpus --device swiftshader --jobs 1 --variants 30 --only split_block --timeout 2s --out out");
    scratch.wait_for_tests("out", 2);
    workers_of(&campaign).into_iter().for_each(|worker| signal("KILL", worker));
    finish(campaign).exits(0);

    let summary = scratch.json("out/summary.json");
    assert_eq!(scratch.only_finding().1["kind"], "crash");
    assert_eq!(summary["shaders"][2]["status"], "compile_only");
    assert_eq!([&summary["shaders"][0]["variants"], &summary["shaders"][1]["variants"]], [30, 30]);
    assert_eq!(summary["complete"], true);
}

#[test]
fn no_worker_outlives_a_killed_campaign() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    let mut campaign =
        scratch.start("a.amber --device swiftshader --time 1h --only split_block --out out");
    scratch.wait_for_tests("out", 2);
    scratch.run("a.amber --device swiftshader --out out --resume").exits(2).says("in use");
    let workers = workers_of(&campaign);
    campaign.kill().unwrap();
    campaign.wait().unwrap();
    assert!(!workers.is_empty());
    let is_gone =
        |pid: &u32| std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty();
    wait_until("the workers to end", || workers.iter().all(is_gone));
}

#[test]
fn killed_interrupted_or_out_of_disk_it_resumes_to_the_same_results() {
    let scratch = Scratch::new();
    let campaign = prepare(&scratch);
    let expected = unbroken(&scratch, campaign);

    let mut killed = scratch.start(&format!("{campaign} --jobs 2 --out killed"));
    scratch.wait_for_tests("killed", 8);
    killed.kill().unwrap();
    killed.wait().unwrap();
    let journal = scratch.text("killed/journal.jsonl");
    let count = |start: &str| journal.lines().filter(|line| line.starts_with(start)).count();
    let started = count("{\"started\":{\"test\"") + count("{\"started\":{\"survey\"");
    let running = started - count("{\"tested\"") - count("{\"surveyed\"");
    scratch.write("killed/journal.jsonl", journal + "{\"tested\":[{\"fi");
    scratch.run("--resume --out killed").exits(1);
    let resumed = scratch.json("killed/summary.json");
    assert_eq!(
        (results(&resumed), resumed["suspects"].as_array().unwrap().len()),
        (expected.clone(), running)
    );

    let interrupted = scratch.start(&format!("{campaign} --jobs 2 --out interrupted"));
    scratch.wait_for_tests("interrupted", 3);
    signal("INT", interrupted.id());
    finish(interrupted).says("--resume");
    assert_eq!(scratch.json("interrupted/summary.json")["complete"], false);
    scratch.run(&format!("{campaign} --resume --out interrupted")).exits(1);
    let resumed = scratch.json("interrupted/summary.json");
    assert_eq!(
        (results(&resumed), resumed["suspects"].as_array().unwrap().len()),
        (expected.clone(), 0)
    );

    // A folder in the place of the page's draft makes its write fail, as a full disk would.
    let full = scratch.start(&format!("{campaign} --out full"));
    scratch.wait_for_tests("full", 1);
    std::fs::create_dir(scratch.path("full/index.html.part")).unwrap();
    finish(full).exits(2).says("cannot write full/index.html");
    assert_eq!(results(&scratch.json("full/summary.json")), expected);
}

#[test]
fn a_write_that_fails_ends_the_campaign_with_a_whole_summary() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    let campaign =
        "a.amber --device reference --seed 1 --variants 300 --only split_block --out out";
    let mut limited = Command::new("sh");
    limited
        .args(["-c", &format!("ulimit -f 16; exec '{BINARY}' {campaign}")])
        .current_dir(scratch.path(""));
    finish(spawn(&mut limited)).exits(2).says("cannot write out/journal.jsonl");
    assert!((1..300).contains(&scratch.json("out/summary.json")["variants"].as_u64().unwrap()));
    scratch.run(&format!("{campaign} --resume")).exits(0);
    assert_eq!(scratch.json("out/summary.json")["variants"], 300);
}

#[test]
fn merged_shards_give_what_one_run_does() {
    let scratch = Scratch::new();
    let campaign = prepare(&scratch);
    let expected = unbroken(&scratch, campaign);
    for shard in 1..=3 {
        scratch.run(&format!("{campaign} --shard {shard}/3 --out shard{shard}"));
        assert_eq!(scratch.json(&format!("shard{shard}/summary.json"))["variants"], 10);
    }
    scratch.run("merge shard1 shard2 shard3 --out merged").exits(1);
    assert_eq!(results(&scratch.json("merged/summary.json")), expected);
    let [merged, whole] =
        ["merged", "whole"].map(|out| scratch.json(&format!("{out}/summary.json")));
    assert!(whole["variant_bytes"].as_u64() > Some(0));
    assert_eq!(merged["variant_bytes"], whole["variant_bytes"]);
    assert_eq!(merged["kinds"], whole["kinds"]);
    // The summary is drawn from the journal alone.
    std::fs::remove_file(scratch.path("whole/summary.json")).unwrap();
    scratch.run("--resume --out whole").exits(1);
    assert_eq!(scratch.json("whole/summary.json")["kinds"], whole["kinds"]);
    scratch.run("merge shard1 shard1 --out twice").exits(2).says("the same part");
    scratch.run("merge shard1 shard2 --out some").says("only 2 of 3");
}

#[test]
fn a_judgement_that_an_interrupt_cuts_short_counts_for_nothing() {
    let scratch = Scratch::new();
    let body = "int x = me; for (int i = 0; i < 9000; i++) for (int j = 0; j < 9000; j++) x++; data[me] = x;";
    scratch.write("a.amber", script(body));
    let campaign = scratch.start("a.amber --device reference --out out");
    let journal = || std::fs::read_to_string(scratch.path("out/journal.jsonl")).unwrap_or_default();
    wait_until("the survey", || journal().contains("started"));
    signal("INT", campaign.id());
    finish(campaign).says("--resume");
    assert!(journal().contains("abandoned") && !journal().contains("surveyed"), "{}", journal());
}

#[test]
fn a_launcher_still_starts_workers_after_the_program_is_rebuilt() {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    // The first worker's launcher replaces the program, and more workers follow.
    scratch.write("launch.sh", "[ -e next ] && mv next tool; exec \"$@\"");
    let built = env!("CARGO_BIN_EXE_spvfuzz-diff");
    let line = "cp \"$0\" tool && cp tool next && ./tool a.amber --device llvmpipe \
        --launcher 'sh launch.sh' --variants 1 --only split_block --strict --out out";
    let ran = Command::new("sh").args(["-c", line, built]).current_dir(scratch.path("")).output();
    let ran = ran.unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    assert!(!scratch.path("next").exists());
}
