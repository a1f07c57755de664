//! Pointers into buffers by their addresses. Such a pointer is a scalar until it is used.

use std::collections::BTreeSet;
use std::rc::Rc;

use spirv::{Decoration, StorageClass};
use spvfuzz_ir::{Id, Op, Section};
use spvfuzz_job::Descriptor;

use super::{Builder, Pointer, Program, RegisterOp, Slot};
use crate::Refusal;
use crate::ops::REACH;
use crate::value::{AddressPart, Scalar};

/// Each buffer that has an address, with its object.
#[derive(Clone, Default)]
pub struct Targets(Rc<[(usize, u32)]>);

impl Targets {
    pub fn pointer(&self, address: Scalar) -> Pointer {
        match address.as_address() {
            Some((buffer, AddressPart::Whole(offset))) => {
                let target = self.0.iter().find(|own| own.0 == buffer && offset < REACH);
                let within = |&(_, object): &(usize, u32)| Pointer::new(object, offset as u32);
                target.map_or(Pointer::new(Pointer::NULL, 0), within)
            }
            _ if address.is_exact() => Pointer::new(Pointer::NULL, 0),
            _ => Pointer::new(Pointer::UNKNOWN, 0),
        }
    }

    pub fn address(&self, pointer: Pointer) -> Scalar {
        let target = self.0.iter().find(|own| own.1 == pointer.object && pointer.is_known());
        let part = AddressPart::Whole(pointer.low.into());
        target.map_or(Scalar::ANY, |&(buffer, _)| Scalar::address(buffer, part))
    }
}

impl Program<'_> {
    pub(super) fn add_targets(&mut self) {
        let buffers = BTreeSet::from_iter(self.job.addresses().map(|address| address.target));
        let each = buffers.into_iter().map(|buffer| {
            self.add_descriptor(self.entry, None, Descriptor::of_buffer(buffer));
            (buffer, Pointer::FIRST_OBJECT + self.objects.len() as u32 - 1)
        });
        self.targets = Targets(each.collect());
    }

    /// Whether the module promises that some pointer by address has no alias.
    pub(super) fn declares_restrict(&self) -> bool {
        self.module.section_insts(Section::Annotations).any(|inst| {
            inst.op == Op::Decorate
                && (inst.literal(1) == Some(Decoration::RestrictPointer as u32)
                    || inst.literal(1) == Some(Decoration::Restrict as u32)
                        && inst.id(0).is_some_and(|id| self.is_physical(id)))
        })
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
        Ok(to)
    }
}
