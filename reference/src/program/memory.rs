//! Decodes the instructions that make and use pointers.

use std::collections::BTreeSet;
use std::rc::Rc;

use spirv::{Decoration, GlslStd450Op, MemoryAccess, MemorySemantics, StorageClass};
use spvfuzz_ir::{Id, Inst, Module, Op, Use};

use super::pointer::{Chain, Index};
use super::types::{Form, Layout, Type};
use super::{
    Builder, Effect, Joint, Pointer, Program, RegisterOp, SharedOp, Slot, Slots, Transfer, invalid,
    operand, unsupported,
};
use crate::Refusal;

/// What is known of a pointer before it runs.
#[derive(Clone)]
pub struct Place {
    pub ty: Rc<Type>,
    class: StorageClass,
    pub layout: Layout,
    relaxed: bool,
    /// Whether it is within a member that is `Coherent`.
    coherent: bool,
    /// For the result of an access chain by address, the registers of its object and offset.
    resolved: Option<Slot>,
    /// Whether its registers hold a constant.
    fixed: bool,
    /// The indices on the way to it that have to be uniform wherever it is used.
    uniform: Vec<Slot>,
}

/// The memory operands of a load or a store.
#[derive(Clone, Copy)]
pub struct Access {
    mask: MemoryAccess,
    alignment: u32,
}

impl Access {
    pub const NONE: Self = Self { mask: MemoryAccess::NONE, alignment: 1 };

    pub fn of(inst: &Inst, first: usize) -> Self {
        let mask = MemoryAccess::from_bits_retain(inst.literal(first).unwrap_or(0));
        let alignment = inst.literal(first + 1).filter(|_| mask.contains(MemoryAccess::ALIGNED));
        Self { mask, alignment: alignment.unwrap_or(1).max(1) }
    }
}

impl Place {
    fn is_local(&self) -> bool {
        use StorageClass::{Function, Input, Output, Private};
        matches!(self.class, Function | Private | Input | Output)
    }

    /// What an array of descriptors is made of.
    fn descriptor(&self) -> Option<Rc<Type>> {
        let Form::Sequence { element, .. } = &self.ty.form else { return None };
        let is_resource =
            matches!(element.form, Form::Handle | Form::Struct { is_block: true, .. });
        (is_resource && !self.is_local() && self.class != StorageClass::Workgroup)
            .then(|| Rc::clone(element))
    }
}

impl Program<'_> {
    pub(super) fn place(&mut self, pointer: Id) -> Result<Place, Refusal> {
        // Defining a global variable records its place.
        self.value(pointer)?;
        self.places.get(&pointer).cloned().map_or_else(|| self.place_by_type(pointer), Ok)
    }

    fn place_by_type(&mut self, pointer: Id) -> Result<Place, Refusal> {
        let (class, pointee) = (self.module.pointee(pointer))
            .ok_or_else(|| invalid(format_args!("{pointer} is not a pointer")))?;
        use StorageClass::*;
        let class = if self.is_shared_by_workgroup(class) { Workgroup } else { class };
        let is_explicit =
            matches!(class, Uniform | StorageBuffer | PushConstant | PhysicalStorageBuffer)
                || class == Workgroup && self.has_workgroup_blocks;
        let layout = if is_explicit { Layout::Explicit(None) } else { Layout::Packed };
        let relaxed = self.is_relaxed(pointer);
        Ok(Place {
            ty: self.ty(pointee)?,
            class,
            layout,
            relaxed,
            coherent: false,
            resolved: None,
            fixed: false,
            uniform: Vec::new(),
        })
    }

    pub(super) fn set_fixed(&mut self, variable: Id) -> Result<(), Refusal> {
        let place = Place { fixed: true, ..self.place_by_type(variable)? };
        self.places.insert(variable, place);
        Ok(())
    }

    /// The registers that a pointer always names, if there are such.
    fn fixed_slots(&self, place: &Place, pointer: Slot) -> Option<Slots> {
        let pointer = Pointer::read(&self.template, pointer);
        let slots = Slots { start: pointer.low as usize, len: place.ty.len };
        (place.fixed && pointer.object == Pointer::LOCAL).then_some(slots)
    }

    /// The distance between the elements that `OpPtrAccessChain` steps over.
    fn pointer_stride(&mut self, pointer: Id) -> Result<u32, Refusal> {
        let place = self.place(pointer)?;
        let ty = self.module.type_of(pointer);
        match place.layout {
            Layout::Packed => Some(place.ty.len as u32),
            _ => ty.and_then(|ty| self.module.decoration_value(ty, Decoration::ArrayStride)),
        }
        .ok_or_else(|| invalid("a pointer type has no ArrayStride"))
    }

    /// Whether barriers and atomics order an access. `NonPrivatePointer` alone does not make a
    /// write reach a read: the access has to do that, or else what orders it.
    pub(super) fn is_shared(&self, place: &Place, access: MemoryAccess) -> bool {
        let reaching = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
        let class = match place.class {
            StorageClass::Workgroup => MemorySemantics::WORKGROUP_MEMORY,
            _ => MemorySemantics::UNIFORM_MEMORY,
        };
        place.coherent
            || access.intersects(reaching)
            || access.contains(MemoryAccess::NON_PRIVATE_POINTER) && self.always_publishes(class)
    }
}

