use spirv::{Capability, MemorySemantics, Scope};

use crate::kinds::prelude::*;

/// Makes an atomic or a barrier order all memory, and perhaps for the whole device. Every execution
/// that is left was allowed before.
#[derive(Debug, Serialize, Deserialize)]
struct StrengthenSynchronization {
    inst: Name,
    widest_scope: bool,
}

register!(StrengthenSynchronization);

const OPS: &[Op] = {
    use Op::*;
    &[
        ControlBarrier,
        MemoryBarrier,
        AtomicLoad,
        AtomicStore,
        AtomicExchange,
        AtomicCompareExchange,
        AtomicIIncrement,
        AtomicIDecrement,
        AtomicIAdd,
        AtomicISub,
        AtomicSMin,
        AtomicUMin,
        AtomicSMax,
        AtomicUMax,
        AtomicAnd,
        AtomicOr,
        AtomicXor,
    ]
};

pub(super) const ALL_MEMORY: MemorySemantics = MemorySemantics::UNIFORM_MEMORY
    .union(MemorySemantics::WORKGROUP_MEMORY)
    .union(MemorySemantics::IMAGE_MEMORY);

const ORDERINGS: MemorySemantics = MemorySemantics::ACQUIRE
    .union(MemorySemantics::RELEASE)
    .union(MemorySemantics::ACQUIRE_RELEASE)
    .union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

/// The widest scope that needs no further feature.
pub(super) fn widest_scope(view: &View) -> Scope {
    if view.has_capability(Capability::VulkanMemoryModel) {
        Scope::QueueFamily
    } else {
        Scope::Device
    }
}

impl Transformation for StrengthenSynchronization {
    const NAME: &str = "strengthen_synchronization";
    const SUMMARY: &str = "Gives an atomic or a barrier stronger semantics and a wider scope.";
    const WEIGHT: u32 = 3;
    /// The scope's operand, and the new scope and semantics.
    type Plan = (Use, [u32; 2]);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { inst: view.name(pick.inst_of(OPS, |_| true)?)?, widest_scope: pick.coin() })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let inst = view.find_inst(&self.inst).filter(|&inst| OPS.contains(&view[inst].op))?;
        let operand = usize::from(view[inst].op != Op::MemoryBarrier);
        let number = |index| view.constant_u32(view[inst].id(index)?);
        let old = [number(operand)?, number(operand + 1)?];
        let scope = match (Scope::from_u32(old[0])?, self.widest_scope) {
            (Scope::Invocation | Scope::Subgroup | Scope::Workgroup, true) => widest_scope(view),
            // A single invocation has nothing to order.
            (Scope::Invocation, false) | (_, true) => return None,
            (scope, false) => scope,
        };
        let ordering = match view[inst].op {
            Op::AtomicLoad => MemorySemantics::ACQUIRE,
            Op::AtomicStore => MemorySemantics::RELEASE,
            _ => MemorySemantics::ACQUIRE_RELEASE,
        };
        let new = [scope as u32, old[1] & !ORDERINGS.bits() | (ordering | ALL_MEMORY).bits()];
        (new != old).then_some((Use { inst, operand }, new))
    }

    fn apply((scope, numbers): Self::Plan, edit: &mut Edit<'_>) {
        for (operand, number) in (scope.operand..).zip(numbers) {
            let constant = edit.u32(number);
            edit.set_operand(Use { operand, ..scope }, constant);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn only_ever_strengthens() {
        const KIND: &str = "strengthen_synchronization";
        let mut case = Case::compute("void main() { atomicAdd(result[0], data[me]); barrier(); }");
        let (atomic, barrier) = (case.nth(Op::AtomicIAdd, 0), case.nth(Op::ControlBarrier, 0));
        let step = |inst: &Name, widest| json!({ "inst": inst, "widest_scope": widest });
        case.refuse(KIND, step(&case.nth(Op::Load, 0), false));
        case.apply_all(KIND, [step(&atomic, false), step(&barrier, true)]);
        case.refuse(KIND, step(&atomic, false));
        let operands = case.view[case.all(Op::ControlBarrier)[0]].ids();
        let numbers: Vec<u32> = operands.filter_map(|id| case.view.constant_u32(id)).collect();
        assert_eq!(numbers, [Scope::Workgroup as u32, Scope::Device as u32, 0x948]);
    }
}
