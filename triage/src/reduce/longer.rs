//! Gives loops more iterations, which makes more work for a compiler that unrolls them, and no more code.

use spvfuzz_harness::runner::Case;
use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::{Id, Module, Op, Use};
use spvfuzz_job::tools;

/// In small steps, since a compiler may run out of memory soon after it runs out of time.
const FACTORS: [u64; 7] = [2, 4, 6, 8, 16, 32, 64];

/// The case with the bounds of its outermost loops times each factor, if any has a constant one.
pub fn with_longer_loops(case: &Case) -> impl Iterator<Item = Case> {
    FACTORS.into_iter().filter_map(|factor| {
        let mut editable = EditableCase::open(case, case.shader)?;
        let mut edit = editable.edit();
        let bounds =
            Vec::from_iter(edit.all_insts().filter_map(|it| bound(&edit, edit[it].result?)));
        for &(usage, ty, value) in &bounds {
            let longer = edit.constant_of(ty, &[u64::from(value) * factor]);
            edit.set_operand(usage, longer);
        }
        let is_valid = || tools::validate(&editable.module.to_words()).is_ok();
        (!bounds.is_empty() && is_valid()).then(|| editable.to_case())
    })
}

/// The constant that a comparison ends an outermost loop at: its use, its type and its value.
fn bound(module: &Module, condition: Id) -> Option<(Use, Id, u32)> {
    let is_exit = |label| {
        module.header_of_merge(label).is_some_and(|header| module.is_loop_header(header))
            && module.cfg_of(label).loops_around(label).next().is_none()
    };
    let mut users = module.uses(condition).iter().map(|&user| &module[user]);
    users.find(|user| user.op == Op::BranchConditional && user.targets().any(is_exit))?;
    let inst = module.def_ref(condition)?;
    (0..2).find_map(|operand| {
        let id = module[inst].id(operand)?;
        Some((Use { inst, operand }, module.type_of(id)?, module.constant_u32(id)?))
    })
}
