//! What is under test: the [`Target`] trait, and the targets behind it.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod command_line;
mod compiler;
mod failure;
mod interpreter;
mod passes;
mod refinement;
mod setup;
mod target;
mod target_file;
#[doc(hidden)]
pub mod testing;
mod via;
mod vulkan;
pub mod worker;

pub use command_line::CommandLine;
pub use failure::{BEFORE_NAME, Failure, LOST_LATE, Phase};
pub use passes::Passes;
pub use setup::{Environment, Flags, Maker, Restrictions, Setup, parse_variable};
pub use target::{Mode, Output, Target, Test, Usage};
