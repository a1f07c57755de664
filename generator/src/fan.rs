//! Fans: one instruction with many users. Each user costs two instructions and tests another pair of
//! neighbours, where a pattern of its own would cost a dozen and a store.

use spirv::Op;

use crate::domain::RelatedConstants;
use crate::leaf::Want;
use crate::pattern::TRIES;
use crate::table::Arg;
use crate::ty::{BOOL, Ty};
use crate::weights;
use crate::writer::{Source, Value, Writer};

/// How many results share one output.
const MOST_TERMS: usize = 8;

impl Writer<'_> {
    pub fn fan(&mut self) {
        let results = self.in_new_pattern(|it| {
            let size = it.rng.one_of(&[1, 1, 1, 1, 2]);
            let trunk = it.any_root(size);
            it.rng.follow(trunk.ty);
            let (first, mut all, mut results) =
                (it.pattern.clone(), RelatedConstants::default(), vec![]);
            // Few instructions take a truth value.
            for _ in 0..it.rng.within(if trunk.ty.is_bool() { 2..=5 } else { 8..=24 }) {
                // Each branch's constants relate to the trunk's, and not to those of all the others.
                it.pattern = first.clone();
                it.pattern.values.push(trunk);
                let mut tip = trunk;
                for _ in 0..it.rng.one_of(&[1, 1, 1, 1, 2]) {
                    let Some(user) = it.user_of(tip) else { break };
                    results.push(user);
                    tip = user;
                    it.pattern.values.push(user);
                }
                all.ints.extend(it.rng.any_of(it.pattern.related.ints.iter().copied()));
                all.reals.extend(it.rng.any_of(it.pattern.related.reals.iter().copied()));
            }
            (it.pattern, it.pattern.related) = (first, all);
            if results.is_empty() { vec![trunk] } else { results }
        });
        self.keep_together(results);
    }

    /// An instruction that takes `value`, most often first, beside leaves.
    pub fn user_of(&mut self, value: Value) -> Option<Value> {
        for _ in 0..TRIES {
            let relation = self.rng.one_of(&[0, 1, 1, 5, 5, 5, 5, 5, 5, 5, 5, 5]);
            let choice = self.related_choice(relation);
            let Ty { lanes, .. } = value.ty;
            let (int, float) = (self.rng.int_type(lanes), self.rng.float_type(lanes));
            let (other, rare) = (self.rng.other_width(value.ty), self.rng.rare_type());
            let types = [value.ty, BOOL.times(lanes), int, float, value.ty.scalar(), rare];
            for ty in types.into_iter().chain(other.filter(|_| !value.ty.is_bool())) {
                let want = Want { is_exact: false, ..Want::usual(ty) };
                let Some(call) = self.call_of(choice, want) else { continue };
                let takes = |arg: &Arg| match *arg {
                    Arg::Loose(own, _) => own == value.ty || own.differs_only_in_sign(value.ty),
                    Arg::Value(own, _) | Arg::Sure(own, _) | Arg::Special(own) => own == value.ty,
                    _ => false,
                };
                let places = Vec::from_iter((0..call.args.len()).filter(|&i| takes(&call.args[i])));
                let Some(&first) = places.first() else { continue };
                let place = if self.rng.flip() { first } else { self.rng.one_of(&places) };
                let size = if self.rng.chance(if value.ty.is_bool() {
                    weights::DEEPER_USER_OF_TRUTH
                } else {
                    weights::DEEPER_USER
                }) {
                    2
                } else {
                    1
                };
                return Some(self.apply(choice, call, want, size, Some((place, value))));
            }
        }
        None
    }

    /// Stores are the dearest part of a program, so integers and truth values are summed first.
    pub fn keep_together(&mut self, mut values: Vec<Value>) {
        while let Some(mut sum) = values.pop() {
            let can_join = |own: &Value| own.is_exact && (own.ty.is_int() || own.ty.is_bool());
            for _ in (1..MOST_TERMS).filter(|_| can_join(&sum)).collect::<Vec<_>>() {
                let is_like = |own: &Value| {
                    can_join(own) && (own.ty == sum.ty || own.ty.differs_only_in_sign(sum.ty))
                };
                let Some(at) = values.iter().rposition(is_like) else { break };
                let op = if sum.ty.is_bool() { Op::LogicalNotEqual } else { Op::IAdd };
                let id = self.emit(op, sum.ty, [sum.id, values.remove(at).id]);
                sum = Value { id, source: Source::Computed, ..sum };
            }
            self.keep(sum);
        }
    }
}
