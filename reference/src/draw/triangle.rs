//! One triangle on the screen: which pixels it covers, and its vertices' weights there.
//!
//! Everything rests on one bound, the *slack*: snapping, clipping and inexact positions move no
//! point of the triangle further than that along x or y. So a device's fragment at a pixel is the
//! true fragment at some point within the slack of the pixel's centre.
//!
//! Edges are found from homogeneous coordinates, so vertices behind the eye need no special case.

use spvfuzz_job::Viewport;

use super::clip::visible_part;
use super::samples::Sample;
use super::weights::Weights;
use crate::Refusal;
use crate::image::{Leeway, ROUNDING, Span};
use crate::program::unsupported;

/// Where triangles land.
#[derive(Clone, Copy)]
pub(super) struct Screen {
    pub size: [u32; 2],
    pub viewport: Viewport,
    /// The spacing of the grid to which vertices snap, in pixels.
    pub grid: f64,
    pub leeway: Leeway,
    /// The sample that is being drawn. Below, a pixel's centre is where that sample lies.
    pub sample: Sample,
    pub clamps_depth: bool,
}

impl Screen {
    /// Whether the viewport is the whole framebuffer.
    pub fn is_whole(&self) -> bool {
        self.viewport.origin == [0.0; 2] && self.viewport.size == self.size.map(|n| n as f32)
    }

    /// The scale and the offset from normalized device coordinates to pixels.
    fn transform(&self, axis: usize) -> (f64, f64) {
        let half = f64::from(self.viewport.size[axis]) / 2.0;
        (half, f64::from(self.viewport.origin[axis]) + half)
    }

    /// Devices clip at the viewport's edge or at whole pixels beyond it.
    fn covers(&self, pixel: [u32; 2]) -> Option<bool> {
        let mut whole = true;
        for (axis, &at) in pixel.iter().enumerate() {
            let (half, centre) = self.transform(axis);
            let distance = (f64::from(at) + 0.5 - centre).abs();
            if at >= self.size[axis] || distance >= half.abs() + 0.5 {
                return Some(false);
            }
            whole &= distance <= half.abs() - 0.5;
        }
        whole.then_some(true)
    }
}

/// What the rasterizer needs of a shaded vertex.
#[derive(Clone, Debug)]
pub(super) struct Corner {
    pub position: [Span; 4],
    pub clip_distances: Vec<Span>,
    /// Equal for two corners only if every device gives them one position.
    pub identity: u32,
}

