use crate::kinds::prelude::*;
use crate::kinds::rewrite::{Original, int_shape, unsigned_type};

/// Takes a sum, difference or product from the instruction that also gives its overflow.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceAddSubMulWithCarryingExtended {
    inst: Name,
    /// For a product: whether the unused high half is the signed one.
    signed: bool,
}

register!(ReplaceAddSubMulWithCarryingExtended);

impl Transformation for ReplaceAddSubMulWithCarryingExtended {
    const NAME: &str = "replace_add_sub_mul_with_carrying_extended";
    const SUMMARY: &str =
        "Takes a sum, difference or product from the instruction that also gives its overflow.";
    const WEIGHT: u32 = 6;
    type Plan = (Original, Op, (u32, u32));

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let inst = pick.inst_of(&[Op::IAdd, Op::ISub, Op::IMul], |_| true)?;
        Some(Self { inst: view.name(inst)?, signed: view[inst].op == Op::IMul && pick.coin() })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let original = Original::find(view, &self.inst)?;
        let extended = match (original.op, self.signed) {
            (Op::IAdd, false) => Op::IAddCarry,
            (Op::ISub, false) => Op::ISubBorrow,
            (Op::IMul, false) => Op::UMulExtended,
            (Op::IMul, true) => Op::SMulExtended,
            _ => return None,
        };
        int_shape(view, original.ty).map(|shape| (original, extended, shape))
    }

    fn apply((original, extended, (width, lanes)): Self::Plan, edit: &mut Edit<'_>) {
        let (at, ty) = (original.at, unsigned_type(edit, width, lanes));
        let operands: Vec<Id> = original.operands.iter().map(|&id| edit.cast(at, id, ty)).collect();
        let pair_type = edit.declare(Inst::new(Op::TypeStruct, [ty, ty]));
        let pair = edit.value(at, extended, pair_type, operands);
        let low = edit.extract(at, pair, &[0]);
        original.become_value(edit, low);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn works_on_signed_operands_and_vectors() {
        const KIND: &str = "replace_add_sub_mul_with_carrying_extended";
        let mut case =
            Case::compute("void main() { result[me] = ((ivec2(me) - 7) * data[me]).y + 1; }");
        case.refuse(KIND, json!({ "inst": case.nth(Op::IAdd, 0), "signed": true }));
        for (op, signed) in [(Op::IAdd, false), (Op::ISub, false), (Op::IMul, true)] {
            case.apply(KIND, json!({ "inst": case.nth(op, 0), "signed": signed }));
            assert_eq!(case.count(op), 0);
        }
    }
}
