//! A thread with targets of its own, which does what the conductor gives it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use anyhow::Result;
use spvfuzz_harness::Usage;
use spvfuzz_process::Stop;
use spvfuzz_triage::{Budget, Halt, Rig};

use super::context::Context;
use super::examine::{Cut, Examined, Examiner, News};
use super::hunt::{Caution, KindUsage, Test};
use super::journal::{AlarmId, Tested};
use super::subject::Survey;

/// The engine and the reference recurse as deep as a shader nests.
const STACK_BYTES: usize = 16 << 20;

pub enum Work {
    Survey(usize),
    Hunt(Test, Caution),
    Examine(AlarmId, Test),
    Cut(AlarmId, Box<Cut>),
}

pub struct Order {
    pub work: Work,
    pub budget: Budget,
    pub stop: Stop,
}

pub enum Done {
    Surveyed(usize, Box<Survey>),
    Tested(Test, Tested, KindUsage),
    Examined(AlarmId, Examined),
}

pub enum Message {
    News(AlarmId, News),
    Done { hand: usize, result: Result<Done, Halt>, usage: Vec<Usage> },
}

/// The thread is never waited for, so that no work can hold up the end of a campaign.
pub fn spawn(
    hand: usize,
    context: Arc<Context>,
    mut rig: Rig,
    messages: Sender<Message>,
) -> Result<Sender<Order>> {
    let (sender, orders) = mpsc::channel::<Order>();
    let serve = move || {
        for Order { work, budget, stop } in orders {
            rig.stop = stop;
            let run = AssertUnwindSafe(|| run(work, budget, &context, &mut rig, &messages));
            let panicked =
                |_| Err(anyhow::anyhow!("spvfuzz-diff has a bug: see the panic above").into());
            let result = catch_unwind(run).unwrap_or_else(panicked);
            messages.send(Message::Done { hand, result, usage: rig.take_usage() }).ok();
        }
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve)?;
    Ok(sender)
}

fn run(
    work: Work,
    budget: Budget,
    context: &Context,
    rig: &mut Rig,
    messages: &Sender<Message>,
) -> Result<Done, Halt> {
    let tell = &|id, news| drop(messages.send(Message::News(id, news)));
    Ok(match work {
        Work::Survey(file) => Done::Surveyed(file, Box::new(Survey::of(file, context, rig)?)),
        Work::Hunt(test, caution) => {
            let (tested, usage) = test.run(&caution, context, rig)?;
            Done::Tested(test, tested, usage)
        }
        Work::Examine(id, test) => {
            Done::Examined(id, Examiner { id, context, rig, budget, tell }.begin(test)?)
        }
        Work::Cut(id, cut) => {
            Done::Examined(id, Examiner { id, context, rig, budget, tell }.go_on(cut)?)
        }
    })
}
