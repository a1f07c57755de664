//! The code between two instructions, with any whole constructs that lie between them.

use serde::{Deserialize, Serialize};
use spvfuzz_ir::{Id, IdMap, InstRef, Module, Op};

use super::{Extent, blocks_between};
use crate::edit::Edit;
use crate::name::Name;
use crate::picker::Picker;
use crate::view::View;

/// A span as a log spells it. `until` is the first instruction after it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SpanName {
    pub from: Name,
    pub until: Name,
}

/// It may be left early by a break, a continue or a return, and so fits inside a new selection.
pub(crate) struct Span {
    pub from: InstRef,
    pub until: InstRef,
    pub extent: Extent,
}

/// A span that has blocks of its own. `before` and `last` end in a plain `OpBranch`, and `first`
/// and `after` have no phis.
pub(crate) struct Region {
    pub before: Id,
    pub first: Id,
    pub last: Id,
    pub after: Id,
    pub blocks: Vec<Id>,
}

/// The block that follows one at the same depth: a header's merge block, or a successor that
/// nothing else leads to.
pub(crate) fn next_in_line(module: &Module, label: Id) -> Option<Id> {
    match module.merge_inst(label) {
        Some(merge) => module[merge].id(0).filter(|&merge| {
            module.cfg_of(label).is_reachable(merge) && !is_continue_target(module, merge)
        }),
        None => own_successor(module, label),
    }
}

fn own_successor(module: &Module, label: Id) -> Option<Id> {
    let cfg = module.cfg_of(label);
    let is_own = |&next: &Id| {
        let is_ours = |&from: &Id| from == label || cfg.structurally_dominates(next, from);
        !cfg.structurally_dominates(next, label)
            && module.header_of_merge(next).is_none()
            && !is_continue_target(module, next)
            && module.predecessors(next).iter().all(is_ours)
    };
    module.successors(label).find(is_own)
}

fn is_continue_target(module: &Module, label: Id) -> bool {
    module.header_of_continue(label).is_some_and(|header| header != label)
}

/// The blocks in line after the one that a span starts in. From a loop's header, that is its body.
fn line_after(module: &Module, start: Id) -> impl Iterator<Item = Id> {
    let next = if module.is_loop_header(start) { own_successor } else { next_in_line };
    std::iter::successors(next(module, start), |&label| next_in_line(module, label))
}

impl Span {
    pub fn find(view: &View, name: &SpanName) -> Option<Self> {
        Self::between(view, view.find_place(&name.from)?, view.find_place(&name.until)?)
    }

    pub fn between(view: &View, from: InstRef, until: InstRef) -> Option<Self> {
        (view.can_split_before(from) && view.can_split_before(until)).then_some(())?;
        // A loop's merge instruction stays in its header.
        let settle = |inst: InstRef| match view[inst].op {
            Op::LoopMerge => view.next(inst),
            _ => Some(inst),
        };
        let (from, until) = (settle(from)?, settle(until)?);
        let ((first, start), (last, end)) = (view.position(from)?, view.position(until)?);
        let mut extent = Extent::default();
        if first == last {
            extent.insts = view.block(first).insts().get(start..end)?.to_vec();
        } else {
            let blocks = blocks_up_to(view, first, last)?;
            extent = Extent::of(view, &blocks, Some(last))?;
            view.predecessors(last).iter().all(|from| blocks.contains(from)).then_some(())?;
            extent.insts.drain(..start);
            extent.insts.extend(&view.block(last).insts()[..end]);
        }
        (!extent.insts.is_empty() && extent.fits_in_selection(view)).then_some(Self {
            from,
            until,
            extent,
        })
    }

    pub fn name(&self, view: &View) -> Option<SpanName> {
        Some(SpanName { from: view.name(self.from)?, until: view.name(self.until)? })
    }
}

fn blocks_up_to(module: &Module, first: Id, last: Id) -> Option<Vec<Id>> {
    let cfg = module.cfg_of(first);
    (cfg.dominates(first, last) && !module.is_loop_header(last)).then_some(())?;
    let (mut blocks, mut current) = (Vec::new(), first);
    for next in line_after(module, first) {
        match current == first && module.is_loop_header(first) {
            true => blocks.push(first),
            false => blocks.extend(blocks_between(module, current, next)),
        }
        if next == last {
            return Some(blocks);
        }
        current = next;
    }
    None
}

impl Picker<'_> {
    /// A span that passes `test`. Most hold more than one block, where there are several in line.
    pub fn span(&mut self, mut test: impl FnMut(&Span) -> bool) -> Option<Span> {
        (0..6).find_map(|_| {
            let from = self.place()?;
            self.span_from(from).filter(&mut test)
        })
    }

    pub fn span_from(&mut self, from: InstRef) -> Option<Span> {
        let view = self.view;
        let (first, start) = view.position(from)?;
        let reach = self.one_of(&[0, 1, 1, 2, 3, 5, 9])?;
        let line = line_after(view, first).take(reach).filter(|&b| !view.is_loop_header(b));
        let ends = match line.last() {
            Some(last) => view.block(last).insts(),
            None => &view.block(first).insts()[start + 1..],
        };
        let until = self.search(|pick| pick.one_of(ends).filter(|&i| view.can_insert_before(i)))?;
        Span::between(view, from, until)
    }
}

impl Edit<'_> {
    pub fn carve(&mut self, span: &Span) -> Region {
        let (before, first) = self.open_gap(span.from);
        let (last, after) = self.open_gap(span.until);
        Region { before, first, last, after, blocks: blocks_between(self, first, after) }
    }

    /// Runs a region if `condition` holds, and else a copy of it. Returns the copy's first block.
    pub fn choose_between_copies(&mut self, region: &Region, condition: Id) -> Id {
        let copies = self.copy_region(&region.blocks, region.last);
        let copy = copies.get(region.first);
        self.make_selection(region.before, condition, [region.first, copy], region.after);
        self.repair(region.before, &region.blocks, &copies);
        copy
    }

    /// Makes `header`, which ends in a plain `OpBranch`, switch on a 32-bit selector.
    pub fn make_switch(
        &mut self,
        header: Id,
        selector: Id,
        default: Id,
        cases: &[(u32, Id)],
        merge: Id,
    ) {
        let start = spvfuzz_ir::Inst::new(Op::Switch, [selector, default]);
        let switch =
            cases.iter().fold(start, |inst, &(n, to)| inst.with_literals([n]).with_ids([to]));
        let branch = self.terminator(header);
        self.selection_merge(branch, merge);
        self.replace(branch, switch);
    }

    /// [`Edit::repair`] where nothing was copied.
    pub fn repair_alone(&mut self, top: Id, blocks: &[Id]) {
        self.repair(top, blocks, &IdMap::default());
    }
}
