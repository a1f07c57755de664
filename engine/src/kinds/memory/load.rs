use spirv::Scope;

use super::pointers::{pick_pointer, read_type};
use super::store::atomic_scope;
use crate::kinds::prelude::*;

/// Adds a load: of anything in a dead block, and elsewhere of memory that is safe to read.
#[derive(Debug, Serialize, Deserialize)]
struct Load {
    at: Name,
    pointer: Name,
    atomic: bool,
}

register!(Load);

impl Transformation for Load {
    const NAME: &str = "load";
    const SUMMARY: &str =
        "Loads from any memory in a dead block, or from memory that is safe to read.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["store", "replace_irrelevant_id", "composite_construct"];
    type Plan = (InstRef, Id, Id, Option<Scope>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (at, pointer) = pick_pointer(pick, |id, at| read_type(view, id, at).is_some())?;
        let atomic = atomic_scope(view, pointer).is_some() && pick.chance(30);
        Some(Self { at: view.name(at)?, pointer: view.name_of(pointer)?, atomic })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at)?;
        let pointer = view.find_value(&self.pointer, at)?;
        let scope = if self.atomic { Some(atomic_scope(view, pointer)?) } else { None };
        Some((at, pointer, read_type(view, pointer, at)?, scope))
    }

    fn apply((at, pointer, ty, scope): Self::Plan, edit: &mut Edit<'_>) {
        let loaded = match scope {
            Some(scope) => {
                let operands = [pointer, edit.u32(scope as u32), edit.u32(0)];
                edit.value(at, Op::AtomicLoad, ty, operands)
            }
            None => edit.value(at, Op::Load, ty, [pointer]),
        };
        if edit.facts.holds(Fact::IrrelevantPointee, edit.pointer_root(pointer)) {
            edit.facts.add(Fact::IrrelevantValue, loaded);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn live_code_reads_only_what_is_its_own_and_set() {
        let mut case = Case::compute(
            "shared ivec2 pair; shared int one;
            void main() { int x = data[me], unset; if (me == 0) { one = 1; pair = ivec2(2); unset = 1; } result[me] = x; }",
        );
        let end = case.nth(Op::Return, 0);
        let [x, unset, one, pair] = ["x", "unset", "one", "pair"].map(|name| case.named(name));
        let load = |at: &Name, pointer: &Name, atomic| json!({ "at": at, "pointer": pointer, "atomic": atomic });
        case.refuse("load", load(&end, &unset, false));
        case.refuse("load", load(&end, &one, false));
        case.apply("load", load(&end, &x, false));
        case.apply("add_dead_block", json!({ "at": end, "condition": true, "opaque": true }));
        let dead = case.nth(Op::Branch, 1);
        // spirv-fuzz made atomic loads of composites.
        case.refuse("load", load(&dead, &pair, true));
        case.apply("load", load(&dead, &one, true));
        assert_eq!(case.count(Op::AtomicLoad), 1);
    }

    #[test]
    fn spirv_fuzz_loaded_runtime_arrays() {
        let mut case = Case::glsl(
            "#version 450\nlayout(binding = 0) buffer B { int all[]; } b; void main() { b.all[0] = 1; }",
            spvfuzz_job::Stage::Compute,
            spvfuzz_ir::Version(1, 3),
        );
        case.apply(
            "add_dead_block",
            json!({ "at": case.nth(Op::Return, 0), "condition": true, "opaque": false }),
        );
        let at = case.nth(Op::Branch, 0);
        case.refuse("load", json!({ "at": at, "pointer": case.named("b"), "atomic": false }));
    }
}
