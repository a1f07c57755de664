//! Turns the returns of a body into branches to one block.

use spvfuzz_ir::{Cfg, Construct, Module};

use crate::kinds::prelude::*;

/// The blocks of a function that return and can be reached.
pub(super) fn returning_blocks(module: &Module, function: Id) -> Vec<Id> {
    let cfg = module.cfg(function);
    let returns = |&block: &Id| module[module.terminator(block)].is_return();
    cfg.structured_order().filter(|&block| cfg.is_reachable(block)).filter(returns).collect()
}

/// Whether a branch in the place of the only return would be structured as it is.
pub(super) fn is_single_exit(module: &Module, returns: &[Id]) -> bool {
    matches!(returns, &[only] if module.cfg_of(only).constructs_around(only).next().is_none())
}

/// Whether a phi can carry every value that [`funnel`] would have to merge.
pub(super) fn can_funnel(module: &Module, function: Id, returns: &[Id]) -> bool {
    let is_plain = |id| module.type_of(id).is_some_and(|ty| module.is_plain(ty));
    let is_void = module.value_kind(function) == TypeKind::Void;
    let cfg = module.cfg(function);
    let mut loops: Vec<&Construct> = returns.iter().flat_map(|&b| cfg.loops_around(b)).collect();
    loops.sort_by_key(|each| each.header);
    loops.dedup();
    let can_leave = |each: &&Construct| {
        let merged = module.phis(each.merge).filter_map(|phi| module[phi].result);
        let inside = within(cfg, each.header, returns);
        let stranded = stranded_values(module, each.header, &inside).into_iter();
        merged.chain(stranded.map(|(value, _)| value)).all(is_plain)
    };
    !returns.is_empty()
        && (is_void || is_plain(function) || (returns.len() == 1 && loops.is_empty()))
        && loops.iter().all(can_leave)
}

/// Makes `returns` go to `exit`, which nothing else leads to, and gives the value that they
/// returned. `before` has to end in a plain branch to the body's first block.
pub(super) fn funnel(
    edit: &mut Edit<'_>,
    before: Id,
    mut returns: Vec<Id>,
    exit: Id,
) -> Option<Id> {
    let outer_loops = edit.cfg_of(before).loops_around(before).count();
    while let Some(around) = deepest_loop(edit, &returns, outer_loops) {
        let inside = within(edit.cfg_of(before), around.header, &returns);
        returns.retain(|block| !inside.contains(block));
        returns.push(return_after_loop(edit, &around, &inside));
    }
    edit.make_for(None);
    let depth = |block| edit.cfg_of(block).constructs_around(block).count();
    let needs_loop = returns.len() > 1 || returns.iter().any(|&b| depth(b) > depth(before));
    let results = branch_instead(edit, &returns, exit);
    if needs_loop {
        wrap_in_single_trip_loop(edit, before, exit);
    }
    match results[..] {
        [] => None,
        [(only, _)] => Some(only),
        [(first, _), ..] => edit.type_of(first).map(|ty| edit.add_phi(exit, ty, results)),
    }
}

fn is_in_loop(cfg: &Cfg, header: Id, block: Id) -> bool {
    cfg.loops_around(block).any(|around| around.header == header)
}

fn within(cfg: &Cfg, header: Id, blocks: &[Id]) -> Vec<Id> {
    blocks.iter().copied().filter(|&block| is_in_loop(cfg, header, block)).collect()
}

fn deepest_loop(module: &Module, returns: &[Id], outer_loops: usize) -> Option<Construct> {
    let loops = |block| module.cfg_of(block).loops_around(block);
    let deepest = returns.iter().copied().max_by_key(|&block| loops(block).count())?;
    loops(deepest).next().copied().filter(|_| loops(deepest).count() > outer_loops)
}

/// The values of a loop that would no longer dominate their uses after it, were these blocks to
/// break from it. Each comes with those uses.
fn stranded_values(module: &Module, header: Id, breaking: &[Id]) -> Vec<(Id, Vec<Use>)> {
    let cfg = module.cfg_of(header);
    let is_after = |usage: &Use| {
        let block = match module[usage.inst].op {
            Op::Phi => module[usage.inst].id(usage.operand + 1),
            _ => module.block_of(usage.inst),
        };
        block.is_some_and(|block| cfg.is_reachable(block) && !is_in_loop(cfg, header, block))
    };
    let blocks = cfg.structured_order().filter(|&block| {
        is_in_loop(cfg, header, block) && !breaking.iter().all(|&b| cfg.dominates(block, b))
    });
    let values =
        blocks.flat_map(|block| module.block(block).insts()).filter_map(|&i| module[i].result);
    values
        .map(|value| (value, module.operand_uses(value).into_iter().filter(is_after).collect()))
        .filter(|(_, uses): &(Id, Vec<Use>)| !uses.is_empty())
        .collect()
}

