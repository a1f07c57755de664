use crate::flow::Selection;
use crate::kinds::prelude::*;

/// Turns `if (c) a else b` into `loop { if (c) { a; break; } b; break; }`, as inlining does to an
/// early return.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ReplaceSelectionWithBreaks {
    branch: Name,
    /// Which arm stays in the `if`.
    early_arm: bool,
}

register!(ReplaceSelectionWithBreaks);

impl Transformation for ReplaceSelectionWithBreaks {
    const NAME: &str = "replace_selection_with_breaks";
    const SUMMARY: &str = "Rewrites an `if` as a loop of one trip that one arm leaves early.";
    const WEIGHT: u32 = 5;
    const ENABLES: &[&str] = &["add_dead_break"];
    type Plan = (Selection, Id);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let branch = view.name(pick.inst_of(&[Op::BranchConditional], |inst| {
            view.block_of(inst).and_then(|label| view.merge_inst(label)).is_some()
        })?)?;
        Some(Self { branch, early_arm: pick.coin() })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let selection = Selection::find(view, &self.branch, Op::BranchConditional)?;
        let late = selection.targets[usize::from(self.early_arm)];
        (selection.extent.exits.is_empty() && view.can_split_before(selection.merge_inst))
            .then_some((selection, late))
    }

    fn apply((Selection { merge_inst, merge, .. }, late): Self::Plan, edit: &mut Edit<'_>) {
        let (before, header) = edit.open_gap(merge_inst);
        let rest = edit.gather(late, &[header]);
        edit.set_operand(Use { inst: merge_inst, operand: 0 }, rest);
        edit.begin_loop(before, header, merge, 1);
        let function = edit.block(header).function();
        edit.restore_layout(function);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = ReplaceSelectionWithBreaks::NAME;

    #[test]
    fn either_arm_may_leave_early_unless_it_breaks_from_a_loop() {
        let source = "void main() { int x = 2; if (me > 1) x = data[me]; for (int i = 0; i < 4; i++) { if (i > me) break; x += i; } result[me] = x; }";
        for early_arm in [true, false] {
            let mut case =
                Case::optimized(source, &["--ssa-rewrite", "--eliminate-dead-code-aggressive"]);
            case.refuse(
                KIND,
                json!({ "branch": case.nth(Op::BranchConditional, 2), "early_arm": early_arm }),
            );
            case.apply(
                KIND,
                json!({ "branch": case.nth(Op::BranchConditional, 0), "early_arm": early_arm }),
            );
            assert_eq!(case.count(Op::LoopMerge), 2);
        }
        samples::tangle().fuzz_briefly(&[KIND, "add_dead_block"]);
    }
}
