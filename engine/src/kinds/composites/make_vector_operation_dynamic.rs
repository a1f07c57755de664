use crate::kinds::prelude::*;
use crate::kinds::rewrite::Original;

/// Gives the lane of an `OpCompositeExtract` or `OpCompositeInsert` as a value, not a literal.
#[derive(Debug, Serialize, Deserialize)]
struct MakeVectorOperationDynamic {
    inst: Name,
    /// Whether the lane is hidden from the compiler.
    opaque: bool,
}

register!(MakeVectorOperationDynamic);

struct Plan {
    original: Original,
    /// The way to the vector, within the composite.
    path: Vec<u32>,
    vector_type: Id,
    lane: u32,
    opaque: bool,
}

impl Transformation for MakeVectorOperationDynamic {
    const NAME: &str = "make_vector_operation_dynamic";
    const SUMMARY: &str = "Gives the lane that is extracted or inserted as a run-time value.";
    const WEIGHT: u32 = 8;
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let inst = pick.inst_of(&[Op::CompositeExtract, Op::CompositeInsert], |_| true)?;
        Some(Self { inst: view.name(inst)?, opaque: pick.chance(85) })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let original = Original::find(view, &self.inst)
            .filter(|found| matches!(found.op, Op::CompositeExtract | Op::CompositeInsert))?;
        let composite = *original.operands.last()?;
        let mut path: Vec<u32> = view[original.at].words_from(original.operands.len()).collect();
        let lane = path.pop()?;
        let vector_type = view.type_of_datum(&Datum::part(composite, &path))?;
        let fits = view.lanes(vector_type).1 > 1 && (path.is_empty() || view.is_stable(composite));
        fits.then_some(Plan { original, path, vector_type, lane, opaque: self.opaque })
    }

    fn apply(Plan { original, path, vector_type, lane, opaque }: Plan, edit: &mut Edit<'_>) {
        let (at, ty, word) = (original.at, original.ty, edit.type_id(&Type::U32));
        let composite = original.operands[original.operands.len() - 1];
        let (vector, lane) =
            (edit.extract(at, composite, &path), edit.splat(at, word, lane.into(), opaque));
        let insert =
            Inst::typed(Op::VectorInsertDynamic, vector_type, [vector, original.operands[0], lane]);
        let new = match original.op {
            Op::CompositeExtract => Inst::typed(Op::VectorExtractDynamic, ty, [vector, lane]),
            _ if path.is_empty() => insert,
            _ => {
                let changed = edit.insert_value(at, insert);
                Inst::typed(Op::CompositeInsert, ty, [changed, composite]).with_literals(path)
            }
        };
        original.replace(edit, new);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self { inst: self.inst.clone(), opaque: false }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn reaches_vectors_inside_aggregates() {
        const KIND: &str = "make_vector_operation_dynamic";
        let mut case = Case::compute("void main() { result[me] = data[me] * 3; }");
        let (at, value) = (case.nth(Op::Store, 0), case.nth(Op::IMul, 0));
        let zeros = json!({ "type": "vec2<i32>", "bits": [] });
        case.apply(
            "composite_construct",
            json!({ "at": at, "type": "array2<vec2<i32>>", "parts": [zeros, zeros] }),
        );
        case.apply(
            "composite_insert",
            json!({ "at": at, "composite": "1.CompositeConstruct", "path": [0, 1], "part": value }),
        );
        case.apply(
            "replace_id_with_synonym",
            json!({ "inst": at, "operand": 1, "synonym": "2.CompositeInsert", "path": [0, 1] }),
        );
        for inst in ["2.CompositeInsert", "3.CompositeExtract"] {
            case.apply(KIND, json!({ "inst": inst, "opaque": true }));
        }
        assert_eq!(
            (case.count(Op::VectorInsertDynamic), case.count(Op::VectorExtractDynamic)),
            (1, 1)
        );
        // It now inserts an array's element.
        case.refuse(KIND, json!({ "inst": "2.CompositeInsert", "opaque": true }));
    }
}
