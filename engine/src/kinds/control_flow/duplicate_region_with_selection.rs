use crate::flow::{Span, SpanName};
use crate::kinds::prelude::*;

/// Runs code if a condition holds, and else a copy of it. The copy of `%45` is `<step>/%45`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct DuplicateRegionWithSelection {
    #[serde(flatten)]
    span: SpanName,
    condition: Condition,
}

register!(DuplicateRegionWithSelection);

impl Transformation for DuplicateRegionWithSelection {
    const NAME: &str = "duplicate_region_with_selection";
    const SUMMARY: &str = "Copies a region, and lets a condition choose which of the two runs.";
    const WEIGHT: u32 = 8;
    const ENABLES: &[&str] =
        &["store", "flatten_conditional_branch", "replace_opphi_id_from_dead_predecessor"];
    type Plan = (Span, Choice);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let span = pick.span(|span| span.extent.can_copy(view))?;
        let earlier =
            pick.chance(40).then(|| pick.one_of(&earlier_conditions(view, span.from))).flatten();
        let condition = match earlier {
            Some(condition) => Condition::Earlier(view.name_of(condition)?),
            None if pick.chance(90) => Condition::Opaque(pick.coin()),
            None => Condition::Constant(pick.coin()),
        };
        Some(Self { span: span.name(view)?, condition })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let span = Span::find(view, &self.span).filter(|span| span.extent.can_copy(view))?;
        let choice = match self.condition {
            Condition::Constant(value) => Choice::Known { value, opaque: false },
            Condition::Opaque(value) => Choice::Known { value, opaque: true },
            Condition::Earlier(ref name) => Choice::Unknown(view.find_id(name).filter(|id| {
                earlier_conditions(view, span.from).contains(id)
                    && (view.is_uniform_value(*id) || span.extent.may_diverge(view))
            })?),
        };
        Some((span, choice))
    }

    fn apply((span, choice): Self::Plan, edit: &mut Edit<'_>) {
        let region = edit.carve(&span);
        match choice {
            Choice::Known { value, opaque } => {
                let condition = edit.truth(edit.terminator(region.before), value, opaque);
                let copy = edit.choose_between_copies(&region, condition);
                edit.facts.add(Fact::DeadBlock, if value { copy } else { region.first });
            }
            Choice::Unknown(condition) => {
                edit.choose_between_copies(&region, condition);
            }
        }
    }

    fn simpler(&self) -> Vec<Self> {
        match self.condition {
            Condition::Opaque(value) => {
                vec![Self { condition: Condition::Constant(value), ..self.clone() }]
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Condition {
    Constant(bool),
    Opaque(bool),
    /// One that a branch on the way here has tested, which invites jump threading.
    Earlier(Name),
}

enum Choice {
    Known { value: bool, opaque: bool },
    Unknown(Id),
}

/// Any other value might be undefined, which a branch must not be.
fn earlier_conditions(view: &View, at: InstRef) -> Vec<Id> {
    let above = std::iter::successors(view.block_of(at), |&label| {
        view.cfg_of(label).immediate_dominator(label)
    });
    let branches = above.skip(1).map(|label| &view[view.terminator(label)]);
    let conditions =
        branches.filter(|end| end.op == Op::BranchConditional).filter_map(|end| end.id(0));
    conditions.filter(|&id| view.is_stable(id)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = DuplicateRegionWithSelection::NAME;

    #[test]
    fn copies_a_loop_with_outputs_under_a_condition_that_was_tested_before() {
        let source = "void main() {
            if (me > 1) result[me + 4] = 1;
            int s = me * 2;
            for (int i = 0; i < 3; i++) s ^= data[i];
            result[me] = s - 1;
        }";
        let mut case = Case::optimized(source, &["--ssa-rewrite"]);
        let (from, until) = (case.nth(Op::IMul, 0), case.nth(Op::ISub, 0));
        let step = |condition| json!({ "from": from, "until": until, "condition": { "earlier": condition } });
        case.refuse(KIND, step(case.nth(Op::SLessThan, 0)));
        case.apply(KIND, step(case.nth(Op::SGreaterThan, 0)));
        assert_eq!(case.count(Op::LoopMerge), 2);
        samples::tangle().fuzz_briefly(&[KIND, "store"]);
    }

    #[test]
    fn a_sampled_image_stays_with_its_use_and_out_of_phis() {
        let source = "#version 450
            layout(binding = 0) uniform texture2D t; layout(binding = 1) uniform sampler s;
            layout(location = 0) out vec4 color;
            void main() { if (gl_FragCoord.x > 3.0) color = textureLod(sampler2D(t, s), vec2(0.5), 0.0); }";
        let case = Case::glsl(source, Stage::Fragment, Version(1, 0));
        let (from, until) =
            (case.nth(Op::SampledImage, 0), case.nth(Op::ImageSampleExplicitLod, 0));
        case.refuse(KIND, json!({ "from": from, "until": until, "condition": { "opaque": true } }));
        case.fuzz_briefly(&[
            KIND,
            "flatten_conditional_branch",
            "propagate_instruction_up",
            "propagate_instruction_down",
        ]);
    }
}
