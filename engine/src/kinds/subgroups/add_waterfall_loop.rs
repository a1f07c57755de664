use spirv::Capability;

use super::site::{Site, first_that_applies, pick_use};
use crate::kinds::prelude::*;
use crate::kinds::rewrite::int_shape;

/// Takes an integer from a loop that broadcasts the first invocation's, and lets those that have
/// the same leave. So the result is uniform inside the loop and divergent after it.
#[derive(Debug, Serialize, Deserialize)]
struct AddWaterfallLoop {
    #[serde(flatten)]
    usage: UseName,
}

register!(AddWaterfallLoop);

/// The loop runs at most once for each invocation of a subgroup.
const USUAL_SUBGROUP_SIZE: u32 = 32;

impl Transformation for AddWaterfallLoop {
    const NAME: &str = "add_waterfall_loop";
    const SUMMARY: &str = "Takes an integer from a loop that broadcasts each invocation's in turn.";
    const WEIGHT: u32 = 5;
    // Nothing says who takes part in the later trips, so the reference can confirm no finding.
    const IS_DEFAULT: bool = false;
    type Plan = Site;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        first_that_applies(pick, |pick| {
            Some(Self { usage: pick_use(pick, |ty| int_shape(view, ty) == Some((32, 1)))?.0 })
        })
    }

    fn check(&self, view: &View) -> Option<Site> {
        let site = Site::find(view, &self.usage, &[Capability::GroupNonUniformBallot])?;
        let detour = site.detour;
        // A helper that is left out of the broadcast would never leave.
        let fits = !site.is_fragment
            && int_shape(view, detour.ty) == Some((32, 1))
            && view.can_split_before(detour.at)
            && view.is_defined_or_dead(detour.value, detour.at)
            && !view.may_be_called_anywhere(detour.at)
            && view.may_diverge_in(view.block_of(detour.at)?);
        fits.then_some(site)
    }

    fn apply(site: Site, edit: &mut Edit<'_>) {
        let (detour, bool_type) = (site.detour, edit.type_id(&Type::Bool));
        let (before, after) = edit.open_gap(detour.at);
        let header = edit.add_block_after(before);
        edit.retarget(before, after, header);
        let (end, mut group) = (At::EndOf(header), site.emitter(edit));
        group.at = end;
        let first = group.op(Op::GroupNonUniformBroadcastFirst, detour.ty, &[detour.value]);
        let is_own = edit.value(end, Op::IEqual, bool_type, [first, detour.value]);
        edit.loop_merge(end, after, header);
        edit.statement(end, Op::BranchConditional, [is_own, after, header]);
        edit.facts.set_trip_count(header, USUAL_SUBGROUP_SIZE);
        let last = edit.add_phi(after, detour.ty, [(first, header)]);
        detour.finish(edit, last);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::site::tests::compute;
    use super::*;

    #[test]
    fn each_invocation_leaves_with_its_own_value() {
        const KIND: &str = "add_waterfall_loop";
        let mut case = compute();
        // What a writable buffer holds may be undefined.
        case.refuse(KIND, json!({ "inst": case.nth(Op::Store, 1), "operand": 1 }));
        case.apply(KIND, json!({ "inst": case.nth(Op::Store, 0), "operand": 1 }));
        assert_eq!(case.count(Op::LoopMerge), 1);
    }
}
