//! The reference as a target, for testing a `--via` compiler with no driver behind it.

use spvfuzz_job::DeviceInfo;
use spvfuzz_reference::{Options, Reference, judge};

use crate::failure::Failure;
use crate::target::{Mode, Output, Target, Test};

impl Target for Reference {
    fn info(&self) -> &DeviceInfo {
        Self::info(self)
    }

    fn test(&mut self, &Test { job, mode, .. }: &Test<'_>) -> Result<Output, Failure> {
        let options = Options { fixed_subgroups: true, ..Options::default() };
        let bounds = |input| judge(job, input, Self::info(self), &options);
        let output = match mode {
            Mode::Compile => Ok(Output::Compiled),
            Mode::Run => Self::run(self, job).map(Output::Values).map_err(|why| why.to_string()),
            Mode::Bound => ((0..job.input_count()).map(bounds).collect::<Result<_, _>>())
                .map(Output::Bounds)
                .map_err(|why| why.to_string()),
        };
        output.map_err(Failure::Unsupported)
    }
}
