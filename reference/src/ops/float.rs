//! The rules that one float instruction runs under, and how they treat operands and results.

use crate::value::{FloatRange, Form, History, Precision, Scalar, power_of_two};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rounding {
    NearestEven,
    TowardZero,
}

/// Float arithmetic of one width. By default it allows all that Vulkan allows by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Float {
    pub(super) width: u32,
    pub(super) relaxed: bool,
    /// The operation may not be rearranged or fused with others.
    pub(super) precise: bool,
    /// Infinities, NaNs and the sign of zero count.
    pub(super) keeps_specials: bool,
    pub(super) keeps_denormals: bool,
    pub(super) rounding: Option<Rounding>,
    /// Expressions of any length may be regrouped, and not only short ones.
    pub(super) regroups_freely: bool,
    /// Doubles may be held and computed in single precision, which is all that Vulkan promises.
    pub(super) may_be_single: bool,
}

/// `RelaxedPrecision` promises nothing from this magnitude up.
const RELAXED_LIMIT: f64 = 16384.0;

impl Float {
    pub const F32: Self = Self::new(32);

    pub const fn new(width: u32) -> Self {
        Self {
            width,
            relaxed: false,
            precise: false,
            keeps_specials: false,
            keeps_denormals: false,
            rounding: None,
            regroups_freely: false,
            may_be_single: false,
        }
    }

    /// With or without `RelaxedPrecision`, which bears on 32-bit floats only.
    #[must_use]
    pub const fn relaxed(self, relaxed: bool) -> Self {
        Self { relaxed: relaxed && self.width == 32, ..self }
    }

    pub fn constant(self, value: f64) -> Scalar {
        Scalar::from_f64(value, self.width)
    }

    /// The rules inside a formula that an instruction inherits its precision from.
    pub(super) fn formula(self) -> Self {
        Self { precise: false, keeps_specials: false, rounding: None, ..self }
    }

    #[inline]
    pub(super) fn is_half(self) -> bool {
        self.width == 16 || self.relaxed
    }

    /// The precision that errors are measured in. Doubles are promised only single precision.
    #[inline]
    pub(super) fn precision(self) -> Precision {
        if self.is_half() { Precision::HALF } else { Precision::SINGLE }
    }

    /// The coarsest format that a value may be held in.
    #[inline]
    pub(super) fn storage(self) -> Precision {
        if self.relaxed || self.may_be_single {
            self.precision()
        } else {
            Precision::of(self.width)
        }
    }

    #[inline]
    pub(super) fn leaf(self, range: FloatRange) -> Form {
        Form::leaf(range, self.is_half())
    }

    /// An operand as this instruction may see it. `None` if that may make the result poison.
    #[inline]
    pub(super) fn operand(self, value: Scalar) -> Option<Form> {
        let form = value.form(self.width)?;
        if !form.range.is_finite() {
            return (self.keeps_specials && !self.relaxed).then(|| form.settled());
        }
        let mut form = self.adopt(if self.precise { form.settled() } else { form });
        if self.may_be_single {
            form.range =
                Some(form.range.rounded_out(Precision::SINGLE)).filter(|it| it.is_finite())?;
            form.exact &= form.range.is_point();
        }
        if self.relaxed && form.range.max_abs() >= RELAXED_LIMIT {
            return None;
        }
        Some(self.flushed(form, self.storage()))
    }

    /// The values of an operand, if they are all finite.
    pub(super) fn finite(self, value: Scalar) -> Option<FloatRange> {
        Some(self.operand(value)?.bounds()).filter(|range| range.is_finite())
    }

    /// Brings a value that was computed in another precision into this one.
    #[inline]
    pub(super) fn adopt(self, form: Form) -> Form {
        let half = self.is_half();
        if form.history.half == half {
            return form;
        }
        let mut range = form.bounds();
        let mut history = History { half, ..form.history };
        if half {
            range = range.rounded_out(Precision::HALF);
            // What went before can be rearranged only in its own, finer precision.
            let scale = Precision::SINGLE.unit() / Precision::HALF.unit();
            let earlier = history.magnitude * f64::from(history.roundings) * scale;
            history.magnitude = range.max_abs().max(earlier);
            history.roundings = history.roundings.min(1);
        } else {
            history.magnitude = history.magnitude.max(range.max_abs());
        }
        Form { range, exact: form.exact && range.is_point(), history }
    }

