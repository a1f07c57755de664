//! Passes that remove branches, loops and blocks.

use std::collections::BTreeSet;

use spvfuzz_ir::{At, Editor, Id, Inst, InstRef, Module, Op};

use super::candidate::{Candidate, Change, Context};

fn blocks(module: &Module) -> impl Iterator<Item = Id> {
    module.functions().iter().flat_map(|&id| module.function(id).blocks().iter().copied())
}

/// A change to the edges of a block, after which its function's SSA form is repaired.
fn reshape(
    module: &Module,
    label: Id,
    apply: impl Fn(&mut Editor<'_>, Id) -> Option<()> + 'static,
) -> Change {
    let terminator = module.terminator(label);
    Change::at(terminator, move |Candidate { editable, reshaped, .. }| {
        let label = editable.module.block_of(terminator)?;
        let function = editable.module.block(label).function();
        apply(&mut editable.edit(), label)?;
        reshaped.insert(function);
        Some(())
    })
}

fn is_choice(module: &Module, label: Id) -> bool {
    matches!(module[module.terminator(label)].op, Op::BranchConditional | Op::Switch)
}

/// Ends a block with a plain branch. A loop header stays one.
fn jump(edit: &mut Editor<'_>, label: Id, target: Id) {
    if let Some(merge) = edit.merge_inst(label).filter(|_| !edit.is_loop_header(label)) {
        edit.remove(merge);
    }
    edit.replace(edit.terminator(label), Inst::new(Op::Branch, [target]));
}

fn take(module: &Module, label: Id, target: Id) -> Change {
    reshape(module, label, move |edit, label| {
        targets(edit, label).contains(&target).then(|| jump(edit, label, target))
    })
}

fn targets(module: &Module, label: Id) -> BTreeSet<Id> {
    module.successors(label).filter(|_| is_choice(module, label)).collect()
}

/// Drops the arms that never ran.
pub fn cold_branches(Context { editable, traced, .. }: &Context<'_>) -> Vec<Change> {
    let module = &editable.module;
    let change = |label| {
        let mut warm = targets(module, label).into_iter().filter(|&to| traced.may_have_run(to));
        let only = warm.next().filter(|_| warm.next().is_none() && traced.may_have_run(label))?;
        Some(take(module, label, only))
    };
    blocks(module).filter_map(change).collect()
}

/// Makes each choice go one way, whichever it is. A switch also loses its cases one by one.
pub fn branches(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let ways = blocks(module).flat_map(|label| {
        targets(module, label).into_iter().map(move |target| take(module, label, target))
    });
    let switches =
        blocks(module).filter(|&label| module[module.terminator(label)].op == Op::Switch);
    let cases = switches.flat_map(|label| {
        (0..module.successors(label).count() - 1).rev().map(move |case| {
            reshape(module, label, move |edit, label| drop_case(edit, edit.terminator(label), case))
        })
    });
    ways.chain(cases).collect()
}

fn drop_case(edit: &mut Editor<'_>, switch: InstRef, case: usize) -> Option<()> {
    let inst = Some(&edit[switch]).filter(|inst| inst.op == Op::Switch)?;
    let cases = Some(inst.targets().count() - 1).filter(|&cases| case < cases)?;
    let width = (inst.operands.len() - 2) / cases;
    edit.modify(switch, |inst| drop(inst.operands.drain(2 + case * width..2 + (case + 1) * width)));
    Some(())
}

/// Goes from a header straight to its merge block, outer constructs first.
pub fn constructs(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let headers = blocks(module).filter(|&label| module.merge_inst(label).is_some());
    headers.map(|header| skip(module, header)).collect()
}

pub fn skip(module: &Module, header: Id) -> Change {
    reshape(module, header, |edit, header| {
        let merge = edit.merge_inst(header)?;
        let target = edit[merge].id(0)?;
        edit.remove(merge);
        jump(edit, header, target);
        Some(())
    })
}

/// Runs a loop's body once.
pub fn loops(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let headers = blocks(module).filter(|&label| module.is_loop_header(label));
    headers.map(|header| reshape(module, header, unloop)).collect()
}

/// The same, with the loop's first conditional break as a selection around the rest of the body.
pub fn loops_to_selections(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let convert = |edit: &mut Editor<'_>, header| {
        let exit = edit[edit.merge_inst(header)?].id(0)?;
        let is_break = |&from: &Id| {
            is_choice(edit, from) && (from == header || edit.merge_inst(from).is_none())
        };
        let test = edit.predecessors(exit).into_iter().find(is_break)?;
        cut_back_edge(edit, header)?;
        if is_choice(edit, test) {
            edit.selection_merge(edit.terminator(test), exit);
        }
        Some(())
    };
    let headers = blocks(module).filter(|&label| module.is_loop_header(label));
    headers.map(|header| reshape(module, header, convert)).collect()
}

