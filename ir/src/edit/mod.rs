//! The editor: the one way to change a module. It keeps definitions, uses and positions right, and
//! drops the cached analyses that a change outdates.

mod blocks;
mod copy;
mod declare;
mod functions;

use std::ops::Deref;

use spirv::Op;

pub use copy::IdMap;

use crate::module::{is_annotation, mentions};
use crate::{Id, Inst, InstRef, Module, Operand, Place, Section, Use, grammar};

/// Where an instruction goes. Several inserted at the same `At` stand in the order of insertion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    Before(InstRef),
    /// After all that a block holds, for one that is being built.
    EndOf(Id),
}

impl From<InstRef> for At {
    fn from(inst: InstRef) -> Self {
        Self::Before(inst)
    }
}

/// A new function, parameter, label, global variable or instruction of a block.
#[derive(Clone, Copy, Debug)]
pub struct Created {
    pub inst: InstRef,
    /// What it is a copy of, or was made for.
    pub origin: Option<InstRef>,
    pub is_copy: bool,
    /// See [`Editor::tag`].
    pub tag: Option<u32>,
}

/// What an editor did.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// In order.
    pub created: Vec<Created>,
    /// The instructions that it changed or moved, with repeats.
    pub changed: Vec<InstRef>,
}

/// Reads go through to the module. A handle or id given to it must be one that the module holds.
pub struct Editor<'a> {
    module: &'a mut Module,
    footprint: Footprint,
    origin: Option<InstRef>,
    tag: Option<u32>,
}

impl Deref for Editor<'_> {
    type Target = Module;

    fn deref(&self) -> &Module {
        self.module
    }
}

impl<'a> Editor<'a> {
    pub fn new(module: &'a mut Module) -> Self {
        Self { module, footprint: Footprint::default(), origin: None, tag: None }
    }

    pub fn into_footprint(self) -> Footprint {
        self.footprint
    }

    /// Says that what is made from here on is for `origin`, such as one of a function's calls.
    pub fn make_for(&mut self, origin: Option<InstRef>) {
        self.origin = origin;
    }

    /// The same for something that is not in the module, known by a number of the caller's own.
    pub fn tag(&mut self, tag: Option<u32>) {
        self.tag = tag;
    }

    /// An id for an instruction that is inserted later, with its `result` set to this.
    pub fn fresh_id(&mut self) -> Id {
        self.module.header[3] += 1;
        Id(self.bound() - 1)
    }

    /// Inserts an instruction, and gives it a result id if it takes one and has none.
    pub fn insert(&mut self, at: impl Into<At>, inst: Inst) -> InstRef {
        let handle = self.create(inst, Place::Removed);
        self.attach(handle, at.into());
        handle
    }

    /// Inserts an instruction that has a result, and returns that.
    pub fn insert_value(&mut self, at: impl Into<At>, inst: Inst) -> Id {
        let handle = self.insert(at, inst);
        self.result(handle)
    }

    /// Inserts `op` on id operands, with a result of type `ty`.
    pub fn value(
        &mut self,
        at: impl Into<At>,
        op: Op,
        ty: Id,
        ids: impl IntoIterator<Item = Id>,
    ) -> Id {
        self.insert_value(at, Inst::typed(op, ty, ids))
    }

    /// Inserts `op` on id operands, with no result.
    pub fn statement(
        &mut self,
        at: impl Into<At>,
        op: Op,
        ids: impl IntoIterator<Item = Id>,
    ) -> InstRef {
        self.insert(at, Inst::new(op, ids))
    }

    /// Changes an instruction in place. It keeps its handle, and so its name.
    pub fn modify(&mut self, handle: InstRef, change: impl FnOnce(&mut Inst)) {
        self.invalidate(handle);
        self.unlink(handle);
        let inst = &mut self.module.slots[handle.index()].inst;
        let old_op = inst.op;
        change(inst);
        if inst.op != old_op {
            self.module.by_op.entry(inst.op).or_default().push(handle);
        }
        self.module.link(handle);
        self.invalidate(handle);
        self.footprint.changed.push(handle);
    }

    /// Puts another instruction in the place of one. It takes over the result id, if it has a result.
    pub fn replace(&mut self, handle: InstRef, new: Inst) {
        let old = self[handle].result;
        let result = match grammar::has_result(new.op) {
            true => Some(old.unwrap_or_else(|| self.fresh_id())),
            false => None,
        };
        if let Some(lost) = old.filter(|_| result.is_none()) {
            self.forget(lost);
        }
        self.modify(handle, |inst| *inst = Inst { result, ..new });
    }

    pub fn set_operand(&mut self, usage: Use, value: impl Into<Operand>) {
        let is_label = self[usage.inst].id(usage.operand).is_some_and(|id| self.is_block(id));
        // A new condition leaves the graph as it is.
        let kept =
            self.function_of(usage.inst).filter(|_| !is_label && self[usage.inst].is_terminator());
        let cfg = kept.map(|function| std::mem::take(&mut self.function_mut(function).cfg));
        self.modify(usage.inst, |inst| inst.operands[usage.operand] = value.into());
        if let Some((function, cfg)) = kept.zip(cfg) {
            self.function_mut(function).cfg = cfg;
        }
    }

