//! What all of a campaign's threads may read.

use std::path::PathBuf;

use serde_json::json;
use spvfuzz_engine::FuzzOptions;
use spvfuzz_generator::Features;
use spvfuzz_triage::Origin;

use super::steering::Steering;
use crate::source::Source;
use crate::state::ids::{SeedId, TestId};
use crate::state::plan::Plan;

pub struct Context {
    pub plan: Plan,
    pub folder: PathBuf,
    pub sources: Vec<Source>,
    /// What generated programs may use.
    pub features: Features,
    pub steering: Steering,
    pub options: FuzzOptions,
    pub has_hardware: bool,
    /// For each target, the names of the compilers that its failures can be blamed on.
    pub compilers: Vec<Vec<String>>,
}

impl Context {
    pub fn source(&self, seed: SeedId) -> Source {
        match seed {
            SeedId::File(index) => self.sources[index].clone(),
            SeedId::Program(number) => {
                let mut features = self.features.clone();
                features.avoided.extend(self.steering.avoided_by(number));
                Source::Program(number, features)
            }
            SeedId::Undecided(hash) => Source::File(self.undecided_path(hash)),
        }
    }

    /// The campaign keeps a copy, so that it can be resumed whatever happens to the store.
    pub fn undecided_path(&self, hash: u64) -> PathBuf {
        self.folder.join(format!("undecided/{hash:016x}.amber"))
    }

    pub fn origin(&self, test: TestId) -> Origin {
        let mut path = self.source(test.seed).label();
        if let SeedId::Program(number) = test.seed {
            let names = self.steering.avoided_by(number).into_iter().map(|code| json!(code));
            let names = Vec::from_iter(names.filter_map(|name| name.as_str().map(str::to_owned)));
            path.extend((!names.is_empty()).then(|| format!(" without {}", names.join(", "))));
        }
        Origin { path, seed: self.plan.seed(), variant: test.variant }
    }

    pub fn name(&self, test: TestId) -> String {
        format!("variant {} of {}", test.variant, self.source(test.seed).label())
    }
}
