//! Drivers in worker processes, so that a crash or a hang costs one job and not the campaign.
//!
//! The parent never loads a driver. It starts its own program again, which calls [`serve`].

mod crash;
mod devices;
mod pool;
mod process;
mod protocol;
mod server;
mod supervisor;

pub use devices::{Description, DeviceChoice, DeviceError, find_device, list_devices};
pub(crate) use devices::{INSTALL_ADVICE, swiftshader_icd};
pub use process::Launcher;
pub use server::serve;
pub use supervisor::{Options, Worker};
