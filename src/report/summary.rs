//! `summary.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spvfuzz_triage::{CauseRecord, DeviceRecord, FORMAT, Finding, Kind, Origin, Signature};

use crate::files;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub seed: u64,
    /// Whether the campaign ran to its end.
    pub complete: bool,
    /// Generated programs that ran. Their variants count under `variants`.
    #[serde(default)]
    pub programs: u64,
    pub variants: u64,
    /// The size of those variants in all.
    #[serde(default)]
    pub variant_bytes: u64,
    pub engine_faults: u64,
    /// Alarms that turned out to be within the device's rights, or only slow.
    pub excused: u64,
    /// How many for each reason.
    #[serde(default)]
    pub excuses: BTreeMap<String, u64>,
    /// Variants that a device could not run, though it ran their original.
    pub not_run: u64,
    #[serde(default)]
    pub not_run_reasons: BTreeMap<String, u64>,
    /// Alarms that have not been examined to the end.
    #[serde(default)]
    pub waiting: usize,
    /// Workers that were replaced for the memory that they took.
    pub memory_replacements: u64,
    /// How long it has run. For a merge, its longest shard.
    #[serde(default)]
    pub seconds: f64,
    /// Entries of `--known` whose reproducer passes, and those that may hide other bugs.
    #[serde(default)]
    pub fixed: BTreeSet<String>,
    #[serde(default)]
    pub too_broad: Vec<String>,
    pub cpu_seconds: CpuSeconds,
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
    pub shaders: Vec<ShaderEntry>,
    pub findings: Vec<FindingEntry>,
    /// What was running when an earlier run of this campaign died.
    pub suspects: Vec<SuspectEntry>,
    pub kinds: BTreeMap<String, KindEntry>,
}

/// What was asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanEntry {
    /// A hash of all that the shards of one campaign share.
    pub id: String,
    pub only: Vec<String>,
    /// False if only originals were to be tested.
    pub expects_variants: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CpuSeconds {
    pub total: f64,
    pub driver: f64,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Tested,
    CompileOnly,
    Skipped,
    Error,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Tested => "tested",
            Self::CompileOnly => "compile only",
            Self::Skipped => "skipped",
            Self::Error => "error",
        })
    }
}

/// One file of the corpus.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShaderEntry {
    pub path: String,
    pub status: Status,
    pub reason: Option<String>,
    pub variants: u64,
    /// The share, from 0 to 1, of the bytes that it writes which the reference pins or bounds.
    pub compared: Option<f64>,
    /// The share of its blocks that its inputs run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub covered: Option<f64>,
    /// What else limits the test of a shader that was tested.
    pub note: Option<String>,
    /// The first of its own `EXPECT` lines to fail, though the reference allows what came out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_expectation: Option<String>,
    /// How many entry points of its modules nothing runs.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub entry_points_left: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl ShaderEntry {
    const NOT_REACHED: &str = "the campaign ended before it came to this file";

    pub fn new(path: String, status: Status, reason: Option<String>) -> Self {
        let (compared, note, failed_expectation) = Default::default();
        Self {
            path,
            status,
            reason,
            variants: 0,
            compared,
            covered: None,
            note,
            failed_expectation,
            entry_points_left: 0,
        }
    }

    pub fn not_reached(path: String) -> Self {
        Self::new(path, Status::Skipped, Some(Self::NOT_REACHED.to_owned()))
    }

    pub fn was_reached(&self) -> bool {
        self.reason.as_deref() != Some(Self::NOT_REACHED)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingEntry {
    pub dir: String,
    pub kind: Kind,
    pub confirmed: bool,
    pub count: u64,
    pub steps: usize,
    pub signature: Signature,
    /// Whether `--known` lists it.
    pub known: bool,
    /// What the entry says of it.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuspectEntry {
    /// Where its variant is saved. `None` if the file itself was running.
    pub dir: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
}

/// How much use a kind of transformation was.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KindEntry {
    pub applied: u64,
    /// Of those steps, how many were in a variant that the reference ran, and left code in it.
    #[serde(default)]
    pub sampled: u64,
    /// Of the sampled steps, how many made or changed code that ran.
    #[serde(default)]
    pub ran: u64,
    /// The same for code that an output may depend on.
    #[serde(default)]
    pub reached_output: u64,
    /// The findings whose shrunk log has a step of this kind.
    pub findings: Vec<String>,
}

impl KindEntry {
    pub fn add_counts(&mut self, other: &Self) {
        self.applied += other.applied;
        self.sampled += other.sampled;
        self.ran += other.ran;
        self.reached_output += other.reached_output;
    }

    /// A count of the sampled steps as a percentage. Empty if there are none.
    pub fn share(&self, count: &u64) -> String {
        (count * 100).checked_div(self.sampled).map(|share| format!("{share}%")).unwrap_or_default()
    }
}

impl Summary {
    pub fn read(folder: &Path) -> Result<Self> {
        files::read_json(&folder.join("summary.json"), FORMAT)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        files::replace(&folder.join("summary.json"), files::json(self))
    }

    /// Lists findings, each with its count and, if it is known, its note, and gives them in that order.
    pub fn with_findings(
        mut self,
        mut findings: Vec<(Finding, u64, Option<Option<String>>)>,
    ) -> (Self, Vec<Finding>) {
        findings.sort_by_key(|(finding, _, known)| {
            (!finding.confirmed, known.is_some(), finding.id.clone())
        });
        self.kinds.values_mut().for_each(|kind| kind.findings.clear());
        self.findings.clear();
        for (finding, count, known) in &findings {
            let Finding { id, kind, confirmed, steps, signature, cause, first_seen, .. } =
                finding.clone();
            for name in finding.kinds.iter().collect::<BTreeSet<&String>>() {
                self.kinds.entry(name.clone()).or_default().findings.push(id.clone());
            }
            let dir = format!("findings/{id}");
            self.findings.push(FindingEntry {
                dir,
                kind,
                confirmed,
                count: *count,
                steps,
                signature,
                known: known.is_some(),
                note: known.clone().flatten(),
                cause,
                first_seen,
            });
        }
        (self, findings.into_iter().map(|(finding, ..)| finding).collect())
    }

    pub fn new_findings(&self) -> usize {
        self.findings.iter().filter(|finding| finding.fails_the_run()).count()
    }

    /// Adds the counts of variants and alarms.
    pub fn add_counts(&mut self, other: &Self) {
        self.programs += other.programs;
        self.variants += other.variants;
        self.variant_bytes += other.variant_bytes;
        self.engine_faults += other.engine_faults;
        self.excused += other.excused;
        self.not_run += other.not_run;
        self.waiting += other.waiting;
        for (own, more) in [
            (&mut self.excuses, &other.excuses),
            (&mut self.not_run_reasons, &other.not_run_reasons),
        ] {
            more.iter()
                .for_each(|(reason, count)| *own.entry(reason.clone()).or_default() += count);
        }
    }

    pub fn count(&self, status: Status) -> usize {
        self.shaders.iter().filter(|shader| shader.status == status).count()
    }
}
