//! Finds the names in donated code that a branch, an index or a divisor depends on. Those have to
//! stay exact and defined, so they are not irrelevant, and no float may decide them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Arg, Line, Word, parameters};
use super::operators::{Opcode, is_discrete, is_float};
use crate::kinds::prelude::*;

pub(super) struct Steering {
    pub names: FxHashSet<u32>,
    /// The results that safe code does not compute from floats, but makes up.
    pub made_up: FxHashSet<u32>,
}

/// The operand that has to be defined and in range.
fn critical_operand(opcode: Opcode) -> Option<usize> {
    match opcode {
        Opcode::Core(
            Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod | Op::VectorExtractDynamic,
        ) => Some(1),
        Opcode::Core(Op::VectorInsertDynamic) => Some(2),
        // A later step may turn it into a branch.
        Opcode::Core(Op::Select) => Some(0),
        _ => None,
    }
}

impl Steering {
    /// The code has to be well formed.
    pub fn of(lines: &[Line]) -> Self {
        let defined: FxHashMap<u32, usize> = lines
            .iter()
            .enumerate()
            .filter_map(|(index, line)| Some((line.name?, index)))
            .collect();
        let is_float_value = |arg: &Arg| match arg {
            Arg::Name(name) => lines[defined[name]].ty.as_ref().is_some_and(is_float),
            Arg::Constant(constant) => is_float(&constant.ty),
            Arg::Literal(_) => false,
        };
        let mut graph = Graph::default();
        let (mut function, mut from_floats) = (None, Vec::new());
        for line in lines {
            match (line.word, &line.args[..]) {
                (Word::Function, _) => function = line.name,
                (Word::Return, args) => graph.link(function, args),
                (Word::Call, [Arg::Name(callee), ..]) => {
                    graph.call(line, parameters(lines, defined[callee]))
                }
                (Word::Compute(operator), args)
                    if line.ty.as_ref().is_some_and(is_discrete)
                        && args.iter().any(is_float_value) =>
                {
                    // A conversion that is out of range has undefined behaviour.
                    let is_unsafe =
                        matches!(operator.opcode, Opcode::Core(Op::ConvertFToS | Op::ConvertFToU));
                    from_floats.extend(line.name.map(|name| (name, is_unsafe)));
                }
                _ => graph.statement(line),
            }
        }
        let names = graph.closure();
        from_floats.retain(|(name, is_unsafe)| *is_unsafe || names.contains(name));
        Self { names, made_up: from_floats.into_iter().map(|(name, _)| name).collect() }
    }
}

/// What each name is computed from. `None` stands for the control flow.
#[derive(Default)]
struct Graph(FxHashMap<Option<u32>, Vec<u32>>);

impl Graph {
    fn link<'a>(&mut self, name: Option<u32>, sources: impl IntoIterator<Item = &'a Arg>) {
        self.0.entry(name).or_default().extend(sources.into_iter().filter_map(Arg::name));
    }

    fn statement(&mut self, line: &Line) {
        match (line.word, &line.args[..]) {
            (Word::If | Word::While | Word::Until | Word::Switch, args) => self.link(None, args),
            (Word::Load, [variable, indices @ ..]) => {
                self.link(None, indices);
                self.link(line.name, [variable]);
            }
            (Word::Store, [variable, indices @ .., value]) => {
                self.link(None, indices);
                self.link(variable.name(), [value]);
            }
            (Word::Compute(operator), args) => {
                self.link(
                    None,
                    critical_operand(operator.opcode).and_then(|index| args.get(index)),
                );
                self.link(line.name, args);
            }
            _ => {}
        }
    }

    fn call<'a>(&mut self, line: &Line, params: impl Iterator<Item = &'a Line>) {
        if line.name.is_some() {
            self.link(line.name, line.args.first());
        }
        for (param, argument) in params.zip(&line.args[1..]) {
            self.link(param.name, [argument]);
            if param.word == Word::Inout {
                self.link(argument.name(), param.name.map(Arg::Name).as_ref());
            }
        }
    }

    fn closure(mut self) -> FxHashSet<u32> {
        let mut pending = self.0.remove(&None).unwrap_or_default();
        let mut names = FxHashSet::default();
        while let Some(name) = pending.pop() {
            names.insert(name);
            pending.extend(self.0.remove(&Some(name)).unwrap_or_default());
        }
        names
    }
}
