//! Decodes the instructions by which invocations work together.

use spirv::{GroupOperation, MemorySemantics as Bits, Scope};
use spvfuzz_ir::{Id, Inst, InstRef, Op};
use spvfuzz_job::Stage;

use super::{
    Atomic, AtomicOp, Builder, Derivative, Effect, FloatOp, Joint, Program, SharedOp, Slots,
    SubgroupOp, invalid, operand, unsupported,
};
use crate::Refusal;
use crate::memory::{Class, Classes, Semantics};
use crate::ops::IntOp;
use crate::value::{Number, mask};

const BOTH: Bits = Bits::ACQUIRE_RELEASE.union(Bits::SEQUENTIALLY_CONSISTENT);
const ACQUIRES: Bits = BOTH.union(Bits::ACQUIRE);
const RELEASES: Bits = BOTH.union(Bits::RELEASE);

/// Which axes a derivative takes, and whether it is a fine one.
fn derivative_form(op: Op) -> Option<([bool; 2], bool)> {
    let axes = match op {
        Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => [true, false],
        Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => [false, true],
        Op::Fwidth | Op::FwidthFine | Op::FwidthCoarse => [true, true],
        _ => return None,
    };
    Some((axes, matches!(op, Op::DPdxFine | Op::DPdyFine | Op::FwidthFine)))
}

fn is_device_wide(scope: Scope) -> bool {
    matches!(scope, Scope::CrossDevice | Scope::Device | Scope::QueueFamily)
}

fn is_subgroup_op(op: Op) -> bool {
    let core = Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32;
    core.contains(&(op as u32)) || op == Op::GroupNonUniformRotateKHR
}

impl Program<'_> {
    /// Whether some instruction looks at the other invocations of a quad or a subgroup.
    pub fn needs_quads(&self) -> bool {
        let module = self.module;
        let mut insts = module.functions().iter().flat_map(|&function| module.body(function));
        insts.any(|inst| {
            let op = module[inst].op;
            derivative_form(op).is_some()
                || is_subgroup_op(op)
                || matches!(
                    op,
                    Op::ImageSampleImplicitLod
                        | Op::ImageSampleDrefImplicitLod
                        | Op::ImageSampleProjImplicitLod
                        | Op::ImageSampleProjDrefImplicitLod
                        | Op::ImageQueryLod
                )
        })
    }

    fn scope(&mut self, inst: &Inst, index: usize) -> Result<Scope, Refusal> {
        let scope = Scope::from_u32(self.constant(operand(inst, index)?)?);
        scope.ok_or_else(|| invalid("a scope is unknown"))
    }

    /// The semantics at this operand, whose scope is the operand before it.
    fn semantics(&mut self, inst: &Inst, index: usize) -> Result<Semantics, Refusal> {
        let semantics = Bits::from_bits_retain(self.constant(operand(inst, index)?)?);
        let classes = [
            (Bits::UNIFORM_MEMORY, Class::Buffer),
            (Bits::WORKGROUP_MEMORY, Class::Workgroup),
            (Bits::IMAGE_MEMORY, Class::Image),
        ];
        let [acquires, releases] = [ACQUIRES, RELEASES].map(|order| {
            let named =
                classes.iter().filter(|it| semantics.intersects(order) && semantics.contains(it.0));
            named.fold(Classes::NONE, |all, &(_, class)| all.with(class.into()))
        });
        Ok(Semantics {
            acquires,
            releases,
            is_device_wide: is_device_wide(self.scope(inst, index - 1)?),
        })
    }

    /// Whether a coherent access is sure to be coherent with other workgroups. Under the Vulkan
    /// memory model it may name a narrower scope.
    pub fn reaches_device(&self, access: InstRef) -> bool {
        let inst = &self.module[access];
        let is_wide =
            |id| self.module.constant_u32(id).and_then(Scope::from_u32).is_some_and(is_device_wide);
        match inst.op {
            op if spvfuzz_ir::is_atomic(op) || !self.has_vulkan_memory_model() => true,
            Op::Load => inst.ids().skip(1).all(is_wide),
            Op::Store | Op::CopyMemory => inst.ids().skip(2).all(is_wide),
            _ => false,
        }
    }

    /// Whether all that releases this memory makes it available, and all that acquires it visible.
    pub(super) fn always_publishes(&self, class: Bits) -> bool {
        let module = self.module;
        module.all_insts().map(|inst| &module[inst]).all(|inst| {
            let index = match inst.op {
                Op::MemoryBarrier => 1,
                op if op == Op::ControlBarrier || spvfuzz_ir::is_atomic(op) => 2,
                _ => return true,
            };
            let own = inst.id(index).and_then(|id| module.constant_u32(id));
            own.map(Bits::from_bits_retain).is_some_and(|own| {
                let mut pairs =
                    [(ACQUIRES, Bits::MAKE_VISIBLE), (RELEASES, Bits::MAKE_AVAILABLE)].into_iter();
                !own.contains(class)
                    || pairs.all(|(order, made)| !own.intersects(order) || own.contains(made))
            })
        })
    }
}

