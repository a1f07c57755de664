//! The keys of real findings, each of which a model has labelled with its bug.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use spvfuzz_store::Key;
use spvfuzz_triage::Finding;

use crate::support::*;

/// What the keys reach today. The aim is 1.3 for each bug, which would be 52.
const MOST_KEYS: usize = 83;

#[test]
fn no_two_bugs_share_a_key_and_duplicates_do_not_grow() {
    let read = |path| std::fs::read_to_string(in_repository(path)).unwrap();
    // The set keeps only the fields that a key is made from, and a sample gives the others.
    let sample = "tests/samples/format-3/store/bugs/mismatch-153bc0ada0/reproducer-1/finding.json";
    let mut json: Value = serde_json::from_str(&read(sample)).unwrap();
    let mut labels: BTreeMap<Key, BTreeSet<String>> = BTreeMap::new();
    for line in read("tests/data/labelled.jsonl").lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        json.as_object_mut().unwrap().extend(row["finding"].as_object().unwrap().clone());
        let finding: Finding = serde_json::from_value(json.clone()).unwrap();
        let bug = format!("{}: {}", finding.target.compiler, row["bug"]);
        labels.entry(Key::of(&finding)).or_default().insert(bug);
    }
    for (key, bugs) in &labels {
        assert_eq!(bugs.len(), 1, "{key} hides one of {bugs:?}");
    }
    assert_eq!(BTreeSet::from_iter(labels.values().flatten()).len(), 40);
    assert!(labels.len() <= MOST_KEYS, "{} keys", labels.len());
}
