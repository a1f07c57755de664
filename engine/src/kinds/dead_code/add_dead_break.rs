use crate::flow::{DeadJump, Leaves};
use crate::kinds::prelude::*;

/// Adds a branch to the end of a construct, which is never taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddDeadBreak {
    at: Name,
    leaves: Leaves,
    /// Whether it is made from a dead block, which later steps can fill.
    own_block: bool,
    /// The value of the condition; the jump is the other arm.
    condition: bool,
    opaque: bool,
}

register!(AddDeadBreak);

impl Transformation for AddDeadBreak {
    const NAME: &str = "add_dead_break";
    const SUMMARY: &str = "Adds a break from a loop, a switch or a selection that is never taken.";
    const WEIGHT: u32 = 12;
    const ENABLES: &[&str] = &["store", "replace_opphi_id_from_dead_predecessor"];
    type Plan = (DeadJump, bool, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let leaves =
            pick.one_of(&[Leaves::Loop, Leaves::Loop, Leaves::Switch, Leaves::Selection])?;
        Some(Self {
            at: view.name(DeadJump::place(pick, leaves)?)?,
            leaves,
            own_block: leaves != Leaves::Selection && pick.coin(),
            condition: pick.coin(),
            opaque: pick.chance(85),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at).filter(|_| self.leaves != Leaves::Iteration)?;
        Some((DeadJump::find(view, at, self.leaves, self.own_block)?, self.condition, self.opaque))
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

    const KIND: &str = AddDeadBreak::NAME;

    #[test]
    fn a_value_defined_late_in_the_loop_still_reaches_its_use_after_it() {
        let source = "void main() { int s = 0, x; do { s += 2; x = s * data[me]; } while (x < 40); result[me] = x; }";
        let mut case = Case::optimized(source, &["--ssa-rewrite"]);
        let step = |at, leaves| json!({ "at": at, "leaves": leaves, "own_block": false, "condition": true, "opaque": true });
        case.refuse(KIND, step(case.nth(Op::Return, 0), "loop"));
        case.refuse(KIND, step(case.nth(Op::IAdd, 0), "switch"));
        case.refuse(KIND, step(case.nth(Op::SLessThan, 0), "loop"));
        let phis = case.count(Op::Phi);
        case.apply(KIND, step(case.nth(Op::IAdd, 0), "loop"));
        assert_eq!(case.count(Op::Phi), phis + 1);
        samples::tangle().fuzz(&[KIND, "replace_opphi_id_from_dead_predecessor"]);
    }
}
