//! Rewrites a job so that a compiler may not rearrange its float arithmetic.
//!
//! Vulkan lets a compiler regroup an expression of any length, and for a long one that leaves almost
//! any result legal. A failure that persists after this rewrite cannot be excused in that way.

use spirv::{Decoration, ExecutionMode, FPFastMathMode, Op};
use spvfuzz_ir::{Editor, InstRef, Module, Operand, Section};
use spvfuzz_job::Job;

/// The fast-math flags that allow no rearrangement.
const KEPT_FLAGS: u32 =
    FPFastMathMode::NOT_NAN.union(FPFastMathMode::NOT_INF).union(FPFastMathMode::NSZ).bits();

/// The job with `NoContraction` on all its float arithmetic. `None` if that changes nothing.
pub fn forbid_regrouping(job: &Job) -> Option<Job> {
    let mut rewritten = None;
    for (index, shader) in job.shaders.iter().enumerate() {
        let mut module = Module::from_words(&shader.words).ok()?;
        forbid_in(&mut module);
        let words = module.to_words();
        if words[..] != shader.words[..] {
            rewritten = Some(rewritten.as_ref().unwrap_or(job).with_shader(index, &words, None));
        }
    }
    rewritten
}

fn is_float_arithmetic(op: Op) -> bool {
    use Op::*;
    let multiplies = (VectorTimesScalar as u32..=Dot as u32).contains(&(op as u32));
    multiplies || matches!(op, FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod | FmaKHR)
}

/// The instructions of a section whose second operand is this decoration or execution mode.
fn declarations(module: &Module, section: Section, op: Op, kind: u32) -> Vec<InstRef> {
    let is_wanted =
        |&inst: &InstRef| module[inst].op == op && module[inst].literal(1) == Some(kind);
    module.section(section).iter().copied().filter(is_wanted).collect()
}

fn forbid_in(module: &mut Module) {
    let (mode, default) = (Decoration::FPFastMathMode, ExecutionMode::FPFastMathDefault);
    let decorations = declarations(module, Section::Annotations, Op::Decorate, mode as u32);
    let defaults =
        declarations(module, Section::ExecutionModes, Op::ExecutionModeId, default as u32);
    // NoContraction may not be used beside fast-math flags, so those are cleared instead.
    let insts = module.functions().iter().flat_map(|&function| module.body(function));
    let undecorated: Vec<_> = insts
        .filter(|&inst| defaults.is_empty() && is_float_arithmetic(module[inst].op))
        .filter_map(|inst| module[inst].result)
        .filter(|&id| {
            !module.has_decoration(id, mode)
                && !module.has_decoration(id, Decoration::NoContraction)
        })
        .collect();
    let flags_of = |inst: InstRef| module[inst].id(3).and_then(|id| module.constant_u32(id));
    let defaults = Vec::from_iter(defaults.into_iter().map(|inst| (inst, flags_of(inst))));

    let mut editor = Editor::new(module);
    for id in undecorated {
        editor.decorate(id, Decoration::NoContraction, &[]);
    }
    for inst in decorations {
        editor.modify(inst, |inst| {
            if let Some(flags) = inst.operands.get_mut(2) {
                *flags = Operand::Literal(flags.word() & KEPT_FLAGS);
            }
        });
    }
    for (inst, flags) in defaults {
        let kept = editor.u32(flags.unwrap_or(0) & KEPT_FLAGS);
        editor.modify(inst, |inst| {
            if let Some(flags) = inst.operands.get_mut(3) {
                *flags = Operand::Id(kept);
            }
        });
    }
}