/// An edge, as the identities of its ends. The triangle lies on the same side of every edge, so
/// a neighbour across the edge names it in reverse.
pub(super) type Edge = [u32; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cover {
    Outside,
    Inside,
    /// Too close to call. `edges` has a bit for each edge that passes by; `clipped` is set if
    /// anything else, such as a clip plane, may take the pixel away too.
    Near {
        edges: u8,
        clipped: bool,
    },
}

pub(super) struct Triangle {
    /// Edge `i` faces vertex `i`. At `(x, y, 1)` it gives that vertex's weight over its w.
    lines: [[f64; 3]; 3],
    edges: [Edge; 3],
    w: [f64; 3],
    /// How far w may be off, relative to itself.
    w_error: f64,
    slack: f64,
    /// The most by which the slack changes the three weights together.
    weight_slack: f64,
    leeway: Leeway,
    sample: Sample,
    /// Per vertex, the distances from the clip planes that may cut it.
    cuts: Vec<[Span; 3]>,
    may_be_culled: bool,
    /// The first and the last pixel that it may cover.
    pub bounds: [[u32; 2]; 2],
    /// `None` if snapping may turn it over.
    pub front_facing: Option<bool>,
}

impl Triangle {
    /// Whether a near, far or user plane may cut it.
    pub fn is_cut(&self) -> bool {
        !self.cuts.is_empty()
    }

    /// `None` if it covers no pixel on any device.
    pub fn new(
        screen: &Screen,
        corners: [&Corner; 3],
        may_be_culled: bool,
    ) -> Result<Option<Self>, Refusal> {
        if !corners.iter().all(|corner| corner.position.iter().all(|span| span.is_bounded())) {
            return Err(unsupported("a vertex whose position is undefined or not known"));
        }
        let [a, b, c] = corners.map(|corner| corner.identity);
        let Some(cuts) = cutting_planes(corners).filter(|_| a != b && b != c && c != a) else {
            return Ok(None);
        };
        let centres = corners.map(|corner| corner.position.map(Span::middle));
        let radii = [0, 1, 2, 3].map(|n| largest(corners.map(|c| c.position[n].radius())));
        let visible = visible_part(centres, radii);
        if visible.is_empty() {
            return Ok(None);
        }
        let least_w = visible.iter().map(|point| point[3]).fold(f64::MAX, f64::min) - radii[3];
        if least_w <= 0.0 {
            return Err(unsupported("a triangle whose position is too near the eye to tell"));
        }
        let slack = slack(screen, corners, least_w);
        let Some(bounds) = bounds(screen, &visible, slack) else { return Ok(None) };

        // An ideal device still cannot place a vertex that the shader left in real doubt.
        let leeway = if slack < 2.0 * screen.grid { screen.leeway } else { Leeway::Full };
        let slack = leeway.of(slack);

        let points = centres.map(|point| {
            let [x, y] = [0, 1].map(|axis| {
                let (half, centre) = screen.transform(axis);
                point[axis] * half + centre * point[3]
            });
            [x, y, point[3]]
        });
        let lines = [0, 1, 2].map(|n| cross(points[(n + 1) % 3], points[(n + 2) % 3]));
        let determinant = dot(lines[0], points[0]);
        let scale = if determinant == 0.0 { 1.0 } else { determinant };
        let lines = lines.map(|line| line.map(|term| term / scale));
        let w = centres.map(|point| point[3]);
        let steepness: f64 = (0..3).map(|n| steepness(lines[n]) * w[n].abs()).sum();
        let weight_slack = if determinant == 0.0 { f64::INFINITY } else { steepness * slack };
        let front_facing = (weight_slack < 0.5).then_some(determinant < 0.0);
        let edges =
            if determinant < 0.0 { [[c, b], [a, c], [b, a]] } else { [[b, c], [c, a], [a, b]] };
        let w_error = leeway.of(radii[3] / least_w);
        Ok(Some(Self {
            lines,
            edges,
            w,
            w_error,
            slack,
            weight_slack,
            leeway,
            sample: screen.sample,
            cuts,
            may_be_culled,
            bounds,
            front_facing,
        }))
    }

    pub fn cover(&self, screen: &Screen, pixel: [u32; 2]) -> Cover {
        let [first, last] = self.bounds;
        if (0..2).any(|axis| pixel[axis] < first[axis] || pixel[axis] > last[axis]) {
            return Cover::Outside;
        }
        let centre = point_in(pixel, self.sample.location());
        let mut edges = 0;
        let is_ideal = self.leeway == Leeway::None;
        if is_ideal && !self.holds_probe(pixel) {
            return Cover::Outside;
        }
        for (index, &line) in self.lines.iter().enumerate().filter(|_| !is_ideal) {
            let (distance, reach) = (dot(line, centre), steepness(line) * self.slack);
            if distance < -reach {
                return Cover::Outside;
            }
            edges |= u8::from(distance <= reach) << index;
        }
        let in_viewport = screen.covers(pixel);
        let mut clipped =
            self.may_be_culled || self.front_facing.is_none() || in_viewport.is_none();
        if in_viewport == Some(false) {
            return Cover::Outside;
        }
        if !self.cuts.is_empty() {
            let weights = self.weights(centre, 0.0, true);
            for &distances in &self.cuts {
                let distance = weights.perspective(distances);
                if distance.high < 0.0 {
                    return Cover::Outside;
                }
                clipped |= distance.low <= 0.0;
            }
        }
        if edges == 0 && !clipped { Cover::Inside } else { Cover::Near { edges, clipped } }
    }

    /// The edges that a [`Cover::Near`] names.
    pub fn edges(&self, mask: u8) -> impl Iterator<Item = Edge> + '_ {
        (0..3).filter(move |index| mask >> index & 1 == 1).map(|index| self.edges[index])
    }

    /// Whether the triangle, as it is before snapping, holds a point just off the pixel's centre.
    /// That point is on no edge, so of triangles that do not overlap, at most one holds it.
    pub fn holds_probe(&self, pixel: [u32; 2]) -> bool {
        self.holds_sample(pixel, self.sample)
    }

    /// The same for any of the pixel's samples.
    pub fn holds_sample(&self, pixel: [u32; 2], sample: Sample) -> bool {
        let [x, y, _] = point_in(pixel, sample.location());
        self.lines.iter().all(|&line| dot(line, [x + 0.731e-6, y + 0.293e-6, 1.0]) > 0.0)
    }

    /// Whether the pixel's centre is within the triangle's edges on every device.
    pub fn surely_holds(&self, pixel: [u32; 2]) -> bool {
        let centre = point_in(pixel, self.sample.location());
        self.lines.iter().all(|&line| dot(line, centre) > steepness(line) * self.slack)
    }

    /// The weights at `point`, give or take `spread` pixels. `covered` tells that they matter only
    /// if the device's triangle holds that point.
    pub fn weights(&self, point: [f64; 3], spread: f64, covered: bool) -> Weights {
        let centre = self.lines.map(|line| dot(line, point));
        if self.front_facing.is_none() {
            return Weights::of_sliver(centre, self.w, covered);
        }
        // Outside the triangle, moving a vertex has a lever.
        let lever: f64 = (0..3).map(|n| (centre[n] * self.w[n]).abs()).sum();
        let lever = if covered { 1.0 } else { (lever / (1.0 - self.weight_slack)).max(1.0) };
        let reach = self.slack * lever + spread;
        let step = |axis: usize| self.lines.map(|line| line[axis] * reach);
        Weights::new(centre, [step(0), step(1)], self.w, self.w_error, self.leeway)
    }
}

