//! The vector ALU: VOP1, VOP2, VOPC, VOP3, VOP3P and VOPD.
//!
//! Each encoding is first read into the same [`Fields`], from which the operands are made.

use super::shuffle::{self, DPP8, DPP8_FETCH_INACTIVE, DPP16};
use super::{Decoder, is_inline};
use crate::forms::Feature;
use crate::instruction::{
    Alu, EXEC, FIRST_VGPR, Kind, Matrix, Operand, Pattern, Place, Shuffle, VCC,
};
use crate::operations::vector::{CMPX, DUAL, INDEX, MOV_B16, MOV_B32, VOP1, VOP2, VOP3P};
use crate::operations::{
    B16, B32, Class, F16, F32, FLAG, I8, I32, Operation, Origin, Rule, SAT_I32, Type, U8, U32,
};
use crate::{Result, bit, field, not_run};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Encoding {
    /// One word, with no modifiers. The top bit of a 16-bit VGPR's number chooses its half.
    #[default]
    Short,
    Vop3,
    Vop3p,
}

/// The masks have a bit for each source.
#[derive(Clone, Copy, Default)]
struct Fields {
    encoding: Encoding,
    code: u32,
    /// The number of a VGPR, or of an SGPR for the instructions that write one.
    result: u32,
    /// The scalar register that gets a carry or the outcome of a comparison.
    flag: u32,
    sources: [u32; 3],
    neg: u32,
    /// In a packed instruction, this negates the high halves.
    abs: u32,
    /// Its fourth bit is for the result.
    opsel: u32,
    opsel_hi: u32,
    clamp: bool,
    omod: u32,
    is_shuffled: bool,
}

fn operation(code: u32) -> Result<&'static Operation> {
    let Some(operation) = INDEX.get(code) else { not_run!("the vector opcode {code:#x}") };
    Ok(operation)
}

/// Moves a register between lanes.
pub fn shuffled_move(result: Operand, shuffle: Shuffle) -> Result<Kind> {
    let source = Operand::new(Place::Shuffled(shuffle.register), B32);
    let parts = vec![Alu::new(operation(MOV_B32)?, vec![source], Some(result))];
    Ok(Kind::Vector { parts, shuffle: Some(shuffle) })
}

impl Fields {
    fn short(code: u32, result: u32, first: u32, second_vgpr: u32) -> Self {
        let sources = [first, FIRST_VGPR + second_vgpr, VCC];
        Self { code, result, flag: VCC, sources, opsel_hi: 7, ..Self::default() }
    }

    /// The fields that VOP3 and VOP3P have in the same places.
    fn long(encoding: Encoding, code: u32, bits: u64) -> Self {
        Self {
            encoding,
            code,
            result: field(bits, 0, 8),
            flag: field(bits, 0, 8),
            sources: [32, 41, 50].map(|first| field(bits, first, 9)),
            neg: field(bits, 61, 3),
            abs: field(bits, 8, 3),
            opsel_hi: 7,
            clamp: bit(bits, 15),
            ..Self::default()
        }
    }
}

impl Decoder {
    pub(super) fn short_vector(&mut self) -> Result<Kind> {
        let word = self.words[0];
        let code = match word >> 25 {
            0x3f => VOP1 + field(word, 9, 8),
            0x3e => field(word, 17, 8),
            opcode => VOP2 + opcode,
        };
        self.vector(Fields::short(code, field(word, 17, 8), field(word, 0, 9), field(word, 9, 8)))
    }

    pub(super) fn long_vector(&mut self) -> Result<Kind> {
        let (bits, code) = (self.bits(), field(self.words[0], 16, 10));
        let fields =
            Fields { omod: field(bits, 59, 2), ..Fields::long(Encoding::Vop3, code, bits) };
        // An instruction with a carry has its scalar register in the place of two modifiers.
        let has_carry = code >= VOP2
            && INDEX.get(code).is_some_and(|row| matches!(row.rule, Rule::Carry | Rule::Flag));
        self.vector(match has_carry {
            true => Fields { flag: field(bits, 8, 7), abs: 0, ..fields },
            false => Fields { opsel: field(bits, 11, 4), ..fields },
        })
    }

    pub(super) fn packed_vector(&mut self) -> Result<Kind> {
        let bits = self.bits();
        let fields = Fields::long(Encoding::Vop3p, VOP3P + field(bits, 16, 7), bits);
        let opsel_hi = field(bits, 14, 1) << 2 | field(bits, 59, 2);
        self.vector(Fields { opsel: field(bits, 11, 3), opsel_hi, ..fields })
    }

