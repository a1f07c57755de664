use spirv::ExecutionModel;

use crate::kinds::prelude::*;

/// Ends the function or the invocation where a dead block branched.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ReplaceBranchFromDeadBlockWithExit {
    branch: Name,
    exit: Exit,
}

register!(ReplaceBranchFromDeadBlockWithExit);

impl Transformation for ReplaceBranchFromDeadBlockWithExit {
    const NAME: &str = "replace_branch_from_dead_block_with_exit";
    const SUMMARY: &str = "Ends a dead block with a return, a discard or `OpUnreachable`.";
    const WEIGHT: u32 = 5;
    type Plan = (InstRef, Id, Exit);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let label = view.block_of(pick.dead_place()?)?;
        let exit = pick.one_of(&[Exit::Return, Exit::Return, Exit::Kill, Exit::Unreachable])?;
        Some(Self { branch: view.name(view.terminator(label))?, exit })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let branch = view.find_inst(&self.branch).filter(|&inst| view[inst].op == Op::Branch)?;
        let (label, target) = (view.block_of(branch)?, view[branch].id(0)?);
        let (cfg, function) = (view.cfg_of(label), view.block(label).function());
        let still_leads_there = |&other: &Id| {
            other != label && cfg.is_reachable(other) && !cfg.dominates(target, other)
        };
        let can_exit = match self.exit {
            Exit::Return => view
                .type_of(function)
                .is_some_and(|ty| view.is_plain(ty) || view.type_kind(ty) == TypeKind::Void),
            Exit::Kill => {
                let stages: Vec<_> = view.stages_of(function).collect();
                !stages.is_empty()
                    && stages.iter().all(|&stage| stage == Some(ExecutionModel::Fragment))
            }
            Exit::Unreachable => true,
        };
        let fits = can_exit
            && view.is_dead(label)
            && view.merge_inst(label).is_none()
            && !cfg.is_in_continue(label)
            && view.predecessors(target).iter().any(still_leads_there);
        fits.then_some((branch, label, self.exit))
    }

    fn apply((branch, label, exit): Self::Plan, edit: &mut Edit<'_>) {
        let function = edit.block(label).function();
        for target in edit.successors(label).collect::<Vec<Id>>() {
            edit.remove_phi_inputs(target, label);
        }
        let returned = edit.type_of(function).filter(|&ty| edit.is_plain(ty));
        let end = match (exit, returned) {
            (Exit::Return, Some(ty)) => Inst::new(Op::ReturnValue, [edit.placeholder(ty)]),
            (Exit::Return, None) => Inst::bare(Op::Return),
            (Exit::Kill, _) => Inst::bare(Op::Kill),
            (Exit::Unreachable, _) => Inst::bare(Op::Unreachable),
        };
        edit.replace(branch, end);
        edit.restore_layout(function);
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Exit {
    Return,
    Kill,
    Unreachable,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = ReplaceBranchFromDeadBlockWithExit::NAME;

    #[test]
    fn exits_only_from_dead_code_and_as_the_stage_allows() {
        let mut case =
            Case::compute("void main() { for (int i = 0; i < 2; i++) result[me] -= 3; }");
        let step = |branch: &str, exit| json!({ "branch": branch, "exit": exit });
        for op in [Op::ISub, Op::IAdd] {
            case.apply(
                "add_dead_block",
                json!({ "at": case.nth(op, 0), "condition": true, "opaque": true }),
            );
        }
        case.refuse(KIND, step(&case.nth(Op::Branch, 0).to_string(), Exit::Return));
        case.refuse(KIND, step("1.Branch", Exit::Kill));
        // The second dead block is in the continue construct.
        case.refuse(KIND, step("2.Branch", Exit::Return));
        case.apply(KIND, step("1.Branch", Exit::Return));
        assert_eq!(case.count(Op::Return), 2);
        samples::tangle().fuzz(&[KIND, "add_dead_block", "add_dead_break"]);
    }
}
