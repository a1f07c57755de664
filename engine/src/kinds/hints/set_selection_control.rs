use spirv::SelectionControl;

use crate::kinds::prelude::*;

/// Sets a selection's hint. `flatten` chooses between `Flatten`, `DontFlatten` and neither.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SetSelectionControl {
    merge: Name,
    flatten: Option<bool>,
}

register!(SetSelectionControl);

impl Transformation for SetSelectionControl {
    const NAME: &str = "set_selection_control";
    const SUMMARY: &str = "Sets or clears the `Flatten` or `DontFlatten` hint of a selection.";
    const WEIGHT: u32 = 3;
    type Plan = (InstRef, SelectionControl);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let merge = view.name(pick.inst_of(&[Op::SelectionMerge], |_| true)?)?;
        Some(Self { merge, flatten: pick.one_of(&[None, Some(true), Some(false)])? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let merge =
            view.find_inst(&self.merge).filter(|&inst| view[inst].op == Op::SelectionMerge)?;
        let control = match self.flatten {
            Some(true) => SelectionControl::FLATTEN,
            Some(false) => SelectionControl::DONT_FLATTEN,
            None => SelectionControl::NONE,
        };
        (view[merge].literal(1)? != control.bits()).then_some((merge, control))
    }

    fn apply((inst, control): Self::Plan, edit: &mut Edit<'_>) {
        edit.set_operand(Use { inst, operand: 1 }, Operand::Literal(control.bits()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = SetSelectionControl::NAME;

    #[test]
    fn sets_one_hint_at_a_time() {
        let mut case = Case::compute("void main() { if (me > 1) result[me] = 1; }");
        let merge = case.nth(Op::SelectionMerge, 0);
        case.refuse(KIND, json!({ "merge": merge, "flatten": null }));
        case.refuse(KIND, json!({ "merge": case.nth(Op::Branch, 0), "flatten": true }));
        for flatten in [true, false] {
            case.apply(KIND, json!({ "merge": merge, "flatten": flatten }));
        }
        let control = case.view[case.all(Op::SelectionMerge)[0]].literal(1);
        assert_eq!(control, Some(SelectionControl::DONT_FLATTEN.bits()));
    }
}
