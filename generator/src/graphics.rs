//! What surrounds a fragment shader: its vertex shader, its attachments and its draw.

use spirv::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass};
use spvfuzz_ir::{Editor, Id, Module, Operand, Type};
use spvfuzz_job::{
    Attachment, Command, Draw, Element, Format, Graphics, ImageShape, Job, Pipeline, Shader, Stage,
};

use crate::images::texel_of;
use crate::leaf::Want;
use crate::rng::Rng;
use crate::swarm::Policy;
use crate::ty::{BOOL, F32, U32};
use crate::varyings::Varying;
use crate::writer::Writer;

/// No pixel's centre lies on its diagonal, so each pixel has one sure triangle.
pub const FRAMEBUFFER: [u32; 2] = [8, 2];
/// The corners of the rectangle that is drawn. Each has a row in the vertex shader's inputs.
const VERTICES: u32 = 4;

/// Vulkan requires each of these for colour attachments.
const FORMATS: [&str; 12] = [
    "R32G32B32A32_UINT",
    "R32G32B32A32_SFLOAT",
    "R32G32_SINT",
    "R32_SFLOAT",
    "R16G16B16A16_SFLOAT",
    "R16G16B16A16_SINT",
    "R16G16_UINT",
    "R8G8B8A8_UNORM",
    "R8G8B8A8_SINT",
    "R8_UINT",
    "B8G8R8A8_SRGB",
    "A2B10G10R10_UNORM_PACK32",
];

/// Adds a vertex shader to the job, and gives its varyings. Beside them, it passes its position on at
/// location 0.
pub fn add_vertex_shader(
    mut rng: Rng,
    job: &mut Job,
    pipeline: &mut Pipeline,
) -> (Rng, Vec<Varying>) {
    let fragment = rng.swarm.clone();
    let mut module = Module::empty(fragment.version);
    // The fragment shader may need the push constants for an address.
    rng.swarm.leans_on_features = false;
    (rng.swarm.policy, rng.swarm.is_fragment) = (Policy::Algebra, false);
    let mut writer = Writer::new(Editor::new(&mut module), rng, Stage::Vertex, VERTICES);
    writer.pass_position();
    let varyings = match fragment.policy {
        Policy::Interfaces => writer.write_varyings(),
        _ => Vec::new(),
    };
    writer.statement(Op::Return, []);
    let mut rng = writer.finish(job, pipeline);
    rng.swarm = fragment;
    let (words, generated) = (module.to_words().into(), varyings.is_empty());
    job.shaders.push(Shader { name: "vertex".to_owned(), words, generated });
    (rng, varyings)
}

/// Adds the attachments, and gives the command that draws to them.
pub fn add_attachments(formats: Vec<Format>, job: &mut Job, pipeline: &mut Pipeline) -> Command {
    let [width, height] = FRAMEBUFFER;
    let color = (0..).zip(formats).map(|(location, format)| {
        job.buffers.push(spvfuzz_job::Buffer {
            name: format!("color{location}"),
            bytes: vec![0; format.texel_bytes() * (width * height) as usize].into(),
            element: Element::Texel(format),
            image: Some(ImageShape::flat(width, height)),
        });
        Attachment { location, buffer: job.buffers.len() - 1, mip_level: 0 }
    });
    let color = color.collect();
    pipeline.graphics = Some(Graphics { framebuffer: FRAMEBUFFER, color, ..Graphics::default() });
    let draw = Draw::Rect { origin: [0.0; 2], size: FRAMEBUFFER.map(|side| side as f32) };
    Command::Draw { pipeline: 0, draw }
}

impl Writer<'_> {
    pub fn located(&mut self, class: StorageClass, ty: &Type, location: u32) -> Id {
        let ty = self.edit.type_id(ty);
        let variable = self.edit.add_global_variable(class, ty, None);
        self.edit.decorate(variable, Decoration::Location, &[location]);
        variable
    }

    fn pass_position(&mut self) {
        let [pair, four] = [2, 4].map(|lanes| F32.times(lanes));
        let input = self.located(StorageClass::Input, &four.into(), 0);
        let varying = self.located(StorageClass::Output, &pair.into(), 0);
        let ty = self.type_id(four);
        let position = self.edit.add_global_variable(StorageClass::Output, ty, None);
        self.edit.decorate(position, Decoration::BuiltIn, &[BuiltIn::Position as u32]);
        let whole = self.emit(Op::Load, four, [input]);
        let operands = [whole.into(), whole.into(), Operand::Literal(0), Operand::Literal(1)];
        let half = self.emit(Op::VectorShuffle, pair, operands);
        self.statement(Op::Store, [position, whole]);
        self.statement(Op::Store, [varying, half]);
        // The row follows from the position, so that it does not depend on the order of the vertices.
        let [x, y] = [0, 1].map(|axis| {
            let (coordinate, zero) = (self.extract(F32, whole, axis), self.splat(F32, 0));
            let is_far = self.emit(Op::FOrdGreaterThan, BOOL, [coordinate, zero]);
            let [bit, none] = [1 << axis, 0].map(|word| self.edit.u32(word));
            self.emit(Op::Select, U32, [is_far, bit, none])
        });
        self.scope.row = self.emit(Op::IAdd, U32, [x, y]);
    }

    pub fn begin_fragment(&mut self, varyings: &[Varying]) {
        self.add_mode(ExecutionMode::OriginUpperLeft, &[]);
        self.varying = Some(self.located(StorageClass::Input, &F32.times(2).into(), 0));
        let position = self.read_built_in(BuiltIn::FragCoord, F32.times(4));
        let [x, y] = [0, 1].map(|axis| {
            let coordinate = self.extract(F32, position, axis);
            self.emit(Op::ConvertFToU, U32, [coordinate])
        });
        let start = self.with_word(Op::IMul, y, FRAMEBUFFER[0]);
        self.scope.row = self.emit(Op::IAdd, U32, [start, x]);
        varyings.iter().for_each(|varying| self.read_varying(varying));
    }

    /// Gives the formats of the attachments that it has written.
    pub fn write_colors(&mut self) -> Vec<Format> {
        let count =
            if self.rng.swarm.policy == Policy::Interfaces { self.rng.within(1..=3) } else { 1 };
        let write = |location| {
            let format = Format::from_name(self.rng.one_of(&FORMATS)).expect("it is a format");
            let (channel, domain) = texel_of(&format);
            let color = self.located(StorageClass::Output, &channel.times(4).into(), location);
            let value = self.pattern(Want::new(channel.times(4), domain), 3).id;
            self.statement(Op::Store, [color, value]);
            format
        };
        (0..count).map(write).collect()
    }
}
