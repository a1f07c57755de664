//! Edits a shader of a stage before the rasterizer, so that all its outputs can be recorded.
//!
//! Made-up inputs would put its primitives anywhere, or nowhere. So its built-in outputs become
//! ordinary ones, and each of its vertices becomes a point at the centre of the screen. Two more
//! outputs, a row and a cell, say where the fragment shader is to record that point.

use spirv::{BuiltIn, Capability, Decoration, ExecutionMode as Mode, Op, StorageClass};
use spvfuzz_ir::{At, Editor, Id, Inst, InstRef, Module, Section, Type};

use crate::declare::{built_in_input, give_name, select_on};
use crate::reflect::{Interface, Slot, element_type, has_anywhere, used_built_ins};
use crate::rules::TESSELLATION_MODES;
use crate::{PipelineStage, Stage};

/// The made-up tessellation levels put each point within a twelfth of a multiple of a sixth.
const TESSELLATION_STEPS: u32 = 6;
/// No device has more vertices or primitives in a mesh, or vertices in a geometry shader.
const MOST_OUTPUTS: u32 = 1024;

pub struct Shown {
    /// The outputs to record.
    pub outputs: Vec<Id>,
    /// The members of blocks, as (type, index), that it declares and never writes.
    pub unused: Vec<(Id, u32)>,
    /// The outputs for the row and the cell. A tessellation control shader has none.
    pub place: Option<[Id; 2]>,
    /// How many rows one primitive or workgroup takes, and the cells in a row.
    pub size: [u32; 2],
}

struct Showing<'a> {
    edit: Editor<'a>,
    stage: &'a PipelineStage,
    main: Id,
}

/// `None` if its outputs cannot be shown. `vertices` is how many a vertex shader will run for.
pub fn show(module: &mut Module, stage: &PipelineStage, vertices: u32) -> Option<Shown> {
    let entry = stage.entry_in(module)?;
    // Other entry points may share the outputs that change.
    let heads = [Section::EntryPoints, Section::ExecutionModes].map(|own| module.section(own));
    let others = heads.concat().into_iter().filter(|&inst| match module[inst].op {
        Op::EntryPoint => inst != entry.inst,
        _ => module[inst].id(0) != Some(entry.function),
    });
    let others = Vec::from_iter(others);
    let mut it = Showing { edit: Editor::new(module), stage, main: entry.function };
    others.into_iter().for_each(|inst| it.edit.remove(inst));
    let unused = it.relocate_built_ins()?;
    let start = it.edit.block_start(it.edit.function(it.main).blocks()[0]);
    let (place, size) = match stage.stage {
        Stage::TessellationControl => (None, [1, it.fix_levels(start)? + 1]),
        Stage::TessellationEvaluation => {
            (Some(it.place_by_coordinate(start)?), [1, (TESSELLATION_STEPS + 1).pow(2)])
        }
        Stage::Geometry => it.place_emitted().map(|(place, size)| (Some(place), size))?,
        Stage::Mesh => it.place_mesh().map(|(place, size)| (Some(place), size))?,
        _ => {
            let (point, row) = (it.declare_point(None)?, it.edit.u32(0));
            let cell = it.read(start, BuiltIn::VertexIndex)?;
            (Some(it.write_point(start, point, [row, cell])), [1, vertices])
        }
    };
    it.edit.complete_interfaces();
    let outputs =
        it.interface()?.outputs.into_iter().filter(|own| own.used).map(|own| own.variable);
    let outputs = outputs.filter(|own| !place.is_some_and(|place| place.contains(own))).collect();
    Some(Shown { outputs, unused, place, size })
}

