//! The memory that invocations share, and the rules for sharing it.

mod agent;
mod atomic;
mod buffer;
mod contention;
mod counters;
mod handover;
mod race;
mod restrict;
mod robust;
mod unsettled;

pub use agent::Agent;
pub use buffer::{Buffer, allowed};
pub use contention::Contention;
pub use counters::{Counters, Survey, Trial};
pub use handover::{Handovers, Semantics};
pub use race::{Class, Classes, Order, Races};
pub use restrict::Restrictions;
pub use robust::Robustness;
pub use unsettled::Unsettled;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// A buffer or image of the job, in bytes. After the last comes workgroup memory with a layout.
    Buffer(usize),
    /// The running workgroup's memory, in scalars.
    Workgroup,
}

/// One more than an invocation's index among all those of the job. Zero is nobody.
pub type Actor = u32;
