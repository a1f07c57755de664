//! Real drivers for the tests of every crate, in the test's own process.
//!
//! A crash of the driver ends the test binary, so what may crash or hang belongs in a worker.

use std::path::PathBuf;
use std::time::Duration;

use crate::failure::Failure;
use crate::vulkan::{self, Device, INSTALL_ADVICE, Instance, Work, validation_is_requested};

const FENCE_TIMEOUT: Duration = Duration::from_secs(120);

/// lavapipe, under the validation layer if `SPVFUZZ_VALIDATE=1`. Panics if it is missing.
pub fn lavapipe() -> Device {
    open_lavapipe(validation_is_requested())
}

/// lavapipe under the validation layer, whose messages fail the job. Panics if either is missing.
pub fn validated_lavapipe() -> Device {
    open_lavapipe(true)
}

/// SwiftShader. Panics if it is missing.
pub fn swiftshader() -> Device {
    // The loader takes its drivers from the environment, which a test cannot safely change.
    let library = swiftshader_icd().with_file_name("libvk_swiftshader.so");
    let device = Instance::of_library(&library).and_then(|instance| open(instance, "SwiftShader"));
    device.unwrap_or_else(|failure| panic!("cannot open {}: {failure}", library.display()))
}

/// SwiftShader's manifest, for `--device`. Panics if it is missing.
pub fn swiftshader_icd() -> PathBuf {
    let advice = "SwiftShader is missing. It comes with Chromium: `apt install chromium-common`";
    vulkan::swiftshader_icd().unwrap_or_else(|| panic!("{advice}"))
}

fn open_lavapipe(validation: bool) -> Device {
    let device = Instance::new(validation).and_then(|instance| open(instance, "llvmpipe"));
    device.unwrap_or_else(|failure| panic!("cannot open lavapipe: {failure}"))
}

fn open(instance: Instance, name: &str) -> Result<Device, Failure> {
    let index = instance.devices()?.iter().position(|device| device.name.contains(name));
    let missing = || Failure::Internal(format!("no device is called {name}. {INSTALL_ADVICE}"));
    let mut device = Device::open(
        instance,
        index.ok_or_else(missing)?,
        Work::Run { timeout: Some(FENCE_TIMEOUT) },
    )?;
    device.probe_loop_cap()?;
    Ok(device)
}
