use crate::kinds::prelude::*;

/// Negates the condition of a branch, and swaps its targets and their weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SwapConditionalBranchOperands {
    branch: Name,
}

register!(SwapConditionalBranchOperands);

impl Transformation for SwapConditionalBranchOperands {
    const NAME: &str = "swap_conditional_branch_operands";
    const SUMMARY: &str = "Negates a condition and swaps the targets of its branch.";
    const WEIGHT: u32 = 5;
    type Plan = (InstRef, InstRef, Id);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { branch: view.name(pick.inst_of(&[Op::BranchConditional], |_| true)?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let branch =
            view.find_inst(&self.branch).filter(|&inst| view[inst].op == Op::BranchConditional)?;
        Some((branch, view.block_end(view.block_of(branch)?), view[branch].id(0)?))
    }

    fn apply((branch, at, condition): Self::Plan, edit: &mut Edit<'_>) {
        let ty = edit.type_id(&Type::Bool);
        let negated = edit.value(at, Op::LogicalNot, ty, [condition]);
        edit.modify(branch, |inst| {
            inst.operands[0] = negated.into();
            inst.operands[1..].chunks_exact_mut(2).for_each(<[Operand]>::reverse);
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = SwapConditionalBranchOperands::NAME;

    #[test]
    fn the_weights_follow_their_targets() {
        let mut case = Case::compute("void main() { if (me > 1) result[me] = 1; }");
        let branch = case.nth(Op::BranchConditional, 0);
        case.refuse(KIND, json!({ "branch": case.nth(Op::Branch, 0) }));
        case.apply("adjust_branch_weights", json!({ "branch": branch, "weights": [1, 9] }));
        case.apply(KIND, json!({ "branch": branch }));
        assert!(case.view[case.all(Op::BranchConditional)[0]].words_from(3).eq([9, 1]));
    }
}
