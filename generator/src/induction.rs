//! Loops for a compiler's analysis of trip counts.
//!
//! The loop's variable has any width, and is stepped by any arithmetic with a constant. The loop ends
//! when the variable passes a limit, which a compiler can work out beforehand and so unroll it. A
//! second exit counts the iterations, so the loop ends even if the limit is never passed.

use spirv::GlslStd450Op::{SMax, SMin, UMax, UMin};
use spirv::{LoopControl, Op, StorageClass};
use spvfuzz_ir::{Code, Id, Inst, Type};

use crate::domain::{Domain, RelatedConstants};
use crate::leaf::Want;
use crate::ranges::Bounded;
use crate::ty::{BOOL, Ty, U32};
use crate::weights;
use crate::writer::{Value, Writer};

const MOST_ITERATIONS: u32 = 9;

const UPDATES: [Op; 9] = [
    Op::IAdd,
    Op::IAdd,
    Op::IAdd,
    Op::ISub,
    Op::IMul,
    Op::ShiftLeftLogical,
    Op::ShiftRightLogical,
    Op::ShiftRightArithmetic,
    Op::UDiv,
];

/// Each comparison, whether it is signed, and whether it holds for less, equal and greater.
const COMPARISONS: [(Op, bool, [bool; 3]); 10] = [
    (Op::IEqual, false, [false, true, false]),
    (Op::INotEqual, false, [true, false, true]),
    (Op::ULessThan, false, [true, false, false]),
    (Op::ULessThanEqual, false, [true, true, false]),
    (Op::UGreaterThan, false, [false, false, true]),
    (Op::UGreaterThanEqual, false, [false, true, true]),
    (Op::SLessThan, true, [true, false, false]),
    (Op::SLessThanEqual, true, [true, true, false]),
    (Op::SGreaterThan, true, [false, false, true]),
    (Op::SGreaterThanEqual, true, [false, true, true]),
];

impl Writer<'_> {
    pub fn induction_loop(&mut self) {
        let results = self.in_new_pattern(Self::write_induction_loop);
        self.keep_together(results);
    }

    fn write_induction_loop(&mut self) -> Vec<Value> {
        let ty = self.bounded_type();
        let first = self.rng.number(ty, Domain::Any, &RelatedConstants::default());
        let start = Bounded::of(self.splat(ty, first), ty, [first.into()]);
        let code = Code::Core(self.rng.one_of(&UPDATES));
        let update = self.draw_step(code, &start);
        let mut values = start.edges.clone();
        for _ in 0..self.rng.within(1..=MOST_ITERATIONS - 2) {
            values.push(update.moves(values[values.len() - 1]));
        }
        // The compiler knows the count of the second exit in some loops, and not in others.
        let most = match self.rng.flip() {
            true => self.edit.u32(MOST_ITERATIONS),
            false => {
                let counts = Domain::Ints((MOST_ITERATIONS - 2).into(), MOST_ITERATIONS.into());
                self.pattern(Want::new(U32, counts), 0).id
            }
        };

        let [merge, continuing, second_test, top, header] = [(); 5].map(|()| self.new_block());
        let before = self.scope.block;
        let [next, next_count, next_sum] = [(); 3].map(|()| self.edit.fresh_id());
        self.statement(Op::Branch, [header]);
        self.scope.block = header;
        let [zero, one] = [0, 1].map(|word| self.edit.u32(word));
        let variable = self.emit(Op::Phi, ty, [start.id, before, next, continuing]);
        let count = self.emit(Op::Phi, U32, [zero, before, next_count, continuing]);
        let sum = self.emit(Op::Phi, ty, [start.id, before, next_sum, continuing]);
        let hint = self.rng.one_of(&[LoopControl::NONE, LoopControl::NONE, LoopControl::UNROLL]);
        let declaration = Inst::new(Op::LoopMerge, [merge, continuing]);
        self.edit.insert(self.here(), declaration.with_literals([hint.bits()]));
        self.statement(Op::Branch, [top]);

        self.scope.block = top;
        let variable = Bounded { id: variable, ty, edges: values };
        let stepped = self.apply_step(&update, &variable);
        let mut tested = if self.rng.flip() { variable.clone() } else { stepped.clone() };
        if self.rng.chance(weights::STEP_BEFORE_TEST) {
            tested = self.step(&tested);
        }
        let (condition, holds_at_first) = self.limit_test(&tested);
        let [if_true, if_false] =
            if holds_at_first { [second_test, merge] } else { [merge, second_test] };
        self.statement(Op::BranchConditional, [condition, if_true, if_false]);

        self.scope.block = second_test;
        let goes_on = self.emit(Op::ULessThan, BOOL, [count, most]);
        self.statement(Op::BranchConditional, [goes_on, continuing, merge]);

        self.scope.block = continuing;
        self.define(next, Op::CopyObject, ty, &[stepped.id]);
        self.define(next_count, Op::IAdd, U32, &[count, one]);
        // A compiler may guess the count from the length of an array that the loop indexes.
        let term = if self.rng.chance(weights::INDEXES_TABLE) {
            self.table_entry(ty, count)
        } else {
            stepped.id
        };
        self.define(next_sum, Op::BitwiseXor, ty, &[sum, term]);
        self.statement(Op::Branch, [header]);

        self.scope.block = merge;
        let mut results = vec![Value::exact(count, U32, Domain::Any)];
        results.push(Value::exact(sum, ty, Domain::Any));
        results.extend((0..self.rng.below(4)).map(|_| self.user_of_bounded(&variable)));
        results
    }

    fn table_entry(&mut self, ty: Ty, index: Id) -> Id {
        let table = self.edit.type_id(&Type::Array(Box::new(ty.into()), MOST_ITERATIONS));
        let number = |_| self.rng.number(ty, Domain::Any, &RelatedConstants::default());
        let entries = Vec::from_iter((0..MOST_ITERATIONS).map(number));
        let entries = self.edit.constant_of(table, &entries);
        let variable = self.edit.add_local_variable(self.scope.function, table, Some(entries));
        let pointer = self.pointer(StorageClass::Function, ty, variable, &[index]);
        self.emit(Op::Load, ty, [pointer])
    }

    /// Compares the value with about its last edge, and says whether that holds for its first edge.
    fn limit_test(&mut self, value: &Bounded) -> (Id, bool) {
        let (ty, (op, is_signed, holds)) = (value.ty, self.rng.one_of(&COMPARISONS));
        let last = value.edges[value.edges.len() - 1] + self.rng.one_of(&[-1, 0, 0, 0, 1]);
        let mut limit = self.splat(ty, (last & ty.unsigned_max()) as u64);
        // A compiler may also take a count from a limit that is only bounded by a constant.
        if self.rng.chance(weights::BOUNDED_LIMIT) {
            let other = self.leaf(Want::usual(ty), true);
            self.pattern.values.push(other);
            self.pattern.related.ints.extend(&value.edges);
            let op = self.rng.one_of(&[SMin, SMax, UMin, UMax]);
            limit = self.emit_glsl(op, ty, &[other.id, limit]);
        }
        let sign = if is_signed { ty.signed_max() + 1 } else { 0 };
        let mut sides = [(value.id, value.edges[0]), (limit, last)]
            .map(|(id, number)| (id, (number ^ sign) & ty.unsigned_max()));
        if self.rng.chance(weights::LIMIT_FIRST) {
            sides.reverse();
        }
        let order = sides[0].1.cmp(&sides[1].1) as isize + 1;
        (self.emit(op, BOOL, [sides[0].0, sides[1].0]), holds[order as usize])
    }
}
