//! The bugs that a campaign is told of, by `--known` and `--store`. Accepted ones do not fail it.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use spvfuzz_harness::runner::TargetId;
use spvfuzz_triage::Finding;

use crate::files::{self, FINDING_FILE};
use crate::findings::read_finding;
use crate::key::{ID_DIGITS, Key, parse_kind, split_note};
use crate::released;
use crate::store::{Status, Store, StoredBug};

const ADVICE: &str = "To make the line again, run `spvfuzz-diff reduce` on the bug's finding, or run \
    the campaign without the line, and copy the new finding's signature";

#[derive(Debug, Default)]
pub struct Known(pub Vec<Entry>);

#[derive(Debug)]
pub struct Entry {
    /// As the list has it, without the note.
    text: String,
    pub note: Option<String>,
    /// `None` if the entry is an id, which is a hash of the key.
    key: Option<Key>,
    /// The finding's folder, which has its reproducer.
    pub folder: Option<PathBuf>,
    /// `None` for an entry of `--known`, which is always accepted.
    pub status: Option<Status>,
}

/// The part of a `summary.json` that lists its findings.
#[derive(Deserialize)]
struct Listing {
    findings: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    dir: String,
    signature: String,
    note: Option<String>,
}

impl Known {
    /// The new bugs come first, since their reproducers decide whether a campaign fails.
    pub fn of_store(store: &Store) -> Self {
        let entry = |bug: &StoredBug| Entry {
            text: bug.id.clone(),
            note: bug.record.note.clone(),
            key: Some(Key::of(&bug.finding)),
            folder: Some(bug.reproducer()),
            status: Some(bug.record.status),
        };
        let mut entries = Vec::from_iter(store.bugs.iter().map(entry));
        entries.sort_by_key(|entry| entry.status);
        Self(entries)
    }

    /// Reads a `summary.json`, or a list with a signature, a finding's id or its folder on each line.
    /// Lines of earlier releases are made exact with the help of the compilers under test, and of the
    /// findings in the `results` folders that are being resumed or merged.
    pub fn read(path: &Path, targets: &[TargetId], results: &[PathBuf]) -> Result<Self> {
        let (text, beside) = (files::read_text(path)?, path.with_file_name(""));
        let of_line = |line: &str, place: String| {
            let (text, note) = split_note(line);
            let entry =
                Entry { text: text.to_owned(), note, key: None, folder: None, status: None };
            let folders = [beside.join(text), text.into()];
            if let Some(folder) = folders.into_iter().find(|own| own.join(FINDING_FILE).exists()) {
                let key = Some(Key::of(&read_finding(&folder)?));
                return Ok(Entry { key, folder: Some(folder), ..entry });
            }
            let name = Path::new(text).file_name().unwrap_or_default().to_string_lossy();
            if name.rsplit_once('-').is_some_and(is_id) {
                return Ok(Entry { text: name.into_owned(), ..entry });
            }
            let (key, note) = released::known_line(line, targets, results)
                .map_err(|error| anyhow!("{place}: cannot use `{line}`: {error}. {ADVICE}."))?;
            Ok(Entry { key: Some(key), note, ..entry })
        };
        if text.trim_start().starts_with('{') {
            let listing: Listing = files::read_json(path, files::SUMMARY_FORMAT)?;
            let of_listed = |Listed { dir, signature, note }| {
                let has_folder = beside.join(&dir).join(FINDING_FILE).exists();
                let line = if has_folder { &dir } else { &signature };
                Ok(Entry { note, text: dir.clone(), ..of_line(line, path.display().to_string())? })
            };
            return listing.findings.into_iter().map(of_listed).collect::<Result<_>>().map(Self);
        }
        let lines = text.lines().map(str::trim).zip(1..);
        let lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let entries =
            lines.map(|(line, number)| of_line(line, format!("{}:{number}", path.display())));
        entries.collect::<Result<_>>().map(Self)
    }

    /// The accepted entry for the finding's bug.
    pub fn entry_for(&self, finding: &Finding) -> Option<&Entry> {
        let key = Key::decided(finding)?;
        let (id, mut on_any) = (key.id(finding.confirmed), key.clone());
        on_any.compiler = None;
        self.0.iter().filter(|entry| entry.is_accepted()).find(|entry| match &entry.key {
            Some(own) => *own == key || *own == on_any,
            None => entry.text == id,
        })
    }
}

fn is_id((kind, digits): (&str, &str)) -> bool {
    parse_kind(kind).is_some()
        && digits.len() == ID_DIGITS
        && u64::from_str_radix(digits, 16).is_ok()
}

impl Entry {
    pub fn is_accepted(&self) -> bool {
        self.status.is_none_or(|status| status == Status::Accepted)
    }

    /// A stored bug's id, or a line of `--known`.
    pub fn name(&self) -> String {
        match (&self.note, self.status) {
            (Some(note), None) => format!("{} # {note}", self.text),
            _ => self.text.clone(),
        }
    }
}
