//! Float operations that compare, choose or step: none of them has an error of its own.

use super::{Float, select};
use crate::value::{FloatRange, Form, Number, Scalar, exponent, power_of_two};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Comparison {
    /// The answer for two ranges given as (low, high), if it is the same throughout.
    #[inline]
    pub(super) fn decide<T: PartialOrd + Copy>(self, a: (T, T), b: (T, T)) -> Option<bool> {
        let (always, never) = match self {
            Self::Eq => (a.1 <= b.0 && b.1 <= a.0, a.1 < b.0 || b.1 < a.0),
            Self::Ne => (a.1 < b.0 || b.1 < a.0, a.1 <= b.0 && b.1 <= a.0),
            Self::Lt => (a.1 < b.0, a.0 >= b.1),
            Self::Le => (a.1 <= b.0, a.0 > b.1),
            Self::Gt => (a.0 > b.1, a.1 <= b.0),
            Self::Ge => (a.0 >= b.1, a.1 < b.0),
        };
        (always || never).then_some(always)
    }
}

impl Float {
    /// An ordered comparison.
    pub fn compare(self, comparison: Comparison, a: Scalar, b: Scalar) -> Scalar {
        self.compare_or(comparison, a, b, false)
    }

    /// A comparison that gives `unordered` for NaN.
    pub(super) fn compare_or(
        self,
        comparison: Comparison,
        a: Scalar,
        b: Scalar,
        unordered: bool,
    ) -> Scalar {
        let (Some(a), Some(b)) = (self.operand(a), self.operand(b)) else { return Scalar::POISON };
        let (x, y) = self.sides(a, b);
        if x.low > x.high || y.low > y.high {
            return unordered.into();
        }
        let answer = comparison.decide((x.low, x.high), (y.low, y.high));
        Scalar::from_truth(answer.filter(|&answer| !(x.nan || y.nan) || answer == unordered))
    }

    /// What is compared with what. Terms may be moved from one side to the other.
    fn sides(self, a: Form, b: Form) -> (FloatRange, FloatRange) {
        let computed = a.history.roundings + b.history.roundings > 0;
        if computed && a.range.is_finite() && b.range.is_finite() {
            let difference = self.formula().add_forms(a, b.negated());
            (difference.float(self.width), FloatRange::point(0.0))
        } else {
            (a.bounds(), b.bounds())
        }
    }

    pub(super) fn is_nan(self, a: Scalar) -> Scalar {
        let Some(range) = self.operand(a).map(Form::bounds) else { return Scalar::POISON };
        Scalar::from_truth((!range.nan || range.low > range.high).then_some(range.nan))
    }

    pub(super) fn is_inf(self, a: Scalar) -> Scalar {
        let Some(range) = self.operand(a).map(Form::bounds) else { return Scalar::POISON };
        let possible = range.contains(f64::INFINITY) || range.contains(f64::NEG_INFINITY);
        Scalar::from_truth((!possible || range.is_point()).then_some(possible))
    }

    pub fn min(self, a: Scalar, b: Scalar) -> Scalar {
        let both = self.operand(a).zip(self.operand(b));
        both.and_then(|(a, b)| self.lesser(a, b)).map_or(Scalar::POISON, |form| self.emit(form))
    }

    pub fn max(self, a: Scalar, b: Scalar) -> Scalar {
        let both = self.operand(a).zip(self.operand(b));
        let negated = both.and_then(|(a, b)| self.lesser(a.negated(), b.negated()));
        negated.map_or(Scalar::POISON, |form| self.emit(form.negated()))
    }

    /// A clear winner keeps its history: a compiler that sees it win drops the instruction.
    fn lesser(self, a: Form, b: Form) -> Option<Form> {
        let (x, y) = (a.bounds(), b.bounds());
        (x.is_finite() && y.is_finite()).then(|| match () {
            () if x.high <= y.low => a,
            () if y.high <= x.low => b,
            () => self.leaf(FloatRange::new(x.low.min(y.low), x.high.min(y.high))),
        })
    }

    pub fn clamp(self, x: Scalar, low: Scalar, high: Scalar) -> Scalar {
        match self.finite(low).zip(self.finite(high)) {
            Some((floor, ceiling)) if floor.high <= ceiling.low => self.min(self.max(x, low), high),
            _ => Scalar::POISON,
        }
    }

    pub fn abs(self, a: Scalar) -> Scalar {
        let Some((form, range)) = self.operand(a).zip(self.finite(a)) else {
            return Scalar::POISON;
        };
        self.emit(match () {
            () if range.low >= 0.0 => form,
            () if range.high <= 0.0 => form.negated(),
            () => self.leaf(FloatRange::new(0.0, range.max_abs())),
        })
    }

    pub(super) fn step(self, edge: Scalar, x: Scalar) -> Scalar {
        if self.finite(edge).is_none() || self.finite(x).is_none() {
            return Scalar::POISON;
        }
        // Mesa computes `1 - (x < edge)`, and then regroups that with the terms around it.
        let one = self.constant(1.0);
        let below = self.compare(Comparison::Lt, x, edge);
        self.formula()
            .sub(one, select(below, one, Scalar::ZERO, Number::Float { width: self.width }))
    }

