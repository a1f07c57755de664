use super::returns::{can_funnel, funnel, is_single_exit, returning_blocks};
use crate::kinds::prelude::*;

/// Leaves a function with one return. The others break from a loop of one trip around the body,
/// by way of a flag after each loop that they are in.
#[derive(Debug, Serialize, Deserialize)]
struct MergeFunctionReturns {
    function: Name,
}

register!(MergeFunctionReturns);

impl Transformation for MergeFunctionReturns {
    const NAME: &str = "merge_function_returns";
    const SUMMARY: &str = "Turns a function's returns into breaks that lead to a single one.";
    const WEIGHT: u32 = 3;
    type Plan = (Id, Vec<Id>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let early = pick.inst_of(&[Op::Return, Op::ReturnValue], |inst| {
            view.block_of(inst).is_some_and(|block| !is_single_exit(view, &[block]))
        })?;
        Some(Self { function: view.name_of(view.function_of(early)?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let function = view.find_function(&self.function)?;
        let returns = returning_blocks(view, function);
        let fits = !is_single_exit(view, &returns)
            && view.can_split_before(view.block_end(view.function(function).blocks()[0]))
            && can_funnel(view, function, &returns);
        fits.then_some((function, returns))
    }

    fn apply((function, returns): Self::Plan, edit: &mut Edit<'_>) {
        let start = edit.block_end(edit.function(function).blocks()[0]);
        let (before, first) = edit.open_gap(start);
        let last = edit.function(function).blocks().last().copied().unwrap_or(first);
        let exit = edit.add_block_after(last);
        let end = edit.insert(At::EndOf(exit), Inst::bare(Op::Return));
        if let Some(result) = funnel(edit, before, returns, exit) {
            edit.replace(end, Inst::new(Op::ReturnValue, [result]));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "merge_function_returns";
    /// `late` and `last` are defined after a return and used after their loops.
    const NESTED: &str = "
        int find(int x) {
            int last, i = 0;
            do {
                int late, j = 0;
                do {
                    switch (data[i + j] - x) { case 16: return i; case 21: return -j; }
                    late = data[j] * x;
                } while (++j < 3);
                if (late > 30) return late;
                last = late + i;
            } while (++i < 2);
            for (;;) { if (++last % 5 == 0) return last; }
        }
        void main() { for (int k = 0; k < 2; k++) if (k <= me) result[me * 2 + k] = find(me + k) - find(k); }";

    #[test]
    fn merges_returns_from_nested_loops() {
        for flags in [&["--strip-nonsemantic"][..], &["--ssa-rewrite", "--merge-blocks"]] {
            let mut case = Case::optimized(NESTED, flags);
            case.refuse(KIND, json!({ "function": case.named("main") }));
            case.apply(KIND, json!({ "function": case.named("find") }));
            assert_eq!(returning_blocks(&case.view, case.id("find")).len(), 1);
            case.refuse(KIND, json!({ "function": case.named("find") }));
        }
    }

    #[test]
    fn the_inliner_takes_the_same_callees() {
        let mut case = Case::optimized(NESTED, &["--ssa-rewrite", "--merge-blocks"]);
        for _ in 0..2 {
            case.apply("inline_function", json!({ "call": case.nth(Op::FunctionCall, 0) }));
        }
        assert_eq!(case.count(Op::FunctionCall), 0);
    }
}
