use crate::kinds::prelude::*;

/// Replaces an `OpKill` with `OpTerminateInvocation`, which is one of the two ways in which a
/// driver may carry it out. The reverse would be wrong, because `OpKill` may also leave the
/// invocation running as a helper.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceKillWithTerminateInvocation {
    kill: Name,
}

register!(ReplaceKillWithTerminateInvocation);

impl Transformation for ReplaceKillWithTerminateInvocation {
    const NAME: &str = "replace_kill_with_terminate_invocation";
    const SUMMARY: &str = "Replaces `OpKill` with `OpTerminateInvocation`.";
    const WEIGHT: u32 = 4;
    type Plan = InstRef;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { kill: view.name(pick.inst_of(&[Op::Kill], |_| true)?)? })
    }

    fn check(&self, view: &View) -> Option<InstRef> {
        view.find_inst(&self.kill)
            .filter(|&inst| view[inst].op == Op::Kill && view.has_terminate_invocation())
    }

    fn apply(kill: InstRef, edit: &mut Edit<'_>) {
        edit.replace(kill, Inst::bare(Op::TerminateInvocation));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "replace_kill_with_terminate_invocation";

    #[test]
    fn needs_version_1_6() {
        let source = "#version 450\nvoid main() { if (gl_FragCoord.x < 1.0) discard; }";
        let mut case = Case::glsl(source, Stage::Fragment, Version(1, 0));
        let step = json!({ "kill": case.nth(Op::Kill, 0) });
        case.refuse(KIND, step.clone());
        case.apply("raise_spirv_version", json!({ "minor": 6 }));
        case.refuse(KIND, json!({ "kill": case.nth(Op::Return, 0) }));
        case.apply(KIND, step);
        assert_eq!(case.count(Op::TerminateInvocation), 1);
    }
}
