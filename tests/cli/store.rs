//! `--store` and the `bugs` commands.

use serde_json::Value;

use crate::support::*;

const VIA: &str = "--via 'sh compiler.sh {in} {out}'";
const SUBTRACTION: &str = "s/OpISub/OpIAdd/";
const COUNT: &str = "s/OpBitCount/OpBitReverse/";

fn with_shaders(sed: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.amber", script(SOUND));
    scratch.write("b.amber", script("data[me + 4] = bitCount(data[me]);"));
    scratch.write("quiet.amber", script("data[me + 4] = data[me];"));
    scratch.compiler(sed);
    scratch
}

fn night(more: &str) -> String {
    format!("{more} --device reference --variants 0 --store store {VIA}")
}

fn bugs(scratch: &Scratch) -> Vec<Value> {
    serde_json::from_str(&scratch.run("bugs list --store store --json").exits(0).out).unwrap()
}

fn statuses(scratch: &Scratch) -> Vec<String> {
    bugs(scratch).iter().map(|bug| bug["status"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_bug_is_new_until_it_is_accepted_and_new_again_when_it_comes_back() {
    let scratch = with_shaders(SUBTRACTION);
    scratch.run(&night("a.amber")).exits(1);
    // Its reproducer keeps the job red, whatever the hunt finds.
    scratch.run(&night("quiet.amber")).exits(1);
    let id = bugs(&scratch)[0]["id"].as_str().unwrap().to_owned();
    scratch.run("bugs accept --store store mismatch-0").exits(2).says("has no bug mismatch-0");
    scratch.run(&format!("bugs accept --store store {id} --note 'issue 7'")).exits(0);

    let known = scratch.run(&night("a.amber --out out")).exits(0).says("known: issue 7");
    assert!(!known.err.contains("found "), "it was reduced again:\n{}", known.err);
    assert_eq!(scratch.json("out/summary.json")["reproducers"][&id]["verdict"], "remains");

    scratch.compiler(COUNT);
    scratch.run(&night("a.amber b.amber --out fixed")).exits(1).says("1 fixed");
    assert_eq!(scratch.json("fixed/summary.json")["fixed"][0], id);
    assert!(scratch.text("fixed/index.html").contains("Fixed since the last campaign"));
    assert_eq!(statuses(&scratch), ["new", "fixed"]);
    scratch.run("bugs accept --store store --all").exits(0).says("accepted 1 bug");
    assert!(!scratch.run(&night("quiet.amber")).exits(0).err.contains("now passes"));

    scratch.compiler(&format!("{COUNT}; {SUBTRACTION}"));
    scratch.run(&night("quiet.amber")).exits(1);
    assert_eq!(statuses(&scratch), ["new", "accepted"]);
    assert_eq!(bugs(&scratch)[0]["id"], id);
}

#[test]
fn check_notes_what_is_fixed_and_runs_no_command_from_the_store() {
    let scratch = with_shaders(SUBTRACTION);
    scratch.run(&night("a.amber")).exits(1);
    scratch.run(&format!("bugs check --store store {VIA}")).exits(1);
    scratch.write("compiler.sh", "touch ran; cp \"$1\" \"$2\"");
    scratch.run("bugs check --store store").exits(2).says("sh compiler.sh");
    scratch.run("quiet.amber --device reference --variants 0 --store store").exits(0);
    assert!(!scratch.path("ran").exists());
    assert_eq!(statuses(&scratch), ["new"]);
    scratch.run(&format!("bugs check --store store {VIA}")).exits(0);
    assert_eq!(statuses(&scratch), ["fixed"]);
}

#[test]
fn two_writers_lose_nothing_and_a_merge_fills_a_store_that_its_shards_did_not_have() {
    let scratch = with_shaders(&format!("{COUNT}; {SUBTRACTION}"));
    let both = ["a", "b"].map(|name| scratch.start(&night(&format!("{name}.amber --out {name}"))));
    both.into_iter().for_each(|campaign| drop(finish(campaign).exits(1)));
    assert_eq!(statuses(&scratch), ["new", "new"]);
    std::fs::remove_dir_all(scratch.path("store")).unwrap();
    scratch.run("merge a b --out first --store store").exits(1);
    scratch.run("bugs accept --store store --all").exits(0).says("2 bugs");
    scratch.run("merge a b --out second --store store").exits(0);
}

#[test]
fn a_write_that_fails_or_is_cut_off_leaves_the_store_whole() {
    let scratch = with_shaders(SUBTRACTION);
    scratch.run(&night("a.amber")).exits(1);
    let before = bugs(&scratch);
    let mut full = std::process::Command::new("sh");
    let accept = "trap '' XFSZ; ulimit -f 0; exec \"$0\" bugs accept --store store --all";
    full.args(["-c", accept, BINARY]).current_dir(scratch.path(""));
    finish(spawn(&mut full)).exits(2).says("bug.json");
    scratch.write("store/bugs/crash-0123456789/reproducer-1.part/finding.json", "{");
    assert_eq!(bugs(&scratch), before);

    scratch.write("store/store.json", r#"{"format": 99}"#);
    scratch.run(&night("a.amber")).exits(2).says("store.json: it has format 99");
    scratch.run("a.amber --device reference --store .").exits(2).says("is no store");
    scratch.run("bugs list --store nowhere").exits(2).says("no such store");
}

#[test]
fn what_is_left_undecided_gives_exit_2_and_the_next_campaign_finishes_it() {
    let scratch = with_shaders(SUBTRACTION);
    let sound = scratch.text("compiler.sh");
    let stall = "[ -d out/findings ] && touch stalled && sleep 600";
    scratch.write("compiler.sh", format!("{stall}\n{sound}"));
    let running = scratch.start(&night("a.amber --timeout 5m --out out"));
    wait_until("reduction to stall", || scratch.path("stalled").exists());
    signal("TERM", running.id());
    finish(running).exits(2).says("undecided");
    assert_eq!(scratch.json("out/summary.json")["findings"][0]["status"], "undecided");
    assert!(bugs(&scratch).is_empty());

    scratch.write("compiler.sh", sound);
    scratch.run(&night("quiet.amber")).exits(1).says("needs ISub");
    assert_eq!(statuses(&scratch), ["new"]);
    assert_eq!(std::fs::read_dir(scratch.path("store/undecided")).unwrap().count(), 0);
}

#[test]
fn a_timed_campaign_steers_its_programs_around_a_frequent_bug() {
    let scratch = with_shaders("s/OpBitwiseXor/OpBitwiseAnd/");
    let running =
        scratch.start(&format!("--programs 9999 --time 1h --seed 1 {}", night("--out out")));
    let journal = || std::fs::read_to_string(scratch.path("out/journal.jsonl")).unwrap_or_default();
    wait_until("the campaign to steer", || journal().contains("\"avoided\""));
    signal("TERM", running.id());
    finish(running).exits(1);
    assert!(journal().contains(",\"BitwiseXor\"]}"));
}
