//! Makes equivalent variants of a SPIR-V module, replays their logs and shrinks them.
//!
//! A variant is its original plus a log of steps, and each step is one transformation. A
//! transformation has three parts: plain data that can be written to the log, a precondition that
//! is safe to ask of any valid module, and an effect that cannot fail. Each kind has a file in
//! `kinds/`.
//!
//! Replay skips a step whose precondition no longer holds. Every subsequence of a log therefore
//! gives a valid module with the same meaning, and `shrink` can search among subsequences without
//! knowing anything about the kinds. To make that work, steps refer to code by names (`name`) that
//! say where it came from, and not by ids, which change when an earlier step is dropped.
//!
//! A step may leave facts (`facts`) for later steps, such as that a block is dead or that two
//! values are equal. Conditions that a compiler must not see through read a uniform buffer that
//! the variant adds (`opaque`), so a variant holds for all of its original's inputs.
//!
//! The fuzzer (`fuzzer`) draws a subset of the kinds and their weights for each variant, so that
//! rare combinations come up. It takes back steps that would make the variant too large or too
//! slow (`budget`), or unsafe for an invocation that runs on after `OpKill` (`kill`).
//!
//! The engine never evaluates a shader and shares no code with the reference interpreter. One
//! mistake cannot be in both, so the reference can check that a variant kept its meaning.
//!
//! Internal to `spvfuzz-diff`, which re-exports the stable part.

mod budget;
mod defined;
mod edit;
mod error;
mod facts;
mod flow;
mod fuzzer;
mod invocation;
mod kill;
mod kinds;
mod log;
mod name;
mod opaque;
mod picker;
mod reach;
mod setting;
mod shader;
mod shrink;
mod sink;
mod slice;
#[cfg(test)]
mod testing;
mod transformation;
mod uniforms;
mod view;

pub use error::Error;
pub use fuzzer::FuzzOptions;
pub use log::{Log, Step};
pub use opaque::OpaqueBuffer;
pub use reach::Reach;
pub use shader::{Shader, Variant};
pub use shrink::Interest;
pub use transformation::{Kind, kinds};
