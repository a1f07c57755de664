use spvfuzz_ir::Constant;

use super::specialization::{can_specialize, spec_constant};
use crate::kinds::prelude::*;

/// Replaces one use of a constant with a specialization constant that defaults to it.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceConstantWithSpecConstant {
    #[serde(flatten)]
    usage: UseName,
}

register!(ReplaceConstantWithSpecConstant);

impl Transformation for ReplaceConstantWithSpecConstant {
    const NAME: &str = "replace_constant_with_spec_constant";
    const SUMMARY: &str = "Replaces a constant with a specialization constant that defaults to it.";
    const WEIGHT: u32 = 5;
    type Plan = (Use, Id, Constant);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { usage: view.name_use(pick.use_where(|_, id| can_specialize(view, id))?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let (usage, value, _) =
            view.find_use(&self.usage).filter(|each| can_specialize(view, each.1))?;
        Some((usage, view.type_of(value)?, view.describe_constant(value)?))
    }

    fn apply((usage, ty, constant): Self::Plan, edit: &mut Edit<'_>) {
        let value = spec_constant(edit, ty, &mut constant.bits.into_iter().cycle());
        edit.set_operand(usage, value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spirv::Decoration;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "replace_constant_with_spec_constant";

    #[test]
    fn gives_each_scalar_an_id_of_its_own() {
        let mut case = Case::compute(
            "void main() { ivec2 v = ivec2(me, data[me]) * ivec2(3, -4); result[me] = v.x - v.y; }",
        );
        let product = case.nth(Op::IMul, 0);
        case.refuse(KIND, json!({ "inst": product, "operand": 0 }));
        case.refuse(KIND, json!({ "inst": case.nth(Op::AccessChain, 2), "operand": 1 }));
        case.apply(KIND, json!({ "inst": product, "operand": 1 }));
        case.refuse(KIND, json!({ "inst": product, "operand": 1 }));
        let spec_id = |name: &str| {
            case.view.decoration_value(case.view.find_id(&name.into())?, Decoration::SpecId)
        };
        assert_eq!(
            ["1.SpecConstant", "1.SpecConstant~2"].map(spec_id),
            [Some(1_000_000), Some(1_000_001)]
        );
    }
}
