//! `--store`: the bugs of all campaigns so far, in one folder.
//!
//! ```text
//! store.json                the format
//! bugs/ID/bug.json          its status, its note and when it was seen
//! bugs/ID/reproducer-N/     the finding with the smallest reproducer
//! undecided/HASH.json       an alarm that a campaign had no time for
//! ```
//!
//! Each bug has its own files, so that git can merge two copies. Every change ends with the rename of
//! one file that is already on the disk. A writer that is killed, or that fills the disk, therefore
//! leaves each bug as it was before or as it is after.

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use spvfuzz_triage::Finding;

use crate::files;
use crate::findings::read_finding;
use crate::key::Key;

/// The version of the store, of `bug.json` and of undecided alarms.
pub const STORE_FORMAT: u32 = 1;
const MARKER_FILE: &str = "store.json";
const RECORD_FILE: &str = "bug.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It fails every campaign until it is accepted or fixed.
    New,
    Accepted,
    Fixed,
}

/// When a bug showed, and in which build of its compiler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    /// In RFC 3339's form, in UTC.
    pub date: String,
    /// The driver's version. A command has none.
    pub build: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub status: Status,
    #[serde(flatten)]
    pub when: Sighting,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub status: Status,
    pub note: Option<String>,
    /// The key as text, for readers. The key itself is made from the finding.
    pub signature: String,
    pub first_seen: Sighting,
    pub last_seen: Sighting,
    /// Each status that it has had, the oldest first.
    pub history: Vec<Change>,
    /// The number of its reproducer's folder, which grows when that is replaced.
    pub reproducer: u32,
}

pub struct StoredBug {
    pub id: String,
    pub record: Record,
    pub finding: Finding,
    folder: PathBuf,
}

/// An alarm that was neither reduced nor recognised before its campaign ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undecided {
    pub format: u32,
    /// The names of its target's compilers: the device or command, and any `--via`.
    pub compilers: Vec<String>,
    /// The failing job as AmberScript.
    pub script: String,
}

/// An open store, which no other process can use meanwhile. Hold it only briefly.
pub struct Store {
    folder: PathBuf,
    pub bugs: Vec<StoredBug>,
    _lock: File,
}

impl Sighting {
    pub fn now(build: Option<String>) -> Self {
        let date = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
        Self { date, build }
    }
}

impl fmt::Display for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.10}", self.date)?;
        self.build.iter().try_for_each(|build| write!(f, " in {build}"))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Undecided {
    /// Its file, in the folder of an alarm.
    pub const FILE: &str = "undecided.json";

    pub fn hash(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(files::json(self).as_bytes())
    }

    pub fn read(path: &Path) -> Result<Self> {
        files::read_json(path, STORE_FORMAT)
    }
}

impl StoredBug {
    fn read(folder: PathBuf) -> Result<Self> {
        let record: Record = files::read_json(&folder.join(RECORD_FILE), STORE_FORMAT)?;
        let finding = read_finding(&reproducer_folder(&folder, record.reproducer))?;
        let id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { id, record, finding, folder })
    }

    pub fn reproducer(&self) -> PathBuf {
        reproducer_folder(&self.folder, self.record.reproducer)
    }

    fn save(&self) -> Result<()> {
        files::replace(&self.folder.join(RECORD_FILE), files::json(&self.record))
    }

    pub fn set_status(&mut self, status: Status, when: Sighting) -> Result<()> {
        if std::mem::replace(&mut self.record.status, status) != status {
            self.record.history.push(Change { status, when });
        }
        self.save()
    }

    /// A fixed bug that shows again is new again.
    pub fn note_sighting(&mut self, sighting: Sighting) -> Result<()> {
        self.record.last_seen = sighting.clone();
        let status = self.record.status;
        self.set_status(if status == Status::Fixed { Status::New } else { status }, sighting)
    }
}

fn reproducer_folder(bug: &Path, number: u32) -> PathBuf {
    bug.join(format!("reproducer-{number}"))
}

/// The entries of a folder, in order. Git keeps no empty folder, so a missing one has none.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect();
    let paths: Result<Vec<PathBuf>> = if folder.exists() { list() } else { Ok(Vec::new()) };
    let mut paths = paths.with_context(|| folder.display().to_string())?;
    // Writing through a link could change any file of the user's.
    if let Some(link) = paths.iter().find(|path| path.is_symlink()) {
        anyhow::bail!("{}: a store may hold no symbolic link", link.display());
    }
    paths.sort();
    Ok(paths)
}

