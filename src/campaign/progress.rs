//! Tells the user how a campaign is going: with a bar on a terminal, and else in plain lines.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use spvfuzz_triage::Finding;

use super::plan::Plan;
use crate::report::{ShaderEntry, Status, Summary};
use crate::text::say;

const BAR_STEPS: u64 = 1000;

pub struct Progress {
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{elapsed_precise} {bar:24} {wide_msg}")
            .expect("the template is fixed");
        let has_bar = std::io::stderr().is_terminal() && !tracing::enabled!(tracing::Level::INFO);
        Self { bar: has_bar.then(|| ProgressBar::new(BAR_STEPS).with_style(style)) }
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

    /// Without a bar, a line is written if `is_due`.
    pub fn update(&self, summary: &Summary, plan: &Plan, elapsed: Duration, is_due: bool) {
        let reached = summary.shaders.iter().filter(|shader| shader.was_reached()).count();
        let (files, variants, findings) =
            (summary.shaders.len(), summary.variants, summary.findings.len());
        let waiting = summary.waiting;
        let rate = (variants + summary.programs) as f64 / elapsed.as_secs_f64().max(1.0);
        let programs = match summary.programs {
            0 => String::new(),
            count => format!("{count} programs, "),
        };
        let message = format!(
            "{reached}/{files} files, {programs}{variants} variants ({rate:.0}/s), {findings} findings, {waiting} alarms waiting"
        );
        match &self.bar {
            Some(bar) => {
                bar.set_position(
                    (fraction_done(summary, plan, elapsed).min(1.0) * BAR_STEPS as f64) as u64,
                );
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

fn fraction_done(summary: &Summary, plan: &Plan, elapsed: Duration) -> f64 {
    let by_time = plan.seconds.map(|seconds| elapsed.as_secs_f64() / seconds);
    let by_count = plan.variant_limit().map(|limit| {
        let each = limit.max(1) as f64 / plan.shard.map_or(1, |shard| shard.count) as f64;
        let shares = summary.shaders.iter().map(|shader| match shader.status >= Status::Skipped {
            true => f64::from(u8::from(shader.was_reached())),
            false => (shader.variants as f64 / each).min(1.0),
        });
        let programs = plan.programs.unwrap_or(0) / plan.shard.map_or(1, |shard| shard.count);
        (shares.sum::<f64>() + summary.programs as f64)
            / (summary.shaders.len() as f64 + programs as f64).max(1.0)
    });
    by_time.unwrap_or(0.0).max(by_count.unwrap_or(0.0))
}
