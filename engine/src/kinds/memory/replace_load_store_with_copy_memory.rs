use spirv::Decoration;
use spvfuzz_ir::Location;

use super::replace_copy_memory_with_load_store::is_data;
use crate::kinds::prelude::*;

/// Turns a store of a loaded value into an `OpCopyMemory`, if the source cannot have changed since.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceLoadStoreWithCopyMemory {
    store: Name,
}

register!(ReplaceLoadStoreWithCopyMemory);

impl Transformation for ReplaceLoadStoreWithCopyMemory {
    const NAME: &str = "replace_load_store_with_copy_memory";
    const SUMMARY: &str = "Turns a store of a loaded value into a copy of memory.";
    const WEIGHT: u32 = 6;
    type Plan = (InstRef, [Id; 2]);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let store = pick.inst_of(&[Op::Store], |inst| pointers(view, inst).is_some())?;
        Some(Self { store: view.name(store)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let store = view.find_inst(&self.store)?;
        Some((store, pointers(view, store)?))
    }

    fn apply((store, pointers): Self::Plan, edit: &mut Edit<'_>) {
        edit.replace(store, Inst::new(Op::CopyMemory, pointers));
    }
}

/// The target and the source.
fn pointers(view: &View, store: InstRef) -> Option<[Id; 2]> {
    let is_bare =
        |inst: InstRef, op, mask| view[inst].op == op && view[inst].literal(mask).unwrap_or(0) == 0;
    let value = view[store].id(1).filter(|_| is_bare(store, Op::Store, 2))?;
    let load = view.def_ref(value).filter(|&load| is_bare(load, Op::Load, 1))?;
    let (target, source, ty) = (view[store].id(0)?, view[load].id(0)?, view[load].ty?);
    let ((home, first), (label, last)) = (view.position(load)?, view.position(store)?);
    let spares_source = |written| view.are_disjoint(written, Location::Pointer(source));
    let is_harmless = |&inst: &InstRef| match view.effect(&view[inst]) {
        Effect::Memory(access) => access.writes.is_none_or(spares_source),
        effect => effect != Effect::Unknown,
    };
    let fits = home == label
        && is_data(view, ty)
        && view.pointee(target)?.1 == view.pointee(source)?.1
        // A scalar cannot overlap another in part.
        && (view.part_type(ty, 0).is_none() || spares_source(Location::Pointer(target)))
        && !view.has_decoration(value, Decoration::RelaxedPrecision)
        && !view.has_decoration(view.pointer_root(source), Decoration::Volatile)
        // Later steps may store to irrelevant memory between the two.
        && (!view.points_to_irrelevant(source) || view.is_irrelevant(value))
        && view.block(label).insts().get(first..last)?.iter().all(is_harmless);
    fits.then_some([target, source])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn the_source_must_not_change_in_between() {
        const KIND: &str = "replace_load_store_with_copy_memory";
        let mut case = Case::compute(
            "void main() { int x = me; int y = x++; int z = y; result[me] = x * 9 + z; }",
        );
        case.refuse(KIND, json!({ "store": case.nth(Op::Store, 1) }));
        case.refuse(KIND, json!({ "store": case.nth(Op::Store, 2) }));
        case.apply(KIND, json!({ "store": case.nth(Op::Store, 3) }));
        assert_eq!(case.count(Op::CopyMemory), 1);
    }
}
