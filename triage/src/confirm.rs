//! Checks that the variant behind an alarm is valid, is defined, and means what its original does.

use std::collections::BTreeSet;

use spvfuzz_harness::runner::{Alarm, Case, Halt, Layout, LoopCap, Oracle, Symptom, violates};
use spvfuzz_job::{Command, DeviceInfo, Job, Outputs, tools};
use spvfuzz_reference::{
    Assumption, Change, InvocationId, Judgement, Options, Pin, Refusal, Span, assumption_behind,
    judge,
};

/// Of an image, this many wrong pixels are enough to interpret.
const MAX_PIXELS: usize = 64;
/// One lane of a slow GPU runs this many steps well within any watchdog's time.
const BRIEF_RUN: u64 = 2_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Confirmed,
    /// It becomes a finding that does not fail the run.
    Unconfirmed(Doubt),
    /// The device is within its rights.
    Excused(Excuse),
    /// The variant is at fault, which is a bug in our engine.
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
    #[error("the reference assumes, though Vulkan does not promise it, that {0}")]
    Assumes(Assumption),
    #[error("the shader is long enough for a GPU's watchdog to have ended it")]
    Watchdog,
    #[error("the original, which passed before, now fails alike, so the device may need a reset")]
    DeviceUnwell,
    #[error("the reference cannot judge what --via made, so it cannot tell who is at fault")]
    UnknownCulprit,
    #[error("{0}")]
    Emulated(String),
    #[error("the baseline build does not pass it either")]
    FailsOnBaseline,
    #[error("it does not happen when the job is read back from repro.amber")]
    NotFromScript,
    #[error("it did not happen again in {0} runs")]
    NotReproduced(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excuse {
    #[error("the output is within what the variant's own arithmetic allows")]
    WithinRange,
    #[error("{0}")]
    LoopCap(LoopCap),
    #[error(
        "the output is right for some layout of subgroups, and no run reported one that it is wrong for"
    )]
    SubgroupLayout,
    #[error("it passes alone, so another job had hung the device or lost it")]
    Bystander,
    #[error("it was only slow, and finished with more time")]
    OnlySlow,
    #[error("the baseline build fails in the same way in some runs")]
    Old,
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
    match alarm.layout {
        Layout::AsJudged => {}
        Layout::Other(_) => return Ok(Verdict::Unconfirmed(Doubt::Subgroups)),
        Layout::Unproven => return Ok(Verdict::Excused(Excuse::SubgroupLayout)),
    }
    let mut each = (oracle.judgements().iter().enumerate())
        .map(|(input, expected)| interpret(&case.job, input, expected, &alarm.symptom, device));
    Ok(each.find(|verdict| *verdict != Verdict::Confirmed).unwrap_or(Verdict::Confirmed))
}

/// Interprets the variant, and holds it against its original's judgement and the device's outputs.
fn interpret(
    job: &Job,
    input: usize,
    original: &Judgement,
    symptom: &Symptom,
    device: &DeviceInfo,
) -> Verdict {
    let outputs = symptom.outputs();
    let options = Options {
        pixels: outputs.and_then(|outputs| wrong_pixels(job, original, outputs)),
        // A run that gave no outputs reported no layout.
        any_subgroup_layout: outputs.is_none() && !original.layouts.is_empty(),
        layouts: outputs.map(|_| original.layouts.clone()).unwrap_or_default(),
        ..Options::default()
    };
    let verdict = weigh(job, input, original, symptom, device, &options);
    if !matches!(
        verdict,
        Verdict::EngineFault(_)
            | Verdict::Excused(Excuse::WithinRange)
            | Verdict::Unconfirmed(Doubt::Refused(_))
    ) {
        return verdict;
    }
    // A step may use subgroups in a way that holds however they are formed, which the reference can
    // follow only for one way at a time.
    let options = Options { fixed_subgroups: true, ..options };
    match weigh(job, input, original, symptom, device, &options) {
        Verdict::Confirmed => Verdict::Unconfirmed(Doubt::Subgroups),
        other => other,
    }
}

fn weigh(
    job: &Job,
    input: usize,
    original: &Judgement,
    symptom: &Symptom,
    device: &DeviceInfo,
    options: &Options,
) -> Verdict {
    let variant = match judge(job, input, device, options) {
        Ok(variant) => variant,
        Err(why @ Refusal::Undefined(_)) => return Verdict::EngineFault(Fault::Undefined(why)),
        Err(why) => return Verdict::Unconfirmed(Doubt::Refused(why)),
    };
    let outputs = symptom.outputs();
    let is_allowed = outputs.is_some_and(|outputs| !violates(&variant, outputs));
    match original.change_in(&variant) {
        Some(change @ Change::Conflict { .. }) => {
            return Verdict::EngineFault(Fault::Changed(change));
        }
        // Pixels that were not shaded are free in any case, so only the wrong ones tell.
        Some(freed) if outputs.is_some_and(|own| is_allowed && frees(original, &variant, own)) => {
            return Verdict::EngineFault(Fault::Changed(freed));
        }
        _ if is_allowed => return Verdict::Excused(Excuse::WithinRange),
        _ => {}
    }
    if let Some(reached) = outputs.and(LoopCap::reached(&variant, device)) {
        return Verdict::Excused(Excuse::LoopCap(reached));
    }
    let judgement = if outputs.is_some() { original } else { &variant };
    let doubt = match symptom {
        Symptom::Hang { by_watchdog: true, .. } if variant.steps > BRIEF_RUN => {
            Some(Doubt::Watchdog)
        }
        _ => assumption_behind(job, input, device, options, judgement, outputs).map(Doubt::Assumes),
    };
    doubt.map_or(Verdict::Confirmed, Verdict::Unconfirmed)
}

/// Whether the variant leaves the first wrong value wholly free.
fn frees(original: &Judgement, variant: &Judgement, outputs: &Outputs) -> bool {
    let mut each = original.outputs.iter().zip(outputs).zip(&variant.outputs);
    let first =
        each.find_map(|((expected, actual), own)| Some((expected.mismatches(actual).next()?, own)));
    first.is_some_and(|(wrong, own)| {
        let holds = |span: &Span| (span.offset..span.offset + span.len).contains(&wrong.offset);
        own.spans().into_iter().find(holds).is_some_and(|span| span.pin == Pin::Free)
    })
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
