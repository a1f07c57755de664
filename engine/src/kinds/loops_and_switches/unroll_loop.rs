use crate::flow::{Loop, OpenLoop};
use crate::kinds::prelude::*;

/// Makes each trip of a loop do two iterations, each with its own test.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct UnrollLoop {
    header: Name,
}

register!(UnrollLoop);

impl Transformation for UnrollLoop {
    const NAME: &str = "unroll_loop";
    const SUMMARY: &str = "Unrolls a loop to two iterations a trip.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["merge_blocks", "set_loop_control"];
    type Plan = Loop;

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        Some(Self { header: Loop::pick(pick, |each| each.can_copy_body(view))? })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        Loop::find(view, &self.header).filter(|each| each.can_copy_body(view))
    }

    fn apply(looping: Self::Plan, edit: &mut Edit<'_>) {
        let OpenLoop { header, last, latch, blocks, .. } = looping.open(edit);
        let copies = edit.copy_region(&blocks, last);
        let second = copies.get(header);
        let loop_merge = edit.block_end(second);
        edit.remove(loop_merge);
        edit.retarget(last, latch, second);
        edit.resume_in_copy(header, &copies, last, latch, false);
        // The budget is to count the same iterations as before, in half as many trips.
        let trips = edit.facts.trip_count(header).unwrap_or(crate::budget::ASSUMED_TRIPS);
        edit.facts.set_trip_count(header, trips.div_ceil(2));
        edit.repair(header, &blocks, &copies);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = UnrollLoop::NAME;

    #[test]
    fn a_synonym_from_one_iteration_is_not_taken_for_the_next() {
        let source = "void main() { int s = me, x; do { s += 3; x = s * 2; } while (x - 1 < 20); result[me] = x; }";
        let mut case =
            Case::optimized(source, &["--ssa-rewrite", "--eliminate-dead-code-aggressive"]);
        let product = case.nth(Op::IMul, 0);
        case.apply("add_synonym", json!({ "at": case.nth(Op::Return, 0), "value": product, "form": "copy", "opaque": false }));
        case.apply(KIND, json!({ "header": samples::header(&case, 0) }));
        assert_eq!((case.count(Op::IMul), case.count(Op::LoopMerge)), (2, 1));
        assert!(case.view.facts.data_of(case.view.find_id(&product).unwrap()).is_empty());
        samples::tangle().fuzz_briefly(&[KIND, "add_dead_break", "merge_blocks"]);
    }

    #[test]
    fn refuses_a_continue_from_inside_a_switch() {
        let case = Case::compute(
            "void main() { for (int i = 0; i < 3; i++) { switch (i) { case 1: continue; } result[me] += i; } }",
        );
        case.refuse(KIND, json!({ "header": samples::header(&case, 0) }));
    }
}
