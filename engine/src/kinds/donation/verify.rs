//! Tells whether donated code is well formed, so that what is made of it is valid SPIR-V.

use rustc_hash::{FxHashMap, FxHashSet};
use spvfuzz_ir::{Module, Type};

use super::code::{Arg, Line, Word, parameters};
use super::operators::{is_index, part};

/// The most lines that code may have, also with its calls inlined.
const MAX_LINES: usize = 1_500;
const MAX_NESTING: usize = 24;
const MAX_ARGUMENTS: usize = 64;

/// A construct that is open.
struct Frame {
    /// What started its present part.
    word: Word,
    /// The names that this part has defined.
    names: Vec<u32>,
    /// The labels of a switch so far, with `None` for its default.
    labels: Vec<Option<u32>>,
    /// Set after a jump, when nothing more may follow in this part.
    has_ended: bool,
}

struct Verifier<'a> {
    module: &'a Module,
    lines: &'a [Line],
    /// The line of each name that is in scope.
    visible: FxHashMap<u32, usize>,
    frames: Vec<Frame>,
    /// The line of the function that is open.
    function: usize,
    inlined_sizes: FxHashMap<usize, usize>,
}

/// Whether the code is well formed and has only types that `module` can declare.
pub(super) fn is_well_formed(lines: &[Line], module: &Module) -> bool {
    let mut names = FxHashSet::default();
    let (visible, frames, inlined_sizes) = Default::default();
    let mut verifier = Verifier { module, lines, visible, frames, function: 0, inlined_sizes };
    lines.len() <= MAX_LINES
        && lines.last().is_some_and(|last| last.word == Word::End)
        && lines.iter().filter_map(|line| line.name).all(|name| names.insert(name))
        && (0..lines.len()).all(|index| verifier.line(index).is_some())
        && verifier.frames.is_empty()
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl<'a> Verifier<'a> {
    fn line(&mut self, index: usize) -> Option<()> {
        let line = &self.lines[index];
        require(self.has_sound_types(line) && self.is_in_place(index))?;
        self.operands(line)?;
        if line.word == Word::Function {
            self.function = index;
        }
        let callee = line.args.first().filter(|_| line.word == Word::Call);
        let called =
            callee.and_then(|name| self.inlined_sizes.get(self.visible.get(&name.name()?)?));
        let added = 1 + called.copied().unwrap_or(0);
        let size = self.inlined_sizes.entry(self.function).or_default();
        *size += added;
        require(*size <= MAX_LINES)?;
        self.update_scopes(index)
    }

    fn has_sound_types(&self, line: &Line) -> bool {
        let is_sound = |arg: &Arg| match arg {
            Arg::Constant(constant) => self.module.can_declare(&constant.ty),
            _ => true,
        };
        let has_result = line.word.is_value() || line.word.is_variable();
        line.args.len() <= MAX_ARGUMENTS
            && line.args.iter().all(is_sound)
            && line.ty.as_ref().is_none_or(|ty| self.module.can_declare(ty))
            && match line.word {
                Word::Function => line.name.is_some(),
                Word::Call => line.name.is_some() == line.ty.is_some(),
                _ => line.name.is_some() == has_result && line.ty.is_some() == has_result,
            }
    }

    fn is_in_place(&self, index: usize) -> bool {
        use Word::{Case, Continuing, Default, Else, Function, If, Loop, Private, Switch};
        let word = self.lines[index].word;
        let Some(frame) = self.frames.last() else { return matches!(word, Private | Function) };
        let around = || self.frames.iter().rev().map(|frame| frame.word);
        let innermost = |wanted: &[Word]| around().find(|each| wanted.contains(each));
        match word {
            Private | Function => false,
            Else => frame.word == If,
            Continuing => frame.word == Loop,
            Case | Default => matches!(frame.word, Switch | Case | Default),
            Word::While | Word::Until => frame.word == Continuing,
            Word::End => frame.word != Loop,
            _ if frame.has_ended || frame.word == Switch => false,
            Word::Param | Word::Inout => {
                parameters(self.lines, self.function).count().min(MAX_ARGUMENTS)
                    >= index - self.function
            }
            Word::Break | Word::Continue => innermost(&[Loop, Continuing]) == Some(Loop),
            Word::Leave => {
                matches!(innermost(&[Loop, Continuing, Case, Default]), Some(Case | Default))
            }
            Word::Return | Word::Kill => innermost(&[Continuing]).is_none(),
            _ => self.frames.len() < MAX_NESTING || !word.opens(),
        }
    }

    fn update_scopes(&mut self, index: usize) -> Option<()> {
        let line = &self.lines[index];
        if line.word.opens() {
            let (names, labels) = Default::default();
            self.frames.push(Frame { word: line.word, names, labels, has_ended: false });
            return Some(());
        }
        self.visible.extend(line.name.map(|name| (name, index)));
        let Some(frame) = self.frames.last_mut() else { return Some(()) };
        frame.names.extend(line.name);
        frame.has_ended = line.word.jumps();
        let labels = line.args.iter().filter(|_| line.word == Word::Case).map(Arg::literal);
        for label in labels.chain((line.word == Word::Default).then_some(None)) {
            require(!frame.labels.contains(&label))?;
            frame.labels.push(label);
        }
        if line.word.divides() || line.word.closes() {
            frame.word = line.word;
            for name in frame.names.drain(..) {
                self.visible.remove(&name);
            }
        }
        if line.word.closes() {
            self.frames.pop();
        }
        // A function comes into scope at its end, which rules out recursion.
        if self.frames.is_empty() {
            self.visible.insert(self.lines[self.function].name?, self.function);
        }
        Some(())
    }

    fn operands(&self, line: &'a Line) -> Option<()> {
        let ty = line.ty.as_ref();
        require(match (line.word, &line.args[..]) {
            (Word::Private | Word::Var, [Arg::Constant(start)]) => ty == Some(&start.ty),
            (Word::Load, [variable, indices @ ..]) => ty == Some(self.place(variable, indices)?),
            (Word::Store, [variable, indices @ .., value]) => {
                self.place(variable, indices)? == self.value(value)?
            }
            (Word::Call, [callee, arguments @ ..]) => self.call(callee, arguments)? == ty,
            (Word::If | Word::While | Word::Until, [test]) => *self.value(test)? == Type::Bool,
            (Word::Switch, [selector]) => is_index(self.value(selector)?),
            (Word::Case, labels @ [_, ..]) => labels.iter().all(|each| each.literal().is_some()),
            (Word::Return, [value]) => {
                self.lines[self.function].ty.as_ref() == Some(self.value(value)?)
            }
            (Word::Compute(operator), args) => {
                let count = args.iter().take_while(|arg| arg.literal().is_none()).count();
                let values: Vec<&Type> =
                    args[..count].iter().map(|arg| self.value(arg)).collect::<Option<_>>()?;
                let literals: Vec<u32> =
                    args[count..].iter().map(Arg::literal).collect::<Option<_>>()?;
                operator.accepts(ty?, &values, &literals)
            }
            (Word::Load | Word::Store | Word::Call | Word::Case, _) => false,
            (Word::If | Word::While | Word::Until | Word::Switch, _) => false,
            (_, args) => args.is_empty(),
        })
    }

    fn definition(&self, arg: &Arg) -> Option<&'a Line> {
        Some(&self.lines[*self.visible.get(&arg.name()?)?])
    }

    fn value(&self, arg: &'a Arg) -> Option<&'a Type> {
        match arg {
            Arg::Constant(constant) => Some(&constant.ty),
            _ => self.definition(arg).filter(|line| line.word.is_value())?.ty.as_ref(),
        }
    }

    /// The type of a part of a variable.
    fn place(&self, variable: &Arg, indices: &'a [Arg]) -> Option<&'a Type> {
        let whole =
            self.definition(variable).filter(|line| line.word.is_variable())?.ty.as_ref()?;
        indices.iter().try_fold(whole, |ty, index| {
            require(index.literal().is_some() || is_index(self.value(index)?))?;
            part(ty, index.literal())
        })
    }

    /// The type of a call's result, if it has one.
    fn call(&self, callee: &Arg, arguments: &'a [Arg]) -> Option<Option<&'a Type>> {
        let start = *self.visible.get(&callee.name()?)?;
        let function = Some(&self.lines[start]).filter(|line| line.word == Word::Function)?;
        require(parameters(self.lines, start).count() == arguments.len())?;
        for (index, (param, argument)) in parameters(self.lines, start).zip(arguments).enumerate() {
            let given = match param.word {
                // Parameters may not alias.
                Word::Inout if !arguments[..index].contains(argument) => {
                    let is_local = |line: &&Line| matches!(line.word, Word::Var | Word::Inout);
                    self.definition(argument).filter(is_local)?.ty.as_ref()
                }
                Word::Inout => None,
                _ => self.value(argument),
            };
            require(given == param.ty.as_ref())?;
        }
        Some(function.ty.as_ref())
    }
}
