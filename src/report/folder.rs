//! The files of a finding's folder.

use std::time::Duration;

use similar::TextDiff;
use spvfuzz_engine::Variant;
use spvfuzz_harness::runner::Case;
use spvfuzz_ir::bytes_from_words;
use spvfuzz_job::{amber, tools};
use spvfuzz_store::files::Contents;
use spvfuzz_triage::{Evidence, Finding};

use super::markdown::Texts;
use super::{markdown, pictures, repro};

/// After this long the diff is made coarser. It has to fit in the last seconds of a campaign.
const DIFF_TIME: Duration = Duration::from_millis(300);
pub(super) const DIFF_FILE: &str = "variant.diff";
pub(super) const GLSL_FILE: &str = "reduced.glsl";
pub(super) const LISTING_FILE: &str = "reduced.spvasm";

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

/// All but `finding.json`, which the store writes.
pub fn finding_files(finding: &Finding, evidence: &Evidence) -> Contents {
    let (before, after) = (listing(evidence.original.words()), listing(evidence.variant.words()));
    let code = |text: &str| {
        text.lines()
            .filter(|line| !line.starts_with(';'))
            .map(|line| format!("{line}\n"))
            .collect::<String>()
    };
    let (before, after) = (code(&before), code(&after));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after);
    let diff = diff.unified_diff().header("original.spv", "variant.spv").to_string();
    let reduced = listing(evidence.reduced.case.words());
    let script = repro::script(&evidence.reduced, finding).unwrap_or_else(|error| {
        format!("#!amber\n# This job cannot be written as AmberScript: {error}\n")
    });
    let report = markdown::report(
        finding,
        evidence,
        &Texts { diff: &diff, reduced: &reduced, script: &script },
    );
    let texts = [
        ("repro.amber", script),
        ("report.md", report),
        (DIFF_FILE, diff),
        (LISTING_FILE, reduced),
    ];
    let mut contents = variant_files(&evidence.original, &evidence.variant);
    contents.push(("reduced.spv".to_owned(), bytes_from_words(evidence.reduced.case.words())));
    contents.extend(texts.map(|(name, text)| (name.to_owned(), text.into_bytes())));
    let cleared = evidence.is_cleared().then(|| amber::write(&evidence.shrunk.case.job).ok());
    contents.extend(cleared.flatten().map(|text| ("cleared.amber".to_owned(), text.into_bytes())));
    let for_piglit = repro::vkrunner_script(&evidence.reduced, finding);
    contents.extend(for_piglit.map(|text| ("repro.vk_shader_test".to_owned(), text.into_bytes())));
    for (_, script) in contents.iter_mut().filter(|(name, _)| name.ends_with(".amber")) {
        let lines = script.split_inclusive(|&byte| byte == b'\n');
        let is_needed =
            |line: &&[u8]| evidence.needless.iter().all(|own| own.as_bytes() != line.trim_ascii());
        *script = lines.filter(is_needed).flatten().copied().collect();
    }
    contents.extend(evidence.glsl.clone().map(|text| (GLSL_FILE.to_owned(), text.into_bytes())));
    contents.extend(
        (!finding.log.is_empty()).then(|| ("log.txt".to_owned(), finding.log.clone().into())),
    );
    let intermediates = evidence.intermediates.iter();
    contents.extend(intermediates.map(|(name, bytes)| {
        let folder = if name == spvfuzz_harness::LISTING_FILE { "" } else { "via/" };
        (format!("{folder}{name}"), bytes.clone())
    }));
    contents.extend(pictures::pictures(&evidence.shrunk).unwrap_or_default());
    contents
}
