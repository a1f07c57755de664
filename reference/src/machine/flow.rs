//! Takes lanes through the blocks of a function.
//!
//! The lanes at the lowest-numbered block always run first. By the way blocks are numbered, those
//! that diverge at a branch thus meet again at its merge block.

use smallvec::{SmallVec, smallvec};
use spvfuzz_ir::Id;

use super::{LaneIndex, Machine};
use crate::Refusal;
use crate::program::{Block, BlockIndex, Exit, RETURN};
use crate::value::Scalar;
use crate::world::World;

/// The lanes that wait at each block, with the next to run last.
type Waiting = SmallVec<[(BlockIndex, Vec<LaneIndex>); 4]>;

impl Exit {
    /// Where a lane goes, if that is known.
    #[inline]
    fn target(&self, registers: &[Scalar]) -> Option<BlockIndex> {
        match self {
            Self::Jump(target) => Some(*target),
            Self::Branch { condition, targets, .. } => {
                Some(targets[usize::from(registers[*condition].truth()?)])
            }
            Self::Switch { selector, cases, default, .. } => {
                let found =
                    cases.binary_search_by_key(&registers[*selector].bits()?, |case| case.0);
                Some(found.map_or(*default, |index| cases[index].1))
            }
            Self::Kill(_) | Self::Terminate | Self::Unreachable => None,
        }
    }

    /// Why a lane's behaviour is undefined here, if it is.
    fn fault(&self, registers: &[Scalar]) -> Option<Refusal> {
        match *self {
            Self::Branch { condition: slot, .. } | Self::Switch { selector: slot, .. } => {
                let value = registers[slot];
                value.is_tainted().then(|| value.misuse("a branch on"))
            }
            Self::Unreachable => Some(Refusal::Undefined("unreachable code is reached".to_owned())),
            Self::Jump(_) | Self::Kill(_) | Self::Terminate => None,
        }
    }

    /// Everywhere that a lane may go. For a branch, the side for a false condition comes first.
    fn possible_targets(&self, registers: &[Scalar]) -> SmallVec<[BlockIndex; 2]> {
        match *self {
            Self::Jump(target) => smallvec![target],
            Self::Branch { targets, .. } => targets.into(),
            Self::Switch { selector, width, ref cases, default } => {
                let range = registers[selector].int(width);
                let possible = cases.iter().filter(|case| range.contains(case.0));
                let mut targets: SmallVec<_> = possible.map(|case| case.1).collect();
                let (low, high) = range.modular();
                targets.extend((high - low >= targets.len() as i128).then_some(default));
                targets.sort_unstable();
                targets.dedup();
                targets
            }
            Self::Kill(_) | Self::Terminate | Self::Unreachable => SmallVec::new(),
        }
    }
}

impl<'a> Machine<'a> {
    /// Runs the function that starts at a block. Gives the lanes that return from it.
    pub(super) fn call(
        &mut self,
        world: &mut World<'a>,
        start: BlockIndex,
        mut lanes: Vec<LaneIndex>,
    ) -> Result<Vec<LaneIndex>, Refusal> {
        let (mut at, mut waiting) = (start, Waiting::new());
        while at != RETURN {
            let block = match self.program.decoded(at) {
                Some(block) => block,
                None => {
                    let block = self.program.decode(at)?;
                    self.grow(world)?;
                    block
                }
            };
            let is_whole = !self.course.is_uniform() && self.is_whole(&lanes);
            self.course.reach(at, block.merge, is_whole);
            self.run_block(world, &block, &mut lanes)?;
            if block.merge.is_some() {
                self.course.leave_header(at);
            }
            let common = self.common_target(&block.exit, &lanes);
            if common.is_none() || matches!(block.exit, Exit::Switch { .. }) {
                self.note_divergence(&block.exit, &lanes);
            }
            if let Some(target) = common
                && waiting.last().is_none_or(|&(next, _)| target < next)
            {
                at = target;
                continue;
            }
            for &lane in &lanes {
                match block.exit.target(&self.lanes[lane].registers) {
                    Some(target) => self.arrive(world, target, lane, &mut waiting)?,
                    None => self.scatter(world, &block, lane, &mut waiting)?,
                }
            }
            self.recycle(lanes);
            (at, lanes) = waiting.pop().unwrap_or_else(|| (RETURN, self.list()));
        }
        Ok(lanes)
    }

