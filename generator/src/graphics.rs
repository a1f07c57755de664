//! What comes before a fragment shader's own code: the earlier stages, and its inputs.

use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass};
use spvfuzz_ir::{Editor, Id, Module, Operand, Type};
use spvfuzz_job::{Draw, Job, Pipeline, Shader, Stage};

use crate::domain::Domain;
use crate::rng::Rng;
use crate::swarm::{Front, Policy};
use crate::ty::{BOOL, F32, I32, Ty, U32};
use crate::varyings::Varying;
use crate::writer::{Value, Writer};
use crate::{attributes, stages, weights};

/// No pixel's centre lies on its diagonal, so each pixel has one sure triangle.
pub const FRAMEBUFFER: [u32; 2] = [8, 2];
/// The corners of the rectangle that is drawn. Each has a row in the vertex shader's inputs.
const VERTICES: u32 = 4;
/// The w of a corner that lies further away. With more, a helper's inputs could leave their domain.
const FAR_W: f32 = 1.125;

/// Adds the stages before the fragment shader. Gives their varyings, and the draw. Beside the
/// varyings, the position is passed on at location 0.
pub fn add_front(rng: &mut Rng, job: &mut Job, pipeline: &mut Pipeline) -> (Vec<Varying>, Draw) {
    if rng.swarm.front != Front::Rectangle {
        return stages::add_stages(rng, job, pipeline);
    }
    let has_varyings = rng.swarm.policy == Policy::Interfaces;
    let varyings =
        add_stage(Stage::Vertex, VERTICES, rng, job, pipeline, |it| it.write_corners(has_varyings));
    job.shaders[0].generated = !has_varyings;
    (varyings, Draw::Rect { origin: [0.0; 2], size: FRAMEBUFFER.map(|side| side as f32) })
}

