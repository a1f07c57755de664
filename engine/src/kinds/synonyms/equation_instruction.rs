use crate::kinds::prelude::*;
use crate::kinds::rewrite::int_shape;

/// Computes a value again by operations that undo each other.
#[derive(Debug, Serialize, Deserialize)]
struct EquationInstruction {
    at: Name,
    value: Value,
    equation: Equation,
    /// The `y` of an equation that has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    other: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Equation {
    /// `(x + y) - y`
    AddSub,
    /// `(x - y) + y`
    SubAdd,
    /// `y - (y - x)`
    SubTwice,
    /// `-(y - (x + y))`
    NegatedDifference,
    /// `(x ^ y) ^ y`, or the same with `!=` for booleans.
    XorTwice,
    NegateTwice,
    NotTwice,
    /// To the other signedness, or from a float to its bits, and back.
    BitcastTwice,
}

impl Equation {
    const ALL: [Self; 8] = [
        Self::AddSub,
        Self::SubAdd,
        Self::SubTwice,
        Self::NegatedDifference,
        Self::XorTwice,
        Self::NegateTwice,
        Self::NotTwice,
        Self::BitcastTwice,
    ];

    fn has_other(self) -> bool {
        !matches!(self, Self::NegateTwice | Self::NotTwice | Self::BitcastTwice)
    }

    fn fits(self, lane: TypeKind) -> bool {
        match lane {
            TypeKind::Int { .. } => true,
            TypeKind::Bool => matches!(self, Self::XorTwice | Self::NotTwice),
            TypeKind::Float { width: 32 } => self == Self::BitcastTwice,
            _ => false,
        }
    }
}

register!(EquationInstruction);

struct Plan {
    at: InstRef,
    ty: Id,
    equation: Equation,
    value: Source,
    other: Source,
}

impl Transformation for EquationInstruction {
    const NAME: &str = "equation_instruction";
    const SUMMARY: &str = "Computes a value again by operations that undo each other.";
    const WEIGHT: u32 = 12;
    const ENABLES: &[&str] = &["replace_id_with_synonym", "replace_constant_with_uniform"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let equation = pick.one_of(&Equation::ALL)?;
        let (value, at) = pick.used_value(|id| {
            view.type_of(id).is_some_and(|ty| equation.fits(view.lane_kind(ty)))
        })?;
        let other = match equation.has_other() {
            true => Some(pick.defined_value(at, view.type_of(value)?)?),
            false => None,
        };
        Some(Self { at: view.name(at)?, value: view.spell(value)?, equation, other })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let (at, equation) = (view.find_place(&self.at)?, self.equation);
        let (value, ty) = view.find_stable_source(&self.value, at)?;
        let ty = view.find_type(&ty).filter(|&ty| equation.fits(view.lane_kind(ty)))?;
        let other = match (&self.other, equation.has_other()) {
            (Some(other), true) => {
                view.find_stable_source(other, at).and(view.find_defined_source(other, ty, at))?
            }
            (None, false) => value.clone(),
            _ => return None,
        };
        Some(Plan { at, ty, equation, value, other })
    }

    fn apply(Plan { at, ty, equation, value, other }: Plan, edit: &mut Edit<'_>) {
        let (x, y, lane) = (edit.id(&value), edit.id(&other), edit.lane_kind(ty));
        let is_bool = lane == TypeKind::Bool;
        let xor = if is_bool { Op::LogicalNotEqual } else { Op::BitwiseXor };
        let not = if is_bool { Op::LogicalNot } else { Op::Not };
        // Each link takes what the one before gave in place of `None`.
        let links: &[(Op, &[Option<Id>])] = match equation {
            Equation::AddSub => &[(Op::IAdd, &[None, Some(y)]), (Op::ISub, &[None, Some(y)])],
            Equation::SubAdd => &[(Op::ISub, &[None, Some(y)]), (Op::IAdd, &[None, Some(y)])],
            Equation::SubTwice => &[(Op::ISub, &[Some(y), None]), (Op::ISub, &[Some(y), None])],
            Equation::NegatedDifference => &[
                (Op::IAdd, &[None, Some(y)]),
                (Op::ISub, &[Some(y), None]),
                (Op::SNegate, &[None]),
            ],
            Equation::XorTwice => &[(xor, &[None, Some(y)]), (xor, &[None, Some(y)])],
            Equation::NegateTwice => &[(Op::SNegate, &[None]), (Op::SNegate, &[None])],
            Equation::NotTwice => &[(not, &[None]), (not, &[None])],
            Equation::BitcastTwice => &[(Op::Bitcast, &[None])],
        };
        let mut current = x;
        if equation == Equation::BitcastTwice {
            let (width, lanes) = int_shape(edit, ty).unwrap_or((32, edit.lanes(ty).1));
            let signed = lane == TypeKind::Int { width, signed: false };
            let other_type = edit.type_id(&Type::Int { width, signed }.times(lanes));
            current = edit.cast(at, x, other_type);
        }
        for &(op, operands) in links {
            current = edit.value(at, op, ty, operands.iter().map(|id| id.unwrap_or(current)));
        }
        edit.facts.add_synonym(current, x);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn spirv_fuzz_4008_a_chain_of_equations_keeps_the_value() {
        const KIND: &str = "equation_instruction";
        let mut case = Case::compute("void main() { result[me] = (data[me] * 3) + (1 << me); }");
        let (at, y, mut value) =
            (case.nth(Op::Store, 0), case.nth(Op::IMul, 0), case.nth(Op::IAdd, 0));
        let step = |value: &Name, equation: Equation, other| json!({ "at": at, "value": value, "equation": equation, "other": equation.has_other().then_some(other) });
        let maybe_undefined = case.nth(Op::ShiftLeftLogical, 0);
        case.refuse(KIND, step(&value, Equation::AddSub, &maybe_undefined));
        for equation in Equation::ALL {
            case.apply(KIND, step(&value, equation, &y));
            let class = case.view.facts.synonyms(&case.view.find_id(&value).unwrap().into());
            value = case.view.name_of(class.last().unwrap().id).unwrap();
        }
        case.apply(
            "replace_id_with_synonym",
            json!({ "inst": at, "operand": 1, "synonym": value }),
        );
    }
}
