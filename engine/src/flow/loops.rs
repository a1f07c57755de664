//! Loops, and the forms that they are put in before they are taken apart.

use spvfuzz_ir::spirv::LoopControl;
use spvfuzz_ir::{ConstructKind, Id, IdMap, InstRef, Module, Op, Operand, Type, Use};

use super::{Extent, blocks_between};
use crate::edit::Edit;
use crate::name::Name;
use crate::picker::Picker;
use crate::view::View;

/// A loop that can both repeat and end, and whose iterations may be told apart.
pub(crate) struct Loop {
    pub header: Id,
    pub merge: Id,
    pub continue_target: Id,
    /// The block with the back edge.
    pub latch: Id,
    pub extent: Extent,
}

/// A loop whose header holds nothing but phis, and whose continue construct is one empty block.
/// So all that an iteration does is in its body, which may be copied.
pub(crate) struct OpenLoop {
    pub header: Id,
    pub merge: Id,
    /// The one block that leads to `latch`.
    pub last: Id,
    pub latch: Id,
    /// From the header up to `last`.
    pub blocks: Vec<Id>,
}

impl Loop {
    pub fn find(view: &View, header: &Name) -> Option<Self> {
        Self::of(view, view.find_block(header)?)
    }

    fn of(view: &View, header: Id) -> Option<Self> {
        let cfg = view.cfg_of(header);
        let merge_inst = &view[view.merge_inst(header)?];
        let (merge, continue_target) = (merge_inst.id(0)?, merge_inst.id(1)?);
        let latch = view.predecessors(header).into_iter().find(|&b| cfg.dominates(header, b))?;
        let blocks = blocks_between(view, header, merge);
        let extent = Extent::of(view, &blocks, Some(merge))?;
        let mut phis = view.phis(header).chain(view.phis(merge));
        let fits = cfg.is_reachable(merge)
            && extent.exits.is_empty()
            && view.header_of_merge(continue_target).is_none()
            && view.can_split_before(view.block_start(header))
            && phis.all(|phi| view[phi].ty.is_some_and(|ty| view.is_plain(ty)))
            && (!extent.is_convergent(view) || blocks.iter().all(|&b| view.is_uniform_block(b)));
        fits.then_some(Self { header, merge, continue_target, latch, extent })
    }

    /// The name of a loop that passes `test`.
    pub fn pick(pick: &mut Picker<'_>, test: impl Fn(&Self) -> bool) -> Option<Name> {
        let view = pick.view;
        let header = view.block_of(pick.inst_of(&[Op::LoopMerge], |_| true)?)?;
        Self::of(view, header).filter(test).and_then(|_| view.name_of(header))
    }

    /// Whether to propose [`Loop::split`], whose second loop hangs on how the first one ended.
    pub fn is_worth_splitting(&self, view: &View) -> bool {
        self.extent.can_copy(view)
            && !self.extent.insts.iter().any(|&inst| view.is_hard_to_judge_twice(inst))
    }

    /// Whether invocations may be at different iterations on the same trip.
    pub fn may_fall_out_of_step(&self, module: &Module) -> bool {
        self.extent.may_diverge(module)
            && !self.extent.insts.iter().any(|&inst| module.needs_uniform_index(&module[inst]))
    }

    /// Its continues are to become breaks from a switch, which cannot be made from within another.
    pub fn can_open(&self, module: &Module) -> bool {
        let cfg = module.cfg_of(self.header);
        let is_in_switch = |&label: &Id| {
            let mut inner = cfg.constructs_around(label).take_while(|c| c.header != self.header);
            inner.any(|around| around.kind == ConstructKind::Switch)
        };
        self.continue_target == self.header
            || !module.predecessors(self.continue_target).iter().any(is_in_switch)
    }

    pub fn can_copy_body(&self, module: &Module) -> bool {
        self.can_open(module) && self.extent.can_copy(module)
    }

    /// Needs [`Loop::can_open`].
    pub fn open(&self, edit: &mut Edit<'_>) -> OpenLoop {
        let (header, merge) = (self.header, self.merge);
        let (first, last) = self.isolate_header(edit);
        let merge_inst = edit.block_end(header);
        let old_target = edit[merge_inst].id(1).unwrap_or(first);
        let needs_switch = old_target != first && self.has_continues(edit, old_target);
        let latch = edit.gather(header, &[last]);
        edit.set_operand(Use { inst: merge_inst, operand: 1 }, latch);
        if needs_switch {
            let (switch, zero) = (edit.gather(first, &[header]), edit.u32(0));
            edit.make_switch(switch, zero, first, &[], old_target);
        }
        let mut blocks = blocks_between(edit, header, merge);
        blocks.retain(|&label| label != latch);
        OpenLoop { header, merge, last, latch, blocks }
    }

    /// Whether the continue target is more than the next block in line.
    fn has_continues(&self, module: &Module, target: Id) -> bool {
        let [only] = module.predecessors(target)[..] else { return true };
        let innermost = module.cfg_of(only).constructs_around(only).next();
        innermost.is_none_or(|around| around.header != self.header)
            || module.successors(only).any(|next| next != target && next != self.merge)
    }

    /// Leaves only phis in the header. Gives the block with the rest of it, and the latch.
    fn isolate_header(&self, edit: &mut Edit<'_>) -> (Id, Id) {
        self.forget_what_is_known(edit);
        let first = edit.split_block(edit.block_start(self.header));
        (first, if self.latch == self.header { first } else { self.latch })
    }

