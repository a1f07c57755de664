//! A whole job: the entry point, its pipeline and its inputs.

use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, MemoryModel, Op, StorageClass,
};
use spvfuzz_ir::{At, Editor, Id, Inst, Module, Section, Type, Version, string_operands};
use spvfuzz_job::{
    Address, Attachment, Binding, Command, DataType, Descriptor, DescriptorKind, Draw, Element,
    Format, Graphics, ImageShape, InputSet, Job, Pipeline, PipelineStage, ScalarType, Shader,
    Stage, SubgroupControl, SubgroupSize,
};

use crate::leaf::Want;
use crate::pattern::Weights;
use crate::ranges::Bounded;
use crate::record::{Buffer, Record};
use crate::rng::Rng;
use crate::swarm::{Features, GPU_SUBGROUP_SIZE, Policy, Swarm};
use crate::ty::{F32, U32};
use crate::writer::{Scope, Writer};

/// No pixel's centre lies on its diagonal, so each pixel has one sure triangle.
pub const FRAMEBUFFER: [u32; 2] = [8, 2];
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
    write(rng).shaders[0].words.to_vec()
}

fn write(mut rng: Rng) -> Job {
    let (policy, is_fragment) = (rng.swarm.policy, rng.swarm.is_fragment);
    let stage = if is_fragment { Stage::Fragment } else { Stage::Compute };
    let mut module = Module::empty(rng.swarm.version);
    let mut edit = Editor::new(&mut module);
    let (function, block) = begin(&mut edit, stage, policy == Policy::Matrices);
    let (values, variables, nest, pattern, helpers, specialization) = Default::default();
    let mut writer = Writer {
        weights: Weights::draw(&mut rng),
        scope: Scope {
            function,
            block,
            returns: None,
            row: function,
            values,
            variables,
            nest,
            has_diverged: false,
        },
        records: Buffer::ALL.map(|_| Record::new(&mut edit)),
        invocations: invocations(&mut rng),
        statements_left: rng.within(match (policy, rng.swarm.is_small) {
            (Policy::Algebra | Policy::Folding | Policy::FloatControls, true) => 3..=9,
            (Policy::Algebra | Policy::Folding | Policy::FloatControls, false) => 30..=70,
            (Policy::Pressure, _) => 80..=160,
            (Policy::Matrices, _) => 2..=8,
            (Policy::Images, true) => 4..=14,
            (Policy::Images, false) => 15..=40,
            (_, true) => 8..=24,
            (Policy::Divergence | Policy::Arrays, false) => 15..=60,
            (_, false) => 40..=100,
        }),
        matrix_variables: Vec::new(),
        images: Vec::new(),
        local_id: None,
        varying: None,
        workgroup_bytes: 0,
        spec_ids: 0,
        edit,
        rng,
        pattern,
        helpers,
        specialization,
    };
    let groups = writer.write_main();
    let mut job = writer.job(stage, groups);
    job.shaders.push(Shader {
        name: "shader".to_owned(),
        words: module.to_words().into(),
        generated: false,
    });
    if is_fragment {
        add_draw(&mut job);
    }
    job
}

