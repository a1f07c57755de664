use crate::kinds::prelude::*;

/// Changes what a phi takes from a block that never runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ReplaceOpphiIdFromDeadPredecessor {
    phi: Name,
    predecessor: Name,
    value: Value,
}

register!(ReplaceOpphiIdFromDeadPredecessor);

impl Transformation for ReplaceOpphiIdFromDeadPredecessor {
    const NAME: &str = "replace_opphi_id_from_dead_predecessor";
    const SUMMARY: &str = "Changes the value that a phi takes from a dead block.";
    const WEIGHT: u32 = 5;
    type Plan = (Use, Source);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let dead_source = |phi: InstRef| {
            view[phi].incoming().map(|(_, from)| from).find(|&from| view.is_dead(from))
        };
        let phi = pick.inst_of(&[Op::Phi], |phi| dead_source(phi).is_some())?;
        let from = dead_source(phi)?;
        let value = pick
            .value_of_type(view.block_end(from), view[phi].ty.filter(|&ty| view.is_plain(ty))?)?;
        Some(Self { phi: view.name(phi)?, predecessor: view.name_of(from)?, value })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let phi = view.find_inst(&self.phi).filter(|&inst| view[inst].op == Op::Phi)?;
        let from = view.find_block(&self.predecessor).filter(|&label| view.is_dead(label))?;
        let index = view[phi].incoming().position(|(_, each)| each == from)?;
        let ty = view[phi].ty.filter(|&ty| view.is_plain(ty))?;
        let value = view.find_source(&self.value, ty, view.block_end(from))?;
        Some((Use { inst: phi, operand: index * 2 }, value))
    }

    fn apply((usage, value): Self::Plan, edit: &mut Edit<'_>) {
        let value = edit.id(&value);
        edit.set_operand(usage, value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = ReplaceOpphiIdFromDeadPredecessor::NAME;

    #[test]
    fn changes_only_the_input_from_the_dead_block() {
        let mut case = Case::compute("void main() { result[me] = data[me] * 3; }");
        let product = case.nth(Op::IMul, 0);
        case.apply("duplicate_region_with_selection", json!({ "from": product, "until": case.view.name(case.view.next(case.all(Op::IMul)[0]).unwrap()), "condition": { "opaque": true } }));
        let phi = case.all(Op::Phi)[0];
        let (dead, live): (Vec<_>, Vec<_>) =
            case.view[phi].incoming().partition(|&(_, from)| case.view.is_dead(from));
        let step = |from, ty| json!({ "phi": case.nth(Op::Phi, 0), "predecessor": case.view.name_of(from), "value": { "type": ty, "bits": [5] } });
        case.refuse(KIND, step(live[0].1, "i32"));
        case.refuse(KIND, step(dead[0].1, "u32"));
        let fields = step(dead[0].1, "i32");
        case.apply(KIND, fields);
        assert!(
            case.view[phi].incoming().any(|(value, _)| case.view.constant_u32(value) == Some(5))
        );
    }
}
