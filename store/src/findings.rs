//! The findings of one campaign, one for each bug.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use spvfuzz_triage::{FINDING_FORMAT, Finding};

use crate::files::{self, Contents, FINDING_FILE};
use crate::key::Key;
use crate::released;

/// Reads a finding of any release. It keeps its id, and gets the signature that it would get today.
pub fn read_finding(folder: &Path) -> Result<Finding> {
    let path = folder.join(FINDING_FILE);
    let json = files::read_json(&path, FINDING_FORMAT)?;
    released::finding(json, folder).with_context(|| path.display().to_string())
}

/// `contents` are the other files of its folder.
pub fn write_finding(folder: &Path, finding: &Finding, mut contents: Contents) -> Result<()> {
    contents.retain(|(name, _)| name != FINDING_FILE);
    contents.push((FINDING_FILE.to_owned(), files::json(finding).into()));
    files::publish_folder(folder, &contents)
}

pub struct Bug {
    pub finding: Arc<Finding>,
    /// How many alarms have shown it.
    pub alarms: u64,
}

pub struct Findings {
    folder: PathBuf,
    /// By their ids.
    bugs: BTreeMap<String, Bug>,
    /// The id for each key, and for whether the finding is confirmed.
    ids: BTreeMap<(Key, bool), String>,
}

impl Findings {
    /// None so far. They go in this results folder.
    pub fn new(results: &Path) -> Self {
        Self { folder: results.join("findings"), bugs: BTreeMap::new(), ids: BTreeMap::new() }
    }

    pub fn folder_of(&self, id: &str) -> PathBuf {
        self.folder.join(id)
    }

    pub fn bugs(&self) -> impl Iterator<Item = &Bug> {
        self.bugs.values()
    }

    /// The id of the filed finding that shows the same bug. An unconfirmed finding may join a
    /// confirmed one, but not the other way round.
    pub fn same_bug(&self, finding: &Finding) -> Option<&String> {
        let key = Key::of(finding);
        self.ids.get(&(key.clone(), true)).or_else(|| self.ids.get(&(key, finding.confirmed)))
    }

    /// Writes the finding of a new bug, and gives its id.
    pub fn add(&mut self, mut finding: Finding, contents: Contents) -> Result<String> {
        // Results from several campaigns may use one id for different bugs.
        if self.bugs.contains_key(&finding.id) {
            finding.id = Key::of(&finding).id(finding.confirmed);
        }
        write_finding(&self.folder_of(&finding.id), &finding, contents)?;
        let id = finding.id.clone();
        self.insert(&id, finding);
        Ok(id)
    }

    fn insert(&mut self, id: &str, finding: Finding) {
        self.ids.entry((Key::of(&finding), finding.confirmed)).or_insert(id.to_owned());
        self.bugs.insert(id.to_owned(), Bug { finding: Arc::new(finding), alarms: 0 });
    }

    /// Counts alarms towards a bug, which is first read from its folder if an earlier run filed it.
    /// The user may have deleted a finding that they are done with.
    pub fn count(&mut self, id: &str, alarms: u64) -> Result<()> {
        if !self.bugs.contains_key(id) && self.folder_of(id).exists() {
            self.insert(id, read_finding(&self.folder_of(id))?);
        }
        self.bugs.get_mut(id).into_iter().for_each(|bug| bug.alarms += alarms);
        Ok(())
    }
}
