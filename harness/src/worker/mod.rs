//! Drivers in worker processes, so that a crash or a hang costs one job and not the campaign.
//!
//! The parent never loads a driver. It starts its own program again, which calls [`serve`].
//! Behind `--launcher` that program calls [`relay`], and supervises the worker where it runs.

mod crash;
mod devices;
mod launcher;
mod pool;
mod process;
mod protocol;
mod relay;
mod server;
mod stack;
mod supervisor;

pub use devices::{Description, DeviceChoice, DeviceError, find_device, list_devices};
pub(crate) use devices::{INSTALL_ADVICE, swiftshader_icd};
pub use launcher::Launcher;
pub use relay::relay;
pub use server::serve;
pub use supervisor::{Options, Worker};
