//! `summary.json`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spvfuzz_harness::runner::{DeviceRecord, Kind};
use spvfuzz_store::files;
use spvfuzz_triage::{CauseRecord, Finding};

use crate::state::State;
use crate::state::plan::PlanEntry;
use crate::state::results::{Counts, FileResult, Status, Suspect, Used};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub seed: u64,
    /// Whether the campaign ran to its end.
    pub complete: bool,
    #[serde(flatten)]
    pub counts: Counts,
    /// Alarms that have not been examined to the end.
    #[serde(default)]
    pub waiting: usize,
    /// Tests that never reached the device, because the link dropped or the campaign kept dying.
    #[serde(default)]
    pub lost: usize,
    /// Entries of `--known` whose reproducer passes.
    #[serde(default)]
    pub fixed: BTreeSet<String>,
    /// Always empty, since an entry of `--known` that could hide other bugs is refused.
    #[serde(default, skip_deserializing)]
    pub too_broad: Vec<String>,
    pub devices: Vec<DeviceRecord>,
    pub via: Option<String>,
    /// The shards, as `I/N`, whose results it holds. Empty for a campaign that was not split.
    pub shards: Vec<String>,
    /// Those that a merge lacked.
    #[serde(default)]
    pub missing_shards: Vec<String>,
    /// `None` for a merge of different campaigns.
    pub plan: Option<PlanEntry>,
    /// How many files of the corpus's folders look like shaders, but are not read.
    #[serde(default)]
    pub passed_over: usize,
    /// The files that were not as an earlier run had them.
    #[serde(default)]
    pub changed: BTreeSet<String>,
    pub shaders: Vec<FileResult>,
    pub findings: Vec<FindingEntry>,
    pub suspects: Vec<Suspect>,
    /// For a merge, `seconds` is that of its longest shard.
    #[serde(flatten)]
    pub used: Used,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingEntry {
    pub dir: String,
    pub kind: Kind,
    pub confirmed: bool,
    pub count: u64,
    pub steps: usize,
    pub signature: String,
    /// Whether `--known` lists it.
    pub known: bool,
    /// What that entry says of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default)]
    pub cause: Option<CauseRecord>,
    #[serde(default)]
    pub first_seen: Option<f64>,
}

impl FindingEntry {
    pub fn fails_the_run(&self) -> bool {
        self.confirmed && !self.known
    }
}

/// A finding that is to be listed.
pub struct Listed {
    pub finding: Arc<Finding>,
    pub alarms: u64,
    /// Set if it is known, to its entry's note.
    pub known: Option<Option<String>>,
}

impl Summary {
    pub fn read(folder: &Path) -> Result<Self> {
        files::read_json(&folder.join("summary.json"), files::SUMMARY_FORMAT)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        files::replace(&folder.join("summary.json"), files::json(self))
    }

    pub fn with_state(self, state: &State) -> Self {
        Self {
            counts: state.counts(),
            waiting: state.waiting.len(),
            lost: state.lost.len(),
            changed: state.changed.clone(),
            shaders: state.files.clone(),
            suspects: state.suspects.clone(),
            used: state.used.clone(),
            ..self
        }
    }

    /// Lists the findings, the new ones first, and gives them in that order.
    pub fn with_findings(mut self, mut all: Vec<Listed>) -> (Self, Vec<Arc<Finding>>) {
        all.sort_by_key(|own| {
            (!own.finding.confirmed, own.known.is_some(), own.finding.id.clone())
        });
        for Listed { finding, alarms, known } in &all {
            for name in BTreeSet::from_iter(&finding.kinds) {
                self.used.kinds.entry(name.clone()).or_default().findings.push(finding.id.clone());
            }
            self.findings.push(FindingEntry {
                dir: format!("findings/{}", finding.id),
                kind: finding.kind,
                confirmed: finding.confirmed,
                count: *alarms,
                steps: finding.steps,
                signature: finding.signature.clone(),
                known: known.is_some(),
                note: known.clone().flatten(),
                cause: finding.cause.clone(),
                first_seen: finding.first_seen,
            });
        }
        (self, all.into_iter().map(|own| own.finding).collect())
    }

    pub fn new_findings(&self) -> usize {
        self.findings.iter().filter(|finding| finding.fails_the_run()).count()
    }

    pub fn count(&self, status: Status) -> usize {
        self.shaders.iter().filter(|shader| shader.status == status).count()
    }
}
