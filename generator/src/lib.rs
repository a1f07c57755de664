//! Writes compute jobs and whole graphics pipelines from a seed, valid and defined by construction.
//!
//! Variants of existing shaders mostly vary control flow, and hold only the arithmetic that their
//! originals had. Generated programs reach the rest of a compiler: its algebraic rules, constant
//! folding, narrow types and buffer layouts.
//!
//! A seed first gives a swarm configuration: a policy, and the features and weights that this one
//! program uses. Programs then differ widely, and each is dense in what it tests. `flow` writes
//! statements, `pattern` writes small expression trees for them from the instructions in `table/`,
//! and `record` gives each input and output a place in a buffer and makes up the inputs.
//!
//! Other statements have a module each: `ranges`, `selects`, `induction` and `neighbours` aim at a
//! compiler's analyses, `matrices` uses cooperative matrices, `texels` and `sampling` use the `images`, and
//! `descriptors` indexes arrays of buffers and images.
//! `graphics` and `stages` write the shaders before a fragment shader, `attributes` feeds the first,
//! and `varyings` with `varying_access` joins each to the next. `attachments` has depth, stencil and blending.
//!
//! `weights` says how often each choice is made.
//!
//! The generator computes no result. Each operand has a domain in which its instruction is
//! defined, and a value is either made within that domain or forced into it. So it shares no
//! evaluation code with the reference interpreter, and one mistake cannot be in both.
//!
//! No branch guards a domain, and every loop has a counter. A program therefore ends and stays
//! defined on any path, including that of a helper invocation or of one that runs on after `OpKill`.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod attachments;
mod attributes;
mod descriptors;
mod domain;
mod fan;
mod flow;
mod graphics;
mod guard;
mod images;
mod induction;
mod leaf;
mod matrices;
mod memory;
mod neighbours;
mod pattern;
mod program;
mod ranges;
mod record;
mod rng;
mod sampling;
mod selects;
mod stages;
mod swarm;
mod table;
mod texels;
mod ty;
mod varying_access;
mod varyings;
mod weights;
mod writer;

pub use program::{donor, generate};
pub use swarm::Features;
