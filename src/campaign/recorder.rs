//! Writes what the threads report to the journal and the store, and tells the user.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use spvfuzz_harness::Usage;
use spvfuzz_harness::runner::Runner;
use spvfuzz_store::files::{self, Contents};
use spvfuzz_store::{Bug, Known, Store, write_finding};
use spvfuzz_triage::{FiledBug, Finding};
use tracing::{debug, info};

use super::alarms;
use super::context::Context;
use super::hunt::KindUsage;
use super::progress::Progress;
use super::steering::{ALARMS_TO_STEER, code_to_avoid};
use crate::report::{Listed, Summary};
use crate::state::ids::{AlarmId, SeedId, Task, TestId};
use crate::state::journal::{Event, Hit, Journal, Settlement, Tested};
use crate::state::results::{FileResult, Suspect, Used};
use crate::state::{State, alarm_folder};
use crate::stored::{self, Remaining};

const BAR_INTERVAL: Duration = Duration::from_millis(200);
/// How often `summary.json` is written again, and a line of progress printed where there is no bar.
const SAVE_INTERVAL: Duration = Duration::from_secs(10);
/// For a very large corpus both intervals grow, so that reporting takes one part in this many.
const REPORTING_SHARE: u32 = 50;

pub struct Recorder {
    pub context: Arc<Context>,
    pub state: State,
    journal: Journal,
    /// `None` with neither `--known` nor `--store`.
    known: Option<Known>,
    store: Option<PathBuf>,
    /// Their alarms are recognised as those of the campaign's own findings are.
    remaining: Vec<Remaining>,
    /// The parts of the summary that say what is tested.
    heading: Summary,
    progress: Progress,
    next_bar: Instant,
    next_save: Instant,
    /// What has been used and is not in the journal yet, and the two clocks at its start.
    unrecorded: Used,
    since: (Instant, Duration),
}

impl Recorder {
    pub fn open(
        context: Context,
        heading: Summary,
        known: Option<Known>,
        store: Option<PathBuf>,
    ) -> Result<Self> {
        let ((state, journal), now) =
            (State::open(&context.folder, &context.plan)?, Instant::now());
        context.steering.set(&state.avoided);
        Ok(Self {
            context: Arc::new(context),
            state,
            journal,
            known,
            store,
            remaining: Vec::new(),
            heading,
            progress: Progress::new(),
            next_bar: now,
            next_save: now + SAVE_INTERVAL,
            unrecorded: Used::default(),
            since: (now, Duration::ZERO),
        })
    }

    /// Whether only some of its findings fail the run, so that each has to be told from the rest.
    pub fn is_gate(&self) -> bool {
        self.known.is_some() || self.context.plan.baseline.is_some()
    }

    /// Runs the reproducers of the stored and known bugs.
    pub fn check_reproducers(&mut self, runner: &mut Runner) -> Result<()> {
        let entries = self.known.iter_mut().flat_map(|known| &mut known.0);
        let results = entries.filter_map(|it| Some((it.name(), stored::check(it, runner)?)));
        for (name, (checked, remaining)) in Vec::from_iter(results) {
            self.record(Event::Checked(name, checked))?;
            let Some(remaining) = remaining else { continue };
            let (id, is_new) = (remaining.finding.id.clone(), remaining.is_new);
            self.remaining.push(remaining);
            if is_new {
                let id = self.copy_remaining(id)?;
                self.record(Event::Copied(id))?;
            }
        }
        let Some(store) = &self.store else { return Ok(()) };
        stored::note_verdicts(&mut Store::open(store)?, &self.state.reproducers)
    }

    /// Makes a remaining bug one of the campaign's findings, and gives that finding's id.
    fn copy_remaining(&mut self, id: String) -> Result<String> {
        let Some(Remaining { finding, folder, .. }) =
            self.remaining.iter().find(|own| own.finding.id == id)
        else {
            return Ok(id);
        };
        match self.state.filed.same_bug(finding) {
            Some(filed) => Ok(filed.clone()),
            // Another campaign may have replaced the folder with a smaller reproducer's.
            None => {
                let contents = files::read_folder(folder).unwrap_or_default();
                self.state.filed.add((**finding).clone(), contents)
            }
        }
    }

    fn note_for(&self, finding: &Finding) -> Option<Option<String>> {
        Some(self.known.as_ref()?.entry_for(finding)?.note.clone())
    }

    /// How long the campaign has run, in this run and in earlier ones.
    fn seconds(&self) -> f64 {
        ((self.state.used.seconds + self.since.0.elapsed().as_secs_f64()) * 10.0).round() / 10.0
    }

