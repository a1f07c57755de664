//! The host's side of a Vulkan device: it finds the device, starts workers and replaces them.
//!
//! The host never loads a driver, so a crash or a hang costs one job and not the campaign. It starts
//! its own program again, which calls [`serve`], or [`relay`] behind `--launcher`.

mod devices;
mod launcher;
mod pool;
mod supervisor;
mod symbols;

pub use devices::{DeviceChoice, DeviceError, find_device, list_devices};
pub use launcher::Launcher;
pub use spvfuzz_worker::{Description, relay, serve};
pub use supervisor::{Options, Worker};
