//! Sums, products and quotients, in every order that a compiler may choose.

use super::Float;
use crate::value::{FloatRange, Form, History, Scalar, power_of_two};

/// Under [`crate::Assumption::LimitedRegrouping`], a sum is rearranged over at most this many
/// roundings. Without it, a longer sum that rounds is unknown, since a history cannot count further.
const SUM_WINDOW: u32 = 1000;
/// Under the same assumption, products are regrouped or multiplied out at most this deep.
const PRODUCT_WINDOW: u32 = 6;
/// The roundings that an exact operand is charged with when it meets an inexact one.
const EXACT_OPERAND_ROUNDINGS: u32 = 8;
/// A product hands on this many roundings and covers the rest at once, so that they do not
/// double on each turn of a loop.
const PRODUCT_ROUNDINGS: u32 = 3;
const DIVISION_ULPS: f64 = 2.5;

/// The doubles on either side of a real number, given one of them and the sign of the remainder.
#[inline]
fn enclose(value: f64, remainder: f64) -> FloatRange {
    let low = if remainder < 0.0 { value.next_down() } else { value };
    let high = if remainder > 0.0 { value.next_up() } else { value };
    FloatRange { low, high, nan: false }
}

#[inline]
fn real_sum(a: f64, b: f64) -> FloatRange {
    let sum = a + b;
    let from_b = sum - a;
    enclose(sum, (a - (sum - from_b)) + (b - from_b))
}

#[inline]
fn real_product(a: f64, b: f64) -> FloatRange {
    let product = a * b;
    if product.abs() < f64::MIN_POSITIVE && a != 0.0 && b != 0.0 {
        return FloatRange::point(0.0).widened(f64::MIN_POSITIVE);
    }
    // Two significands of 26 bits multiply without rounding.
    let short = (a.to_bits() | b.to_bits()).trailing_zeros() >= 27;
    enclose(product, if short { 0.0 } else { a.mul_add(b, -product) })
}

#[inline]
fn range_product(a: FloatRange, b: FloatRange) -> FloatRange {
    let first = real_product(a.low, b.low);
    if a.low.to_bits() == a.high.to_bits() && b.low.to_bits() == b.high.to_bits() {
        return first;
    }
    let others = [(a.low, b.high), (a.high, b.low), (a.high, b.high)];
    others.into_iter().fold(first, |range, (a, b)| range.join(real_product(a, b)))
}

impl Float {
    pub fn neg(self, a: Scalar) -> Scalar {
        self.operand(a).map_or(Scalar::POISON, |a| self.emit(a.negated()))
    }

    pub fn add(self, a: Scalar, b: Scalar) -> Scalar {
        match (self.operand(a), self.operand(b)) {
            (Some(a), Some(b)) => self.add_forms(a, b),
            _ => Scalar::POISON,
        }
    }

    pub fn sub(self, a: Scalar, b: Scalar) -> Scalar {
        match (self.operand(a), self.operand(b)) {
            (Some(a), Some(b)) => self.add_forms(a, b.negated()),
            _ => Scalar::POISON,
        }
    }

    pub fn mul(self, a: Scalar, b: Scalar) -> Scalar {
        match (self.operand(a), self.operand(b)) {
            (Some(a), Some(b)) => self.mul_forms(a, b),
            _ => Scalar::POISON,
        }
    }

    pub fn div(self, a: Scalar, b: Scalar) -> Scalar {
        let rules = Self { keeps_denormals: false, rounding: None, ..self };
        let (Some(a), Some(b)) = (rules.operand(a), rules.operand(b)) else {
            return Scalar::POISON;
        };
        let (divisor, precision) = (b.bounds(), self.precision());
        if !a.range.is_finite() || !divisor.is_finite() || divisor.contains(0.0) {
            return rules.special(a, b, |a, b| a / b);
        }
        if divisor.max_abs() > 1.0 / precision.min_normal() {
            return Scalar::POISON;
        }
        // A quotient may be computed as a product with the reciprocal, which then has the error.
        let error = DIVISION_ULPS * precision.unit();
        let reciprocal =
            divisor.map(|y| (1.0 - error) / y).join(divisor.map(|y| (1.0 + error) / y));
        let mut reciprocal = self.leaf(reciprocal);
        if self.regroups_freely && b.history.products > 0 {
            // The divisor's own factors may be regrouped with the dividend, either way up.
            reciprocal.history.growth += 2 * b.history.growth;
            reciprocal.history.products = b.history.products;
        }
        rules.mul_forms(a, reciprocal)
    }