    /// The event counts even if the journal cannot take it, so that the summary has all that was found.
    pub fn record(&mut self, event: Event) -> Result<()> {
        debug!("{event:?}");
        let has_hardware = self.context.has_hardware;
        let must_sync = match &event {
            Event::Planned(_) | Event::Outage(..) => true,
            // These are in no planned group, or have to be named exactly if the machine goes down.
            Event::Started(task) => {
                has_hardware && (!task.is_hunting() || self.state.resume.is_suspect(*task))
            }
            Event::Tested(_, tested) => !tested.alarms.is_empty(),
            Event::Hit(_, hit) => hit.kinds.is_some(),
            _ => false,
        };
        // A seed may be calibrated again in this run, so these cannot wait for the next one.
        if matches!(event, Event::Changed(_)) || (must_sync && matches!(event, Event::Tested(..))) {
            self.state.resume.note(&event);
        }
        let mut written = self.journal.append(&event);
        if must_sync {
            written = written.and_then(|()| self.journal.sync(has_hardware));
        }
        self.state.apply(event).and(written)?;
        self.state.remove_outdated();
        Ok(())
    }

    pub fn changed(&mut self, file: usize) -> Result<()> {
        self.progress
            .say(&format!("{} has changed, and starts again", self.context.plan.files[file]));
        self.record(Event::Changed(file))
    }

    /// Says whether a file has changed since it was last loaded.
    pub fn note_digest(&mut self, seed: SeedId, digest: Option<u64>) -> Result<bool> {
        let Some((file, digest)) = seed.file().zip(digest) else { return Ok(false) };
        let before = self.state.digests.get(&file).copied();
        let has_changed = before.is_some_and(|before| before != digest);
        if has_changed {
            self.changed(file)?;
        }
        if before != Some(digest) {
            self.record(Event::Loaded(file, digest))?;
        }
        Ok(has_changed)
    }

    pub fn calibrated(
        &mut self,
        seed: SeedId,
        result: FileResult,
        is_testable: bool,
    ) -> Result<()> {
        match seed.file() {
            Some(file) if self.state.files[file].was_reached() => {}
            Some(_) => self.progress.loaded(&result),
            None => result.reason.iter().for_each(|reason| debug!("{}: {reason}", result.path)),
        }
        let (first, reason) = (TestId::first_of(seed), result.reason.clone());
        self.record(Event::Calibrated(seed, result))?;
        // A program has no result of its own, so one that cannot run counts as a test that was not run.
        if seed.file().is_none() && !is_testable && !self.state.resume.is_done(first) {
            self.record(Event::Tested(
                first,
                Tested { not_run: true, reason, ..Tested::default() },
            ))?;
        }
        Ok(())
    }

    pub fn suspect(&mut self, test: TestId, dir: Option<String>) -> Result<()> {
        self.record(Event::Suspect(Suspect { dir, origin: self.context.origin(test) }))
    }

    pub fn lost(&mut self, task: Task, reason: String) -> Result<()> {
        self.progress.say(&format!("{} was not tested: {reason}", self.context.name(task.test())));
        self.record(Event::Lost(task, reason))
    }

    pub fn set_aside(&self, id: AlarmId, reason: &str) {
        let folder = alarm_folder(&self.context.folder, id);
        self.progress.say(&format!("{} is left as it is: {reason}", folder.display()));
    }

    pub fn tested(&mut self, test: TestId, mut tested: Tested, kinds: &KindUsage) -> Result<()> {
        match &tested.reason {
            Some(reason) if tested.engine_fault => self.engine_fault(test, reason),
            Some(reason) => info!("{} was not run: {reason}", self.context.name(test)),
            None => {}
        }
        for raised in &mut tested.alarms {
            raised.seconds = Some(self.seconds());
            info!("{} raised an alarm: {}", self.context.name(test), raised.kind);
        }
        self.unrecorded.hunting_seconds = self.seconds();
        for (&kind, counts) in kinds {
            self.unrecorded.kinds.entry(kind.to_owned()).or_default().add(counts);
        }
        self.record(Event::Tested(test, tested))
    }

    fn engine_fault(&self, test: TestId, reason: &str) {
        let (folder, name) = (self.context.folder.join("engine_faults"), self.context.name(test));
        let folder = folder.display();
        self.progress
            .say(&format!("a bug in spvfuzz-diff itself, saved in {folder}: {name}: {reason}"));
    }

    pub fn settled(&mut self, id: AlarmId, settlement: Settlement) -> Result<()> {
        match &settlement {
            Settlement::Counted => {}
            Settlement::Excused(reason) => {
                info!("{} is excused: {reason}", self.context.name(id.test))
            }
            Settlement::EngineFault(reason) => self.engine_fault(id.test, reason),
        }
        self.record(Event::Settled(id, settlement))
    }

    /// The findings that an alarm may be a duplicate of.
    pub fn filed_bugs(&self, id: AlarmId) -> Vec<FiledBug> {
        let compilers = &self.context.compilers[id.target];
        let remaining = self.remaining.iter().filter(|own| own.is_reduced).map(|own| &own.finding);
        let remaining = remaining.filter(|own| self.state.filed.same_bug(own).is_none());
        let findings = self.state.filed.bugs().map(|bug| &bug.finding).chain(remaining);
        let filed = |finding| {
            let mut bug = self.state.filed_bug(finding, id.test);
            // Another bug may need the same kinds of step, and must not pass for a known one.
            if finding.cause.is_some() && self.note_for(finding).is_some() {
                bug.kinds.clear();
            }
            bug
        };
        findings.filter(|finding| compilers.contains(&finding.target.compiler)).map(filed).collect()
    }

