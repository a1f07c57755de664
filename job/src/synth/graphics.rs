//! The draw that runs a fragment shader: its triangles, vertex data and colour attachments.

use spvfuzz_ir::Module;

use super::neighbour::widened;
use super::{Error, Role, Template, feeder, name_of};
use crate::reflect::Interface;
use crate::{
    Attachment, Command, DataType, Draw, Element, Graphics, ImageShape, PipelineStage, ScalarType,
    Shader, Stage, Topology, VertexInput,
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

        let color = self.attachments(module, interface)?;
        self.finish_draw((Stage::Vertex, "feeder", words), color, vertex_inputs, count);
        Ok(())
    }

    pub(super) fn positions(
        &mut self,
        location: u32,
        positions: &[[f32; 2]],
    ) -> Result<VertexInput, Error> {
        let data = DataType { rows: 2, ..DataType::scalar(ScalarType::Float(32)) };
        let input =
            self.vertex_input("position".to_owned(), location, data, positions.len() as u32)?;
        let bytes = positions.iter().flatten().flat_map(|coordinate| coordinate.to_le_bytes());
        self.job.buffers[input.buffer].bytes = Vec::from_iter(bytes).into();
        Ok(input)
    }

    /// Adds the other stage, and draws `count` vertices.
    pub(super) fn finish_draw(
        &mut self,
        (stage, name, words): (Stage, &str, Vec<u32>),
        color: Vec<Attachment>,
        vertex_inputs: Vec<VertexInput>,
        count: u32,
    ) {
        let pipeline = &mut self.job.pipelines[0];
        pipeline.graphics =
            Some(Graphics { framebuffer: self.span, color, vertex_inputs, ..Graphics::default() });
        pipeline.stages.push(PipelineStage::new(stage, self.job.shaders.len()));
        pipeline.stages.sort_by_key(|own| own.stage);
        self.job.shaders.push(Shader {
            name: name.to_owned(),
            words: words.into(),
            generated: true,
        });
        let topology = Topology::TriangleList;
        let draw = Draw::Arrays {
            topology,
            indexed: false,
            first: 0,
            count,
            first_instance: 0,
            instances: 1,
        };
        self.job.commands.push(Command::Draw { pipeline: 0, draw });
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
    fn attachments(
        &mut self,
        module: &Module,
        interface: &Interface,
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
            self.attachment(name, location, DataType { rows, ..DataType::scalar(scalar) })
        };
        (0..count).map(attachment).collect()
    }

    pub(super) fn attachment(
        &mut self,
        name: String,
        location: u32,
        data: DataType,
    ) -> Result<Attachment, Error> {
        let format = data.format().expect("a vector has a format");
        let shape = ImageShape::flat(self.span[0], self.span[1]);
        let length = shape.texels_before(1) * format.texel_bytes();
        let buffer = self.add_buffer(name, Element::Texel(format), length as u64, Some(shape))?;
        Ok(Attachment { location, buffer, mip_level: 0 })
    }
}
