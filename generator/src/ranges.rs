//! Patterns for a compiler's range analysis.
//!
//! A few steps give a value bounds, such as a mask, a shift, a product or a narrow type. Its users
//! then compare, clamp, divide or index it at those bounds, where a compiler that has them wrong
//! folds the user wrongly. The bounds that are tracked here only guide the choice of constants. Every
//! instruction is defined whatever they are.

use spirv::{GlslStd450Op as Glsl, Op};
use spvfuzz_ir::{Code, Id};

use crate::domain::{Domain, RelatedConstants};
use crate::leaf::Want;
use crate::ty::{BOOL, Kind, Ty};
use crate::writer::{Value, Writer};

const STEPS: [Code; 20] = [
    Code::Core(Op::BitwiseAnd),
    Code::Core(Op::BitwiseOr),
    Code::Core(Op::BitwiseXor),
    Code::Core(Op::ShiftLeftLogical),
    Code::Core(Op::ShiftRightLogical),
    Code::Core(Op::ShiftRightArithmetic),
    Code::Core(Op::IMul),
    Code::Core(Op::IAdd),
    Code::Core(Op::ISub),
    Code::Core(Op::UDiv),
    Code::Core(Op::SDiv),
    Code::Core(Op::UMod),
    Code::Core(Op::SNegate),
    Code::Core(Op::UConvert),
    Code::Core(Op::SConvert),
    Code::Glsl(Glsl::SAbs),
    Code::Glsl(Glsl::UMin),
    Code::Glsl(Glsl::UMax),
    Code::Glsl(Glsl::SMin),
    Code::Glsl(Glsl::SMax),
];

const COMPARISONS: [Op; 6] = [
    Op::IEqual,
    Op::INotEqual,
    Op::ULessThan,
    Op::UGreaterThanEqual,
    Op::SLessThan,
    Op::SGreaterThanEqual,
];

/// An unsigned integer, with numbers at which it is likely to be cut off.
#[derive(Clone)]
struct Bounded {
    id: Id,
    ty: Ty,
    edges: Vec<i128>,
}

