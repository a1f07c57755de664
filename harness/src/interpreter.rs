//! The reference as a target, for testing a `--via` compiler with no driver behind it.

use spvfuzz_job::DeviceInfo;
use spvfuzz_reference::Reference;

use crate::failure::Failure;
use crate::refinement::bounds;
use crate::target::{Mode, Output, Target, Test};

impl Target for Reference {
    fn info(&self) -> &DeviceInfo {
        Self::info(self)
    }

    fn gives_bounds(&self) -> bool {
        true
    }

    fn test(&mut self, &Test { job, mode, .. }: &Test<'_>) -> Result<Output, Failure> {
        let output = match mode {
            Mode::Compile => Ok(Output::Compiled),
            Mode::Run => Self::run(self, job).map(Output::Values).map_err(|why| why.to_string()),
            Mode::Bound => {
                bounds(job, Self::info(self)).map(Output::Bounds).map_err(|why| why.to_string())
            }
        };
        output.map_err(Failure::Unsupported)
    }
}
