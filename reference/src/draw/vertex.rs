//! Fetches and shades a draw's vertices, and makes primitives of them.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use spirv::BuiltIn;
use spvfuzz_job::{Draw, Format, Graphics, Topology};

use super::values::{Assembled, Values, common_input};
use crate::image::{Codec, Texel, UNDEFINED};
use crate::machine::{Machine, Start};
use crate::program::{Address, Port, unsupported};
use crate::value::{Number, Scalar};
use crate::world::World;
use crate::{InvocationId, Refusal};

/// The most vertices that one draw may name, over all its instances.
const MAX_VERTICES: u64 = 1 << 20;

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

/// In primitive order.
pub(super) fn primitives<'a>(
    world: &mut World<'a>,
    machine: &mut Machine<'a>,
    graphics: &Graphics,
    draw: &Draw,
) -> Result<Vec<Assembled>, Refusal> {
    let (run, generated) = Run::of(draw, graphics)?;
    let codecs = graphics.vertex_inputs.iter().map(|input| Codec::new(&input.format, world.leeway));
    let (codecs, is_alone) = (codecs.collect(), !machine.program.needs_quads());
    let mut stage = VertexStage { machine, graphics, run, generated, codecs, is_alone };
    let mut primitives = Vec::new();
    for instance in (0..run.instances).map(|n| run.first_instance.wrapping_add(n)) {
        let mut shaded: FxHashMap<u32, Rc<Values>> = FxHashMap::default();
        for (id, places) in
            (0_u32..).zip(places(run.topology, run.count, graphics.state.patch_size)?)
        {
            let vertices = places.into_iter().map(|place| {
                let index = stage.index(world, place)?;
                Ok(Rc::clone(match shaded.entry(index) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(Rc::new(stage.shade(world, index, instance)?)),
                }))
            });
            let vertices = vertices.collect::<Result<_, Refusal>>()?;
            primitives.push(Assembled { vertices, id: id.into(), is_ordered: true });
        }
    }
    Ok(primitives)
}

/// The places, in a run of `count` vertices, of each primitive's vertices.
pub(super) fn places(
    topology: Topology,
    count: u32,
    patch_size: u32,
) -> Result<impl Iterator<Item = SmallVec<[u32; 6]>>, Refusal> {
    if topology == Topology::TriangleStripWithAdjacency {
        return Err(unsupported("triangle strips with adjacency"));
    }
    let (size, is_list) =
        (topology.vertices().unwrap_or(patch_size).max(1), topology == topology.list());
    let total = if is_list { count / size } else { count.saturating_sub(size - 1) };
    Ok((0..total).map(move |n| match topology {
        Topology::TriangleStrip => smallvec![n, n + 1 + n % 2, n + 2 - n % 2],
        Topology::TriangleFan => smallvec![n + 1, n + 2, 0],
        _ => (if is_list { n * size } else { n }..).take(size as usize).collect(),
    }))
}

impl Run {
    fn of(draw: &Draw, graphics: &Graphics) -> Result<(Self, Generated), Refusal> {
        let total = match *draw {
            Draw::Rect { .. } | Draw::Mesh { .. } => 4,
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

struct VertexStage<'x, 'a> {
    machine: &'x mut Machine<'a>,
    graphics: &'x Graphics,
    run: Run,
    generated: Generated,
    /// One for each of the pipeline's vertex inputs.
    codecs: Vec<Codec>,
    /// Whether no vertex can see another.
    is_alone: bool,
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
    ) -> Result<Values, Refusal> {
        let ports = self.machine.program.inputs.iter();
        let inputs = ports.map(|port| self.input(world, port, index, instance));
        let inputs: Vec<Scalar> = inputs.collect::<Result<_, _>>()?;
        let id = InvocationId::Vertex { vertex: index, instance };
        self.machine.run(world, [Start::live(id, &inputs)])?;
        let outputs =
            Values::read(self.machine.program.outputs.iter().copied(), self.machine.registers());
        let is_decided = self.is_alone && inputs.iter().all(|input| input.is_exact());
        Ok(Values { inputs: is_decided.then_some(inputs), ..outputs })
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
            Address::BuiltIn(other, _) => return common_input(other),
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
