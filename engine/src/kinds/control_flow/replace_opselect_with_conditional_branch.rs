use crate::flow::sources;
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
            && !may_be_undefined(view, condition)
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

/// A select on an undefined condition is harmless, and a branch on one is undefined behaviour.
/// This looks for a source of undefined values among the nearest that the condition is made from.
fn may_be_undefined(view: &View, condition: Id) -> bool {
    let is_suspect =
        |id| !view.is_stable(id) || view.def_ref(id).is_some_and(|def| is_partial(view, def));
    sources(view, condition).into_iter().any(is_suspect)
}

/// Whether an instruction's result is undefined for some operands, or before some store.
fn is_partial(view: &View, def: InstRef) -> bool {
    let inst = &view[def];
    match inst.op {
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
            let TypeKind::Int { width, .. } =
                inst.ty.map_or(TypeKind::Other, |ty| view.lane_kind(ty))
            else {
                return true;
            };
            let amounts = inst.id(1).and_then(|id| view.describe_constant(id));
            amounts.is_none_or(|amounts| amounts.bits.iter().any(|&n| n >= width.into()))
        }
        Op::Load => inst
            .id(0)
            .is_some_and(|pointer| may_be_unwritten(view, view.pointer_root(pointer), def)),
        _ => view.effect(inst) == Effect::Convergent,
    }
}

fn may_be_unwritten(view: &View, variable: Id, load: InstRef) -> bool {
    use spirv::StorageClass::{Function, Private, Workgroup};
    let is_earlier_store = |&user: &InstRef| {
        let is_earlier =
            view.position(user).zip(view.position(load)).is_some_and(|(store, load)| {
                if store.0 == load.0 {
                    store.1 < load.1
                } else {
                    view.cfg_of(load.0).dominates(store.0, load.0)
                }
            });
        view[user].op == Op::Store && is_earlier
    };
    matches!(view.pointee(variable), Some((Function | Private | Workgroup, _)))
        && view.def(variable).is_some_and(|def| def.id(1).is_none())
        && !view.uses(variable).iter().any(is_earlier_store)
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
        }";
        let original = Case::compute(source);
        for index in [1, 2] {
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
