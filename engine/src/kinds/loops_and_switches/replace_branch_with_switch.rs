use crate::flow::Selection;
use crate::kinds::prelude::*;

/// Turns an `if` into a switch on a number that its condition selects.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ReplaceBranchWithSwitch {
    branch: Name,
    /// Which arm becomes the default.
    default_arm: bool,
    /// The selector for that arm.
    default_value: u32,
    /// The labels of the other arm. The first is the one that is selected.
    case_values: Vec<u32>,
}

register!(ReplaceBranchWithSwitch);

impl Transformation for ReplaceBranchWithSwitch {
    const NAME: &str = "replace_branch_with_switch";
    const SUMMARY: &str = "Rewrites an `if` as a switch.";
    const WEIGHT: u32 = 6;
    const ENABLES: &[&str] = &["add_dead_break", "replace_switch_with_branches"];
    type Plan = (Selection, Self);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let branch = view.name(pick.inst_of(&[Op::BranchConditional], |inst| {
            view.block_of(inst).and_then(|label| view.merge_inst(label)).is_some()
        })?)?;
        let values = [0, 1, 2, 3, 5, 32, 255, i32::MAX as u32, 1 << 31, u32::MAX];
        let mut drawn =
            pick.permutation(values.len()).into_iter().map(|index| values[index as usize]);
        Some(Self {
            branch,
            default_arm: pick.coin(),
            default_value: drawn.next()?,
            case_values: drawn.take(pick.range(1..5) as usize).collect(),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let selection = Selection::find(view, &self.branch, Op::BranchConditional)?;
        let values = &self.case_values;
        let is_new =
            |(index, value)| value != &self.default_value && !values[..index].contains(value);
        let fits = (1..=16).contains(&values.len())
            && values.iter().enumerate().all(is_new)
            && selection.extent.fits_in_switch(view);
        fits.then(|| (selection, self.clone()))
    }

    fn apply((selection, step): Self::Plan, edit: &mut Edit<'_>) {
        let Selection { header, merge_inst, chooser, merge, ref targets, .. } = selection;
        let mut targets = [targets[0], targets[1]].map(|target| {
            // A break or a continue cannot itself be a case.
            if selection.extent.exits.contains(&target) {
                edit.gather(target, &[header])
            } else {
                target
            }
        });
        let mut values = [step.default_value, step.case_values[0]].map(|value| edit.u32(value));
        if !step.default_arm {
            values.reverse();
            targets.reverse();
        }
        let ty = edit.type_id(&Type::U32);
        let selector = edit.value(merge_inst, Op::Select, ty, [chooser, values[0], values[1]]);
        let cases: Vec<(u32, Id)> =
            step.case_values.iter().map(|&value| (value, targets[1])).collect();
        edit.remove(merge_inst);
        edit.make_switch(header, selector, targets[0], &cases, merge);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(
            (self.case_values.len() > 1)
                .then(|| Self { case_values: self.case_values[..1].to_vec(), ..self.clone() }),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = ReplaceBranchWithSwitch::NAME;

    #[test]
    fn needs_distinct_labels_and_no_break_from_an_outer_switch() {
        let source = "void main() { if (me > 1) result[me] = 4; switch (me) { case 1: if (data[me] > 3) break; result[me] = 7; } }";
        let mut case = Case::compute(source);
        let step = |index, values: &[u32]| json!({ "branch": case.nth(Op::BranchConditional, index), "default_arm": false, "default_value": 5, "case_values": values });
        for refused in [step(1, &[1]), step(0, &[]), step(0, &[1, 5]), step(0, &[1, 1])] {
            case.refuse(KIND, refused);
        }
        let fields = step(0, &[u32::MAX, 0]);
        case.apply(KIND, fields);
        assert_eq!(case.count(Op::Switch), 2);
        samples::tangle().fuzz_briefly(&[KIND, "add_dead_continue"]);
    }
}
