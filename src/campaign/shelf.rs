//! Keeps surveyed files at hand, up to a fixed amount of memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use super::lock;
use super::subject::Subject;
use crate::rig::Halt;

const MAX_BYTES: usize = 48 << 20;

enum Slot {
    Unknown,
    Untestable,
    Ready(Weak<Subject>),
}

pub struct Shelf {
    slots: Vec<Mutex<Slot>>,
    /// What keeps the slots' subjects alive, the oldest first, and their weight in all.
    kept: Mutex<(VecDeque<Arc<Subject>>, usize)>,
}

impl Shelf {
    pub fn new(files: usize) -> Self {
        Self {
            slots: (0..files).map(|_| Mutex::new(Slot::Unknown)).collect(),
            kept: Mutex::default(),
        }
    }

    /// Calls `survey` unless the file's subject is at hand. Other threads that want it wait.
    pub fn get(
        &self,
        file: usize,
        survey: impl FnOnce() -> Result<Option<Subject>, Halt>,
    ) -> Result<Option<Arc<Subject>>, Halt> {
        let mut slot = lock(&self.slots[file]);
        match &*slot {
            Slot::Untestable => return Ok(None),
            Slot::Ready(subject) => {
                if let Some(subject) = subject.upgrade() {
                    return Ok(Some(subject));
                }
            }
            Slot::Unknown => {}
        }
        let subject = survey()?.map(Arc::new);
        *slot = subject
            .as_ref()
            .map_or(Slot::Untestable, |subject| Slot::Ready(Arc::downgrade(subject)));
        subject.iter().for_each(|subject| self.keep(subject));
        Ok(subject)
    }

    fn keep(&self, subject: &Arc<Subject>) {
        let (kept, bytes) = &mut *lock(&self.kept);
        *bytes += subject.weight();
        while *bytes > MAX_BYTES
            && let Some(oldest) = kept.pop_front()
        {
            *bytes -= oldest.weight();
        }
        kept.push_back(subject.clone());
    }
}
