//! `index.html`: one static page for a campaign. The template escapes all text.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use askama::Template;
use spvfuzz_harness::stable_message;
use spvfuzz_store::files;
use spvfuzz_triage::Finding;

use super::folder::{DIFF_FILE, GLSL_FILE, LISTING_FILE};
use super::summary::{FindingEntry, Summary};
use super::{closing, markdown, pictures};
use crate::state::results::{Checked, FileResult, Status, Verdict};
use crate::text::excerpt;

const MAX_CODE_LINES: usize = 400;
/// The summary has all files. A page with hundreds of thousands would be of no use.
const MAX_FILES: usize = 1000;
const MAX_REASONS: usize = 50;
const MAX_DAYS: usize = 40;

#[derive(Template)]
#[template(path = "index.html")]
struct Page<'a> {
    summary: &'a Summary,
    new_findings: usize,
    shortfalls: Vec<closing::Shortfall>,
    tested: usize,
    cards: Vec<Card<'a>>,
    timeline: Option<Timeline>,
    fixed: Vec<(&'a String, &'a Checked)>,
    /// The stored bugs that still fail, and those whose reproducers told nothing.
    others: Vec<(&'a String, &'a Checked)>,
    /// For each day, the number of open bugs and the height of its bar in percent.
    open_bugs: Vec<(&'a str, usize, usize)>,
    /// How many files were not tested in full for each reason, the commonest first.
    reasons: Vec<((Status, String), usize)>,
    /// Those that were not tested in full come first.
    shaders: Vec<&'a FileResult>,
}

struct Card<'a> {
    entry: &'a FindingEntry,
    finding: &'a Finding,
    pictures: Vec<&'static str>,
    /// Each line with its style.
    diff: Vec<(&'static str, String)>,
    listing: String,
    glsl: String,
    glsl_standing: &'static str,
    last_words: String,
}

/// The number of findings over time, in a box of 100 by 100.
struct Timeline {
    path: String,
    /// Where each finding is, and its card's index.
    dots: Vec<(f64, f64, usize)>,
    length: String,
    /// How long hunting went on after the last of them was raised, if for a second or more.
    quiet: Option<String>,
}

impl Timeline {
    fn of(summary: &Summary) -> Option<Self> {
        let times = summary
            .findings
            .iter()
            .enumerate()
            .filter_map(|(card, it)| Some((it.first_seen?, card)));
        let mut times: Vec<(f64, usize)> = times.collect();
        times.sort_by(|one, other| one.0.total_cmp(&other.0));
        let (last, count) = (times.last()?.0, times.len() as f64);
        let end = summary.used.seconds.max(last).max(1.0);
        let dot = |(&(time, card), number): (&(f64, usize), u32)| {
            (
                (time / end * 1000.0).round() / 10.0,
                (100.0 - f64::from(number) / count * 100.0).round(),
                card,
            )
        };
        let dots: Vec<(f64, f64, usize)> = times.iter().zip(1..).map(dot).collect();
        let steps: String = dots.iter().map(|(x, y, _)| format!("H{x}V{y}")).collect();
        let text = |seconds: f64| {
            humantime::format_duration(Duration::from_secs(seconds as u64)).to_string()
        };
        Some(Self {
            path: format!("M0 100{steps}H100"),
            dots,
            length: text(end),
            quiet: Some(summary.used.hunting_seconds - last).filter(|&time| time >= 1.0).map(text),
        })
    }
}

pub fn page<'a>(
    summary: &'a Summary,
    findings: &'a [Arc<Finding>],
    folder: &Path,
) -> Result<String> {
    let card = |(entry, finding): (_, &'a Arc<Finding>)| Card::new(entry, finding, folder);
    let mut shaders: Vec<&FileResult> = summary.shaders.iter().collect();
    shaders.sort_by_key(|shader| std::cmp::Reverse((shader.status, shader.note.is_some())));
    shaders.truncate(MAX_FILES);
    let most = summary.open_bugs.iter().map(|day| day.1).max().unwrap_or(0).max(1);
    let days = &summary.open_bugs[summary.open_bugs.len().saturating_sub(MAX_DAYS)..];
    let page = Page {
        fixed: summary.verdicts(Verdict::Fixed),
        others: [Verdict::Remains, Verdict::Unknown].map(|own| summary.verdicts(own)).concat(),
        open_bugs: days
            .iter()
            .map(|(day, open)| (day.as_str(), *open, open * 100 / most))
            .collect(),
        reasons: reasons(summary),
        summary,
        new_findings: summary.new_findings(),
        shortfalls: closing::shortfalls(summary),
        tested: summary.count(Status::Tested),
        cards: summary.findings.iter().zip(findings).map(card).collect(),
        timeline: Timeline::of(summary),
        shaders,
    };
    Ok(page.render()?)
}

/// Reasons count as the same if they differ only in the file's name and in numbers.
fn reasons(summary: &Summary) -> Vec<((Status, String), usize)> {
    let mut counts = BTreeMap::new();
    for file in summary.shaders.iter().filter(|file| file.status != Status::Tested) {
        let reason = file.reason.as_deref().and_then(|own| own.lines().next()).unwrap_or_default();
        let reason = reason.strip_prefix(&file.path).unwrap_or(reason);
        let reason = reason.trim_start_matches(|it: char| it.is_ascii_digit() || ": ".contains(it));
        *counts.entry((file.status, stable_message(reason))).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|own| std::cmp::Reverse(own.1));
    counts.truncate(MAX_REASONS);
    counts
}

impl<'a> Card<'a> {
    fn new(entry: &'a FindingEntry, finding: &'a Finding, campaign: &Path) -> Self {
        let folder = campaign.join(&entry.dir);
        let text = |name| {
            excerpt(&files::read_text(&folder.join(name)).unwrap_or_default(), MAX_CODE_LINES)
        };
        let style = |line: &str| match line.chars().next() {
            Some('+') => "added",
            Some('-') => "removed",
            Some('@') => "faint",
            _ => "",
        };
        Self {
            entry,
            finding,
            pictures: pictures::NAMES
                .into_iter()
                .filter(|name| folder.join(format!("{name}.png")).exists())
                .collect(),
            diff: text(DIFF_FILE).lines().map(|line| (style(line), line.to_owned())).collect(),
            listing: text(LISTING_FILE),
            glsl: text(GLSL_FILE),
            glsl_standing: markdown::glsl_standing(finding),
            last_words: markdown::last_words(finding),
        }
    }
}