impl Builder<'_, '_> {
    pub(super) fn barrier(&mut self, inst: &Inst) -> Result<(), Refusal> {
        let is_control = inst.op == Op::ControlBarrier;
        let first = usize::from(is_control);
        let memory_scope = self.program.scope(inst, first)?;
        let semantics = match memory_scope {
            // It orders the outputs of a patch, whatever its operands say.
            _ if is_control && self.program.stage.stage == Stage::TessellationControl => {
                let outputs = Class::Workgroup.into();
                Semantics { acquires: outputs, releases: outputs, is_device_wide: false }
            }
            Scope::Invocation => Semantics::default(),
            _ => self.program.semantics(inst, first + 1)?,
        };
        let classes = semantics.acquires.with(semantics.releases);
        if memory_scope != Scope::Subgroup {
            self.act(Effect::Fence(semantics));
        }
        if is_control {
            let whole_workgroup = self.program.scope(inst, 0)? != Scope::Subgroup;
            let classes = if whole_workgroup { Classes::NONE } else { classes };
            self.join(Joint::Barrier { whole_workgroup, classes });
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, inst: &Inst, result: Option<Id>) -> Result<(), Refusal> {
        let module = self.program.module;
        let target = operand(inst, 0)?;
        let ty = self.program.place(target)?.ty.number();
        let ty = ty.ok_or_else(|| invalid("an atomic is not on a number"))?;
        let op = match inst.op {
            Op::AtomicLoad => AtomicOp::Load,
            Op::AtomicStore | Op::AtomicExchange => AtomicOp::Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                AtomicOp::CompareExchange { comparator: self.scalar(inst, 5)? }
            }
            Op::AtomicISub => AtomicOp::Update(IntOp::Sub),
            Op::AtomicSMin => AtomicOp::Update(IntOp::SMin),
            Op::AtomicUMin => AtomicOp::Update(IntOp::UMin),
            Op::AtomicSMax => AtomicOp::Update(IntOp::SMax),
            Op::AtomicUMax => AtomicOp::Update(IntOp::UMax),
            Op::AtomicAnd => AtomicOp::Update(IntOp::And),
            Op::AtomicOr => AtomicOp::Update(IntOp::Or),
            Op::AtomicXor => AtomicOp::Update(IntOp::Xor),
            Op::AtomicFAddEXT => AtomicOp::Float(FloatOp::Add),
            Op::AtomicFMinEXT => AtomicOp::Float(FloatOp::Min),
            Op::AtomicFMaxEXT => AtomicOp::Float(FloatOp::Max),
            _ => AtomicOp::Update(IntOp::Add),
        };
        if self.program.repeats() && op != AtomicOp::Load {
            return Err(unsupported("atomic writes in a shader that may run any number of times"));
        }
        let operand = match (inst.op, op) {
            (Op::AtomicLoad, _) => self.program.literal(0)?,
            (Op::AtomicIIncrement, _) => self.program.literal(1)?,
            (Op::AtomicIDecrement, _) => self.program.literal(mask(ty.width()))?,
            (_, AtomicOp::CompareExchange { .. }) => self.scalar(inst, 4)?,
            _ => self.scalar(inst, 3)?,
        };
        let is_used = |&id: &Id| module.uses(id).iter().any(|&u| module.block_of(u).is_some());
        let to = result.filter(is_used).map(|id| self.program.scalar(id)).transpose()?;
        let semantics = self.program.semantics(inst, 2)?;
        let pointer = self.pointer(target)?;
        let atomic = Atomic { op, ty, pointer, operand, to, semantics };
        self.act(Effect::Shared(SharedOp::Atomic(Box::new(atomic))));
        Ok(())
    }

    /// Decodes a derivative or a subgroup operation. Says whether it was one.
    pub(super) fn group(&mut self, inst: &Inst, to: Slots) -> Result<bool, Refusal> {
        let derivative = derivative_form(inst.op);
        if derivative.is_none() && !is_subgroup_op(inst.op) {
            return Ok(false);
        }
        let relaxed = inst.result.is_some_and(|id| self.program.is_relaxed(id));
        let joint = if let Some((axes, fine)) = derivative {
            if self.program.stage.stage != Stage::Fragment {
                return Err(unsupported("derivatives outside a fragment shader"));
            }
            let id = operand(inst, 0)?;
            let (value, ty) = (self.program.sized(id, to.len)?, self.program.number_of(id)?);
            Joint::Derivative(Derivative { to, value, width: ty.width(), relaxed, axes, fine })
        } else {
            Joint::Subgroup(self.subgroup(inst, to, relaxed)?)
        };
        self.join(joint);
        Ok(true)
    }

    fn subgroup(&mut self, inst: &Inst, to: Slots, relaxed: bool) -> Result<SubgroupOp, Refusal> {
        if self.program.scope(inst, 0)? != Scope::Subgroup {
            return Err(unsupported("a group operation that is not over a subgroup"));
        }
        let operation = inst.literal(1).map(GroupOperation::from_u32);
        let first = 1 + usize::from(operation.is_some());
        let (value, ty) = match inst.id(first) {
            Some(id) => (self.program.value(id)?, self.program.number_of(id)?),
            None => (to, Number::Bool),
        };
        let has_argument = operation.is_none() && inst.id(2).is_some();
        let argument = has_argument.then(|| self.scalar(inst, 2)).transpose()?;
        let cluster = inst.id(3).map(|id| self.program.constant(id)).transpose()?;
        let operation = match operation {
            None => GroupOperation::Reduce,
            Some(Some(known)) if known as u32 <= GroupOperation::ClusteredReduce as u32 => known,
            Some(_) => return Err(unsupported("partitioned subgroup operations")),
        };
        let cluster = cluster.map(|size| size as usize);
        Ok(SubgroupOp { op: inst.op, to, value, ty, relaxed, argument, operation, cluster })
    }

    /// Decodes whatever is left, which can only be an image instruction.
    pub(super) fn image(&mut self, inst: &Inst, to: Slots) -> Result<(), Refusal> {
        let instruction = crate::machine::ImageInstruction::decode(self, inst, to)?;
        self.join(Joint::Image(Box::new(instruction)));
        Ok(())
    }
}
