use spirv::MemoryAccess;

use crate::kinds::prelude::*;

/// Turns an `OpCopyMemory` into a load and a store, each with its side's memory operands.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceCopyMemoryWithLoadStore {
    inst: Name,
}

register!(ReplaceCopyMemoryWithLoadStore);

impl Transformation for ReplaceCopyMemoryWithLoadStore {
    const NAME: &str = "replace_copy_memory_with_load_store";
    const SUMMARY: &str = "Turns a copy of memory into a load and a store.";
    const WEIGHT: u32 = 3;
    /// The copy, the load, and the store's memory operands.
    type Plan = (InstRef, Inst, Vec<u32>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_of(&[Op::CopyMemory], |_| true)?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let handle = view.find_inst(&self.inst)?;
        let copy = Some(&view[handle]).filter(|inst| inst.op == Op::CopyMemory)?;
        let (source, (_, ty)) = (copy.id(1)?, view.pointee(copy.id(0)?)?);
        // Further ids are scopes of availability and visibility.
        let fits = copy.ids().count() == 2 && view.pointee(source)?.1 == ty && is_data(view, ty);
        let words: Vec<u32> = copy.words_from(2).collect();
        let is_aligned = |mask| mask & MemoryAccess::ALIGNED.bits() != 0;
        let first_length = words.first().map_or(0, |&mask| 1 + usize::from(is_aligned(mask)));
        let (for_target, rest) = words.split_at_checked(first_length).filter(|_| fits)?;
        let for_source = if rest.is_empty() { for_target } else { rest };
        let load = Inst::typed(Op::Load, ty, [source]).with_literals(for_source.iter().copied());
        Some((handle, load, for_target.to_vec()))
    }

    fn apply((copy, load, for_target): Self::Plan, edit: &mut Edit<'_>) {
        let operands = edit[copy].id(0).into_iter().chain([edit.insert_value(copy, load)]);
        edit.replace(copy, Inst::new(Op::Store, operands).with_literals(for_target));
    }
}

/// Whether a type is plain but for its layout, so that it can be both loaded and copied.
pub(super) fn is_data(view: &View, ty: Id) -> bool {
    match view.type_kind(ty) {
        TypeKind::Array { element, .. } => is_data(view, element),
        TypeKind::Struct => view.members(ty).all(|member| is_data(view, member)),
        _ => view.is_plain(ty),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn both_halves_keep_a_lone_mask() {
        const KIND: &str = "replace_copy_memory_with_load_store";
        let mut case = Case::compute("void main() { int x = data[me]; result[me] = x; }");
        let (handle, inst) = (case.all(Op::Store)[0], case.nth(Op::Store, 0));
        case.refuse(KIND, json!({ "inst": inst }));
        case.apply("replace_load_store_with_copy_memory", json!({ "store": inst }));
        case.apply(
            "set_memory_operands_mask",
            json!({ "inst": inst, "volatile": true, "nontemporal": false }),
        );
        case.apply(KIND, json!({ "inst": inst }));
        let store = &case.view[handle];
        let load = case.view.def(store.id(1).unwrap()).unwrap();
        assert_eq!((store.op, store.literal(2), load.literal(1)), (Op::Store, Some(1), Some(1)));
    }
}
