//! What to run and how: jobs, AmberScript, the Vulkan executor and its worker processes.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

pub mod amber;
pub mod corpus;
pub mod executor;
pub mod expect;
pub mod files;
mod input_error;
pub mod job;
pub mod picture;
pub mod reflect;
mod stages;
pub mod synth;
#[doc(hidden)]
pub mod testing;
pub mod tools;
mod vulkan;
pub mod worker;
