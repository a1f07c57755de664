//! `--known`: findings that are accepted, and so do not fail the run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use spvfuzz_triage::{FORMAT, Finding, Kind, Rig, Signature};

use super::groups::id_hash;
use crate::report::{Summary, read_finding};
use crate::{files, reproducer};

#[derive(Debug, Default)]
pub struct Known(Vec<Entry>);

#[derive(Debug)]
pub struct Entry {
    /// As the list has it, without the note.
    text: String,
    pub note: Option<String>,
    /// `None` for an id. The first release's messages may hold a `#`, so there may be two readings.
    signatures: Vec<Signature>,
    /// The finding's own, with its reproducer.
    folder: Option<PathBuf>,
}

impl Known {
    /// Reads a `summary.json`, or a list with a signature, a finding's id or its folder on each line.
    pub fn read(path: &Path) -> Result<Self> {
        let (text, beside) = (files::read_text(path)?, path.with_file_name(""));
        if text.trim_start().starts_with('{') {
            let summary: Summary = files::read_json(path, FORMAT)?;
            let entries = summary.findings.into_iter().map(|entry| {
                let listed = Entry::of_signatures(&entry.dir, vec![entry.signature]);
                let found = Entry::of_folder(&entry.dir, &beside.join(&entry.dir)).ok();
                let found = found.filter(|own| own.signatures[0].is_like(&listed.signatures[0]));
                Entry { note: entry.note, ..found.unwrap_or(listed) }
            });
            return Ok(Self(entries.collect()));
        }
        let lines = text.lines().map(str::trim).zip(1..);
        let lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let entry = |(line, number): (&str, u32)| {
            let (text, note) = split_note(line);
            let id = Path::new(text).file_name().unwrap_or_default().to_string_lossy();
            let folders = [beside.join(text), text.into()];
            let entry = if let Ok(signature) = text.parse::<Signature>() {
                let whole = line.parse().ok().filter(|_| signature.kind != Kind::Mismatch);
                Entry::of_signatures(text, [signature].into_iter().chain(whole).collect())
            } else if let Some(folder) = folders.iter().find(|it| it.join("finding.json").exists())
            {
                Entry::of_folder(text, folder)?
            } else if id.replacen('-', ":", 1).parse::<Signature>().is_ok() {
                Entry::of_signatures(&id, Vec::new())
            } else {
                let path = path.display();
                bail!("{path}:{number}: `{line}` is not a signature, a finding's id or its folder")
            };
            Ok(Entry { note: note.map(str::to_owned), ..entry })
        };
        lines.map(entry).collect::<Result<_>>().map(Self)
    }

    pub fn entry_for(&self, finding: &Finding) -> Option<&Entry> {
        let shape = finding.shape.as_ref().unwrap_or(&finding.signature);
        let released_id = format!("{}-{:04x}", finding.kind, id_hash(finding, shape) as u16);
        self.0.iter().find(|entry| match &entry.signatures[..] {
            [] => [&finding.id, &released_id].contains(&&entry.text),
            readings => readings.iter().any(|own| finding.is_covered_by(own)),
        })
    }

    /// The entries that would take in other bugs too.
    pub fn too_broad(&self) -> Vec<String> {
        let is_broad = |entry: &&Entry| entry.signatures.first().is_some_and(Signature::is_broad);
        self.0.iter().filter(is_broad).map(Entry::to_string).collect()
    }

    /// The entries whose reproducer passes on the target that they are for.
    pub fn fixed(&self, rig: &mut Rig) -> BTreeSet<String> {
        let mut is_fixed = |folder: &Path| {
            let finding = read_finding(folder).ok()?;
            let is_its_target = |&target: &usize| {
                let via = finding.via.as_ref().and(rig.setup(target).via.as_ref());
                finding.target() == rig.record(target).target(via.filter(|_| finding.is_vias()))
            };
            let target = rig.targets().find(is_its_target)?;
            Some(reproducer::failure(folder, &finding, target, rig.usual(), rig).ok()?.is_none())
        };
        let fixed =
            self.0.iter().filter(|it| it.folder.as_deref().and_then(&mut is_fixed) == Some(true));
        fixed.map(Entry::to_string).collect()
    }
}

/// A note follows ` #`. A message may hold those too, but never after the target.
fn split_note(line: &str) -> (&str, Option<&str>) {
    let has_message = line.parse::<Signature>().is_ok_and(|own| own.kind != Kind::Mismatch);
    let start = line.find("; on ").or(line.find("; needs "));
    let at = match start {
        None if has_message => line.rfind(" # "),
        _ => line[start.unwrap_or(0)..].find(" #").map(|at| at + start.unwrap_or(0)),
    };
    at.map_or((line, None), |at| (line[..at].trim_end(), Some(line[at + 2..].trim())))
}

impl Entry {
    fn of_signatures(text: &str, signatures: Vec<Signature>) -> Self {
        Self { text: text.to_owned(), note: None, signatures, folder: None }
    }

    fn of_folder(text: &str, folder: &Path) -> Result<Self> {
        let finding = read_finding(folder)?;
        let mut signature = finding.signature.clone();
        signature.target.get_or_insert(finding.target());
        Ok(Self { folder: Some(folder.to_owned()), ..Self::of_signatures(text, vec![signature]) })
    }
}

impl std::fmt::Display for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.text)?;
        self.note.iter().try_for_each(|note| write!(f, " # {note}"))
    }
}
