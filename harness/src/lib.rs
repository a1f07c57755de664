//! What to run and how: jobs, AmberScript, the Vulkan executor and its worker processes.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

pub mod executor;
pub mod job;
pub mod reflect;
pub mod tools;
