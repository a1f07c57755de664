//! Data that is passed behind a release and an acquire.
//!
//! The first run of a command has one order, and shows which accesses the atomics order. Later runs
//! allow for every order, and no longer know what a flag holds. They let such accesses pass, and
//! keep a value only if it was written once, by an invocation that waited for nobody.

use rustc_hash::{FxHashMap, FxHashSet};
use spvfuzz_ir::InstRef;

use super::race::{Access, Kind, Target};
use super::{Actor, Classes, Space, Unsettled};

/// The memory that an atomic or a barrier acquires, and the memory that it releases.
#[derive(Clone, Copy, Default)]
pub struct Semantics {
    pub acquires: Classes,
    pub releases: Classes,
    /// Whether its scope reaches other workgroups.
    pub is_device_wide: bool,
}

#[derive(Clone, Copy, Default)]
struct Party {
    /// Whether it has read a flag, which a barrier may yet turn into an acquire.
    has_heard: bool,
    acquired: Classes,
    /// What its last barrier released and when, which an atomic write may yet pass on.
    fenced: (Classes, u32),
    released: (Classes, u32),
}

#[derive(Default)]
pub struct Handovers {
    parties: FxHashMap<Actor, Party>,
    flags: FxHashSet<(Space, usize)>,
    is_later_run: bool,
    /// Those that released something in an earlier run.
    releasers: FxHashSet<Actor>,
    /// Writes, each with a read that was ordered after it in the first run.
    witnessed: FxHashSet<(InstRef, InstRef)>,
}

impl Handovers {
    pub fn end_run(&mut self) {
        let parties = self.parties.drain().filter(|(_, own)| own.released.0 != Classes::NONE);
        self.releasers.extend(parties.map(|(actor, _)| actor));
        self.is_later_run = true;
    }

    /// Whether something has been released through an atomic.
    pub fn is_in_use(&self) -> bool {
        !self.flags.is_empty()
    }

    /// Whether a release and an acquire ordered some accesses in the first run.
    pub fn has_ordered(&self) -> bool {
        !self.witnessed.is_empty()
    }

    pub fn fence(&mut self, actor: Actor, semantics: Semantics, clock: u32) {
        let party = self.parties.entry(actor).or_default();
        if party.has_heard {
            party.acquired = party.acquired.with(semantics.acquires);
        }
        if semantics.releases != Classes::NONE {
            party.fenced = (semantics.releases, clock);
        }
    }

    /// An atomic, which may read, and may write.
    pub fn atomic(&mut self, now: Access, at: Target, semantics: Semantics, does: [bool; 2]) {
        let (place, [reads, writes]) = ((at.space, at.offset), does);
        if reads && (self.is_later_run || self.flags.contains(&place)) {
            self.parties.entry(now.actor).or_default().has_heard = true;
        }
        if semantics.acquires.with(semantics.releases) != Classes::NONE {
            self.fence(now.actor, semantics, now.clock);
        }
        let party = self.parties.get_mut(&now.actor);
        if let Some(party) = party.filter(|own| writes && own.fenced.0 != Classes::NONE) {
            party.released = party.fenced;
            self.flags.insert(place);
        }
    }

    /// Whether atomics order two accesses that no barrier does. Where a flag may hold several values,
    /// an access that is made for all of them is not behind it.
    pub fn orders(
        &mut self,
        at: Target,
        (earlier_kind, earlier): (Kind, Access),
        (kind, now): (Kind, Access),
        is_certain: bool,
        unsettled: &mut Unsettled,
    ) -> bool {
        let [first, second] =
            [earlier, now].map(|own| self.parties.get(&own.actor).copied().unwrap_or_default());
        let follows = first.released.0.contains(at.class)
            && earlier.clock < first.released.1
            && second.acquired.contains(at.class)
            && !(self.is_later_run && is_certain);
        let precedes = first.acquired.contains(at.class) && self.releasers.contains(&now.actor);
        let is_private = earlier.clock == Access::PRIVATE || now.clock == Access::PRIVATE;
        if is_private || earlier.actor == now.actor || !(follows || precedes) {
            return false;
        }
        let pair = (earlier.inst, now.inst);
        let is_message = follows
            && [earlier_kind, kind] == [Kind::Write, Kind::Read]
            && first.acquired == Classes::NONE;
        if !self.is_later_run {
            self.witnessed.insert(pair);
        } else if !(is_message && self.witnessed.contains(&pair)) {
            unsettled.add(at);
        }
        true
    }
}
