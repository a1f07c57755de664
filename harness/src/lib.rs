//! What is under test: the [`Target`] trait, and the targets behind it.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod command_failure;
mod command_line;
mod compiler;
pub mod diagnostic;
mod interpreter;
mod message;
mod passes;
mod refinement;
mod settings;
mod setup;
mod target;
mod target_file;
#[doc(hidden)]
pub mod testing;
mod via;
pub mod worker;

use spvfuzz_worker::failure;

pub use command_line::CommandLine;
pub use failure::{Failure, LOST_LATE, Phase};
pub use passes::Passes;
pub use refinement::{Blame, blame, unsafe_variant};
pub use settings::{Flags, Restrictions, parse_variable};
pub use setup::{Maker, Setup};
pub use spvfuzz_worker::Frame;
pub use spvfuzz_worker::protocol::Environment;
pub use target::{Mode, Output, Target, Test, Usage};
