//! The last lines of a campaign or a merge, and what they warn of.

use std::path::Path;
use std::sync::Arc;

use spvfuzz_triage::Finding;

use super::summary::{Standing, Summary};
use crate::state::results::{FileResult, Status, Verdict};
use crate::text::{counted, say};

/// Something that was asked for and not done.
#[derive(Debug, thiserror::Error)]
pub enum Shortfall {
    #[error("the campaign did not run to its end (--resume goes on)")]
    CutShort,
    #[error("only {present} of {count} shards are here")]
    MissingShards { present: usize, count: usize },
    #[error("{bad} of {} could not be read or used", counted(*.files, "file"))]
    BadFiles { bad: usize, files: usize },
    #[error("{}: bugs of spvfuzz-diff, not of the driver", counted(*.0, "engine fault"))]
    EngineFaults(usize),
    #[error("{}'s own EXPECT fails: {message}", .path)]
    FailedExpectation { path: String, message: String },
    #[error("no variant ran")]
    NoVariants,
    #[error("{} not examined to the end, so undecided (--resume finishes that, as does the next campaign on a --store)", counted(*.0, "alarm"))]
    WaitingAlarms(usize),
    #[error("{} never reached the device (--resume tries again)", counted(*.0, "test"))]
    LostTests(usize),
    #[error("--set {0}: no shader of the corpus has anything of that name")]
    NothingToSet(String),
}

impl Shortfall {
    /// Whether it fails a run that has no new finding, even without `--strict`.
    pub fn is_error(&self) -> bool {
        !matches!(self, Self::FailedExpectation { .. } | Self::NoVariants)
    }
}

pub fn shortfalls(summary: &Summary) -> Vec<Shortfall> {
    let (present, missing) = (summary.shards.len(), summary.missing_shards.len());
    let (bad, files) = (summary.count(Status::Error), summary.shaders.len());
    let expects_variants = summary.plan.as_ref().is_some_and(|plan| plan.expects_variants);
    // Once a finding fails the run, more alarms cannot change its outcome.
    let are_alarms_missed = summary.waiting > 0 && summary.new_findings() == 0;
    let each = [
        (missing > 0, Shortfall::MissingShards { present, count: present + missing }),
        (missing == 0 && !summary.complete, Shortfall::CutShort),
        (bad > 0, Shortfall::BadFiles { bad, files }),
        (
            summary.counts.engine_faults > 0,
            Shortfall::EngineFaults(summary.counts.engine_faults as usize),
        ),
        (
            expects_variants
                && summary.counts.variants + summary.counts.programs == 0
                && summary.new_findings() == 0,
            Shortfall::NoVariants,
        ),
        (are_alarms_missed, Shortfall::WaitingAlarms(summary.waiting)),
        (summary.lost > 0, Shortfall::LostTests(summary.lost)),
    ];
    let failed = summary.shaders.iter().filter_map(|shader| {
        let message = shader.failed_expectation.clone()?;
        Some(Shortfall::FailedExpectation { path: shader.path.clone(), message })
    });
    let found = each.into_iter().filter_map(|(holds, shortfall)| holds.then_some(shortfall));
    // A file that was not reached may have any name, and one that could not be loaded has none.
    let loaded = |own: &&FileResult| {
        !own.unset.is_empty() || own.status < Status::Skipped || !own.was_reached()
    };
    let lacking = summary.shaders.iter().filter(loaded).map(|shader| shader.unset.clone());
    let unset = lacking.reduce(|one, other| &one & &other).unwrap_or_default();
    found.chain(failed).chain(unset.into_iter().map(Shortfall::NothingToSet)).collect()
}

