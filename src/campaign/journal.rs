//! `journal.jsonl`: what a campaign has done, one event a line. It is only ever appended to.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use spvfuzz_triage::Signature;

use crate::report::{ShaderEntry, SuspectEntry};

/// One shader of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShaderId {
    pub file: usize,
    pub shader: usize,
}

/// The alarm that one variant raised on one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AlarmId {
    pub shader: ShaderId,
    pub variant: u64,
    pub target: usize,
}

impl std::fmt::Display for AlarmId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { shader: ShaderId { file, shader }, variant, target } = self;
        write!(f, "{file}-{shader}-{variant}-{target}")
    }
}

/// Hunting that reaches a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Loading a file and running it as it is.
    Survey(usize),
    /// Testing a variant. Number 0 is the original.
    Test(ShaderId, u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started(Task),
    /// It was cut short in good order, and is still to do.
    Abandoned(Task),
    Surveyed(usize, ShaderEntry),
    Tested(ShaderId, u64, Tested),
    Suspect(SuspectEntry),
    /// A hash of a file's job, which covers the files that it names.
    Loaded(usize, u64),
    /// The file is no longer what it was, so what came before does not count for it.
    Changed(usize),
    Examining(AlarmId),
    /// Its examination ended in good order, and is still to finish.
    Paused(AlarmId),
    /// A finding that stands for the alarm until it has been cut down.
    Unfinished(AlarmId, String),
    Hit(AlarmId, Hit),
    Settled(AlarmId, Settlement),
    /// `--time` ended the run.
    OutOfTime,
    /// What format 1 has for `Unfinished`. It goes when its task is done.
    Provisional(Task, String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settlement {
    /// It was put down to the findings of its hits.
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
    /// For either of those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Each has been saved, and waits to be examined.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alarms: Vec<Raised>,
    /// Format 1 examined a variant's alarms before it recorded the test.
    #[serde(skip_serializing)]
    pub excused: bool,
    #[serde(skip_serializing)]
    pub hits: Vec<Hit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Raised {
    pub target: usize,
    /// `None` for a mismatch.
    pub signature: Option<Signature>,
    /// Into the campaign.
    #[serde(default)]
    pub seconds: Option<f64>,
}

/// An alarm that was put down to a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hit {
    pub finding: String,
    /// The kinds in its shrunk log, if it was examined that far.
    pub kinds: Option<BTreeSet<String>>,
}

pub struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Opens or creates it, and hands over the events that it has. A last line that a crash cut off
    /// is dropped.
    pub fn open(folder: &Path, mut replay: impl FnMut(Event) -> Result<()>) -> Result<Self> {
        let path = folder.join("journal.jsonl");
        let mut open = || {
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
        Ok(Self { path, file })
    }

    /// With `durably`, the event is on the disk when this returns.
    pub fn append(&mut self, event: &Event, durably: bool) -> Result<()> {
        let line = serde_json::to_string(event)? + "\n";
        let start = self.file.metadata()?.len();
        let written = self
            .file
            .write_all(line.as_bytes())
            .and_then(|()| if durably { self.file.sync_data() } else { Ok(()) });
        if written.is_err() {
            self.file.set_len(start).ok();
        }
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
