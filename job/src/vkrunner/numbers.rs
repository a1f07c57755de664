//! Types and values as a script spells them.

use crate::input_error::Error;
use crate::{Field, Number, ScalarType};

/// No script needs more, and each is checked before it is allocated.
pub const MAX_BUFFER_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Default)]
pub struct Packing {
    pub is_std140: bool,
    pub is_row_major: bool,
}

/// A scalar, a vector or a matrix.
#[derive(Clone, Copy)]
pub struct Shape {
    pub scalar: ScalarType,
    pub rows: usize,
    columns: usize,
}

/// How a vector's name starts, and the name of its scalar.
const SCALARS: [(&str, &str, ScalarType); 11] = [
    ("", "float", ScalarType::Float(32)),
    ("d", "double", ScalarType::Float(64)),
    ("f16", "float16_t", ScalarType::Float(16)),
    ("i", "int", ScalarType::Int(32)),
    ("u", "uint", ScalarType::Uint(32)),
    ("i8", "int8_t", ScalarType::Int(8)),
    ("u8", "uint8_t", ScalarType::Uint(8)),
    ("i16", "int16_t", ScalarType::Int(16)),
    ("u16", "uint16_t", ScalarType::Uint(16)),
    ("i64", "int64_t", ScalarType::Int(64)),
    ("u64", "uint64_t", ScalarType::Uint(64)),
];

pub fn name_of(scalar: ScalarType) -> Option<&'static str> {
    SCALARS.iter().find(|own| own.2 == scalar).map(|own| own.1)
}

impl Shape {
    pub fn named(name: &str) -> Result<Self, Error> {
        let size = |text: &str| text.parse().ok().filter(|size| (2..=4).contains(size));
        let shape = |&(start, _, scalar): &(&str, &str, ScalarType)| {
            let (rows, columns) = match name.strip_prefix(start)?.split_at_checked(3) {
                Some(("vec", rows)) => (size(rows)?, 1),
                Some(("mat", sizes)) => {
                    let (columns, rows) = sizes.split_once('x').unwrap_or((sizes, sizes));
                    (size(rows)?, size(columns)?)
                }
                _ => return None,
            };
            Some(Self { scalar, rows, columns })
        };
        let plain = SCALARS.iter().find(|own| own.1 == name);
        let plain = plain.map(|own| Self { scalar: own.2, rows: 1, columns: 1 });
        let found = plain.or_else(|| SCALARS.iter().find_map(shape));
        found.ok_or_else(|| Error::bad(format!("`{name}` is no type")))
    }

    /// Where each of an array's values goes. They are given column by column.
    pub fn place(
        self,
        start: usize,
        packing: Packing,
        words: &[&str],
    ) -> Result<Vec<(Field, Number)>, Error> {
        let Self { scalar, rows, columns } = self;
        if words.is_empty() || !words.len().is_multiple_of(rows * columns) {
            return Err(Error::bad(format!("expected values in groups of {}", rows * columns)));
        }
        let is_turned = packing.is_row_major && columns > 1;
        let (major, minor) = if is_turned { (rows, columns) } else { (columns, rows) };
        let stride = minor.next_power_of_two() * scalar.bytes();
        let stride = if packing.is_std140 { stride.next_multiple_of(16) } else { stride };
        let place = |(index, word): (usize, &&str)| {
            let (row, column, element) =
                (index % rows, index / rows % columns, index / rows / columns);
            let (outer, inner) = if is_turned { (row, column) } else { (column, row) };
            let offset =
                start.saturating_add((element * major + outer) * stride + inner * scalar.bytes());
            if offset >= MAX_BUFFER_BYTES {
                return Err(Error::bad(format!("a buffer of over {} MiB", MAX_BUFFER_BYTES >> 20)));
            }
            Ok((Field { offset, scalar }, number(word, scalar)?))
        };
        words.iter().enumerate().map(place).collect()
    }
}

pub fn whole<T: TryFrom<i128>>(word: &str) -> Result<T, Error> {
    let value =
        word.strip_prefix("0x").map_or_else(|| word.parse(), |it| i128::from_str_radix(it, 16));
    let fitting = value.ok().and_then(|value| value.try_into().ok());
    fitting.ok_or_else(|| Error::bad(format!("`{word}` is no whole number that fits here")))
}

pub fn real(word: &str) -> Result<f32, Error> {
    Ok(number(word, ScalarType::Float(32))?.to_f64() as f32)
}

/// A float in hexadecimal is its bits.
pub fn number(word: &str, scalar: ScalarType) -> Result<Number, Error> {
    let ScalarType::Float(width) = scalar else { return whole(word).map(Number::Int) };
    Ok(Number::Float(match width {
        _ if !word.starts_with("0x") => {
            word.parse().map_err(|_| Error::bad(format!("`{word}` is no number")))?
        }
        16 => half::f16::from_bits(whole(word)?).into(),
        32 => f32::from_bits(whole(word)?).into(),
        _ => f64::from_bits(whole(word)?),
    }))
}

/// The bytes grow to hold it.
pub fn store(bytes: &mut Vec<u8>, field: Field, value: Number) {
    bytes.resize(bytes.len().max(field.bytes().end), 0);
    let bits = match (value, field.scalar) {
        (Number::Int(whole), _) => whole as u64,
        (Number::Float(real), ScalarType::Float(16)) => half::f16::from_f64(real).to_bits().into(),
        (Number::Float(real), ScalarType::Float(32)) => (real as f32).to_bits().into(),
        (Number::Float(real), _) => real.to_bits(),
    };
    field.write(bytes, bits);
}
