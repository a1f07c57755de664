use spirv::LoopControl;
use spvfuzz_ir::Version;

use crate::flow::blocks_between;
use crate::kinds::prelude::*;

/// Sets a loop's hints. Its promises, such as `MaxIterations`, are dropped and never added.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SetLoopControl {
    header: Name,
    /// `Unroll`, `DontUnroll` or neither.
    unroll: Option<bool>,
    peel_count: Option<u32>,
    partial_count: Option<u32>,
}

register!(SetLoopControl);

impl Transformation for SetLoopControl {
    const NAME: &str = "set_loop_control";
    const SUMMARY: &str = "Sets or clears the unrolling and peeling hints of a loop.";
    const WEIGHT: u32 = 4;
    type Plan = (InstRef, Vec<Operand>);

    fn propose(view: &View, pick: &mut Picker<'_>) -> Option<Self> {
        let header = view.name_of(view.block_of(pick.inst_of(&[Op::LoopMerge], |_| true)?)?)?;
        let unroll = pick.one_of(&[None, Some(true), Some(false)])?;
        let has_counts = view.version() >= Version(1, 4) && unroll != Some(false);
        let mut count = || (has_counts && pick.coin()).then(|| pick.range(1..5));
        Some(Self { header, unroll, peel_count: count(), partial_count: count() })
    }

    fn check(&self, view: &View) -> Option<Self::Plan> {
        let header = view.find_block(&self.header).filter(|&label| view.is_loop_header(label))?;
        let merge = view.block_end(header);
        let mut control = LoopControl::NONE;
        control.set(LoopControl::UNROLL, self.unroll == Some(true));
        control.set(LoopControl::DONT_UNROLL, self.unroll == Some(false));
        control.set(LoopControl::PEEL_COUNT, self.peel_count.is_some());
        control.set(LoopControl::PARTIAL_COUNT, self.partial_count.is_some());
        let counts = || self.peel_count.into_iter().chain(self.partial_count);
        let words: Vec<u32> = std::iter::once(control.bits()).chain(counts()).collect();
        let is_allowed = |count| {
            count <= MAX_COUNT && view.version() >= Version(1, 4) && self.unroll != Some(false)
        };
        let fits = counts().all(is_allowed)
            && view[merge].words_from(2).ne(words.iter().copied())
            && (self.unroll != Some(true) || is_cheap_to_unroll(view, header, view[merge].id(0)?));
        fits.then(|| (merge, words.into_iter().map(Operand::Literal).collect()))
    }

    fn apply((merge, control): Self::Plan, edit: &mut Edit<'_>) {
        edit.modify(merge, |inst| {
            inst.operands.truncate(2);
            inst.operands.extend(control);
        });
    }
}

const MAX_COUNT: u32 = 8;

/// Some compilers obey `Unroll` whatever it costs. So the loop must hold no other, and compare
/// with no large constant, which may be its trip count.
fn is_cheap_to_unroll(view: &View, header: Id, merge: Id) -> bool {
    const MAX_TRIPS: u32 = 64;
    let blocks = blocks_between(view, header, merge);
    let branches = blocks.iter().map(|&label| &view[view.terminator(label)]);
    let exits = branches.filter(|branch| branch.op == Op::BranchConditional);
    let compared = exits.filter_map(|branch| view.def(branch.id(0)?)).flat_map(Inst::ids);
    let starts = view.phis(header).flat_map(|phi| view[phi].ids());
    let mut bounds = compared.chain(starts).filter_map(|id| view.constant_u32(id));
    !blocks[1..].iter().any(|&label| view.is_loop_header(label))
        && bounds.all(|bound| (bound as i32).unsigned_abs() <= MAX_TRIPS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::flow::samples;
    use crate::testing::Case;

    const KIND: &str = SetLoopControl::NAME;

    #[test]
    fn counts_need_version_1_4_and_a_long_loop_is_not_unrolled() {
        let source = "#version 450
            layout(binding = 0) buffer B { int x; };
            void main() { for (int i = 0; i < 4; i++) x += i; for (int i = 0; i < 9999; i++) x ^= i; }";
        let step = |case: &Case, index, unroll| json!({ "header": samples::header(case, index), "unroll": unroll, "peel_count": 2, "partial_count": 3 });
        let old = Case::glsl(source, Stage::Compute, Version(1, 3));
        old.refuse(KIND, step(&old, 0, true));
        let mut case = Case::glsl(source, Stage::Compute, Version(1, 4));
        case.refuse(KIND, step(&case, 0, false));
        case.refuse(KIND, step(&case, 1, true));
        case.apply(KIND, step(&case, 0, true));
        assert!(case.view[case.all(Op::LoopMerge)[0]].words_from(3).eq([2, 3]));
    }
}
