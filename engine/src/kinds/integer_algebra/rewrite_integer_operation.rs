use super::formula::{Constants, Formula, name_of, opcode};
use super::rules::REWRITES;
use crate::kinds::prelude::*;
use crate::kinds::rewrite::{Original, int_shape};

/// Computes an integer operation or comparison by another formula.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct RewriteIntegerOperation {
    inst: Name,
    rule: String,
    #[serde(flatten)]
    constants: Constants,
}

register!(RewriteIntegerOperation);

impl Transformation for RewriteIntegerOperation {
    const NAME: &str = "rewrite_integer_operation";
    const SUMMARY: &str = "Computes an integer operation or comparison by another formula.";
    const WEIGHT: u32 = 20;
    type Plan = (Original, Formula);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        // Starting from the rule gives rare operations as much attention as sums.
        pick.search(|pick| {
            let (rule, operator, _) = pick.one_of(REWRITES)?;
            let op = opcode(operator).unwrap_or(Op::ExtInst);
            let inst = pick.inst_of(&[op], |inst| name_of(view, &view[inst]) == Some(operator))?;
            let (width, _) = int_shape(view, view.type_of(view[inst].ids().last()?)?)?;
            Some(Self {
                inst: view.name(inst)?,
                rule: rule.to_owned(),
                constants: Constants::pick(pick, width),
            })
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let original = Original::find_stable(view, &self.inst).filter(|_| self.constants.s > 0)?;
        let &(_, operator, text) = REWRITES.iter().find(|rule| rule.0 == self.rule)?;
        let ty = view.type_of(*original.operands.first()?)?;
        // A shift's amount and a count of bits may have a width of their own.
        let is_alike = |other: Id| {
            int_shape(view, other).is_none_or(|shape| Some(shape) == int_shape(view, ty))
        };
        let fits = name_of(view, &view[original.at]) == Some(operator)
            && original
                .operands
                .iter()
                .filter_map(|&id| view.type_of(id))
                .chain([original.ty])
                .all(is_alike);
        Formula::new(view, text, ty, self.constants)
            .filter(|_| fits)
            .map(|formula| (original, formula))
    }

    fn apply((original, formula): Self::Plan, edit: &mut Edit<'_>) {
        let value = formula.emit(edit, original.at, &original.operands);
        original.become_value(edit, value);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.constants.simpler().map(|constants| Self { constants, ..self.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::proof::edge_case;
    use super::*;

    #[test]
    fn every_rewrite_holds_on_the_interpreter() {
        const KIND: &str = "rewrite_integer_operation";
        let operations = "keep(x + y); keep(x - y); keep(x * y); keep(-x); keep(ux / (uy | 1)); keep(ux % (uy | 1));
            keep(x / (y & ~1 | 2)); keep(x ^ y); keep(x << (y & 31)); keep(ux >> (y & 31)); keep(x >> (y & 31)); keep(~x);
            keep(min(x, y)); keep(max(x, y)); keep(min(ux, uy)); keep(max(ux, uy)); keep(abs(x)); keep(sign(x));
            keep(bitCount(x)); keep(findLSB(x)); keep(findMSB(ux)); keep(x == y); keep(x != y);
            keep(x < y); keep(x <= y); keep(x > y); keep(x >= y); keep(ux < uy); keep(ux <= uy); keep(ux > uy); keep(ux >= uy);";
        let mut case = edge_case(&operations.repeat(5));
        let step = |inst: Option<Name>, rule| json!({ "inst": inst, "rule": rule, "k": 0x7fff_fffe, "s": 5, "opaque": false });
        case.refuse(KIND, step(Some(case.nth(Op::ISub, 0)), "add_by_bits"));
        let view = case.view.clone();
        let mut unused: Vec<InstRef> = view.body(case.id("main")).collect();
        let steps = REWRITES.iter().map(|&(rule, operator, _)| {
            let index =
                unused.iter().position(|&inst| name_of(&view, &view[inst]) == Some(operator));
            step(view.name(unused.remove(index.unwrap())), rule)
        });
        case.apply_all(KIND, steps);
    }
}
