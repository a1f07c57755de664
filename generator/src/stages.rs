//! The stages before a fragment shader, for draws that give each pixel a primitive of its own.
//!
//! Every stage numbers its vertices from 0 to 15 and takes that row of its inputs. It reads the
//! varyings of the stage before it, also those of other vertices, and writes new ones. The last stage
//! puts vertex `n` on pixel `n`, so a wrong varying shows at that pixel.

use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode as Mode, MemorySemantics, Op, Scope,
    StorageClass,
};
use spvfuzz_ir::{Id, Type};
use spvfuzz_job::{Draw, Job, Pipeline, Stage, Topology};

use crate::domain::Domain;
use crate::graphics::{FRAMEBUFFER, add_stage};
use crate::leaf::Want;
use crate::rng::Rng;
use crate::swarm::Front;
use crate::ty::{BOOL, F32, Ty, U32};
use crate::varyings::{Declared, Varying, domain_at_vertex};
use crate::weights;
use crate::writer::{Value, Writer};

pub const ROWS: u32 = FRAMEBUFFER[0] * FRAMEBUFFER[1];
pub const PATCH_SIZE: u32 = 4;
/// From a pixel's corner: a point at its centre, and a triangle that holds no other pixel's centre.
const POINT: &[[f32; 2]] = &[[0.5, 0.5]];
const TRIANGLE: &[[f32; 2]] = &[[0.0, 0.0], [1.375, 0.0], [0.0, 1.375]];

/// Adds the stages to a job. Gives the varyings of the last one, and the draw.
pub fn add_stages(rng: &mut Rng, job: &mut Job, pipeline: &mut Pipeline) -> (Vec<Varying>, Draw) {
    let front = rng.swarm.front;
    if matches!(front, Front::Mesh | Front::Task) {
        let (groups, has_task) = (rng.within(1..=2), front == Front::Task);
        let payload = match has_task {
            true => add_stage(Stage::Task, ROWS, rng, job, pipeline, |it| it.write_task(groups)),
            false => Vec::new(),
        };
        let varyings =
            add_stage(Stage::Mesh, ROWS, rng, job, pipeline, |it| it.write_mesh(groups, &payload));
        return (varyings, Draw::Mesh { groups: [if has_task { 1 } else { groups }, 1, 1] });
    }
    let given = add_stage(Stage::Vertex, ROWS, rng, job, pipeline, |it| {
        it.write_vertices(front == Front::Points)
    });
    let (varyings, topology) = match front {
        Front::Tessellation => {
            let is_quad = rng.flip();
            let patch = add_stage(Stage::TessellationControl, ROWS, rng, job, pipeline, |it| {
                it.write_control(&given, is_quad)
            });
            let stage = Stage::TessellationEvaluation;
            (
                add_stage(stage, ROWS, rng, job, pipeline, |it| {
                    it.write_evaluation(&patch, is_quad)
                }),
                Topology::PatchList,
            )
        }
        Front::Geometry => {
            // A device may start a triangle at any corner, so a wrong vertex of one would not show.
            let (mode, size) = rng.one_of(&[
                (Mode::InputPoints, 1),
                (Mode::InputLines, 2),
                (Mode::InputLinesAdjacency, 4),
            ]);
            let varyings = add_stage(Stage::Geometry, ROWS, rng, job, pipeline, |it| {
                it.write_geometry(&given, mode, size)
            });
            (varyings, Topology::feeding(mode).expect("it is an input mode"))
        }
        _ => (given, Topology::PointList),
    };
    (varyings, Draw::arrays(topology, ROWS))
}

/// The outputs of the last stage.
struct Outputs {
    position: Id,
    /// Present if it puts out points.
    size: Option<Id>,
    /// The position again, at location 0.
    place: Id,
    varyings: Vec<Declared>,
}

impl Outputs {
    fn corners(&self) -> &'static [[f32; 2]] {
        if self.size.is_some() { POINT } else { TRIANGLE }
    }

    fn into_varyings(self) -> Vec<Varying> {
        self.varyings.into_iter().map(|own| own.varying).collect()
    }
}

