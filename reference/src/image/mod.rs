//! Images: texel formats, and the instructions that read, write, sample and query them.

mod access;
mod bound;
mod channel;
mod codec;
mod compare;
mod cube;
mod filter;
mod instruction;
mod leeway;
mod lod;
mod lookup;
mod sample;
mod span;
mod view;

pub(crate) use bound::{Bound, Call, Hulls};
pub(crate) use codec::{Codec, Texel, UNDEFINED};
pub(crate) use compare::compare;
pub(crate) use instruction::{Action, Instruction};
pub(crate) use leeway::Leeway;
pub(crate) use span::{FIXED_FUNCTION_ERROR, ROUNDING, Span};
