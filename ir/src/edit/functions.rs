//! Edits to functions, their parameters and their variables.

use spirv::{Op, StorageClass};

use super::{At, Editor};
use crate::{Function, Id, Inst, InstRef, Place, Use};

impl Editor<'_> {
    /// Adds a function with no parameters and an empty entry block. Returns its id and that label.
    pub fn add_function(&mut self, return_type: Id) -> (Id, Id) {
        let ty = self.declare(Inst::new(Op::TypeFunction, [return_type]));
        let id = self.fresh_id();
        let mut inst =
            Inst::typed::<Id>(Op::Function, return_type, []).with_literals([0]).with_ids([ty]);
        inst.result = Some(id);
        self.create(inst, Place::Function(id));
        let end = self.store(Inst::bare(Op::FunctionEnd), Place::Function(id));
        self.module.functions.insert(id, Function { tail: vec![end], ..Function::default() });
        self.module.function_order.push(id);
        self.module.calls.take();
        (id, self.add_block(id, 0))
    }

    /// Removes a function that nothing calls.
    pub fn remove_function(&mut self, id: Id) {
        while let Some(&last) = self.function(id).blocks().last() {
            self.remove_block(last);
        }
        for inst in self.function_insts(id).collect::<Vec<InstRef>>() {
            self.remove(inst);
        }
        self.module.functions.remove(&id);
        self.module.function_order.retain(|&each| each != id);
        self.module.calls.take();
    }

    /// Swaps two functions in the layout.
    pub fn swap_functions(&mut self, first: Id, second: Id) {
        for id in &mut self.module.function_order {
            if *id == first || *id == second {
                *id = if *id == first { second } else { first };
            }
        }
        self.module.calls.take();
    }

    /// Appends a parameter and retypes the function. Its calls are left as they are.
    pub fn add_parameter(&mut self, function: Id, ty: Id) -> Id {
        let handle = self
            .create(Inst::typed::<Id>(Op::FunctionParameter, ty, []), Place::Function(function));
        let param = self.result(handle);
        self.function_mut(function).params.push(param);
        self.retype(function);
        param
    }

    /// Keeps these of a function's parameters, in this order, and retypes it. Its calls are left as
    /// they are. The others are removed, but their ids may be defined again by new instructions.
    pub fn set_parameters(&mut self, function: Id, params: Vec<Id>) {
        let mut dropped = self.function(function).params.clone();
        dropped.retain(|param| !params.contains(param));
        for def in dropped.into_iter().filter_map(|id| self.def_ref(id)).collect::<Vec<InstRef>>() {
            self.remove(def);
        }
        self.function_mut(function).params = params;
        self.retype(function);
    }

    /// Points a function at the type that fits its return type and parameters. The old type goes if
    /// nothing else uses it.
    pub fn retype(&mut self, function: Id) {
        let Some(def) = self.def_ref(function) else { return };
        let params =
            self.function(function).params().iter().filter_map(|&param| self.type_of(param));
        let signature = Inst::new(Op::TypeFunction, self[def].ty.into_iter().chain(params));
        let (old, new) = (self[def].id(1), self.declare(signature));
        self.set_operand(Use { inst: def, operand: 1 }, new);
        if let Some(unused) =
            old.filter(|&old| self.uses(old).is_empty()).and_then(|old| self.def_ref(old))
        {
            self.remove(unused);
        }
    }

    pub fn add_local_variable(&mut self, function: Id, pointee: Id, initializer: Option<Id>) -> Id {
        let variable = self.variable(StorageClass::Function, pointee, initializer);
        self.insert_value(self.variables_start(function), variable)
    }

    /// Where a function's next variable can go.
    pub fn variables_start(&self, function: Id) -> At {
        let entry = self.function(function).blocks()[0];
        self.block(entry).insts().first().map_or(At::EndOf(entry), |&first| first.into())
    }
}
