use super::lanes::{Lanes, Width};
use crate::kinds::detour::Detour;
use crate::kinds::prelude::*;
use crate::kinds::rewrite::{int_shape, unsigned_type};

/// Sends an integer through the top of a wider one, or through narrower pieces.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SendThroughOtherWidth {
    #[serde(flatten)]
    usage: UseName,
    width: u32,
    way: Way,
    /// Whether a hidden zero is added at the other width.
    opaque: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Way {
    Unsigned,
    Signed,
    /// A scalar becomes the lanes of a vector, or one half of a wider scalar.
    Bitcast,
}

register!(SendThroughOtherWidth);

impl Transformation for SendThroughOtherWidth {
    const NAME: &str = "send_through_other_width";
    const SUMMARY: &str = "Sends an integer through a wider one, or through narrower pieces.";
    const ENABLES: &[&str] = &["apply_integer_identity", "rewrite_integer_operation"];
    type Plan = (Detour, Width, Way, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (usage, _) = Detour::pick(pick, |ty| int_shape(view, ty).is_some())?;
        pick.search(|pick| {
            let (width, way) =
                (8 << pick.range(0..4), pick.one_of(&[Way::Unsigned, Way::Signed, Way::Bitcast])?);
            let step = Self { usage: usage.clone(), width, way, opaque: pick.chance(60) };
            step.check(view).map(|_| step)
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let (detour, width) = (Detour::find(view, &self.usage)?, Width::of_int(view, self.width)?);
        let (own, lanes) = int_shape(view, detour.ty)?;
        let ratio = own.max(width.bits) / own.min(width.bits);
        let fits = ratio > 1 && (self.way != Way::Bitcast || (lanes == 1 && ratio <= 4));
        fits.then_some((detour, width, self.way, self.opaque))
    }

    fn apply((detour, width, way, opaque): Self::Plan, edit: &mut Edit<'_>) {
        let (width, signed) = (width.enable(edit), way == Way::Signed);
        let mut lanes = Lanes { edit, at: detour.at };
        let (own, _) = lanes.shape(detour.value);
        let back = if way == Way::Bitcast {
            through_bitcast(&mut lanes, detour, width, opaque)
        } else if width < own {
            let mut pieces = lanes.split(detour.value, width, signed);
            pieces.iter_mut().for_each(|piece| *piece = lanes.hide(*piece, opaque));
            lanes.join(&pieces, signed)
        } else {
            // It stands across the middle of the wider type, where compilers cut that in two.
            let (wide, offset) =
                (lanes.resize(detour.value, width, signed), u64::from(width - own) / 2);
            let raised = lanes.with(Op::ShiftLeftLogical, wide, offset);
            let raised = lanes.hide(raised, opaque);
            let lower = if signed { Op::ShiftRightArithmetic } else { Op::ShiftRightLogical };
            let lowered = lanes.with(lower, raised, offset);
            lanes.resize(lowered, own, signed)
        };
        detour.finish(edit, back);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self { opaque: false, ..self.clone() }))
    }
}

fn through_bitcast(lanes: &mut Lanes<'_, '_>, detour: Detour, width: u32, opaque: bool) -> Id {
    let (at, (own, _)) = (detour.at, lanes.shape(detour.value));
    if width < own {
        let pieces_type = unsigned_type(lanes.edit, width, own / width);
        let pieces = lanes.edit.cast(at, detour.value, pieces_type);
        return lanes.hide(pieces, opaque);
    }
    let count = width / own;
    let (filler, vector_type) =
        (lanes.edit.constant_of(detour.ty, &[u64::MAX]), lanes.edit.vector_type(detour.ty, count));
    let parts = (1..count).map(|_| filler).chain([detour.value]);
    let vector = lanes.edit.value(at, Op::CompositeConstruct, vector_type, parts);
    let wide_type = unsigned_type(lanes.edit, width, 1);
    let wide = lanes.edit.cast(at, vector, wide_type);
    let wide = lanes.hide(wide, opaque);
    let lowered = lanes.with(Op::ShiftRightLogical, wide, (width - own).into());
    lanes.resize(lowered, own, false)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn every_way_gives_the_bits_back() {
        const KIND: &str = "send_through_other_width";
        let mut case =
            Case::compute("void main() { result[me] = (ivec2(data[me]) * 0x7654321 - 1).y; }");
        let (store, vector) = (case.nth(Op::Store, 0), case.nth(Op::ISub, 0));
        let step = |inst: &Name, width, way| json!({ "inst": inst, "operand": u32::from(*inst == store), "width": width, "way": way, "opaque": true });
        case.refuse(KIND, step(&store, 32, Way::Signed));
        case.refuse(KIND, step(&store, 24, Way::Signed));
        case.refuse(KIND, step(&vector, 16, Way::Bitcast));
        let ways = [(&vector, Way::Unsigned), (&vector, Way::Signed), (&store, Way::Bitcast)];
        case.apply_all(
            KIND,
            ways.into_iter()
                .flat_map(|(inst, way)| [8, 16, 64].map(|width| step(inst, width, way))),
        );
    }
}
