//! Keeps calibrated seeds, up to a fixed amount of memory. The oldest go first.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::seed::Seed;
use crate::state::ids::SeedId;

/// Programs have a limit of their own, so that an endless stream of them does not push out the files.
const MAX_FILE_BYTES: usize = 48 << 20;
const MAX_PROGRAM_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Cache {
    seeds: BTreeMap<SeedId, Arc<Seed>>,
    /// Each has its seeds in the order in which they came, and their size in all.
    files: (VecDeque<SeedId>, usize),
    programs: (VecDeque<SeedId>, usize),
}

impl Cache {
    pub fn get(&self, id: SeedId) -> Option<Arc<Seed>> {
        self.seeds.get(&id).cloned()
    }

    pub fn put(&mut self, id: SeedId, seed: Arc<Seed>) {
        let ((order, bytes), most) = match id {
            SeedId::File(_) => (&mut self.files, MAX_FILE_BYTES),
            SeedId::Program(_) | SeedId::Undecided(_) => (&mut self.programs, MAX_PROGRAM_BYTES),
        };
        *bytes += seed.bytes();
        while *bytes > most
            && let Some(oldest) = order.pop_front()
        {
            *bytes -= self.seeds.remove(&oldest).map_or(0, |own| own.bytes());
        }
        order.push_back(id);
        self.seeds.insert(id, seed);
    }
}
