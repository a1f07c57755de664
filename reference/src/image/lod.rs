//! The levels of detail that a device may choose.

use std::f64::consts::SQRT_2;

use spvfuzz_job::Sampler;

use super::cube;
use super::leeway::Leeway;
use super::span::{ROUNDING, Span};
use super::view::View;

/// Every device allows a bias this large. Beyond it, some clamp.
const SURE_BIAS: f64 = 2.0;

/// How far a logarithm falls short if it is a straight line between powers of two, as lavapipe's is.
const STRAIGHT_LOG_ERROR: f64 = 0.0861;

pub(super) type Vector = [Span; 3];

/// What a level of detail comes from.
#[derive(Clone, Copy)]
pub(super) enum Lod {
    Explicit(Span),
    /// How the coordinates change along x and y.
    Gradients([Vector; 2]),
    /// The coordinates in each lane of the quad, and a bias.
    Quad([Vector; 4], Span),
}

impl Lod {
    /// The level before the sampler clamps it, snapped to multiples of `grid`. `face` is the cube
    /// face that `coordinates` pick.
    pub fn unclamped(self, view: &View, coordinates: Vector, face: usize, grid: f64) -> Span {
        let on_face = |gradients: [Vector; 2]| {
            let project = |change| cube::project_change(face, coordinates, change);
            if view.cube { gradients.map(project) } else { gradients }
        };
        let level = match self {
            Self::Explicit(level) => level,
            Self::Gradients(gradients) => from_gradients(view, on_face(gradients), grid),
            Self::Quad(lanes, bias) => {
                let mut level = from_gradients(view, on_face(differences(lanes)), grid);
                if view.cube {
                    level = level.hull(from_projected_lanes(view, lanes, face, grid));
                }
                level + bias.hull(bias.clamp(-SURE_BIAS, SURE_BIAS))
            }
        };
        view.codec.leeway.round(level, grid)
    }
}

/// `None` if the least level may be above the greatest, which leaves the result undefined.
pub(super) fn clamped(level: Span, sampler: &Sampler, least: Span) -> Option<Span> {
    let least = least.max(Span::exact(sampler.min_lod.into()));
    let most = f64::from(sampler.max_lod);
    (least.high <= most).then(|| level.max(least).clamp(0.0, most))
}

/// The levels that a nearest mipmap filter may pick. A tie may go either way.
pub(super) fn nearest(level: Span) -> Span {
    Span::new((level.low + 0.5).ceil() - 1.0, (level.high + 0.5).floor())
}

/// A device may take either row and either column of the quad.
fn differences(lanes: [Vector; 4]) -> [Vector; 2] {
    let between = |from: usize, to: usize, axis: usize| {
        let (from, to) = (lanes[from][axis], lanes[to][axis]);
        let rounding = from.magnitude().max(to.magnitude()) * ROUNDING;
        if from == to && from.is_exact() { Span::ZERO } else { (to - from).widened(rounding) }
    };
    [
        [0, 1, 2].map(|axis| between(0, 1, axis).hull(between(2, 3, axis))),
        [0, 1, 2].map(|axis| between(0, 2, axis).hull(between(1, 3, axis))),
    ]
}

/// Some devices project each lane onto its own face first, and take the differences there.
fn from_projected_lanes(view: &View, lanes: [Vector; 4], face: usize, grid: f64) -> Span {
    if lanes.iter().any(|&lane| cube::faces(lane).any(|other| other != face)) {
        return Span::ANY;
    }
    from_gradients(view, differences(lanes.map(|lane| cube::project(face, lane))), grid)
}

/// The scale factor may be anything from the largest of its terms to √2 times their sum.
fn from_gradients(view: &View, gradients: [Vector; 2], grid: f64) -> Span {
    let extent = view.level(0).extent;
    let scale = |gradient: Vector| {
        let terms = (0..view.axes).map(|axis| gradient[axis].abs().scaled(extent[axis] as f64));
        if view.codec.leeway == Leeway::None {
            let squares = terms.fold(Span::ZERO, |sum, term| sum + term * term).abs();
            return Span::new(squares.low.sqrt(), squares.high.sqrt());
        }
        terms.fold(Span::ZERO, |scale, term| Span {
            low: scale.low.max(term.low),
            high: scale.high + term.high * SQRT_2,
        })
    };
    let scale = scale(gradients[0]).max(scale(gradients[1]));
    let least = libm::log2(scale.low) - view.codec.leeway.of(STRAIGHT_LOG_ERROR);
    Span::new(least, libm::log2(scale.high)).widened(view.codec.leeway.of(grid))
}
