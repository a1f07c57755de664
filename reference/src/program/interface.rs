//! A stage's inputs and outputs, scalar by scalar.

use spirv::{BuiltIn, Decoration, Op, StorageClass};
use spvfuzz_ir::{Id, Inst, Operand, TypeKind};
use spvfuzz_job::Stage;
use spvfuzz_job::reflect::element_type;

use super::types::{Form, Spacing};
use super::{Pointer, Program, Slot, Slots, invalid};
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
    pub per_sample: bool,
    pub per_primitive: bool,
    /// Set for a colour that is only a factor for blending.
    pub is_second_source: bool,
    /// Its vertex or primitive, if the stage has an array of those.
    pub element: Option<u32>,
    /// A register, or for an output that a workgroup shares, a place in its memory.
    pub slot: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// A built-in, and which of its scalars.
    BuiltIn(BuiltIn, u32),
    /// A 64-bit scalar takes this component and the next.
    Location { location: u32, component: u32 },
}

/// How often a fragment shader runs for a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Each invocation may stand for any of the samples.
    Pixel,
    /// A device may or may not turn sample shading on.
    Either,
    Sample,
}

impl Port {
    fn decorate<'m>(&mut self, decorations: impl Iterator<Item = (Decoration, &'m [Operand])>) {
        for (decoration, parameters) in decorations {
            let value = parameters.first().map_or(0, |parameter| parameter.word());
            match (decoration, &mut self.address) {
                (Decoration::Flat, _) => self.flat = true,
                (Decoration::NoPerspective, _) => self.no_perspective = true,
                (Decoration::RelaxedPrecision, _) => self.relaxed = true,
                (Decoration::Sample, _) => self.per_sample = true,
                (Decoration::PerPrimitiveEXT, _) => (self.per_primitive, self.flat) = (true, true),
                (Decoration::Index, _) => self.is_second_source = value == 1,
                (Decoration::BuiltIn, address) => {
                    let indices = BuiltIn::PrimitivePointIndicesEXT as u32
                        ..=BuiltIn::PrimitiveTriangleIndicesEXT as u32;
                    self.per_primitive |= indices.contains(&value);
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
            let Some((class, ty)) = self.module.pointee(variable) else { continue };
            if !matches!(
                class,
                StorageClass::Input | StorageClass::Output | StorageClass::TaskPayloadWorkgroupEXT
            ) {
                continue;
            }
            let pointer = self.value(variable)?.start;
            let pointer = Pointer::read(&self.template, pointer);
            let slot = self.object(pointer.object).map_or(pointer.low as usize, |own| own.start);
            let len = self.ty(ty)?.len;
            if class == StorageClass::TaskPayloadWorkgroupEXT {
                self.payload = Some(Slots { start: slot, len });
                continue;
            }
            let mut next = Port {
                address: Address::Location { location: 0, component: 0 },
                ty: Number::Bool,
                flat: false,
                no_perspective: false,
                relaxed: false,
                per_sample: false,
                per_primitive: false,
                is_second_source: false,
                element: None,
                slot,
            };
            next.decorate(self.module.decorations(variable));
            let (mut ports, one) =
                (Vec::new(), element_type(self.module, self.stage.stage, variable).unwrap_or(ty));
            self.list_ports(one, &mut next, &mut ports)?;
            if one != ty {
                let element = |index: usize| {
                    let (element, offset) = (Some(index as u32), index * ports.len());
                    ports.iter().map(move |&own| Port { element, slot: own.slot + offset, ..own })
                };
                ports = (0..len / ports.len().max(1)).flat_map(element).collect();
            }
            let is_input = class == StorageClass::Input;
            if is_input { &mut self.inputs } else { &mut self.outputs }.extend(ports);
        }
        if self.stage.stage == Stage::Fragment && self.samples > 1 {
            self.rate = self.rate_of(interface);
        }
        Ok(())
    }

    fn rate_of(&self, interface: &[Id]) -> Rate {
        let module = self.module;
        let asks = Vec::from_iter(interface.iter().copied().filter(|&id| {
            matches!(module.built_in(id), Some(BuiltIn::SampleId | BuiltIn::SamplePosition))
        }));
        if module.function_reaches(self.entry, |inst| {
            inst.op == Op::Load
                && inst.id(0).is_some_and(|it| asks.contains(&module.pointer_path(it).0))
        }) {
            Rate::Sample
        } else if !asks.is_empty() || self.inputs.iter().any(|port| port.per_sample) {
            Rate::Either
        } else {
            Rate::Pixel
        }
    }

    /// Whether it has a built-in output. glslang declares several in one block, and Slang uses some
    /// without their capability, so a member of a block counts only if it is accessed.
    pub fn uses(&self, name: BuiltIn) -> bool {
        let module = self.module;
        let mut variables = module
            .entry_points()
            .filter(|it| it.function == self.entry)
            .flat_map(|entry| entry.interface);
        variables.any(|variable| {
            let Some((StorageClass::Output, whole)) = module.pointee(variable) else {
                return false;
            };
            let ty = element_type(module, self.stage.stage, variable).unwrap_or(whole);
            let is_it = |&member: &u32| {
                module.member_decoration_value(ty, member, Decoration::BuiltIn) == Some(name as u32)
            };
            let Some(member) = (0..module.members(ty).count() as u32).find(is_it) else {
                return module.built_in(variable) == Some(name);
            };
            let chosen = |inst: &Inst| {
                let is_chain = matches!(inst.op, Op::AccessChain | Op::InBoundsAccessChain);
                module.constant_u32(inst.id(1 + usize::from(ty != whole)).filter(|_| is_chain)?)
            };
            let mut uses = module.operand_uses(variable).into_iter();
            uses.any(|usage| chosen(&module[usage.inst]).is_none_or(|index| index == member))
        })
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
