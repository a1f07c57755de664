use super::specialization::spec_constant;
use crate::kinds::prelude::*;

/// Replaces one use of a boolean or 32-bit integer constant with `OpSpecConstantOp`s that give it
/// from a new specialization constant. Each link is undone by the default of what comes before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ReplaceConstantWithSpecExpression {
    #[serde(flatten)]
    usage: UseName,
    /// The outermost first, each with its constant operand.
    links: Vec<(Link, u32)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Link {
    Add,
    SubtractFrom,
    Xor,
    /// By the operand made odd.
    Multiply,
    /// Left by the operand, with two shifts.
    Rotate,
    /// The value unless it equals a constant that it does not.
    Select,
}

const LINKS: [Link; 6] =
    [Link::Add, Link::SubtractFrom, Link::Xor, Link::Multiply, Link::Rotate, Link::Select];
const MAX_LINKS: u32 = 4;

register!(ReplaceConstantWithSpecExpression);

struct Plan {
    usage: Use,
    ty: Id,
    bits: u32,
    links: Vec<(Link, u32)>,
}

impl Transformation for ReplaceConstantWithSpecExpression {
    const NAME: &str = "replace_constant_with_spec_expression";
    const SUMMARY: &str = "Replaces a constant with an expression of specialization constants.";
    const WEIGHT: u32 = 4;
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let usage = view.name_use(pick.use_where(|_, id| word_of(view, id).is_some())?)?;
        let links = (0..pick.range(1..MAX_LINKS)).map(|_| {
            Some((
                pick.one_of(&LINKS)?,
                pick.scalar_bits(TypeKind::Int { width: 32, signed: false }) as u32,
            ))
        });
        Some(Self { usage, links: links.collect::<Option<_>>()? })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let (usage, value, _) = view.find_use(&self.usage)?;
        let (ty, bits) = (view.type_of(value)?, word_of(view, value)?);
        (self.links.len() <= MAX_LINKS as usize).then(|| Plan {
            usage,
            ty,
            bits,
            links: self.links.clone(),
        })
    }

    fn apply(plan: Plan, edit: &mut Edit<'_>) {
        let value = if edit.type_kind(plan.ty) == TypeKind::Bool {
            let int = edit.type_id(&Type::U32);
            let operands = [expression(edit, int, plan.bits, &plan.links), edit.u32(0)];
            edit.spec_constant_op(Op::UGreaterThan, plan.ty, operands)
        } else {
            expression(edit, plan.ty, plan.bits, &plan.links)
        };
        edit.set_operand(plan.usage, value);
    }

    fn simpler(&self) -> Vec<Self> {
        let without = |index| {
            let mut shorter = self.clone();
            shorter.links.remove(index);
            shorter
        };
        (0..self.links.len()).map(without).collect()
    }
}

fn word_of(view: &View, value: Id) -> Option<u32> {
    let fits = matches!(view.value_kind(value), TypeKind::Bool | TypeKind::Int { width: 32, .. });
    view.constant_bits(value).filter(|_| fits).map(|bits| bits as u32)
}

fn expression(edit: &mut Edit<'_>, ty: Id, bits: u32, links: &[(Link, u32)]) -> Id {
    let Some((&(link, operand), inner)) = links.split_first() else {
        return spec_constant(edit, ty, &mut std::iter::once(bits.into()));
    };
    let turn = operand % 31 + 1;
    let (inner_bits, operand) = match link {
        Link::Add => (bits.wrapping_sub(operand), operand),
        Link::SubtractFrom => (operand.wrapping_sub(bits), operand),
        Link::Xor => (bits ^ operand, operand),
        Link::Multiply => (bits.wrapping_mul(inverse(operand | 1)), operand | 1),
        Link::Rotate => (bits.rotate_right(turn), turn),
        Link::Select => (bits, if operand == bits { !operand } else { operand }),
    };
    let (inner, fixed) =
        (expression(edit, ty, inner_bits, inner), edit.constant_of(ty, &[operand.into()]));
    match link {
        Link::Add => edit.spec_constant_op(Op::IAdd, ty, [inner, fixed]),
        Link::SubtractFrom => edit.spec_constant_op(Op::ISub, ty, [fixed, inner]),
        Link::Xor => edit.spec_constant_op(Op::BitwiseXor, ty, [inner, fixed]),
        Link::Multiply => edit.spec_constant_op(Op::IMul, ty, [inner, fixed]),
        Link::Rotate => {
            let rest = edit.constant_of(ty, &[(32 - turn).into()]);
            let high = edit.spec_constant_op(Op::ShiftLeftLogical, ty, [inner, fixed]);
            let low = edit.spec_constant_op(Op::ShiftRightLogical, ty, [inner, rest]);
            edit.spec_constant_op(Op::BitwiseOr, ty, [high, low])
        }
        Link::Select => {
            let (bool_type, other) =
                (edit.type_id(&Type::Bool), edit.constant_of(ty, &[(!bits).into()]));
            let is_equal = edit.spec_constant_op(Op::IEqual, bool_type, [inner, fixed]);
            edit.spec_constant_op(Op::Select, ty, [is_equal, other, inner])
        }
    }
}

/// The inverse of an odd number modulo 2^32. Each of Newton's steps doubles the bits that are right.
fn inverse(odd: u32) -> u32 {
    (0..4).fold(odd, |guess, _| guess.wrapping_mul(2u32.wrapping_sub(odd.wrapping_mul(guess))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "replace_constant_with_spec_expression";

    #[test]
    fn every_link_is_undone() {
        let mut case = Case::compute(
            "void main() { bool on = true; if (on) result[me] = data[me] * -37 - 5; }",
        );
        let step = |op, links| json!({ "inst": case.nth(op, 0), "operand": 1, "links": links });
        let steps = [
            step(Op::IMul, json!([["multiply", 1234], ["rotate", 40], ["subtract_from", 9]])),
            step(Op::ISub, json!([["select", 5], ["xor", 77], ["add", u32::MAX]])),
            step(Op::Store, json!([["add", 3]])),
        ];
        for step in steps {
            case.apply(KIND, step.clone());
            case.refuse(KIND, step);
        }
        assert_eq!(case.view.candidates_with_op(Op::SpecConstantOp).len(), 11);
    }
}
