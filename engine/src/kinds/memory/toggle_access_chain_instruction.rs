use spirv::StorageClass;

use super::pointers::{has_fixed_path, is_own};
use crate::kinds::prelude::*;

/// Turns an `OpAccessChain` into an `OpInBoundsAccessChain`, or back.
#[derive(Debug, Serialize, Deserialize)]
struct ToggleAccessChainInstruction {
    inst: Name,
}

register!(ToggleAccessChainInstruction);

impl Transformation for ToggleAccessChainInstruction {
    const NAME: &str = "toggle_access_chain_instruction";
    const SUMMARY: &str = "Adds or drops an access chain's promise to be in bounds.";
    const WEIGHT: u32 = 4;
    type Plan = (InstRef, Op);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let chains = [Op::AccessChain, Op::InBoundsAccessChain];
        Some(Self {
            inst: view.name(pick.inst_of(&chains, |inst| toggled(view, inst).is_some())?)?,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let inst = view.find_inst(&self.inst)?;
        Some((inst, toggled(view, inst)?))
    }

    fn apply((inst, op): Self::Plan, edit: &mut Edit<'_>) {
        edit.modify(inst, |inst| inst.op = op);
    }
}

fn toggled(view: &View, inst: InstRef) -> Option<Op> {
    match view[inst].op {
        Op::InBoundsAccessChain => Some(Op::AccessChain),
        Op::AccessChain if is_in_bounds(view, inst, view[inst].result?) => {
            Some(Op::InBoundsAccessChain)
        }
        _ => None,
    }
}

/// Robust access lets a shader stray from a buffer, but from no other memory that it goes on to use.
fn is_in_bounds(view: &View, inst: InstRef, pointer: Id) -> bool {
    let is_unchecked = is_own(view, pointer)
        || matches!(view.pointee(pointer), Some((StorageClass::Workgroup, _)));
    let is_access = |&user: &InstRef| {
        matches!(view[user].op, Op::Load | Op::Store)
            && view[user].id(0) == Some(pointer)
            && view.block_of(user) == view.block_of(inst)
    };
    has_fixed_path(view, pointer)
        || view.is_dead_inst(inst)
        || (is_unchecked && view.uses(pointer).iter().any(is_access))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn promises_only_what_it_knows() {
        const KIND: &str = "toggle_access_chain_instruction";
        let mut case =
            Case::compute("void main() { int a[4]; int i = me; a[i] = 5; result[i] = a[i]; }");
        case.refuse(KIND, json!({ "inst": case.nth(Op::AccessChain, 3) }));
        case.refuse(KIND, json!({ "inst": case.nth(Op::Load, 0) }));
        let local = json!({ "inst": case.nth(Op::AccessChain, 1) });
        for promises in [1, 0] {
            case.apply(KIND, local.clone());
            assert_eq!(case.count(Op::InBoundsAccessChain), promises);
        }
    }
}
