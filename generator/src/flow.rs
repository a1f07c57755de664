//! Statements and control flow. Every loop counts, so every program ends.

use rand::seq::IndexedRandom;
use spirv::{Capability, FunctionControl, LoopControl, Op, SelectionControl};
use spvfuzz_ir::{Code, Id, Inst, Operand};

use crate::domain::{Domain, RelatedConstants};
use crate::leaf::Want;
use crate::swarm::Policy;
use crate::ty::{BOOL, I32, Ty, U32};
use crate::weights;
use crate::writer::{Scope, Source, Value, Writer};

const MOST_DEPTH: u32 = 5;
/// With these iterations, a statement runs at most 64 times for each call of its function.
const MOST_LOOPS: u32 = 3;
const MOST_ITERATIONS: i128 = 4;

/// The constructs around a place.
#[derive(Clone, Copy, Default)]
pub struct Nest {
    depth: u32,
    /// How many of those every invocation takes in the same way.
    uniform_depth: u32,
    /// Set within such a loop, whose later iterations would be apart if an invocation left it.
    is_closed: bool,
    loops: u32,
    innermost: Option<Loop>,
    /// The merge block of a switch within the innermost loop.
    switch_merge: Option<Id>,
}

#[derive(Clone, Copy)]
struct Loop {
    merge: Id,
    continuing: Id,
    counter: Id,
}

/// A finished function. Its first parameter is the invocation's row.
#[derive(Clone)]
pub struct Helper {
    function: Id,
    parameters: Vec<Ty>,
    returns: Ty,
    has_diverged: bool,
}

type Statement<'a> = fn(&mut Writer<'a>);

impl<'a> Writer<'a> {
    pub fn is_converged(&self) -> bool {
        let Nest { depth, uniform_depth, .. } = self.scope.nest;
        depth == uniform_depth && !self.scope.has_diverged && self.scope.returns.is_none()
    }

    pub fn statements(&mut self, count: u32) {
        for _ in 0..count {
            let Some(left) = self.statements_left.checked_sub(1) else { return };
            self.statements_left = left;
            self.any_statement();
        }
    }

