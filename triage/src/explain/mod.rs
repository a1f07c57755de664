//! Finds the cause of a failure by experiment, and works around the causes that are already filed.

mod blame;
mod bounds;
mod experiment;
mod rewrite;
mod stages;
mod workaround;

pub use blame::{Guilt, curing_switches, guilty_passes, needed_passes};
pub use experiment::trigger;
pub use workaround::work_around;
