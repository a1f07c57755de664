use spvfuzz_ir::Place;

use crate::kinds::prelude::*;
use crate::sink::Sink;

/// Adds an `OpSpecConstantOp` on two 32-bit integer constants, either of which may be a
/// specialization constant. Nothing depends on its value.
#[derive(Debug, Serialize, Deserialize)]
struct AddSpecConstantOp {
    op: Op,
    operands: [Value; 2],
    /// A use that keeps the result alive: see [`Sink`].
    feeds: UseName,
}

register!(AddSpecConstantOp);

/// Those that are defined for all operands.
const ARITHMETIC: [Op; 6] =
    [Op::IAdd, Op::ISub, Op::IMul, Op::BitwiseAnd, Op::BitwiseOr, Op::BitwiseXor];
const COMPARISONS: [Op; 6] = [
    Op::IEqual,
    Op::INotEqual,
    Op::ULessThan,
    Op::SLessThan,
    Op::UGreaterThanEqual,
    Op::SGreaterThanEqual,
];

impl Transformation for AddSpecConstantOp {
    const NAME: &str = "add_spec_constant_op";
    const SUMMARY: &str =
        "Adds an expression that the driver evaluates when it specializes the shader.";
    const WEIGHT: u32 = 2;
    type Plan = (Op, [Source; 2], Id, Sink);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let sink = Sink::sample(view, pick)?;
        let mut operand = || {
            let op = pick.one_of(&[Op::SpecConstant, Op::SpecConstantOp])?;
            match pick
                .one_of(view.candidates_with_op(op))
                .filter(|&inst| view[inst].ty == Some(sink.ty))
            {
                Some(inst) => view.name(inst).map(Value::Named),
                None => pick.constant(sink.ty).map(Value::Constant),
            }
        };
        let operands = [operand()?, operand()?];
        let ops = if pick.chance(75) { ARITHMETIC } else { COMPARISONS };
        Some(Self { op: pick.one_of(&ops)?, operands, feeds: view.name_use(sink.usage)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let sink = Sink::find(view, &self.feeds)?;
        let is_constant = |source: &Source| match source {
            Source::Id(id) => view.def_ref(*id).is_some_and(|def| {
                matches!(view.place(def), Place::Section(_)) && view[def].op.is_constant()
            }),
            Source::Constant(_) => true,
        };
        let [first, second] = [0, 1].map(|index| {
            view.find_source(&self.operands[index], sink.ty, sink.site).filter(is_constant)
        });
        let is_allowed = ARITHMETIC.contains(&self.op) || COMPARISONS.contains(&self.op);
        is_allowed.then_some((self.op, [first?, second?], sink.ty, sink))
    }

    fn apply((op, operands, ty, sink): Self::Plan, edit: &mut Edit<'_>) {
        let ty = if COMPARISONS.contains(&op) { edit.type_id(&Type::Bool) } else { ty };
        let operands = operands.map(|source| edit.id(&source));
        let result = edit.spec_constant_op(op, ty, operands);
        sink.feed(edit, result);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "add_spec_constant_op";

    #[test]
    fn takes_constants_and_operations_that_are_always_defined() {
        let mut case = Case::compute("void main() { result[me] = data[me] * 3; }");
        let feeds = json!({ "inst": case.nth(Op::IMul, 0), "operand": 0 });
        let five = json!({ "type": "i32", "bits": [5] });
        let step = |op, first| json!({ "op": op, "operands": [first, five], "feeds": feeds });
        case.refuse(KIND, step("SDiv", five.clone()));
        case.refuse(KIND, step("IAdd", json!(case.nth(Op::Bitcast, 0))));
        case.apply(KIND, step("IMul", five.clone()));
        case.apply(KIND, step("SLessThan", json!("1.SpecConstantOp")));
        assert_eq!(case.view.candidates_with_op(Op::SpecConstantOp).len(), 2);
    }
}
