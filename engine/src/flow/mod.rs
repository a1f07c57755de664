//! What the kinds that reshape control flow have in common.

mod edges;
mod extent;
mod fall_through;
mod jump;
mod loops;
mod repair;
mod selection;
mod sources;
mod span;
#[cfg(test)]
mod uniformity_tests;

pub(crate) use extent::{Extent, blocks_between};
pub(crate) use fall_through::{Cases, CasesName};
pub(crate) use jump::{DeadJump, Leaves};
pub(crate) use loops::{Loop, OpenLoop};
pub(crate) use selection::Selection;
pub(crate) use span::{Region, Span, SpanName, next_in_line};

#[cfg(test)]
pub(crate) mod samples {
    use crate::testing::Case;

    /// Nested loops with every sort of early exit, a switch, and values that outlive their loops.
    pub fn tangle() -> Case {
        let source = "
            int find(int x) { for (int i = 0; i < 5; i++) if (data[i] > x) return i; return -1; }
            void main() {
                int a = me, b = 1, last = 0;
                for (int i = 0; i < me + 3; i++) {
                    int t = a; a = b; b = t + i;
                    if (b == 3) continue;
                    do { last += data[i] & 3; last++; } while (last < b);
                    if (last > 25) break;
                    switch (b & 3) {
                        case 0: if (a > 2) break; a += 5; break;
                        case 1: case 3: a ^= 9; break;
                        default: result[me + 4] += a;
                    }
                }
                if (a > 6) b *= find(a); else result[me + 8] = last;
                result[me] = a * 1000 + b * 50 + last;
            }";
        Case::optimized(source, &["--ssa-rewrite", "--eliminate-dead-code-aggressive"])
    }

    /// The first loop holds a barrier in uniform flow, and the second a ballot in divergent flow.
    pub fn convergent() -> Case {
        let source = "#version 450
            #extension GL_KHR_shader_subgroup_ballot : require
            layout(local_size_x = 4) in;
            layout(binding = 0) buffer B { uint data[]; };
            void main() {
                uint me = gl_LocalInvocationIndex;
                for (uint i = 0; i < 3; i++) { data[me] *= 3; barrier(); }
                for (uint i = 0; i < me; i++) { data[me] -= 1; data[me] ^= subgroupBallot(true).x; }
            }";
        Case::glsl(source, spvfuzz_job::Stage::Compute, spvfuzz_ir::Version(1, 3))
    }

    /// The name of the header of the loop at `index`.
    pub fn header(case: &Case, index: usize) -> crate::name::Name {
        let merge = case.all(spvfuzz_ir::Op::LoopMerge)[index];
        case.view.name_of(case.view.block_of(merge).unwrap()).unwrap()
    }
}
