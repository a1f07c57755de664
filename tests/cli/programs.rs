//! Generated programs in campaigns, and `generate`.

use serde_json::json;

use crate::support::*;

#[test]
fn shards_and_resuming_test_each_program_once() {
    let scratch = Scratch::new();
    let campaign = "--device reference --seed 3 --variants 1 --only split_block --strict";
    let counts = |folder: &str| {
        let summary = scratch.json(&format!("{folder}/summary.json"));
        json!([
            summary["programs"],
            summary["variants"],
            summary["variant_bytes"],
            summary["shaders"]
        ])
    };
    scratch
        .run(&format!("{campaign} --programs 7 --out whole"))
        .exits(0)
        .says("7 generated programs");
    // Each shader of a program gets its variant.
    assert!(counts("whole")[0] == 7 && counts("whole")[1].as_u64() >= Some(7));
    for shard in 1..=2 {
        scratch.run(&format!("{campaign} --programs 7 --shard {shard}/2 --out s{shard}")).exits(0);
    }
    scratch.run("merge s1 s2 --out merged --strict").exits(0);
    assert_eq!(counts("merged"), counts("whole"));
    scratch.run(&format!("{campaign} --programs 3 --out resumed")).exits(0);
    scratch.run("--resume --programs 7 --out resumed").exits(0);
    assert_eq!(counts("resumed"), counts("whole"));
}

#[test]
fn a_wrong_rule_is_found_and_reduced_and_generate_makes_its_program_again() {
    let scratch = Scratch::new();
    scratch.write("corpus/a.amber", script(SOUND));
    let via = scratch.compiler("s/OpShiftRightArithmetic/OpShiftRightLogical/");
    let options = "--device reference --seed 1 --programs 5 --variants 0 --reduce-time 10m";
    scratch.run(&format!("corpus {options} {via} --out out")).exits(1);
    let summary = scratch.json("out/summary.json");
    assert_eq!(
        [&summary["programs"], &summary["shaders"][0]["status"]],
        [&json!(5), &json!("tested")]
    );
    let folder = format!("out/{}", summary["findings"][0]["dir"].as_str().unwrap());
    let finding = scratch.json(&format!("{folder}/finding.json"));
    assert!(finding["instructions"]["reduced"].as_u64().unwrap() < 60, "{finding}");

    scratch.run("generate -o generated --programs 5 --seed 1").exits(0);
    let again = scratch.text(&format!("{}.amber", finding["origin"]["path"].as_str().unwrap()));
    let shader = |script: &str| {
        script.split("\nEND").next().unwrap().split_once("SHADER").unwrap().1.to_owned()
    };
    assert_eq!(shader(&again), shader(&scratch.text(&format!("{folder}/variant.amber"))));
}

#[test]
fn a_timed_campaign_with_no_corpus_mixes_programs_in() {
    let scratch = Scratch::new();
    let child = scratch.start("--device reference --time 1h --out out");
    wait_until("a file is reached", || {
        let journal = std::fs::read_to_string(scratch.path("out/journal.jsonl"));
        journal.is_ok_and(|own| own.contains("builtin/") && own.contains("generated/"))
    });
    signal("INT", child.id());
    finish(child);
    let summary = scratch.json("out/summary.json");
    assert!(summary["programs"].as_u64() > Some(0), "{summary}");
    assert!(summary["shaders"].as_array().unwrap().iter().any(|file| file["status"] == "tested"));
}
