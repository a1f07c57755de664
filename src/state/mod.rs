//! The state of a campaign. It is built from the journal's events alone, in a live run as in a
//! resumed one, so both give the same results. Reports are drawn from it.

pub mod ids;
pub mod journal;
pub mod plan;
pub mod results;
pub mod resume;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use ids::{AlarmId, SeedId, Task, TestId};
use journal::{Event, Hit, Journal, Raised, Settlement, Tested};
use plan::Plan;
use results::{Checked, Counts, FileResult, Suspect, Used};
use resume::ResumeState;
use spvfuzz_ir::Code;
use spvfuzz_store::{Findings, read_finding};
use spvfuzz_triage::{FiledBug, Finding};

pub fn alarm_folder(campaign: &Path, id: AlarmId) -> PathBuf {
    campaign.join("alarms").join(id.to_string())
}

pub struct State {
    folder: PathBuf,
    pub resume: ResumeState,
    pub filed: Findings,
    pub files: Vec<FileResult>,
    /// A hash of each file's job.
    pub digests: BTreeMap<usize, u64>,
    /// Each file has its own, because a file that changes starts again. Programs share `None`.
    counts: BTreeMap<Option<usize>, Counts>,
    pub used: Used,
    pub changed: BTreeSet<String>,
    pub suspects: Vec<Suspect>,
    /// Tasks that could not be done, and are tried again by `--resume`.
    pub lost: BTreeSet<Task>,
    engine_faults: BTreeSet<TestId>,
    pub waiting: BTreeMap<AlarmId, Waiting>,
    /// The findings that stand for alarms which are still to be reduced.
    pub unfinished: BTreeMap<AlarmId, Arc<Finding>>,
    /// For each original shader, the findings that its variants showed and the kinds of their steps.
    shown: BTreeMap<TestId, BTreeSet<(String, BTreeSet<String>)>>,
    /// What the reproducers of stored and known bugs did, by the names of those.
    pub reproducers: BTreeMap<String, Checked>,
    /// The hashes of the store's undecided alarms that have been run again.
    pub taken_up: BTreeSet<u64>,
    /// See [`Event::Avoided`].
    pub avoided: Vec<(u64, Code)>,
    /// The highest number of a program that has been made.
    pub last_program: u64,
    /// Folders to remove, once the journal says why.
    outdated: BTreeSet<PathBuf>,
}

/// An alarm that is not settled.
pub struct Waiting {
    pub raised: Raised,
    /// The size of its variant.
    pub bytes: u64,
    /// The findings that it has been counted for.
    findings: BTreeSet<String>,
}

impl State {
    /// Replays the journal of a campaign's folder, or starts one.
    pub fn open(folder: &Path, plan: &Plan) -> Result<(Self, Journal)> {
        let not_reached = |(index, path): (usize, &String)| match plan.has_file(index) {
            true => FileResult::skipped(path, FileResult::NOT_REACHED),
            false => FileResult::skipped(path, FileResult::OTHER_SHARD),
        };
        let mut state = Self {
            folder: folder.to_owned(),
            resume: ResumeState::default(),
            filed: Findings::new(folder),
            files: plan.files.iter().enumerate().map(not_reached).collect(),
            digests: BTreeMap::new(),
            counts: BTreeMap::new(),
            used: Used::default(),
            changed: BTreeSet::new(),
            suspects: Vec::new(),
            lost: BTreeSet::new(),
            engine_faults: BTreeSet::new(),
            waiting: BTreeMap::new(),
            unfinished: BTreeMap::new(),
            shown: BTreeMap::new(),
            reproducers: BTreeMap::new(),
            taken_up: BTreeSet::new(),
            avoided: Vec::new(),
            last_program: 0,
            outdated: BTreeSet::new(),
        };
        let journal = Journal::open(folder, plan.files.len(), |event| {
            state.resume.note(&event);
            state.apply(event)
        })?;
        state.remove_outdated();
        Ok((state, journal))
    }

    pub fn counts(&self) -> Counts {
        let mut sum = Counts::default();
        self.counts.values().for_each(|counts| sum.add(counts));
        sum
    }

    /// Each finding with the number of its alarms.
    pub fn findings(&self) -> impl Iterator<Item = (&Arc<Finding>, u64)> {
        let filed = self.filed.bugs().map(|bug| (&bug.finding, bug.alarms.max(1)));
        filed.chain(self.unfinished.values().map(|finding| (finding, 1)))
    }

    /// The finding with the kinds of step by which variants of this test's shader have shown it.
    pub fn filed_bug(&self, finding: &Arc<Finding>, test: TestId) -> FiledBug {
        let shown = self.shown.get(&test.original()).into_iter().flatten();
        let kinds = shown.filter(|(id, _)| *id == finding.id).map(|(_, kinds)| kinds.clone());
        FiledBug { finding: finding.clone(), kinds: kinds.collect() }
    }

    pub fn remove_outdated(&mut self) {
        for folder in std::mem::take(&mut self.outdated) {
            std::fs::remove_dir_all(folder).ok();
        }
    }

    fn file(&mut self, index: usize) -> Result<&mut FileResult> {
        self.files.get_mut(index).context("it names a file that the campaign does not have")
    }