    fn any_statement(&mut self) {
        let (policy, Nest { depth, loops, is_closed, .. }) =
            (self.rng.swarm.policy, self.scope.nest);
        let (flow, variables) = match policy {
            Policy::Algebra | Policy::Folding | Policy::FloatControls => (0, 0),
            Policy::Divergence => (6, 25),
            Policy::Pressure | Policy::Arrays => (3, 40),
            Policy::Layouts | Policy::Narrow | Policy::Cooperation | Policy::Interfaces => (1, 8),
            Policy::Images => (5, 5),
            Policy::Matrices => (4, 0),
        };
        let (nested, shares) =
            (if depth < MOST_DEPTH { flow } else { 0 }, u32::from(self.rng.swarm.cooperates));
        let fans = if flow == 0 { 60 } else { 3 * u32::from(flow == 1) };
        let has_matrices = policy == Policy::Matrices;
        let may_call = self.scope.returns.is_none() && loops < 2 && !has_matrices && !is_closed;
        // A stage before the rasterizer never returns early: its outputs and barriers are still to come.
        let may_jump = !is_closed && (self.scope.nest.innermost.is_some() || !self.is_in_front());
        let is_fragment = u32::from(self.rng.swarm.is_fragment);
        let may_shuffle = self.is_converged()
            && self.rng.swarm.has(Capability::GroupNonUniformShuffle)
            && !self.rng.swarm.avoids(Code::Core(Op::GroupNonUniformShuffle));
        let may_demote = self.rng.swarm.is_fragment
            && self.rng.swarm.has(Capability::DemoteToHelperInvocation)
            && !self.rng.swarm.avoids(Code::Core(Op::DemoteToHelperInvocation));
        let selects = fans / 6 + 10 * u32::from(policy == Policy::Narrow);
        let descriptors = match policy {
            _ if self.is_in_front() => 0,
            Policy::Layouts | Policy::Images => 20,
            Policy::Divergence | Policy::Cooperation => 4,
            _ => 0,
        };
        let kinds: [(u32, Statement<'a>); 21] = [
            (descriptors, Self::buffer_array_statement),
            (u32::from(may_demote) * if policy == Policy::Images { 8 } else { 2 }, Self::demote),
            (60 * u32::from(has_matrices), Self::matrix_statement),
            (200 * u32::from(policy == Policy::Images), Self::image_statement),
            (
                u32::from(self.has_quads()) * if policy == Policy::Images { 30 } else { 5 },
                Self::derivative,
            ),
            (40 * u32::from(!has_matrices), |it| {
                let value = it.free_pattern();
                it.keep(value);
            }),
            (fans, Self::fan),
            (selects * u32::from(!self.rng.swarm.avoids(Code::Core(Op::Select))), Self::selects),
            (fans / 4 + 15 * u32::from(policy == Policy::Narrow), Self::range_pattern),
            (u32::from(!has_matrices) * (2 + 2 * flow), Self::induction_loop),
            (if policy == Policy::Layouts { 12 } else { variables.min(2) }, Self::neighbours),
            (variables, Self::assign),
            (variables / 6, Self::declare_variable),
            (nested * 2, Self::selection),
            (nested * 2 * u32::from(loops < MOST_LOOPS), Self::counted_loop),
            (nested * u32::from(!self.rng.swarm.avoids(Code::Core(Op::Switch))), Self::switch),
            (
                u32::from(may_jump)
                    * flow
                    * if loops > 0 { 4 } else { depth.min(1).max(is_fragment) },
                Self::jump,
            ),
            (nested * u32::from(may_call), Self::call),
            (shares * 6 + is_fragment * flow.min(4), Self::atomics),
            (shares * 6 * u32::from(may_shuffle), Self::shuffle_pattern),
            (shares * 3 * u32::from(self.is_converged() && loops == 0), Self::exchange),
        ];
        let (_, write) =
            kinds.choose_weighted(&mut self.rng.source, |kind| kind.0).expect("some have weight");
        write(self);
    }

    /// Sends a value to an output, and lets later patterns use it.
    pub fn keep(&mut self, value: Value) {
        let is_late = self.rng.swarm.policy == Policy::Pressure && self.scope.nest.depth == 0;
        if value.is_exact && (is_late || self.rng.chance(weights::RESULT_REUSED)) {
            self.scope.values.push(Value { source: Source::Computed, ..value });
        }
        if !(is_late && value.is_exact) {
            self.output(value);
        }
    }

    /// Outputs the variables and the values that were kept for last.
    pub fn output_the_rest(&mut self) {
        for variable in self.scope.variables.clone() {
            let value = self.load(&variable);
            self.output(value);
        }
        let is_late = self.rng.swarm.policy == Policy::Pressure;
        for value in self.scope.values.clone() {
            if is_late && value.source == Source::Computed {
                self.output(value);
            }
        }
    }

    /// From 0 to 3. In a loop it often changes with the iteration, so that lanes leave at different times.
    fn selector(&mut self) -> Id {
        let small = self.pattern(Want::new(U32, Domain::Ints(0, 3)), 1).id;
        let Some(Loop { counter, .. }) =
            self.scope.nest.innermost.filter(|_| self.rng.chance(weights::CONDITION_ON_COUNTER))
        else {
            return small;
        };
        let sum = self.emit(Op::IAdd, U32, [small, counter]);
        self.with_word(Op::BitwiseAnd, sum, 3)
    }

    fn test_of_selector(&mut self, ops: &[Op]) -> Id {
        let (selector, op, bound) = (self.selector(), self.rng.one_of(ops), self.rng.within(1..=2));
        let bound = self.edit.u32(bound);
        self.emit(op, BOOL, [selector, bound])
    }

    /// Writes a body from `block` on, whose values are not available after it.
    fn inside<T>(&mut self, block: Id, nest: Nest, write: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, known) = (self.scope.nest, self.scope.values.len());
        let received = self.scope.received.len();
        (self.scope.block, self.scope.nest) = (block, Nest { depth: outer.depth + 1, ..nest });
        let result = write(self);
        self.scope.values.truncate(known);
        self.scope.received.truncate(received);
        self.scope.nest = outer;
        result
    }

    fn some_statements(&mut self, most: u32) {
        let count = self.rng.within(1..=most);
        self.statements(count);
    }

