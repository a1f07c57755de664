use super::swap_commutable_operands::partner;
use crate::kinds::prelude::*;
use crate::kinds::rewrite::Original;

/// Turns a comparison into the negation of its opposite.
#[derive(Debug, Serialize, Deserialize)]
struct InvertComparisonOperator {
    inst: Name,
}

register!(InvertComparisonOperator);

/// The opposite of an ordered comparison is unordered, so that a NaN gets the same answer.
const OPPOSITES: [[Op; 2]; 12] = {
    use Op::*;
    [
        [IEqual, INotEqual],
        [LogicalEqual, LogicalNotEqual],
        [ULessThan, UGreaterThanEqual],
        [SLessThan, SGreaterThanEqual],
        [UGreaterThan, ULessThanEqual],
        [SGreaterThan, SLessThanEqual],
        [FOrdEqual, FUnordNotEqual],
        [FOrdNotEqual, FUnordEqual],
        [FOrdLessThan, FUnordGreaterThanEqual],
        [FOrdGreaterThan, FUnordLessThanEqual],
        [FOrdLessThanEqual, FUnordGreaterThan],
        [FOrdGreaterThanEqual, FUnordLessThan],
    ]
};

impl Transformation for InvertComparisonOperator {
    const NAME: &str = "invert_comparison_operator";
    const SUMMARY: &str = "Turns a comparison into the negation of its opposite.";
    const WEIGHT: u32 = 6;
    type Plan = (Original, Op);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_of(OPPOSITES.as_flattened(), |_| true)?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let original = Original::find(view, &self.inst)?;
        partner(&OPPOSITES, original.op).map(|opposite| (original, opposite))
    }

    fn apply((original, opposite): Self::Plan, edit: &mut Edit<'_>) {
        let inverted = original.emit(edit, opposite, original.ty, &original.operands);
        original.replace(edit, Inst::typed(Op::LogicalNot, original.ty, [inverted]));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn an_ordered_comparison_becomes_an_unordered_one() {
        const KIND: &str = "invert_comparison_operator";
        let mut case = Case::compute(
            "void main() { result[me] = int(float(me) < 2.0) + 2 * int(me <= 1) + 4 * int(uint(me) > 2u) + 8 * int(me == 3); }",
        );
        case.refuse(KIND, json!({ "inst": case.nth(Op::IAdd, 0) }));
        case.apply(KIND, json!({ "inst": case.nth(Op::FOrdLessThan, 0) }));
        assert_eq!((case.count(Op::FUnordGreaterThanEqual), case.count(Op::LogicalNot)), (1, 1));
        case.fuzz(&[KIND, "swap_commutable_operands"]);
    }
}
