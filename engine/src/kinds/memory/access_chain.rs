use spirv::{GlslStd450Op, StorageClass};

use super::pointers::{chain, has_fixed_path, is_own, pick_pointer};
use crate::kinds::prelude::*;

/// Adds a pointer to a part of what another points to. An index that is not a number is clamped.
#[derive(Debug, Serialize, Deserialize)]
struct AccessChain {
    at: Name,
    pointer: Name,
    indices: Vec<Index>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Index {
    Number(u32),
    Value(Name),
}

register!(AccessChain);

enum Checked {
    Number(u32),
    Clamped { value: Id, ty: Id, last: u32 },
}

struct Plan {
    at: InstRef,
    base: Id,
    indices: Vec<Checked>,
    part: Id,
}

/// Stands for the length of a runtime array, which only dead code indexes.
const ASSUMED_LENGTH: u32 = 64;

impl Transformation for AccessChain {
    const NAME: &str = "access_chain";
    const SUMMARY: &str = "Adds a pointer into a composite, with its indices clamped.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["store", "load", "mutate_pointer", "add_copy_memory"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (at, base) = pick_pointer(pick, |id, at| {
            indexable_type(view, id, at).is_some_and(|ty| length(view, ty).is_some())
        })?;
        let (mut ty, mut indices) = (view.pointee(base)?.1, Vec::new());
        while let Some(count) = length(view, ty).filter(|_| !view.is_plain(ty) || pick.chance(85)) {
            let may_vary = view.type_kind(ty) != TypeKind::Struct && pick.chance(70);
            let value = may_vary.then(|| pick.value_at(at, |id| is_index(view, id, at))).flatten();
            let number = pick.range(0..count);
            indices.push(
                value.and_then(|id| view.name_of(id)).map_or(Index::Number(number), Index::Value),
            );
            ty = view.part_type(ty, number)?;
        }
        Some(Self { at: view.name(at)?, pointer: view.name_of(base)?, indices })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let at = view.find_place(&self.at)?;
        let base = view.find_value(&self.pointer, at)?;
        let (mut part, mut indices) = (indexable_type(view, base, at)?, Vec::new());
        for index in &self.indices {
            let last = length(view, part)?.checked_sub(1)?;
            let (checked, number) = match *index {
                Index::Number(number) if number <= last => (Checked::Number(number), number),
                Index::Value(ref name) if view.type_kind(part) != TypeKind::Struct => {
                    let value = view.find_value(name, at).filter(|&id| is_index(view, id, at))?;
                    (Checked::Clamped { value, ty: view.type_of(value)?, last }, 0)
                }
                _ => return None,
            };
            indices.push(checked);
            part = view.part_type(part, number)?;
        }
        view.is_plain(part).then_some(Plan { at, base, indices, part })
    }

    fn apply(Plan { at, base, indices, part }: Plan, edit: &mut Edit<'_>) {
        let index_id = |index| match index {
            Checked::Number(number) => edit.u32(number),
            Checked::Clamped { value, ty, last } => {
                let last = edit.constant_of(ty, &[last.into()]);
                let clamp = edit.glsl(GlslStd450Op::UMin, ty, [value, last]);
                edit.insert_value(at, clamp)
            }
        };
        let indices: Vec<Id> = indices.into_iter().map(index_id).collect();
        chain(edit, at, base, part, &indices);
    }
}

/// Blocks and arrays of inputs and outputs have rules of their own in each stage, and so do arrays
/// of descriptors.
fn indexable_type(view: &View, pointer: Id, at: InstRef) -> Option<Id> {
    use StorageClass::*;
    let (class, ty) = view.pointee(pointer)?;
    let is_valid = matches!(class, Function | Private | Workgroup | StorageBuffer | Uniform)
        && !view.is_descriptor_array(pointer)
        && view.op_of(view.pointer_root(pointer)).is_some_and(|root| {
            root == Op::Variable || (root == Op::FunctionParameter && is_own(view, pointer))
        });
    let is_harmless = || {
        view.points_to_irrelevant(pointer)
            || view.is_dead_inst(at)
            || (is_own(view, pointer) && has_fixed_path(view, pointer))
    };
    (is_valid && is_harmless()).then_some(ty)
}

fn length(view: &View, ty: Id) -> Option<u32> {
    match view.type_kind(ty) {
        TypeKind::RuntimeArray { .. } => Some(ASSUMED_LENGTH),
        _ => view.part_count(ty),
    }
}

fn is_index(view: &View, value: Id, at: InstRef) -> bool {
    matches!(view.value_kind(value), TypeKind::Int { width: 32, .. })
        && view.is_defined_or_dead(value, at)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn spirv_fuzz_3980_an_index_is_not_irrelevant_and_stays_in_bounds() {
        let mut case = Case::compute("void main() { result[me] = data[me]; }");
        let at = case.nth(Op::Return, 0);
        for ty in ["i32", "struct<array3<i32>>"] {
            case.apply(
                "add_global_variable",
                json!({ "initializer": { "type": ty, "bits": [77] } }),
            );
        }
        case.apply("load", json!({ "at": at, "pointer": "1.Variable", "atomic": false }));
        let step = |indices| json!({ "at": at, "pointer": "2.Variable", "indices": indices });
        case.refuse("access_chain", step(json!([0, 3])));
        case.refuse("access_chain", step(json!(["3.Load"])));
        case.refuse("access_chain", step(json!([0, 1, 0])));
        case.refuse("access_chain", step(json!([0, "3.Load"])));
        case.apply("access_chain", step(json!([0, case.nth(Op::Load, 2)])));
        case.apply("load", json!({ "at": at, "pointer": "4.AccessChain", "atomic": false }));
        let far = json!({ "type": "i32", "bits": [4_000_000_000u32] });
        case.refuse(
            "replace_irrelevant_id",
            json!({ "inst": "4.AccessChain", "operand": 2, "value": far }),
        );
    }
}
