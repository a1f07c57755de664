//! What docs/architecture.md says about who depends on whom.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use crate::support::*;

#[test]
fn the_reference_needs_no_vulkan_and_the_library_no_command() {
    let dependencies = |options: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["tree", "--offline", "--edges=normal", "--prefix=none"])
            .args(options.split(' '));
        let tree = finish(spawn(cargo.current_dir(in_repository("")))).exits(0).out;
        ["ash ", "clap "].map(|name| tree.lines().any(|line| line.starts_with(name)))
    };
    assert_eq!(dependencies("-p spvfuzz-diff"), [true, true]);
    assert_eq!(dependencies("-p spvfuzz-diff --no-default-features"), [false, false]);
    assert_eq!(dependencies("-p spvfuzz-reference"), [false, false]);
}

#[test]
fn the_worker_needs_no_reference_engine_or_generator() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--offline", "--prefix=none", "-p", "spvfuzz-worker"]);
    let tree = finish(spawn(cargo.current_dir(in_repository("")))).exits(0).out;
    let ours = tree.lines().filter_map(|line| line.strip_prefix("spvfuzz-")?.split(' ').next());
    assert_eq!(BTreeSet::from_iter(ours), BTreeSet::from(["ir", "job", "process", "worker"]));
}

/// A module's code, with that of the modules within it.
fn code_of(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code_of(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

/// The names that follow `prefix`, as in `crate::a::B` and `crate::{a, b}`.
fn named_after(prefix: &str, code: &str) -> BTreeSet<String> {
    let first_word = |text: &str| {
        text.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    let paths = code.split(prefix).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_word).collect()
}

#[test]
fn no_modules_depend_on_each_other() {
    let folders = [
        ("src", "crate::"),
        ("triage/src", "crate::"),
        ("harness/src", "crate::"),
        ("harness/src/worker", "super::"),
        ("worker/src", "crate::"),
        ("src/campaign", "super::"),
        ("harness/src/runner", "super::"),
        ("store/src", "crate::"),
        ("src/state", "super::"),
        ("src/cli", "super::"),
        ("src/report", "super::"),
    ];
    for (folder, prefix) in folders {
        let paths =
            std::fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().path());
        let mut uses = BTreeMap::from_iter(paths.map(|path| {
            (
                path.file_stem().unwrap().to_str().unwrap().to_owned(),
                named_after(prefix, &code_of(&path)),
            )
        }));
        // A name that the parent hands on would hide which module it is from.
        let hidden = uses.values().flatten().find(|name| name.starts_with(char::is_uppercase));
        assert_eq!(hidden, None, "in {folder}");
        let is_leaf = |name: &String, uses: &BTreeMap<String, BTreeSet<String>>| {
            uses[name].iter().all(|used| used == name || !uses.contains_key(used))
        };
        while let Some(leaf) = uses.keys().find(|name| is_leaf(name, &uses)).cloned() {
            uses.remove(&leaf);
        }
        assert!(uses.is_empty(), "a cycle in {folder}: {uses:?}");
    }
}
