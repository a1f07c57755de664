use spirv::StorageClass;
use spvfuzz_ir::{Module, Version};

use crate::flow::{Selection, blocks_between, next_in_line};
use crate::kinds::prelude::*;

/// Runs both arms of a selection, one after the other, and picks their results with `OpSelect`.
/// What must not run in vain, such as a store or a nested construct, keeps a small `if` of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct FlattenConditionalBranch {
    branch: Name,
    true_arm_first: bool,
}

register!(FlattenConditionalBranch);

impl Transformation for FlattenConditionalBranch {
    const NAME: &str = "flatten_conditional_branch";
    const SUMMARY: &str =
        "Runs both arms of an `if` and selects the results, with guards around side effects.";
    const WEIGHT: u32 = 6;
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let branch = pick.inst_of(&[Op::BranchConditional], |branch| {
            Selection::of(view, branch).is_some_and(|selection| {
                let needs_no_guard = |&inst: &InstRef| can_run_in_vain(view, &view[inst]);
                selection.extent.insts.iter().all(needs_no_guard)
                    || !view.is_hard_to_judge_twice(branch)
            })
        })?;
        Some(Self { branch: view.name(branch)?, true_arm_first: pick.coin() })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let selection = Selection::find(view, &self.branch, Op::BranchConditional)?;
        let Selection { header, chooser, merge, ref targets, ref extent, .. } = selection;
        let ends =
            [end_of_arm(view, &selection, targets[0])?, end_of_arm(view, &selection, targets[1])?];
        let is_selectable = |phi: InstRef| {
            view[phi].ty.and_then(|ty| view.scalar_count(ty)).is_some_and(|n| n <= MAX_SCALARS)
        };
        let fits = extent.insts.len() <= MAX_INSTS
            && view.is_stable(chooser)
            && view.predecessors(merge).iter().all(|from| ends.contains(from))
            && view.phis(merge).all(is_selectable)
            && extent.has_plain_outputs(view)
            && (!extent.is_convergent(view)
                || (view.is_uniform_block(header) && view.is_uniform_value(chooser)));
        let dead = [0, 1].map(|side| targets[side] != merge && view.is_dead(targets[side]));
        fits.then_some(Plan { selection, ends, dead, true_arm_first: self.true_arm_first })
    }

    fn apply(plan: Self::Plan, edit: &mut Edit<'_>) {
        let Selection { header, merge_inst, branch, chooser, merge, .. } = plan.selection;
        let arms = [0, 1].map(|side| Arm::new(edit, &plan, side));
        select_results(edit, merge, chooser, arms[0].end);
        let [first, second] =
            if plan.true_arm_first { [&arms[0], &arms[1]] } else { [&arms[1], &arms[0]] };
        edit.remove(merge_inst);
        edit.replace(branch, Inst::new(Op::Branch, [first.start]));
        edit.retarget(first.end, merge, second.start);
        for (arm, runs_if) in arms.iter().zip([true, false]) {
            arm.add_guards(edit, chooser, runs_if);
        }
        let blocks = blocks_between(edit, first.start, merge);
        edit.repair_alone(header, &blocks);
    }
}

const MAX_INSTS: usize = 300;
/// Before SPIR-V 1.4 a composite is selected part by part.
const MAX_SCALARS: u64 = 32;

/// Each pair has the true arm's first.
struct Plan {
    selection: Selection,
    ends: [Id; 2],
    dead: [bool; 2],
    true_arm_first: bool,
}

/// The block from which an arm goes to the merge block, if that is in line with its first.
fn end_of_arm(view: &View, selection: &Selection, target: Id) -> Option<Id> {
    if target == selection.merge {
        return Some(selection.header);
    }
    let is_inside = !selection.extent.exits.contains(&target);
    let end = std::iter::successors(Some(target), |&label| next_in_line(view, label)).last()?;
    (is_inside && view.merge_inst(end).is_none() && view.successors(end).eq([selection.merge]))
        .then_some(end)
}

struct Arm {
    /// These two are new and empty.
    start: Id,
    end: Id,
    /// The first instruction of each stretch that needs a guard, and the first after it.
    guarded: Vec<(InstRef, InstRef)>,
    is_dead: bool,
}

