//! A campaign's results, built up from its events alone, so that resuming gives the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use spvfuzz_triage::{Finding, Signature};

use super::context::Context;
use super::journal::{AlarmId, Event, Hit, Journal, Settlement, ShaderId, Task, Tested};
use super::known::Known;
use super::past::Past;
use crate::report::{ShaderEntry, Summary, read_finding};

const NO_REASON: &str = "an earlier release kept no reason";

/// The journal, and what it comes to.
pub struct Ledger {
    journal: Journal,
    pub past: Past,
    pub books: Books,
}

pub struct Books {
    context: Arc<Context>,
    /// All but the findings and the counts, which [`Books::summary`] adds.
    pub totals: Summary,
    files: BTreeMap<usize, FileBook>,
    pub waiting: BTreeMap<AlarmId, Waiting>,
    unfinished: BTreeMap<AlarmId, Finding>,
    /// Folders to remove, once the journal says why.
    outdated: BTreeSet<PathBuf>,
}

/// Kept for each file, since one that changes starts again.
#[derive(Default)]
struct FileBook {
    digest: Option<u64>,
    counts: Summary,
    /// The variants that are engine faults.
    faults: BTreeSet<(ShaderId, u64)>,
}

/// An alarm that is not settled.
pub struct Waiting {
    pub signature: Option<Signature>,
    /// The size of its variant.
    pub bytes: u64,
    pub seconds: Option<f64>,
    /// The findings that it has been counted for.
    findings: BTreeSet<String>,
}

impl Ledger {
    /// `totals` has an entry for each file, and no counts that events give.
    pub fn open(context: &Arc<Context>, totals: Summary) -> Result<Self> {
        let (files, waiting, unfinished, outdated) = Default::default();
        let mut books =
            Books { context: context.clone(), totals, files, waiting, unfinished, outdated };
        let mut past = Past::default();
        let journal = Journal::open(&context.folder, |event| {
            past.note(&event);
            books.apply(event)
        })?;
        books.remove_outdated();
        Ok(Self { journal, past, books })
    }

    /// The event counts even if the journal cannot take it, so that the summary has all that was found.
    pub fn record(&mut self, event: Event) -> Result<()> {
        let durably = match &event {
            // A bug of a GPU's can take the machine down.
            Event::Started(_) | Event::Examining(_) => self.books.context.has_hardware,
            Event::Tested(_, _, tested) => !tested.alarms.is_empty(),
            Event::Hit(_, hit) => hit.kinds.is_some(),
            _ => false,
        };
        if let Event::Changed(_) = event {
            self.past.note(&event);
        }
        let appended = self.journal.append(&event, durably);
        self.books.apply(event).and(appended)?;
        self.books.remove_outdated();
        Ok(())
    }
}

impl Books {
    pub fn digest(&self, file: usize) -> Option<u64> {
        self.files.get(&file)?.digest
    }

    fn remove_outdated(&mut self) {
        for folder in std::mem::take(&mut self.outdated) {
            std::fs::remove_dir_all(folder).ok();
        }
    }

    fn entry(&mut self, file: usize) -> Result<&mut ShaderEntry> {
        self.totals.shaders.get_mut(file).context("it names a file that the campaign does not have")
    }

    /// All programs share one.
    fn book(&mut self, file: usize) -> &mut FileBook {
        self.files.entry(file.min(self.context.sources.len())).or_default()
    }

