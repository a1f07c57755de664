use spirv::Decoration;

use super::propagation::{can_propagate, inherit_facts};
use crate::kinds::prelude::*;

/// Does an instruction at the end of each predecessor of its block. A phi takes over its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct PropagateInstructionUp {
    inst: Name,
}

register!(PropagateInstructionUp);

impl Transformation for PropagateInstructionUp {
    const NAME: &str = "propagate_instruction_up";
    const SUMMARY: &str = "Moves an instruction into the predecessors of its block, and merges the results with a phi.";
    const WEIGHT: u32 = 8;
    const ENABLES: &[&str] = &["propagate_instruction_up"];
    type Plan = (InstRef, Id);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let label = pick
            .block_where(|label| view.predecessors(label).len() > 1)
            .filter(|_| pick.chance(70));
        let inst = match label {
            Some(label) => pick.search(|pick| {
                pick.one_of(view.block(label).insts())
                    .filter(|&inst| can_rise(view, inst).is_some())
            }),
            None => pick.inst_where(|inst| can_rise(view, inst).is_some()),
        };
        Some(Self { inst: view.name(inst?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let inst = view.find_inst(&self.inst)?;
        Some((inst, can_rise(view, inst)?))
    }

    fn apply((inst, label): Self::Plan, edit: &mut Edit<'_>) {
        let mut incoming = Vec::new();
        for source in edit.predecessors(label) {
            let mut map = IdMap::default();
            for phi in edit.phis(label) {
                let input = edit[phi].incoming().find(|&(_, from)| from == source);
                edit[phi]
                    .result
                    .zip(input)
                    .into_iter()
                    .for_each(|(id, (value, _))| map.insert(id, value));
            }
            let at = edit.block_end(source);
            let copy = edit.copy_inst(inst, at, &mut map);
            inherit_facts(edit, &map, inst);
            let Some(value) = edit[copy].result else { continue };
            if edit.successors(source).any(|next| next != label) {
                edit.facts.add(Fact::Speculated, value);
            }
            incoming.push((value, source));
        }
        if incoming.is_empty() {
            return edit.remove(inst);
        }
        let first = edit.block(label).insts()[0];
        if first != inst {
            edit.move_inst(inst, first);
        }
        edit.modify(inst, |inst| inst.op = Op::Phi);
        edit.set_incoming(inst, incoming);
    }
}

/// The block that the instruction can rise out of.
fn can_rise(view: &View, handle: InstRef) -> Option<Id> {
    let ((label, index), inst) = (view.position(handle)?, &view[handle]);
    can_propagate(view, handle, &view.block(label).insts()[..index]).then_some(())?;
    let is_ready = |id| {
        view.op_of(id) == Some(Op::Phi)
            || view.def_ref(id).and_then(|def| view.block_of(def)) != Some(label)
    };
    let suits_a_phi = |(decoration, _)| {
        matches!(decoration, Decoration::RelaxedPrecision | Decoration::NonUniform)
    };
    let can_hold = |&source: &Id| {
        view.is_editable_block(source)
            && (view.successors(source).all(|next| next == label) || view.can_speculate(inst))
    };
    let sources = view.predecessors(label);
    let fits = inst.ids().all(is_ready)
        && inst.result.is_none_or(|id| view.decorations(id).all(suits_a_phi))
        && (1..=8).contains(&sources.len())
        && sources.iter().all(can_hold);
    fits.then_some(label)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = PropagateInstructionUp::NAME;

    #[test]
    fn takes_each_predecessors_operands_and_speculates_only_what_is_safe() {
        let source = "void main() { int x = me, y = data[me]; if (me > 1) x = 7; result[me] = x * 3 + y / (x + 1) + 9 / y; }";
        let mut case = Case::optimized(source, &["--ssa-rewrite"]);
        case.refuse(KIND, json!({ "inst": case.nth(Op::SDiv, 0) }));
        case.refuse(KIND, json!({ "inst": case.nth(Op::SDiv, 1) }));
        case.apply(KIND, json!({ "inst": case.nth(Op::IMul, 0) }));
        assert_eq!((case.count(Op::IMul), case.count(Op::Phi)), (2, 2));
        samples::tangle().fuzz(&[KIND]);
    }
}