    pub fn hit(&mut self, id: AlarmId, mut hit: Hit) -> Result<()> {
        let finding = self.copy_remaining(hit.finding)?;
        info!("{} shows {finding}", self.context.name(id.test));
        hit.finding = finding.clone();
        self.record(Event::Hit(id, hit))?;
        self.steer_around(&finding)
    }

    /// With no time limit the programs must not depend on timing, so they are never steered.
    fn steer_around(&mut self, id: &str) -> Result<()> {
        let bug = self.state.filed.bugs().find(|bug| bug.finding.id == id);
        let is_due = |bug: &&Bug| bug.alarms >= ALARMS_TO_STEER && self.context.plan.began_timed;
        let code = bug.filter(is_due).and_then(|bug| code_to_avoid(&bug.finding));
        if let Some(code) = code.filter(|&it| self.state.avoided.iter().all(|own| own.1 != it)) {
            self.record(Event::Avoided(self.state.last_program + 1, code))?;
            self.context.steering.set(&self.state.avoided);
        }
        Ok(())
    }

    pub fn found(
        &mut self,
        id: AlarmId,
        mut finding: Finding,
        contents: Contents,
        kinds: Option<BTreeSet<String>>,
    ) -> Result<()> {
        let raised = self.state.waiting.get(&id).and_then(|alarm| alarm.raised.seconds);
        finding.first_seen = raised.or(Some(self.seconds()));
        let (store, headline) = (&mut self.state.filed, finding.headline());
        if finding.unfinished {
            finding.id = format!("{}-unfinished-{id}", finding.kind);
            let (folder, compilers) =
                (alarm_folder(&self.context.folder, id), &self.context.compilers[id.target]);
            if let Some((_, script)) = contents.iter().find(|own| own.0 == "repro.amber")
                && folder.exists()
            {
                alarms::save_script(&folder, compilers, String::from_utf8_lossy(script).into())?;
            }
            write_finding(&store.folder_of(&finding.id), &finding, contents)?;
            info!("saved {}: {headline}", finding.id);
            return self.record(Event::Unfinished(id, finding.id));
        }
        let filed = match store.same_bug(&finding) {
            Some(filed) => filed.clone(),
            None => {
                let filed = store.add(finding.clone(), contents)?;
                let folder = store.folder_of(&filed);
                self.progress.say(&format!("found {}: {headline}", folder.display()));
                self.hit(id, Hit { finding: filed, kinds })?;
                // The store gets it at once, in case the campaign is killed and never resumed.
                let store = self.store.as_ref().filter(|_| finding.confirmed);
                return store.map_or(Ok(()), |store| Store::open(store)?.add(&finding, &folder));
            }
        };
        self.hit(id, Hit { finding: filed, kinds })
    }

    pub fn add_usage(&mut self, usage: Usage) {
        self.unrecorded.cpu_seconds.driver += usage.driver_time.as_secs_f64();
        self.unrecorded.memory_replacements += usage.memory_replacements;
    }

    fn record_usage(&mut self) -> Result<()> {
        let now = (Instant::now(), spvfuzz_process::cpu_time(std::process::id()));
        let (before, mut used) =
            (std::mem::replace(&mut self.since, now), std::mem::take(&mut self.unrecorded));
        used.seconds = (now.0 - before.0).as_secs_f64();
        used.cpu_seconds.total = now.1.saturating_sub(before.1).as_secs_f64();
        self.record(Event::Used(used))
    }

    pub fn keep_informed(&mut self, elapsed: Duration) -> Result<()> {
        let now = Instant::now();
        let next = |interval: Duration| now + interval.max(now.elapsed() * REPORTING_SHARE);
        if now >= self.next_save {
            self.record_usage()?;
            self.progress.update(&self.state, &self.context.plan, elapsed);
            self.summary().0.write(&self.context.folder)?;
            self.next_save = next(SAVE_INTERVAL);
        } else if self.progress.has_bar() && now >= self.next_bar {
            self.progress.update(&self.state, &self.context.plan, elapsed);
            self.next_bar = next(BAR_INTERVAL);
        }
        Ok(())
    }

    /// The summary, and the findings in its order.
    pub fn summary(&self) -> (Summary, Vec<Arc<Finding>>) {
        let listed = self.state.findings().map(|(finding, alarms)| Listed {
            finding: finding.clone(),
            alarms,
            known: self.note_for(finding),
        });
        let summary = self.heading.clone().with_state(&self.state);
        summary.with_findings(listed.collect(), self.known.is_some())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.progress.finish();
        self.record_usage()
    }
}
