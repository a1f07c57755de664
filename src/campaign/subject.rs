//! A file made ready for testing: loaded, judged, and run once on each device.

use std::collections::BTreeSet;

use spirv::Capability;
use spvfuzz_engine::{FuzzOptions, Shader};
use spvfuzz_ir::bytes_from_words;
use spvfuzz_job::DeviceInfo;
use spvfuzz_job::corpus::ErrorKind;
use spvfuzz_job::{Command, Job, Stage};
use spvfuzz_reference::{Reference, Refusal};

use crate::report::{ShaderEntry, Status};
use crate::rig::{Alarm, Case, Halt, Manner, Oracle, Outcome, Rig, Symptom};
use crate::source::Source;

pub struct Subject {
    pub shaders: Vec<Fuzzed>,
    pub targets: Vec<Target>,
}

/// One shader of the job.
pub struct Fuzzed {
    pub case: Case,
    pub shader: Shader,
    pub options: FuzzOptions,
    /// Tells it from other shaders, wherever its file lies.
    pub key: u64,
}

/// A device that can take the job.
pub struct Target {
    pub device: usize,
    pub oracle: Oracle,
    /// What the job did as it is, without `--via`.
    pub original: Outcome,
    /// Unset if variants would only fail slowly as the original did, or have nothing to be held against.
    pub takes_variants: bool,
}

/// How well one device can test a job.
struct Assessment {
    status: Status,
    remark: Option<String>,
    target: Option<Target>,
}

impl Subject {
    pub fn survey(
        source: &Source,
        seed: u64,
        options: &FuzzOptions,
        rig: &mut Rig<'_>,
    ) -> Result<(ShaderEntry, Option<Self>), Halt> {
        let refuse =
            |status, reason| Ok((ShaderEntry::untested(source.label(), status, reason), None));
        let job = match source.load(rig.info(0), seed) {
            Ok(job) => job,
            Err(error) if error.kind == ErrorKind::Unsupported => {
                return refuse(Status::Skipped, error.to_string());
            }
            Err(error) => return refuse(Status::Error, error.to_string()),
        };
        let shaders = shaders_that_run(&job);
        let Some(&(first, _)) = shaders.first() else {
            return refuse(Status::Skipped, "it runs no shader of its own".to_owned());
        };
        let case = Case { job, shader: first };
        let devices = 0..rig.setup.devices.len();
        let mut assessments: Vec<Assessment> =
            devices.map(|device| assess(&case, device, rig)).collect::<Result<_, _>>()?;
        let entry = entry_for(source, &assessments, rig);
        let targets: Vec<Target> =
            assessments.iter_mut().filter_map(|each| each.target.take()).collect();
        let infos: Vec<&DeviceInfo> =
            targets.iter().map(|target| rig.info(target.device)).collect();
        let spirv_minor = infos.iter().map(|info| newest_spirv_minor(info)).min().unwrap_or(0);
        let options =
            options.clone().opaque_buffer(0, case.job.free_binding()).max_version(1, spirv_minor);
        let fuzzed = |(shader, stage)| {
            let case = Case { job: case.job.clone(), shader };
            let key = xxhash_rust::xxh3::xxh3_64(&bytes_from_words(case.words()));
            let options = options.clone().capabilities(common_capabilities(&infos, stage));
            Ok(Fuzzed { shader: Shader::from_words(case.words())?, case, options, key })
        };
        let shaders = shaders.into_iter().map(fuzzed).collect::<Result<_, Halt>>()?;
        Ok((entry, (!targets.is_empty()).then_some(Self { shaders, targets })))
    }

    /// Roughly how many bytes it holds.
    pub fn weight(&self) -> usize {
        let weight = |Fuzzed { case, .. }: &Fuzzed| {
            let buffers: usize = case.job.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
            buffers * case.job.input_count() * (1 + 8 * self.targets.len())
                + case.words().len() * 64
        };
        self.shaders.iter().map(weight).sum()
    }
}

/// The shaders worth fuzzing, vertex shaders last: a wrong result is less likely theirs.
fn shaders_that_run(job: &Job) -> Vec<(usize, Stage)> {
    let pipelines = job.commands.iter().filter_map(|command| match *command {
        Command::Dispatch { pipeline, .. } | Command::Draw { pipeline, .. } => {
            Some(&job.pipelines[pipeline])
        }
        _ => None,
    });
    let mut shaders: Vec<(usize, Stage)> =
        pipelines.flat_map(|each| &each.stages).map(|each| (each.shader, each.stage)).collect();
    shaders.sort_by_key(|&(shader, stage)| (stage == Stage::Vertex, shader));
    let mut seen = BTreeSet::new();
    shaders.retain(|&(shader, _)| !job.shaders[shader].generated && seen.insert(shader));
    shaders
}

fn newest_spirv_minor(device: &DeviceInfo) -> u8 {
    match device.api_version {
        (..=1, 0, _) => 0,
        (..=1, 1, _) => 3,
        (..=1, 2, _) => 5,
        _ => 6,
    }
}

