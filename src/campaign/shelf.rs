//! Keeps surveyed files at hand, up to a fixed amount of memory.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};

use super::subject::Subject;

const MAX_BYTES: usize = 48 << 20;
/// A program is wanted again only for its alarms, and is quickly made anew.
const MAX_PROGRAMS: usize = 8;

#[derive(Default)]
pub struct Shelf {
    subjects: BTreeMap<usize, Weak<Subject>>,
    /// What keeps files alive, the oldest first, and their weight in all.
    kept: VecDeque<Arc<Subject>>,
    bytes: usize,
    programs: VecDeque<Arc<Subject>>,
}

impl Shelf {
    pub fn get(&self, file: usize) -> Option<Arc<Subject>> {
        self.subjects.get(&file)?.upgrade()
    }

    pub fn put(&mut self, file: usize, subject: &Arc<Subject>, is_program: bool) {
        if is_program {
            self.programs.push_front(subject.clone());
            self.programs.truncate(MAX_PROGRAMS);
        } else {
            self.bytes += subject.weight();
            while self.bytes > MAX_BYTES
                && let Some(oldest) = self.kept.pop_front()
            {
                self.bytes -= oldest.weight();
            }
            self.kept.push_back(subject.clone());
        }
        self.subjects.retain(|_, subject| subject.strong_count() > 0);
        self.subjects.insert(file, Arc::downgrade(subject));
    }
}
