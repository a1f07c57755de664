//! The other stages of a pipeline for a shader that is only compiled.
//!
//! They write all that it reads and read all that it writes, so that a linker can drop none of it.

use spirv::{BuiltIn, Decoration, ExecutionMode as Mode, Op, StorageClass as Class};
use spvfuzz_ir::{EntryPoint, Id, Module};

use super::neighbour::{Neighbour, OUTPUT_COUNT, widened};
use crate::reflect::has_anywhere;
use crate::rules::TESSELLATION_MODES;
use crate::stages::{FLOAT, UINT};
use crate::{PipelineStage, Stage};

/// In the order of the pipeline. `None` if a type cannot be mirrored. The module's inputs and outputs
/// have to have passed reflection, which bounds their size.
pub fn other_stages(module: &Module, stage: &PipelineStage) -> Option<Vec<(Stage, Vec<u32>)>> {
    use Stage::*;
    let subject = Subject::of(module, stage)?;
    let is_per_primitive = |&id: &Id| has_anywhere(module, id, Decoration::PerPrimitiveEXT);
    let (before, after): (&[Stage], &[Stage]) = match stage.stage {
        Vertex => (&[], &[Fragment]),
        TessellationControl => (&[Vertex], &[TessellationEvaluation, Fragment]),
        TessellationEvaluation => (&[Vertex, TessellationControl], &[Fragment]),
        Geometry => (&[Vertex], &[Fragment]),
        Fragment if subject.entry.interface.iter().any(is_per_primitive) => (&[Mesh], &[]),
        Fragment => (&[Vertex], &[]),
        Task => (&[], &[Mesh, Fragment]),
        Mesh if subject.payload().is_some() => (&[Task], &[Fragment]),
        Mesh => (&[], &[Fragment]),
        Compute | RayGeneration => (&[], &[]),
        AnyHit | ClosestHit | Miss | Intersection | Callable => (&[RayGeneration], &[]),
    };
    let make = |own: &Stage| {
        let faces = [(before.last(), Class::Input), (after.first(), Class::Output)];
        let faced = faces.into_iter().find(|(next, _)| *next == Some(own)).map(|(_, class)| class);
        Some((*own, subject.neighbour(*own, faced)?))
    };
    before.iter().chain(after).map(make).collect()
}

/// The shader that stages are made up for.
pub struct Subject<'a> {
    pub module: &'a Module,
    pub stage: &'a PipelineStage,
    pub entry: EntryPoint,
}

impl<'a> Subject<'a> {
    pub fn of(module: &'a Module, stage: &'a PipelineStage) -> Option<Self> {
        Some(Self { module, stage, entry: stage.entry_in(module)? })
    }

    pub fn variables(&self, class: Class) -> impl Iterator<Item = Id> {
        let mut all = self.entry.interface.clone();
        all.sort();
        all.dedup();
        all.into_iter()
            .filter(move |&id| self.module.pointee(id).is_some_and(|(own, _)| own == class))
    }

    pub fn payload(&self) -> Option<Id> {
        Some(self.module.pointee(self.variables(Class::TaskPayloadWorkgroupEXT).next()?)?.1)
    }

    /// Whether a variable passes between the subject and a stage beside it.
    pub fn passes(&self, variable: Id, own: Stage) -> bool {
        let has_vertices = |stage| stage < Stage::Fragment;
        let is_per_vertex = self.module.built_in(variable).is_none_or(|built_in| {
            use BuiltIn::*;
            matches!(built_in, Position | PointSize)
        });
        !has_anywhere(self.module, variable, Decoration::BuiltIn)
            || (is_per_vertex && has_vertices(own) && has_vertices(self.stage.stage))
    }

    /// `faced` is the class of the subject's variables that it is next to.
    fn neighbour(&self, own: Stage, faced: Option<Class>) -> Option<Vec<u32>> {
        let mut it = Neighbour::new(own, self.module, self.stage);
        let mut value = self.begin(&mut it);
        let (four, mut written) = (it.own.lanes_type(FLOAT, 4), Vec::new());
        let variables = faced.into_iter().flat_map(|class| self.variables(class));
        for variable in variables.filter(|&variable| self.passes(variable, own)) {
            for part in it.mirror(variable)? {
                let operand = if faced == Some(Class::Input) {
                    let converted = it.convert(value, 4, FLOAT, widened(part.scalar));
                    it.write(part, converted);
                    written.extend(part.built_in);
                    value
                } else {
                    let read = it.read(part);
                    it.convert(read, 4, widened(part.scalar), FLOAT)
                };
                value = it.own.value(Op::FAdd, four, [value, operand]);
            }
        }
        self.end(&mut it, value, &written)?;
        Some(it.own.finish())
    }

