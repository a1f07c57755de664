use super::lanes::{Lanes, Width};
use crate::kinds::prelude::*;
use crate::kinds::rewrite::{Original, int_shape};

/// Does an integer operation or comparison on the two halves of its operands, in a type of half the
/// width.
#[derive(Debug, Serialize, Deserialize)]
struct SplitIntegerOperation {
    inst: Name,
}

register!(SplitIntegerOperation);

const OPS: &[Op] = {
    use Op::*;
    &[
        IAdd,
        ISub,
        IMul,
        BitwiseAnd,
        BitwiseOr,
        BitwiseXor,
        IEqual,
        INotEqual,
        ULessThan,
        SLessThan,
        UGreaterThan,
        SGreaterThan,
    ]
};

impl Transformation for SplitIntegerOperation {
    const NAME: &str = "split_integer_operation";
    const SUMMARY: &str =
        "Does an integer operation or comparison in two halves of a narrower type.";
    const WEIGHT: u32 = 8;
    const ENABLES: &[&str] =
        &["rewrite_integer_operation", "split_integer_operation", "wrap_vector_synonym"];
    type Plan = (Original, Width);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_of(OPS, |_| true)?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let original =
            Original::find_stable(view, &self.inst).filter(|found| OPS.contains(&found.op))?;
        let (own, _) = int_shape(view, view.type_of(*original.operands.first()?)?)?;
        Some((original, Width::of_int(view, own / 2)?))
    }

    fn apply((original, half): Self::Plan, edit: &mut Edit<'_>) {
        let (half, is_number) = (half.enable(edit), int_shape(edit, original.ty).is_some());
        let mut lanes = Lanes { edit, at: original.at };
        let [x, y] = [0, 1].map(|index| lanes.split(original.operands[index], half, false));
        let (low, high) = ([x[0], y[0]], [x[1], y[1]]);
        let value = if is_number {
            let halves =
                [lanes.op(original.op, &low), high_half(&mut lanes, original.op, low, high)];
            lanes.join(&halves, false)
        } else {
            compare(&mut lanes, &original, low, high)
        };
        original.become_value(edit, value);
    }
}

fn high_half(lanes: &mut Lanes<'_, '_>, op: Op, low: [Id; 2], high: [Id; 2]) -> Id {
    let (own, extended, joining) = match op {
        Op::IAdd => (lanes.op(op, &high), Op::IAddCarry, op),
        Op::ISub => (lanes.op(op, &high), Op::ISubBorrow, op),
        Op::IMul => {
            let crossed = [lanes.op(op, &[low[0], high[1]]), lanes.op(op, &[high[0], low[1]])];
            (lanes.op(Op::IAdd, &crossed), Op::UMulExtended, Op::IAdd)
        }
        _ => return lanes.op(op, &high),
    };
    let ty = lanes.type_of(own);
    let pair_type = lanes.edit.declare(Inst::new(Op::TypeStruct, [ty, ty]));
    let pair = lanes.edit.value(lanes.at, extended, pair_type, low);
    let overflow = lanes.edit.extract(lanes.at, pair, &[1]);
    lanes.op(joining, &[own, overflow])
}

/// The high halves decide unless they are equal. The low ones have no sign.
fn compare(lanes: &mut Lanes<'_, '_>, original: &Original, low: [Id; 2], high: [Id; 2]) -> Id {
    let unsigned = match original.op {
        Op::SLessThan => Op::ULessThan,
        Op::SGreaterThan => Op::UGreaterThan,
        op => op,
    };
    let comparisons = [(Op::IEqual, high), (unsigned, low), (original.op, high)];
    let operands = comparisons.map(|(op, [x, y])| lanes.compare(op, x, y));
    lanes.edit.value(lanes.at, Op::Select, original.ty, operands)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn carries_between_the_halves() {
        const KIND: &str = "split_integer_operation";
        let mut case = Case::compute(
            "void main() {
                int x = (data[me] - 12) * 0x1234567 + 0xfff0;
                result[me] = x ^ int(x < 0x7000);
                result[me + 4] = int(me << 14 > 0x7000) | int(me << 16 == 0) << 1;
            }",
        );
        case.refuse(KIND, json!({ "inst": case.nth(Op::ShiftLeftLogical, 0) }));
        let ops = [
            Op::ISub,
            Op::IMul,
            Op::IAdd,
            Op::BitwiseXor,
            Op::SLessThan,
            Op::SGreaterThan,
            Op::IEqual,
        ];
        case.apply_all(KIND, ops.map(|op| json!({ "inst": case.nth(op, 0) })));
        case.apply(KIND, json!({ "inst": "2.IMul" }));
        assert!(case.view.has_capability(spirv::Capability::Int8));
    }
}
