use spirv::{Capability, Decoration};

use crate::kinds::prelude::*;

/// Forbids the compiler to fuse or reorder an arithmetic instruction.
#[derive(Debug, Serialize, Deserialize)]
struct AddNoContractionDecoration {
    inst: Name,
}

register!(AddNoContractionDecoration);

impl Transformation for AddNoContractionDecoration {
    const NAME: &str = "add_no_contraction_decoration";
    const SUMMARY: &str = "Marks an arithmetic instruction `NoContraction`.";
    const WEIGHT: u32 = 4;
    type Plan = Id;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let floats = [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::Dot, Op::VectorTimesScalar];
        let fits = |inst| markable(view, inst).is_some();
        let float = pick.chance(75).then(|| pick.inst_of(&floats, fits)).flatten();
        Some(Self { inst: view.name(float.or_else(|| pick.inst_where(fits))?)? })
    }

    fn check(&self, view: &View) -> Option<Id> {
        markable(view, view.find_inst(&self.inst)?)
    }

    fn apply(result: Id, edit: &mut Edit<'_>) {
        edit.decorate(result, Decoration::NoContraction, &[]);
    }
}

/// Fast-math modes take the place of this decoration, and may not be mixed with it.
fn markable(view: &View, inst: InstRef) -> Option<Id> {
    let result = view[inst].result?;
    let fits = (Op::SNegate as u32..=Op::SMulExtended as u32).contains(&(view[inst].op as u32))
        && !view.has_capability(Capability::FloatControls2)
        && !view.has_decoration(result, Decoration::NoContraction);
    fits.then_some(result)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn marks_arithmetic_once() {
        const KIND: &str = "add_no_contraction_decoration";
        let mut case = Case::compute("void main() { result[me] = int(float(me) * 2.0); }");
        let product = json!({ "inst": case.nth(Op::FMul, 0) });
        case.refuse(KIND, json!({ "inst": case.nth(Op::Load, 0) }));
        case.apply(KIND, product.clone());
        case.refuse(KIND, product);
    }
}
