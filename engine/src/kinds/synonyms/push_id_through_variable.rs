use crate::kinds::memory::Storage;
use crate::kinds::prelude::*;

/// Stores a value in a new variable and loads it again.
#[derive(Debug, Serialize, Deserialize)]
struct PushIdThroughVariable {
    at: Name,
    value: Value,
    storage: Storage,
}

register!(PushIdThroughVariable);

impl Transformation for PushIdThroughVariable {
    const NAME: &str = "push_id_through_variable";
    const SUMMARY: &str = "Stores a value in a new variable and loads it again.";
    const ENABLES: &[&str] = &["replace_id_with_synonym", "mutate_pointer", "split_block"];
    type Plan = (InstRef, Source, Type, Storage);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (value, at) = pick.used_value(|_| true)?;
        Some(Self { at: view.name(at)?, value: view.spell(value)?, storage: Storage::pick(pick) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at)?;
        let (value, ty) = view.find_stable_source(&self.value, at)?;
        self.storage.keeps_values(view, at).then_some((at, value, ty, self.storage))
    }

    fn apply((at, value, ty, storage): Self::Plan, edit: &mut Edit<'_>) {
        let (value, ty) = (edit.id(&value), edit.type_id(&ty));
        let variable = storage.add_variable(edit, at, ty, None);
        edit.statement(at, Op::Store, [variable, value]);
        let loaded = edit.value(at, Op::Load, ty, [variable]);
        edit.facts.add_synonym(loaded, value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn takes_values_and_not_pointers() {
        const KIND: &str = "push_id_through_variable";
        let case = Case::compute("void main() { result[me] = data[me] * 3; }");
        let (at, value) = (case.nth(Op::Store, 0), case.nth(Op::AccessChain, 0));
        case.refuse(KIND, json!({ "at": at, "value": value, "storage": "function" }));
        case.fuzz(&[KIND, "replace_id_with_synonym", "mutate_pointer"]);
    }
}
