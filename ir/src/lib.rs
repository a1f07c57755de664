//! A SPIR-V module in memory, with one editor and cached analyses.
//!
//! Reading and writing lose nothing: a [`Module`] that was not edited is written back word for word,
//! even if it has instructions that are newer than our grammar. A compiler bug can depend on any
//! detail of its input, so the only differences in a variant must be those that were made on purpose.
//! Reading checks the layout and the references that the rest of this crate relies on, and leaves
//! all other validation to `spirv-val`.
//!
//! Every instruction lives in one array, and an [`InstRef`] is its index there. Sections and blocks
//! are lists of such handles. A handle stays valid when its instruction moves, and an [`Id`] is never
//! renumbered, which is what lets a transformation log name things and be replayed.
//!
//! All changes go through the [`Editor`], which also builds new modules from [`Module::empty`]. It
//! keeps the tables of definitions, uses and positions up to date. The costlier analyses, such as a
//! function's [`Cfg`] and the [`CallGraph`], are computed when they are first asked for, and the editor
//! drops them only when a change can affect them.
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
