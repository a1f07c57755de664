//! Tells the user how a campaign is going: with a bar on a terminal, and else in plain lines.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::state::State;
use crate::state::plan::Plan;
use crate::state::results::{Counts, FileResult, Status};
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

    pub fn loaded(&self, entry: &FileResult) {
        tracing::info!("loaded {}: {}", entry.path, entry.status);
        match &entry.reason {
            Some(reason) if reason.starts_with(&entry.path) => {
                self.say(&format!("{}: {reason}", entry.status))
            }
            Some(reason) => self.say(&format!("{}: {}: {reason}", entry.status, entry.path)),
            None => {}
        }
    }

    /// Moves the bar, or writes a line if there is none.
    pub fn update(&self, state: &State, plan: &Plan, elapsed: Duration) {
        let reached = state.files.iter().filter(|file| file.was_reached()).count();
        let (files, findings, waiting) =
            (state.files.len(), state.findings().count(), state.waiting.len());
        let Counts { programs, variants, .. } = state.counts();
        let fraction = fraction_done(&state.files, programs, plan, elapsed);
        let rate = (variants + programs) as f64 / elapsed.as_secs_f64().max(1.0);
        let programs = match programs {
            0 => String::new(),
            count => format!("{count} programs, "),
        };
        let message = format!(
            "{reached}/{files} files, {programs}{variants} variants ({rate:.0}/s), {findings} findings, {waiting} alarms waiting"
        );
        match &self.bar {
            Some(bar) => {
                bar.set_position((fraction.min(1.0) * BAR_STEPS as f64) as u64);
                bar.set_message(message);
            }
            None => say(&format!("[{}s] {message}", elapsed.as_secs())),
        }
    }

    pub fn finish(&self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn fraction_done(files: &[FileResult], programs_done: u64, plan: &Plan, elapsed: Duration) -> f64 {
    let by_time = plan.seconds.map(|seconds| elapsed.as_secs_f64() / seconds);
    let by_count = plan.variant_limit().map(|limit| {
        let each = limit.max(1) as f64 / plan.variant_shard().map_or(1, |shard| shard.count) as f64;
        let shares = files.iter().map(|shader| match shader.status >= Status::Skipped {
            true => f64::from(u8::from(shader.was_reached())),
            false => (shader.variants as f64 / each).min(1.0),
        });
        let programs = plan.programs.unwrap_or(0) / plan.shard.map_or(1, |shard| shard.count);
        (shares.sum::<f64>() + programs_done as f64)
            / (files.len() as f64 + programs as f64).max(1.0)
    });
    by_time.unwrap_or(0.0).max(by_count.unwrap_or(0.0))
}
