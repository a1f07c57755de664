//! Random choices, and random types within a program's swarm configuration.

use std::ops::RangeInclusive;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spirv::Capability;

use crate::swarm::{Features, Swarm};
use crate::ty::{BOOL, F32, Kind, Ty, U32};
use crate::weights;

#[derive(Clone)]
pub struct Rng {
    pub source: Xoshiro256PlusPlus,
    pub swarm: Swarm,
    /// The types of the pattern that is being written.
    theme: [Ty; 2],
}

/// What a type needs to be computed with.
pub fn capability_of(ty: Ty) -> Option<Capability> {
    Some(match (ty.kind, ty.width) {
        (Kind::Bool, _) | (_, 32) => return None,
        (Kind::Float, 16) => Capability::Float16,
        (Kind::Float, _) => Capability::Float64,
        (_, 8) => Capability::Int8,
        (_, 16) => Capability::Int16,
        _ => Capability::Int64,
    })
}

impl Rng {
    pub fn new(seed: u64, features: &Features) -> Self {
        let mut source = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { swarm: Swarm::draw(features, &mut source), source, theme: [U32, F32] }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.below(100) < percent
    }

    pub fn flip(&mut self) -> bool {
        self.chance(50)
    }

    pub fn below(&mut self, end: u32) -> u32 {
        self.source.random_range(0..end.max(1))
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.source.random_range(range)
    }

    /// `items` is not empty.
    pub fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }

    pub fn any_of<T>(&mut self, items: impl Iterator<Item = T>) -> Option<T> {
        let mut all = Vec::from_iter(items);
        (!all.is_empty()).then(|| all.swap_remove(self.below(all.len() as u32) as usize))
    }

    pub fn has_type(&self, ty: Ty) -> bool {
        capability_of(ty).is_none_or(|needed| self.swarm.has(needed))
    }

    pub fn change_theme(&mut self) {
        self.theme = [self.fresh(U32), self.fresh(F32)];
    }

    /// Makes the type of a value one of the pattern's own.
    pub fn follow(&mut self, ty: Ty) {
        if !ty.is_bool() {
            self.theme[usize::from(!ty.is_int())] = ty.scalar();
        }
    }

    fn fresh(&mut self, like: Ty) -> Ty {
        let ty = if self.chance(self.swarm.other_widths) { self.other_width(like) } else { None };
        let ty = ty.unwrap_or(like);
        if ty.is_int() { ty.with_kind(self.one_of(&[Kind::Signed, Kind::Unsigned])) } else { ty }
    }

    pub fn other_width(&mut self, ty: Ty) -> Option<Ty> {
        let least = if ty.is_int() { 8 } else { 16 };
        let widths = [8, 16, 32, 64].into_iter().filter(|&own| own >= least && own != ty.width);
        let all =
            Vec::from_iter(widths.map(|width| Ty { width, ..ty }).filter(|&it| self.has_type(it)));
        self.any_of(all.into_iter())
    }

    pub fn int_type(&mut self, lanes: u32) -> Ty {
        if self.chance(weights::SAME_TYPE) { self.theme[0] } else { self.fresh(U32) }.times(lanes)
    }

    pub fn float_type(&mut self, lanes: u32) -> Ty {
        if self.chance(weights::SAME_TYPE) { self.theme[1] } else { self.fresh(F32) }.times(lanes)
    }

    pub fn vector_size(&mut self) -> u32 {
        self.within(2..=4)
    }

    /// A scalar or a vector.
    pub fn plain_type(&mut self) -> Ty {
        let lanes = if self.chance(self.swarm.vectors) { self.vector_size() } else { 1 };
        match self.below(10) {
            0..6 => self.int_type(lanes),
            6..9 => self.float_type(lanes),
            _ => BOOL.times(lanes),
        }
    }

    /// Any type at all can come of it, for the instructions that few types suit.
    pub fn rare_type(&mut self) -> Ty {
        let (columns, lanes) = (self.vector_size(), self.within(1..=4));
        match self.below(8) {
            0 => self.float_type(1).matrix(columns, lanes.max(2)),
            1 => self.float_type(1).matrix(columns, columns),
            2 => self.one_of(&[U32, F32, BOOL]).times(lanes),
            3 => self.other_width(F32).unwrap_or(F32),
            _ => self.plain_type().times(lanes),
        }
    }
}
