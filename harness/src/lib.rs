//! What is under test: targets, the Vulkan executor and its worker processes.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

pub mod executor;
#[doc(hidden)]
pub mod testing;
mod vulkan;
pub mod worker;
