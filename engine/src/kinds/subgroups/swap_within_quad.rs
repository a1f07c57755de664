use spirv::Capability;

use super::site::{Site, first_that_applies, pick_use};
use crate::kinds::prelude::*;

/// Passes a value around a fragment's quad until it is back: twice one way, or once each way.
#[derive(Debug, Serialize, Deserialize)]
struct SwapWithinQuad {
    #[serde(flatten)]
    usage: UseName,
    /// 0 is horizontal, 1 vertical and 2 diagonal.
    directions: Vec<u32>,
}

register!(SwapWithinQuad);

impl Transformation for SwapWithinQuad {
    const NAME: &str = "swap_within_quad";
    const SUMMARY: &str = "Passes a value around a fragment's quad until it is back.";
    const WEIGHT: u32 = 5;
    type Plan = (Site, Vec<u32>);

    fn propose(_: &View, pick: &mut Picker<'_>) -> Option<Self> {
        first_that_applies(pick, |pick| {
            let directions =
                if pick.coin() { vec![pick.range(0..3); 2] } else { pick.permutation(3) };
            Some(Self { usage: pick_use(pick, |_| true)?.0, directions })
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let site = Site::find(view, &self.usage, &[Capability::GroupNonUniformQuad])?;
        let corner = self
            .directions
            .iter()
            .try_fold(0, |corner, &way| (way < 3).then(|| corner ^ (way + 1)));
        let fits = (2..=4).contains(&self.directions.len())
            && corner == Some(0)
            && site.is_fragment
            && site.is_uniform(view);
        fits.then(|| (site, self.directions.clone()))
    }

    fn apply((site, directions): Self::Plan, edit: &mut Edit<'_>) {
        let mut group = site.emitter(edit);
        let back = directions.into_iter().fold(site.detour.value, |value, direction| {
            let direction = group.edit.u32(direction);
            group.op(Op::GroupNonUniformQuadSwap, site.detour.ty, &[value, direction])
        });
        // Helpers have to take part in quad operations, so they need no value of their own.
        site.detour.finish(edit, back);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::site::tests::{compute, fragment};
    use super::*;

    #[test]
    fn needs_a_whole_quad_and_a_way_back() {
        const KIND: &str = "swap_within_quad";
        let step = |inst: Name, directions: &[u32]| json!({ "inst": inst, "operand": 1, "directions": directions });
        let case = compute();
        case.refuse(KIND, step(case.nth(Op::Store, 0), &[1, 1]));
        let mut case = fragment();
        case.refuse(KIND, step(case.nth(Op::Store, 1), &[1, 1]));
        case.refuse(KIND, step(case.nth(Op::Store, 0), &[0, 1]));
        case.apply(KIND, step(case.nth(Op::Store, 0), &[2, 0, 1]));
        assert_eq!(case.count(Op::GroupNonUniformQuadSwap), 3);
    }
}
