//! What a judgement may take for granted, though no specification promises it.
//!
//! Without these assumptions many common shaders would have little to compare. So outputs are first
//! compared with all of them in force, and a mismatch is then judged again with the assumptions
//! *doubted*: whatever would have relied on one becomes an unknown value. The interpreter already
//! carries unknown values through arithmetic, memory and branches, so exactly the outputs that an
//! assumption reaches become free, and a mismatch in any other output stands.

use std::collections::BTreeSet;

use spvfuzz_job::{DeviceInfo, Job, Outputs};

use crate::{Judgement, Options, judge};

/// A failure that rests on one of these stays unconfirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Assumption {
    #[error("a derivative needs uniform control flow only in its quad, not in its whole primitive")]
    QuadDerivatives,
    #[error("clipping leaves a triangle's derivatives as they were")]
    NoSlivers,
    #[error("each fragment is shaded once, and a helper reads nothing that a later one writes")]
    ShadedOnce,
    #[error("writes that an atomic's result keeps apart in one order are apart in every order")]
    Tickets,
    #[error("a texel that was stored from an unknown value reads back as some texel")]
    SomeTexel,
    #[error("RelaxedPrecision on an image variable does not relax what goes through it")]
    PreciseImage,
    #[error("a NaN, an infinity or a negative zero keeps its bits without the float controls")]
    FloatBits,
    #[error("a value next to a fixed-point code is stored as that code, and not as its neighbour")]
    NearestCode,
    #[error("accesses that a release and an acquire order in one run are ordered in every run")]
    Handover,
    #[error("if three choices of the workgroup that finishes last give one result, all choices do")]
    AnyLast,
    #[error("pointers that are declared Restrict do not alias")]
    Restricted,
    #[error("cooperative matrices are multiplied in the precision of their result")]
    MatrixPrecision,
    #[error("doubles are computed with more than single precision")]
    DoublePrecision,
    #[error("Determinant and MatrixInverse are as precise as their textbook formulas")]
    DeterminantPrecision,
    #[error("a geometry shader gets the corners of a triangle in the order of the draw")]
    FirstCorner,
    #[error("a compiler regroups only short runs of float operations")]
    LimitedRegrouping,
}

impl Assumption {
    /// Regrouping comes last, so that it is blamed only when no other assumption is to blame. That
    /// is when it is worth running the job again through [`crate::forbid_regrouping`].
    pub const ALL: &[Self] = &[
        Self::QuadDerivatives,
        Self::NoSlivers,
        Self::ShadedOnce,
        Self::Tickets,
        Self::SomeTexel,
        Self::PreciseImage,
        Self::FloatBits,
        Self::NearestCode,
        Self::Handover,
        Self::AnyLast,
        Self::Restricted,
        Self::MatrixPrecision,
        Self::DoublePrecision,
        Self::DeterminantPrecision,
        Self::FirstCorner,
        Self::LimitedRegrouping,
    ];
}

/// The assumption that a failure rests on, or `None` if the device is wrong without any.
///
/// `judgement` is of this job, or of one with the same meaning. `outputs` are those that it rules
/// out. Without them the failure is a crash or a hang, which rests on an assumption only if the job
/// needs that to be defined and to end.
pub fn assumption_behind(
    job: &Job,
    input: usize,
    device: &DeviceInfo,
    options: &Options,
    judgement: &Judgement,
    outputs: Option<&Outputs>,
) -> Option<Assumption> {
    let recorded = Vec::from_iter(judgement.assumptions.iter().copied());
    let suspects = if outputs.is_some() { Assumption::ALL } else { &recorded };
    // Only the whole picture shows whether the quads of a primitive take the same derivatives.
    let needs_all_pixels = recorded.contains(&Assumption::QuadDerivatives);
    let stands_without = |doubted: &[Assumption]| {
        let options = Options {
            doubted: BTreeSet::from_iter(doubted.iter().copied()),
            pixels: options.pixels.clone().filter(|_| !needs_all_pixels),
            ..options.clone()
        };
        judge(job, input, device, &options).is_ok_and(|doubting| {
            outputs.is_none_or(|outputs| judgement.shares_a_mismatch(&doubting, outputs))
        })
    };
    if suspects.is_empty() || stands_without(suspects) {
        return None;
    }
    // Doubting more only allows more, so bisection finds the first one that excuses the failure.
    let counts = Vec::from_iter(1..suspects.len());
    Some(suspects[counts.partition_point(|&count| stands_without(&suspects[..count]))])
}
