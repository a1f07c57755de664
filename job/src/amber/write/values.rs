//! Numbers as tokens that Amber reads back to the same bits.

use crate::{Layout, ScalarType};

const VALUES_PER_LINE: usize = 16;

/// Amber takes a number for a float only if it has a decimal point.
pub fn float(value: f64) -> String {
    if value.is_nan() {
        return "nan".to_owned();
    }
    if value.is_infinite() {
        return format!("{:?}e999", value.signum());
    }
    // The shorter form, unless rounding it twice would give another float.
    let short = format!("{:?}", value as f32);
    let is_single = short.parse().is_ok_and(|read: f64| f64::from(read as f32) == value);
    with_point(if is_single { short } else { format!("{value:?}") })
}

pub fn double(value: f64) -> String {
    if value.is_finite() { with_point(format!("{value:?}")) } else { float(value) }
}

fn with_point(text: String) -> String {
    if text.contains('.') { text } else { text.replace('e', ".0e") }
}

/// `None` for a NaN with a payload or a sign, and for the half floats that Amber garbles.
fn token(bits: u64, scalar: ScalarType) -> Option<String> {
    match scalar {
        ScalarType::Uint(_) => Some(bits.to_string()),
        ScalarType::Int(width) => Some(((bits << (64 - width)) as i64 >> (64 - width)).to_string()),
        ScalarType::Float(16) => {
            let value = half::f16::from_bits(bits as u16);
            (value.is_normal() || value == half::f16::ZERO).then(|| float(value.into()))
        }
        ScalarType::Float(32) => {
            let value = f32::from_bits(bits as u32);
            (!value.is_nan() || bits == 0x7fc0_0000).then(|| float(value.into()))
        }
        ScalarType::Float(_) => {
            let value = f64::from_bits(bits);
            (!value.is_nan() || bits == 0x7ff8 << 48).then(|| double(value))
        }
    }
}

pub enum Initializer {
    /// A `FILL` or a series.
    Line(String),
    Data(String),
}

/// `None` if no list of values gives these bytes, which are whole elements.
pub fn initializer(layout: &Layout, bytes: &[u8]) -> Option<Initializer> {
    let is_named = !layout.names.is_empty();
    if !is_named && bytes.iter().all(|&byte| byte == 0) {
        return Some(Initializer::Line("FILL 0".to_owned()));
    }
    let (mut rebuilt, mut values) = (vec![0; bytes.len()], Vec::new());
    for field in layout.fields_from(0) {
        let Some(bits) = field.read(bytes) else { break };
        field.write(&mut rebuilt, bits);
        values.push((bits, field.scalar));
    }
    if rebuilt != bytes {
        return None;
    }
    let (bits, scalar) = values[0];
    if is_named {
        let line = |(&(bits, scalar), name)| Some(format!("{} # {name}", token(bits, scalar)?));
        let lines = values.iter().zip(layout.names.iter().cycle()).map(line);
        return Some(Initializer::Data(lines.collect::<Option<Vec<_>>>()?.join("\n")));
    } else if values.iter().all(|&value| value == (bits, scalar)) {
        return token(bits, scalar).map(|value| Initializer::Line(format!("FILL {value}")));
    } else if let Some(line) = series(&values).filter(|_| layout.fields.len() == 1) {
        return Some(Initializer::Line(line));
    }
    let per_line = VALUES_PER_LINE.next_multiple_of(layout.fields.len());
    let line = |values: &[(u64, ScalarType)]| {
        let tokens = values.iter().map(|&(bits, scalar)| token(bits, scalar));
        Some(tokens.collect::<Option<Vec<_>>>()?.join(" "))
    };
    let lines = values.chunks(per_line).map(line).collect::<Option<Vec<_>>>()?;
    Some(Initializer::Data(lines.join("\n")))
}

/// Only where every step is exact, so that it does not matter how a reader adds them up.
fn series(values: &[(u64, ScalarType)]) -> Option<String> {
    let number = |&(bits, scalar): &(u64, ScalarType)| {
        token(bits, scalar)?.parse::<f64>().ok().map(|read| match scalar {
            ScalarType::Float(..=32) => f64::from(read as f32),
            _ => read,
        })
    };
    let (from, second) =
        (number(&values[0])?, number(values.get(VALUES_PER_LINE).and(values.get(1))?)?);
    let is_next = |(index, value)| number(value) == Some(from + (second - from) * index as f64);
    let is_small = values.iter().all(|own| number(own).is_some_and(|it| it.abs() < 1e9));
    (is_small && second > from && values.iter().enumerate().all(is_next)).then(|| {
        let [from, step] = [from, second - from].map(|number| match values[0].1 {
            ScalarType::Float(_) => double(number),
            _ => number.to_string(),
        });
        format!("SERIES_FROM {from} INC_BY {step}")
    })
}
