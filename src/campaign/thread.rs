//! A thread with a runner of its own, which does the tasks that the scheduler gives it.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use anyhow::{Result, anyhow};
use spvfuzz_harness::Usage;
use spvfuzz_harness::runner::{Halt, Runner};
use spvfuzz_process::Stop;
use spvfuzz_store::files::Contents;
use spvfuzz_triage::{Budget, Ending, FiledBug, Finding, Options, Report, Triage};

use super::context::Context;
use super::hunt::{Caution, KindUsage, Test};
use super::seed::Calibration;
use crate::report;
use crate::state::ids::{AlarmId, SeedId, Task};
use crate::state::journal::{Hit, Settlement, Tested};

/// The engine and the reference recurse as deep as a shader nests.
const STACK_BYTES: usize = 16 << 20;

pub enum Work {
    /// With the target that the seed has taken down twice, if there is one.
    Calibrate(SeedId, Option<usize>),
    Hunt(Test, Caution),
    Examine(Examination),
}

pub struct Examination {
    pub id: AlarmId,
    pub test: Test,
    /// `None` until it has begun.
    pub triage: Option<Box<Triage>>,
    pub filed: Vec<FiledBug>,
    pub is_too_dangerous: bool,
}

impl Work {
    pub fn task(&self) -> Task {
        match self {
            Self::Calibrate(seed, _) => Task::Calibrate(*seed),
            Self::Hunt(test, _) => Task::Test(test.id),
            Self::Examine(examination) => Task::Examine(examination.id),
        }
    }
}

pub struct Assignment {
    pub work: Work,
    pub budget: Budget,
    pub stop: Stop,
}

pub enum Done {
    Calibrated(SeedId, Box<Calibration>),
    Tested(Test, Tested, KindUsage),
    Settled(AlarmId, Settlement),
    Paused(AlarmId, Box<Triage>),
    /// The alarm was not saved in full, and its test now passes.
    Vanished(AlarmId),
}

pub enum Message {
    Duplicate(AlarmId, Hit),
    /// With the other files of its folder, and the kinds for its hit.
    Finding(AlarmId, Box<Finding>, Contents, Option<BTreeSet<String>>),
    Done {
        thread: usize,
        result: Result<Done, Halt>,
        usage: Usage,
        outage: Option<usize>,
    },
}

/// The thread is never joined, so that no work can hold up the end of a campaign. It drops `messages`
/// once it has no more assignments and its workers have exited.
pub fn spawn(
    thread: usize,
    context: Arc<Context>,
    mut runner: Runner,
    messages: Sender<Message>,
) -> Result<Sender<Assignment>> {
    let (sender, assignments) = mpsc::channel();
    let serve = move || {
        for Assignment { work, budget, stop } in assignments {
            (runner.stop, runner.label) = (stop, context.name(work.task().test()));
            let run = AssertUnwindSafe(|| run(work, &budget, &context, &mut runner, &messages));
            let panicked = |_| Err(anyhow!("spvfuzz-diff has a bug: see the panic above").into());
            let result = catch_unwind(run).unwrap_or_else(panicked);
            let (usage, outage) = (runner.take_usage(), runner.outage.take());
            messages.send(Message::Done { thread, result, usage, outage }).ok();
        }
        drop(runner);
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve)?;
    Ok(sender)
}

fn run(
    work: Work,
    budget: &Budget,
    context: &Context,
    runner: &mut Runner,
    messages: &Sender<Message>,
) -> Result<Done, Halt> {
    match work {
        Work::Calibrate(seed, taken_down) => Ok(Done::Calibrated(
            seed,
            Box::new(Calibration::of(seed, taken_down, context, runner)?),
        )),
        Work::Hunt(test, caution) => {
            let (tested, usage) = test.run(&caution, context, runner)?;
            Ok(Done::Tested(test, tested, usage))
        }
        Work::Examine(examination) => examine(examination, budget, context, runner, messages),
    }
}

fn examine(
    Examination { id, test, triage, filed, is_too_dangerous }: Examination,
    budget: &Budget,
    context: &Context,
    runner: &mut Runner,
    messages: &Sender<Message>,
) -> Result<Done, Halt> {
    let mut triage = match triage {
        Some(begun) => begun,
        None => {
            let Some(failed) = test.failure(id, context, runner)? else {
                return Ok(Done::Vanished(id));
            };
            let (origin, no_shrink) = (context.origin(id.test), context.plan.no_shrink);
            Box::new(Triage::new(failed, Options { origin, no_shrink, is_too_dangerous }, runner))
        }
    };
    let mut pass_on = |report| {
        let message = match report {
            Report::Duplicate { finding, kinds } => Message::Duplicate(id, Hit { finding, kinds }),
            Report::Finding { mut finding, evidence, kinds } => {
                spvfuzz_store::identify(&mut finding);
                let contents = report::finding_files(&finding, &evidence);
                Message::Finding(id, finding, contents, kinds)
            }
        };
        messages.send(message).ok();
    };
    let settlement = match triage.run(&filed, budget, runner, &mut pass_on)? {
        None => return Ok(Done::Paused(id, triage)),
        Some(Ending::Reported) => Settlement::Counted,
        Some(Ending::Excused(reason)) => Settlement::Excused(reason),
        Some(Ending::EngineFault(reason, variant)) => {
            test.save_engine_fault(&reason, Some(&variant), context)?;
            Settlement::EngineFault(reason)
        }
    };
    Ok(Done::Settled(id, settlement))
}
