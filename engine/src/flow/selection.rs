//! A selection or a switch whose arms meet nowhere but at its merge block.

use spvfuzz_ir::{Id, InstRef, Op};

use super::{Extent, blocks_between};
use crate::name::Name;
use crate::view::View;

pub(crate) struct Selection {
    pub header: Id,
    pub merge_inst: InstRef,
    pub branch: InstRef,
    /// The condition or the selector.
    pub chooser: Id,
    pub merge: Id,
    /// Each once: the true one before the false one, or the default before the cases.
    pub targets: Vec<Id>,
    /// All the arms together.
    pub extent: Extent,
}

impl Selection {
    /// It goes by the name of its branch, which unlike the header's label outlasts a split.
    pub fn find(view: &View, branch: &Name, op: Op) -> Option<Self> {
        Self::of(view, view.find_inst(branch).filter(|&inst| view[inst].op == op)?)
    }

    pub fn of(view: &View, branch: InstRef) -> Option<Self> {
        let header = view.block_of(branch)?;
        let merge_inst = view.merge_inst(header).filter(|_| !view.is_loop_header(header))?;
        let merge = view[merge_inst].id(0).filter(|&merge| {
            view.header_of_continue(merge).is_none_or(|looping| looping == merge)
        })?;
        let (mut targets, mut extent) = (Vec::new(), Extent::default());
        for target in view[branch].targets() {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        for &target in targets.iter().filter(|&&target| target != merge) {
            if !view.cfg_of(header).structurally_dominates(header, target) {
                extent.exits.push(target);
                continue;
            }
            let blocks = blocks_between(view, target, merge);
            let is_ours = |from: &Id| *from == header || blocks.contains(from);
            view.predecessors(target).iter().all(is_ours).then_some(())?;
            let arm = Extent::of(view, &blocks, Some(merge))?;
            extent.insts.extend(arm.insts);
            extent.exits.extend(arm.exits);
        }
        let chooser = view[branch].id(0)?;
        (targets.len() > 1 && extent.fits_in_selection(view)).then_some(Self {
            header,
            merge_inst,
            branch,
            chooser,
            merge,
            targets,
            extent,
        })
    }
}
