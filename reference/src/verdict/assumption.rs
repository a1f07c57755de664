//! What a judgement may take for granted, though no specification promises it.

/// A finding that rests on one of these stays unconfirmed.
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
    #[error("pointers that are declared Restrict do not alias")]
    Restricted,
    #[error("cooperative matrices are multiplied in the precision of their result")]
    MatrixPrecision,
}
