use super::formula::{Constants, Formula, mentions};
use super::rules::{self, IDENTITIES};
use crate::kinds::detour::Detour;
use crate::kinds::prelude::*;
use crate::kinds::rewrite::int_shape;

/// Replaces a use of an integer `x` with a formula that equals it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ApplyIntegerIdentity {
    #[serde(flatten)]
    usage: UseName,
    rule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    y: Option<Value>,
    #[serde(flatten)]
    constants: Constants,
}

register!(ApplyIntegerIdentity);

impl Transformation for ApplyIntegerIdentity {
    const NAME: &str = "apply_integer_identity";
    const SUMMARY: &str = "Replaces a use of an integer with a formula that equals it.";
    const WEIGHT: u32 = 20;
    const ENABLES: &[&str] = &["rewrite_integer_operation", "widen_integer_operation"];
    type Plan = (Detour, Formula, Option<Source>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (usage, detour) = Detour::pick(pick, |ty| int_shape(view, ty).is_some())?;
        let (rule, text) = pick.one_of(IDENTITIES)?;
        let y = mentions(text, "y").then(|| pick.defined_value(detour.at, detour.ty)).flatten();
        let constants = Constants::pick(pick, int_shape(view, detour.ty)?.0);
        Some(Self { usage, rule: rule.to_owned(), y, constants })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let detour = Detour::find(view, &self.usage).filter(|_| self.constants.s > 0)?;
        let text = rules::find(IDENTITIES, &self.rule)?;
        let y = match self.y.as_ref().filter(|y| view.find_stable_source(y, detour.at).is_some()) {
            Some(y) => Some(view.find_defined_source(y, detour.ty, detour.at)?),
            None if mentions(text, "y") => return None,
            None => None,
        };
        Some((detour, Formula::new(view, text, detour.ty, self.constants)?, y))
    }

    fn apply((detour, formula, y): Self::Plan, edit: &mut Edit<'_>) {
        let values: Vec<Id> = [detour.value].into_iter().chain(y.map(|y| edit.id(&y))).collect();
        let equal = formula.emit(edit, detour.at, &values);
        detour.finish(edit, equal);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.constants.simpler().map(|constants| Self { constants, ..self.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::proof::edge_case;
    use super::*;

    #[test]
    fn every_identity_holds_on_the_interpreter() {
        const KIND: &str = "apply_integer_identity";
        let mut case = edge_case("keep(x - y); keep((ivec2(x, y) | 4).x);");
        let (inst, vector) = (case.nth(Op::ISub, 0), case.nth(Op::BitwiseOr, 0));
        let y = json!({ "type": "i32", "bits": [0x8765_4321u32] });
        let step = |inst: &Name, rule, s| json!({ "inst": inst, "operand": 0, "rule": rule, "y": y, "k": 0x8000_0005u32, "s": s, "opaque": false });
        case.refuse(KIND, step(&inst, "no_such_rule", 8));
        case.refuse(KIND, step(&inst, "rotate_back", 0));
        case.refuse(KIND, step(&inst, "rotate_back", 32));
        case.refuse(KIND, json!({ "inst": vector, "operand": 0, "rule": "fields", "k": 0, "s": 1, "opaque": false }));
        case.apply_all(KIND, IDENTITIES.iter().map(|rule| step(&inst, rule.0, 8)));
    }
}
