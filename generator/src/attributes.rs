//! Vertex attributes of many formats. Some GPUs fetch and convert them in the shader's own code.

use rand::RngExt;
use spirv::{Op, StorageClass};
use spvfuzz_job::{Buffer, DataType, Element, Format, Graphics, Job, ScalarType, VertexInput};

use crate::domain::Domain;
use crate::images::texel_of;
use crate::rng::Rng;
use crate::stages::ROWS;
use crate::weights;
use crate::writer::{Value, Writer};

/// Vulkan requires each of these for vertex buffers, and any bits are a number in them.
const FORMATS: [&str; 16] = [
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
    "R32_SINT",
    "R32G32B32_UINT",
    "R32G32B32A32_SINT",
];

impl Writer<'_> {
    /// Loads some attributes, with more or fewer lanes than their formats have. Later patterns may use
    /// the integers. Gives the floats, which are not known to the bit.
    pub fn read_attributes(&mut self) -> Vec<Value> {
        let mut floats = Vec::new();
        for location in 0..self.rng.within(1..=5) {
            let format = Format::from_name(self.rng.one_of(&FORMATS)).expect("it is a format");
            let ty = texel_of(&format).0.times(self.rng.within(1..=4));
            let variable = self.located(StorageClass::Input, &ty.into(), location);
            let value = Value::exact(self.emit(Op::Load, ty, [variable]), ty, Domain::Any);
            match ty.is_int() {
                true => self.add_received(value),
                false => floats.push(Value {
                    is_exact: false,
                    domain: Domain::around_zero(1.0),
                    ..value
                }),
            }
            self.attributes.push(format);
        }
        floats
    }
}

/// Gives each attribute a buffer of random bytes, with an offset and gaps between its elements.
pub fn bind(formats: Vec<Format>, rng: &mut Rng, job: &mut Job, graphics: &mut Graphics) {
    for (location, format) in (0..).zip(formats) {
        let (size, unit) = (format.texel_bytes() as u32, format.data_type().scalar.bytes() as u32);
        let offset = unit * rng.below(4);
        let stride = offset + size + unit * rng.below(3);
        let bytes = Vec::from_iter(
            (0..(stride * ROWS).next_multiple_of(4)).map(|_| rng.source.random::<u8>()),
        );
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
