//! `--known`: findings that are accepted, and so do not fail the run.

use std::path::Path;

use anyhow::{Result, bail};
use spvfuzz_triage::{FORMAT, Finding, Signature};

use crate::files;
use crate::report::{Summary, read_finding};

#[derive(Debug, Default)]
pub struct Known {
    ids: Vec<String>,
    signatures: Vec<Signature>,
}

impl Known {
    /// Reads a `summary.json`, or a list with a signature, a finding's id or its folder on each line.
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path)?;
        let mut known = Self::default();
        if text.trim_start().starts_with('{') {
            let summary: Summary = files::read_json(path, FORMAT)?;
            known.signatures.extend(summary.findings.into_iter().map(|finding| finding.signature));
            return Ok(known);
        }
        let lines = text.lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            if let Ok(signature) = line.parse() {
                known.signatures.push(signature);
                continue;
            }
            let entry = Path::new(line.split(" #").next().unwrap_or(line).trim_end());
            let id = entry.file_name().unwrap_or_default().to_string_lossy();
            let folders = [path.with_file_name("").join(entry), entry.to_owned()];
            match folders.iter().find(|folder| folder.join("finding.json").exists()) {
                Some(folder) => known.signatures.push(read_finding(folder)?.signature),
                None if id.replacen('-', ":", 1).parse::<Signature>().is_ok() => {
                    known.ids.push(id.into_owned())
                }
                None => bail!(
                    "{}:{number}: `{line}` is not a signature, a finding's id or its folder",
                    path.display()
                ),
            }
        }
        Ok(known)
    }

    pub fn lists(&self, finding: &Finding) -> bool {
        self.ids.contains(&finding.id)
            || self.signatures.iter().any(|known| known.covers(&finding.signature))
    }
}