    /// Gives the other tessellation stage its modes, with patches of `size` unless the subject has
    /// its own. Gives the spacing.
    pub fn tessellate(&self, it: &mut Neighbour<'_>, size: u32) -> Mode {
        let modes = || self.module.execution_modes(self.entry.function);
        let chosen = TESSELLATION_MODES.map(|group| {
            modes().map(|(mode, _)| mode).find(|mode| group.contains(mode)).unwrap_or(group[0])
        });
        chosen.into_iter().for_each(|mode| it.own.mode(mode, &[]));
        // One of the two stages has to give the size of a patch, and both have to agree on it.
        let given = modes().find(|&(mode, _)| mode == Mode::OutputVertices);
        let given = given.and_then(|(_, operands)| Some(operands.first()?.word()));
        it.vertices = given.unwrap_or(size);
        if it.own.stage == Stage::TessellationControl || given.is_none() {
            it.own.mode(Mode::OutputVertices, &[it.vertices]);
        }
        chosen[1]
    }

    /// Sets the modes, and gives four floats that differ between invocations.
    fn begin(&self, it: &mut Neighbour<'_>) -> Id {
        let own = it.own.stage;
        if matches!(own, Stage::TessellationControl | Stage::TessellationEvaluation) {
            self.tessellate(it, OUTPUT_COUNT);
        }
        if own.has_workgroups() {
            it.own.mode(Mode::LocalSize, &[OUTPUT_COUNT, 1, 1]);
        }
        let number = match own {
            Stage::Vertex => it.built_in(BuiltIn::VertexIndex, UINT, 1),
            Stage::TessellationControl => {
                it.element = it.built_in(BuiltIn::InvocationId, UINT, 1);
                it.element
            }
            Stage::Mesh => {
                it.own.mode(Mode::OutputVertices, &[OUTPUT_COUNT]);
                it.own.mode(Mode::OutputPrimitivesEXT, &[OUTPUT_COUNT]);
                it.own.mode(Mode::OutputTrianglesEXT, &[]);
                let count = it.own.edit().u32(OUTPUT_COUNT);
                it.own.statement(Op::SetMeshOutputsEXT, [count; 2]);
                it.element = it.built_in(BuiltIn::LocalInvocationIndex, UINT, 1);
                it.element
            }
            _ => it.element,
        };
        let (number, four) = (it.convert(number, 1, UINT, FLOAT), it.own.lanes_type(FLOAT, 4));
        it.own.value(Op::CompositeConstruct, four, [number; 4])
    }

    /// Writes what the stage has to, but for the built-ins that are `written`.
    fn end(&self, it: &mut Neighbour<'_>, value: Id, written: &[BuiltIn]) -> Option<()> {
        let [float, four] = [1, 4].map(|lanes| it.own.lanes_type(FLOAT, lanes));
        let first = it.own.pick(float, value, [0]);
        let payload = match (it.own.stage.has_workgroups(), self.payload()) {
            (true, Some(ty)) => Some(it.copy_type(ty, 0)?),
            _ => None,
        };
        let payload = payload.map(|ty| it.own.variable(Class::TaskPayloadWorkgroupEXT, ty));
        let outputs = match it.own.stage {
            Stage::Vertex => {
                vec![(BuiltIn::Position, four, value), (BuiltIn::PointSize, float, first)]
            }
            Stage::TessellationEvaluation => vec![(BuiltIn::Position, four, value)],
            Stage::TessellationControl => {
                for (built_in, count) in
                    [(BuiltIn::TessLevelOuter, 4), (BuiltIn::TessLevelInner, 2)]
                {
                    let levels = fill_array(it, built_in, (float, count), first);
                    it.own.edit().decorate(levels, Decoration::Patch, &[]);
                }
                Vec::new()
            }
            Stage::Mesh => {
                let ty = it.own.lanes_type(UINT, 3);
                let corners = it.own.edit().constant_of(ty, &[0, 1, 2]);
                fill_array(it, BuiltIn::PrimitiveTriangleIndicesEXT, (ty, OUTPUT_COUNT), corners);
                fill_array(it, BuiltIn::Position, (four, OUTPUT_COUNT), value);
                Vec::new()
            }
            Stage::Task => {
                let one = it.own.edit().u32(1);
                it.own.statement(Op::EmitMeshTasksEXT, [one; 3].into_iter().chain(payload));
                Vec::new()
            }
            Stage::Fragment => {
                it.write_color(0, FLOAT, value);
                Vec::new()
            }
            _ => Vec::new(),
        };
        for (built_in, ty, value) in outputs.into_iter().filter(|own| !written.contains(&own.0)) {
            let output = it.own.built_in(Class::Output, ty, built_in);
            it.own.statement(Op::Store, [output, value]);
        }
        Some(())
    }
}

/// Declares a built-in output of `count` elements, and sets each to `value`.
pub fn fill_array(
    it: &mut Neighbour<'_>,
    built_in: BuiltIn,
    (ty, count): (Id, u32),
    value: Id,
) -> Id {
    let array = it.own.array_type(ty, count);
    let output = it.own.built_in(Class::Output, array, built_in);
    let pointer = it.own.edit().pointer_type(Class::Output, ty);
    for index in 0..count {
        let index = it.own.edit().u32(index);
        let element = it.own.value(Op::AccessChain, pointer, [output, index]);
        it.own.statement(Op::Store, [element, value]);
    }
    output
}