    pub(super) fn dual(&mut self) -> Result<Kind> {
        if self.lanes != 32 {
            not_run!("a dual-issue instruction in wave64");
        }
        let bits = self.bits();
        // The two results are in registers of opposite parity.
        let first_result = field(bits, 56, 8);
        let second_result = field(bits, 49, 7) << 1 | !first_result & 1;
        let mut parts = Vec::new();
        for (opcode, result, at) in
            [(field(bits, 22, 4), first_result, 0), (field(bits, 17, 5), second_result, 32)]
        {
            let Some(&(_, name, code)) = DUAL.iter().find(|row| row.0 == opcode) else {
                not_run!("the dual-issue opcode {opcode:#x}")
            };
            self.begin(name);
            let fields = Fields::short(code, result, field(bits, at, 9), field(bits, at + 9, 8));
            parts.extend(self.parts(operation(code)?, &fields)?);
        }
        Ok(Kind::Vector { parts, shuffle: None })
    }

    fn vector(&mut self, mut fields: Fields) -> Result<Kind> {
        let Some(operation) = INDEX.get(fields.code) else { return self.special(&fields) };
        self.begin(operation.name);
        self.note(fields.encoding == Encoding::Vop3 && fields.code < 0x200, Feature::Vop3);
        let mut dpp = None;
        if let code @ (DPP8 | DPP8_FETCH_INACTIVE | DPP16) = fields.sources[0] {
            self.note(true, Feature::Dpp);
            let word = self.extra_word();
            dpp = Some(shuffle::dpp(code, word)?);
            (fields.sources[0], fields.is_shuffled) = (FIRST_VGPR + field(word, 0, 8), true);
            if code == DPP16 && fields.encoding == Encoding::Short {
                fields.neg = field(word, 22, 1) << 1 | field(word, 20, 1);
                fields.abs = field(word, 23, 1) << 1 | field(word, 21, 1);
            }
        }
        let parts = self.parts(operation, &fields)?;
        let shuffle = dpp.map(|(name, mut shuffle)| {
            self.begin(name);
            // The register's number may have lost the bit that chooses a half.
            if let Place::Shuffled(register) = parts[0].sources[0].place {
                shuffle.register = register;
            }
            shuffle
        });
        Ok(Kind::Vector { parts, shuffle })
    }

    fn parts(&mut self, operation: &'static Operation, fields: &Fields) -> Result<Vec<Alu>> {
        let ty = operation.result;
        let is_float = ty.class == Class::Float;
        if (fields.clamp && !is_float && !ty.saturates) || (fields.omod != 0 && !is_float) {
            not_run!("{} with an output modifier", operation.name);
        }
        self.note(fields.clamp, Feature::Clamp);
        self.note(fields.omod != 0, Feature::Omod);
        let whole = Operand::register(FIRST_VGPR + fields.result, ty);
        let mut parts = Vec::new();
        match operation.rule {
            Rule::Packed => {
                for high in [false, true] {
                    let sources =
                        self.sources(operation, whole.half(high), |this, index, ty| {
                            this.half_source(fields, index, ty, high)
                        })?;
                    parts.push(Alu::new(operation, sources, Some(whole.half(high))));
                }
            }
            Rule::Pair => {
                for index in 0..2 {
                    let source = self.plain_source(fields, index, operation.sources[0])?;
                    parts.push(Alu::new(operation, vec![source], Some(whole.half(index == 1))));
                }
            }
            Rule::Dot | Rule::IntegerDot => {
                let result = self.result(fields, ty)?;
                let sources = self.dot_sources(operation, fields, result)?;
                parts.push(Alu::new(operation, sources, Some(result)));
            }
            Rule::Mixed { high } => {
                let sources = self.sources(operation, whole, |this, index, _| {
                    let is_half = bit(fields.opsel_hi, index);
                    this.note(is_half, Feature::HalfSource);
                    this.plain_source(fields, index, if is_half { F16 } else { F32 })
                })?;
                parts.push(Alu::new(operation, sources, Some(whole.half(high))));
            }
            rule => {
                let is_comparison = ty.class == Class::Mask;
                let result = (!is_comparison).then(|| self.result(fields, ty)).transpose()?;
                let sources =
                    self.sources(operation, result.unwrap_or(whole), |this, index, ty| {
                        this.plain_source(fields, index, ty)
                    })?;
                let flag =
                    if is_comparison && fields.code & CMPX != 0 { EXEC } else { fields.flag };
                let flag = (rule != Rule::Plain).then(|| self.register(flag, FLAG)).transpose()?;
                parts.push(Alu { flag, ..Alu::new(operation, sources, result) });
            }
        }
        for part in &mut parts {
            part.clamp = fields.clamp;
            part.scale = [None, Some(2.0), Some(4.0), Some(0.5)][fields.omod as usize];
        }
        Ok(parts)
    }

