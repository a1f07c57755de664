use crate::kinds::prelude::*;
use crate::kinds::rewrite::Original;

/// Does a scalar operation in one lane of a vector. The other lanes hold ones, which no operation
/// minds.
#[derive(Debug, Serialize, Deserialize)]
struct WrapVectorSynonym {
    inst: Name,
    lane: u32,
    lanes: u32,
    /// Whether the ones and the lane that is taken are hidden, so that every lane is computed.
    opaque: bool,
}

register!(WrapVectorSynonym);

impl Transformation for WrapVectorSynonym {
    const NAME: &str = "wrap_vector_synonym";
    const SUMMARY: &str = "Does a scalar operation in one lane of a vector.";
    type Plan = (Original, u32, u32, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let (inst, lanes) =
            (pick.inst_where(|inst| is_scalar_operation(view, inst))?, pick.range(2..5));
        Some(Self {
            inst: view.name(inst)?,
            lane: pick.range(0..lanes),
            lanes,
            opaque: pick.coin(),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let original = Original::find(view, &self.inst)?;
        let fits = is_scalar_operation(view, original.at)
            && (2..=4).contains(&self.lanes)
            && self.lane < self.lanes;
        fits.then_some((original, self.lane, self.lanes, self.opaque))
    }

    fn apply((original, lane, lanes, opaque): Self::Plan, edit: &mut Edit<'_>) {
        let at = original.at;
        let wrap = |&scalar: &Id| {
            let ty = edit.type_of(scalar).expect("an operand has a type");
            let bits = match edit.type_kind(ty) {
                TypeKind::Float { width: 16 } => 0x3c00,
                TypeKind::Float { width: 32 } => 1f32.to_bits().into(),
                TypeKind::Float { .. } => 1f64.to_bits(),
                _ => 1,
            };
            let (one, vector_type) =
                (edit.splat(at, ty, bits, opaque), edit.vector_type(ty, lanes));
            let parts = (0..lanes).map(|each| if each == lane { scalar } else { one });
            edit.value(at, Op::CompositeConstruct, vector_type, parts)
        };
        let operands: Vec<Id> = original.operands.iter().map(wrap).collect();
        let ty = edit.vector_type(original.ty, lanes);
        let vector = original.emit(edit, original.op, ty, &operands);
        let extract = if opaque {
            let word = edit.type_id(&Type::U32);
            let index = edit.opaque_scalar(at, word, lane.into());
            Inst::typed(Op::VectorExtractDynamic, original.ty, [vector, index])
        } else {
            Inst::typed(Op::CompositeExtract, original.ty, [vector]).with_literals([lane])
        };
        original.replace(edit, extract);
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self {
            inst: self.inst.clone(),
            opaque: false,
            ..*self
        }))
    }
}

/// Whether an instruction is on scalars, and would work lane by lane on vectors.
fn is_scalar_operation(view: &View, inst: InstRef) -> bool {
    use Op::*;
    let inst = &view[inst];
    let within = |(first, last): (Op, Op)| (first as u32..=last as u32).contains(&(inst.op as u32));
    let lanewise = [
        (ConvertFToU, QuantizeToF16),
        (SNegate, FMod),
        (LogicalEqual, FUnordGreaterThanEqual),
        (ShiftRightLogical, Not),
        (BitReverse, BitCount),
    ];
    let is_scalar = |id| {
        matches!(
            view.value_kind(id),
            TypeKind::Bool | TypeKind::Int { .. } | TypeKind::Float { .. }
        )
    };
    lanewise.into_iter().any(within) && inst.ids().chain(inst.result).all(is_scalar)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn the_other_lanes_divide_safely() {
        const KIND: &str = "wrap_vector_synonym";
        let mut case = Case::compute(
            "void main() { result[me] = data[me] / 3 + (ivec2(me) * 2).y + int(float(me) < 2.0); }",
        );
        let step =
            |inst: Name, lane| json!({ "inst": inst, "lane": lane, "lanes": 3, "opaque": true });
        case.refuse(KIND, step(case.nth(Op::IMul, 0), 0));
        case.refuse(KIND, step(case.nth(Op::SDiv, 0), 3));
        case.apply(KIND, step(case.nth(Op::SDiv, 0), 2));
        assert_eq!(case.view.lanes(case.view[case.all(Op::SDiv)[0]].ty.unwrap()).1, 3);
        case.fuzz(&[KIND]);
    }
}
