//! A file or a program that is ready for testing: loaded, judged, and run once on each device.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use spirv::Op;
use spvfuzz_engine::{FuzzOptions, Shader, Variant};
use spvfuzz_generator::Features;
use spvfuzz_harness::is_emulated;
use spvfuzz_harness::runner::{Case, Halt, Outcome, Runner};
use spvfuzz_ir::{Module, bytes_from_words};
use spvfuzz_job::corpus::ErrorKind;
use spvfuzz_job::reflect::Interface;
use spvfuzz_job::{DeviceInfo, Job, PipelineStage, Stage, SubgroupControl, SubgroupSize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::baseline::{self, Assessment, Baseline};
use super::context::Context;
use super::features;
use crate::source;
use crate::state::ids::SeedId;
use crate::state::results::{FileResult, Status};

pub struct Calibration {
    pub result: FileResult,
    /// A hash of its shaders and buffers, if it could be loaded.
    pub digest: Option<u64>,
    pub seed: Option<Seed>,
}

pub struct Seed {
    pub shaders: Vec<Fuzzed>,
    pub baselines: Vec<Baseline>,
}

/// One shader of the job.
pub struct Fuzzed {
    pub case: Case,
    pub shader: Shader,
    options: FuzzOptions,
    /// Tells it from other shaders, wherever its file lies.
    pub key: u64,
}

impl Calibration {
    /// `taken_down` is a target that the seed must not run on again.
    pub fn of(
        id: SeedId,
        taken_down: Option<usize>,
        context: &Context,
        runner: &mut Runner,
    ) -> Result<Self, Halt> {
        let (source, is_program) = (context.source(id), matches!(id, SeedId::Program(_)));
        let refuse = |status, reason| {
            Ok(Self {
                result: FileResult::new(source.label(), status, Some(reason)),
                digest: None,
                seed: None,
            })
        };
        let runs_draws =
            runner.targets().any(|own| runner.runs(own) && !is_emulated(runner.info(own)));
        let (mut job, unmet) = match source.load_with(
            &context.plan.set,
            (runner.info(0), runs_draws),
            context.plan.seed(),
        ) {
            Ok(loaded) => loaded,
            Err(error) if error.kind == ErrorKind::Unsupported => {
                return refuse(Status::Skipped, error.to_string());
            }
            Err(error) => return refuse(Status::Error, error.to_string()),
        };
        fix_subgroups(
            &mut job,
            &Vec::from_iter(runner.targets().map(|target| runner.info(target))),
        );
        let mut shaders = shaders_that_run(&job);
        let Some(&(first, _)) = shaders.first() else {
            return refuse(Status::Skipped, "it runs no shader of its own".to_owned());
        };
        let mut case = Case { job, shader: first };
        let mut assess = |case: &Case| -> Result<Vec<Assessment>, Halt> {
            let each = runner.targets().map(|target| {
                baseline::assess(case, is_program, taken_down == Some(target), target, runner)
            });
            each.collect()
        };
        let (mut assessments, mut left_out) = (assess(&case)?, None);
        // The stages of a recorded pipeline may still run by themselves where its state is refused.
        if assessments.iter().all(|own| own.status == Status::Skipped)
            && let Some(job) = source::without_recording(&case.job)
        {
            let why = assessments[0].remark.clone().unwrap_or_default();
            left_out = Some(format!("it was not compiled as recorded: {why}"));
            case.job = job;
            shaders = shaders_that_run(&case.job);
            case.shader = shaders[0].0;
            assessments = assess(&case)?;
        }
        let mut result = baseline::file_result(
            source.label(),
            Some(&case.job).filter(|_| !is_program),
            &assessments,
            runner,
        );
        result.unset = unmet.iter().cloned().collect();
        let unmet = (!unmet.is_empty()).then(|| format!("it has no {} to set", unmet.join(" or ")));
        result.note = result
            .note
            .into_iter()
            .chain(unmet)
            .chain(left_out)
            .reduce(|one, other| one + "; " + &other);
        if !source.is_bare_module() {
            result.entry_points_left =
                shaders.iter().map(|&(shader, _)| entry_points_left(&case.job, shader)).sum();
        }
        let mut baselines =
            Vec::from_iter(assessments.into_iter().filter_map(|each| each.baseline));
        // There are enough programs that pass, so one that fails gets no variants.
        for baseline in baselines.iter_mut().filter(|_| is_program) {
            baseline.takes_variants &= matches!(baseline.original, Outcome::Pass);
        }
        let targets = Vec::from_iter(baselines.iter().map(|baseline| baseline.target));
        let skipped = targets.iter().flat_map(|&target| &runner.setup(target).restrictions.skip);
        let options = (context.options.clone())
            .skip(&Vec::from_iter(skipped))?
            .opaque_buffer(0, case.job.free_binding());
        let fuzzed = |(shader, stage)| {
            let case = Case { job: case.job.clone(), shader };
            let key = xxh3_64(&bytes_from_words(case.words()));
            let Features { capabilities, spirv_minor, .. } =
                features::shared(runner, &targets, stage);
            let options = options.clone().capabilities(capabilities).max_version(1, spirv_minor);
            Ok(Fuzzed { shader: Shader::from_words(case.words())?, case, options, key })
        };
        let shaders: Vec<Fuzzed> = shaders.into_iter().map(fuzzed).collect::<Result<_, Halt>>()?;
        let mut digest = Xxh3::new();
        shaders.iter().for_each(|fuzzed| digest.update(&fuzzed.key.to_le_bytes()));
        case.job.buffers.iter().for_each(|buffer| digest.update(&buffer.bytes));
        let seed = (!baselines.is_empty()).then_some(Seed { shaders, baselines });
        Ok(Self { result, digest: Some(digest.digest()), seed })
    }
}

impl Fuzzed {
    /// The same seed, shader and number give the same variant. Number 0 is the original.
    pub fn variant(&self, seed: u64, number: u64) -> Result<Variant, String> {
        let options = self
            .options
            .clone()
            .seed(xxh3_64(&[seed, self.key, number].map(u64::to_le_bytes).concat()));
        let options = if number == 0 { options.steps(0) } else { options };
        match catch_unwind(AssertUnwindSafe(|| self.shader.fuzz(&options))) {
            Ok(variant) => variant.map_err(|error| error.to_string()),
            Err(_) => Err("the engine panicked".to_owned()),
        }
    }
}

impl Seed {
    pub fn fuzzed(&self, shader: usize) -> Option<&Fuzzed> {
        self.shaders.iter().find(|fuzzed| fuzzed.case.shader == shader)
    }

    pub fn baseline(&self, target: usize) -> Option<&Baseline> {
        self.baselines.iter().find(|baseline| baseline.target == target)
    }

    pub fn takes_variants(&self) -> bool {
        self.baselines.iter().any(|baseline| baseline.takes_variants)
    }

    /// Roughly how many bytes it holds.
    pub fn bytes(&self) -> usize {
        let weight = |Fuzzed { case, .. }: &Fuzzed| {
            let buffers: usize = case.job.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
            buffers * case.job.input_count() * (1 + 8 * self.baselines.len())
                + case.words().len() * 64
        };
        self.shaders.iter().map(weight).sum()
    }
}

/// The shaders worth fuzzing, those before the rasterizer last: a wrong result is less likely theirs.
fn shaders_that_run(job: &Job) -> Vec<(usize, Stage)> {
    let mut shaders = Vec::from_iter(job.stages_in_use().map(|each| (each.shader, each.stage)));
    shaders.sort_by_key(|&(shader, stage)| {
        (!matches!(stage, Stage::Compute | Stage::Fragment), shader)
    });
    let mut seen = BTreeSet::new();
    shaders.retain(|&(shader, _)| !job.shaders[shader].generated && seen.insert(shader));
    shaders
}

/// Requires full subgroups of one size for the compute shaders that use them, if every device offers that.
fn fix_subgroups(job: &mut Job, devices: &[&DeviceInfo]) {
    if job.only_compiles().is_some() {
        return;
    }
    let stages = job.pipelines.iter_mut().flat_map(|pipeline| &mut pipeline.stages);
    for stage in stages.filter(|stage| stage.subgroup == SubgroupControl::default()) {
        let shader = &job.shaders[stage.shader];
        if !shader.capabilities().any(|own| format!("{own:?}").starts_with("GroupNonUniform")) {
            continue;
        }
        let size = Module::from_words(&shader.words).ok().and_then(|own| {
            let PipelineStage { stage, entry_point, specialization, .. } = &*stage;
            Interface::of(&own, *stage, entry_point, specialization).ok()?.workgroup_size
        });
        let fits = |[x, y, z]: [u32; 3], device: &DeviceInfo| {
            let lanes = device.subgroup_size_range.1;
            let count = (x / lanes.max(1)).saturating_mul(y).saturating_mul(z);
            x.is_multiple_of(lanes) && device.most_fixed_subgroups.is_some_and(|most| count <= most)
        };
        if size.is_some_and(|size| devices.iter().all(|device| fits(size, device))) {
            (stage.subgroup.fully_populated, stage.subgroup.required_size) =
                (true, Some(SubgroupSize::Max));
        }
    }
}

fn entry_points_left(job: &Job, shader: usize) -> usize {
    let stages = job.pipelines.iter().flat_map(|pipeline| &pipeline.stages);
    let used =
        BTreeSet::from_iter(stages.filter(|own| own.shader == shader).map(|own| &own.entry_point));
    job.shaders[shader].declared(Op::EntryPoint).count().saturating_sub(used.len())
}
