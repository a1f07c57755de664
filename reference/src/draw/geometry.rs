//! Runs a geometry shader on each primitive.

use std::rc::Rc;

use spirv::{BuiltIn, ExecutionMode as Mode, Op};
use spvfuzz_job::{Stage, Topology};

use super::values::{Assembled, Values, inputs_from};
use super::vertex::places;
use crate::machine::{Machine, Start};
use crate::program::{Address, Port, invalid};
use crate::value::Scalar;
use crate::world::World;
use crate::{Assumption, InvocationId, Refusal};

/// Gives the primitives that it emits. They come from a tessellator if `has_ids` is unset.
pub(super) fn emitted<'a>(
    world: &mut World<'a>,
    machine: &mut Machine<'a>,
    primitives: &[Assembled],
    has_ids: bool,
) -> Result<Vec<Assembled>, Refusal> {
    let program = &machine.program;
    let (count, most) = (program.mode(Mode::Invocations).zip(program.mode(Mode::OutputVertices)))
        .ok_or_else(|| invalid("a geometry shader lacks a mode"))?;
    let topology = match [Mode::OutputPoints, Mode::OutputLineStrip].map(|it| program.has_mode(it))
    {
        [true, _] => Topology::PointList,
        [_, true] => Topology::LineStrip,
        _ => Topology::TriangleStrip,
    };
    let ports: Rc<[Port]> = program.outputs.as_slice().into();
    let mut emitted = Vec::new();
    for primitive in primitives {
        let id = if has_ids { primitive.id } else { Scalar::ANY };
        for index in 0..count {
            let inputs = inputs(world, &machine.program.inputs, primitive, [id, index.into()])?;
            let stage = Stage::Geometry;
            let own = InvocationId::Primitive { stage, id: id.sample() as u32, index };
            machine.run(world, [Start::live(own, &inputs)])?;
            let vertices = machine.emissions.iter().filter(|own| own.op == Op::EmitVertex);
            if vertices.count() > most as usize {
                let cause = "a geometry shader emits more than its OutputVertices";
                return Err(Refusal::Undefined(cause.to_owned()));
            }
            for strip in machine.emissions.split(|own| own.op == Op::EndPrimitive) {
                let strip = Vec::from_iter(strip.iter().map(|own| {
                    Rc::new(Values {
                        ports: ports.clone(),
                        scalars: own.values.clone(),
                        inputs: None,
                    })
                }));
                emitted.extend(places(topology, strip.len() as u32, 0)?.map(|places| Assembled {
                    vertices: places.iter().map(|&at| Rc::clone(&strip[at as usize])).collect(),
                    id: Scalar::POISON,
                    is_ordered: primitive.is_ordered,
                }));
            }
        }
    }
    Ok(emitted)
}

/// A device may start a triangle at any of its corners.
fn inputs(
    world: &mut World,
    ports: &[Port],
    primitive: &Assembled,
    [id, invocation]: [Scalar; 2],
) -> Result<Vec<Scalar>, Refusal> {
    let own = |port: &Port| match port.address {
        Address::BuiltIn(BuiltIn::PrimitiveId, _) => Some(id),
        Address::BuiltIn(BuiltIn::InvocationId, _) => Some(invocation),
        _ => None,
    };
    let (mut vertices, count) = (primitive.vertices.clone(), primitive.vertices.len());
    let mut inputs = inputs_from(&vertices, ports, own)?;
    world.spend(inputs.len() as u64)?;
    if count.is_multiple_of(3) && !world.assume(Assumption::FirstCorner) {
        for _ in 1..3 {
            vertices.rotate_left(count / 3);
            let turned = inputs_from(&vertices, ports, own)?;
            for ((all, value), port) in inputs.iter_mut().zip(turned).zip(ports) {
                *all = all.join_as(value, port.ty);
            }
        }
    }
    Ok(inputs)
}
