use super::parting::Parting;
use crate::flow::{Cases, CasesName};
use crate::invocation::Numbering;
use crate::kinds::prelude::*;

/// Makes code two cases of a switch. Some invocations run a copy of the first beforehand and enter
/// at the second, where the others join them by falling through.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct FallThroughDivergently {
    #[serde(flatten)]
    cases: CasesName,
    parting: Parting,
}

register!(FallThroughDivergently);

impl Transformation for FallThroughDivergently {
    const NAME: &str = "fall_through_divergently";
    const SUMMARY: &str =
        "Puts a region in two cases of a switch, which invocations enter at different cases.";
    const WEIGHT: u32 = 6;
    const ENABLES: &[&str] = &["add_divergent_dead_jump"];
    type Plan = (Cases, Numbering, Parting);

    fn propose(_: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { cases: CasesName::pick(pick)?, parting: Parting::pick(pick) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let cases = self.cases.find(view)?;
        let numbering = view.numbering(cases.spans[0].from)?;
        let fits = cases.spans[0].extent.can_copy(view)
            && cases.spans.iter().all(|span| span.extent.may_diverge(view));
        fits.then_some((cases, numbering, self.parting))
    }

    fn apply((cases, numbering, parting): Self::Plan, edit: &mut Edit<'_>) {
        cases.add_switch(edit, |edit, region| {
            let at = edit.terminator(region.before);
            let is_early = parting.condition(edit, at, numbering);
            let (ty, operands) = (edit.type_id(&Type::U32), [is_early, edit.u32(1), edit.u32(0)]);
            let selector = edit.value(at, Op::Select, ty, operands);
            let header = edit.gather(region.first, &[region.before]);
            let copies = edit.copy_region(&region.blocks, region.before);
            edit.retarget(copies.get(region.last), region.after, header);
            edit.make_selection(
                region.before,
                is_early,
                [copies.get(region.first), header],
                header,
            );
            (header, selector, copies)
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = FallThroughDivergently::NAME;

    #[test]
    fn each_invocation_runs_the_first_case_once() {
        let mut case = Case::optimized(
            "void main() { int x = me * 3; result[me + 4] += x; x ^= 9; result[me] = x - 1; }",
            &["--ssa-rewrite", "--eliminate-dead-code-aggressive"],
        );
        let [from, middle, until] = [Op::IMul, Op::BitwiseXor, Op::ISub].map(|op| case.nth(op, 0));
        case.refuse(KIND, json!({ "from": from, "middle": from, "until": until, "default": "first", "parting": { "bit": 0 } }));
        case.apply(KIND, json!({ "from": from, "middle": middle, "until": until, "default": "second", "parting": { "bit": 0 } }));
        assert_eq!(
            (case.count(Op::IMul), case.count(Op::BitwiseXor), case.count(Op::Switch)),
            (2, 1, 1)
        );
        samples::tangle().fuzz_briefly(&[KIND]);
    }
}
