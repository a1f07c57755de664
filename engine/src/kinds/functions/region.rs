//! A stretch of a function that could be a function of its own.

use rustc_hash::FxHashSet;
use spirv::{Decoration, StorageClass};

use super::parameters::MAX_PARAMETERS;
use crate::kinds::prelude::*;

/// The most blocks that a region may have.
const MAX_BLOCKS: usize = 256;

/// The code from one instruction up to another, which is entered and left in no other way.
pub(super) struct Region {
    pub from: InstRef,
    pub until: InstRef,
    /// Its blocks in layout order, but for the one that holds `from`.
    pub later_blocks: Vec<Id>,
    pub insts: Vec<InstRef>,
    /// What it uses of the function's earlier values and variables.
    pub inputs: Vec<Id>,
    /// Earlier instructions whose results cannot be passed and are made again, operands first.
    pub repeated: Vec<InstRef>,
    /// Its values that are used after it, each with those uses.
    pub outputs: Vec<(Id, Vec<Use>)>,
}

impl Region {
    /// Both instructions have to be places in reachable blocks.
    pub fn between(view: &View, from: InstRef, until: InstRef) -> Option<Self> {
        let ((first, start), (last, end)) = (view.position(from)?, view.position(until)?);
        if !view.can_split_before(from)
            || !view.can_split_before(until)
            || view[until].op == Op::LoopMerge
        {
            return None;
        }
        let later_blocks =
            if first == last { Vec::new() } else { blocks_after(view, first, last)? };
        let mut insts = Vec::new();
        for &block in std::iter::once(&first).chain(&later_blocks) {
            let all = view.block(block).insts();
            let range =
                if block == first { start } else { 0 }..if block == last { end } else { all.len() };
            // A loop's merge instruction stays behind in its header.
            let stays = |&inst: &InstRef| block == first && view[inst].op == Op::LoopMerge;
            insts.extend(all.get(range)?.iter().filter(|inst| !stays(inst)));
        }
        let (inputs, repeated, outputs) = Default::default();
        let mut region = Self { from, until, later_blocks, insts, inputs, repeated, outputs };
        region.find_values(view)?;
        (!region.insts.is_empty()).then_some(region)
    }

    fn find_values(&mut self, view: &View) -> Option<()> {
        let inside: FxHashSet<InstRef> = self.insts.iter().copied().collect();
        for inst in self.insts.clone() {
            if view.effect(&view[inst]) == Effect::Debug {
                continue;
            }
            can_leave_function(view, &view[inst]).then_some(())?;
            for id in view[inst].ids() {
                if !inside.contains(&view.def_ref(id)?) {
                    self.add_input(view, id, 0)?;
                }
            }
            let Some(result) = view[inst].result else { continue };
            let mut uses = view.operand_uses(result);
            uses.retain(|usage| !inside.contains(&usage.inst));
            if !uses.is_empty() {
                (can_pass(view, result) && view.is_available(result, self.until)).then_some(())?;
                self.outputs.push((result, uses));
            }
        }
        (self.outputs.len() <= MAX_PARAMETERS).then_some(())
    }

    fn add_input(&mut self, view: &View, id: Id, depth: usize) -> Option<()> {
        let def = view.def_ref(id)?;
        let is_local =
            view.function_of(def).is_some() && !view.is_block(id) && !view.is_function(id);
        if !is_local || self.inputs.contains(&id) || self.repeated.contains(&def) {
            return Some(());
        }
        (view.is_available(id, self.from) && depth < 16).then_some(())?;
        let is_descriptor =
            |id| matches!(view.pointee(id), Some((StorageClass::UniformConstant, _)));
        match view[def].op {
            Op::Variable | Op::FunctionParameter if view.pointee(id).is_some() => {
                self.inputs.push(id)
            }
            _ if can_pass(view, id) => self.inputs.push(id),
            Op::Load if !view[def].id(0).is_some_and(is_descriptor) => return None,
            Op::Load | Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject | Op::Undef => {
                // An irrelevant operand may be something else on a second reading.
                for operand in view[def].ids() {
                    view.is_stable(operand).then_some(())?;
                    self.add_input(view, operand, depth + 1)?;
                }
                self.repeated.push(def);
            }
            _ => return None,
        }
        (self.inputs.len() <= MAX_PARAMETERS).then_some(())
    }
}

fn can_pass(view: &View, value: Id) -> bool {
    view.type_of(value).is_some_and(|ty| view.is_plain(ty))
        && view.op_of(value) != Some(Op::Undef)
        && !view.has_decoration(value, Decoration::NonUniform)
}

/// Some instructions that are not modelled, such as those of interlock, have to stay where they are.
fn can_leave_function(view: &View, inst: &Inst) -> bool {
    match inst.op {
        Op::Kill | Op::TerminateInvocation | Op::Unreachable | Op::DemoteToHelperInvocation => true,
        Op::FunctionCall | Op::ControlBarrier | Op::MemoryBarrier => true,
        _ => !inst.is_return() && !inst.is_exit() && view.effect(inst) != Effect::Unknown,
    }
}

/// The blocks between the end of `first` and the start of `last`, with the latter, if they make up
/// whole constructs that nothing else leads into.
fn blocks_after(view: &View, first: Id, last: Id) -> Option<Vec<Id>> {
    let heads_inside = |block| block != last && !(block == first && view.is_loop_header(first));
    let mut found = vec![first];
    let mut seen: FxHashSet<Id> = found.iter().copied().collect();
    let mut done = 0;
    while let Some(&block) = found.get(done) {
        done += 1;
        let merge = view.merge_inst(block).filter(|_| heads_inside(block));
        let successors = view.successors(block).filter(|_| block != last);
        for next in successors.chain(merge.into_iter().flat_map(|inst| view[inst].ids())) {
            (next != first && found.len() < MAX_BLOCKS).then_some(())?;
            found.extend(seen.insert(next).then_some(next));
        }
    }
    let is_own_header = |header| seen.contains(&header) && heads_inside(header);
    let is_closed = |&block: &Id| {
        view.predecessors(block).iter().all(|from| seen.contains(from) && *from != last)
            && view.header_of_merge(block).is_none_or(is_own_header)
            && view.header_of_continue(block).is_none_or(is_own_header)
    };
    let cfg = view.cfg_of(first);
    let mut later = found.split_off(1);
    later.sort_by_key(|&block| cfg.layout_index(block));
    let fits = seen.contains(&last)
        && !view.is_loop_header(last)
        && later.iter().all(is_closed)
        && !cfg.constructs_around(last).any(|around| is_own_header(around.header));
    fits.then_some(later)
}
