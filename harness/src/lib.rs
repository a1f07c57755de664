//! The targets that are under test, and the runner that gives them tests.
//!
//! A [`Target`] takes a job and gives its outputs, or only compiles it, or fails. A Vulkan device is
//! one, and so are the reference and an offline compiler. `--via` wraps another target. No driver is
//! ever loaded into this process: each runs in a worker, so that its crash costs one test.
//!
//! The [`runner`] judges what a target gives. It is the only way from hunting and triage to a target,
//! so it is also where a device that has hung is given time to recover.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod command_failure;
mod command_line;
mod compiler;
pub mod diagnostic;
mod emulator;
mod interpreter;
mod message;
mod pass_control;
mod passes;
mod refinement;
pub mod runner;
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
pub use diagnostic::{failed_check, stable_message};
pub use emulator::{LISTING_FILE, is_emulated};
pub use failure::{Failure, Phase};
pub use pass_control::PassControl;
pub use passes::Passes;
pub use refinement::{Blame, blame, unsafe_variant};
pub use settings::{Flags, LOADER_VARIABLES, Restrictions, parse_variable};
pub use setup::{Maker, Setup};
pub use spvfuzz_worker::protocol::Environment;
pub use spvfuzz_worker::{Frame, LISTING_HEADING};
pub use target::{Mode, Output, Target, Test, Usage};
