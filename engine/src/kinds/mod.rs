//! The kinds of transformation, by family. Each file registers its own kind.

mod arithmetic;
mod composites;
mod control_flow;
mod dead_code;
mod detour;
mod divergence;
mod donation;
mod functions;
mod hints;
mod integer_algebra;
mod loops_and_switches;
mod memory;
mod opaque_values;
mod pipeline;
mod rewrite;
mod subgroups;
mod synonyms;
mod widths;

pub(crate) use donation::Offers;

/// What nearly every kind needs.
mod prelude {
    pub(crate) use serde::{Deserialize, Serialize};
    pub(crate) use spvfuzz_ir::{
        At, Effect, Id, IdMap, Inst, InstRef, Op, Operand, Type, TypeKind, Use, spirv,
    };

    pub(crate) use crate::edit::Edit;
    pub(crate) use crate::facts::{Datum, Fact};
    pub(crate) use crate::name::Name;
    pub(crate) use crate::picker::Picker;
    pub(crate) use crate::transformation::{Transformation, register};
    pub(crate) use crate::view::{Source, UseName, Value, View};
}