impl Builder<'_, '_> {
    /// Decodes an instruction that makes or reads through a pointer. Says whether it was one.
    pub(super) fn memory(&mut self, inst: &Inst, to: Slots) -> Result<bool, Refusal> {
        let Some(result) = inst.result else { return Ok(false) };
        match inst.op {
            Op::Variable => self.local_variable(inst, result, to)?,
            Op::Load => {
                let source = self.load(operand(inst, 0)?, to, Access::of(inst, 1))?;
                self.mirrors.extend(source.map(|source| (result, source)));
            }
            Op::AccessChain | Op::InBoundsAccessChain => self.chain(inst, result, false)?,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.chain(inst, result, true)?,
            Op::ArrayLength => self.array_length(inst, result)?,
            op @ (Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff) => {
                let (first, second) = (operand(inst, 0)?, operand(inst, 1)?);
                let stride =
                    if op == Op::PtrDiff { self.program.pointer_stride(first)? } else { 1 };
                let (a, b) = (self.pointer(first)?, self.pointer(second)?);
                let width = self.program.number_of(result)?.width();
                let to = self.program.scalar(result)?;
                self.emit(RegisterOp::Distance { to, a, b, op, stride, width });
            }
            // With one sample to a pixel, the centroid is its centre.
            Op::ExtInst
                if self.program.samples == 1
                    && self.program.module.glsl_op(inst)
                        == Some(GlslStd450Op::InterpolateAtCentroid) =>
            {
                self.load(operand(inst, 2)?, to, Access::NONE)?;
            }
            op if spvfuzz_ir::is_atomic(op) => {
                self.atomic(inst, Some(result))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn pointer(&mut self, id: Id) -> Result<Slot, Refusal> {
        if self.program.is_physical(id) {
            return self.program.place(id)?.resolved.map_or_else(|| self.resolve(id), Ok);
        }
        Ok(self.program.sized(id, 2)?.start)
    }

    /// Passes what is known of a pointer on to its copy.
    pub(super) fn inherit_place(&mut self, inst: &Inst) -> Result<(), Refusal> {
        if let Some((place, copy)) = self.program.places.get(&operand(inst, 0)?).zip(inst.result) {
            self.program.places.insert(copy, Place { fixed: false, ..place.clone() });
        }
        Ok(())
    }

    fn local_variable(&mut self, inst: &Inst, id: Id, pointer: Slots) -> Result<(), Refusal> {
        self.program.set_fixed(id)?;
        let ty = self.program.place(id)?.ty;
        let storage = self.program.allocate(&ty)?;
        let address = Pointer::new(Pointer::LOCAL, storage.start as u32);
        address.write(&mut self.program.template, pointer.start);
        if let Some(initializer) = inst.id(1) {
            let from = self.program.value(initializer)?;
            return self.copy(storage, from);
        }
        self.charge(storage);
        self.emit(RegisterOp::Poison(storage));
        Ok(())
    }

    fn index(&mut self, id: Id, stride: u32, length: Option<u32>) -> Result<Index, Refusal> {
        let (slot, width) = (self.program.scalar(id)?, self.program.number_of(id)?.width());
        Ok(Index { slot, width, stride, least: 0, length })
    }

    fn chain(&mut self, inst: &Inst, result: Id, has_element: bool) -> Result<(), Refusal> {
        let (base, is_physical) = (operand(inst, 0)?, self.program.is_physical(result));
        let to = if is_physical { self.program.temporary(2)?.start } else { self.pointer(result)? };
        let mut place = Place { resolved: is_physical.then_some(to), ..self.program.place(base)? };
        let mut chain = Chain { to, base: self.pointer(base)?, offset: 0, indices: Vec::new() };
        let mut indices = inst.ids().skip(1);
        if has_element && let Some(element) = indices.next() {
            let stride = self.program.pointer_stride(base)?;
            chain.indices.push(Index { least: i64::MIN, ..self.index(element, stride, None)? });
        }
        if let Some(descriptor) = place.descriptor()
            && let Some(index) = indices.next()
        {
            chain.base = self.pick_descriptor(&mut place, chain.base, index, result)?;
            (place.ty, place.fixed) = (descriptor, false);
        }
        for index in indices {
            self.descend(&mut place, index, &mut chain)?;
        }
        let slots = chain.indices.iter().map(|index| index.slot);
        let varying = slots.filter(|&slot| !self.program.template[slot].is_exact());
        place.fixed &= varying.clone().next().is_none();
        place.uniform.extend(varying.filter(|_| place.class == StorageClass::PushConstant));
        // Also here, since only loads and stores ask again.
        self.demand_uniform(&place);
        if place.fixed {
            chain.run(&mut self.program.template)?;
        } else {
            self.emit(RegisterOp::Chain(Box::new(chain)));
        }
        if is_physical {
            let (address, targets) = (self.program.scalar(result)?, self.program.targets.clone());
            self.emit(RegisterOp::AddressOf { to: address, from: to, targets });
        }
        self.program.places.insert(result, place);
        Ok(())
    }

    fn demand_uniform(&mut self, place: &Place) {
        let is_descriptor = place.class != StorageClass::PushConstant;
        place.uniform.iter().for_each(|&index| self.join(Joint::Uniform { index, is_descriptor }));
    }

    fn descend(&mut self, place: &mut Place, index: Id, chain: &mut Chain) -> Result<(), Refusal> {
        let ty = Rc::clone(&place.ty);
        match &ty.form {
            Form::Struct { members, .. } => {
                let member = members.get(self.program.constant(index)? as usize);
                let member = member.ok_or_else(|| invalid("a struct has no such member"))?;
                let (offset, layout) = member.place(place.layout)?;
                chain.offset = chain.offset.saturating_add(offset);
                (place.ty, place.layout) = (Rc::clone(&member.ty), layout);
                place.relaxed |= member.relaxed;
                place.coherent |= member.coherent;
            }
            _ if ty.is_cooperative() => return Err(super::cooperative::own_share()),
            Form::Sequence { element, count, .. } => {
                chain.indices.push(self.index(index, ty.stride(place.layout)?, *count)?);
                place.ty = Rc::clone(element);
            }
            _ => return Err(invalid("an index goes into a scalar")),
        }
        Ok(())
    }

    fn pick_descriptor(
        &mut self,
        place: &mut Place,
        array: Slot,
        id: Id,
        result: Id,
    ) -> Result<Slot, Refusal> {
        let module = self.program.module;
        let Index { slot: index, width, .. } = self.index(id, 0, None)?;
        if !self.program.template[index].is_exact() && !is_used_as_non_uniform(module, result) {
            place.uniform.push(index);
        }
        let to = self.program.temporary(2)?.start;
        self.emit(RegisterOp::PickDescriptor { to, array, index, width });
        Ok(to)
    }

    fn array_length(&mut self, inst: &Inst, result: Id) -> Result<(), Refusal> {
        let block = operand(inst, 0)?;
        let place = self.program.place(block)?;
        let member = match &place.ty.form {
            Form::Struct { members, .. } => members.last(),
            _ => None,
        };
        let member = member.ok_or_else(|| invalid("a block has no runtime array"))?;
        let (offset, layout) = member.place(place.layout)?;
        let (to, pointer) = (self.program.scalar(result)?, self.pointer(block)?);
        let stride = member.ty.stride(layout)?;
        self.act(Effect::Shared(SharedOp::ArrayLength { to, pointer, offset, stride }));
        Ok(())
    }

    fn transfer(
        &mut self,
        place: &Place,
        pointer: Slot,
        value: Slots,
        access: Access,
    ) -> Result<Transfer, Refusal> {
        let leaves = place.ty.leaves(place.layout)?;
        let leaves = leaves.iter().map(|leaf| Some((leaf.offset, leaf.ty?))).collect::<Option<_>>();
        let leaves = leaves.ok_or_else(|| unsupported("pointers or images in shared memory"))?;
        let non_private = self.program.is_shared(place, access.mask);
        let is_physical = place.class == StorageClass::PhysicalStorageBuffer;
        let alignment = if is_physical { access.alignment } else { 1 };
        Ok(Transfer { value: value.start, pointer, leaves, non_private, alignment })
    }

    fn place_for(&mut self, id: Id, value: Slots) -> Result<(Place, Slot), Refusal> {
        let place = self.program.place(id)?;
        if place.ty.len != value.len {
            return Err(invalid("a pointer has the wrong type"));
        }
        self.charge(value);
        self.demand_uniform(&place);
        Ok((place, self.pointer(id)?))
    }

    /// Gives the register that the value is a plain copy of, if there is one.
    fn load(&mut self, id: Id, to: Slots, access: Access) -> Result<Option<Slot>, Refusal> {
        let (place, pointer) = self.place_for(id, to)?;
        let fixed = self.program.fixed_slots(&place, pointer);
        if let Some(from) = fixed {
            self.copy(to, from)?;
        } else if place.is_local() {
            self.emit(RegisterOp::Load { to, pointer });
        } else if matches!(place.ty.form, Form::Handle) {
            self.emit(RegisterOp::LoadHandle { to: to.start, pointer });
        } else {
            let transfer = self.transfer(&place, pointer, to, access)?;
            self.act(Effect::Shared(SharedOp::Load(transfer)));
        }
        self.relax(to, &place.ty, place.relaxed)?;
        Ok(fixed.filter(|_| !place.relaxed).map(|from| from.start))
    }

    pub(super) fn store(&mut self, id: Id, mut from: Slots, access: Access) -> Result<(), Refusal> {
        let (place, pointer) = self.place_for(id, from)?;
        // What stays within the invocation loses its precision when it is loaded.
        let leaves_shader = !matches!(place.class, StorageClass::Function | StorageClass::Private);
        if leaves_shader && (place.relaxed || place.ty.has_relaxed) {
            let relaxed = self.program.temporary(from.len)?;
            self.copy(relaxed, from)?;
            self.relax(relaxed, &place.ty, place.relaxed)?;
            from = relaxed;
        }
        self.mirrors.clear();
        if let Some(to) = self.program.fixed_slots(&place, pointer) {
            self.copy(to, from)?;
        } else if place.is_local() {
            self.emit(RegisterOp::Store { from, pointer });
        } else {
            let transfer = self.transfer(&place, pointer, from, access)?;
            self.act(Effect::Shared(SharedOp::Store(transfer)));
        }
        Ok(())
    }

    pub(super) fn copy_memory(&mut self, inst: &Inst) -> Result<(), Refusal> {
        let (target, source) = (operand(inst, 0)?, operand(inst, 1)?);
        let len = self.program.place(source)?.ty.len;
        let value = self.program.temporary(len)?;
        // A second mask, after the parameters of the first, is for the source.
        let first = Access::of(inst, 2);
        let with_parameter = MemoryAccess::ALIGNED
            | MemoryAccess::MAKE_POINTER_AVAILABLE
            | MemoryAccess::MAKE_POINTER_VISIBLE;
        let second = 3 + (first.mask & with_parameter).bits().count_ones() as usize;
        self.load(source, value, inst.literal(second).map_or(first, |_| Access::of(inst, second)))?;
        self.store(target, value, first)
    }
}

/// Whether each instruction that accesses this descriptor has `NonUniform` on its own operand. On the
/// index, or on a pointer that the operand was made from, it does not count (VUID 10148 and 10149).
fn is_used_as_non_uniform(module: &Module, descriptor: Id) -> bool {
    let (mut pending, mut seen) = (vec![descriptor], BTreeSet::new());
    while let Some(id) = pending.pop() {
        let is_handle =
            module.pointee(id).is_some_and(|own| own.0 == StorageClass::UniformConstant);
        let uses = if seen.insert(id) { module.operand_uses(id) } else { Vec::new() };
        for Use { inst, operand } in uses {
            let user = &module[inst];
            match user.op {
                Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::PtrAccessChain
                | Op::CopyObject
                | Op::Phi
                | Op::Select
                | Op::SampledImage
                | Op::Image
                | Op::ImageTexelPointer => pending.extend(user.result),
                Op::Load if is_handle => pending.extend(user.result),
                Op::FunctionCall => pending.extend(
                    user.id(0).and_then(|callee| module.function(callee).params().get(operand - 1)),
                ),
                _ if module.is_non_semantic(user) => {}
                _ if !module.has_decoration(id, Decoration::NonUniform) => return false,
                _ => {}
            }
        }
    }
    true
}
