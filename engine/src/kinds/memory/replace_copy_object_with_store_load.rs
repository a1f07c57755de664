use super::pointers::Storage;
use crate::kinds::prelude::*;

/// Turns an `OpCopyObject` into a store to a new variable and a load from it.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceCopyObjectWithStoreLoad {
    inst: Name,
    storage: Storage,
}

register!(ReplaceCopyObjectWithStoreLoad);

impl Transformation for ReplaceCopyObjectWithStoreLoad {
    const NAME: &str = "replace_copy_object_with_store_load";
    const SUMMARY: &str = "Turns a copy of a value into a store and a load.";
    const WEIGHT: u32 = 4;
    type Plan = (InstRef, Id, Id, Storage);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let inst = view.name(pick.inst_of(&[Op::CopyObject], |_| true)?)?;
        Some(Self { inst, storage: Storage::pick(pick) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let copy = view.find_inst(&self.inst).filter(|&inst| view[inst].op == Op::CopyObject)?;
        let (value, ty) = (view[copy].id(0)?, view[copy].ty?);
        let fits = view.is_plain(ty) && self.storage.keeps_values(view, copy);
        fits.then_some((copy, value, ty, self.storage))
    }

    fn apply((copy, value, ty, storage): Self::Plan, edit: &mut Edit<'_>) {
        let variable = storage.add_variable(edit, copy, ty, None);
        edit.statement(copy, Op::Store, [variable, value]);
        edit.replace(copy, Inst::typed(Op::Load, ty, [variable]));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn the_load_takes_the_place_of_the_copy() {
        const KIND: &str = "replace_copy_object_with_store_load";
        let mut case = Case::compute("void main() { result[me] = data[me] * 3; }");
        let (value, at) = (case.nth(Op::IMul, 0), case.nth(Op::Store, 0));
        case.apply(
            "add_synonym",
            json!({ "at": at, "value": value, "form": "copy", "opaque": false }),
        );
        case.apply(
            "replace_id_with_synonym",
            json!({ "inst": at, "operand": 1, "synonym": "1.CopyObject" }),
        );
        case.refuse(KIND, json!({ "inst": value, "storage": "function" }));
        case.apply(KIND, json!({ "inst": "1.CopyObject", "storage": "private" }));
        assert_eq!((case.count(Op::CopyObject), case.count(Op::Store)), (0, 2));
    }
}
