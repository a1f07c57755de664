use spvfuzz_ir::Constant;

use crate::kinds::prelude::*;

/// Computes an integer constant by a loop that takes `decrement` from a larger one `trips` times.
#[derive(Debug, Serialize, Deserialize)]
struct AddLoopToCreateIntConstantSynonym {
    at: Name,
    constant: Constant,
    decrement: u64,
    trips: u32,
    /// Whether the loop has a body apart from its header.
    two_blocks: bool,
    /// Whether the number of trips is hidden from the compiler.
    opaque: bool,
}

register!(AddLoopToCreateIntConstantSynonym);

const MAX_TRIPS: u32 = 32;

impl Transformation for AddLoopToCreateIntConstantSynonym {
    const NAME: &str = "add_loop_to_create_int_constant_synonym";
    const SUMMARY: &str = "Computes an integer constant by a loop.";
    const WEIGHT: u32 = 5;
    const ENABLES: &[&str] = &["replace_id_with_synonym", "set_loop_control", "add_dead_break"];
    type Plan = (InstRef, Self);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let is_int = |ty| matches!(view.lane_kind(ty), TypeKind::Int { .. });
        let (value, at) = pick
            .used_value(|id| view.is_fixed_constant(id) && view.type_of(id).is_some_and(is_int))?;
        let most = if pick.chance(10) { MAX_TRIPS } else { 5 };
        Some(Self {
            at: view.name(at)?,
            constant: view.describe_constant(value)?,
            decrement: pick.scalar_bits(view.lane_kind(view.type_of(value)?)),
            trips: pick.range(1..most + 1),
            two_blocks: pick.coin(),
            opaque: pick.chance(60),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at).filter(|&at| view.can_split_before(at))?;
        let ty = &self.constant.ty;
        let lane = if let Type::Vector(lane, _) = ty { lane } else { ty };
        let fits = matches!(lane, Type::Int { .. })
            && view.can_declare(ty)
            && (1..=MAX_TRIPS).contains(&self.trips);
        fits.then(|| (at, self.with(self.trips, self.opaque)))
    }

    fn apply((at, step): Self::Plan, edit: &mut Edit<'_>) {
        let (ty, word) = (edit.type_id(&step.constant.ty), edit.type_id(&Type::U32));
        let (before, after) = edit.open_gap(at);
        let trips = edit.splat(edit.terminator(before), word, step.trips.into(), step.opaque);
        let header = edit.add_block_after(before);
        let body = if step.two_blocks { edit.add_block_after(header) } else { header };
        edit.retarget(before, after, header);

        let (start, zero) = (edit.constant_of(ty, &step.start()), edit.u32(0));
        let (next_value, next_count) = (edit.fresh_id(), edit.fresh_id());
        let value = edit.add_phi(header, ty, [(start, before), (next_value, body)]);
        let count = edit.add_phi(header, word, [(zero, before), (next_count, body)]);
        let (end, decrement, one) =
            (At::EndOf(body), edit.constant_of(ty, &[step.decrement]), edit.u32(1));
        for (result, mut inst) in [
            (next_value, Inst::typed(Op::ISub, ty, [value, decrement])),
            (next_count, Inst::typed(Op::IAdd, word, [count, one])),
        ] {
            inst.result = Some(result);
            edit.insert(end, inst);
        }
        let bool_type = edit.type_id(&Type::Bool);
        let again = edit.value(end, Op::ULessThan, bool_type, [next_count, trips]);
        edit.loop_merge(At::EndOf(header), after, body);
        if step.two_blocks {
            edit.statement(At::EndOf(header), Op::Branch, [body]);
        }
        edit.statement(end, Op::BranchConditional, [again, header, after]);
        edit.facts.set_trip_count(header, step.trips);

        let (last, constant) =
            (edit.add_phi(after, ty, [(next_value, body)]), edit.constant(&step.constant));
        edit.facts.add_synonym(last, constant);
    }

    fn simpler(&self) -> Vec<Self> {
        let fewer = (1..self.trips.min(3)).map(|trips| self.with(trips, self.opaque));
        fewer.chain(self.opaque.then(|| self.with(self.trips, false))).collect()
    }
}

impl AddLoopToCreateIntConstantSynonym {
    fn with(&self, trips: u32, opaque: bool) -> Self {
        Self { at: self.at.clone(), constant: self.constant.clone(), trips, opaque, ..*self }
    }

    fn start(&self) -> Vec<u64> {
        let taken = self.decrement.wrapping_mul(self.trips.into());
        let bits = if self.constant.bits.is_empty() { &[0] } else { &self.constant.bits[..] };
        bits.iter().map(|bits| bits.wrapping_add(taken)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Case;

    #[test]
    fn the_loop_ends_at_the_constant() {
        const KIND: &str = "add_loop_to_create_int_constant_synonym";
        let mut case = Case::compute(
            "void main() { for (int i = 0; i < 2; i++) result[me] += data[me] * 3; }",
        );
        let at = case.nth(Op::IMul, 0);
        let step = |ty, trips| json!({ "at": at, "constant": { "type": ty, "bits": [3] }, "decrement": 1u32 << 31, "trips": trips, "two_blocks": false, "opaque": true });
        for (ty, trips) in [("f32", 2), ("i32", 0), ("i32", 33)] {
            case.refuse(KIND, step(ty, trips));
        }
        case.apply(KIND, step("i32", 3));
        case.apply(
            "replace_id_with_synonym",
            json!({ "inst": at, "operand": 1, "synonym": "1.Phi~3" }),
        );
        case.fuzz(&[KIND, "replace_id_with_synonym", "add_opphi_synonym"]);
    }
}