    #[inline]
    fn run_block(
        &mut self,
        world: &mut World<'a>,
        block: &Block,
        lanes: &mut Vec<LaneIndex>,
    ) -> Result<(), Refusal> {
        world.spend(block.cost * lanes.len() as u64)?;
        if block.loop_work != 0 {
            self.loops.iterate(block.loop_work, lanes.iter().map(|&lane| self.lanes[lane].member));
        }
        for segment in &block.segments {
            for &lane in lanes.iter() {
                self.run_steps(world, &segment.steps, lane)?;
            }
            if let Some((joint, origin)) = segment.joint.as_ref().filter(|_| !lanes.is_empty()) {
                self.run_joint(world, joint, *origin, lanes)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn common_target(&self, exit: &Exit, lanes: &[LaneIndex]) -> Option<BlockIndex> {
        let (&first, rest) = lanes.split_first()?;
        let target = |lane: LaneIndex| exit.target(&self.lanes[lane].registers);
        let common = target(first)?;
        let agree =
            matches!(exit, Exit::Jump(_)) || rest.iter().all(|&l| target(l) == Some(common));
        agree.then_some(common)
    }

    /// Lanes diverge if they choose by different values, even where those lead to the same block.
    fn note_divergence(&mut self, exit: &Exit, lanes: &[LaneIndex]) {
        let (Exit::Branch { condition: slot, .. } | Exit::Switch { selector: slot, .. }) = *exit
        else {
            return;
        };
        let (all, subgroups) = (&self.lanes, &self.subgroups);
        let group = |lane: LaneIndex| subgroups.seat(all[lane].member) / subgroups.span();
        let choice = |&lane: &LaneIndex| (group(lane), all[lane].registers[slot]);
        let mut choices: SmallVec<[_; 16]> = lanes.iter().map(choice).collect();
        if self.members.len() > 1 && choices.iter().any(|each| !each.1.same(choices[0].1)) {
            choices.sort_by_key(|&(group, _)| group);
            let groups = choices.chunk_by(|a, b| a.0 == b.0);
            let split = groups.filter(|own| own.iter().any(|each| !each.1.same(own[0].1)));
            self.course.diverge(split.map(|own| own[0].0), matches!(exit, Exit::Switch { .. }));
        }
    }

    /// Leaves a block for no target, or for several.
    fn scatter(
        &mut self,
        world: &mut World,
        block: &Block,
        lane: LaneIndex,
        waiting: &mut Waiting,
    ) -> Result<(), Refusal> {
        if let Some(refusal) = block.exit.fault(&self.lanes[lane].registers) {
            return Err(self.locate(world, refusal, block.exit_origin, lane));
        }
        if let Exit::Kill(label) = block.exit {
            world.reaches_kill = true;
            self.members[self.lanes[lane].member].has_killed = true;
            if self.is_helper_pass {
                let target = self.resume_as_helper(world, label, lane)?;
                return self.arrive(world, target, lane, waiting);
            }
        }
        let targets = block.exit.possible_targets(&self.lanes[lane].registers);
        if targets.is_empty() {
            self.spare_lanes.push(lane);
            return Ok(());
        }
        let twins = (self.fork(world, lane, targets.len()))
            .map_err(|refusal| self.locate(world, refusal, block.exit_origin, lane))?;
        for (side, (target, twin)) in targets.into_iter().zip(twins).enumerate() {
            if let Exit::Branch { test: Some(test), .. } = &block.exit {
                test.narrow(&mut self.lanes[twin].registers, side == 1);
            }
            self.arrive(world, target, twin, waiting)?;
        }
        Ok(())
    }

    /// Demotes a lane at the `OpKill` that ends a block, and returns the block where it goes on.
    fn resume_as_helper(
        &mut self,
        world: &mut World,
        label: Id,
        lane: LaneIndex,
    ) -> Result<BlockIndex, Refusal> {
        let resumption = self.program.resumption_after(label)?;
        self.grow(world)?;
        world.spend(resumption.undefined.len() as u64)?;
        let lane = &mut self.lanes[lane];
        lane.demote(&self.program.inputs);
        for slot in resumption.undefined {
            lane.registers[slot] = Scalar::UNDEFINED;
        }
        Ok(resumption.target)
    }

    #[inline]
    fn arrive(
        &mut self,
        world: &mut World,
        target: BlockIndex,
        lane: LaneIndex,
        waiting: &mut Waiting,
    ) -> Result<(), Refusal> {
        let index = match waiting.iter().rposition(|&(at, _)| at >= target) {
            Some(index) if waiting[index].0 == target => index,
            later => {
                let index = later.map_or(0, |index| index + 1);
                waiting.insert(index, (target, self.list()));
                index
            }
        };
        let (there, member) = (&mut waiting[index].1, self.lanes[lane].member);
        if self.members[member].lanes > 1
            && let Some(&twin) = there.iter().find(|&&other| self.lanes[other].member == member)
        {
            return self.merge(world, twin, lane);
        }
        there.push(lane);
        Ok(())
    }
}
