//! Puts what the hands report on record, and tells the user.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use spvfuzz_harness::Usage;
use spvfuzz_triage::Finding;
use tracing::{debug, info};

use super::books::{Ledger, Waiting};
use super::context::Context;
use super::examine::News;
use super::hunt::{KindUsage, Test};
use super::journal::{AlarmId, Event, Hit, Settlement, ShaderId, Tested};
use super::known::Known;
use super::past::Past;
use super::progress::Progress;
use crate::files::Contents;
use crate::report::{self, ShaderEntry, Status, Summary, SuspectEntry};

const BAR_INTERVAL: Duration = Duration::from_millis(200);
/// How often `summary.json` is written again, and a line of progress printed where there is no bar.
const SAVE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Recorder {
    pub context: Arc<Context>,
    ledger: Ledger,
    known: Known,
    progress: Progress,
    shown: Instant,
    saved: Instant,
    start: Instant,
}

impl Recorder {
    /// `totals` has an entry for each file, and no counts that events give.
    pub fn open(context: Context, totals: Summary, known: Known) -> Result<Self> {
        let (context, now) = (Arc::new(context), Instant::now());
        let ledger = Ledger::open(&context, totals)?;
        Ok(Self {
            context,
            ledger,
            known,
            progress: Progress::new(),
            shown: now,
            saved: now,
            start: now,
        })
    }

    /// With those of earlier runs.
    fn seconds(&self) -> f64 {
        ((self.ledger.books.totals.seconds + self.start.elapsed().as_secs_f64()) * 10.0).round()
            / 10.0
    }

    pub fn past(&self) -> &Past {
        &self.ledger.past
    }

    pub fn waiting(&self) -> &BTreeMap<AlarmId, Waiting> {
        &self.ledger.books.waiting
    }

    pub fn record(&mut self, event: Event) -> Result<()> {
        debug!("{event:?}");
        self.ledger.record(event)
    }

    fn name(&self, file: usize, variant: u64) -> String {
        format!("variant {variant} of {}", self.context.source(file).label())
    }

    pub fn changed(&mut self, file: usize) -> Result<()> {
        self.progress
            .say(&format!("{} has changed, and starts again", self.context.source(file).label()));
        self.record(Event::Changed(file))
    }

    /// Whether the file has changed since it was last loaded.
    pub fn note_digest(&mut self, file: usize, digest: Option<u64>) -> Result<bool> {
        let before = self.ledger.books.digest(file);
        let Some(digest) = digest.filter(|_| digest != before) else { return Ok(false) };
        if before.is_some() {
            self.changed(file)?;
        }
        self.record(Event::Loaded(file, digest)).map(|()| before.is_some())
    }

    pub fn surveyed(&mut self, file: usize, entry: ShaderEntry, is_testable: bool) -> Result<()> {
        if self.context.is_program(file) {
            entry.reason.iter().for_each(|reason| debug!("{}: {reason}", entry.path));
        } else if !self.ledger.books.totals.shaders[file].was_reached() {
            info!("loaded {}: {}", entry.path, entry.status);
            self.progress.surveyed(&entry);
        }
        let first = ShaderId { file, shader: 0 };
        let is_refused = self.context.is_program(file) && !is_testable;
        let tested = Tested { not_run: true, reason: entry.reason.clone(), ..Tested::default() };
        self.record(Event::Surveyed(file, entry))?;
        // A program has no entry of its own, so it counts as a variant that is not run does.
        if is_refused && !self.past().is_done(first, 0) {
            self.record(Event::Tested(first, 0, tested))?;
        }
        Ok(())
    }

    pub fn suspect(&mut self, file: usize, variant: u64, dir: Option<String>) -> Result<()> {
        self.record(Event::Suspect(SuspectEntry {
            dir,
            origin: self.context.origin(file, variant),
        }))
    }

    /// This is not journalled, since the deaths that led to it have to stay on record.
    pub fn bar(&mut self, file: usize) {
        if let Some(entry) = self.ledger.books.totals.shaders.get_mut(file) {
            let reason = "the campaign died twice while running it".to_owned();
            *entry = ShaderEntry::new(entry.path.clone(), Status::Skipped, Some(reason));
        }
    }

    pub fn set_aside(&self, id: AlarmId, reason: &str) {
        self.progress.say(&format!(
            "{} is left as it is: {reason}",
            self.context.alarm_folder(id).display()
        ));
    }

