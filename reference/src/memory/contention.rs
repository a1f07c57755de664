//! Learns which atomics meet others in no fixed order, and what they may then see.
//!
//! Whether a ticket is known depends on invocations that have yet to run. So a command first runs
//! in one order, and then again with what was learned, until a run learns nothing new.

use rustc_hash::FxHashMap;

use super::race::Target;
use super::{Actor, Order, Space};
use crate::ops::IntOp;
use crate::value::{IntRange, Number, Scalar};

/// What the atomics on one location do to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    None,
    /// One operation, which gives the same final value in any order.
    Commutes(IntOp),
    /// Exchanges and stores, which leave one of their operands.
    Replaces,
    Mixed,
}

/// All that some unordered atomics on one location did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub effect: Effect,
    ty: Number,
    initial: Scalar,
    /// The first value and every operand.
    values: Scalar,
    /// The sums of the least operands below zero, and of the greatest above.
    sums: (i128, i128),
    /// Whether a shader used a value that one of them read.
    is_seen: bool,
}

impl Summary {
    /// One atomic that found `old`.
    pub fn new(effect: Effect, ty: Number, old: Scalar, operand: Scalar, is_seen: bool) -> Self {
        let (low, high) = operand.int(ty.width()).bounds(true);
        let values = if effect == Effect::None { old } else { old.join_as(operand, ty) };
        Self { effect, ty, initial: old, values, sums: (low.min(0), high.max(0)), is_seen }
    }

    fn merged(self, other: Self) -> Self {
        let effect = match (self.effect, other.effect) {
            _ if self.ty.width() != other.ty.width() => Effect::Mixed,
            (Effect::None, effect) | (effect, Effect::None) => effect,
            (first, second) if first == second => first,
            _ => Effect::Mixed,
        };
        let values = self.values.join_as(other.values, self.ty);
        Self { effect, values, is_seen: self.is_seen || other.is_seen, ..self }
    }

    fn followed_by(self, next: Self) -> Self {
        let sums = (self.sums.0 + next.sums.0, self.sums.1 + next.sums.1);
        Self { sums, ..self.merged(next) }
    }

    /// One that allows for what either run found.
    fn covering(self, other: Self) -> Self {
        let sums = (self.sums.0.min(other.sums.0), self.sums.1.max(other.sums.1));
        Self { sums, initial: self.initial.join_as(other.initial, self.ty), ..self.merged(other) }
    }

    fn forget_values(&mut self) {
        (self.initial, self.values) = (Scalar::ANY, Scalar::ANY);
    }

    /// Whether running them in one order would hide something.
    fn matters(&self) -> bool {
        match self.effect {
            Effect::None => false,
            Effect::Commutes(_) => self.is_seen,
            Effect::Replaces | Effect::Mixed => true,
        }
    }

    /// Whether atomics that take this for the truth behave as they would with `other`.
    fn is_like(&self, other: &Self) -> bool {
        let is_sum = self.effect == Effect::Commutes(IntOp::Add) && !self.initial.is_any();
        (self.effect, self.seen_by((0, 0))) == (other.effect, other.seen_by((0, 0)))
            && (!is_sum || self.sums == other.sums)
    }

    /// What one of these atomics may read, given its own share of the sums.
    fn seen_by(&self, own: (i128, i128)) -> Scalar {
        use IntOp::{Add, SMax, SMin, UMax, UMin};
        match self.effect {
            Effect::Commutes(Add) => {
                let width = self.ty.width();
                let (low, high) = self.initial.int(width).modular();
                let (down, up) = (self.sums.0 - own.0, self.sums.1 - own.1);
                IntRange::new(low + down.min(0), high + up.max(0), width).into()
            }
            Effect::None | Effect::Replaces | Effect::Commutes(SMin | SMax | UMin | UMax) => {
                self.values
            }
            Effect::Commutes(_) | Effect::Mixed => Scalar::ANY,
        }
    }
}

/// The atomics on one location within some span of time.
#[derive(Clone, Copy)]
struct Site {
    summary: Summary,
    first: Actor,
    is_contended: bool,
}

