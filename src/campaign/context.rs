//! What all of a campaign's threads may read.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use spvfuzz_engine::FuzzOptions;
use spvfuzz_generator::Features;
use spvfuzz_triage::Origin;

use super::groups::Groups;
use super::journal::AlarmId;
use super::plan::Plan;
use crate::source::Source;

pub struct Context {
    pub plan: Plan,
    pub folder: PathBuf,
    pub sources: Vec<Source>,
    /// For generated programs, which count as files after the last of the sources.
    pub features: Features,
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

    pub fn is_program(&self, file: usize) -> bool {
        file >= self.sources.len()
    }

    pub fn source(&self, file: usize) -> Source {
        let number = || (file - self.sources.len()) as u64 + 1;
        let own = self.sources.get(file).cloned();
        own.unwrap_or_else(|| Source::Program(number(), self.features.clone()))
    }

    pub fn origin(&self, file: usize, variant: u64) -> Origin {
        Origin { path: self.source(file).label(), seed: self.plan.seed(), variant }
    }

    pub fn finding_folder(&self, id: &str) -> PathBuf {
        self.folder.join("findings").join(id)
    }

    pub fn alarm_folder(&self, id: AlarmId) -> PathBuf {
        self.folder.join("alarms").join(id.to_string())
    }
}
