//! Gives the hands their work, keeps the clock, and is the one writer of the journal.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use spvfuzz_process::Stop;
use spvfuzz_triage::{Budget, Halt, Rig};

use super::clock::{Clock, Period};
use super::examine::Examined;
use super::hand::{self, Done, Message, Order, Work};
use super::hunt::{Caution, Test};
use super::journal::{AlarmId, Event, ShaderId, Task};
use super::programs::Programs;
use super::queue::{Queue, Scope};
use super::recorder::Recorder;
use super::schedule::{Schedule, Slice};
use super::shelf::Shelf;
use super::subject::{Subject, Survey};

/// How soon a signal or the end of the time is noticed.
const TICK: Duration = Duration::from_millis(50);
/// What confirming an alarm takes on a software driver, as a rule.
const CONFIRMING_TIME: Duration = Duration::from_secs(2);
/// How many time limits confirming a hang takes.
const HANG_TIMEOUTS: u32 = 4;
/// Beyond this many waiting alarms of a file, more of the same are kept in the journal alone.
const BACKLOG: usize = 64;
/// Only reducing a program tells a copy from a new bug, so in a race against time no more programs
/// are made while this many for each hand wait for that.
const PROGRAM_BACKLOG: usize = 2;

pub struct Limits {
    pub jobs: usize,
    pub timeout: Duration,
    pub reduce_time: Duration,
    pub interrupt: Stop,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Duty {
    Hunting(Task),
    Confirming(AlarmId),
    Cutting(AlarmId),
}

/// A hand's work in progress.
struct Busy {
    duty: Duty,
    since: Instant,
    pause: Stop,
    stop: Stop,
}

pub struct Conductor<'a> {
    recorder: &'a mut Recorder,
    limits: Limits,
    clock: &'a mut Clock,
    schedule: Schedule,
    programs: Programs,
    ready: VecDeque<Test>,
    queue: Queue,
    shelf: Shelf,
    /// The files being surveyed, each with the slice that waits for it.
    surveys: BTreeMap<usize, Option<Slice>>,
    /// The files that a survey found nothing to test in.
    untestable: BTreeSet<usize>,
    busy: BTreeMap<usize, Busy>,
    /// How many more seconds the hands have spent on hunting than on triage.
    hunting_lead: f64,
    failure: Option<anyhow::Error>,
}

impl<'a> Conductor<'a> {
    pub fn new(
        recorder: &'a mut Recorder,
        limits: Limits,
        clock: &'a mut Clock,
        schedule: Schedule,
        programs: Programs,
    ) -> Self {
        let (ready, queue, shelf, surveys, untestable, busy, failure) = Default::default();
        Self {
            recorder,
            limits,
            clock,
            schedule,
            programs,
            ready,
            queue,
            shelf,
            surveys,
            untestable,
            busy,
            hunting_lead: 0.0,
            failure,
        }
    }

    /// With one job there are still two hands, so that hunting never waits for triage.
    fn hands(&self) -> usize {
        self.limits.jobs.max(2)
    }

    /// Runs to the end of the work or of the time, or to an interrupt or a failure.
    pub fn run(mut self, rig: &Rig) -> Result<()> {
        let (sender, messages) = mpsc::channel();
        let spawn = |index| {
            hand::spawn(index, self.recorder.context.clone(), rig.sibling(), sender.clone())
        };
        let hands: Vec<Sender<Order>> = (0..self.hands()).map(spawn).collect::<Result<_>>()?;
        Vec::from_iter(self.recorder.waiting().keys().copied())
            .into_iter()
            .for_each(|id| self.enqueue(id));
        let mut last = Instant::now();
        while self.clock.period() < Period::Over {
            if self.limits.interrupt.is_raised() {
                self.clock.cut_short();
            }
            let assigned = self.assign(&hands);
            self.unless_failed(assigned);
            if self.busy.is_empty() {
                break;
            }
            self.hurry();
            let message = messages.recv_timeout(TICK);
            let lead = 2.0 * self.hunters() as f64 - self.busy.len() as f64;
            self.hunting_lead +=
                lead * std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64();
            let received = message.map_or(Ok(()), |message| self.receive(message));
            self.unless_failed(received);
            self.recorder.keep_informed(self.clock.start.elapsed());
        }
        for busy in std::mem::take(&mut self.busy).into_values() {
            self.abandon(busy.duty).ok();
        }
        if !self.clock.is_cut_short && self.clock.period() > Period::Open {
            self.recorder.record(Event::OutOfTime)?;
        }
        self.failure.map_or(Ok(()), Err)
    }

