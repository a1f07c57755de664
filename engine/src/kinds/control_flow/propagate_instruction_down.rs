use super::propagation::{can_propagate, inherit_facts};
use crate::kinds::prelude::*;

/// Does an instruction at the start of each successor of its block. Phis merge the results.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct PropagateInstructionDown {
    inst: Name,
}

register!(PropagateInstructionDown);

impl Transformation for PropagateInstructionDown {
    const NAME: &str = "propagate_instruction_down";
    const SUMMARY: &str = "Moves an instruction into the successors of its block.";
    const WEIGHT: u32 = 8;
    const ENABLES: &[&str] = &["propagate_instruction_down"];
    type Plan = (InstRef, Id, Vec<Id>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_where(|inst| can_sink(view, inst).is_some())?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let inst = view.find_inst(&self.inst)?;
        Some((inst, view.block_of(inst)?, can_sink(view, inst)?))
    }

    fn apply((inst, label, targets): Self::Plan, edit: &mut Edit<'_>) {
        let homes: Vec<Id> = targets
            .into_iter()
            .map(|target| {
                if edit.predecessors(target) == [label] {
                    target
                } else {
                    edit.gather(target, &[label])
                }
            })
            .collect();
        let mut copies = IdMap::default();
        if let Some(&second) = homes.get(1) {
            let at = edit.block_start(second);
            edit.copy_inst(inst, at, &mut copies);
            inherit_facts(edit, &copies, inst);
        }
        let at = edit.block_start(homes[0]);
        edit.move_inst(inst, at);
        edit.repair(label, &homes[..1], &copies);
    }
}

/// The one or two successors that the instruction can sink into.
fn can_sink(view: &View, inst: InstRef) -> Option<Vec<Id>> {
    let (label, index) = view.position(inst)?;
    can_propagate(view, inst, &view.block(label).insts()[index + 1..]).then_some(())?;
    // At a loop's merge block, invocations from different iterations meet.
    (!view.needs_uniform_index(&view[inst])).then_some(())?;
    let mut targets: Vec<Id> = view.successors(label).collect();
    targets.dedup();
    // Only a selection's own edges can be given a block of their own.
    let is_selection = view.merge_inst(label).is_some()
        && !view.is_loop_header(label)
        && view[view.terminator(label)].op == Op::BranchConditional;
    let can_hold = |&target: &Id| match view.predecessors(target) == [label] {
        true => view.phis(target).next().is_none(),
        false => is_selection,
    };
    let mut users = view[inst].result.into_iter().flat_map(|id| view.uses(id));
    let is_used_here = users.any(|&user| view.block_of(user) == Some(label));
    (!is_used_here && matches!(targets.len(), 1 | 2) && targets.iter().all(can_hold))
        .then_some(targets)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = PropagateInstructionDown::NAME;

    #[test]
    fn sinks_into_both_arms_but_not_past_a_use_or_a_store() {
        let source = "void main() { int x = result[me], y = me * 3; result[me] = 5; if (me > 1) result[me + 4] = y; result[me + 8] = x + y; }";
        let mut case =
            Case::optimized(source, &["--ssa-rewrite", "--eliminate-dead-code-aggressive"]);
        case.refuse(KIND, json!({ "inst": case.nth(Op::SGreaterThan, 0) }));
        case.refuse(KIND, json!({ "inst": case.nth(Op::Load, 1) }));
        case.apply(KIND, json!({ "inst": case.nth(Op::IMul, 0) }));
        assert_eq!((case.count(Op::IMul), case.count(Op::Phi)), (2, 1));
        samples::tangle().fuzz(&[KIND]);
    }
}
