//! The draw that runs a shader of a stage before the rasterizer, and records its outputs in a buffer.
//!
//! The stage before it loads its inputs from a buffer. [`super::shown`] says how the shader is edited.

use spirv::{BuiltIn, Capability, Decoration, ExecutionMode as Mode, Op, StorageClass as Class};
use spvfuzz_ir::{Id, Module, Type};

use super::neighbour::{Neighbour, Part, widened};
use super::pipeline::{Subject, fill_array};
use super::records::Records;
use super::shown::{Shown, nearest_step, show};
use super::{Error, Role, Template, name_of};
use crate::reflect::{Interface, element_type, has_anywhere};
use crate::stages::{self, FLOAT, StageBuilder, UINT};
use crate::{Command, DataType, Draw, Graphics, PipelineStage, ScalarType, Stage, Topology, tools};

/// How many patches, primitives or workgroups are drawn. A vertex shader gets 12 times as many vertices.
const PRIMITIVES: u32 = 4;
/// Devices have a few dozen.
const MAX_LOCATIONS: u32 = 128;
/// Every device allows patches of this size.
const MAX_PATCH_SIZE: u32 = 32;

impl Template {
    pub(super) fn add_recorded_draw(
        &mut self,
        module: &Module,
        interface: &Interface,
    ) -> Result<(), Error> {
        let stage = self.job.pipelines[0].stages[0].clone();
        let unfit = || Error::unsupported("the inputs or outputs of this stage");
        let mut slots =
            interface.inputs.iter().chain(&interface.outputs).flat_map(|own| &own.slots);
        if slots.any(|slot| slot.end_location() > MAX_LOCATIONS) {
            return Err(Error::unsupported(format!("over {MAX_LOCATIONS} locations")));
        }
        // The small scale is for shaders that look their vertices up in a table of three.
        let (count, vertices) =
            if self.scale.groups == 1 { (1, 3) } else { (PRIMITIVES, 12 * PRIMITIVES) };
        let subject = Subject::of(module, &stage).ok_or_else(unfit)?;
        let mut graphics = Graphics { framebuffer: [1, 1], ..Graphics::default() };
        let (topology, size) = match stage.stage {
            Stage::Geometry => {
                let mut modes = module.execution_modes(subject.entry.function);
                let topology =
                    modes.find_map(|(mode, _)| Topology::feeding(mode)).ok_or_else(unfit)?;
                (topology, topology.vertices().unwrap_or(1))
            }
            Stage::TessellationControl | Stage::TessellationEvaluation => {
                graphics.state.patch_size = patch_size(&subject);
                (Topology::PatchList, graphics.state.patch_size)
            }
            _ => (Topology::PointList, 1),
        };
        let vertices = if stage.stage == Stage::Vertex { vertices } else { count * size };
        let mut draw = Draw::arrays(topology, vertices);
        self.span = [vertices, 1];
        match stage.stage {
            Stage::Vertex => self.add_attributes(module, interface, &mut graphics, vertices)?,
            Stage::Task | Stage::Mesh => {
                let groups = if stage.stage == Stage::Task { 1 } else { count.min(2) };
                let [x, y, z] =
                    interface.workgroup_size.unwrap_or([1; 3]).map(|it| it.clamp(1, 1024));
                self.span = [x * groups, y * z];
                let has_task = stage.stage == Stage::Mesh && subject.payload().is_some();
                if has_task {
                    self.add_source(
                        Stage::Task,
                        task_source(&subject, groups, self.job.free_binding()),
                    )?;
                }
                draw = Draw::Mesh { groups: [if has_task { 1 } else { groups }, 1, 1] };
            }
            _ => {
                let own = if stage.stage == Stage::TessellationEvaluation {
                    self.add_stage(
                        Stage::Vertex,
                        "vertices",
                        StageBuilder::new(Stage::Vertex).finish(),
                    );
                    Stage::TessellationControl
                } else {
                    Stage::Vertex
                };
                self.add_source(
                    own,
                    source(&subject, own, size, vertices, self.job.free_binding()),
                )?;
            }
        }
        if graphics.vertex_inputs.is_empty() && draw.topology().is_some() {
            // Amber draws no arrays without one.
            let data = DataType::scalar(UINT);
            graphics.vertex_inputs.push(self.vertex_input(
                "unused".to_owned(),
                0,
                data,
                vertices,
            )?);
        }

        let binding = self.job.free_binding();
        let (own, words, records) = if stage.stage == Stage::Task {
            self.add_stage(Stage::Fragment, "fragments", stages::empty_fragment());
            mesh_recorder(&subject, binding).ok_or_else(unfit)?
        } else {
            let mut edited = module.clone();
            let mut shown = show(&mut edited, &stage, vertices).ok_or_else(unfit)?;
            let words = edited.to_words();
            tools::validate(&words).map_err(|_| unfit())?;
            self.job.shaders[0].words = words.into();
            let mut last = stage.clone();
            if stage.stage == Stage::TessellationControl {
                let words;
                (words, shown) = forwarding(&edited, &stage, &shown).ok_or_else(unfit)?;
                (edited, last) = (
                    Module::from_words(&words).map_err(Error::bad)?,
                    PipelineStage::new(Stage::TessellationEvaluation, 0),
                );
                self.add_stage(last.stage, "forwarding", words);
            }
            let rows = if stage.stage == Stage::Vertex { 1 } else { count * shown.size[0] };
            fragment_recorder(&edited, &last, &shown, rows, binding).ok_or_else(unfit)?
        };
        self.add_stage(own, "recorder", words);
        self.check_room(records.bytes)?;
        let binding = records.bind("outputs", &mut self.job);
        let pipeline = &mut self.job.pipelines[0];
        pipeline.bindings.push(binding);
        pipeline.graphics = Some(graphics);
        self.job.commands.push(Command::Draw { pipeline: 0, draw });
        Ok(())
    }

