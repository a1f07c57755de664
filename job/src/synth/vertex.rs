//! A vertex shader that hands vertex attributes on to each input of a fragment shader.

use rspirv::dr::Operand;
use spirv::{Capability, Decoration, ExecutionModel, StorageClass};
use spvfuzz_ir::{Id, Module, TypeKind};

use super::{Error, name_of};
use crate::ScalarType;
use crate::reflect::{Slot, Varying};
use crate::stages::{IN_BLOCK, StageBuilder};

/// With the position and one more for each other kind of number, Vulkan's least limit of 16.
const OWN_ATTRIBUTES: usize = 13;
const PLACEMENTS: [Decoration; 2] = [Decoration::Location, Decoration::Component];

/// The name and the type of the lanes of a four-lane attribute.
pub type Attribute = (String, ScalarType);

pub fn widened(scalar: ScalarType) -> ScalarType {
    match scalar {
        ScalarType::Float(_) => ScalarType::Float(32),
        ScalarType::Int(_) => ScalarType::Int(32),
        ScalarType::Uint(_) => ScalarType::Uint(32),
    }
}

/// The module, and its attributes from location 1 on. Location 0 is the position.
pub fn feeding(fragment: &Module, inputs: &[Varying]) -> Result<(Vec<u32>, Vec<Attribute>), Error> {
    let mut feeder = Feeder { fragment, stage: StageBuilder::new(), attributes: Vec::new() };
    feeder.stage.pass_position();
    feeder.declare_capabilities(inputs);
    for input in inputs {
        let name =
            name_of(fragment, [input.variable; 2], || format!("input{}", input.slots[0].location));
        let refusal = Error::unsupported(format!("the type of the input {name}"));
        feeder.feed(input, &name).ok_or(refusal)?;
    }
    let attributes = feeder.attributes.into_iter().map(|(attribute, _)| attribute).collect();
    Ok((feeder.stage.finish(ExecutionModel::Vertex), attributes))
}

struct Feeder<'a> {
    fragment: &'a Module,
    stage: StageBuilder,
    /// Each with its loaded value.
    attributes: Vec<(Attribute, u32)>,
}

