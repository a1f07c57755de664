//! Runs atomics.

use spvfuzz_job::Stage;

use super::contention::{Effect, Summary, unordered_sum};
use super::counters::Visit;
use super::race::Kind;
use super::{Agent, Class};
use crate::ops::{Int, IntOp, select};
use crate::program::{Atomic, AtomicOp, FloatOp, Object};
use crate::value::{IntRange, Number, Scalar};
use crate::{Assumption, Refusal};

/// Vulkan sets no limit on how often a fragment is shaded, but with none a counter could wrap around
/// to any value. This is far more than one shading for each sample, view and adjoining tile.
const MOST_SHADINGS: i128 = 256;

/// An operand with which one atomic has the effect of one or more with `given`.
fn repeated(op: AtomicOp, given: Scalar, ty: Number) -> Scalar {
    match op {
        AtomicOp::Update(IntOp::Add | IntOp::Sub) => {
            let (low, high) = given.int(ty.width()).bounds(true);
            let (low, high) = (low.min(low * MOST_SHADINGS), high.max(high * MOST_SHADINGS));
            Scalar::from(IntRange::new(low, high, ty.width())).tainted_by(given)
        }
        AtomicOp::Update(IntOp::Xor) => given.join_as(Scalar::ZERO, ty),
        AtomicOp::Float(FloatOp::Add) => Scalar::ANY,
        _ => given,
    }
}

impl Agent<'_, '_> {
    pub(super) fn atomic(
        &mut self,
        atomic: &Atomic,
        registers: &mut [Scalar],
    ) -> Result<(), Refusal> {
        let mut result = Scalar::ANY;
        if !self.is_helper {
            let (object, pointer) = self.follow(registers, atomic.pointer)?;
            let is_sure = self.is_certain && pointer.low == pointer.high;
            self.world.spend(pointer.offsets().len() as u64 - 1)?;
            for (index, offset) in pointer.offsets().enumerate() {
                let seen = self.update(atomic, registers, object, offset, is_sure)?;
                result = if index == 0 { seen } else { result.join_as(seen, atomic.ty) };
            }
        }
        if let Some(to) = atomic.to {
            registers[to] = result;
        }
        Ok(())
    }

    /// Runs an atomic on one location, and gives what it may read there.
    fn update(
        &mut self,
        atomic: &Atomic,
        registers: &[Scalar],
        object: &Object,
        offset: usize,
        is_sure: bool,
    ) -> Result<Scalar, Refusal> {
        let (ty, int) = (atomic.ty, Int::new(atomic.ty.width()));
        let kind = if atomic.op == AtomicOp::Load { Kind::AtomicRead } else { Kind::AtomicWrite };
        let size = ty.width() as usize / 8;
        if self.world.robustness.catches(object, offset + size) {
            self.world.robustness.read(self.actor, object, offset);
            if kind == Kind::AtomicWrite {
                self.world.robustness.write(self.actor, object, offset)?;
            }
            return Ok(Scalar::ANY);
        }
        let at = self.target(object, offset, ty)?;
        if !at.offset.is_multiple_of(at.size) {
            return Err(Refusal::Undefined("an atomic is not aligned".to_owned()));
        }
        self.check(object, at, kind, true)?;
        self.world.races.order.tick();
        let (now, does) =
            (self.access(object, true), [atomic.to.is_some(), kind == Kind::AtomicWrite]);
        self.world.handovers.atomic(now, at, atomic.semantics, does);
        let is_idempotent = atomic.to.is_none()
            && matches!(atomic.op, AtomicOp::Exchange | AtomicOp::Update(IntOp::And | IntOp::Or));
        // Vulkan may shade a fragment several times, and each time its atomics take effect.
        let may_repeat = self.program.stage.stage == Stage::Fragment
            && kind == Kind::AtomicWrite
            && !is_idempotent
            && !self.world.assume(Assumption::ShadedOnce);
        let (old, mut given) = (self.read(object, at), registers[atomic.operand]);
        if may_repeat {
            given = repeated(atomic.op, given, ty);
        }
        let (effect, operand, new) = match atomic.op {
            AtomicOp::Load => (Effect::None, Scalar::ZERO, old),
            AtomicOp::Exchange => (Effect::Replaces, given, given),
            AtomicOp::CompareExchange { comparator } => {
                let is_equal = int.binary(IntOp::Eq, old, registers[comparator]);
                (Effect::Replaces, given, select(is_equal, given, old, ty))
            }
            AtomicOp::Update(IntOp::Sub) => {
                let negated = int.binary(IntOp::Sub, Scalar::ZERO, given);
                (Effect::Commutes(IntOp::Add), negated, int.binary(IntOp::Sub, old, given))
            }
            AtomicOp::Update(op) => (Effect::Commutes(op), given, int.binary(op, old, given)),
            AtomicOp::Float(op) => {
                let float = self.program.modes.float(ty.width());
                let new = match op {
                    FloatOp::Add => float.add(old, given),
                    FloatOp::Min => float.min(old, given),
                    FloatOp::Max => float.max(old, given),
                };
                (Effect::Floats(op), given, new.tainted_by(old).tainted_by(given))
            }
        };
        let may_count = effect == Effect::Commutes(IntOp::Add)
            && is_sure
            && atomic.to.is_some()
            && atomic.semantics.is_device_wide
            && at.class != Class::Workgroup;
        let (actor, semantics, step) =
            (self.actor, atomic.semantics, operand.bits().filter(|_| may_count));
        let visit = Visit { actor, id: self.world.invocation(actor).id, at, old, step, semantics };
        if let Some(count) = self.world.counters.visit(&visit, &self.world.races.order)? {
            self.write(at, ty, new);
            return Ok(count);
        }
        let own = Summary::new(effect, ty, old, operand, atomic.to.is_some());
        let order = &self.world.races.order;
        let rivals = self.world.contention.note(at, self.actor, own, order, may_repeat);
        if !atomic.semantics.is_device_wide && self.world.contention.spans_workgroups(at) {
            let name = self.name(object);
            return Err(Refusal::Undefined(format!(
                "a data race on {name}: several workgroups use an atomic of a narrower scope"
            )));
        }
        let new = match rivals.map(|rivals| (rivals.effect, rivals.have_written)) {
            Some((Effect::Mixed, _)) => Scalar::ANY.tainted_by(new),
            Some((Effect::Replaces, false)) if atomic.op == AtomicOp::Exchange => given,
            Some((Effect::Replaces, _)) => old.join_as(given, ty),
            Some((Effect::Floats(FloatOp::Add), _)) if kind == Kind::AtomicWrite => {
                let seen = rivals.map_or(Scalar::ANY, |rivals| rivals.seen);
                unordered_sum([old, given, seen], ty.width()).tainted_by(new)
            }
            _ => new,
        };
        if kind == Kind::AtomicWrite {
            self.write(at, ty, if is_sure { new } else { old.join_as(new, ty) });
        }
        if kind == Kind::AtomicRead && self.world.robustness.is_frayed(object, offset + size) {
            return Ok(Scalar::ANY);
        }
        Ok(rivals.map_or(old, |rivals| rivals.seen.tainted_by(old)))
    }
}
