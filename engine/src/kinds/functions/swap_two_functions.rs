use crate::kinds::prelude::*;

/// Swaps two functions in the module's layout.
#[derive(Debug, Serialize, Deserialize)]
struct SwapTwoFunctions {
    first: Name,
    second: Name,
}

register!(SwapTwoFunctions);

impl Transformation for SwapTwoFunctions {
    const NAME: &str = "swap_two_functions";
    const SUMMARY: &str = "Swaps the places of two functions in the module.";
    const WEIGHT: u32 = 1;
    type Plan = (Id, Id);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let first = pick.function_where(|_| true)?;
        let second = pick.function_where(|id| id != first)?;
        Some(Self { first: view.name_of(first)?, second: view.name_of(second)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let (first, second) = (view.find_function(&self.first)?, view.find_function(&self.second)?);
        // An extended instruction may not name a function that comes later, or stand after one
        // and use what another has after it.
        let is_named_elsewhere = |&id: &Id| {
            view.uses(id).iter().any(|&user| {
                view[user].op == Op::ExtInst
                    && (view.block_of(user).is_none() || view.function_of(user) != Some(id))
            })
        };
        let mut extended = view.candidates_with_op(Op::ExtInst).iter();
        let fits = first != second
            && !view.functions().iter().any(is_named_elsewhere)
            && !extended.any(|&inst| matches!(view.place(inst), spvfuzz_ir::Place::Function(_)));
        fits.then_some((first, second))
    }

    fn apply((first, second): Self::Plan, edit: &mut Edit<'_>) {
        edit.swap_functions(first, second);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::Case;

    #[test]
    fn swaps_two_different_functions() {
        let mut case = Case::compute("int f() { return me; } void main() { result[me] = f(); }");
        let (f, main) = (case.named("f"), case.named("main"));
        case.refuse("swap_two_functions", json!({ "first": f, "second": f }));
        case.refuse("swap_two_functions", json!({ "first": f, "second": case.named("Result") }));
        case.apply("swap_two_functions", json!({ "first": f, "second": main }));
        assert_eq!(case.view.functions(), [case.id("f"), case.id("main")]);
    }
}
