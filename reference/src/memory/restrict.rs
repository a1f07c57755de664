//! Notices when pointers by address may break a `Restrict` promise.
//!
//! The reference does not work out which pointers a promise covers. In a module that makes any, it
//! looks for bytes that are written, and that are reached through two differently declared pointers.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use spvfuzz_ir::{Id, Module, Op};

use super::Space;
use super::race::Target;

struct Uses {
    /// The declaration that the byte was reached through, or `None` once there have been two.
    only_source: Option<u64>,
    is_written: bool,
}

#[derive(Default)]
pub struct Restrictions(FxHashMap<(Space, usize), Uses>);

impl Restrictions {
    /// Records an access through `pointer`, and says whether it may break a promise.
    pub fn may_break(&mut self, module: &Module, pointer: Id, at: Target, writes: bool) -> bool {
        let source = Some(source_of(module, pointer));
        let mut may_break = false;
        for place in at.places() {
            let uses =
                self.0.entry(place).or_insert(Uses { only_source: source, is_written: false });
            uses.only_source = uses.only_source.filter(|_| uses.only_source == source);
            uses.is_written |= writes;
            may_break |= uses.is_written && uses.only_source.is_none();
        }
        may_break
    }
}

/// Identifies the variable, member or parameter that a pointer was derived from.
fn source_of(module: &Module, mut pointer: Id) -> u64 {
    use Op::*;
    let base = |id: Id, ops: &[Op]| module.def(id).filter(|inst| ops.contains(&inst.op))?.id(0);
    let derivations =
        [AccessChain, InBoundsAccessChain, PtrAccessChain, InBoundsPtrAccessChain, CopyObject];
    // The bound ends the walk in an invalid module whose definitions form a cycle.
    for _ in 0..module.bound() {
        let Some(base) = base(pointer, &derivations) else { break };
        pointer = base;
    }
    let holder = base(pointer, &[Load]).unwrap_or(pointer);
    let mut hasher = FxHasher::default();
    match module.def(holder).filter(|inst| derivations.contains(&inst.op)) {
        Some(chain) => chain.ids().for_each(|id| id.hash(&mut hasher)),
        None => holder.hash(&mut hasher),
    }
    hasher.finish()
}
