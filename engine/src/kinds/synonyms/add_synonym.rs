use crate::kinds::prelude::*;

/// Computes a value again by an operation that leaves it as it is. Floats get no arithmetic, which
/// may flush a denormal or lose the sign of a zero.
#[derive(Debug, Serialize, Deserialize)]
struct AddSynonym {
    at: Name,
    value: Value,
    form: Form,
    /// Whether the neutral operand is hidden from the compiler.
    opaque: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    Copy,
    AddZero,
    SubZero,
    MulOne,
    OrZero,
    XorZero,
    AndOnes,
    AndTrue,
    OrFalse,
    /// A choice between the value and zero.
    Select,
}

impl Form {
    const ALL: [Self; 10] = [
        Self::Copy,
        Self::AddZero,
        Self::SubZero,
        Self::MulOne,
        Self::OrZero,
        Self::XorZero,
        Self::AndOnes,
        Self::AndTrue,
        Self::OrFalse,
        Self::Select,
    ];

    /// The opcode and its neutral operand.
    fn operation(self) -> (Op, u64) {
        match self {
            Self::Copy => (Op::CopyObject, 0),
            Self::AddZero => (Op::IAdd, 0),
            Self::SubZero => (Op::ISub, 0),
            Self::MulOne => (Op::IMul, 1),
            Self::OrZero => (Op::BitwiseOr, 0),
            Self::XorZero => (Op::BitwiseXor, 0),
            Self::AndOnes => (Op::BitwiseAnd, u64::MAX),
            Self::AndTrue => (Op::LogicalAnd, 1),
            Self::OrFalse => (Op::LogicalOr, 0),
            Self::Select => (Op::Select, 0),
        }
    }

    fn fits(self, ty: &Type) -> bool {
        let lane = if let Type::Vector(lane, _) = ty { lane } else { ty };
        match self {
            Self::Copy => true,
            Self::Select => lane.is_scalar(),
            Self::AndTrue | Self::OrFalse => *lane == Type::Bool,
            _ => matches!(lane, Type::Int { .. }),
        }
    }
}

register!(AddSynonym);

struct Plan {
    at: InstRef,
    value: Source,
    ty: Type,
    form: Form,
    opaque: bool,
}

impl Transformation for AddSynonym {
    const NAME: &str = "add_synonym";
    const SUMMARY: &str =
        "Computes a value again by a copy, a select or an operation with a neutral operand.";
    const WEIGHT: u32 = 20;
    const ENABLES: &[&str] = &["replace_id_with_synonym"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (value, at) = pick.used_value(|_| true)?;
        let ty = view.describe_type(view.type_of(value)?)?;
        let form = pick.search(|pick| pick.one_of(&Form::ALL).filter(|form| form.fits(&ty)))?;
        let opaque = form != Form::Copy && pick.chance(70);
        Some(Self { at: view.name(at)?, value: view.spell(value)?, form, opaque })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let at = view.find_place(&self.at)?;
        let (value, ty) = view.find_stable_source(&self.value, at)?;
        self.form.fits(&ty).then_some(Plan { at, value, ty, form: self.form, opaque: self.opaque })
    }

    fn apply(Plan { at, value, ty, form, opaque }: Plan, edit: &mut Edit<'_>) {
        let (value, ty) = (edit.id(&value), edit.type_id(&ty));
        let (op, neutral) = form.operation();
        let operands = match form {
            Form::Copy => vec![value],
            Form::Select => {
                let lanes = edit.lanes(ty).1;
                let condition_type = edit.type_id(&Type::Bool.times(lanes));
                vec![edit.splat(at, condition_type, 1, opaque), value, edit.constant_of(ty, &[])]
            }
            _ => vec![value, edit.splat(at, ty, neutral, opaque)],
        };
        let synonym = edit.value(at, op, ty, operands);
        edit.facts.add_synonym(synonym, value);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self {
            at: self.at.clone(),
            value: self.value.clone(),
            opaque: false,
            ..*self
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn every_form_that_fits_gives_a_synonym() {
        let source = "void main() { ivec2 v = ivec2(me, 3) * data[me]; result[me] = v.x > 9 ? v.y : int(float(me) * 2.0); }";
        let mut case = Case::compute(source);
        let (vector, at) = (case.nth(Op::IMul, 0), case.nth(Op::Store, 0));
        let step = |value: &Name, at: &Name, form| json!({ "at": at, "value": value, "form": form, "opaque": true });
        case.refuse("add_synonym", step(&vector, &vector, Form::Copy));
        case.refuse("add_synonym", step(&vector, &at, Form::OrFalse));
        case.refuse(
            "add_synonym",
            step(&case.nth(Op::FMul, 0), &case.nth(Op::ConvertFToS, 0), Form::AddZero),
        );
        case.apply("add_synonym", step(&vector, &at, Form::AndOnes));
        let (original, synonym) = (
            case.view.find_id(&vector).unwrap(),
            case.view.find_id(&"1.BitwiseAnd".into()).unwrap(),
        );
        assert!(case.view.facts.are_synonyms(&original.into(), &synonym.into()));
        case.fuzz(&["add_synonym", "replace_id_with_synonym"]);
    }
}
