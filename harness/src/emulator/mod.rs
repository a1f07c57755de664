//! What the host has to know about a device whose work runs on the emulator in `emulator/`.
//!
//! The emulator is a library that a launcher preloads into the worker, so the worker itself is the
//! same for every device. The library prints labelled lines, and they arrive in the worker's log
//! together with the reply. This module reads them, so that a limit or a mistake of the emulator is
//! never taken for a bug in the driver.

pub(crate) mod trace;

use spvfuzz_job::{DescriptorKind, DeviceInfo, Job};

use crate::failure::{Failure, Phase};
use crate::target::{Mode, Output, Test};

/// Ends the driver's name and version, so that every report says where the shader ran.
pub(crate) const DRIVER_SUFFIX: &str = ", run on an emulator";

/// The file of a finding that has the compiler's IR and machine code.
pub const LISTING_FILE: &str = "machine-code.txt";

const PREFIX: &str = "spvfuzz-emulator: ";
const MAX_NAMED_FORMS: usize = 4;

fn lines_labelled<'a>(log: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    // The driver may have left a line unfinished, so the prefix need not be at the start.
    let said = log.lines().filter_map(|line| Some(line.split_once(PREFIX)?.1));
    said.filter_map(move |line| line.strip_prefix(label)?.strip_prefix(": "))
}

/// Whether the log of opening a device shows that it is emulated.
pub(crate) fn is_active(log: &str) -> bool {
    lines_labelled(log, "active").next().is_some()
}

pub fn is_emulated(device: &DeviceInfo) -> bool {
    device.driver.ends_with(DRIVER_SUFFIX)
}

/// Why a job can only be compiled, if that is plain before it runs.
pub(crate) fn only_compiles(job: &Job) -> Option<&'static str> {
    use DescriptorKind::{Storage, StorageDynamic, Uniform, UniformDynamic};
    let mut bindings = job.pipelines.iter().flat_map(|pipeline| &pipeline.bindings);
    if job.pipelines.iter().any(|pipeline| pipeline.graphics.is_some()) {
        Some("the emulator does not run draws")
    } else if bindings
        .all(|own| matches!(own.kind, Uniform | Storage | UniformDynamic | StorageDynamic))
    {
        None
    } else {
        Some("the emulator does not run images or texel buffers")
    }
}

/// What a test's result means, given what the emulator printed during it.
pub(crate) fn interpret(
    result: Result<Output, Failure>,
    log: &str,
    test: &Test<'_>,
) -> Result<Output, Failure> {
    let not_run = |why: String| Err(Failure::Unsupported(why));
    match result {
        // The emulator is far slower than a GPU, and it runs in the driver's process.
        Err(Failure::Hang { phase: Phase::Run, .. }) => {
            return not_run("the emulator did not finish in time".to_owned());
        }
        Err(Failure::Crash { phase: Phase::Run, cause, .. }) => {
            return not_run(format!("the worker died while the emulator ran ({cause})"));
        }
        Ok(_) if test.mode != Mode::Compile => {}
        other => return other,
    }
    let mut forms = Vec::from_iter(lines_labelled(log, "unverified"));
    forms.sort_unstable();
    forms.dedup();
    if let Some(why) = only_compiles(test.job) {
        not_run(why.to_owned())
    } else if let Some(what) = lines_labelled(log, "not run").next() {
        not_run(format!("the emulator stopped at {what}"))
    } else if !forms.is_empty() && !test.allows_unverified {
        let named = forms[..forms.len().min(MAX_NAMED_FORMS)].join("`, `");
        let more = if forms.len() > MAX_NAMED_FORMS { " and others" } else { "" };
        not_run(format!("the emulator is not known to give right results for `{named}`{more}"))
    } else if let Some(fault) = lines_labelled(log, "fault").next() {
        Err(Failure::InvalidOutput(format!("the machine code has {fault}")))
    } else {
        result
    }
}

/// What the driver itself printed.
pub(crate) fn without_own_lines(log: &str) -> String {
    log.split_inclusive('\n').filter(|line| !line.starts_with(PREFIX)).collect()
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::{Binding, Pipeline};

    use super::*;

    fn outcome(result: Result<Output, Failure>, said: &[&str], test: &Test<'_>) -> String {
        let log: String = said.iter().map(|line| format!("{PREFIX}{line}\n")).collect();
        match interpret(result, &log, test) {
            Ok(_) => "ran".to_owned(),
            Err(Failure::Unsupported(why)) => format!("not run: {why}"),
            Err(failure) => failure.to_string(),
        }
    }

    fn values() -> Result<Output, Failure> {
        Ok(Output::Values(Vec::new()))
    }

    #[test]
    fn outputs_count_only_if_the_emulator_ran_everything() {
        let job = Job::default();
        let (test, said) = (Test::new(&job, Mode::Run), ["fault: a hazard", "not run: a draw"]);
        assert_eq!(outcome(values(), &[], &test), "ran");
        assert_eq!(outcome(values(), &said, &test), "not run: the emulator stopped at a draw");
        assert_eq!(
            outcome(values(), &said[..1], &test),
            "invalid output: the machine code has a hazard"
        );
        assert_eq!(outcome(Ok(Output::Compiled), &said, &Test::new(&job, Mode::Compile)), "ran");
    }

    #[test]
    fn an_unverified_form_is_named_unless_the_test_allows_it() {
        let job = Job::default();
        let (test, said) =
            (Test::new(&job, Mode::Run), ["unverified: v_dot4_u32_u8 inline-opsel"; 2]);
        assert!(outcome(values(), &said, &test).ends_with("for `v_dot4_u32_u8 inline-opsel`"));
        assert_eq!(outcome(values(), &said, &Test { allows_unverified: true, ..test }), "ran");
    }

    #[test]
    fn only_a_failure_in_compiling_is_the_drivers() {
        let job = Job::default();
        for (phase, is_excused) in [(Phase::Run, true), (Phase::Compile, false)] {
            let (cause, log) = ("SIGSEGV".to_owned(), String::new());
            let crash = Failure::Crash { phase, cause, log, frames: Vec::new() };
            for failure in [crash, Failure::Hang { phase, frames: Vec::new() }] {
                let said = outcome(Err(failure), &[], &Test::new(&job, Mode::Run));
                assert_eq!(said.starts_with("not run"), is_excused, "{said}");
            }
        }
    }

    #[test]
    fn a_job_with_an_image_is_only_compiled() {
        for (kind, runs) in [(DescriptorKind::Storage, true), (DescriptorKind::StorageImage, false)]
        {
            let bindings = vec![Binding { set: 0, binding: 0, kind, descriptors: Vec::new() }];
            let job = Job {
                pipelines: vec![Pipeline { bindings, ..Pipeline::default() }],
                ..Job::default()
            };
            assert_eq!(outcome(values(), &[], &Test::new(&job, Mode::Run)) == "ran", runs);
        }
    }
}
