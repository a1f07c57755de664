use std::sync::Arc;

use spirv::ExecutionModel;

use super::code::{Line, parse, print};
use super::cut::smaller_forms;
use super::emit::{Mode, emit};
use super::verify::is_well_formed;
use crate::kinds::prelude::*;

const MAX_TRIPS: u32 = 16;
/// Functions that are never called test little, so no more are proposed once steps have left this many.
const MAX_IDLE: usize = 6;

/// Adds a function from another shader, with those that it calls. The log carries the code (see
/// [`super::code`]), so replay needs no donor.
#[derive(Debug, Serialize, Deserialize)]
struct AddFunction {
    /// If set, the last function is made safe to call, and its loops share this many trips. If
    /// not, only dead code may call it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    safe_with_trips: Option<u32>,
    code: Arc<[String]>,
}

register!(AddFunction);

impl Transformation for AddFunction {
    const NAME: &str = "add_function";
    const SUMMARY: &str = "Adds a function from another shader, as dead code or made safe to call.";
    const WEIGHT: u32 = 2;
    const ENABLES: &[&str] = &["function_call", "function_call"];
    type Plan = (Vec<Line>, Mode);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let is_idle = |&&id: &&Id| {
            view.call_graph().entries_reaching(id).is_empty()
                && view.def_ref(id).is_some_and(|def| !view.is_from_input(def))
        };
        (view.functions().iter().filter(is_idle).count() < MAX_IDLE).then_some(())?;
        let donor = pick.one_of(pick.donors)?;
        let code = pick.one_of(donor.offers().to(view, donor.module()))?;
        let has_dead_code = !view.facts.all(Fact::DeadBlock).is_empty();
        let is_safe = !has_dead_code || pick.chance(60);
        Some(Self { safe_with_trips: is_safe.then(|| pick.range(2..7)), code })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let lines = parse(&self.code).filter(|lines| is_well_formed(lines, view))?;
        let mode = match self.safe_with_trips {
            Some(trips) => (1..=MAX_TRIPS).contains(&trips).then_some(Mode::Safe { trips })?,
            None => Mode::Dead {
                may_kill: view
                    .entry_points()
                    .all(|entry| entry.model == Some(ExecutionModel::Fragment)),
            },
        };
        Some((lines, mode))
    }

    fn apply((lines, mode): Self::Plan, edit: &mut Edit<'_>) {
        emit(edit, &lines, mode);
    }

    fn simpler(&self) -> Vec<Self> {
        let forms = parse(&self.code).map(|lines| smaller_forms(&lines)).unwrap_or_default();
        let cut = forms.into_iter().map(|lines| Self { code: print(&lines), ..*self });
        let fewer_trips = self
            .safe_with_trips
            .filter(|&trips| trips > 1)
            .map(|trips| Self { safe_with_trips: Some(trips / 2), code: self.code.clone() });
        cut.chain(fewer_trips).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Module;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "add_function";
    const RECIPIENT: &str = "void main() { result[me] = data[me] + 1; }";
    /// Unguarded, it never ends, divides by zero and indexes out of range.
    const DONOR: &str = "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
        shared int tile[64];
        int step_of(inout int state, int by) {
            switch (state & 3) { case 0: state += by; case 1: state *= 3; break; default: return 7 / by; }
            return int(int64_t(state) % by) << state;
        }
        void main() {
            int state = me, a[3];
            for (;;) {
                do { a[state] = step_of(state, state - state); barrier(); } while (state != 99);
                if (sqrt(float(state)) > 2.0) continue;
                result[state] = atomicAdd(tile[a[1]], 1) + int(1e20 * float(state));
                if (state == -77) break;
            }
        }";

    fn with_donation(safe_with_trips: Option<u32>, flag: &str) -> Case {
        let donor = Case::optimized(DONOR, &[flag]).shader;
        let mut case = Case::compute(RECIPIENT);
        let offers = donor.offers().to(&case.view, donor.module());
        assert_eq!(offers.len(), 2);
        case.apply(KIND, json!({ "safe_with_trips": safe_with_trips, "code": offers[1] }));
        case
    }

    fn call(case: &Case, at: Name) -> serde_json::Value {
        json!({ "at": at, "function": case.view.name_of(case.view.functions()[2]) })
    }

    #[test]
    fn makes_a_function_and_its_callee_safe_without_what_the_recipient_lacks() {
        for flag in ["--merge-blocks", "--ssa-rewrite"] {
            let mut case = with_donation(Some(5), flag);
            assert_eq!([Op::LoopMerge, Op::Switch, Op::SDiv].map(|op| case.count(op)), [2, 1, 1]);
            assert_eq!(
                [Op::ControlBarrier, Op::AtomicIAdd, Op::SConvert].map(|op| case.count(op)),
                [0; 3]
            );
            case.apply("function_call", call(&case, case.nth(Op::Store, 0)));
        }
    }

    #[test]
    fn only_dead_code_calls_a_function_that_is_not_safe() {
        let mut case = with_donation(None, "--ssa-rewrite");
        let at = case.nth(Op::Store, 0);
        case.refuse("function_call", call(&case, at.clone()));
        case.apply("add_dead_block", json!({ "at": at, "condition": true, "opaque": true }));
        case.apply("function_call", call(&case, case.nth(Op::Branch, 0)));
    }

    #[test]
    fn donated_code_keeps_to_the_recipients_stage() {
        let mut case = Case::compute(RECIPIENT);
        case.apply(KIND, json!({ "code": ["v1 i32 = function", "kill", "end"] }));
        assert_eq!((case.count(Op::Kill), case.count(Op::ReturnValue)), (0, 1));
    }

    #[test]
    fn refuses_ill_formed_code() {
        let case = Case::compute(RECIPIENT);
        let bodies = [
            "v3 i32 = IAdd v2 f32:0",
            "v3 i32 = IAdd v2 v3",
            "v2 i32 = Not v2",
            "v3 i64 = SConvert v2",
            "v3 %6 = Not v2",
            "v3 i32 = call v1 v2",
            "v3 i32 = load v2",
            "v3 vec2<i32> = var;store v3 2 v2",
            "v3 struct<i32> = var;store v3 v2 v2",
            "v3 i32 = CompositeExtract vec2<i32>:1 2",
            "if bool:1;v3 i32 = Not v2;end;return v3",
            "if v2;end",
            "if bool:1",
            "end",
            "break",
            "loop;end",
            "loop;continuing;return v2;end",
            "loop;break;break;continuing;end",
            "switch v2;case 1;case 1;end",
            "switch v2;return v2;end",
            "switch v2;default;loop;leave;continuing;end;end",
            "v3 i32 = var;v4 i32 = param",
            "return u32:0",
            "v3 i32 = FunctionCall v1",
            "= =",
        ];
        for body in bodies {
            let code = format!("v1 i32 = function;v2 i32 = param;{body};end");
            case.refuse(KIND, json!({ "code": Vec::from_iter(code.split(';')) }));
        }
        case.refuse(KIND, json!({ "code": [] }));
        case.refuse(KIND, json!({ "safe_with_trips": 0, "code": ["v1 = function", "end"] }));
    }

    #[test]
    fn shrinks_to_the_instruction_that_matters() {
        let case = with_donation(Some(5), "--ssa-rewrite");
        let divides = |variant: &crate::Variant| {
            !Module::from_words(variant.words()).unwrap().candidates_with_op(Op::SDiv).is_empty()
        };
        let small = case.shader.shrink(&case.log, divides).unwrap();
        case.verify(&small);
        let step: serde_json::Value =
            serde_json::from_str(&small.log().steps()[0].to_string()).unwrap();
        assert!(step["code"].as_array().unwrap().len() <= 10, "{step}");
    }
}
