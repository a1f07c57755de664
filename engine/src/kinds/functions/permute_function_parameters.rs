use crate::kinds::prelude::*;

/// Reorders a function's parameters, and the arguments of every call. The parameter at
/// `permutation[i]` moves to place `i`.
#[derive(Debug, Serialize, Deserialize)]
struct PermuteFunctionParameters {
    function: Name,
    permutation: Vec<u32>,
}

register!(PermuteFunctionParameters);

impl Transformation for PermuteFunctionParameters {
    const NAME: &str = "permute_function_parameters";
    const SUMMARY: &str = "Reorders a function's parameters and the arguments of its calls.";
    const WEIGHT: u32 = 3;
    type Plan = (Id, Vec<u32>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let function = pick.function_where(|id| view.function(id).params().len() > 1)?;
        Some(Self {
            function: view.name_of(function)?,
            permutation: pick.permutation(view.function(function).params().len()),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let function =
            view.find_function(&self.function).filter(|&id| view.has_private_signature(id))?;
        let mut sorted = self.permutation.clone();
        sorted.sort_unstable();
        let is_permutation =
            sorted.into_iter().eq(0..view.function(function).params().len() as u32);
        is_permutation.then(|| (function, self.permutation.clone()))
    }

    fn apply((function, permutation): Self::Plan, edit: &mut Edit<'_>) {
        let params = edit.function(function).params();
        let params = permutation.iter().map(|&from| params[from as usize]).collect();
        edit.set_parameters(function, params);
        for call in edit.calls_to(function).collect::<Vec<InstRef>>() {
            edit.modify(call, |inst| {
                let arguments = inst.operands[1..].to_vec();
                inst.operands.truncate(1);
                inst.operands.extend(permutation.iter().map(|&from| arguments[from as usize]));
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Section;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "permute_function_parameters";
    const SOURCE: &str = "
        int f(int a, uint b) { return a - int(b); }
        int same(int a, uint b) { return a * int(b); }
        int mirrored(uint b, int a) { return a + int(b); }
        void main() { result[me] = f(data[me], 2u) + f(1, 7u) + same(me, 3u) + mirrored(4u, me); }";

    #[test]
    fn reuses_a_type_that_exists_and_drops_one_left_unused() {
        let mut case = Case::compute(SOURCE);
        let signature = |case: &Case, name| case.view.def(case.id(name)).unwrap().id(1);
        let types = |case: &Case| {
            case.view
                .section_insts(Section::Globals)
                .filter(|inst| inst.op == Op::TypeFunction)
                .count()
        };
        let old = signature(&case, "f");
        case.apply(KIND, json!({ "function": case.named("f"), "permutation": [1, 0] }));
        assert_eq!(
            (signature(&case, "f"), signature(&case, "same")),
            (signature(&case, "mirrored"), old)
        );
        assert_eq!(types(&case), 3);
        case.apply(KIND, json!({ "function": case.named("same"), "permutation": [1, 0] }));
        assert_eq!(types(&case), 2);
        case.apply(KIND, json!({ "function": case.named("f"), "permutation": [1, 0] }));
    }

    #[test]
    fn refuses_entry_points_other_ids_and_other_lists() {
        let case = Case::compute(SOURCE);
        case.refuse(KIND, json!({ "function": case.named("main"), "permutation": [] }));
        case.refuse(KIND, json!({ "function": case.named("a"), "permutation": [1, 0] }));
        for permutation in [&[0][..], &[0, 0], &[0, 2], &[2, 1, 0]] {
            case.refuse(KIND, json!({ "function": case.named("f"), "permutation": permutation }));
        }
    }
}
