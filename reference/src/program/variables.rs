//! Gives each variable its memory.

use spirv::{Decoration, StorageClass};
use spvfuzz_ir::{Id, Inst, TypeKind};
use spvfuzz_job::{Descriptor, DescriptorKind, Stage};

use super::types::{Form, Type};
use super::{MAX_SCALARS, Pointer, Program, Slots, invalid, unsupported};
use crate::Refusal;
use crate::memory::{Class, Space};
use crate::value::Scalar;

/// What one descriptor, the push constants or one workgroup variable gives a shader.
#[derive(Clone, Debug)]
pub struct Object {
    pub variable: Id,
    /// `None` for a plain sampler.
    pub space: Option<Space>,
    pub class: Class,
    /// The part of the space that it shows: bytes of a buffer, or scalars of workgroup memory.
    pub start: usize,
    pub len: usize,
    /// Whether barriers order its accesses even if they are not marked `NonPrivatePointer`.
    pub coherent: bool,
    /// Whether the shader admits that other variables may show the same memory.
    pub aliased: bool,
    pub descriptor: Descriptor,
    /// `None` unless a descriptor shows it.
    pub kind: Option<DescriptorKind>,
    /// Set for workgroup blocks that have an initializer.
    pub starts_as_zero: bool,
}

/// No device has more workgroup memory.
pub const WORKGROUP_BYTES: usize = 1 << 18;

