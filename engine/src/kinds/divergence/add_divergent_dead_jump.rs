use crate::flow::{DeadJump, Leaves};
use crate::invocation::Numbering;
use crate::kinds::prelude::*;

/// Adds a break or a continue that no invocation takes, though for all a compiler knows some do.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddDivergentDeadJump {
    at: Name,
    leaves: Leaves,
    /// Whether it is made from a dead block, which later steps can fill.
    own_block: bool,
    /// The value of the condition; the jump is the other arm.
    condition: bool,
}

register!(AddDivergentDeadJump);

impl Transformation for AddDivergentDeadJump {
    const NAME: &str = "add_divergent_dead_jump";
    const SUMMARY: &str =
        "Adds a break or a continue that is never taken, on a condition that looks divergent.";
    const ENABLES: &[&str] = &["store"];
    type Plan = (DeadJump, Numbering, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let leaves = pick.one_of(&[
            Leaves::Loop,
            Leaves::Loop,
            Leaves::Iteration,
            Leaves::Iteration,
            Leaves::Switch,
        ])?;
        Some(Self {
            at: view.name(DeadJump::place(pick, leaves)?)?,
            leaves,
            own_block: pick.coin(),
            condition: pick.coin(),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at)?;
        Some((
            DeadJump::find(view, at, self.leaves, self.own_block)?,
            view.numbering(at)?,
            self.condition,
        ))
    }

    fn apply((jump, numbering, value): Self::Plan, edit: &mut Edit<'_>) {
        jump.add(edit, value, |edit, at| edit.divergent_truth(at, numbering, value));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = AddDivergentDeadJump::NAME;

    #[test]
    fn makes_a_uniform_loop_look_divergent() {
        let mut case =
            Case::compute("void main() { for (int i = 0; i < 3; i++) result[me] ^= i * 3; }");
        let step =
            |at| json!({ "at": at, "leaves": "iteration", "own_block": false, "condition": true });
        let header = case.view.block_of(case.all(Op::LoopMerge)[0]).unwrap();
        assert!(case.view.is_uniform_block(header));
        case.refuse(KIND, step(case.nth(Op::Return, 0)));
        case.apply(KIND, step(case.nth(Op::IMul, 0)));
        assert!(!case.view.is_uniform_block(header));
        samples::tangle().fuzz_briefly(&[KIND]);
    }
}
