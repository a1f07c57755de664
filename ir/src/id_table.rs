//! A hash map from ids that keeps neighbouring ids next to each other in memory.
//!
//! Analyses visit blocks and values roughly in the order of their ids. A hash that scatters them
//! makes each look-up a cache miss in a large module. A plain array would not do, because a small
//! module may use ids in the millions.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use crate::Id;

pub(crate) type IdTable<T> = HashMap<Id, T, BuildHasherDefault<IdHasher>>;

#[derive(Default)]
pub(crate) struct IdHasher(u32);

impl Hasher for IdHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("an id is hashed as one `u32`");
    }

    fn write_u32(&mut self, id: u32) {
        self.0 = id;
    }

    /// The map picks a slot by the low bits, and tells the keys in nearby slots apart by the top ones.
    fn finish(&self) -> u64 {
        let id = u64::from(self.0);
        id.wrapping_mul(0x9e37_79b9_7f4a_7c15) & (u64::MAX << u32::BITS) | id
    }
}
