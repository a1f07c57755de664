//! Turns well-formed donated code into functions. What is made for `v7` has a name that ends in `@7`.

use rustc_hash::FxHashMap;
use spirv::StorageClass;

use super::code::{Arg, Line, Word};
use super::guards::{clamp_index, guard_operands};
use super::operators::Opcode;
use super::steering::Steering;
use crate::kinds::prelude::*;

#[derive(Clone, Copy)]
pub(super) enum Mode {
    Dead {
        may_kill: bool,
    },
    /// In one call, the loops go round again fewer than `trips` times between them.
    Safe {
        trips: u32,
    },
}

/// A selection, a switch or a loop that is open.
#[derive(Clone, Copy)]
struct Open {
    word: Word,
    header: Id,
    merge: Id,
    continue_target: Option<Id>,
}

struct Emitter<'a, 'e> {
    edit: &'a mut Edit<'e>,
    mode: Mode,
    steering: Steering,
    ids: FxHashMap<u32, Id>,
    /// The variable that holds how many trips are left.
    fuel: Option<Id>,
    open: Vec<Open>,
}

/// Where the next instruction goes.
struct Cursor {
    function: Id,
    block: Id,
    has_ended: bool,
}

impl Cursor {
    fn at(&self) -> At {
        At::EndOf(self.block)
    }

    fn enter(&mut self, block: Id) {
        (self.block, self.has_ended) = (block, false);
    }
}

pub(super) fn emit(edit: &mut Edit<'_>, lines: &[Line], mode: Mode) {
    let has_loop = lines.iter().any(|line| line.word == Word::Loop);
    let fuel = (has_loop && matches!(mode, Mode::Safe { .. })).then(|| {
        let ty = edit.type_id(&Type::I32);
        let zero = edit.placeholder(ty);
        edit.add_global_variable(StorageClass::Private, ty, Some(zero))
    });
    let (ids, open) = Default::default();
    let mut emitter = Emitter { edit, mode, steering: Steering::of(lines), ids, fuel, open };
    let mut cursor = None;
    for line in lines {
        emitter.edit.tag(line.name.or_else(|| line.args.iter().rev().find_map(Arg::name)));
        let id = match (line.word, &mut cursor) {
            (Word::Private, _) => emitter.variable(line, None),
            (Word::Function, _) => Some(cursor.insert(emitter.function(line)).function),
            (_, Some(cursor)) => emitter.line(line, cursor),
            (_, None) => None,
        };
        emitter.ids.extend(line.name.zip(id));
    }
    edit.tag(None);
    if let (Mode::Safe { trips }, Some(Cursor { function, .. })) = (mode, cursor) {
        edit.facts.add(Fact::SafeToCall, function);
        if let Some(fuel) = fuel {
            let ty = edit.type_id(&Type::I32);
            let full = edit.constant_of(ty, &[trips.into()]);
            let start = edit.block_start(edit.function(function).blocks()[0]);
            edit.statement(start, Op::Store, [fuel, full]);
        }
    }
}

impl Emitter<'_, '_> {
    fn is_safe(&self) -> bool {
        matches!(self.mode, Mode::Safe { .. })
    }

    fn result_type(&mut self, line: &Line) -> Id {
        match &line.ty {
            Some(ty) => self.edit.type_id(ty),
            None => self.edit.void_type(),
        }
    }

    fn id(&mut self, arg: &Arg) -> Id {
        match arg {
            Arg::Name(name) => self.ids[name],
            Arg::Literal(number) => self.edit.u32(*number),
            Arg::Constant(constant) => self.edit.constant(constant),
        }
    }

    fn mark_unless_steering(&mut self, line: &Line, fact: Fact, id: Id) {
        if line.name.is_some_and(|name| !self.steering.names.contains(&name)) {
            self.edit.facts.add(fact, id);
        }
    }

    fn function(&mut self, line: &Line) -> Cursor {
        let ty = self.result_type(line);
        let (function, block) = self.edit.add_function(ty);
        if !self.is_safe() {
            self.edit.facts.add(Fact::DeadBlock, block);
        }
        Cursor { function, block, has_ended: false }
    }

    fn variable(&mut self, line: &Line, function: Option<Id>) -> Option<Id> {
        let ty = self.result_type(line);
        let start = line.args.first().map(|arg| self.id(arg));
        let start = start.or_else(|| Some(self.edit.placeholder(ty)));
        let variable = match function {
            Some(function) => self.edit.add_local_variable(function, ty, start),
            None => self.edit.add_global_variable(StorageClass::Private, ty, start),
        };
        self.mark_unless_steering(line, Fact::IrrelevantPointee, variable);
        Some(variable)
    }