impl Showing<'_> {
    fn interface(&self) -> Option<Interface> {
        let PipelineStage { stage, entry_point, specialization, .. } = self.stage;
        Interface::of(&self.edit, *stage, entry_point, specialization).ok()
    }

    fn variables(&self) -> Vec<Id> {
        self.stage.entry_in(&self.edit).map_or(Vec::new(), |entry| entry.interface)
    }

    fn mode(&self, wanted: Mode) -> Option<u32> {
        let (_, operands) = self.edit.execution_modes(self.main).find(|own| own.0 == wanted)?;
        Some(operands.first()?.word()).filter(|count| (1..=MOST_OUTPUTS).contains(count))
    }

    /// Removes some execution modes, and adds one.
    fn replace_modes(&mut self, old: &[Mode], new: Mode, operands: &[u32]) {
        for inst in self.edit.section(Section::ExecutionModes).to_vec() {
            let mode = self.edit[inst].literal(1).and_then(Mode::from_u32);
            if mode.is_some_and(|mode| mode == new || old.contains(&mode)) {
                self.edit.remove(inst);
            }
        }
        let inst = Inst::new(Op::ExecutionMode, [self.main]).with_literals([new as u32]);
        self.edit.add_to_section(Section::ExecutionModes, inst.with_literals(operands.to_vec()));
    }

    fn find(&self, op: Op) -> Vec<InstRef> {
        let code = self.edit.functions().iter().flat_map(|&function| self.edit.body(function));
        code.filter(|&inst| self.edit[inst].op == op).collect()
    }

    /// Gives an output the first location after all others.
    fn locate(&mut self, variable: Id) -> Option<()> {
        let outputs = self.interface()?.outputs.into_iter().filter(|own| own.variable != variable);
        let end = outputs.flat_map(|own| own.slots).map(|slot| Slot::end_location(&slot)).max();
        self.edit.decorate(variable, Decoration::Location, &[end.unwrap_or(0)]);
        Some(())
    }

    /// Gives the members that nothing writes.
    fn relocate_built_ins(&mut self) -> Option<Vec<(Id, u32)>> {
        let (stage, mut unused) = (self.stage.stage, Vec::new());
        let used = used_built_ins(&self.edit, stage, &self.interface()?, StorageClass::Output);
        for variable in self.variables() {
            let is_output = self.edit.pointee(variable)?.0 == StorageClass::Output;
            if !is_output || !has_anywhere(&self.edit, variable, Decoration::BuiltIn) {
                continue;
            }
            let block = element_type(&self.edit, stage, variable)?;
            let shares =
                |&id: &Id| id != variable && element_type(&self.edit, stage, id) == Some(block);
            if self.edit.members(block).next().is_some() && self.variables().iter().any(shares) {
                return None;
            }
            let implied = match self.edit.built_in(variable) {
                Some(BuiltIn::TessLevelOuter | BuiltIn::TessLevelInner) => Some(Decoration::Patch),
                Some(
                    BuiltIn::PrimitivePointIndicesEXT
                    | BuiltIn::PrimitiveLineIndicesEXT
                    | BuiltIn::PrimitiveTriangleIndicesEXT,
                ) => Some(Decoration::PerPrimitiveEXT),
                _ => None,
            };
            if let Some(implied) = implied.filter(|&own| !self.edit.has_decoration(variable, own)) {
                self.edit.decorate(variable, implied, &[]);
            }
            for inst in self.edit.section(Section::Annotations).to_vec() {
                let (own, built_in) = (&self.edit[inst], Some(Decoration::BuiltIn as u32));
                if own.op == Op::MemberDecorate
                    && own.id(0) == Some(block)
                    && own.literal(2) == built_in
                {
                    let is_used = own
                        .literal(3)
                        .and_then(BuiltIn::from_u32)
                        .is_some_and(|it| used.contains(&it));
                    unused
                        .extend(own.literal(1).filter(|_| !is_used).map(|member| (block, member)));
                    self.edit.remove(inst);
                } else if own.op == Op::Decorate
                    && own.id(0) == Some(variable)
                    && own.literal(1) == built_in
                {
                    self.edit.remove(inst);
                }
            }
            // Other compilers take a name that starts with `gl_` for the built-in.
            for inst in self.edit.section(Section::Names).to_vec() {
                let own = &self.edit[inst];
                if own.id(0).is_some_and(|id| id == variable || id == block) {
                    let at = 1 + usize::from(own.op == Op::MemberName);
                    let name = own.string(at).replacen("gl_", "was_", 1);
                    self.edit.modify(inst, |own| {
                        own.operands.truncate(at);
                        own.operands.extend(spvfuzz_ir::string_operands(&name));
                    });
                }
            }
            self.locate(variable)?;
        }
        Some(unused)
    }

    /// Declares an output, or an array of `length` of them.
    fn output(&mut self, ty: Type, length: Option<u32>) -> Id {
        let ty = length.map_or(ty.clone(), |length| Type::Array(ty.into(), length));
        let ty = self.edit.type_id(&ty);
        let variable = self.edit.add_global_variable(StorageClass::Output, ty, None);
        if let Some(entry) = self.stage.entry_in(&self.edit) {
            self.edit.modify(entry.inst, |inst| inst.operands.push(variable.into()));
        }
        variable
    }

    fn built_in(&mut self, built_in: BuiltIn, ty: Type, length: Option<u32>) -> Id {
        let variable = self.output(ty, length);
        self.edit.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        variable
    }

    fn located(&mut self, name: &str, ty: Type, primitives: Option<u32>) -> Option<Id> {
        let variable = self.output(ty, primitives);
        if primitives.is_some() {
            self.edit.decorate(variable, Decoration::PerPrimitiveEXT, &[]);
        }
        give_name(&mut self.edit, variable, name);
        self.locate(variable).map(|()| variable)
    }

    /// The position, the size, the row and the cell. A mesh has arrays of its vertices and primitives.
    fn declare_point(&mut self, mesh: Option<[u32; 2]>) -> Option<[Id; 4]> {
        match self.stage.stage {
            Stage::Geometry => self.edit.require_capability(Capability::GeometryPointSize),
            Stage::TessellationEvaluation => {
                self.edit.require_capability(Capability::TessellationPointSize)
            }
            _ => {}
        }
        let [vertices, primitives] = [0, 1].map(|index| Some(mesh?[index]));
        Some([
            self.built_in(BuiltIn::Position, Type::F32.times(4), vertices),
            self.built_in(BuiltIn::PointSize, Type::F32, vertices),
            self.located("record_row", Type::U32, primitives)?,
            self.located("record_cell", Type::U32, primitives)?,
        ])
    }

    /// Stores a value, or the same value in each element of an array.
    fn fill(&mut self, at: At, variable: Id, value: Id) {
        let (_, ty) = self.edit.pointee(variable).expect("it is a variable");
        let value = match self.edit.part_count(ty) {
            Some(count) if self.edit.type_of(value) != Some(ty) => {
                self.edit.value(at, Op::CompositeConstruct, ty, vec![value; count as usize])
            }
            _ => value,
        };
        self.edit.statement(at, Op::Store, [variable, value]);
    }

    fn floats(&mut self, lanes: &[f32]) -> Id {
        let ty = self.edit.type_id(&Type::F32.times(lanes.len() as u32));
        self.edit.constant_of(ty, &Vec::from_iter(lanes.iter().map(|own| u64::from(own.to_bits()))))
    }

    /// Gives the outputs of the row and the cell.
    fn write_point(&mut self, at: impl Into<At>, point: [Id; 4], [row, cell]: [Id; 2]) -> [Id; 2] {
        let values = [self.floats(&[0.0, 0.0, 0.0, 1.0]), self.floats(&[1.0]), row, cell];
        let at = at.into();
        point.into_iter().zip(values).for_each(|(variable, value)| self.fill(at, variable, value));
        [point[2], point[3]]
    }

    /// An integer input, or the first lane of one, as an unsigned number.
    fn read(&mut self, at: impl Into<At>, built_in: BuiltIn) -> Option<Id> {
        let lanes = if built_in == BuiltIn::WorkgroupId { 3 } else { 1 };
        let variable = built_in_input(&mut self.edit, built_in, &Type::U32.times(lanes));
        let (at, (_, ty), uint) =
            (at.into(), self.edit.pointee(variable)?, self.edit.type_id(&Type::U32));
        let (mut value, lane) =
            (self.edit.value(at, Op::Load, ty, [variable]), self.edit.lanes(ty).0);
        if lanes > 1 {
            let first = Inst::typed(Op::CompositeExtract, lane, [value]).with_literals([0]);
            value = self.edit.insert_value(at, first);
        }
        Some(if lane == uint { value } else { self.edit.value(at, Op::Bitcast, uint, [value]) })
    }

    fn multiply_add(&mut self, at: InstRef, value: Id, factor: u32, term: Id) -> Id {
        let (uint, factor) = (self.edit.type_id(&Type::U32), self.edit.u32(factor));
        let product = self.edit.value(at, Op::IMul, uint, [value, factor]);
        self.edit.value(at, Op::IAdd, uint, [product, term])
    }

    /// Makes each patch one line with a segment for each vertex, and gives their number.
    fn fix_levels(&mut self, at: InstRef) -> Option<u32> {
        let size = self.mode(Mode::OutputVertices)?;
        self.replace_modes(&TESSELLATION_MODES.concat(), Mode::PointMode, &[]);
        let levels = self.built_in(BuiltIn::TessLevelOuter, Type::F32, Some(4));
        self.edit.decorate(levels, Decoration::Patch, &[]);
        let (values, (_, ty)) =
            ([1.0, size as f32, 1.0, 1.0].map(|it| self.floats(&[it])), self.edit.pointee(levels)?);
        let values = self.edit.value(at, Op::CompositeConstruct, ty, values);
        self.fill(at.into(), levels, values);
        Some(size)
    }

    fn place_by_coordinate(&mut self, at: InstRef) -> Option<[Id; 2]> {
        self.replace_modes(&[], Mode::PointMode, &[]);
        let variable = built_in_input(&mut self.edit, BuiltIn::TessCoord, &Type::F32.times(3));
        let (_, ty) = self.edit.pointee(variable)?;
        let coordinate = self.edit.value(at, Op::Load, ty, [variable]);
        let [across, down] = [0, 1].map(|axis| {
            nearest_step(&mut self.edit, at.into(), coordinate, axis, TESSELLATION_STEPS)
        });
        let cell = self.multiply_add(at, down, TESSELLATION_STEPS + 1, across);
        let (point, row) = (self.declare_point(None)?, self.read(at, BuiltIn::PrimitiveId)?);
        Some(self.write_point(at, point, [row, cell]))
    }

    /// Each invocation has a row, with a cell for each vertex that it emits.
    fn place_emitted(&mut self) -> Option<([Id; 2], [u32; 2])> {
        let size @ [invocations, _] =
            [self.mode(Mode::Invocations)?, self.mode(Mode::OutputVertices)?];
        self.replace_modes(
            &[Mode::OutputLineStrip, Mode::OutputTriangleStrip],
            Mode::OutputPoints,
            &[],
        );
        let (point, uint, zero) =
            (self.declare_point(None)?, self.edit.type_id(&Type::U32), self.edit.u32(0));
        let counter = self.edit.add_global_variable(StorageClass::Private, uint, Some(zero));
        for at in self.find(Op::EmitVertex) {
            let (primitive, invocation) =
                (self.read(at, BuiltIn::PrimitiveId)?, self.read(at, BuiltIn::InvocationId)?);
            let row = self.multiply_add(at, primitive, invocations, invocation);
            let (cell, one) = (self.edit.value(at, Op::Load, uint, [counter]), self.edit.u32(1));
            let next = self.edit.value(at, Op::IAdd, uint, [cell, one]);
            self.edit.statement(at, Op::Store, [counter, next]);
            self.write_point(at, point, [row, cell]);
        }
        Some(([point[2], point[3]], size))
    }

    /// Each workgroup has a row. A cell shows the vertex and the primitive of its own number, and the
    /// counts that the shader has set.
    fn place_mesh(&mut self) -> Option<([Id; 2], [u32; 2])> {
        let vertices = self.mode(Mode::OutputVertices)?;
        let cells = vertices.max(self.mode(Mode::OutputPrimitivesEXT)?);
        self.replace_modes(
            &[Mode::OutputLinesEXT, Mode::OutputTrianglesEXT],
            Mode::OutputPoints,
            &[],
        );
        self.replace_modes(&[], Mode::OutputPrimitivesEXT, &[cells]);
        for variable in self.variables() {
            if has_anywhere(&self.edit, variable, Decoration::PerPrimitiveEXT) {
                self.lengthen(variable, cells)?;
            }
        }
        let (point, calls) =
            (self.declare_point(Some([vertices, cells]))?, self.find(Op::SetMeshOutputsEXT));
        let indices = self.built_in(BuiltIn::PrimitivePointIndicesEXT, Type::U32, Some(cells));
        let counts = self.located("mesh_counts", Type::U32.times(2), Some(cells))?;

        let [truth, pair] = [Type::Bool, Type::U32.times(2)].map(|own| self.edit.type_id(&own));
        let void = self.edit.void_type();
        let (function, first) = self.edit.add_function(void);
        let given = self.edit.add_parameter(function, pair);
        self.edit.retype(function);
        let all = [vertices, cells].map(|count| self.edit.u32(count));
        self.edit.statement(At::EndOf(first), Op::SetMeshOutputsEXT, all);
        let (index, zero) =
            (self.read(At::EndOf(first), BuiltIn::LocalInvocationIndex)?, self.edit.u32(0));
        let is_first = self.edit.value(At::EndOf(first), Op::IEqual, truth, [index, zero]);
        let (then, merge) = select_on(&mut self.edit, first, is_first);
        let (at, (_, array)) = (At::EndOf(then), self.edit.pointee(indices)?);
        let [of_vertices, of_cells] = [vertices, cells].map(|period| {
            let numbers = Vec::from_iter((0..cells).map(|cell| self.edit.u32(cell % period)));
            self.edit.declare(Inst::typed(Op::ConstantComposite, array, numbers))
        });
        let row = self.read(at, BuiltIn::WorkgroupId)?;
        let place = self.write_point(at, point, [row, of_cells]);
        self.fill(at, indices, of_vertices);
        self.fill(at, counts, given);
        self.edit.statement(at, Op::Branch, [merge]);
        self.edit.statement(At::EndOf(merge), Op::Return, []);

        let uint = self.edit.type_id(&Type::U32);
        for call in calls {
            let own = Vec::from_iter(self.edit[call].ids());
            own.iter().all(|&id| self.edit.type_of(id) == Some(uint)).then_some(())?;
            let given = self.edit.value(call, Op::CompositeConstruct, pair, own);
            self.edit.value(call, Op::FunctionCall, void, [function, given]);
            self.edit.remove(call);
        }
        Some((place, [1, cells]))
    }

    /// Puts a longer array in the place of an output. Only its elements may be accessed.
    fn lengthen(&mut self, old: Id, length: u32) -> Option<()> {
        let element = element_type(&self.edit, Stage::Mesh, old)?;
        let new = self.output(Type::Declared(element), Some(length));
        self.edit.copy_decorations(old, new);
        self.edit
            .debug_name(old)
            .into_iter()
            .for_each(|name| give_name(&mut self.edit, new, &name));
        for usage in self.edit.operand_uses(old) {
            self.edit.set_operand(usage, new);
        }
        let entry = self.stage.entry_in(&self.edit)?.inst;
        self.edit.modify(entry, |inst| inst.operands.retain(|own| own.id() != Some(old)));
        let definition = self.edit.def_ref(old)?;
        self.edit.remove(definition);
        Some(())
    }
}

/// The nearest whole number to one lane of a tessellation coordinate, times `steps`.
pub fn nearest_step(edit: &mut Editor<'_>, at: At, coordinate: Id, axis: u32, steps: u32) -> Id {
    let [float, uint] = [Type::F32, Type::U32].map(|own| edit.type_id(&own));
    let [steps, half] =
        [steps as f32, 0.5].map(|own| edit.constant_of(float, &[own.to_bits().into()]));
    let lane = Inst::typed(Op::CompositeExtract, float, [coordinate]).with_literals([axis]);
    let lane = edit.insert_value(at, lane);
    let scaled = edit.value(at, Op::FMul, float, [lane, steps]);
    let raised = edit.value(at, Op::FAdd, float, [scaled, half]);
    edit.value(at, Op::ConvertFToU, uint, [raised])
}
