//! Subgroup operations. None may steer, since its result rests on who shares a subgroup.

use spirv::Capability::*;
use spirv::{GroupOperation, Op, Scope};
use spvfuzz_ir::Version;

use super::Arg::{Constant, Literal, Value};
use super::Family::Subgroup;
use super::{Arg, Call, Gives, Signature, call, either_sign, reals, usual};
use crate::domain::Domain::{self, Ints, Masked};
use crate::rng::Rng;
use crate::ty::{BOOL, Ty, U32};

const BALLOT: Ty = U32.times(4);

fn exactly(number: u32) -> Arg {
    Constant(U32, Ints(number.into(), number.into()))
}

/// Other widths than 32 came with Vulkan 1.2.
fn on(rng: &Rng, ty: Ty, args: impl IntoIterator<Item = Arg>) -> Option<Call> {
    let is_taken = ty.is_bool() || ty.width == 32 || rng.swarm.version >= Version(1, 5);
    call([exactly(Scope::Subgroup as u32)].into_iter().chain(args)).filter(|_| is_taken)
}

fn lane(rng: &Rng) -> Arg {
    Value(U32, Ints(0, i128::from(rng.swarm.subgroup_sizes.0) - 1))
}

fn fixed_lane(rng: &mut Rng) -> Arg {
    exactly(rng.below(rng.swarm.subgroup_sizes.0))
}

/// The identity of a float's minimum is an infinity, so floats have no exclusive scan.
fn scan(rng: &mut Rng, ty: Ty) -> Arg {
    Literal(rng.below(if ty.is_float() { 2 } else { 3 }))
}

fn operand(ty: Ty) -> Arg {
    if ty.is_float() { reals(ty, -1.0, 1.0) } else { usual(ty) }
}

fn reductions() -> impl Iterator<Item = Signature> {
    use Op::*;
    let groups: [(&[Op], Gives); 5] = [
        (
            &[GroupNonUniformIAdd, GroupNonUniformIMul, GroupNonUniformSMin, GroupNonUniformSMax],
            Ty::is_int,
        ),
        (&[GroupNonUniformUMin, GroupNonUniformUMax], Ty::is_unsigned),
        (
            &[GroupNonUniformBitwiseAnd, GroupNonUniformBitwiseOr, GroupNonUniformBitwiseXor],
            Ty::is_int,
        ),
        (
            &[GroupNonUniformLogicalAnd, GroupNonUniformLogicalOr, GroupNonUniformLogicalXor],
            Ty::is_bool,
        ),
        (
            &[GroupNonUniformFAdd, GroupNonUniformFMul, GroupNonUniformFMin, GroupNonUniformFMax],
            Ty::is_float,
        ),
    ];
    let rows = groups.into_iter().flat_map(|(ops, gives)| {
        let whole = Subgroup.core(ops, gives, |rng, r| {
            let args = [scan(rng, r), operand(r)];
            on(rng, r, args)
        });
        let clustered = Subgroup.core(ops, gives, |rng, r| {
            let size = exactly(1 << rng.within(0..=rng.swarm.subgroup_sizes.0.max(1).ilog2()));
            on(rng, r, [Literal(GroupOperation::ClusteredReduce as u32), operand(r), size])
        });
        [
            whole.needs(&[GroupNonUniformArithmetic]),
            clustered.needs(&[GroupNonUniformClustered]).weight(4),
        ]
    });
    rows.map(|row| row.bound(|_| either_sign(128.0)))
}

pub fn all() -> Vec<Signature> {
    use Op::*;
    let (family, is_plain, is_truth) = (Subgroup, |r: Ty| !r.is_matrix(), |r| r == BOOL);
    let with_fixed_lane = |rng: &mut Rng, r| {
        let lane = fixed_lane(rng);
        on(rng, r, [usual(r), lane])
    };
    let ballots = [
        family.core(&[GroupNonUniformBroadcast], is_plain, with_fixed_lane),
        family.core(&[GroupNonUniformBroadcastFirst], is_plain, |rng, r| on(rng, r, [usual(r)])),
        family.core(
            &[Op::GroupNonUniformBallot],
            |r| r == BALLOT,
            |rng, r| on(rng, r, [usual(BOOL)]),
        ),
        family.core(&[GroupNonUniformInverseBallot], is_truth, |rng, r| {
            on(rng, r, [Arg::Constant(BALLOT, Domain::Any)])
        }),
        family.core(&[GroupNonUniformBallotBitExtract], is_truth, |rng, r| {
            on(rng, r, [usual(BALLOT), lane(rng)])
        }),
        family.core(
            &[GroupNonUniformBallotBitCount],
            |r| r == U32,
            |rng, r| {
                let args = [scan(rng, r), usual(BALLOT)];
                on(rng, r, args)
            },
        ),
        family.core(
            &[GroupNonUniformBallotFindLSB, GroupNonUniformBallotFindMSB],
            |r| r == U32,
            |rng, r| {
                let fixed = 1 << rng.below(rng.swarm.subgroup_sizes.0.min(32));
                on(rng, r, [Value(BALLOT, Masked { free: u32::MAX.into(), fixed })])
            },
        ),
    ];
    let others = [
        family
            .core(&[GroupNonUniformElect], is_truth, |rng, r| on(rng, r, []))
            .needs(&[GroupNonUniform]),
        family
            .core(&[GroupNonUniformAll, GroupNonUniformAny], is_truth, |rng, r| {
                on(rng, r, [usual(r)])
            })
            .needs(&[GroupNonUniformVote]),
        family
            .core(&[GroupNonUniformAllEqual], is_truth, |rng, _| {
                let ty = rng.plain_type();
                on(rng, ty, [usual(ty)])
            })
            .needs(&[GroupNonUniformVote]),
        family
            .core(&[Op::GroupNonUniformShuffle, GroupNonUniformShuffleXor], is_plain, |rng, r| {
                on(rng, r, [usual(r), lane(rng)])
            })
            .needs(&[spirv::Capability::GroupNonUniformShuffle]),
        family
            .core(
                &[GroupNonUniformShuffleUp, GroupNonUniformShuffleDown],
                is_plain,
                with_fixed_lane,
            )
            .needs(&[GroupNonUniformShuffleRelative])
            .weight(5),
        family
            .core(&[Op::GroupNonUniformRotateKHR], is_plain, with_fixed_lane)
            .needs(&[spirv::Capability::GroupNonUniformRotateKHR]),
        family
            .core(&[GroupNonUniformQuadBroadcast, GroupNonUniformQuadSwap], is_plain, |rng, r| {
                let which = exactly(rng.below(3));
                on(rng, r, [usual(r), which]).filter(|_| rng.swarm.subgroup_sizes.0 >= 4)
            })
            .needs(&[GroupNonUniformQuad]),
    ];
    let ballots = ballots.map(|row| row.needs(&[spirv::Capability::GroupNonUniformBallot]));
    reductions().chain(ballots).chain(others).map(Signature::rough).collect()
}
