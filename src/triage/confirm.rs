//! Whether the variant behind an alarm is beyond reproach: valid, defined, and true to its original.

use std::collections::BTreeSet;

use spvfuzz_job::tools;
use spvfuzz_job::{Command, Job};
use spvfuzz_job::{DeviceInfo, Outputs};
use spvfuzz_reference::{InvocationId, Judgement, Options, Refusal, judge};

use crate::rig::{Alarm, Case, Halt, Oracle, Symptom, violates};

/// Of an image, this many wrong pixels are enough to interpret.
const MAX_PIXELS: usize = 64;

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    Proven,
    /// The reference cannot vouch for it, for this reason.
    Unproven(String),
    Excused,
    EngineFault(String),
}

pub fn standing(
    case: &Case,
    oracle: &Oracle,
    alarm: &Alarm,
    device: &DeviceInfo,
) -> Result<Standing, Halt> {
    match tools::validate(case.words()) {
        Ok(()) => {}
        Err(error) if error.kind == tools::ErrorKind::Invalid => {
            return Ok(Standing::EngineFault(format!("the variant is invalid: {error}")));
        }
        Err(error) if error.kind == tools::ErrorKind::Missing => return Err(error.into()),
        Err(error) => return Ok(Standing::Unproven(format!("it could not be validated: {error}"))),
    }
    let judgements = match oracle {
        Oracle::CompileOnly => return Ok(Standing::Proven),
        Oracle::Baseline(_) => {
            return Ok(Standing::Unproven("the reference cannot run this shader".to_owned()));
        }
        Oracle::Judged(judgements) => judgements,
    };
    let outputs =
        if let Symptom::Mismatch { outputs, .. } = &alarm.symptom { Some(outputs) } else { None };
    let mut each = judgements
        .iter()
        .enumerate()
        .map(|(input, expected)| interpret(&case.job, input, expected, outputs, device));
    Ok(each.find(|standing| *standing != Standing::Proven).unwrap_or(Standing::Proven))
}

/// Interprets the variant, and holds it against its original's judgement and the device's outputs.
fn interpret(
    job: &Job,
    input: usize,
    original: &Judgement,
    outputs: Option<&Outputs>,
    device: &DeviceInfo,
) -> Standing {
    let pixels = outputs.and_then(|outputs| wrong_pixels(job, original, outputs));
    // A helper invocation that never ends is enough to hang a sound device.
    let options = Options { pixels, all_helpers: outputs.is_none(), ..Options::default() };
    let standing = weigh(job, input, original, outputs, device, &options);
    if !matches!(standing, Standing::EngineFault(_) | Standing::Excused) {
        return standing;
    }
    // A step may use subgroups in a way that holds however they are formed, which the reference can
    // follow only for one way at a time.
    let options = Options { fixed_subgroups: true, ..options };
    match weigh(job, input, original, outputs, device, &options) {
        Standing::Proven => Standing::Unproven(
            "the reference cannot judge the variant for every way of forming subgroups".to_owned(),
        ),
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
) -> Standing {
    let is_whole = options.pixels.is_none();
    let variant = match judge(job, input, device, options) {
        Ok(variant) => variant,
        Err(refusal @ Refusal::Undefined(_)) => {
            return Standing::EngineFault(format!("the variant has {refusal}"));
        }
        Err(refusal) => return Standing::Unproven(refusal.to_string()),
    };
    let pairs = || original.outputs.iter().zip(&variant.outputs);
    if let Some(offset) = pairs().find_map(|(original, variant)| original.conflicts_with(variant)) {
        return Standing::EngineFault(format!(
            "the variant means something else, at byte {offset} of an output"
        ));
    }
    let Some(outputs) = outputs else { return Standing::Proven };
    if !violates(&variant, outputs) {
        let freed = pairs()
            .find_map(|(original, variant)| original.pinned_but_free_in(variant))
            .filter(|_| is_whole);
        return freed.map_or(Standing::Excused, |offset| {
            Standing::EngineFault(format!(
                "the variant leaves byte {offset} of an output undefined"
            ))
        });
    }
    // Some drivers cut long loops short by design.
    if device.loop_cap.is_some_and(|cap| variant.loop_work >= cap) {
        Standing::Excused
    } else {
        Standing::Proven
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
