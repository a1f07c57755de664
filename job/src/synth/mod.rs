//! Makes up a job for a bare module: resources that fit its interface, with plausible contents.

mod addresses;
mod descriptors;
mod feeder;
mod graphics;
mod leaves;
mod neighbour;
mod pipeline;
mod recorded;
mod records;
mod samples;
mod shown;
#[cfg(test)]
mod tests;
mod values;
mod wishes;

use std::sync::Arc;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spirv::Capability;
use spvfuzz_ir::Module;

use crate::amber::keywords::Keyword;
pub use crate::input_error::{Error, ErrorKind};
use crate::reflect::Interface;
use crate::{
    Buffer, Command, Element, Field, ImageShape, Job, Pipeline, PipelineStage, ScalarType, Shader,
    Stage,
};
use leaves::{Leaf, Role};
pub use neighbour::widened;
pub use pipeline::other_stages;
pub use samples::{SAMPLES, read_samples_back};
use values::Values;
pub use values::short_contents;
use wishes::Knob;
pub use wishes::Wishes;

/// Workgroups smaller than this are dispatched more often, to make it up.
const FEW_INVOCATIONS: u32 = 16;
const MAX_TOTAL_BYTES: usize = 32 << 20;

/// The choices that all input sets of a job share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    /// Workgroups along x, or for a draw, cells of 8 by 4 pixels along each side.
    groups: u32,
    /// How many times larger images and runtime arrays are than one element for each invocation.
    margin: u32,
    mip_levels: u32,
    /// For a fragment shader that tells samples apart.
    samples: u32,
    has_robust_images: bool,
}

impl Scale {
    /// In the order to try them. One workgroup avoids races between workgroups and costs less;
    /// a wide margin keeps more accesses in bounds.
    pub const ALL: [Self; 3] = [
        Self::FIRST,
        Self { groups: 1, margin: 8, mip_levels: 3, ..Self::FIRST },
        Self { groups: 1, margin: 96, samples: 1, ..Self::FIRST },
    ];
    /// For a shader that leaves its images whatever their size, as a filter does at their edges. Every
    /// device has this feature from Vulkan 1.3 on.
    pub const ROBUST: Self = Self { has_robust_images: true, ..Self::FIRST };
    const FIRST: Self =
        Self { groups: 2, margin: 2, mip_levels: 1, samples: SAMPLES, has_robust_images: false };
}

/// A job whose buffers are yet to be filled.
pub struct Template {
    job: Job,
    /// The buffers that take made-up contents.
    inputs: Vec<Input>,
    /// Invocations along x and y, which is what a shader's counts and sizes often are.
    span: [u32; 2],
    scale: Scale,
    block_count: usize,
    wishes: Wishes,
    /// The names of wishes that the shader has nothing for.
    pub unmet: Vec<String>,
    /// Whether it has specialization constants that may be turned.
    pub has_knobs: bool,
}

struct Input {
    buffer: usize,
    leaves: Vec<Leaf>,
    /// Whether it holds settings, which differ in meaning from one value to the next.
    is_settings: bool,
    /// Values that the user has fixed, with their bits.
    given: Vec<(Field, u64)>,
}

impl Template {
    /// For the first of [`entry_points`], with its constants as they are meant.
    pub fn new(words: impl Into<Arc<[u32]>>, name: &str, scale: Scale) -> Result<Self, Error> {
        Self::turned(words.into(), name, scale, &Wishes::default(), 0)
    }