    fn open_selection(&mut self) -> Id {
        let (merge, none) = (self.new_block(), SelectionControl::NONE);
        let hint = self.rng.one_of(&[
            none,
            none,
            none,
            SelectionControl::FLATTEN,
            SelectionControl::DONT_FLATTEN,
        ]);
        self.edit.insert(
            self.here(),
            Inst::new(Op::SelectionMerge, [merge]).with_literals([hint.bits()]),
        );
        merge
    }

    pub fn only_if(&mut self, condition: Id, write: impl FnOnce(&mut Self)) {
        let (merge, arm) = (self.open_selection(), self.new_block());
        self.statement(Op::BranchConditional, [condition, arm, merge]);
        self.inside(arm, self.scope.nest, |it| {
            write(it);
            it.statement(Op::Branch, [merge]);
        });
        self.scope.block = merge;
    }

    /// A condition that holds for about three invocations in four.
    pub fn mostly_true(&mut self) -> Id {
        self.test_of_selector(&[Op::INotEqual])
    }

    /// Some invocations go on as helpers. They store nothing more, but still take part in derivatives.
    fn demote(&mut self) {
        self.require(Capability::DemoteToHelperInvocation);
        let [first, second] = [(); 2].map(|()| self.test_of_selector(&[Op::IEqual, Op::ULessThan]));
        let condition = self.emit(Op::LogicalAnd, BOOL, [first, second]);
        self.only_if(condition, |it| it.statement(Op::DemoteToHelperInvocation, []));
    }

    fn selection(&mut self) {
        let mut nest = self.scope.nest;
        let condition = if self.is_converged() && self.rng.chance(weights::UNIFORM_FLOW) {
            nest.uniform_depth += 1;
            let operands = [self.uniform_below(4), self.edit.u32(0)];
            self.emit(Op::INotEqual, BOOL, operands)
        } else if self.rng.flip() {
            self.test_of_selector(&[Op::INotEqual, Op::ULessThanEqual, Op::UGreaterThanEqual])
        } else {
            self.pattern(Want::usual(BOOL), 3).id
        };
        let (merge, ty) = (self.open_selection(), self.rng.plain_type());
        let [second, first] = [self.new_block(), self.new_block()];
        self.statement(Op::BranchConditional, [condition, first, second]);
        let incoming = [(first, 85), (second, 40)].map(|(arm, percent)| {
            self.inside(arm, nest, |it| {
                if it.rng.chance(percent) {
                    it.some_statements(4);
                }
                let value = it.pattern(Want::usual(ty), 2).id;
                it.statement(Op::Branch, [merge]);
                (value, it.scope.block)
            })
        });
        self.scope.block = merge;
        let type_id = self.type_id(ty);
        let phi = self.edit.add_phi(merge, type_id, incoming);
        self.keep(Value::exact(phi, ty, Domain::usual(ty)));
    }

    /// Some invocations break, continue or return.
    fn jump(&mut self) {
        let Nest { innermost, switch_merge, .. } = self.scope.nest;
        let targets = innermost.into_iter().flat_map(|own| [own.merge, own.merge, own.continuing]);
        let target = self
            .rng
            .any_of(targets.chain(switch_merge))
            .filter(|_| self.rng.chance(weights::JUMP_WITHIN_FUNCTION) || self.is_in_front());
        let mut condition = self.test_of_selector(&[Op::IEqual]);
        if target.is_none() && self.scope.returns.is_none() {
            // The rest of the program is to be tested too.
            let second = self.test_of_selector(&[Op::IEqual]);
            condition = self.emit(Op::LogicalAnd, BOOL, [condition, second]);
        }
        let (merge, arm) = (self.open_selection(), self.new_block());
        self.statement(Op::BranchConditional, [condition, arm, merge]);
        self.inside(arm, self.scope.nest, |it| {
            if it.rng.flip() {
                it.some_statements(2);
            }
            match target {
                Some(target) => it.statement(Op::Branch, [target]),
                // `OpKill` may only demote the invocation, which then goes on at the merge block.
                // That is safe because the block has no phi, and no value's domain rests on a branch.
                None if it.rng.swarm.is_fragment && it.rng.chance(weights::KILL) => {
                    it.statement(Op::Kill, [])
                }
                None if it.rng.swarm.is_fragment
                    && it.edit.has_terminate_invocation()
                    && it.rng.chance(weights::KILL) =>
                {
                    it.statement(Op::TerminateInvocation, [])
                }
                None => it.finish_function(),
            }
        });
        self.scope.has_diverged |= target.is_none();
        self.scope.block = merge;
    }

