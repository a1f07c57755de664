//! A module with its names and facts, as a precondition sees it.

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use spvfuzz_ir::spirv::{Capability, FunctionControl};
use spvfuzz_ir::{
    Constant, Editor, Effect, Footprint, Id, InstRef, Module, Op, Operand, Place, Type, Use,
};

use crate::Error;
use crate::edit::Edit;
use crate::facts::{Datum, Fact, Facts};
use crate::name::{Name, Names};
use crate::opaque::Opaque;
use crate::setting::Setting;

/// An operand as a log spells it. Constants go by value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Value {
    Named(Name),
    Constant(Constant),
}

/// A checked [`Value`]. [`Edit::id`] turns it into an id.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Id(Id),
    /// A constant that the module may not declare yet.
    Constant(Constant),
}

/// One operand of one instruction, as a log spells it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UseName {
    pub inst: Name,
    pub operand: usize,
}

/// Its look-ups by name give only what may be edited: nothing that has been removed, and nothing in
/// a function with an instruction that the grammar does not know.
#[derive(Clone, Debug)]
pub(crate) struct View {
    module: Module,
    names: Names,
    pub facts: Facts,
    pub opaque: Opaque,
    pub setting: Setting,
}

impl Deref for View {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.module
    }
}

impl View {
    pub fn new(module: Module, setting: Setting) -> Result<Self, Error> {
        let (names, opaque) = (Names::new(&module), Opaque::new(&setting, &module)?);
        Ok(Self { module, names, facts: Facts::default(), opaque, setting })
    }

