//! Conversions between floats and integers of every width, and packed formats.

use super::geometry::{Vector, fill};
use super::{Float, Int};
use crate::value::{FloatRange, Form, History, IntRange, Precision, Scalar, mask};

/// The doubles on either side of an integer.
fn enclose(value: i128) -> FloatRange {
    let near = value as f64;
    match (near as i128).cmp(&value) {
        std::cmp::Ordering::Less => FloatRange::new(near, near.next_up()),
        std::cmp::Ordering::Equal => FloatRange::point(near),
        std::cmp::Ordering::Greater => FloatRange::new(near.next_down(), near),
    }
}

impl Float {
    /// Converts a float that follows the rules `from`. The unrounded value stays in the range,
    /// since an optimiser may drop a conversion that it sees undone.
    pub fn convert(self, value: Scalar, from: Self) -> Scalar {
        if value.bits() == Some(0) {
            return Scalar::ZERO;
        }
        let Some(form) = from.operand(value) else { return Scalar::POISON };
        let range = form.bounds();
        if !range.is_finite() {
            let kept = self.keeps_specials && (form.exact || range.low > range.high);
            return if kept { self.emit(self.leaf(range)) } else { Scalar::POISON };
        }
        if form.history.roundings == 0 || self.precise {
            return self.round(Form { exact: form.exact, ..self.leaf(range) });
        }
        let form = self.adopt(form);
        let rounds = !self.storage().holds(range.low) || !form.exact;
        let roundings = form.history.roundings + u32::from(rounds);
        self.round(Form { history: History { roundings, ..form.history }, ..form })
    }

    /// Converts an integer.
    pub fn convert_int(self, value: IntRange, signed: bool) -> Scalar {
        match value.bounds(signed) {
            (0, 0) => Scalar::ZERO,
            (low, high) => {
                let range = enclose(low).join(enclose(high));
                self.round(Form { exact: low == high, ..self.leaf(range) })
            }
        }
    }

    /// Converts toward zero. A value that the integer cannot hold gives poison.
    pub fn to_int(self, value: Scalar, width: u32, signed: bool) -> Scalar {
        let Some(range) = self.finite(value) else { return Scalar::POISON };
        let (low, high) = (range.low as i128, range.high as i128);
        let (min, max) = IntRange::full(width).bounds(signed);
        if low < min || high > max {
            Scalar::POISON
        } else {
            IntRange::new(low, high, width).into()
        }
    }

    pub(super) fn quantize_to_half(self, value: Scalar) -> Scalar {
        let (half, range) = (Precision::HALF, self.finite(value));
        self.approximate(range.map(|range| match range.rounded_out(half) {
            _ if range.min_abs() < half.min_normal() => {
                range.rounded_out(half).join(FloatRange::point(0.0))
            }
            rounded => rounded,
        }))
    }

    /// Packs each value into a normalized integer, 32 bits in all.
    pub(super) fn pack_normalized(self, values: &[Scalar], signed: bool) -> Scalar {
        let (rules, width) = (self.formula(), lane_width(values.len()));
        let low = self.constant(if signed { -1.0 } else { 0.0 });
        let scale = self.constant(mask(width - u32::from(signed)) as f64);
        let pack = |&value: &Scalar| {
            let scaled = rules.mul(rules.clamp(value, low, self.constant(1.0)), scale);
            let whole = rules.to_int(rules.nearest_whole(scaled), 32, true);
            Int::new(width).convert(whole, 32, true)
        };
        packed(values.iter().take(4).map(pack).collect(), width)
    }

    pub(super) fn unpack_normalized(self, packed: Scalar, signed: bool, out: &mut [Scalar]) {
        let (rules, width) = (self.formula(), lane_width(out.len()));
        let scale = self.constant(mask(width - u32::from(signed)) as f64);
        let unpack = |offset: u32| {
            let whole = rules.convert_int(packed.extract(32, offset, width).int(width), signed);
            let ratio = rules.div(whole, scale);
            let reach = ratio.float(self.width);
            // Where the clamp bites, its error is still allowed on both sides.
            if signed && reach.high < -1.0 { self.constant(-1.0) } else { ratio }
        };
        fill(out, (0..32).step_by(width as usize).map(unpack));
    }

    pub(super) fn pack_halves(self, values: &[Scalar]) -> Scalar {
        let halves = values.iter().take(2).map(|&value| Self::new(16).convert(value, self));
        packed(halves.collect(), 16)
    }

    pub(super) fn unpack_halves(self, packed: Scalar, out: &mut [Scalar]) {
        fill(out, [0, 16].map(|at| self.convert(packed.extract(32, at, 16), Self::new(16))));
    }
}

/// The result is one scalar, so one lane of poison spoils all of it.
fn packed(lanes: Vector, width: u32) -> Scalar {
    if lanes.iter().any(|lane| lane.is_any()) {
        Scalar::POISON
    } else {
        Scalar::concat(&lanes, width)
    }
}

fn lane_width(lanes: usize) -> u32 {
    if lanes > 2 { 8 } else { 16 }
}

/// `OpBitcast` from components of `from` bits to components of `to` bits.
pub(super) fn bitcast(values: &[Scalar], from: u32, to: u32, out: &mut [Scalar]) {
    if from <= to {
        fill(out, values.chunks((to / from) as usize).map(|parts| Scalar::concat(parts, from)));
    } else {
        let pieces = |&value: &Scalar| (0..from / to).map(move |i| value.extract(from, i * to, to));
        fill(out, values.iter().flat_map(pieces));
    }
}
