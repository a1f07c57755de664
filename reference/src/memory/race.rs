//! Finds accesses to shared memory that nothing orders.
//!
//! Invocations run in one legal order. Each location remembers two earlier accesses of each kind,
//! chosen so that whatever races with some earlier access races with one of the two.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spvfuzz_ir::InstRef;

use super::{Actor, Space};
use crate::paged::Paged;

/// The kinds of memory that a barrier can order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Buffer,
    Workgroup,
    Image,
}

pub const CLASSES: [Class; 3] = [Class::Buffer, Class::Workgroup, Class::Image];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Classes(u8);

impl From<Class> for Classes {
    fn from(class: Class) -> Self {
        Self(1 << class as u8)
    }
}

impl Classes {
    pub const NONE: Self = Self(0);

    #[must_use]
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn contains(self, class: Class) -> bool {
        self.with(class.into()) == self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    /// A write that may not happen, or may go elsewhere.
    MaybeWrite,
    AtomicRead,
    AtomicWrite,
}

impl Kind {
    fn conflicts(self) -> &'static [Self] {
        use Kind::*;
        match self {
            Read => &[Write, MaybeWrite, AtomicWrite],
            Write | MaybeWrite => &[Write, MaybeWrite, Read, AtomicRead, AtomicWrite],
            AtomicRead => &[Write, MaybeWrite],
            AtomicWrite => &[Write, MaybeWrite, Read],
        }
    }

    pub fn is_read(self) -> bool {
        matches!(self, Self::Read | Self::AtomicRead)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "a read",
            Self::Write => "a write",
            Self::MaybeWrite => "a possible write",
            Self::AtomicRead | Self::AtomicWrite => "an atomic",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub actor: Actor,
    /// [`Access::PRIVATE`] if no barrier orders it.
    pub clock: u32,
    pub inst: InstRef,
    /// The variable that it went through, or zero if that admits to aliasing.
    pub variable: u32,
}

/// Two accesses as plain words. Zeros stand for none.
type Pair = [[u32; 4]; 2];

impl Access {
    pub const PRIVATE: u32 = u32::MAX;

    fn unpack([actor, clock, inst, variable]: [u32; 4]) -> Self {
        Self { actor, clock, inst: InstRef(inst), variable }
    }

    fn pack(self) -> [u32; 4] {
        [self.actor, self.clock, self.inst.0, self.variable]
    }

    fn aliases(self, other: Self) -> bool {
        self.actor == other.actor
            && self.variable != other.variable
            && self.variable != 0
            && other.variable != 0
    }
}

/// What the barriers so far have ordered. A draw has none, and is like one endless workgroup.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// The running workgroup's first invocation.
    first: Actor,
    /// The subgroup of each of its invocations.
    subgroups: Vec<usize>,
    /// Counts barriers, releases and workgroups.
    pub clock: u32,
    /// For each class: accesses from before this time are ordered for the whole workgroup.
    horizons: [u32; 3],
    subgroup_horizons: Vec<[u32; 3]>,
    /// For each class, how many workgroup barriers and subgroup barriers have ordered it.
    phases: [[u32; 2]; 3],
}

impl Order {
    pub fn start_workgroup(&mut self, first: Actor, subgroups: impl Iterator<Item = usize>) {
        self.first = first;
        self.subgroups.clear();
        self.subgroups.extend(subgroups);
        self.subgroup_horizons.resize(self.subgroups.len(), [0; 3]);
        self.barrier(None, Classes(u8::MAX));
    }

    /// A barrier that the whole workgroup, or one whole subgroup, has reached.
    pub fn barrier(&mut self, subgroup: Option<usize>, classes: Classes) {
        self.tick();
        for class in CLASSES.into_iter().filter(|&class| classes.contains(class)) {
            let horizons = match subgroup {
                Some(subgroup) => &mut self.subgroup_horizons[subgroup],
                None => &mut self.horizons,
            };
            horizons[class as usize] = self.clock;
            self.phases[class as usize][usize::from(subgroup.is_some())] += 1;
        }
    }

    /// Gives a time that is after every access so far.
    pub fn tick(&mut self) -> u32 {
        self.clock = self.clock.saturating_add(1);
        self.clock
    }

    /// Numbers the stretches between the workgroup barriers that order a class, and those between
    /// the subgroup barriers.
    pub fn phases(&self, class: Class) -> [u32; 2] {
        self.phases[class as usize]
    }

    /// Accesses to this class from before this time are ordered for the whole workgroup.
    pub fn horizon(&self, class: Class) -> u32 {
        self.horizons[class as usize]
    }

    /// The invocations of the running workgroup.
    pub fn members(&self) -> Range<Actor> {
        self.first..self.first + self.subgroups.len() as Actor
    }

    pub fn is_in_workgroup(&self, actor: Actor) -> bool {
        actor >= self.first
    }

    fn subgroup(&self, actor: Actor) -> Option<usize> {
        self.subgroups.get(actor.checked_sub(self.first)? as usize).copied()
    }

