//! Cube maps: from a direction to a face, and from one face over an edge to the next.

use super::span::Span;

/// For each face, the axis and the sign of the direction that give s, t and the major coordinate.
const FACES: [[(usize, f64); 3]; 6] = [
    [(2, -1.0), (1, -1.0), (0, 1.0)],
    [(2, 1.0), (1, -1.0), (0, -1.0)],
    [(0, 1.0), (2, 1.0), (1, 1.0)],
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, 1.0), (1, -1.0), (2, 1.0)],
    [(0, -1.0), (1, -1.0), (2, -1.0)],
];

/// A vector as one face sees it: along s, along t, and outwards.
fn turned(face: usize, vector: [Span; 3]) -> [Span; 3] {
    FACES[face].map(|(axis, sign)| vector[axis].scaled(sign))
}

/// The faces that a direction may pick. Devices break ties as they like.
pub(super) fn faces(direction: [Span; 3]) -> impl Iterator<Item = usize> {
    (0..6).filter(move |&face| {
        let [s, t, major] = turned(face, direction);
        major.high >= s.abs().low.max(t.abs().low)
    })
}

/// Where a direction meets the plane of a face, which reaches from 0 to 1.
pub(super) fn project(face: usize, direction: [Span; 3]) -> [Span; 3] {
    let [s, t, major] = turned(face, direction);
    let [s, t] = [s, t].map(|along| (along / major).scaled(0.5) + Span::exact(0.5));
    [s, t, Span::ZERO]
}

/// How fast that point moves when the direction changes at the rate `change`.
pub(super) fn project_change(face: usize, direction: [Span; 3], change: [Span; 3]) -> [Span; 3] {
    let (at, by) = (turned(face, direction), turned(face, change));
    let [s, t] = [0, 1].map(|axis| ((by[axis] - at[axis] / at[2] * by[2]) / at[2]).scaled(0.5));
    [s, t, Span::ZERO]
}

/// The face and the place of the texel that is next to a face of `size` texels, beyond one edge.
pub(super) fn across_edge(face: usize, texel: [i64; 2], size: i64) -> (usize, [i64; 2]) {
    let [s, t] = texel.map(|index| (2 * index + 1 - size) as f64);
    let mut direction = [Span::ZERO; 3];
    for (&(axis, sign), along) in FACES[face].iter().zip([s, t, size as f64]) {
        direction[axis] = Span::exact(along * sign);
    }
    let next = faces(direction).next().unwrap_or(face);
    let point = project(next, direction);
    (next, [0, 1].map(|axis| ((point[axis].middle() * size as f64) as i64).clamp(0, size - 1)))
}
