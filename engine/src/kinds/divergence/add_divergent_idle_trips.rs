use super::parting::MAX_TRIPS;
use crate::flow::{Loop, OpenLoop};
use crate::invocation::Numbering;
use crate::kinds::prelude::*;

/// Makes each invocation skip some of a loop's first trips with a continue that changes nothing, so
/// that neighbours are at different iterations on the same trip.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddDivergentIdleTrips {
    header: Name,
    /// Added to the invocation's number, whose low bits then say which trips it skips.
    offset: u32,
}

register!(AddDivergentIdleTrips);

impl Transformation for AddDivergentIdleTrips {
    const NAME: &str = "add_divergent_idle_trips";
    const SUMMARY: &str = "Makes invocations sit out different trips of a loop.";
    const WEIGHT: u32 = 6;
    type Plan = (Loop, Numbering, u32);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let header = Loop::pick(pick, |each| each.can_open(view))?;
        Some(Self { header, offset: pick.range(0..8) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let looping = Loop::find(view, &self.header)?;
        let numbering = view.numbering(view.terminator(looping.header))?;
        (looping.can_open(view) && looping.may_fall_out_of_step(view)).then_some((
            looping,
            numbering,
            self.offset,
        ))
    }

    fn apply((looping, numbering, offset): Self::Plan, edit: &mut Edit<'_>) {
        let OpenLoop { header, last, latch, .. } = looping.open(edit);
        let first = edit[edit.terminator(header)].id(0).expect("the header ends in a plain branch");
        let gate = edit.gather(first, &[header]);
        for phi in edit.phis(header).collect::<Vec<InstRef>>() {
            keep_when_idle(edit, phi, [gate, last], latch);
        }
        let all_skips = |edit: &mut Edit<'_>, at| {
            let number = edit.invocation_number(at, numbering);
            let number = edit.with_u32(at, Op::IAdd, number, offset);
            edit.with_u32(at, Op::BitwiseAnd, number, (1 << MAX_TRIPS) - 1)
        };
        let skips = edit.carry(header, latch, all_skips, |edit, at, old| {
            edit.with_u32(at, Op::ShiftRightLogical, old, 1)
        });
        let at = edit.terminator(gate);
        let next_skip = edit.with_u32(at, Op::BitwiseAnd, skips, 1);
        let is_idle = edit.compare_u32(at, Op::INotEqual, next_skip, 0);
        edit.branch_if(gate, is_idle, [latch, first]);
        let trips = edit.facts.trip_count(header).unwrap_or(crate::budget::ASSUMED_TRIPS);
        edit.facts.set_trip_count(header, trips + MAX_TRIPS);
        let function = edit.block(header).function();
        edit.restore_layout(function);
    }
}

/// Makes a phi of the header keep its value on a trip that goes straight from `gate` to `latch`.
fn keep_when_idle(
    edit: &mut Edit<'_>,
    phi: InstRef,
    [gate, last]: [Id; 2],
    latch: Id,
) -> Option<()> {
    let (index, (next, _)) =
        edit[phi].incoming().enumerate().find(|(_, input)| input.1 == latch)?;
    let current = edit[phi].result?;
    edit.make_for(Some(phi));
    let kept = edit.add_phi_like(latch, phi, vec![(current, gate), (next, last)]);
    edit.make_for(None);
    edit.set_operand(Use { inst: phi, operand: index * 2 }, kept);
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;

    const KIND: &str = AddDivergentIdleTrips::NAME;

    #[test]
    fn idle_trips_change_nothing_and_never_pass_a_barrier() {
        let case = samples::convergent();
        case.refuse(KIND, json!({ "header": samples::header(&case, 0), "offset": 0 }));
        let mut case = samples::tangle();
        case.apply(KIND, json!({ "header": samples::header(&case, 0), "offset": 5 }));
        assert_eq!(case.count(Op::ShiftRightLogical), 1);
        case.fuzz_briefly(&[KIND, "merge_blocks"]);
    }
}
