use crate::kinds::prelude::*;
use crate::kinds::rewrite::Original;

/// Spells out an `OpAny` or `OpAll` lane by lane.
#[derive(Debug, Serialize, Deserialize)]
struct ExpandVectorReduction {
    inst: Name,
}

register!(ExpandVectorReduction);

impl Transformation for ExpandVectorReduction {
    const NAME: &str = "expand_vector_reduction";
    const SUMMARY: &str = "Spells out an `OpAny` or `OpAll` lane by lane.";
    const WEIGHT: u32 = 4;
    type Plan = (Original, Op, u32);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_of(&[Op::Any, Op::All], |_| true)?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let original = Original::find_stable(view, &self.inst)?;
        let op = match original.op {
            Op::Any => Op::LogicalOr,
            Op::All => Op::LogicalAnd,
            _ => return None,
        };
        let count = view.part_count(view.type_of(*original.operands.first()?)?)?;
        Some((original, op, count))
    }

    fn apply((original, op, count): Self::Plan, edit: &mut Edit<'_>) {
        let (at, vector) = (original.at, original.operands[0]);
        let mut so_far = edit.extract(at, vector, &[0]);
        for lane in 1..count {
            let next = edit.extract(at, vector, &[lane]);
            so_far = edit.value(at, op, original.ty, [so_far, next]);
        }
        original.become_value(edit, so_far);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn any_becomes_or_and_all_becomes_and() {
        let mut case = Case::compute(
            "void main() { bvec3 b = lessThan(ivec3(me), ivec3(1, 2, 3)); result[me] = int(any(b)) + 2 * int(all(b)); }",
        );
        case.refuse("expand_vector_reduction", json!({ "inst": case.nth(Op::SLessThan, 0) }));
        for (op, each) in [(Op::Any, Op::LogicalOr), (Op::All, Op::LogicalAnd)] {
            case.apply("expand_vector_reduction", json!({ "inst": case.nth(op, 0) }));
            assert_eq!((case.count(op), case.count(each)), (0, 2));
        }
    }
}