impl Store {
    /// Opens a store, or makes one in a new or empty folder.
    pub fn create(folder: &Path) -> Result<Self> {
        files::create_folder(folder)?;
        let (store, marker) = (Self::open(folder)?, folder.join(MARKER_FILE));
        if !marker.exists() {
            files::replace(&marker, files::json(&serde_json::json!({ "format": STORE_FORMAT })))?;
        }
        Ok(store)
    }

    /// Waits until no other process has it open.
    pub fn open(folder: &Path) -> Result<Self> {
        let (name, marker) = (folder.display(), folder.join(MARKER_FILE));
        ensure!(folder.is_dir(), "{name}: no such store; a campaign with --store makes one");
        let lock = File::open(folder).with_context(|| format!("cannot open {name}"))?;
        // Some network file systems cannot lock. Each bug's files still stay whole there.
        lock.lock().ok();
        let is_foreign = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            !name.starts_with('.') && !name.starts_with(MARKER_FILE)
        };
        let has_files = entries(folder)?.iter().any(is_foreign);
        if marker.exists() {
            files::read_json::<serde::de::IgnoredAny>(&marker, STORE_FORMAT)?;
        } else {
            ensure!(!has_files, "{name} is no store: it is not empty, and has no {MARKER_FILE}");
        }
        let mut bugs = Vec::new();
        for bug in entries(&folder.join("bugs"))?.into_iter().filter(|path| path.is_dir()) {
            // A folder with no record is from a writer that did not finish.
            if entries(&bug)?.contains(&bug.join(RECORD_FILE)) {
                bugs.push(StoredBug::read(bug)?);
            }
        }
        Ok(Self { folder: folder.to_owned(), bugs, _lock: lock })
    }

    /// Notes that a campaign has found the bug of the finding in `folder`. That becomes the bug's
    /// reproducer if it is smaller than the stored one, or if the stored one no longer fails.
    pub fn add(&mut self, finding: &Finding, folder: &Path) -> Result<()> {
        let (key, sighting) = (Key::of(finding), Sighting::now(finding.target.build.clone()));
        let copy = |to: &Path| files::publish_folder(to, &files::read_folder(folder)?);
        let Some(bug) = self.bugs.iter_mut().find(|bug| Key::of(&bug.finding) == key) else {
            let record = Record {
                format: STORE_FORMAT,
                status: Status::New,
                note: None,
                signature: key.to_string(),
                first_seen: sighting.clone(),
                last_seen: sighting.clone(),
                history: vec![Change { status: Status::New, when: sighting }],
                reproducer: 1,
            };
            let id = key.id(true);
            let folder = self.folder.join("bugs").join(&id);
            let bug = StoredBug { id, record, finding: finding.clone(), folder };
            copy(&bug.reproducer())?;
            bug.save()?;
            self.bugs.push(bug);
            return Ok(());
        };
        let (old, is_fixed) = (bug.reproducer(), bug.record.status == Status::Fixed);
        if is_fixed || finding.instructions.reduced < bug.finding.instructions.reduced {
            bug.record.reproducer = bug.record.reproducer.wrapping_add(1);
            bug.finding = finding.clone();
            copy(&bug.reproducer())?;
        }
        bug.note_sighting(sighting)?;
        if old != bug.reproducer() {
            fs::remove_dir_all(old).ok();
        }
        Ok(())
    }

    /// How many bugs were not fixed at the end of each day on which a status changed.
    pub fn open_by_day(&self) -> Vec<(String, usize)> {
        let day = |change: &Change| change.when.date.chars().take(10).collect::<String>();
        let changes = self.bugs.iter().flat_map(|bug| &bug.record.history);
        let count = |until: String| {
            let is_open = |bug: &&StoredBug| {
                let last = bug.record.history.iter().rfind(|change| day(change) <= until);
                last.is_some_and(|change| change.status != Status::Fixed)
            };
            let count = self.bugs.iter().filter(is_open).count();
            (until, count)
        };
        std::collections::BTreeSet::from_iter(changes.map(day)).into_iter().map(count).collect()
    }

    pub fn undecided(&self) -> Result<Vec<Undecided>> {
        let mut paths = entries(&self.folder.join("undecided"))?;
        paths.retain(|path| path.extension().is_some_and(|own| own == "json"));
        paths.iter().map(|path| Undecided::read(path)).collect()
    }

    pub fn add_undecided(&self, alarm: &Undecided) -> Result<()> {
        let path = self.undecided_path(alarm.hash());
        files::create_folder(&path.with_file_name(""))?;
        files::replace(&path, files::json(alarm))
    }

    pub fn remove_undecided(&self, hash: u64) {
        fs::remove_file(self.undecided_path(hash)).ok();
    }

    fn undecided_path(&self, hash: u64) -> PathBuf {
        self.folder.join(format!("undecided/{hash:016x}.json"))
    }
}
