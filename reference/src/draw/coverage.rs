//! From triangles to the quads that must be shaded, in an order that keeps primitive order.
//!
//! A pixel whose centre is near an edge that two triangles share belongs to exactly one of them,
//! and nobody can tell which. It is shaded once, with inputs that allow for both.

use std::rc::Rc;

use smallvec::SmallVec;

use super::setup::Primitive;
use super::triangle::{Cover, Edge, Screen};
use crate::Refusal;
use crate::world::World;

/// How a lane of a quad takes part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    /// It only helps with derivatives.
    Helper,
    /// It only helps here. On a device it may be the fragment that another quad shades here.
    StandIn,
    /// A device may or may not make this fragment.
    Possible,
    Certain,
}

impl Presence {
    pub fn may_write(self) -> bool {
        matches!(self, Self::Possible | Self::Certain)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Quad {
    /// The top left pixel. Lanes go left to right, then down.
    pub origin: [u32; 2],
    /// The fragments come from one of these, by index in primitive order.
    pub triangles: SmallVec<[usize; 2]>,
    pub lanes: [Presence; 4],
    /// Set for a lane whose fragment may come before the one shaded last at its pixel.
    pub unordered: [bool; 4],
}

pub(super) fn pixel_of(origin: [u32; 2], lane: usize) -> [u32; 2] {
    [origin[0] + lane as u32 % 2, origin[1] + lane as u32 / 2]
}

/// A triangle that may cover part of a quad.
#[derive(Clone, Copy)]
struct Touch {
    column: u32,
    triangle: usize,
    covers: [Cover; 4],
}

/// Walks the screen one row of quads at a time, so that it holds little at once.
pub(super) struct Scan<'a> {
    screen: &'a Screen,
    primitives: &'a [Rc<Primitive>],
    /// The triangles that no row has reached, the next one last.
    waiting: Vec<usize>,
    active: Vec<usize>,
}

impl<'a> Scan<'a> {
    pub fn new(screen: &'a Screen, primitives: &'a [Rc<Primitive>]) -> Self {
        let mut waiting: Vec<usize> = (0..primitives.len()).collect();
        waiting.sort_by_key(|&index| std::cmp::Reverse(primitives[index].triangle.bounds[0][1]));
        Self { screen, primitives, waiting, active: Vec::new() }
    }

    /// The quads whose top row is `y`. Rows go from the top down.
    pub fn row(&mut self, y: u32, world: &mut World) -> Result<Vec<Quad>, Refusal> {
        let bounds = |index: usize| self.primitives[index].triangle.bounds;
        while let Some(index) = self.waiting.pop_if(|&mut index| bounds(index)[0][1] <= y + 1) {
            self.active.push(index);
        }
        self.active.retain(|&index| bounds(index)[1][1] >= y);
        let mut touches = Vec::new();
        for &triangle in &self.active {
            let [[first, _], [last, _]] = bounds(triangle);
            world.spend(u64::from(last - first) / 2 + 1)?;
            for column in (first & !1..=last).step_by(2) {
                let cover = |lane| {
                    self.primitives[triangle]
                        .triangle
                        .cover(self.screen, pixel_of([column, y], lane))
                };
                let covers = [0, 1, 2, 3].map(cover);
                if covers != [Cover::Outside; 4] {
                    touches.push(Touch { column, triangle, covers });
                }
            }
        }
        touches.sort_unstable_by_key(|touch| (touch.column, touch.triangle));
        let mut quads = Vec::new();
        for touches in touches.chunk_by(|a, b| a.column == b.column) {
            // Sorting out who overlaps whom takes time for each pair.
            world.spend((touches.len() as u64).pow(2) / 16)?;
            self.resolve([touches[0].column, y], touches, &mut quads);
        }
        Ok(quads)
    }