/// What a variant may come to need: only what every device has in this stage, and the reference too.
fn common_capabilities(devices: &[&DeviceInfo], stage: Stage) -> BTreeSet<u32> {
    let stage_bit = match stage {
        Stage::Vertex => 0x01,
        Stage::Fragment => 0x10,
        Stage::Compute => 0x20,
    };
    let is_for_subgroups = |word| {
        Capability::from_u32(word)
            .is_some_and(|known| format!("{known:?}").starts_with("GroupNonUniform"))
    };
    let offers = |device: &DeviceInfo, word| {
        device.capabilities.contains(&word)
            && (device.subgroup_stages & stage_bit != 0 || !is_for_subgroups(word))
    };
    let mut capabilities = Reference::new(1).info().capabilities.clone();
    capabilities.retain(|&word| devices.iter().all(|device| offers(device, word)));
    capabilities
}

fn assess(case: &Case, device: usize, rig: &mut Rig<'_>) -> Result<Assessment, Halt> {
    let manner = Manner { device, without_via: true, ..Manner::default() };
    let (mut status, mut remark, mut oracle) = match Oracle::judge(&case.job, rig.info(device)) {
        Ok(oracle) if oracle.coverage().compared == 0 => (
            Status::CompileOnly,
            Some("it writes no output that can be compared".to_owned()),
            oracle,
        ),
        Ok(oracle) => (Status::Tested, None, oracle),
        Err(refusal @ Refusal::Undefined(_)) => {
            (Status::CompileOnly, Some(refusal.to_string()), Oracle::CompileOnly)
        }
        Err(refusal) => {
            let remark = format!(
                "{refusal}, so variants are held against the original, and mismatches stay unconfirmed"
            );
            (Status::Tested, Some(remark), Oracle::Baseline(Vec::new()))
        }
    };
    let mut original = Outcome::Pass;
    if matches!(oracle, Oracle::Baseline(_)) {
        match rig.run(case, &oracle, manner)? {
            Ok(outputs) => oracle = Oracle::Baseline(outputs),
            Err(outcome) => original = outcome,
        }
    }
    let mut takes_variants = matches!(original, Outcome::Pass);
    if takes_variants {
        original = rig.test(case, &oracle, manner)?;
    }
    let loop_cap = rig
        .info(device)
        .loop_cap
        .filter(|&cap| oracle.judgements().iter().any(|each| each.loop_work >= cap));
    match &original {
        Outcome::Skipped(reason) => {
            return Ok(Assessment {
                status: Status::Skipped,
                remark: Some(reason.clone()),
                target: None,
            });
        }
        Outcome::Invalid(reason) => {
            return Ok(Assessment {
                status: Status::Error,
                remark: Some(reason.clone()),
                target: None,
            });
        }
        Outcome::Alarm(Alarm { symptom: Symptom::Hang { .. }, .. }) => takes_variants = false,
        Outcome::Alarm(Alarm { symptom: Symptom::Mismatch { .. }, .. }) => {
            let unsteady = matches!(oracle, Oracle::Baseline(_))
                .then(|| "its outputs differ from run to run".to_owned());
            let capped = loop_cap.map(|cap| {
                format!("this driver cuts loops short after {cap} iterations, which it may pass")
            });
            if let Some(reason) = unsteady.or(capped) {
                (status, remark, oracle, original) =
                    (Status::CompileOnly, Some(reason), Oracle::CompileOnly, Outcome::Pass);
            }
        }
        Outcome::Pass | Outcome::Alarm(_) => {}
    }
    if !takes_variants && let Outcome::Alarm(alarm) = &original {
        let reason = match &alarm.symptom {
            Symptom::Hang { .. } => "the original does not finish within --timeout".to_owned(),
            symptom => format!("the original already fails: {symptom}"),
        };
        (status, remark) = (Status::Skipped, Some(reason));
    }
    Ok(Assessment {
        status,
        remark,
        target: Some(Target { device, oracle, original, takes_variants }),
    })
}

/// A file counts as its best device has it. What the others lack goes in the note.
fn entry_for(source: &Source, assessments: &[Assessment], rig: &Rig<'_>) -> ShaderEntry {
    let (best_device, best) = assessments
        .iter()
        .enumerate()
        .min_by_key(|(_, each)| each.status)
        .expect("there is a device");
    let reason = best.remark.clone().filter(|_| best.status != Status::Tested);
    let remarks =
        assessments.iter().enumerate().filter_map(|(device, each)| match each.remark.as_ref()? {
            remark if device == best_device => reason.is_none().then(|| remark.clone()),
            remark => (each.remark != best.remark)
                .then(|| format!("on {}: {remark}", rig.info(device).name)),
        });
    let note = Some(remarks.collect::<Vec<String>>().join("; ")).filter(|note| !note.is_empty());
    let coverage = best
        .target
        .as_ref()
        .map(|target| target.oracle.coverage())
        .filter(|coverage| coverage.written > 0);
    let compared =
        coverage.map(|coverage| (coverage.compared * 1000 / coverage.written) as f64 / 1000.0);
    ShaderEntry { path: source.label(), status: best.status, reason, variants: 0, compared, note }
}
