use crate::kinds::prelude::*;

/// Joins a block that ends with `branch` and the block that only it leads to.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct MergeBlocks {
    branch: Name,
}

register!(MergeBlocks);

impl Transformation for MergeBlocks {
    const NAME: &str = "merge_blocks";
    const SUMMARY: &str = "Joins a block and its only successor.";
    type Plan = (InstRef, Id, Id);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self {
            branch: view
                .name(pick.inst_of(&[Op::Branch], |inst| joinable(view, inst).is_some())?)?,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let branch = view.find_inst(&self.branch).filter(|&inst| view[inst].op == Op::Branch)?;
        joinable(view, branch).map(|(first, second)| (branch, first, second))
    }

    fn apply((branch, first, second): Self::Plan, edit: &mut Edit<'_>) {
        let loop_merge = edit.merge_inst(first);
        for phi in edit.phis(second).collect::<Vec<InstRef>>() {
            edit.modify(phi, |inst| {
                inst.op = Op::CopyObject;
                inst.operands.truncate(1);
            });
        }
        for successor in edit.successors(second).collect::<Vec<Id>>() {
            edit.rename_phi_predecessor(successor, second, first);
        }
        if let Some(header) = edit.header_of_continue(second) {
            let inst = edit.block_end(header);
            edit.set_operand(Use { inst, operand: 1 }, first);
        }
        edit.remove(branch);
        for inst in edit.block(second).insts().to_vec() {
            edit.move_inst(inst, At::EndOf(first));
        }
        if let Some(merge) = loop_merge {
            let end = edit.terminator(first);
            edit.move_inst(merge, end);
        }
        if edit.facts.holds(Fact::DeadBlock, second) {
            edit.facts.add(Fact::DeadBlock, first);
        }
        edit.remove_block(second);
    }
}

fn joinable(view: &View, branch: InstRef) -> Option<(Id, Id)> {
    let (first, second) = (view.block_of(branch)?, view[branch].id(0)?);
    let keeps_loop_header = !view.is_loop_header(first)
        || (view.merge_inst(second).is_none()
            && matches!(view[view.terminator(second)].op, Op::Branch | Op::BranchConditional));
    let fits = first != second
        && view.predecessors(second) == [first]
        && view.header_of_merge(second).is_none()
        && keeps_loop_header
        && view
            .header_of_continue(second)
            .is_none_or(|header| can_be_continue_target(view, first, second, header));
    fits.then_some((first, second))
}

/// Whether `first` can take that role over from `second`.
fn can_be_continue_target(view: &View, first: Id, second: Id, header: Id) -> bool {
    if first == header {
        return view.successors(second).any(|next| next == header);
    }
    let innermost = view.cfg_of(first).constructs_around(first).next();
    innermost.is_some_and(|around| around.header == header)
        && view.header_of_merge(first).is_none()
        && view.header_of_continue(first).is_none()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = MergeBlocks::NAME;

    #[test]
    fn makes_a_loop_of_one_block_and_leaves_merge_blocks_alone() {
        let source =
            "void main() { int s = 0; do { s += data[me]; } while (s < 30); result[me] = s; }";
        let mut case = Case::optimized(source, &["--ssa-rewrite"]);
        case.refuse(KIND, json!({ "branch": case.nth(Op::Branch, 0) }));
        for _ in 0..2 {
            case.apply(KIND, json!({ "branch": case.nth(Op::Branch, 1) }));
        }
        assert_eq!(case.count(Op::Label), 3);
        let case = Case::compute("void main() { if (me > 1) result[me] = 1; }");
        case.refuse(KIND, json!({ "branch": case.nth(Op::Branch, 0) }));
        samples::tangle().fuzz(&[KIND, "split_block"]);
    }
}
