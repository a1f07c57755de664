//! The parts of a block, and its neighbours.

use spirv::Op;

use crate::{Id, InstRef, Module};

impl Module {
    /// Panics on a block that is still being built and has no instruction yet.
    pub fn terminator(&self, label: Id) -> InstRef {
        *self.block(label).insts().last().expect("a block ends with a terminator")
    }

    /// The `OpSelectionMerge` or `OpLoopMerge` of a header.
    pub fn merge_inst(&self, label: Id) -> Option<InstRef> {
        let before_last = *self.block(label).insts().iter().nth_back(1)?;
        self[before_last].is_merge().then_some(before_last)
    }

    pub fn is_loop_header(&self, label: Id) -> bool {
        self.merge_inst(label).is_some_and(|merge| self[merge].op == Op::LoopMerge)
    }

    /// The header whose merge block this is.
    pub fn header_of_merge(&self, label: Id) -> Option<Id> {
        self.header_naming(label, 0)
    }

    /// The loop header whose continue target this is.
    pub fn header_of_continue(&self, label: Id) -> Option<Id> {
        self.header_naming(label, 1)
    }

    fn header_naming(&self, label: Id, operand: usize) -> Option<Id> {
        let names_it =
            |user: &&InstRef| self[**user].is_merge() && self[**user].id(operand) == Some(label);
        self.block_of(*self.uses(label).iter().find(names_it)?)
    }

    pub fn phis(&self, label: Id) -> impl Iterator<Item = InstRef> + '_ {
        self.block(label).insts().iter().copied().take_while(|&inst| self[inst].op == Op::Phi)
    }

    /// The first place in a block where an ordinary instruction can go: before this one.
    pub fn block_start(&self, label: Id) -> InstRef {
        let insts = self.block(label).insts();
        let is_entry = self.function(self.block(label).function()).blocks()[0] == label;
        let leading = match is_entry {
            // Debug instructions may stand among the variables.
            true => {
                insts.iter().rposition(|&inst| self[inst].op == Op::Variable).map_or(0, |i| i + 1)
            }
            false => self.phis(label).count(),
        };
        insts[leading]
    }

    /// The last such place: before the merge instruction, or else the terminator.
    pub fn block_end(&self, label: Id) -> InstRef {
        self.merge_inst(label).unwrap_or_else(|| self.terminator(label))
    }

    /// The instruction that follows in the same block.
    pub fn next(&self, inst: InstRef) -> Option<InstRef> {
        let (label, index) = self.position(inst)?;
        self.block(label).insts().get(index + 1).copied()
    }

    /// Whether an ordinary instruction can go just before this one.
    pub fn can_insert_before(&self, inst: InstRef) -> bool {
        self.position(inst).is_some_and(|(label, index)| {
            let index_of = |inst| self.position(inst).map_or(0, |(_, index)| index);
            (index_of(self.block_start(label))..=index_of(self.block_end(label))).contains(&index)
        })
    }

    /// The first place where a parameter or a result in a block can be used.
    pub fn place_after(&self, value: Id) -> Option<InstRef> {
        let def = self.def_ref(value)?;
        match self.block_of(def) {
            Some(label) => {
                let next = self.next(def)?;
                Some(if self.can_insert_before(next) { next } else { self.block_start(label) })
            }
            None if self[def].op == Op::FunctionParameter => {
                Some(self.block_start(*self.function(self.function_of(def)?).blocks().first()?))
            }
            None => None,
        }
    }

    /// With repeats.
    pub fn successors(&self, label: Id) -> impl DoubleEndedIterator<Item = Id> + '_ {
        self.block(label).insts().last().into_iter().flat_map(|&last| self[last].targets())
    }

    /// Each once, unreachable ones too, in order of id.
    pub fn predecessors(&self, label: Id) -> Vec<Id> {
        let branches = self.uses(label).iter().filter(|&&user| self[user].is_terminator());
        let mut blocks: Vec<Id> = branches.filter_map(|&branch| self.block_of(branch)).collect();
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }

    /// Whether [`crate::Editor::split_block`] can make `inst` the first of a new block.
    pub fn can_split_before(&self, inst: InstRef) -> bool {
        let Some((label, index)) = self.position(inst).filter(|_| self.can_insert_before(inst))
        else {
            return false;
        };
        let is_later = |user: &InstRef| self.position(*user).is_some_and(|(_, at)| at >= index);
        // An OpSampledImage has to stay in the block of its uses, and a DebugFunctionDefinition in
        // the entry block.
        let (before, after) = self.block(label).insts().split_at(index);
        let parts_a_sampled_image = before.iter().map(|&earlier| &self[earlier]).any(|earlier| {
            earlier.op == Op::SampledImage
                && earlier.result.is_some_and(|id| self.uses(id).iter().any(is_later))
        });
        !parts_a_sampled_image
            && !after.iter().any(|&later| self.names_a_function_for_debugging(later))
            && self.branch_stands_without_loop_merge(label)
    }

    fn names_a_function_for_debugging(&self, inst: InstRef) -> bool {
        self[inst].op == Op::ExtInst && self[inst].ids().any(|id| self.is_function(id))
    }

    /// A loop header keeps its merge instruction when split, so its branch must be one that needs none.
    fn branch_stands_without_loop_merge(&self, label: Id) -> bool {
        let Some(merge) = self.merge_inst(label).filter(|_| self.is_loop_header(label)) else {
            return true;
        };
        let exits: Vec<Id> = self[merge].ids().collect();
        self.successors(label).filter(|target| !exits.contains(target)).count() <= 1
    }
}