struct Location {
    /// Over the whole command. It is contended if several workgroups took part.
    whole: Site,
    /// Since the last barrier.
    recent: Site,
    phase: u32,
    subgroup_phase: u32,
}

/// A location, and a phase or the whole command.
type Key = (Space, usize, Option<u32>);

#[derive(Default)]
pub struct Contention {
    /// From earlier runs of this command.
    assumed: FxHashMap<Key, Summary>,
    locations: FxHashMap<(Space, usize), Location>,
    /// The contended sites of this run that are over, and that matter.
    found: Vec<(Key, Summary)>,
}

/// What an atomic needs to know of those that it is not ordered with.
#[derive(Clone, Copy)]
pub struct Rivals {
    pub effect: Effect,
    /// What it may read.
    pub seen: Scalar,
    /// Whether some of them have already written in this run.
    pub have_written: bool,
}

impl Site {
    fn finding(self, key: Key) -> Option<(Key, Summary)> {
        (self.is_contended && self.summary.matters()).then_some((key, self.summary))
    }
}

impl Contention {
    /// Notes an atomic. Gives what is known of its rivals, if it has any that matter.
    pub fn note(
        &mut self,
        at: Target,
        actor: Actor,
        own: Summary,
        order: &Order,
    ) -> Option<Rivals> {
        let ([phase, subgroup_phase], place) = (order.phases(at.class), (at.space, at.offset));
        let nothing = Summary { effect: Effect::None, sums: (0, 0), ..own };
        let fresh = Site { summary: nothing, first: actor, is_contended: false };
        let first_use = Location { whole: fresh, recent: fresh, phase, subgroup_phase };
        let location = self.locations.entry(place).or_insert(first_use);
        if location.phase != phase {
            self.found.extend(location.recent.finding((at.space, at.offset, Some(location.phase))));
            (location.recent, location.phase) = (fresh, phase);
        } else if location.subgroup_phase != subgroup_phase {
            // A plain store may have come between.
            location.recent.summary.forget_values();
        }
        location.subgroup_phase = subgroup_phase;
        let rivals = |phase, site: &Site| {
            let assumed = self.assumed.get(&(at.space, at.offset, phase))?;
            let have_written = site.summary.effect != Effect::None;
            Some(Rivals { effect: assumed.effect, seen: assumed.seen_by(own.sums), have_written })
        };
        let Location { whole, recent, .. } = location;
        let known = rivals(None, whole).or_else(|| rivals(Some(phase), recent));
        whole.is_contended |= at.space != Space::Workgroup && !order.is_in_workgroup(whole.first);
        recent.is_contended |= recent.first != actor;
        (whole.summary, recent.summary) =
            (whole.summary.followed_by(own), recent.summary.followed_by(own));
        known
    }

    /// Whether an invocation of another workgroup has used an atomic on this location.
    pub fn spans_workgroups(&self, at: Target) -> bool {
        let location = self.locations.get(&(at.space, at.offset));
        location.is_some_and(|location| location.whole.is_contended)
    }

    /// Ends a run. Says whether it learned something, so that the command must run again.
    /// With `give_up`, whatever is still changing becomes unknown.
    pub fn learn(&mut self, give_up: bool) -> bool {
        for ((space, offset), Location { whole, recent, phase, .. }) in self.locations.drain() {
            self.found.extend(whole.finding((space, offset, None)));
            self.found.extend(recent.finding((space, offset, Some(phase))));
        }
        let mut learned = false;
        for (key, found) in self.found.drain(..) {
            let assumed = self.assumed.get(&key).copied();
            let mut summary = assumed.map_or(found, |assumed| assumed.covering(found));
            let is_overruled = key.2.is_some() && self.assumed.contains_key(&(key.0, key.1, None));
            if is_overruled || assumed.is_some_and(|assumed| assumed.is_like(&summary)) {
                continue;
            }
            if give_up {
                summary.forget_values();
            }
            self.assumed.insert(key, summary);
            learned = true;
        }
        learned
    }
}
