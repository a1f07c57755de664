//! A buffer's initializer. It becomes bytes only once every size has been checked.

use super::lexer::{Lexer, Token, unexpected};
use crate::amber::Error;
use crate::{Layout, Number, ScalarType};

pub enum Contents {
    Bytes(Vec<u8>),
    /// The bits of one field after another.
    Values(Vec<u64>),
    Fill {
        value: Number,
        elements: usize,
    },
    Series {
        from: Number,
        step: Number,
        elements: usize,
    },
}

impl Contents {
    /// The values of a `DATA` block, or of a whole text file.
    pub fn values(lexer: &mut Lexer, layout: &Layout, is_file: bool) -> Result<Vec<u64>, Error> {
        let mut values = Vec::new();
        for field in layout.fields.iter().cycle() {
            match lexer.take_past_line_ends() {
                Token::Word("END") => break,
                Token::EndOfFile if is_file => break,
                Token::Number(number) => {
                    values.push(bits(fitting(number, field.scalar)?, field.scalar))
                }
                token => return Err(unexpected("a value or END", token)),
            }
        }
        if !values.len().is_multiple_of(layout.fields.len()) {
            let (count, each) = (values.len(), layout.fields.len());
            return Err(Error::bad(format!("{count} values do not make whole elements of {each}")));
        }
        Ok(values)
    }

    /// Cut short or filled up with zeros to `length`, which is a whole number of elements.
    pub fn into_bytes(self, layout: &Layout, length: usize) -> Vec<u8> {
        let fields = layout.fields_from(0).take_while(|field| field.bytes().end <= length);
        let mut bytes = vec![0; length];
        match self {
            Self::Bytes(own) => bytes.iter_mut().zip(own).for_each(|(to, from)| *to = from),
            Self::Values(values) => {
                fields.zip(values).for_each(|(field, bits)| field.write(&mut bytes, bits))
            }
            Self::Fill { value, elements } => {
                let mut one = vec![0; layout.stride];
                layout
                    .fields
                    .iter()
                    .for_each(|field| field.write(&mut one, bits(value, field.scalar)));
                if one.iter().any(|&byte| byte != 0) {
                    let slots = bytes.chunks_exact_mut(layout.stride).take(elements);
                    slots.for_each(|slot| slot.copy_from_slice(&one));
                }
            }
            Self::Series { mut from, step, elements } => {
                for field in fields.take(elements) {
                    field.write(&mut bytes, bits(from, field.scalar));
                    from = match field.scalar {
                        ScalarType::Float(_) => Number::Float(from.to_f64() + step.to_f64()),
                        whole => {
                            Number::Int(bits(from, whole).wrapping_add(bits(step, whole)).into())
                        }
                    };
                }
            }
        }
        bytes
    }
}

/// Refuses a number with a decimal point where an integer belongs.
pub fn fitting(number: Number, scalar: ScalarType) -> Result<Number, Error> {
    match (number, scalar) {
        (Number::Float(_), ScalarType::Int(_) | ScalarType::Uint(_)) => {
            Err(unexpected("an integer", Token::Number(number)))
        }
        _ => Ok(number),
    }
}

/// Integers wrap. As in Amber, a float16 is rounded towards zero, and a `FILL` or a series with a
/// decimal point gives integers 0.
pub fn bits(number: Number, scalar: ScalarType) -> u64 {
    const BELOW_HALF_PRECISION: u32 = (1 << 13) - 1;
    let single = (number.to_f64() as f32).to_bits();
    match (scalar, number) {
        (ScalarType::Float(16), _) => {
            half::f16::from_f32(f32::from_bits(single & !BELOW_HALF_PRECISION)).to_bits().into()
        }
        (ScalarType::Float(32), _) => single.into(),
        (ScalarType::Float(_), _) => number.to_f64().to_bits(),
        (_, Number::Int(value)) => value as u64,
        (_, Number::Float(_)) => 0,
    }
}
