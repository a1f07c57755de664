use crate::kinds::prelude::*;

/// Puts a selection before `at`, one arm of which is an empty block that never runs.
#[derive(Debug, Serialize, Deserialize)]
struct AddDeadBlock {
    at: Name,
    /// The value of the condition; the dead block is the other arm.
    condition: bool,
    opaque: bool,
}

register!(AddDeadBlock);

impl Transformation for AddDeadBlock {
    const NAME: &str = "add_dead_block";
    const SUMMARY: &str = "Adds a block behind a condition that never lets it run.";
    const WEIGHT: u32 = 15;
    const ENABLES: &[&str] = &["store"];
    type Plan = (InstRef, bool, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self {
            at: view.name(pick.place()?)?,
            condition: pick.coin(),
            opaque: pick.chance(85),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at).filter(|&at| view.can_split_before(at))?;
        Some((at, self.condition, self.opaque))
    }

    fn apply((at, value, opaque): Self::Plan, edit: &mut Edit<'_>) {
        let (header, merge) = edit.open_gap(at);
        let dead = edit.add_block_after(header);
        edit.statement(At::EndOf(dead), Op::Branch, [merge]);
        edit.facts.add(Fact::DeadBlock, dead);
        let branch = edit.terminator(header);
        let condition = edit.truth(branch, value, opaque);
        edit.make_selection(
            header,
            condition,
            if value { [merge, dead] } else { [dead, merge] },
            merge,
        );
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self { at: self.at.clone(), opaque: false, ..*self }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn only_the_new_arm_is_dead() {
        let source =
            "void main() { int s = 0; for (int i = 0; i < me; i++) s += data[i]; result[me] = s; }";
        let mut case = Case::optimized(source, &["-O"]);
        case.refuse(
            "add_dead_block",
            json!({ "at": case.nth(Op::Phi, 0), "condition": true, "opaque": true }),
        );
        for condition in [true, false] {
            let at = case.nth(Op::LoopMerge, 0);
            case.apply(
                "add_dead_block",
                json!({ "at": at, "condition": condition, "opaque": condition }),
            );
        }
        let labels = case.all(Op::Label).into_iter().filter_map(|label| case.view[label].result);
        assert_eq!(labels.filter(|&label| case.view.is_dead(label)).count(), 2);
        case.fuzz(&["add_dead_block", "store"]);
    }
}
