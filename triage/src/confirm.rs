//! Whether the variant behind an alarm is beyond reproach: valid, defined, and true to its original.

use std::collections::BTreeSet;

use spvfuzz_job::{Command, DeviceInfo, Job, Outputs, tools};
use spvfuzz_reference::{Change, InvocationId, Judgement, Options, Refusal, judge};

use crate::alarm::{Alarm, Halt};
use crate::case::Case;
use crate::loop_cap;
use crate::oracle::{Oracle, violates};

/// Of an image, this many wrong pixels are enough to interpret.
const MAX_PIXELS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Confirmed,
    /// It becomes a finding that does not fail the run.
    Unconfirmed(Doubt),
    /// The device is within its rights.
    Excused(Excuse),
    /// The variant is at fault, and so are we.
    EngineFault(Fault),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("it has not been examined")]
    NotExamined,
    #[error("it could not be validated: {0}")]
    NotValidated(tools::Error),
    #[error("the reference cannot run this shader")]
    NoJudgement,
    #[error("{0}")]
    Refused(Refusal),
    #[error("the reference cannot judge the variant for every way of forming subgroups")]
    Subgroups,
    #[error("it did not happen again in {0} runs")]
    NotReproduced(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excuse {
    #[error("the output is within what the variant's own arithmetic allows")]
    WithinRange,
    #[error("{0}")]
    LoopCap(loop_cap::Reached),
    #[error("it was only slow, and finished with more time")]
    OnlySlow,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the variant is invalid: {0}")]
    Invalid(tools::Error),
    #[error("the variant has {0}")]
    Undefined(Refusal),
    #[error("the variant {0}")]
    Changed(Change),
}

/// What can be said of an alarm without running anything on the device.
pub fn verdict(
    case: &Case,
    oracle: &Oracle,
    alarm: &Alarm,
    device: &DeviceInfo,
) -> Result<Verdict, Halt> {
    if let Err(error) = tools::validate(case.words()) {
        return match error.kind {
            tools::ErrorKind::Invalid => Ok(Verdict::EngineFault(Fault::Invalid(error))),
            tools::ErrorKind::Missing => Err(error.into()),
            _ => Ok(Verdict::Unconfirmed(Doubt::NotValidated(error))),
        };
    }
    if let Oracle::Baseline(_) = oracle {
        return Ok(Verdict::Unconfirmed(Doubt::NoJudgement));
    }
    let outputs = alarm.symptom.outputs();
    let mut each = (oracle.judgements().iter().enumerate())
        .map(|(input, expected)| interpret(&case.job, input, expected, outputs, device));
    Ok(each.find(|verdict| *verdict != Verdict::Confirmed).unwrap_or(Verdict::Confirmed))
}

/// Interprets the variant, and holds it against its original's judgement and the device's outputs.
fn interpret(
    job: &Job,
    input: usize,
    original: &Judgement,
    outputs: Option<&Outputs>,
    device: &DeviceInfo,
) -> Verdict {
    let pixels = outputs.and_then(|outputs| wrong_pixels(job, original, outputs));
    // A helper invocation that never ends is enough to hang a sound device.
    let options = Options { pixels, all_helpers: outputs.is_none(), ..Options::default() };
    let verdict = weigh(job, input, original, outputs, device, &options);
    if !matches!(verdict, Verdict::EngineFault(_) | Verdict::Excused(Excuse::WithinRange)) {
        return verdict;
    }
    // A step may use subgroups in a way that holds however they are formed, which the reference can
    // follow only for one way at a time.
    let options = Options { fixed_subgroups: true, ..options };
    match weigh(job, input, original, outputs, device, &options) {
        Verdict::Confirmed => Verdict::Unconfirmed(Doubt::Subgroups),
        other => other,
    }
}

fn weigh(
    job: &Job,
    input: usize,
    original: &Judgement,
    outputs: Option<&Outputs>,
    device: &DeviceInfo,
    options: &Options,
) -> Verdict {
    let variant = match judge(job, input, device, options) {
        Ok(variant) => variant,
        Err(why @ Refusal::Undefined(_)) => return Verdict::EngineFault(Fault::Undefined(why)),
        Err(why) => return Verdict::Unconfirmed(Doubt::Refused(why)),
    };
    let is_allowed = outputs.is_some_and(|outputs| !violates(&variant, outputs));
    match original.change_in(&variant) {
        Some(change @ Change::Conflict { .. }) => Verdict::EngineFault(Fault::Changed(change)),
        // Pixels that were not shaded are free in any case.
        Some(freed) if is_allowed && options.pixels.is_none() => {
            Verdict::EngineFault(Fault::Changed(freed))
        }
        _ if is_allowed => Verdict::Excused(Excuse::WithinRange),
        _ => match outputs.and(loop_cap::check(&variant, device).err()) {
            Some(reached) => Verdict::Excused(Excuse::LoopCap(reached)),
            None => Verdict::Confirmed,
        },
    }
}

/// Some of the pixels that came out wrong, if shading those alone tells all about them.
fn wrong_pixels(job: &Job, original: &Judgement, outputs: &Outputs) -> Option<BTreeSet<[u32; 2]>> {
    let mut runs = job
        .commands
        .iter()
        .filter(|each| matches!(each, Command::Draw { .. } | Command::Dispatch { .. }));
    let (Some(&Command::Draw { pipeline, .. }), None) = (runs.next(), runs.next()) else {
        return None;
    };
    if job.pipelines[pipeline].bindings.iter().any(|binding| binding.kind.is_writable()) {
        return None;
    }
    let wrong = original
        .outputs
        .iter()
        .zip(outputs)
        .flat_map(|(expected, actual)| expected.mismatches(actual));
    let pixel = |id| if let InvocationId::Fragment { x, y } = id { Some([x, y]) } else { None };
    wrong.take(MAX_PIXELS * 4).map(|mismatch| pixel(mismatch.writer?.id)).collect()
}
