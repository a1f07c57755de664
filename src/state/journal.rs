//! `journal.jsonl`: what a campaign has done, one event a line. It is only ever appended to.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use spvfuzz_harness::runner::{Fingerprint, Kind};
use spvfuzz_ir::Code;
use spvfuzz_store::released;

use super::ids::{AlarmId, SeedId, Slice, Task, TestId};
use super::plan::FORMAT;
use super::results::{Checked, FileResult, Suspect, Used};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Each run starts with this.
    Format(u32),
    /// On hardware, these tests may run before the journal is next synced.
    Planned(Vec<Slice>),
    /// On hardware, these come just before and just after a sync. A journal that ends between the two
    /// has lost its last events with the machine.
    Syncing,
    Synced,
    Started(Task),
    /// The task was cut short in good order, and is still to do.
    Abandoned(Task),
    /// The task could not be done, for this reason.
    Lost(Task, String),
    /// The task failed on the target of this index, which then did not recover.
    Outage(Task, usize),
    #[serde(rename = "surveyed")]
    Calibrated(SeedId, FileResult),
    Tested(TestId, Tested),
    Suspect(Suspect),
    /// A hash of a file's job, which covers the files that it names.
    Loaded(usize, u64),
    /// The file is no longer what it was, so what came before does not count for it.
    Changed(usize),
    /// This finding stands for the alarm until it has been reduced.
    Unfinished(AlarmId, String),
    Hit(AlarmId, Hit),
    Settled(AlarmId, Settlement),
    /// The reproducer of this stored or known bug was run.
    Checked(String, Checked),
    /// This finding was copied from the store, because its reproducer fails the run.
    Copied(String),
    /// From the program of this number on, most programs do without this instruction.
    Avoided(u64, Code),
    /// What has been used since the last such event.
    Used(Used),
    /// `--time` ended the run.
    OutOfTime,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settlement {
    /// The alarm belongs to the findings of its hits.
    Counted,
    Excused(String),
    EngineFault(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tested {
    pub bytes: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub engine_fault: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub not_run: bool,
    /// Whether it fails in the same way on the `--baseline` build.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_old: bool,
    /// Why it is an engine fault, or was not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alarms: Vec<Raised>,
}

/// An alarm that waits to be examined.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Raised {
    pub target: usize,
    pub kind: Kind,
    pub fingerprint: Fingerprint,
    /// How far into the campaign it was raised.
    pub seconds: Option<f64>,
}

/// A finding that an alarm has shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hit {
    pub finding: String,
    /// The kinds of step in the alarm's shrunk log, if it was examined that far.
    pub kinds: Option<BTreeSet<String>>,
}

pub struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Opens or creates it, and hands over the events that it has. A last line that a crash cut off
    /// is dropped. `files` is the number of the campaign's files.
    pub fn open(
        folder: &Path,
        files: usize,
        mut replay: impl FnMut(Event) -> Result<()>,
    ) -> Result<Self> {
        let path = folder.join("journal.jsonl");
        let mut open = || {
            released::upgrade_journal(&path, files as u64)?;
            let file = File::options().read(true).append(true).create(true).open(&path)?;
            let (mut reader, mut line, mut whole) = (BufReader::new(&file), Vec::new(), 0);
            while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                // After a power cut, blocks that never reached the disk read as zeros.
                if line.contains(&0) {
                    break;
                }
                replay(
                    serde_json::from_slice(&line)
                        .with_context(|| format!("the line at byte {whole}"))?,
                )?;
                whole += std::mem::take(&mut line).len() as u64;
            }
            file.set_len(whole)?;
            anyhow::Ok(file)
        };
        let file = open().with_context(|| path.display().to_string())?;
        let mut journal = Self { path, file };
        journal.append(&Event::Format(FORMAT))?;
        replay(Event::Format(FORMAT))?;
        Ok(journal)
    }

    pub fn append(&mut self, event: &Event) -> Result<()> {
        let line = serde_json::to_string(event)? + "\n";
        let start = self.file.metadata()?.len();
        let written = self.file.write_all(line.as_bytes());
        if written.is_err() {
            self.file.set_len(start).ok();
        }
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Waits until all events are on the disk. With `is_marked`, see [`Event::Syncing`].
    pub fn sync(&mut self, is_marked: bool) -> Result<()> {
        is_marked.then(|| self.append(&Event::Syncing)).transpose()?;
        self.file.sync_data().with_context(|| format!("cannot write {}", self.path.display()))?;
        is_marked.then(|| self.append(&Event::Synced)).transpose().map(drop)
    }
}
