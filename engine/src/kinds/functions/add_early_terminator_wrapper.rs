use spirv::ExecutionModel;

use crate::kinds::prelude::*;

/// Adds a function that holds one terminator and nothing else.
#[derive(Debug, Serialize, Deserialize)]
struct AddEarlyTerminatorWrapper {
    terminator: Terminator,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Terminator {
    Kill,
    TerminateInvocation,
    Unreachable,
}

register!(AddEarlyTerminatorWrapper);

/// In the order of [`Terminator`].
pub(super) const WRAPPED: [Op; 3] = [Op::Kill, Op::TerminateInvocation, Op::Unreachable];

impl Transformation for AddEarlyTerminatorWrapper {
    const NAME: &str = "add_early_terminator_wrapper";
    const SUMMARY: &str = "Adds a function that holds only a discard or `OpUnreachable`.";
    const WEIGHT: u32 = 2;
    const ENABLES: &[&str] = &["wrap_early_terminator_in_function"];
    type Plan = Op;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let op = view[pick.inst_of(&WRAPPED, |_| true)?].op;
        let terminator = match op {
            Op::Kill => Terminator::Kill,
            Op::TerminateInvocation => Terminator::TerminateInvocation,
            _ => Terminator::Unreachable,
        };
        view.functions()
            .iter()
            .all(|&id| wrapped_by(view, id) != Some(op))
            .then_some(Self { terminator })
    }

    fn check(&self, view: &View) -> Option<Op> {
        let has_fragment =
            view.entry_points().any(|entry| entry.model == Some(ExecutionModel::Fragment));
        let fits = match self.terminator {
            Terminator::Kill => has_fragment,
            Terminator::TerminateInvocation => has_fragment && view.has_terminate_invocation(),
            Terminator::Unreachable => true,
        };
        fits.then_some(WRAPPED[self.terminator as usize])
    }

    fn apply(op: Op, edit: &mut Edit<'_>) {
        let void = edit.void_type();
        let (_, entry) = edit.add_function(void);
        edit.insert(At::EndOf(entry), Inst::bare(op));
    }
}

/// The terminator that a function starts with, if a call with no arguments can stand for it.
pub(super) fn wrapped_by(view: &View, function: Id) -> Option<Op> {
    let first = view.body(function).next()?;
    let op = view[first].op;
    // Steps may fill a function that is known never to run with anything.
    let fits = WRAPPED.contains(&op)
        && !view.is_dead_inst(first)
        && view.function(function).size() == 1
        && view.function(function).params().is_empty()
        && view.has_private_signature(function);
    fits.then_some(op)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn needs_a_stage_that_has_the_terminator() {
        const KIND: &str = "add_early_terminator_wrapper";
        let mut case = Case::compute("void main() { result[me] = 1; }");
        case.refuse(KIND, json!({ "terminator": "kill" }));
        case.apply(KIND, json!({ "terminator": "unreachable" }));
        assert_eq!(wrapped_by(&case.view, case.view.functions()[1]), Some(Op::Unreachable));
    }
}
