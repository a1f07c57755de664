use spirv::StorageClass;

use super::parameters::{Replaceable, edit_arguments};
use crate::kinds::prelude::*;

/// Passes an argument in a new `Private` variable, stored before each call and loaded on entry.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceParameterWithGlobal {
    parameter: Name,
}

register!(ReplaceParameterWithGlobal);

impl Transformation for ReplaceParameterWithGlobal {
    const NAME: &str = "replace_parameter_with_global";
    const SUMMARY: &str = "Passes an argument through a private variable.";
    const WEIGHT: u32 = 3;
    type Plan = Replaceable;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let param = Replaceable::sample(view, pick).pop()?;
        Some(Self { parameter: view.name_of(param.id)? })
    }

    fn check(&self, view: &View) -> Option<Replaceable> {
        Replaceable::find(view, &self.parameter)
    }

    fn apply(param: Replaceable, edit: &mut Edit<'_>) {
        let zero = edit.placeholder(param.ty);
        let global = edit.add_global_variable(StorageClass::Private, param.ty, Some(zero));
        if edit.facts.holds(Fact::IrrelevantValue, param.id) {
            edit.facts.add(Fact::IrrelevantPointee, global);
        }
        edit_arguments(edit, param.function, |edit, call, arguments| {
            edit.statement(call, Op::Store, [global, arguments.remove(param.index)]);
        });
        param.redefine(edit, Inst::typed(Op::Load, param.ty, [global]));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "replace_parameter_with_global";

    #[test]
    fn takes_values_and_not_pointers() {
        let mut case = Case::compute(
            "int f(inout int a, const int b) { a += b; return a * b; }
             void main() { int x = me; result[me] = f(x, f(x, data[me])) + x; }",
        );
        case.refuse(KIND, json!({ "parameter": case.nth(Op::FunctionParameter, 0) }));
        case.refuse(KIND, json!({ "parameter": case.nth(Op::IMul, 0) }));
        let step = json!({ "parameter": case.nth(Op::FunctionParameter, 1) });
        case.apply(KIND, step.clone());
        assert_eq!(case.count(Op::FunctionParameter), 1);
        case.refuse(KIND, step);
    }
}
