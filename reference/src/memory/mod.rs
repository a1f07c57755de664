//! The memory that invocations share, and the rules for sharing it.

mod agent;
mod atomic;
mod buffer;
mod contention;
mod race;

pub use agent::Agent;
pub use buffer::{Buffer, allowed};
pub use contention::Contention;
pub use race::{Class, Classes, Order, Races};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// A buffer or image of the job, in bytes.
    Buffer(usize),
    /// The running workgroup's memory, in scalars.
    Workgroup,
}

/// One more than an invocation's index among all those of the job. Zero is nobody.
pub type Actor = u32;
