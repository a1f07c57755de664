use crate::kinds::prelude::*;

/// Turns an `OpSelect` on one condition into a selection and a phi.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ReplaceOpselectWithConditionalBranch {
    select: Name,
    /// Which sides get a block of their own. The other goes straight to the phi.
    blocks: Blocks,
}

register!(ReplaceOpselectWithConditionalBranch);

impl Transformation for ReplaceOpselectWithConditionalBranch {
    const NAME: &str = "replace_opselect_with_conditional_branch";
    const SUMMARY: &str = "Replaces a select with a branch and a phi.";
    const WEIGHT: u32 = 6;
    const ENABLES: &[&str] = &["propagate_instruction_up", "add_dead_break"];
    type Plan = (InstRef, [Id; 3], Blocks);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let select = pick.inst_of(&[Op::Select], |_| true)?;
        Some(Self {
            select: view.name(select)?,
            blocks: pick.one_of(&[Blocks::True, Blocks::False, Blocks::Both])?,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let select = view.find_inst(&self.select).filter(|&inst| view[inst].op == Op::Select)?;
        let inst = &view[select];
        let operands @ [condition, ..] = [inst.id(0)?, inst.id(1)?, inst.id(2)?];
        let fits = view.value_kind(condition) == TypeKind::Bool
            && view.is_plain(inst.ty?)
            && view.can_split_before(select)
            && !view.facts.holds(Fact::Speculated, inst.result?)
            && !view.has_decoration(inst.result?, spirv::Decoration::NoContraction)
            // A select on poison is harmless, and a branch on it is undefined behaviour.
            && view.is_defined(condition)
            && (view.may_diverge_in(view.block_of(select)?) || view.is_uniform_value(condition));
        fits.then_some((select, operands, self.blocks))
    }

    fn apply((select, [condition, if_true, if_false], blocks): Self::Plan, edit: &mut Edit<'_>) {
        let (header, merge) = edit.open_gap(select);
        let [false_side, true_side] = [Blocks::True, Blocks::False].map(|other_only| {
            if blocks == other_only {
                return header;
            }
            let arm = edit.add_block_after(header);
            edit.branch(arm, merge);
            arm
        });
        let targets = [true_side, false_side].map(|side| if side == header { merge } else { side });
        edit.make_selection(header, condition, targets, merge);
        edit.modify(select, |inst| inst.op = Op::Phi);
        edit.set_incoming(select, [(if_true, true_side), (if_false, false_side)]);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Blocks {
    True,
    False,
    Both,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = ReplaceOpselectWithConditionalBranch::NAME;

    #[test]
    fn branches_only_on_one_condition_that_is_defined() {
        let source = "void main() {
            int x = data[me], unset;
            int a = mix(3, x, x > 9), unused = mix(3, x, unset > 9);
            result[me] = a + mix(ivec2(1), ivec2(x), bvec2(x > 9, true)).x;
            unused = mix(3, x, bitfieldExtract(x, 24, x) > 3) + mix(3, x, -x % 3 > 1);
            unused = mix(3, x, sqrt(float(-x)) > 1.0);
        }";
        let original = Case::compute(source);
        for index in 1..6 {
            original.refuse(
                KIND,
                json!({ "select": original.nth(Op::Select, index), "blocks": "both" }),
            );
        }
        for (blocks, labels) in [(Blocks::True, 3), (Blocks::False, 3), (Blocks::Both, 4)] {
            let mut case = original.clone();
            case.apply(KIND, json!({ "select": case.nth(Op::Select, 0), "blocks": blocks }));
            assert_eq!((case.count(Op::Phi), case.count(Op::Label)), (1, labels));
        }
    }
}
