//! A buffer at one moment, and what is known of each of its values.

use std::fmt;
use std::ops::Range;

use super::{Bounds, Doubt};
use crate::{Buffer, Field, Layout, Number, ScalarType};

pub struct View<'a> {
    pub buffer: &'a Buffer,
    pub bytes: &'a [u8],
    doubts: &'a [Doubt],
}

/// The least and the most that a value may be.
#[derive(Clone, Copy)]
pub struct Interval(pub Number, pub Number);

impl Interval {
    pub fn ends(self) -> [f64; 2] {
        [self.0.to_f64(), self.1.to_f64()]
    }
}

pub fn show(number: Number, scalar: ScalarType) -> String {
    match (number, scalar) {
        (Number::Int(value), _) => value.to_string(),
        (Number::Float(value), ScalarType::Float(64)) => format!("{value:?}"),
        (Number::Float(value), _) => format!("{:?}", value as f32),
    }
}

/// What was found, for a message.
pub fn show_found(found: Option<Interval>, show: impl Fn(Number) -> String) -> impl fmt::Display {
    match found.map(|Interval(low, high)| (show(low), show(high))) {
        None => "any value".to_owned(),
        Some((low, high)) if low == high => low,
        Some((low, high)) => format!("{low} to {high}"),
    }
}

/// The low bits of an integer, read as a type.
pub fn wrapped(value: i128, scalar: ScalarType) -> i128 {
    let spare = 128 - 8 * scalar.bytes();
    match scalar {
        ScalarType::Int(_) => value << spare >> spare,
        _ => ((value as u128) << spare >> spare) as i128,
    }
}

/// Amber reads the smallest half floats as zero, and scripts were written to pass with that.
fn flushed(value: Number, scalar: ScalarType) -> Number {
    let is_flushed =
        scalar == ScalarType::Float(16) && value.to_f64().abs() < half::f16::MIN_POSITIVE.into();
    if is_flushed { Number::Float(0.0) } else { value }
}

pub fn decode(bits: u64, scalar: ScalarType) -> Number {
    match scalar {
        ScalarType::Float(16) => Number::Float(half::f16::from_bits(bits as u16).into()),
        ScalarType::Float(32) => Number::Float(f32::from_bits(bits as u32).into()),
        ScalarType::Float(_) => Number::Float(f64::from_bits(bits)),
        _ => Number::Int(wrapped(bits.into(), scalar)),
    }
}

impl<'a> View<'a> {
    pub fn new(buffer: &'a Buffer, bytes: &'a [u8], doubts: &'a [Doubt]) -> Self {
        Self { buffer, bytes, doubts }
    }

    pub fn layout(&self) -> Layout {
        self.buffer.element.layout()
    }

    /// The first doubt that touches some bytes.
    pub fn doubt(&self, bytes: Range<usize>) -> Option<&Doubt> {
        let first = self.doubts.partition_point(|doubt| doubt.bytes.end <= bytes.start);
        self.doubts.get(first).filter(|doubt| doubt.bytes.start < bytes.end)
    }

    /// A value as Amber reads it. `None` if it may be anything.
    pub fn value(&self, field: Field) -> Option<Interval> {
        let Interval(low, high) = self.stored_value(field)?;
        Some(Interval(flushed(low, field.scalar), flushed(high, field.scalar)))
    }

    /// The same, but exactly as it is stored.
    pub fn stored_value(&self, field: Field) -> Option<Interval> {
        let scalar = field.scalar;
        let Some(doubt) = self.doubt(field.bytes()) else {
            let exact = decode(field.read(self.bytes)?, scalar);
            return Some(Interval(exact, exact));
        };
        let is_float = matches!(scalar, ScalarType::Float(_));
        match doubt.bounds.filter(|_| doubt.bytes == field.bytes())? {
            Bounds::Float { low, high } => (is_float && low <= high)
                .then_some(Interval(Number::Float(low), Number::Float(high))),
            Bounds::Int { low, high } => {
                let (from, to) = (wrapped(low, scalar), wrapped(high, scalar));
                (!is_float && to - from == high - low)
                    .then_some(Interval(Number::Int(from), Number::Int(to)))
            }
        }
    }
}
