//! Subgroup and quad operations.

use std::ops::Range;

use spirv::GroupOperation;
use spvfuzz_ir::Op;
use spvfuzz_job::Stage;

use super::quad::quad_of;
use super::reduce::reduce;
use super::{Lane, LaneIndex, Machine};
use crate::Refusal;
use crate::ops::{Comparison, Float, Int, IntOp};
use crate::program::{SubgroupOp, invalid};
use crate::value::{Number, Scalar};

/// An operation as one lane sees it.
struct View<'x> {
    op: &'x SubgroupOp,
    lanes: &'x [Lane],
    own: LaneIndex,
    /// Its index in the subgroup.
    index: Option<usize>,
    size: Option<usize>,
    /// Who takes part, by index in the subgroup, if that is known.
    tangle: Option<&'x [Option<LaneIndex>]>,
    /// Its quad and its corner of it, if all four are sure to take part.
    quad: Option<([LaneIndex; 4], usize)>,
    float: Float,
}

impl Machine<'_> {
    pub(super) fn subgroup_op(
        &mut self,
        lanes: &[LaneIndex],
        op: &SubgroupOp,
    ) -> Result<(), Refusal> {
        let (subgroups, sure) = (&self.subgroups, self.sure_lanes(lanes));
        let (size, (least, most)) = (subgroups.size, subgroups.sizes);
        if op.cluster.is_some_and(|cluster| !cluster.is_power_of_two() || cluster > least as usize)
        {
            return Err(Refusal::Undefined("a cluster size that does not fit a subgroup".into()));
        }
        if op.value.len < if op.op == Op::GroupNonUniformBallot { 1 } else { op.to.len } {
            return Err(invalid("a subgroup operation has the wrong type"));
        }
        let reconverges = subgroups.is_fixed || self.reconverges();
        let is_quad = self.program.stage.stage == Stage::Fragment && self.is_converged(0);
        let each = sure.chunks(size).zip(self.attendance(&sure)).enumerate();
        let tangles = Vec::from_iter(each.map(|(index, (active, (is_whole, is_sure)))| {
            let is_whole = is_whole && !self.course.has_diverged(index * size / subgroups.span());
            (subgroups.is_known && (is_whole || reconverges && is_sure)).then_some(active)
        }));
        let float = self.program.modes.float(op.ty.width().max(16)).relaxed(op.relaxed);
        let values = lanes.iter().flat_map(|&lane| &self.lanes[lane].registers[op.value.range()]);
        let unknown = Scalar::ANY.tainted_by_all(values.filter(|_| op.value != op.to));
        let is_quad_op =
            matches!(op.op, Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap);
        let may_omit_helpers = self.is_helper_pass && !is_quad_op && !subgroups.is_maximal;
        for &own in lanes {
            // A device may leave a demoted invocation out, which then gets no result.
            if may_omit_helpers && self.lanes[own].demoted != Some(false) {
                self.lanes[own].registers[op.to.range()].fill(unknown);
                continue;
            }
            let member = self.lanes[own].member;
            let seat = subgroups.seat(member);
            let (index, tangle) = (subgroups.lane_of(member), tangles[seat / size]);
            let has_quad = is_quad || tangle.is_some() && size >= 4;
            let quad = quad_of(&sure, seat).filter(|_| has_quad).zip(Some(seat % 4));
            let size = (least == most).then_some(size);
            for (part, to) in op.to.range().enumerate() {
                let view = View { op, lanes: &self.lanes, own, index, size, tangle, quad, float };
                self.lanes[own].registers[to] = match view.result(part) {
                    Some(value) if tangle.is_some() || op.argument.is_some() => value,
                    value => value.unwrap_or(unknown).tainted_by(unknown),
                };
            }
        }
        Ok(())
    }
}

