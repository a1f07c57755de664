//! Keeps surveyed files at hand, up to a fixed amount of memory.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};

use super::subject::Subject;

const MAX_BYTES: usize = 48 << 20;

#[derive(Default)]
pub struct Shelf {
    subjects: BTreeMap<usize, Weak<Subject>>,
    /// What keeps them alive, the oldest first, and their weight in all.
    kept: VecDeque<Arc<Subject>>,
    bytes: usize,
}

impl Shelf {
    pub fn get(&self, file: usize) -> Option<Arc<Subject>> {
        self.subjects.get(&file)?.upgrade()
    }

    pub fn put(&mut self, file: usize, subject: &Arc<Subject>) {
        self.bytes += subject.weight();
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.kept.pop_front()
        {
            self.bytes -= oldest.weight();
        }
        self.subjects.insert(file, Arc::downgrade(subject));
        self.kept.push_back(subject.clone());
    }
}
