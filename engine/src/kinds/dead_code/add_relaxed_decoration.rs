use spirv::Decoration;

use crate::kinds::prelude::*;

/// Lets a number in a dead block be computed with less precision.
#[derive(Debug, Serialize, Deserialize)]
struct AddRelaxedDecoration {
    inst: Name,
}

register!(AddRelaxedDecoration);

impl Transformation for AddRelaxedDecoration {
    const NAME: &str = "add_relaxed_decoration";
    const SUMMARY: &str = "Marks a number in a dead block `RelaxedPrecision`.";
    const WEIGHT: u32 = 3;
    type Plan = Id;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let inst =
            pick.search(|pick| pick.dead_place().filter(|&inst| relaxable(view, inst).is_some()))?;
        Some(Self { inst: view.name(inst)? })
    }

    fn check(&self, view: &View) -> Option<Id> {
        relaxable(view, view.find_inst(&self.inst)?)
    }

    fn apply(result: Id, edit: &mut Edit<'_>) {
        edit.decorate(result, Decoration::RelaxedPrecision, &[]);
        edit.facts.forget_synonyms(result);
    }
}

fn relaxable(view: &View, inst: InstRef) -> Option<Id> {
    let (result, ty) = (view[inst].result?, view[inst].ty?);
    let column = if let TypeKind::Matrix { column, .. } = view.type_kind(ty) { column } else { ty };
    let fits = matches!(
        view.lane_kind(column),
        TypeKind::Int { width: 32, .. } | TypeKind::Float { width: 32 }
    ) && view.is_dead_inst(inst)
        && !view.has_decoration(result, Decoration::RelaxedPrecision);
    fits.then_some(result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn only_dead_numbers_are_relaxed_and_only_once() {
        const KIND: &str = "add_relaxed_decoration";
        let mut case = Case::compute("void main() { result[me] = data[me] * 3; }");
        let value = case.nth(Op::IMul, 0);
        case.apply(
            "add_dead_block",
            json!({ "at": case.nth(Op::Return, 0), "condition": true, "opaque": true }),
        );
        case.apply("add_synonym", json!({ "at": case.nth(Op::Branch, 0), "value": value, "form": "add_zero", "opaque": false }));
        case.refuse(KIND, json!({ "inst": value }));
        case.apply(KIND, json!({ "inst": "2.IAdd" }));
        case.refuse(KIND, json!({ "inst": "2.IAdd" }));
    }
}
