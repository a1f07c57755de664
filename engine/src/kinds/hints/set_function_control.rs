use spirv::FunctionControl;

use crate::kinds::prelude::*;

/// Sets a function's inlining hint. `Pure` and `Const` are promises, so they may be dropped but
/// never added.
#[derive(Debug, Serialize, Deserialize)]
struct SetFunctionControl {
    function: Name,
    inlining: Option<Inlining>,
    drop_pure: bool,
    drop_const: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Inlining {
    Inline,
    DontInline,
}

register!(SetFunctionControl);

impl Transformation for SetFunctionControl {
    const NAME: &str = "set_function_control";
    const SUMMARY: &str =
        "Sets or clears a function's inlining hint, and may drop `Pure` and `Const`.";
    const WEIGHT: u32 = 2;
    type Plan = (InstRef, FunctionControl);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self {
            function: view.name_of(pick.function_where(|_| true)?)?,
            inlining: pick.one_of(&[None, Some(Inlining::Inline), Some(Inlining::DontInline)])?,
            drop_pure: pick.coin(),
            drop_const: pick.coin(),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let inst = view.def_ref(view.find_function(&self.function)?)?;
        let old = FunctionControl::from_bits_retain(view[inst].literal(0)?);
        let mut new = old;
        new.set(FunctionControl::INLINE, matches!(self.inlining, Some(Inlining::Inline)));
        new.set(FunctionControl::DONT_INLINE, matches!(self.inlining, Some(Inlining::DontInline)));
        new.set(FunctionControl::PURE, old.contains(FunctionControl::PURE) && !self.drop_pure);
        new.set(FunctionControl::CONST, old.contains(FunctionControl::CONST) && !self.drop_const);
        (new != old).then_some((inst, new))
    }

    fn apply((inst, control): Self::Plan, edit: &mut Edit<'_>) {
        edit.set_operand(Use { inst, operand: 0 }, Operand::Literal(control.bits()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const PURE_HELPER: &str = r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpName %helper "helper"  OpName %entry "entry"
        %void = OpTypeVoid  %fn = OpTypeFunction %void
        %main = OpFunction %void None %fn  %entry = OpLabel  OpReturn  OpFunctionEnd
        %helper = OpFunction %void Inline|Pure %fn  %body = OpLabel  OpReturn  OpFunctionEnd"#;

    fn control(module: &spvfuzz_ir::Module, function: Id) -> FunctionControl {
        FunctionControl::from_bits_retain(module.def(function).unwrap().literal(0).unwrap())
    }

    #[test]
    fn keeps_or_drops_promises_and_never_adds_them() {
        let mut case = Case::assembly(PURE_HELPER);
        let step = |function: Name, inlining: Option<&str>, drop_pure| json!({ "function": function, "inlining": inlining, "drop_pure": drop_pure, "drop_const": false });
        case.refuse("set_function_control", step(case.named("entry"), None, true));
        case.apply("set_function_control", step(case.named("helper"), Some("DontInline"), false));
        assert_eq!(
            control(&case.view, case.id("helper")),
            FunctionControl::DONT_INLINE | FunctionControl::PURE
        );
        case.apply("set_function_control", step(case.named("helper"), None, true));
        assert_eq!(control(&case.view, case.id("helper")), FunctionControl::NONE);
        case.refuse("set_function_control", step(case.named("helper"), None, false));
    }

    #[test]
    fn a_promise_goes_when_another_step_adds_an_effect() {
        let mut case = Case::assembly(PURE_HELPER);
        case.apply(
            "add_dead_block",
            json!({ "at": case.nth(Op::Return, 1), "condition": true, "opaque": true }),
        );
        assert_eq!(
            control(&case.view.clone().into_module(), case.id("helper")),
            FunctionControl::INLINE
        );
    }
}
