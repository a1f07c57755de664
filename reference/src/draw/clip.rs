//! The part of a triangle that lies in the view volume.

type Point = [f64; 4];

/// How far past the sides of the volume the part reaches, so that rounding loses none of it.
const MARGIN: f64 = 1.0 + 1e-6;

/// The corners of the polygon that some device may keep, when each coordinate of each vertex may
/// be off by its radius. Empty if none keeps anything.
pub(super) fn visible_part(vertices: [Point; 3], radii: Point) -> Vec<Point> {
    let planes = [
        [0.0, 0.0, 1.0, 0.0],
        [0.0, 0.0, -1.0, 1.0],
        [1.0, 0.0, 0.0, MARGIN],
        [-1.0, 0.0, 0.0, MARGIN],
        [0.0, 1.0, 0.0, MARGIN],
        [0.0, -1.0, 0.0, MARGIN],
    ];
    planes.iter().fold(vertices.to_vec(), |polygon, plane: &Point| {
        let leeway: f64 = (0..4).map(|n| plane[n].abs() * radii[n]).sum();
        cut(polygon, |point| (0..4).map(|n| plane[n] * point[n]).sum::<f64>() + leeway)
    })
}

fn cut(polygon: Vec<Point>, distance: impl Fn(&Point) -> f64) -> Vec<Point> {
    if polygon.iter().all(|point| distance(point) >= 0.0) {
        return polygon;
    }
    let mut kept = Vec::new();
    for (from, to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let (before, after) = (distance(from), distance(to));
        if before >= 0.0 {
            kept.push(*from);
        }
        if (before >= 0.0) != (after >= 0.0) {
            let share = before / (before - after);
            kept.push([0, 1, 2, 3].map(|n| from[n] + (to[n] - from[n]) * share));
        }
    }
    kept
}