impl Arm {
    /// Also drops the facts that hold only while the arm is not run in vain.
    fn new(edit: &mut Edit<'_>, plan: &Plan, side: usize) -> Self {
        let Selection { header, merge, ref targets, .. } = plan.selection;
        let start = edit.gather(targets[side], &[header]);
        let end =
            edit.gather(merge, &[if targets[side] == merge { start } else { plan.ends[side] }]);
        let line: Vec<Id> =
            std::iter::successors(Some(start), |&label| next_in_line(edit, label)).collect();
        let insts: Vec<InstRef> =
            line.iter().flat_map(|&label| edit.block(label).insts()).copied().collect();
        let stretches = guarded_stretches(edit, &line, &insts);
        for value in edit.values_of(&blocks_between(edit, start, merge)) {
            edit.facts.forget_synonyms(value);
        }
        line.iter().for_each(|&label| edit.facts.remove(Fact::DeadBlock, label));
        for (index, &inst) in insts.iter().enumerate() {
            if let Some(value) = edit[inst].result
                && !stretches.iter().any(|stretch| stretch.contains(&index))
            {
                edit.facts.add(Fact::Speculated, value);
            }
        }
        let guarded = stretches.iter().map(|each| (insts[each.start], insts[each.end])).collect();
        Self { start, end, guarded, is_dead: plan.dead[side] }
    }

    fn add_guards(&self, edit: &mut Edit<'_>, condition: Id, runs_if: bool) {
        for &(from, until) in &self.guarded {
            edit.make_for(Some(from));
            let (before, first) = edit.open_gap(from);
            let (_, after) = edit.open_gap(until);
            edit.make_selection(
                before,
                condition,
                if runs_if { [first, after] } else { [after, first] },
                after,
            );
            if self.is_dead {
                edit.facts.add(Fact::DeadBlock, first);
            }
        }
        edit.make_for(None);
    }
}

/// Ranges of `insts`, which are those of the blocks in `line`, that hold all that needs a guard.
fn guarded_stretches(
    module: &Module,
    line: &[Id],
    insts: &[InstRef],
) -> Vec<std::ops::Range<usize>> {
    let cuts = cuts(module, line, insts);
    let mut stretches: Vec<std::ops::Range<usize>> = Vec::new();
    for piece in cuts.windows(2).map(|pair| pair[0]..pair[1]) {
        if insts[piece.clone()].iter().all(|&inst| can_run_in_vain(module, &module[inst])) {
            continue;
        }
        match stretches.last_mut().filter(|last| last.end == piece.start) {
            Some(last) => last.end = piece.end,
            None => stretches.push(piece),
        }
    }
    stretches
}

/// Where a guard may start or end: outside nested constructs, with no pointer or image live.
fn cuts(module: &Module, line: &[Id], insts: &[InstRef]) -> Vec<usize> {
    let cfg = module.cfg_of(line[0]);
    // What is nested counts as being at the branch of its outermost header.
    let index_of = |inst: InstRef| {
        let label = module.block_of(inst)?;
        let owner = *line.iter().rfind(|&&above| cfg.structurally_dominates(above, label))?;
        let stand_in = if owner == label { inst } else { module.terminator(owner) };
        insts.iter().position(|&each| each == stand_in)
    };
    let is_cut = |&inst: &InstRef| {
        module.can_insert_before(inst)
            && !module.block_of(inst).is_some_and(|b| module.is_loop_header(b))
    };
    let mut allowed: Vec<bool> = insts.iter().map(is_cut).collect();
    let blocks = blocks_between(module, line[0], line[line.len() - 1]);
    let all = blocks.iter().flat_map(|&label| module.block(label).insts()).copied();
    let arm = crate::flow::Extent { insts: all.collect(), exits: Vec::new() };
    for value in arm.unmergeable_values(module) {
        let sites = module
            .operand_uses(value)
            .into_iter()
            .map(|usage| module.site_of(usage).unwrap_or(usage.inst));
        if let Some((def, last)) =
            module.def_ref(value).and_then(index_of).zip(sites.filter_map(index_of).max())
        {
            allowed.iter_mut().take(last + 1).skip(def + 1).for_each(|cut| *cut = false);
        }
    }
    (0..insts.len()).filter(|&index| allowed[index]).collect()
}

fn can_run_in_vain(module: &Module, inst: &Inst) -> bool {
    let is_own_variable = |id| {
        module.op_of(id) == Some(Op::Variable)
            && matches!(
                module.pointee(id),
                Some((StorageClass::Function | StorageClass::Private, _))
            )
    };
    match (inst.op, module.effect(inst)) {
        (Op::Branch | Op::Phi, _) | (_, Effect::Debug) => true,
        (Op::Load, Effect::Memory(access)) => {
            access.writes.is_none() && inst.id(0).is_some_and(is_own_variable)
        }
        _ => module.can_speculate(inst),
    }
}

/// Turns the phis of `merge` into selects, which keep their ids.
fn select_results(edit: &mut Edit<'_>, merge: Id, condition: Id, true_end: Id) {
    let at = edit.block_start(merge);
    for phi in edit.phis(merge).collect::<Vec<InstRef>>() {
        let mut inputs: Vec<(Id, Id)> = edit[phi].incoming().collect();
        inputs.sort_by_key(|&(_, from)| from != true_end);
        edit.make_for(Some(phi));
        let ty = edit[phi].ty.expect("a phi has a type");
        let choice = choice(edit, at, ty, condition, [inputs[0].0, inputs[1].0]);
        edit.replace(phi, choice);
        edit.move_inst(phi, at);
    }
    edit.make_for(None);
}

