//! A stage's inputs and outputs, scalar by scalar.

use spirv::{BuiltIn, Decoration, StorageClass};
use spvfuzz_ir::{Id, Operand, TypeKind};

use super::types::{Form, Spacing};
use super::{Pointer, Program, Slot, invalid};
use crate::Refusal;
use crate::value::Number;

/// One scalar of an input or an output.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub address: Address,
    pub ty: Number,
    pub flat: bool,
    pub no_perspective: bool,
    pub relaxed: bool,
    pub slot: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// A built-in, and which of its scalars.
    BuiltIn(BuiltIn, u32),
    /// A 64-bit scalar takes this component and the next.
    Location { location: u32, component: u32 },
}

impl Port {
    fn decorate<'m>(&mut self, decorations: impl Iterator<Item = (Decoration, &'m [Operand])>) {
        for (decoration, parameters) in decorations {
            let value = parameters.first().map_or(0, |parameter| parameter.word());
            match (decoration, &mut self.address) {
                (Decoration::Flat, _) => self.flat = true,
                (Decoration::NoPerspective, _) => self.no_perspective = true,
                (Decoration::RelaxedPrecision, _) => self.relaxed = true,
                (Decoration::BuiltIn, address) => {
                    *address =
                        BuiltIn::from_u32(value).map_or(*address, |b| Address::BuiltIn(b, 0));
                }
                (Decoration::Location, Address::Location { location, .. }) => *location = value,
                (Decoration::Component, Address::Location { component, .. }) => *component = value,
                _ => {}
            }
        }
    }

    /// Adds the scalars of one vector, and moves on to the next location.
    fn add_vector(&mut self, ty: Number, count: usize, ports: &mut Vec<Self>) {
        let mut address = self.address;
        for _ in 0..count {
            ports.push(Self { address, ty, ..*self });
            self.slot += 1;
            address = match address {
                Address::BuiltIn(built_in, index) => Address::BuiltIn(built_in, index + 1),
                Address::Location { location, component } => {
                    let next = component.saturating_add(ty.width().div_ceil(32));
                    let location = location.saturating_add(next / 4);
                    Address::Location { location, component: next % 4 }
                }
            };
        }
        self.address = match (self.address, address) {
            (
                Address::Location { component, .. },
                Address::Location { location, component: end },
            ) => Address::Location { location: location.saturating_add(end.min(1)), component },
            _ => address,
        };
    }
}

impl Program<'_> {
    pub(super) fn add_ports(&mut self, interface: &[Id]) -> Result<(), Refusal> {
        for &variable in interface {
            let Some((class @ (StorageClass::Input | StorageClass::Output), ty)) =
                self.module.pointee(variable)
            else {
                continue;
            };
            let pointer = self.value(variable)?.start;
            let mut next = Port {
                address: Address::Location { location: 0, component: 0 },
                ty: Number::Bool,
                flat: false,
                no_perspective: false,
                relaxed: false,
                slot: Pointer::read(&self.template, pointer).low as usize,
            };
            next.decorate(self.module.decorations(variable));
            let mut ports = Vec::new();
            self.list_ports(ty, &mut next, &mut ports)?;
            let is_input = class == StorageClass::Input;
            if is_input { &mut self.inputs } else { &mut self.outputs }.extend(ports);
        }
        Ok(())
    }

    fn list_ports(
        &mut self,
        id: Id,
        next: &mut Port,
        ports: &mut Vec<Port>,
    ) -> Result<(), Refusal> {
        let (module, ty) = (self.module, self.ty(id)?);
        match (&ty.form, ty.number()) {
            _ if ty.len == 0 => {}
            (Form::Number(_) | Form::Sequence { spacing: Spacing::Vector, .. }, Some(number)) => {
                next.add_vector(number, ty.len, ports);
            }
            (&Form::Sequence { count: Some(count), .. }, _) => {
                for element in (0..count).filter_map(|index| module.part_type(id, index)) {
                    self.list_ports(element, next, ports)?;
                }
            }
            _ if module.type_kind(id) == TypeKind::Struct => {
                for (index, member) in (0..).zip(module.members(id)) {
                    let mut inner = *next;
                    inner.decorate(module.member_decorations(id, index));
                    self.list_ports(member, &mut inner, ports)?;
                    next.slot = inner.slot;
                    if let Address::Location { location, .. } = inner.address {
                        next.address = Address::Location { location, component: 0 };
                    }
                }
            }
            _ => return Err(invalid("an input or output is not made of numbers")),
        }
        Ok(())
    }
}
