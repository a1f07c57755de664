use super::parameters::can_drop_decorations;
use super::returns::{can_funnel, funnel, returning_blocks};
use crate::kinds::prelude::*;

/// Replaces a call with a copy of the callee's body. The copy of `%45` is named `<step>/%45`.
#[derive(Debug, Serialize, Deserialize)]
struct InlineFunction {
    call: Name,
}

register!(InlineFunction);

struct Plan {
    call: InstRef,
    caller: Id,
    callee: Id,
    /// Which arguments have to be read once, since the body may read a parameter many times.
    unstable: Vec<bool>,
    /// The callee's returning blocks.
    returns: Vec<Id>,
}

impl Transformation for InlineFunction {
    const NAME: &str = "inline_function";
    const SUMMARY: &str = "Replaces a call with a copy of the function's body.";
    const WEIGHT: u32 = 3;
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { call: view.name(pick.inst_of(&[Op::FunctionCall], |_| true)?)? })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let call = view.find_inst(&self.call).filter(|&call| view[call].op == Op::FunctionCall)?;
        let (label, callee) = (view.block_of(call)?, view[call].id(0)?);
        let (function, cfg) = (view.function(callee), view.cfg(callee));
        let returns = returning_blocks(view, callee);
        // A return that is never reached becomes `OpUnreachable`, which is an exit too.
        let is_exit = |block: Id| {
            let end = &view[view.terminator(block)];
            end.is_exit() || (end.is_return() && !returns.contains(&block))
        };
        let fits = !function.is_opaque()
            && view.can_split_before(call)
            && function.params().iter().all(|&param| can_drop_decorations(view, param))
            && can_funnel(view, callee, &returns)
            && !(view.cfg_of(label).is_in_continue(label) && cfg.structured_order().any(is_exit));
        fits.then(|| Plan {
            call,
            caller: view.block(label).function(),
            callee,
            unstable: view[call].ids().skip(1).map(|argument| !view.is_stable(argument)).collect(),
            returns,
        })
    }

    fn apply(plan: Plan, edit: &mut Edit<'_>) {
        let mut map = bind_arguments(&plan, edit);
        let (before, after) = edit.open_gap(plan.call);
        let blocks = edit.function(plan.callee).blocks().to_vec();
        edit.copy_blocks(&blocks, before, &mut map);
        let entry = map.get(blocks[0]);
        hoist_variables(edit, entry, plan.caller);
        for original in blocks.into_iter().filter(|block| !plan.returns.contains(block)) {
            let end = edit.terminator(map.get(original));
            if edit[end].is_return() {
                edit.replace(end, Inst::bare(Op::Unreachable));
            }
        }
        edit.retarget(before, after, entry);
        let returns = plan.returns.iter().map(|&block| map.get(block)).collect();
        // The call's id lives on as a copy of the result, so that its uses and its name stay good.
        match funnel(edit, before, returns, after).zip(edit[plan.call].ty) {
            Some((value, ty)) => edit.replace(plan.call, Inst::typed(Op::CopyObject, ty, [value])),
            None => edit.remove(plan.call),
        }
    }
}

fn bind_arguments(plan: &Plan, edit: &mut Edit<'_>) -> IdMap {
    let mut map = IdMap::default();
    let arguments: Vec<Id> = edit[plan.call].ids().skip(1).collect();
    for (index, param) in edit.function(plan.callee).params().to_vec().into_iter().enumerate() {
        let def = edit.def_ref(param);
        edit.make_for(def);
        let copied_type = edit.type_of(param).filter(|_| plan.unstable[index]);
        let argument = arguments[index];
        map.insert(
            param,
            copied_type
                .map_or(argument, |ty| edit.value(plan.call, Op::CopyObject, ty, [argument])),
        );
    }
    edit.make_for(None);
    map
}

