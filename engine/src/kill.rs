//! What steps have to allow for because `OpKill` may only demote an invocation to a helper.
//!
//! Such an invocation goes on at the end of the construct around the `OpKill`, along an edge that
//! the control-flow graph does not have. It writes nothing, but it must still end and stay in
//! bounds. A device may also leave it out of subgroup operations, while the `HelperInvocation`
//! built-in still says that it is no helper.

use rustc_hash::FxHashSet;
use spvfuzz_ir::{Id, InstRef, Op, TypeKind};

use crate::view::View;

impl View {
    /// Whether an invocation may run `at` after it has executed `OpKill`. It errs towards "yes".
    pub fn may_follow_kill(&self, at: InstRef) -> bool {
        let killers = self.killers();
        if killers.is_empty() || self.is_dead_inst(at) {
            return false;
        }
        let calls = self.with_calls_leading_to(vec![at]);
        self.may_be_called_anywhere(at)
            || calls.iter().any(|&own| killers.iter().any(|&kill| self.may_run_before(kill, own)))
    }

    /// How many `OpKill`s may run whose hidden edge would change what steps rely on: which values
    /// are available, what a phi gives, or which blocks can be reached.
    pub fn irregular_kills(&self) -> usize {
        let blocks = self.live_kills().filter_map(|kill| self.block_of(kill));
        blocks.filter(|&label| !self.resumes_regularly(label)).count()
    }

    fn resumes_regularly(&self, killing: Id) -> bool {
        let cfg = self.cfg_of(killing);
        let Some(around) = cfg.constructs_around(killing).next() else {
            return self.value_kind(self.block(killing).function()) == TypeKind::Void;
        };
        // Directly in a loop, the invocation would start an iteration that nothing has counted on.
        around.continue_target.is_none()
            && self.phis(around.merge).next().is_none()
            && cfg.immediate_dominator(around.merge).is_some_and(|up| cfg.dominates(up, killing))
    }

    fn live_kills(&self) -> impl Iterator<Item = InstRef> {
        let mut kills = self.candidates_with_op(Op::Kill).to_vec();
        kills.sort_unstable_by_key(|kill| kill.0);
        kills.dedup();
        kills.into_iter().filter(|&kill| self.may_run(kill) && self[kill].op == Op::Kill)
    }

    fn may_run(&self, inst: InstRef) -> bool {
        self.block_of(inst).is_some_and(|it| self.cfg_of(it).is_reachable(it) && !self.is_dead(it))
    }

    /// The `OpKill`s that may run, and the calls that lead to them.
    fn killers(&self) -> Vec<InstRef> {
        self.with_calls_leading_to(self.live_kills().collect())
    }

    fn with_calls_leading_to(&self, mut insts: Vec<InstRef>) -> Vec<InstRef> {
        let (mut seen, mut done) = (FxHashSet::default(), 0);
        while let Some(&inst) = insts.get(done) {
            if let Some(function) = self.function_of(inst).filter(|&own| seen.insert(own)) {
                insts.extend(self.calls_to(function).filter(|&call| self.may_run(call)));
            }
            done += 1;
        }
        insts
    }

    /// Whether one call of a function may run both instructions, in this order.
    fn may_run_before(&self, first: InstRef, second: InstRef) -> bool {
        let (Some((from, start)), Some((to, end))) = (self.position(first), self.position(second))
        else {
            return false;
        };
        if self.function_of(first) != self.function_of(second) {
            return false;
        }
        let cfg = self.cfg_of(from);
        let outermost_loop = |label| cfg.loops_around(label).last().map(|own| own.header);
        let rank = |label| cfg.structured_order().position(|own| own == label);
        outermost_loop(from).is_some_and(|header| outermost_loop(to) == Some(header))
            || (rank(from), start) < (rank(to), end)
    }
}

#[cfg(test)]
mod tests {
    use spvfuzz_ir::Version;
    use spvfuzz_job::Stage;

    use super::*;
    use crate::testing::Case;

    fn fragment(code: &str) -> Case {
        let source = format!("#version 450\nlayout(location = 0) flat in int n; int x;\n{code}");
        Case::glsl(&source, Stage::Fragment, Version(1, 3))
    }

    #[test]
    fn code_follows_a_kill_in_order_through_loops_and_through_calls() {
        for (code, follows) in [
            ("void main() { x = n * 3; if (n > 1) discard; }", false),
            ("void main() { if (n > 1) discard; x = n * 3; }", true),
            ("void main() { while (x < 9) { x = n * 3; if (n > 1) discard; } }", true),
            ("void f() { if (n > 1) discard; } void main() { f(); x = n * 3; }", true),
            ("void f() { x = n * 3; } void main() { f(); if (n > 1) discard; }", false),
            ("void f() { x = n * 3; if (n > 1) discard; } void main() { f(); }", false),
            ("void f() { x = n * 3; if (n > 1) discard; } void main() { f(); f(); }", true),
        ] {
            let case = fragment(code);
            assert_eq!(case.view.may_follow_kill(case.all(Op::IMul)[0]), follows, "{code}");
        }
    }

    #[test]
    fn a_kill_is_irregular_if_going_on_from_it_skips_a_definition_or_repeats_a_loop() {
        for (code, count) in [
            ("void main() { while (x < 9) { if (n > 1) discard; x++; } }", 0),
            ("void main() { if (n > 1) discard; else x = n; }", 1),
            ("void main() { while (x < 9) { discard; } }", 1),
            ("int f() { if (n > 1) return 1; discard; } void main() { x = f(); }", 1),
        ] {
            assert_eq!(fragment(code).view.irregular_kills(), count, "{code}");
        }
    }
}
