//! A whole job: the entry point, its pipeline and its inputs.

use spirv::{AddressingModel, BuiltIn, Capability, ExecutionMode, MemoryModel, Op};
use spvfuzz_ir::{Editor, Id, Inst, Module, Section, string_operands};
use spvfuzz_job::synth::read_samples_back;
use spvfuzz_job::{
    Address, Binding, Command, DataType, Descriptor, DescriptorKind, Element, InputSet, Job,
    Pipeline, PipelineStage, ScalarType, Shader, Stage, SubgroupControl, SubgroupSize,
};

use crate::graphics::{FRAMEBUFFER, add_front};
use crate::images::END_OF_BINDINGS;
use crate::pattern::Weights;
use crate::ranges::Bounded;
use crate::record::{Buffer, Record};
use crate::rng::Rng;
use crate::swarm::{Features, GPU_SUBGROUP_SIZE, Policy, Swarm};
use crate::ty::U32;
use crate::weights;
use crate::writer::{Scope, Writer};

const INVOCATIONS: u32 = FRAMEBUFFER[0] * FRAMEBUFFER[1];
/// Behind `--via`, judging these is most of what a program costs.
const INPUT_SETS: usize = 2;

/// The same seed and features give the same job, within one release.
pub fn generate(seed: u64, features: &Features) -> Job {
    write(Rng::new(seed, features))
}

/// A module with functions for variants to take. It needs no optional feature.
pub fn donor(seed: u64) -> Vec<u32> {
    let (capabilities, matrix_products, avoided) = Default::default();
    let features = Features {
        capabilities,
        spirv_minor: 3,
        subgroup_sizes: (1, 1),
        can_fix_subgroups: false,
        runs_images: false,
        matrix_products,
        avoided,
        wants_small: true,
    };
    let mut rng = Rng::new(seed, &features);
    rng.swarm.policy = Policy::Divergence;
    (rng.swarm.is_fragment, rng.swarm.samples) = (false, 1);
    write(rng).shaders[0].words.to_vec()
}

/// The compute or fragment shader is the job's first.
fn write(mut rng: Rng) -> Job {
    let mut job =
        Job { further_inputs: vec![InputSet::default(); INPUT_SETS - 1], ..Job::default() };
    let mut pipeline = Pipeline { name: "pipeline".to_owned(), ..Pipeline::default() };
    let front = rng.swarm.is_fragment.then(|| add_front(&mut rng, &mut job, &mut pipeline));
    let stage = if front.is_some() { Stage::Fragment } else { Stage::Compute };
    let (mut module, rows) = (Module::empty(rng.swarm.version), invocations(&mut rng));
    let mut writer = Writer::new(Editor::new(&mut module), rng, stage, rows);
    let (command, targets) = if let Some((varyings, draw)) = front {
        writer.begin_fragment(&varyings);
        let mut targets = writer.begin_tested();
        writer.write_body();
        writer.write_tested_again(&targets);
        writer.write_colors(&mut targets);
        (Command::Draw { pipeline: 0, draw }, Some(targets))
    } else {
        let groups = writer.begin_compute();
        writer.write_body();
        (Command::Dispatch { pipeline: 0, groups: [groups, 1, 1] }, None)
    };
    writer.statement(Op::Return, []);
    let mut rng = writer.finish(&mut job, &mut pipeline);
    if let Some((targets, graphics)) = targets.zip(pipeline.graphics.as_mut()) {
        graphics.framebuffer = FRAMEBUFFER;
        targets.add_to(&mut rng, &mut job, graphics);
    }
    let words = module.to_words().into();
    job.shaders.insert(0, Shader { name: "shader".to_owned(), words, generated: false });
    job.pipelines.push(pipeline);
    job.commands.push(command);
    let own = job.shaders.len();
    read_samples_back(&mut job);
    // No other shader of a program fetches from a multisampled image.
    job.shaders[own..]
        .iter_mut()
        .for_each(|it| it.generated = rng.swarm.policy != Policy::Interfaces);
    job
}

