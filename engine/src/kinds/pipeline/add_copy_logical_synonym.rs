use spvfuzz_ir::Version;

use crate::kinds::prelude::*;

/// Makes a synonym by putting a value in a struct, copying that to a twin type with
/// `OpCopyLogical`, and taking the value out again.
#[derive(Debug, Serialize, Deserialize)]
struct AddCopyLogicalSynonym {
    at: Name,
    value: Value,
    /// Whether the struct holds the value in an array of two, whose type has a twin as well.
    nested: bool,
}

register!(AddCopyLogicalSynonym);

impl Transformation for AddCopyLogicalSynonym {
    const NAME: &str = "add_copy_logical_synonym";
    const SUMMARY: &str = "Sends a value through a logical copy between two struct types.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["replace_id_with_synonym"];
    type Plan = (InstRef, Source, Type, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        (view.version() >= Version(1, 4)).then_some(())?;
        let (value, at) = pick.used_value(|_| true)?;
        Some(Self { at: view.name(at)?, value: view.spell(value)?, nested: pick.coin() })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at).filter(|_| view.version() >= Version(1, 4))?;
        let (source, ty) = view.find_stable_source(&self.value, at)?;
        let member = if self.nested { Type::Array(Box::new(ty), 2) } else { ty };
        view.can_declare(&Type::Struct(vec![member.clone()])).then_some((
            at,
            source,
            member,
            self.nested,
        ))
    }

    fn apply((at, source, member, nested): Self::Plan, edit: &mut Edit<'_>) {
        let (value, member) = (edit.id(&source), edit.type_id(&member));
        let (mut held, mut twin_member) = (value, member);
        if nested {
            held = edit.value(at, Op::CompositeConstruct, member, [value, value]);
            let shape: Vec<Id> = edit.def(member).into_iter().flat_map(Inst::ids).collect();
            twin_member = edit.add_global(Inst::new(Op::TypeArray, shape));
        }
        let own_type = edit.declare(Inst::new(Op::TypeStruct, [member]));
        let twin_type = edit.add_global(Inst::new(Op::TypeStruct, [twin_member]));
        let packed = edit.value(at, Op::CompositeConstruct, own_type, [held]);
        let copy = edit.value(at, Op::CopyLogical, twin_type, [packed]);
        let result = edit.extract(at, copy, if nested { &[0, 1] } else { &[0] });
        edit.facts.add_synonym(result, value);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.nested.then(|| Self {
            at: self.at.clone(),
            value: self.value.clone(),
            nested: false,
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "add_copy_logical_synonym";

    #[test]
    fn needs_version_1_4() {
        let mut case = Case::compute("void main() { result[me] = data[me] * 3; }");
        let (at, value) = (case.nth(Op::Store, 0), case.nth(Op::IMul, 0));
        let step = |nested| json!({ "at": at, "value": value, "nested": nested });
        case.refuse(KIND, step(false));
        case.apply("raise_spirv_version", json!({ "minor": 4 }));
        for (nested, synonym) in [(false, "2.CompositeExtract"), (true, "4.CompositeExtract")] {
            case.apply(KIND, step(nested));
            case.apply(
                "replace_id_with_synonym",
                json!({ "inst": at, "operand": 1, "synonym": synonym }),
            );
        }
    }
}
