//! A case with one of its shaders open for editing.

use spvfuzz_ir::spirv::{BuiltIn, ExecutionMode};
use spvfuzz_ir::{Editor, Id, Inst, InstRef, Module, Op, Section, Type};
use spvfuzz_job::reflect::Interface;
use spvfuzz_job::{
    Binding, Buffer, Command, DataType, Descriptor, DescriptorKind, Draw, Element, Job, Pipeline,
    PipelineStage, Stage,
};

pub use spvfuzz_job::declare::{buffer_variable, built_in_input, laid_out_struct, runtime_array};

use super::case::Case;

#[derive(Clone)]
pub struct EditableCase {
    /// Its words for the open shader are those from before any edit.
    pub job: Job,
    pub module: Module,
    /// The index of the open shader, which need not be the one under test.
    pub shader: usize,
    under_test: usize,
}

impl EditableCase {
    pub fn open(case: &Case, shader: usize) -> Option<Self> {
        let module = Module::from_words(&case.job.shaders[shader].words).ok()?;
        Some(Self { job: case.job.clone(), module, shader, under_test: case.shader })
    }

    pub fn to_case(&self) -> Case {
        let job = self.job.with_shader(self.shader, &self.module.to_words(), None);
        Case { job, shader: self.under_test }
    }

    pub fn is_under_test(&self) -> bool {
        self.shader == self.under_test
    }

