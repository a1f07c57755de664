use super::parting::{MAX_TRIPS, own_trips};
use crate::flow::Loop;
use crate::invocation::Numbering;
use crate::kinds::prelude::*;

/// Ends a loop after a number of iterations that differs by invocation, and leaves any more to a
/// copy of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SplitLoopDivergently {
    header: Name,
    /// Added to the invocation's number, to give that number.
    offset: u32,
}

register!(SplitLoopDivergently);

impl Transformation for SplitLoopDivergently {
    const NAME: &str = "split_loop_divergently";
    const SUMMARY: &str = "Splits a loop into two, at a different iteration in each invocation.";
    const WEIGHT: u32 = 5;
    type Plan = (Loop, Numbering, u32);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let header = Loop::pick(pick, |each| each.is_worth_splitting(view))?;
        Some(Self { header, offset: pick.range(0..4) })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let looping = Loop::find(view, &self.header)?;
        let numbering = view.numbering(view.terminator(looping.header))?;
        (looping.extent.can_copy(view) && looping.may_fall_out_of_step(view)).then_some((
            looping,
            numbering,
            self.offset,
        ))
    }

    fn apply((looping, numbering, offset): Self::Plan, edit: &mut Edit<'_>) {
        looping.split(edit, MAX_TRIPS, |edit, at| own_trips(edit, at, numbering, offset));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;

    const KIND: &str = SplitLoopDivergently::NAME;

    #[test]
    fn splits_any_loop_but_one_with_a_barrier() {
        let case = samples::convergent();
        case.refuse(KIND, json!({ "header": samples::header(&case, 0), "offset": 0 }));
        let mut case = samples::tangle();
        let loops = case.count(Op::LoopMerge);
        case.apply(KIND, json!({ "header": samples::header(&case, 1), "offset": 1 }));
        assert_eq!(case.count(Op::LoopMerge), loops + 1);
        case.fuzz_briefly(&[KIND]);
    }
}