    fn finish_function(&mut self) {
        match self.scope.returns {
            Some(ty) => {
                let value = self.pattern(Want::usual(ty), 3).id;
                self.statement(Op::ReturnValue, [value]);
            }
            None => self.statement(Op::Return, []),
        }
    }

    fn switch(&mut self) {
        let base = self.rng.one_of(&[0, 0, 0, 5, i32::MAX as u32 - 1, u32::MAX - 1]);
        let mut selector = self.selector();
        if base != 0 {
            selector = self.with_word(Op::IAdd, selector, base);
        }
        let merge = self.open_selection();
        let mut cases = Vec::from_iter((0..self.rng.within(1..=4)).map(|_| self.new_block()));
        cases.reverse();
        // A case has to be listed just before the one that it falls into, so labels go in order.
        let default = self.rng.chance(weights::DEFAULT_CASE).then(|| cases[cases.len() - 1]);
        let labelled = &cases[..cases.len() - usize::from(default.is_some())];
        let (mut operands, mut label) =
            (vec![Operand::Id(selector), Operand::Id(default.unwrap_or(merge))], base);
        for &case in labelled {
            for _ in 0..self.rng.one_of(&[1, 1, 1, 2]) {
                operands.extend([Operand::Literal(label), Operand::Id(case)]);
                label = label.wrapping_add(1);
            }
        }
        self.edit.insert(self.here(), Inst::new(Op::Switch, operands));
        for (index, &case) in cases.iter().enumerate() {
            let next =
                labelled.get(index + 1).copied().filter(|_| self.rng.chance(weights::FALL_THROUGH));
            self.inside(case, Nest { switch_merge: Some(merge), ..self.scope.nest }, |it| {
                it.some_statements(3);
                it.statement(Op::Branch, [next.unwrap_or(merge)]);
            });
        }
        self.scope.block = merge;
    }

    /// A loop that tests at its top or its bottom, and counts from near some edge.
    fn counted_loop(&mut self) {
        let (ty, tests_last) =
            (self.rng.one_of(&[U32, I32]), self.rng.chance(weights::TEST_AT_BOTTOM));
        let (least, most) =
            if ty == I32 { (ty.signed_min(), ty.signed_max()) } else { (0, ty.unsigned_max()) };
        let step = self.rng.one_of(&[1, 1, 1, 2, 3, -1, -2]);
        let room = Domain::Ints(
            least - step.min(0) * MOST_ITERATIONS,
            most - step.max(0) * MOST_ITERATIONS,
        );
        let first = if step > 0 && self.rng.chance(weights::COUNT_FROM_ZERO) {
            0
        } else {
            self.rng.number(ty, room, &RelatedConstants::default())
        };
        let [start, stride] = [first, step as u64].map(|bits| self.splat(ty, bits));
        let is_constant = self.rng.chance(weights::CONSTANT_TRIP_COUNT);
        let is_uniform =
            is_constant && self.is_converged() && self.rng.chance(weights::UNIFORM_FLOW);
        let end = if is_constant {
            let iterations = u64::from(self.rng.within(1..=MOST_ITERATIONS as u32));
            self.splat(ty, first.wrapping_add(iterations.wrapping_mul(step as u64)))
        } else {
            let iterations =
                self.pattern(Want::new(ty, Domain::Ints(tests_last.into(), MOST_ITERATIONS)), 1).id;
            let length = self.emit(Op::IMul, ty, [iterations, stride]);
            self.emit(Op::IAdd, ty, [start, length])
        };
        let goes_on = match (step > 0, ty == I32) {
            _ if self.rng.chance(weights::ENDS_ON_EQUAL) => Op::INotEqual,
            (true, true) => Op::SLessThan,
            (true, false) => Op::ULessThan,
            (false, true) => Op::SGreaterThan,
            (false, false) => Op::UGreaterThan,
        };

        let [merge, continuing, top, header] = [(); 4].map(|()| self.new_block());
        let (before, next, none) = (self.scope.block, self.edit.fresh_id(), LoopControl::NONE);
        self.statement(Op::Branch, [header]);
        self.scope.block = header;
        let counter = self.emit(Op::Phi, ty, [start, before, next, continuing]);
        let hint = self.rng.one_of(&[none, none, LoopControl::UNROLL, LoopControl::DONT_UNROLL]);
        self.edit.insert(
            self.here(),
            Inst::new(Op::LoopMerge, [merge, continuing]).with_literals([hint.bits()]),
        );
        self.statement(Op::Branch, [top]);

        // What is made here is available after the loop, as its last iteration left it.
        self.scope.values.push(Value::exact(counter, ty, Domain::Any));
        (self.scope.block, self.scope.nest.depth) = (top, self.scope.nest.depth + 1);
        let carried = self.rng.chance(weights::VALUE_LEAVES_LOOP).then(|| {
            let (other, op) = (
                self.pattern(Want::usual(ty), 2).id,
                self.rng.one_of(&[Op::IAdd, Op::BitwiseXor, Op::IMul]),
            );
            Value::exact(self.emit(op, ty, [counter, other]), ty, Domain::Any)
        });
        self.scope.nest.depth -= 1;
        let body = self.new_block();
        if tests_last {
            self.statement(Op::Branch, [body]);
        } else {
            let condition = self.emit(goes_on, BOOL, [counter, end]);
            self.statement(Op::BranchConditional, [condition, body, merge]);
        }
        let innermost = Some(Loop { merge, continuing, counter });
        let mut nest = Nest { innermost, switch_merge: None, ..self.scope.nest };
        nest.loops += 1;
        nest.uniform_depth += u32::from(is_uniform);
        nest.is_closed |= is_uniform;
        self.inside(body, nest, |it| {
            it.some_statements(6);
            it.statement(Op::Branch, [continuing]);
        });

        self.scope.block = continuing;
        self.define(next, Op::IAdd, ty, &[counter, stride]);
        if tests_last {
            let condition = self.emit(goes_on, BOOL, [next, end]);
            self.statement(Op::BranchConditional, [condition, header, merge]);
        } else {
            self.statement(Op::Branch, [header]);
        }
        self.scope.block = merge;
        carried.into_iter().for_each(|value| self.keep(value));
    }

