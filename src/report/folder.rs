//! The files of a finding's folder.

use similar::TextDiff;
use spvfuzz_engine::Variant;
use spvfuzz_ir::bytes_from_words;
use spvfuzz_job::Outputs;
use spvfuzz_job::{amber, tools};

use super::{Finding, markdown, pictures, repro};
use crate::files::{self, Contents};
use crate::rig::{Alarm, Case, Oracle, Symptom};

pub(super) const DIFF_FILE: &str = "variant.diff";
pub(super) const LISTING_FILE: &str = "reduced.spvasm";

/// The shaders and results behind a finding.
pub struct Evidence {
    pub original: Case,
    pub variant: Variant,
    /// The original's job with the variant in it.
    pub shrunk: Witness,
    pub reduced: Witness,
}

/// A failing case, what it should give, and for a mismatch what it gave.
pub struct Witness {
    pub case: Case,
    pub oracle: Oracle,
    pub actual: Option<Outputs>,
}

impl Witness {
    pub fn new(case: Case, oracle: Oracle, alarm: &Alarm) -> Self {
        let actual = if let Symptom::Mismatch { outputs, .. } = &alarm.symptom {
            Some(outputs.clone())
        } else {
            None
        };
        Self { case, oracle, actual }
    }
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

fn listing(words: &[u32]) -> String {
    tools::disassemble(words)
        .unwrap_or_else(|error| format!("; It could not be disassembled: {error}\n"))
}

impl Evidence {
    pub fn files(&self, finding: &Finding) -> Contents {
        let (before, after) = (listing(self.original.words()), listing(self.variant.words()));
        let code = |text: &str| {
            text.lines()
                .filter(|line| !line.starts_with(';'))
                .map(|line| format!("{line}\n"))
                .collect::<String>()
        };
        let (before, after) = (code(&before), code(&after));
        let diff = TextDiff::configure()
            .timeout(std::time::Duration::from_secs(2))
            .diff_lines(&before, &after);
        let diff = diff.unified_diff().header("original.spv", "variant.spv").to_string();
        let reduced = listing(self.reduced.case.words());
        let script = repro::script(&self.reduced, finding).unwrap_or_else(|error| {
            format!("#!amber\n# This job cannot be written as AmberScript: {error}\n")
        });
        let report = markdown::report(finding, self.variant.log(), &diff, &reduced);
        let texts = [
            ("finding.json", files::json(finding)),
            ("repro.amber", script),
            ("report.md", report),
            (DIFF_FILE, diff),
            (LISTING_FILE, reduced),
        ];
        let mut contents = variant_files(&self.original, &self.variant);
        contents.push(("reduced.spv".to_owned(), bytes_from_words(self.reduced.case.words())));
        contents.extend(texts.map(|(name, text)| (name.to_owned(), text.into_bytes())));
        contents.extend(pictures::pictures(&self.shrunk).unwrap_or_default());
        contents
    }
}
