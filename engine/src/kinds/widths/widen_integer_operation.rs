use super::lanes::{Lanes, Width};
use crate::kinds::prelude::*;
use crate::kinds::rewrite::{Original, int_shape};

/// Does an integer operation or comparison in a wider type.
#[derive(Debug, Serialize, Deserialize)]
struct WidenIntegerOperation {
    inst: Name,
    width: u32,
    /// Whether operands are extended by their sign, where either way will do.
    signed: bool,
}

register!(WidenIntegerOperation);

const SIGNLESS: &[Op] = {
    use Op::*;
    &[
        IAdd,
        ISub,
        IMul,
        SNegate,
        BitwiseAnd,
        BitwiseOr,
        BitwiseXor,
        Not,
        ShiftLeftLogical,
        IEqual,
        INotEqual,
    ]
};
const UNSIGNED: &[Op] = {
    use Op::*;
    &[UDiv, UMod, ShiftRightLogical, ULessThan, ULessThanEqual, UGreaterThan, UGreaterThanEqual]
};
const SIGNED: &[Op] = {
    use Op::*;
    &[
        SDiv,
        SRem,
        SMod,
        ShiftRightArithmetic,
        SLessThan,
        SLessThanEqual,
        SGreaterThan,
        SGreaterThanEqual,
    ]
};

impl Transformation for WidenIntegerOperation {
    const NAME: &str = "widen_integer_operation";
    const SUMMARY: &str = "Does an integer operation or comparison in a wider type.";
    const ENABLES: &[&str] = &["rewrite_integer_operation", "split_integer_operation"];
    type Plan = (Original, Width, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let ops = pick.one_of(&[SIGNLESS, SIGNLESS, UNSIGNED, SIGNED])?;
        let inst = pick.inst_of(ops, |_| true)?;
        let (own, _) = int_shape(view, view.type_of(view[inst].id(0)?)?)?;
        let width = (own << pick.range(1..3)).min(64);
        Some(Self { inst: view.name(inst)?, width, signed: pick.coin() })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let original = Original::find(view, &self.inst)?;
        let signed = match original.op {
            op if SIGNLESS.contains(&op) => self.signed,
            op if SIGNED.contains(&op) || UNSIGNED.contains(&op) => SIGNED.contains(&op),
            _ => return None,
        };
        let (own, _) = int_shape(view, view.type_of(*original.operands.first()?)?)?;
        Some((original, Width::of_int(view, self.width).filter(|wide| wide.bits > own)?, signed))
    }

    fn apply((original, width, signed): Self::Plan, edit: &mut Edit<'_>) {
        let (width, result_shape) = (width.enable(edit), int_shape(edit, original.ty));
        let mut lanes = Lanes { edit, at: original.at };
        let wide: Vec<Id> =
            original.operands.iter().map(|&id| lanes.resize(id, width, signed)).collect();
        let value = match result_shape {
            Some((own, _)) => {
                let result = lanes.op(original.op, &wide);
                lanes.resize(result, own, signed)
            }
            None => lanes.compare(original.op, wide[0], wide[1]),
        };
        original.become_value(edit, value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn extends_as_the_operation_needs_and_only_with_the_capability() {
        const KIND: &str = "widen_integer_operation";
        let mut case = Case::compute(
            "void main() { int x = 12 - data[me] * 9; result[me] = x / 5 + (x >> 2) + int(uint(x) / 7u) + int(x < 3); }",
        );
        let step =
            |inst: Name, width, signed| json!({ "inst": inst, "width": width, "signed": signed });
        let mut bare = case.clone();
        bare.view.setting.capabilities.clear();
        bare.refuse(KIND, step(case.nth(Op::IMul, 0), 64, false));
        case.refuse(KIND, step(case.nth(Op::IMul, 0), 16, false));
        let ops = [Op::IMul, Op::SDiv, Op::ShiftRightArithmetic, Op::UDiv, Op::SLessThan];
        case.apply_all(KIND, ops.map(|op| step(case.nth(op, 0), 64, op == Op::UDiv)));
        assert!(case.view.has_capability(spirv::Capability::Int64));
    }
}
