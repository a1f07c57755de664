//! The pure instructions: those whose result depends on their operands alone.
//!
//! [`Operation::resolve`] looks at an instruction once; [`Operation::apply`] then runs it on
//! flattened values (matrices column by column, structs member by member). [`Float`] and [`Int`]
//! offer the same arithmetic as plain functions.

mod address;
mod arithmetic;
mod bits;
mod convert;
mod elementary;
mod float;
mod geometry;
mod int;
mod modes;
mod operation;
mod order;
mod table;

use spvfuzz_ir::{Id, Module, TypeKind};

pub(crate) use address::REACH;
pub use float::Float;
pub use int::{Int, IntOp};
pub use modes::Modes;
use operation::Context;
pub use operation::{Operation, UndefinedBehaviour};
pub use order::Comparison;

use crate::value::{Number, Scalar};

/// `a` if the condition holds and `b` if not; both if it is unknown.
#[inline]
pub fn select(condition: Scalar, a: Scalar, b: Scalar, ty: Number) -> Scalar {
    match condition.truth() {
        Some(true) => a,
        Some(false) => b,
        None => a.join_as(b, ty).tainted_by(condition),
    }
}

/// What a value may become where `RelaxedPrecision` lets it be held in 16 bits.
pub fn relax(value: Scalar, ty: Number) -> Scalar {
    match ty {
        Number::Float { width: 32 } => Float::F32.relaxed(true).copy(value),
        Number::Int { width: 32, signed } => {
            if Int::new(16).holds(value.int(32).bounds(signed), signed) {
                value
            } else {
                Scalar::ANY.tainted_by(value)
            }
        }
        _ => value,
    }
}

pub(crate) fn number_of(module: &Module, ty: Id) -> Option<Number> {
    match module.type_kind(ty) {
        TypeKind::Bool => Some(Number::Bool),
        TypeKind::Int { width: width @ (8 | 16 | 32 | 64), signed } => {
            Some(Number::Int { width, signed })
        }
        TypeKind::Float { width: width @ (16 | 32 | 64) } => Some(Number::Float { width }),
        TypeKind::Pointer { class: spirv::StorageClass::PhysicalStorageBuffer, .. } => {
            Some(Number::Int { width: 64, signed: false })
        }
        _ => None,
    }
}
