use super::parameters::{Replaceable, edit_arguments};
use crate::kinds::prelude::*;

/// Passes some of a function's arguments as the members of one struct, which comes last.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceParamsWithStruct {
    parameters: Vec<Name>,
}

register!(ReplaceParamsWithStruct);

impl Transformation for ReplaceParamsWithStruct {
    const NAME: &str = "replace_params_with_struct";
    const SUMMARY: &str = "Passes several arguments as one struct.";
    const WEIGHT: u32 = 3;
    const ENABLES: &[&str] = &["permute_function_parameters", "replace_parameter_with_global"];
    type Plan = (Vec<Replaceable>, Type);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let params = Replaceable::sample(view, pick).into_iter().take(pick.range(1..7) as usize);
        Some(Self {
            parameters: params.map(|param| view.name_of(param.id)).collect::<Option<_>>()?,
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let mut params: Vec<Replaceable> = Vec::new();
        for name in &self.parameters {
            let param = Replaceable::find(view, name)?;
            if params.iter().any(|other| other.function != param.function || other.id == param.id) {
                return None;
            }
            params.push(param);
        }
        let members = params.iter().map(|param| view.describe_type(param.ty));
        let ty = Type::Struct(members.collect::<Option<_>>()?);
        view.can_declare(&ty).then_some((params, ty))
    }

    fn apply((params, ty): Self::Plan, edit: &mut Edit<'_>) {
        let (function, ty) = (params[0].function, edit.type_id(&ty));
        edit_arguments(edit, function, |edit, call, arguments| {
            let members = params.iter().map(|param| arguments[param.index]);
            let packed = edit.value(call, Op::CompositeConstruct, ty, members);
            let mut indices = 0..;
            arguments
                .retain(|_| indices.next().is_some_and(|i| params.iter().all(|p| p.index != i)));
            arguments.push(packed);
        });
        let packed = edit.add_parameter(function, ty);
        for (param, member) in params.into_iter().zip(0..) {
            let extract = Inst::typed(Op::CompositeExtract, param.ty, [packed]);
            param.redefine(edit, extract.with_literals([member]));
        }
    }

    fn simpler(&self) -> Vec<Self> {
        let without = |index| {
            let mut parameters = self.parameters.clone();
            parameters.remove(index);
            Self { parameters }
        };
        (0..self.parameters.len()).filter(|_| self.parameters.len() > 1).map(without).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "replace_params_with_struct";

    #[test]
    fn packs_distinct_values_of_one_function() {
        let mut case = Case::compute(
            "int f(const int a, int b, const uvec2 c) { return a - b * int(c.y); }
             int g(const int d) { return f(d, 2, uvec2(d, 5)); }
             void main() { result[me] = f(me, g(me), uvec2(7, 3)); }",
        );
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| case.nth(Op::FunctionParameter, index));
        for parameters in [vec![], vec![&a, &a], vec![&a, &b], vec![&a, &d]] {
            case.refuse(KIND, json!({ "parameters": parameters }));
        }
        case.apply(KIND, json!({ "parameters": [c, a] }));
        assert_eq!(case.view.function(case.id("f")).params().len(), 2);
    }
}
