use spvfuzz_ir::Version;

use crate::kinds::prelude::*;

/// Makes a synonym by an `OpSelect` between two composites on one scalar condition. A scalar
/// value is put in a struct first.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddCompositeSelectSynonym {
    at: Name,
    value: Value,
    /// What is not chosen.
    other: Value,
    condition: bool,
    opaque: bool,
}

register!(AddCompositeSelectSynonym);

struct Plan {
    at: InstRef,
    /// The chosen one first.
    sources: [Source; 2],
    ty: Id,
    condition: bool,
    opaque: bool,
}

impl Transformation for AddCompositeSelectSynonym {
    const NAME: &str = "add_composite_select_synonym";
    const SUMMARY: &str = "Sends a value through a selection between whole composites.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["replace_id_with_synonym"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        (view.version() >= Version(1, 4)).then_some(())?;
        let is_composite = |id| view.type_of(id).and_then(|ty| view.part_count(ty)).is_some();
        let (value, at) = pick.used_value(is_composite).or_else(|| pick.used_value(|_| true))?;
        let other = pick.value_of_type(at, view.type_of(value)?)?;
        Some(Self {
            at: view.name(at)?,
            value: view.spell(value)?,
            other,
            condition: pick.coin(),
            opaque: pick.chance(90),
        })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let at = view.find_place(&self.at).filter(|_| view.version() >= Version(1, 4))?;
        let (chosen, ty) = view.find_stable_source(&self.value, at)?;
        let ty = view.find_type(&ty)?;
        let sources = [chosen, view.find_source(&self.other, ty, at)?];
        Some(Plan { at, sources, ty, condition: self.condition, opaque: self.opaque })
    }

    fn apply(Plan { at, sources, mut ty, condition, opaque }: Plan, edit: &mut Edit<'_>) {
        let mut arms = sources.map(|source| edit.id(&source));
        let (value, is_scalar) = (arms[0], edit.part_count(ty).is_none());
        if is_scalar {
            ty = edit.declare(Inst::new(Op::TypeStruct, [ty]));
            arms = arms.map(|arm| edit.value(at, Op::CompositeConstruct, ty, [arm]));
        }
        if !condition {
            arms.reverse();
        }
        let test = edit.truth(at, condition, opaque);
        let chosen = edit.value(at, Op::Select, ty, [test, arms[0], arms[1]]);
        let result = edit.extract(at, chosen, if is_scalar { &[0] } else { &[] });
        edit.facts.add_synonym(result, value);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self { opaque: false, ..self.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "add_composite_select_synonym";

    #[test]
    fn select_forms_of_1_4_stay_out_of_older_modules_3894() {
        let mut case =
            Case::compute("void main() { ivec2 v = ivec2(me, 5) * 3; result[me] = v.x - v.y; }");
        let stores = [0, 1].map(|index| case.nth(Op::Store, index));
        let values = [Op::IMul, Op::ISub].map(|op| case.nth(op, 0));
        let step = |index: usize, ty| json!({ "at": stores[index], "value": values[index], "other": { "type": ty, "bits": [9] }, "condition": index == 0, "opaque": true });
        case.refuse(KIND, step(0, "vec2<i32>"));
        case.apply("raise_spirv_version", json!({ "minor": 4 }));
        case.refuse(KIND, step(0, "i32"));
        for (index, ty, synonym) in [(0, "vec2<i32>", "2.Select"), (1, "i32", "4.CompositeExtract")]
        {
            case.apply(KIND, step(index, ty));
            case.apply(
                "replace_id_with_synonym",
                json!({ "inst": stores[index], "operand": 1, "synonym": synonym }),
            );
        }
    }
}
