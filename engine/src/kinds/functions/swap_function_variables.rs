use crate::kinds::prelude::*;

/// Swaps the declarations of two variables of one function.
#[derive(Debug, Serialize, Deserialize)]
struct SwapFunctionVariables {
    first: Name,
    second: Name,
}

register!(SwapFunctionVariables);

impl Transformation for SwapFunctionVariables {
    const NAME: &str = "swap_function_variables";
    const SUMMARY: &str = "Swaps the declarations of two local variables.";
    const WEIGHT: u32 = 2;
    /// The earlier and the later, each with the instruction that follows it.
    type Plan = [(InstRef, InstRef); 2];

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let first = pick.inst_of(&[Op::Variable], |_| true)?;
        let second = pick.inst_of(&[Op::Variable], |other| {
            other != first && view.block_of(other) == view.block_of(first)
        })?;
        Some(Self { first: view.name(first)?, second: view.name(second)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let find = |name| view.find_inst(name).filter(|&inst| view[inst].op == Op::Variable);
        let mut pair = [find(&self.first)?, find(&self.second)?];
        pair.sort_by_key(|&inst| view.position(inst));
        let [(block, from), (other_block, to)] = [view.position(pair[0])?, view.position(pair[1])?];
        // Debug instructions may stand among the variables, and use them.
        let users = view.uses(view[pair[0]].result?);
        let fits = block == other_block
            && from != to
            && !view.block(block).insts()[from..to].iter().any(|inst| users.contains(inst));
        fits.then_some([(pair[0], view.next(pair[0])?), (pair[1], view.next(pair[1])?)])
    }

    fn apply([(earlier, after_earlier), (later, after_later)]: Self::Plan, edit: &mut Edit<'_>) {
        edit.move_inst(earlier, after_later);
        if after_earlier != later {
            edit.move_inst(later, after_earlier);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "swap_function_variables";

    #[test]
    fn swaps_variables_of_one_function() {
        let mut case = Case::compute(
            "int f() { int d = me; return d; }
             void main() { int a = 1, b = 2, c = f(); result[me] = a + b * c; }",
        );
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| case.named(name));
        case.refuse(KIND, json!({ "first": a, "second": a }));
        case.refuse(KIND, json!({ "first": a, "second": d }));
        case.apply(KIND, json!({ "first": c, "second": a }));
        case.apply(KIND, json!({ "first": c, "second": b }));
        assert_eq!([0, 1, 2].map(|index| case.nth(Op::Variable, index)), [b, c, a]);
    }
}
