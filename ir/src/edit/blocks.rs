//! Edits to blocks and the edges between them.

use spirv::Op;

use super::{At, Editor};
use crate::{Block, Id, Inst, InstRef, Module, Place, Use};

impl Editor<'_> {
    /// Adds an empty block just after another in the layout. Give it a terminator before asking
    /// for any analysis of its function.
    pub fn add_block_after(&mut self, previous: Id) -> Id {
        let function = self.block(previous).function();
        self.add_block(function, self.layout_position(previous) + 1)
    }

    /// The same, just before another block.
    pub fn add_block_before(&mut self, next: Id) -> Id {
        self.add_block(self.block(next).function(), self.layout_position(next))
    }

    pub(super) fn add_block(&mut self, function: Id, index: usize) -> Id {
        let handle = self.create(Inst::bare(Op::Label), Place::Function(function));
        let label = self.result(handle);
        self.module.blocks.insert(label, Block { function, insts: Vec::new() });
        self.list_block(label, index);
        label
    }

    /// Moves a block to just after another, which may be in another function.
    pub fn move_block_after(&mut self, label: Id, previous: Id) {
        self.unlist_block(label);
        let function = self.block(previous).function();
        self.block_mut(label).function = function;
        if let Some(def) = self.def_ref(label) {
            self.module.slots[def.index()].place = Place::Function(function);
            self.module.calls.take();
        }
        self.list_block(label, self.layout_position(previous) + 1);
    }

    /// Lays a function's blocks out in structured order, with the unreachable ones last.
    pub fn sort_blocks(&mut self, function: Id) {
        let (cfg, blocks) = (self.cfg(function), self.function(function).blocks());
        let rest = blocks.iter().copied().filter(|&label| !cfg.is_structurally_reachable(label));
        let sorted = cfg.structured_order().chain(rest).collect();
        let function = self.function_mut(function);
        function.blocks = sorted;
        function.cfg.take();
        self.module.calls.take();
    }

    /// Removes a block and all that it holds. The phis of its successors lose their inputs from it.
    pub fn remove_block(&mut self, label: Id) {
        for successor in self.successors(label).collect::<Vec<Id>>() {
            if self.is_block(successor) {
                self.remove_phi_inputs(successor, label);
            }
        }
        while let Some(&last) = self.block(label).insts().last() {
            self.remove(last);
        }
        self.unlist_block(label);
        self.module.blocks.remove(&label);
        if let Some(def) = self.def_ref(label) {
            self.remove(def);
        }
    }

    /// Makes `first` the start of a new block, which the old one branches to, and returns its label.
    /// A loop header keeps its `OpLoopMerge`. See [`Module::can_split_before`].
    pub fn split_block(&mut self, first: InstRef) -> Id {
        let (old, index) = self.position(first).expect("the instruction is in a block");
        let loop_merge = self.merge_inst(old).filter(|_| self.is_loop_header(old));
        let new = self.add_block_after(old);
        let moved = self.block_mut(old).insts.split_off(index);
        self.block_mut(new).insts = moved;
        self.renumber(new, 0);
        for successor in self.successors(new).collect::<Vec<Id>>() {
            self.rename_phi_predecessor(successor, old, new);
        }
        if let Some(merge) = loop_merge {
            self.move_inst(merge, At::EndOf(old));
            if self[merge].id(1) == Some(old) {
                self.set_operand(Use { inst: merge, operand: 1 }, new);
            }
        }
        self.statement(At::EndOf(old), Op::Branch, [new]);
        new
    }

    /// Inserts an `OpSelectionMerge` with no hint.
    pub fn selection_merge(&mut self, at: impl Into<At>, merge: Id) -> InstRef {
        self.insert(at, Inst::new(Op::SelectionMerge, [merge]).with_literals([0]))
    }

    /// Inserts an `OpLoopMerge` with no hint.
    pub fn loop_merge(&mut self, at: impl Into<At>, merge: Id, continue_target: Id) -> InstRef {
        self.insert(at, Inst::new(Op::LoopMerge, [merge, continue_target]).with_literals([0]))
    }

    /// Puts an `OpPhi` of (value, predecessor) pairs at the start of a block.
    pub fn add_phi(
        &mut self,
        label: Id,
        ty: Id,
        incoming: impl IntoIterator<Item = (Id, Id)>,
    ) -> Id {
        let at = self.block(label).insts().first().map_or(At::EndOf(label), |&first| first.into());
        self.value(at, Op::Phi, ty, incoming.into_iter().flat_map(<[Id; 2]>::from))
    }

    /// Makes a block's terminator go to `new` wherever it went to `old`. Phis are left as they are.
    pub fn retarget(&mut self, label: Id, old: Id, new: Id) {
        self.modify(self.terminator(label), |inst| {
            inst.map_ids(|id| if id == old { new } else { id })
        });
    }

    /// In the phis of `label`, what came from `old` now comes from `new`.
    pub fn rename_phi_predecessor(&mut self, label: Id, old: Id, new: Id) {
        for phi in self.phis(label).collect::<Vec<InstRef>>() {
            self.modify(phi, |inst| inst.map_ids(|id| if id == old { new } else { id }));
        }
    }

    /// Gives each phi of `label` an input from a new predecessor.
    pub fn add_phi_inputs(
        &mut self,
        label: Id,
        predecessor: Id,
        mut value_for: impl FnMut(&mut Self, InstRef) -> Id,
    ) {
        for phi in self.phis(label).collect::<Vec<InstRef>>() {
            let value = value_for(self, phi);
            self.modify(phi, |inst| inst.operands.extend([value.into(), predecessor.into()]));
        }
    }

    pub fn remove_phi_inputs(&mut self, label: Id, predecessor: Id) {
        for phi in self.phis(label).collect::<Vec<InstRef>>() {
            let kept = self[phi].incoming().filter(|&(_, from)| from != predecessor);
            let operands = kept.flat_map(|(value, from)| [value.into(), from.into()]).collect();
            self.modify(phi, |inst| inst.operands = operands);
        }
    }

    fn layout_position(&self, label: Id) -> usize {
        let blocks = self.function(self.block(label).function()).blocks();
        blocks.iter().rposition(|&each| each == label).expect("a block is listed in its function")
    }

    fn list_block(&mut self, label: Id, index: usize) {
        let (function, size) = owner_and_size(self, label);
        let function = self.function_mut(function);
        function.blocks.insert(index, label);
        function.size += size;
        function.cfg.take();
    }

    fn unlist_block(&mut self, label: Id) {
        let index = self.layout_position(label);
        let (function, size) = owner_and_size(self, label);
        let function = self.function_mut(function);
        function.blocks.remove(index);
        function.size -= size;
        function.cfg.take();
    }
}

fn owner_and_size(module: &Module, label: Id) -> (Id, usize) {
    let block = module.block(label);
    (block.function(), block.insts().len())
}
