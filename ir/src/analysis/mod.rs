//! Analyses. Those that cost more than a look-up are cached until an edit outdates them.

mod blocks;
mod calls;
mod cfg;
mod dominators;
mod effects;
mod indexing;
mod memory;
mod uniformity;
mod uses;

pub use calls::CallGraph;
pub use cfg::{Cfg, Construct, ConstructKind};
pub use effects::{Access, Effect, Location, is_atomic};
pub(crate) use uniformity::Uniformity;
pub use uses::Use;
