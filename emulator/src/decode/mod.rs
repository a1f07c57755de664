//! Turns RDNA3 machine words into an [`Instruction`]. Whatever is not modelled is refused by name.

mod memory;
mod scalar;
mod shuffle;
mod vector;

use std::f64::consts::TAU;

use crate::float::{Format, Rounding};
use crate::forms::{Feature, Form};
use crate::instruction::{Alu, EXEC, FIRST_VGPR, Instruction, Kind, NULL, Operand, Place};
use crate::operations::{Class, Operation, Origin, Type};
use crate::{Result, not_run, sign_extend};

const FIRST_INLINE: u32 = 128;
const FIRST_INLINE_FLOAT: u32 = 240;
const INLINE_FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 1.0 / TAU];
const SCC: u32 = 253;
const LITERAL: u32 = 255;

/// `words` start at the instruction, which has at most three.
pub fn decode(words: [u32; 3], lanes: u32) -> Result<Instruction> {
    // The encodings whose first two bits are set have two words.
    let length = if words[0] >> 30 == 3 { 2 } else { 1 };
    let mut decoder = Decoder { words, lanes, length, has_extra_word: false, forms: Vec::new() };
    let kind = match words[0] >> 26 {
        0x00..0x20 => decoder.short_vector()?,
        0x20..0x30 => decoder.scalar()?,
        0x32 => decoder.dual()?,
        0x33 if words[0] >> 24 == 0xcc => decoder.packed_vector()?,
        0x35 => decoder.long_vector()?,
        0x36 => decoder.lds()?,
        0x37 => decoder.global_or_scratch()?,
        0x38 => decoder.buffer()?,
        0x3a => decoder.typed_buffer()?,
        0x3c => not_run!("an image access"),
        0x3d => decoder.scalar_load()?,
        other => not_run!("the instruction encoding {other:#x}"),
    };
    Ok(Instruction {
        kind,
        length: length + u32::from(decoder.has_extra_word),
        forms: decoder.forms,
    })
}

struct Decoder {
    words: [u32; 3],
    lanes: u32,
    /// The number of words without a literal or a DPP word.
    length: u32,
    has_extra_word: bool,
    forms: Vec<Form>,
}

fn is_inline(code: u32) -> bool {
    (FIRST_INLINE..=248).contains(&code)
}

impl Decoder {
    /// The first two words.
    fn bits(&self) -> u64 {
        u64::from(self.words[1]) << 32 | u64::from(self.words[0])
    }

    /// The literal or the DPP word.
    fn extra_word(&mut self) -> u32 {
        self.has_extra_word = true;
        self.words[self.length as usize]
    }

    fn begin(&mut self, name: &'static str) {
        self.forms.push(Form::new(name));
    }

    fn name(&self) -> &'static str {
        self.forms.last().map_or("an instruction", |form| form.name)
    }

    fn note(&mut self, condition: bool, feature: Feature) {
        self.forms.last_mut().into_iter().for_each(|form| form.add_if(condition, feature));
    }

    /// A lane mask is as wide as the wave.
    fn sized(&self, ty: Type) -> Type {
        if ty.class == Class::Mask { Type { bits: self.lanes, ..ty } } else { ty }
    }

    fn register(&self, code: u32, ty: Type) -> Result<Operand> {
        let ty = self.sized(ty);
        let is_scalar = matches!(code, 0..=107 | NULL..FIRST_INLINE);
        if code < FIRST_VGPR && (!is_scalar || (ty.bits == 64 && code % 2 == 1)) {
            not_run!("{} with the {}-bit operand {code}", self.name(), ty.bits);
        }
        Ok(Operand::register(code, ty))
    }

    /// What a source field names.
    fn source(&mut self, code: u32, ty: Type) -> Result<Operand> {
        let ty = self.sized(ty);
        let is_float = matches!(ty.class, Class::Float | Class::FloatBits);
        let (value, feature) = match code {
            FIRST_INLINE..=192 => (u64::from(code - FIRST_INLINE), Feature::Inline),
            193..=208 => ((192 - i64::from(code)).cast_unsigned(), Feature::Inline),
            FIRST_INLINE_FLOAT..=248 => {
                // A 16-bit integer operand gets a half of the 32-bit float.
                let format = Format(if is_float { ty.bits } else { ty.bits.max(32) });
                let value = INLINE_FLOATS[(code - FIRST_INLINE_FLOAT) as usize];
                (format.encode(value.into(), Rounding::NearestEven), Feature::InlineFloat)
            }
            LITERAL => match self.extra_word() {
                word if ty.bits == 64 && is_float => (u64::from(word) << 32, Feature::Literal),
                word if ty.class == Class::Signed => {
                    (sign_extend(word, 32).cast_unsigned(), Feature::Literal)
                }
                word => (word.into(), Feature::Literal),
            },
            SCC => return Ok(Operand::new(Place::Scc, ty)),
            _ => {
                self.note(code < FIRST_VGPR && ty.class != Class::Mask, Feature::Sgpr);
                return self.register(code, ty);
            }
        };
        self.note(true, feature);
        Ok(Operand::new(Place::Constant(value), ty))
    }

    /// A source that is the same in every encoding, because no field names it.
    fn implied(operation: &Operation, ty: Type) -> Option<Operand> {
        let place = match ty.origin {
            Origin::Field | Origin::Result | Origin::Immediate => return None,
            Origin::Condition => Place::Constant(operation.condition.into()),
            Origin::Scc => Place::Scc,
            Origin::Exec => Place::Register(EXEC),
            Origin::Lane => Place::Lane,
            Origin::Rounding => Place::Rounding,
        };
        Some(Operand::new(place, ty))
    }

    /// An instruction that only affects timing or caches.
    fn hint(&mut self, name: &'static str) -> Kind {
        self.forms.push(Form::hint(name));
        Kind::Nothing
    }
}

impl Alu {
    fn new(operation: &'static Operation, sources: Vec<Operand>, result: Option<Operand>) -> Self {
        Self { operation, sources, result, flag: None, clamp: false, scale: None }
    }
}
