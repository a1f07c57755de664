//! Puts what an inquiry found into words.

use spvfuzz_ir::Module;
use spvfuzz_job::Outputs;
use spvfuzz_job::tools;
use spvfuzz_job::{Buffer, Job};
use spvfuzz_reference::{Options, judge};

use super::{Failing, Inquiry, Kind};
use crate::report::{
    Agreement, DeviceRecord, Evidence, FORMAT, Finding, Origin, Sizes, Witness, WrongValue,
};
use crate::rig::{Alarm, Case, Culprit, Halt, Manner, Oracle, Outcome, Rig, Symptom, differences};

/// How many wrong values a finding lists.
const MAX_WRONG_VALUES: usize = 8;

/// The finding's id and origin are left for the campaign to fill in.
pub fn describe(inquiry: Inquiry, rig: &mut Rig<'_>) -> Result<(Finding, Evidence), Halt> {
    let signature = inquiry.signature();
    let Inquiry {
        original,
        oracle,
        probe,
        doubt,
        reproduced,
        first_steps,
        shrink_runs,
        variant,
        alarm,
        reduced,
        reduce_runs,
    } = inquiry;
    let varied = original.with_variant(&variant);
    let shrunk = Witness::new(varied.clone(), oracle.clone(), &alarm);
    let location = reduced
        .as_ref()
        .and_then(|stage| stage.first_wrong()?.location(stage.failing.case.words()));
    let Failing { case, oracle, alarm } =
        reduced.map_or_else(|| Failing { case: varied.clone(), oracle, alarm }, |it| it.failing);
    let via = rig.setup.via.clone().filter(|_| probe.uses_via(rig));
    let (wrong_count, wrong) = match &alarm.symptom {
        Symptom::Mismatch { outputs, .. } => wrong_values(&case.job, &oracle, outputs),
        _ => (0, Vec::new()),
    };
    let (log, frames) = match &alarm.symptom {
        Symptom::Crash { log, frames, .. } => (log.clone(), frames.clone()),
        _ => Default::default(),
    };
    let size =
        |case: &Case| Module::from_words(case.words()).map_or(0, |module| module.inst_bound());
    let finding = Finding {
        format: FORMAT,
        id: String::new(),
        kind: Kind::of(&alarm.symptom),
        confirmed: doubt.is_none(),
        doubt,
        signature,
        symptom: alarm.symptom.to_string(),
        culprit: if via.is_some() {
            blame(&case, &oracle, &alarm, probe.device(), rig)?
        } else {
            Culprit::Device
        },
        compile_only: probe.is_about_compiling() || matches!(oracle, Oracle::CompileOnly),
        origin: Origin::default(),
        shader: case.job.shaders[case.shader].name.clone(),
        device: DeviceRecord::from(rig.info(probe.device())),
        devices: agreements(&case, probe.device(), via.is_some(), rig)?,
        via,
        tools: tools::versions(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        timeout_seconds: rig.setup.timeout.as_secs_f64(),
        reproduced,
        steps: variant.log().steps().len(),
        steps_before_shrinking: first_steps,
        shrink_runs,
        reduce_runs,
        kinds: variant.log().steps().iter().map(|step| step.kind().name().to_owned()).collect(),
        instructions: Sizes {
            original: size(&original),
            variant: size(&varied),
            reduced: size(&case),
        },
        wrong_count,
        wrong,
        location,
        log,
        frames,
    };
    let reduced = Witness::new(case, oracle, &alarm);
    Ok((finding, Evidence { original, variant, shrunk, reduced }))
}

/// How many values are wrong, and the first few.
fn wrong_values(job: &Job, oracle: &Oracle, outputs: &Outputs) -> (usize, Vec<WrongValue>) {
    let (mut count, mut listed) = (0, Vec::new());
    for (index, (seen, actual)) in job.observations().into_iter().zip(outputs).enumerate() {
        let buffer = &job.buffers[seen.buffer];
        let mut add = |offset, describe: &dyn Fn() -> (String, String, Option<String>)| {
            count += 1;
            if listed.len() < MAX_WRONG_VALUES {
                let (expected, actual, invocation) = describe();
                let (texel, buffer) = (texel_at(buffer, offset), buffer.name.clone());
                listed.push(WrongValue { buffer, offset, texel, expected, actual, invocation });
            }
        };
        match oracle {
            Oracle::Judged(judgements) => {
                judgements[0].outputs[index].mismatches(actual).for_each(|wrong| {
                    add(wrong.offset, &|| {
                        let writer = wrong.writer.map(|writer| writer.to_string());
                        (
                            wrong.allowed.to_string(),
                            wrong.allowed.show(wrong.actual, wrong.bits),
                            writer,
                        )
                    });
                })
            }
            Oracle::Baseline(baseline) => differences(buffer, &baseline[0][index], actual)
                .into_iter()
                .for_each(|(offset, expected, actual)| {
                    add(offset, &|| (format!("{expected:#x}"), format!("{actual:#x}"), None));
                }),
            Oracle::CompileOnly => {}
        }
    }
    (count, listed)
}

fn texel_at(buffer: &Buffer, offset: usize) -> Option<[u32; 2]> {
    let (shape, index) = (buffer.image?, offset / buffer.format()?.texel_bytes());
    (index < shape.texels_before(1))
        .then(|| [index as u32 % shape.extent[0], index as u32 / shape.extent[0]])
}

/// A wrong result behind `--via` is that compiler's if the reference finds its output wrong too.
fn blame(
    case: &Case,
    oracle: &Oracle,
    alarm: &Alarm,
    device: usize,
    rig: &Rig<'_>,
) -> Result<Culprit, Halt> {
    let (Some(via), Some(expected), Culprit::Device) =
        (&rig.setup.via, oracle.judgements().first(), alarm.culprit)
    else {
        return Ok(if Kind::of(&alarm.symptom) == Kind::Mismatch {
            Culprit::Via
        } else {
            alarm.culprit
        });
    };
    // A compiler that is wrong only sometimes may need a few tries to be wrong again.
    for _ in (0..8).take_while(|_| !rig.setup.is_interrupted()) {
        let Ok(words) = via.compile(case.words(), rig.setup.timeout, &rig.setup.interrupt)? else {
            return Ok(Culprit::Via);
        };
        let compiled = judge(
            &case.job.with_shader(case.shader, &words, None),
            0,
            rig.info(device),
            &Options::default(),
        );
        let is_faithful = compiled.is_ok_and(|compiled| {
            let mut pairs = expected.outputs.iter().zip(&compiled.outputs);
            pairs.all(|(expected, own)| {
                expected.conflicts_with(own).or(expected.pinned_but_free_in(own)).is_none()
            })
        });
        if !is_faithful {
            return Ok(Culprit::Via);
        }
    }
    Ok(if rig.setup.is_interrupted() { Culprit::Via } else { Culprit::Device })
}

/// Runs the case on each of the other devices.
fn agreements(
    case: &Case,
    failing: usize,
    with_via: bool,
    rig: &mut Rig<'_>,
) -> Result<Vec<Agreement>, Halt> {
    let devices = 0..rig.setup.devices.len();
    let agreement = |device| {
        let agrees = match device == failing {
            true => Some(false),
            false if rig.setup.is_interrupted() => None,
            false => match Oracle::judge(&case.job, rig.info(device)) {
                Ok(oracle) => match rig.test(
                    case,
                    &oracle,
                    Manner { device, without_via: !with_via, ..Manner::default() },
                )? {
                    Outcome::Pass => Some(true),
                    Outcome::Alarm(_) => Some(false),
                    Outcome::Skipped(_) | Outcome::Invalid(_) => None,
                },
                Err(_) => None,
            },
        };
        Ok(Agreement { device: DeviceRecord::from(rig.info(device)), agrees })
    };
    devices.map(agreement).collect()
}
