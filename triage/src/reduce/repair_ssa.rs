//! Repairs a function's phis and dominance after its edges have changed.

use std::collections::BTreeMap;

use spvfuzz_ir::{At, Editor, Id, InstRef, Op, Use};

use super::traced::Traced;

pub fn function(edit: &mut Editor<'_>, function: Id, traced: &Traced) {
    if !edit.is_function(function) {
        return;
    }
    let cfg = edit.cfg(function);
    let (reachable, unreachable): (Vec<Id>, Vec<Id>) =
        edit.function(function).blocks().iter().partition(|&&label| cfg.is_reachable(label));
    replace_stranded_operands(edit, &reachable, traced);
    clear_away(edit, &reachable, &unreachable);
    for &label in &reachable {
        complete_phis(edit, label, traced);
    }
    restore_layout(edit, function);
}

/// Operands whose definitions no longer dominate them become constants. Phis lose such inputs.
fn replace_stranded_operands(edit: &mut Editor<'_>, blocks: &[Id], traced: &Traced) {
    let insts: Vec<InstRef> =
        blocks.iter().flat_map(|&label| edit.block(label).insts().iter().copied()).collect();
    for inst in insts {
        for operand in 0..edit[inst].operands.len() {
            let Some(id) = edit[inst].id(operand) else { continue };
            let home = edit.def_ref(id).and_then(|def| edit.block_of(def));
            let site = match edit[inst].op {
                Op::Phi => edit[inst].id(operand + 1),
                _ => edit.block_of(inst),
            };
            let is_stranded = home.zip(site).is_some_and(|(home, site)| {
                !edit.is_block(site) || !edit.cfg_of(home).dominates(home, site)
            });
            if is_stranded && let Some(constant) = traced.constant(edit, id) {
                edit.set_operand(Use { inst, operand }, constant);
            }
        }
    }
}

/// Removes the unreachable blocks, but leaves a stub of those that a header names.
fn clear_away(edit: &mut Editor<'_>, reachable: &[Id], unreachable: &[Id]) {
    // The header to branch to, for a continue target.
    let mut named: BTreeMap<Id, Option<Id>> = BTreeMap::new();
    for &header in reachable {
        let merge = edit.merge_inst(header).into_iter().flat_map(|merge| edit[merge].ids());
        named.extend(merge.zip([None, Some(header)]));
    }
    for &label in unreachable.iter().rev() {
        let Some(&header) = named.get(&label) else {
            edit.remove_block(label);
            continue;
        };
        while let Some(&last) = edit.block(label).insts().last() {
            edit.remove(last);
        }
        let op = if header.is_some() { Op::Branch } else { Op::Unreachable };
        edit.statement(At::EndOf(label), op, header);
    }
}

/// Gives each phi one input for each predecessor.
fn complete_phis(edit: &mut Editor<'_>, label: Id, traced: &Traced) {
    let predecessors = edit.predecessors(label);
    for phi in Vec::from_iter(edit.phis(label)) {
        let mut inputs: Vec<(Id, Id)> = edit[phi].incoming().collect();
        inputs.retain(|(_, from)| predecessors.contains(from));
        for &from in &predecessors {
            if inputs.iter().all(|&(_, other)| other != from) {
                let value = edit[phi].result.and_then(|result| traced.constant(edit, result));
                inputs.extend(value.map(|value| (value, from)));
            }
        }
        let operands = inputs.into_iter().flat_map(|(value, from)| [value.into(), from.into()]);
        edit.modify(phi, |inst| inst.operands = operands.collect());
    }
}

/// A block must come after those that dominate it.
fn restore_layout(edit: &mut Editor<'_>, function: Id) {
    let cfg = edit.cfg(function);
    let is_early = |&label: &Id| {
        let dominator = cfg.immediate_dominator(label);
        dominator.is_some_and(|above| cfg.layout_index(above) > cfg.layout_index(label))
    };
    if edit.function(function).blocks().iter().any(is_early) {
        for pair in Vec::from_iter(cfg.structured_order()).windows(2) {
            edit.move_block_after(pair[1], pair[0]);
        }
    }
}
