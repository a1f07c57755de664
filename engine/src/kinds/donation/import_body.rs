//! Imports the instructions of one function. Whatever donated code cannot say gets a stand-in.

use rustc_hash::FxHashMap;

use super::code::{Arg, Line, Word};
use super::import::{Imported, Importer};
use super::operators::{Opcode, Operator, is_index, part, part_count};
use crate::kinds::prelude::*;

pub(super) struct Body<'a, 'd> {
    pub importer: &'a mut Importer<'d>,
    /// Each with the donor's value that it defines.
    pub lines: Vec<(Line, Option<Id>)>,
    variables: Vec<Line>,
    /// The variables that stand for the donor's local ones, and for its phis.
    locals: FxHashMap<Id, Arg>,
    /// The variables that carry values beyond the scope that defines them.
    carriers: FxHashMap<Id, Arg>,
    /// The latest name of each value, and its scope.
    values: FxHashMap<Id, (u32, usize)>,
    /// The scopes that are open, each known by the line that started it.
    scopes: Vec<usize>,
}

impl<'a, 'd> Body<'a, 'd> {
    pub fn import(importer: &'a mut Importer<'d>, function: Id) -> Option<Imported> {
        let donor = importer.donor;
        let entry = *donor.function(function).blocks().first()?;
        let (name, ty) = (importer.new_name(), importer.type_of(function));
        let (lines, variables, locals, carriers, values) = Default::default();
        let mut body =
            Self { importer, lines, variables, locals, carriers, values, scopes: vec![usize::MAX] };
        let params: Vec<Option<Line>> =
            donor.function(function).params().iter().map(|&id| body.parameter(id)).collect();
        body.walk_function(entry)?;
        let mut lines = vec![Line { name: Some(name), ty, word: Word::Function, args: Vec::new() }];
        lines.extend(params.iter().flatten().cloned().chain(body.variables));
        for (line, value) in body.lines {
            let carried = value.and_then(|id| body.carriers.get(&id)).zip(line.name);
            let store = carried
                .map(|(to, name)| Line::statement(Word::Store, [to.clone(), Arg::Name(name)]));
            lines.extend([line].into_iter().chain(store));
        }
        lines.push(Line::statement(Word::End, []));
        Some(Imported { name, params, lines })
    }

    fn parameter(&mut self, id: Id) -> Option<Line> {
        let name = self.importer.new_name();
        let (word, ty) = match self.importer.donor.pointee(id) {
            Some((spirv::StorageClass::Function, pointee)) => {
                (Word::Inout, self.importer.ty(pointee)?)
            }
            _ => (Word::Param, self.importer.type_of(id)?),
        };
        match word {
            Word::Inout => self.locals.extend([(id, Arg::Name(name))]),
            _ => self.values.extend([(id, (name, usize::MAX))]),
        }
        Some(Line { name: Some(name), ty: Some(ty), word, args: Vec::new() })
    }

    pub fn say(&mut self, word: Word, args: impl IntoIterator<Item = Arg>) {
        if word.divides() || word.closes() {
            self.scopes.pop();
        }
        if word.divides() || word.opens() {
            self.scopes.push(self.lines.len());
        }
        self.lines.push((Line::statement(word, args), None));
    }

    pub fn nesting(&self) -> usize {
        self.scopes.len()
    }

    fn define(&mut self, value: Option<Id>, ty: Type, word: Word, args: Vec<Arg>) -> Arg {
        let name = self.importer.new_name();
        self.values.extend(value.zip(self.scopes.last().map(|&scope| (name, scope))));
        self.lines.push((Line { name: Some(name), ty: Some(ty), word, args }, value));
        Arg::Name(name)
    }

    fn new_variable(&mut self, ty: Type, start: Option<Arg>) -> Arg {
        let name = self.importer.new_name();
        self.variables.push(Line {
            name: Some(name),
            ty: Some(ty),
            word: Word::Var,
            args: Vec::from_iter(start),
        });
        Arg::Name(name)
    }

    fn local(&mut self, id: Id, ty: Type, start: Option<Arg>) -> Arg {
        let variable =
            self.locals.get(&id).cloned().unwrap_or_else(|| self.new_variable(ty, start));
        self.locals.insert(id, variable.clone());
        variable
    }

    pub fn value(&mut self, id: Id) -> Option<Arg> {
        let ty = self.importer.type_of(id)?;
        Some(match self.values.get(&id) {
            Some(&(name, scope)) if self.scopes.contains(&scope) => Arg::Name(name),
            Some(_) => {
                let carrier = self.carriers.get(&id).cloned();
                let carrier = carrier.unwrap_or_else(|| self.new_variable(ty.clone(), None));
                self.carriers.insert(id, carrier.clone());
                self.define(None, ty, Word::Load, vec![carrier])
            }
            None => self.importer.constant(id, ty),
        })
    }

    /// The variable and indices that stand for a pointer, and the type there.
    fn place(&mut self, pointer: Id) -> Option<(Vec<Arg>, Type)> {
        let donor = self.importer.donor;
        let (root, indices) = donor.pointer_path(pointer);
        let whole = self.importer.ty(donor.pointee(root)?.1)?;
        let local = self.locals.get(&root).cloned();
        let mut args = vec![local.unwrap_or_else(|| self.importer.private(root, whole.clone()))];
        let mut ty = &whole;
        for index in indices {
            let is_usable = self.importer.type_of(index).is_some_and(|ty| is_index(&ty));
            let arg = match donor.constant_u32(index) {
                None if is_usable && self.values.contains_key(&index) => self.value(index)?,
                known => Arg::Literal(known.unwrap_or(0) % part_count(ty)?),
            };
            ty = part(ty, arg.literal())?;
            args.push(arg);
        }
        Some((args, ty.clone()))
    }