    fn call(&mut self) {
        let known = self
            .rng
            .any_of(self.helpers.iter().cloned())
            .filter(|_| self.rng.chance(weights::CALL_AGAIN));
        let helper = known.unwrap_or_else(|| self.write_helper());
        let mut operands = vec![helper.function, self.scope.row];
        operands.extend(helper.parameters.iter().map(|&ty| self.pattern(Want::usual(ty), 1).id));
        let result = self.emit(Op::FunctionCall, helper.returns, operands);
        self.scope.has_diverged |= helper.has_diverged;
        self.keep(Value::exact(result, helper.returns, Domain::usual(helper.returns)));
    }

    fn write_helper(&mut self) -> Helper {
        let (returns, none) = (self.rng.plain_type(), FunctionControl::NONE);
        let parameters = Vec::from_iter((0..self.rng.below(4)).map(|_| self.rng.plain_type()));
        let [return_type, word] = [returns, U32].map(|ty| self.type_id(ty));
        let (function, block) = self.edit.add_function(return_type);
        let hint =
            self.rng.one_of(&[none, none, FunctionControl::INLINE, FunctionControl::DONT_INLINE]);
        let header = self.edit.def_ref(function).expect("it has just been added");
        self.edit.modify(header, |inst| inst.operands[0] = Operand::Literal(hint.bits()));
        let row = self.edit.add_parameter(function, word);
        let values = Vec::from_iter(parameters.iter().map(|&ty| {
            let type_id = self.type_id(ty);
            Value::exact(self.edit.add_parameter(function, type_id), ty, Domain::usual(ty))
        }));
        let variables =
            self.scope.variables.iter().filter(|own| own.is_private()).cloned().collect();
        let nest = Nest { depth: 2, loops: 1, ..Nest::default() };
        let own = Scope {
            function,
            block,
            returns: Some(returns),
            row,
            values,
            received: Vec::new(),
            variables,
            nest,
            has_diverged: false,
        };
        let caller = std::mem::replace(&mut self.scope, own);
        self.some_statements(7);
        self.finish_function();
        let Scope { has_diverged, .. } = std::mem::replace(&mut self.scope, caller);
        self.helpers.push(Helper { function, parameters, returns, has_diverged });
        self.helpers[self.helpers.len() - 1].clone()
    }
}
