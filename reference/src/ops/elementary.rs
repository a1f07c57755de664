//! Roots, powers, logarithms and trigonometry, with the errors that Vulkan's table allows.

use std::f64::consts::{FRAC_PI_2, PI};

use super::Float;
use crate::value::{FloatRange, Form, History, Scalar, power_of_two};

/// Two for the inverse square root and two and a half for the division.
const SQRT_ULPS: f64 = 4.5;

impl Float {
    fn by_precision(self, single: f64, half: f64) -> f64 {
        if self.is_half() { half } else { single }
    }

    fn within_ulps(self, range: FloatRange, ulps: f64) -> FloatRange {
        // A value just inside an end may lie in the next binade, where a step is twice as long.
        let error = |end: f64| ulps * self.precision().ulp(range.max_abs().min(2.0 * end.abs()));
        FloatRange::new(range.low - error(range.low), range.high + error(range.high))
    }

    pub fn sqrt(self, a: Scalar) -> Scalar {
        self.root_of(self.finite(a))
    }

    pub(super) fn root_of(self, range: Option<FloatRange>) -> Scalar {
        let error = SQRT_ULPS * self.precision().unit();
        self.approximate(range.map(|range| {
            FloatRange::new(range.low.sqrt() * (1.0 - error), range.high.sqrt() * (1.0 + error))
        }))
    }

    pub(super) fn inverse_sqrt(self, a: Scalar) -> Scalar {
        let range = self.finite(a).filter(|range| range.low > 0.0);
        self.approximate(range.map(|range| self.within_ulps(range.map(|x| 1.0 / x.sqrt()), 2.0)))
    }

    pub(super) fn exp(self, a: Scalar) -> Scalar {
        self.approximate(self.finite(a).map(|range| self.exponential(range, libm::exp)))
    }

    pub(super) fn exp2(self, a: Scalar) -> Scalar {
        self.approximate(self.finite(a).map(|range| self.exponential(range, libm::exp2)))
    }

    fn exponential(self, range: FloatRange, function: fn(f64) -> f64) -> FloatRange {
        // Relaxed precision has no column in the table, so it gets the looser of the two.
        let base = if self.width == 16 { 1.0 } else { 3.0 };
        let image = range.map(function);
        let at = |x: f64, value: f64| {
            let ulp = self.precision().ulp(image.high.min(2.0 * value));
            FloatRange::point(value).widened((base + 2.0 * x.abs()) * ulp)
        };
        at(range.low, image.low).join(at(range.high, image.high))
    }

    pub(super) fn log(self, a: Scalar) -> Scalar {
        self.approximate(self.finite(a).and_then(|range| self.logarithm(range, libm::log)))
    }

    pub fn log2(self, a: Scalar) -> Scalar {
        self.approximate(self.finite(a).and_then(|range| self.logarithm(range, libm::log2)))
    }

    fn logarithm(self, range: FloatRange, function: fn(f64) -> f64) -> Option<FloatRange> {
        if range.low <= 0.0 {
            return None;
        }
        let image = self.within_ulps(range.map(function), 3.0);
        if !range.overlaps(FloatRange::new(0.5, 2.0)) {
            return Some(image);
        }
        let near_one = range.map(|x| function(x.clamp(0.5, 2.0)));
        Some(image.join(near_one.widened(self.by_precision(power_of_two(-21), power_of_two(-7)))))
    }

    /// `exp2(y * log2(x))`.
    pub(super) fn pow(self, x: Scalar, y: Scalar) -> Scalar {
        let Some((base, power)) = self.finite(x).zip(self.finite(y)) else { return Scalar::POISON };
        let rules = self.formula();
        if base.low != 0.0 {
            return self.inherited(rules.exp2(rules.mul(y, rules.log2(x))));
        }
        if power.low <= 0.0 {
            return Scalar::POISON;
        }
        // The logarithm of zero is an infinity, for which that of a tiny number may stand.
        let top = self.constant(base.high.max(self.precision().min_normal()));
        self.approximate(self.finite(self.pow(top, y)).map(|top| FloatRange::new(0.0, top.high)))
    }

    pub(super) fn sin(self, a: Scalar) -> Scalar {
        self.wave(a, libm::sin, &[-FRAC_PI_2, FRAC_PI_2])
    }

    pub(super) fn cos(self, a: Scalar) -> Scalar {
        self.wave(a, libm::cos, &[0.0])
    }

    /// Vulkan bounds the error from -pi to pi only.
    fn wave(self, a: Scalar, function: fn(f64) -> f64, peaks: &[f64]) -> Scalar {
        let error = self.by_precision(power_of_two(-11), power_of_two(-7));
        self.approximate(self.finite(a).filter(|range| range.max_abs() <= PI).map(|range| {
            let inside = peaks.iter().filter(|&&peak| range.contains(peak));
            let values = inside.map(|&peak| FloatRange::point(function(peak)));
            values.fold(range.map(function), FloatRange::join).widened(error)
        }))
    }

