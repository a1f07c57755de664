//! Real drivers as targets, in the test's own process.
//!
//! A crash of the driver ends the test binary, so what may crash or hang belongs in a worker.

use spvfuzz_job::DeviceInfo;
pub use spvfuzz_worker::testing::swiftshader_icd;
use spvfuzz_worker::{Device, Failure, testing};

use crate::target::{Mode, Output, Target, Test};

struct InProcess(Device);

impl Target for InProcess {
    fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    fn test(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
        let outputs = self.0.execute(test.job, test.mode, || {})?;
        Ok(if test.mode == Mode::Compile { Output::Compiled } else { Output::Values(outputs) })
    }
}

/// See [`testing::lavapipe`].
pub fn lavapipe() -> impl Target + use<> {
    InProcess(testing::lavapipe())
}

/// See [`testing::validated_lavapipe`].
pub fn validated_lavapipe() -> impl Target + use<> {
    InProcess(testing::validated_lavapipe())
}

/// See [`testing::swiftshader`].
pub fn swiftshader() -> impl Target + use<> {
    InProcess(testing::swiftshader())
}
