//! Counters by which a dispatch finds the invocation that finishes last.
//!
//! Each workgroup writes a part, releases it and adds to a counter. The one that reads the highest
//! count acquires, and may then use all the parts. If every invocation may read any count, each may
//! or may not be the last, and nothing is known. So `run/last.rs` tries one invocation at a time as
//! the last: it reads the final count, and the others read any lower one. That covers every order
//! in which it comes last. This module hands out those counts, and says which accesses they order.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::race::{Access, CLASSES, Target};
use super::{Actor, Class, Classes, Order, Semantics, Space};
use crate::program::unsupported;
use crate::value::{IntRange, Scalar, mask, sign_extend};
use crate::{InvocationId, Refusal};

type Place = (Space, usize);

/// Why two accesses are taken to be ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    /// They follow the usual idiom, but a barrier is missing or too narrow for the memory model.
    Assumed,
    /// The memory model orders them.
    Sure,
}

/// A time for each kind of proof and each class of memory. Zero stands for never.
type Times = [[u32; 3]; 2];

/// An atomic, as far as counters are concerned.
pub struct Visit {
    pub actor: Actor,
    pub id: InvocationId,
    pub at: Target,
    pub old: Scalar,
    /// What it adds, if it is sure to add a known number and the shader uses what it reads.
    pub step: Option<u64>,
    pub semantics: Semantics,
}

#[derive(Clone)]
pub struct Counter {
    first: u64,
    step: u64,
    /// The invocations that add to it.
    pub arrivals: Vec<InvocationId>,
    /// Whether an access after one of those would otherwise be a race.
    is_needed: bool,
}

impl Counter {
    /// Whether this atomic is the next to add to it, after `count` others.
    fn is_next(&self, visit: &Visit, count: usize) -> bool {
        let value = self.first.wrapping_add(self.step.wrapping_mul(count as u64));
        visit.step == Some(self.step)
            && visit.old.bits() == Some(value & mask(visit.at.size as u32 * 8))
    }

    /// What an invocation may read if it is the last to arrive, or if it is any other.
    fn count_seen(&self, is_last: bool, width: u32) -> Scalar {
        let step = i128::from(sign_extend(self.step, width));
        let after = |count: usize| i128::from(self.first) + step * count as i128;
        let last = self.arrivals.len() - 1;
        let [a, b] = if is_last { [after(last); 2] } else { [after(0), after(last - 1)] };
        IntRange::new(a.min(b), a.max(b), width).into()
    }
}

/// A run that ignores races, to find the counters.
#[derive(Default)]
pub struct Survey {
    counters: FxHashMap<Place, Counter>,
    /// The counter that was last added to, and by whom.
    latest: Option<(Place, Actor)>,
}

impl Survey {
    /// The counters that the dispatch needs to be free of races.
    pub fn counters(self) -> FxHashMap<Place, Counter> {
        self.counters.into_iter().filter(|(_, it)| it.is_needed && it.arrivals.len() > 1).collect()
    }

    fn visit(&mut self, visit: &Visit) {
        let (Some(first), Some(step)) = (visit.old.bits(), visit.step) else { return };
        let place = (visit.at.space, visit.at.offset);
        let new = || Counter { first, step, arrivals: Vec::new(), is_needed: false };
        self.counters.entry(place).or_insert_with(new).arrivals.push(visit.id);
        self.latest = Some((place, visit.actor));
    }

    fn note_race(&mut self, order: &Order) {
        let latest = self.latest.filter(|&(_, actor)| order.is_in_workgroup(actor));
        if let Some(counter) = latest.and_then(|(place, _)| self.counters.get_mut(&place)) {
            counter.is_needed = true;
        }
    }
}

/// What one invocation's barriers and atomics have done.
#[derive(Clone, Copy, Default)]
struct Party {
    /// When it last released memory, which its next arrival passes on.
    fenced: Times,
    /// The workgroup's accesses from before these times were ordered before that release.
    fenced_for_workgroup: [u32; 3],
    /// Its own accesses from before these times have been passed on.
    released: Times,
    /// When it first acquired memory after it, or its workgroup, had seen the final count.
    acquired: Times,
}

