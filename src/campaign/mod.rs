//! Runs a campaign: variants of every shader of a corpus, and generated programs, on every target.
//!
//! The scheduler runs on the main thread. It keeps the clock, and hands tasks to `--jobs` threads. A
//! task is one of three things:
//!
//! - *Calibrating* a seed: loading it, judging it, and running it as it is on each target.
//! - *Testing* one variant of a seed, which may raise alarms.
//! - *Examining* an alarm, which is triage's work.
//!
//! The threads only report what happened. The recorder, on the main thread, writes that to the
//! journal and the store, so the campaign's state needs no lock.

mod alarms;
mod baseline;
mod cache;
mod clock;
mod context;
pub mod features;
mod folder;
mod hunt;
mod merge;
mod pace;
mod progress;
mod queue;
mod recorder;
mod schedule;
mod scheduler;
mod seed;
mod setup;
mod steering;
mod thread;
mod usage;

pub use merge::merge;
pub use scheduler::Limits;
pub use setup::{Settings, fuzz_options, run};