    #[inline]
    fn precedes(&self, earlier: Access, later: Access, class: Class) -> bool {
        if earlier.actor == 0 || earlier.actor == later.actor {
            return true;
        }
        if !self.is_in_workgroup(earlier.actor) {
            // Each workgroup has workgroup memory of its own.
            return class == Class::Workgroup;
        }
        let in_subgroup = || {
            let shared =
                self.subgroup(earlier.actor).filter(|&n| self.subgroup(later.actor) == Some(n));
            shared.is_some_and(|n| earlier.clock < self.subgroup_horizons[n][class as usize])
        };
        later.clock != Access::PRIVATE
            && (earlier.clock < self.horizons[class as usize] || in_subgroup())
    }

    #[inline]
    fn remember(&self, pair: &mut Pair, now: Access, class: Class) {
        let [first, second] = pair.map(Access::unpack);
        let together = |other: Access| self.subgroup(first.actor) == self.subgroup(other.actor);
        if self.precedes(first, now, class) {
            pair[0] = now.pack();
        } else if self.precedes(second, now, class)
            || second.actor == first.actor
            || together(second) && !together(now)
        {
            pair[1] = now.pack();
        }
    }
}

/// The earlier accesses to one space.
#[derive(Default)]
struct Shadow {
    /// For each kind.
    lists: [Paged<Pair>; 5],
    /// Set once an access has split a word. Until then, a buffer has one entry for each word.
    by_byte: bool,
}

impl Shadow {
    fn split_words(&mut self) {
        self.by_byte = true;
        for list in &mut self.lists {
            for (word, pair) in std::mem::take(list).touched() {
                (word * 4..word * 4 + 4).for_each(|byte| list[byte] = pair);
            }
        }
    }
}

/// What an access touches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub space: Space,
    pub class: Class,
    pub offset: usize,
    pub size: usize,
}

impl Target {
    /// Each byte or scalar of it.
    pub fn places(self) -> impl Iterator<Item = (Space, usize)> {
        (self.offset..self.offset + self.size).map(move |offset| (self.space, offset))
    }
}

#[derive(Default)]
pub struct Races {
    pub order: Order,
    /// `None` for a buffer that the command cannot write.
    buffers: Vec<Option<Shadow>>,
    workgroup: Shadow,
    /// Who has made each wide possible write: by instruction, space, and ends and stride.
    wide_writes: FxHashMap<(InstRef, Space, [usize; 3]), Pair>,
    /// Set once one order of atomics has been run without a race. Possible writes that then meet,
    /// such as those indexed by an atomic counter, are taken to be apart in every order.
    trusts_tickets: bool,
    /// Set when that lets an access pass, for the caller to take.
    pub has_trusted: bool,
}

impl Races {
    pub fn new(buffer_count: usize, writable: &[usize], trusts_tickets: bool) -> Self {
        let shadow = |buffer| writable.contains(&buffer).then(Shadow::default);
        Self { buffers: (0..buffer_count).map(shadow).collect(), trusts_tickets, ..Self::default() }
    }

    pub fn is_writable(&self, space: Space) -> bool {
        !matches!(space, Space::Buffer(buffer) if self.buffers[buffer].is_none())
    }

    /// Gives an earlier access that races with this one. Otherwise remembers it, if `keep` is set.
    #[inline]
    pub fn access(
        &mut self,
        at: Target,
        kind: Kind,
        now: Access,
        keep: bool,
        mut is_ordered: impl FnMut((Kind, Access), &Order) -> bool,
    ) -> Option<(Kind, Access)> {
        let (shadow, shift) = match at.space {
            Space::Workgroup => (&mut self.workgroup, 0),
            Space::Buffer(buffer) => {
                let shadow = self.buffers[buffer].as_mut()?;
                if !shadow.by_byte && !(at.offset | at.size).is_multiple_of(4) {
                    shadow.split_words();
                }
                let shift = if shadow.by_byte { 0 } else { 2 };
                (shadow, shift)
            }
        };
        let entries = at.offset >> shift..(at.offset + at.size) >> shift;
        for &other in kind.conflicts() {
            let list = &shadow.lists[other as usize];
            if list.is_blank() {
                continue;
            }
            let mut earlier =
                entries.clone().flat_map(|entry| &list[entry]).map(|&it| Access::unpack(it));
            let races =
                |&then: &Access| !self.order.precedes(then, now, at.class) || then.aliases(now);
            match earlier.find(|then| races(then) && !is_ordered((other, *then), &self.order)) {
                Some(_) if self.trusts_tickets && [kind, other] == [Kind::MaybeWrite; 2] => {
                    self.has_trusted = true;
                }
                Some(found) => return Some((other, found)),
                None => {}
            }
        }
        if keep {
            let list = &mut shadow.lists[kind as usize];
            entries.for_each(|entry| self.order.remember(&mut list[entry], now, at.class));
        }
        None
    }

    /// Whether two others have freed just these places, so that doing it again would tell nothing.
    pub fn is_repeat(
        &mut self,
        space: Space,
        class: Class,
        reach: [usize; 3],
        now: Access,
    ) -> bool {
        let pair = self.wide_writes.entry((now.inst, space, reach)).or_default();
        let [first, second] = pair.map(Access::unpack);
        let unordered = [first, second].iter().all(|&then| !self.order.precedes(then, now, class));
        self.order.remember(pair, now, class);
        self.trusts_tickets && unordered && first.actor != second.actor
    }
}
