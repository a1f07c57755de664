//! What one run of a command has shown to be unknown, so that the next run treats it so throughout.

use rustc_hash::FxHashSet;
use spvfuzz_ir::InstRef;

use super::Space;
use super::race::Target;

#[derive(Default)]
pub struct Unsettled {
    /// Bytes whose value depends on an order of accesses that is not fixed.
    places: FxHashSet<(Space, usize)>,
    /// Derivatives that only some quads of a primitive take.
    derivatives: FxHashSet<InstRef>,
    pub has_learned: bool,
}

impl Unsettled {
    pub fn add(&mut self, at: Target) {
        for place in at.places() {
            self.has_learned |= self.places.insert(place);
        }
    }

    #[inline]
    pub fn contains(&self, at: Target) -> bool {
        !self.places.is_empty() && at.places().any(|place| self.places.contains(&place))
    }

    pub fn add_derivative(&mut self, inst: InstRef) {
        self.has_learned |= self.derivatives.insert(inst);
    }

    pub fn contains_derivative(&self, inst: InstRef) -> bool {
        self.derivatives.contains(&inst)
    }
}
