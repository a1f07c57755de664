use crate::kinds::prelude::*;

/// Leads every way into a loop through one new block.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddLoopPreheader {
    header: Name,
}

register!(AddLoopPreheader);

impl Transformation for AddLoopPreheader {
    const NAME: &str = "add_loop_preheader";
    const SUMMARY: &str = "Leads every way into a loop through a new block.";
    const WEIGHT: u32 = 3;
    const ENABLES: &[&str] = &["propagate_instruction_up"];
    type Plan = (Id, Vec<Id>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self {
            header: view.name_of(view.block_of(pick.inst_of(&[Op::LoopMerge], |_| true)?)?)?,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let header = view.find_block(&self.header).filter(|&label| view.is_loop_header(label))?;
        let mut entries = view.predecessors(header);
        entries.retain(|&from| !view.cfg_of(header).structurally_dominates(header, from));
        Some((header, entries))
    }

    fn apply((header, entries): Self::Plan, edit: &mut Edit<'_>) {
        let preheader = edit.gather(header, &entries);
        // Where the header was another construct's merge block or continue target, the new block is.
        for user in edit.uses(header).to_vec() {
            if edit[user].is_merge() && edit.block_of(user) != Some(header) {
                edit.modify(user, |inst| {
                    inst.map_ids(|id| if id == header { preheader } else { id })
                });
            }
        }
        let function = edit.block(header).function();
        edit.restore_layout(function);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = AddLoopPreheader::NAME;

    #[test]
    fn takes_over_the_entries_and_the_role_of_merge_block() {
        let mut case = Case::assembly(
            r#"OpCapability Shader
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main "main"
            OpExecutionMode %main LocalSize 1 1 1
            %void = OpTypeVoid  %fn = OpTypeFunction %void
            %bool = OpTypeBool  %yes = OpConstantTrue %bool  %no = OpConstantFalse %bool
            %main = OpFunction %void None %fn
            %entry = OpLabel  OpSelectionMerge %loop None  OpBranchConditional %yes %arm %loop
            %arm = OpLabel  OpBranch %loop
            %loop = OpLabel  %again = OpPhi %bool %yes %entry %no %arm %no %loop
            OpLoopMerge %end %loop None  OpBranchConditional %again %loop %end
            %end = OpLabel  OpReturn  OpFunctionEnd"#,
        );
        case.refuse(KIND, json!({ "header": case.nth(Op::Label, 0) }));
        case.apply(KIND, json!({ "header": samples::header(&case, 0) }));
        let inputs: Vec<_> =
            case.all(Op::Phi).iter().map(|&phi| case.view[phi].incoming().count()).collect();
        assert_eq!(inputs, [2, 2]);
    }
}
