//! The counts and the results of files that a campaign gathers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use spvfuzz_triage::Origin;

/// How many tests and alarms came to each end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// Generated programs that ran. Their variants count under `variants`.
    pub programs: u64,
    pub variants: u64,
    /// The size of those variants in all.
    pub variant_bytes: u64,
    pub engine_faults: u64,
    /// Tests that fail in the same way on the `--baseline` build.
    pub old_failures: u64,
    /// Alarms that turned out to be within the device's rights, or only slow.
    pub excused: u64,
    /// How many were excused for each reason.
    pub excuses: BTreeMap<String, u64>,
    /// Variants that a device could not run, though it ran their original.
    pub not_run: u64,
    pub not_run_reasons: BTreeMap<String, u64>,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.programs += other.programs;
        self.variants += other.variants;
        self.variant_bytes += other.variant_bytes;
        self.engine_faults += other.engine_faults;
        self.old_failures += other.old_failures;
        self.excused += other.excused;
        self.not_run += other.not_run;
        for (own, more) in [
            (&mut self.excuses, &other.excuses),
            (&mut self.not_run_reasons, &other.not_run_reasons),
        ] {
            for (reason, count) in more {
                *own.entry(reason.clone()).or_default() += count;
            }
        }
    }
}

/// The time that a campaign has used, and the use that it has made of each kind of transformation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Used {
    pub seconds: f64,
    /// How far into the campaign its last test ended. Triage may have gone on after that.
    pub hunting_seconds: f64,
    pub cpu_seconds: CpuSeconds,
    /// Workers that were replaced for the memory that they took.
    pub memory_replacements: u64,
    pub kinds: BTreeMap<String, KindResult>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CpuSeconds {
    pub total: f64,
    pub driver: f64,
}

impl Used {
    pub fn add(&mut self, other: &Self) {
        let sum = |one: f64, other: f64| ((one + other) * 1000.0).round() / 1000.0;
        self.seconds = sum(self.seconds, other.seconds);
        self.hunting_seconds = self.hunting_seconds.max(other.hunting_seconds);
        self.cpu_seconds.total = sum(self.cpu_seconds.total, other.cpu_seconds.total);
        self.cpu_seconds.driver = sum(self.cpu_seconds.driver, other.cpu_seconds.driver);
        self.memory_replacements += other.memory_replacements;
        for (name, kind) in &other.kinds {
            self.kinds.entry(name.clone()).or_default().add(kind);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KindResult {
    pub applied: u64,
    /// Of those steps, how many were in a variant that the reference ran, and left code in it.
    pub sampled: u64,
    /// Of the sampled steps, how many made or changed code that ran.
    pub ran: u64,
    /// Of the sampled steps, how many made or changed code that an output may depend on.
    pub reached_output: u64,
    /// The findings whose shrunk log has a step of this kind. Only a summary has them.
    pub findings: Vec<String>,
}

impl KindResult {
    pub fn add(&mut self, other: &Self) {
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

/// From the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Tested,
    CompileOnly,
    #[default]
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

/// How well one file of the corpus could be tested.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileResult {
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
    /// The names of `--set` that it does not have.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unset: BTreeSet<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl FileResult {
    pub const NOT_REACHED: &str = "the campaign ended before it came to this file";
    pub const OTHER_SHARD: &str = "another shard tests this file";

    pub fn new(path: String, status: Status, reason: Option<String>) -> Self {
        Self { path, status, reason, ..Self::default() }
    }

    pub fn skipped(path: &str, reason: &str) -> Self {
        Self::new(path.to_owned(), Status::Skipped, Some(reason.to_owned()))
    }

    pub fn was_reached(&self) -> bool {
        !matches!(self.reason.as_deref(), Some(Self::NOT_REACHED | Self::OTHER_SHARD))
    }
}

/// What the reproducer of a stored or known bug did on the build under test.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    pub title: String,
    pub verdict: Verdict,
    /// Why the verdict is unknown.
    pub reason: Option<String>,
    pub build: Option<String>,
    /// The name of the folder that was run.
    pub reproducer: String,
}

/// Where shards disagree, the earlier one holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Remains,
    Fixed,
    Unknown,
}

impl std::fmt::Display for Checked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.verdict.serialize(&mut *f)?;
        write!(f, ": {}", self.title)?;
        self.reason.iter().try_for_each(|reason| write!(f, " ({reason})"))
    }
}

/// A test that was running when an earlier run of the campaign died.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspect {
    /// Where its variant is saved. `None` if the file itself was running.
    pub dir: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
}
