use spirv::MemoryAccess;
use spvfuzz_ir::Version;

use crate::kinds::prelude::*;

/// Changes the hints of a load, store or copy. `Volatile` may be added but never dropped.
#[derive(Debug, Serialize, Deserialize)]
struct SetMemoryOperandsMask {
    inst: Name,
    volatile: bool,
    nontemporal: bool,
    /// Whether to set the mask that an `OpCopyMemory` has for its source, from SPIR-V 1.4 on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    source: bool,
}

register!(SetMemoryOperandsMask);

impl Transformation for SetMemoryOperandsMask {
    const NAME: &str = "set_memory_operands_mask";
    const SUMMARY: &str =
        "Makes a load, store or copy `Volatile`, or changes its `Nontemporal` hint.";
    const WEIGHT: u32 = 15;
    type Plan = (Use, MemoryAccess);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let inst = pick.inst_of(&[Op::Load, Op::Store, Op::CopyMemory], |_| true)?;
        let source = view[inst].op == Op::CopyMemory && pick.coin();
        Some(Self {
            inst: view.name(inst)?,
            volatile: pick.chance(75),
            nontemporal: pick.chance(30),
            source,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let inst = view.find_inst(&self.inst)?;
        let mask_at =
            |operand| MemoryAccess::from_bits_retain(view[inst].literal(operand).unwrap_or(0));
        let operand = match (view[inst].op, self.source) {
            (Op::Load, false) => 1,
            (Op::Store | Op::CopyMemory, false) => 2,
            // A lone mask holds for both pointers, so only one that has no parameters is split.
            (Op::CopyMemory, true)
                if view.version() >= Version(1, 4) && HINTS.contains(mask_at(2)) =>
            {
                3
            }
            _ => return None,
        };
        let has_own_mask = operand < view[inst].operands.len();
        let old = mask_at(if self.source && !has_own_mask { 2 } else { operand });
        let mut new = old;
        new.set(MemoryAccess::NONTEMPORAL, self.nontemporal);
        new.set(MemoryAccess::VOLATILE, self.volatile || old.contains(MemoryAccess::VOLATILE));
        (new != old).then_some((Use { inst, operand }, new))
    }

    fn apply((mask, access): Self::Plan, edit: &mut Edit<'_>) {
        edit.modify(mask.inst, |inst| {
            inst.operands.resize(inst.operands.len().max(mask.operand + 1), Operand::Literal(0));
            inst.operands[mask.operand] = Operand::Literal(access.bits());
        });
    }

    fn simpler(&self) -> Vec<Self> {
        let only = |volatile: bool| Self {
            inst: self.inst.clone(),
            volatile,
            nontemporal: !volatile,
            ..*self
        };
        if self.volatile && self.nontemporal { vec![only(true), only(false)] } else { Vec::new() }
    }
}

const HINTS: MemoryAccess = MemoryAccess::VOLATILE.union(MemoryAccess::NONTEMPORAL);

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "set_memory_operands_mask";

    #[test]
    fn volatile_stays_once_set() {
        let mut case = Case::compute("void main() { result[me] = data[me] + 1; }");
        let (store, name) = (case.all(Op::Store)[0], case.nth(Op::Store, 0));
        case.refuse(
            KIND,
            json!({ "inst": case.nth(Op::IAdd, 0), "volatile": true, "nontemporal": false }),
        );
        case.refuse(
            KIND,
            json!({ "inst": name, "volatile": true, "nontemporal": false, "source": true }),
        );
        case.apply(KIND, json!({ "inst": name, "volatile": true, "nontemporal": true }));
        assert_eq!(case.view[store].literal(2), Some(HINTS.bits()));
        case.apply(KIND, json!({ "inst": name, "volatile": false, "nontemporal": false }));
        assert_eq!(case.view[store].literal(2), Some(MemoryAccess::VOLATILE.bits()));
    }
}
