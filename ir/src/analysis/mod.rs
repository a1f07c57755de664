//! Analyses. Those that cost more than a look-up are cached until an edit outdates them.

mod blocks;
mod calls;
mod cfg;
mod dominators;
mod effects;
mod memory;
mod uses;

pub use calls::CallGraph;
pub use cfg::{Cfg, Construct, ConstructKind};
pub use effects::{Access, Effect, Location};
pub use uses::Use;
