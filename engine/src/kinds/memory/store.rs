use spirv::{Scope, StorageClass};

use super::pointers::pick_pointer;
use super::strengthen_synchronization::widest_scope;
use crate::kinds::prelude::*;

/// Adds a store that cannot matter: in a dead block, or to irrelevant memory.
#[derive(Debug, Serialize, Deserialize)]
struct Store {
    at: Name,
    pointer: Name,
    value: Value,
    atomic: bool,
}

register!(Store);

struct Plan {
    at: InstRef,
    pointer: Id,
    value: Source,
    atomic_scope: Option<Scope>,
}

impl Transformation for Store {
    const NAME: &str = "store";
    const SUMMARY: &str =
        "Stores to any memory from a dead block, or to memory that nothing depends on.";
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (at, pointer) = pick_pointer(pick, |id, at| stored_type(view, id, at).is_some())?;
        let value = pick.defined_value(at, view.pointee(pointer)?.1)?;
        let atomic = atomic_scope(view, pointer).is_some() && pick.chance(30);
        Some(Self { at: view.name(at)?, pointer: view.name_of(pointer)?, value, atomic })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let at = view.find_place(&self.at)?;
        let pointer = view.find_value(&self.pointer, at)?;
        let value = view.find_source(&self.value, stored_type(view, pointer, at)?, at)?;
        let atomic_scope = if self.atomic { Some(atomic_scope(view, pointer)?) } else { None };
        Some(Plan { at, pointer, value, atomic_scope })
    }

    fn apply(plan: Plan, edit: &mut Edit<'_>) {
        let value = edit.id(&plan.value);
        match plan.atomic_scope {
            Some(scope) => {
                let operands = [plan.pointer, edit.u32(scope as u32), edit.u32(0), value];
                edit.statement(plan.at, Op::AtomicStore, operands)
            }
            None => edit.statement(plan.at, Op::Store, [plan.pointer, value]),
        };
    }
}

/// The pointee type, if a store through `pointer` may go at `at`.
fn stored_type(view: &View, pointer: Id, at: InstRef) -> Option<Id> {
    let (_, ty) = view.pointee(pointer)?;
    let is_harmless = || view.points_to_irrelevant(pointer) || view.is_dead_inst(at);
    (view.is_plain(ty) && view.is_writable(pointer) && is_harmless()).then_some(ty)
}

/// A scope for an atomic access, if Vulkan allows one through this pointer with no further feature.
pub(super) fn atomic_scope(view: &View, pointer: Id) -> Option<Scope> {
    let (class, ty) = view.pointee(pointer)?;
    match (class, view.type_kind(ty)) {
        (StorageClass::Workgroup, TypeKind::Int { width: 32, .. }) => Some(Scope::Workgroup),
        (StorageClass::StorageBuffer | StorageClass::Uniform, TypeKind::Int { width: 32, .. })
            if view.is_writable(pointer) =>
        {
            Some(widest_scope(view))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn stores_only_from_dead_code_to_writable_memory() {
        let mut case = Case::compute("void main() { int x = data[me]; result[me] = x; }");
        let chains = case.count(Op::AccessChain);
        let (input, output) = (case.nth(Op::AccessChain, 1), case.nth(Op::AccessChain, chains - 1));
        let end = case.nth(Op::Return, 0);
        let store = |at: &Name, pointer: &Name, ty, atomic| json!({ "at": at, "pointer": pointer, "value": { "type": ty, "bits": [5] }, "atomic": atomic });
        case.refuse("store", store(&end, &output, "i32", false));
        case.apply("add_dead_block", json!({ "at": end, "condition": true, "opaque": true }));
        let dead = case.nth(Op::Branch, 0);
        case.refuse("store", store(&dead, &input, "i32", false));
        case.refuse("store", store(&dead, &output, "u32", false));
        case.refuse("store", store(&dead, &case.named("x"), "i32", true));
        case.apply("store", store(&dead, &case.named("x"), "i32", false));
        case.apply("store", store(&dead, &output, "i32", true));
        assert_eq!((case.count(Op::Store), case.count(Op::AtomicStore)), (3, 1));
    }
}
