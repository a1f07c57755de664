use crate::flow::{Cases, CasesName};
use crate::kinds::prelude::*;

/// Makes code two cases of a switch that always enters the first, and falls through to the second.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddFallThrough {
    #[serde(flatten)]
    cases: CasesName,
    opaque: bool,
}

register!(AddFallThrough);

impl Transformation for AddFallThrough {
    const NAME: &str = "add_fall_through";
    const SUMMARY: &str =
        "Puts a region in two cases of a switch, the first of which falls through.";
    const WEIGHT: u32 = 6;
    const ENABLES: &[&str] = &["add_dead_break"];
    type Plan = (Cases, bool);

    fn propose(_: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { cases: CasesName::pick(pick)?, opaque: pick.chance(90) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        Some((self.cases.find(view)?, self.opaque))
    }

    fn apply((cases, opaque): Self::Plan, edit: &mut Edit<'_>) {
        cases.add_switch(edit, |edit, region| {
            let (at, ty) = (edit.terminator(region.before), edit.type_id(&Type::U32));
            (region.before, edit.splat(at, ty, 0, opaque), IdMap::default())
        });
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self { opaque: false, ..self.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = AddFallThrough::NAME;

    #[test]
    fn values_of_the_first_case_reach_the_second() {
        let mut case = Case::optimized(
            "void main() { int x = me * 3; result[me + 4] += x; x ^= 9; result[me] = x - 1; }",
            &["--ssa-rewrite", "--eliminate-dead-code-aggressive"],
        );
        let [from, middle, until] = [Op::IMul, Op::BitwiseXor, Op::ISub].map(|op| case.nth(op, 0));
        case.refuse(KIND, json!({ "from": from, "middle": until, "until": middle, "default": "first", "opaque": true }));
        case.apply(KIND, json!({ "from": from, "middle": middle, "until": until, "default": "neither", "opaque": true }));
        assert_eq!(case.view[case.all(Op::Switch)[0]].targets().count(), 3);
        samples::tangle().fuzz_briefly(&[KIND, "add_dead_break"]);
    }
}
