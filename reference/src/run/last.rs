//! Judges a dispatch in which the last invocation to finish uses what the others wrote.
//!
//! The dispatch runs once for each invocation that may be the last, and an output may be whatever
//! it is in any of those runs. `memory/counters.rs` says how one run covers many orders.

use spvfuzz_job::Command;

use super::snapshot::Snapshot;
use super::{Stages, settle};
use crate::memory::{Counters, Survey, Trial};
use crate::world::World;
use crate::{Assumption, Options};

/// If trying every invocation takes more steps than this, three of them stand for all.
const EAGER_STEPS: u64 = 10_000_000;

/// The state after the dispatch. `None` if it is not of this kind, or may be undefined.
pub fn try_each<'a>(
    world: &mut World<'a>,
    stages: &mut Stages<'a>,
    command: &Command,
    start: &Snapshot,
) -> Option<Snapshot> {
    start.restore(world);
    let steps_before = world.steps;
    world.counters = Counters::Survey(Survey::default());
    let surveyed = settle(world, stages, command, None);
    let Counters::Survey(survey) = std::mem::take(&mut world.counters) else { return None };
    let counters = surveyed.ok().map(|()| survey.counters())?;
    let count = counters.values().map(|counter| counter.arrivals.len()).max()?;

    let cost = (world.steps - steps_before).saturating_mul(count as u64);
    let is_sampled = cost > EAGER_STEPS && !world.options.doubted.contains(&Assumption::AnyLast);
    if !is_sampled && cost > Options::default().max_steps {
        return None;
    }
    let choices =
        if is_sampled { vec![count - 1, count / 2, 0] } else { (0..count).rev().collect() };
    let mut ends = choices.into_iter().map(|choice| {
        start.restore(world);
        world.counters = Counters::Trial(Trial::new(counters.clone(), choice));
        let outcome = settle(world, stages, command, Some(start));
        world.counters = Counters::Off;
        let holds = outcome.is_ok() && (!is_sampled || world.assume(Assumption::AnyLast));
        holds.then(|| Snapshot::of(world, command))
    });
    let mut joined = ends.next()??;
    for end in ends {
        // If a few of them already differ, they say nothing about the rest.
        if joined.join(&end?) && is_sampled {
            return None;
        }
    }
    Some(joined)
}