    /// Each `turn` from 1 on gives some specialization constants other values.
    pub fn turned(
        words: Arc<[u32]>,
        name: &str,
        scale: Scale,
        wishes: &Wishes,
        turn: u64,
    ) -> Result<Self, Error> {
        let module = Module::from_words(&words).map_err(Error::bad)?;
        let mut unmet = Vec::from_iter(wishes.values.iter().map(|(name, _)| name.clone()));
        let knobs = wishes.knobs(&module, &mut unmet)?;
        if module.entry_points().nth(1).is_some() {
            // The value may be meant for a block that only another entry point uses.
            unmet.retain(|name| !wishes::names_a_member(&module, name));
        }
        let has_knobs = knobs.iter().any(|knob| !knob.is_fixed);
        let stage = specialized_stage(&module, wishes, knobs, turn)?;
        if stage.stage.is_ray_tracing() {
            return Err(Error::unsupported(format!(
                "running a {} shader",
                stage.stage.word().replace('_', " ")
            )));
        }
        check_capabilities(&module)?;
        let interface =
            Interface::of(&module, stage.stage, &stage.entry_point, &stage.specialization)
                .map_err(|cause| Error::unsupported(cause.to_string()))?;
        let (kind, job) = (stage.stage, bare_job(words, name, stage));
        let block_count =
            interface.functions.iter().map(|&id| module.function(id).blocks().len()).sum();
        let (inputs, wishes) = (Vec::new(), wishes.clone());
        let mut template =
            Self { job, inputs, span: [1, 1], scale, block_count, wishes, unmet, has_knobs };
        if kind == Stage::Compute {
            let [x, y, z] =
                interface.workgroup_size.unwrap_or([64, 1, 1]).map(|side| side.clamp(1, 1024));
            let groups =
                if scale.groups == 1 { 1 } else { scale.groups.max(FEW_INVOCATIONS / (x * y * z)) };
            template.span = [x * groups, y * z];
            template.job.commands.push(Command::Dispatch { pipeline: 0, groups: [groups, 1, 1] });
        } else if kind == Stage::Fragment {
            template.add_draw(&module, &interface)?;
        } else {
            template.add_recorded_draw(&module, &interface)?;
        }
        template.add_descriptors(&module, &interface)?;
        read_samples_back(&mut template.job);
        template
            .job
            .features
            .extend(scale.has_robust_images.then(|| "robustImageAccess".to_owned()));
        Ok(template)
    }

    /// How many blocks the entry point's functions have. Its module is the job's first shader.
    pub fn block_count(&self) -> usize {
        self.block_count
    }

    /// The job with one input set. The first few attempts each follow one strategy, from the
    /// likeliest to be defined on; later ones mix them. Attempts differ only in buffers' bytes.
    pub fn job(&self, seed: u64, attempt: u32) -> Job {
        let mut job = self.job.clone();
        let mut values = Values::new(seed, attempt, self.span);
        for input in &self.inputs {
            let buffer = &mut job.buffers[input.buffer];
            values.fill(&mut buffer.bytes, &input.leaves, input.is_settings);
            input.given.iter().for_each(|&(field, bits)| field.write(&mut buffer.bytes, bits));
            if let Some(shape) = buffer.image {
                shape.repeat_first_level(&mut buffer.bytes);
            }
        }
        job
    }

    /// The integers among the settings that are free to choose, each with its buffer.
    pub fn free_numbers(&self) -> Vec<(usize, Field)> {
        let each = self.inputs.iter().filter(|input| input.is_settings).flat_map(|input| {
            let fields = input.leaves.iter().map(|leaf| (input.buffer, leaf.field));
            fields.filter(|own| input.given.iter().all(|it| it.0 != own.1))
        });
        each.filter(|(_, field)| !matches!(field.scalar, ScalarType::Float(_))).collect()
    }

    pub fn invocations(&self) -> u32 {
        self.span[0].saturating_mul(self.span[1])
    }

    fn add_stage(&mut self, stage: Stage, name: &str, words: Vec<u32>) {
        let stages = &mut self.job.pipelines[0].stages;
        stages.push(PipelineStage::new(stage, self.job.shaders.len()));
        stages.sort_by_key(|own| own.stage.rank());
        self.job.shaders.push(Shader {
            name: name.to_owned(),
            words: words.into(),
            generated: true,
        });
    }

    fn check_room(&self, length: u64) -> Result<(), Error> {
        let taken: usize = self.job.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
        match length > MAX_TOTAL_BYTES.saturating_sub(taken) as u64 {
            true => Err(Error::unsupported(format!(
                "made-up inputs of over {} MiB",
                MAX_TOTAL_BYTES >> 20
            ))),
            false => Ok(()),
        }
    }

    /// Adds a buffer of zeros.
    fn add_buffer(
        &mut self,
        name: String,
        element: Element,
        length: u64,
        image: Option<ImageShape>,
    ) -> Result<usize, Error> {
        self.check_room(length)?;
        self.job.buffers.push(Buffer {
            name,
            element,
            bytes: vec![0; length as usize].into(),
            image,
        });
        Ok(self.job.buffers.len() - 1)
    }