fn invocations(rng: &mut Rng) -> u32 {
    let Swarm { policy, is_fragment, cooperates, is_uniform, subgroup_sizes: (_, lanes), .. } =
        rng.swarm;
    if cooperates {
        INVOCATIONS.max(lanes * rng.one_of(&[1, 1, 1, 2]))
    } else if matches!(policy, Policy::Folding | Policy::Matrices) && !is_fragment {
        2
    } else if is_fragment {
        INVOCATIONS * rng.swarm.samples
    } else if is_uniform || lanes < GPU_SUBGROUP_SIZE {
        INVOCATIONS
    } else {
        rng.one_of(&[INVOCATIONS, 36, 36, 72])
    }
}

/// Declares `main`, and gives its id and its first block.
fn begin(edit: &mut Editor<'_>, stage: Stage, has_matrices: bool) -> (Id, Id) {
    edit.require_capability(Capability::Shader);
    let model = if has_matrices { MemoryModel::Vulkan } else { MemoryModel::GLSL450 };
    let models = [AddressingModel::Logical as u32, model as u32];
    edit.add_to_section(Section::MemoryModel, Inst::bare(Op::MemoryModel).with_literals(models));
    let void = edit.void_type();
    let (function, block) = edit.add_function(void);
    let mut entry =
        Inst::bare(Op::EntryPoint).with_literals([stage.model() as u32]).with_ids([function]);
    entry.operands.extend(string_operands("main"));
    edit.add_to_section(Section::EntryPoints, entry);
    (function, block)
}

impl<'a> Writer<'a> {
    /// Starts `main` in an empty module. The buffers have a row for each of `invocations`.
    pub fn new(mut edit: Editor<'a>, mut rng: Rng, stage: Stage, invocations: u32) -> Self {
        let (function, block) = begin(&mut edit, stage, rng.swarm.policy == Policy::Matrices);
        let (values, variables, nest, pattern, helpers, specialization) = Default::default();
        Self {
            weights: Weights::draw(&mut rng),
            scope: Scope {
                function,
                block,
                returns: None,
                row: function,
                values,
                received: Vec::new(),
                variables,
                nest,
                has_diverged: false,
            },
            records: Buffer::ALL.map(|_| Record::new(&mut edit)),
            statements_left: rng.within(weights::statements(rng.swarm.policy, rng.swarm.is_small)),
            matrix_variables: Vec::new(),
            images: Vec::new(),
            buffer_array: None,
            local_id: None,
            varying: None,
            frag_coord: None,
            attributes: Vec::new(),
            forwarded: Vec::new(),
            kept: Vec::new(),
            workgroup_bytes: 0,
            spec_ids: 0,
            edit,
            rng,
            stage,
            invocations,
            pattern,
            helpers,
            specialization,
        }
    }

    pub fn add_mode(&mut self, mode: ExecutionMode, literals: &[u32]) {
        let inst = Inst::new(Op::ExecutionMode, [self.scope.function]).with_literals([mode as u32]);
        self.edit
            .add_to_section(Section::ExecutionModes, inst.with_literals(literals.iter().copied()));
    }

    /// Gives the number of workgroups.
    fn begin_compute(&mut self) -> u32 {
        let swarm = self.rng.swarm.clone();
        let groups = match (swarm.cooperates, swarm.is_uniform) {
            (true, _) => 1,
            (_, true) => self.invocations,
            _ => self.rng.one_of(&[1, 1, 2]),
        };
        let width = match swarm.policy {
            Policy::Matrices => {
                self.require(Capability::CooperativeMatrixKHR);
                self.require(Capability::VulkanMemoryModel);
                swarm.subgroup_sizes.0
            }
            _ => self.invocations / groups,
        };
        self.add_mode(ExecutionMode::LocalSize, &[width, 1, 1]);
        let row = if swarm.is_uniform { BuiltIn::WorkgroupId } else { BuiltIn::GlobalInvocationId };
        let id = self.read_built_in(row, U32.times(3));
        self.scope.row = self.extract(U32, id, 0);
        if !swarm.is_uniform {
            let id = self.read_built_in(BuiltIn::LocalInvocationIndex, U32);
            self.local_id = Some(Bounded::of(id, U32, [0, i128::from(width) - 1]));
        }
        groups
    }

