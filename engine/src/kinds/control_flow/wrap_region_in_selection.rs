use crate::flow::{Span, SpanName};
use crate::kinds::prelude::*;

/// Puts code in the arm of a new selection that is always taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct WrapRegionInSelection {
    #[serde(flatten)]
    span: SpanName,
    /// The value of the condition.
    condition: bool,
    opaque: bool,
}

register!(WrapRegionInSelection);

impl Transformation for WrapRegionInSelection {
    const NAME: &str = "wrap_region_in_selection";
    const SUMMARY: &str = "Puts a region behind a condition that always lets it run.";
    const ENABLES: &[&str] =
        &["set_selection_control", "flatten_conditional_branch", "replace_branch_with_switch"];
    type Plan = (Span, bool, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let span = pick.span(|span| span.extent.has_plain_outputs(view))?.name(view)?;
        Some(Self { span, condition: pick.coin(), opaque: pick.chance(90) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let span =
            Span::find(view, &self.span).filter(|span| span.extent.has_plain_outputs(view))?;
        Some((span, self.condition, self.opaque))
    }

    fn apply((span, value, opaque): Self::Plan, edit: &mut Edit<'_>) {
        let region = edit.carve(&span);
        let condition = edit.truth(edit.terminator(region.before), value, opaque);
        let targets =
            if value { [region.first, region.after] } else { [region.after, region.first] };
        edit.make_selection(region.before, condition, targets, region.after);
        edit.repair_alone(region.before, &region.blocks);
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

    const KIND: &str = WrapRegionInSelection::NAME;

    #[test]
    fn wraps_whole_constructs_whose_outputs_a_phi_can_carry() {
        let source = "void main() { int s = me * 2; for (int i = 0; i < 3; i++) s ^= data[i]; result[me] = s - 1; }";
        let mut case = Case::optimized(source, &["--ssa-rewrite"]);
        let step = |from, until| json!({ "from": from, "until": until, "condition": false, "opaque": true });
        let (start, store) =
            (case.nth(Op::IMul, 0), case.nth(Op::Store, case.count(Op::Store) - 1));
        case.refuse(KIND, step(start.clone(), case.nth(Op::BitwiseXor, 0)));
        case.refuse(KIND, step(case.nth(Op::ISub, 0), start.clone()));
        // The store's pointer would have to go through a phi.
        case.refuse(KIND, step(start.clone(), store));
        case.apply(KIND, step(start, case.nth(Op::ISub, 0)));
        assert_eq!(case.count(Op::SelectionMerge), 1);
        samples::tangle().fuzz_briefly(&[KIND]);
    }
}