    /// Gives the id of what the line defines.
    fn line(&mut self, line: &Line, cursor: &mut Cursor) -> Option<Id> {
        let at = cursor.at();
        match (line.word, &line.args[..]) {
            (Word::Var, _) => self.variable(line, Some(cursor.function)),
            (Word::Param | Word::Inout, _) => Some(self.parameter(line, cursor.function)),
            (Word::Load, [variable, indices @ ..]) => {
                let (ty, pointer) = (self.result_type(line), self.pointer(at, variable, indices)?);
                Some(self.edit.value(at, Op::Load, ty, [pointer]))
            }
            (Word::Store, [variable, indices @ .., value]) => {
                let operands = [self.pointer(at, variable, indices)?, self.id(value)];
                self.edit.statement(at, Op::Store, operands);
                None
            }
            (Word::Call, args) => {
                let operands: Vec<Id> = args.iter().map(|arg| self.id(arg)).collect();
                let ty = self.result_type(line);
                Some(self.edit.value(at, Op::FunctionCall, ty, operands))
            }
            (Word::Compute(operator), _) => Some(self.compute(at, line, operator.opcode)),
            _ => {
                self.control(line, cursor);
                None
            }
        }
    }

    fn parameter(&mut self, line: &Line, function: Id) -> Id {
        let ty = self.result_type(line);
        if line.word == Word::Inout {
            let pointer = self.edit.pointer_type(StorageClass::Function, ty);
            return self.edit.add_parameter(function, pointer);
        }
        let param = self.edit.add_parameter(function, ty);
        self.mark_unless_steering(line, Fact::IrrelevantValue, param);
        param
    }

    fn pointer(&mut self, at: At, variable: &Arg, indices: &[Arg]) -> Option<Id> {
        let mut operands = vec![self.id(variable)];
        let (class, mut ty) = self.edit.pointee(operands[0])?;
        for index in indices {
            let id = self.id(index);
            operands.push(if self.is_safe() { clamp_index(self.edit, at, id, ty) } else { id });
            ty = self.edit.part_type(ty, index.literal().unwrap_or(0))?;
        }
        if let [whole] = operands[..] {
            return Some(whole);
        }
        let pointer_type = self.edit.pointer_type(class, ty);
        Some(self.edit.value(at, Op::AccessChain, pointer_type, operands))
    }

    fn compute(&mut self, at: At, line: &Line, opcode: Opcode) -> Id {
        let ty = self.result_type(line);
        if self.is_safe() && line.name.is_some_and(|name| self.steering.made_up.contains(&name)) {
            return self.edit.splat(at, ty, 1, true);
        }
        let values = line.args.iter().filter(|arg| arg.literal().is_none());
        let mut operands: Vec<Id> = values.map(|arg| self.id(arg)).collect();
        if self.is_safe() {
            guard_operands(self.edit, at, opcode, &mut operands);
        }
        let inst = match opcode {
            Opcode::Core(op) => Inst::typed(op, ty, operands),
            Opcode::Glsl(op) => self.edit.glsl(op, ty, operands),
        };
        self.edit.insert_value(at, inst.with_literals(line.args.iter().filter_map(Arg::literal)))
    }

    fn control(&mut self, line: &Line, cursor: &mut Cursor) {
        let operand = line.args.first().filter(|_| line.word != Word::Case).map(|arg| self.id(arg));
        let innermost = |word| self.open.iter().rev().find(|open| open.word == word);
        let target = match line.word {
            Word::Break => innermost(Word::Loop).map(|open| open.merge),
            Word::Continue => innermost(Word::Loop).and_then(|open| open.continue_target),
            Word::Leave => innermost(Word::Switch).map(|open| open.merge),
            _ => None,
        };
        match (line.word, target, self.open.last().copied()) {
            (_, Some(target), _) => self.branch(cursor, target),
            (word, ..) if word.opens() => self.begin(word, operand, cursor),
            (word, _, Some(open)) if word.divides() => self.divide(line, open, cursor),
            (word, _, Some(open)) if word.closes() => {
                match open.word {
                    Word::Loop => self.repeat(word, operand, open, cursor.at()),
                    _ => self.branch(cursor, open.merge),
                }
                self.open.pop();
                cursor.enter(open.merge);
            }
            (Word::Kill, ..) if matches!(self.mode, Mode::Dead { may_kill: true }) => {
                self.end_block(cursor, Inst::bare(Op::Kill));
            }
            _ => {
                let returned =
                    self.edit.type_of(cursor.function).filter(|&ty| self.edit.is_plain(ty));
                let value = operand.or_else(|| returned.map(|ty| self.edit.placeholder(ty)));
                let op = if value.is_some() { Op::ReturnValue } else { Op::Return };
                self.end_block(cursor, Inst::new(op, value));
            }
        }
    }

