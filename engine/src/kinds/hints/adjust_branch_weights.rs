use crate::kinds::prelude::*;

/// Sets or removes the weights of a conditional branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AdjustBranchWeights {
    branch: Name,
    weights: Option<[u32; 2]>,
}

register!(AdjustBranchWeights);

impl Transformation for AdjustBranchWeights {
    const NAME: &str = "adjust_branch_weights";
    const SUMMARY: &str = "Sets or removes the weights of a conditional branch.";
    const WEIGHT: u32 = 2;
    type Plan = (InstRef, Option<[u32; 2]>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let branch = view.name(pick.inst_of(&[Op::BranchConditional], |_| true)?)?;
        let choices = [0, 1, 3, 1000, u32::MAX / 2];
        let weights = [pick.one_of(&choices)?, pick.one_of(&choices)?];
        Some(Self { branch, weights: pick.chance(85).then_some(weights) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let branch =
            view.find_inst(&self.branch).filter(|&inst| view[inst].op == Op::BranchConditional)?;
        let is_valid =
            self.weights.is_none_or(|[a, b]| a.checked_add(b).is_some_and(|sum| sum > 0));
        (is_valid && view[branch].words_from(3).ne(self.weights.into_iter().flatten()))
            .then_some((branch, self.weights))
    }

    fn apply((branch, weights): Self::Plan, edit: &mut Edit<'_>) {
        edit.modify(branch, |inst| {
            inst.operands.truncate(3);
            inst.operands.extend(weights.into_iter().flatten().map(Operand::Literal));
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = AdjustBranchWeights::NAME;

    #[test]
    fn the_sum_is_neither_zero_nor_too_large() {
        let mut case = Case::compute("void main() { if (me > 1) result[me] = 1; }");
        let branch = case.nth(Op::BranchConditional, 0);
        for weights in [None, Some([0, 0]), Some([1, u32::MAX])] {
            case.refuse(KIND, json!({ "branch": branch, "weights": weights }));
        }
        case.apply(KIND, json!({ "branch": branch, "weights": [0, 7] }));
        assert!(case.view[case.all(Op::BranchConditional)[0]].words_from(3).eq([0, 7]));
    }
}
