//! A SPIR-V module: lossless reading and writing, one editor and cached analyses.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod annotations;
mod grammar;
mod inst;
mod module;
mod read;
mod types;
mod write;

pub use annotations::{EntryPoint, SourceLine};
pub use inst::{Id, Inst, InstRef, Operand, string_operands};
pub use module::{Block, Function, Module, Place, Section, Version};
pub use read::{MAX_ID_BOUND, MAX_MODULE_BYTES, ReadError, words_from_bytes};
pub use spirv::{self, Op};
pub use types::TypeKind;
pub use write::bytes_from_words;
