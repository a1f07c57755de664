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
use crate::ty::{BOOL, F32, I32, Ty, U32};
use crate::varying_access::Vertices;
use crate::varyings::{Declared, Shape, Varying, domain_at_vertex};
use crate::weights;
use crate::writer::{Value, Writer};

pub const ROWS: u32 = FRAMEBUFFER[0] * FRAMEBUFFER[1];
/// A draw starts at this vertex or at 0.
pub const FIRST_VERTEX: u32 = 3;
/// The vertices that a control shader puts out.
const PATCH_SIZE: u32 = 4;
/// What a geometry shader takes, and its number of vertices.
const GEOMETRY_INPUTS: [(Mode, u32); 6] = [
    (Mode::InputPoints, 1),
    (Mode::InputLines, 2),
    (Mode::Triangles, 3),
    (Mode::Triangles, 3),
    (Mode::InputLinesAdjacency, 4),
    (Mode::InputTrianglesAdjacency, 6),
];
/// From a pixel's corner: a point at its centre, and a triangle that holds no other pixel's centre.
const POINT: &[[f32; 2]] = &[[0.5, 0.5]];
const TRIANGLE: &[[f32; 2]] = &[[0.0, 0.0], [1.375, 0.0], [0.0, 1.375]];
/// A strip whose second triangle is that one.
const STRIP: &[[f32; 2]] = &[[1.375, 1.375], [1.375, 0.0], [0.0, 1.375], [0.0, 0.0]];

/// Adds the stages to a job. Gives the varyings of the last one, and the draw.
pub fn add_stages(rng: &mut Rng, job: &mut Job, pipeline: &mut Pipeline) -> (Vec<Varying>, Draw) {
    let front = rng.swarm.front;
    if matches!(front, Front::Mesh | Front::Task) {
        let (mut groups, has_task) = ([1; 3], front == Front::Task);
        groups[rng.below(3) as usize] = rng.within(1..=2);
        let payload = match has_task {
            true => add_stage(Stage::Task, ROWS, rng, job, pipeline, |it| it.write_task(groups)),
            false => Vec::new(),
        };
        let varyings =
            add_stage(Stage::Mesh, ROWS, rng, job, pipeline, |it| it.write_mesh(groups, &payload));
        return (varyings, Draw::Mesh { groups: if has_task { [1; 3] } else { groups } });
    }
    // The vertices of each primitive that a later stage takes.
    let (input, size) = match front {
        Front::Geometry => rng.one_of(&GEOMETRY_INPUTS),
        _ => (Mode::InputPoints, rng.one_of(&[1, 3, PATCH_SIZE, PATCH_SIZE, 5, 8])),
    };
    let (topology, count) = match front {
        Front::Geometry => (Topology::feeding(input).expect("it is an input"), ROWS / size * size),
        Front::Tessellation => (Topology::PatchList, ROWS / PATCH_SIZE.max(size) * size),
        _ => (Topology::PointList, ROWS),
    };
    // A primitive's id starts again with each instance, so only points are drawn in several.
    let instances = if front == Front::Points { rng.within(1..=2) } else { 1 };
    let (first, first_instance) = (rng.one_of(&[0, FIRST_VERTEX]), rng.below(2));
    let count = count / instances;
    let mut varyings = add_stage(Stage::Vertex, ROWS, rng, job, pipeline, |it| {
        it.write_vertices([first, first_instance], count)
    });
    if front == Front::Tessellation {
        pipeline.graphics.get_or_insert_default().state.patch_size = size;
        let domain = rng.one_of(&[Mode::Quads, Mode::Isolines, Mode::Triangles]);
        let patch = add_stage(Stage::TessellationControl, ROWS, rng, job, pipeline, |it| {
            it.write_control(&varyings, size, domain)
        });
        varyings = add_stage(Stage::TessellationEvaluation, ROWS, rng, job, pipeline, |it| {
            it.write_evaluation(&patch, domain)
        });
    } else if front == Front::Geometry {
        varyings = add_stage(Stage::Geometry, ROWS, rng, job, pipeline, |it| {
            it.write_geometry(&varyings, input, size)
        });
    }
    (varyings, Draw::Arrays { topology, indexed: false, first, count, first_instance, instances })
}

/// The outputs of the last stage.
pub struct Outputs {
    /// The x and y of the position at location 0, the position, and the size if it puts out points.
    fixed: Vec<Declared>,
    varyings: Vec<Declared>,
}