    fn add_attributes(
        &mut self,
        module: &Module,
        interface: &Interface,
        graphics: &mut Graphics,
        count: u32,
    ) -> Result<(), Error> {
        for varying in &interface.inputs {
            for slot in &varying.slots {
                if slot.scalar.bytes() == 8 {
                    return Err(Error::unsupported("64-bit attributes"));
                } else if graphics.vertex_inputs.iter().all(|input| input.location != slot.location)
                {
                    let name = name_of(module, [varying.variable; 2], || {
                        format!("input{}", slot.location)
                    });
                    let data = DataType { rows: 4, ..DataType::scalar(widened(slot.scalar)) };
                    let input = self.vertex_input(name, slot.location, data, count)?;
                    self.fill_elements(input.buffer, Role::Number);
                    graphics.vertex_inputs.push(input);
                }
            }
        }
        Ok(())
    }

    /// Adds a stage, and the buffer that it loads from.
    fn add_source(&mut self, stage: Stage, words: Option<Vec<u32>>) -> Result<(), Error> {
        let words = words.ok_or_else(|| Error::unsupported("the types of its inputs"))?;
        let module = Module::from_words(&words).map_err(Error::bad)?;
        let interface = Interface::of(&module, stage, "main", &[])
            .map_err(|it| Error::unsupported(it.to_string()))?;
        self.add_stage(stage, "source", words);
        self.add_descriptors(&module, &interface)
    }
}

/// The size that a tessellation shader declares or indexes its vertices up to, and at least four.
fn patch_size(Subject { module, stage, entry }: &Subject) -> u32 {
    let declared = module.execution_modes(entry.function).find(|own| own.0 == Mode::OutputVertices);
    let declared = declared.and_then(|(_, operands)| Some(operands.first()?.word()));
    let arrayed = entry.interface.iter().filter(|&&id| {
        module.pointee(id).is_some_and(|(class, ty)| {
            class == Class::Input && element_type(module, stage.stage, id) != Some(ty)
        })
    });
    let uses = arrayed.flat_map(|&variable| module.operand_uses(variable));
    let indices = uses.filter_map(|usage| module.constant_u32(module[usage.inst].id(1)?));
    let least = indices.map(|index| index.saturating_add(1)).max().unwrap_or(1);
    match declared {
        Some(size) if stage.stage == Stage::TessellationEvaluation => size,
        _ => least.max(declared.unwrap_or(4)),
    }
    .clamp(1, MAX_PATCH_SIZE)
}

