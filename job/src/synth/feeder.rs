//! A vertex shader that hands vertex attributes on to each input of a fragment shader.

use spvfuzz_ir::{Id, Module};

use super::neighbour::{Neighbour, widened};
use super::{Error, name_of};
use crate::reflect::Varying;
use crate::{PipelineStage, ScalarType, Stage};

/// With the position and one more for each other kind of number, Vulkan's least limit of 16.
const OWN_ATTRIBUTES: usize = 13;

/// The name and the type of the lanes of a four-lane attribute.
pub type Attribute = (String, ScalarType);

/// The module, and its attributes from location 1 on. Location 0 is the position.
pub fn feeding(
    fragment: &Module,
    stage: &PipelineStage,
    inputs: &[Varying],
) -> Result<(Vec<u32>, Vec<Attribute>), Error> {
    let mut feeder = Neighbour::new(Stage::Vertex, fragment, stage);
    feeder.own.pass_position();
    // Each with its loaded value.
    let mut attributes: Vec<(Attribute, Id)> = Vec::new();
    for input in inputs {
        let name =
            name_of(fragment, [input.variable; 2], || format!("input{}", input.slots[0].location));
        let refusal = Error::unsupported(format!("the type of the input {name}"));
        for (part, slot) in
            feeder.mirror(input.variable).ok_or(refusal)?.into_iter().zip(&input.slots)
        {
            // A new attribute while there is room, and after that an earlier one of the same type.
            let scalar = widened(part.scalar);
            let mut alike = attributes.iter().filter(|((_, own), _)| *own == scalar).cycle();
            let earlier = alike.nth(slot.location as usize % 64).map(|&(_, value)| value);
            let value =
                earlier.filter(|_| attributes.len() >= OWN_ATTRIBUTES).unwrap_or_else(|| {
                    let ty = feeder.own.lanes_type(scalar, 4);
                    let value = feeder.own.attribute(attributes.len() as u32 + 1, ty);
                    attributes.push(((name.clone(), scalar), value));
                    value
                });
            feeder.write(part, value);
        }
    }
    Ok((feeder.own.finish(), attributes.into_iter().map(|(attribute, _)| attribute).collect()))
}