impl Writer<'_> {
    pub fn range_pattern(&mut self) {
        let results = self.in_new_pattern(|it| {
            let trunk = it.bounded();
            let count = it.rng.within(4..=12);
            Vec::from_iter((0..count).map(|_| it.user_of_bounded(&trunk)))
        });
        self.keep_together(results);
    }

    fn bounded(&mut self) -> Bounded {
        let ty = self.rng.int_type(1).with_kind(Kind::Unsigned);
        let ty = if self.rng.chance(40) { self.rng.other_width(ty).unwrap_or(ty) } else { ty };
        let leaf = self.leaf(Want::usual(ty), true);
        self.pattern.values.push(leaf);
        let edges = vec![0, -1, ty.signed_min(), ty.signed_max()];
        let mut value = Bounded { id: leaf.id, ty, edges };
        for _ in 0..self.rng.within(1..=3) {
            value = self.step(&value);
        }
        value
    }

    fn user_of_bounded(&mut self, trunk: &Bounded) -> Value {
        let value = if self.rng.chance(50) { self.step(trunk) } else { trunk.clone() };
        let (id, ty) = match self.rng.below(10) {
            0..4 => {
                let (op, edge) = (self.rng.one_of(&COMPARISONS), self.near_edge(&value));
                let edge = self.splat(value.ty, (edge & value.ty.unsigned_max()) as u64);
                (self.emit(op, BOOL, [value.id, edge]), BOOL)
            }
            4 => {
                let last = self.splat(value.ty, 3);
                let index = self.emit_glsl(Glsl::UMin, value.ty, &[value.id, last]);
                let table = self.constant(Want::usual(value.ty.times(4))).id;
                (self.emit(Op::VectorExtractDynamic, value.ty, [table, index]), value.ty)
            }
            _ => {
                let Bounded { id, ty, .. } = self.step(&value);
                (id, ty)
            }
        };
        Value::exact(id, ty, Domain::Any)
    }

    fn near_edge(&mut self, value: &Bounded) -> i128 {
        let number = self.rng.one_of(&value.edges) + self.rng.one_of(&[-1, 0, 0, 1]);
        self.pattern.related.ints.push(number);
        number
    }

    /// One more instruction on the value, with a constant if it takes one.
    fn step(&mut self, value: &Bounded) -> Bounded {
        let code = self.rng.one_of(&STEPS);
        let code = if self.rng.swarm.avoids(code) { Code::Core(Op::IAdd) } else { code };
        let (from, mut ty) = (value.ty, value.ty);
        let domain = match code {
            Code::Core(Op::UConvert | Op::SConvert) => {
                let Some(other) = self.rng.other_width(ty) else { return value.clone() };
                ty = other;
                None
            }
            Code::Core(Op::SNegate) | Code::Glsl(Glsl::SAbs) => None,
            Code::Core(Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic) => {
                Some(Domain::Ints(1, i128::from(ty.width) - 1))
            }
            Code::Core(Op::UDiv | Op::SDiv | Op::UMod) => Some(Domain::Ints(2, ty.signed_max())),
            _ => Some(Domain::Any),
        };
        let related = RelatedConstants { ints: value.edges.clone(), reals: Vec::new() };
        let constant = domain.map(|domain| match code {
            Code::Glsl(_) => (self.near_edge(value) & ty.unsigned_max()) as u64,
            _ => (self.rng.favourite(code, ty, domain))
                .unwrap_or_else(|| self.rng.number(ty, domain, &related)),
        });
        let constant_id = constant.map(|bits| self.splat(ty, bits));
        let operands = Vec::from_iter([value.id].into_iter().chain(constant_id));
        let id = match code {
            Code::Core(op) => self.emit(op, ty, operands),
            Code::Glsl(op) => self.emit_glsl(op, ty, &operands),
        };
        let constant = signed(constant.unwrap_or(0).into(), ty);
        let moved =
            value.edges.iter().map(|&edge| signed(edge_after(code, from, edge, constant), ty));
        Bounded { id, ty, edges: moved.collect() }
    }
}

/// The number that these bits are in a signed integer of the type's width.
fn signed(bits: i128, ty: Ty) -> i128 {
    bits << (128 - ty.width) >> (128 - ty.width)
}

/// Roughly where an instruction moves an edge of its operand.
fn edge_after(code: Code, from: Ty, edge: i128, constant: i128) -> i128 {
    let unsigned = edge & from.unsigned_max();
    match code {
        Code::Core(Op::BitwiseAnd) => edge & constant,
        Code::Core(Op::BitwiseOr) => edge | constant,
        Code::Core(Op::BitwiseXor) => edge ^ constant,
        Code::Core(Op::ShiftLeftLogical) => edge << constant,
        Code::Core(Op::ShiftRightLogical) => unsigned >> constant,
        Code::Core(Op::ShiftRightArithmetic) => edge >> constant,
        Code::Core(Op::IMul) => edge * constant,
        Code::Core(Op::IAdd) => edge + constant,
        Code::Core(Op::ISub) => edge - constant,
        Code::Core(Op::UDiv) => unsigned / constant,
        Code::Core(Op::SDiv) => edge / constant,
        Code::Core(Op::UMod) => unsigned.min(constant - 1),
        Code::Core(Op::SNegate) => -edge,
        Code::Core(Op::UConvert) => unsigned,
        Code::Glsl(Glsl::SAbs) => edge.abs(),
        Code::Glsl(Glsl::UMin) => unsigned.min(constant & from.unsigned_max()),
        Code::Glsl(Glsl::UMax) => unsigned.max(constant & from.unsigned_max()),
        Code::Glsl(Glsl::SMin) => edge.min(constant),
        Code::Glsl(Glsl::SMax) => edge.max(constant),
        _ => edge,
    }
}
