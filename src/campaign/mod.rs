//! A campaign: variants of every shader of a corpus, run on every target.
//!
//! The conductor, on the main thread, keeps the clock and writes the journal. It gives work to the
//! hands, which survey files, hunt for alarms and examine them.

mod alarms;
mod bench;
mod books;
mod clock;
mod conductor;
mod context;
mod examine;
pub mod features;
mod folder;
mod groups;
mod hand;
mod hunt;
mod journal;
mod known;
mod merge;
mod past;
mod plan;
mod programs;
mod progress;
mod queue;
mod recorder;
mod schedule;
mod setup;
mod shelf;
mod subject;
mod usage;

pub use conductor::Limits;
pub use known::Known;
pub use merge::merge;
pub use plan::{Plan, Shard, random_seed};
pub use setup::{Settings, fuzz_options, run};