/// What else was left out.
fn notes(summary: &Summary) -> Vec<String> {
    let sum = |of: fn(&FileResult) -> usize| summary.shaders.iter().map(of).sum();
    let waiting = if summary.new_findings() > 0 { summary.waiting } else { 0 };
    let counts = [
        (
            sum(|shader| usize::from(shader.reason.as_deref() == Some(FileResult::NOT_REACHED))),
            "file",
            "not reached",
        ),
        (
            summary.passed_over,
            "file",
            "passed over: shaders in forms that are not read (-v names them)",
        ),
        (sum(|shader| shader.entry_points_left), "further entry point", "not tested"),
        (summary.counts.old_failures as usize, "test", "failed on the baseline too"),
        (summary.suspects.len(), "suspect", "running when an earlier run died"),
        (waiting, "alarm", "not examined to the end (--resume finishes that)"),
    ];
    let reasons = [
        (&summary.counts.excuses, "alarm", "excused"),
        (&summary.counts.not_run_reasons, "test", "not run"),
    ];
    let counts = counts.into_iter().filter(|&(count, ..)| count > 0);
    let mut notes = Vec::from_iter(
        counts.map(|(count, noun, what)| format!("{} {what}", counted(count, noun))),
    );
    for (reasons, noun, what) in reasons {
        let Some((reason, _)) = reasons.iter().max_by_key(|(_, count)| **count) else { continue };
        let (count, most) =
            (reasons.values().sum::<u64>(), if reasons.len() > 1 { ", most often" } else { "" });
        notes.push(format!("{} {what}{most}: {reason}", counted(count as usize, noun)));
    }
    notes.extend(
        summary
            .changed
            .iter()
            .map(|path| format!("{path} has changed, and its old results do not count")),
    );
    let asked =
        summary.plan.iter().filter(|plan| plan.expects_variants).flat_map(|plan| &plan.only);
    let unused =
        asked.filter(|&kind| summary.used.kinds.get(kind).is_none_or(|kind| kind.applied == 0));
    notes.extend(unused.map(|kind| format!("--only {kind} never applied")));
    notes
}

pub fn conclude(summary: &Summary, findings: &[Arc<Finding>], folder: &Path) {
    let statuses = [Status::Tested, Status::CompileOnly, Status::Skipped, Status::Error];
    let counts = statuses.map(|status| format!("{} {status}", summary.count(status))).join(", ");
    let programs = counted(summary.counts.programs as usize, "generated program");
    let corpus = match (summary.counts.programs, summary.shaders.len()) {
        (0, files @ 1..) => format!("{files} files: {counts}"),
        (_, 0) => programs,
        (_, files) => format!("{programs} and {files} files: {counts}"),
    };
    say(&format!("\n{} variants of {corpus}", summary.counts.variants));
    let each = |share: fn(&FileResult) -> Option<f64>| {
        Vec::from_iter(summary.shaders.iter().filter_map(share))
    };
    for (what, shares) in [
        ("outputs compared with the reference", each(|shader| shader.compared)),
        ("blocks that the inputs run", each(|shader| shader.covered)),
    ] {
        let Some(least) = shares.iter().copied().reduce(f64::min) else { continue };
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        say(&format!("{what}: {:.0}% on average, {:.0}% at least", mean * 100.0, least * 100.0));
    }
    for (entry, finding) in summary.findings.iter().zip(findings) {
        let note = entry.note.iter().map(|note| format!(": {note}")).collect::<String>();
        let is_named = matches!(entry.status, Standing::Known | Standing::Undecided);
        let known = if is_named { format!(", {}{note}", entry.status) } else { String::new() };
        say(&format!("  {} (x{}{known}): {}", entry.dir, entry.count, finding.headline()));
    }
    notes(summary).iter().for_each(|note| say(&format!("note: {note}")));
    for (name, checked) in summary.verdicts(Verdict::Fixed) {
        say(&format!("fixed, as its reproducer now passes: {name}: {}", checked.title));
    }
    for (name, checked) in summary.verdicts(Verdict::Unknown) {
        say(&format!("note: {name} is {checked}"));
    }
    if !summary.reproducers.is_empty() {
        let [fixed, remaining, unknown] = [Verdict::Fixed, Verdict::Remains, Verdict::Unknown]
            .map(|verdict| summary.verdicts(verdict).len());
        say(&format!(
            "of earlier bugs, {fixed} fixed, {remaining} remaining and {unknown} unknown"
        ));
    }
    shortfalls(summary).iter().for_each(|shortfall| say(&format!("warning: {shortfall}")));
    let new = counted(summary.new_findings(), "new confirmed finding");
    say(&format!("{new}; see {}", folder.join("index.html").display()));
}
