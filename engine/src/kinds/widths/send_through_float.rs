use super::lanes::{Lanes, Width};
use crate::kinds::detour::Detour;
use crate::kinds::prelude::*;
use crate::kinds::rewrite::int_shape;

/// Converts an integer to floats and back, in pieces that are small enough to stay exact.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SendThroughFloat {
    #[serde(flatten)]
    usage: UseName,
    width: u32,
    signed: bool,
}

register!(SendThroughFloat);

impl Transformation for SendThroughFloat {
    const NAME: &str = "send_through_float";
    const SUMMARY: &str = "Converts an integer to floats and back, in pieces that stay exact.";
    const WEIGHT: u32 = 6;
    type Plan = (Detour, Width, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        // Converting poison to an integer is undefined behaviour. `check` does not ask, since
        // released logs have sound steps on values that `is_defined` cannot follow.
        let (usage, _) = (0..6).find_map(|_| {
            Detour::pick(pick, |ty| int_shape(view, ty).is_some())
                .filter(|(_, found)| view.is_defined_or_dead(found.value, found.at))
        })?;
        let width = pick.search(|pick| Width::of_float(view, 16 << pick.range(0..3)))?.bits;
        Some(Self { usage, width, signed: pick.coin() })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let detour =
            Detour::find(view, &self.usage).filter(|found| int_shape(view, found.ty).is_some())?;
        Some((detour, Width::of_float(view, self.width)?, self.signed))
    }

    fn apply((detour, width, signed): Self::Plan, edit: &mut Edit<'_>) {
        let (width, at) = (width.enable(edit), detour.at);
        let mut lanes = Lanes { edit, at };
        let ((own, count), ty) = (lanes.shape(detour.value), lanes.type_of(detour.value));
        let float_type = lanes.edit.type_id(&Type::Float { width }.times(count));
        let (lower, there, back) = match signed {
            true => (Op::ShiftRightArithmetic, Op::ConvertSToF, Op::ConvertFToS),
            false => (Op::ShiftRightLogical, Op::ConvertUToF, Op::ConvertFToU),
        };
        // Every float has more bits of precision than half its width.
        let bits = own.min(width / 2);
        let mut whole = lanes.edit.constant_of(ty, &[]);
        for offset in (0..own).step_by(bits as usize) {
            let raised =
                lanes.with(Op::ShiftLeftLogical, detour.value, (own - bits - offset).into());
            let piece = lanes.with(lower, raised, (own - bits).into());
            let float = lanes.edit.value(at, there, float_type, [piece]);
            let piece = lanes.edit.value(at, back, ty, [float]);
            let masked = lanes.with(Op::BitwiseAnd, piece, (1 << bits) - 1);
            let placed = lanes.with(Op::ShiftLeftLogical, masked, offset.into());
            whole = lanes.op(Op::BitwiseOr, &[whole, placed]);
        }
        detour.finish(edit, whole);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn is_exact_at_every_width() {
        const KIND: &str = "send_through_float";
        let mut case = Case::compute("void main() { result[me] = data[me] * 0x7654321; }");
        let inst = case.nth(Op::Store, 0);
        let step =
            |width, signed| json!({ "inst": inst, "operand": 1, "width": width, "signed": signed });
        case.refuse(KIND, step(8, true));
        case.apply_all(
            KIND,
            [16, 32, 64].into_iter().flat_map(|width| [step(width, false), step(width, true)]),
        );
        assert_eq!(case.count(Op::ConvertSToF), 4 + 2 + 1);
    }
}
