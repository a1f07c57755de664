//! Integer formulas in prefix notation, such as `sub (add x y) y`. Parentheses are for the reader.
//!
//! All numbers have one width and wrap. `x` and `y` are values, `k` is any constant, and `s` is a
//! constant from 1 to `top`. `width` is the number of bits, `top` one less, and `min` and `max` are
//! the ends of the signed range.

use spirv::GlslStd450Op as Glsl;

use crate::kinds::prelude::*;
use crate::kinds::rewrite::{int_shape, unsigned_type};

#[derive(Clone, Copy)]
enum Code {
    Number(Op),
    Truth(Op),
    Extended(Glsl),
    /// The second member of the instruction's result.
    Overflow(Op),
}

/// Name, number of operands, and instruction.
type Operator = (&'static str, usize, Code);

const OPERATORS: &[Operator] = {
    use Code::*;
    &[
        ("add", 2, Number(Op::IAdd)),
        ("sub", 2, Number(Op::ISub)),
        ("mul", 2, Number(Op::IMul)),
        ("neg", 1, Number(Op::SNegate)),
        ("udiv", 2, Number(Op::UDiv)),
        ("sdiv", 2, Number(Op::SDiv)),
        ("umod", 2, Number(Op::UMod)),
        ("and", 2, Number(Op::BitwiseAnd)),
        ("or", 2, Number(Op::BitwiseOr)),
        ("xor", 2, Number(Op::BitwiseXor)),
        ("not", 1, Number(Op::Not)),
        ("shl", 2, Number(Op::ShiftLeftLogical)),
        ("shr", 2, Number(Op::ShiftRightLogical)),
        ("sar", 2, Number(Op::ShiftRightArithmetic)),
        ("if", 3, Number(Op::Select)),
        ("umin", 2, Extended(Glsl::UMin)),
        ("umax", 2, Extended(Glsl::UMax)),
        ("smin", 2, Extended(Glsl::SMin)),
        ("smax", 2, Extended(Glsl::SMax)),
        ("uclamp", 3, Extended(Glsl::UClamp)),
        ("sclamp", 3, Extended(Glsl::SClamp)),
        ("abs", 1, Extended(Glsl::SAbs)),
        ("sign", 1, Extended(Glsl::SSign)),
        ("carry", 2, Overflow(Op::IAddCarry)),
        ("borrow", 2, Overflow(Op::ISubBorrow)),
        ("umulhi", 2, Overflow(Op::UMulExtended)),
        ("smulhi", 2, Overflow(Op::SMulExtended)),
        ("eq", 2, Truth(Op::IEqual)),
        ("ne", 2, Truth(Op::INotEqual)),
        ("ult", 2, Truth(Op::ULessThan)),
        ("ule", 2, Truth(Op::ULessThanEqual)),
        ("ugt", 2, Truth(Op::UGreaterThan)),
        ("uge", 2, Truth(Op::UGreaterThanEqual)),
        ("slt", 2, Truth(Op::SLessThan)),
        ("sle", 2, Truth(Op::SLessThanEqual)),
        ("sgt", 2, Truth(Op::SGreaterThan)),
        ("sge", 2, Truth(Op::SGreaterThanEqual)),
        ("both", 2, Truth(Op::LogicalAnd)),
        ("either", 2, Truth(Op::LogicalOr)),
        ("differ", 2, Truth(Op::LogicalNotEqual)),
    ]
};

/// Those that Vulkan has for 32 bits only. The bit fields also need scalar offsets.
const WORD_OPERATORS: &[Operator] = &[
    ("reverse", 1, Code::Number(Op::BitReverse)),
    ("count", 1, Code::Number(Op::BitCount)),
    ("ufield", 3, Code::Number(Op::BitFieldUExtract)),
    ("sfield", 3, Code::Number(Op::BitFieldSExtract)),
    ("insert", 4, Code::Number(Op::BitFieldInsert)),
    ("lsb", 1, Code::Extended(Glsl::FindILsb)),
    ("umsb", 1, Code::Extended(Glsl::FindUMsb)),
    ("smsb", 1, Code::Extended(Glsl::FindSMsb)),
];

pub(super) fn words(formula: &str) -> impl Iterator<Item = &str> {
    formula.split([' ', '(', ')']).filter(|word| !word.is_empty())
}

pub(super) fn mentions(formula: &str, name: &str) -> bool {
    words(formula).any(|word| word == name)
}

fn operator(name: &str) -> Option<&'static Operator> {
    OPERATORS.iter().chain(WORD_OPERATORS).find(|operator| operator.0 == name)
}

/// The opcode that a name stands for, unless that is an extended instruction.
pub(super) fn opcode(name: &str) -> Option<Op> {
    match operator(name)?.2 {
        Code::Number(op) | Code::Truth(op) => Some(op),
        Code::Extended(_) | Code::Overflow(_) => None,
    }
}

