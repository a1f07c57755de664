//! Writes the reports of a campaign or a merge.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use spvfuzz_store::files;
use spvfuzz_triage::Finding;

use super::summary::Summary;
use super::{closing, junit, page};

pub fn publish(
    summary: &Summary,
    findings: &[Arc<Finding>],
    folder: &Path,
    junit: Option<&Path>,
) -> Result<()> {
    closing::conclude(summary, findings, folder);
    summary.write(folder)?;
    files::replace(&folder.join("index.html"), page::page(summary, findings, folder)?)?;
    junit.map_or(Ok(()), |path| files::write(path, junit::junit(summary, findings)?))
}
