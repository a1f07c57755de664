//! Fetches and shades a draw's vertices, and makes triangles of them.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Decoration, Op};
use spvfuzz_ir::Module;
use spvfuzz_job::{Draw, Format, Graphics, Topology};

use super::triangle::{Corner, Screen, Triangle};
use crate::image::{Codec, Span, Texel, UNDEFINED};
use crate::machine::{Machine, Start};
use crate::program::{Address, Port, Program, unsupported};
use crate::value::{Number, Scalar};
use crate::world::World;
use crate::{InvocationId, Refusal};

/// The most vertices that one draw may name, over all its instances.
const MAX_VERTICES: u64 = 1 << 20;

pub(super) struct Vertex {
    /// One for each of the stage's outputs.
    pub outputs: Vec<Scalar>,
    /// The same as real numbers.
    pub spans: Vec<Span>,
    pub corner: Corner,
    cull_distances: Vec<Span>,
}

/// A triangle with the vertices that it was made of. The first gives flat inputs their value.
pub(super) struct Primitive {
    pub triangle: Triangle,
    pub vertices: [Rc<Vertex>; 3],
    /// Its number within its instance.
    pub id: u32,
}

/// The vertices that a rectangle or a grid stands for.
type Generated = Option<Vec<[f32; 2]>>;

/// The draw as a run of vertices.
#[derive(Clone, Copy)]
struct Run {
    topology: Topology,
    indexed: bool,
    first: u32,
    count: u32,
    first_instance: u32,
    instances: u32,
}

/// The triangles that may cover a pixel, in primitive order.
pub(super) fn primitives<'a>(
    world: &mut World<'a>,
    machine: &mut Machine<'a>,
    graphics: &Graphics,
    screen: &Screen,
    draw: &Draw,
) -> Result<Vec<Rc<Primitive>>, Refusal> {
    let (run, generated) = Run::of(draw, graphics)?;
    let codecs = graphics.vertex_inputs.iter().map(|input| Codec::new(&input.format, world.leeway));
    let (codecs, identities) = (codecs.collect(), FxHashMap::default());
    let distances = [BuiltIn::ClipDistance, BuiltIn::CullDistance]
        .map(|name| is_used(machine.program.module, name).then_some(name));
    let mut stage =
        VertexStage { machine, graphics, run, generated, codecs, identities, distances };
    let mut primitives = Vec::new();
    for instance in (0..run.instances).map(|n| run.first_instance.wrapping_add(n)) {
        let mut shaded: FxHashMap<u32, Rc<Vertex>> = FxHashMap::default();
        for (id, places) in (0..).zip(triangles(run.topology, run.count)) {
            let mut vertex = |place: u32| {
                let index = stage.index(world, place)?;
                Ok::<_, Refusal>(Rc::clone(match shaded.entry(index) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(Rc::new(stage.shade(world, index, instance)?)),
                }))
            };
            let vertices = [vertex(places[0])?, vertex(places[1])?, vertex(places[2])?];
            let triangle = place(screen, &vertices)?;
            primitives
                .extend(triangle.map(|triangle| Rc::new(Primitive { triangle, vertices, id })));
        }
    }
    Ok(primitives)
}

/// The places, in a run of `count` vertices, of each triangle's corners.
fn triangles(topology: Topology, count: u32) -> impl Iterator<Item = [u32; 3]> {
    let total =
        if topology == Topology::TriangleList { count / 3 } else { count.saturating_sub(2) };
    (0..total).map(move |n| match topology {
        Topology::TriangleList => [3 * n, 3 * n + 1, 3 * n + 2],
        Topology::TriangleStrip => [n, n + 1 + n % 2, n + 2 - n % 2],
        Topology::TriangleFan => [n + 1, n + 2, 0],
    })
}

fn place(screen: &Screen, vertices: &[Rc<Vertex>; 3]) -> Result<Option<Triangle>, Refusal> {
    let planes = 0..vertices[0].cull_distances.len();
    let planes = planes.map(|plane| vertices.each_ref().map(|v| v.cull_distances[plane]));
    if planes.clone().any(|distances| distances.iter().all(|distance| distance.high < 0.0)) {
        return Ok(None);
    }
    let may_be_culled = planes.into_iter().any(|all| all.iter().all(|distance| distance.low < 0.0));
    Triangle::new(screen, vertices.each_ref().map(|vertex| &vertex.corner), may_be_culled)
}

