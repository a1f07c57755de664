//! What earlier releases wrote still opens. `tests/samples` has a folder for each format version.

use std::process::Command;

use crate::support::*;

fn with_samples(folder: &str) -> Scratch {
    let scratch = Scratch::new();
    let copied = Command::new("cp")
        .arg("-R")
        .arg(in_repository(&format!("tests/samples/format-{folder}/.")))
        .arg(scratch.path(""))
        .status();
    assert!(copied.unwrap().success());
    scratch
}

#[test]
fn logs_replay_whole_and_to_the_same_bytes() {
    let scratch = with_samples("1");
    let folders: Vec<_> = std::fs::read_dir(scratch.path("logs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let read = |name| std::fs::read(folder.join(name)).unwrap();
        let log = spvfuzz_diff::Log::from_json(read("transformations.json")).unwrap();
        let variant =
            spvfuzz_diff::Shader::from_bytes(&read("original.spv")).unwrap().replay(&log).unwrap();
        assert_eq!(variant.log().steps().len(), log.steps().len(), "{}", folder.display());
        assert!(variant.to_bytes() == read("variant.spv"), "{}", folder.display());
    }
}

#[test]
fn a_campaign_and_its_findings_can_be_checked_merged_and_resumed() {
    let scratch = with_samples("1");
    let before = scratch.json("campaign/summary.json");
    let finding = format!("campaign/{}", before["findings"][0]["dir"].as_str().unwrap());
    scratch.run(&format!("check {finding} --trust")).exits(1);
    scratch.run("merge campaign --out merged").exits(1);
    assert_eq!(results(&scratch.json("merged/summary.json")), results(&before));
    scratch.run("--resume --trust --out campaign --known merged/summary.json").exits(0);
    // Resuming judges the file again, and adds what the first release did not measure.
    let mut after = scratch.json("campaign/summary.json");
    assert_eq!(after["shaders"][0].as_object_mut().unwrap().remove("covered").unwrap(), 1.0);
    assert_eq!(results(&after), results(&before));
}

#[test]
fn the_waiting_alarms_of_a_campaign_are_finished() {
    let scratch = with_samples("2");
    scratch
        .run("check campaign/findings/mismatch-unfinished-0-0-1-0 --trust")
        .exits(1)
        .says("NOTE=sample");
    scratch.run("--resume --trust --out campaign --strict").exits(1);
    let summary = scratch.json("campaign/summary.json");
    let finding = &summary["findings"][0];
    assert_eq!([&summary["waiting"], &finding["count"], &finding["steps"]], [0, 2, 1]);
}

#[test]
fn causes_coverage_set_values_and_known_lists_are_read_back() {
    let scratch = with_samples("2/kernel");
    let before = scratch.json("campaign/summary.json");
    let finding = format!("campaign/{}", before["findings"][0]["dir"].as_str().unwrap());
    scratch.run(&format!("check {finding} --trust")).exits(1);
    scratch.run(&format!("exec {finding}/repro.vk_shader_test --device reference")).exits(0);
    scratch.run("--resume --trust --out campaign --known known.txt").exits(0);
    let after = scratch.json("campaign/summary.json");
    assert_eq!(after["shaders"], before["shaders"]);
    assert_eq!(after["findings"][0]["dir"], before["findings"][0]["dir"]);
    assert_eq!(after["plan"], before["plan"]);
    assert_eq!(after["findings"][0]["cause"], before["findings"][0]["cause"]);
    assert_eq!(after["findings"][0]["note"], "a note");
}

#[test]
fn a_store_and_a_campaign_with_an_undecided_alarm_go_on() {
    let scratch = with_samples("3");
    let listed = scratch.run("bugs list --store store").exits(0).says("1 undecided alarm").out;
    assert!(listed.contains("accepted") && listed.contains("a note"), "{listed}");
    let via = "--via 'sh compiler.sh {in} {out}'";
    scratch
        .run(&format!("corpus/a.amber --device reference --variants 0 --store store {via}"))
        .exits(1)
        .says("known: a note")
        .says("needs BitCount");
    scratch.run("bugs accept --store store --all").exits(0);
    scratch.run("--resume --trust --out campaign --store store").exits(0);
    assert_eq!(scratch.json("campaign/summary.json")["findings"].as_array().unwrap().len(), 2);
}

#[test]
fn a_finding_of_a_driver_keeps_its_inputs_operands_and_hints() {
    let (scratch, folder) = (with_samples("3/driver"), "mismatch-89bda1e969");
    let finding = spvfuzz_store::read_finding(&scratch.path(folder)).unwrap();
    let written = scratch.json(&format!("{folder}/finding.json"));
    assert_eq!(serde_json::to_value(&finding).unwrap(), written);
    assert_eq!(finding.inputs, ["data._m0 = 2047"]);
    assert!(finding.spirv_opt.is_some() && finding.location.unwrap().operands.len() == 1);
    scratch.run(&format!("check {folder} --device reference")).exits(0);
}

#[test]
fn zero_words_after_a_module_are_padding() {
    let scratch = with_samples("1");
    scratch.write("padded.spv", [scratch.read("logs/0/original.spv"), vec![0; 12]].concat());
    scratch.run("replay padded.spv logs/0/transformations.json -o variant.spv").exits(0);
    assert_eq!(scratch.read("variant.spv"), scratch.read("logs/0/variant.spv"));
    scratch.run("padded.spv --device reference --variants 1 --strict").exits(0);
}
