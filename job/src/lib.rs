//! What to run: the job model, its file formats, reflection and made-up inputs. No Vulkan.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

pub mod amber;
pub mod corpus;
pub mod expect;
pub mod files;
pub mod fossil;
mod input_error;
mod model;
pub mod picture;
pub mod reflect;
mod stages;
pub mod synth;
pub mod tools;
pub mod vkrunner;

pub use model::*;
