//! Splits an instruction's words into ids and literals, by rspirv's grammar tables.

use std::sync::LazyLock;

use rspirv::dr;
use rspirv::grammar::{
    INSTRUCTION_TABLE, Instruction, LogicalOperand, OperandKind as Kind, OperandQuantifier,
};
use spirv::Op;

use crate::{Id, Inst, Operand};

/// rspirv looks an opcode up by a linear scan, so index its table once.
static BY_OPCODE: LazyLock<Vec<Option<&'static Instruction<'static>>>> = LazyLock::new(|| {
    let mut table = Vec::new();
    for entry in INSTRUCTION_TABLE.iter() {
        let opcode = entry.opcode as usize;
        table.resize(table.len().max(opcode + 1), None);
        table[opcode].get_or_insert(entry);
    }
    table
});

fn lookup(opcode: u32) -> Option<&'static Instruction<'static>> {
    *BY_OPCODE.get(opcode as usize)?
}

pub(crate) fn has_result(op: Op) -> bool {
    lookup(op as u32).is_some_and(|entry| entry.operands.iter().any(|o| o.kind == Kind::IdResult))
}

/// What decoding needs to know of the instructions read before.
pub(crate) trait Context {
    /// How many words a literal of the same type as `value` takes.
    fn literal_words(&self, value: Id) -> usize;
    /// Whether every operand of this extended instruction set is an id.
    fn set_takes_only_ids(&self, set: Id) -> bool;
}

/// Decodes the words that follow an instruction's first.
pub(crate) fn decode(opcode: u16, words: &[u32], context: &impl Context) -> Result<Inst, String> {
    let mut decoder = Decoder { words, inst: Inst::bare(Op::Nop), lost: false };
    match lookup(opcode.into()) {
        Some(entry) => {
            decoder.inst.op = entry.opcode;
            decoder
                .operands(entry.operands, context)
                .map_err(|cause| format!("Op{} {cause}", entry.opname))?;
        }
        None => decoder.inst.unknown_opcode = Some(opcode),
    }
    decoder.rest_as(Operand::Opaque);
    Ok(decoder.inst)
}

type Decoded<T = ()> = Result<T, &'static str>;

struct Decoder<'a> {
    words: &'a [u32],
    inst: Inst,
    /// Set at an enumerant newer than the grammar: nothing after it can be told apart.
    lost: bool,
}

impl Decoder<'_> {
    fn next(&mut self) -> Decoded<u32> {
        let (&word, rest) = self.words.split_first().ok_or("has too few operands")?;
        self.words = rest;
        Ok(word)
    }

    fn id(&mut self) -> Decoded {
        let id = Id(self.next()?);
        self.inst.operands.push(id.into());
        Ok(())
    }

    fn literal(&mut self) -> Decoded<u32> {
        let word = self.next()?;
        self.inst.operands.push(Operand::Literal(word));
        Ok(word)
    }

    fn rest_as(&mut self, operand: fn(u32) -> Operand) {
        self.inst.operands.extend(std::mem::take(&mut self.words).iter().copied().map(operand));
    }

    fn operands(&mut self, shapes: &[LogicalOperand], context: &impl Context) -> Decoded {
        for shape in shapes {
            let (least, most) = match shape.quantifier {
                OperandQuantifier::One => (1, 1),
                OperandQuantifier::ZeroOrOne => (0, 1),
                OperandQuantifier::ZeroOrMore => (0, usize::MAX),
            };
            let mut taken = 0;
            while !self.lost && taken < most && (taken < least || !self.words.is_empty()) {
                self.operand(shape.kind, context)?;
                taken += 1;
            }
        }
        Ok(())
    }

    fn operand(&mut self, kind: Kind, context: &impl Context) -> Decoded {
        match kind {
            Kind::IdResultType => self.inst.ty = Some(Id(self.next()?)),
            Kind::IdResult => self.inst.result = Some(Id(self.next()?)),
            Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => self.id()?,
            Kind::LiteralString => self.string()?,
            Kind::LiteralContextDependentNumber => {
                self.literal()?;
                self.rest_as(Operand::Literal);
            }
            Kind::LiteralExtInstInteger => {
                self.literal()?;
                self.lost = !self.inst.id(0).is_some_and(|set| context.set_takes_only_ids(set));
            }
            Kind::LiteralSpecConstantOpInteger => self.spec_constant_op(context)?,
            Kind::PairLiteralIntegerIdRef => {
                for _ in 0..self.inst.id(0).map_or(1, |selector| context.literal_words(selector)) {
                    self.literal()?;
                }
                self.id()?;
            }
            Kind::PairIdRefLiteralInteger => {
                self.id()?;
                self.literal()?;
            }
            Kind::PairIdRefIdRef => {
                self.id()?;
                self.id()?;
            }
            _ => {
                let word = self.literal()?;
                self.parameters(kind, word, context)?;
            }
        }
        Ok(())
    }

    fn string(&mut self) -> Decoded {
        loop {
            let word = self.literal().map_err(|_| "has a string that does not end")?;
            if word.to_le_bytes().contains(&0) {
                return Ok(());
            }
        }
    }

    fn spec_constant_op(&mut self, context: &impl Context) -> Decoded {
        match lookup(self.literal()?) {
            Some(inner) if inner.opcode != Op::SpecConstantOp && inner.operands.len() >= 2 => {
                self.operands(&inner.operands[2..], context)
            }
            _ => {
                self.lost = true;
                Ok(())
            }
        }
    }

    /// Decodes the operands that an enumerant brings with it.
    fn parameters(&mut self, kind: Kind, word: u32, context: &impl Context) -> Decoded {
        use dr::Operand as Dr;
        let mask: fn(u32) -> Option<Dr> = match kind {
            Kind::Decoration => {
                let decoration = spirv::Decoration::from_u32(word).map(Dr::Decoration);
                return self.parameters_of(decoration, context);
            }
            Kind::ExecutionMode => {
                let mode = spirv::ExecutionMode::from_u32(word).map(Dr::ExecutionMode);
                return self.parameters_of(mode, context);
            }
            Kind::ImageOperands => |bit| spirv::ImageOperands::from_bits(bit).map(Dr::from),
            Kind::LoopControl => |bit| spirv::LoopControl::from_bits(bit).map(Dr::from),
            Kind::MemoryAccess => |bit| spirv::MemoryAccess::from_bits(bit).map(Dr::from),
            Kind::TensorOperands => |bit| spirv::TensorOperands::from_bits(bit).map(Dr::from),
            Kind::TensorAddressingOperands => {
                |bit| spirv::TensorAddressingOperands::from_bits(bit).map(Dr::from)
            }
            _ => return Ok(()),
        };
        // Parameters follow in the order of their bits, which rspirv does not keep for a whole mask.
        (0..32)
            .map(|shift| word & (1 << shift))
            .filter(|&bit| bit != 0)
            .try_for_each(|bit| self.parameters_of(mask(bit), context))
    }

    fn parameters_of(&mut self, enumerant: Option<dr::Operand>, context: &impl Context) -> Decoded {
        match enumerant {
            Some(enumerant) => self.operands(&enumerant.additional_operands(), context),
            None => {
                self.lost = true;
                Ok(())
            }
        }
    }
}
