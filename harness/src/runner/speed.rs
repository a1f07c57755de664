//! Measures how slow a target is, so that its time limits can grow to match.
//!
//! A build with assertions, coverage or a sanitizer, and a driver on a small board or under an
//! emulator, takes many times as long as usual over every shader. What is only slow there must not
//! become a hang. The measure is the CPU time that compiling one fixed shader takes.

use std::time::Duration;

use spvfuzz_job::amber;
use spvfuzz_process::Stop;

use super::health::DISPATCH_PROBE;
use crate::failure::Failure;
use crate::target::{Mode, Target, Test};

/// About what a release build of a GPU's driver takes over the shader on a desktop processor.
const USUAL_FOR_GPU: Duration = Duration::from_millis(10);
/// The same for a driver that compiles for the CPU, and for a command, which also has to start.
const USUAL_FOR_OTHERS: Duration = Duration::from_millis(150);
/// A real hang has to end in a time that a campaign can afford.
const MAX_SLOWDOWN: u32 = 50;
const BRANCHES: u32 = 64;

/// How many times as long as usual the target takes, and at least 1. A trivial job gets `timeout`.
pub(super) fn slowdown(
    target: &mut dyn Target,
    timeout: Duration,
    stop: &Stop,
) -> Result<u32, Failure> {
    let usual = if target.is_gpu_driver() { USUAL_FOR_GPU } else { USUAL_FOR_OTHERS };
    let mut time = |script: &str, timeout| {
        let job = amber::parse(script, "".as_ref());
        let job = job.map_err(|error| Failure::Internal(error.to_string()))?;
        let start = spvfuzz_process::thread_cpu_time();
        target.test(&Test { timeout, stop: stop.clone(), ..Test::new(&job, Mode::Compile) })?;
        Ok(spvfuzz_process::thread_cpu_time() - start + target.take_usage().driver_time)
    };
    // The first job also starts a worker.
    let used = time(DISPATCH_PROBE, timeout)
        .and_then(|_| time(&script(), timeout.max(USUAL_FOR_OTHERS * MAX_SLOWDOWN)));
    match used {
        Ok(used) => Ok((used.div_duration_f64(usual) as u32).clamp(1, MAX_SLOWDOWN)),
        Err(Failure::Interrupted) => Err(Failure::Interrupted),
        // A compiler that fails on these says nothing of its speed.
        Err(_) => Ok(1),
    }
}

/// The trivial dispatch, with a chain of branches on the buffer's value that no compiler can fold.
fn script() -> String {
    let branch = |index: u32| {
        format!(
            "%x{index} = OpLoad %uint %word
            %odd{index} = OpBitwiseAnd %uint %x{index} %seven
            %test{index} = OpINotEqual %bool %odd{index} %zero
            OpSelectionMerge %merge{index} DontFlatten
            OpBranchConditional %test{index} %then{index} %merge{index}
            %then{index} = OpLabel
            %square{index} = OpIMul %uint %x{index} %x{index}
            %next{index} = OpShiftRightLogical %uint %square{index} %odd{index}
            OpStore %word %next{index}
            OpBranch %merge{index}
            %merge{index} = OpLabel\n"
        )
    };
    DISPATCH_PROBE
        .replace("%void = OpTypeVoid\n", "%void = OpTypeVoid\n%bool = OpTypeBool\n")
        .replace("OpStore %word %seven\n", &String::from_iter((0..BRANCHES).map(branch)))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use spvfuzz_job::{DeviceInfo, Job};

    use super::*;
    use crate::failure::Phase;
    use crate::runner::Runner;
    use crate::setup::{Maker, Setup};
    use crate::target::{Output, Usage};

    const TIMEOUT: Duration = Duration::from_secs(10);

    /// Reckons its time without spending it: `usual` for a job with no shader, and for any other
    /// what is usual for the fixed shader.
    struct Slow {
        info: DeviceInfo,
        factor: u32,
        usual: Duration,
    }

    impl Target for Slow {
        fn info(&self) -> &DeviceInfo {
            &self.info
        }

        fn test(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
            let usual = if test.job.shaders.is_empty() { self.usual } else { USUAL_FOR_OTHERS };
            match usual * self.factor > test.timeout {
                true => Err(Failure::Hang { phase: Phase::Compile, frames: Vec::new() }),
                false => Ok(Output::Compiled),
            }
        }

        fn take_usage(&mut self) -> Usage {
            Usage { driver_time: USUAL_FOR_OTHERS * self.factor, ..Usage::default() }
        }
    }

    fn hangs(factor: u32, usual: Duration) -> bool {
        let make: Maker =
            Arc::new(move || Box::new(Slow { info: DeviceInfo::default(), factor, usual }));
        let mut runner = Runner::new([(Setup::default(), make)].into(), TIMEOUT);
        matches!(runner.execute(&Job::default(), 0), Err(Failure::Hang { .. }))
    }

    #[test]
    fn a_job_is_a_hang_on_a_slow_build_only_if_it_is_one_at_the_usual_speed() {
        for factor in [1, 8, 40] {
            assert!(!hangs(factor, TIMEOUT / 2), "{factor}");
            assert!(hangs(factor, TIMEOUT * 3), "{factor}");
        }
    }

    #[test]
    fn the_fixed_shader_is_valid() {
        let job = amber::parse(&script(), "".as_ref()).unwrap();
        spvfuzz_job::tools::validate(&job.shaders[0].words).unwrap();
        assert!(job.shaders[0].words.len() > 10 * BRANCHES as usize);
    }
}
