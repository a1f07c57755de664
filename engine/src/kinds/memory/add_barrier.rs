use spirv::{ExecutionModel, MemorySemantics, Scope};

use super::strengthen_synchronization::{ALL_MEMORY, widest_scope};
use crate::kinds::prelude::*;

/// Adds a memory barrier anywhere, or a control barrier where a whole workgroup passes together.
#[derive(Debug, Serialize, Deserialize)]
struct AddBarrier {
    at: Name,
    control: bool,
}

register!(AddBarrier);

impl Transformation for AddBarrier {
    const NAME: &str = "add_barrier";
    const SUMMARY: &str = "Adds a memory barrier, or a control barrier in uniform control flow.";
    const WEIGHT: u32 = 4;
    type Plan = (InstRef, Op, Vec<u32>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let fits = |at| view.can_insert_before(at) && all_arrive(view, at);
        let together = pick.chance(75).then(|| pick.inst_where(fits)).flatten();
        Some(Self {
            at: view.name(together.or_else(|| pick.place())?)?,
            control: together.is_some(),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let (at, ordering) = (view.find_place(&self.at)?, MemorySemantics::ACQUIRE_RELEASE);
        if !self.control {
            return Some((
                at,
                Op::MemoryBarrier,
                vec![widest_scope(view) as u32, (ordering | ALL_MEMORY).bits()],
            ));
        }
        let (scope, semantics) =
            (Scope::Workgroup as u32, ordering | MemorySemantics::WORKGROUP_MEMORY);
        all_arrive(view, at).then(|| (at, Op::ControlBarrier, vec![scope, scope, semantics.bits()]))
    }

    fn apply((at, op, numbers): Self::Plan, edit: &mut Edit<'_>) {
        let operands: Vec<Id> = numbers.into_iter().map(|number| edit.u32(number)).collect();
        edit.statement(at, op, operands);
    }
}

fn all_arrive(view: &View, at: InstRef) -> bool {
    view.entry_points().all(|entry| entry.model == Some(ExecutionModel::GLCompute))
        && view.block_of(at).is_some_and(|label| view.is_uniform_block(label))
        && !view.may_be_called_anywhere(at)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn a_control_barrier_needs_every_invocation() {
        let mut case = Case::compute(
            "void main() { if (data[0] > 1) result[me] = 1; if (me == 2) return; result[me + 4] = 2; }",
        );
        let (together, apart) = (case.nth(Op::Store, 0), case.nth(Op::Store, 1));
        let step = |at: &Name, control| json!({ "at": at, "control": control });
        case.refuse("add_barrier", step(&apart, true));
        case.apply_all("add_barrier", [step(&together, true), step(&apart, false)]);
        assert_eq!((case.count(Op::ControlBarrier), case.count(Op::MemoryBarrier)), (1, 1));
    }
}