/// What a formula calls an instruction.
pub(super) fn name_of(view: &View, inst: &Inst) -> Option<&'static str> {
    let is_it = |operator: &&Operator| match operator.2 {
        Code::Number(op) | Code::Truth(op) => op == inst.op,
        Code::Extended(op) => view.glsl_op(inst) == Some(op),
        Code::Overflow(_) => false,
    };
    Some(OPERATORS.iter().chain(WORD_OPERATORS).find(is_it)?.0)
}

/// The constants of a formula, as a log spells them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Constants {
    pub k: u64,
    pub s: u32,
    /// Whether they are hidden from the compiler.
    pub opaque: bool,
}

impl Constants {
    pub fn pick(pick: &mut Picker<'_>, width: u32) -> Self {
        // Compilers have patterns of their own for bytes, halves and the sign.
        let usual = pick.one_of(&[1, 8, 16, 24, width / 2, width - 1]).filter(|&s| s < width);
        let s = usual.filter(|_| pick.chance(60)).unwrap_or_else(|| pick.range(1..width));
        Self {
            k: pick.scalar_bits(TypeKind::Int { width, signed: false }),
            s,
            opaque: pick.chance(25),
        }
    }

    pub fn simpler(self) -> Option<Self> {
        self.opaque.then_some(Self { opaque: false, ..self })
    }
}

/// A formula that can be computed on integers of one type.
#[derive(Clone, Debug)]
pub(super) struct Formula {
    text: String,
    width: u32,
    lanes: u32,
    constants: Constants,
}

impl Formula {
    pub fn new(view: &View, text: &str, ty: Id, constants: Constants) -> Option<Self> {
        let (width, lanes) = int_shape(view, ty).filter(|_| view.is_plain(ty))?;
        let needs_word = WORD_OPERATORS.iter().any(|operator| mentions(text, operator.0));
        let fits = constants.s < width && (!needs_word || (width, lanes) == (32, 1));
        fits.then(|| Self { text: text.to_owned(), width, lanes, constants })
    }

    /// Computes it from `x` and `y`, as an unsigned number or a truth.
    pub fn emit(&self, edit: &mut Edit<'_>, at: InstRef, values: &[Id]) -> Id {
        let ty = unsigned_type(edit, self.width, self.lanes);
        let Constants { k, s, opaque } = self.constants;
        let mut names: Vec<(&str, Id)> =
            ["x", "y"].into_iter().zip(values.iter().map(|&id| edit.cast(at, id, ty))).collect();
        for (name, bits) in [("k", k), ("s", s.into())] {
            if mentions(&self.text, name) {
                names.push((name, edit.splat(at, ty, bits, opaque)));
            }
        }
        Emitter { edit, at, ty, width: self.width, names }.term(&mut words(&self.text))
    }
}

/// The bits of a word that stands for a fixed number.
pub(super) fn literal(word: &str, width: u32) -> Option<u64> {
    match word {
        "width" => Some(width.into()),
        "top" => Some((width - 1).into()),
        "min" => Some(1 << (width - 1)),
        "max" => Some((1 << (width - 1)) - 1),
        _ => word.parse().ok().map(i64::cast_unsigned),
    }
}

struct Emitter<'a, 'm> {
    edit: &'a mut Edit<'m>,
    at: InstRef,
    ty: Id,
    width: u32,
    names: Vec<(&'static str, Id)>,
}

impl Emitter<'_, '_> {
    fn term<'t>(&mut self, words: &mut impl Iterator<Item = &'t str>) -> Id {
        let (word, at, ty) = (words.next().expect("a formula is complete"), self.at, self.ty);
        if let Some(&(_, id)) = self.names.iter().find(|named| named.0 == word) {
            return id;
        }
        if let Some(bits) = literal(word, self.width) {
            return self.edit.constant_of(ty, &[bits]);
        }
        let &(_, arity, code) = operator(word).expect("a formula has only known words");
        let operands: Vec<Id> = (0..arity).map(|_| self.term(words)).collect();
        let edit = &mut *self.edit;
        match code {
            Code::Number(op) => edit.value(at, op, ty, operands),
            Code::Truth(op) => {
                let truth = Type::Bool.times(edit.lanes(ty).1);
                let truth = edit.type_id(&truth);
                edit.value(at, op, truth, operands)
            }
            Code::Extended(op) => {
                let inst = edit.glsl(op, ty, operands);
                edit.insert_value(at, inst)
            }
            Code::Overflow(op) => {
                let pair_type = edit.declare(Inst::new(Op::TypeStruct, [ty, ty]));
                let pair = edit.value(at, op, pair_type, operands);
                edit.extract(at, pair, &[1])
            }
        }
    }
}