impl View<'_> {
    /// One scalar of the result. `None` if it may be anything.
    fn result(&self, part: usize) -> Option<Scalar> {
        let first = || self.tangle?.iter().flatten().next().copied();
        match self.op.op {
            Op::GroupNonUniformElect => first().map(|first| Scalar::from(first == self.own)),
            Op::GroupNonUniformBroadcastFirst => first().map(|first| self.value(first, part)),
            Op::GroupNonUniformAllEqual => self.all_equal(),
            Op::GroupNonUniformBallot => self.ballot(part),
            Op::GroupNonUniformInverseBallot
            | Op::GroupNonUniformBallotBitExtract
            | Op::GroupNonUniformBallotBitCount => self.read_ballot(),
            // The ballot may be empty, and the source of a shuffle inactive.
            Op::GroupNonUniformBallotFindLSB | Op::GroupNonUniformBallotFindMSB => {
                self.read_ballot().or(Some(Scalar::POISON))
            }
            _ if self.op.argument.is_some() => {
                Some(self.source().map_or(Scalar::POISON, |lane| self.value(lane, part)))
            }
            _ => self.reduction(part),
        }
    }

    fn value(&self, lane: LaneIndex, part: usize) -> Scalar {
        self.lanes[lane].registers[self.op.value.start + part]
    }

    fn argument_of(&self, lane: LaneIndex) -> Option<usize> {
        usize::try_from(self.lanes[lane].registers[self.op.argument?].bits()?).ok()
    }

    /// The argument, where it has a meaning only if all of `lanes` agree on it.
    fn agreed_argument<'l>(&self, mut lanes: impl Iterator<Item = &'l LaneIndex>) -> Option<usize> {
        self.argument_of(self.own).filter(|&own| lanes.all(|&l| self.argument_of(l) == Some(own)))
    }

    /// The lane whose value a shuffle or a broadcast takes.
    fn source(&self) -> Option<LaneIndex> {
        let argument = self.argument_of(self.own)?;
        let agreed = || self.agreed_argument(self.tangle?.iter().flatten());
        let index = match self.op.op {
            Op::GroupNonUniformQuadBroadcast => {
                let (quad, _) = self.quad?;
                return quad.get(self.agreed_argument(quad.iter())?).copied();
            }
            Op::GroupNonUniformQuadSwap => {
                let (quad, corner) = self.quad?;
                return quad.get(corner ^ argument.checked_add(1)?).copied();
            }
            Op::GroupNonUniformBroadcast => agreed()?,
            Op::GroupNonUniformShuffle => argument,
            Op::GroupNonUniformRotateKHR => {
                let (own, cluster) = (self.index?, self.op.cluster.or(self.size)?);
                own - own % cluster + own.wrapping_add(agreed()?) % cluster
            }
            _ if argument == 0 => return Some(self.own),
            Op::GroupNonUniformShuffleXor => self.index? ^ argument,
            Op::GroupNonUniformShuffleUp => self.index?.checked_sub(argument)?,
            _ => self.index?.checked_add(argument)?,
        };
        if Some(index) == self.index { Some(self.own) } else { *self.tangle?.get(index)? }
    }

    /// The indices that a reduction or a scan takes in.
    fn span(&self) -> Option<Range<usize>> {
        Some(match self.op.operation {
            GroupOperation::InclusiveScan => 0..self.index? + 1,
            GroupOperation::ExclusiveScan => 0..self.index?,
            GroupOperation::ClusteredReduce => {
                let (own, cluster) = (self.index?, self.op.cluster?);
                own - own % cluster..own - own % cluster + cluster
            }
            _ => 0..self.size?,
        })
    }

    fn reduction(&self, part: usize) -> Option<Scalar> {
        let Some(tangle) = self.tangle else {
            // A lane always takes part itself, which can be enough to settle a vote.
            let own = self.value(self.own, part);
            let settles = matches!(
                (self.op.op, own.truth()),
                (Op::GroupNonUniformAll, Some(false)) | (Op::GroupNonUniformAny, Some(true))
            );
            return settles.then_some(own);
        };
        let span = self.span()?;
        let lanes = tangle.iter().take(span.end).skip(span.start).flatten();
        reduce(self.op.op, self.op.ty, self.float, lanes.map(|&lane| self.value(lane, part)))
    }

    fn all_equal(&self) -> Option<Scalar> {
        let equal = |lane: LaneIndex, part| {
            let (own, other) = (self.value(self.own, part), self.value(lane, part));
            match self.op.ty {
                Number::Float { .. } => self.float.compare(Comparison::Eq, own, other),
                ty => Int::new(ty.width()).binary(IntOp::Eq, own, other),
            }
        };
        let lanes = self.tangle?.iter().flatten();
        let votes =
            lanes.flat_map(|&lane| (0..self.op.value.len).map(move |part| equal(lane, part)));
        reduce(Op::GroupNonUniformAll, Number::Bool, self.float, votes)
    }

    fn ballot(&self, word: usize) -> Option<Scalar> {
        if self.size.is_some_and(|size| word * 32 >= size) {
            return Some(Scalar::ZERO);
        }
        let lanes = self.tangle?.iter().skip(word * 32).take(32).enumerate();
        let bits = lanes.filter_map(|(bit, lane)| Some((bit, self.value((*lane)?, 0).truth())));
        bits.map(|(bit, vote)| Some(u64::from(vote?) << bit)).sum::<Option<_>>().map(Scalar::exact)
    }

    fn ballot_bit(&self, lane: LaneIndex, index: usize) -> Option<bool> {
        let word = Some(index / 32).filter(|&word| word < self.op.value.len)?;
        let bits =
            self.value(lane, word).bits().filter(|_| self.size.is_some_and(|n| index < n))?;
        Some(bits >> (index % 32) & 1 != 0)
    }

    fn read_ballot(&self) -> Option<Scalar> {
        let set_bits = || {
            let bits = self
                .span()?
                .map(|index| Some(u128::from(self.ballot_bit(self.own, index)?) << index));
            bits.sum::<Option<u128>>()
        };
        Some(match self.op.op {
            Op::GroupNonUniformInverseBallot => {
                // The ballot must be the same for all.
                let index = self.index?;
                let bit = self.ballot_bit(self.own, index)?;
                let agrees = |&lane| self.ballot_bit(lane, index) == Some(bit);
                self.tangle?.iter().flatten().all(agrees).then_some(bit)?.into()
            }
            Op::GroupNonUniformBallotBitExtract => {
                self.ballot_bit(self.own, self.argument_of(self.own)?)?.into()
            }
            Op::GroupNonUniformBallotBitCount => set_bits()?.count_ones().into(),
            Op::GroupNonUniformBallotFindLSB => {
                set_bits().filter(|&bits| bits != 0)?.trailing_zeros().into()
            }
            _ => set_bits()?.checked_ilog2()?.into(),
        })
    }
}
