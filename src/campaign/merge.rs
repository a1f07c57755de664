//! Joins the results of shards.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use spvfuzz_store::{Findings, Known, Store, files, read_finding};
use spvfuzz_triage::Finding;

use super::folder::Folder;
use crate::report::{self, FindingEntry, Listed, Standing, Summary};
use crate::state::plan::Shard;
use crate::state::results::FileResult;
use crate::stored;

/// No cluster has more, and a damaged count must not fill the memory.
const MAX_LISTED_SHARDS: usize = 100_000;

pub fn merge(
    folders: &[PathBuf],
    out: &Path,
    known: Option<&Path>,
    store: Option<&Path>,
    junit: Option<&Path>,
) -> Result<Summary> {
    let summaries: Vec<Summary> =
        folders.iter().map(|folder| Summary::read(folder)).collect::<Result<_>>()?;
    let mut merged =
        Summary { format: files::SUMMARY_FORMAT, complete: true, ..Summary::default() };
    let (mut members, mut places) = (Vec::new(), BTreeMap::new());
    let has_parts = summaries.iter().any(|summary| !missing_shards(summary).is_empty());
    for (index, (folder, summary)) in folders.iter().zip(&summaries).enumerate() {
        for (other, earlier) in folders.iter().zip(&summaries[..index]) {
            let both = format!("{} and {}", other.display(), folder.display());
            let is_twice = has_parts && earlier.shards.iter().any(|it| summary.shards.contains(it));
            ensure!(!overlap(earlier, summary), "{both} hold the same part of one campaign");
            if has_parts && let Some(what) = difference(earlier, summary) {
                bail!("{both} are not shards of one plan: they differ in {what}");
            }
            ensure!(!is_twice, "{both} hold the same part of one campaign");
        }
        for entry in &summary.findings {
            let folder = inside(folder, &entry.dir)?;
            let finding = read_finding(&folder)?;
            inside(&folder, &finding.id)?;
            members.push((finding, folder, entry));
        }
        add(&mut merged, summary, &mut places);
    }
    merged.seed = summaries.first().map_or(0, |first| first.seed);
    let plans = || summaries.iter().map(|summary| summary.plan.as_ref().map(|plan| &plan.id));
    if plans().min() == plans().max() {
        merged.plan = summaries.first().and_then(|first| first.plan.clone());
    }
    merged.missing_shards = missing_shards(&merged);
    merged.complete &= merged.missing_shards.is_empty();
    let targets = Vec::from_iter(members.iter().map(|(finding, ..)| finding.target.clone()));
    let mut known = known.map(|path| Known::read(path, &targets, folders)).transpose()?;

    Folder::check_junit(junit, Some(out))?;
    let store_now = store.map(Store::create).transpose()?;
    let out = Folder::claim(Some(out), false)?;
    if let Some(mut store) = store_now {
        stored::note_verdicts(&mut store, &merged.reproducers)?;
        known.get_or_insert_default().0.extend(Known::of_store(&store).0);
    }
    let entries = summaries.iter().flat_map(|summary| &summary.findings);
    let has_known =
        known.is_some() || entries.into_iter().any(|it| it.status == Standing::Undecided);
    for folder in folders {
        for side in ["engine_faults", "suspects", "alarms"] {
            for entry in fs::read_dir(folder.join(side)).into_iter().flatten().flatten() {
                let copy = out.path.join(side).join(entry.file_name());
                files::publish_folder(&copy, &files::read_folder(&entry.path())?)?;
            }
        }
    }
    let listed = join(members, &known.unwrap_or_default(), &out.path)?;
    let (mut merged, findings) = merged.with_findings(listed, has_known);
    let updated =
        store.map_or(Ok(()), |own| stored::update(own, &mut merged, &findings, &out.path));
    report::publish(&merged, &findings, &out.path, junit).and(updated).map(|()| merged)
}

/// Copies the best finding of each bug: confirmed, finished, and with the smallest reproducer.
fn join(
    mut members: Vec<(Finding, PathBuf, &FindingEntry)>,
    known: &Known,
    out: &Path,
) -> Result<Vec<Listed>> {
    members.sort_by_cached_key(|(own, ..)| {
        let origin = (own.origin.variant, own.origin.path.clone());
        (!own.confirmed, own.unfinished, own.instructions.reduced, own.steps, origin)
    });
    let (mut store, mut listed) = (Findings::new(out), BTreeMap::new());
    for (mut finding, folder, entry) in members {
        finding.id = match store.same_bug(&finding) {
            Some(id) => id.clone(),
            None => store.add(finding.clone(), files::read_folder(&folder)?)?,
        };
        let (id, first_seen) = (finding.id.clone(), finding.first_seen);
        let known = known.entry_for(&finding).map(|own| own.note.clone());
        let bug = listed.entry(id).or_insert(Listed { finding: finding.into(), alarms: 0, known });
        bug.alarms += entry.count;
        bug.known = bug.known.take().or(entry.known.then(|| entry.note.clone()));
        let earliest = bug.finding.first_seen.into_iter().chain(first_seen).reduce(f64::min);
        std::sync::Arc::make_mut(&mut bug.finding).first_seen = earliest;
    }
    Ok(listed.into_values().collect())
}

