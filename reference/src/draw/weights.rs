//! Interpolating between three vertices, with a bound on what a device's result may be.

use super::triangle::dot;
use crate::image::{FIXED_FUNCTION_ERROR, Leeway, Span};

type Triple = [f64; 3];

/// The vertices' weights, each over its w, at a point whose place is only known roughly.
#[derive(Clone, Copy)]
pub(super) struct Weights {
    centre: Triple,
    w: Triple,
    extent: Extent,
    /// The error of the arithmetic, relative to the largest value.
    error: f64,
}

#[derive(Clone, Copy)]
enum Extent {
    /// The point is in a box. `steps` is the change from its centre to its sides along x and y.
    Box {
        steps: [Triple; 2],
        w_error: f64,
    },
    /// It is somewhere in the triangle.
    Within,
    Anywhere,
}

impl Weights {
    pub fn new(
        centre: Triple,
        steps: [Triple; 2],
        w: Triple,
        w_error: f64,
        leeway: Leeway,
    ) -> Self {
        Self {
            centre,
            w,
            extent: Extent::Box { steps, w_error },
            error: leeway.of(FIXED_FUNCTION_ERROR),
        }
    }

    /// For a triangle so thin that snapping changes its shape altogether.
    pub fn of_sliver(centre: Triple, w: Triple, covered: bool) -> Self {
        let extent = if covered { Extent::Within } else { Extent::Anywhere };
        Self { centre, w, extent, error: FIXED_FUNCTION_ERROR }
    }

    pub fn perspective(&self, values: [Span; 3]) -> Span {
        let total = |weights: Triple| weights[0] + weights[1] + weights[2];
        let Extent::Box { steps: [across, down], .. } = self.extent else {
            return self.without_place(values);
        };
        // A ratio of two planes has its extremes at the corners, unless the divisor reaches zero.
        let divisor = total(self.centre);
        let least_divisor = divisor - total(across).abs() - total(down).abs();
        if least_divisor <= 0.0 || !values.iter().all(|value| value.is_bounded()) {
            return Span::ANY;
        }
        let middles = values.map(Span::middle);
        let middle = dot(self.centre, middles) / divisor;
        let change = |step: Triple| (dot(step, middles) - middle * total(step)).abs();
        let error = change(across) + change(down) + self.value_error([across, down], values);
        Span::around(middle, error / least_divisor)
    }

    pub fn linear(&self, values: [Span; 3]) -> Span {
        let span = self.over_w([0, 1, 2].map(|n| values[n].scaled(self.w[n])));
        // Behind the eye, a vertex has no place on the screen to interpolate from.
        if self.w.iter().all(|&w| w > 0.0) { span } else { Span::ANY }
    }

    /// Interpolates linearly between the values, each divided by its vertex's w.
    pub fn over_w(&self, values: [Span; 3]) -> Span {
        let Extent::Box { steps, w_error } = self.extent else {
            if self.w.iter().any(|&w| w <= 0.0) {
                return Span::ANY;
            }
            let divided = [0, 1, 2].map(|n| values[n].scaled(1.0 / self.w[n]));
            return self.without_place(divided);
        };
        if !values.iter().all(|value| value.is_bounded()) {
            return Span::ANY;
        }
        let middles = values.map(Span::middle);
        let moved = dot(steps[0], middles).abs() + dot(steps[1], middles).abs();
        let from_w = dot(self.centre.map(f64::abs), values.map(Span::magnitude)) * w_error;
        let error = moved + from_w + self.value_error(steps, values);
        Span::around(dot(self.centre, middles), error)
    }

    /// The error from inexact values, and from arithmetic on the largest of them.
    fn value_error(&self, steps: [Triple; 2], values: [Span; 3]) -> f64 {
        let most = [0, 1, 2].map(|n| self.centre[n].abs() + steps[0][n].abs() + steps[1][n].abs());
        let largest = values.iter().map(|value| value.magnitude()).fold(0.0, f64::max);
        dot(most, values.map(|value| value.radius() + largest * self.error))
    }

    fn without_place(&self, values: [Span; 3]) -> Span {
        let hull = values[0].hull(values[1]).hull(values[2]);
        match self.extent {
            Extent::Within => hull.widened(hull.magnitude() * self.error),
            _ => Span::ANY,
        }
    }
}
