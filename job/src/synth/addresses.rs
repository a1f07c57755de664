//! Buffers for the addresses that a shader reads.

use std::collections::BTreeSet;

use spirv::{Decoration, Op, StorageClass};
use spvfuzz_ir::{Id, Module, TypeKind};

use super::leaves::{self, Role};
use super::{Error, Template, name_of};
use crate::Address;
use crate::reflect::Sizes;

/// Addresses past these are null, which also ends linked lists.
const MOST_DEPTH: u32 = 3;
const MOST_ADDRESSES: usize = 256;

impl Template {
    /// Gives each address in the input at `index`, a block of type `block`, something to point to.
    pub(super) fn add_targets(
        &mut self,
        module: &Module,
        (index, block): (usize, Id),
        depth: u32,
    ) -> Result<(), Error> {
        let (holder, converted) = (self.inputs[index].buffer, converted_members(module, block));
        let mut addresses = Vec::new();
        self.inputs[index].leaves.retain(|leaf| {
            let offset = leaf.field.offset;
            let member = converted.iter().find(|own| (own.0..own.0 + 8).contains(&offset));
            let pointee = match leaf.role {
                Role::Pointer(pointee) => Some((offset, pointee)),
                _ => member.copied(),
            };
            addresses.extend(pointee.filter(|own| own.0 == offset));
            pointee.is_none()
        });
        // Those of one array share a target.
        let mut targets: Vec<(Id, usize)> = Vec::new();
        let is_array = addresses.len() > 16;
        for (offset, pointee) in addresses {
            if depth >= MOST_DEPTH || self.job.addresses().count() >= MOST_ADDRESSES {
                break;
            }
            let shared = targets.iter().find(|own| is_array && own.0 == pointee).map(|own| own.1);
            let target = shared.map_or_else(|| self.add_target(module, pointee, depth), Ok)?;
            targets.push((pointee, target));
            self.job.pipelines[0].addresses.push(Address { holder, offset, target });
        }
        Ok(())
    }

    /// A block with no runtime array is repeated, since shaders step from one to the next.
    fn add_target(&mut self, module: &Module, pointee: Id, depth: u32) -> Result<usize, Error> {
        let size =
            Sizes::of(module, &self.job.pipelines[0].stages[0].specialization).bytes(pointee);
        let open = module
            .members(pointee)
            .last()
            .filter(|&last| matches!(module.type_kind(last), TypeKind::RuntimeArray { .. }));
        let stride = open.and_then(|array| module.decoration_value(array, Decoration::ArrayStride));
        let (length, count) = match stride {
            Some(stride) => (size + u64::from(stride) * self.array_length(), 1),
            None => (size.max(1), if size <= 64 { self.array_length() } else { 1 }),
        };
        let name = name_of(module, [pointee; 2], || "addressed".to_owned());
        let one = leaves::of_block(module, pointee, length.min(1 << 25) as usize)?;
        let all = (0..count as usize).flat_map(|at| one.iter().map(move |&leaf| (at, leaf)));
        let leaves = all.map(|(at, mut leaf)| {
            leaf.field.offset += at * length as usize;
            leaf
        });
        let buffer = self.add_filled(name, length * count, leaves.collect(), false)?;
        self.add_targets(module, (self.inputs.len() - 1, pointee), depth + 1)?;
        Ok(buffer)
    }
}

/// The offsets of the 64-bit integers of a block that are made into pointers, and to what.
fn converted_members(module: &Module, block: Id) -> Vec<(usize, Id)> {
    let mut found = Vec::new();
    for inst in module.all_insts().map(|inst| &module[inst]) {
        let pointee = inst.result.and_then(|id| module.pointee(id));
        let (Op::ConvertUToPtr | Op::Bitcast, Some((StorageClass::PhysicalStorageBuffer, pointee))) =
            (inst.op, pointee)
        else {
            continue;
        };
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(inst.id(0)));
        while let Some(id) = pending.pop() {
            let Some(def) = module.def(id).filter(|_| seen.insert(id)) else { continue };
            match def.op {
                Op::IAdd | Op::Phi | Op::Select | Op::CopyObject | Op::Bitcast | Op::Load => {
                    pending.extend(def.ids());
                }
                Op::ConvertPtrToU | Op::ISub => pending.extend(def.id(0)),
                Op::Variable => {
                    let stores = module.uses(id).iter().map(|&user| &module[user]);
                    pending
                        .extend(stores.filter(|it| it.op == Op::Store).filter_map(|it| it.id(1)));
                }
                Op::AccessChain if def.operands.len() == 2 => {
                    let is_own = def.id(0).and_then(|base| module.pointee(base)).map(|it| it.1);
                    let member = def.id(1).and_then(|index| module.constant_u32(index));
                    let offset = member.filter(|_| is_own == Some(block)).and_then(|member| {
                        module.member_decoration_value(block, member, Decoration::Offset)
                    });
                    found.extend(offset.map(|offset| (offset as usize, pointee)));
                }
                _ => {}
            }
        }
    }
    found
}