    /// Has a buffer of texels or vertices filled.
    fn fill_elements(&mut self, buffer: usize, role: Role) {
        let leaves = leaves::of_elements(&self.job.buffers[buffer], role);
        self.inputs.push(Input { buffer, leaves, is_settings: false, given: Vec::new() });
    }
}

/// A job that only compiles the module, for this reason.
pub fn compiling(
    words: Arc<[u32]>,
    name: &str,
    wishes: &Wishes,
    why: String,
) -> Result<Job, Error> {
    let module = Module::from_words(&words).map_err(Error::bad)?;
    let stage = specialized_stage(&module, wishes, wishes.knobs(&module, &mut Vec::new())?, 0)?;
    Ok(Job {
        commands: vec![Command::Compile { pipeline: 0, why }],
        ..bare_job(words, name, stage)
    })
}

fn specialized_stage(
    module: &Module,
    wishes: &Wishes,
    knobs: Vec<Knob>,
    turn: u64,
) -> Result<PipelineStage, Error> {
    let mut stage =
        wishes.stage.clone().map_or_else(|| entry_stage(module, wishes.entry_point), Ok)?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(turn);
    for Knob { spec_id, scalar, bits, is_changed, is_fixed } in knobs {
        let turned = match scalar {
            _ if turn == 0 || is_fixed || rng.random() => bits,
            Some(ScalarType::Float(_)) => bits,
            None => bits ^ 1,
            _ if bits < 3 && rng.random() => bits + 1,
            _ if bits < 32 && rng.random() => bits * 2,
            _ => bits.div_ceil(2),
        };
        if is_changed || turned != bits {
            stage.specialization.retain(|&(id, _)| id != spec_id);
            stage.specialization.push((spec_id, turned));
        }
    }
    Ok(stage)
}

fn bare_job(words: Arc<[u32]>, name: &str, stage: PipelineStage) -> Job {
    let pipeline =
        Pipeline { name: "pipeline".to_owned(), stages: vec![stage], ..Pipeline::default() };
    let shaders = vec![Shader { name: name.to_owned(), words, generated: false }];
    Job { shaders, pipelines: vec![pipeline], ..Job::default() }
}

/// The entry points of known stages. Compute and fragment shaders come first, then vertex shaders,
/// and among equals `main` comes first.
pub fn entry_points(module: &Module) -> Vec<PipelineStage> {
    let mut stages = Vec::from_iter(module.entry_points().filter_map(|entry| {
        let stage = Stage::of_model(entry.model?)?;
        Some(PipelineStage { entry_point: entry.name, ..PipelineStage::new(stage, 0) })
    }));
    stages.sort_by_key(|it| {
        let is_other = !matches!(it.stage, Stage::Compute | Stage::Fragment | Stage::Vertex);
        (is_other, it.stage == Stage::Vertex, it.entry_point != "main")
    });
    stages
}

fn entry_stage(module: &Module, index: usize) -> Result<PipelineStage, Error> {
    entry_points(module).into_iter().nth(index).ok_or_else(|| {
        match module.entry_points().nth(index) {
            Some(_) => Error::unsupported("a shader of an unknown stage"),
            None if index == 0 => Error::bad("the module has no entry point"),
            None => Error::bad("the module no longer has this entry point"),
        }
    })
}

fn check_capabilities(module: &Module) -> Result<(), Error> {
    module.capabilities().try_for_each(|capability| {
        Err(Error::unsupported(match capability {
            Capability::RayQueryKHR | Capability::RayTracingKHR => "acceleration structures",
            Capability::MeshShadingNV => "NVIDIA's mesh shaders",
            Capability::FragmentBarycentricKHR => "barycentric coordinates",
            _ => return Ok(()),
        }))
    })
}

/// What the shader calls a variable or its type, or else `fallback`.
fn name_of(module: &Module, ids: [spvfuzz_ir::Id; 2], fallback: impl FnOnce() -> String) -> String {
    ids.into_iter()
        .filter_map(|id| module.debug_name(id))
        .find(|name| !name.is_empty())
        .unwrap_or_else(fallback)
}