    pub fn edit(&mut self) -> Editor<'_> {
        Editor::new(&mut self.module)
    }

    fn stage_in<'a>(&self, pipeline: &'a Pipeline) -> Option<&'a PipelineStage> {
        pipeline.stages.iter().find(|stage| stage.shader == self.shader)
    }

    /// The stage as which the shader last runs.
    pub fn stage(&self) -> Option<&PipelineStage> {
        let pipelines = self.job.commands.iter().rev().filter_map(Command::compiles);
        pipelines.into_iter().find_map(|index| self.stage_in(&self.job.pipelines[index]))
    }

    pub fn interface(&self, stage: &PipelineStage) -> Option<Interface> {
        Interface::of(&self.module, stage.stage, &stage.entry_point, &stage.specialization).ok()
    }

    pub fn workgroup_size(&self) -> Option<[u32; 3]> {
        self.interface(self.stage()?)?.workgroup_size
    }

    /// The `WorkgroupSize` constant would override the mode, so it becomes an ordinary one.
    pub fn set_workgroup_size(&mut self, size: [u32; 3]) -> Option<()> {
        let entry = *self.interface(self.stage()?)?.functions.first()?;
        let stages = self.job.pipelines.iter_mut().flat_map(|pipeline| &mut pipeline.stages);
        for stage in stages.filter(|stage| stage.shader == self.shader) {
            // The new width may not fill them.
            stage.subgroup.fully_populated = false;
        }
        let mut edit = self.edit();
        let sets_size = |inst: &Inst| match inst.op {
            Op::Decorate => {
                let built_in = inst.id(0).and_then(|id| edit.built_in(id));
                built_in == Some(BuiltIn::WorkgroupSize)
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                let mode = inst.literal(1).and_then(ExecutionMode::from_u32);
                matches!(mode, Some(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId))
                    && inst.id(0) == Some(entry)
            }
            _ => false,
        };
        let old: Vec<InstRef> = edit.all_insts().filter(|&inst| sets_size(&edit[inst])).collect();
        old.into_iter().for_each(|inst| edit.remove(inst));
        let mode =
            Inst::new(Op::ExecutionMode, [entry]).with_literals([ExecutionMode::LocalSize as u32]);
        edit.add_to_section(Section::ExecutionModes, mode.with_literals(size));
        Some(())
    }

    /// How many invocations or pixels the job's commands cover.
    pub fn invocations(&self) -> u64 {
        let volume = |sizes: &[u32]| {
            sizes.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()))
        };
        let workgroup = volume(&self.workgroup_size().unwrap_or([1; 3]));
        let each = self.job.commands.iter().map(|command| match command {
            Command::Dispatch { groups, .. } => volume(groups).saturating_mul(workgroup),
            Command::Draw { draw: Draw::Rect { size, .. } | Draw::Grid { size, .. }, .. } => {
                volume(&size.map(|length| length.ceil() as u32))
            }
            Command::Draw { pipeline, .. } => volume(&self.framebuffer(*pipeline)),
            _ => 0,
        });
        each.fold(0, u64::saturating_add)
    }

    pub fn framebuffer(&self, pipeline: usize) -> [u32; 2] {
        self.job.pipelines[pipeline].graphics.as_ref().map_or([1; 2], |it| it.framebuffer)
    }

    /// Bounds on the global invocation id or the pixel. `None` in other stages.
    pub fn grid(&self) -> Option<[u32; 3]> {
        self.stage().filter(|stage| matches!(stage.stage, Stage::Compute | Stage::Fragment))?;
        let size = self.workgroup_size().unwrap_or([1; 3]);
        let extent = |command: &Command| {
            let pipeline = command.compiles()?;
            self.stage_in(&self.job.pipelines[pipeline])?;
            let [width, height] = self.framebuffer(pipeline);
            Some(match command {
                Command::Dispatch { groups, .. } => {
                    [0, 1, 2].map(|axis| groups[axis].saturating_mul(size[axis]))
                }
                _ => [width, height, 1],
            })
        };
        let extents = self.job.commands.iter().filter_map(extent);
        extents.reduce(|most, each| [0, 1, 2].map(|axis| most[axis].max(each[axis])))
    }

    /// Inserts code that numbers the invocations of [`EditableCase::grid`], with x running fastest.
    pub fn invocation_index(&mut self, at: InstRef) -> Option<Id> {
        let (grid, is_compute) = (self.grid()?, self.stage()?.stage == Stage::Compute);
        let mut edit = self.edit();
        let variable = match is_compute {
            true => built_in_input(&mut edit, BuiltIn::GlobalInvocationId, &Type::U32.times(3)),
            false => built_in_input(&mut edit, BuiltIn::FragCoord, &Type::F32.times(4)),
        };
        let (uint, vector) = (edit.type_id(&Type::U32), edit.pointee(variable)?.1);
        let (lane, position) = (edit.lanes(vector).0, edit.value(at, Op::Load, vector, [variable]));
        let mut index = None;
        for axis in (0..3).rev().filter(|&axis| axis == 0 || grid[axis] > 1) {
            let extract = Inst::typed(Op::CompositeExtract, lane, [position]);
            let mut coordinate = edit.insert_value(at, extract.with_literals([axis as u32]));
            if lane != uint {
                let convert = if is_compute { Op::Bitcast } else { Op::ConvertFToU };
                coordinate = edit.value(at, convert, uint, [coordinate]);
            }
            index = Some(index.map_or(coordinate, |outer| {
                let extent = edit.u32(grid[axis]);
                let scaled = edit.value(at, Op::IMul, uint, [outer, extent]);
                edit.value(at, Op::IAdd, uint, [scaled, coordinate])
            }));
        }
        index
    }

    /// Binds a new buffer wherever the shader is used, and returns its binding in set 0.
    pub fn bind(&mut self, name: &str, kind: DescriptorKind, ty: DataType, bytes: Vec<u8>) -> u32 {
        let (binding, index) = (self.job.free_binding(), self.job.buffers.len());
        // A buffer that has the name is one from an earlier edit, and on its way out.
        if let Some(earlier) = self.job.buffers.iter_mut().find(|buffer| buffer.name == name) {
            earlier.name = format!("{name}_{index}");
        }
        let (name, element) = (name.to_owned(), Element::Data(ty));
        self.job.buffers.push(Buffer { name, element, bytes: bytes.into(), image: None });
        for pipeline in &mut self.job.pipelines {
            if pipeline.stages.iter().any(|stage| stage.shader == self.shader) {
                let descriptors = vec![Descriptor::of_buffer(index)];
                pipeline.bindings.push(Binding { set: 0, binding, kind, descriptors });
            }
        }
        binding
    }
}

/// Inserts a store of `value` to the part of `variable` that `path` leads to.
pub fn store_at(
    edit: &mut Editor<'_>,
    at: InstRef,
    (variable, path): (Id, &[Id]),
    value: Id,
) -> Option<()> {
    let (class, ty) = (edit.pointee(variable)?.0, edit.type_of(value)?);
    let pointer_type = edit.pointer_type(class, ty);
    let chain = std::iter::once(variable).chain(path.iter().copied());
    let pointer = edit.value(at, Op::AccessChain, pointer_type, chain);
    edit.statement(at, Op::Store, [pointer, value]);
    Some(())
}

/// 1 for true and 0 for false.
pub fn bool_to_uint(edit: &mut Editor<'_>, at: InstRef, value: Id) -> Id {
    let (uint, one, zero) = (edit.type_id(&Type::U32), edit.u32(1), edit.u32(0));
    edit.value(at, Op::Select, uint, [value, one, zero])
}