    fn apply(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Surveyed(file, _) if self.context.is_program(file) => {}
            Event::Surveyed(file, entry) => {
                let own = self.entry(file)?;
                *own = ShaderEntry { variants: own.variants, ..entry };
            }
            Event::Loaded(file, digest) => self.book(file).digest = Some(digest),
            Event::Changed(file) => self.start_again(file)?,
            Event::Tested(shader, variant, tested) => self.note_test(shader, variant, tested)?,
            Event::Unfinished(alarm, id) => self.set_unfinished(alarm, Some(&id)),
            Event::Provisional(Task::Test(shader, variant), id) => {
                self.set_unfinished(AlarmId { shader, variant, target: 0 }, Some(&id));
            }
            Event::Hit(alarm, hit) => {
                let waiting = self.waiting.get_mut(&alarm);
                let is_new = waiting.is_some_and(|own| own.findings.insert(hit.finding.clone()));
                self.count(alarm.shader, &hit, is_new.into())?;
                self.set_unfinished(alarm, None);
            }
            Event::Settled(alarm, settlement) => {
                self.waiting.remove(&alarm);
                self.outdated.insert(self.context.alarm_folder(alarm));
                self.set_unfinished(alarm, None);
                self.book(alarm.shader.file).settle(alarm.shader, alarm.variant, settlement);
            }
            Event::Suspect(suspect) if !self.totals.suspects.contains(&suspect) => {
                self.totals.suspects.push(suspect);
            }
            _ => {}
        }
        Ok(())
    }

    /// The file's findings are still true, and stay.
    fn start_again(&mut self, file: usize) -> Result<()> {
        let path = self.entry(file)?.path.clone();
        self.totals.shaders[file] = ShaderEntry::not_reached(path.clone());
        self.totals.changed.insert(path);
        self.files.remove(&file);
        self.waiting.retain(|alarm, _| alarm.shader.file != file);
        self.unfinished.retain(|alarm, _| alarm.shader.file != file);
        self.context.groups_mut().forget(file);
        Ok(())
    }

    fn note_test(&mut self, shader: ShaderId, variant: u64, tested: Tested) -> Result<()> {
        let Tested { bytes, engine_fault, not_run, reason, alarms, excused, hits } = tested;
        let (is_counted, reason) =
            (u64::from(variant > 0 && !not_run), reason.unwrap_or(NO_REASON.to_owned()));
        let is_program = self.context.is_program(shader.file);
        if !is_program {
            self.entry(shader.file)?.variants += is_counted;
        }
        let book = self.book(shader.file);
        book.counts.programs += u64::from(is_program && variant == 0 && !not_run);
        book.counts.variants += is_counted;
        book.counts.variant_bytes += is_counted * bytes;
        if not_run {
            book.counts.not_run += 1;
            *book.counts.not_run_reasons.entry(reason.clone()).or_default() += 1;
        }
        if engine_fault {
            book.settle(shader, variant, Settlement::EngineFault(reason));
        }
        if excused {
            book.settle(shader, variant, Settlement::Excused(NO_REASON.to_owned()));
        }
        hits.iter().try_for_each(|hit| self.count(shader, hit, 1))?;
        for raised in alarms {
            let id = AlarmId { shader, variant, target: raised.target };
            self.outdated.remove(&self.context.alarm_folder(id));
            self.waiting.insert(
                id,
                Waiting {
                    signature: raised.signature,
                    bytes,
                    seconds: raised.seconds,
                    findings: BTreeSet::new(),
                },
            );
        }
        let provisional = AlarmId { shader, variant, target: 0 };
        if !self.waiting.contains_key(&provisional) {
            self.set_unfinished(provisional, None);
        }
        Ok(())
    }

    fn count(&mut self, shader: ShaderId, hit: &Hit, alarms: u64) -> Result<()> {
        let folder = self.context.finding_folder(&hit.finding);
        // The user may have deleted a finding that they are done with.
        if !self.context.groups().contains(&hit.finding) && folder.exists() {
            let finding = read_finding(&folder)?;
            self.context.groups_mut().insert(finding);
        }
        self.context.groups_mut().count(shader, hit, alarms);
        Ok(())
    }

    fn set_unfinished(&mut self, alarm: AlarmId, id: Option<&str>) {
        let old = self.unfinished.remove(&alarm);
        self.outdated.extend(old.map(|old| self.context.finding_folder(&old.id)));
        if let Some(folder) = id.map(|id| self.context.finding_folder(id)) {
            self.unfinished.extend(read_finding(&folder).ok().map(|finding| (alarm, finding)));
            self.outdated.remove(&folder);
        }
    }

    /// The summary, and the findings in its order.
    pub fn summary(&self, known: &Known) -> (Summary, Vec<Finding>) {
        let mut summary = Summary { waiting: self.waiting.len(), ..self.totals.clone() };
        self.files.values().for_each(|book| summary.add_counts(&book.counts));
        let groups = self.context.groups();
        let settled = groups.iter().map(|group| (&group.finding, group.count.max(1)));
        let all = settled.chain(self.unfinished.values().map(|finding| (finding, 1)));
        summary.with_findings(
            all.map(|(own, count)| {
                (own.clone(), count, known.entry_for(own).map(|it| it.note.clone()))
            })
            .collect(),
        )
    }
}

impl FileBook {
    fn settle(&mut self, shader: ShaderId, variant: u64, settlement: Settlement) {
        match settlement {
            Settlement::Counted => {}
            Settlement::Excused(reason) => {
                self.counts.excused += 1;
                *self.counts.excuses.entry(reason).or_default() += 1;
            }
            Settlement::EngineFault(_) => {
                self.counts.engine_faults += u64::from(self.faults.insert((shader, variant)));
            }
        }
    }
}
