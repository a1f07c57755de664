//! Truth values, selects, and the parts of vectors and matrices.

use spirv::Op;
use spvfuzz_ir::Version;

use super::Arg::Literal;
use super::Family::{Composite, Logic};
use super::{Signature, below, call, usual};
use crate::rng::Rng;
use crate::ty::{BOOL, Ty};
use crate::weights;

pub fn logic() -> Vec<Signature> {
    let binary = |_: &mut Rng, r| call([usual(r); 2]);
    vec![
        Logic.core(&[Op::LogicalAnd, Op::LogicalOr], Ty::is_bool, binary).weight(20),
        Logic.core(&[Op::LogicalEqual, Op::LogicalNotEqual], Ty::is_bool, binary).weight(6),
        Logic.core(&[Op::LogicalNot], Ty::is_bool, |_, r| call([usual(r)])).weight(20),
        Logic
            .core(
                &[Op::Any, Op::All],
                |r| r == BOOL,
                |rng, r| call([usual(r.times(rng.vector_size()))]),
            )
            .weight(5),
        Logic
            .core(
                &[Op::Select],
                |_| true,
                |rng, r| {
                    let is_whole = rng.swarm.version >= Version(1, 4)
                        && (r.is_matrix() || rng.chance(weights::SELECT_OF_WHOLE));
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
        Composite.core(&[Op::CompositeConstruct], has_parts, |rng, r| {
            let ((part, mut left), mut args) = (r.parts(), Vec::new());
            while left > 0 {
                let count = if r.is_matrix() { 1 } else { rng.within(1..=left.min(r.lanes - 1)) };
                args.push(usual(if count > 1 { r.times(count) } else { part }));
                left -= count;
            }
            call(args)
        }),
        Composite.core(
            &[Op::CompositeExtract],
            |r| r.is_scalar() || r.is_float(),
            |rng, r| {
                let count = rng.vector_size();
                let whole = if r.is_scalar() { r.times(count) } else { r.matrix(count, r.lanes) };
                call([usual(whole), Literal(rng.below(count))])
            },
        ),
        Composite.core(&[Op::CompositeInsert], has_parts, |rng, r| {
            let mut args = vec![usual(r.parts().0), usual(r), Literal(rng.below(r.parts().1))];
            if r.is_matrix() && rng.flip() {
                args[0] = usual(r.scalar());
                args.push(Literal(rng.below(r.lanes)));
            }
            call(args)
        }),
        Composite.core(&[Op::VectorShuffle], Ty::is_vector, |rng, r| {
            let sizes = [(); 2].map(|()| if rng.flip() { r.lanes } else { rng.vector_size() });
            // A swizzle takes from the first vector alone.
            let end = sizes[0] + if rng.flip() { 0 } else { sizes[1] };
            let lanes = (0..r.lanes).map(|_| Literal(rng.below(end)));
            call(sizes.map(|size| usual(r.times(size))).into_iter().chain(lanes))
        }),
        Composite
            .core(&[Op::VectorExtractDynamic], Ty::is_scalar, |rng, r| {
                let count = rng.vector_size();
                call([usual(r.times(count)), below(rng.int_type(1), count)])
            })
            .weight(4),
        Composite
            .core(&[Op::VectorInsertDynamic], Ty::is_vector, |rng, r| {
                call([usual(r), usual(r.scalar()), below(rng.int_type(1), r.lanes)])
            })
            .weight(4),
    ]
}
