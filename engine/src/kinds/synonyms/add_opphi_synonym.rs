use crate::kinds::prelude::*;

/// Adds a phi that takes a value, or a synonym of it, from each predecessor.
#[derive(Debug, Serialize, Deserialize)]
struct AddOpphiSynonym {
    block: Name,
    value: Value,
    /// Each predecessor passes the first of these that it has, or else the value itself.
    synonyms: Vec<Name>,
}

register!(AddOpphiSynonym);

struct Plan {
    block: Id,
    value: Source,
    ty: Type,
    /// Each predecessor, with the synonym that it passes.
    incoming: Vec<(Option<Id>, Id)>,
}

impl Transformation for AddOpphiSynonym {
    const NAME: &str = "add_opphi_synonym";
    const SUMMARY: &str = "Adds a phi that takes an equal value from each predecessor.";
    const ENABLES: &[&str] = &["replace_id_with_synonym"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        pick.search(|pick| {
            let wants_synonyms = pick.coin();
            let (value, at) = pick
                .used_value(|id| !wants_synonyms || !view.facts.synonyms(&id.into()).is_empty())?;
            let home = view.block_of(at)?;
            let mut above =
                std::iter::successors(Some(home), |&b| view.cfg_of(home).immediate_dominator(b));
            let least = if pick.chance(85) { 2 } else { 1 };
            let block = above.find(|&label| view.predecessors(label).len() >= least)?;
            let class = view.facts.synonyms(&value.into());
            let drawn =
                (0..4).filter_map(|_| pick.one_of(class)).filter(|datum| datum.path.is_empty());
            let synonyms = drawn.filter_map(|datum| view.name_of(datum.id)).collect();
            let step = Self { block: view.name_of(block)?, value: view.spell(value)?, synonyms };
            step.check(view).map(|_| step)
        })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let block = view.find_block(&self.block)?;
        let predecessors = view.predecessors(block);
        let (value, ty) =
            view.find_stable_source(&self.value, view.terminator(*predecessors.first()?))?;
        let is_equal = |&id: &Id| match &value {
            Source::Id(own) => view.facts.are_synonyms(&id.into(), &(*own).into()),
            Source::Constant(own) => view.facts.synonyms(&id.into()).first().is_some_and(|root| {
                root.path.is_empty() && view.describe_constant(root.id).as_ref() == Some(own)
            }),
        };
        let synonyms: Vec<Id> =
            self.synonyms.iter().filter_map(|name| view.find_id(name)).filter(is_equal).collect();
        // The value has to dominate the phi, or else the two could be from different iterations.
        let input = |from: Id| {
            let end = view.terminator(from);
            view.find_stable_source(&self.value, end)?;
            Some((synonyms.iter().copied().find(|&id| view.is_available(id, end)), from))
        };
        let incoming = predecessors.into_iter().map(input).collect::<Option<_>>()?;
        Some(Plan { block, value, ty, incoming })
    }

    fn apply(Plan { block, value, ty, incoming }: Plan, edit: &mut Edit<'_>) {
        let (value, ty) = (edit.id(&value), edit.type_id(&ty));
        let inputs = incoming.into_iter().map(|(synonym, from)| (synonym.unwrap_or(value), from));
        let phi = edit.add_phi(block, ty, inputs);
        edit.facts.add_synonym(phi, value);
    }

    fn simpler(&self) -> Vec<Self> {
        let bare =
            || Self { block: self.block.clone(), value: self.value.clone(), synonyms: Vec::new() };
        Vec::from_iter((!self.synonyms.is_empty()).then(bare))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "add_opphi_synonym";

    #[test]
    fn each_predecessor_passes_what_it_has() {
        let mut case = Case::optimized(
            "void main() { int x = data[me] * 3; if (x > 20) result[me + 4] = x - 1; result[me] = x; }",
            &["--ssa-rewrite"],
        );
        let (x, inner, block) =
            (case.nth(Op::IMul, 0), case.nth(Op::ISub, 0), case.nth(Op::Label, 2));
        case.apply(
            "add_synonym",
            json!({ "at": inner, "value": x, "form": "xor_zero", "opaque": true }),
        );
        case.refuse(KIND, json!({ "block": block, "value": inner, "synonyms": [] }));
        case.refuse(KIND, json!({ "block": case.nth(Op::Label, 0), "value": x, "synonyms": [] }));
        case.apply(
            KIND,
            json!({ "block": block, "value": x, "synonyms": [inner, "1.BitwiseXor"] }),
        );
        let inputs =
            case.view[case.all(Op::Phi)[0]].incoming().map(|(id, _)| case.view.op_of(id).unwrap());
        assert_eq!(inputs.collect::<Vec<Op>>(), [Op::IMul, Op::BitwiseXor]);
    }

    #[test]
    fn spirv_fuzz_3950_no_phi_of_a_sampled_image() {
        let source = "#version 450
            layout(binding = 0) uniform texture2D t; layout(binding = 1) uniform sampler s;
            layout(location = 0) out vec4 color;
            void main() { color = texture(sampler2D(t, s), vec2(0)); if (color.x > 0.5) color.y = 1; }";
        let case = Case::glsl(source, spvfuzz_job::Stage::Fragment, spvfuzz_ir::Version(1, 0));
        let (block, value) = (case.nth(Op::Label, 1), case.nth(Op::SampledImage, 0));
        case.refuse(KIND, json!({ "block": block, "value": value, "synonyms": [] }));
    }
}
