//! Records the values that a shader's instructions give.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use spvfuzz_ir::Id;

use crate::memory::allowed;
use crate::value::{Number, Scalar};
use crate::{Allowed, Invocation, Seen, Trace};

#[derive(Clone)]
pub struct Tracer {
    followed: Option<Invocation>,
    /// Each id's place in `trace.ids`.
    indices: FxHashMap<Id, usize>,
    pub trace: Trace,
}

impl Tracer {
    pub fn new(followed: Option<Invocation>) -> Self {
        Self { followed, indices: FxHashMap::default(), trace: Trace::default() }
    }

    /// Allows for another run, in which a value that was constant in this one may differ.
    pub fn join(&mut self, other: &Self) {
        for theirs in &other.trace.ids {
            if let Some(&index) = self.indices.get(&theirs.id) {
                let own = &mut self.trace.ids[index];
                own.constant &= theirs.constant && own.first == theirs.first;
            }
        }
        // The followed invocation's steps hold for both runs only as far as they agree.
        let pairs = self.trace.sequence.iter().zip(&other.trace.sequence);
        let common = pairs.take_while(|(own, theirs)| own == theirs).count();
        self.trace.sequence.truncate(common);
    }

    pub fn record(&mut self, by: Invocation, id: Id, values: &[Scalar], types: &[Option<Number>]) {
        let typed = values.iter().zip(types.iter().flatten());
        let values = typed.map(|(&value, &ty)| allowed(value, ty));
        if self.followed == Some(by) && self.trace.sequence.len() < Trace::MAX_SEQUENCE {
            self.trace.sequence.push((id, values.clone().collect()));
        }
        match self.indices.entry(id) {
            Entry::Occupied(index) => {
                let seen = &mut self.trace.ids[*index.get()];
                seen.constant = seen.constant && values.eq(seen.first.iter().copied());
            }
            Entry::Vacant(index) => {
                index.insert(self.trace.ids.len());
                let first: Vec<Allowed> = values.collect();
                let constant = first.iter().all(|value| matches!(value, Allowed::Exact(_)));
                self.trace.ids.push(Seen { id, first, constant });
            }
        }
    }
}
