//! The reference: a SPIR-V interpreter that says what a conforming Vulkan device may output.
//!
//! Comparing two drivers shows that they differ, but not that either is wrong, because Vulkan leaves
//! much open: float precision, the order of invocations, the values of unwritten memory. So
//! [`judge`] computes every result that the specifications allow, and a device is blamed only for a
//! result outside them. A job whose behaviour may be undefined is refused with the reason.
//!
//! # How it works
//!
//! - **Values are sets** ([`value`]). A scalar is exact, a range or unknown. A float also carries a
//!   summary of the expression that made it, which bounds the error of any regrouping. An address
//!   is a buffer and an offset, since a device may place a buffer anywhere. [`ops`] has the
//!   arithmetic on these sets.
//! - **Blocks are decoded when they first run** (`program`), so dead code costs nothing and cannot
//!   get a job refused.
//! - **A workgroup or a quad runs in lockstep** (`machine`). At a branch on an unknown value an
//!   invocation follows both sides, and its values are joined where they meet.
//! - **Every access to shared memory is checked** (`memory`) for bounds and races. One run has one
//!   order of invocations, so a command with atomics runs again (`run`) with the values that other
//!   orders could give, until a run learns nothing new.
//! - **Fixed-function hardware is bounded too** (`image`, `draw`), with the errors that Vulkan
//!   allows in filtering, rasterization and format conversion.
//! - **The answer is a [`Judgement`]** (`verdict`), which says what each byte of each output may be.
//!
//! A few rules are [`Assumption`]s that Vulkan does not promise, because common shaders would have
//! little to compare without them. [`assumption_behind`] says whether a failure depends on one.
//!
//! The engine and the generator share no evaluation code with this crate, so that one mistake cannot
//! be in both a shader and its expected result. `docs/reference.md` and `docs/floats.md` list the
//! rules.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod draw;
mod executor;
mod image;
mod machine;
mod memory;
mod paged;
mod program;
mod regrouping;
mod run;
mod trace;
mod verdict;
mod world;

pub use executor::{NoSample, Reference};
pub use regrouping::forbid_regrouping;
pub use run::judge;
pub use verdict::{
    Allowed, Assumption, Change, Coverage, Expected, Field, Invocation, InvocationId, Judgement,
    Layouts, Mismatch, Options, Pin, Refusal, Seen, Span, Trace, TraceRequest, assumption_behind,
};

pub mod ops;
pub mod value;