impl Run {
    fn of(draw: &Draw, graphics: &Graphics) -> Result<(Self, Generated), Refusal> {
        let total = match *draw {
            Draw::Rect { .. } => 4,
            Draw::Grid { cells: [x, y], .. } => (u64::from(x) * u64::from(y)).saturating_mul(6),
            Draw::Arrays { count, instances, .. } => u64::from(count.max(1)) * u64::from(instances),
        };
        if total > MAX_VERTICES {
            return Err(unsupported(format_args!("a draw of more than {MAX_VERTICES} vertices")));
        }
        if let Draw::Arrays { topology, indexed, first, count, first_instance, instances } = *draw {
            return Ok((Self { topology, indexed, first, count, first_instance, instances }, None));
        }
        let (topology, vertices) = (draw.generated_vertices(graphics.framebuffer))
            .ok_or_else(|| unsupported("this kind of draw"))?;
        let count = vertices.len() as u32;
        let run =
            Self { topology, indexed: false, first: 0, count, first_instance: 0, instances: 1 };
        Ok((run, Some(vertices)))
    }
}

/// What two vertices share if every device gives them one position.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Position(Vec<u64>),
    /// A shader gives the same results for the same inputs.
    Inputs(Vec<Scalar>),
    Index([u32; 2]),
}

struct VertexStage<'x, 'a> {
    machine: &'x mut Machine<'a>,
    graphics: &'x Graphics,
    run: Run,
    generated: Generated,
    /// One for each of the pipeline's vertex inputs.
    codecs: Vec<Codec>,
    identities: FxHashMap<Identity, u32>,
    /// The clip and the cull distances, where the shader uses them.
    distances: [Option<BuiltIn>; 2],
}

impl<'a> VertexStage<'_, 'a> {
    /// As in Amber, an indexed draw starts at the first index and adds `first` to each.
    fn index(&self, world: &World, place: u32) -> Result<u32, Refusal> {
        let Some(buffer) = self.graphics.index_buffer.filter(|_| self.run.indexed) else {
            return Ok(self.run.first.wrapping_add(place));
        };
        let size = world.job.buffers[buffer].element.layout().stride.clamp(1, 4);
        let offset = place as usize * size;
        if offset + size > world.buffers[buffer].len() {
            return Err(Refusal::Undefined(format!("index {place} of a draw is out of bounds")));
        }
        let index = world.buffers[buffer].read(offset, size).bits();
        let index = index.ok_or_else(|| unsupported("a vertex index that is not known"))?;
        Ok(self.run.first.wrapping_add(index as u32))
    }

    fn shade(
        &mut self,
        world: &mut World<'a>,
        index: u32,
        instance: u32,
    ) -> Result<Vertex, Refusal> {
        let ports = self.machine.program.inputs.iter();
        let inputs = ports.map(|port| self.input(world, port, index, instance));
        let inputs: Vec<Scalar> = inputs.collect::<Result<_, _>>()?;
        let id = InvocationId::Vertex { vertex: index, instance };
        self.machine.run(world, [Start::live(id, &inputs)])?;
        let program = &self.machine.program;
        let registers = self.machine.finishes().next().map_or(&[][..], |finish| finish.registers);
        let value = |port: &Port| registers.get(port.slot).copied().unwrap_or(Scalar::ANY);
        let outputs: Vec<Scalar> = program.outputs.iter().map(value).collect();
        check_one_layer(program, &outputs)?;
        let span = |(port, &value): (&Port, &Scalar)| match port.ty {
            Number::Float { width } => Span::of_float(value, width),
            _ => Span::ANY,
        };
        let spans: Vec<Span> = program.outputs.iter().zip(&outputs).map(span).collect();
        let position =
            built_in(program, &spans, BuiltIn::Position).try_into().unwrap_or([Span::ANY; 4]);
        let [clip_distances, cull_distances] = self
            .distances
            .map(|name| name.map_or(Vec::new(), |name| built_in(program, &spans, name)));
        let key = if position.iter().all(|span| span.is_exact()) {
            Identity::Position(position.iter().map(|span| (span.low + 0.0).to_bits()).collect())
        } else if inputs.iter().all(|input| input.is_exact()) && !program.needs_quads() {
            Identity::Inputs(inputs)
        } else {
            Identity::Index([index, instance])
        };
        let next = self.identities.len() as u32;
        let identity = *self.identities.entry(key).or_insert(next);
        let corner = Corner { position, clip_distances, identity };
        Ok(Vertex { outputs, spans, corner, cull_distances })
    }

    fn input(
        &self,
        world: &World,
        port: &Port,
        index: u32,
        instance: u32,
    ) -> Result<Scalar, Refusal> {
        Ok(Scalar::from(match port.address {
            Address::Location { location, component } => {
                return self.attribute(world, port.ty, [location, component], [index, instance]);
            }
            Address::BuiltIn(BuiltIn::VertexIndex, _) => index,
            Address::BuiltIn(BuiltIn::InstanceIndex, _) => instance,
            Address::BuiltIn(BuiltIn::BaseVertex, _) => self.run.first,
            Address::BuiltIn(BuiltIn::BaseInstance, _) => self.run.first_instance,
            Address::BuiltIn(BuiltIn::DrawIndex | BuiltIn::ViewIndex | BuiltIn::DeviceIndex, _) => {
                0
            }
            Address::BuiltIn(other, _) => return super::varyings::left_to_machine(other),
        }))
    }

    /// One scalar of a vertex input. It is undefined unless the pipeline feeds it its kind.
    fn attribute(
        &self,
        world: &World,
        ty: Number,
        [location, component]: [u32; 2],
        [index, instance]: [u32; 2],
    ) -> Result<Scalar, Refusal> {
        if let Some(vertices) = &self.generated {
            let [x, y] = vertices[index as usize];
            let value = [x, y, 0.0, 1.0].get(component as usize).copied();
            let value = value.filter(|_| location == 0 && matches!(ty, Number::Float { .. }));
            return Ok(
                value.map_or(Scalar::ANY, |v| world.leeway.convert(v.into(), Number::F32, ty))
            );
        }
        // Three or four 64-bit numbers take two locations.
        let words = |format: &Format| if format.texel_bytes() > 16 { 8 } else { 4 };
        let mut inputs = self.graphics.vertex_inputs.iter().zip(&self.codecs);
        let found = inputs.find_map(|(input, codec)| {
            let word =
                location.checked_sub(input.location)?.saturating_mul(4).saturating_add(component);
            (word < words(&input.format)).then_some((input, codec, word / ty.width().div_ceil(32)))
        });
        let Some((input, codec, channel)) = found else { return Ok(Scalar::ANY) };
        let element = if input.per_instance { instance } else { index };
        let start = input.offset as usize + input.stride as usize * element as usize;
        let buffer = &world.buffers[input.buffer];
        if start + codec.texel_bytes > buffer.len() {
            let name = &world.job.buffers[input.buffer].name;
            return Err(Refusal::Undefined(format!(
                "element {element} is out of bounds for vertex buffer `{name}`"
            )));
        }
        // The channels that a 64-bit format lacks have no default.
        let is_wide = codec.number.width() == 64;
        let fits = codec.gives(ty)
            && is_wide == (ty.width() == 64)
            && (!is_wide || (channel as usize) < input.format.components().len());
        let load = |offset, ty: Number| buffer.read(start + offset, ty.width() as usize / 8);
        let texel: Texel = if fits { codec.for_shader(codec.decode(load), ty) } else { UNDEFINED };
        Ok(texel.get(channel as usize).copied().unwrap_or(Scalar::ANY))
    }
}

