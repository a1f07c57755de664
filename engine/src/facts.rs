//! What steps have established about a module, beyond what its code shows.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spvfuzz_ir::{Id, IdMap};

/// A value, or the part of a composite value that `OpCompositeExtract` would reach by `path`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Datum {
    pub id: Id,
    pub path: SmallVec<[u32; 2]>,
}

impl Datum {
    pub fn part(id: Id, path: &[u32]) -> Self {
        Self { id, path: path.into() }
    }
}

impl From<Id> for Datum {
    fn from(id: Id) -> Self {
        Self::part(id, &[])
    }
}

/// A fact about one id. Copies of the id inherit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fact {
    /// No invocation ever reaches this block, nor so any block that it dominates.
    DeadBlock,
    /// Each use of this value may take any other defined value, without any effect on the outputs.
    /// It may be poison, and nothing that matters, a branch or an index included, may be computed from it.
    IrrelevantValue,
    /// Anything may be stored in this variable or through this parameter, and what is loaded is
    /// irrelevant.
    IrrelevantPointee,
    /// Live code may call this function with any exact, defined values: it ends soon, has no
    /// undefined behaviour, and writes no memory that the outputs depend on.
    SafeToCall,
    /// `add_bit_instruction_synonym` made this, and must not expand it again.
    BitByBit,
    /// This value is now computed also where the original did not, and may be undefined there.
    Speculated,
}

const ALL_FACTS: [Fact; 6] = [
    Fact::DeadBlock,
    Fact::IrrelevantValue,
    Fact::IrrelevantPointee,
    Fact::SafeToCall,
    Fact::BitByBit,
    Fact::Speculated,
];

/// Lists here may hold ids that have since been removed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    held: FxHashSet<(Fact, Id)>,
    lists: [Vec<Id>; ALL_FACTS.len()],
    classes: Vec<Vec<Datum>>,
    class_of: FxHashMap<Datum, usize>,
    /// The data of each id that are in some class.
    data_of: FxHashMap<Id, Vec<Datum>>,
    trip_counts: FxHashMap<Id, u32>,
}

impl Facts {
    pub fn add(&mut self, fact: Fact, id: Id) {
        if self.held.insert((fact, id)) {
            self.lists[fact as usize].push(id);
        }
    }

    pub fn remove(&mut self, fact: Fact, id: Id) {
        if self.held.remove(&(fact, id)) {
            self.lists[fact as usize].retain(|&each| each != id);
        }
    }

    pub fn holds(&self, fact: Fact, id: Id) -> bool {
        self.held.contains(&(fact, id))
    }

    pub fn all(&self, fact: Fact) -> &[Id] {
        &self.lists[fact as usize]
    }

    /// Records that `new` has the type and the very bits of `known`, wherever both are available.
    ///
    /// `new` must belong to a value that the step has just made, below `known` in the dominator
    /// tree (or be a phi of synonyms of `known`). So each class has a root that dominates it, which
    /// is why the relation is transitive even across the iterations of a loop.
    pub fn add_synonym(&mut self, new: impl Into<Datum>, known: impl Into<Datum>) {
        let (new, known) = (new.into(), known.into());
        if self.is_unstable(known.id) || self.class_of.contains_key(&new) {
            return;
        }
        let class = self.class_of.get(&known).copied().unwrap_or_else(|| {
            self.classes.push(Vec::new());
            self.join(known, self.classes.len() - 1);
            self.classes.len() - 1
        });
        self.join(new, class);
    }

    pub fn is_unstable(&self, id: Id) -> bool {
        self.holds(Fact::IrrelevantValue, id) || self.holds(Fact::Speculated, id)
    }

    fn join(&mut self, datum: Datum, class: usize) {
        self.classes[class].push(datum.clone());
        self.data_of.entry(datum.id).or_default().push(datum.clone());
        self.class_of.insert(datum, class);
    }

    /// The class of a datum, itself included; empty if it has no synonym.
    pub fn synonyms(&self, datum: &Datum) -> &[Datum] {
        self.class_of.get(datum).map_or(&[], |&class| &self.classes[class])
    }

    pub fn are_synonyms(&self, first: &Datum, second: &Datum) -> bool {
        self.class_of.get(first).is_some_and(|class| self.class_of.get(second) == Some(class))
    }

    pub fn synonym_classes(&self) -> &[Vec<Datum>] {
        &self.classes
    }

    /// The value and those of its parts that have synonyms.
    pub fn data_of(&self, id: Id) -> &[Datum] {
        self.data_of.get(&id).map_or(&[], Vec::as_slice)
    }

    /// For a value that is now computed where its synonyms may not hold.
    pub fn forget_synonyms(&mut self, id: Id) {
        for datum in self.data_of.remove(&id).unwrap_or_default() {
            if let Some(class) = self.class_of.remove(&datum) {
                self.classes[class].retain(|member| *member != datum);
            }
        }
    }

    /// Records the most times that a loop which a step made can run, for the run-time budget.
    pub fn set_trip_count(&mut self, header: Id, trips: u32) {
        self.trip_counts.insert(header, trips);
    }

    pub fn trip_count(&self, header: Id) -> Option<u32> {
        self.trip_counts.get(&header).copied()
    }

    /// Gives copied code the facts of its original. `is_copy` tells the copies in `map` from ids
    /// that merely stand in, such as the arguments of an inlined call.
    pub fn copy(&mut self, map: &IdMap, is_copy: impl Fn(Id) -> bool) {
        let mut copied_roots: FxHashMap<usize, Datum> = FxHashMap::default();
        for (original, copy) in map.iter().filter(|&(_, copy)| is_copy(copy)) {
            for fact in ALL_FACTS {
                if self.holds(fact, original) {
                    self.add(fact, copy);
                }
            }
            if let Some(trips) = self.trip_count(original) {
                self.set_trip_count(copy, trips);
            }
            for datum in self.data_of(original).to_vec() {
                let copied = Datum { id: copy, path: datum.path.clone() };
                let root =
                    copied_roots.entry(self.class_of[&datum]).or_insert_with(|| copied.clone());
                if *root != copied {
                    self.add_synonym(copied, root.clone());
                }
            }
        }
    }
}