    fn write_body(&mut self) {
        let swarm = self.rng.swarm.clone();
        if swarm.policy == Policy::FloatControls {
            let controls = [
                (Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve),
                self.rng.one_of(&[
                    (Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
                    (Capability::RoundingModeRTZ, ExecutionMode::RoundingModeRTZ),
                    (Capability::DenormPreserve, ExecutionMode::DenormPreserve),
                ]),
            ];
            for (capability, mode) in controls.into_iter().filter(|&(needed, _)| swarm.has(needed))
            {
                self.require(capability);
                self.add_mode(mode, &[32]);
            }
        }
        self.statements(self.statements_left);
        self.output_the_rest();
    }

    /// Whether it is a stage before the rasterizer.
    pub fn is_in_front(&self) -> bool {
        !matches!(self.stage, Stage::Compute | Stage::Fragment)
    }

    /// Whether it may read what it writes to a buffer or an image. Any other stage may run twice.
    pub fn may_update(&self) -> bool {
        self.stage == Stage::Compute
    }

    /// The set and the binding of the stage's descriptor of this number. Each stage has its own, and
    /// those before the rasterizer have them in a second set.
    pub fn binding_of(&self, number: u32) -> (u32, u32) {
        match self.is_in_front() {
            true => (1, self.stage as u32 * END_OF_BINDINGS + number),
            false => (0, number),
        }
    }

    /// Adds its stage and its resources to a job. The compute or fragment shader will be put before
    /// the job's other shaders.
    pub fn finish(mut self, job: &mut Job, pipeline: &mut Pipeline) -> Rng {
        let (shader, prefix) = match self.is_in_front() {
            true => (job.shaders.len() + 1, format!("{}_", self.stage.extension())),
            false => (0, String::new()),
        };
        for buffer in Buffer::ALL {
            if self.records[buffer as usize].is_empty() {
                continue;
            }
            self.declare_buffer(buffer);
            let (record, index) = (&self.records[buffer as usize], job.buffers.len());
            let (rows, kind) = match buffer {
                Buffer::Uniforms => (1, DescriptorKind::Uniform),
                _ => (self.invocations, DescriptorKind::Storage),
            };
            let bytes = if matches!(buffer, Buffer::Outputs | Buffer::Addressed) {
                record.blank(rows)
            } else {
                for set in &mut job.further_inputs {
                    set.buffers.push((index, record.fill(rows, &mut self.rng).into()));
                }
                record.fill(rows, &mut self.rng)
            };
            let (name, element) = (
                format!("{prefix}{buffer:?}").to_lowercase(),
                Element::Data(DataType::scalar(ScalarType::Uint(32))),
            );
            let own = spvfuzz_job::Buffer { name, element, bytes: bytes.into(), image: None };
            job.buffers.push(own.clone());
            if self.is_addressed(buffer) {
                let (name, bytes) = ("address".to_owned(), vec![0; 8].into());
                job.buffers.push(spvfuzz_job::Buffer { name, bytes, ..own });
                pipeline.push_constants = Some(index + 1);
                pipeline.addresses.push(Address { holder: index + 1, offset: 0, target: index });
                continue;
            }
            let (set, binding) = self.binding_of(buffer as u32);
            pipeline.bindings.push(Binding {
                set,
                binding,
                kind,
                descriptors: vec![Descriptor::of_buffer(index)],
            });
        }
        for (number, image) in (0..).zip(&self.images) {
            image.bind(&format!("{prefix}image{number}"), job, pipeline, &mut self.rng);
        }
        self.bind_buffer_array(job, pipeline);
        self.edit.complete_interfaces();
        let Swarm { fixes_subgroups, subgroup_sizes: (lanes, _), .. } = self.rng.swarm;
        let subgroup = SubgroupControl {
            required_size: fixes_subgroups.then_some(SubgroupSize::Exactly(lanes)),
            fully_populated: fixes_subgroups,
            varying_size: false,
        };
        pipeline.stages.push(PipelineStage {
            specialization: self.specialization,
            subgroup,
            ..PipelineStage::new(self.stage, shader)
        });
        self.rng
    }
}
