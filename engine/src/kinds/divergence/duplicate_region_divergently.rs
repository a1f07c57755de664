use super::parting::Parting;
use crate::flow::{Span, SpanName};
use crate::invocation::Numbering;
use crate::kinds::prelude::*;

/// Some invocations run the code, and the others a copy of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct DuplicateRegionDivergently {
    #[serde(flatten)]
    span: SpanName,
    parting: Parting,
}

register!(DuplicateRegionDivergently);

impl Transformation for DuplicateRegionDivergently {
    const NAME: &str = "duplicate_region_divergently";
    const SUMMARY: &str = "Copies a region, and sends some invocations through each of the two.";
    const WEIGHT: u32 = 12;
    const ENABLES: &[&str] = &[
        "add_synonym",
        "propagate_instruction_up",
        "flatten_conditional_branch",
        "replace_branch_with_switch",
    ];
    type Plan = (Span, Numbering, Parting);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let span = pick.span(|span| span.extent.can_copy(view) && span.extent.may_diverge(view))?;
        Some(Self { span: span.name(view)?, parting: Parting::pick(pick) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let span = Span::find(view, &self.span)?;
        let numbering = view.numbering(span.from)?;
        (span.extent.can_copy(view) && span.extent.may_diverge(view)).then_some((
            span,
            numbering,
            self.parting,
        ))
    }

    fn apply((span, numbering, parting): Self::Plan, edit: &mut Edit<'_>) {
        let region = edit.carve(&span);
        let at = edit.terminator(region.before);
        let condition = parting.condition(edit, at, numbering);
        edit.choose_between_copies(&region, condition);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = DuplicateRegionDivergently::NAME;

    #[test]
    fn parts_invocations_only_where_they_meet_again_before_convergent_code() {
        let mut case = samples::convergent();
        let step = |from, until| json!({ "from": from, "until": until, "parting": { "bit": 0 } });
        let (product, difference) = (case.all(Op::IMul)[0], case.all(Op::ISub)[0]);
        let alone =
            |inst| step(case.view.name(inst), case.view.name(case.view.next(inst).unwrap()));
        case.refuse(KIND, alone(case.all(Op::ControlBarrier)[0]));
        case.refuse(KIND, alone(difference));
        let fields = alone(product);
        case.apply(KIND, fields);
        let is_uniform = |inst| case.view.is_uniform_block(case.view.block_of(inst).unwrap());
        assert!(!is_uniform(product) && is_uniform(case.all(Op::ControlBarrier)[0]));
        samples::tangle().fuzz_briefly(&[KIND]);
    }

    #[test]
    fn works_in_vertex_and_fragment_shaders_and_leaves_derivatives_uniform() {
        let vertex =
            "#version 450\nlayout(location = 0) in vec4 p; void main() { gl_Position = p * 2.0; }";
        Case::glsl(vertex, Stage::Vertex, Version(1, 0)).fuzz_briefly(&[KIND]);
        let fragment = "#version 450\nlayout(location = 0) out float c; void main() { c = dFdx(gl_FragCoord.x * 2.0); }";
        let case = Case::glsl(fragment, Stage::Fragment, Version(1, 4));
        case.refuse(KIND, json!({ "from": case.nth(Op::FMul, 0), "until": case.nth(Op::Store, 0), "parting": { "below": 3 } }));
        case.fuzz_briefly(&[KIND]);
    }
}
