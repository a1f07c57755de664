use spirv::{Capability, ExecutionModel};
use spvfuzz_ir::Version;

use super::raise_spirv_version::has_helper_invocation;
use crate::kinds::prelude::*;

const DEMOTE: Capability = Capability::DemoteToHelperInvocation;

/// Puts an `OpDemoteToHelperInvocation` in a dead block of a fragment shader.
#[derive(Debug, Serialize, Deserialize)]
struct AddDemoteToDeadBlock {
    at: Name,
}

register!(AddDemoteToDeadBlock);

impl Transformation for AddDemoteToDeadBlock {
    const NAME: &str = "add_demote_to_dead_block";
    const SUMMARY: &str = "Demotes the invocation to a helper, in a block that never runs.";
    const WEIGHT: u32 = 3;
    type Plan = InstRef;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { at: view.name(pick.dead_place()?)? })
    }

    fn check(&self, view: &View) -> Option<InstRef> {
        let at = view.find_place(&self.at).filter(|&at| view.is_dead_inst(at))?;
        // With this capability, SPIR-V 1.6 needs `HelperInvocation` to be volatile.
        let fits = view.entry_points().all(|entry| entry.model == Some(ExecutionModel::Fragment))
            && (view.has_capability(DEMOTE)
                || (view.setting.capabilities.contains(&(DEMOTE as u32))
                    && !has_helper_invocation(view)));
        fits.then_some(at)
    }

    fn apply(at: InstRef, edit: &mut Edit<'_>) {
        edit.require_capability(DEMOTE);
        if edit.version() < Version(1, 6) {
            edit.require_extension("SPV_EXT_demote_to_helper_invocation");
        }
        edit.insert(at, Inst::bare(Op::DemoteToHelperInvocation));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "add_demote_to_dead_block";

    fn with_dead_block(stage: Stage) -> Case {
        let mut case = Case::glsl("#version 450\nvoid main() {}", stage, Version(1, 0));
        case.apply(
            "add_dead_block",
            json!({ "at": case.nth(Op::Return, 0), "condition": true, "opaque": true }),
        );
        case.view.setting.capabilities = vec![DEMOTE as u32];
        case
    }

    #[test]
    fn needs_dead_fragment_code_and_the_capability() {
        let step = json!({ "at": "1.Branch" });
        with_dead_block(Stage::Compute).refuse(KIND, step.clone());
        let mut case = with_dead_block(Stage::Fragment);
        case.refuse(KIND, json!({ "at": case.nth(Op::Return, 0) }));
        let mut without = case.clone();
        without.view.setting.capabilities.clear();
        without.refuse(KIND, step.clone());
        case.apply(KIND, step);
        assert_eq!(case.count(Op::DemoteToHelperInvocation), 1);
    }
}