    /// Replaces `old` wherever a function body uses it.
    pub fn replace_uses(&mut self, old: Id, new: Id) {
        for usage in self.operand_uses(old) {
            self.set_operand(usage, new);
        }
    }

    /// Moves an instruction of a block, within its function or to another.
    pub fn move_inst(&mut self, handle: InstRef, at: impl Into<At>) {
        self.detach(handle);
        self.attach(handle, at.into());
        self.footprint.changed.push(handle);
    }

    /// Removes an instruction of a block or a section, with the names and decorations of its result.
    pub fn remove(&mut self, handle: InstRef) {
        if let Some(result) = self[handle].result {
            self.forget(result);
        }
        // A source line holds for the instructions that follow too.
        if let Some(next) =
            self.next(handle).filter(|next| self.slots[next.index()].lines.is_empty())
        {
            let lines = std::mem::take(&mut self.module.slots[handle.index()].lines);
            self.module.slots[next.index()].lines = lines;
        }
        self.detach(handle);
        self.unlink(handle);
    }

    /// Drops every `OpLine` and `OpNoLine`.
    pub fn remove_lines(&mut self) {
        self.module.slots.iter_mut().for_each(|slot| slot.lines.clear());
        self.module.trailing_lines.clear();
    }

    fn result(&self, handle: InstRef) -> Id {
        self[handle].result.expect("the opcode has a result")
    }

    fn function_mut(&mut self, id: Id) -> &mut crate::Function {
        self.module.functions.get_mut(&id).expect("the id is a function")
    }

    fn block_mut(&mut self, label: Id) -> &mut crate::Block {
        self.module.blocks.get_mut(&label).expect("the id is a block")
    }

    fn store(&mut self, mut inst: Inst, place: Place) -> InstRef {
        if inst.result.is_none() && grammar::has_result(inst.op) {
            inst.result = Some(self.fresh_id());
        }
        self.module.store(inst, place, Vec::new())
    }

    /// Stores an instruction and reports it as created.
    fn create(&mut self, inst: Inst, place: Place) -> InstRef {
        let inst = self.store(inst, place);
        self.footprint.created.push(Created {
            inst,
            origin: self.origin,
            is_copy: false,
            tag: self.tag,
        });
        inst
    }

    fn attach(&mut self, handle: InstRef, at: At) {
        let (label, index) = match at {
            At::Before(next) => self.position(next).expect("the instruction is in a block"),
            At::EndOf(label) => (label, self.block(label).insts().len()),
        };
        self.block_mut(label).insts.insert(index, handle);
        self.renumber(label, index);
        self.function_mut(self.block(label).function()).size += 1;
        self.invalidate(handle);
    }

    fn detach(&mut self, handle: InstRef) {
        self.invalidate(handle);
        match self.place(handle) {
            Place::Block { label, index } => {
                self.block_mut(label).insts.remove(index as usize);
                self.renumber(label, index as usize);
                self.function_mut(self.block(label).function()).size -= 1;
            }
            Place::Section(section) => {
                self.module.sections[section as usize].retain(|&inst| inst != handle);
            }
            Place::Function(_) | Place::Removed => {}
        }
        self.module.slots[handle.index()].place = Place::Removed;
    }

    fn renumber(&mut self, label: Id, from: usize) {
        let Module { blocks, slots, .. } = &mut *self.module;
        for (index, inst) in blocks[&label].insts.iter().enumerate().skip(from) {
            slots[inst.index()].place = Place::Block { label, index: index as u32 };
        }
    }

    fn unlink(&mut self, handle: InstRef) {
        let inst = self[handle].clone();
        if let Some(result) = inst.result {
            self.module.defs[result.index()] = 0;
        }
        for id in mentions(&inst) {
            let users = self.module.uses.entry(id).or_default();
            if let Some(index) = users.iter().rposition(|&user| user == handle) {
                users.swap_remove(index);
            }
            if is_annotation(inst.op) {
                self.module.annotated_by.entry(id).or_default().retain(|&user| user != handle);
            }
        }
    }

    /// Drops what the module's sections say about an id that is going away.
    fn forget(&mut self, id: Id) {
        if matches!(self.def_ref(id).map(|def| self.place(def)), Some(Place::Section(_))) {
            self.module.declared.retain(|_, declared| *declared != id);
        }
        for user in self.uses(id).to_vec() {
            match (self.place(user), self[user].op) {
                (Place::Section(_), Op::EntryPoint | Op::GroupDecorate) => {
                    self.modify(user, |inst| inst.operands.retain(|each| each.id() != Some(id)));
                }
                (Place::Section(Section::Names | Section::Annotations), _)
                    if self[user].id(0) == Some(id) =>
                {
                    self.remove(user);
                }
                _ => {}
            }
        }
    }

    fn invalidate(&mut self, handle: InstRef) {
        self.module.uniformity.take();
        if self.module.has_convergent_code.get().is_some()
            && self.is_convergent_itself(&self[handle])
        {
            self.module.has_convergent_code.take();
        }
        let inst = &self[handle];
        if matches!(inst.op, Op::FunctionCall | Op::EntryPoint) {
            self.module.calls.take();
        } else if (inst.is_terminator() || inst.is_merge())
            && let Some(function) = self.function_of(handle)
        {
            self.function_mut(function).cfg.take();
        }
    }
}