/// Adds a shader whose `main` is what `write` writes.
pub fn add_stage<T>(
    stage: Stage,
    rows: u32,
    rng: &mut Rng,
    job: &mut Job,
    pipeline: &mut Pipeline,
    write: impl FnOnce(&mut Writer<'_>) -> T,
) -> T {
    let (mut module, mut own) = (Module::empty(rng.swarm.version), rng.clone());
    // The fragment shader may need the push constants for an address.
    own.swarm.leans_on_features = false;
    (own.swarm.policy, own.swarm.is_fragment) = (Policy::Algebra, false);
    let mut writer = Writer::new(Editor::new(&mut module), own, stage, rows);
    let result = write(&mut writer);
    if stage != Stage::Task {
        writer.statement(Op::Return, []);
    }
    let formats = std::mem::take(&mut writer.attributes);
    rng.source = writer.finish(job, pipeline).source;
    attributes::bind(formats, rng, job, pipeline.graphics.get_or_insert_default());
    let (name, words) = (stage.extension().to_owned(), module.to_words().into());
    job.shaders.push(Shader { name, words, generated: false });
    result
}

impl Writer<'_> {
    pub fn located(&mut self, class: StorageClass, ty: &Type, location: u32) -> Id {
        let ty = self.edit.type_id(ty);
        let variable = self.edit.add_global_variable(class, ty, None);
        self.edit.decorate(variable, Decoration::Location, &[location]);
        variable
    }

    /// An output of this type, or an array of `length` of them.
    pub fn built_in_output(&mut self, built_in: BuiltIn, ty: Ty, length: Option<u32>) -> Id {
        let ty = length.map_or(ty.into(), |length| Type::Array(Box::new(ty.into()), length));
        self.built_in(StorageClass::Output, &ty, built_in)
    }

    pub fn store_output(&mut self, variable: Id, ty: Ty, element: Option<Id>, value: Id) {
        let pointer = self.pointer(StorageClass::Output, ty, variable, element.as_slice());
        self.statement(Op::Store, [pointer, value]);
    }

    pub fn float(&mut self, value: f32) -> Id {
        self.splat(F32, value.to_bits().into())
    }

    pub fn multiply_add(&mut self, value: Id, factor: u32, term: Id) -> Id {
        let product = self.with_word(Op::IMul, value, factor);
        self.emit(Op::IAdd, U32, [product, term])
    }

    /// From 0 to 3: a bit for each of the first two lanes of a vector, set if it is above `middle`.
    pub fn corner_of(&mut self, vector: Id, middle: f32) -> Id {
        let [x, y] = [0, 1].map(|axis| {
            let (coordinate, middle) = (self.extract(F32, vector, axis), self.float(middle));
            let is_far = self.emit(Op::FOrdGreaterThan, BOOL, [coordinate, middle]);
            let [bit, none] = [1 << axis, 0].map(|word| self.edit.u32(word));
            self.emit(Op::Select, U32, [is_far, bit, none])
        });
        self.emit(Op::IAdd, U32, [x, y])
    }

    /// The vertex shader of the rectangle.
    fn write_corners(&mut self, has_varyings: bool) -> Vec<Varying> {
        let [pair, four] = [2, 4].map(|lanes| F32.times(lanes));
        let input = self.located(StorageClass::Input, &four.into(), 0);
        let whole = self.emit(Op::Load, four, [input]);
        let operands = [whole.into(), whole.into(), Operand::Literal(0), Operand::Literal(1)];
        let place = self.emit(Op::VectorShuffle, pair, operands);
        if !has_varyings {
            let varying = self.located(StorageClass::Output, &pair.into(), 0);
            let position = self.built_in_output(BuiltIn::Position, four, None);
            self.statement(Op::Store, [varying, place]);
            self.statement(Op::Store, [position, whole]);
            return Vec::new();
        }
        // The row follows from the position, so that it does not depend on the order of the vertices.
        self.scope.row = self.corner_of(whole, 0.0);
        let outputs = self.last_outputs(false, [None; 2]);
        let depth = self.vertex_depth();
        let operands = [depth.into(), whole.into(), Operand::Literal(2)];
        let mut position = self.emit(Op::CompositeInsert, four, operands);
        if self.rng.chance(weights::PERSPECTIVE) {
            let corner = self.rng.below(VERTICES);
            let (corner, [far, near]) =
                (self.edit.u32(corner), [FAR_W, 1.0].map(|w| self.float(w)));
            let is_far = self.emit(Op::IEqual, BOOL, [self.scope.row, corner]);
            let w = self.emit(Op::Select, F32, [is_far, far, near]);
            position = self.emit(Op::VectorTimesScalar, four, [position, w]);
        }
        self.write_outputs(&outputs, [place, position], None);
        outputs.into_varyings()
    }

    /// Each pixel has a row, or with several samples each sample.
    pub fn begin_fragment(&mut self, varyings: &[Varying]) {
        self.add_mode(ExecutionMode::OriginUpperLeft, &[]);
        self.varying = Some(self.located(StorageClass::Input, &F32.times(2).into(), 0));
        let position = self.read_built_in(BuiltIn::FragCoord, F32.times(4));
        self.frag_coord = Some(position);
        let [x, y] = [0, 1].map(|axis| {
            let coordinate = self.extract(F32, position, axis);
            self.emit(Op::ConvertFToU, U32, [coordinate])
        });
        self.scope.row = self.multiply_add(y, FRAMEBUFFER[0], x);
        if self.rng.swarm.samples > 1 {
            self.require(Capability::SampleRateShading);
            let sample = self.read_built_in(BuiltIn::SampleId, U32);
            self.scope.row = self.multiply_add(self.scope.row, self.rng.swarm.samples, sample);
        }
        if self.rng.swarm.policy == Policy::Interfaces || self.rng.swarm.samples > 1 {
            self.output_built_ins(position);
        }
        self.declare_inputs(varyings, None).iter().for_each(|input| self.read_varying(input));
    }

    fn output_built_ins(&mut self, position: Id) {
        let mut values = vec![(position, F32.times(4))];
        if self.rng.flip() {
            let mask = self.built_in(
                StorageClass::Input,
                &Type::Array(Box::new(I32.into()), 1),
                BuiltIn::SampleMask,
            );
            let first = self.edit.u32(0);
            let pointer = self.pointer(StorageClass::Input, I32, mask, &[first]);
            values.push((self.emit(Op::Load, I32, [pointer]), I32));
        }
        let others = [
            (BuiltIn::FrontFacing, BOOL, true),
            (BuiltIn::SamplePosition, F32.times(2), self.rng.swarm.samples > 1),
            (BuiltIn::PointCoord, F32.times(2), self.rng.swarm.front == Front::Points),
        ];
        for (built_in, ty, is_defined) in others {
            if is_defined && self.rng.flip() {
                values.push((self.read_built_in(built_in, ty), ty));
            }
        }
        for (id, ty) in values {
            self.output(Value::exact(id, ty, Domain::Any));
        }
    }
}