fn invocations(rng: &mut Rng) -> u32 {
    let Swarm { policy, is_fragment, cooperates, is_uniform, subgroup_sizes: (_, lanes), .. } =
        rng.swarm;
    if cooperates {
        INVOCATIONS.max(lanes * rng.one_of(&[1, 1, 1, 2]))
    } else if matches!(policy, Policy::Folding | Policy::Matrices) && !is_fragment {
        2
    } else if is_fragment || is_uniform || lanes < GPU_SUBGROUP_SIZE {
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

fn located(edit: &mut Editor<'_>, class: StorageClass, ty: &Type) -> Id {
    let ty = edit.type_id(ty);
    let variable = edit.add_global_variable(class, ty, None);
    edit.decorate(variable, Decoration::Location, &[0]);
    variable
}

impl Writer<'_> {
    fn add_mode(&mut self, mode: ExecutionMode, literals: &[u32]) {
        let inst = Inst::new(Op::ExecutionMode, [self.scope.function]).with_literals([mode as u32]);
        self.edit
            .add_to_section(Section::ExecutionModes, inst.with_literals(literals.iter().copied()));
    }

    /// Gives the number of workgroups.
    fn write_main(&mut self) -> u32 {
        let swarm = self.rng.swarm.clone();
        let groups = match (swarm.cooperates, swarm.is_uniform) {
            (true, _) => 1,
            (_, true) => self.invocations,
            _ => self.rng.one_of(&[1, 1, 2]),
        };
        if swarm.is_fragment {
            self.add_mode(ExecutionMode::OriginUpperLeft, &[]);
            self.varying = Some(located(&mut self.edit, StorageClass::Input, &F32.times(2).into()));
            let position = self.read_built_in(BuiltIn::FragCoord, F32.times(4));
            let [x, y] = [0, 1].map(|axis| {
                let coordinate = self.extract(F32, position, axis);
                self.emit(Op::ConvertFToU, U32, [coordinate])
            });
            let start = self.with_word(Op::IMul, y, FRAMEBUFFER[0]);
            self.scope.row = self.emit(Op::IAdd, U32, [start, x]);
        } else {
            let width = match swarm.policy {
                Policy::Matrices => {
                    self.require(Capability::CooperativeMatrixKHR);
                    self.require(Capability::VulkanMemoryModel);
                    swarm.subgroup_sizes.0
                }
                _ => self.invocations / groups,
            };
            self.add_mode(ExecutionMode::LocalSize, &[width, 1, 1]);
            let row =
                if swarm.is_uniform { BuiltIn::WorkgroupId } else { BuiltIn::GlobalInvocationId };
            let id = self.read_built_in(row, U32.times(3));
            self.scope.row = self.extract(U32, id, 0);
            if !swarm.is_uniform {
                let id = self.read_built_in(BuiltIn::LocalInvocationIndex, U32);
                self.local_id = Some(Bounded::of(id, U32, [0, i128::from(width) - 1]));
            }
        }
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
        if swarm.is_fragment {
            let color = located(&mut self.edit, StorageClass::Output, &U32.times(4).into());
            let value = self.pattern(Want::usual(U32.times(4)), 3).id;
            self.statement(Op::Store, [color, value]);
        }
        self.statement(Op::Return, []);
        groups
    }

    /// All but its shaders.
    fn job(mut self, stage: Stage, groups: u32) -> Job {
        let mut job =
            Job { further_inputs: vec![InputSet::default(); INPUT_SETS - 1], ..Job::default() };
        let mut pipeline = Pipeline { name: "pipeline".to_owned(), ..Pipeline::default() };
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
                format!("{buffer:?}").to_lowercase(),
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
            pipeline.bindings.push(Binding {
                set: 0,
                binding: buffer as u32,
                kind,
                descriptors: vec![Descriptor::of_buffer(index)],
            });
        }
        for (number, image) in (0..).zip(&self.images) {
            image.bind(number, &mut job, &mut pipeline, &mut self.rng);
        }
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
            ..PipelineStage::new(stage, 0)
        });
        job.pipelines.push(pipeline);
        job.commands.push(Command::Dispatch { pipeline: 0, groups: [groups, 1, 1] });
        job
    }
}

fn add_draw(job: &mut Job) {
    let format = Format::from_name("R32G32B32A32_UINT").expect("it is a format");
    let bytes = vec![0; format.texel_bytes() * INVOCATIONS as usize].into();
    let color = vec![Attachment { location: 0, buffer: job.buffers.len(), mip_level: 0 }];
    let image = Some(ImageShape::flat(FRAMEBUFFER[0], FRAMEBUFFER[1]));
    job.buffers.push(spvfuzz_job::Buffer {
        name: "color".to_owned(),
        element: Element::Texel(format),
        bytes,
        image,
    });
    job.pipelines[0].graphics =
        Some(Graphics { framebuffer: FRAMEBUFFER, color, ..Graphics::default() });
    job.pipelines[0].stages.insert(0, PipelineStage::new(Stage::Vertex, job.shaders.len()));
    job.shaders.push(Shader { name: "feeder".to_owned(), words: feeder().into(), generated: true });
    let draw = Draw::Rect { origin: [0.0; 2], size: FRAMEBUFFER.map(|side| side as f32) };
    job.commands = vec![Command::Draw { pipeline: 0, draw }];
}

/// A vertex shader that passes its position on, as the position and as a varying.
fn feeder() -> Vec<u32> {
    let mut module = Module::empty(Version(1, 0));
    let edit = &mut Editor::new(&mut module);
    let (at, [pair, four]) = (
        At::EndOf(begin(edit, Stage::Vertex, false).1),
        [2, 4].map(|lanes| Type::F32.times(lanes)),
    );
    let (input, varying) =
        (located(edit, StorageClass::Input, &four), located(edit, StorageClass::Output, &pair));
    let [pair, four] = [pair, four].map(|ty| edit.type_id(&ty));
    let position = edit.add_global_variable(StorageClass::Output, four, None);
    edit.decorate(position, Decoration::BuiltIn, &[BuiltIn::Position as u32]);
    let whole = edit.value(at, Op::Load, four, [input]);
    let half = edit.insert_value(
        at,
        Inst::typed(Op::VectorShuffle, pair, [whole, whole]).with_literals([0, 1]),
    );
    edit.statement(at, Op::Store, [position, whole]);
    edit.statement(at, Op::Store, [varying, half]);
    edit.statement(at, Op::Return, []);
    edit.complete_interfaces();
    module.to_words()
}
