use spirv::GlslStd450Op as Glsl;

use crate::kinds::prelude::*;

/// Swaps the operands of a commutative operation, or of a comparison, which it mirrors.
#[derive(Debug, Serialize, Deserialize)]
struct SwapCommutableOperands {
    inst: Name,
}

register!(SwapCommutableOperands);

const COMMUTATIVE: &[Op] = {
    use Op::*;
    &[
        IAdd,
        IMul,
        FAdd,
        FMul,
        Dot,
        IAddCarry,
        UMulExtended,
        SMulExtended,
        BitwiseOr,
        BitwiseXor,
        BitwiseAnd,
        LogicalOr,
        LogicalAnd,
        LogicalEqual,
        LogicalNotEqual,
        IEqual,
        INotEqual,
        FOrdEqual,
        FUnordEqual,
        FOrdNotEqual,
        FUnordNotEqual,
    ]
};

const MIRRORED: [[Op; 2]; 8] = {
    use Op::*;
    [
        [ULessThan, UGreaterThan],
        [SLessThan, SGreaterThan],
        [ULessThanEqual, UGreaterThanEqual],
        [SLessThanEqual, SGreaterThanEqual],
        [FOrdLessThan, FOrdGreaterThan],
        [FUnordLessThan, FUnordGreaterThan],
        [FOrdLessThanEqual, FOrdGreaterThanEqual],
        [FUnordLessThanEqual, FUnordGreaterThanEqual],
    ]
};

/// The other opcode of the pair that holds `op`.
pub(super) fn partner(pairs: &[[Op; 2]], op: Op) -> Option<Op> {
    let &[first, second] = pairs.iter().find(|pair| pair.contains(&op))?;
    Some(if op == first { second } else { first })
}

impl Transformation for SwapCommutableOperands {
    const NAME: &str = "swap_commutable_operands";
    const SUMMARY: &str = "Swaps the operands of a commutative operation or a comparison.";
    const WEIGHT: u32 = 6;
    /// The instruction, its new opcode, and the first of the two operands.
    type Plan = (InstRef, Op, usize);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_where(|inst| plan(view, inst).is_some())?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        plan(view, view.find_inst(&self.inst)?)
    }

    fn apply((inst, op, first): Self::Plan, edit: &mut Edit<'_>) {
        edit.modify(inst, |inst| {
            inst.op = op;
            inst.operands.swap(first, first + 1);
        });
    }
}

fn plan(view: &View, handle: InstRef) -> Option<(InstRef, Op, usize)> {
    let inst = &view[handle];
    let (op, first) = match view.glsl_op(inst) {
        Some(Glsl::UMin | Glsl::UMax | Glsl::SMin | Glsl::SMax) => (inst.op, 2),
        _ if COMMUTATIVE.contains(&inst.op) => (inst.op, 0),
        _ => (partner(&MIRRORED, inst.op)?, 0),
    };
    (inst.id(first)? != inst.id(first + 1)?).then_some((handle, op, first))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn mirrors_comparisons_and_leaves_subtraction() {
        const KIND: &str = "swap_commutable_operands";
        let mut case =
            Case::compute("void main() { result[me] = min(data[me] - 4, 9) * int(me < 2); }");
        case.refuse(KIND, json!({ "inst": case.nth(Op::ISub, 0) }));
        for op in [Op::ExtInst, Op::SLessThan] {
            case.apply(KIND, json!({ "inst": case.nth(op, 0) }));
        }
        let comparison = &case.view[case.all(Op::SGreaterThan)[0]];
        assert_eq!(case.view.constant_u32(comparison.id(0).unwrap()), Some(2));
    }
}
