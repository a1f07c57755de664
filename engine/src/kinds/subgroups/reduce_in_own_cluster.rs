use spirv::{Capability, GroupOperation};

use super::site::{Combiner, Site, pick_use};
use crate::kinds::prelude::*;
use crate::kinds::rewrite::int_shape;

/// Sends an integer through a reduction over clusters of one invocation.
#[derive(Debug, Serialize, Deserialize)]
struct ReduceInOwnCluster {
    #[serde(flatten)]
    usage: UseName,
    combiner: Combiner,
}

register!(ReduceInOwnCluster);

impl Transformation for ReduceInOwnCluster {
    const NAME: &str = "reduce_in_own_cluster";
    const SUMMARY: &str = "Sends an integer through a reduction over clusters of one invocation.";
    const WEIGHT: u32 = 2;
    type Plan = (Site, Combiner);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (usage, _) = pick_use(pick, |ty| int_shape(view, ty).is_some())?;
        Some(Self { usage, combiner: pick.one_of(&Combiner::ALL)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let site = Site::find(view, &self.usage, &[Capability::GroupNonUniformClustered])?;
        int_shape(view, site.detour.ty).map(|_| (site, self.combiner))
    }

    fn apply((site, combiner): Self::Plan, edit: &mut Edit<'_>) {
        let (detour, one) = (site.detour, edit.u32(1));
        let mut group = site.emitter(edit);
        let reduced =
            group.combine_lanes(combiner, GroupOperation::ClusteredReduce, &[detour.value, one]);
        site.finish(edit, reduced);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::site::tests::compute;
    use super::*;

    #[test]
    fn every_combiner_leaves_an_integer_alone() {
        let mut case = compute();
        let (inst, branch) = (case.nth(Op::Store, 1), case.nth(Op::BranchConditional, 0));
        case.refuse(
            "reduce_in_own_cluster",
            json!({ "inst": branch, "operand": 0, "combiner": "and" }),
        );
        let step = |combiner| json!({ "inst": inst, "operand": 1, "combiner": combiner });
        case.apply_all("reduce_in_own_cluster", Combiner::ALL.map(step));
    }
}