    /// Allows for a denormal being flushed to zero.
    #[inline]
    fn flushed(self, form: Form, format: Precision) -> Form {
        let least = form.range.min_abs();
        let kept = self.keeps_denormals && format == Precision::of(self.width);
        if least == 0.0 || least >= format.min_normal() || kept {
            return form;
        }
        Form { range: form.range.join(FloatRange::point(0.0)), exact: false, ..form }
    }

    /// Whether no partial result needs rounding, in any order.
    #[inline]
    pub(super) fn is_error_free(self, quantum: i32, magnitude: f64) -> bool {
        quantum >= self.precision().min_exponent
            && magnitude <= power_of_two(quantum + self.storage().fraction_bits + 1)
    }

    /// Finishes a correctly rounded operation. `form.exact` says whether its operands were exact.
    #[inline]
    pub(super) fn round(self, mut form: Form) -> Scalar {
        let (precision, history) = (self.precision(), form.history);
        let rearranged = history.roundings > 1;
        if rearranged && history.magnitude > precision.max() {
            return Scalar::POISON;
        }
        if form.exact
            && let Some(rounded) = self.round_as_told(form.range)
        {
            form = self.leaf(rounded);
        }
        form.exact &= form.range.is_point()
            && self.storage().holds(form.range.low)
            && (!rearranged || self.is_error_free(history.quantum, history.magnitude));
        let tiny = history.magnitude * precision.unit() < precision.min_normal();
        if !form.exact && rearranged && tiny {
            // A partial result may be flushed, and that costs more than rounding it.
            form.range = form.range_within(precision.min_normal());
            form.history.magnitude += precision.min_normal();
        }
        let form = self.flushed(form, precision);
        let limit = if self.relaxed { RELAXED_LIMIT.next_down() } else { precision.max() };
        if history.magnitude > limit / 4.0 && form.bounds().max_abs() > limit {
            return self.overflowed(form);
        }
        // No later error covers a rounding that the history does not count, such as a conversion's.
        let is_uncounted = !form.exact && form.history.roundings == 0;
        self.emit(if self.precise || is_uncounted { form.settled() } else { form })
    }

    /// Rounds in the direction that the shader asks for, where no fusing can skip that.
    #[inline]
    fn round_as_told(self, range: FloatRange) -> Option<FloatRange> {
        let rounding = self.rounding.filter(|_| self.precise && !self.relaxed)?;
        let grid = self.storage();
        // A tiny result may be flushed even if it would round up to a normal one.
        let clear = range.max_abs() <= grid.max()
            && (self.keeps_denormals || range.min_abs() >= grid.min_normal());
        // Of the two doubles around a result, the odd one rounds to a coarser grid as the result does.
        let odd = if range.low.to_bits() & 1 == 1 { range.low } else { range.high };
        let range =
            if range.is_point() || self.width == 64 { range } else { FloatRange::point(odd) };
        clear.then(|| {
            range.map(|value| match rounding {
                Rounding::NearestEven => grid.nearest(value),
                Rounding::TowardZero => grid.down(value.abs()).copysign(value),
            })
        })
    }

    fn overflowed(self, form: Form) -> Scalar {
        if !self.keeps_specials || self.relaxed || form.history.roundings > 1 {
            return Scalar::POISON;
        }
        self.emit(self.leaf(form.range.rounded_out(self.precision())))
    }

    /// Finishes an operation that needs no rounding.
    #[inline]
    pub(super) fn emit(self, mut form: Form) -> Scalar {
        if form.exact && form.range.low == 0.0 && !(self.keeps_specials && self.precise) {
            form.range = FloatRange::new(-0.0, 0.0);
        }
        form.pack(self.width)
    }

    /// Finishes an operation whose error `range` already covers.
    pub(super) fn approximate(self, range: Option<FloatRange>) -> Scalar {
        match range {
            Some(range) if range.is_finite() => self.formula().round(self.leaf(range)),
            _ => Scalar::POISON,
        }
    }

    /// Finishes a formula. The result may err on each side by as much as the formula does on
    /// either, which is at most one more rounding.
    pub(super) fn inherited(self, value: Scalar) -> Scalar {
        match value.form(self.width) {
            Some(mut form) if !form.exact => {
                form.history.roundings = form.history.roundings.max(1) + 1;
                self.formula().round(form)
            }
            _ => value,
        }
    }

    /// The value as it may be after passing through an instruction that only copies it.
    pub(super) fn copy(self, value: Scalar) -> Scalar {
        self.operand(value).map_or(Scalar::POISON, |form| form.pack(self.width))
    }
}
