use crate::flow::{DeadJump, Leaves};
use crate::kinds::prelude::*;

/// Adds a branch to a loop's continue target, which is never taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddDeadContinue {
    at: Name,
    /// Whether it is made from a dead block, which later steps can fill.
    own_block: bool,
    /// The value of the condition; the jump is the other arm.
    condition: bool,
    opaque: bool,
}

register!(AddDeadContinue);

impl Transformation for AddDeadContinue {
    const NAME: &str = "add_dead_continue";
    const SUMMARY: &str = "Adds a continue that is never taken.";
    const ENABLES: &[&str] = &["store", "replace_opphi_id_from_dead_predecessor"];
    type Plan = (DeadJump, bool, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self {
            at: view.name(DeadJump::place(pick, Leaves::Iteration)?)?,
            own_block: pick.coin(),
            condition: pick.coin(),
            opaque: pick.chance(85),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let jump =
            DeadJump::find(view, view.find_place(&self.at)?, Leaves::Iteration, self.own_block)?;
        Some((jump, self.condition, self.opaque))
    }

    fn apply((jump, value, opaque): Self::Plan, edit: &mut Edit<'_>) {
        jump.add(edit, value, |edit, at| edit.truth(at, value, opaque));
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self { opaque: false, ..self.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = AddDeadContinue::NAME;

    #[test]
    fn a_value_defined_late_in_the_body_still_reaches_the_continue_construct() {
        let source = "void main() { int x; for (int i = 0; i < 30; i += x) { x = data[me] * 2; result[me] ^= i; } }";
        let mut case = Case::optimized(source, &["--ssa-rewrite"]);
        let step = |at| json!({ "at": at, "own_block": true, "condition": false, "opaque": true });
        case.refuse(KIND, step(case.nth(Op::IAdd, 0)));
        let phis = case.count(Op::Phi);
        case.apply(KIND, step(case.nth(Op::IMul, 0)));
        assert_eq!(case.count(Op::Phi), phis + 1);
        samples::tangle().fuzz(&[KIND]);
    }
}
