//! Joins the results of shards.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use spvfuzz_triage::{FORMAT, Finding, Kind};

use super::folder::Folder;
use super::groups::Groups;
use super::known::Known;
use super::plan::Shard;
use crate::files::{self, Contents};
use crate::report::{self, Summary, read_finding};

/// No cluster has more, and a count that does must not fill the memory.
const MAX_LISTED_SHARDS: usize = 100_000;

/// One shard's finding.
struct Member {
    folder: PathBuf,
    finding: Finding,
    count: u64,
    /// With its note.
    known: Option<Option<String>>,
}

pub fn merge(
    folders: &[PathBuf],
    out: &Path,
    known: &Known,
    junit: Option<&Path>,
) -> Result<Summary> {
    let summaries: Vec<Summary> =
        folders.iter().map(|folder| Summary::read(folder)).collect::<Result<_>>()?;
    let mut merged = Summary { format: FORMAT, complete: true, ..Summary::default() };
    let mut members = Vec::new();
    let has_parts = summaries.iter().any(|summary| !missing_shards(summary).is_empty());
    for (index, (folder, summary)) in folders.iter().zip(&summaries).enumerate() {
        for (other, earlier) in folders.iter().zip(&summaries[..index]) {
            let both = format!("{} and {}", other.display(), folder.display());
            ensure!(!overlap(earlier, summary), "{both} hold the same part of one campaign");
            if has_parts && let Some(what) = difference(earlier, summary) {
                bail!("{both} are not shards of one plan: they differ in {what}");
            }
            let is_twice =
                has_parts && earlier.shards.iter().any(|shard| summary.shards.contains(shard));
            ensure!(!is_twice, "{both} hold the same part of one campaign");
        }
        for entry in &summary.findings {
            let folder = inside(folder, &entry.dir)?;
            members.push(Member {
                finding: read_finding(&folder)?,
                folder,
                count: entry.count,
                known: entry.known.then(|| entry.note.clone()),
            });
        }
        add(&mut merged, summary);
    }
    merged.seed = summaries.first().map_or(0, |first| first.seed);
    let plans = || summaries.iter().map(|summary| summary.plan.as_ref().map(|plan| &plan.id));
    if plans().min() == plans().max() {
        merged.plan = summaries.first().and_then(|first| first.plan.clone());
    }
    merged.missing_shards = missing_shards(&merged);
    merged.complete &= merged.missing_shards.is_empty();

    Folder::check_junit(junit, Some(out))?;
    let out = Folder::claim(Some(out), false)?;
    for (folder, side) in folders
        .iter()
        .flat_map(|folder| ["engine_faults", "suspects", "alarms"].map(|side| (folder, side)))
    {
        for entry in fs::read_dir(folder.join(side)).into_iter().flatten().flatten() {
            files::publish_folder(
                &out.path.join(side).join(entry.file_name()),
                &read_folder(&entry.path())?,
            )?;
        }
    }
    let mut findings = Vec::new();
    let mut taken = Groups::default();
    for Member { folder, mut finding, count, known: was_known } in group(members) {
        if taken.contains(&finding.id) {
            finding.id = taken.free_id(&finding);
        }
        report::publish_finding(
            &inside(&out.path.join("findings"), &finding.id)?,
            &finding,
            read_folder(&folder)?,
        )?;
        taken.insert(finding.clone());
        let entry = known.entry_for(&finding).map(|entry| entry.note.clone());
        findings.push((finding, count, entry.or(was_known)));
    }
    merged.too_broad = known.too_broad();
    let (merged, findings) = merged.with_findings(findings);
    report::publish(&merged, &findings, &out.path, junit)?;
    Ok(merged)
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

fn add(merged: &mut Summary, shard: &Summary) {
    merged.complete &= shard.complete;
    merged.add_counts(shard);
    merged.passed_over = merged.passed_over.max(shard.passed_over);
    merged.changed.extend(shard.changed.iter().cloned());
    merged.memory_replacements += shard.memory_replacements;
    merged.cpu_seconds.total += shard.cpu_seconds.total;
    merged.cpu_seconds.driver += shard.cpu_seconds.driver;
    merged.seconds = merged.seconds.max(shard.seconds);
    merged.fixed.extend(shard.fixed.iter().cloned());
    merged.via = merged.via.take().or_else(|| shard.via.clone());
    merged.shards.extend(shard.shards.iter().cloned());
    merged.suspects.extend(shard.suspects.iter().cloned());
    for device in &shard.devices {
        if !merged.devices.contains(device) {
            merged.devices.push(device.clone());
        }
    }
    for (name, kind) in &shard.kinds {
        merged.kinds.entry(name.clone()).or_default().add_counts(kind);
    }
    for (index, entry) in shard.shaders.iter().enumerate() {
        // Shards list their files in one order, which spares a search.
        let mut places = std::iter::once(index).chain(0..merged.shaders.len());
        match places
            .find(|&place| merged.shaders.get(place).is_some_and(|own| own.path == entry.path))
        {
            Some(place) => {
                let own = &mut merged.shaders[place];
                let variants = own.variants + entry.variants;
                if (!entry.was_reached(), entry.status) < (!own.was_reached(), own.status) {
                    *own = entry.clone();
                }
                own.variants = variants;
            }
            None => merged.shaders.push(entry.clone()),
        }
    }
}

/// Joins the findings that have one cause, and keeps the smallest of each.
fn group(mut members: Vec<Member>) -> Vec<Member> {
    members.sort_by_key(|Member { finding, .. }| {
        (
            !finding.confirmed,
            finding.unfinished,
            finding.instructions.reduced,
            finding.steps,
            finding.origin.variant,
            finding.origin.path.clone(),
        )
    });
    let kinds = |finding: &Finding| finding.kinds.iter().cloned().collect::<BTreeSet<String>>();
    let have_one_cause = |first: &Finding, second: &Finding| {
        let is_same_mismatch = [first.kind, second.kind] == [Kind::Mismatch; 2]
            && (first.cause.is_none() || second.cause.is_none())
            && (&first.origin.path, &first.shader) == (&second.origin.path, &second.shader)
            && (kinds(first) == kinds(second) || first.shrink_runs + second.shrink_runs == 0);
        first.device == second.device
            && (first.signature.is_like(&second.signature) || is_same_mismatch)
    };
    let mut groups: Vec<Member> = Vec::new();
    for member in members {
        match groups.iter_mut().find(|group| have_one_cause(&group.finding, &member.finding)) {
            Some(group) => {
                let times = [group.finding.first_seen, member.finding.first_seen];
                group.finding.first_seen = times.into_iter().flatten().reduce(f64::min);
                (group.count, group.known) =
                    (group.count + member.count, group.known.take().or(member.known))
            }
            None => groups.push(member),
        }
    }
    groups
}

fn read_folder(folder: &Path) -> Result<Contents> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?.flatten();
    let plain_files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    plain_files
        .map(|entry| {
            let bytes =
                fs::read(entry.path()).with_context(|| entry.path().display().to_string())?;
            Ok((entry.file_name().to_string_lossy().into_owned(), bytes))
        })
        .collect()
}