impl Outputs {
    pub fn into_varyings(self) -> Vec<Varying> {
        self.varyings.into_iter().map(|own| own.varying).collect()
    }
}

/// Holds the number of a vertex, for a geometry shader.
fn row_varying() -> Varying {
    Varying::at(0, Shape::Plain(U32))
}

impl Writer<'_> {
    /// `firsts` are the draw's first vertex and instance, and `count` is its number of vertices.
    fn write_vertices(&mut self, firsts: [u32; 2], count: u32) -> Vec<Varying> {
        let [vertex, instance] = [(BuiltIn::VertexIndex, 0), (BuiltIn::InstanceIndex, 1)].map(
            |(built_in, at): (_, usize)| {
                let index = self.read_built_in(built_in, U32);
                self.with_word(Op::ISub, index, firsts[at])
            },
        );
        self.scope.row = self.multiply_add(instance, count, vertex);
        self.read_attributes();
        if self.rng.swarm.has(Capability::DrawParameters) && self.rng.chance(weights::RARE_BUILT_IN)
        {
            self.require(Capability::DrawParameters);
            let built_in = self.rng.one_of(&[BuiltIn::BaseVertex, BuiltIn::BaseInstance]);
            let first = self.read_built_in(built_in, U32);
            self.forwarded.push(Value::exact(first, U32, Domain::Any));
        }
        if self.rng.swarm.front == Front::Points {
            let outputs = self.last_outputs(true, [None; 2]);
            self.write_vertex(&outputs, POINT[0], None);
            return outputs.into_varyings();
        }
        for row in self.declare_outputs(&[row_varying()], [None; 2]) {
            self.store_varying(&row, None, self.scope.row);
        }
        let varyings = self.inner_varyings(&[None]);
        self.declare_outputs(&varyings, [None; 2])
            .iter()
            .for_each(|it| self.write_varying(it, None));
        varyings
    }

    /// Between two stages before the rasterizer, the built-ins are passed on like any other value.
    fn inner_varyings(&mut self, rates: &[Option<Decoration>]) -> Vec<Varying> {
        let built_ins = if self.rng.flip() { self.draw_built_ins(false) } else { Vec::new() };
        [built_ins, self.draw_varyings(rates)].concat()
    }

    fn write_control(&mut self, given: &[Varying], size: u32, domain: Mode) -> Vec<Varying> {
        self.require(Capability::Tessellation);
        self.add_mode(Mode::OutputVertices, &[PATCH_SIZE]);
        let own = self.read_built_in(BuiltIn::InvocationId, U32);
        let first = if size == PATCH_SIZE { own } else { self.with_word(Op::UMod, own, size) };
        self.receive_patch(given, own, Vertices { own: first, count: size, may_rotate: false });
        let mut varyings = self.inner_varyings(&[None, None, Some(Decoration::Patch)]);
        let declared = self.declare_outputs(&varyings, [Some(PATCH_SIZE), None]);
        // What is written before the barrier may be read after it, by any invocation.
        let (first, second) = declared.split_at(self.rng.below(declared.len() as u32) as usize);
        self.write_control_outputs(first, own);
        if !first.is_empty() {
            self.patch_barrier();
            // What came from the vertex shader is forgotten, so that the values from here go on.
            self.scope.received.clear();
            let vertices = Vertices { own, count: PATCH_SIZE, may_rotate: false };
            first.iter().for_each(|it| self.receive(it, Some(vertices)));
            if self.rng.chance(weights::REWRITTEN_AFTER_BARRIER) {
                self.patch_barrier();
                self.write_control_outputs(first, own);
            }
        }
        self.write_control_outputs(second, own);
        // Levels of up to 1 give the corners. A level of 0 discards the patch.
        let levels = [(BuiltIn::TessLevelOuter, 4), (BuiltIn::TessLevelInner, 2)];
        let levels = levels.map(|(built_in, count)| Varying {
            rate: Some(Decoration::Patch),
            domain: Some(Domain::Reals(0.0, 2.0)),
            ..Varying::built_in(built_in, Shape::array(F32, count))
        });
        let declared = self.declare_outputs(&levels, [None; 2]);
        self.in_one_invocation(own, |it| {
            for (output, count) in declared.iter().zip([4, 2]) {
                for index in 0..count {
                    let may_discard = count == 4 && it.rng.chance(weights::PATCH_DISCARDED);
                    let range = match (domain, index) {
                        (Mode::Isolines, 0) => Domain::Reals(1.25, 2.0),
                        _ => Domain::Reals(if may_discard { 0.0 } else { 0.25 }, 1.0),
                    };
                    let (level, index) =
                        (it.pattern(Want::new(F32, range), 1).id, it.edit.u32(index));
                    it.store_output(output.variable, F32, Some(index), level);
                }
            }
        });
        varyings.extend(levels.into_iter().filter(|_| self.rng.flip()));
        varyings
    }

    /// `own` is the invocation's number within its patch.
    fn receive_patch(&mut self, given: &[Varying], own: Id, vertices: Vertices) {
        let patch = self.read_built_in(BuiltIn::PrimitiveId, U32);
        self.scope.row = self.multiply_add(patch, PATCH_SIZE, own);
        if self.rng.chance(weights::RARE_BUILT_IN) {
            let count = self.read_built_in(BuiltIn::PatchVertices, U32);
            self.forwarded.push(Value::exact(count, U32, Domain::Any));
        }
        let length = self.rng.one_of(&[vertices.count, 32]);
        for declared in self.declare_inputs(given, Some(length)) {
            self.receive(&declared, Some(vertices));
        }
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

    fn write_evaluation(&mut self, given: &[Varying], domain: Mode) -> Vec<Varying> {
        self.require(Capability::Tessellation);
        self.require(Capability::TessellationPointSize);
        let order = self.rng.one_of(&[Mode::VertexOrderCw, Mode::VertexOrderCcw]);
        let spacing = self.rng.one_of(&[Mode::SpacingEqual, Mode::SpacingFractionalOdd]);
        for mode in [domain, spacing, order, Mode::PointMode] {
            self.add_mode(mode, &[]);
        }
        let coordinate = self.read_built_in(BuiltIn::TessCoord, F32.times(3));
        if self.rng.flip() {
            self.forwarded.push(Value::exact(coordinate, F32.times(3), Domain::Reals(0.0, 1.0)));
        }
        let own = self.corner_of(coordinate, 0.25);
        self.receive_patch(given, own, Vertices { own, count: PATCH_SIZE, may_rotate: false });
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
        // A device may start a triangle at any corner, so all of those get the same code.
        let may_rotate = size.is_multiple_of(3);
        let count = if may_rotate { 1 } else { size.min(self.rng.one_of(&[1, 2, 2])) };
        let corners =
            if has_points { POINT } else { self.rng.one_of(&[TRIANGLE, TRIANGLE, STRIP]) };
        self.add_mode(input, &[]);
        self.add_mode(Mode::Invocations, &[size / count]);
        self.add_mode(if has_points { Mode::OutputPoints } else { Mode::OutputTriangleStrip }, &[]);
        let spare = self.rng.below(3);
        self.add_mode(Mode::OutputVertices, &[count * corners.len() as u32 + spare]);
        let invocation = self.read_built_in(BuiltIn::InvocationId, U32);
        let rows =
            self.declare_variable_for(&[row_varying()], StorageClass::Input, [Some(size), None]);
        let (inputs, mut outputs) = (self.declare_inputs(given, Some(size)), None);
        if self.rng.flip() {
            let primitive = self.read_built_in(BuiltIn::PrimitiveId, U32);
            self.forwarded.push(Value::exact(primitive, U32, Domain::Any));
        }
        for index in 0..count {
            let must_end = !has_points && index + 1 < count;
            let index = self.edit.u32(index);
            let own = self.multiply_add(invocation, count, index);
            let row = self.pointer(StorageClass::Input, U32, rows[0].variable, &[own]);
            self.scope.row = self.emit(Op::Load, U32, [row]);
            let vertices = Vertices { own, count: size, may_rotate };
            inputs.iter().for_each(|it| self.receive(it, Some(vertices)));
            let outputs = &*outputs.get_or_insert_with(|| self.last_outputs(has_points, [None; 2]));
            let emit = |it: &mut Self| {
                for &corner in corners {
                    it.write_vertex(outputs, corner, None);
                    it.statement(Op::EmitVertex, []);
                }
                if must_end || it.rng.flip() {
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
    fn write_task(&mut self, groups: [u32; 3]) -> Vec<Ty> {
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
        let [x, y, z] = groups.map(|count| self.edit.u32(count));
        self.statement(Op::EmitMeshTasksEXT, [x, y, z, payload]);
        types
    }

    fn declare_payload(&mut self, types: &[Ty]) -> Id {
        let members = types.iter().map(|&ty| Type::Array(Box::new(ty.into()), ROWS)).collect();
        let ty = self.edit.type_id(&Type::Struct(members));
        self.edit.add_global_variable(StorageClass::TaskPayloadWorkgroupEXT, ty, None)
    }

    fn write_mesh(&mut self, groups: [u32; 3], payload: &[Ty]) -> Vec<Varying> {
        self.require(Capability::MeshShadingEXT);
        let (count, has_points) = (ROWS / groups.iter().product::<u32>(), self.rng.flip());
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
        let axis = groups.iter().position(|&count| count > 1).unwrap_or(0);
        let group = self.extract(U32, group, axis as u32);
        self.scope.row = self.multiply_add(group, count, own);
        if !payload.is_empty() {
            let variable = self.declare_payload(payload);
            for (member, &ty) in (0..).zip(payload) {
                let rows = Vertices { own: self.scope.row, count: ROWS, may_rotate: false };
                let path = [self.edit.u32(member), self.some_vertex(rows)];
                let pointer =
                    self.pointer(StorageClass::TaskPayloadWorkgroupEXT, ty, variable, &path);
                let value = self.emit(Op::Load, ty, [pointer]);
                self.add_received(Value::exact(value, ty, domain_at_vertex(ty)));
            }
        }
        if count == ROWS && self.rng.flip() {
            self.exchange();
        }
        // Compilers take a quicker way if each invocation writes only the outputs of its own number.
        let [first, primitive] = [(); 2].map(|()| match self.rng.below(count) {
            mask if self.rng.flip() => self.with_word(Op::BitwiseXor, own, mask),
            _ => own,
        });
        let (outputs, mut vertices) = (self.last_outputs(has_points, most.map(Some)), Vec::new());
        for (index, &corner) in (0..).zip(if has_points { POINT } else { TRIANGLE }) {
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
    pub fn last_outputs(&mut self, has_points: bool, lengths: [Option<u32>; 2]) -> Outputs {
        let rate = lengths[1].map(|_| Decoration::PerPrimitiveEXT);
        let mut all = vec![Varying::at(0, Shape::Plain(F32.times(2)))];
        all.extend(self.draw_built_ins(has_points));
        all.extend(self.draw_varyings(&[None, None, rate]));
        if matches!(self.stage, Stage::Geometry | Stage::Mesh)
            && self.rng.swarm.has(Capability::Geometry)
            && self.rng.chance(weights::PRIMITIVE_ID_WRITTEN)
        {
            all.push(Varying {
                interpolation: vec![Decoration::Flat],
                rate,
                domain: Some(Domain::Ints(0, 1000)),
                ..Varying::built_in(BuiltIn::PrimitiveId, Shape::Plain(I32))
            });
        }
        let mut fixed = self.declare_outputs(&all, lengths);
        let varyings = fixed.split_off(2 + usize::from(has_points));
        Outputs { fixed, varyings }
    }

    /// Well within the view, so that nothing is clipped.
    pub fn vertex_depth(&mut self) -> Id {
        self.pattern(Want::new(F32, Domain::Reals(0.125, 0.875)), 0).id
    }

    /// Writes all outputs of one vertex. `fixed` are its place and its position.
    pub fn write_outputs(&mut self, outputs: &Outputs, fixed: [Id; 2], element: Option<Id>) {
        let size = self.float(1.0);
        for (output, value) in outputs.fixed.iter().zip(fixed.into_iter().chain([size])) {
            self.store_varying(output, element, value);
        }
        for output in outputs.varyings.iter().filter(|own| own.varying.rate.is_none()) {
            self.write_varying(output, element);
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
        let (z, w) = (self.vertex_depth(), self.float(1.0));
        let fixed = [self.vector_of(F32, &[x, y]), self.vector_of(F32, &[x, y, z, w])];
        self.write_outputs(outputs, fixed, element);
    }

    fn in_one_invocation(&mut self, id: Id, write: impl FnOnce(&mut Self)) {
        let chosen = self.rng.one_of(&[0, 0, 1, PATCH_SIZE - 1]);
        let chosen = self.edit.u32(chosen);
        let condition = self.emit(Op::IEqual, BOOL, [id, chosen]);
        self.only_if(condition, write);
    }
}