    pub fn apply(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Calibrated(seed, result) => {
                self.lost.remove(&Task::Calibrate(seed));
                if let SeedId::File(index) = seed {
                    let own = self.file(index)?;
                    *own = FileResult { variants: own.variants, ..result };
                }
            }
            Event::Lost(task, reason) => {
                self.lost.insert(task);
                if let Task::Calibrate(SeedId::File(index)) = task {
                    let own = self.file(index)?;
                    *own = FileResult {
                        variants: own.variants,
                        ..FileResult::skipped(&own.path, &reason)
                    };
                }
            }
            Event::Loaded(file, digest) => drop(self.digests.insert(file, digest)),
            Event::Changed(file) => self.start_again(file)?,
            Event::Tested(test, tested) => self.note_test(test, tested)?,
            Event::Unfinished(alarm, id) => self.set_unfinished(alarm, Some(&id)),
            Event::Hit(alarm, Hit { finding, kinds }) => {
                let waiting = self.waiting.get_mut(&alarm);
                let is_new = waiting.is_some_and(|own| own.findings.insert(finding.clone()));
                self.filed.count(&finding, is_new.into())?;
                let shown = self.shown.entry(alarm.test.original()).or_default();
                shown.extend(kinds.map(|kinds| (finding, kinds)));
                self.set_unfinished(alarm, None);
            }
            Event::Settled(alarm, settlement) => {
                self.waiting.remove(&alarm);
                self.outdated.insert(alarm_folder(&self.folder, alarm));
                self.set_unfinished(alarm, None);
                self.settle(alarm.test, settlement);
            }
            Event::Suspect(suspect) if !self.suspects.contains(&suspect) => {
                self.suspects.push(suspect)
            }
            Event::Started(Task::Calibrate(SeedId::Program(number))) => {
                self.last_program = self.last_program.max(number)
            }
            Event::Checked(name, checked) => drop(self.reproducers.insert(name, checked)),
            Event::Copied(finding) => self.filed.count(&finding, 0)?,
            Event::Avoided(first, code) => self.avoided.push((first, code)),
            Event::Used(used) => self.used.add(&used),
            _ => {}
        }
        Ok(())
    }

    /// The file's findings are still true, and stay.
    fn start_again(&mut self, file: usize) -> Result<()> {
        let (path, seed) = (self.file(file)?.path.clone(), SeedId::File(file));
        self.files[file] = FileResult::skipped(&path, FileResult::NOT_REACHED);
        self.changed.insert(path);
        self.digests.remove(&file);
        self.counts.remove(&Some(file));
        self.lost.retain(|task| task.test().seed != seed);
        self.engine_faults.retain(|test| test.seed != seed);
        self.waiting.retain(|alarm, _| alarm.test.seed != seed);
        self.unfinished.retain(|alarm, _| alarm.test.seed != seed);
        self.shown.retain(|test, _| test.seed != seed);
        Ok(())
    }

    fn note_test(&mut self, test: TestId, tested: Tested) -> Result<()> {
        let Tested { bytes, engine_fault, not_run, is_old, reason, alarms } = tested;
        let is_variant = u64::from(test.variant > 0 && !not_run);
        self.lost.remove(&Task::Test(test));
        match test.seed {
            SeedId::File(index) => self.file(index)?.variants += is_variant,
            SeedId::Undecided(hash) => drop(self.taken_up.insert(hash)),
            SeedId::Program(_) => {}
        }
        let counts = self.counts.entry(test.seed.file()).or_default();
        let is_program =
            matches!(test.seed, SeedId::Program(_)) && (test.shader, test.variant) == (0, 0);
        counts.programs += u64::from(is_program && !not_run);
        counts.old_failures += u64::from(is_old);
        counts.variants += is_variant;
        counts.variant_bytes += is_variant * bytes;
        if not_run {
            counts.not_run += 1;
            *counts.not_run_reasons.entry(reason.clone().unwrap_or_default()).or_default() += 1;
        }
        if engine_fault {
            self.settle(test, Settlement::EngineFault(reason.unwrap_or_default()));
        }
        for raised in alarms {
            let id = AlarmId { test, target: raised.target };
            self.outdated.remove(&alarm_folder(&self.folder, id));
            self.waiting.insert(id, Waiting { raised, bytes, findings: BTreeSet::new() });
        }
        Ok(())
    }

    fn settle(&mut self, test: TestId, settlement: Settlement) {
        let counts = self.counts.entry(test.seed.file()).or_default();
        match settlement {
            Settlement::Counted => {}
            Settlement::Excused(reason) => {
                counts.excused += 1;
                *counts.excuses.entry(reason).or_default() += 1;
            }
            Settlement::EngineFault(_) => {
                counts.engine_faults += u64::from(self.engine_faults.insert(test));
            }
        }
    }

    fn set_unfinished(&mut self, alarm: AlarmId, id: Option<&str>) {
        let old = self.unfinished.remove(&alarm);
        self.outdated.extend(old.map(|old| self.filed.folder_of(&old.id)));
        if let Some(folder) = id.map(|id| self.filed.folder_of(id)) {
            self.unfinished.extend(read_finding(&folder).ok().map(|own| (alarm, Arc::new(own))));
            self.outdated.remove(&folder);
        }
    }
}
