//! Where a value may be used, and which uses may take another value.

use spirv::{Dim, Op, StorageClass};

use super::effects::{is_atomic, is_computation, is_derivative, is_texel_read};
use crate::{Effect, Id, Inst, InstRef, Module, Place, TypeKind};

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub inst: InstRef,
    pub operand: usize,
}

impl Module {
    /// The operands in function bodies that are `id`, in a fixed order.
    pub fn operand_uses(&self, id: Id) -> Vec<Use> {
        let mut users = self.uses(id).to_vec();
        users.retain(|&user| self.block_of(user).is_some());
        users.sort_unstable();
        users.dedup();
        let uses_in = |inst: InstRef| {
            let operands = 0..self[inst].operands.len();
            operands
                .filter(move |&i| self[inst].id(i) == Some(id))
                .map(move |operand| Use { inst, operand })
        };
        users.into_iter().flat_map(uses_in).collect()
    }

    /// Where a use happens: at its instruction, or for a phi at the end of the predecessor.
    /// Code that computes a new operand for it goes just before the instruction returned.
    pub fn site_of(&self, usage: Use) -> Option<InstRef> {
        let inst = &self[usage.inst];
        match inst.op {
            Op::Phi => {
                Some(self.block_end(inst.id(usage.operand + 1).filter(|&id| self.is_block(id))?))
            }
            _ if inst.is_terminator() => Some(self.block_end(self.block_of(usage.inst)?)),
            _ => Some(usage.inst).filter(|&inst| self.can_insert_before(inst)),
        }
    }

    /// Whether `value` may be an operand of a new instruction just before `at`.
    pub fn is_available(&self, value: Id, at: InstRef) -> bool {
        let (Some(def), Some((label, index))) = (self.def_ref(value), self.position(at)) else {
            return false;
        };
        let function = self.block(label).function();
        let has_value = self[def].ty.is_some_and(|ty| self.type_kind(ty) != TypeKind::Void);
        has_value
            && match self.place(def) {
                Place::Section(_) if self[def].op == Op::Variable => {
                    self.may_use_global(value, function)
                }
                Place::Section(_) => self[def].op == Op::Undef || self[def].op.is_constant(),
                Place::Function(owner) => {
                    owner == function && self[def].op == Op::FunctionParameter
                }
                Place::Block { label: home, index: own } if home == label => (own as usize) < index,
                Place::Block { label: home, .. } => {
                    self[def].op != Op::SampledImage && self.cfg(function).dominates(home, label)
                }
                Place::Removed => false,
            }
    }

    /// Whether a function can use a global variable and leave the interface of every entry point as
    /// it is: a resource that a stage did not use need not be bound.
    pub fn may_use_global(&self, variable: Id, function: Id) -> bool {
        if matches!(self.pointee(variable), Some((StorageClass::Private, _))) {
            return true;
        }
        let calls = self.call_graph();
        let is_used_from = |entry: &Id| {
            let users = self
                .uses(variable)
                .iter()
                .filter(|&&user| self.effect(&self[user]) != Effect::Debug);
            let mut functions = users.filter_map(|&user| self.function_of(user));
            functions.any(|user| calls.entries_reaching(user).contains(entry))
        };
        let entries = calls.entries_reaching(function);
        !entries.is_empty() && entries.iter().all(is_used_from)
    }

    /// Whether an operand is a plain value that need not be a constant, so that any available value
    /// of its type may stand there.
    pub fn accepts_any_value(&self, usage: Use) -> bool {
        let (inst, operand) = (&self[usage.inst], usage.operand);
        let is_plain =
            inst.id(operand).and_then(|id| self.type_of(id)).is_some_and(|ty| self.is_plain(ty));
        is_plain
            && match inst.op {
                Op::Phi | Op::ReturnValue | Op::Store => inst.op != Op::Store || operand == 1,
                Op::BranchConditional | Op::Switch => operand == 0,
                Op::FunctionCall => operand > 0,
                Op::AccessChain | Op::InBoundsAccessChain => self.index_may_vary(usage),
                Op::ExtInst => self.glsl_op(inst).is_some(),
                Op::ImageWrite => matches!(operand, 1 | 2),
                Op::AtomicCompareExchange => operand >= 4,
                op if is_atomic(op) => operand == 3,
                op if is_texel_read(op) => operand == 1 && !self.reads_subpass(inst),
                op => {
                    is_derivative(op) || (is_computation(op) && self.effect(inst) == Effect::Pure)
                }
            }
    }

    /// The coordinate of such a read has to be a constant (VUID-StandaloneSpirv-SubpassData-04660).
    fn reads_subpass(&self, read: &Inst) -> bool {
        let image = read.id(0).and_then(|id| self.def(self.type_of(id)?));
        image.is_some_and(|ty| ty.literal(1) == Some(Dim::DimSubpassData as u32))
    }

    /// Struct members take constants, descriptor arrays need a device feature for anything else, and
    /// some stages restrict how their inputs and outputs are indexed.
    fn index_may_vary(&self, usage: Use) -> bool {
        let inst = &self[usage.inst];
        let Some(base) = inst.id(0) else { return false };
        let Some((class, outer)) = self.pointee(base) else { return false };
        let mut earlier = inst.ids().take(usage.operand).skip(1);
        let indexed = earlier
            .try_fold(outer, |ty, index| self.part_type(ty, self.constant_u32(index).unwrap_or(0)));
        indexed.is_some_and(|ty| !matches!(self.type_kind(ty), TypeKind::Struct | TypeKind::Other))
            && !matches!(
                class,
                StorageClass::Input | StorageClass::Output | StorageClass::UniformConstant
            )
            && !(usage.operand == 1 && self.is_descriptor_array(base))
    }
}
