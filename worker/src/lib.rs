//! The process that runs jobs on a Vulkan driver, and the protocol by which the host talks to it.
//!
//! A driver under test crashes, hangs and leaks, so the host never loads one. It starts a worker,
//! which calls [`serve`], and talks to it through a [`Process`]. The worker keeps one [`Device`]
//! open, because opening one costs more than most jobs do. It takes requests from a socket and ends
//! when the socket closes, so it never outlives the host. If the driver crashes, a signal handler
//! prints the stack, and the supervising process reads that into addresses, which the host names.
//!
//! Behind `--launcher` the worker may be on another machine, where the host cannot see its CPU
//! time, its libraries or how it died. There the program calls [`relay`], which forks the worker,
//! supervises it with the same [`Process`], and passes messages on. Every crash therefore arrives as
//! a message, and a link that drops is never mistaken for a crash.
//!
//! Nothing here judges a result. The crate uses neither the reference, the engine nor the generator,
//! so the program `spvfuzz-worker`, which holds only this crate, is small. The calls that only Linux
//! has are in `linux.rs`.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod crash;
pub mod failure;
mod frame;
mod linux;
mod process;
pub mod protocol;
mod relay;
mod server;
pub mod stack;
#[doc(hidden)]
pub mod testing;
mod vulkan;

pub use failure::{Failure, Phase};
pub use frame::Frame;
pub use process::{Process, start_limits};
pub use relay::relay;
pub use server::serve;
pub use vulkan::{Description, Device, INSTALL_ADVICE, Mode, loop_cap, swiftshader_icd};
pub use vulkan::{LISTING_HEADING, LISTING_VARIABLE};