    /// The sum in any order.
    pub fn sum(self, terms: impl IntoIterator<Item = Scalar>) -> Scalar {
        let rules = self.formula();
        terms.into_iter().reduce(|a, b| rules.add(a, b)).unwrap_or(self.constant(0.0))
    }

    /// The product in any order.
    pub fn product(self, factors: impl IntoIterator<Item = Scalar>) -> Scalar {
        let rules = self.formula();
        let (mut large, mut small) = (self.constant(1.0), self.constant(1.0));
        // Keeping the two apart meets any overflow or underflow that some order would.
        for factor in factors {
            let side =
                if factor.float(self.width).max_abs() > 1.0 { &mut large } else { &mut small };
            *side = rules.mul(*side, factor);
        }
        rules.mul(large, small)
    }

    /// `a * b + c`, fused or not.
    pub fn fma(self, a: Scalar, b: Scalar, c: Scalar) -> Scalar {
        let rules = self.formula();
        self.inherited(rules.add(rules.mul(a, b), c))
    }

    /// `a * b + c` with one rounding, as `OpFmaKHR` computes it.
    pub(super) fn fused(self, a: Scalar, b: Scalar, c: Scalar) -> Scalar {
        // An operand that has a history may be regrouped into the operation, which splits it.
        let leaf = |value| {
            self.operand(value).filter(|it| it.history.roundings == 0 && it.range.is_finite())
        };
        let [Some(x), Some(y), Some(z)] = [a, b, c].map(leaf) else { return self.fma(a, b, c) };
        let product = range_product(x.range, y.range);
        // Later operations may split it too. Doubling the magnitude covers that second rounding.
        let magnitude = 2.0 * (product.max_abs() + z.history.magnitude);
        if magnitude > self.precision().max() {
            return self.fma(a, b, c);
        }
        let both = product.join(z.range);
        let history = History {
            roundings: 1,
            magnitude,
            quantum: (x.history.quantum + y.history.quantum).min(z.history.quantum),
            products: 1,
            growth: (x.history.growth + y.history.growth).max(z.history.growth),
            cancels: both.low < 0.0 && both.high > 0.0,
            half: self.is_half(),
        };
        let (low, high) =
            (real_sum(product.low, z.range.low), real_sum(product.high, z.range.high));
        let exact = x.exact && y.exact && z.exact && product.is_point();
        self.round(Form { range: FloatRange::new(low.low, high.high), exact, history })
    }

    #[inline]
    pub(super) fn add_forms(self, mut a: Form, mut b: Form) -> Scalar {
        if !a.range.is_finite() || !b.range.is_finite() {
            return self.special(a, b, |a, b| a + b);
        }
        if self.may_overflow_factored(a.history, b.history) {
            return Scalar::POISON;
        }
        if !self.precise && (a.history.magnitude == 0.0 || b.history.magnitude == 0.0) {
            return self.emit(if a.history.magnitude == 0.0 { b } else { a });
        }
        if !self.regroups_freely && a.history.roundings + b.history.roundings >= SUM_WINDOW {
            (a, b) = (a.settled(), b.settled());
        }
        let (low, high) =
            (real_sum(a.range.low, b.range.low), real_sum(a.range.high, b.range.high));
        let magnitude = a.history.magnitude + b.history.magnitude;
        let quantum = a.history.quantum.min(b.history.quantum);
        let (exact, both) = (a.exact && b.exact, a.range.join(b.range));
        let stays_exact = exact && self.is_error_free(quantum, magnitude);
        // Terms that all lie on the grid of the whole sum round only when it gains a digit.
        let charge = |form: Form| match form.history {
            History { roundings, quantum, .. }
                if !stays_exact && form.exact && self.is_error_free(quantum, magnitude) =>
            {
                roundings.min(EXACT_OPERAND_ROUNDINGS)
            }
            History { roundings, .. } => roundings,
        };
        let history = History {
            roundings: charge(a) + charge(b) + 1,
            magnitude,
            quantum,
            products: a.history.products.max(b.history.products),
            growth: a.history.growth.max(b.history.growth),
            cancels: a.history.cancels || b.history.cancels || both.low < 0.0 && both.high > 0.0,
            half: self.is_half(),
        };
        if history.roundings > SUM_WINDOW && !stays_exact {
            return Scalar::POISON;
        }
        self.round(Form { range: FloatRange::new(low.low, high.high), exact, history })
    }

