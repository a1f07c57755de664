//! Which stage of a reduced pipeline a finding is about.
//!
//! A failure of a whole pipeline is first put down to its last stage, where it shows. Reduction then
//! leaves that stage with nothing but the code that stores its inputs, if the fault is an earlier one's.

use spvfuzz_ir::{Module, Op};

use crate::reduce::Stage;

/// What a stage needs to store an input at its own place in a buffer.
const PASSING_ON: [Op; 7] = [
    Op::Load,
    Op::Store,
    Op::AccessChain,
    Op::CompositeExtract,
    Op::ConvertFToU,
    Op::IMul,
    Op::IAdd,
];

/// How many of its instructions do more than pass values on, and how many it has in all.
fn work_in(words: &[u32]) -> (usize, usize) {
    let Ok(module) = Module::from_words(words) else { return (0, 0) };
    let insts = module.functions().iter().flat_map(|&function| module.body(function));
    let ops = Vec::from_iter(insts.map(|inst| module[inst].op).filter(|&op| op != Op::Return));
    (ops.iter().filter(|op| !PASSING_ON.contains(op)).count(), ops.len())
}

/// The shader that does the most, if the one under test is empty or only passes its inputs on.
pub fn other_than_tested(stage: &Stage) -> Option<usize> {
    let case = &stage.failing.case;
    let module = Module::from_words(case.words()).ok()?;
    let is_own_fault =
        stage.first_wrong().is_some_and(|own| module.op_of(own.blamed) != Some(Op::Load));
    let (own_work, own_size) = work_in(case.words());
    if is_own_fault || own_work > 0 {
        return None;
    }
    let works = case.job.stages_in_use().map(|own| (&case.job.shaders[own.shader], own.shader));
    let works = works.filter(|(shader, _)| !shader.generated);
    let ((work, size), shader) =
        works.map(|(shader, index)| (work_in(&shader.words), index)).max()?;
    (work > 0 || (own_size == 0 && size > 0)).then_some(shader)
}
