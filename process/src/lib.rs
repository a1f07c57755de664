//! The one supervisor of child processes: workers, compilers under test and the SPIR-V tools.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod child;
mod stop;
mod tree;
mod watch;

pub use child::{Child, Ended, run};
pub use stop::Stop;
pub use tree::cpu_time;
pub use watch::{Breach, Limits, Watch};