    /// Makes a quad of each triangle's own pixels, and one for each set of rivals for a pixel.
    fn resolve(&self, origin: [u32; 2], touches: &[Touch], quads: &mut Vec<Quad>) {
        let start = quads.len();
        for lane in 0..4 {
            for (members, presence) in self.claims(origin, lane, touches) {
                let triangles: SmallVec<_> = members.iter().map(|&n| touches[n].triangle).collect();
                let known = quads[start..].iter().position(|quad| quad.triangles == triangles);
                let index = known.map_or(quads.len(), |known| start + known);
                if known.is_none() {
                    let lanes = [0, 1, 2, 3].map(|lane| {
                        let outside = |&n: &usize| touches[n].covers[lane] == Cover::Outside;
                        // A pixel may be covered at another sample.
                        if members.iter().all(outside) && self.screen.sample.count == 1 {
                            Presence::Helper
                        } else {
                            Presence::StandIn
                        }
                    });
                    quads.push(Quad { origin, triangles, lanes, unordered: [false; 4] });
                }
                quads[index].lanes[lane] = presence;
                let is_ordered = self.primitives[touches[members[0]].triangle].is_ordered;
                let between = if is_ordered { members[0] } else { 0 }..members[members.len() - 1];
                quads[index].unordered[lane] = between
                    .into_iter()
                    .any(|n| !members.contains(&n) && touches[n].covers[lane] != Cover::Outside);
            }
        }
        quads[start..].sort_by_key(|quad| quad.triangles.last().copied());
    }

    /// The fragments of one pixel, each with the touches that it may come from, in order.
    fn claims(&self, origin: [u32; 2], lane: usize, touches: &[Touch]) -> SmallVec<[Claim; 2]> {
        let mut claims = SmallVec::new();
        let mut open: Vec<Rivals> = Vec::new();
        for (index, touch) in touches.iter().enumerate() {
            let (edges, clipped) = match touch.covers[lane] {
                Cover::Outside => continue,
                Cover::Inside => {
                    claims.push((SmallVec::from_slice(&[index]), Presence::Certain));
                    continue;
                }
                Cover::Near { edges, clipped } => (edges, clipped),
            };
            let triangle = &self.primitives[touch.triangle].triangle;
            let mut own = Rivals {
                members: SmallVec::from_slice(&[index]),
                // A sliver may turn over, and then overlaps its neighbours.
                free_edges: triangle
                    .edges(edges)
                    .filter(|_| triangle.front_facing.is_some())
                    .collect(),
                clipped,
                holders: triangle.holds_probe(pixel_of(origin, lane)).into(),
            };
            while let Some(at) = open.iter().rposition(|other| own.borders(other)) {
                own.absorb(open.remove(at));
            }
            open.push(own);
        }
        claims.extend(open.into_iter().map(Rivals::into_claim));
        claims
    }
}

type Claim = (SmallVec<[usize; 2]>, Presence);

/// Triangles that meet edge to edge near a pixel's centre, so that at most one covers it.
struct Rivals {
    members: SmallVec<[usize; 2]>,
    /// Edges that pass by the pixel with no member on their other side.
    free_edges: SmallVec<[Edge; 4]>,
    clipped: bool,
    /// How many hold the pixel's probe. Two would overlap.
    holders: u32,
}

impl Rivals {
    fn borders(&self, other: &Self) -> bool {
        self.holders + other.holders <= 1
            && self.free_edges.iter().any(|&[from, to]| other.free_edges.contains(&[to, from]))
    }

    fn absorb(&mut self, other: Self) {
        for [from, to] in other.free_edges {
            match self.free_edges.iter().position(|&edge| edge == [to, from]) {
                Some(at) => _ = self.free_edges.swap_remove(at),
                None => self.free_edges.push([from, to]),
            }
        }
        self.members.extend(other.members);
        self.clipped |= other.clipped;
        self.holders += other.holders;
    }

    /// With no free edge they surround the pixel, and one of them covers it.
    fn into_claim(mut self) -> Claim {
        self.members.sort_unstable();
        let surrounded = self.free_edges.is_empty() && !self.clipped;
        (self.members, if surrounded { Presence::Certain } else { Presence::Possible })
    }
}
