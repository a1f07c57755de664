//! Runs and watches child processes: workers, compilers under test and the SPIR-V tools.
//!
//! Any of them may crash, hang, print without end or use up memory, and none of that may stop a
//! campaign. So each [`Child`] gets a process group of its own, which is killed as a whole, and its
//! output is read without blocking into a log of bounded size.
//!
//! A [`Watch`] decides when a child has hung. It counts CPU time, and time in which the child did not
//! even ask for a core. It does not count wall time, because a busy machine would then turn slow
//! tests into false findings. The figures come from `/proc`, which only `linux.rs` reads.
//!
//! [`run`] runs a command to its end. It runs no code of ours between `fork` and `exec`, so the
//! standard library can use `posix_spawn`, whose cost does not grow with our memory. A small shell
//! process kills the commands that are still running if this process dies.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod child;
mod linux;
mod orphans;
mod stop;
mod watch;

pub use child::{Child, Ended, run, thread_cpu_time};
pub use linux::cpu_time;
pub use stop::Stop;
pub use watch::{Breach, Limits, Watch};
