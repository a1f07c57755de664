use spirv::{Capability, GroupOperation};

use super::site::{Combiner, Site, is_exchangeable};
use crate::kinds::prelude::*;
use crate::kinds::rewrite::int_shape;

/// Takes a value that all invocations share from the first of them, or from a reduction.
#[derive(Debug, Serialize, Deserialize)]
struct BroadcastUniformValue {
    #[serde(flatten)]
    usage: UseName,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    combiner: Option<Combiner>,
    /// Whether an integer is first made to look as if it differed between invocations.
    disguised: bool,
}

register!(BroadcastUniformValue);

impl Transformation for BroadcastUniformValue {
    const NAME: &str = "broadcast_uniform_value";
    const SUMMARY: &str =
        "Takes a value that all invocations share from a broadcast or a reduction.";
    const WEIGHT: u32 = 6;
    type Plan = (Site, Option<Combiner>, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let wants_constant = pick.coin();
        let usage = pick.use_where(|_, id| {
            view.type_of(id).is_some_and(|ty| is_exchangeable(view, ty))
                && if wants_constant { view.is_fixed_constant(id) } else { view.is_defined(id) }
        })?;
        // See `pick_use` for why.
        if view.may_follow_kill(usage.inst) {
            return None;
        }
        let shape = int_shape(view, view.type_of(view[usage.inst].id(usage.operand)?)?);
        let combiner =
            pick.one_of(&Combiner::ALL).filter(|each| each.is_idempotent() && shape.is_some());
        Some(Self {
            usage: view.name_use(usage)?,
            combiner,
            disguised: shape == Some((32, 1)) && pick.chance(75),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let capability = match self.combiner {
            Some(_) => Capability::GroupNonUniformArithmetic,
            None => Capability::GroupNonUniformBallot,
        };
        let site = Site::find(view, &self.usage, &[capability])?;
        let (value, shape) = (site.detour.value, int_shape(view, site.detour.ty));
        let fits = self.combiner.is_none_or(|each| each.is_idempotent() && shape.is_some())
            && (!self.disguised || shape == Some((32, 1)))
            && (view.is_fixed_constant(value)
                || (view.is_defined(value) && site.is_whole(view) && view.is_uniform_value(value)));
        fits.then_some((site, self.combiner, self.disguised))
    }

    fn apply((site, combiner, disguised): Self::Plan, edit: &mut Edit<'_>) {
        let (at, ty, mut value) = (site.detour.at, site.detour.ty, site.detour.value);
        let mut group = site.emitter(edit);
        if disguised {
            let (lane, word) = (group.own_lane(), group.edit.type_id(&Type::U32));
            let zero = group.edit.opaque_scalar(at, word, 0);
            let nothing = group.edit.value(at, Op::BitwiseAnd, word, [lane, zero]);
            value = group.edit.value(at, Op::IAdd, ty, [value, nothing]);
        }
        let shared = match combiner {
            Some(combiner) => group.combine_lanes(combiner, GroupOperation::Reduce, &[value]),
            None => group.op(Op::GroupNonUniformBroadcastFirst, ty, &[value]),
        };
        site.finish(edit, shared);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::site::tests::compute;
    use super::*;

    #[test]
    fn needs_a_shared_value_and_an_idempotent_combiner() {
        const KIND: &str = "broadcast_uniform_value";
        let mut case = compute();
        let (store, product) = (case.nth(Op::Store, 0), case.nth(Op::IMul, 1));
        let step = |inst: &Name, combiner: Option<Combiner>| json!({ "inst": inst, "operand": 1, "combiner": combiner, "disguised": true });
        case.refuse(KIND, step(&store, None));
        case.refuse(KIND, step(&product, Some(Combiner::Add)));
        let constants = [(product, None), (case.nth(Op::ISub, 0), Some(Combiner::SignedMin))];
        case.apply_all(KIND, constants.map(|(inst, combiner)| step(&inst, combiner)));
    }
}