/// Moves the variables to the caller's entry. An initializer becomes a store, to act on every call,
/// unless nothing may write the variable.
fn hoist_variables(edit: &mut Edit<'_>, block: Id, caller: Id) {
    let mut variables = edit.block(block).insts().to_vec();
    variables.retain(|&inst| edit[inst].op == Op::Variable);
    for variable in variables {
        if let Some((pointer, initializer)) = edit[variable].result.zip(edit[variable].id(1))
            && !edit.has_decoration(pointer, spirv::Decoration::NonWritable)
        {
            edit.make_for(Some(variable));
            edit.statement(variable, Op::Store, [pointer, initializer]);
            // Irrelevant memory must never be undefined, wherever a later step loads from it.
            if !edit.facts.holds(Fact::IrrelevantPointee, pointer) {
                edit.modify(variable, |inst| inst.operands.truncate(1));
            }
        }
        let start = edit.variables_start(caller);
        edit.move_inst(variable, start);
    }
    edit.make_for(None);
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::{Module, Version};
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "inline_function";

    #[test]
    fn inlines_early_returns_into_a_loop_header_and_a_continue_construct() {
        let source = "
            int limit(int x) { if (x > 2) return 3; switch (x) { case 1: return 4; } return 2; }
            void bump(inout int i) { int step[1] = int[](1); i += step[0]; step[0] = 9; }
            void main() { for (int i = 0; i < limit(me); bump(i)) result[me] += data[i]; }";
        let mut case = Case::optimized(source, &["--merge-blocks", "--ssa-rewrite"]);
        for _ in 0..2 {
            case.apply(KIND, json!({ "call": case.nth(Op::FunctionCall, 0) }));
        }
        assert_eq!(case.count(Op::FunctionCall), 0);
        case.refuse(KIND, json!({ "call": case.nth(Op::Store, 0) }));
    }

    #[test]
    fn keeps_a_return_that_is_never_reached_out_of_a_continue_construct() {
        let mut case =
            Case::compute("void main() { for (int i = 0; i < me; i -= -1) result[me]++; }");
        let code = [
            "v1 i32 = function",
            "switch i32:0",
            "case 0",
            "return i32:0",
            "default",
            "return i32:0",
            "end",
            "end",
        ];
        case.apply("add_function", json!({ "safe_with_trips": 1, "code": code }));
        case.apply(
            "function_call",
            json!({ "at": case.nth(Op::ISub, 0), "function": "1.Function@1" }),
        );
        case.refuse(KIND, json!({ "call": "2.FunctionCall" }));
    }

    #[test]
    fn keeps_a_discard_out_of_a_continue_construct() {
        let source = "#version 450
            int next(int i) { if (gl_FragCoord.x < 0.0) discard; return i + 1; }
            void main() { for (int i = next(0); i < 3; i = next(i)) {} }";
        let mut case = Case::glsl(source, Stage::Fragment, Version(1, 0));
        case.refuse(KIND, json!({ "call": case.nth(Op::FunctionCall, 1) }));
        case.apply(KIND, json!({ "call": case.nth(Op::FunctionCall, 0) }));
    }

    #[test]
    fn a_step_on_a_copy_outlives_an_earlier_step_in_the_callee() {
        let mut case =
            Case::compute("void put(int x) { result[me] = x * 5; } void main() { put(data[me]); }");
        let (product, last) = (case.nth(Op::IMul, 0), case.nth(Op::Store, 1));
        case.apply("replace_constant_with_uniform", json!({ "inst": product, "operand": 1 }));
        case.apply(KIND, json!({ "call": case.nth(Op::FunctionCall, 0) }));
        let copy_of_last = format!("2/{last}");
        case.apply(
            "set_memory_operands_mask",
            json!({ "inst": copy_of_last, "volatile": true, "nontemporal": false }),
        );

        let without_the_load =
            case.shader.replay(&case.log.subsequence(|index| index != 0)).unwrap();
        case.verify(&without_the_load);
        assert_eq!(without_the_load.log().steps().len(), 2);
        let module = Module::from_words(without_the_load.words()).unwrap();
        let stores = module
            .body(case.id("main"))
            .map(|inst| &module[inst])
            .filter(|inst| inst.op == Op::Store);
        let stored: Vec<_> = stores
            .map(|store| (module.op_of(store.id(1).unwrap()).unwrap(), store.literal(2)))
            .collect();
        assert_eq!(stored, [(Op::Load, None), (Op::IMul, Some(1))]);
    }
}