/// A path that a results file gives, which must not lead out of its folder.
fn inside(folder: &Path, relative: &str) -> Result<PathBuf> {
    let is_plain = Path::new(relative)
        .components()
        .all(|part| matches!(part, std::path::Component::Normal(_)));
    ensure!(is_plain, "{}: `{relative}` is not a path within it", folder.display());
    Ok(folder.join(relative))
}

fn paths(summary: &Summary) -> Vec<&String> {
    summary.shaders.iter().map(|shader| &shader.path).collect()
}

/// Whole campaigns with other seeds, devices or files may be joined too.
fn overlap(first: &Summary, second: &Summary) -> bool {
    let is_whole = first.shards.is_empty() || second.shards.is_empty();
    (first.seed, &first.devices, &first.via) == (second.seed, &second.devices, &second.via)
        && paths(first) == paths(second)
        && (is_whole || first.shards.iter().any(|shard| second.shards.contains(shard)))
}

/// What keeps two results from being parts of one campaign.
fn difference(first: &Summary, second: &Summary) -> Option<&'static str> {
    // A software device's name tells of the processor, which need not be the same on each node.
    let drivers =
        |summary: &Summary| Vec::from_iter(summary.devices.iter().map(|own| own.driver.clone()));
    let plans = first.plan.as_ref().zip(second.plan.as_ref());
    let each = [
        ("their seed", first.seed != second.seed),
        ("their number of shards", shard_count(first) != shard_count(second)),
        ("--via", first.via != second.via),
        (
            "their drivers",
            BTreeSet::from_iter(drivers(first)) != BTreeSet::from_iter(drivers(second)),
        ),
        ("their files", paths(first) != paths(second)),
        (
            "their options, their files' contents or the version of spvfuzz-diff",
            plans.is_some_and(|(a, b)| a.id != b.id),
        ),
    ];
    each.into_iter().find_map(|(what, differs)| differs.then_some(what))
}

fn shard_count(summary: &Summary) -> Option<u64> {
    Some(summary.shards.first()?.parse::<Shard>().ok()?.count)
}

fn missing_shards(summary: &Summary) -> Vec<String> {
    let count = shard_count(summary).unwrap_or(0);
    let all = (1..=count).map(|index| Shard { index, count }.to_string());
    all.filter(|shard| !summary.shards.contains(shard)).take(MAX_LISTED_SHARDS).collect()
}

/// `places` has the index of each path in the merged files.
fn add(merged: &mut Summary, shard: &Summary, places: &mut BTreeMap<String, usize>) {
    let longest = merged.used.seconds.max(shard.used.seconds);
    merged.used.add(&shard.used);
    merged.used.seconds = longest;
    merged.counts.add(&shard.counts);
    merged.complete &= shard.complete;
    merged.waiting += shard.waiting;
    merged.lost += shard.lost;
    merged.passed_over = merged.passed_over.max(shard.passed_over);
    merged.changed.extend(shard.changed.iter().cloned());
    merged.fixed.extend(shard.fixed.iter().cloned());
    merged.taken_up.extend(&shard.taken_up);
    for (name, checked) in &shard.reproducers {
        if merged.reproducers.get(name).is_none_or(|own| checked.verdict < own.verdict) {
            merged.reproducers.insert(name.clone(), checked.clone());
        }
    }
    merged.date = merged.date.take().max(shard.date.clone());
    merged.builds = merged.builds.take().or_else(|| shard.builds.clone());
    merged.via = merged.via.take().or_else(|| shard.via.clone());
    merged.shards.extend(shard.shards.iter().cloned());
    merged.suspects.extend(shard.suspects.iter().cloned());
    for device in &shard.devices {
        if !merged.devices.contains(device) {
            merged.devices.push(device.clone());
        }
    }
    for file in &shard.shaders {
        let place = *places.entry(file.path.clone()).or_insert_with(|| {
            merged.shaders.push(FileResult { variants: 0, ..file.clone() });
            merged.shaders.len() - 1
        });
        // The shard that got furthest with a file speaks for it.
        let rank = |own: &FileResult| {
            (!own.was_reached(), own.status, own.reason.as_deref() == Some(FileResult::OTHER_SHARD))
        };
        let own = &mut merged.shaders[place];
        let best = if rank(file) < rank(own) { file } else { &*own };
        *own = FileResult { variants: own.variants + file.variants, ..best.clone() };
    }
}
