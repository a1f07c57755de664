use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Decoration;

use crate::kinds::prelude::*;

/// Takes a local variable out of memory. Its loads and stores, also of parts at constant indices,
/// become copies, extractions and insertions, with phis where they are needed.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceVariableWithPhis {
    variable: Name,
}

register!(ReplaceVariableWithPhis);

/// A load or a store, with the indices of the part.
type Access = (InstRef, Vec<u32>);

struct Plan {
    variable: InstRef,
    function: Id,
    ty: Id,
    /// By block, in order.
    accesses: FxHashMap<Id, Vec<Access>>,
    /// Access chains and debug instructions, each after what it uses.
    leftovers: Vec<InstRef>,
}

/// What gives the variable its value at some point.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Start,
    Store(InstRef),
    Phi(Id),
}

impl Transformation for ReplaceVariableWithPhis {
    const NAME: &str = "replace_variable_with_phis";
    const SUMMARY: &str = "Replaces a local variable with values and phis.";
    const WEIGHT: u32 = 6;
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let is_used = |inst: InstRef| view[inst].result.is_some_and(|id| view.uses(id).len() > 1);
        Some(Self { variable: view.name(pick.inst_of(&[Op::Variable], is_used)?)? })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let variable =
            view.find_inst(&self.variable).filter(|&inst| view[inst].op == Op::Variable)?;
        let (id, function) = (view[variable].result?, view.function_of(variable)?);
        let ty = Some(view.pointee(id)?.1).filter(|&ty| view.is_plain(ty))?;
        let mut plan =
            Plan { variable, function, ty, accesses: FxHashMap::default(), leftovers: Vec::new() };
        let mut pointers = vec![(id, Vec::new())];
        while let Some((pointer, path)) = pointers.pop() {
            view.decorations(pointer)
                .all(|(each, _)| each == Decoration::RelaxedPrecision)
                .then_some(())?;
            for Use { inst, operand } in view.operand_uses(pointer) {
                let user = &view[inst];
                match (user.op, operand, view.effect(user)) {
                    (Op::Load, 0, Effect::Memory(spvfuzz_ir::Access { writes: None, .. }))
                    | (Op::Store, 0, Effect::Memory(_)) => {
                        plan.accesses
                            .entry(view.block_of(inst)?)
                            .or_default()
                            .push((inst, path.clone()));
                        continue;
                    }
                    (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, 0, _) => {
                        pointers.push((
                            user.result?,
                            [path.clone(), constant_path(view, user)?].concat(),
                        ));
                    }
                    (_, _, Effect::Debug) if !plan.leftovers.contains(&inst) => {}
                    _ => return None,
                }
                plan.leftovers.push(inst);
            }
        }
        plan.accesses.values_mut().for_each(|list| list.sort_by_key(|each| view.position(each.0)));
        Some(plan)
    }

    fn apply(plan: Plan, edit: &mut Edit<'_>) {
        let on_entry = plan.origins_on_entry(edit);
        let start = edit[plan.variable].id(1).unwrap_or_else(|| edit.placeholder(plan.ty));
        let blocks = edit.function(plan.function).blocks().to_vec();
        let accesses = |block: &Id| plan.accesses.get(block).into_iter().flatten();
        let origin_in = |block: &Id| on_entry.get(block).copied().unwrap_or(Origin::Start);
        let mut phis: FxHashMap<Id, Id> = FxHashMap::default();
        let mut on_exit: FxHashMap<Id, Origin> = FxHashMap::default();
        for block in &blocks {
            if origin_in(block) == Origin::Phi(*block) {
                let origin = edit.def_ref(*block);
                edit.make_for(origin);
                phis.insert(*block, edit.add_phi(*block, plan.ty, []));
            }
            on_exit.insert(*block, plan.last_store(edit, *block).unwrap_or(origin_in(block)));
        }
        // A block comes after those that dominate it, so a store has its value before it is needed.
        let value_of = |edit: &Edit<'_>, origin| match origin {
            Origin::Start => start,
            Origin::Store(store) => edit[store].result.unwrap_or(start),
            Origin::Phi(block) => phis[&block],
        };
        for block in &blocks {
            let mut whole = value_of(edit, origin_in(block));
            for access in accesses(block) {
                whole = rewrite(edit, access, plan.ty, whole);
            }
        }
        for block in &blocks {
            let Some(phi) = phis.get(block).and_then(|&id| edit.def_ref(id)) else { continue };
            let inputs = edit
                .predecessors(*block)
                .into_iter()
                .flat_map(|from| [value_of(edit, on_exit[&from]), from]);
            let operands = inputs.map(Operand::Id).collect();
            edit.modify(phi, |inst| inst.operands = operands);
        }
        plan.leftovers.iter().rev().chain([&plan.variable]).for_each(|&inst| edit.remove(inst));
    }
}