    /// Imports a block but for its branch, and gives its successors' phis their values.
    pub fn block(&mut self, label: Id) {
        let donor = self.importer.donor;
        for inst in donor.block(label).insts().iter().map(|&inst| &donor[inst]) {
            if self.instruction(inst).is_none() {
                self.stand_in(inst);
            }
        }
        let mut successors: Vec<Id> = donor.successors(label).collect();
        successors.sort_unstable();
        successors.dedup();
        for phi in successors.into_iter().flat_map(|next| donor.phis(next)) {
            self.feed_phi(&donor[phi], label);
        }
    }

    fn feed_phi(&mut self, phi: &Inst, from: Id) -> Option<()> {
        let ty = self.importer.ty(phi.ty?)?;
        let value = self.value(phi.incoming().find(|each| each.1 == from)?.0)?;
        let variable = self.local(phi.result?, ty, None);
        self.say(Word::Store, [variable, value]);
        Some(())
    }

    fn instruction(&mut self, inst: &Inst) -> Option<()> {
        let ty = inst.ty.and_then(|ty| self.importer.ty(ty));
        match inst.op {
            Op::Variable => {
                let ty = self.importer.ty(self.importer.donor.pointee(inst.result?)?.1)?;
                let start = inst.id(1).map(|id| self.importer.constant(id, ty.clone()));
                self.local(inst.result?, ty, start);
            }
            Op::Phi => {
                let variable = self.local(inst.result?, ty.clone()?, None);
                self.define(inst.result, ty?, Word::Load, vec![variable]);
            }
            Op::Store => self.store(inst.id(0)?, |body| body.value(inst.id(1)?))?,
            Op::CopyMemory => self.store(inst.id(0)?, |body| body.load(None, inst.id(1)?))?,
            Op::FunctionCall => self.call(inst, ty)?,
            // That covers loads, and makes loads of atomics.
            _ if inst.op != Op::ArrayLength
                && inst.id(0).is_some_and(|id| self.points_to(id, inst.ty)) =>
            {
                self.load(inst.result, inst.id(0)?)?;
            }
            _ => self.compute(inst, ty?)?,
        }
        Some(())
    }

    fn points_to(&self, pointer: Id, ty: Option<Id>) -> bool {
        self.importer.donor.pointee(pointer).is_some_and(|(_, pointee)| Some(pointee) == ty)
    }

    fn load(&mut self, result: Option<Id>, pointer: Id) -> Option<Arg> {
        let (args, ty) = self.place(pointer)?;
        Some(self.define(result, ty, Word::Load, args))
    }

    fn store(&mut self, pointer: Id, value: impl FnOnce(&mut Self) -> Option<Arg>) -> Option<()> {
        let (value, (place, _)) = (value(self)?, self.place(pointer)?);
        self.say(Word::Store, place.into_iter().chain([value]));
        Some(())
    }

    fn call(&mut self, inst: &Inst, ty: Option<Type>) -> Option<()> {
        let callee = self.importer.functions.get(&inst.id(0)?)?;
        let mut args = vec![Arg::Name(callee.name)];
        for (param, argument) in callee.params.clone().into_iter().zip(inst.ids().skip(1)) {
            match param {
                Some(Line { word: Word::Inout, ty, .. }) => {
                    let own = self.locals.get(&argument).filter(|own| !args.contains(own)).cloned();
                    args.push(own.or_else(|| Some(self.new_variable(ty?, None)))?);
                }
                Some(_) => args.push(self.value(argument)?),
                None => {}
            }
        }
        match ty {
            Some(ty) => drop(self.define(inst.result, ty, Word::Call, args)),
            None => self.say(Word::Call, args),
        }
        Some(())
    }

    fn compute(&mut self, inst: &Inst, ty: Type) -> Option<()> {
        let (opcode, first) = match self.importer.donor.glsl_op(inst) {
            Some(op) => (Opcode::Glsl(op), 2),
            None => (Opcode::Core(inst.op), 0),
        };
        let (operator, operands) = (Operator::of(opcode)?, inst.operands.get(first..)?);
        let ids = || operands.iter().filter_map(|operand| operand.id());
        let literals: Vec<u32> = inst.words_from(first + ids().count()).collect();
        let types: Vec<Type> = ids().map(|id| self.importer.type_of(id)).collect::<Option<_>>()?;
        operator.accepts(&ty, &Vec::from_iter(&types), &literals).then_some(())?;
        let mut args: Vec<Arg> = ids().map(|id| self.value(id)).collect::<Option<_>>()?;
        args.extend(literals.into_iter().map(Arg::Literal));
        self.define(inst.result, ty, Word::Compute(operator), args);
        Some(())
    }

    /// The last operand of the result's type, or else the contents of a private variable.
    fn stand_in(&mut self, inst: &Inst) -> Option<Arg> {
        let (result, ty) = (inst.result?, self.importer.ty(inst.ty?)?);
        let is_like = |id: &Id| {
            self.values.contains_key(id) && self.importer.type_of(*id).as_ref() == Some(&ty)
        };
        let (word, arg) = match inst.ids().rfind(is_like) {
            Some(id) => {
                (Word::Compute(Operator::of(Opcode::Core(Op::CopyObject))?), self.value(id)?)
            }
            None => (Word::Load, self.importer.private(result, ty.clone())),
        };
        Some(self.define(Some(result), ty, word, vec![arg]))
    }
}
