//! A SPIR-V module: lossless reading and writing, one editor and cached analyses.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod analysis;
mod annotations;
mod edit;
mod grammar;
mod id_table;
mod inst;
mod module;
mod read;
mod types;
mod values;
mod write;

pub use analysis::{
    Access, CallGraph, Cfg, Construct, ConstructKind, Effect, Location, Use, is_atomic,
};
pub use annotations::{EntryPoint, SourceLine};
pub use edit::{At, Created, Editor, Footprint, IdMap};
pub use inst::{Code, Id, Inst, InstRef, Operand, string_operands};
pub use module::{Block, Function, Module, Place, Section, Version};
pub use read::{MAX_ID_BOUND, MAX_MODULE_BYTES, ReadError, words_from_bytes};
pub use spirv::{self, Op};
pub use types::TypeKind;
pub use values::{Constant, Type};
pub use write::bytes_from_words;
