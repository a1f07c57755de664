//! Memory instructions: SMEM, MUBUF, MTBUF, GLOBAL, SCRATCH and DS. Their cache controls are ignored.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::vector::shuffled_move;
use super::{Decoder, FIRST_INLINE, shuffle};
use crate::forms::Feature;
use crate::instruction::{
    Access, Action, FIRST_VGPR, Kind, M0, NULL, Operand, Pattern, Shuffle, Space,
};
use crate::operations::memory::{
    ATOMICS, Direction, LDS_ATOMICS, LDS_TRANSFERS, Part, Transfer, VECTOR_TRANSFERS,
};
use crate::operations::{I32, U16, U32, U64};
use crate::{Result, bit, field, not_run, sign_extend};

/// Joins the parts of a name. Each distinct name is allocated once and kept.
fn name(parts: &[&str]) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let (joined, mut names) =
        (parts.join("_"), NAMES.lock().unwrap_or_else(PoisonError::into_inner));
    let name = names.get(joined.as_str()).copied().unwrap_or_else(|| joined.leak());
    names.insert(name);
    name
}

fn transfer(&(.., direction, part): &Transfer, data: u32, result: u32) -> Action {
    let operand = |register| {
        Operand::register(register, if part == Part::Whole { U32 } else { U16 })
            .half(part == Part::High)
    };
    match direction {
        Direction::Store => Action::Store(operand(data)),
        _ => {
            Action::Load { result: operand(result), is_signed: direction == Direction::SignedLoad }
        }
    }
}

/// The size and action of an atomic, whose operands are in the registers that `data` gives by index.
fn atomic(code: u32, data: impl Fn(u32, u32) -> u32, result: Option<u32>) -> Option<(u32, Action)> {
    let operation = ATOMICS.iter().find(|row| row.code == code)?;
    let ty = operation.result;
    let indices = 0..operation.sources.len() as u32 - 1;
    let data = indices.map(|index| Operand::register(data(index, ty.bits / 32), ty)).collect();
    let result = result.map(|register| Operand::register(register, ty));
    Some((ty.bits / 8, Action::Atomic { operation, data, result }))
}

impl Decoder {
    fn vgpr(&self, first_bit: u32) -> u32 {
        FIRST_VGPR + field(self.bits(), first_bit, 8)
    }

    fn access(
        &mut self,
        space: Space,
        terms: Vec<Operand>,
        offset: i64,
        what: (u32, Action),
    ) -> Access {
        let (bytes, mut action) = what;
        // A narrow store reads only half of its register, and the other half may still be loading.
        if let (Action::Store(data), ..4) = (&mut action, bytes) {
            data.ty = U16;
        }
        self.note(offset != 0, Feature::Offset);
        for term in &terms {
            self.note(
                true,
                if term.is_scalar() { Feature::SgprAddress } else { Feature::VgprAddress },
            );
        }
        Access { space, terms, offset, adds_lane: false, bytes, action }
    }

    pub(super) fn scalar_load(&mut self) -> Result<Kind> {
        let bits = self.bits();
        let (opcode, base) = (field(bits, 18, 8), 2 * field(bits, 0, 6));
        let (prefix, space, mut terms) = match opcode {
            0x00..=0x04 => ("s_load", Space::Global, vec![self.register(base, U64)?]),
            0x08..=0x0c => ("s_buffer_load", Space::Buffer(base), Vec::new()),
            0x20 => return Ok(self.hint("s_gl1_inv")),
            0x21 => return Ok(self.hint("s_dcache_inv")),
            _ => not_run!("the scalar memory opcode {opcode:#x}"),
        };
        self.begin(name(&[prefix, ["b32", "b64", "b128", "b256", "b512"][opcode as usize % 8]]));
        if field(bits, 57, 7) != NULL {
            terms.push(self.register(field(bits, 57, 7), U32)?);
        }
        let load =
            Action::Load { result: self.register(field(bits, 6, 7), U32)?, is_signed: false };
        let offset = sign_extend(field(bits, 32, 21), 21);
        Ok(Kind::Memory(vec![self.access(space, terms, offset, (4 << (opcode % 8), load))]))
    }

    /// The size and action of a buffer, global or scratch instruction.
    fn vector_action(&mut self, prefix: &str, opcode: u32, result: u32) -> Result<(u32, Action)> {
        let (data, returns) = (self.vgpr(40), bit(self.bits(), 14));
        if let Some(row) = VECTOR_TRANSFERS.iter().find(|row| row.0 == opcode) {
            self.begin(name(&[prefix, row.1]));
            return Ok((row.2, transfer(row, data, result)));
        }
        match atomic(opcode, |index, words| data + index * words, returns.then_some(result)) {
            Some(what @ (_, Action::Atomic { operation, .. })) => {
                self.begin(name(&[prefix, operation.name]));
                self.note(returns, Feature::Returns);
                Ok(what)
            }
            _ => not_run!("the {prefix} opcode {opcode:#x}"),
        }
    }

    pub(super) fn buffer(&mut self) -> Result<Kind> {
        let bits = self.bits();
        let what = match field(bits, 18, 8) {
            0x00..0x10 => not_run!("a texel buffer access"),
            0x2b => return Ok(self.hint("buffer_gl0_inv")),
            0x2c => return Ok(self.hint("buffer_gl1_inv")),
            opcode => self.vector_action("buffer", opcode, self.vgpr(40))?,
        };
        self.buffer_access(what)
    }

