//! The memory that invocations share, and the rules for sharing it.

mod agent;
mod atomic;
mod buffer;
mod contention;
mod handover;
mod race;
mod robust;

pub use agent::Agent;
pub use buffer::{Buffer, allowed};
pub use contention::Contention;
pub use handover::{Handovers, Semantics};
pub use race::{Class, Classes, Order, Races};
pub use robust::Robustness;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// A buffer or image of the job, in bytes. After the last comes workgroup memory with a layout.
    Buffer(usize),
    /// The running workgroup's memory, in scalars.
    Workgroup,
}

/// One more than an invocation's index among all those of the job. Zero is nobody.
pub type Actor = u32;