    /// Makes the edits of one step, and names what they made.
    pub fn edit(&mut self, step: u32, apply: impl FnOnce(&mut Edit<'_>)) -> Footprint {
        let mut edit = Edit::new(Editor::new(&mut self.module), &mut self.facts, &mut self.opaque);
        apply(&mut edit);
        let footprint = edit.into_footprint();
        self.names.record(step, &footprint.created, &self.module);
        footprint
    }

    /// The module, once no more steps follow.
    pub fn into_module(mut self) -> Module {
        if !self.names.is_from_input(InstRef(self.inst_bound().saturating_sub(1))) {
            self.withdraw_broken_promises();
            Editor::new(&mut self.module).complete_interfaces();
        }
        self.module
    }

    /// Drops `Pure` and `Const` from functions to which steps added effects, so that no
    /// transformation has to mind them.
    fn withdraw_broken_promises(&mut self) {
        const PROMISES: u32 = FunctionControl::PURE.union(FunctionControl::CONST).bits();
        for function in self.functions().to_vec() {
            let Some(inst) = self.def_ref(function) else { continue };
            let control = self[inst].literal(0).unwrap_or(0);
            let is_added_effect = |inst| {
                !self.is_from_input(inst)
                    && !matches!(self.effect(&self[inst]), Effect::Pure | Effect::Layout)
            };
            let has_added_effect = |&each: &Id| self.body(each).any(is_added_effect);
            if control & PROMISES != 0
                && self.call_graph().reachable_from(function).iter().any(has_added_effect)
            {
                let kept = Operand::Literal(control & !PROMISES);
                Editor::new(&mut self.module).set_operand(Use { inst, operand: 0 }, kept);
            }
        }
    }

    pub fn name(&self, inst: InstRef) -> Option<Name> {
        self.names.of(inst, self)
    }

    pub fn name_of(&self, id: Id) -> Option<Name> {
        self.name(self.def_ref(id)?)
    }

    pub fn name_use(&self, usage: Use) -> Option<UseName> {
        Some(UseName { inst: self.name(usage.inst)?, operand: usage.operand })
    }

    pub fn spell(&self, id: Id) -> Option<Value> {
        let is_global = matches!(self.place(self.def_ref(id)?), Place::Section(_));
        let constant = is_global.then(|| self.describe_constant(id)).flatten();
        constant.map(Value::Constant).or_else(|| self.name_of(id).map(Value::Named))
    }

    /// Whether the module has a capability, or a step may add it.
    pub fn may_declare(&self, capability: Capability) -> bool {
        self.has_capability(capability) || self.setting.capabilities.contains(&(capability as u32))
    }

    pub fn is_from_input(&self, inst: InstRef) -> bool {
        self.names.is_from_input(inst)
    }

    /// Whether an instruction is in a reachable block of a function that may be edited.
    pub fn is_editable(&self, inst: InstRef) -> bool {
        self.block_of(inst).is_some_and(|label| self.is_editable_block(label))
    }

    pub fn is_editable_block(&self, label: Id) -> bool {
        self.is_block(label)
            && !self.function(self.block(label).function()).is_opaque()
            && self.cfg_of(label).is_reachable(label)
    }

    /// The id of anything that has one.
    pub fn find_id(&self, name: &Name) -> Option<Id> {
        let inst =
            self.names.find(name, self).filter(|&inst| self.place(inst) != Place::Removed)?;
        self[inst].result
    }

    /// An instruction of a reachable block.
    pub fn find_inst(&self, name: &Name) -> Option<InstRef> {
        self.names.find(name, self).filter(|&inst| self.is_editable(inst))
    }

    /// An instruction before which an ordinary one can go. A header's branch stands for its merge
    /// instruction, so that the place outlasts the steps that made the block a header or not.
    pub fn find_place(&self, name: &Name) -> Option<InstRef> {
        let inst = self.find_inst(name)?;
        match self[inst].is_terminator() {
            true => Some(self.block_end(self.block_of(inst)?)),
            false => Some(inst).filter(|&inst| self.can_insert_before(inst)),
        }
    }

    /// The label of a reachable block.
    pub fn find_block(&self, name: &Name) -> Option<Id> {
        self.find_id(name).filter(|&label| self.is_editable_block(label))
    }

    /// A function that has a body.
    pub fn find_function(&self, name: &Name) -> Option<Id> {
        let function = self.find_id(name).filter(|&id| self.is_function(id))?;
        self.is_editable_block(*self.function(function).blocks().first()?).then_some(function)
    }

    /// A use that may take any value of its type, with the value that it has and where a new one
    /// has to be available.
    pub fn find_use(&self, name: &UseName) -> Option<(Use, Id, InstRef)> {
        let usage = Use { inst: self.find_inst(&name.inst)?, operand: name.operand };
        let current =
            self[usage.inst].id(usage.operand).filter(|_| self.accepts_any_value(usage))?;
        Some((usage, current, self.site_of(usage).filter(|&site| self.is_editable(site))?))
    }

    /// A named value that is available just before `at`.
    pub fn find_value(&self, name: &Name, at: InstRef) -> Option<Id> {
        self.find_id(name).filter(|&id| self.is_available(id, at))
    }

    /// A value of type `ty` that is available just before `at`.
    pub fn find_source(&self, value: &Value, ty: Id, at: InstRef) -> Option<Source> {
        match value {
            Value::Named(name) => {
                self.find_value(name, at).filter(|&id| self.type_of(id) == Some(ty)).map(Source::Id)
            }
            Value::Constant(constant) => (self.is_plain(ty)
                && self.find_type(&constant.ty) == Some(ty))
            .then(|| Source::Constant(constant.clone())),
        }
    }

    /// A stable value of any plain type that is available just before `at`, with that type.
    pub fn find_stable_source(&self, value: &Value, at: InstRef) -> Option<(Source, Type)> {
        match value {
            Value::Named(name) => {
                let id = self.find_value(name, at).filter(|&id| self.is_stable(id))?;
                Some((Source::Id(id), self.describe_type(self.type_of(id)?)?))
            }
            Value::Constant(constant) => self
                .can_declare(&constant.ty)
                .then(|| (Source::Constant(constant.clone()), constant.ty.clone())),
        }
    }

    /// The type of a value or of one of its parts.
    pub fn type_of_datum(&self, datum: &Datum) -> Option<Id> {
        datum.path.iter().try_fold(self.type_of(datum.id)?, |ty, &index| self.part_type(ty, index))
    }

    /// Whether a block, or one that dominates it, is known never to run.
    pub fn is_dead(&self, label: Id) -> bool {
        let cfg = self.cfg_of(label);
        let dominators =
            std::iter::successors(Some(label), |&below| cfg.immediate_dominator(below));
        // Either list settles the question by itself, so stop at the end of the shorter one.
        dominators.zip(self.facts.all(Fact::DeadBlock)).any(|(above, &dead)| {
            self.facts.holds(Fact::DeadBlock, above) || cfg.dominates(dead, label)
        })
    }

    pub fn is_dead_inst(&self, inst: InstRef) -> bool {
        self.block_of(inst).is_some_and(|label| self.is_dead(label))
    }

    pub fn is_irrelevant(&self, value: Id) -> bool {
        self.facts.holds(Fact::IrrelevantValue, value)
    }

    pub fn points_to_irrelevant(&self, pointer: Id) -> bool {
        self.facts.holds(Fact::IrrelevantPointee, self.pointer_root(pointer))
    }

    /// Whether two reads of a value are sure to agree, now and after later steps. Only then may a
    /// step read it twice, or call something its synonym.
    pub fn is_stable(&self, value: Id) -> bool {
        !self.is_irrelevant(value)
            && !self.facts.holds(Fact::Speculated, value)
            && self.op_of(value) != Some(Op::Undef)
    }
}
