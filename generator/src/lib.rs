//! Writes compute and fragment jobs from a seed, valid and defined by construction.
//!
//! It computes no result. Each operand has a domain in which its instruction is defined, and a
//! value is either made within that domain or forced into it.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod dice;
mod domain;
mod fan;
mod flow;
mod guard;
mod leaf;
mod memory;
mod pattern;
mod program;
mod record;
mod style;
mod table;
mod ty;
mod writer;

pub use program::{donor, generate};
pub use style::Features;
