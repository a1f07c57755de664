//! One invocation's accesses to shared memory, checked for bounds and races.

use spvfuzz_ir::{InstRef, Op};
use spvfuzz_job::{Address, Stage};

use super::counters::Proof;
use super::race::{Access, Kind, Target};
use super::{Actor, Class, Classes, Counters, Order, Space};
use crate::program::{Object, Pointer, Program, SharedOp, Slot, Transfer, unsupported};
use crate::value::{Number, Scalar};
use crate::world::World;
use crate::{Assumption, Refusal};

/// A write that may reach more places than this frees them, and does not join each with its value.
const MOST_JOINED: usize = 16;

pub struct Agent<'x, 'a> {
    pub world: &'x mut World<'a>,
    pub program: &'x Program<'a>,
    pub actor: Actor,
    pub origin: InstRef,
    /// Whether the invocation is sure to be here, and not as a helper.
    pub is_certain: bool,
    /// A helper writes nothing and races with nobody.
    pub is_helper: bool,
    /// The memory that it has touched since its last fence.
    pub unfenced: &'x mut Classes,
}

impl<'x> Agent<'x, '_> {
    pub fn run(&mut self, op: &SharedOp, registers: &mut [Scalar]) -> Result<(), Refusal> {
        match op {
            SharedOp::Load(transfer) => self.load_value(transfer, registers),
            SharedOp::Store(transfer) => self.store_value(transfer, registers),
            SharedOp::Atomic(atomic) => self.atomic(atomic, registers),
            &SharedOp::ArrayLength { to, pointer, offset, stride } => {
                let (object, _) = self.follow(registers, pointer)?;
                let bytes = object.len.saturating_sub(offset as usize);
                let length = bytes.checked_div(stride as usize);
                registers[to] = length.map_or(Scalar::ANY, |length| Scalar::from(length as u32));
                Ok(())
            }
        }
    }

    pub fn follow(
        &mut self,
        registers: &[Scalar],
        slot: Slot,
    ) -> Result<(&'x Object, Pointer), Refusal> {
        let pointer = Pointer::read(registers, slot);
        let object = self.program.object(pointer.object).ok_or_else(|| pointer.fault())?;
        self.world.has_guessed |= pointer.low != pointer.high;
        Ok((object, pointer))
    }

    /// Says whether robust access catches some of it.
    #[inline]
    fn check_reach(
        &self,
        own: &Transfer,
        object: &Object,
        pointer: Pointer,
    ) -> Result<bool, Refusal> {
        if own.alignment > 1 {
            let offsets = pointer.low | if pointer.is_known() { 0 } else { pointer.stride };
            if !(offsets | Address::ALIGNMENT as u32).is_multiple_of(own.alignment) {
                let cause = format!("an address may not be aligned to {} bytes", own.alignment);
                return Err(Refusal::MaybeUndefined(cause));
            }
        }
        let ends = own.leaves.iter().map(|&(offset, ty)| offset as usize + ty.width() as usize / 8);
        let mut ends = ends.map(|end| pointer.high as usize + end);
        Ok(self.world.robustness.is_on()
            && ends.any(|end| self.world.robustness.catches(object, end)))
    }

    fn load_value(&mut self, load: &Transfer, registers: &mut [Scalar]) -> Result<(), Refusal> {
        let (object, pointer) = self.follow(registers, load.pointer)?;
        if self.check_reach(load, object, pointer)? {
            for (slot, &(offset, _)) in (load.value..).zip(load.leaves.iter()) {
                let start = (pointer.low as usize).saturating_add(offset as usize);
                registers[slot] = self.world.robustness.read(self.actor, object, start);
            }
            return Ok(());
        }
        for (slot, &(offset, ty)) in (load.value..).zip(load.leaves.iter()) {
            let at = |base| base + offset as usize;
            let mut value = self.load(object, at(pointer.high as usize), ty, load.non_private)?;
            if pointer.low != pointer.high {
                for base in pointer.offsets() {
                    let is_settled = |space| value.is_any() && !self.world.races.is_writable(space);
                    if object.space.is_some_and(is_settled) {
                        break;
                    }
                    self.world.spend(1)?;
                    value = value.join_as(self.load(object, at(base), ty, load.non_private)?, ty);
                }
            }
            registers[slot] = value;
        }
        Ok(())
    }

    fn store_value(&mut self, store: &Transfer, registers: &[Scalar]) -> Result<(), Refusal> {
        if self.is_helper {
            return Ok(());
        }
        let (object, pointer) = self.follow(registers, store.pointer)?;
        let is_caught = self.check_reach(store, object, pointer)?;
        // What is partly out of bounds may be dropped whole.
        let (is_exact, offsets) = (pointer.low == pointer.high && !is_caught, pointer.offsets());
        let is_wide = offsets.len() > MOST_JOINED;
        let values = &registers[store.value..][..store.leaves.len()];
        if is_wide
            && !values.iter().any(|value| value.is_tainted())
            && let Some(space) = object.space
        {
            let [low, high] = [pointer.low, pointer.high].map(|end| object.start + end as usize);
            let (reach, now) =
                ([low, high, pointer.stride as usize], self.access(object, store.non_private));
            if self.world.races.is_repeat(space, object.class, reach, now) {
                return Ok(());
            }
        }
        for (slot, &(offset, ty)) in (store.value..).zip(store.leaves.iter()) {
            let mut value =
                if is_wide { Scalar::ANY.tainted_by(registers[slot]) } else { registers[slot] };
            self.world.spend(offsets.len() as u64 - 1)?;
            // A stored zero may have either sign in any case, so only infinities and NaNs count.
            if self.program.modes.may_lose(value, ty)
                && value.float(ty.width()).min_abs().is_infinite()
                && !self.world.assume(Assumption::FloatBits)
            {
                value = Scalar::ANY;
            }
            for base in offsets.clone() {
                let start = base + offset as usize;
                if is_caught && start + ty.width() as usize / 8 > object.len {
                    self.world.robustness.write(self.actor, object, start)?;
                } else {
                    self.store(object, start, ty, value, store.non_private, is_exact)?;
                }
            }
        }
        Ok(())
    }

    /// Reads a number at an offset into an object.
    #[inline]
    pub fn load(
        &mut self,
        object: &Object,
        offset: usize,
        ty: Number,
        non_private: bool,
    ) -> Result<Scalar, Refusal> {
        let at = self.target(object, offset, ty)?;
        let is_settled =
            self.has_repeated_write(at) || self.check(object, at, Kind::Read, non_private)?;
        let is_sure = is_settled && !self.world.robustness.is_frayed(object, offset + at.size);
        Ok(if is_sure { self.read(object, at) } else { Scalar::ANY })
    }

    /// Writes a number at an offset into an object. Unless `is_exact`, it may have gone elsewhere.
    #[inline]
    pub fn store(
        &mut self,
        object: &Object,
        offset: usize,
        ty: Number,
        value: Scalar,
        non_private: bool,
        is_exact: bool,
    ) -> Result<(), Refusal> {
        if self.is_helper {
            return Ok(());
        }
        let (at, is_sure) = (self.target(object, offset, ty)?, is_exact && self.is_certain);
        if self.program.repeats() {
            if at.space != Space::Workgroup {
                return Err(unsupported("stores in a shader that may run any number of times"));
            } else if self.repeats_write(at, value, is_sure)? {
                return Ok(());
            }
        }
        let kind = if is_sure { Kind::Write } else { Kind::MaybeWrite };
        let value = if self.check(object, at, kind, non_private)? { value } else { Scalar::ANY };
        let is_output = at.class != Class::Workgroup;
        // An address itself may be stored for later use, so only the end of the job can judge that.
        if is_output && value.depends_on_placement() && !value.is_address() {
            return Err(value.misuse("an output of"));
        }
        self.world.spoiled_stores += u64::from(is_sure && is_output && value.is_surely_tainted());
        self.write(at, ty, if is_sure { value } else { self.read(object, at).join_as(value, ty) });
        Ok(())
    }

    /// Several invocations may write an output of their patch between two barriers, if all write one
    /// value. Says whether this is such a write.
    fn repeats_write(&mut self, at: Target, value: Scalar, is_sure: bool) -> Result<bool, Refusal> {
        let place = (at.offset, self.world.races.order.phases(Class::Workgroup)[0]);
        if is_sure && !value.is_any() && self.world.workgroup[at.offset] == value {
            self.world.repeated_writes.entry(place).or_default().push(self.actor);
            return Ok(true);
        }
        let mut writers = self.world.repeated_writes.get(&place).into_iter().flatten();
        match writers.any(|&other| other != self.actor) {
            true => Err(Refusal::MaybeUndefined(
                "invocations write different values to one output".to_owned(),
            )),
            false => Ok(false),
        }
    }

    #[inline]
    fn has_repeated_write(&self, at: Target) -> bool {
        let writes = &self.world.repeated_writes;
        !writes.is_empty() && at.space == Space::Workgroup && {
            let place = (at.offset, self.world.races.order.phases(Class::Workgroup)[0]);
            writes.get(&place).is_some_and(|writers| writers.contains(&self.actor))
        }
    }

    #[inline]
    pub(super) fn target(&self, object: &Object, at: usize, ty: Number) -> Result<Target, Refusal> {
        let (space, size) = match (object.space, ty.width() as usize / 8) {
            (Some(Space::Workgroup), _) => (Space::Workgroup, 1),
            (Some(space @ Space::Buffer(_)), size @ 1..) => (space, size),
            _ => return Err(unsupported("a boolean in a buffer, or a sampler bound as one")),
        };
        if at + size > object.len {
            let (name, len) = (self.name(object), object.len);
            return Err(Refusal::Undefined(format!(
                "an access at offset {at} is out of bounds for {name}, of size {len}"
            )));
        }
        Ok(Target { space, class: object.class, offset: object.start + at, size })
    }

    #[inline]
    pub(super) fn read(&self, object: &Object, at: Target) -> Scalar {
        match at.space {
            _ if self.world.unsettled.contains(at) => Scalar::ANY,
            Space::Buffer(index)
                if at.class == Class::Workgroup
                    && !object.starts_as_zero
                    && !self.world.buffers[index].is_written(at.offset, at.size) =>
            {
                Scalar::POISON
            }
            Space::Buffer(index) => self.world.buffers[index].read(at.offset, at.size),
            Space::Workgroup => self.world.workgroup[at.offset],
        }
    }

    #[inline]
    pub(super) fn write(&mut self, at: Target, ty: Number, value: Scalar) {
        let is_unsettled = self.world.unsettled.contains(at);
        let value = if is_unsettled { Scalar::ANY.tainted_by(value) } else { value };
        match at.space {
            Space::Buffer(index) => {
                self.world.buffers[index].write(at.offset, ty, value, self.actor)
            }
            Space::Workgroup => self.world.workgroup[at.offset] = value,
        }
    }

    pub(super) fn access(&mut self, object: &Object, non_private: bool) -> Access {
        *self.unfenced = self.unfenced.with(object.class.into());
        let is_shared = non_private || object.coherent;
        Access {
            actor: self.actor,
            clock: if is_shared { self.world.races.order.clock } else { Access::PRIVATE },
            inst: self.origin,
            variable: if object.aliased { 0 } else { object.variable.0 },
        }
    }

    /// Fails at a race. Otherwise says whether the value is sure, which it is not if a
    /// helper races, or if only a doubted assumption orders it.
    #[inline]
    pub(super) fn check(
        &mut self,
        object: &Object,
        at: Target,
        kind: Kind,
        non_private: bool,
    ) -> Result<bool, Refusal> {
        if !self.world.races.is_writable(at.space) {
            return match kind {
                Kind::Read | Kind::AtomicRead => Ok(true),
                _ => Err(Refusal::Undefined(format!("a write to read-only {}", self.name(object)))),
            };
        }
        if self.program.stage.stage == Stage::Fragment {
            self.note_feedback(at, kind);
        }
        if self.program.has_restrict && object.kind.is_none() && object.class == Class::Buffer {
            self.note_restricted(at, kind);
        }
        let (now, program, is_certain) =
            (self.access(object, non_private), self.program, self.is_certain);
        // Set if only an assumption orders this access, and says whether after an earlier read.
        let mut assumed_after_read = None;
        let World { races, handovers, counters, unsettled, .. } = self.world;
        let is_ordered = |(earlier_kind, earlier): (Kind, Access), order: &Order| {
            let proof = match counters {
                Counters::Off => handovers
                    .orders(at, (earlier_kind, earlier), (kind, now), is_certain, unsettled)
                    .then_some(Proof::Assumed),
                _ => counters.orders(at, earlier, now, order),
            };
            let is_wide = || [earlier, now].iter().all(|it| program.reaches_device(it.inst));
            if proof.is_some_and(|proof| proof == Proof::Assumed || !is_wide()) {
                *assumed_after_read.get_or_insert(false) |= earlier_kind.is_read();
            }
            proof.is_some()
        };
        match races.access(at, kind, now, !self.is_helper, is_ordered) {
            None => {}
            Some(_) if self.is_helper => return Ok(false),
            Some(earlier) => return Err(self.race(object, at, earlier, (kind, now))),
        }
        if std::mem::take(&mut self.world.races.has_trusted) {
            self.rely_on(Assumption::Tickets, at);
        }
        match (assumed_after_read, kind) {
            (None, _) => {}
            (Some(false), Kind::Read | Kind::Write) => {
                return Ok(self.world.assume(Assumption::Handover));
            }
            (Some(_), _) => self.rely_on(Assumption::Handover, at),
        }
        Ok(true)
    }

    /// The value at this place is known only if the assumption holds.
    fn rely_on(&mut self, assumption: Assumption, at: Target) {
        if !self.world.assume(assumption) {
            self.world.unsettled.add(at);
        }
    }

    /// A fragment that is shaded twice would read its own write.
    fn note_feedback(&mut self, at: Target, kind: Kind) {
        let place = (at.space, at.offset);
        if kind.is_read() {
            self.world.fragment_reads.insert(place);
        } else if self.world.fragment_reads.contains(&place) {
            self.rely_on(Assumption::ShadedOnce, at);
        }
    }

    fn note_restricted(&mut self, at: Target, kind: Kind) {
        let module = self.program.module;
        let inst = &module[self.origin];
        let pointer = inst.id(usize::from(inst.op == Op::CopyMemory && kind.is_read()));
        let restrictions = &mut self.world.restrictions;
        if pointer.is_some_and(|id| restrictions.may_break(module, id, at, !kind.is_read())) {
            self.rely_on(Assumption::Restricted, at);
        }
    }

    pub(super) fn name(&self, object: &Object) -> String {
        match object.space {
            Some(Space::Buffer(index)) if object.class != Class::Workgroup => {
                format!("buffer `{}`", self.world.job.buffers[index].name)
            }
            _ => {
                let name = self.program.module.debug_name(object.variable);
                format!("workgroup variable `{}`", name.unwrap_or(object.variable.to_string()))
            }
        }
    }

    #[cold]
    fn race(
        &self,
        object: &Object,
        at: Target,
        (earlier_kind, earlier): (Kind, Access),
        (kind, now): (Kind, Access),
    ) -> Refusal {
        let world = &*self.world;
        let (other, own) = (world.invocation(earlier.actor), world.invocation(now.actor));
        let is_same_stage = std::mem::discriminant(&other.id) == std::mem::discriminant(&own.id);
        let inst = is_same_stage.then(|| format!(" at {}", self.program.describe(earlier.inst)));
        let offset =
            if at.space == Space::Workgroup { at.offset - object.start } else { at.offset };
        let place = format!("offset {offset} of {}", self.name(object));
        let (first, second) = (earlier_kind.name(), kind.name());
        let accesses = format!("{first} by {other}{} and {second}", inst.unwrap_or_default());
        let is_private = earlier.clock == Access::PRIVATE || now.clock == Access::PRIVATE;
        if earlier.actor == now.actor {
            let cause = format!("variables that are not Aliased share {place}: {accesses}");
            return Refusal::Undefined(cause);
        }
        let is_past_barrier =
            world.has_barriers && world.races.order.is_in_workgroup(earlier.actor);
        // A workgroup's barriers can pass on what one of its invocations has acquired.
        let may_be_ordered = world.handovers.is_in_use();
        let is_sure = !may_be_ordered && ![earlier_kind, kind].contains(&Kind::MaybeWrite);
        let remark = if is_private && (is_past_barrier || may_be_ordered) {
            ", which no barrier orders as it is not coherent"
        } else if may_be_ordered {
            " (unless atomics order it in a way that the reference does not follow)"
        } else {
            ""
        };
        Refusal::undefined(is_sure, format!("a data race on {place}{remark}: {accesses}"))
    }
}
