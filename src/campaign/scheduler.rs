//! Decides which task each thread does next, and keeps the campaign within its time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use spvfuzz_harness::runner::{Halt, Kind, Runner};
use spvfuzz_process::Stop;
use spvfuzz_triage::Budget;

use super::cache::Cache;
use super::clock::{Clock, Period};
use super::hunt::{Caution, Test};
use super::pace::Pace;
use super::queue::{Queue, Scope};
use super::recorder::Recorder;
use super::schedule::Schedule;
use super::seed::{Calibration, Seed};
use super::thread::{self, Assignment, Done, Examination, Message, Work};
use crate::state::ids::{AlarmId, SeedId, Slice, Task, TestId};
use crate::state::journal::{Event, Settlement};

/// How soon a signal or the end of the time is noticed.
const TICK: Duration = Duration::from_millis(50);
/// What confirming an alarm takes on a software driver, as a rule.
const CONFIRMING_TIME: Duration = Duration::from_secs(2);
/// How many time limits confirming a hang takes.
const HANG_TIMEOUTS: u32 = 4;
/// Beyond this many waiting alarms of a seed, more of the same are kept in the journal alone.
const BACKLOG: usize = 64;
/// Only triage can tell a program's mismatch from a duplicate. So under a time limit, no more
/// programs are made while this many for each thread are waiting for it.
const PROGRAM_BACKLOG: usize = 4;
/// On hardware, the journal is synced once for about this many tests.
pub const GROUP_TESTS: u64 = 64;
const BARRED: &str = "the campaign died twice while running it";

pub struct Limits {
    pub jobs: usize,
    pub timeout: Duration,
    pub reduce_time: Duration,
    pub interrupt: Stop,
}

/// The task that a thread is doing.
struct Busy {
    task: Task,
    is_reducing: bool,
    /// Whether no other task may run beside it.
    is_alone: bool,
    since: Instant,
    pause: Stop,
    stop: Stop,
}

