//! Tells the user how a campaign is going: with a bar on a terminal, and else in plain lines.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::report::{Finding, ShaderEntry, Status, Summary, printable};

const BAR_STEPS: u64 = 1000;

pub struct Progress {
    bar: Option<ProgressBar>,
}

/// Writes a line to standard error, which may have been closed.
pub fn say(line: &str) {
    writeln!(std::io::stderr(), "{}", printable(line)).ok();
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{elapsed_precise} {bar:24} {wide_msg}")
            .expect("the template is fixed");
        Self {
            bar: std::io::stderr()
                .is_terminal()
                .then(|| ProgressBar::new(BAR_STEPS).with_style(style)),
        }
    }

    pub fn has_bar(&self) -> bool {
        self.bar.is_some()
    }

    pub fn say(&self, line: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| say(line)),
            None => say(line),
        }
    }

    pub fn surveyed(&self, entry: &ShaderEntry) {
        match &entry.reason {
            Some(reason) if reason.starts_with(&entry.path) => {
                self.say(&format!("{}: {reason}", entry.status))
            }
            Some(reason) => self.say(&format!("{}: {}: {reason}", entry.status, entry.path)),
            None => {}
        }
    }

    pub fn found(&self, finding: &Finding, folder: &Path) {
        self.say(&format!("found {}: {}", folder.display(), finding.headline()));
    }

    /// `fraction` is how much of the work is done. Without a bar, a line is written if `is_due`.
    pub fn update(&self, summary: &Summary, fraction: f64, elapsed: Duration, is_due: bool) {
        let reached = summary.shaders.iter().filter(|shader| shader.was_reached()).count();
        let (files, variants, findings) =
            (summary.shaders.len(), summary.variants, summary.findings.len());
        let rate = variants as f64 / elapsed.as_secs_f64().max(1.0);
        let message = format!(
            "{reached}/{files} files, {variants} variants ({rate:.0}/s), {findings} findings"
        );
        match &self.bar {
            Some(bar) => {
                bar.set_position((fraction.min(1.0) * BAR_STEPS as f64) as u64);
                bar.set_message(message);
            }
            None if is_due => say(&format!("[{}s] {message}", elapsed.as_secs())),
            None => {}
        }
    }

    pub fn finish(&self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// The last words of a campaign or a merge.
pub fn conclude(summary: &Summary, findings: &[Finding], folder: &Path) {
    let statuses = [Status::Tested, Status::CompileOnly, Status::Skipped, Status::Error];
    let counts = statuses.map(|status| format!("{} {status}", summary.count(status))).join(", ");
    say(&format!("\n{} variants of {} files: {counts}", summary.variants, summary.shaders.len()));
    let shares: Vec<f64> = summary.shaders.iter().filter_map(|shader| shader.compared).collect();
    if let Some(least) = shares.iter().copied().reduce(f64::min) {
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        say(&format!(
            "outputs compared with the reference: {:.0}% on average, {:.0}% at least",
            mean * 100.0,
            least * 100.0
        ));
    }
    for (entry, finding) in summary.findings.iter().zip(findings) {
        let known = if entry.known { ", known" } else { "" };
        say(&format!("  {} (x{}{known}): {}", entry.dir, entry.count, finding.headline()));
    }
    if summary.engine_faults > 0 {
        say(&format!(
            "{} engine faults: bugs of spvfuzz-diff, not of the driver",
            summary.engine_faults
        ));
    }
    if !summary.suspects.is_empty() {
        say(&format!("{} suspects were running when an earlier run died", summary.suspects.len()));
    }
    let new = summary.findings.iter().filter(|finding| finding.fails_the_run()).count();
    let state = if summary.complete { "" } else { " so far (--resume goes on)" };
    say(&format!(
        "{new} new confirmed findings{state}; see {}",
        folder.join("index.html").display()
    ));
}
