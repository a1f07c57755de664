//! Learns which atomics meet others in no fixed order, and what they may then see.
//!
//! Whether a ticket is known depends on invocations that have yet to run. So a command first runs
//! in one order, and then again with what was learned, until a run learns nothing new.

use rustc_hash::FxHashMap;

use super::race::Target;
use super::{Actor, Class, Order, Space};
use crate::ops::IntOp;
use crate::program::FloatOp;
use crate::value::{FloatRange, IntRange, Number, Scalar};

/// What the atomics on one location do to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    None,
    /// One operation, which gives the same final value in any order.
    Commutes(IntOp),
    Floats(FloatOp),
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
    /// The same for floats, and then how many of them are added.
    float_sums: [f64; 3],
    /// Whether a shader used a value that one of them read.
    is_seen: bool,
}

impl Summary {
    /// One atomic that found `old`.
    pub fn new(effect: Effect, ty: Number, old: Scalar, operand: Scalar, is_seen: bool) -> Self {
        let (low, high) = operand.int(ty.width()).bounds(true);
        let values = if effect == Effect::None { old } else { old.join_as(operand, ty) };
        let added = (effect == Effect::Floats(FloatOp::Add)).then(|| operand.float(ty.width()));
        let float_sums = added.map_or([0.0; 3], |own| match own.is_finite() {
            true => [own.low.min(0.0), own.high.max(0.0), 1.0],
            false => [f64::NEG_INFINITY, f64::INFINITY, 1.0],
        });
        let sums = (low.min(0), high.max(0));
        Self { effect, ty, initial: old, values, sums, float_sums, is_seen }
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
        let float_sums = [0, 1, 2].map(|at| self.float_sums[at] + next.float_sums[at]);
        Self { sums, float_sums, ..self.merged(next) }
    }

    /// One that allows for what either run found.
    fn covering(self, other: Self) -> Self {
        let sums = (self.sums.0.min(other.sums.0), self.sums.1.max(other.sums.1));
        let ([low, high, count], other_sums) = (self.float_sums, other.float_sums);
        let float_sums =
            [low.min(other_sums[0]), high.max(other_sums[1]), count.max(other_sums[2])];
        let initial = self.initial.join_as(other.initial, self.ty);
        Self { sums, float_sums, initial, ..self.merged(other) }
    }

    fn forget_values(&mut self) {
        (self.initial, self.values) = (Scalar::ANY, Scalar::ANY);
    }

    /// Whether running them in one order would hide something.
    fn matters(&self) -> bool {
        match self.effect {
            Effect::None => false,
            Effect::Floats(FloatOp::Add) | Effect::Replaces | Effect::Mixed => true,
            Effect::Commutes(_) | Effect::Floats(_) => self.is_seen,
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
            Effect::Floats(FloatOp::Add) => {
                let (width, [low, high, count]) = (self.ty.width(), self.float_sums);
                let initial = self.initial.float(width);
                let exact =
                    FloatRange { low: initial.low + low, high: initial.high + high, ..initial };
                let (relative, absolute) = rounding(width);
                let error = (exact.max_abs() + count * absolute) * (1.0 + relative).powf(count)
                    - exact.max_abs();
                finite(exact, error, width)
            }
            // A denormal may have been flushed on the way.
            Effect::Floats(_) => finite(
                self.values.float(self.ty.width()),
                rounding(self.ty.width()).1,
                self.ty.width(),
            ),
            Effect::None | Effect::Replaces | Effect::Commutes(SMin | SMax | UMin | UMax) => {
                self.values
            }
            Effect::Commutes(_) | Effect::Mixed => Scalar::ANY,
        }
    }
}

/// What one addition may lose, relative to its result and to denormals, with a margin for our own.
fn rounding(width: u32) -> (f64, f64) {
    let (epsilon, least) = match width {
        16 => (half::f16::EPSILON.into(), half::f16::MIN_POSITIVE.into()),
        // Doubles are promised only single precision.
        _ => (f32::EPSILON.into(), f64::from(f32::MIN_POSITIVE)),
    };
    (epsilon, least * 3.0)
}

fn finite(range: FloatRange, error: f64, width: u32) -> Scalar {
    let widened = (range.is_finite() && error.is_finite())
        .then(|| Scalar::float_range(range.low - error, range.high + error, width));
    widened.filter(|own| own.float(width).is_finite()).unwrap_or(Scalar::ANY)
}

/// One addition of several in no fixed order. It may round as any sum that is `seen` does.
pub fn unordered_sum(values: [Scalar; 3], width: u32) -> Scalar {
    let ([old, given, seen], (relative, absolute)) =
        (values.map(|it| it.float(width)), rounding(width));
    let nan = old.nan || given.nan || seen.nan;
    let sum = FloatRange { low: old.low + given.low, high: old.high + given.high, nan };
    finite(sum, seen.max_abs() * relative + absolute, width)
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
    /// One that `may_repeat` is its own rival.
    pub fn note(
        &mut self,
        at: Target,
        actor: Actor,
        own: Summary,
        order: &Order,
        may_repeat: bool,
    ) -> Option<Rivals> {
        let ([phase, subgroup_phase], place) = (order.phases(at.class), (at.space, at.offset));
        let nothing = Summary { effect: Effect::None, sums: (0, 0), float_sums: [0.0; 3], ..own };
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
        let share = if may_repeat { (0, 0) } else { own.sums };
        let rivals = |phase, site: &Site| {
            let assumed = self.assumed.get(&(at.space, at.offset, phase))?;
            let have_written = site.summary.effect != Effect::None;
            Some(Rivals { effect: assumed.effect, seen: assumed.seen_by(share), have_written })
        };
        let Location { whole, recent, .. } = location;
        let known = rivals(None, whole).or_else(|| rivals(Some(phase), recent));
        whole.is_contended |= at.class != Class::Workgroup && !order.is_in_workgroup(whole.first);
        recent.is_contended |= may_repeat || recent.first != actor;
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
