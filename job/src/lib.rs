//! Turns a user's files into jobs, and jobs back into files.
//!
//! A [`Job`] is everything that one test runs: shaders, the buffers and images that they use, and a
//! list of commands. It is plain data with no Vulkan in it. A driver, the reference interpreter and
//! the reducer therefore all work on the same thing, and it can be sent to a worker or saved.
//!
//! - [`corpus`] finds the files and picks a reader: [`amber`] and [`vkrunner`] for scripts, which
//!   bring their own inputs, and [`fossil`] for recorded pipelines.
//! - A bare shader has no inputs. [`reflect`] works out what each of its entry points needs, and
//!   [`synth`] makes up resources, contents and the other stages of a pipeline.
//! - [`tools`] runs the installed compiler, assembler and validator. Every shader is validated when
//!   it is loaded, and [`rules`] adds what Vulkan requires and the validator does not check.
//! - [`expect`] checks a script's own expectations, and [`unobserved`] says which outputs a job never
//!   reads back.
//!
//! The readers trust nothing in a file. Each size is checked before it is allocated, and an error says
//! whether the file is bad or only uses something that is not supported, because only the first
//! fails a campaign.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

pub mod amber;
pub mod corpus;
pub mod declare;
pub mod expect;
pub mod files;
pub mod fossil;
mod input_error;
mod model;
pub mod picture;
pub mod reflect;
pub mod rules;
mod stages;
pub mod synth;
pub mod tools;
pub mod unobserved;
pub mod vkrunner;

pub use model::*;
pub use stages::passthrough;
