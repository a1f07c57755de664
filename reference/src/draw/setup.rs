//! Puts primitives on the screen, as triangles. A point is a square of two.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::BuiltIn;

use super::triangle::{Corner, Screen, Triangle};
use super::values::{Assembled, Values};
use crate::Refusal;
use crate::image::Span;
use crate::program::{Program, unsupported};
use crate::value::Scalar;

/// A triangle with the vertices that it was made of. The first gives flat inputs their value.
pub(super) struct Primitive {
    pub triangle: Triangle,
    pub vertices: [Rc<Values>; 3],
    /// The z of each vertex's position.
    pub depths: [Span; 3],
    pub id: Scalar,
    pub is_ordered: bool,
    pub is_point: bool,
}

/// What two vertices share if every device gives them one position.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Position(Vec<u64>),
    /// A shader gives the same results for the same inputs.
    Inputs(Vec<Scalar>),
    Vertex(*const Values),
    /// A corner of the square of the primitive with this index.
    Square(usize, usize),
}

/// The built-in outputs that the last stage uses, of those that a block may declare without using.
#[derive(Clone, Copy)]
pub(super) struct Used {
    clip: bool,
    cull: bool,
}

impl Used {
    /// Refuses primitives that leave the first layer or viewport.
    pub fn of(last: &Program, primitives: &[Assembled]) -> Result<Self, Refusal> {
        for name in [BuiltIn::Layer, BuiltIn::ViewportIndex, BuiltIn::PrimitiveShadingRateKHR] {
            let mut vertices = primitives.iter().flat_map(|primitive| &primitive.vertices);
            if last.uses(name)
                && vertices.any(|own| own.built_in(name).any(|it| it.bits() != Some(0)))
            {
                return Err(unsupported(format_args!("a {name:?} other than zero")));
            }
        }
        Ok(Self { clip: last.uses(BuiltIn::ClipDistance), cull: last.uses(BuiltIn::CullDistance) })
    }
}

struct Setup<'a> {
    screen: &'a Screen,
    used: Used,
    identities: FxHashMap<Identity, u32>,
    primitives: Vec<Rc<Primitive>>,
}

/// The triangles that may cover a pixel, in primitive order.
pub(super) fn primitives(
    screen: &Screen,
    used: Used,
    assembled: &[Assembled],
) -> Result<Vec<Rc<Primitive>>, Refusal> {
    let (identities, primitives) = Default::default();
    let mut setup = Setup { screen, used, identities, primitives };
    for (index, own) in assembled.iter().enumerate() {
        match &own.vertices[..] {
            [vertex] => setup.add_point(own, index, vertex)?,
            [a, b, c] => {
                let corners = [a, b, c].map(|vertex| setup.corner(vertex));
                setup.add(own, [a, b, c], corners.each_ref(), false)?;
            }
            _ => return Err(unsupported("lines, and primitives with adjacency")),
        }
    }
    Ok(setup.primitives)
}

impl Setup<'_> {
    fn identity(&mut self, key: Identity) -> u32 {
        let next = self.identities.len() as u32;
        *self.identities.entry(key).or_insert(next)
    }

    fn corner(&mut self, vertex: &Rc<Values>) -> Corner {
        let position = vertex.spans(BuiltIn::Position).try_into().unwrap_or([Span::ANY; 4]);
        let identity = self.identity(match &vertex.inputs {
            _ if position.iter().all(|span| span.is_exact()) => {
                Identity::Position(position.iter().map(|span| (span.low + 0.0).to_bits()).collect())
            }
            Some(inputs) => Identity::Inputs(inputs.clone()),
            None => Identity::Vertex(Rc::as_ptr(vertex)),
        });
        let clip_distances =
            if self.used.clip { vertex.spans(BuiltIn::ClipDistance) } else { Vec::new() };
        Corner { position, clip_distances, identity }
    }

    fn add_point(
        &mut self,
        own: &Assembled,
        index: usize,
        vertex: &Rc<Values>,
    ) -> Result<(), Refusal> {
        // Devices round other sizes as they like, and need not cut a point at the viewport's edge.
        if vertex.spans(BuiltIn::PointSize) != [Span::exact(1.0)] || !self.screen.is_whole() {
            return Err(unsupported("a point of another size than 1, or in a smaller viewport"));
        }
        let centre = self.corner(vertex);
        let [x, y, z, w] = centre.position;
        // A device may or may not drop a point whose centre is outside the view volume.
        if [w - x.abs(), w - y.abs(), z, w - z].iter().any(|room| room.low < 0.0) {
            return Err(unsupported("a point that may be outside the view volume"));
        }
        let [a, b, c, d] = [(0, -1.0, -1.0), (1, -1.0, 1.0), (2, 1.0, -1.0), (3, 1.0, 1.0)].map(
            |(corner, across, down)| {
                let [width, height] = self.screen.size.map(f64::from);
                Corner {
                    position: [x + w.scaled(across / width), y + w.scaled(down / height), z, w],
                    clip_distances: centre.clip_distances.clone(),
                    identity: self.identity(Identity::Square(index, corner)),
                }
            },
        );
        self.add(own, [vertex; 3], [&a, &b, &c], true)?;
        self.add(own, [vertex; 3], [&c, &b, &d], true)
    }

    fn add(
        &mut self,
        own: &Assembled,
        vertices: [&Rc<Values>; 3],
        corners: [&Corner; 3],
        is_point: bool,
    ) -> Result<(), Refusal> {
        let [a, b, c] = vertices.map(|vertex| vertex.spans(BuiltIn::CullDistance));
        let planes =
            (0..a.len()).filter(|_| self.used.cull).map(|plane| [a[plane], b[plane], c[plane]]);
        if planes.clone().any(|distances| distances.iter().all(|distance| distance.high < 0.0)) {
            return Ok(());
        }
        let may_be_culled = planes.into_iter().any(|all| all.iter().all(|own| own.low < 0.0));
        let depths = corners.map(|corner| corner.position[2]);
        let is_cut = |corner: &&Corner| {
            corner.position[2].low < 0.0 || corner.position[2].high > corner.position[3].low
        };
        if self.screen.clamps_depth && corners.iter().any(is_cut) {
            return Err(unsupported("a depth clamp that takes the place of clipping"));
        }
        let Assembled { id, is_ordered, .. } = *own;
        self.primitives.extend(Triangle::new(self.screen, corners, may_be_culled)?.map(
            |triangle| {
                let vertices = vertices.map(Rc::clone);
                Rc::new(Primitive { triangle, vertices, depths, id, is_ordered, is_point })
            },
        ));
        Ok(())
    }
}