/// A point that lies this far from a pixel's upper left corner.
pub(super) fn point_in(pixel: [u32; 2], [across, down]: [f64; 2]) -> [f64; 3] {
    [f64::from(pixel[0]) + across, f64::from(pixel[1]) + down, 1.0]
}

/// The near, far and user planes that may cut the triangle. `None` if one of them takes it all.
fn cutting_planes(corners: [&Corner; 3]) -> Option<Vec<[Span; 3]>> {
    let near = corners.map(|corner| corner.position[2]);
    let far = corners.map(|corner| corner.position[3] - corner.position[2]);
    let user = (0..corners[0].clip_distances.len()).map(|n| corners.map(|c| c.clip_distances[n]));
    let planes = [near, far].into_iter().chain(user);
    let cuts: Vec<_> = planes.filter(|plane| plane.iter().any(|span| span.low < 0.0)).collect();
    cuts.iter().all(|plane| plane.iter().any(|span| span.high >= 0.0)).then_some(cuts)
}

fn slack(screen: &Screen, corners: [&Corner; 3], least_w: f64) -> f64 {
    let size = |n: usize| largest(corners.map(|corner| corner.position[n].magnitude()));
    let radius = |n: usize| largest(corners.map(|corner| corner.position[n].radius()));
    let along = |axis: usize| {
        let (half, centre) = screen.transform(axis);
        let inexact = radius(axis) + radius(3);
        let rounded = (size(axis) + size(3)) * ROUNDING;
        (inexact + rounded) / least_w * half.abs() + centre.abs() * ROUNDING
    };
    let snapping = if corners.iter().all(|c| is_on_grid(screen, c)) { 0.0 } else { screen.grid };
    along(0).max(along(1)) + snapping
}

/// Whether a vertex is neither clipped nor moved by snapping, whichever way a device rounds.
fn is_on_grid(screen: &Screen, corner: &Corner) -> bool {
    let [x, y, z, w] = corner.position;
    let lands_on_grid = |axis: usize, at: Span| {
        let (half, centre) = screen.transform(axis);
        let on_grid = |pixels: f64| (pixels / screen.grid).fract() == 0.0;
        at.is_exact() && at.low.abs() <= 1.0 && on_grid(at.low * half) && on_grid(centre)
    };
    (w.low == 1.0 && w.high == 1.0 && z.low >= 0.0 && z.high <= 1.0)
        && corner.clip_distances.iter().all(|distance| distance.low >= 0.0)
        && lands_on_grid(0, x)
        && lands_on_grid(1, y)
}

fn bounds(screen: &Screen, visible: &[[f64; 4]], slack: f64) -> Option<[[u32; 2]; 2]> {
    let mut bounds = [[0; 2]; 2];
    for axis in 0..2 {
        let (half, centre) = screen.transform(axis);
        let within = screen.sample.location()[axis];
        let places = || visible.iter().map(|point| point[axis] / point[3] * half + centre - within);
        // A pixel that the viewport cuts may be drawn although its centre is outside.
        let reach = slack + 1.0;
        let inner = |at: f64| if (at + within - centre).abs() < half.abs() { slack } else { reach };
        let first = places().map(|at| at - inner(at)).fold(f64::MAX, f64::min).ceil().max(0.0);
        let last = places().map(|at| at + inner(at)).fold(f64::MIN, f64::max).floor();
        let last = last.min(f64::from(screen.size[axis]) - 1.0);
        if first > last {
            return None;
        }
        (bounds[0][axis], bounds[1][axis]) = (first as u32, last as u32);
    }
    Some(bounds)
}

fn largest(values: [f64; 3]) -> f64 {
    values[0].max(values[1]).max(values[2])
}

/// The most by which a line's value changes within one pixel along x and y.
fn steepness(line: [f64; 3]) -> f64 {
    line[0].abs() + line[1].abs()
}

pub(super) fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}
