//! Patterns for a compiler's range analysis.
//!
//! A few steps give a value bounds, such as a mask, a shift, a product or a narrow type. Its users
//! then compare, clamp, divide or index it at those bounds, where a compiler that has them wrong
//! folds the user wrongly. The bounds that are tracked here only guide the choice of constants. Every
//! instruction is defined whatever they are.

use spirv::{Capability, GlslStd450Op as Glsl, Op, Scope};
use spvfuzz_ir::{Code, Id};

use crate::domain::{Domain, RelatedConstants};
use crate::leaf::Want;
use crate::ty::{BOOL, Kind, Ty, U32};
use crate::weights;
use crate::writer::{Value, Writer};

const STEPS: [Code; 26] = [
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
    Code::Core(Op::Not),
    Code::Core(Op::BitCount),
    Code::Core(Op::BitFieldUExtract),
    Code::Core(Op::BitFieldSExtract),
    Code::Glsl(Glsl::FindUMsb),
    Code::Glsl(Glsl::FindILsb),
    Code::Glsl(Glsl::SAbs),
    Code::Glsl(Glsl::UMin),
    Code::Glsl(Glsl::UMax),
    Code::Glsl(Glsl::SMin),
    Code::Glsl(Glsl::SMax),
];

/// What the index of a shuffle is made with. Compilers match it against their lanes' fixed patterns.
const LANE_STEPS: [Op; 6] =
    [Op::BitwiseXor, Op::BitwiseXor, Op::BitwiseAnd, Op::BitwiseOr, Op::IAdd, Op::ISub];

/// Joins would otherwise double the edges each time.
const MOST_EDGES: usize = 6;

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
pub struct Bounded {
    pub id: Id,
    pub ty: Ty,
    pub edges: Vec<i128>,
}

impl Bounded {
    pub fn of(id: Id, ty: Ty, edges: impl IntoIterator<Item = i128>) -> Self {
        Self { id, ty, edges: edges.into_iter().map(|edge| signed(edge, ty)).collect() }
    }
}

/// An instruction that is yet to be applied to a value.
pub struct Step {
    code: Code,
    from: Ty,
    to: Ty,
    /// Its second operand, if it takes one. A bit field starts there, and ends at the next byte.
    constant: Option<u64>,
}

impl Step {
    pub fn moves(&self, edge: i128) -> i128 {
        let constant = signed(self.constant.unwrap_or(0).into(), self.to);
        signed(edge_after(self.code, self.from, edge, constant), self.to)
    }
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

    /// A shuffle whose index follows from the invocation's id. Whole subgroups have to be here.
    pub fn shuffle_pattern(&mut self) {
        let Some(Bounded { id: mut index, .. }) = self.local_id.clone() else { return };
        self.require(Capability::GroupNonUniformShuffle);
        let (own, lanes) = (index, self.rng.swarm.subgroup_sizes.0);
        for _ in 0..self.rng.within(1..=3) {
            let power = 1 << self.rng.within(0..=lanes.ilog2());
            let any = self.rng.below(lanes);
            let (op, word) =
                (self.rng.one_of(&LANE_STEPS), self.rng.one_of(&[power, power - 1, !power, any]));
            index = self.with_word(op, index, word);
        }
        // Half of the shuffles stay within a cluster of lanes.
        let cluster = if self.rng.flip() { lanes } else { lanes >> self.rng.below(5) }.max(1);
        let within = self.with_word(Op::BitwiseAnd, index, cluster - 1);
        let first = self.with_word(Op::BitwiseAnd, own, lanes - cluster);
        let index = self.emit(Op::BitwiseOr, U32, [first, within]);
        let ty = if self.rng.swarm.version.1 >= 5 { self.bounded_type() } else { U32 };
        let (value, scope) =
            (self.pattern(Want::usual(ty), 1).id, self.edit.u32(Scope::Subgroup as u32));
        let mut id = self.emit(Op::GroupNonUniformShuffle, ty, [scope, value, index]);
        // A GPU can merge the shuffle into the instruction that uses it.
        if self.rng.flip() {
            let op = self.rng.one_of(&[Op::IAdd, Op::ISub, Op::IMul, Op::BitwiseAnd]);
            let operands = self.rng.one_of(&[[id, value], [value, id], [id, id]]);
            id = self.emit(op, ty, operands);
        }
        self.output(Value { is_exact: false, ..Value::exact(id, ty, Domain::Any) });
    }

