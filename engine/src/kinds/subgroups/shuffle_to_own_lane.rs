use spirv::Capability;

use super::site::{Site, pick_use};
use crate::kinds::prelude::*;

/// Sends a value through a shuffle that reads the invocation's own lane.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ShuffleToOwnLane {
    #[serde(flatten)]
    usage: UseName,
    shuffle: Shuffle,
    /// Whether it is hidden from the compiler that the lane is the invocation's own.
    opaque: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shuffle {
    Index,
    Xor,
    Up,
    Down,
}

const SHUFFLES: [Shuffle; 4] = [Shuffle::Index, Shuffle::Xor, Shuffle::Up, Shuffle::Down];

register!(ShuffleToOwnLane);

impl Transformation for ShuffleToOwnLane {
    const NAME: &str = "shuffle_to_own_lane";
    const SUMMARY: &str = "Sends a value through a subgroup shuffle that reads its own lane.";
    const WEIGHT: u32 = 6;
    type Plan = (Site, Op, bool);

    fn propose(_: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self {
            usage: pick_use(pick, |_| true)?.0,
            shuffle: pick.one_of(&SHUFFLES)?,
            opaque: pick.chance(75),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let (op, capability) = match self.shuffle {
            Shuffle::Index => (Op::GroupNonUniformShuffle, Capability::GroupNonUniformShuffle),
            Shuffle::Xor => (Op::GroupNonUniformShuffleXor, Capability::GroupNonUniformShuffle),
            Shuffle::Up => {
                (Op::GroupNonUniformShuffleUp, Capability::GroupNonUniformShuffleRelative)
            }
            Shuffle::Down => {
                (Op::GroupNonUniformShuffleDown, Capability::GroupNonUniformShuffleRelative)
            }
        };
        Some((Site::find(view, &self.usage, &[capability])?, op, self.opaque))
    }

    fn apply((site, op, opaque): Self::Plan, edit: &mut Edit<'_>) {
        let (detour, word) = (site.detour, edit.type_id(&Type::U32));
        let mut argument = edit.splat(detour.at, word, 0, opaque);
        let mut group = site.emitter(edit);
        if op == Op::GroupNonUniformShuffle {
            let lane = group.own_lane();
            argument = group.edit.value(detour.at, Op::IAdd, word, [lane, argument]);
        }
        let shuffled = group.op(op, detour.ty, &[detour.value, argument]);
        site.finish(edit, shuffled);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self { opaque: false, ..self.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::site::tests::{compute, fragment};
    use super::*;
    use crate::testing::Case;

    const KIND: &str = "shuffle_to_own_lane";

    fn step(inst: &Name, shuffle: Shuffle) -> serde_json::Value {
        json!({ "inst": inst, "operand": 1, "shuffle": shuffle, "opaque": true })
    }

    #[test]
    fn holds_in_divergent_flow_and_needs_spirv_1_3() {
        let old = Case::compute("void main() { result[me] = data[me]; }");
        old.refuse(KIND, step(&old.nth(Op::Store, 0), Shuffle::Xor));
        let mut case = compute();
        let inst = case.nth(Op::Store, 1);
        case.apply_all(KIND, SHUFFLES.map(|shuffle| step(&inst, shuffle)));
        case.view.setting.capabilities.clear();
        case.refuse(
            "reduce_in_own_cluster",
            json!({ "inst": inst, "operand": 1, "combiner": "add" }),
        );
    }

    #[test]
    fn a_helper_invocation_keeps_its_value() {
        let mut case = fragment();
        case.apply(KIND, step(&case.nth(Op::Store, 0), Shuffle::Index));
        let view = &case.view;
        let select = view.def(view[case.all(Op::Store)[0]].id(1).unwrap()).unwrap();
        assert_eq!((select.op, view.op_of(select.id(1).unwrap())), (Op::Select, Some(Op::DPdx)));
    }
}
