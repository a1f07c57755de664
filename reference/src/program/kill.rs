//! Where an invocation goes on if `OpKill` only demotes it to a helper.
//!
//! Vulkan allows that ("Shader Termination"), although `OpKill` ends its block and names no
//! successor. A compiler that demotes treats it as a statement, so the invocation reaches the end
//! of the innermost construct: the merge block of a selection, the continue target of a loop, or
//! the return of the function.

use spvfuzz_ir::{Id, Op};

use super::{BlockIndex, Program, RETURN, Slot};
use crate::Refusal;

/// How a demoted invocation leaves a block that ends in `OpKill`.
pub struct Resumption {
    pub target: BlockIndex,
    /// The registers that the code at the target may read, and that this path has not set.
    pub undefined: Vec<Slot>,
}

impl Program<'_> {
    /// This may decode blocks and add registers.
    pub fn resumption_after(&mut self, killing: Id) -> Result<Resumption, Refusal> {
        let module = self.module;
        let cfg = module.cfg_of(killing);
        let Some(around) = cfg.constructs_around(killing).next() else {
            let result = self.result_of(module.block(killing).function())?;
            return Ok(Resumption { target: RETURN, undefined: result.range().collect() });
        };
        let target = around.continue_target.unwrap_or(around.merge);
        let dominators = std::iter::successors(cfg.immediate_dominator(target), |&below| {
            cfg.immediate_dominator(below)
        });
        let skipped = Vec::from_iter(dominators.take_while(|&own| !cfg.dominates(own, killing)));
        let mut undefined = Vec::new();
        for &label in skipped.iter().rev() {
            // A definition has to be decoded before its uses are.
            let index = self.block_index(label)?;
            if self.decoded(index).is_none() {
                self.decode(index)?;
            }
            for id in module.block(label).insts().iter().filter_map(|&inst| module[inst].result) {
                undefined.extend(self.value(id)?.range());
            }
        }
        // A pointer that decoding could work out is a constant, which lanes keep between batches.
        undefined.retain(|&slot| !self.template[slot].is_exact());
        let insts = module.block(target).insts().iter().map(|&inst| &module[inst]);
        for phi in insts.filter(|inst| inst.op == Op::Phi) {
            undefined.extend(self.phi_input(phi)?.range());
        }
        Ok(Resumption { target: self.block_index(target)?, undefined })
    }
}
