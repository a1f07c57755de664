//! `bugs list`, `bugs accept` and `bugs check`, which work on a store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;
use spvfuzz_harness::Setup;
use spvfuzz_store::{Known, Record, Sighting, Status, Store, StoredBug, files};

use super::args::{BugsCheckArgs, BugsCommand};
use super::exit::{self, Exit, print};
use super::targets;
use crate::state::results::Verdict;
use crate::stored;
use crate::text::{counted, printable, say};

pub fn run(command: &BugsCommand) -> Result<Exit> {
    match command {
        BugsCommand::List { store, json } => list(&Store::open(&store.store)?, *json),
        BugsCommand::Accept { store, ids, note, .. } => accept(&store.store, ids, note.as_ref()),
        BugsCommand::Check(args) => check(args),
    }
}

/// An element of the array that `--json` prints.
#[derive(Serialize)]
struct Listed<'a> {
    id: &'a str,
    compiler: &'a str,
    title: String,
    dir: String,
    #[serde(flatten)]
    record: &'a Record,
}

fn list(store: &Store, is_json: bool) -> Result<Exit> {
    let mut bugs = Vec::from_iter(&store.bugs);
    bugs.sort_by_key(|bug| (bug.record.status, &bug.record.first_seen.date));
    if let count @ 1.. = store.undecided()?.len() {
        say(&format!("note: {} for the next campaign", counted(count, "undecided alarm")));
    }
    if is_json {
        let listed = bugs.into_iter().map(|bug| Listed {
            id: &bug.id,
            compiler: &bug.finding.target.compiler,
            title: bug.finding.title(),
            dir: bug.reproducer().display().to_string(),
            record: &bug.record,
        });
        return print(&files::json(&Vec::from_iter(listed)));
    }
    let lines = |StoredBug { id, record, finding, .. }: &StoredBug| {
        let [first, last] = [&record.first_seen, &record.last_seen];
        let note = String::from_iter(record.note.iter().map(|note| format!("    {note}\n")));
        let (status, title) = (record.status, finding.title());
        format!("{id}  {status}\n    {title}\n    first seen {first}; last seen {last}\n{note}")
    };
    print(&printable(&String::from_iter(bugs.into_iter().map(lines))))
}

/// With no ids, this accepts every bug that is new.
fn accept(folder: &Path, ids: &[String], note: Option<&String>) -> Result<Exit> {
    let mut store = Store::open(folder)?;
    // A shell completes an id to its folder.
    let ids =
        Vec::from_iter(ids.iter().filter_map(|id| id.trim_end_matches('/').rsplit('/').next()));
    for id in &ids {
        let bug = store.bugs.iter().find(|bug| bug.id == *id);
        ensure!(bug.is_some(), "{} has no bug {id}", folder.display());
        let is_open = bug.is_some_and(|bug| bug.record.status != Status::Fixed);
        ensure!(is_open, "{id} is fixed, and accepting it would hide its return");
    }
    let is_meant = |bug: &&mut StoredBug| {
        ids.contains(&bug.id.as_str()) || (ids.is_empty() && bug.record.status == Status::New)
    };
    let mut count = 0;
    for bug in store.bugs.iter_mut().filter(is_meant) {
        bug.record.note = note.cloned().or(bug.record.note.take());
        bug.set_status(Status::Accepted, Sighting::now(bug.record.last_seen.build.clone()))?;
        count += 1;
    }
    say(&format!("accepted {}", counted(count, "bug")));
    Ok(Exit::Clean)
}

fn check(args: &BugsCheckArgs) -> Result<Exit> {
    let (folder, flags) = (&args.store.store, args.target.flags());
    let (store, stop) = (Store::open(folder)?, exit::interrupt_to(Exit::Unable)?);
    // Only the names of devices are taken from the store, since a name cannot run anything.
    let names = store.bugs.iter().map(|bug| &bug.finding.device);
    let names = names.filter(|own| own.compiler.is_none()).map(|own| own.id(None).compiler);
    let names = names.filter(|name| !name.contains(['.', '/']));
    let devices = match &args.device {
        None if flags.compiler.is_none() => BTreeSet::from_iter(names),
        given => [given.clone().unwrap_or("0".to_owned())].into(),
    };
    let compilers = store.bugs.iter().map(|bug| bug.finding.target.compiler.clone());
    let compilers = Vec::from_iter(BTreeSet::from_iter(compilers));
    let mut known = Known::of_store(&store);
    drop(store);
    let (mut verdicts, mut has_new, mut tested) = (BTreeMap::new(), false, Vec::new());
    for device in devices {
        let mut runner = targets::open(&Setup::new(&device, &flags)?, args.timeout, &stop)?;
        tested.extend(runner.ids(0).into_iter().map(|id| id.compiler));
        for entry in &mut known.0 {
            let was_fixed = entry.status == Some(Status::Fixed);
            let Some((checked, remaining)) = stored::check(entry, &mut runner) else { continue };
            has_new |= remaining.is_some_and(|own| own.is_new);
            let back = if was_fixed { " (it was fixed, and is new again)" } else { "" };
            print(&printable(&format!("{}  {checked}{back}\n", entry.name())))?;
            verdicts.insert(entry.name(), checked);
        }
    }
    ensure!(
        compilers.is_empty() || compilers.iter().any(|own| tested.contains(own)),
        "no bug was checked: the store's bugs are in {}; give --device, --via or --compiler",
        compilers.join(", ")
    );
    stored::note_verdicts(&mut Store::open(folder)?, &verdicts)?;
    let is_unsure = verdicts.values().any(|own| own.verdict == Verdict::Unknown);
    Ok(match (has_new, is_unsure) {
        (true, _) => Exit::Found,
        (false, true) => Exit::Unable,
        (false, false) => Exit::Clean,
    })
}