fn kinds(parts: &[Part]) -> Vec<(ScalarType, u32)> {
    parts.iter().map(|part| (part.scalar, part.lanes)).collect()
}

/// Sets each part from the record whose index it comes with.
fn load(it: &mut Neighbour<'_>, parts: &[Part], indices: &[Id], count: u32, binding: u32) {
    if !parts.is_empty() {
        let records = Records::new(&mut it.own, "inputs", binding, kinds(parts), count);
        records.mark_read_only(&mut it.own);
        for (member, (&part, &index)) in parts.iter().zip(indices).enumerate() {
            records.load_into(it, index, member, part);
        }
    }
}

/// A vertex or tessellation control shader that gives the subject its inputs.
fn source(
    subject: &Subject,
    own: Stage,
    size: u32,
    vertices: u32,
    binding: u32,
) -> Option<Vec<u32>> {
    let mut it = Neighbour::new(own, subject.module, subject.stage);
    let (first, index) = if own == Stage::Vertex {
        let index = it.built_in(BuiltIn::VertexIndex, UINT, 1);
        (index, index)
    } else {
        let level = if subject.tessellate(&mut it, size) == Mode::SpacingFractionalOdd {
            3.0_f32
        } else {
            2.0
        };
        let float = it.own.lanes_type(FLOAT, 1);
        let level = it.own.edit().constant_of(float, &[level.to_bits().into()]);
        for (built_in, count) in [(BuiltIn::TessLevelOuter, 4), (BuiltIn::TessLevelInner, 2)] {
            let levels = fill_array(&mut it, built_in, (float, count), level);
            it.own.edit().decorate(levels, Decoration::Patch, &[]);
        }
        it.element = it.built_in(BuiltIn::InvocationId, UINT, 1);
        let (patch, zero) = (it.built_in(BuiltIn::PrimitiveId, UINT, 1), it.own.edit().u32(0));
        (it.own.multiply_add(patch, size, zero), it.own.multiply_add(patch, size, it.element))
    };
    let (mut parts, mut indices) = (Vec::new(), Vec::new());
    for variable in subject.variables(Class::Input).filter(|&id| subject.passes(id, own)) {
        parts.extend(it.mirror(variable)?);
        let is_patch = has_anywhere(subject.module, variable, Decoration::Patch);
        indices.resize(parts.len(), if is_patch { first } else { index });
    }
    load(&mut it, &parts, &indices, vertices, binding);
    Some(it.own.finish())
}

fn task_source(subject: &Subject, groups: u32, binding: u32) -> Option<Vec<u32>> {
    let mut it = Neighbour::new(Stage::Task, subject.module, subject.stage);
    it.own.mode(Mode::LocalSize, &[1; 3]);
    let (payload, parts) = it.payload(subject.payload()?)?;
    let [zero, one, groups] = [0, 1, groups].map(|number| it.own.edit().u32(number));
    load(&mut it, &parts, &vec![zero; parts.len()], 1, binding);
    it.own.statement(Op::EmitMeshTasksEXT, [groups, one, one, payload]);
    Some(it.own.finish())
}