impl Feeder<'_> {
    fn declare_capabilities(&mut self, inputs: &[Varying]) {
        let has = |bytes| {
            inputs.iter().flat_map(|input| &input.slots).any(|slot| slot.scalar.bytes() == bytes)
        };
        let is_needed = |capability: &Capability| match capability {
            Capability::Float64 | Capability::Int64 => has(8),
            Capability::Float16 | Capability::Int16 => has(2),
            _ => false,
        };
        let builder = &mut self.stage.builder;
        self.fragment
            .capabilities()
            .filter(is_needed)
            .for_each(|capability| builder.capability(capability));
        if has(2) {
            builder.capability(Capability::StorageInputOutput16);
            builder.extension("SPV_KHR_16bit_storage");
        }
    }

    fn feed(&mut self, input: &Varying, name: &str) -> Option<()> {
        let mut paths = Vec::new();
        let ty = self.copy_type(input.ty, &[], &mut paths)?;
        let variable = self.stage.variable(StorageClass::Output, ty);
        for decoration in PLACEMENTS {
            if let Some(value) = self.fragment.decoration_value(input.variable, decoration) {
                self.stage.builder.decorate(variable, decoration, [Operand::LiteralBit32(value)]);
            }
        }
        for (path, slot) in paths.iter().zip(&input.slots) {
            let value = self.value_for(slot, name);
            let ty = self.lanes_type(slot.scalar, slot.lanes);
            let indices: Vec<_> = path.iter().map(|&index| self.constant(index)).collect();
            let builder = &mut self.stage.builder;
            let pointer = builder.type_pointer(None, StorageClass::Output, ty);
            let place = if indices.is_empty() {
                Ok(variable)
            } else {
                builder.access_chain(pointer, None, variable, indices)
            };
            place.and_then(|place| builder.store(place, value, None, [])).expect(IN_BLOCK);
        }
        Some(())
    }

    /// Declares a type like the fragment shader's, and lists the indices that lead to each slot.
    fn copy_type(&mut self, ty: Id, path: &[u32], paths: &mut Vec<Vec<u32>>) -> Option<u32> {
        let fragment = self.fragment;
        let kind = fragment.type_kind(ty);
        if !matches!(kind, TypeKind::Struct | TypeKind::Array { .. } | TypeKind::Matrix { .. }) {
            paths.push(path.to_vec());
            return Some(
                self.lanes_type(crate::reflect::scalar_type(fragment, ty)?, fragment.lanes(ty).1),
            );
        }
        let count = fragment.part_count(ty)?;
        let part = |index| {
            self.copy_type(fragment.part_type(ty, index)?, &[path, &[index]].concat(), paths)
        };
        let parts = (0..count).map(part).collect::<Option<Vec<_>>>()?;
        Some(match kind {
            TypeKind::Struct => self.copy_struct(ty, parts),
            TypeKind::Matrix { .. } => self.stage.builder.type_matrix(*parts.first()?, count),
            _ => {
                let length = self.constant(count);
                self.stage.builder.type_array(*parts.first()?, length)
            }
        })
    }

    fn copy_struct(&mut self, original: Id, members: Vec<u32>) -> u32 {
        let builder = &mut self.stage.builder;
        let (id, count) = (builder.id(), members.len() as u32);
        builder.type_struct_id(Some(id), members);
        if self.fragment.has_decoration(original, Decoration::Block) {
            builder.decorate(id, Decoration::Block, []);
        }
        for (member, decoration) in
            (0..count).flat_map(|member| PLACEMENTS.map(|each| (member, each)))
        {
            if let Some(value) = self.fragment.member_decoration_value(original, member, decoration)
            {
                builder.member_decorate(id, member, decoration, [Operand::LiteralBit32(value)]);
            }
        }
        id
    }

    fn constant(&mut self, value: u32) -> u32 {
        let uint = self.lanes_type(ScalarType::Uint(32), 1);
        self.stage.builder.constant_bit32(uint, value)
    }

    fn lanes_type(&mut self, scalar: ScalarType, lanes: u32) -> u32 {
        let builder = &mut self.stage.builder;
        let lane = match scalar {
            ScalarType::Float(bits) => builder.type_float(bits.into(), None),
            ScalarType::Int(bits) => builder.type_int(bits.into(), 1),
            ScalarType::Uint(bits) => builder.type_int(bits.into(), 0),
        };
        if lanes == 1 { lane } else { builder.type_vector(lane, lanes) }
    }

    /// A new attribute while there is room, and after that an earlier one of the same type.
    fn attribute(&mut self, scalar: ScalarType, name: &str, location: u32) -> u32 {
        let alike = self.attributes.iter().filter(|((_, own), _)| *own == scalar);
        let earlier = alike
            .cycle()
            .nth(location as usize)
            .filter(|_| self.attributes.len() >= OWN_ATTRIBUTES);
        if let Some(&(_, value)) = earlier {
            return value;
        }
        let ty = self.lanes_type(scalar, 4);
        let value = self.stage.attribute(self.attributes.len() as u32 + 1, ty);
        self.attributes.push(((name.to_owned(), scalar), value));
        value
    }

    fn value_for(&mut self, slot: &Slot, name: &str) -> u32 {
        let wide = widened(slot.scalar);
        let whole = self.attribute(wide, name, slot.location % 64);
        let [wide_type, own_type] =
            [wide, slot.scalar].map(|scalar| self.lanes_type(scalar, slot.lanes));
        let builder = &mut self.stage.builder;
        let lanes = match slot.lanes {
            1 => builder.composite_extract(wide_type, None, whole, [0]),
            4 => Ok(whole),
            count => builder.vector_shuffle(wide_type, None, whole, whole, 0..count),
        };
        let converted = lanes.and_then(|lanes| match slot.scalar {
            own if own == wide => Ok(lanes),
            ScalarType::Float(_) => builder.f_convert(own_type, None, lanes),
            ScalarType::Int(_) => builder.s_convert(own_type, None, lanes),
            ScalarType::Uint(_) => builder.u_convert(own_type, None, lanes),
        });
        converted.expect(IN_BLOCK)
    }
}
