use spirv::StorageClass;
use spvfuzz_ir::Constant;

use super::parameters::{MAX_PARAMETERS, edit_arguments};
use crate::kinds::prelude::*;

/// Appends a parameter that nothing depends on. Each call passes `value`, or with `pointer` a new
/// variable that starts as that.
#[derive(Debug, Serialize, Deserialize)]
struct AddParameter {
    function: Name,
    value: Constant,
    pointer: bool,
}

register!(AddParameter);

impl Transformation for AddParameter {
    const NAME: &str = "add_parameter";
    const SUMMARY: &str = "Gives a function a parameter that nothing depends on.";
    const WEIGHT: u32 = 3;
    const ENABLES: &[&str] = &["replace_irrelevant_id", "store", "replace_params_with_struct"];
    type Plan = (Id, Constant, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let function = pick.function_where(|id| view.has_private_signature(id))?;
        let (like, _) = pick.used_value(|_| true)?;
        let value = pick.constant(view.type_of(like)?)?;
        Some(Self { function: view.name_of(function)?, value, pointer: pick.chance(35) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let function = view.find_function(&self.function)?;
        let fits = view.has_private_signature(function)
            && view.function(function).params().len() < MAX_PARAMETERS
            && view.can_declare(&self.value.ty);
        fits.then(|| (function, self.value.clone(), self.pointer))
    }

    fn apply((function, value, pointer): Self::Plan, edit: &mut Edit<'_>) {
        let (ty, value) = (edit.type_id(&value.ty), edit.constant(&value));
        let (param_type, fact) = match pointer {
            true => (edit.pointer_type(StorageClass::Function, ty), Fact::IrrelevantPointee),
            false => (ty, Fact::IrrelevantValue),
        };
        let param = edit.add_parameter(function, param_type);
        edit.facts.add(fact, param);
        edit_arguments(edit, function, |edit, call, arguments| {
            let argument = match edit.function_of(call).filter(|_| pointer) {
                Some(caller) => edit.add_local_variable(caller, ty, Some(value)),
                None => edit.value(call, Op::CopyObject, ty, [value]),
            };
            edit.facts.add(fact, argument);
            arguments.push(argument);
        });
    }

    fn simpler(&self) -> Vec<Self> {
        let function = self.function.clone();
        Vec::from_iter(self.pointer.then(|| Self {
            function,
            value: self.value.clone(),
            pointer: false,
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::Case;

    #[test]
    fn every_call_passes_something_irrelevant() {
        let mut case = Case::compute(
            "int f(int a) { return a * 3; } void main() { result[me] = f(me) + f(data[me]); }",
        );
        let (f, main) = (case.named("f"), case.named("main"));
        let step = |function, ty, pointer| json!({ "function": function, "value": { "type": ty, "bits": [2] }, "pointer": pointer });
        case.refuse("add_parameter", step(&main, "i32", false));
        case.refuse("add_parameter", step(&f, "i64", false));
        case.apply("add_parameter", step(&f, "vec2<u32>", false));
        case.apply("add_parameter", step(&f, "array3<i32>", true));
        for call in case.view.calls_to(case.id("f")) {
            let arguments: Vec<_> = case.view[call].ids().skip(2).collect();
            assert!(case.view.is_irrelevant(arguments[0]));
            assert!(case.view.points_to_irrelevant(arguments[1]));
        }
    }
}
