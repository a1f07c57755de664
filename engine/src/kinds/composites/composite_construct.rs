use super::parts::{MAX_PARTS, deduce_whole, equate};
use crate::kinds::prelude::*;

/// Builds a composite from available values. A vector may take smaller vectors.
#[derive(Debug, Serialize, Deserialize)]
struct CompositeConstruct {
    at: Name,
    #[serde(rename = "type")]
    ty: Type,
    parts: Vec<Value>,
}

register!(CompositeConstruct);

impl Transformation for CompositeConstruct {
    const NAME: &str = "composite_construct";
    const SUMMARY: &str = "Builds a vector, matrix, array or struct from available values.";
    const ENABLES: &[&str] = &[
        "replace_id_with_synonym",
        "composite_insert",
        "vector_shuffle",
        "push_id_through_variable",
    ];
    type Plan = (InstRef, Type, Vec<Source>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let is_small =
            |id| view.type_of(id).and_then(|ty| view.scalar_count(ty)).is_some_and(|n| n <= 16);
        let (value, at) = pick.used_value(is_small)?;
        let (own, count) = (view.type_of(value)?, pick.range(2..5));
        let (part, (lane, lanes)) = (view.describe_type(own)?, view.lanes(own));
        let mut types = vec![own; count as usize];
        let ty = match pick.range(0..5) {
            0 | 1 if lanes < count && view.part_count(lane).is_none() => {
                types = [own].into_iter().chain((lanes..count).map(|_| lane)).collect();
                view.describe_type(lane)?.times(count)
            }
            2 if lanes > 1 && matches!(view.type_kind(lane), TypeKind::Float { .. }) => {
                Type::Matrix(Box::new(part), count)
            }
            3 => Type::Array(Box::new(part), count),
            _ => {
                for ty in &mut types[1..] {
                    *ty =
                        pick.value_at(at, is_small).and_then(|id| view.type_of(id)).unwrap_or(own);
                }
                Type::Struct(Vec::new())
            }
        };
        let others = types[1..]
            .iter()
            .map(|&ty| Some((pick.value_of_type(at, ty)?, view.describe_type(ty)?)));
        let mut parts: Vec<(Value, Type)> = others.collect::<Option<_>>()?;
        let place = pick.range(0..types.len() as u32) as usize;
        parts.insert(place, (view.spell(value)?, view.describe_type(own)?));
        let (parts, members) = parts.into_iter().unzip();
        let ty = if matches!(ty, Type::Struct(_)) { Type::Struct(members) } else { ty };
        Some(Self { at: view.name(at)?, ty, parts })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at)?;
        let find = |part: &Value| match part {
            Value::Named(name) => {
                let id = view.find_value(name, at)?;
                Some((Source::Id(id), view.describe_type(view.type_of(id)?)?))
            }
            Value::Constant(_) => view.find_stable_source(part, at),
        };
        let (parts, types): (Vec<Source>, Vec<Type>) =
            self.parts.iter().map(find).collect::<Option<_>>()?;
        let fits = view.can_declare(&self.ty)
            && parts.len() <= MAX_PARTS as usize
            && fills(&self.ty, &types);
        fits.then(|| (at, self.ty.clone(), parts))
    }

    fn apply((at, ty, parts): Self::Plan, edit: &mut Edit<'_>) {
        let parts: Vec<Id> = parts.iter().map(|part| edit.id(part)).collect();
        let (is_vector, ty) = (matches!(ty, Type::Vector(..)), edit.type_id(&ty));
        let built = edit.value(at, Op::CompositeConstruct, ty, parts.iter().copied());
        let spread = |&part: &Id| match edit.value_kind(part) {
            TypeKind::Vector { count, .. } if is_vector => {
                (0..count).map(|lane| Datum::part(part, &[lane])).collect()
            }
            _ => vec![Datum::from(part)],
        };
        let known: Vec<Datum> = parts.iter().flat_map(spread).collect();
        for (index, known) in (0..).zip(&known) {
            equate(edit, &Datum::part(built, &[index]), known);
        }
        deduce_whole(edit, built, at);
    }
}

fn fills(whole: &Type, parts: &[Type]) -> bool {
    match whole {
        Type::Vector(lane, count) => {
            let lanes_in = |part: &Type| match part {
                Type::Vector(own, lanes) => (own == lane).then_some(*lanes),
                _ => (*part == **lane).then_some(1),
            };
            parts.len() > 1 && parts.iter().map(lanes_in).sum::<Option<u32>>() == Some(*count)
        }
        Type::Matrix(each, count) | Type::Array(each, count) => {
            parts.len() == *count as usize && parts.iter().all(|part| *part == **each)
        }
        Type::Struct(members) => members == parts,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn spirv_fuzz_4023_facts_name_the_right_lane() {
        const KIND: &str = "composite_construct";
        let mut case =
            Case::compute("void main() { result[me] = (ivec2(me, 5) * 7).y + (data[me] - 1); }");
        let (pair, a, sum) = (case.nth(Op::IMul, 0), case.nth(Op::ISub, 0), case.nth(Op::IAdd, 0));
        let step = |ty| json!({ "at": sum, "type": ty, "parts": [pair, a, { "type": "i32", "bits": [9] }] });
        for wrong in ["vec3<i32>", "vec4<u32>", "array3<i32>", "i32"] {
            case.refuse(KIND, step(wrong));
        }
        case.apply(KIND, step("vec4<i32>"));
        let take = |operand, lane| json!({ "inst": sum, "operand": operand, "synonym": "1.CompositeConstruct", "path": [lane] });
        case.refuse("replace_id_with_synonym", take(1, 1));
        case.apply("replace_id_with_synonym", take(1, 2));
        case.apply("replace_id_with_synonym", take(0, 1));
        case.fuzz(&[
            KIND,
            "replace_id_with_synonym",
            "composite_insert",
            "vector_shuffle",
            "composite_extract",
        ]);
    }
}