/// An instruction that picks one of two values. What it needs goes before `at`.
fn choice(edit: &mut Edit<'_>, at: InstRef, ty: Id, condition: Id, values: [Id; 2]) -> Inst {
    let select = |condition| Inst::typed(Op::Select, ty, [condition, values[0], values[1]]);
    let Some(count) = edit.part_count(ty).filter(|_| edit.version() < Version(1, 4)) else {
        return select(condition);
    };
    if edit.lanes(ty).1 > 1 {
        let lanes = edit.type_id(&Type::Bool.times(count));
        return select(edit.value(
            at,
            Op::CompositeConstruct,
            lanes,
            (0..count).map(|_| condition),
        ));
    }
    let parts = (0..count).filter_map(|index| {
        let (part_type, parts) =
            (edit.part_type(ty, index)?, values.map(|value| edit.extract(at, value, &[index])));
        for (part, whole) in parts.into_iter().zip(values) {
            let fact = if edit.facts.holds(Fact::IrrelevantValue, whole) {
                Fact::IrrelevantValue
            } else {
                Fact::Speculated
            };
            edit.facts.add(fact, part);
        }
        let part = choice(edit, at, part_type, condition, parts);
        Some(edit.insert_value(at, part))
    });
    Inst::typed(Op::CompositeConstruct, ty, parts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = FlattenConditionalBranch::NAME;

    fn flatten(case: &mut Case) {
        case.apply(
            KIND,
            json!({ "branch": case.nth(Op::BranchConditional, 0), "true_arm_first": false }),
        );
    }

    #[test]
    fn the_select_has_its_arms_right_in_both_phi_orders() {
        let original = Case::optimized(
            "void main() { int x = data[me]; if (me > 1) x += 1; result[me] = x; }",
            &["--ssa-rewrite", "--eliminate-dead-code-aggressive"],
        );
        let mut swapped = original.clone();
        swapped.apply(
            "permute_phi_operands",
            json!({ "phi": swapped.nth(Op::Phi, 0), "order": [1, 0] }),
        );
        for mut case in [original, swapped] {
            flatten(&mut case);
            assert_eq!((case.count(Op::BranchConditional), case.count(Op::Select)), (0, 1));
        }
    }

    #[test]
    fn guards_stores_divisions_and_nested_loops() {
        let source = "void main() {
            int x = 5;
            if (me > 0) { x = 70 / me; x *= 3; for (int i = 0; i < me; i++) x += data[i]; } else result[9] = 1;
            result[me] = x;
        }";
        let mut case =
            Case::optimized(source, &["--ssa-rewrite", "--eliminate-dead-code-aggressive"]);
        flatten(&mut case);
        let depth = |op| {
            let label = case.view.block_of(case.all(op)[0]).unwrap();
            case.view.cfg_of(label).constructs_around(label).filter(|c| c.header != label).count()
        };
        assert_eq!([Op::IMul, Op::SDiv, Op::LoopMerge].map(depth), [0, 1, 1]);
        samples::tangle().fuzz(&[KIND, "add_dead_block", "store"]);
    }

    #[test]
    fn a_synonym_from_inside_a_branch_does_not_outlive_it() {
        let mut case = Case::optimized(
            "void main() { int y = 0; if (me > 9) y = data[me] * 3 - 1; result[me] = y; }",
            &["--ssa-rewrite"],
        );
        let product = case.nth(Op::IMul, 0);
        case.apply("add_synonym", json!({ "at": case.nth(Op::ISub, 0), "value": product, "form": "copy", "opaque": false }));
        flatten(&mut case);
        let product = case.view.find_id(&product).unwrap();
        assert!(case.view.facts.data_of(product).is_empty() && !case.view.is_stable(product));
    }

    #[test]
    fn an_irrelevant_condition_is_not_read_twice() {
        let mut case =
            Case::compute("void main() { if (me > 1) result[me] = 1; else result[me] = 2; }");
        let condition = case.view[case.all(Op::SGreaterThan)[0]].result.unwrap();
        case.view.facts.add(Fact::IrrelevantValue, condition);
        case.refuse(
            KIND,
            json!({ "branch": case.nth(Op::BranchConditional, 0), "true_arm_first": true }),
        );
    }

    #[test]
    fn an_old_module_gets_no_select_of_a_struct_or_on_one_condition_for_a_vector() {
        let source = "struct S { ivec2 v; int n; };
            void main() { S s = S(ivec2(me), 1); if (me > 1) s = S(ivec2(7, me), 2); result[me] = int(s == S(ivec2(7, 2), 2)); }";
        let mut case = Case::optimized(source, &["--ssa-rewrite"]);
        assert!(case.view.version() < Version(1, 4));
        flatten(&mut case);
        assert_eq!(case.count(Op::Select), 3);
    }
}
