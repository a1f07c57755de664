//! Truth values, selects, and the parts of vectors and matrices.

use spirv::Op;
use spvfuzz_ir::Version;

use super::Arg::Literal;
use super::Family::{Composite, Logic};
use super::{Signature, below, call, usual};
use crate::dice::Dice;
use crate::ty::{BOOL, Ty};

pub fn logic() -> Vec<Signature> {
    let binary = |_: &mut Dice, r| call([usual(r); 2]);
    vec![
        Logic.core(&[Op::LogicalAnd, Op::LogicalOr], Ty::is_bool, binary).weight(20),
        Logic.core(&[Op::LogicalEqual, Op::LogicalNotEqual], Ty::is_bool, binary).weight(6),
        Logic.core(&[Op::LogicalNot], Ty::is_bool, |_, r| call([usual(r)])).weight(20),
        Logic
            .core(
                &[Op::Any, Op::All],
                |r| r == BOOL,
                |dice, r| call([usual(r.times(dice.vector_size()))]),
            )
            .weight(5),
        Logic
            .core(
                &[Op::Select],
                |_| true,
                |dice, r| {
                    let is_whole =
                        dice.style.version >= Version(1, 4) && (r.is_matrix() || dice.chance(30));
                    let condition = BOOL.times(if is_whole { 1 } else { r.lanes });
                    call([usual(condition), usual(r), usual(r)])
                        .filter(|_| is_whole || !r.is_matrix())
                },
            )
            .weight(45),
    ]
}

pub fn parts() -> Vec<Signature> {
    let has_parts = |r: Ty| !r.is_scalar();
    vec![
        Composite.core(&[Op::CopyObject], |_| true, |_, r| call([usual(r)])).weight(2),
        Composite.core(&[Op::CompositeConstruct], has_parts, |dice, r| {
            let ((part, mut left), mut args) = (r.parts(), Vec::new());
            while left > 0 {
                let count = if r.is_matrix() { 1 } else { dice.within(1..=left.min(r.lanes - 1)) };
                args.push(usual(if count > 1 { r.times(count) } else { part }));
                left -= count;
            }
            call(args)
        }),
        Composite.core(
            &[Op::CompositeExtract],
            |r| r.is_scalar() || r.is_float(),
            |dice, r| {
                let count = dice.vector_size();
                let whole = if r.is_scalar() { r.times(count) } else { r.matrix(count, r.lanes) };
                call([usual(whole), Literal(dice.below(count))])
            },
        ),
        Composite.core(&[Op::CompositeInsert], has_parts, |dice, r| {
            let mut args = vec![usual(r.parts().0), usual(r), Literal(dice.below(r.parts().1))];
            if r.is_matrix() && dice.chance(50) {
                args[0] = usual(r.scalar());
                args.push(Literal(dice.below(r.lanes)));
            }
            call(args)
        }),
        Composite.core(&[Op::VectorShuffle], Ty::is_vector, |dice, r| {
            let sizes = [dice.vector_size(), dice.vector_size()];
            let lanes = (0..r.lanes).map(|_| Literal(dice.below(sizes[0] + sizes[1])));
            call(sizes.map(|size| usual(r.times(size))).into_iter().chain(lanes))
        }),
        Composite
            .core(&[Op::VectorExtractDynamic], Ty::is_scalar, |dice, r| {
                let count = dice.vector_size();
                call([usual(r.times(count)), below(dice.int_type(1), count)])
            })
            .weight(4),
        Composite
            .core(&[Op::VectorInsertDynamic], Ty::is_vector, |dice, r| {
                call([usual(r), usual(r.scalar()), below(dice.int_type(1), r.lanes)])
            })
            .weight(4),
    ]
}
