//! The shader that a round works on.

use std::path::{Path, PathBuf};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, seq::IndexedRandom};
use spvfuzz_engine::{FuzzOptions, Shader};
use spvfuzz_job::Job;
use spvfuzz_job::corpus::{self, Loaded};
use spvfuzz_job::tools;
use spvfuzz_reference::{
    Allowed, Expected, Judgement, Options, Pin, Reference, TraceRequest, judge,
};

use crate::check::validate;

/// Originals that run longer are only validated, which keeps a soak's time on many variants.
const MAX_STEPS: u64 = 1_500_000;

/// A job of up to this many steps gets a whole batch. Comparing a byte costs some steps too.
const LIGHT_WORK: u64 = 100_000;
const STEPS_PER_BYTE: u64 = 20;

pub struct Subject {
    pub description: String,
    pub words: Vec<u32>,
    pub shader: Shader,
    pub validator: Option<PathBuf>,
    pub reference: Reference,
    /// `None` if the reference cannot judge the original.
    pub run: Option<Run>,
}

pub struct Run {
    pub job: Job,
    pub shader: usize,
    pub options: Options,
    pub judgement: Judgement,
    /// Whether the original computes with values that the reference knows only roughly, or not at all.
    pub is_inexact: bool,
}

pub fn donors(folder: &Path) -> Vec<Shader> {
    let files = corpus::discover(&[folder]).entries.into_iter().flatten();
    let is_binary = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "spv");
    files
        .filter(is_binary)
        .filter_map(|path| Shader::from_bytes(&std::fs::read(path).ok()?).ok())
        .collect()
}

impl Subject {
    /// One shader of one file, as it is or at another SPIR-V version, and perhaps optimised.
    /// `None` if the file has no valid shader in that form.
    pub fn draw(
        files: &[PathBuf],
        validator: Option<&Path>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Option<Self> {
        let path = files.choose(rng)?;
        let version = *[None, Some("spv1.0"), Some("spv1.3"), Some("spv1.6")].choose(rng)?;
        let (loaded, version) = match version.and_then(|version| load_at(path, version)) {
            Some(loaded) => (loaded, version),
            None => (corpus::load(path).ok()?, None),
        };
        let (job, index, mut words) = match loaded {
            Loaded::Script(job) => {
                let own: Vec<usize> =
                    (0..job.shaders.len()).filter(|&i| !job.shaders[i].generated).collect();
                let index = *own.choose(rng)?;
                let words = job.shaders[index].words.to_vec();
                (Some(job), index, words)
            }
            Loaded::Module(words) => (None, 0, words),
        };
        let optimized =
            rng.random_ratio(1, 2).then(|| tools::optimize(&words, &["-O"]).ok()).flatten();
        let form = if optimized.is_some() { "after -O" } else { "unoptimised" };
        words = optimized.unwrap_or(words);
        validate(&words, validator).ok()?;
        let subgroup_size = *[4, 8, 32, 64].choose(rng)?;
        let reference = Reference::new(subgroup_size);
        let version = version.unwrap_or("its own version");
        Some(Self {
            description: format!(
                "shader {index} of {} at {version}, {form}, subgroups of {subgroup_size}",
                path.display()
            ),
            shader: Shader::from_words(&words).ok()?,
            validator: validator.map(Path::to_owned),
            run: job.and_then(|job| {
                Run::new(job.with_shader(index, &words, None), index, &reference, rng)
            }),
            reference,
            words,
        })
    }

    /// Fewer variants of a heavy job, so that each round takes about as long.
    pub fn share_of(&self, batch: u64) -> u64 {
        let work = self.run.as_ref().map_or(0, |run| {
            let bytes: usize = run.job.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
            run.judgement.steps + bytes as u64 * STEPS_PER_BYTE
        });
        (batch * LIGHT_WORK / work.max(LIGHT_WORK)).max(1)
    }

    pub fn options(&self, base: &FuzzOptions) -> FuzzOptions {
        let binding = self.run.as_ref().map_or(999, |run| run.job.free_binding());
        base.clone()
            .opaque_buffer(0, binding)
            .max_version(1, 6)
            .capabilities(self.reference.info().capabilities.clone())
    }
}

impl Run {
    fn new(
        job: Job,
        shader: usize,
        reference: &Reference,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Option<Self> {
        let sizes = job
            .pipelines
            .iter()
            .filter_map(|pipeline| Some(pipeline.graphics.as_ref()?.framebuffer));
        let pixels = sizes
            .max()
            .map(|size| (0..24).map(|_| size.map(|end| rng.random_range(0..end.max(1)))).collect());
        let mut options =
            Options { max_steps: MAX_STEPS, pixels, fixed_subgroups: true, ..Options::default() };
        let traced =
            Options { trace: Some(TraceRequest { shader, invocation: None }), ..options.clone() };
        let judgement = judge(&job, 0, reference.info(), &traced).ok()?;
        let mut values = judgement.trace.ids.iter().flat_map(|seen| &seen.first);
        // A trace has only the first value of each id, so look at the outputs too.
        let mut spans = judgement.outputs.iter().flat_map(Expected::spans);
        let is_inexact = values.any(|value| !matches!(value, Allowed::Exact(_)))
            || spans.any(|span| matches!(span.pin, Pin::Ranged(_)));
        options.max_steps = Options::default().max_steps;
        Some(Self { job, shader, options, judgement, is_inexact })
    }
}

/// A script with its shaders built for another target environment.
fn load_at(path: &Path, environment: &str) -> Option<Loaded> {
    let retarget = |line: &str| match line.split_whitespace().collect::<Vec<&str>>()[..] {
        ["SHADER", stage, name, format @ ("GLSL" | "SPIRV-ASM")]
        | ["SHADER", stage, name, format @ ("GLSL" | "SPIRV-ASM"), "TARGET_ENV", _] => {
            format!("SHADER {stage} {name} {format} TARGET_ENV {environment}\n")
        }
        _ => format!("{line}\n"),
    };
    let text = std::fs::read_to_string(path).ok().filter(|text| text.starts_with("#!amber"))?;
    let retargeted: String = text.lines().map(retarget).collect();
    retargeted
        .contains(environment)
        .then(|| corpus::load_bytes(path, retargeted.as_bytes()).ok())?
}
