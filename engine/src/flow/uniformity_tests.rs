//! The uniformity analysis of `spvfuzz_ir`, tried on GLSL, which that crate cannot compile.

use spvfuzz_ir::{Id, Op, Version};
use spvfuzz_job::Stage;

use crate::testing::Case;

/// The blocks with an `OpBitReverse`, which each source uses to mark places.
fn marked_blocks(case: &Case) -> Vec<Id> {
    case.all(Op::BitReverse).into_iter().filter_map(|mark| case.view.block_of(mark)).collect()
}

fn compute(body: &str) -> Case {
    let source = format!(
        "#version 450
        layout(local_size_x = 4) in;
        layout(binding = 0) uniform U {{ int n; }};
        layout(binding = 1) buffer B {{ int x; }};
        #define me int(gl_LocalInvocationIndex)
        #define MARK x = bitfieldReverse(x);
        {body}"
    );
    Case::glsl(&source, Stage::Compute, Version(1, 0))
}

#[test]
fn flow_is_uniform_again_only_where_all_invocations_leave_a_construct_together() {
    let (u, d) = (true, false);
    let sources: [(&str, &[bool]); 9] = [
        ("void main() { if (me > 1) { MARK if (n > 0) x++; MARK } MARK }", &[d, d, u]),
        ("void main() { for (int i = 0; i < n + int(gl_WorkGroupID.x); i++) MARK }", &[u]),
        (
            "void main() { for (int i = 0; i < n; i++) { MARK if (me == i) continue; } MARK }",
            &[d, u],
        ),
        ("void main() { for (int i = 0; i < n; i++) if (me == i) return; MARK }", &[d]),
        ("void main() { int a = 0; if (me > 1) a = 1; if (a > 0) MARK if (x > 0) MARK }", &[d, d]),
        (
            "void set(out int a) { a = me; } int same(int a) { return a; }
            void main() { int a; set(a); if (a > 0) MARK if (same(n) > 0) MARK }",
            &[d, u],
        ),
        ("void f() { MARK } void main() { f(); if (me > 1) f(); MARK }", &[u, d]),
        ("void f() { if (me > 1) return; x++; } void main() { f(); if (n > 0) MARK }", &[d]),
        ("void f() { if (n > 1) return; x++; } void main() { f(); if (n > 0) MARK }", &[u]),
    ];
    for (source, expected) in sources {
        let case = compute(source);
        let found = marked_blocks(&case).into_iter().map(|label| case.view.is_uniform_block(label));
        assert_eq!(found.collect::<Vec<bool>>(), expected, "{source}");
    }
}

#[test]
fn a_discard_in_a_callee_leaves_the_caller_divergent() {
    let source = "#version 450
        layout(location = 0) out int x;
        void clip() { if (gl_FragCoord.x > 3.0) discard; }
        void main() { if (true) x = bitfieldReverse(x); clip(); if (true) x = bitfieldReverse(x); }";
    let case = Case::glsl(source, Stage::Fragment, Version(1, 0));
    let found = marked_blocks(&case).into_iter().map(|label| case.view.is_uniform_block(label));
    assert!(found.eq([true, false]));
}

#[test]
fn invocations_may_not_part_on_the_way_to_a_barrier_in_flow_that_is_not_known_to_be_uniform() {
    let case = compute(
        "void wait() { barrier(); } void f() { MARK }
        void main() { MARK if (x > 0) { MARK f(); wait(); if (n > 0) MARK } }",
    );
    let found = marked_blocks(&case).into_iter().map(|label| case.view.may_diverge_in(label));
    assert_eq!(found.collect::<Vec<bool>>(), [true, false, true, false]);
}
