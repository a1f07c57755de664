//! A campaign as JUnit XML: a test case for each file, and one for each finding.

use std::sync::Arc;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use spvfuzz_triage::Finding;

use super::summary::{Standing, Summary};
use crate::state::results::Status;
use crate::text::printable;

pub fn junit(summary: &Summary, findings: &[Arc<Finding>]) -> Result<String> {
    let mut shaders = TestSuite::new("shaders");
    for shader in &summary.shaders {
        let mut status = match shader.status {
            Status::Tested | Status::CompileOnly => TestCaseStatus::success(),
            Status::Skipped => TestCaseStatus::skipped(),
            Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        status.set_message(shader.reason.as_deref().unwrap_or_default());
        let mut case = TestCase::new(&shader.path, status);
        case.set_classname("shaders")
            .set_system_out(format!("{}, {} variants", shader.status, shader.variants));
        shaders.add_test_case(case);
    }
    let mut found = TestSuite::new("findings");
    for (entry, finding) in summary.findings.iter().zip(findings) {
        let mut status = match entry.fails_the_run() {
            true => TestCaseStatus::non_success(NonSuccessKind::Failure),
            false => TestCaseStatus::skipped(),
        };
        let note = entry.note.iter().map(|note| format!(" ({note})")).collect::<String>();
        let is_named = matches!(entry.status, Standing::Known | Standing::Undecided);
        let known = if is_named { format!("{}{note}: ", entry.status) } else { String::new() };
        let facts: String =
            finding.facts().iter().map(|(label, value)| format!("{label}: {value}\n")).collect();
        status
            .set_type(entry.kind.to_string())
            .set_message(format!("{known}{}", finding.headline()));
        status.set_description(format!(
            "{facts}Seen {} times. See {}/report.md",
            entry.count, entry.dir
        ));
        let mut case = TestCase::new(&finding.id, status);
        case.set_classname("findings");
        found.add_test_case(case);
    }
    for entry in &summary.fixed {
        let mut case = TestCase::new(entry, TestCaseStatus::success());
        case.set_classname("fixed").set_system_out("this bug's reproducer now passes");
        found.add_test_case(case);
    }
    let mut report = Report::new("spvfuzz-diff");
    report.add_test_suites([shaders, found]);
    Ok(printable(&report.to_string()?))
}
