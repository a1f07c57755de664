//! Adding and redirecting edges, with the phis at their ends.

use spvfuzz_ir::{At, Id, IdMap, Inst, InstRef, Op};

use crate::edit::Edit;

impl Edit<'_> {
    /// Ends a block that is being built with an `OpBranch`.
    pub fn branch(&mut self, from: Id, to: Id) -> InstRef {
        self.statement(At::EndOf(from), Op::Branch, [to])
    }

    /// Leads the edges from `sources` to `target` through a new block, and returns that.
    pub fn gather(&mut self, target: Id, sources: &[Id]) -> Id {
        let layout = self.function(self.block(target).function()).blocks();
        let block = match layout.iter().rfind(|label| sources.contains(label)) {
            Some(&last) => self.add_block_after(last),
            None => self.add_block_before(target),
        };
        self.branch(block, target);
        sources.iter().for_each(|&source| self.retarget(source, target, block));
        for phi in self.phis(target).collect::<Vec<InstRef>>() {
            let (moved, mut kept): (Vec<_>, Vec<_>) =
                self[phi].incoming().partition(|(_, from)| sources.contains(from));
            self.make_for(Some(phi));
            let value = match moved[..] {
                [] => self.placeholder_for(phi),
                [(only, _)] => only,
                _ => self.add_phi_like(block, phi, moved),
            };
            kept.push((value, block));
            self.set_incoming(phi, kept);
        }
        self.make_for(None);
        block
    }

    pub fn set_incoming(&mut self, phi: InstRef, incoming: impl IntoIterator<Item = (Id, Id)>) {
        let operands = incoming.into_iter().flat_map(|(value, from)| [value.into(), from.into()]);
        let operands = operands.collect();
        self.modify(phi, |inst| inst.operands = operands);
    }

    /// Gives the phis of `target` an input from an edge that is never taken.
    pub fn add_unused_inputs(&mut self, target: Id, source: Id) {
        for phi in self.phis(target).collect::<Vec<InstRef>>() {
            let unused = self.placeholder_for(phi);
            self.modify(phi, |inst| inst.operands.extend([unused.into(), source.into()]));
        }
    }

    /// Ends a block that ends in a plain `OpBranch` with a choice, and no merge instruction.
    pub fn branch_if(&mut self, block: Id, condition: Id, targets: [Id; 2]) {
        let branch = Inst::new(Op::BranchConditional, [condition, targets[0], targets[1]]);
        let end = self.terminator(block);
        self.replace(end, branch);
    }

    /// Copies blocks to just after `previous`. The copies leave for the same places, whose phis
    /// are told. The caller leads an edge into them, and then calls [`Edit::repair`].
    pub fn copy_region(&mut self, blocks: &[Id], previous: Id) -> IdMap {
        let mut map = IdMap::default();
        self.copy_blocks(blocks, previous, &mut map);
        for &block in blocks {
            let mut exits: Vec<Id> = self.successors(block).filter(|&b| !map.contains(b)).collect();
            exits.sort_unstable();
            exits.dedup();
            for exit in exits {
                self.add_phi_inputs(exit, map.get(block), |editor, phi| {
                    let input = editor[phi].incoming().find(|&(_, from)| from == block);
                    map.get(input.expect("a phi has an input for each predecessor").0)
                });
            }
        }
        map
    }

    /// Puts a function's blocks back in order, if one has come to stand before its dominator.
    pub fn restore_layout(&mut self, function: Id) {
        let (cfg, blocks) = (self.cfg(function), self.function(function).blocks());
        let is_early = |&label: &Id| {
            let above = cfg.immediate_dominator(label);
            above.is_some_and(|above| cfg.layout_index(above) > cfg.layout_index(label))
        };
        if blocks.iter().any(is_early) {
            self.sort_blocks(function);
        }
    }
}