    fn end_block(&mut self, cursor: &mut Cursor, terminator: Inst) {
        if !std::mem::replace(&mut cursor.has_ended, true) {
            self.edit.insert(cursor.at(), terminator);
        }
    }

    fn branch(&mut self, cursor: &mut Cursor, target: Id) {
        self.end_block(cursor, Inst::new(Op::Branch, [target]));
    }

    /// Every new block goes just after the cursor's, so a construct's blocks precede its merge block.
    fn begin(&mut self, word: Word, operand: Option<Id>, cursor: &mut Cursor) {
        let (mut header, mut continue_target) = (cursor.block, None);
        let merge = self.edit.add_block_after(header);
        if word == Word::Loop {
            let target = *continue_target.insert(self.edit.add_block_after(header));
            let body = self.edit.add_block_after(header);
            header = self.edit.add_block_after(header);
            self.branch(cursor, header);
            self.edit.loop_merge(At::EndOf(header), merge, target);
            self.edit.statement(At::EndOf(header), Op::Branch, [body]);
            cursor.enter(body);
            if let Mode::Safe { trips } = self.mode {
                let is_inner = self.open.iter().any(|open| open.word == Word::Loop);
                self.edit.facts.set_trip_count(header, if is_inner { 1 } else { trips });
            }
        } else if word == Word::If {
            let then = self.edit.add_block_after(header);
            self.edit.selection_merge(cursor.at(), merge);
            self.end_block(
                cursor,
                Inst::new(Op::BranchConditional, operand).with_ids([then, merge]),
            );
            cursor.enter(then);
        } else {
            self.edit.selection_merge(cursor.at(), merge);
            self.end_block(cursor, Inst::new(Op::Switch, operand).with_ids([merge]));
        }
        self.open.push(Open { word, header, merge, continue_target });
    }

    fn divide(&mut self, line: &Line, open: Open, cursor: &mut Cursor) {
        self.branch(cursor, open.continue_target.unwrap_or(open.merge));
        let next = open.continue_target.unwrap_or_else(|| self.edit.add_block_after(cursor.block));
        cursor.enter(next);
        let choice = self.edit.terminator(open.header);
        self.edit.modify(choice, |inst| match line.word {
            Word::Else => inst.operands[2] = next.into(),
            Word::Default => inst.operands[1] = next.into(),
            _ => {
                let labels = line.args.iter().filter_map(Arg::literal);
                inst.operands
                    .extend(labels.flat_map(|label| [Operand::Literal(label), next.into()]));
            }
        });
    }

    /// Ends a loop with its back edge.
    fn repeat(&mut self, word: Word, mut condition: Option<Id>, open: Open, at: At) {
        let (edit, exits_if_true) = (&mut *self.edit, word == Word::Until);
        if let Some(fuel) = self.fuel {
            let (int, bool_type) = (edit.type_id(&Type::I32), edit.type_id(&Type::Bool));
            let (left, one) = (edit.value(at, Op::Load, int, [fuel]), edit.constant_of(int, &[1]));
            let less = edit.value(at, Op::ISub, int, [left, one]);
            edit.statement(at, Op::Store, [fuel, less]);
            let (compare, join) = match exits_if_true {
                true => (Op::SLessThanEqual, Op::LogicalOr),
                false => (Op::SGreaterThan, Op::LogicalAnd),
            };
            let limit = edit.value(at, compare, bool_type, [left, one]);
            condition =
                Some(condition.map_or(limit, |own| edit.value(at, join, bool_type, [own, limit])));
        }
        match condition {
            Some(test) if exits_if_true => {
                edit.statement(at, Op::BranchConditional, [test, open.merge, open.header])
            }
            Some(test) => {
                edit.statement(at, Op::BranchConditional, [test, open.header, open.merge])
            }
            None => edit.statement(at, Op::Branch, [open.header]),
        };
    }
}