/// A workgroup in which some invocation has arrived at a counter.
struct Workgroup {
    members: Range<Actor>,
    counter: Place,
    /// Any member's accesses from before these times have been passed on.
    released: Times,
    /// The member that saw the final count, and when.
    last: Option<(Actor, u32)>,
}

impl Workgroup {
    /// Whether this member is the last to arrive, or has been through a barrier with it since.
    fn is_informed(&self, actor: Actor, order: &Order) -> bool {
        let is_told = |(last, time)| actor == last || order.horizon(Class::Workgroup) > time;
        self.members.contains(&actor) && self.last.is_some_and(is_told)
    }
}

/// A run in which a chosen invocation is the last at each counter.
pub struct Trial {
    counters: FxHashMap<Place, Counter>,
    /// Which of each counter's arrivals is the last.
    choice: usize,
    /// How many have arrived at each.
    counts: FxHashMap<Place, usize>,
    parties: FxHashMap<Actor, Party>,
    /// In the order in which they ran.
    workgroups: Vec<Workgroup>,
}

fn misfit() -> Refusal {
    unsupported("a counter that does more than find the last invocation")
}

impl Trial {
    pub fn new(counters: FxHashMap<Place, Counter>, choice: usize) -> Self {
        let (counts, parties, workgroups) = Default::default();
        Self { counters, choice, counts, parties, workgroups }
    }

    fn last_at(&self, counter: &Counter) -> InvocationId {
        counter.arrivals[self.choice % counter.arrivals.len()]
    }

    fn party(&self, actor: Actor) -> Party {
        self.parties.get(&actor).copied().unwrap_or_default()
    }

    fn fence(&mut self, actor: Actor, semantics: Semantics, order: &Order) {
        let is_informed = self.workgroups.last().is_some_and(|it| it.is_informed(actor, order));
        let party = self.parties.entry(actor).or_default();
        let proofs = if semantics.is_device_wide { 0..2 } else { 0..1 };
        for (index, class) in CLASSES.into_iter().enumerate() {
            if semantics.releases.contains(class) {
                proofs.clone().for_each(|proof| party.fenced[proof][index] = order.clock);
                if semantics.is_device_wide {
                    party.fenced_for_workgroup[index] = order.horizon(class);
                }
            }
            for proof in
                proofs.clone().filter(|_| is_informed && semantics.acquires.contains(class))
            {
                if party.acquired[proof][index] == 0 {
                    party.acquired[proof][index] = order.clock;
                }
            }
        }
    }

    fn visit(&mut self, visit: &Visit, order: &Order) -> Result<Option<Scalar>, Refusal> {
        let (place, actor) = ((visit.at.space, visit.at.offset), visit.actor);
        let Some(counter) = self.counters.get(&place) else { return Ok(None) };
        let count = self.counts.get(&place).copied().unwrap_or(0);
        let workgroup = self.workgroups.last().filter(|it| it.members.contains(&actor));
        if workgroup.is_some_and(|it| it.counter != place) {
            return Err(misfit());
        } else if count == counter.arrivals.len() {
            // Only the last may go on to use the counter, for example to reset it.
            let is_after_all = workgroup.is_some_and(|it| it.is_informed(actor, order));
            return if is_after_all { Ok(None) } else { Err(misfit()) };
        }
        let is_last = visit.id == self.last_at(counter);
        if !counter.is_next(visit, count)
            || is_last && workgroup.is_some_and(|it| it.last.is_some())
        {
            return Err(misfit());
        }
        let seen = counter.count_seen(is_last, visit.at.size as u32 * 8);
        if workgroup.is_none() {
            let (members, released) = (order.members(), Times::default());
            self.workgroups.push(Workgroup { members, counter: place, released, last: None });
        }
        self.counts.insert(place, count + 1);
        self.fence(actor, Semantics { acquires: Classes::NONE, ..visit.semantics }, order);
        self.arrive(actor, is_last, order);
        self.fence(actor, Semantics { releases: Classes::NONE, ..visit.semantics }, order);
        Ok(Some(seen))
    }

