//! What all of a campaign's threads may read.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use spvfuzz_engine::FuzzOptions;
use spvfuzz_triage::Origin;

use super::groups::Groups;
use super::journal::AlarmId;
use super::plan::Plan;
use crate::source::Source;

pub struct Context {
    pub plan: Plan,
    pub folder: PathBuf,
    pub sources: Vec<Source>,
    pub options: FuzzOptions,
    pub has_hardware: bool,
    /// Only the conductor changes them. Nothing waits for a disk or a device while it holds them.
    pub groups: RwLock<Groups>,
}

impl Context {
    pub fn groups(&self) -> RwLockReadGuard<'_, Groups> {
        self.groups.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn groups_mut(&self) -> RwLockWriteGuard<'_, Groups> {
        self.groups.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn origin(&self, file: usize, variant: u64) -> Origin {
        Origin { path: self.sources[file].label(), seed: self.plan.seed(), variant }
    }

    pub fn finding_folder(&self, id: &str) -> PathBuf {
        self.folder.join("findings").join(id)
    }

    pub fn alarm_folder(&self, id: AlarmId) -> PathBuf {
        self.folder.join("alarms").join(id.to_string())
    }
}
