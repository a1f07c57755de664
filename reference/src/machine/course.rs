//! Where a batch is in the control flow, and which of its members are sure to be converged.
//!
//! Lanes run in lockstep, and so meet as early as they can. SPIR-V promises less: that they meet at
//! the merge block of a construct which all entered together and all leave by that block.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use spvfuzz_ir::InstRef;

use crate::program::{BlockIndex, RETURN};

/// A construct or a call that the running lanes are in.
struct Open {
    /// From the header up to the merge block. A call has every block.
    blocks: Range<BlockIndex>,
    /// How often a loop has gone round, or which instruction made the call.
    number: u32,
    was_uniform: bool,
    /// Whether it is a switch on a selector that differs between lanes.
    has_diverged_cases: bool,
}

#[derive(Default)]
pub struct Course {
    open: Vec<Open>,
    is_uniform: bool,
    /// For each subgroup or quad, whether its members have diverged since flow was last uniform.
    has_diverged: Vec<bool>,
    /// For each derivative that was taken, a hash of its dynamic instances so far.
    pub derivatives: BTreeMap<InstRef, u64>,
}

impl Course {
    pub fn restart(&mut self, groups: usize) {
        self.open.clear();
        self.is_uniform = true;
        self.derivatives.clear();
        self.has_diverged.clear();
        self.has_diverged.resize(groups, false);
    }

    /// Gives what [`Course::leave_call`] takes.
    pub fn enter_call(&mut self, call: InstRef) -> usize {
        self.push(0..RETURN, call.0);
        self.open.len() - 1
    }

    pub fn leave_call(&mut self, depth: usize) {
        self.open.truncate(depth);
    }

    fn push(&mut self, blocks: Range<BlockIndex>, number: u32) {
        let was_uniform = self.is_uniform;
        self.open.push(Open { blocks, number, was_uniform, has_diverged_cases: false });
    }

    /// Lanes are about to run a block. `merge` is its merge block, if it is a header.
    #[inline]
    pub fn reach(&mut self, at: BlockIndex, merge: Option<BlockIndex>, is_whole: bool) {
        while let Some(left) = self.open.pop_if(|open| !open.blocks.contains(&at)) {
            if left.was_uniform && left.blocks.end == at && is_whole {
                self.is_uniform = true;
                self.has_diverged.fill(false);
            }
        }
        match (merge, self.open.last_mut()) {
            (Some(merge), Some(open)) if open.blocks == (at..merge) => open.number += 1,
            (Some(merge), _) => self.push(at..merge, 0),
            (None, _) => {}
        }
    }

    /// A call in a selection's header may have made the lanes diverge before they enter it.
    pub fn leave_header(&mut self, at: BlockIndex) {
        if let Some(open) =
            self.open.last_mut().filter(|own| own.blocks.start == at && own.number == 0)
        {
            open.was_uniform &= self.is_uniform;
        }
    }

    /// Lanes may choose differently at the end of the block. `groups` are those that split.
    pub fn diverge(&mut self, groups: impl Iterator<Item = usize>, is_switch: bool) {
        self.is_uniform = false;
        groups.for_each(|group| self.has_diverged[group] = true);
        if let Some(switch) = self.open.last_mut().filter(|_| is_switch) {
            switch.has_diverged_cases = true;
        }
    }

    pub fn is_uniform(&self) -> bool {
        self.is_uniform
    }

    pub fn has_diverged(&self, group: usize) -> bool {
        self.has_diverged[group]
    }

    /// Even maximal reconvergence leaves open who shares a case, unless their selectors are equal.
    pub fn is_in_divergent_switch(&self) -> bool {
        self.open.iter().any(|open| open.has_diverged_cases)
    }

    pub fn note_derivative(&mut self, inst: InstRef) {
        self.derivatives.insert(inst, self.instance(self.derivatives.get(&inst)));
    }

    /// The same for one dynamic instance of `what`, in whichever batch it runs.
    pub fn instance(&self, what: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        what.hash(&mut hasher);
        self.open.iter().for_each(|open| open.number.hash(&mut hasher));
        hasher.finish()
    }
}