pub struct Scheduler<'a> {
    recorder: &'a mut Recorder,
    /// The threads have siblings of it. It runs no test itself.
    runner: Runner,
    limits: Limits,
    clock: &'a mut Clock,
    schedule: Schedule,
    /// Slices that have been taken from the schedule, and tests whose seeds are calibrated.
    planned: VecDeque<Slice>,
    ready: VecDeque<Test>,
    queue: Queue,
    cache: Cache,
    /// The seeds that are being calibrated, each with the slice that waits for it.
    calibrating: BTreeMap<SeedId, Option<Slice>>,
    untestable: BTreeSet<SeedId>,
    busy: BTreeMap<usize, Busy>,
    /// Work that has to run alone, and waits for the other threads to finish.
    held: Option<Work>,
    /// How many more seconds the threads have spent on hunting than on triage.
    hunting_lead: f64,
    pace: Pace,
    /// Whether hunting has last been held back to leave time for triage.
    has_stopped_hunting: bool,
    failure: Option<anyhow::Error>,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        recorder: &'a mut Recorder,
        runner: Runner,
        limits: Limits,
        clock: &'a mut Clock,
        schedule: Schedule,
    ) -> Self {
        let pace = Pace::new(recorder.is_gate());
        Self {
            recorder,
            runner,
            limits,
            clock,
            schedule,
            planned: VecDeque::new(),
            ready: VecDeque::new(),
            queue: Queue::default(),
            cache: Cache::default(),
            calibrating: BTreeMap::new(),
            untestable: BTreeSet::new(),
            busy: BTreeMap::new(),
            held: None,
            hunting_lead: 0.0,
            pace,
            has_stopped_hunting: false,
            failure: None,
        }
    }

    /// Runs to the end of the work or of the time, or to an interrupt or a failure.
    pub fn run(mut self) -> Result<()> {
        let ((sender, messages), context) = (mpsc::channel(), &self.recorder.context);
        let spawn =
            |index| thread::spawn(index, context.clone(), self.runner.sibling(), sender.clone());
        let threads: Vec<_> = (0..self.limits.jobs).map(spawn).collect::<Result<_>>()?;
        for id in Vec::from_iter(self.recorder.state.waiting.keys().copied()) {
            self.enqueue(id);
        }
        let mut last = Instant::now();
        while self.clock.period() < Period::Over {
            if self.limits.interrupt.is_raised() {
                self.clock.cut_short();
            }
            let assigned = self.assign(&threads);
            self.stop_on_error(assigned);
            if self.busy.is_empty() {
                break;
            }
            self.hurry();
            let message = messages.recv_timeout(TICK);
            let lead = self.busy.len() as f64 - 2.0 * self.examiners() as f64;
            let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
            self.hunting_lead += lead * elapsed.as_secs_f64();
            let received = message.map_or(Ok(()), |message| self.receive(message));
            let informed = self.recorder.keep_informed(self.clock.start.elapsed());
            self.stop_on_error(received.and(informed));
        }
        for busy in std::mem::take(&mut self.busy).into_values() {
            self.recorder.record(Event::Abandoned(busy.task)).ok();
        }
        let is_out_of_time = self.clock.period() > Period::Open || self.has_stopped_hunting;
        if !self.clock.is_cut_short && is_out_of_time {
            self.recorder.record(Event::OutOfTime)?;
        }
        // A driver that is built for gcov or a sanitizer writes its results as its workers exit.
        drop((threads, sender));
        while self.clock.period() < Period::Over
            && !matches!(messages.recv_timeout(TICK), Err(mpsc::RecvTimeoutError::Disconnected))
        {
            if self.limits.interrupt.is_raised() {
                self.clock.cut_short();
            }
        }
        self.failure.map_or(Ok(()), Err)
    }

    fn stop_on_error(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.failure.get_or_insert(error);
            self.clock.cut_short();
        }
    }

    fn examiners(&self) -> usize {
        self.busy.values().filter(|busy| !busy.task.is_hunting()).count()
    }

    fn is_timed(&self) -> bool {
        self.clock.time_left() < Duration::MAX
    }

    /// Whether the time that is left is needed to confirm the alarms that nobody has looked at.
    fn is_urgent(&self) -> bool {
        let needed = || CONFIRMING_TIME * self.queue.unseen() as u32 / self.limits.jobs as u32;
        self.is_timed() && self.clock.time_left() <= needed()
    }

    fn has_file_tests(&self) -> bool {
        !self.ready.is_empty() || !self.planned.is_empty() || self.schedule.has_files()
    }

    /// Whether a new alarm could still be finished, after those that are waiting.
    fn has_time_to_hunt(&self) -> bool {
        let waiting = self.recorder.state.waiting.len();
        let reserve = |length| self.pace.reserve(waiting, self.limits.jobs, length);
        self.clock.period() == Period::Open
            && self.clock.length().is_none_or(|length| self.clock.time_left() > reserve(length))
    }

    fn can_hunt(&self) -> bool {
        self.has_time_to_hunt()
            && (self.has_file_tests() || (self.schedule.has_programs() && self.allows_programs()))
    }

    /// Tells the threads to pause or stop, as the clock has it.
    fn hurry(&self) {
        let period = self.clock.period();
        let reductions = || self.busy.values().filter(|busy| busy.is_reducing);
        let oldest = reductions().map(|busy| busy.since).min();
        // A single thread must not spend hunting's half of the time on one reduction.
        let is_hunting_starved = self.limits.jobs == 1
            && -self.hunting_lead >= self.clock.time_left().as_secs_f64()
            && self.can_hunt();
        for busy in reductions() {
            let must_yield = is_hunting_starved || (Some(busy.since) != oldest && self.is_urgent());
            if period > Period::Open || must_yield {
                busy.pause.raise();
            }
        }
        for busy in self.busy.values() {
            // A hunting task has nothing to save.
            if period >= Period::Stopping || (self.clock.is_cut_short && busy.task.is_hunting()) {
                busy.stop.raise();
            }
        }
    }

    fn assign(&mut self, threads: &[Sender<Assignment>]) -> Result<()> {
        while let Some(thread) = (0..threads.len()).find(|index| !self.busy.contains_key(index))
            && self.busy.values().all(|busy| !busy.is_alone)
            && self.clock.period() <= Period::Closing
            && let Some(work) = self.next_work()?
        {
            let (task, resume) = (work.task(), &self.recorder.state.resume);
            // If the device or the machine goes down again, only this task can be to blame.
            let is_alone = resume.outages(task) > 0
                || (task.is_hunting()
                    && resume.is_suspect(task)
                    && self.recorder.context.has_hardware);
            if is_alone && !self.busy.is_empty() {
                self.held = Some(work);
                break;
            }
            self.recorder.record(Event::Started(task))?;
            let is_reducing = matches!(&work, Work::Examine(own) if own.triage.is_some());
            let (pause, stop, since) = (Stop::default(), Stop::default(), Instant::now());
            let budget = Budget { time: self.limits.reduce_time, pause: pause.clone() };
            let assignment = Assignment { work, budget, stop: stop.clone() };
            threads[thread].send(assignment).expect("a thread outlives its work");
            self.busy.insert(thread, Busy { task, is_reducing, is_alone, since, pause, stop });
        }
        Ok(())
    }

    fn next_work(&mut self) -> Result<Option<Work>> {
        if let Some(work) = self.held.take() {
            return Ok(Some(work));
        }
        let (jobs, left) = (self.limits.jobs, self.clock.time_left());
        // Triage gets half of the threads, and all of them at the end for as long as hunting is ahead.
        // A single thread takes turns. With no time limit it does triage first, so that its results
        // do not depend on timing.
        let is_triages_turn = self.examiners() < jobs / 2
            || left.as_secs_f64() * jobs as f64 <= self.hunting_lead
            || (jobs == 1 && (self.hunting_lead >= 0.0 || !self.is_timed()));
        if (is_triages_turn || self.is_urgent())
            && let work @ Some(_) = self.next_examination(is_triages_turn)?
        {
            return Ok(work);
        }
        match self.next_hunt()? {
            None => self.next_examination(true),
            work => Ok(work),
        }
    }

    fn next_examination(&mut self, may_reduce: bool) -> Result<Option<Work>> {
        let is_open = self.clock.period() == Period::Open;
        let has_time = self.clock.time_left() > self.limits.timeout.saturating_mul(HANG_TIMEOUTS);
        let scope = Scope {
            reductions: is_open && may_reduce,
            hangs: is_open && (has_time || !self.can_hunt()),
            is_urgent: self.is_urgent(),
            is_timed: self.is_timed(),
        };
        while let Some(id) =
            self.queue.best(scope, |id| !self.calibrating.contains_key(&id.test.seed))
        {
            let seed = self.cache.get(id.test.seed);
            if seed.is_none() && !self.untestable.contains(&id.test.seed) {
                match self.calibrate(id.test.seed, None)? {
                    None => continue,
                    work => return Ok(work),
                }
            }
            let triage = self.queue.resume(id);
            self.queue.take(id);
            let runs =
                |own: &Arc<Seed>| own.fuzzed(id.test.shader).and(own.baseline(id.target)).is_some();
            let Some(seed) = seed.filter(runs) else {
                self.set_aside(id, "its file no longer runs on its target");
                continue;
            };
            let state = &self.recorder.state;
            // An alarm that lost the device has already done so once.
            let kind = state.waiting.get(&id).map(|own| own.raised.kind);
            let first_loss = u32::from(matches!(kind, Some(Kind::Crash | Kind::Hang)));
            let is_too_dangerous = state.resume.outages(Task::Examine(id)) + first_loss >= 2;
            let (test, filed) = (Test { id: id.test, seed }, self.recorder.filed_bugs(id));
            return Ok(Some(Work::Examine(Examination {
                id,
                test,
                triage,
                filed,
                is_too_dangerous,
            })));
        }
        Ok(None)
    }

    fn set_aside(&mut self, id: AlarmId, reason: &str) {
        self.recorder.set_aside(id, reason);
        self.queue.release(id);
    }

    fn next_hunt(&mut self) -> Result<Option<Work>> {
        self.has_stopped_hunting = !self.has_time_to_hunt();
        while self.has_time_to_hunt() {
            if let Some(test) = self.ready.pop_front() {
                match self.caution(&test)? {
                    Some(caution) => return Ok(Some(Work::Hunt(test, caution))),
                    None => continue,
                }
            }
            let Some(slice) = self.next_slice()? else { break };
            if let Some(waiting) = self.calibrating.get_mut(&slice.seed) {
                *waiting = Some(slice);
            } else if let Some(seed) = self.cache.get(slice.seed) {
                self.make_ready(&slice, &seed);
            } else if self.untestable.contains(&slice.seed) {
                self.schedule.follow(&slice, false);
            } else if let work @ Some(_) = self.calibrate(slice.seed, Some(slice))? {
                return Ok(work);
            }
        }
        Ok(None)
    }

    /// `None` if the test is too dangerous to run.
    fn caution(&mut self, test: &Test) -> Result<Option<Caution>> {
        let (state, task) = (&self.recorder.state, Task::Test(test.id));
        let waiting =
            state.waiting.range(AlarmId { test: TestId::first_of(test.id.seed), target: 0 }..);
        let own =
            Vec::from_iter(waiting.take_while(|own| own.0.test.seed == test.id.seed).take(BACKLOG));
        let backlog = own.iter().filter(|_| own.len() == BACKLOG);
        let caution = Caution {
            is_suspect: state.resume.is_suspect(task),
            taken_down: state.resume.target_taken_down(task),
            backlog: backlog.map(|(_, waiting)| waiting.raised.fingerprint.clone()).collect(),
        };
        Ok(self.may_run(task, Some(test.folder_in("suspects")))?.then_some(caution))
    }

    /// Records what earlier deaths of the campaign mean for a task.
    fn may_run(&mut self, task: Task, folder: Option<String>) -> Result<bool> {
        let resume = &self.recorder.state.resume;
        let is_barred = resume.is_barred(task) && resume.target_taken_down(task).is_none();
        if resume.is_suspect(task) {
            self.recorder.suspect(task.test(), folder)?;
        }
        if is_barred {
            self.recorder.lost(task, BARRED.to_owned())?;
        }
        Ok(!is_barred)
    }

    fn allows_programs(&self) -> bool {
        let waiting = self.recorder.state.waiting.iter().rev();
        let of_programs = waiting.take_while(|(id, _)| id.test.seed.file().is_none());
        let mut mismatches = of_programs.filter(|(_, own)| own.raised.kind == Kind::Mismatch);
        !self.is_timed()
            || mismatches.nth(PROGRAM_BACKLOG * self.limits.jobs.div_ceil(2) - 1).is_none()
    }

    /// A GPU's bug can take the machine down, so on hardware the disk has to know what may be running.
    /// Waiting for the disk before each test would be slow, so slices are planned in groups.
    fn next_slice(&mut self) -> Result<Option<Slice>> {
        if self.planned.is_empty() {
            let (has_hardware, allows_programs) =
                (self.recorder.context.has_hardware, self.allows_programs());
            let (mut tests, most) = (0_u64, if has_hardware { GROUP_TESTS } else { 1 });
            while tests < most
                && let Some(slice) =
                    self.schedule.take(allows_programs, &self.recorder.state.resume)
            {
                tests = tests.saturating_add(slice.variants.end - slice.variants.start);
                self.planned.push_back(slice);
            }
            if has_hardware && tests > 0 {
                self.recorder.record(Event::Planned(self.planned.clone().into()))?;
            }
        }
        Ok(self.planned.pop_front())
    }

    /// `None` if the seed is too dangerous to run.
    fn calibrate(&mut self, seed: SeedId, slice: Option<Slice>) -> Result<Option<Work>> {
        let task = Task::Calibrate(seed);
        self.calibrating.insert(seed, slice);
        if self.may_run(task, None)? {
            return Ok(Some(Work::Calibrate(
                seed,
                self.recorder.state.resume.target_taken_down(task),
            )));
        }
        self.calibrated(seed, None);
        Ok(None)
    }

    fn calibrated(&mut self, id: SeedId, seed: Option<Arc<Seed>>) {
        match (self.calibrating.remove(&id).flatten(), &seed) {
            (Some(slice), Some(seed)) => self.make_ready(&slice, seed),
            (Some(slice), None) => self.schedule.follow(&slice, false),
            (None, _) => {}
        }
        match seed {
            Some(seed) => self.cache.put(id, seed),
            None => drop(self.untestable.insert(id)),
        }
    }

    fn make_ready(&mut self, slice: &Slice, seed: &Arc<Seed>) {
        let shard = slice.seed.file().and(self.recorder.context.plan.variant_shard());
        for variant in slice.variants.clone().take_while(|&it| it == 0 || seed.takes_variants()) {
            for fuzzed in &seed.shaders {
                let id = TestId { seed: slice.seed, shader: fuzzed.case.shader, variant };
                let is_ours = shard.is_none_or(|shard| shard.owns(fuzzed.key, variant));
                if is_ours && !self.recorder.state.resume.is_done(id) {
                    self.ready.push_back(Test { id, seed: seed.clone() });
                }
            }
        }
        self.schedule.follow(slice, seed.takes_variants());
    }

    /// A seed counts as tested once it is calibrated. So what that showed is recorded at once, and
    /// does not wait for a thread, which the end of the time could prevent.
    fn report_originals(&mut self) -> Result<()> {
        while let Some(index) = self.ready.iter().position(Test::is_calibrated)
            && let Some(test) = self.ready.remove(index)
        {
            let Some(caution) = self.caution(&test)? else { continue };
            self.recorder.record(Event::Started(Task::Test(test.id)))?;
            let (tested, kinds) = test
                .run(&caution, &self.recorder.context, &mut self.runner)
                .map_err(Halt::into_error)?;
            self.finish(Done::Tested(test, tested, kinds))?;
        }
        Ok(())
    }

    fn enqueue(&mut self, id: AlarmId) {
        if self.recorder.state.resume.is_barred(Task::Examine(id)) {
            return self.set_aside(id, "the campaign has died again and again while examining it");
        }
        let waiting = &self.recorder.state.waiting[&id];
        let weight = match id.test.seed {
            // With no time limit, the order must not depend on which alarms happen to be in.
            _ if !self.is_timed() => 0,
            SeedId::Undecided(_) => 0,
            SeedId::File(_) => waiting.bytes,
            // A program is large, but mostly quick to recognise, and its alarms hold up the hunt.
            SeedId::Program(_) => waiting.bytes / 4,
        };
        self.queue.push(id, &waiting.raised, weight);
    }

    fn receive(&mut self, message: Message) -> Result<()> {
        let (thread, result, usage, outage) = match message {
            Message::Duplicate(id, hit) => return self.recorder.hit(id, hit),
            Message::Finding(id, finding, contents, kinds) => {
                return self.recorder.found(id, *finding, contents, kinds);
            }
            Message::Done { thread, result, usage, outage } => (thread, result, usage, outage),
        };
        let Busy { task, since, .. } = self.busy.remove(&thread).expect("it was given work");
        match task {
            Task::Examine(id) => self.pace.charge(id, since.elapsed()),
            _ => self.schedule.charge(task.test().seed, since.elapsed()),
        }
        self.recorder.add_usage(usage);
        let halt = match result {
            Ok(done) => return self.finish(done),
            Err(halt) => halt,
        };
        // A task that the device did not recover from stays on record as one that never ended.
        let recorded = self
            .recorder
            .record(outage.map_or(Event::Abandoned(task), |it| Event::Outage(task, it)));
        match (halt, task) {
            (Halt::Failed(error), _) => return Err(error),
            (Halt::Interrupted, _) => {}
            (Halt::Lost(reason), Task::Examine(id)) => self.set_aside(id, &reason),
            (Halt::Lost(reason), _) => {
                self.recorder.lost(task, reason)?;
                if let Task::Calibrate(seed) = task {
                    self.calibrated(seed, None);
                }
            }
        }
        recorded
    }

    fn finish(&mut self, done: Done) -> Result<()> {
        match done {
            Done::Calibrated(id, calibration) => {
                let Calibration { result, digest, seed } = *calibration;
                if self.recorder.note_digest(id, digest)? {
                    self.queue.drop_seed(id);
                }
                self.recorder.calibrated(id, result, seed.is_some())?;
                self.calibrated(id, seed.map(Arc::new));
                self.report_originals()?;
            }
            Done::Tested(test, tested, kinds) => {
                let targets = Vec::from_iter(tested.alarms.iter().map(|raised| raised.target));
                self.recorder.tested(test.id, tested, &kinds)?;
                targets
                    .into_iter()
                    .for_each(|target| self.enqueue(AlarmId { test: test.id, target }));
            }
            Done::Paused(id, triage) => {
                self.queue.pause(id, triage);
                self.recorder.record(Event::Abandoned(Task::Examine(id)))?;
            }
            // It was confirmed earlier, and settling it would remove its finding.
            Done::Vanished(id) if self.recorder.state.unfinished.contains_key(&id) => {
                self.set_aside(id, "its variant cannot be made again");
                self.recorder.record(Event::Abandoned(Task::Examine(id)))?;
            }
            Done::Vanished(id) => {
                let reason = "it was not saved in full, and did not happen again".to_owned();
                return self.finish(Done::Settled(id, Settlement::Excused(reason)));
            }
            Done::Settled(id, settlement) => {
                self.queue.release(id);
                self.pace.settle(id);
                self.recorder.settled(id, settlement)?;
            }
        }
        Ok(())
    }
}
