use super::formula::{Constants, Formula};
use crate::kinds::prelude::*;
use crate::kinds::rewrite::{Original, int_shape};

/// Multiplies by a constant with shifts, or divides by one with a high product, as compilers do.
#[derive(Debug, Serialize, Deserialize)]
struct ExpandConstantOperand {
    inst: Name,
}

register!(ExpandConstantOperand);

const OPS: [Op; 5] = [Op::IMul, Op::UDiv, Op::UMod, Op::SDiv, Op::SRem];
const MAX_TERMS: usize = 12;

impl Transformation for ExpandConstantOperand {
    const NAME: &str = "expand_constant_operand";
    const SUMMARY: &str =
        "Multiplies by a constant with shifts, or divides by one with a high product.";
    const WEIGHT: u32 = 6;
    const ENABLES: &[&str] = &["replace_constant_with_uniform"];
    /// With the formula's `x` and `y`.
    type Plan = (Original, Formula, [Id; 2]);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let inst =
            pick.inst_of(&OPS, |inst| view[inst].ids().any(|id| view.is_fixed_constant(id)))?;
        Some(Self { inst: view.name(inst)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let original =
            Original::find_stable(view, &self.inst).filter(|found| OPS.contains(&found.op))?;
        let [x, y] = match original.operands[..] {
            [y, x] if original.op == Op::IMul && !view.is_fixed_constant(x) => [x, y],
            [x, y] => [x, y],
            _ => return None,
        };
        let [bits] = view.describe_constant(y)?.bits[..] else { return None };
        let (text, constants) = expansion(original.op, bits, int_shape(view, original.ty)?.0)?;
        Formula::new(view, &text, original.ty, constants).map(|formula| (original, formula, [x, y]))
    }

    fn apply((original, formula, values): Self::Plan, edit: &mut Edit<'_>) {
        let value = formula.emit(edit, original.at, &values);
        original.become_value(edit, value);
    }
}

/// A formula for `op` on `x` and a `y` that has these bits. Division is by the method of Granlund
/// and Montgomery.
fn expansion(op: Op, y: u64, width: u32) -> Option<(String, Constants)> {
    if op == Op::IMul {
        return Some((shifts_for(y, width)?, Constants { k: 0, s: 0, opaque: false }));
    }
    let is_signed = matches!(op, Op::SDiv | Op::SRem);
    if y < 2 || (is_signed && y >> (width - 1) != 0) {
        return None;
    }
    let (s, y) = ((y - 1).ilog2(), u128::from(y));
    let (magic, quotient) = match is_signed {
        true => ((1 << (width + s)) / y, "sub (sar (add x (smulhi x k)) s) (sar x top)"),
        false => {
            ((((2 << s) - y) << width) / y, "shr (add (umulhi x k) (shr (sub x (umulhi x k)) 1)) s")
        }
    };
    let text = match op {
        Op::UDiv | Op::SDiv => quotient.to_owned(),
        _ => format!("sub x (mul ({quotient}) y)"),
    };
    Some((text, Constants { k: (magic + 1) as u64, s, opaque: false }))
}

/// A sum of shifts of `x`, with a subtraction for each run of ones in the factor.
fn shifts_for(factor: u64, width: u32) -> Option<String> {
    let (mut rest, mut text, mut terms) = (u128::from(factor), "0".to_owned(), 0);
    while rest.trailing_zeros() < width {
        let place = rest.trailing_zeros();
        let starts_run = rest >> place & 3 == 3;
        rest = if starts_run { rest + (1 << place) } else { rest - (1 << place) };
        text = format!("{} ({text}) (shl x {place})", if starts_run { "sub" } else { "add" });
        terms += 1;
    }
    (1..=MAX_TERMS).contains(&terms).then_some(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::proof::{edge_case, evaluate, samples};
    use super::*;

    #[test]
    fn expansions_equal_their_operations() {
        let operations = [
            (Op::IMul, "mul x y"),
            (Op::UDiv, "udiv x y"),
            (Op::UMod, "umod x y"),
            (Op::SDiv, "sdiv x y"),
            (Op::SRem, "sub x (mul (sdiv x y) y)"),
        ];
        for (width, (op, plain)) in
            [4, 8, 16, 32, 64].into_iter().flat_map(|w| operations.map(|o| (w, o)))
        {
            for y in samples(width).into_iter().chain(2..15) {
                let Some((text, Constants { k, s, .. })) = expansion(op, y, width) else {
                    continue;
                };
                for point in samples(width).into_iter().map(|x| [x, y, k, s.into()]) {
                    assert_eq!(
                        evaluate(&text, width, point),
                        evaluate(plain, width, point),
                        "{text} at {point:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn needs_a_constant_factor_or_a_positive_divisor() {
        const KIND: &str = "expand_constant_operand";
        let mut case = edge_case(
            "keep(ux % 7u); keep((uvec2(ux, uy) / uvec2(10)).y); keep(x / -3); keep(x / 6); keep(x * y);",
        );
        let insts = [
            (Op::UMod, 0),
            (Op::UDiv, 0),
            (Op::SDiv, 2),
            (Op::IMul, 1),
            (Op::SDiv, 1),
            (Op::IMul, 6),
        ];
        let steps = insts.map(|(op, index)| json!({ "inst": case.nth(op, index) }));
        steps[4..].iter().for_each(|step| case.refuse(KIND, step.clone()));
        case.apply_all(KIND, steps[..4].to_vec());
        assert_eq!((case.count(Op::UMod), case.count(Op::UDiv)), (0, 0));
    }
}
