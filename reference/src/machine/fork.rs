//! Follows every side of a branch whose condition is not known, and joins them where they meet.

use smallvec::{SmallVec, smallvec};

use super::{Lane, LaneIndex, Machine};
use crate::Refusal;
use crate::ops::IntOp;
use crate::program::{Test, join};
use crate::value::{IntRange, Scalar};
use crate::world::World;

/// An invocation that forks this often is taken to be in a loop that cannot be shown to end.
const MAX_FORKS: u32 = 1 << 13;
/// How many registers can be copied or joined for the price of one step.
const REGISTERS_PER_STEP: u64 = 16;

impl Machine<'_> {
    /// Makes one lane into `count` that are alike.
    pub(super) fn fork(
        &mut self,
        world: &mut World,
        lane: LaneIndex,
        count: usize,
    ) -> Result<SmallVec<[LaneIndex; 2]>, Refusal> {
        let member = &mut self.members[self.lanes[lane].member];
        member.lanes += count as u32 - 1;
        member.forks += u32::from(count > 1);
        world.has_guessed |= count > 1;
        if member.forks > MAX_FORKS {
            let cause = "the end of a loop depends on a value that is not known";
            return Err(Refusal::MayNotEnd(cause.to_owned()));
        }
        let mut twins = smallvec![lane];
        for _ in 1..count {
            world.spend(self.program.template.len() as u64 / REGISTERS_PER_STEP)?;
            let twin = self.spare_lane()?;
            let mut registers = std::mem::take(&mut self.lanes[twin].registers);
            registers.copy_from_slice(&self.lanes[lane].registers);
            self.lanes[twin] = Lane { registers, ..self.lanes[lane] };
            twins.push(twin);
        }
        Ok(twins)
    }

    /// Makes `kept` allow for all that its twin does.
    pub(super) fn merge(
        &mut self,
        world: &mut World,
        kept: LaneIndex,
        twin: LaneIndex,
    ) -> Result<(), Refusal> {
        self.spare_lanes.push(twin);
        let [kept, twin] = self.lanes.get_disjoint_mut([kept, twin]).expect("twins are two lanes");
        let others = twin.registers.iter().zip(&self.program.register_types);
        for (register, (&other, &ty)) in kept.registers.iter_mut().zip(others) {
            *register = join(*register, other, ty);
        }
        kept.demoted = kept.demoted.filter(|_| kept.demoted == twin.demoted);
        kept.unfenced = kept.unfenced.with(twin.unfenced);
        kept.fenced = kept.fenced.without(kept.fenced.without(twin.fenced));
        self.members[kept.member].lanes -= 1;
        world.spend(kept.registers.len() as u64 / REGISTERS_PER_STEP)
    }
}

impl Test {
    /// Takes a number off the end of a range that is known to differ from it.
    fn part(&self, registers: &mut [Scalar]) {
        let [a, b] = self.operands;
        for (own, other) in [(a, b), (b, a)] {
            let [(low, high), (least, most)] =
                [own, other].map(|slots| registers[slots[0]].int(self.width).bounds(false));
            if least == most && low < high && [low, high].contains(&least) {
                let (low, high) =
                    (low + i128::from(low == least), high - i128::from(high == least));
                own.iter().for_each(|&slot| {
                    registers[slot] = IntRange::new(low, high, self.width).into()
                });
            }
        }
    }

    /// Leaves the operands only the values for which the comparison has this outcome.
    pub(super) fn narrow(&self, registers: &mut [Scalar], outcome: bool) {
        use IntOp::*;
        let [a, b] = self.operands;
        // Each is put as `lesser + gap <= greater`.
        let (lesser, greater, gap) = match (self.op, outcome) {
            (ULt | SLt, true) | (UGe | SGe, false) => (a, b, 1),
            (ULe | SLe, true) | (UGt | SGt, false) | (Eq, true) | (Ne, false) => (a, b, 0),
            (UGt | SGt, true) | (ULe | SLe, false) => (b, a, 1),
            (UGe | SGe, true) | (ULt | SLt, false) => (b, a, 0),
            (Ne, true) | (Eq, false) => return self.part(registers),
            _ => return,
        };
        let signed = matches!(self.op, SLt | SLe | SGt | SGe);
        let bounds = |slots: [usize; 2]| registers[slots[0]].int(self.width).bounds(signed);
        let (small, large) = (bounds(lesser), bounds(greater));
        let (low, high) = (large.0.max(small.0 + gap), small.1.min(large.1 - gap));
        let narrowed = match self.op {
            Eq | Ne => [(low, high); 2],
            _ => [(small.0, high), (low, large.1)],
        };
        for ((slots, was), (low, high)) in
            [(lesser, small), (greater, large)].into_iter().zip(narrowed)
        {
            if (low, high) != was && low <= high {
                for slot in slots {
                    registers[slot] = IntRange::new(low, high, self.width).into();
                }
            }
        }
    }
}