    /// `from_field` makes the sources that are in fields, given each one's index and type.
    fn sources(
        &mut self,
        operation: &Operation,
        result: Operand,
        mut from_field: impl FnMut(&mut Self, u32, Type) -> Result<Operand>,
    ) -> Result<Vec<Operand>> {
        let (mut sources, mut fields_used) = (Vec::new(), 0);
        for &ty in operation.sources {
            sources.push(match (Self::implied(operation, ty), ty.origin) {
                (Some(implied), _) => implied,
                (_, Origin::Result) => Operand { ty, ..result },
                (_, Origin::Immediate) => {
                    Operand::new(Place::Constant(self.extra_word().into()), ty)
                }
                _ => {
                    fields_used += 1;
                    from_field(self, fields_used - 1, ty)?
                }
            });
        }
        Ok(sources)
    }

    fn result(&mut self, fields: &Fields, ty: Type) -> Result<Operand> {
        let (number, high) = match fields.encoding {
            Encoding::Short if ty.bits == 16 => (fields.result & 127, fields.result > 127),
            _ => (fields.result, bit(fields.opsel, 3)),
        };
        if high && ty.bits != 16 {
            not_run!("{} with op_sel on a wide result", self.name());
        }
        self.note(high, Feature::HighResult);
        Ok(Operand::register(FIRST_VGPR + number, ty).half(high))
    }

    fn plain_source(&mut self, fields: &Fields, index: u32, ty: Type) -> Result<Operand> {
        let (code, high) = match (fields.encoding, fields.sources[index as usize]) {
            (Encoding::Short, code @ FIRST_VGPR..) if ty.bits == 16 => (code & !128, bit(code, 7)),
            (_, code) => (code, bit(fields.opsel, index)),
        };
        self.note(high, if is_inline(code) { Feature::InlineHigh } else { Feature::HighSource });
        let source = self.source(code, ty)?.half(high);
        self.modified(fields, index, source, bit(fields.neg, index), bit(fields.abs, index))
    }

    /// The half of a source that goes into the low or the high half of a packed operation.
    fn half_source(
        &mut self,
        fields: &Fields,
        index: u32,
        ty: Type,
        high: bool,
    ) -> Result<Operand> {
        let code = fields.sources[index as usize];
        let source = self.source(code, ty)?;
        let (neg, abs) = (bit(fields.neg, index), bit(fields.abs, index));
        if fields.encoding != Encoding::Vop3p {
            // These encodings have no op_sel for halves, and repeat an inline constant.
            return self.modified(fields, index, source.half(high && !is_inline(code)), neg, abs);
        }
        let from_high = bit(if high { fields.opsel_hi } else { fields.opsel }, index);
        self.note(is_inline(code) && from_high, Feature::InlineHigh);
        self.note(!is_inline(code) && from_high != high, Feature::HighSource);
        self.modified(fields, index, source.half(from_high), if high { abs } else { neg }, false)
    }

    fn modified(
        &mut self,
        fields: &Fields,
        index: u32,
        mut source: Operand,
        neg: bool,
        abs: bool,
    ) -> Result<Operand> {
        let has_sign = matches!(source.ty.class, Class::Float | Class::FloatBits | Class::Bits);
        if ((neg || abs) && !has_sign) || (source.high && source.ty.bits != 16) {
            not_run!("{} with a modifier that its operand does not take", self.name());
        }
        self.note(neg, Feature::Neg);
        self.note(abs, Feature::Abs);
        if let (0, true, Place::Register(register)) = (index, fields.is_shuffled, source.place) {
            if source.ty.bits == 64 {
                not_run!("{} with DPP", self.name());
            }
            source.place = Place::Shuffled(register);
        }
        Ok(Operand { neg, abs, ..source })
    }

    fn dot_sources(
        &mut self,
        operation: &Operation,
        fields: &Fields,
        result: Operand,
    ) -> Result<Vec<Operand>> {
        let mut fields = *fields;
        let mut signs = None;
        if operation.rule == Rule::IntegerDot {
            if operation.sources.len() == 6 {
                signs = Some(Operand::new(Place::Constant((fields.neg & 3).into()), U8));
                fields.neg &= !3;
            }
            // AMD's manual says that these ignore op_sel for an inline constant.
            for index in (0..2).filter(|&index| is_inline(fields.sources[index as usize])) {
                let has_opsel = bit(fields.opsel, index) || !bit(fields.opsel_hi, index);
                // The halves of 0 and of -1 are equal, so they cannot show whether that is true.
                let has_equal_halves = matches!(fields.sources[index as usize], 128 | 193);
                self.note(has_opsel && !has_equal_halves, Feature::IgnoredOpsel);
                fields.opsel &= !(1 << index);
                fields.opsel_hi |= 1 << index;
            }
        }
        let mut sources = Vec::new();
        for (index, high) in [(0, false), (1, false), (0, true), (1, true)] {
            sources.push(self.half_source(&fields, index, operation.sources[0], high)?);
        }
        sources.push(match operation.sources[4] {
            ty if ty.origin == Origin::Result => Operand { ty, ..result },
            ty => self.plain_source(&fields, 2, ty)?,
        });
        sources.extend(signs);
        Ok(sources)
    }

