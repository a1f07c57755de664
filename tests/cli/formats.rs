//! What earlier releases wrote still opens. `tests/samples` has a folder for each format version.

use std::process::Command;

use crate::support::*;

fn with_samples() -> Scratch {
    let scratch = Scratch::new();
    let copied = Command::new("cp")
        .arg("-R")
        .arg(in_repository("tests/samples/format-1/."))
        .arg(scratch.path(""))
        .status();
    assert!(copied.unwrap().success());
    scratch
}

#[test]
fn logs_replay_whole_and_to_the_same_bytes() {
    let scratch = with_samples();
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
    let scratch = with_samples();
    let before = scratch.json("campaign/summary.json");
    let finding = format!("campaign/{}", before["findings"][0]["dir"].as_str().unwrap());
    scratch.run(&format!("check {finding}")).exits(1);
    scratch.run("merge campaign --out merged").exits(1);
    assert_eq!(results(&scratch.json("merged/summary.json")), results(&before));
    scratch.run("--resume --out campaign --known merged/summary.json").exits(0);
    assert_eq!(results(&scratch.json("campaign/summary.json")), results(&before));
}