/// glslang declares every built-in output in one block, and Slang uses some without their capability.
fn is_used(module: &Module, name: BuiltIn) -> bool {
    let mut variables = module.entry_points().flat_map(|entry| entry.interface);
    variables.any(|variable| {
        let Some((_, ty)) = module.pointee(variable) else { return false };
        let is_it = |&member: &u32| {
            module.member_decoration_value(ty, member, Decoration::BuiltIn) == Some(name as u32)
        };
        let Some(member) = (0..module.members(ty).count() as u32).find(is_it) else {
            return module.built_in(variable) == Some(name);
        };
        module.operand_uses(variable).iter().any(|usage| {
            let inst = &module[usage.inst];
            let is_chain = matches!(inst.op, Op::AccessChain | Op::InBoundsAccessChain);
            let index =
                inst.id(1).filter(|_| is_chain).and_then(|index| module.constant_u32(index));
            index.is_none_or(|index| index == member)
        })
    })
}

/// The values of a built-in output, from those of all outputs.
fn built_in<T: Copy>(program: &Program, values: &[T], wanted: BuiltIn) -> Vec<T> {
    let is_wanted = |port: &Port| matches!(port.address, Address::BuiltIn(own, _) if own == wanted);
    let outputs = program.outputs.iter().zip(values);
    outputs.filter(|(port, _)| is_wanted(port)).map(|(_, &value)| value).collect()
}

fn check_one_layer(program: &Program, outputs: &[Scalar]) -> Result<(), Refusal> {
    for name in [BuiltIn::Layer, BuiltIn::ViewportIndex, BuiltIn::PrimitiveShadingRateKHR] {
        if built_in(program, outputs, name).iter().any(|value| value.bits() != Some(0)) {
            return Err(unsupported(format_args!("a {name:?} other than zero")));
        }
    }
    Ok(())
}
