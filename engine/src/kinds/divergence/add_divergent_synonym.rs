use super::parting::Parting;
use crate::invocation::Numbering;
use crate::kinds::prelude::*;

/// Computes a value again in a way that a compiler has to take for divergent, so that what was
/// kept in scalar registers and branched on uniformly no longer is.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddDivergentSynonym {
    at: Name,
    value: Value,
    form: Form,
}

register!(AddDivergentSynonym);

impl Transformation for AddDivergentSynonym {
    const NAME: &str = "add_divergent_synonym";
    const SUMMARY: &str = "Makes a copy of a value that looks different in each invocation.";
    const WEIGHT: u32 = 12;
    const ENABLES: &[&str] = &["replace_id_with_synonym"];
    type Plan = (InstRef, Source, Type, Numbering, Form);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        // What depends on the invocation already would gain little.
        let wants_uniform = pick.chance(80);
        let (value, at) = pick.used_value(|id| !wants_uniform || view.is_uniform_value(id))?;
        let ty = view.describe_type(view.type_of(value)?)?;
        let forms = [Form::AddZero, Form::Select, Form::Phi(Parting::pick(pick))];
        let form = pick.search(|pick| pick.one_of(&forms).filter(|form| form.fits(&ty)))?;
        Some(Self { at: view.name(at)?, value: view.spell(value)?, form })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at)?;
        let (value, ty) = view.find_stable_source(&self.value, at)?;
        let can_branch = || {
            view.can_split_before(at)
                && view.block_of(at).is_some_and(|label| view.may_diverge_in(label))
        };
        (self.form.fits(&ty) && (!matches!(self.form, Form::Phi(_)) || can_branch()))
            .then_some(())?;
        Some((at, value, ty, view.numbering(at)?, self.form))
    }

    fn apply((at, value, ty, numbering, form): Self::Plan, edit: &mut Edit<'_>) {
        let (value, ty) = (edit.id(&value), edit.type_id(&ty));
        let synonym = match form {
            Form::AddZero => {
                let zero = edit.divergent_zero(at, numbering);
                edit.value(at, Op::IAdd, ty, [value, zero])
            }
            Form::Select => {
                let operands =
                    [edit.divergent_truth(at, numbering, true), value, edit.constant_of(ty, &[])];
                edit.value(at, Op::Select, ty, operands)
            }
            Form::Phi(parting) => {
                let (header, merge) = edit.open_gap(at);
                let (arm, end) = (edit.add_block_after(header), edit.terminator(header));
                let arm_end = edit.branch(arm, merge);
                let copy = disguise(edit, arm_end, ty, value);
                let condition = parting.condition(edit, end, numbering);
                edit.make_selection(header, condition, [arm, merge], merge);
                edit.add_phi(merge, ty, [(value, header), (copy, arm)])
            }
        };
        edit.facts.add_synonym(synonym, value);
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    AddZero,
    /// A choice between the value and zero.
    Select,
    /// A phi of the value and a copy of it, after a branch that is really divergent.
    Phi(Parting),
}

impl Form {
    fn fits(self, ty: &Type) -> bool {
        match self {
            Self::AddZero => matches!(ty, Type::Int { width: 32, .. }),
            Self::Select => ty.is_scalar(),
            Self::Phi(_) => true,
        }
    }
}

/// A copy that is still uniform if the value is, but that cannot be folded back into it.
fn disguise(edit: &mut Edit<'_>, at: InstRef, ty: Id, value: Id) -> Id {
    if edit.part_count(ty).is_some() && edit.lanes(ty).1 == 1 {
        return edit.value(at, Op::CopyObject, ty, [value]);
    }
    let lanes = edit.lanes(ty).1;
    let condition_type = edit.type_id(&Type::Bool.times(lanes));
    let operands = [edit.splat(at, condition_type, 1, true), value, edit.constant_of(ty, &[])];
    edit.value(at, Op::Select, ty, operands)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = AddDivergentSynonym::NAME;

    #[test]
    fn each_form_hides_that_a_value_is_uniform() {
        let original = Case::compute("void main() { result[me] = data[2] * 3 - 1; }");
        let (value, at) = (original.nth(Op::IMul, 0), original.nth(Op::ISub, 0));
        original.refuse(
            KIND,
            json!({ "at": at, "value": { "type": "f32", "bits": [0] }, "form": "add_zero" }),
        );
        for form in [Form::AddZero, Form::Select, Form::Phi(Parting::Bit(0))] {
            let mut case = original.clone();
            case.apply(KIND, json!({ "at": at, "value": value, "form": form }));
            let class = case.view.facts.synonyms(&case.view.find_id(&value).unwrap().into());
            let uniform: Vec<bool> =
                class.iter().map(|datum| case.view.is_uniform_value(datum.id)).collect();
            assert_eq!(uniform, [true, false]);
        }
        samples::tangle().fuzz_briefly(&[KIND, "replace_id_with_synonym"]);
    }
}
