//! Finds a cause by experiment, and takes a known one out of a shader.

mod blame;
mod clear;
mod experiment;
mod retype;
mod rewrite;

pub use blame::{curing_switches, needed_passes};
pub use clear::clear;
pub use experiment::needs;
