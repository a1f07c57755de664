use spirv::Capability;

use super::lanes::Width;
use crate::kinds::prelude::*;

/// Converts an operand of float arithmetic to a wider float and back. That is exact, but for what
/// the arithmetic may do anyway: flush a denormal, or disregard NaNs and the sign of zero.
#[derive(Debug, Serialize, Deserialize)]
struct WidenFloatOperand {
    #[serde(flatten)]
    usage: UseName,
    width: u32,
}

register!(WidenFloatOperand);

const ARITHMETIC: [Op; 6] =
    [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::Dot, Op::VectorTimesScalar];
/// With these the arithmetic may be bound to keep what a conversion at another width loses.
const CONTROLS: [Capability; 3] =
    [Capability::DenormPreserve, Capability::SignedZeroInfNanPreserve, Capability::FloatControls2];

impl Transformation for WidenFloatOperand {
    const NAME: &str = "widen_float_operand";
    const SUMMARY: &str = "Converts an operand of float arithmetic to a wider float and back.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["add_synonym", "push_id_through_variable"];
    /// The use, its value with the type, and the wider float.
    type Plan = (Use, Id, Id, Width);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let usage =
            Use { inst: pick.inst_of(&ARITHMETIC, |_| true)?, operand: pick.range(0..2) as usize };
        let is_half = view.lane_kind(view[usage.inst].ty?) == TypeKind::Float { width: 16 };
        Some(Self {
            usage: view.name_use(usage)?,
            width: if is_half && pick.coin() { 32 } else { 64 },
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let (usage, value, _) = view.find_use(&self.usage)?;
        let ty = view.type_of(value)?;
        let fits = ARITHMETIC.contains(&view[usage.inst].op)
            && matches!(view.lane_kind(ty), TypeKind::Float { width } if width < self.width)
            && !CONTROLS.into_iter().any(|control| view.has_capability(control));
        fits.then_some((usage, value, ty, Width::of_float(view, self.width)?))
    }

    fn apply((usage, value, ty, width): Self::Plan, edit: &mut Edit<'_>) {
        let wide_type = Type::Float { width: width.enable(edit) }.times(edit.lanes(ty).1);
        let wide_type = edit.type_id(&wide_type);
        let wide = edit.value(usage.inst, Op::FConvert, wide_type, [value]);
        let back = edit.value(usage.inst, Op::FConvert, ty, [wide]);
        edit.set_operand(usage, back);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn leaves_uses_that_keep_every_bit() {
        const KIND: &str = "widen_float_operand";
        let mut case =
            Case::compute("void main() { result[me] = floatBitsToInt(float(data[me]) * 0.5); }");
        let step = |inst: Name, width| json!({ "inst": inst, "operand": 0, "width": width });
        case.refuse(KIND, step(case.nth(Op::Bitcast, 2), 64));
        case.refuse(KIND, step(case.nth(Op::FMul, 0), 16));
        case.apply(KIND, step(case.nth(Op::FMul, 0), 64));
        assert_eq!(case.count(Op::FConvert), 2);
    }
}
