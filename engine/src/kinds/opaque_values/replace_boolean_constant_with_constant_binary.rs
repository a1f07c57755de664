use std::cmp::Ordering;

use crate::kinds::prelude::*;

/// Replaces a use of `true` or `false`, or of a vector of one of them, with a comparison of two
/// numbers of type `ty`, given by their bits.
#[derive(Debug, Serialize, Deserialize)]
struct ReplaceBooleanConstantWithConstantBinary {
    #[serde(flatten)]
    usage: UseName,
    #[serde(rename = "type")]
    ty: Type,
    left: u64,
    relation: Relation,
    right: u64,
    /// Whether the left number is hidden from the compiler.
    opaque: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Relation {
    const ALL: [Self; 6] = [
        Self::Equal,
        Self::NotEqual,
        Self::Less,
        Self::LessOrEqual,
        Self::Greater,
        Self::GreaterOrEqual,
    ];

    /// What it asks of an ordering, and its opcodes for unsigned, signed and float numbers.
    fn meaning(self) -> (fn(Ordering) -> bool, [Op; 3]) {
        use Op::*;
        match self {
            Self::Equal => (Ordering::is_eq, [IEqual, IEqual, FOrdEqual]),
            Self::NotEqual => (Ordering::is_ne, [INotEqual, INotEqual, FUnordNotEqual]),
            Self::Less => (Ordering::is_lt, [ULessThan, SLessThan, FOrdLessThan]),
            Self::LessOrEqual => {
                (Ordering::is_le, [ULessThanEqual, SLessThanEqual, FUnordLessThanEqual])
            }
            Self::Greater => (Ordering::is_gt, [UGreaterThan, SGreaterThan, FUnordGreaterThan]),
            Self::GreaterOrEqual => {
                (Ordering::is_ge, [UGreaterThanEqual, SGreaterThanEqual, FOrdGreaterThanEqual])
            }
        }
    }
}

register!(ReplaceBooleanConstantWithConstantBinary);

struct Plan {
    usage: Use,
    site: InstRef,
    constant: Id,
    lanes: u32,
    op: Op,
    ty: Type,
    numbers: [u64; 2],
    opaque: bool,
}

impl Transformation for ReplaceBooleanConstantWithConstantBinary {
    const NAME: &str = "replace_boolean_constant_with_constant_binary";
    const SUMMARY: &str = "Replaces a use of `true` or `false` with a comparison of two numbers.";
    const WEIGHT: u32 = 8;
    const ENABLES: &[&str] = &["replace_constant_with_uniform"];
    type Plan = Plan;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let has_truth = |usage: Use| {
            view[usage.inst].id(usage.operand).and_then(|id| truth(view, id)).is_some()
        };
        let usage = pick.use_where(|usage, _| has_truth(usage)).or_else(|| {
            let op = pick.one_of(&[Op::ConstantTrue, Op::ConstantFalse])?;
            let constant = view[pick.one_of(view.candidates_with_op(op))?].result?;
            pick.one_of(&view.operand_uses(constant))
        })?;
        pick.search(|pick| {
            let (width, signed) = (pick.one_of(&[8, 16, 32, 32, 64])?, pick.coin());
            let (ty, kind) = match pick.chance(30) {
                true => (Type::Float { width }, TypeKind::Float { width }),
                false => (Type::Int { width, signed }, TypeKind::Int { width, signed }),
            };
            let left = view.can_declare(&ty).then(|| pick.scalar_bits(kind))?;
            let right = if pick.chance(25) { left } else { pick.scalar_bits(kind) };
            let (relation, opaque) = (pick.one_of(&Relation::ALL)?, pick.chance(70));
            let step = Self { usage: view.name_use(usage)?, ty, left, relation, right, opaque };
            step.check(view).map(|_| step)
        })
    }

    fn check(&self, view: &View) -> Option<Plan> {
        let (usage, constant, site) =
            view.find_use(&self.usage).filter(|_| view.can_declare(&self.ty))?;
        let (holds, ops) = self.relation.meaning();
        let order = rank(&self.ty, self.left)?.cmp(&rank(&self.ty, self.right)?);
        let op = ops[if let Type::Int { signed, .. } = self.ty { usize::from(signed) } else { 2 }];
        let (lanes, numbers) = (view.lanes(view.type_of(constant)?).1, [self.left, self.right]);
        (truth(view, constant)? == holds(order)).then(|| Plan {
            usage,
            site,
            constant,
            lanes,
            op,
            ty: self.ty.clone(),
            numbers,
            opaque: self.opaque,
        })
    }

    fn apply(plan: Plan, edit: &mut Edit<'_>) {
        let [ty, bool_type] = [plan.ty, Type::Bool].map(|ty| edit.type_id(&ty.times(plan.lanes)));
        let left = edit.splat(plan.site, ty, plan.numbers[0], plan.opaque);
        let right = edit.constant_of(ty, &[plan.numbers[1]]);
        let comparison = edit.value(plan.site, plan.op, bool_type, [left, right]);
        edit.set_operand(plan.usage, comparison);
        edit.facts.add_synonym(comparison, plan.constant);
    }

    fn simpler(&self) -> Vec<Self> {
        let plain =
            || Self { usage: self.usage.clone(), ty: self.ty.clone(), opaque: false, ..*self };
        Vec::from_iter(self.opaque.then(plain))
    }
}

fn truth(view: &View, id: Id) -> Option<bool> {
    let is_bool = view.is_fixed_constant(id) && view.lane_kind(view.type_of(id)?) == TypeKind::Bool;
    match is_bool.then(|| view.describe_constant(id))??.bits[..] {
        [bits] => Some(bits == 1),
        _ => None,
    }
}

/// A key that orders numbers. Denormals, infinities and NaNs have none, as drivers may differ on them.
fn rank(ty: &Type, bits: u64) -> Option<i128> {
    let (Type::Int { width, .. } | Type::Float { width }) = *ty else { return None };
    let (bits, sign) = (i128::from(bits), 1i128 << (width - 1));
    let magnitude = bits % sign;
    match *ty {
        _ if bits >= 2 * sign => None,
        Type::Int { signed, .. } => {
            Some(if signed && bits >= sign { bits - 2 * sign } else { bits })
        }
        _ => {
            let least_normal = 1i128
                << match width {
                    16 => 10,
                    32 => 23,
                    _ => 52,
                };
            let is_ordinary =
                magnitude == 0 || (least_normal..sign - least_normal).contains(&magnitude);
            is_ordinary.then_some(if bits >= sign { -magnitude } else { magnitude })
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn the_comparison_must_give_the_constant_on_every_driver() {
        const KIND: &str = "replace_boolean_constant_with_constant_binary";
        let mut case = Case::compute(
            "void main() { bool yes = true, no = false; result[me] = int(yes) + 2 * int(no); }",
        );
        let inst = case.nth(Op::Store, 0);
        let step = |ty, left: u32, right: u32| json!({ "inst": inst, "operand": 1, "type": ty, "left": left, "relation": "less", "right": right, "opaque": true });
        case.refuse(KIND, step("u32", u32::MAX, 0));
        case.refuse(KIND, step("f32", 0, 1));
        case.refuse(KIND, step("f32", 0, f32::INFINITY.to_bits()));
        case.refuse(KIND, step("f32", (-0f32).to_bits(), 0));
        case.apply(KIND, step("i32", u32::MAX, 0));
        assert_eq!(case.count(Op::SLessThan), 1);
        case.fuzz(&[KIND]);
    }
}