    #[inline]
    pub(super) fn mul_forms(self, mut a: Form, mut b: Form) -> Scalar {
        if !a.range.is_finite() || !b.range.is_finite() {
            return self.special(a, b, |a, b| a * b);
        }
        if a.is_one() || b.is_one() {
            return self.emit(if a.is_one() { b } else { a });
        }
        if !self.regroups_freely && a.history.products.max(b.history.products) >= PRODUCT_WINDOW {
            (a, b) = (a.settled(), b.settled());
        }
        let charge = |form: Form| match form.history.roundings {
            roundings if form.exact => roundings.min(EXACT_OPERAND_ROUNDINGS),
            roundings => roundings,
        };
        // Either factor may be multiplied into the terms of the other.
        let spread = |sum: Form, factor: Form| sum.history.magnitude * factor.bounds().max_abs();
        let mut roundings = charge(a) + charge(b) + 1;
        let mut magnitude = spread(a, b).max(spread(b, a));
        if self.regroups_freely {
            // Both may be multiplied out, which gives a term for each pair of their terms.
            roundings += charge(a) * charge(b);
            magnitude = magnitude.max(a.history.magnitude * b.history.magnitude);
        }
        let history = History {
            roundings,
            magnitude,
            quantum: a.history.quantum + b.history.quantum,
            products: a.history.products.max(b.history.products) + 1,
            growth: a.history.growth + b.history.growth,
            cancels: a.history.cancels || b.history.cancels,
            half: self.is_half(),
        };
        if history.products > 1 && history.growth >= self.precision().overflow_exponent() {
            return Scalar::POISON;
        }
        let range = range_product(a.range, b.range);
        if history.magnitude == 0.0 && range.is_point() {
            // Zero in any order, unless the other factors meet first and overflow.
            let roundings = u32::from(!self.precise);
            let history = History { roundings, quantum: History::NO_QUANTUM, ..history };
            return self.emit(Form { range, exact: true, history });
        }
        self.round(self.regrouped(Form { range, exact: a.exact && b.exact, history }))
    }

    /// Whether what is left of a sum may overflow once a small common factor is taken out.
    #[inline]
    fn may_overflow_factored(self, a: History, b: History) -> bool {
        let carries = (a.roundings + b.roundings + 1).ilog2() as i32;
        a.products + b.products > 0
            && a.growth.max(b.growth) + carries >= self.precision().overflow_exponent()
    }

    /// Covers what other groupings of a product may lose.
    #[inline]
    fn regrouped(self, mut form: Form) -> Form {
        let history = form.history;
        let flushed = self.precision().min_normal() * power_of_two(history.growth);
        let cancelled = form.exact && form.range.low == 0.0;
        let least = if cancelled { history.magnitude } else { form.range.min_abs() };
        // One term of a long expression may underflow alone, which shows if it outweighs a rounding.
        let least = if self.regroups_freely { least * self.precision().unit() } else { least };
        if history.products > 1 && least < flushed {
            // The small factors may meet first and underflow.
            form.range = form.range_within(flushed);
            form.history.magnitude += flushed;
            form.exact = false;
        }
        let stays_exact = form.exact && self.is_error_free(history.quantum, history.magnitude);
        if !stays_exact && history.roundings > PRODUCT_ROUNDINGS {
            let error = history.error_of(history.roundings - PRODUCT_ROUNDINGS);
            form.range = form.range_within(error);
            form.history.magnitude = form.history.magnitude.max(form.range.max_abs());
            form.history.roundings = PRODUCT_ROUNDINGS;
        }
        form
    }

    /// An operation on an infinity or a NaN, or a division by zero.
    fn special(self, a: Form, b: Form, operation: fn(f64, f64) -> f64) -> Scalar {
        let single = |form: Form| match form.range {
            FloatRange { low, high, .. } if low > high => Some(f64::NAN),
            FloatRange { low, high, .. } => {
                let plain = form.exact && form.history.roundings == 0;
                (plain && low.to_bits() == high.to_bits()).then_some(low)
            }
        };
        match single(a).zip(single(b)).map(|(a, b)| operation(a, b)) {
            // Rearranging can make a NaN vanish: `a + b - a` may be `b`.
            Some(value) if self.keeps_specials && (self.precise || !value.is_nan()) => {
                self.emit(self.leaf(FloatRange::point(value)))
            }
            _ => Scalar::POISON,
        }
    }
}
