//! What is under test: the [`Target`] trait, and the targets behind it.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod failure;
mod interpreter;
mod refinement;
mod setup;
mod target;
#[doc(hidden)]
pub mod testing;
mod via;
mod vulkan;
pub mod worker;

pub use failure::{Failure, LOST_LATE, Phase};
pub use setup::{Environment, Maker, Setup, parse_variable};
pub use target::{Mode, Output, Target, Test, Usage};
pub use via::Via;
