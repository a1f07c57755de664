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
    let mut emitted = Vec::new();
    for primitive in primitives {
        let id = if has_ids { primitive.id } else { Scalar::ANY };
        let (given, count) = (&primitive.vertices[..], primitive.vertices.len());
        let mut run = |world: &mut World<'a>, orders: &[&[Rc<Values>]]| {
            run_invocations(world, machine, orders, id, primitive.is_ordered)
        };
        if !count.is_multiple_of(3) || world.assume(Assumption::FirstCorner) {
            emitted.extend(run(world, &[given])?);
            continue;
        }
        // A device may start a triangle at any of its corners. If each choice gives the same
        // primitives, only their order is open. Otherwise each input may be that of any choice.
        let turned = [1, 2].map(|turns| {
            let (front, back) = given.split_at(turns * count / 3);
            [back, front].concat()
        });
        let first = run(world, &[given])?;
        let mut is_same = true;
        for order in &turned {
            is_same = is_same && have_same_primitives(&first, run(world, &[order])?);
        }
        match is_same {
            true => {
                emitted.extend(first.into_iter().map(|it| Assembled { is_ordered: false, ..it }))
            }
            false => emitted.extend(run(world, &[given, &turned[0], &turned[1]])?),
        }
    }
    Ok(emitted)
}

fn have_same_primitives(first: &[Assembled], mut second: Vec<Assembled>) -> bool {
    let is_same = |one: &Assembled, other: &Assembled| {
        one.vertices.iter().zip(&other.vertices).all(|(one, other)| one.scalars == other.scalars)
    };
    first.len() == second.len()
        && first.iter().all(|one| {
            let index = second.iter().position(|other| is_same(one, other));
            index.map(|index| second.swap_remove(index)).is_some()
        })
}

/// Runs the invocations of one primitive, whose vertices may come in any of `orders`.
fn run_invocations<'a>(
    world: &mut World<'a>,
    machine: &mut Machine<'a>,
    orders: &[&[Rc<Values>]],
    id: Scalar,
    is_ordered: bool,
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
    for index in 0..count {
        let inputs = inputs(&machine.program.inputs, orders, [id, index.into()])?;
        world.spend(inputs.len() as u64)?;
        let own = InvocationId::Primitive { stage: Stage::Geometry, id: id.sample() as u32, index };
        machine.run(world, [Start::live(own, &inputs)])?;
        let vertices = machine.emissions.iter().filter(|own| own.op == Op::EmitVertex);
        if vertices.count() > most as usize {
            let cause = "a geometry shader emits more than its OutputVertices";
            return Err(Refusal::Undefined(cause.to_owned()));
        }
        for strip in machine.emissions.split(|own| own.op == Op::EndPrimitive) {
            let strip = Vec::from_iter(strip.iter().map(|own| {
                Rc::new(Values { ports: ports.clone(), scalars: own.values.clone(), inputs: None })
            }));
            emitted.extend(places(topology, strip.len() as u32, 0)?.map(|places| Assembled {
                vertices: places.iter().map(|&at| Rc::clone(&strip[at as usize])).collect(),
                id: Scalar::POISON,
                is_ordered,
            }));
        }
    }
    Ok(emitted)
}

fn inputs(
    ports: &[Port],
    orders: &[&[Rc<Values>]],
    [id, invocation]: [Scalar; 2],
) -> Result<Vec<Scalar>, Refusal> {
    let own = |port: &Port| match port.address {
        Address::BuiltIn(BuiltIn::PrimitiveId, _) => Some(id),
        Address::BuiltIn(BuiltIn::InvocationId, _) => Some(invocation),
        _ => None,
    };
    let mut inputs = inputs_from(orders[0], ports, own)?;
    for order in &orders[1..] {
        for ((all, value), port) in
            inputs.iter_mut().zip(inputs_from(order, ports, own)?).zip(ports)
        {
            *all = all.join_as(value, port.ty);
        }
    }
    Ok(inputs)
}
