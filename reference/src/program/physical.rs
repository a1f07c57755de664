//! Pointers into buffers by their addresses. Such a pointer is a 64-bit number until it is used.

use std::collections::BTreeSet;
use std::rc::Rc;

use spirv::{Decoration, StorageClass};
use spvfuzz_ir::{Id, Op, Section};
use spvfuzz_job::{Address, Descriptor};

use super::{Builder, Effect, Pointer, Program, RegisterOp, Slot};
use crate::value::Scalar;
use crate::{Assumption, Refusal};

/// Each buffer lies within this of its address.
const REACH: u64 = 1 << 31;

/// Made-up addresses for a job's buffers. The two placements differ in every bit that may differ.
pub fn place_buffers(count: usize, is_second: bool) -> Vec<u64> {
    let flipped = if is_second { !(Address::ALIGNMENT - 1) } else { 0 };
    (0..count as u64).map(|index| (0x2a5b_0000_0000 + (index << 33)) ^ flipped).collect()
}

/// The address of each buffer that has one, with its object.
#[derive(Clone, Default)]
pub struct Targets(Rc<[(u64, u32)]>);

impl Targets {
    pub fn pointer(&self, address: Scalar) -> Pointer {
        let Some(address) = address.bits() else { return Pointer::new(Pointer::UNKNOWN, 0) };
        let target = self.0.iter().find(|(base, _)| address.wrapping_sub(*base) < REACH);
        let within = |&(base, object): &(u64, u32)| Pointer::new(object, (address - base) as u32);
        target.map_or(Pointer::new(Pointer::NULL, 0), within)
    }

    pub fn address(&self, pointer: Pointer) -> Scalar {
        let target = self.0.iter().find(|own| own.1 == pointer.object && pointer.is_known());
        target.map_or(Scalar::ANY, |(base, _)| Scalar::exact(base + u64::from(pointer.low)))
    }
}

impl Program<'_> {
    pub(super) fn add_targets(&mut self, bases: &[u64]) {
        let buffers = BTreeSet::from_iter(self.job.addresses().map(|address| address.target));
        let each = buffers.into_iter().map(|buffer| {
            self.add_descriptor(self.entry, None, Descriptor::of_buffer(buffer));
            (bases[buffer], Pointer::FIRST_OBJECT + self.objects.len() as u32 - 1)
        });
        self.targets = Targets(each.collect());
    }

    pub(super) fn is_physical(&self, pointer: Id) -> bool {
        matches!(self.module.pointee(pointer), Some((StorageClass::PhysicalStorageBuffer, _)))
    }
}

impl Builder<'_, '_> {
    /// Gives new registers, with the object and the offset that an address names.
    pub(super) fn resolve(&mut self, address: Id) -> Result<Slot, Refusal> {
        let (from, to) = (self.program.scalar(address)?, self.program.temporary(2)?.start);
        self.emit(RegisterOp::Resolve { to, from, targets: self.program.targets.clone() });
        let module = self.program.module;
        let restricts = module.section_insts(Section::Annotations).any(|inst| {
            inst.op == Op::Decorate
                && (inst.literal(1) == Some(Decoration::RestrictPointer as u32)
                    || inst.literal(1) == Some(Decoration::Restrict as u32)
                        && inst.id(0).is_some_and(|id| self.program.is_physical(id)))
        });
        if restricts {
            self.act(Effect::Assume(Assumption::Restricted));
        }
        Ok(to)
    }
}
