//! Indices that Vulkan wants to be the same in all invocations that use them together.

use spirv::{Op, StorageClass};

use crate::{Id, Inst, Module, TypeKind};

/// From a sampled image to its image's pointer, with room for copies.
const MAX_HANDLE_STEPS: u32 = 6;

impl Module {
    /// Whether an instruction, or anything that it calls, may use a run-time index into descriptors
    /// or push constants. Invocations that ran it apart must then not be brought to run it together.
    pub fn needs_uniform_index(&self, inst: &Inst) -> bool {
        let itself = |inst: &Inst| {
            inst.ids().chain(inst.result).any(|id| self.is_picked(id, MAX_HANDLE_STEPS))
        };
        let callee = inst.id(0).filter(|_| inst.op == Op::FunctionCall);
        itself(inst) || callee.is_some_and(|callee| self.function_reaches(callee, itself))
    }

    /// Whether a pointer, an image or a sampler may have been chosen by such an index.
    fn is_picked(&self, value: Id, steps: u32) -> bool {
        use StorageClass::{PushConstant, StorageBuffer, Uniform, UniformConstant};
        let varies = |&index: &Id| !self.op_of(index).is_some_and(|op| op.is_constant());
        match self.value_kind(value) {
            TypeKind::Pointer { class: PushConstant, .. } => {
                self.pointer_path(value).1.iter().any(varies)
            }
            TypeKind::Pointer { class: StorageBuffer | Uniform | UniformConstant, .. } => {
                let (root, indices) = self.pointer_path(value);
                self.op_of(root) != Some(Op::Variable)
                    || self.is_descriptor_array(root) && indices.first().is_some_and(varies)
            }
            TypeKind::Image | TypeKind::Sampler | TypeKind::SampledImage { .. } => {
                let made = self.def(value).filter(|inst| {
                    matches!(inst.op, Op::Load | Op::SampledImage | Op::Image | Op::CopyObject)
                });
                steps == 0
                    || made.is_none_or(|inst| inst.ids().any(|id| self.is_picked(id, steps - 1)))
            }
            _ => false,
        }
    }
}
