//! The draw that runs a fragment shader: its triangles, vertex data and attachments.

use spirv::{BuiltIn, Decoration, Op, StorageClass};
use spvfuzz_ir::Module;

use super::neighbour::widened;
use super::{Error, Role, Template, feeder, name_of};
use crate::reflect::{Interface, depends_on_samples, used_built_ins};
use crate::{
    Attachment, Blend, BlendFactor, Command, DataType, DepthState, DescriptorKind, Draw, Element,
    Format, Graphics, ImageShape, ScalarType, Stage, StencilFace, StencilOp, Topology, VertexInput,
};

/// No pixel's centre lies on the diagonal of such a cell, so each pixel has one sure triangle.
const CELL: [u32; 2] = [8, 4];
const MAX_ATTACHMENTS: u32 = 8;

impl Template {
    pub(super) fn add_draw(&mut self, module: &Module, interface: &Interface) -> Result<(), Error> {
        self.span = CELL.map(|side| side * self.scale.groups);
        let grid = Draw::Grid {
            origin: [0.0; 2],
            size: self.span.map(|side| side as f32),
            cells: [self.scale.groups; 2],
        };
        let (_, positions) = grid.generated_vertices(self.span).expect("a grid has vertices");
        let count = positions.len() as u32;

        let mut vertex_inputs = vec![self.positions(0, &positions)?];
        let (words, attributes) =
            feeder::feeding(module, &self.job.pipelines[0].stages[0], &interface.inputs)?;
        for (location, (name, scalar)) in (1..).zip(attributes) {
            let input = self.vertex_input(
                name,
                location,
                DataType { rows: 4, ..DataType::scalar(scalar) },
                count,
            )?;
            self.fill_elements(input.buffer, Role::Number);
            vertex_inputs.push(input);
        }

        self.add_stage(Stage::Vertex, "feeder", words);
        let mut graphics =
            Graphics { framebuffer: self.span, vertex_inputs, ..Graphics::default() };
        self.add_attachments(module, interface, &mut graphics)?;
        self.job.pipelines[0].graphics = Some(graphics);
        let draw = Draw::arrays(Topology::TriangleList, count);
        self.job.commands.push(Command::Draw { pipeline: 0, draw });
        Ok(())
    }

    /// Adds attachments and state that show each thing that the shader decides.
    fn add_attachments(
        &mut self,
        module: &Module,
        interface: &Interface,
        graphics: &mut Graphics,
    ) -> Result<(), Error> {
        let written = used_built_ins(module, Stage::Fragment, interface, StorageClass::Output);
        let has_mask = written.contains(&BuiltIn::SampleMask);
        let has_input =
            interface.resources.iter().any(|own| own.kind == DescriptorKind::InputAttachment);
        let needs_samples = (has_mask || depends_on_samples(module, interface)) && !has_input;
        let shape = ImageShape::flat(self.span[0], self.span[1]);
        let shape = shape.with_samples(if needs_samples { self.scale.samples } else { 1 });
        let has_second = interface
            .outputs
            .iter()
            .any(|own| module.decoration_value(own.variable, Decoration::Index) == Some(1));
        graphics.color = self.colors(module, interface, shape, has_second)?;
        if has_second {
            // The first colour is scaled by the second, and the cleared white by what its alpha leaves.
            let blend = Blend {
                source: BlendFactor::Src1Color,
                destination: BlendFactor::OneMinusSrc1Alpha,
                ..Blend::default()
            };
            graphics.state.blend = Some([blend; 2]);
        }
        let discards = module.function_reaches(interface.functions[0], |inst| {
            matches!(inst.op, Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation)
        });
        let [has_depth, has_stencil] =
            [BuiltIn::FragDepth, BuiltIn::FragStencilRefEXT].map(|own| written.contains(&own));
        if discards || has_mask || has_depth || has_stencil {
            graphics.depth = Some(self.attachment("depth".to_owned(), "D32_SFLOAT", shape)?);
            graphics.state.depth = DepthState {
                tests: true,
                writes: true,
                clamps: has_depth,
                ..DepthState::default()
            };
        }
        if has_stencil {
            graphics.stencil =
                Some(self.attachment("stencil".to_owned(), Format::STENCIL, shape)?);
            graphics.state.has_stencil_test = true;
            graphics.state.stencil =
                [StencilFace { pass: StencilOp::Replace, ..StencilFace::default() }; 2];
        }
        if has_second || graphics.depth.is_some() {
            let color = [if has_second { 1.0 } else { 0.0 }; 4];
            self.job.commands.push(Command::Clear {
                pipeline: 0,
                color,
                others: Default::default(),
            });
        }
        Ok(())
    }

    fn positions(&mut self, location: u32, positions: &[[f32; 2]]) -> Result<VertexInput, Error> {
        let data = DataType { rows: 2, ..DataType::scalar(ScalarType::Float(32)) };
        let input =
            self.vertex_input("position".to_owned(), location, data, positions.len() as u32)?;
        let bytes = positions.iter().flatten().flat_map(|coordinate| coordinate.to_le_bytes());
        self.job.buffers[input.buffer].bytes = Vec::from_iter(bytes).into();
        Ok(input)
    }

    pub(super) fn vertex_input(
        &mut self,
        name: String,
        location: u32,
        data: DataType,
        count: u32,
    ) -> Result<VertexInput, Error> {
        let stride = data.layout().stride as u32;
        let buffer = self.add_buffer(name, Element::Data(data), (stride * count).into(), None)?;
        let format = data.format().expect("a vector has a format");
        Ok(VertexInput { location, buffer, format, offset: 0, stride, per_instance: false })
    }

    /// One for every location up to the last output's. Channels have 32 bits, to lose nothing.
    fn colors(
        &mut self,
        module: &Module,
        interface: &Interface,
        shape: ImageShape,
        is_blended: bool,
    ) -> Result<Vec<Attachment>, Error> {
        let slots = || {
            interface
                .outputs
                .iter()
                .flat_map(|output| output.slots.iter().map(move |slot| (output, slot)))
        };
        let count = slots().map(|(_, slot)| slot.end_location()).max().unwrap_or(0);
        if count > MAX_ATTACHMENTS {
            return Err(Error::unsupported(format!("over {MAX_ATTACHMENTS} colour outputs")));
        }
        let attachment = |location| {
            let last = slots()
                .filter(|(_, slot)| slot.location == location)
                .max_by_key(|(_, slot)| slot.words().end);
            let fallback = || format!("color{location}");
            let name = last.map_or_else(fallback, |(output, _)| {
                name_of(module, [output.variable; 2], fallback)
            });
            let (scalar, rows) = last.map_or((ScalarType::Float(32), 1), |(_, slot)| {
                (
                    widened(slot.scalar),
                    (slot.component + slot.lanes).min(4).next_power_of_two() as u8,
                )
            });
            // Every device can blend this format.
            let data = match is_blended {
                true => DataType { rows: 4, ..DataType::scalar(ScalarType::Float(16)) },
                false => DataType { rows, ..DataType::scalar(scalar) },
            };
            let format = data.format().expect("a vector has a format");
            Ok(Attachment {
                location,
                buffer: self.attachment(name, format.name(), shape)?,
                mip_level: 0,
            })
        };
        (0..count).map(attachment).collect()
    }

    fn attachment(
        &mut self,
        name: String,
        format: &str,
        shape: ImageShape,
    ) -> Result<usize, Error> {
        let format = Format::from_name(format).expect("it is a format");
        let length = shape.texels_before(1) * format.texel_bytes();
        self.add_buffer(name, Element::Texel(format), length as u64, Some(shape))
    }
}