    pub fn tested(&mut self, test: &Test, mut tested: Tested, kinds: &KindUsage) -> Result<()> {
        tested.alarms.iter_mut().for_each(|raised| raised.seconds = Some(self.seconds()));
        let name = || self.name(test.shader.file, test.variant);
        match &tested.reason {
            Some(reason) if tested.engine_fault => self.engine_fault(&name(), reason),
            Some(reason) => info!("{} was not run: {reason}", name()),
            None => {}
        }
        for raised in &tested.alarms {
            let what =
                raised.signature.as_ref().map_or("wrong output".to_owned(), ToString::to_string);
            info!("{} raised an alarm: {what}", name());
        }
        for (&kind, counts) in kinds {
            self.ledger.books.totals.kinds.entry(kind.to_owned()).or_default().add_counts(counts);
        }
        self.record(Event::Tested(test.shader, test.variant, tested))
    }

    fn engine_fault(&self, name: &str, reason: &str) {
        let folder = self.context.folder.join("engine_faults");
        self.progress.say(&format!(
            "a bug in spvfuzz-diff itself, saved in {}: {name}: {reason}",
            folder.display()
        ));
    }

    pub fn settled(&mut self, id: AlarmId, settlement: Settlement) -> Result<()> {
        let name = self.name(id.shader.file, id.variant);
        match &settlement {
            Settlement::Counted => {}
            Settlement::Excused(reason) => info!("{name} is excused: {reason}"),
            Settlement::EngineFault(reason) => self.engine_fault(&name, reason),
        }
        self.record(Event::Settled(id, settlement))
    }

    pub fn hear(&mut self, id: AlarmId, mut news: News) -> Result<()> {
        if let News::Finding(finding, ..) = &mut news {
            let raised = self.waiting().get(&id).and_then(|alarm| alarm.seconds);
            finding.first_seen = raised.or(Some(self.seconds()));
        }
        let hit = match news {
            News::Hit(hit) => hit,
            News::Finding(mut finding, contents, _) if finding.unfinished => {
                finding.id = format!("{}-unfinished-{id}", finding.kind);
                report::publish_finding(
                    &self.context.finding_folder(&finding.id),
                    &finding,
                    contents,
                )?;
                info!("saved {}: {}", finding.id, finding.headline());
                return self.record(Event::Unfinished(id, finding.id));
            }
            News::Finding(finding, contents, kinds) => {
                Hit { finding: self.file(*finding, contents)?, kinds }
            }
        };
        info!("{} shows {}", self.name(id.shader.file, id.variant), hit.finding);
        self.record(Event::Hit(id, hit))
    }

    /// Writes a new finding, unless another hand has just found the same.
    fn file(&self, mut finding: Finding, contents: Contents) -> Result<String> {
        if let Some(id) =
            self.context.groups().like(&finding.signature, finding.confirmed, &finding.device)
        {
            return Ok(id);
        }
        finding.id = self.context.groups().free_id(&finding);
        let folder = self.context.finding_folder(&finding.id);
        report::publish_finding(&folder, &finding, contents)?;
        self.progress.found(&finding, &folder);
        Ok(finding.id)
    }

    pub fn add_usage(&mut self, usage: &[Usage]) {
        let totals = &mut self.ledger.books.totals;
        for Usage { driver_time, memory_replacements } in usage {
            totals.cpu_seconds.driver += driver_time.as_secs_f64();
            totals.memory_replacements += memory_replacements;
        }
    }

    pub fn keep_informed(&mut self, elapsed: Duration) {
        let is_due = self.saved.elapsed() >= SAVE_INTERVAL;
        if is_due || (self.progress.has_bar() && self.shown.elapsed() >= BAR_INTERVAL) {
            let (summary, _) = self.summary();
            self.progress.update(&summary, &self.context.plan, elapsed, is_due);
            self.shown = Instant::now();
            if is_due {
                // If the disk is full, the next journal entry says so.
                summary.write(&self.context.folder).ok();
                self.saved = self.shown;
            }
        }
    }

    /// The totals hold what earlier runs used.
    pub fn summary(&self) -> (Summary, Vec<Finding>) {
        let (mut summary, findings) = self.ledger.books.summary(&self.known);
        summary.seconds = self.seconds();
        let cpu = &mut summary.cpu_seconds;
        cpu.total += spvfuzz_process::cpu_time(std::process::id()).as_secs_f64();
        [cpu.total, cpu.driver] =
            [cpu.total, cpu.driver].map(|seconds| (seconds * 1000.0).round() / 1000.0);
        (summary, findings)
    }

    pub fn finish(&self) -> (Summary, Vec<Finding>) {
        self.progress.finish();
        self.summary()
    }
}
