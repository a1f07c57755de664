use super::parting::{MAX_TRIPS, own_trips};
use crate::invocation::Numbering;
use crate::kinds::prelude::*;

/// Changes a value on each trip of a loop that invocations leave at different times, and undoes
/// that after it. The counter is uniform inside the loop and divergent outside, which a compiler
/// has to notice. An integer goes up by `stride`, and a boolean flips.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddDivergentLoopSynonym {
    at: Name,
    value: Value,
    stride: u32,
    /// Added to the invocation's number, to give its number of trips.
    offset: u32,
    tests_first: bool,
}

register!(AddDivergentLoopSynonym);

impl Transformation for AddDivergentLoopSynonym {
    const NAME: &str = "add_divergent_loop_synonym";
    const SUMMARY: &str = "Carries a value through a loop whose trip count differs by invocation.";
    const WEIGHT: u32 = 7;
    const ENABLES: &[&str] = &["replace_id_with_synonym"];
    type Plan = (InstRef, Source, Type, Numbering, Self);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let can_carry =
            |id| matches!(view.value_kind(id), TypeKind::Bool | TypeKind::Int { width: 32, .. });
        let (value, at) = pick.used_value(can_carry)?;
        let stride = pick.scalar_bits(TypeKind::Int { width: 32, signed: false }) as u32;
        Some(Self {
            at: view.name(at)?,
            value: view.spell(value)?,
            stride: stride.max(1),
            offset: pick.range(0..4),
            tests_first: pick.coin(),
        })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let at = view.find_place(&self.at).filter(|&at| view.can_split_before(at))?;
        let (value, ty) = view.find_stable_source(&self.value, at)?;
        (matches!(ty, Type::Bool | Type::Int { width: 32, .. })
            && view.may_diverge_in(view.block_of(at)?))
        .then_some(())?;
        Some((at, value, ty, view.numbering(at)?, self.clone()))
    }

    fn apply((at, value, ty, numbering, step): Self::Plan, edit: &mut Edit<'_>) {
        let (is_bool, value, ty) = (ty == Type::Bool, edit.id(&value), edit.type_id(&ty));
        let (before, after) = edit.open_gap(at);
        let start = edit.terminator(before);
        let trips = own_trips(edit, start, numbering, step.offset);
        let body = edit.gather(after, &[before]);
        let (header, latch) = edit.begin_loop(before, body, after, MAX_TRIPS + 1);
        edit.retarget(body, after, latch);
        let stride = edit.u32(step.stride);
        let count = edit.count_iterations(header, latch);
        let carried = edit.carry(
            header,
            latch,
            |_, _| value,
            |edit, at, old| match is_bool {
                true => edit.value(at, Op::LogicalNot, ty, [old]),
                false => edit.value(at, Op::IAdd, ty, [old, stride]),
            },
        );
        let (test, next) = if step.tests_first { (body, latch) } else { (latch, header) };
        let (end, bool_type) = (edit.terminator(test), edit.type_id(&Type::Bool));
        let goes_on = edit.value(end, Op::ULessThan, bool_type, [count, trips]);
        edit.branch_if(test, goes_on, [next, after]);

        let at = edit.block_start(after);
        let synonym = if is_bool {
            let parity = edit.with_u32(at, Op::BitwiseAnd, count, 1);
            let is_odd = edit.compare_u32(at, Op::INotEqual, parity, 0);
            edit.value(at, Op::LogicalNotEqual, ty, [carried, is_odd])
        } else {
            let gained = edit.with_u32(at, Op::IMul, count, step.stride);
            edit.value(at, Op::ISub, ty, [carried, gained])
        };
        edit.facts.add_synonym(synonym, value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = AddDivergentLoopSynonym::NAME;

    #[test]
    fn integers_and_booleans_come_out_as_they_went_in() {
        let original = Case::compute("void main() { result[me] = int(data[me] * 3 > 40); }");
        let step = |at, value, tests_first| json!({ "at": at, "value": value, "stride": 7, "offset": 1, "tests_first": tests_first });
        original.refuse(KIND, step(original.nth(Op::IMul, 0), original.nth(Op::IMul, 0), true));
        for (made, used, synonym) in [
            (Op::IMul, Op::SGreaterThan, "1.ISub"),
            (Op::SGreaterThan, Op::Select, "1.LogicalNotEqual"),
        ] {
            let (mut case, at) = (original.clone(), original.nth(used, 0));
            case.apply(KIND, step(at.clone(), case.nth(made, 0), made == Op::IMul));
            case.apply(
                "replace_id_with_synonym",
                json!({ "inst": at, "operand": 0, "synonym": synonym }),
            );
        }
        samples::tangle().fuzz_briefly(&[KIND, "replace_id_with_synonym"]);
    }
}
