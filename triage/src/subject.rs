//! Which stage of a reduced pipeline a finding is about.
//!
//! A failure of a whole pipeline is first put down to its last stage, where it shows. Reduction then
//! leaves that stage with nothing but the code that stores its inputs, if the fault is an earlier one's.

use spvfuzz_harness::runner::Case;
use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::spirv::StorageClass;
use spvfuzz_ir::{Module, Op};
use spvfuzz_job::reflect::is_varying;

use crate::reduce::{self, Stage};

/// What a stage needs to store an input at its own place in a buffer, or to put out a vertex.
const PASSING_ON: [Op; 10] = [
    Op::EmitVertex,
    Op::EndPrimitive,
    Op::SetMeshOutputsEXT,
    Op::Load,
    Op::Store,
    Op::AccessChain,
    Op::CompositeExtract,
    Op::ConvertFToU,
    Op::IMul,
    Op::IAdd,
];

/// A stage's module. If it still writes a varying, the code for its built-ins is left out: reduction
/// has to keep that to place the vertices, so its being there says nothing about the fault.
pub fn without_placing(case: &Case, shader: usize) -> Option<Module> {
    let editable = EditableCase::open(case, shader)?;
    let module = &editable.module;
    let is_to_varying = |store| {
        let root =
            module.pointer_root(module[store].id(0).filter(|_| module[store].op == Op::Store)?);
        (module.pointee(root)?.0 == StorageClass::Output)
            .then(|| is_varying(module, root, StorageClass::Output))
    };
    let placing = Vec::from_iter(module.all_insts().filter(|&it| is_to_varying(it) == Some(false)));
    let has_varying = module.all_insts().any(|it| is_to_varying(it) == Some(true));
    let cut = has_varying.then(|| reduce::without(editable.clone(), &placing)).flatten();
    Some(cut.unwrap_or(editable).module)
}

/// How many of its instructions do more than pass values on, and how many it has in all.
fn work_in(module: &Module) -> (usize, usize) {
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
    let (own_work, own_size) = work_in(&module);
    if is_own_fault || own_work > 0 {
        return None;
    }
    let shaders = case.job.stages_in_use().map(|own| own.shader);
    let shaders = shaders.filter(|&shader| !case.job.shaders[shader].generated);
    let work = |shader| Some((work_in(&without_placing(case, shader)?), shader));
    let ((work, size), shader) = shaders.filter_map(work).max()?;
    (work > 0 || (own_size == 0 && size > 0)).then_some(shader)
}
