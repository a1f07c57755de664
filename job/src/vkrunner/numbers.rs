//! Types and values as a script spells them.

use crate::input_error::Error;
use crate::{Field, ScalarType};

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

    /// Where each of an array's values goes, and its bits. They are given column by column.
    pub fn place(
        self,
        start: usize,
        packing: Packing,
        words: &[&str],
    ) -> Result<Vec<(Field, u64)>, Error> {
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
            Ok((Field { offset, scalar }, bits(word, scalar)?))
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

/// A decimal number, or a hexadecimal one as C writes it, such as `0x1.8p1`.
pub fn real(word: &str) -> Result<f64, Error> {
    let value = word.parse().ok().or_else(|| hexadecimal_float(&word.to_ascii_lowercase()));
    value.ok_or_else(|| Error::bad(format!("`{word}` is no number")))
}

fn hexadecimal_float(word: &str) -> Option<f64> {
    let sign = if word.starts_with('-') { -1.0 } else { 1.0 };
    let text = word.strip_prefix(['-', '+']).unwrap_or(word).strip_prefix("0x")?;
    let (digits, exponent) = text.split_once('p').unwrap_or((text, "0"));
    let (integer, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{integer}{fraction}"), 16).ok()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?) - 4 * fraction.len() as i32;
    // In two steps, since the power of two may be out of range where the number is not.
    let [first, second] = [exponent / 2, exponent - exponent / 2].map(|part| 2.0_f64.powi(part));
    Some(sign * mantissa as f64 * first * second)
}

/// The bits of a value. A hexadecimal float with no point and no exponent gives its bits directly.
pub fn bits(word: &str, scalar: ScalarType) -> Result<u64, Error> {
    let is_bits = word.starts_with("0x") && !word.contains(['.', 'p', 'P']);
    let ScalarType::Float(width) = scalar else { return integer_bits(word, scalar) };
    Ok(match width {
        _ if is_bits => integer_bits(word, scalar)?,
        16 => half::f16::from_f64(real(word)?).to_bits().into(),
        // Going through a double would round twice.
        32 => word.parse().unwrap_or(real(word)? as f32).to_bits().into(),
        _ => real(word)?.to_bits(),
    })
}

/// The value has to fit the type's width, as a signed or as an unsigned number.
fn integer_bits(word: &str, scalar: ScalarType) -> Result<u64, Error> {
    let (value, end) = (whole::<i128>(word)?, 1_i128 << (8 * scalar.bytes()));
    let fitting = (-end / 2..end).contains(&value).then_some(value.rem_euclid(end) as u64);
    fitting.ok_or_else(|| Error::bad(format!("`{word}` does not fit its type")))
}

/// Stores values, and zeros in the padding between them, as VkRunner does. The bytes grow to fit.
pub fn store(bytes: &mut Vec<u8>, values: &[(Field, u64)]) {
    let start = values.iter().map(|(field, _)| field.offset).min().unwrap_or(0);
    let end = values.iter().map(|(field, _)| field.bytes().end).max().unwrap_or(0);
    bytes.resize(bytes.len().max(end), 0);
    bytes[start..end].fill(0);
    values.iter().for_each(|&(field, bits)| field.write(bytes, bits));
}
