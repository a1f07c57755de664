//! Branches, calls, phis, composites and constants.

use spvfuzz_reference::{Options, Refusal};

use super::support::*;

#[test]
fn invocations_take_their_own_paths() {
    let job = shape(4, 1, 8).glsl(
        "int calls = 0;
         int collatz(int x, out int peak) {
           calls++; peak = x;
           for (int steps = 0;; steps++) {
             if (x == 1) return steps;
             if (x % 2 == 0) { x /= 2; continue; }
             x = 3 * x + 1; peak = max(peak, x);
           }
         }",
        "int peak, total = 0;
         o[id] = collatz(n[id + 1], peak) * 100 + peak;
         switch (n[id]) { case 0: total += 1; case 2: total += 10; break; case 3: collatz(1, peak);
                          default: total += 100; }
         o[id + 4] = total * calls;",
    );
    assert_gives(&job, "1 102 716 204 11 100 10 200");
}

#[test]
fn phis_swap_at_once() {
    let job = shape(1, 1, 4).assembly(
        "",
        "",
        "",
        "OpBranch %head
         %head = OpLabel
         %a = OpPhi %int %c7 %entry %b %head
         %b = OpPhi %int %c9 %entry %a %head
         %i = OpPhi %int %c0 %entry %next %head
         %next = OpIAdd %int %i %c1
         %more = OpSLessThan %bool %next %n2
         OpLoopMerge %end %head None
         OpBranchConditional %more %head %end
         %end = OpLabel
         OpStore %o0 %a\nOpStore %o1 %b\nOpStore %o2 %i\nOpReturn",
    );
    assert_gives(&job, "9 7 1 99");
}

#[test]
fn composites_and_specialization_constants() {
    let mut job = shape(1, 1, 4).assembly(
        "",
        "OpDecorate %given SpecId 3",
        "%given = OpSpecConstant %int 1
         %length = OpSpecConstantOp %int IAdd %given %c1
         %ivec2 = OpTypeVector %int 2
         %array = OpTypeArray %ivec2 %length
         %pair = OpSpecConstantComposite %ivec2 %given %length
         %swapped = OpSpecConstantOp %ivec2 VectorShuffle %pair %pair 3 0
         %zeros = OpConstantNull %array",
        "%array1 = OpCompositeInsert %array %swapped %zeros 4
         %is = OpIEqual %bool %n1 %c1
         %array2 = OpSelect %array %is %array1 %zeros
         %last = OpCompositeExtract %ivec2 %array2 4
         %first = OpVectorExtractDynamic %int %last %n0
         %changed = OpVectorInsertDynamic %ivec2 %last %c8 %n0
         %holes = OpVectorShuffle %ivec2 %changed %last 4294967295 0
         %hole = OpCompositeExtract %int %holes 0
         %eight = OpCompositeExtract %int %holes 1
         %four = OpCompositeExtract %int %changed 1
         OpStore %o0 %first\nOpStore %o1 %hole\nOpStore %o2 %eight\nOpStore %o3 %four\nOpReturn",
    );
    job.pipelines[0].stages[0].specialization.push((3, 4));
    assert_outline(&job, "5 ? 8 4");
}

#[test]
fn an_instruction_is_refused_only_if_it_runs() {
    let job = |input| {
        shape(1, 1, 4).assembly(
            "OpCapability ShaderClockKHR\nOpExtension \"SPV_KHR_shader_clock\"",
            "",
            "%uint = OpTypeInt 32 0\n%uvec2 = OpTypeVector %uint 2",
            &format!(
                "%live = OpIEqual %bool {input} %c1
                 OpSelectionMerge %end None\nOpBranchConditional %live %then %end
                 %then = OpLabel\n%time = OpReadClockKHR %uvec2 %c3\nOpBranch %end
                 %end = OpLabel\nOpStore %o0 %c5\nOpReturn"
            ),
        )
    };
    assert_outline(&job("%n0"), "5 99 99 99");
    assert_eq!(judged(&job("%n0")).blocks_reached[0].len(), 2);
    assert_unsupported(&job("%n1"), "OpReadClockKHR");
}

#[test]
fn reaching_unreachable_code_is_undefined() {
    assert_undefined(&shape(1, 1, 4).assembly("", "", "", "OpUnreachable"), &["OpUnreachable"]);
}

#[test]
fn an_endless_loop_runs_out_of_steps() {
    let job = shape(2, 1, 1).glsl("", "while (n[0] == 0) {}");
    let options = Options { max_steps: 10_000, ..Options::default() };
    assert_eq!(judge_with(&job, 8, &options).err(), Some(Refusal::OutOfSteps));
}

#[test]
fn a_huge_dispatch_is_refused_at_once() {
    assert_unsupported(&shape(1024, 65_535, 1).glsl("", ""), "invocations");
}