    pub fn bounded_type(&mut self) -> Ty {
        let ty = self.rng.int_type(1).with_kind(Kind::Unsigned);
        if self.rng.chance(weights::RANGE_OF_OTHER_WIDTH) {
            self.rng.other_width(ty).unwrap_or(ty)
        } else {
            ty
        }
    }

    fn bounded(&mut self) -> Bounded {
        let id = self.local_id.clone().filter(|_| self.scope.returns.is_none());
        let mut value =
            id.filter(|_| self.rng.chance(weights::RANGE_FROM_ID)).unwrap_or_else(|| {
                let ty = self.bounded_type();
                self.unbounded(ty)
            });
        for _ in 0..self.rng.within(1..=3) {
            value = if self.rng.chance(weights::RANGE_JOIN) {
                self.join(&value)
            } else {
                self.step(&value)
            };
        }
        value
    }

    fn unbounded(&mut self, ty: Ty) -> Bounded {
        let leaf = self.leaf(Want::usual(ty), true);
        self.pattern.values.push(leaf);
        Bounded::of(leaf.id, ty, [0, -1, ty.signed_min(), ty.signed_max()])
    }

    /// An instruction on the value and on another that has bounds of its own.
    fn join(&mut self, value: &Bounded) -> Bounded {
        let (ty, code) = (value.ty, self.rng.one_of(&STEPS));
        let code = if needs_word(code) { Code::Core(Op::SNegate) } else { code };
        let [first, second] = [(); 2].map(|()| self.draw_step(code, value));
        let (Some(one), Some(other), Code::Core(op)) =
            (first.constant, second.constant, first.code)
        else {
            let step = self.draw_step(Code::Core(Op::BitwiseAnd), value);
            let unbounded = self.unbounded(ty);
            let other = self.apply_step(&step, &unbounded);
            let condition = self.leaf(Want::usual(BOOL), true).id;
            let id = self.emit(Op::Select, ty, [condition, value.id, other.id]);
            return self.with_some_edges(id, ty, [&value.edges[..], &other.edges].concat());
        };
        let [one, other] = [one, other].map(|bits| self.splat(ty, bits));
        let is_any = matches!(op, Op::IAdd | Op::ISub | Op::IMul | Op::BitwiseOr | Op::BitwiseXor);
        let operand = if is_any && self.rng.flip() {
            let unbounded = self.unbounded(ty).id;
            self.emit_glsl(Glsl::UMin, ty, &[unbounded, one])
        } else {
            let condition = self.leaf(Want::usual(BOOL), true).id;
            self.emit(Op::Select, ty, [condition, one, other])
        };
        let id = self.emit(op, ty, [value.id, operand]);
        let edges = value.edges.iter().flat_map(|&edge| [first.moves(edge), second.moves(edge)]);
        self.with_some_edges(id, ty, edges.collect())
    }

    fn with_some_edges(&mut self, id: Id, ty: Ty, edges: Vec<i128>) -> Bounded {
        Bounded::of(id, ty, (0..MOST_EDGES).map(|_| self.rng.one_of(&edges)))
    }