impl Program<'_> {
    /// What a pointer or a handle names.
    pub fn object(&self, index: u32) -> Option<&Object> {
        self.objects.get(index.checked_sub(Pointer::FIRST_OBJECT)? as usize)
    }

    /// Whether this is workgroup memory in all but name.
    pub(super) fn is_shared_by_workgroup(&self, class: StorageClass) -> bool {
        class == StorageClass::TaskPayloadWorkgroupEXT
            || class == StorageClass::Output
                && matches!(self.stage.stage, Stage::TessellationControl | Stage::Mesh)
    }

    pub(super) fn define_variable(
        &mut self,
        id: Id,
        inst: &Inst,
        slots: Slots,
    ) -> Result<(), Refusal> {
        let (class, pointee) =
            self.module.pointee(id).ok_or_else(|| invalid("a variable is not a pointer"))?;
        let ty = self.ty(pointee)?;
        let first = Pointer::new(Pointer::FIRST_OBJECT + self.objects.len() as u32, 0);
        let pointer = match class {
            _ if self.is_shared_by_workgroup(class) => {
                if inst.id(1).is_some() || self.has_workgroup_blocks {
                    return Err(unsupported(
                        "shared outputs with an initializer or beside workgroup blocks",
                    ));
                }
                self.add_workgroup_variable(id, &ty, false)?;
                first
            }
            StorageClass::Private | StorageClass::Input | StorageClass::Output => {
                let storage = self.allocate(&ty)?;
                self.template[storage.range()].fill(Scalar::SURE_POISON);
                if let Some(initializer) = inst.id(1) {
                    let from = self.sized(initializer, storage.len)?;
                    self.template.copy_within(from.range(), storage.start);
                }
                self.privates.push(storage);
                Pointer::new(Pointer::LOCAL, storage.start as u32)
            }
            StorageClass::Workgroup => {
                self.add_workgroup_variable(id, &ty, inst.id(1).is_some())?;
                first
            }
            StorageClass::PushConstant => {
                let buffer = self.pipeline.push_constants.ok_or_else(|| {
                    Refusal::Undefined("the shader reads push constants that are not set".into())
                })?;
                self.add_descriptor(id, None, Descriptor::of_buffer(buffer));
                first
            }
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant => {
                Pointer { stride: self.add_binding(id, &ty)?, ..first }
            }
            _ => return Err(unsupported(format_args!("the {class:?} storage class"))),
        };
        pointer.write(&mut self.template, slots.start);
        self.set_fixed(id)
    }

    fn add_workgroup_variable(&mut self, id: Id, ty: &Type, zeroed: bool) -> Result<(), Refusal> {
        let (space, start, len) = match self.has_workgroup_blocks {
            true => (Space::Buffer(self.job.buffers.len()), 0, WORKGROUP_BYTES),
            false => (Space::Workgroup, self.workgroup.len(), ty.len),
        };
        if start.saturating_add(len) > MAX_SCALARS {
            return Err(unsupported(format_args!("more than {MAX_SCALARS} workgroup scalars")));
        } else if !self.has_workgroup_blocks {
            self.workgroup
                .resize(start + len, if zeroed { Scalar::ZERO } else { Scalar::SURE_POISON });
        }
        self.objects.push(Object {
            variable: id,
            space: Some(space),
            class: Class::Workgroup,
            start,
            len,
            coherent: !self.has_vulkan_memory_model()
                || self.stage.stage == Stage::TessellationControl,
            aliased: true,
            descriptor: Descriptor::default(),
            kind: None,
            starts_as_zero: zeroed,
        });
        Ok(())
    }

    /// Adds an object for each descriptor. Gives their number for an array, and otherwise zero.
    fn add_binding(&mut self, id: Id, ty: &Type) -> Result<u32, Refusal> {
        let [set, number] = [Decoration::DescriptorSet, Decoration::Binding]
            .map(|decoration| self.module.decoration_value(id, decoration).unwrap_or(0));
        let binding = (self.pipeline.bindings.iter())
            .find(|each| (each.set, each.binding) == (set, number) && !each.descriptors.is_empty())
            .ok_or_else(|| {
                Refusal::Undefined(format!("nothing is bound to set {set}, binding {number}"))
            })?;
        for &descriptor in &binding.descriptors {
            self.add_descriptor(id, Some(binding.kind), descriptor);
        }
        Ok(match ty.form {
            Form::Sequence { count, .. } => {
                count.unwrap_or(u32::MAX).min(binding.descriptors.len() as u32)
            }
            _ => 0,
        })
    }

    pub(super) fn add_descriptor(
        &mut self,
        variable: Id,
        kind: Option<DescriptorKind>,
        descriptor: Descriptor,
    ) {
        let whole = descriptor.buffer.map_or(0, |buffer| self.job.buffers[buffer].bytes.len());
        let range = descriptor.range;
        let start = range.offset.saturating_add(range.dynamic_offset.into()).min(whole as u64);
        let len = range.size.unwrap_or(u64::MAX).min(whole as u64 - start);
        let is_image =
            matches!(kind, Some(DescriptorKind::StorageImage | DescriptorKind::StorageTexel));
        self.objects.push(Object {
            variable,
            space: descriptor.buffer.map(Space::Buffer),
            class: if is_image { Class::Image } else { Class::Buffer },
            start: start as usize,
            len: len as usize,
            coherent: self.is_marked(variable, &[Decoration::Coherent, Decoration::Volatile]),
            aliased: self.is_marked(variable, &[Decoration::Aliased]),
            descriptor,
            kind,
            starts_as_zero: false,
        });
    }

    /// Whether a variable or every member of its block has one of these decorations.
    fn is_marked(&self, variable: Id, decorations: &[Decoration]) -> bool {
        let module = self.module;
        let block = module.pointee(variable).map(|(_, ty)| match module.type_kind(ty) {
            TypeKind::Array { element, .. } | TypeKind::RuntimeArray { element } => element,
            _ => ty,
        });
        let on_member = |block: Id, decoration| {
            let mut members = (0..).zip(module.members(block));
            module.members(block).next().is_some()
                && members.all(|(index, _)| module.member_has_decoration(block, index, decoration))
        };
        decorations.iter().any(|&decoration| {
            module.has_decoration(variable, decoration)
                || block.is_some_and(|block| on_member(block, decoration))
        })
    }
}
