//! Vectors, matrices and blends: all inherit their precision from a formula.

use smallvec::SmallVec;

use super::{Comparison, Float};
use crate::value::{FloatRange, Scalar};

pub(super) type Vector = SmallVec<[Scalar; 4]>;

pub(super) fn fill(out: &mut [Scalar], values: impl IntoIterator<Item = Scalar>) {
    out.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
}

impl Float {
    /// The sum of the products, in any order.
    pub fn dot(self, a: &[Scalar], b: &[Scalar]) -> Scalar {
        self.dot_of(a.iter().zip(b))
    }

    fn dot_of<'a>(self, pairs: impl Iterator<Item = (&'a Scalar, &'a Scalar)>) -> Scalar {
        let rules = self.formula();
        self.inherited(rules.sum(pairs.map(|(&a, &b)| rules.mul(a, b))))
    }

    /// `x * (1 - t) + y * t`, or `x + (y - x) * t`.
    pub fn mix(self, x: Scalar, y: Scalar, t: Scalar) -> Scalar {
        let rules = self.formula();
        // Multiplying out the first product gives the terms of the second form.
        let kept = rules.mul(x, rules.sub(self.constant(1.0), t));
        self.inherited(rules.add(kept, rules.mul(y, t)))
    }

    pub(super) fn smooth_step(self, from: Scalar, to: Scalar, x: Scalar) -> Scalar {
        let rules = self.formula();
        if rules.compare(Comparison::Lt, from, to).truth() != Some(true) {
            return Scalar::POISON;
        }
        let ratio = rules.div(rules.sub(x, from), rules.sub(to, from));
        // Nothing is regrouped across the clamp.
        let t = self.approximate(self.finite(rules.clamp(
            ratio,
            self.constant(0.0),
            self.constant(1.0),
        )));
        let slope = rules.sub(self.constant(3.0), rules.mul(self.constant(2.0), t));
        self.inherited(rules.mul(rules.mul(t, t), slope))
    }

    /// The product of two column-major matrices; the left one has `rows` rows.
    pub(super) fn matrix_product(
        self,
        a: &[Scalar],
        b: &[Scalar],
        rows: usize,
        out: &mut [Scalar],
    ) {
        let inner = (a.len() / rows).max(1);
        let columns = b.chunks(inner);
        let entry = |row: usize, column| self.dot_of(a.iter().skip(row).step_by(rows).zip(column));
        fill(out, columns.flat_map(|column| (0..rows).map(move |row| entry(row, column))));
    }

    pub(super) fn length(self, v: &[Scalar]) -> Scalar {
        // A sum of squares is not negative, though the ranges of its factors cannot tell.
        let square = self.finite(self.dot(v, v));
        self.root_of(square.map(|range| FloatRange { low: range.low.max(0.0), ..range }))
    }

    pub(super) fn distance(self, a: &[Scalar], b: &[Scalar]) -> Scalar {
        self.length(&a.iter().zip(b).map(|(&a, &b)| self.formula().sub(a, b)).collect::<Vector>())
    }

    pub(super) fn normalize(self, v: &[Scalar], out: &mut [Scalar]) {
        // Dividing by the length is the same formula rearranged, and the less precise of the two.
        let length = self.length(v);
        fill(out, v.iter().map(|&x| self.formula().div(x, length)));
    }

    pub(super) fn cross(self, a: &[Scalar], b: &[Scalar], out: &mut [Scalar]) {
        let rules = self.formula();
        let at = |v: &[Scalar], i: usize| v.get(i % 3).copied().unwrap_or_default();
        let term = |i, j| rules.mul(at(a, i), at(b, j));
        fill(
            out,
            (0..3).map(|i| self.inherited(rules.sub(term(i + 1, i + 2), term(i + 2, i + 1)))),
        );
    }

    pub(super) fn face_forward(self, [n, i, reference]: [&[Scalar]; 3], out: &mut [Scalar]) {
        let facing = self.dot(reference, i);
        let front = self.compare(Comparison::Lt, facing, self.constant(0.0));
        let turn = |&x: &Scalar| match (front.truth(), self.finite(facing).and(self.finite(x))) {
            (Some(true), _) => self.neg(self.neg(x)),
            (Some(false), _) => self.neg(x),
            // Either sign may be the true one, and the other's error is allowed on both sides.
            (None, range) => self.approximate(
                range.map(|range| FloatRange::point(0.0).widened(3.0 * range.max_abs())),
            ),
        };
        fill(out, n.iter().map(turn));
    }

    pub(super) fn reflect(self, i: &[Scalar], n: &[Scalar], out: &mut [Scalar]) {
        let rules = self.formula();
        let twice = rules.mul(self.constant(2.0), self.dot(n, i));
        fill(
            out,
            i.iter().zip(n).map(|(&i, &n)| self.inherited(rules.sub(i, rules.mul(twice, n)))),
        );
    }

    pub(super) fn refract(self, i: &[Scalar], n: &[Scalar], eta: Scalar, out: &mut [Scalar]) {
        let (rules, one) = (self.formula(), self.constant(1.0));
        let cosine = self.dot(n, i);
        let sine_squared = rules.sub(one, rules.mul(cosine, cosine));
        let k = rules.sub(one, rules.mul(rules.mul(eta, eta), sine_squared));
        if rules.compare(Comparison::Lt, k, self.constant(0.0)).truth() == Some(true) {
            return out.fill(Scalar::float_range(0.0, 0.0, self.width));
        }
        let bend = rules.add(rules.mul(eta, cosine), rules.sqrt(k));
        let bent = |(&i, &n)| self.inherited(rules.sub(rules.mul(eta, i), rules.mul(bend, n)));
        fill(out, i.iter().zip(n).map(bent));
    }

    pub(super) fn determinant(self, matrix: &[Scalar]) -> Scalar {
        let all: SmallVec<[usize; 4]> = (0..matrix.len().isqrt()).collect();
        self.inherited(self.minor(matrix, &all, &all))
    }

    /// The adjugate over the determinant.
    pub(super) fn inverse(self, matrix: &[Scalar], out: &mut [Scalar]) {
        let (rules, size) = (self.formula(), matrix.len().isqrt());
        let determinant = self.determinant(matrix);
        let without = |skip| (0..size).filter(|&i| i != skip).collect::<SmallVec<[usize; 4]>>();
        let entry = |index: usize| {
            let (column, row) = (index / size, index % size);
            let minor = self.minor(matrix, &without(row), &without(column));
            let cofactor = if (row + column) % 2 == 0 { minor } else { rules.neg(minor) };
            self.inherited(rules.div(cofactor, determinant))
        };
        fill(out, (0..size * size).map(entry));
    }

    /// The determinant of some columns and rows, as a sum over permutations, since a compiler may
    /// expand along any of them.
    fn minor(self, matrix: &[Scalar], columns: &[usize], rows: &[usize]) -> Scalar {
        let mut terms = Vec::new();
        self.permutation_terms(matrix, columns, rows, self.constant(1.0), &mut terms);
        self.sum(terms)
    }

    fn permutation_terms(
        self,
        matrix: &[Scalar],
        columns: &[usize],
        rows: &[usize],
        product: Scalar,
        terms: &mut Vec<Scalar>,
    ) {
        let Some((column, later)) = columns.split_first() else { return terms.push(product) };
        let rules = self.formula();
        for (place, row) in rows.iter().enumerate() {
            let entry = matrix[column * matrix.len().isqrt() + row];
            let signed = if place % 2 == 0 { entry } else { rules.neg(entry) };
            let rest: SmallVec<[usize; 4]> = rows.iter().copied().filter(|r| r != row).collect();
            self.permutation_terms(matrix, later, &rest, rules.mul(product, signed), terms);
        }
    }
}
