//! Writes the reports of a campaign or a merge.

use std::path::Path;

use anyhow::Result;
use spvfuzz_triage::Finding;

use super::summary::Summary;
use super::{closing, junit, page};
use crate::files;

pub fn publish(
    summary: &Summary,
    findings: &[Finding],
    folder: &Path,
    junit: Option<&Path>,
) -> Result<()> {
    closing::conclude(summary, findings, folder);
    summary.write(folder)?;
    files::replace(&folder.join("index.html"), page::page(summary, findings, folder)?)?;
    junit.map_or(Ok(()), |path| files::write(path, junit::junit(summary, findings)?))
}