/// Makes a loop of two blocks one, by moving the second block's code before the test.
pub fn latches(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let hoist = |edit: &mut Editor<'_>, latch| {
        let (header, back) = (edit.header_of_continue(latch)?, edit.terminator(latch));
        let fits = header != latch
            && edit.predecessors(latch) == [header]
            && edit[back].op == Op::Branch
            && edit[back].id(0) == Some(header)
            && edit.phis(latch).next().is_none();
        fits.then_some(())?;
        let end = edit.block_end(header);
        for inst in edit.block(latch).insts().to_vec().into_iter().filter(|&inst| inst != back) {
            edit.move_inst(inst, At::Before(end));
        }
        edit.replace_uses(latch, header);
        edit.remove_block(latch);
        Some(())
    };
    let latches = blocks(module).filter(|&label| module.header_of_continue(label).is_some());
    latches.map(|latch| reshape(module, latch, hoist)).collect()
}

/// Gives the merge block and the continue target that the loop had.
fn cut_back_edge(edit: &mut Editor<'_>, header: Id) -> Option<(Id, Id)> {
    let merge = edit.merge_inst(header).filter(|_| edit.is_loop_header(header))?;
    let (exit, next) = (edit[merge].id(0)?, edit[merge].id(1)?);
    let cfg = edit.cfg_of(header);
    let mut predecessors = edit.predecessors(header).into_iter();
    let latch = predecessors.find(|&from| cfg.structurally_dominates(header, from))?;
    edit.remove(merge);
    jump(edit, latch, exit);
    Some((exit, next))
}

fn unloop(edit: &mut Editor<'_>, header: Id) -> Option<()> {
    let (exit, next) = cut_back_edge(edit, header)?;
    // With no loop to leave, a conditional break or continue stays on the main path.
    for way_out in [exit, next] {
        for from in edit.predecessors(way_out) {
            let onward = edit.successors(from).find(|&to| to != way_out);
            if let Some(onward) = onward.filter(|_| edit.merge_inst(from).is_none()) {
                jump(edit, from, onward);
            }
        }
    }
    Some(())
}

/// Joins a block to its only predecessor, and takes a forwarding block out of an edge.
pub fn block_pairs(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let join = |label| Some(Change::edit(module.def_ref(label)?, move |edit| join(edit, label)));
    let bypass = |label| reshape(module, label, bypass);
    blocks(module).filter_map(join).chain(blocks(module).map(bypass)).collect()
}

fn join(edit: &mut Editor<'_>, second: Id) -> Option<()> {
    let &[first] = &edit.predecessors(second)[..] else { return None };
    let (branch, is_header) = (edit.terminator(first), edit.is_loop_header(first));
    let continued = edit.header_of_continue(second);
    let has_role = |label| edit.header_of_merge(label).or(edit.header_of_continue(label)).is_some();
    let ends_plainly = edit.merge_inst(second).is_none() && edit.successors(second).count() > 0;
    let fits = edit[branch].op == Op::Branch
        && first != second
        && edit.header_of_merge(second).is_none()
        && (!is_header || ends_plainly)
        && (continued.is_none() || !has_role(first));
    fits.then_some(())?;
    for phi in Vec::from_iter(edit.phis(second)) {
        edit.replace_uses(edit[phi].result?, edit[phi].id(0)?);
        edit.remove(phi);
    }
    for successor in Vec::from_iter(edit.successors(second)) {
        edit.rename_phi_predecessor(successor, second, first);
    }
    let (last, end) = (edit.terminator(second), edit.block_end(first));
    for inst in edit.block(second).insts().to_vec() {
        edit.move_inst(inst, if inst == last { At::EndOf(first) } else { At::Before(end) });
    }
    edit.remove(branch);
    edit.replace_uses(second, first);
    edit.remove_block(second);
    Some(())
}

fn bypass(edit: &mut Editor<'_>, label: Id) -> Option<()> {
    let &[branch] = edit.block(label).insts() else { return None };
    let &[from] = &edit.predecessors(label)[..] else { return None };
    let target = edit[branch].id(0).filter(|_| edit[branch].op == Op::Branch)?;
    let is_named = edit.header_of_merge(label).or(edit.header_of_continue(label)).is_some();
    (!is_named && edit.successors(from).all(|to| to != target)).then_some(())?;
    edit.retarget(from, label, target);
    edit.rename_phi_predecessor(target, label, from);
    edit.remove_block(label);
    Some(())
}