    /// The instructions that are not a function of one lane's sources.
    fn special(&mut self, fields: &Fields) -> Result<Kind> {
        let name = match fields.code {
            0x180 => return Ok(self.hint("v_nop")),
            0x182 => "v_readfirstlane_b32",
            0x1e5 => "v_swap_b32",
            0x1e6 => "v_swap_b16",
            0x1e7 if self.lanes == 64 => "v_permlane64_b32",
            0x25b => "v_permlane16_b32",
            0x25c => "v_permlanex16_b32",
            0x360 => "v_readlane_b32",
            0x361 => "v_writelane_b32",
            0x440 => return self.matrix("v_wmma_f32_16x16x16_f16", fields, F16, F32),
            0x442 => return self.matrix("v_wmma_f16_16x16x16_f16", fields, F16, F16),
            0x444 => return self.matrix("v_wmma_i32_16x16x16_iu8", fields, U8, SAT_I32),
            code => not_run!("the vector opcode {code:#x}"),
        };
        self.begin(name);
        if fields.neg | fields.abs | fields.omod != 0 || fields.clamp {
            not_run!("{name} with a modifier");
        }
        let [first, second, third] = fields.sources;
        let vgpr = Operand::register(FIRST_VGPR + fields.result, U32);
        Ok(match fields.code {
            0x182 | 0x360 => Kind::ReadLane {
                result: self.register(fields.result, U32)?,
                source: self.plain_source(fields, 0, U32)?,
                lane: (fields.code == 0x360).then(|| self.source(second, U32)).transpose()?,
            },
            0x361 => Kind::WriteLane {
                result: vgpr,
                source: self.plain_source(fields, 0, U32)?,
                lane: self.source(second, U32)?,
            },
            _ if first < FIRST_VGPR => not_run!("{name} with a scalar source"),
            0x1e5 | 0x1e6 => {
                let (code, ty) = if fields.code == 0x1e5 { (MOV_B32, B32) } else { (MOV_B16, B16) };
                let (a, b) = (self.result(fields, ty)?, self.plain_source(fields, 0, ty)?);
                let copy = operation(code)?;
                let parts =
                    vec![Alu::new(copy, vec![a], Some(b)), Alu::new(copy, vec![b], Some(a))];
                Kind::Vector { parts, shuffle: None }
            }
            0x1e7 => {
                let shuffle = Shuffle::new(first, shuffle::fixed(|lane| Some(lane ^ 32)));
                shuffled_move(vgpr, Shuffle { reads_inactive: true, ..shuffle })?
            }
            code => {
                let selectors = [self.source(second, U32)?, self.source(third, U32)?];
                let shuffle =
                    Shuffle::new(first, Pattern::Rows { selectors, crosses: code == 0x25c });
                let (reads_inactive, zeroes_invalid) = (bit(fields.opsel, 0), bit(fields.opsel, 1));
                shuffled_move(vgpr, Shuffle { reads_inactive, zeroes_invalid, ..shuffle })?
            }
        })
    }

    fn matrix(
        &mut self,
        name: &'static str,
        fields: &Fields,
        factor: Type,
        sum: Type,
    ) -> Result<Kind> {
        self.begin(name);
        // For integers, `neg` says which factors are signed.
        let signs = if factor == U8 { fields.neg & 3 } else { 0 };
        let high = bit(fields.opsel, 2);
        let has_modifier = (fields.neg ^ signs) | fields.abs | fields.opsel & 3 != 0;
        let [first, second, third] = fields.sources;
        if has_modifier || (high && sum != F16) || first.min(second) < FIRST_VGPR {
            not_run!("{name} with a modifier or a scalar factor");
        }
        self.note(fields.clamp, Feature::Clamp);
        self.note(signs != 0, Feature::Neg);
        self.note(high, Feature::HighResult);
        let ty = |index| if bit(signs, index) { I8 } else { factor };
        let addend = self.source(third, if factor == U8 { I32 } else { sum })?;
        Ok(Kind::Matrix(Matrix {
            factors: [Operand::register(first, ty(0)), Operand::register(second, ty(1))],
            addend: addend.half(high && third >= FIRST_VGPR),
            result: Operand::register(FIRST_VGPR + fields.result, sum).half(high),
            clamp: fields.clamp,
        }))
    }
}
