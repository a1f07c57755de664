//! What all of a campaign's threads may read.

use std::path::PathBuf;

use spvfuzz_engine::FuzzOptions;
use spvfuzz_generator::Features;
use spvfuzz_triage::Origin;

use crate::source::Source;
use crate::state::ids::{SeedId, TestId};
use crate::state::plan::Plan;

pub struct Context {
    pub plan: Plan,
    pub folder: PathBuf,
    pub sources: Vec<Source>,
    /// What generated programs may use.
    pub features: Features,
    pub options: FuzzOptions,
    pub has_hardware: bool,
    /// For each target, the names of the compilers that its failures can be blamed on.
    pub compilers: Vec<Vec<String>>,
}

impl Context {
    pub fn source(&self, seed: SeedId) -> Source {
        match seed {
            SeedId::File(index) => self.sources[index].clone(),
            SeedId::Program(number) => Source::Program(number, self.features.clone()),
        }
    }

    pub fn origin(&self, test: TestId) -> Origin {
        Origin {
            path: self.source(test.seed).label(),
            seed: self.plan.seed(),
            variant: test.variant,
        }
    }

    pub fn name(&self, test: TestId) -> String {
        format!("variant {} of {}", test.variant, self.source(test.seed).label())
    }
}