    pub fn user_of_bounded(&mut self, trunk: &Bounded) -> Value {
        let value = if self.rng.flip() { self.step(trunk) } else { trunk.clone() };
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
    pub fn step(&mut self, value: &Bounded) -> Bounded {
        let code = self.rng.one_of(&STEPS);
        let step = self.draw_step(code, value);
        self.apply_step(&step, value)
    }

    pub fn draw_step(&mut self, code: Code, value: &Bounded) -> Step {
        let (from, converts) = (value.ty, matches!(code, Code::Core(Op::UConvert | Op::SConvert)));
        let to = if converts { self.rng.other_width(from) } else { Some(from) };
        let (code, to) = match to {
            Some(to) if !self.rng.swarm.avoids(code) && (to.width == 32 || !needs_word(code)) => {
                (code, to)
            }
            _ => (Code::Core(Op::IAdd), from),
        };
        let domain = match code {
            Code::Core(Op::BitFieldUExtract | Op::BitFieldSExtract) => Some(Domain::Ints(0, 31)),
            _ if from != to || needs_word(code) => None,
            Code::Core(Op::SNegate | Op::Not) | Code::Glsl(Glsl::SAbs) => None,
            Code::Core(Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic) => {
                Some(Domain::Ints(1, i128::from(to.width) - 1))
            }
            Code::Core(Op::UDiv | Op::SDiv | Op::UMod) => Some(Domain::Ints(2, to.signed_max())),
            _ => Some(Domain::Any),
        };
        let related = RelatedConstants { ints: value.edges.clone(), reals: Vec::new() };
        let constant = domain.map(|domain| match code {
            Code::Glsl(_) => (self.near_edge(value) & to.unsigned_max()) as u64,
            _ => (self.rng.favourite(code, to, domain))
                .unwrap_or_else(|| self.rng.number(to, domain, &related)),
        });
        Step { code, from, to, constant }
    }

    pub fn apply_step(&mut self, step: &Step, value: &Bounded) -> Bounded {
        let constant = step.constant.map(|bits| self.splat(step.to, bits));
        let start = step.constant.filter(|_| needs_word(step.code));
        let count = start.map(|start| self.splat(step.to, field_bits(start.into()) as u64));
        let operands = Vec::from_iter([value.id].into_iter().chain(constant).chain(count));
        let id = match step.code {
            Code::Core(op) => self.emit(op, step.to, operands),
            Code::Glsl(op) => self.emit_glsl(op, step.to, &operands),
        };
        Bounded::of(id, step.to, value.edges.iter().map(|&edge| step.moves(edge)))
    }
}

/// Whether Vulkan has the instruction only for 32 bits.
fn needs_word(code: Code) -> bool {
    matches!(
        code,
        Code::Core(Op::BitCount | Op::BitFieldUExtract | Op::BitFieldSExtract)
            | Code::Glsl(Glsl::FindUMsb | Glsl::FindILsb)
    )
}

fn field_bits(start: i128) -> i128 {
    8 - start % 8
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
        Code::Core(Op::Not) => !edge,
        Code::Core(Op::BitCount) => unsigned.count_ones().into(),
        Code::Core(Op::BitFieldUExtract) => edge >> constant & ((1 << field_bits(constant)) - 1),
        Code::Core(Op::BitFieldSExtract) => {
            signed(edge >> constant, Ty { width: field_bits(constant) as u32, ..from })
        }
        Code::Glsl(Glsl::FindUMsb) => unsigned.checked_ilog2().map_or(-1, i128::from),
        Code::Glsl(Glsl::FindILsb) if edge == 0 => -1,
        Code::Glsl(Glsl::FindILsb) => edge.trailing_zeros().into(),
        Code::Glsl(Glsl::SAbs) => edge.abs(),
        Code::Glsl(Glsl::UMin) => unsigned.min(constant & from.unsigned_max()),
        Code::Glsl(Glsl::UMax) => unsigned.max(constant & from.unsigned_max()),
        Code::Glsl(Glsl::SMin) => edge.min(constant),
        Code::Glsl(Glsl::SMax) => edge.max(constant),
        _ => edge,
    }
}