    /// Promises about the number of iterations are about to become false. So are synonyms, since a
    /// value may stay available after its copy has taken over.
    pub fn forget_what_is_known(&self, edit: &mut Edit<'_>) {
        let merge = edit.block_end(self.header);
        edit.modify(merge, |inst| {
            let hints = (LoopControl::UNROLL | LoopControl::DONT_UNROLL).bits();
            inst.operands[2] = Operand::Literal(inst.operands[2].word() & hints);
            inst.operands.truncate(3);
        });
        for &inst in &self.extent.insts {
            edit[inst].result.into_iter().for_each(|id| edit.facts.forget_synonyms(id));
        }
    }

    /// Ends the loop after as many iterations as `limit` gives, and leaves any more to a copy.
    /// `limit` makes a `u32` of at most `most`, just before the instruction that it gets.
    pub fn split(
        &self,
        edit: &mut Edit<'_>,
        most: u32,
        limit: impl FnOnce(&mut Edit<'_>, InstRef) -> Id,
    ) {
        let (header, merge) = (self.header, self.merge);
        let (first, latch) = self.isolate_header(edit);
        let blocks = blocks_between(edit, header, merge);
        let copies = edit.copy_region(&blocks, blocks[blocks.len() - 1]);
        let between = edit.end_loop_early(header, merge, &blocks);
        let second = copies.get(header);
        let copied: Vec<Id> = blocks.iter().map(|&label| copies.get(label)).collect();
        edit.end_loop_early(second, merge, &copied);
        edit.start_copy(header, &copies, between, Some(latch), |edit, phi| edit[phi].result);

        let count = edit.count_iterations(header, latch);
        let at = edit.block_end(header);
        let (limit, bool_type) = (limit(edit, at), edit.type_id(&Type::Bool));
        let goes_on = edit.value(at, Op::ULessThan, bool_type, [count, limit]);
        edit.branch_if(header, goes_on, [first, between]);
        edit.add_unused_inputs(between, header);
        let sources = edit.predecessors(between).into_iter();
        let incoming: Vec<_> = sources.map(|from| (edit.bool(from == header), from)).collect();
        let is_unfinished = edit.add_phi(between, bool_type, incoming);
        edit.make_selection(between, is_unfinished, [second, merge], merge);
        edit.facts.set_trip_count(header, most + 1);
        edit.repair(header, &blocks, &copies);
    }
}

impl Edit<'_> {
    /// Gives the loop of these blocks a new merge block, which leads to `merge`.
    pub fn end_loop_early(&mut self, header: Id, merge: Id, blocks: &[Id]) -> Id {
        let mut exits = self.predecessors(merge);
        exits.retain(|exit| blocks.contains(exit));
        let own = self.gather(merge, &exits);
        let inst = self.block_end(header);
        self.set_operand(Use { inst, operand: 0 }, own);
        own
    }

    /// Sets the phis of the copy of a loop's header: from `entry` each takes what `start` gives for
    /// its original, and it keeps its back edge if the original's `latch` is given.
    pub fn start_copy(
        &mut self,
        header: Id,
        copies: &IdMap,
        entry: Id,
        latch: Option<Id>,
        start: impl Fn(&Module, InstRef) -> Option<Id>,
    ) {
        let pairs: Vec<_> = self.phis(header).zip(self.phis(copies.get(header))).collect();
        for (phi, copy) in pairs {
            let back = latch.map(|latch| copies.get(latch));
            let kept = self[copy].incoming().find(|&(_, from)| Some(from) == back);
            let first = start(self, phi).map(|value| (value, entry));
            self.set_incoming(copy, first.into_iter().chain(kept));
        }
    }

    /// The same, for a copy that takes over where an iteration of the original ends.
    pub fn resume_in_copy(
        &mut self,
        header: Id,
        copies: &IdMap,
        entry: Id,
        latch: Id,
        loops: bool,
    ) {
        self.start_copy(header, copies, entry, loops.then_some(latch), |module, phi| {
            Some(module[phi].incoming().find(|&(_, from)| from == latch)?.0)
        });
    }

    /// A `u32` phi in a loop's header that counts up from zero.
    pub fn count_iterations(&mut self, header: Id, latch: Id) -> Id {
        let zero = self.u32(0);
        self.carry(
            header,
            latch,
            |_, _| zero,
            |edit, at, count| edit.with_u32(at, Op::IAdd, count, 1),
        )
    }

    /// A phi in a loop's header. `start` makes its first value and `next` each later one from the
    /// one before, both just before the instruction that they get.
    pub fn carry(
        &mut self,
        header: Id,
        latch: Id,
        mut start: impl FnMut(&mut Self, InstRef) -> Id,
        next: impl FnOnce(&mut Self, InstRef, Id) -> Id,
    ) -> Id {
        let entries = self.predecessors(header).into_iter().filter(|&from| from != latch);
        let mut incoming: Vec<(Id, Id)> =
            entries.map(|from| (start(self, self.block_end(from)), from)).collect();
        let ty = incoming.first().and_then(|&(value, _)| self.type_of(value));
        let phi = self.add_phi(header, ty.expect("a reachable loop has an entry"), []);
        incoming.push((next(self, self.block_end(latch), phi), latch));
        self.set_incoming(self.def_ref(phi).expect("the phi was just made"), incoming);
        phi
    }

    /// Puts the header of a new loop on the plain branch from `before` to `first`. Gives the header
    /// and the continue target, which nothing leads to yet and which branches to the header.
    pub fn begin_loop(&mut self, before: Id, first: Id, merge: Id, trips: u32) -> (Id, Id) {
        let (header, latch) = (self.gather(first, &[before]), self.add_block_before(merge));
        let branch = self.terminator(header);
        self.loop_merge(branch, merge, latch);
        self.branch(latch, header);
        self.facts.set_trip_count(header, trips);
        (header, latch)
    }
}
