//! The files of a finding's folder.

use spvfuzz_engine::Variant;
use spvfuzz_harness::amber;
use spvfuzz_harness::executor::Outputs;
use spvfuzz_ir::bytes_from_words;

use super::Finding;
use crate::files::{self, Contents};
use crate::rig::{Case, Oracle};

/// The shaders and results behind a finding.
pub struct Evidence {
    pub original: Case,
    pub variant: Variant,
    /// The original's job with the variant in it.
    pub varied: Case,
    pub reduced: Case,
    /// What the reduced case should give, and for a mismatch what it gave.
    pub oracle: Oracle,
    pub actual: Option<Outputs>,
}

/// What it takes to make a variant again and to run it.
pub fn variant_files(original: &Case, variant: &Variant) -> Contents {
    let mut contents = vec![
        ("original.spv".to_owned(), bytes_from_words(original.words())),
        ("variant.spv".to_owned(), variant.to_bytes()),
        ("transformations.json".to_owned(), variant.log().to_json().into()),
    ];
    let script = amber::write(&original.with_variant(variant).job).ok();
    contents.extend(script.map(|script| ("variant.amber".to_owned(), script.into())));
    contents
}

impl Evidence {
    pub fn files(&self, finding: &Finding) -> Contents {
        let mut contents = variant_files(&self.original, &self.variant);
        contents.push(("reduced.spv".to_owned(), bytes_from_words(self.reduced.words())));
        contents.push(("finding.json".to_owned(), files::json(finding).into()));
        contents
    }
}
