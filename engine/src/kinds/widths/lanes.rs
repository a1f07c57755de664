//! Integer arithmetic at several widths on values of one lane count.

use spirv::Capability;

use crate::kinds::prelude::*;
use crate::kinds::rewrite::{int_shape, unsigned_type};

/// A width of integer or float that a step may compute in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Width {
    pub bits: u32,
    capability: Option<Capability>,
}

impl Width {
    pub fn of_int(view: &View, bits: u32) -> Option<Self> {
        Self::among(
            view,
            bits,
            &[(8, Capability::Int8), (16, Capability::Int16), (64, Capability::Int64)],
        )
    }

    pub fn of_float(view: &View, bits: u32) -> Option<Self> {
        Self::among(view, bits, &[(16, Capability::Float16), (64, Capability::Float64)])
    }

    fn among(view: &View, bits: u32, optional: &[(u32, Capability)]) -> Option<Self> {
        let capability = optional.iter().find(|each| each.0 == bits).map(|each| each.1);
        capability
            .map_or(bits == 32, |needed| view.may_declare(needed))
            .then_some(Self { bits, capability })
    }

    /// Declares the capability, and gives the number of bits.
    pub fn enable(self, edit: &mut Edit<'_>) -> u32 {
        self.capability.into_iter().for_each(|needed| edit.require_capability(needed));
        self.bits
    }
}

/// Emits operations whose results are unsigned, and as wide as their first operand.
pub(super) struct Lanes<'a, 'm> {
    pub edit: &'a mut Edit<'m>,
    pub at: InstRef,
}

impl Lanes<'_, '_> {
    pub fn shape(&self, value: Id) -> (u32, u32) {
        let shape = self.edit.type_of(value).and_then(|ty| int_shape(self.edit, ty));
        shape.expect("the value is an integer")
    }

    pub fn type_of(&mut self, value: Id) -> Id {
        let (width, lanes) = self.shape(value);
        unsigned_type(self.edit, width, lanes)
    }

    pub fn op(&mut self, op: Op, operands: &[Id]) -> Id {
        let ty = self.type_of(operands[0]);
        self.edit.value(self.at, op, ty, operands.iter().copied())
    }

    pub fn with(&mut self, op: Op, value: Id, constant: u64) -> Id {
        let ty = self.type_of(value);
        let constant = self.edit.constant_of(ty, &[constant]);
        self.op(op, &[value, constant])
    }

    pub fn compare(&mut self, op: Op, left: Id, right: Id) -> Id {
        let truth = Type::Bool.times(self.shape(left).1);
        let truth = self.edit.type_id(&truth);
        self.edit.value(self.at, op, truth, [left, right])
    }

    /// Extends or truncates.
    pub fn resize(&mut self, value: Id, width: u32, signed: bool) -> Id {
        let (own, lanes) = self.shape(value);
        let ty = unsigned_type(self.edit, width, lanes);
        match (own == width, signed) {
            (true, _) => self.edit.cast(self.at, value, ty),
            (false, true) => self.edit.value(self.at, Op::SConvert, ty, [value]),
            (false, false) => self.edit.value(self.at, Op::UConvert, ty, [value]),
        }
    }

    /// The pieces of a value in a narrower type, the lowest first.
    pub fn split(&mut self, value: Id, width: u32, signed: bool) -> Vec<Id> {
        let shift = if signed { Op::ShiftRightArithmetic } else { Op::ShiftRightLogical };
        let offsets = (0..self.shape(value).0).step_by(width as usize);
        let piece = |offset: u32| {
            let moved = if offset == 0 { value } else { self.with(shift, value, offset.into()) };
            self.resize(moved, width, signed)
        };
        offsets.map(piece).collect()
    }

    /// The reverse of [`Lanes::split`].
    pub fn join(&mut self, pieces: &[Id], signed: bool) -> Id {
        let narrow = self.shape(pieces[0]).0;
        let mut extend = |&piece: &Id| {
            let wide = self.resize(piece, narrow * pieces.len() as u32, signed);
            if signed { self.with(Op::BitwiseAnd, wide, (1 << narrow) - 1) } else { wide }
        };
        let wide: Vec<Id> = pieces.iter().map(&mut extend).collect();
        (1..).zip(&wide[1..]).fold(wide[0], |whole, (index, &piece)| {
            let placed = self.with(Op::ShiftLeftLogical, piece, u64::from(narrow) * index);
            self.op(Op::BitwiseOr, &[whole, placed])
        })
    }

    /// With `opaque` set, the same value by a way that the compiler cannot see through.
    pub fn hide(&mut self, value: Id, opaque: bool) -> Id {
        if !opaque {
            return value;
        }
        let ty = self.type_of(value);
        let zero = self.edit.splat(self.at, ty, 0, true);
        self.op(Op::IAdd, &[value, zero])
    }
}