impl Writer<'_> {
    fn write_vertices(&mut self, is_last: bool) -> Vec<Varying> {
        self.scope.row = self.read_built_in(BuiltIn::VertexIndex, U32);
        let attributes = self.read_attributes();
        if !is_last {
            let declared = self.draw_outputs(&[None], [None; 2]);
            declared.iter().for_each(|own| self.write_varying(own, None));
            return declared.into_iter().map(|own| own.varying).collect();
        }
        self.forwarded = attributes;
        let outputs = self.last_outputs(true, [None; 2]);
        self.write_vertex(&outputs, POINT[0], None);
        outputs.into_varyings()
    }

    fn write_control(&mut self, given: &[Varying], is_quad: bool) -> Vec<Varying> {
        self.require(Capability::Tessellation);
        self.add_mode(Mode::OutputVertices, &[PATCH_SIZE]);
        let (patch, own) = (
            self.read_built_in(BuiltIn::PrimitiveId, U32),
            self.read_built_in(BuiltIn::InvocationId, U32),
        );
        self.scope.row = self.multiply_add(patch, PATCH_SIZE, own);
        let length = self.rng.one_of(&[PATCH_SIZE, 32]);
        for declared in self.declare_inputs(given, Some(length)) {
            self.receive(&declared, own, PATCH_SIZE);
        }
        let declared =
            self.draw_outputs(&[None, None, Some(Decoration::Patch)], [Some(PATCH_SIZE), None]);
        // What is written before the barrier may be read after it, by any invocation.
        let (first, second) = declared.split_at(self.rng.below(declared.len() as u32) as usize);
        self.write_control_outputs(first, own);
        if !first.is_empty() {
            self.patch_barrier();
            // What came from the vertex shader is forgotten, so that the values from here go on.
            self.scope.received.clear();
            first.iter().for_each(|it| self.receive(it, own, PATCH_SIZE));
            if self.rng.chance(weights::REWRITTEN_AFTER_BARRIER) {
                self.patch_barrier();
                self.write_control_outputs(first, own);
            }
        }
        self.write_control_outputs(second, own);
        // Levels of up to 1 give the four corners. A level of 0 discards the patch.
        self.in_one_invocation(own, |it| {
            for (built_in, count) in [(BuiltIn::TessLevelOuter, 4), (BuiltIn::TessLevelInner, 2)] {
                let levels = it.built_in_output(built_in, F32, Some(count));
                it.edit.decorate(levels, Decoration::Patch, &[]);
                for index in 0..count {
                    let least = if it.rng.chance(weights::PATCH_DISCARDED) && count == 4 {
                        0.0
                    } else {
                        0.25
                    };
                    let domain = if !is_quad && index == 0 {
                        Domain::Reals(1.25, 2.0)
                    } else {
                        Domain::Reals(least, 1.0)
                    };
                    let (level, index) =
                        (it.pattern(Want::new(F32, domain), 1).id, it.edit.u32(index));
                    it.store_output(levels, F32, Some(index), level);
                }
            }
        });
        declared.into_iter().map(|own| own.varying).collect()
    }

    fn write_control_outputs(&mut self, outputs: &[Declared], own: Id) {
        for output in outputs {
            match output.varying.rate {
                Some(_) => self.in_one_invocation(own, |it| it.write_varying(output, None)),
                None => self.write_varying(output, Some(own)),
            }
        }
    }

    fn patch_barrier(&mut self) {
        let words =
            [Scope::Workgroup as u32, Scope::Invocation as u32, MemorySemantics::empty().bits()];
        let operands = words.map(|word| self.edit.u32(word));
        self.statement(Op::ControlBarrier, operands);
    }

    fn write_evaluation(&mut self, given: &[Varying], is_quad: bool) -> Vec<Varying> {
        self.require(Capability::Tessellation);
        self.require(Capability::TessellationPointSize);
        let order = self.rng.one_of(&[Mode::VertexOrderCw, Mode::VertexOrderCcw]);
        for mode in [
            if is_quad { Mode::Quads } else { Mode::Isolines },
            Mode::SpacingEqual,
            order,
            Mode::PointMode,
        ] {
            self.add_mode(mode, &[]);
        }
        let (patch, coordinate) = (
            self.read_built_in(BuiltIn::PrimitiveId, U32),
            self.read_built_in(BuiltIn::TessCoord, F32.times(3)),
        );
        let own = self.corner_of(coordinate, 0.25);
        self.scope.row = self.multiply_add(patch, PATCH_SIZE, own);
        let length = self.rng.one_of(&[PATCH_SIZE, 32]);
        for declared in self.declare_inputs(given, Some(length)) {
            self.receive(&declared, own, PATCH_SIZE);
        }
        let outputs = self.last_outputs(true, [None; 2]);
        self.write_vertex(&outputs, POINT[0], None);
        outputs.into_varyings()
    }

    fn write_geometry(&mut self, given: &[Varying], input: Mode, size: u32) -> Vec<Varying> {
        self.require(Capability::Geometry);
        let has_points = self.rng.swarm.has(Capability::GeometryPointSize) && self.rng.flip();
        if has_points {
            self.require(Capability::GeometryPointSize);
        }
        // One invocation writes at most three vertices, to keep the program small.
        let count = if has_points { self.rng.one_of(&[1, size.min(2)]) } else { 1 };
        self.add_mode(input, &[]);
        self.add_mode(Mode::Invocations, &[size / count]);
        self.add_mode(if has_points { Mode::OutputPoints } else { Mode::OutputTriangleStrip }, &[]);
        let spare = self.rng.below(3);
        self.add_mode(Mode::OutputVertices, &[if has_points { count } else { 3 } + spare]);
        let (primitive, invocation) = (
            self.read_built_in(BuiltIn::PrimitiveId, U32),
            self.read_built_in(BuiltIn::InvocationId, U32),
        );
        let (inputs, mut outputs) = (self.declare_inputs(given, Some(size)), None);
        for index in 0..count {
            let index = self.edit.u32(index);
            let own = self.multiply_add(invocation, count, index);
            self.scope.row = self.multiply_add(primitive, size, own);
            inputs.iter().for_each(|it| self.receive(it, own, size));
            let outputs = &*outputs.get_or_insert_with(|| self.last_outputs(has_points, [None; 2]));
            let emit = |it: &mut Self| {
                for &corner in outputs.corners() {
                    it.write_vertex(outputs, corner, None);
                    it.statement(Op::EmitVertex, []);
                }
                if it.rng.flip() {
                    it.statement(Op::EndPrimitive, []);
                }
            };
            if self.rng.chance(weights::EMITTED_SOMETIMES) {
                let condition = self.mostly_true();
                self.only_if(condition, emit);
            } else {
                emit(self);
            }
        }
        outputs.map_or(Vec::new(), Outputs::into_varyings)
    }

    /// Gives the types of the payload's arrays, which have an element for each row.
    fn write_task(&mut self, groups: u32) -> Vec<Ty> {
        self.require(Capability::MeshShadingEXT);
        self.add_mode(Mode::LocalSize, &[ROWS, 1, 1]);
        self.scope.row = self.read_built_in(BuiltIn::LocalInvocationIndex, U32);
        let types = Vec::from_iter((0..self.rng.within(1..=4)).map(|_| Ty {
            width: 32,
            columns: 1,
            ..self.varying_type()
        }));
        let payload = self.declare_payload(&types);
        for (member, &ty) in (0..).zip(&types) {
            let (value, member) =
                (self.pattern(Want::new(ty, domain_at_vertex(ty)), 2).id, self.edit.u32(member));
            let pointer = self.pointer(
                StorageClass::TaskPayloadWorkgroupEXT,
                ty,
                payload,
                &[member, self.scope.row],
            );
            self.statement(Op::Store, [pointer, value]);
        }
        let [groups, one] = [groups, 1].map(|count| self.edit.u32(count));
        self.statement(Op::EmitMeshTasksEXT, [groups, one, one, payload]);
        types
    }

    fn declare_payload(&mut self, types: &[Ty]) -> Id {
        let members = types.iter().map(|&ty| Type::Array(Box::new(ty.into()), ROWS)).collect();
        let ty = self.edit.type_id(&Type::Struct(members));
        self.edit.add_global_variable(StorageClass::TaskPayloadWorkgroupEXT, ty, None)
    }

    fn write_mesh(&mut self, groups: u32, payload: &[Ty]) -> Vec<Varying> {
        self.require(Capability::MeshShadingEXT);
        let (count, has_points) = (ROWS / groups, self.rng.flip());
        let corners = if has_points { 1 } else { 3 };
        let most = [count * corners, count].map(|least| least + self.rng.one_of(&[0, 0, 1, 48]));
        self.add_mode(Mode::LocalSize, &[count, 1, 1]);
        self.add_mode(Mode::OutputVertices, &most[..1]);
        self.add_mode(Mode::OutputPrimitivesEXT, &most[1..]);
        self.add_mode(if has_points { Mode::OutputPoints } else { Mode::OutputTrianglesEXT }, &[]);
        let counts = [count * corners, count].map(|own| self.edit.u32(own));
        self.statement(Op::SetMeshOutputsEXT, counts);
        let (group, own) = (
            self.read_built_in(BuiltIn::WorkgroupId, U32.times(3)),
            self.read_built_in(BuiltIn::LocalInvocationIndex, U32),
        );
        let group = self.extract(U32, group, 0);
        self.scope.row = self.multiply_add(group, count, own);
        if !payload.is_empty() {
            let variable = self.declare_payload(payload);
            for (member, &ty) in (0..).zip(payload) {
                let path = [self.edit.u32(member), self.own_or_other(self.scope.row, ROWS)];
                let pointer =
                    self.pointer(StorageClass::TaskPayloadWorkgroupEXT, ty, variable, &path);
                let value = self.emit(Op::Load, ty, [pointer]);
                self.add_received(Value::exact(value, ty, domain_at_vertex(ty)));
            }
        }
        // Compilers take a quicker way if each invocation writes only the outputs of its own number.
        let [first, primitive] = [(); 2].map(|()| match self.rng.below(count) {
            mask if self.rng.flip() => self.with_word(Op::BitwiseXor, own, mask),
            _ => own,
        });
        let (outputs, mut vertices) = (self.last_outputs(has_points, most.map(Some)), Vec::new());
        for (index, &corner) in (0..).zip(outputs.corners()) {
            let index = self.edit.u32(index);
            vertices.push(if has_points {
                first
            } else {
                self.multiply_add(first, corners, index)
            });
            self.write_vertex(&outputs, corner, vertices.last().copied());
        }
        for output in outputs.varyings.iter().filter(|own| own.varying.rate.is_some()) {
            self.write_varying(output, Some(primitive));
        }
        let (built_in, value) = match has_points {
            true => (BuiltIn::PrimitivePointIndicesEXT, first),
            false => (
                BuiltIn::PrimitiveTriangleIndicesEXT,
                self.emit(Op::CompositeConstruct, U32.times(3), vertices),
            ),
        };
        let indices = self.built_in_output(built_in, U32.times(corners), Some(most[1]));
        self.store_output(indices, U32.times(corners), Some(primitive), value);
        if self.rng.chance(weights::EMITTED_SOMETIMES) {
            let (culls, is_kept) = (
                self.built_in_output(BuiltIn::CullPrimitiveEXT, BOOL, Some(most[1])),
                self.mostly_true(),
            );
            self.edit.decorate(culls, Decoration::PerPrimitiveEXT, &[]);
            let is_culled = self.emit(Op::LogicalNot, BOOL, [is_kept]);
            self.store_output(culls, BOOL, Some(primitive), is_culled);
        }
        outputs.into_varyings()
    }

    /// `lengths` are those of a mesh's arrays of vertices and of primitives.
    fn last_outputs(&mut self, has_points: bool, lengths: [Option<u32>; 2]) -> Outputs {
        let rates = [None, None, lengths[1].map(|_| Decoration::PerPrimitiveEXT)];
        let place = lengths[0]
            .map_or(F32.times(2).into(), |own| Type::Array(Box::new(F32.times(2).into()), own));
        let mut varyings = self.draw_outputs(&rates, lengths);
        varyings.extend(self.draw_distances(has_points, lengths[0]));
        Outputs {
            position: self.built_in_output(BuiltIn::Position, F32.times(4), lengths[0]),
            size: has_points.then(|| self.built_in_output(BuiltIn::PointSize, F32, lengths[0])),
            place: self.located(StorageClass::Output, &place, 0),
            varyings,
        }
    }

    /// Writes a vertex that lies at `corner` of its row's pixel.
    fn write_vertex(&mut self, outputs: &Outputs, corner: [f32; 2], element: Option<Id>) {
        let row = self.scope.row;
        let [x, y] = [(0, Op::UMod), (1, Op::UDiv)].map(|(axis, op)| {
            let step = 2.0 / FRAMEBUFFER[axis] as f32;
            let [step, start] = [step, corner[axis] * step - 1.0].map(|own| self.float(own));
            let pixel = self.with_word(op, row, FRAMEBUFFER[0]);
            let pixel = self.emit(Op::ConvertUToF, F32, [pixel]);
            let scaled = self.emit(Op::FMul, F32, [pixel, step]);
            self.emit(Op::FAdd, F32, [scaled, start])
        });
        let [zero, one] = [0.0, 1.0].map(|own| self.float(own));
        for (variable, lanes) in
            [(outputs.position, &[x, y, zero, one][..]), (outputs.place, &[x, y])]
        {
            let ty = F32.times(lanes.len() as u32);
            let value = self.emit(Op::CompositeConstruct, ty, lanes.iter().copied());
            self.store_output(variable, ty, element, value);
        }
        outputs.size.into_iter().for_each(|size| self.store_output(size, F32, element, one));
        for output in outputs.varyings.iter().filter(|own| own.varying.rate.is_none()) {
            self.write_varying(output, element);
        }
    }

    fn in_one_invocation(&mut self, id: Id, write: impl FnOnce(&mut Self)) {
        let chosen = self.rng.one_of(&[0, 0, 1, PATCH_SIZE - 1]);
        let chosen = self.edit.u32(chosen);
        let condition = self.emit(Op::IEqual, BOOL, [id, chosen]);
        self.only_if(condition, write);
    }
}