/// The indices of an access chain, if all are constants in range.
fn constant_path(view: &View, chain: &Inst) -> Option<Vec<u32>> {
    let mut ty = view.pointee(chain.id(0)?)?.1;
    let step = |id| {
        let index = view.constant_u32(id).filter(|&index| Some(index) < view.part_count(ty))?;
        ty = view.part_type(ty, index)?;
        Some(index)
    };
    chain.ids().skip(1).map(step).collect()
}

/// Gives the whole value after the access.
fn rewrite(edit: &mut Edit<'_>, (inst, path): &Access, ty: Id, whole: Id) -> Id {
    let (old, literals) = (edit[*inst].clone(), path.iter().copied());
    // A stored value is copied, since one that is irrelevant may be read only once.
    let new = match (old.ty, path.is_empty()) {
        (Some(part), true) => Inst::typed(Op::CopyObject, part, [whole]),
        (Some(part), false) => Inst::typed(Op::CompositeExtract, part, [whole]),
        (None, true) => Inst::typed(Op::CopyObject, ty, old.id(1)),
        (None, false) => Inst::typed(Op::CompositeInsert, ty, old.id(1)).with_ids([whole]),
    };
    edit.replace(*inst, new.with_literals(literals));
    edit[*inst].result.filter(|_| old.op == Op::Store).unwrap_or(whole)
}

impl Plan {
    fn last_store(&self, edit: &Edit<'_>, block: Id) -> Option<Origin> {
        let mut accesses = self.accesses.get(&block)?.iter();
        accesses.rfind(|each| edit[each.0].op == Op::Store).map(|each| Origin::Store(each.0))
    }

    /// The reachable blocks that may read what the variable holds when they start.
    fn live_blocks(&self, edit: &Edit<'_>) -> FxHashSet<Id> {
        let overwrites = |(inst, path): &Access| edit[*inst].op == Op::Store && path.is_empty();
        let reads_first = self.accesses.iter().filter(|(_, list)| !overwrites(&list[0]));
        let mut pending: Vec<Id> = reads_first.map(|(&block, _)| block).collect();
        let mut live = FxHashSet::default();
        while let Some(block) = pending.pop() {
            if edit.cfg(self.function).is_reachable(block) && live.insert(block) {
                pending.extend(
                    edit.predecessors(block)
                        .into_iter()
                        .filter(|from| !self.accesses.contains_key(from)),
                );
            }
        }
        live
    }

    /// For each live block. It takes a phi once two predecessors are seen to disagree.
    fn origins_on_entry(&self, edit: &Edit<'_>) -> FxHashMap<Id, Origin> {
        let (cfg, live) = (edit.cfg(self.function), self.live_blocks(edit));
        let order: Vec<Id> = cfg.structured_order().filter(|block| live.contains(block)).collect();
        let mut origins: FxHashMap<Id, Origin> = FxHashMap::default();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in &order {
                let predecessors =
                    edit.predecessors(block).into_iter().filter(|&from| cfg.is_reachable(from));
                let mut known = predecessors
                    .filter_map(|from| self.last_store(edit, from).or(origins.get(&from).copied()));
                let first = known.next().unwrap_or(Origin::Start);
                let needs_phi = origins.get(&block) == Some(&Origin::Phi(block))
                    || known.any(|other| other != first);
                let origin = if needs_phi { Origin::Phi(block) } else { first };
                has_changed |= origins.insert(block, origin) != Some(origin);
            }
        }
        origins
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "replace_variable_with_phis";

    #[test]
    fn promotes_what_is_reached_by_constant_indices_alone() {
        let mut case = Case::compute(
            "void bump(inout int x) { x++; }
             void main() {
                int table[2] = int[](3, 4), once = me * 5;
                ivec2 pair = ivec2(1, 2);
                for (int i = 0; i < 4; i++) {
                    if (i == me) continue;
                    pair.y += table[i & 1] * pair.x + once;
                    if (pair.y > 30) break;
                    bump(pair.x);
                }
                result[me] = pair.x * 100 + pair.y;
             }",
        );
        for name in ["table", "param", "x"] {
            case.refuse(KIND, json!({ "variable": case.named(name) }));
        }
        for (name, phis) in [("once", 0), ("i", 1), ("pair", 4)] {
            case.apply(KIND, json!({ "variable": case.named(name) }));
            assert_eq!(case.count(Op::Phi), phis, "after {name}");
        }
    }
}