    fn unless_failed(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.failure.get_or_insert(error);
            self.clock.cut_short();
        }
    }

    fn hunters(&self) -> usize {
        self.busy.values().filter(|busy| matches!(busy.duty, Duty::Hunting(_))).count()
    }

    fn is_urgent(&self) -> bool {
        let needed = || CONFIRMING_TIME * self.queue.unseen() as u32 / self.hands() as u32;
        self.clock.time_left() < Duration::MAX && self.clock.time_left() <= needed()
    }

    /// Tells the hands to pause or stop, as the clock has it.
    fn hurry(&self) {
        let period = self.clock.period();
        let cuts = || self.busy.values().filter(|busy| matches!(busy.duty, Duty::Cutting(_)));
        let oldest = cuts().map(|busy| busy.since).min();
        for busy in cuts() {
            if period > Period::Open || (Some(busy.since) != oldest && self.is_urgent()) {
                busy.pause.raise();
            }
        }
        for busy in self.busy.values() {
            let has_nothing_to_save = matches!(busy.duty, Duty::Hunting(_));
            if period >= Period::Stopping || (self.clock.is_cut_short && has_nothing_to_save) {
                busy.stop.raise();
            }
        }
    }

    fn assign(&mut self, hands: &[Sender<Order>]) -> Result<()> {
        while let Some(hand) = (0..hands.len()).find(|hand| !self.busy.contains_key(hand)) {
            let Some(work) =
                self.next_triage()?.map_or_else(|| self.next_hunt(), |work| Ok(Some(work)))?
            else {
                break;
            };
            let (duty, event) = match work {
                Work::Survey(file) => {
                    (Duty::Hunting(Task::Survey(file)), Event::Started(Task::Survey(file)))
                }
                Work::Hunt(ref test, _) => {
                    (Duty::Hunting(test.task()), Event::Started(test.task()))
                }
                Work::Examine(id, _) => (Duty::Confirming(id), Event::Examining(id)),
                Work::Cut(id, _) => (Duty::Cutting(id), Event::Examining(id)),
            };
            self.recorder.record(event)?;
            let (pause, stop) = (Stop::default(), Stop::default());
            let budget = Budget { time: self.limits.reduce_time, pause: pause.clone() };
            hands[hand]
                .send(Order { work, budget, stop: stop.clone() })
                .expect("a hand outlives its work");
            self.busy.insert(hand, Busy { duty, since: Instant::now(), pause, stop });
        }
        Ok(())
    }

    /// Triage has half of the hands, and all of them at the end for as long as hunting stays ahead.
    fn next_triage(&mut self) -> Result<Option<Work>> {
        let (period, left) = (self.clock.period(), self.clock.time_left());
        let is_corpus_done = self.ready.is_empty() && self.schedule.is_empty();
        let is_hunt_over = period > Period::Open || (is_corpus_done && self.programs.is_empty());
        let may_have_all = is_hunt_over
            || (is_corpus_done && self.are_programs_held())
            || left.as_secs_f64() * self.hands() as f64 <= self.hunting_lead;
        let most = if may_have_all { self.limits.jobs } else { self.hands() / 2 };
        if period > Period::Closing || self.busy.len() - self.hunters() >= most {
            return Ok(None);
        }
        let cuts = period == Period::Open;
        let hangs =
            cuts && (is_hunt_over || left > self.limits.timeout.saturating_mul(HANG_TIMEOUTS));
        let scope =
            Scope { cuts, hangs, is_urgent: self.is_urgent(), is_timed: left < Duration::MAX };
        while let Some(id) =
            self.queue.best(scope, |id| !self.surveys.contains_key(&id.shader.file))
        {
            let (file, subject) = (id.shader.file, self.shelf.get(id.shader.file));
            if subject.is_none() && !self.untestable.contains(&file) {
                match self.survey(file, None)? {
                    None => continue,
                    work => return Ok(work),
                }
            }
            if let Some(cut) = self.queue.take(id) {
                return Ok(Some(Work::Cut(id, cut)));
            }
            match subject
                .filter(|own| own.fuzzed(id.shader).is_some() && own.bench(id.target).is_some())
            {
                Some(subject) => {
                    return Ok(Some(Work::Examine(
                        id,
                        Test { subject, shader: id.shader, variant: id.variant },
                    )));
                }
                None => {
                    self.recorder.set_aside(id, "its file no longer runs on its target");
                    self.queue.release(id);
                }
            }
        }
        Ok(None)
    }

    fn next_hunt(&mut self) -> Result<Option<Work>> {
        while self.clock.period() == Period::Open && self.hunters() < self.limits.jobs {
            if let Some(test) = self.ready.pop_front() {
                let (past, file) = (self.recorder.past(), test.shader.file);
                let (is_suspect, is_barred) =
                    (past.is_suspect(test.task()), past.is_barred(test.task()));
                let first = AlarmId { shader: ShaderId { file, shader: 0 }, variant: 0, target: 0 };
                let waiting = self.recorder.waiting().range(first..).nth(BACKLOG);
                let has_backlog = waiting.is_some_and(|(id, _)| id.shader.file == file);
                if is_suspect {
                    self.recorder.suspect(file, test.variant, Some(test.folder_in("suspects")))?;
                }
                return Ok(Some(Work::Hunt(test, Caution { is_suspect, is_barred, has_backlog })));
            }
            let Some(slice) = self.next_slice() else { break };
            if let Some(parked) = self.surveys.get_mut(&slice.file) {
                *parked = Some(slice);
            } else if let Some(subject) = self.shelf.get(slice.file) {
                self.make_ready(&slice, &subject);
            } else if self.untestable.contains(&slice.file) {
                self.follow(&slice, false);
            } else if let work @ Some(_) = self.survey(slice.file, Some(slice))? {
                return Ok(work);
            }
        }
        Ok(None)
    }

    fn are_programs_held(&self) -> bool {
        let waiting = self.recorder.waiting().iter().rev();
        let own = waiting.take_while(|(id, _)| self.recorder.context.is_program(id.shader.file));
        let mismatches = own.filter(|(_, waiting)| waiting.signature.is_none());
        self.clock.time_left() < Duration::MAX
            && mismatches.count() >= PROGRAM_BACKLOG * self.hands()
    }

    fn next_slice(&mut self) -> Option<Slice> {
        let is_due = self.programs.is_due() || self.schedule.is_empty();
        let program =
            (is_due && !self.are_programs_held()).then(|| self.programs.take(self.recorder.past()));
        program.flatten().or_else(|| self.schedule.take())
    }

    /// `None` if the file is too dangerous to run.
    fn survey(&mut self, file: usize, slice: Option<Slice>) -> Result<Option<Work>> {
        self.surveys.insert(file, slice);
        if self.recorder.past().is_suspect(Task::Survey(file)) {
            self.recorder.suspect(file, 0, None)?;
        }
        if !self.recorder.past().is_barred(Task::Survey(file)) {
            return Ok(Some(Work::Survey(file)));
        }
        self.recorder.bar(file);
        self.shelve(file, None);
        Ok(None)
    }

    fn shelve(&mut self, file: usize, subject: Option<Arc<Subject>>) {
        match &subject {
            Some(subject) => self.shelf.put(file, subject, self.recorder.context.is_program(file)),
            None => drop(self.untestable.insert(file)),
        }
        match (self.surveys.remove(&file).flatten(), subject) {
            (Some(slice), Some(subject)) => self.make_ready(&slice, &subject),
            (Some(slice), None) => self.follow(&slice, false),
            (None, _) => {}
        }
    }

    fn make_ready(&mut self, slice: &Slice, subject: &Arc<Subject>) {
        let (context, past) = (&self.recorder.context, self.recorder.past());
        let shard = context.plan.shard.filter(|_| !context.is_program(slice.file));
        for variant in
            slice.variants.clone().filter(|&variant| variant == 0 || subject.takes_variants())
        {
            for fuzzed in &subject.shaders {
                let shader = ShaderId { file: slice.file, shader: fuzzed.case.shader };
                if shard.is_none_or(|shard| shard.owns(fuzzed.key, variant))
                    && !past.is_done(shader, variant)
                {
                    self.ready.push_back(Test { subject: subject.clone(), shader, variant });
                }
            }
        }
        self.follow(slice, subject.takes_variants());
    }

    fn follow(&mut self, slice: &Slice, takes_variants: bool) {
        match takes_variants {
            _ if self.recorder.context.is_program(slice.file) => {}
            true => self.schedule.follow(slice),
            false => self.schedule.open_next_file(),
        }
    }

    fn enqueue(&mut self, id: AlarmId) {
        if self.recorder.past().is_too_dangerous(id) {
            return self
                .recorder
                .set_aside(id, "the campaign has died again and again while examining it");
        }
        let waiting = &self.recorder.waiting()[&id];
        // Where time is no object, the order must not depend on which alarms happen to be in.
        let weight = if self.clock.time_left() < Duration::MAX { waiting.bytes } else { 0 };
        // A program is large, but mostly quick to tell, and its alarms hold up the hunt.
        let weight =
            if self.recorder.context.is_program(id.shader.file) { weight / 4 } else { weight };
        self.queue.push(id, waiting.signature.as_ref(), weight);
    }

    fn receive(&mut self, message: Message) -> Result<()> {
        let (hand, result, usage) = match message {
            Message::News(id, news) => return self.recorder.hear(id, news),
            Message::Done { hand, result, usage } => (hand, result, usage),
        };
        let Busy { duty, since, .. } = self.busy.remove(&hand).expect("it was given work");
        if let Duty::Hunting(Task::Survey(file) | Task::Test(ShaderId { file, .. }, _)) = duty {
            self.programs.charge(file, since.elapsed());
        }
        self.recorder.add_usage(&usage);
        match result {
            Ok(Done::Surveyed(file, survey)) => {
                let Survey { entry, digest, subject } = *survey;
                if self.recorder.note_digest(file, digest)? {
                    self.queue.drop_file(file);
                }
                self.recorder.surveyed(file, entry, subject.is_some())?;
                self.shelve(file, subject.map(Arc::new));
            }
            Ok(Done::Tested(test, tested, kinds)) => {
                let alarm = |target| AlarmId { shader: test.shader, variant: test.variant, target };
                let alarms =
                    Vec::from_iter(tested.alarms.iter().map(|raised| alarm(raised.target)));
                self.recorder.tested(&test, tested, &kinds)?;
                alarms.into_iter().for_each(|id| self.enqueue(id));
            }
            Ok(Done::Examined(id, Examined::Settled(settlement))) => {
                self.queue.release(id);
                self.recorder.settled(id, settlement)?;
            }
            Ok(Done::Examined(id, Examined::Open(cut))) => {
                self.queue.put_back(id, cut);
                self.recorder.record(Event::Paused(id))?;
            }
            Err(Halt::Interrupted) => self.abandon(duty)?,
            Err(Halt::Failed(error)) => {
                self.abandon(duty).ok();
                return Err(error);
            }
        }
        Ok(())
    }

    fn abandon(&mut self, duty: Duty) -> Result<()> {
        self.recorder.record(match duty {
            Duty::Hunting(task) => Event::Abandoned(task),
            Duty::Confirming(id) | Duty::Cutting(id) => Event::Paused(id),
        })
    }
}
