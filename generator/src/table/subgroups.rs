//! Subgroup operations. None may steer, since its result rests on who shares a subgroup.

use spirv::Capability::*;
use spirv::{GroupOperation, Op, Scope};
use spvfuzz_ir::Version;

use super::Arg::{Constant, Literal, Value};
use super::Family::Subgroup;
use super::{Arg, Call, Gives, Signature, call, either_sign, reals, usual};
use crate::dice::Dice;
use crate::domain::Domain::{self, Ints, Masked};
use crate::ty::{BOOL, Ty, U32};

const BALLOT: Ty = U32.times(4);

fn exactly(number: u32) -> Arg {
    Constant(U32, Ints(number.into(), number.into()))
}

/// Other widths than 32 came with Vulkan 1.2.
fn on(dice: &Dice, ty: Ty, args: impl IntoIterator<Item = Arg>) -> Option<Call> {
    let is_taken = ty.is_bool() || ty.width == 32 || dice.style.version >= Version(1, 5);
    call([exactly(Scope::Subgroup as u32)].into_iter().chain(args)).filter(|_| is_taken)
}

fn lane(dice: &Dice) -> Arg {
    Value(U32, Ints(0, i128::from(dice.style.subgroup_sizes.0) - 1))
}

fn fixed_lane(dice: &mut Dice) -> Arg {
    exactly(dice.below(dice.style.subgroup_sizes.0))
}

/// The identity of a float's minimum is an infinity, so floats have no exclusive scan.
fn scan(dice: &mut Dice, ty: Ty) -> Arg {
    Literal(dice.below(if ty.is_float() { 2 } else { 3 }))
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
        let whole = Subgroup.core(ops, gives, |dice, r| {
            let args = [scan(dice, r), operand(r)];
            on(dice, r, args)
        });
        let clustered = Subgroup.core(ops, gives, |dice, r| {
            let size = exactly(1 << dice.within(0..=dice.style.subgroup_sizes.0.max(1).ilog2()));
            on(dice, r, [Literal(GroupOperation::ClusteredReduce as u32), operand(r), size])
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
    let with_fixed_lane = |dice: &mut Dice, r| {
        let lane = fixed_lane(dice);
        on(dice, r, [usual(r), lane])
    };
    let ballots = [
        family.core(&[GroupNonUniformBroadcast], is_plain, with_fixed_lane),
        family.core(&[GroupNonUniformBroadcastFirst], is_plain, |dice, r| on(dice, r, [usual(r)])),
        family.core(
            &[Op::GroupNonUniformBallot],
            |r| r == BALLOT,
            |dice, r| on(dice, r, [usual(BOOL)]),
        ),
        family.core(&[GroupNonUniformInverseBallot], is_truth, |dice, r| {
            on(dice, r, [Arg::Constant(BALLOT, Domain::Any)])
        }),
        family.core(&[GroupNonUniformBallotBitExtract], is_truth, |dice, r| {
            on(dice, r, [usual(BALLOT), lane(dice)])
        }),
        family.core(
            &[GroupNonUniformBallotBitCount],
            |r| r == U32,
            |dice, r| {
                let args = [scan(dice, r), usual(BALLOT)];
                on(dice, r, args)
            },
        ),
        family.core(
            &[GroupNonUniformBallotFindLSB, GroupNonUniformBallotFindMSB],
            |r| r == U32,
            |dice, r| {
                let fixed = 1 << dice.below(dice.style.subgroup_sizes.0.min(32));
                on(dice, r, [Value(BALLOT, Masked { free: u32::MAX.into(), fixed })])
            },
        ),
    ];
    let others = [
        family
            .core(&[GroupNonUniformElect], is_truth, |dice, r| on(dice, r, []))
            .needs(&[GroupNonUniform]),
        family
            .core(&[GroupNonUniformAll, GroupNonUniformAny], is_truth, |dice, r| {
                on(dice, r, [usual(r)])
            })
            .needs(&[GroupNonUniformVote]),
        family
            .core(&[GroupNonUniformAllEqual], is_truth, |dice, _| {
                let ty = dice.plain_type();
                on(dice, ty, [usual(ty)])
            })
            .needs(&[GroupNonUniformVote]),
        family
            .core(&[Op::GroupNonUniformShuffle, GroupNonUniformShuffleXor], is_plain, |dice, r| {
                on(dice, r, [usual(r), lane(dice)])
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
            .core(&[GroupNonUniformQuadBroadcast, GroupNonUniformQuadSwap], is_plain, |dice, r| {
                let which = exactly(dice.below(3));
                on(dice, r, [usual(r), which]).filter(|_| dice.style.subgroup_sizes.0 >= 4)
            })
            .needs(&[GroupNonUniformQuad]),
    ];
    let ballots = ballots.map(|row| row.needs(&[spirv::Capability::GroupNonUniformBallot]));
    reductions().chain(ballots).chain(others).map(Signature::rough).collect()
}