    /// ACO loads a 64-bit atomic as one element of two unsigned words, which need no conversion.
    pub(super) fn typed_buffer(&mut self) -> Result<Kind> {
        const TWO_UNSIGNED_WORDS: u32 = 48;
        if (field(self.bits(), 15, 4), field(self.bits(), 19, 7)) != (1, TWO_UNSIGNED_WORDS) {
            not_run!("a typed buffer access");
        }
        self.begin("tbuffer_load_format_xy");
        let result = Operand::register(self.vgpr(40), U32);
        self.buffer_access((8, Action::Load { result, is_signed: false }))
    }

    fn buffer_access(&mut self, what: (u32, Action)) -> Result<Kind> {
        let bits = self.bits();
        if bit(bits, 53) || bit(bits, 55) {
            not_run!("{} with an index or a status result", self.name());
        }
        let mut terms =
            Vec::from_iter(bit(bits, 54).then(|| Operand::register(self.vgpr(32), U32)));
        if !matches!(field(bits, 56, 8), NULL | FIRST_INLINE) {
            terms.push(self.source(field(bits, 56, 8), U32)?);
        }
        let space = Space::Buffer(4 * field(bits, 48, 5));
        Ok(Kind::Memory(vec![self.access(space, terms, field(bits, 0, 12).into(), what)]))
    }

    pub(super) fn global_or_scratch(&mut self) -> Result<Kind> {
        let bits = self.bits();
        let base = Some(field(bits, 48, 7)).filter(|&base| base != NULL && base != 0x7f);
        let (prefix, space, base_type, vgpr_type) = match field(bits, 16, 2) {
            1 => ("scratch", Space::Scratch, I32, bit(bits, 55).then_some(I32)),
            2 => ("global", Space::Global, U64, Some(if base.is_some() { U32 } else { U64 })),
            _ => not_run!("a flat access"),
        };
        let what = self.vector_action(prefix, field(bits, 18, 7), self.vgpr(56))?;
        let mut terms = Vec::from_iter(vgpr_type.map(|ty| Operand::register(self.vgpr(32), ty)));
        terms.extend(base.map(|base| self.register(base, base_type)).transpose()?);
        let offset = sign_extend(field(bits, 0, 13), 13);
        Ok(Kind::Memory(vec![self.access(space, terms, offset, what)]))
    }

    pub(super) fn lds(&mut self) -> Result<Kind> {
        let bits = self.bits();
        if bit(bits, 17) {
            not_run!("a GDS access");
        }
        let (opcode, offset, result) = (field(bits, 18, 8), field(bits, 0, 16), self.vgpr(56));
        let (address, data) =
            (Operand::register(self.vgpr(32), U32), [self.vgpr(40), self.vgpr(48)]);
        if let Some(row) = LDS_TRANSFERS.iter().find(|row| row.0 == opcode) {
            return Ok(Kind::Memory(self.lds_transfer(row, address, data, result)));
        }
        let shuffle = match opcode {
            0x35 => {
                let (name, pattern) = shuffle::swizzle(offset)?;
                self.begin("ds_swizzle_b32");
                self.begin(name);
                Some(Shuffle::new(self.vgpr(32), pattern))
            }
            0xb3 => {
                self.begin("ds_bpermute_b32");
                self.note(offset != 0, Feature::Offset);
                Some(Shuffle::new(data[0], Pattern::Indexed { address, offset }))
            }
            _ => None,
        };
        if let Some(shuffle) = shuffle {
            return shuffled_move(Operand::register(result, U32), shuffle);
        }
        let row = LDS_ATOMICS.iter().find(|row| row.0 == Some(opcode) || row.1 == opcode);
        let found = row.and_then(|&(_, returning, own_name, code)| {
            let result = (opcode == returning).then_some(result);
            let own_name = own_name.replace('_', if result.is_some() { "_rtn_" } else { "_" });
            Some((own_name, atomic(code, |index, _| data[index as usize], result)?))
        });
        let Some((own_name, what)) = found else { not_run!("the LDS opcode {opcode:#x}") };
        self.begin(name(&["ds", &own_name]));
        Ok(Kind::Memory(vec![self.access(Space::Lds, vec![address], offset.into(), what)]))
    }

    fn lds_transfer(
        &mut self,
        row: &Transfer,
        address: Operand,
        data: [u32; 2],
        result: u32,
    ) -> Vec<Access> {
        let &(_, own_name, bytes, ..) = row;
        self.begin(name(&["ds", own_name]));
        let word = self.words[0];
        let offsets = if own_name.contains("2addr") {
            let stride = if own_name.contains("stride64") { 64 * bytes } else { bytes };
            vec![field(word, 0, 8) * stride, field(word, 8, 8) * stride]
        } else {
            vec![field(word, 0, 16)]
        };
        let adds_lane = own_name.contains("addtid");
        let address = if adds_lane { Operand::register(M0, U16) } else { address };
        let access = |(index, offset): (u32, u32)| {
            let action = transfer(row, data[index as usize], result + index * bytes / 4);
            Access {
                adds_lane,
                ..self.access(Space::Lds, vec![address], offset.into(), (bytes, action))
            }
        };
        (0..).zip(offsets).map(access).collect()
    }
}