    /// An operand to be rounded to a whole number. A double's fraction may be judged in single
    /// precision, which is all that Vulkan promises.
    fn fractional(self, a: Scalar) -> Option<FloatRange> {
        let range = self.finite(a)?;
        let as_is = self.width != 64 || range.is_point() && range.low.fract() == 0.0;
        Some(if as_is { range } else { range.rounded_out(self.precision()) })
    }

    /// The image under a rising function whose values need no rounding.
    pub(super) fn stepped(self, a: Scalar, function: fn(f64) -> f64) -> Scalar {
        self.fractional(a).map_or(Scalar::POISON, |range| self.whole(a, range, range.map(function)))
    }

    /// An operand that stays as it is keeps its history: a compiler that sees that drops the instruction.
    fn whole(self, a: Scalar, before: FloatRange, after: FloatRange) -> Scalar {
        let is_unchanged = before.is_point() && after.is_point() && before.low == after.low;
        self.emit(self.operand(a).filter(|_| is_unchanged).unwrap_or_else(|| self.leaf(after)))
    }

    pub(super) fn sign(self, a: Scalar) -> Scalar {
        self.stepped(a, |value| if value == 0.0 { 0.0 } else { value.signum() })
    }

    pub fn floor(self, a: Scalar) -> Scalar {
        self.stepped(a, f64::floor)
    }

    /// The nearest whole number, with halves going either way.
    pub(super) fn nearest_whole(self, a: Scalar) -> Scalar {
        let Some(range) = self.fractional(a) else { return Scalar::POISON };
        let tie = |value: f64| value.fract().abs() == 0.5;
        let low = if tie(range.low) { range.low.floor() } else { range.low.round() };
        let high = if tie(range.high) { range.high.ceil() } else { range.high.round() };
        self.whole(a, range, FloatRange::new(low, high))
    }

    pub fn fract(self, a: Scalar) -> Scalar {
        self.remainder_from(a, self.floor(a), FloatRange::new(0.0, 1.0))
    }

    /// The fraction and the whole part, both with the sign of `a`.
    pub(super) fn modf(self, a: Scalar) -> [Scalar; 2] {
        let whole = self.stepped(a, f64::trunc);
        let sides = a.float(self.width).map(|value| 1f64.copysign(value));
        [self.remainder_from(a, whole, sides.join(FloatRange::point(0.0))), whole]
    }

    fn remainder_from(self, a: Scalar, whole: Scalar, across_a_step: FloatRange) -> Scalar {
        match self.finite(whole) {
            Some(range) if range.is_point() => self.formula().sub(a, whole),
            Some(_) => self.emit(self.leaf(across_a_step)),
            None => Scalar::POISON,
        }
    }

    /// `x - y * whole(x / y)`.
    pub(super) fn modulo(self, x: Scalar, y: Scalar, whole: fn(f64) -> f64) -> Scalar {
        let rules = self.formula();
        let quotient = rules.stepped(rules.div(x, y), whole);
        let remainder = rules.sub(x, rules.mul(y, quotient));
        if quotient.float(self.width).is_point() {
            return self.inherited(remainder);
        }
        // The true result lies at one end, and the error is allowed on both sides of it.
        self.approximate(self.finite(remainder).map(|range| range.widened(range.high - range.low)))
    }

    /// The significand, from a half up to one, and the exponent as an integer of `width` bits.
    pub(super) fn frexp(self, a: Scalar, width: u32) -> [Scalar; 2] {
        let Some(range) = self.finite(a) else { return [Scalar::POISON; 2] };
        if range.max_abs() == 0.0 {
            return [self.emit(self.leaf(range)), Scalar::ZERO];
        }
        if range.min_abs() < self.storage().min_normal() {
            return [Scalar::POISON; 2];
        }
        let (least, most) = (exponent(range.min_abs()), exponent(range.max_abs()));
        let significand = if least == most {
            range.map(|value| value / power_of_two(least) / 2.0)
        } else {
            FloatRange::new(0.5f64.copysign(range.low), 1f64.copysign(range.low))
        };
        let power = Scalar::signed_range(i64::from(least) + 1, i64::from(most) + 1, width);
        [self.emit(self.leaf(significand)), power]
    }

    /// `a` times 2 to a power from `low` to `high`.
    pub(super) fn ldexp(self, a: Scalar, (low, high): (i64, i64)) -> Scalar {
        let (rules, format) = (self.formula(), self.storage());
        let a = rules.operand(a).filter(|_| high <= format.overflow_exponent().min(1023).into());
        let Some(a) = a else { return Scalar::POISON };
        let scale = |power: i64| power_of_two(power.max(-1022) as i32);
        let least = if low < format.min_exponent.into() { 0.0 } else { scale(low) };
        rules.mul_forms(a, self.leaf(FloatRange::new(least, scale(high))))
    }
}
