use spirv::Decoration;

use crate::kinds::prelude::*;

/// Replaces a phi with a load from a new variable, which each predecessor stores to.
#[derive(Debug, Serialize, Deserialize)]
struct ReplacePhiWithVariable {
    phi: Name,
}

register!(ReplacePhiWithVariable);

impl Transformation for ReplacePhiWithVariable {
    const NAME: &str = "replace_phi_with_variable";
    const SUMMARY: &str = "Replaces a phi with a variable that its predecessors store to.";
    const WEIGHT: u32 = 5;
    /// The phi, its block and its type.
    type Plan = (InstRef, Id, Id);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { phi: view.name(pick.inst_of(&[Op::Phi], |_| true)?)? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let phi = view.find_inst(&self.phi).filter(|&inst| view[inst].op == Op::Phi)?;
        let (ty, result) = (view[phi].ty?, view[phi].result?);
        let fits = view.is_plain(ty) && !view.has_decoration(result, Decoration::NonUniform);
        fits.then_some((phi, view.block_of(phi)?, ty))
    }

    fn apply((phi, block, ty): Self::Plan, edit: &mut Edit<'_>) {
        let function = edit.block(block).function();
        let variable = edit.add_local_variable(function, ty, None);
        let incoming: Vec<(Id, Id)> = edit[phi].incoming().collect();
        let start = edit.block_start(block);
        edit.move_inst(phi, start);
        edit.replace(phi, Inst::typed(Op::Load, ty, [variable]));
        for (value, from) in incoming {
            if edit.cfg(function).is_reachable(from) {
                let (origin, end) = (edit.def_ref(from), edit.block_end(from));
                edit.make_for(origin);
                edit.statement(end, Op::Store, [variable, value]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    const KIND: &str = "replace_phi_with_variable";

    #[test]
    fn phis_that_swap_still_read_the_old_values() {
        let source = "void main() {
            int a = me, b = 50, i = 0;
            do { int t = a; a = b; b = t; } while (++i <= me);
            result[me] = a * 2 - b;
        }";
        let mut case = Case::optimized(source, &["-O"]);
        case.refuse(KIND, json!({ "phi": case.nth(Op::IMul, 0) }));
        assert_eq!(case.count(Op::Phi), 3);
        for _ in 0..3 {
            case.apply(KIND, json!({ "phi": case.nth(Op::Phi, 0) }));
        }
        assert_eq!(case.count(Op::Phi), 0);
    }
}
