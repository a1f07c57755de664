//! The judge: a SPIR-V interpreter that says what a conforming device may output.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod draw;
mod executor;
mod image;
mod machine;
mod memory;
mod paged;
mod program;
mod run;
mod trace;
mod verdict;
mod world;

pub use executor::{NoSample, Reference};
pub use run::judge;
pub use verdict::{
    Allowed, Assumption, Change, Coverage, Expected, Field, Invocation, InvocationId, Judgement,
    Layouts, Mismatch, Options, Pin, Refusal, Seen, Span, Trace, TraceRequest,
};

pub mod ops;
pub mod value;