    /// Passes on what the invocation has released.
    fn arrive(&mut self, actor: Actor, is_last: bool, order: &Order) {
        let Some(workgroup) = self.workgroups.last_mut() else { return };
        let party = self.parties.entry(actor).or_default();
        party.released = party.fenced;
        let [assumed, sure] = &mut workgroup.released;
        for (index, class) in CLASSES.into_iter().enumerate() {
            sure[index] = sure[index].max(party.fenced_for_workgroup[index]);
            if party.fenced[Proof::Assumed as usize][index] != 0 {
                assumed[index] = order.horizon(class);
            }
        }
        if is_last {
            workgroup.last = Some((actor, order.clock));
        }
    }

    fn orders(&self, at: Target, earlier: Access, now: Access, order: &Order) -> Option<Proof> {
        let own = self.workgroups.last().filter(|it| it.is_informed(now.actor, order))?;
        let (last, _) = own.last?;
        let index = self.workgroups.partition_point(|it| it.members.end <= earlier.actor);
        let other = self.workgroups.get(index).filter(|it| it.members.contains(&earlier.actor))?;
        let is_private = earlier.clock == Access::PRIVATE || now.clock == Access::PRIVATE;
        if other.counter != own.counter || is_private || earlier.actor == now.actor {
            return None;
        }
        let time = |times: Times, proof: Proof| times[proof as usize][at.class as usize];
        let is_released = |proof| {
            earlier.clock
                < time(self.party(earlier.actor).released, proof).max(time(other.released, proof))
        };
        let acquired =
            |actor, proof| Some(time(self.party(actor).acquired, proof)).filter(|&it| it != 0);
        let reaches_now = |time| now.actor == last || order.horizon(at.class) > time;
        if is_released(Proof::Sure) && acquired(last, Proof::Sure).is_some_and(reaches_now) {
            return Some(Proof::Sure);
        }
        let is_acquired =
            [last, now.actor].iter().any(|&it| acquired(it, Proof::Assumed).is_some());
        let is_counter = (at.space, at.offset) == own.counter;
        (is_counter || is_released(Proof::Assumed) && is_acquired).then_some(Proof::Assumed)
    }
}

#[derive(Default)]
pub enum Counters {
    /// Counters are atomics like any other.
    #[default]
    Off,
    Survey(Survey),
    Trial(Trial),
}

impl Counters {
    /// The workgroups that have to run after all the others.
    pub fn last_workgroups(&self) -> BTreeSet<[u32; 3]> {
        let Self::Trial(trial) = self else { return BTreeSet::new() };
        let workgroup = |counter| match trial.last_at(counter) {
            InvocationId::Compute { workgroup, .. } => Some(workgroup),
            _ => None,
        };
        trial.counters.values().filter_map(workgroup).collect()
    }

    /// Ends a run. Fails if the invocations did not arrive as they did in the survey.
    pub fn end_run(&mut self) -> Result<(), Refusal> {
        let Self::Trial(trial) = self else { return Ok(()) };
        let lasts = trial.workgroups.iter().filter(|it| it.last.is_some()).count();
        let is_full =
            |(place, it): (&Place, &Counter)| trial.counts.get(place) == Some(&it.arrivals.len());
        if lasts != trial.counters.len() || !trial.counters.iter().all(is_full) {
            return Err(misfit());
        }
        *trial = Trial::new(std::mem::take(&mut trial.counters), trial.choice);
        Ok(())
    }

    /// A memory barrier that the invocation is sure to run.
    pub fn fence(&mut self, actor: Actor, semantics: Semantics, order: &Order) {
        if let Self::Trial(trial) = self {
            trial.fence(actor, semantics, order);
        }
    }

    /// Notes an atomic. If it is an arrival in a trial, gives what it reads.
    pub fn visit(&mut self, visit: &Visit, order: &Order) -> Result<Option<Scalar>, Refusal> {
        match self {
            Self::Off => {}
            Self::Survey(survey) => survey.visit(visit),
            Self::Trial(trial) => return trial.visit(visit, order),
        }
        Ok(None)
    }

    /// Whether a counter orders two accesses that no barrier does.
    pub fn orders(
        &mut self,
        at: Target,
        earlier: Access,
        now: Access,
        order: &Order,
    ) -> Option<Proof> {
        match self {
            Self::Off => None,
            Self::Survey(survey) => {
                survey.note_race(order);
                Some(Proof::Sure)
            }
            Self::Trial(trial) => trial.orders(at, earlier, now, order),
        }
    }
}
