use crate::kinds::prelude::*;

/// Replaces one use of a value with a synonym, which may be a part of a composite.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceIdWithSynonym {
    #[serde(flatten)]
    usage: UseName,
    synonym: Name,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    path: Vec<u32>,
}

register!(ReplaceIdWithSynonym);

impl Transformation for ReplaceIdWithSynonym {
    const NAME: &str = "replace_id_with_synonym";
    const SUMMARY: &str = "Replaces a use of a value with a value known to equal it.";
    const WEIGHT: u32 = 30;
    type Plan = (Use, InstRef, Datum);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (usage, synonym) =
            use_for_new_synonym(view, pick).or_else(|| pick.search(|pick| any_use(view, pick)))?;
        Some(Self {
            usage: view.name_use(usage)?,
            synonym: view.name_of(synonym.id)?,
            path: synonym.path.to_vec(),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let (usage, _, site) = view.find_use(&self.usage)?;
        let synonym = Datum::part(view.find_id(&self.synonym)?, &self.path);
        can_replace(view, usage, &synonym).then_some((usage, site, synonym))
    }

    fn apply((usage, site, synonym): Self::Plan, edit: &mut Edit<'_>) {
        let value = edit.extract(site, synonym.id, &synonym.path);
        edit.facts.add_synonym(value, synonym);
        edit.set_operand(usage, value);
    }
}

fn can_replace(view: &View, usage: Use, synonym: &Datum) -> bool {
    view[usage.inst].id(usage.operand).is_some_and(|current| {
        current != synonym.id
            && view.facts.are_synonyms(&current.into(), synonym)
            && view.type_of(current) == view.type_of_datum(synonym)
            && view.is_editable(usage.inst)
            && view.accepts_any_value(usage)
            && view.site_of(usage).is_some_and(|site| view.is_available(synonym.id, site))
    })
}

fn use_in(view: &View, inst: InstRef, synonym: &Datum) -> Option<Use> {
    let mut uses = (0..view[inst].operands.len()).map(|operand| Use { inst, operand });
    uses.find(|&usage| can_replace(view, usage, synonym))
}

fn sampled_use(view: &View, pick: &mut Picker<'_>, synonym: &Datum) -> Option<Use> {
    let other = pick.one_of(view.facts.synonyms(synonym))?;
    // What a step built a synonym from is a poor place for one: the input's own uses matter more.
    let user = pick.one_of(view.uses(other.id)).filter(|&user| !pick.focus.contains(&user))?;
    use_in(view, user, synonym)
}

/// A use for the last synonym that the step before made. It is usually just below, and a constant
/// has too many others to find that one by sampling.
fn use_for_new_synonym(view: &View, pick: &mut Picker<'_>) -> Option<(Use, Datum)> {
    let mut made = pick.focus.iter().rev().filter_map(|&inst| view[inst].result);
    let id = made.find(|&id| view.def(id).is_some() && !view.facts.data_of(id).is_empty())?;
    let below = std::iter::successors(view.place_after(id), |&inst| view.next(inst));
    let near = below.take(16).find_map(|inst| {
        view.facts
            .data_of(id)
            .iter()
            .find_map(|synonym| Some((use_in(view, inst, synonym)?, synonym.clone())))
    });
    near.or_else(|| {
        pick.search(|pick| {
            let synonym = pick.one_of(view.facts.data_of(id))?;
            Some((sampled_use(view, pick, &synonym)?, synonym))
        })
    })
}

fn any_use(view: &View, pick: &mut Picker<'_>) -> Option<(Use, Datum)> {
    let classes = view.facts.synonym_classes();
    let class = classes.get(pick.range(0..classes.len() as u32) as usize)?;
    // Going back to the root would only undo an earlier step.
    let synonym = pick.one_of(class.get(1..)?)?;
    Some((sampled_use(view, pick, &synonym)?, synonym))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "replace_id_with_synonym";

    #[test]
    fn needs_a_synonym_that_dominates_the_use() {
        let source = "void main() { int x = data[me]; if (x > 9) result[me + 4] = x * 3; result[me] = x - 1; }";
        let mut case = Case::optimized(source, &["-O"]);
        let (mul, sub) = (case.nth(Op::IMul, 0), case.nth(Op::ISub, 0));
        let x = case.view.name_of(case.view[case.all(Op::IMul)[0]].id(0).unwrap());
        case.apply(
            "add_synonym",
            json!({ "at": mul, "value": x, "form": "copy", "opaque": false }),
        );
        case.refuse(KIND, json!({ "inst": sub, "operand": 0, "synonym": "1.CopyObject" }));
        case.refuse(KIND, json!({ "inst": mul, "operand": 1, "synonym": "1.CopyObject" }));
        case.refuse(KIND, json!({ "inst": mul, "operand": 9, "synonym": "1.CopyObject" }));
        case.apply(KIND, json!({ "inst": mul, "operand": 0, "synonym": "1.CopyObject" }));
        assert_eq!(
            case.view[case.all(Op::IMul)[0]].id(0),
            case.view.find_id(&"1.CopyObject".into())
        );
    }
}
