//! `index.html`: one static page for a campaign. The template escapes all text.

use std::path::Path;

use anyhow::Result;
use askama::Template;
use spvfuzz_triage::Finding;

use super::folder::{DIFF_FILE, LISTING_FILE};
use super::summary::{FindingEntry, ShaderEntry, Status, Summary};
use super::{closing, pictures};
use crate::files;
use crate::text::excerpt;

const MAX_CODE_LINES: usize = 400;

#[derive(Template)]
#[template(path = "index.html")]
struct Page<'a> {
    summary: &'a Summary,
    new_findings: usize,
    shortfalls: Vec<closing::Shortfall>,
    tested: usize,
    cards: Vec<Card<'a>>,
    /// Those that were not tested in full come first.
    shaders: Vec<&'a ShaderEntry>,
}

struct Card<'a> {
    entry: &'a FindingEntry,
    finding: &'a Finding,
    pictures: Vec<&'static str>,
    /// Each line with its style.
    diff: Vec<(&'static str, String)>,
    listing: String,
}

pub fn page(summary: &Summary, findings: &[Finding], folder: &Path) -> Result<String> {
    let card = |(entry, finding): (_, _)| Card::new(entry, finding, folder);
    let mut shaders: Vec<&ShaderEntry> = summary.shaders.iter().collect();
    shaders.sort_by_key(|shader| std::cmp::Reverse((shader.status, shader.note.is_some())));
    let page = Page {
        summary,
        new_findings: summary.new_findings(),
        shortfalls: closing::shortfalls(summary),
        tested: summary.count(Status::Tested),
        cards: summary.findings.iter().zip(findings).map(card).collect(),
        shaders,
    };
    Ok(page.render()?)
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
        }
    }
}
