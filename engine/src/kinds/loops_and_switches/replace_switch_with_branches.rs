use spvfuzz_ir::Module;

use crate::flow::Selection;
use crate::kinds::prelude::*;

/// Turns a switch with no fall-through into a chain of `if`s. Where a case breaks from inside a
/// selection, a switch with nothing but a default stays around the chain.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ReplaceSwitchWithBranches {
    switch: Name,
}

register!(ReplaceSwitchWithBranches);

impl Transformation for ReplaceSwitchWithBranches {
    const NAME: &str = "replace_switch_with_branches";
    const SUMMARY: &str = "Rewrites a switch as a chain of `if`s.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["flatten_conditional_branch"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self {
            switch: view
                .name(pick.inst_of(&[Op::Switch], |inst| view[inst].operands.len() > 2)?)?,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let selection = Selection::find(view, &self.switch, Op::Switch)?;
        let Selection { header, merge, chooser, branch, .. } = selection;
        let cfg = view.cfg_of(header);
        let is_nested = |&from: &Id| {
            cfg.constructs_around(from).next().is_none_or(|around| around.header != header)
        };
        let keeps_switch = view.predecessors(merge).iter().any(is_nested);
        let labels = labels(view, branch)?;
        (view.is_stable(chooser) && labels.len() <= MAX_LABELS).then_some(Plan {
            selection,
            labels,
            keeps_switch,
        })
    }

    fn apply(Plan { selection, labels, keeps_switch }: Self::Plan, edit: &mut Edit<'_>) {
        let Selection { header, merge_inst, branch, chooser, merge, targets, .. } = selection;
        let entries: Vec<Id> =
            targets.iter().map(|&target| edit.gather(target, &[header])).collect();
        let sources = edit.predecessors(merge);
        let breaks_of = |&entry: &Id| -> Vec<Id> {
            sources
                .iter()
                .copied()
                .filter(|&from| edit.cfg_of(header).structurally_dominates(entry, from))
                .collect()
        };
        let mut breaks: Vec<Vec<Id>> = entries.iter().map(breaks_of).collect();
        // The chain is built from its end, which is the default.
        let (mut otherwise, mut ends) = (entries[0], std::mem::take(&mut breaks[0]));
        for index in (1..targets.len()).rev() {
            let test = edit.add_block_after(header);
            let at = edit.branch(test, otherwise);
            let own = labels.iter().filter(|&&(_, target)| target == targets[index]);
            let condition = is_any_of(edit, at, chooser, own.map(|&(bits, _)| bits));
            let mut join = otherwise;
            if !keeps_switch {
                ends.append(&mut breaks[index]);
                join = edit.gather(merge, &ends);
                ends = vec![join];
            }
            edit.make_selection(test, condition, [entries[index], otherwise], join);
            otherwise = test;
        }
        if keeps_switch {
            edit.replace(branch, Inst::new(Op::Switch, [chooser, otherwise]));
        } else {
            edit.remove(merge_inst);
            edit.replace(branch, Inst::new(Op::Branch, [otherwise]));
        }
        let function = edit.block(header).function();
        edit.restore_layout(function);
    }
}

const MAX_LABELS: usize = 16;

struct Plan {
    selection: Selection,
    labels: Vec<(u64, Id)>,
    keeps_switch: bool,
}

/// Each literal of a switch, with its target.
fn labels(module: &Module, switch: InstRef) -> Option<Vec<(u64, Id)>> {
    let cases = module[switch].operands.get(2..)?.split_inclusive(|operand| operand.id().is_some());
    cases
        .map(|case| {
            let (target, words) = case.split_last()?;
            Some((
                words.iter().rfold(0, |bits, word| bits << 32 | u64::from(word.word())),
                target.id()?,
            ))
        })
        .collect()
}

fn is_any_of(
    edit: &mut Edit<'_>,
    at: InstRef,
    selector: Id,
    values: impl Iterator<Item = u64>,
) -> Id {
    let (ty, bool_type) =
        (edit.type_of(selector).expect("a selector has a type"), edit.type_id(&Type::Bool));
    let mut any = None;
    for bits in values {
        let label = edit.constant_of(ty, &[bits]);
        let is_equal = edit.value(at, Op::IEqual, bool_type, [selector, label]);
        any = Some(any.map_or(is_equal, |earlier| {
            edit.value(at, Op::LogicalOr, bool_type, [earlier, is_equal])
        }));
    }
    any.expect("a case has a label")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = ReplaceSwitchWithBranches::NAME;

    #[test]
    fn leaves_a_switch_only_for_nested_breaks_and_refuses_fall_through() {
        let source = "void main() {
            int x = 0;
            switch (me - 1) { case -1: case 2: x = 4; break; case 0: return; default: x = data[me]; }
            switch (me) { case 1: x += 2; case 2: x *= 3; }
            result[me] = x;
        }";
        let mut case =
            Case::optimized(source, &["--ssa-rewrite", "--eliminate-dead-code-aggressive"]);
        case.refuse(KIND, json!({ "switch": case.nth(Op::Switch, 1) }));
        case.apply(KIND, json!({ "switch": case.nth(Op::Switch, 0) }));
        assert_eq!(case.count(Op::Switch), 1);
        let mut case = samples::tangle();
        case.apply(KIND, json!({ "switch": case.nth(Op::Switch, 0) }));
        assert_eq!(case.view[case.all(Op::Switch)[0]].operands.len(), 2);
        case.fuzz_briefly(&[KIND, "replace_branch_with_switch", "add_dead_break"]);
    }
}
