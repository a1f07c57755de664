use super::add_early_terminator_wrapper::{WRAPPED, wrapped_by};
use crate::kinds::prelude::*;

/// Replaces a terminator with a call of a function that holds only that terminator. The block then
/// ends in a return or in `OpUnreachable`.
///
/// `OpKill` may only demote the invocation, and then the call returns. So an `OpKill` that can run
/// is never followed by `OpUnreachable`. It is proposed only in an entry point, where the return
/// ends the invocation and does not hand its caller a made-up value or unfinished work.
#[derive(Debug, Serialize, Deserialize)]
struct WrapEarlyTerminatorInFunction {
    terminator: Name,
    wrapper: Name,
    then_return: bool,
}

register!(WrapEarlyTerminatorInFunction);

struct Plan {
    end: InstRef,
    wrapper: Id,
    wrapper_type: Id,
    /// The caller's return type, if the block is to return.
    returned: Option<Id>,
}

impl Transformation for WrapEarlyTerminatorInFunction {
    const NAME: &str = "wrap_early_terminator_in_function";
    const SUMMARY: &str = "Replaces a discard with a call of a function that discards.";
    const WEIGHT: u32 = 2;
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let wrapper = pick.function_where(|id| wrapped_by(view, id).is_some())?;
        let op = wrapped_by(view, wrapper)?;
        let is_entry = |function| view.entry_points().any(|entry| entry.function == function);
        let end = pick.inst_of(&[op], |end| {
            view.function_of(end)
                .is_some_and(|own| own != wrapper && (is_entry(own) || !may_run_on(view, end)))
        })?;
        let then_return = pick.chance(70) || may_run_on(view, end);
        Some(Self { terminator: view.name(end)?, wrapper: view.name_of(wrapper)?, then_return })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let end =
            view.find_inst(&self.terminator).filter(|&end| WRAPPED.contains(&view[end].op))?;
        let (block, wrapper) = (view.block_of(end)?, view.find_function(&self.wrapper)?);
        let caller = view.block(block).function();
        let returned = view.type_of(caller).filter(|_| self.then_return);
        let fits = caller != wrapper
            && (self.then_return || !may_run_on(view, end))
            && wrapped_by(view, wrapper) == Some(view[end].op)
            && !view.cfg(caller).is_in_continue(block)
            && returned.is_none_or(|ty| view.is_plain(ty) || view.type_kind(ty) == TypeKind::Void);
        fits.then_some(Plan { end, wrapper, wrapper_type: view.type_of(wrapper)?, returned })
    }

    fn apply(plan: Plan, edit: &mut Edit<'_>) {
        edit.value(plan.end, Op::FunctionCall, plan.wrapper_type, [plan.wrapper]);
        let new = match plan.returned {
            None => Inst::bare(Op::Unreachable),
            Some(ty) if edit.type_kind(ty) == TypeKind::Void => Inst::bare(Op::Return),
            Some(ty) => Inst::new(Op::ReturnValue, [edit.placeholder(ty)]),
        };
        edit.replace(plan.end, new);
    }
}

fn may_run_on(view: &View, end: InstRef) -> bool {
    view[end].op == Op::Kill && !view.is_dead_inst(end)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "wrap_early_terminator_in_function";

    #[test]
    fn calls_a_wrapper_of_the_same_terminator() {
        let source = "#version 450
            int f() { if (gl_FragCoord.x < 1.0) discard; return 1; }
            void main() { if (f() > 0) discard; }";
        let mut case = Case::glsl(source, Stage::Fragment, Version(1, 0));
        let add = |terminator| json!({ "terminator": terminator });
        case.refuse("add_early_terminator_wrapper", add("terminate_invocation"));
        case.apply("add_early_terminator_wrapper", add("kill"));
        case.apply("add_early_terminator_wrapper", add("unreachable"));
        let [first, second, own] = [0, 1, 2].map(|index| case.nth(Op::Kill, index));
        let wrap = |end, wrapper, then_return| json!({ "terminator": end, "wrapper": wrapper, "then_return": then_return });
        case.refuse(KIND, wrap(&first, "2.Function", true));
        case.refuse(KIND, wrap(&own, "1.Function", true));
        case.apply("add_function", json!({ "code": ["v1 = function", "kill", "end"] }));
        case.refuse(KIND, wrap(&first, "3.Function@1", true));
        case.refuse(KIND, wrap(&first, "1.Function", false));
        case.apply(KIND, wrap(&first, "1.Function", true));
        case.apply(KIND, wrap(&second, "1.Function", true));
        assert_eq!(case.count(Op::Kill), 2);
    }
}