    pub(super) fn tan(self, a: Scalar) -> Scalar {
        self.lopsided(self.formula().div(self.sin(a), self.cos(a)), a, libm::tan)
    }

    /// Finishes a formula for a function that only rises or only falls, where the formula may err
    /// much more on one side than on the other. The greater error is allowed on both.
    fn lopsided(self, result: Scalar, a: Scalar, function: fn(f64) -> f64) -> Scalar {
        self.approximate(self.finite(result).zip(self.finite(a)).map(|(result, a)| {
            let truth = a.map(function);
            truth.widened((truth.low - result.low).max(result.high - truth.high).max(0.0))
        }))
    }

    pub(super) fn atan(self, a: Scalar) -> Scalar {
        self.angle(self.finite(a).map(|range| range.map(libm::atan)))
    }

    pub(super) fn atan2(self, y: Scalar, x: Scalar) -> Scalar {
        self.angle(self.finite(y).zip(self.finite(x)).and_then(|(y, x)| {
            if y.contains(0.0) && x.low <= 0.0 {
                return (x.high < 0.0).then_some(FloatRange::new(-PI, PI));
            }
            let edge = |x: f64| y.map(|y| libm::atan2(y, x));
            Some(edge(x.low).join(edge(x.high)))
        }))
    }

    fn angle(self, range: Option<FloatRange>) -> Scalar {
        let ulps = self.by_precision(4096.0, 5.0);
        self.turned(self.approximate(range.map(|range| self.within_ulps(range, ulps))))
    }

    /// Compilers make an angle as a difference from a quarter or half turn, and regroup that with the
    /// sum that it goes into.
    fn turned(self, angle: Scalar) -> Scalar {
        let Some(form) = angle.form(self.width) else { return angle };
        let magnitude = form.history.magnitude.max(PI);
        let history = History { roundings: 1, magnitude, cancels: true, ..form.history };
        self.emit(Form { exact: false, history, ..form })
    }

    /// `sqrt(1 - a * a)`.
    fn other_leg(self, a: Scalar) -> Scalar {
        let rules = self.formula();
        rules.sqrt(rules.sub(self.constant(1.0), rules.mul(a, a)))
    }

    pub(super) fn asin(self, a: Scalar) -> Scalar {
        self.turned(self.lopsided(self.atan2(a, self.other_leg(a)), a, libm::asin))
    }

    pub(super) fn acos(self, a: Scalar) -> Scalar {
        self.turned(self.lopsided(self.atan2(self.other_leg(a), a), a, libm::acos))
    }

    pub(super) fn sinh(self, a: Scalar) -> Scalar {
        let rules = self.formula();
        self.halved(rules.sub(self.exp(a), self.exp(rules.neg(a))))
    }

    pub(super) fn cosh(self, a: Scalar) -> Scalar {
        let rules = self.formula();
        self.halved(rules.add(self.exp(a), self.exp(rules.neg(a))))
    }

    fn halved(self, a: Scalar) -> Scalar {
        self.inherited(self.formula().mul(a, self.constant(0.5)))
    }

    pub(super) fn tanh(self, a: Scalar) -> Scalar {
        self.lopsided(self.formula().div(self.sinh(a), self.cosh(a)), a, libm::tanh)
    }

    /// `log(a + sqrt(a * a + offset))`.
    fn area(self, a: Scalar, offset: f64) -> Scalar {
        let rules = self.formula();
        rules.log(rules.add(a, rules.sqrt(rules.add(rules.mul(a, a), self.constant(offset)))))
    }

    pub(super) fn asinh(self, a: Scalar) -> Scalar {
        self.lopsided(self.area(a, 1.0), a, libm::asinh)
    }

    pub(super) fn acosh(self, a: Scalar) -> Scalar {
        self.lopsided(self.area(a, -1.0), a, libm::acosh)
    }

    pub(super) fn atanh(self, a: Scalar) -> Scalar {
        let (rules, one) = (self.formula(), self.constant(1.0));
        let ratio = rules.div(rules.add(one, a), rules.sub(one, a));
        self.lopsided(self.halved(rules.log(ratio)), a, libm::atanh)
    }

    /// The product with a constant that may be rounded either way.
    pub(super) fn scaled(self, a: Scalar, factor: f64) -> Scalar {
        let factor = FloatRange::point(factor).rounded_out(self.precision());
        let factor = Scalar::float_range(factor.low, factor.high, self.width);
        self.inherited(self.formula().mul(a, factor))
    }
}
