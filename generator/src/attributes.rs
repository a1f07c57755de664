//! Vertex attributes of many formats. Some GPUs fetch and convert them in the shader's own code.

use rand::RngExt;
use spirv::StorageClass;
use spvfuzz_job::{
    Buffer, DataType, Element, Format, Graphics, Job, Numeric, ScalarType, VertexInput,
};

use crate::images::texel_of;
use crate::rng::Rng;
use crate::stages::{FIRST_VERTEX, ROWS};
use crate::ty::{F32, Ty};
use crate::varyings::{Shape, Varying};
use crate::weights;
use crate::writer::Writer;

/// Vulkan requires each of these for vertex buffers.
const FORMATS: [&str; 20] = [
    "R8_UINT",
    "R8G8_SINT",
    "R8G8_SNORM",
    "R8G8B8A8_UNORM",
    "R8G8B8A8_SNORM",
    "R8G8B8A8_UINT",
    "R8G8B8A8_SINT",
    "B8G8R8A8_UNORM",
    "A2B10G10R10_UNORM_PACK32",
    "R16_SNORM",
    "R16G16_UNORM",
    "R16G16_SINT",
    "R16G16B16A16_UINT",
    "R16G16_SFLOAT",
    "R32_SFLOAT",
    "R32G32B32_SFLOAT",
    "R32G32B32A32_SFLOAT",
    "R32_SINT",
    "R32G32B32_UINT",
    "R32G32B32A32_SINT",
];

impl Writer<'_> {
    /// Loads some attributes, with more or fewer lanes than their formats have.
    pub fn read_attributes(&mut self) {
        for _ in 0..self.rng.within(1..=4) {
            let format = Format::from_name(self.rng.one_of(&FORMATS)).expect("it is a format");
            let (channel, lanes) = (texel_of(&format).0, self.rng.within(1..=4));
            let narrow = Ty { width: 16, ..channel };
            let is_narrow = format.components().iter().all(|own| own.bits <= 16)
                && self.rng.has_type(narrow)
                && self.rng.chance(weights::NARROW_TEXEL);
            let ty = self.passable(if is_narrow { narrow } else { channel }).times(lanes);
            let (shape, component) = match self.rng.below(8) {
                0 => (Shape::array(ty, 2), 0),
                1 | 2 if ty == F32.times(lanes.max(2)) => {
                    (Shape::Plain(ty.matrix(self.rng.within(2..=3), lanes)), 0)
                }
                3 => (Shape::Plain(ty), 4 - lanes),
                _ => (Shape::Plain(ty), 0),
            };
            let varying = Varying {
                component,
                is_exact: ty.is_int(),
                ..Varying::at(self.attributes.len() as u32, shape)
            };
            self.attributes.extend(vec![format; varying.shape.locations() as usize]);
            for input in self.declare_variable_for(&[varying], StorageClass::Input, [None; 2]) {
                self.receive(&input, None);
            }
        }
    }
}

/// Gives each attribute a buffer of random bytes, with an offset and gaps between its elements.
pub fn bind(formats: Vec<Format>, rng: &mut Rng, job: &mut Job, graphics: &mut Graphics) {
    for (location, format) in (0..).zip(formats) {
        let (size, unit) = (format.texel_bytes() as u32, format.data_type().scalar.bytes() as u32);
        let offset = unit * rng.below(4);
        let stride = offset + size + unit * rng.below(3);
        // With the top bits of its exponent fixed, a float is normal and below 2.
        let (free, fixed) =
            if format.numeric() == Numeric::Sfloat { (0x87, 0x38) } else { (u8::MAX, 0) };
        let length = (stride * (FIRST_VERTEX + ROWS)).next_multiple_of(4);
        let bytes = Vec::from_iter((0..length).map(|_| rng.source.random::<u8>() & free | fixed));
        let (name, element) =
            (format!("attribute{location}"), Element::Data(DataType::scalar(ScalarType::Uint(32))));
        let (buffer, per_instance) = (job.buffers.len(), rng.chance(weights::PER_INSTANCE));
        job.buffers.push(Buffer { name, element, bytes: bytes.into(), image: None });
        graphics.vertex_inputs.push(VertexInput {
            location,
            buffer,
            format,
            offset,
            stride,
            per_instance,
        });
    }
}
