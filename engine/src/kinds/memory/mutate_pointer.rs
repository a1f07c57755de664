use spvfuzz_ir::Constant;

use super::pointers::{has_fixed_path, is_own, pick_pointer};
use crate::kinds::prelude::*;

/// Saves what a pointer points to, overwrites it with `value`, and puts it back.
#[derive(Debug, Serialize, Deserialize)]
struct MutatePointer {
    at: Name,
    pointer: Name,
    value: Constant,
}

register!(MutatePointer);

impl Transformation for MutatePointer {
    const NAME: &str = "mutate_pointer";
    const SUMMARY: &str = "Overwrites a variable and then puts its old value back.";
    const WEIGHT: u32 = 8;
    const ENABLES: &[&str] = &["move_instruction_down", "split_block", "add_dead_block"];
    type Plan = (InstRef, Id, Id, Source);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let fits = |pointer, at| mutable_type(view, pointer, at).is_some();
        let before_load = pick.chance(60).then(|| {
            let at =
                pick.inst_of(&[Op::Load], |at| view[at].id(0).is_some_and(|id| fits(id, at)))?;
            Some((at, view[at].id(0)?))
        });
        let (at, pointer) = before_load.flatten().or_else(|| pick_pointer(pick, fits))?;
        let value = pick.constant(view.pointee(pointer)?.1)?;
        Some(Self { at: view.name(at)?, pointer: view.name_of(pointer)?, value })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at)?;
        let pointer = view.find_value(&self.pointer, at)?;
        let ty = mutable_type(view, pointer, at)?;
        Some((at, pointer, ty, view.find_source(&Value::Constant(self.value.clone()), ty, at)?))
    }

    fn apply((at, pointer, ty, value): Self::Plan, edit: &mut Edit<'_>) {
        let saved = edit.value(at, Op::Load, ty, [pointer]);
        for stored in [edit.id(&value), saved] {
            edit.statement(at, Op::Store, [pointer, stored]);
        }
    }
}

fn mutable_type(view: &View, pointer: Id, at: InstRef) -> Option<Id> {
    let (_, ty) = view.pointee(pointer)?;
    let is_accessed =
        matches!(view[at].op, Op::Load | Op::Store) && view[at].id(0) == Some(pointer);
    let fits = is_own(view, pointer)
        && view.is_plain(ty)
        && view.is_writable(pointer)
        && (is_accessed || has_fixed_path(view, pointer) || view.is_dead_inst(at));
    fits.then_some(ty)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn leaves_shared_memory_alone() {
        let mut case = Case::compute(
            "shared int s; void main() { int x = data[me]; if (me == 0) s = 1; result[me] = x; }",
        );
        let at = case.nth(Op::SelectionMerge, 0);
        let step = |pointer: Name, ty| json!({ "at": at, "pointer": pointer, "value": { "type": ty, "bits": [9] } });
        case.refuse("mutate_pointer", step(case.named("s"), "i32"));
        case.refuse("mutate_pointer", step(case.named("x"), "u32"));
        case.apply("mutate_pointer", step(case.named("x"), "i32"));
        assert_eq!(case.count(Op::Store), 5);
    }
}