/// A tessellation evaluation shader that passes on one of a control shader's vertices at each point.
fn forwarding(module: &Module, stage: &PipelineStage, shown: &Shown) -> Option<(Vec<u32>, Shown)> {
    let mut it = Neighbour::new(Stage::TessellationEvaluation, module, stage);
    it.own.edit().require_capability(Capability::TessellationPointSize);
    for mode in [Mode::Isolines, Mode::SpacingEqual, Mode::VertexOrderCw, Mode::PointMode] {
        it.own.mode(mode, &[]);
    }
    let (size, uint) = (shown.size[1] - 1, it.own.lanes_type(UINT, 1));
    let (coordinate, end) = (it.built_in(BuiltIn::TessCoord, FLOAT, 3), it.own.end());
    let (cell, length) =
        (nearest_step(&mut it.own.edit(), end, coordinate, 0, size), it.own.edit().u32(size));
    (it.element, it.unused) = (it.own.value(Op::UMod, uint, [cell, length]), shown.unused.clone());
    let mut values = vec![it.built_in(BuiltIn::PrimitiveId, UINT, 1), cell];
    for &variable in &shown.outputs {
        let parts = it.mirror(variable)?;
        values.extend(parts.into_iter().map(|part| it.load(part)));
    }
    let outputs = Vec::from_iter((0..).zip(values).map(|(location, value)| {
        let ty = it.own.edit().type_of(value).expect("it is a value");
        let output = it.own.located(Class::Output, ty, location);
        it.own.statement(Op::Store, [output, value]);
        output
    }));
    let one = u64::from(1.0_f32.to_bits());
    for (built_in, bits) in [(BuiltIn::Position, &[0, 0, 0, one][..]), (BuiltIn::PointSize, &[one])]
    {
        let ty = it.own.lanes_type(FLOAT, bits.len() as u32);
        let (output, value) =
            (it.own.built_in(Class::Output, ty, built_in), it.own.edit().constant_of(ty, bits));
        it.own.statement(Op::Store, [output, value]);
    }
    let (&place, outputs) = outputs.split_first_chunk()?;
    let shown = Shown {
        outputs: outputs.to_vec(),
        unused: Vec::new(),
        place: Some(place),
        size: shown.size,
    };
    Some((it.own.finish(), shown))
}

type Recorder = (Stage, Vec<u32>, Records);

/// Each record starts with a 1, so that a point with no outputs shows too.
fn fragment_recorder(
    module: &Module,
    stage: &PipelineStage,
    shown: &Shown,
    rows: u32,
    binding: u32,
) -> Option<Recorder> {
    let mut it = Neighbour::new(Stage::Fragment, module, stage);
    it.unused.clone_from(&shown.unused);
    let variables = shown.place?.into_iter().chain(shown.outputs.iter().copied());
    let parts = variables.map(|variable| it.mirror(variable)).collect::<Option<Vec<_>>>()?.concat();
    let [row, cell] = [0, 1].map(|index| it.load(parts[index]));
    let (index, one) = (it.own.multiply_add(row, shown.size[1], cell), it.own.edit().u32(1));
    let records =
        Records::new(&mut it.own, "outputs", binding, kinds(&parts[1..]), rows * shown.size[1]);
    records.store(&mut it.own, index, 0, one);
    for (member, &part) in (1..).zip(&parts[2..]) {
        let value = it.load(part);
        records.store(&mut it.own, index, member, value);
    }
    Some((Stage::Fragment, it.own.finish(), records))
}

/// The first workgroup records how many a task shader has launched, and their payload.
fn mesh_recorder(subject: &Subject, binding: u32) -> Option<Recorder> {
    let mut it = Neighbour::new(Stage::Mesh, subject.module, subject.stage);
    it.own.mode(Mode::LocalSize, &[1; 3]);
    it.own.mode(Mode::OutputVertices, &[3]);
    it.own.mode(Mode::OutputPrimitivesEXT, &[1]);
    it.own.mode(Mode::OutputTrianglesEXT, &[]);
    let [truth, truths, triple] = [Type::Bool, Type::Bool.times(3), Type::U32.times(3)]
        .map(|own| it.own.edit().type_id(&own));
    let (zero, origin) = (it.own.edit().u32(0), it.own.edit().constant_of(triple, &[0; 3]));
    it.own.statement(Op::SetMeshOutputsEXT, [zero; 2]);
    let parts = match subject.payload() {
        Some(ty) => it.payload(ty)?.1,
        None => Vec::new(),
    };
    let records = Records::new(
        &mut it.own,
        "outputs",
        binding,
        [(UINT, 3)].into_iter().chain(kinds(&parts)),
        1,
    );
    let mut values = vec![it.built_in(BuiltIn::NumWorkgroups, UINT, 3)];
    values.extend(parts.iter().map(|&part| it.load(part)));
    let id = it.built_in(BuiltIn::WorkgroupId, UINT, 3);
    let are_zero = it.own.value(Op::IEqual, truths, [id, origin]);
    let is_first = it.own.value(Op::All, truth, [are_zero]);
    it.own.only_if(is_first, |own| {
        values
            .iter()
            .enumerate()
            .for_each(|(member, &value)| records.store(own, zero, member, value));
    });
    Some((Stage::Mesh, it.own.finish(), records))
}
