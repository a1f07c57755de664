use super::formula::{Constants, Formula};
use super::rules::{self, TAUTOLOGIES};
use crate::kinds::detour::Detour;
use crate::kinds::prelude::*;

/// Joins a condition with a claim about an integer `x` that always holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddIntegerTautology {
    #[serde(flatten)]
    usage: UseName,
    rule: String,
    x: Name,
    #[serde(flatten)]
    constants: Constants,
}

register!(AddIntegerTautology);

impl Transformation for AddIntegerTautology {
    const NAME: &str = "add_integer_tautology";
    const SUMMARY: &str = "Joins a condition with a claim about an integer that always holds.";
    type Plan = (Detour, Formula, Id);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (usage, detour) = Detour::pick(pick, |ty| view.type_kind(ty) == TypeKind::Bool)?;
        let x = pick.value_at(detour.at, |id| {
            !view.is_fixed_constant(id) && width_of(view, id, detour.at).is_some()
        })?;
        let constants = Constants::pick(pick, width_of(view, x, detour.at)?);
        Some(Self {
            usage,
            rule: pick.one_of(TAUTOLOGIES)?.0.to_owned(),
            x: view.name_of(x)?,
            constants,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let detour = Detour::find(view, &self.usage)
            .filter(|found| view.type_kind(found.ty) == TypeKind::Bool)?;
        let x = view
            .find_value(&self.x, detour.at)
            .filter(|&x| width_of(view, x, detour.at).is_some())?;
        let text = rules::find(TAUTOLOGIES, &self.rule).filter(|_| self.constants.s > 0)?;
        Some((detour, Formula::new(view, text, view.type_of(x)?, self.constants)?, x))
    }

    fn apply((detour, formula, x): Self::Plan, edit: &mut Edit<'_>) {
        let claim = formula.emit(edit, detour.at, &[x]);
        let joined = edit.value(detour.at, Op::LogicalAnd, detour.ty, [detour.value, claim]);
        detour.finish(edit, joined);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.constants.simpler().map(|constants| Self { constants, ..self.clone() }))
    }
}

/// The width of a scalar integer that a condition at `at` may come to depend on.
fn width_of(view: &View, x: Id, at: InstRef) -> Option<u32> {
    let TypeKind::Int { width, .. } = view.value_kind(x) else { return None };
    (view.is_stable(x) && view.is_defined_or_dead(x, at)).then_some(width)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn every_tautology_holds_on_the_interpreter() {
        const KIND: &str = "add_integer_tautology";
        let mut case =
            Case::compute("void main() { if (me * 0x40000000 - (1 << me) != 7) result[me] = 1; }");
        let inst = case.nth(Op::BranchConditional, 0);
        let step = |rule, x: &Name| json!({ "inst": inst, "operand": 0, "rule": rule, "x": x, "k": 6, "s": 31, "opaque": true });
        case.refuse(KIND, step("mask_bounds", &case.nth(Op::ShiftLeftLogical, 0)));
        let x = case.nth(Op::IMul, 0);
        case.apply_all(KIND, TAUTOLOGIES.iter().map(|rule| step(rule.0, &x)));
    }
}