/// Gives the (value, block) pairs of those that returned a value.
fn branch_instead(edit: &mut Edit<'_>, returns: &[Id], target: Id) -> Vec<(Id, Id)> {
    let mut results = Vec::new();
    for &block in returns {
        let end = edit.terminator(block);
        results.extend(edit[end].id(0).map(|value| (value, block)));
        edit.replace(end, Inst::new(Op::Branch, [target]));
    }
    results
}

/// A loop's new merge block, with the blocks that lead to it.
struct Landing {
    block: Id,
    predecessors: Vec<Id>,
}

impl Landing {
    /// A phi of these (value, predecessor) pairs, which is zero from the other predecessors.
    fn merge(&self, edit: &mut Edit<'_>, ty: Id, known: &[(Id, Id)]) -> Id {
        let zero = edit.placeholder(ty);
        let input =
            |&from: &Id| known.iter().copied().find(|each| each.1 == from).unwrap_or((zero, from));
        edit.add_phi(self.block, ty, self.predecessors.iter().map(input))
    }
}

/// Replaces the returns of an innermost loop with breaks, and one return just after it.
fn return_after_loop(edit: &mut Edit<'_>, around: &Construct, returns: &[Id]) -> Id {
    let (cfg, old_merge) = (edit.cfg_of(around.header), around.merge);
    let breaks = within(cfg, around.header, &edit.predecessors(old_merge));
    let taken: Vec<Id> = breaks.iter().copied().filter(|&b| cfg.is_reachable(b)).collect();
    let stranded = stranded_values(edit, around.header, returns);
    let origin = edit.def_ref(around.header);
    edit.make_for(origin);
    let [block, leave, go_on] = [(); 3].map(|()| edit.add_block_before(old_merge));
    let landing = Landing { block, predecessors: [&breaks, returns].concat() };
    if let Some(inst) = edit.merge_inst(around.header) {
        edit.set_operand(Use { inst, operand: 0 }, block);
    }
    breaks.iter().for_each(|&from| edit.retarget(from, old_merge, block));
    let results = branch_instead(edit, returns, block);
    let ty = results.first().and_then(|&(value, _)| edit.type_of(value));
    let result = ty.map(|ty| landing.merge(edit, ty, &results));
    let op = if result.is_some() { Op::ReturnValue } else { Op::Return };
    edit.statement(At::EndOf(leave), op, result);
    edit.statement(At::EndOf(go_on), Op::Branch, [old_merge]);
    edit.selection_merge(At::EndOf(block), go_on);
    if taken.is_empty() {
        // What follows a loop that only returns must stay unreachable: it need not obey dominance.
        let selector = edit.u32(0);
        edit.statement(At::EndOf(block), Op::Switch, [selector, leave]);
    } else {
        let (yes, bool_type) = (edit.bool(true), edit.type_id(&Type::Bool));
        let flags: Vec<(Id, Id)> = returns.iter().map(|&from| (yes, from)).collect();
        let has_returned = landing.merge(edit, bool_type, &flags);
        edit.statement(At::EndOf(block), Op::BranchConditional, [has_returned, leave, go_on]);
    }
    for (value, uses) in stranded {
        let (Some(ty), def) = (edit.type_of(value), edit.def_ref(value)) else { continue };
        edit.make_for(def);
        let known: Vec<(Id, Id)> = taken.iter().map(|&from| (value, from)).collect();
        let carried = landing.merge(edit, ty, &known);
        uses.into_iter().for_each(|usage| edit.set_operand(usage, carried));
    }
    for phi in edit.phis(old_merge).collect::<Vec<InstRef>>() {
        let Some(ty) = edit[phi].ty else { continue };
        edit.make_for(Some(phi));
        let known: Vec<(Id, Id)> = edit[phi].incoming().collect();
        let merged = landing.merge(edit, ty, &known);
        edit.modify(phi, |inst| inst.operands.extend([merged.into(), go_on.into()]));
    }
    breaks.iter().for_each(|&from| edit.remove_phi_inputs(old_merge, from));
    leave
}

/// Wraps the blocks between `before` and `merge` in a loop that never continues.
fn wrap_in_single_trip_loop(edit: &mut Edit<'_>, before: Id, merge: Id) {
    let Some(entry) = edit.successors(before).next() else { return };
    let (header, continue_target) = (edit.add_block_before(entry), edit.add_block_before(merge));
    edit.loop_merge(At::EndOf(header), merge, continue_target);
    edit.statement(At::EndOf(header), Op::Branch, [entry]);
    edit.statement(At::EndOf(continue_target), Op::Branch, [header]);
    edit.facts.set_trip_count(header, 1);
    edit.retarget(before, entry, header);
}
