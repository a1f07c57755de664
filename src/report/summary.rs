//! `summary.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spvfuzz_harness::runner::{Builds, DeviceRecord, Kind};
use spvfuzz_store::{Key, files};
use spvfuzz_triage::{CauseRecord, Finding};

use crate::state::State;
use crate::state::plan::PlanEntry;
use crate::state::results::{Checked, Counts, FileResult, Status, Suspect, Used, Verdict};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub seed: u64,
    /// When the campaign last started, in RFC 3339's form.
    #[serde(default)]
    pub date: Option<String>,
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
    /// The stored bugs, and the entries of `--known`, whose reproducers now pass.
    #[serde(default)]
    pub fixed: BTreeSet<String>,
    /// What each reproducer did, but for those of bugs that were fixed before and still are.
    #[serde(default)]
    pub reproducers: BTreeMap<String, Checked>,
    /// The store's undecided alarms that were run again, by their hashes.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub taken_up: BTreeSet<u64>,
    /// The number of the store's open bugs, for each day on which a status changed.
    #[serde(default)]
    pub open_bugs: Vec<(String, usize)>,
    /// Always empty, since an entry of `--known` that could hide other bugs is refused.
    #[serde(default, skip_deserializing)]
    pub too_broad: Vec<String>,
    pub devices: Vec<DeviceRecord>,
    /// Set with `--baseline`.
    #[serde(default)]
    pub builds: Option<Builds>,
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
    #[serde(default)]
    pub status: Standing,
    /// Whether `--known` lists it, or the store has it as accepted.
    pub known: bool,
    /// What that entry says of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default)]
    pub cause: Option<CauseRecord>,
    #[serde(default)]
    pub first_seen: Option<f64>,
}

/// What a finding means for the run. Findings are listed in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    New,
    /// It is not reduced yet, so it cannot be told from the known bugs.
    Undecided,
    Known,
    Unconfirmed,
}

impl std::fmt::Display for Standing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl FindingEntry {
    pub fn fails_the_run(&self) -> bool {
        self.status == Standing::New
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
        let fixed = state.reproducers.iter().filter(|(_, own)| own.verdict == Verdict::Fixed);
        Self {
            fixed: fixed.map(|(name, _)| name.clone()).collect(),
            reproducers: state.reproducers.clone(),
            taken_up: state.taken_up.clone(),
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

    /// Lists the findings, the new ones first, and gives them in that order. `has_known` says whether
    /// there is a store or a known list.
    pub fn with_findings(
        mut self,
        mut all: Vec<Listed>,
        has_known: bool,
    ) -> (Self, Vec<Arc<Finding>>) {
        let standing = |Listed { finding, known, .. }: &Listed| match known {
            Some(_) => Standing::Known,
            None if !finding.confirmed => Standing::Unconfirmed,
            None if has_known && Key::decided(finding).is_none() => Standing::Undecided,
            None => Standing::New,
        };
        all.sort_by_cached_key(|own| (standing(own), own.finding.id.clone()));
        for listed @ Listed { finding, alarms, known } in &all {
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
                status: standing(listed),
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

    pub fn verdicts(&self, verdict: Verdict) -> Vec<(&String, &Checked)> {
        self.reproducers.iter().filter(|(_, own)| own.verdict == verdict).collect()
    }

    pub fn count(&self, status: Status) -> usize {
        self.shaders.iter().filter(|shader| shader.status == status).count()
    }
}
