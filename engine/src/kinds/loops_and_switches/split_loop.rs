use crate::flow::Loop;
use crate::kinds::prelude::*;

/// Ends a loop after some iterations, and leaves any more to a copy of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SplitLoop {
    header: Name,
    after: u8,
    opaque: bool,
}

register!(SplitLoop);

impl Transformation for SplitLoop {
    const NAME: &str = "split_loop";
    const SUMMARY: &str =
        "Splits a loop into two, the second of which carries on where the first stops.";
    const WEIGHT: u32 = 4;
    const ENABLES: &[&str] = &["unroll_loop", "set_loop_control"];
    type Plan = (Loop, u32, bool);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let header = Loop::pick(pick, |each| each.is_worth_splitting(view))?;
        Some(Self { header, after: pick.range(1..5) as u8, opaque: pick.coin() })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let looping = Loop::find(view, &self.header).filter(|each| each.extent.can_copy(view))?;
        Some((looping, self.after.into(), self.opaque))
    }

    fn apply((looping, after, opaque): Self::Plan, edit: &mut Edit<'_>) {
        let ty = edit.type_id(&Type::U32);
        looping.split(edit, after, |edit, at| edit.splat(at, ty, after.into(), opaque));
    }

    fn simpler(&self) -> Vec<Self> {
        Vec::from_iter(self.opaque.then(|| Self { opaque: false, ..self.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::flow::samples;

    const KIND: &str = SplitLoop::NAME;

    #[test]
    fn the_second_loop_carries_on_only_if_the_first_was_cut_short() {
        for after in [0, 2, 4] {
            let mut case = samples::tangle();
            let loops = case.count(Op::LoopMerge);
            case.refuse(
                KIND,
                json!({ "header": case.nth(Op::Label, 0), "after": after, "opaque": true }),
            );
            case.apply(
                KIND,
                json!({ "header": samples::header(&case, 0), "after": after, "opaque": true }),
            );
            assert_eq!(case.count(Op::LoopMerge), loops + 2);
        }
        samples::tangle().fuzz_briefly(&[KIND, "merge_blocks"]);
    }
}
