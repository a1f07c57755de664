//! What an instruction does besides giving its result.

use spirv::{GlslStd450Op as Glsl, MemoryAccess, Op};

use crate::{Id, Inst, Module, TypeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Its result depends on its operands alone. See also [`Module::can_speculate`].
    Pure,
    /// It touches no memory, but depends on which invocations reach it together.
    Convergent,
    Memory(Access),
    /// A phi, a variable, a merge instruction or a terminator: the block's layout fixes its place.
    Layout,
    /// Non-semantic debug information.
    Debug,
    /// A barrier, a call, a demotion, an access that orders others, or anything not modelled.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub reads: Option<Location>,
    /// Atomic and volatile reads count as writes too, since their order matters.
    pub writes: Option<Location>,
    /// Set for sampling with an implicit level of detail.
    pub convergent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Pointer(Id),
    Image,
}

fn within(op: Op, first: Op, last: Op) -> bool {
    (first as u32..=last as u32).contains(&(op as u32))
}

/// Conversions, composites, arithmetic, comparisons and bit operations.
pub(super) fn is_computation(op: Op) -> bool {
    within(op, Op::VectorExtractDynamic, Op::Transpose)
        || within(op, Op::ConvertFToU, Op::QuantizeToF16)
        || within(op, Op::Bitcast, Op::BitCount)
        || within(op, Op::SDot, Op::SUDotAccSat)
        || op == Op::CopyLogical
}

pub(super) fn is_derivative(op: Op) -> bool {
    within(op, Op::DPdx, Op::FwidthCoarse)
}

pub fn is_atomic(op: Op) -> bool {
    within(op, Op::AtomicLoad, Op::AtomicXor)
        || matches!(op, Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT)
}

pub(super) fn is_texel_read(op: Op) -> bool {
    within(op, Op::ImageSampleImplicitLod, Op::ImageRead)
}

impl Effect {
    pub(super) fn is_convergent(self, op: Op) -> bool {
        match self {
            Self::Convergent => true,
            Self::Memory(access) => access.convergent,
            Self::Unknown => !matches!(op, Op::FunctionCall | Op::MemoryBarrier) && !is_atomic(op),
            Self::Pure | Self::Layout | Self::Debug => false,
        }
    }
}

impl Module {
    pub fn effect(&self, inst: &Inst) -> Effect {
        let pointer = |index| inst.id(index).map(Location::Pointer);
        let image = Some(Location::Image);
        let access = |reads, writes| Effect::Memory(Access { reads, writes, convergent: false });
        match inst.op {
            _ if inst.is_opaque() => Effect::Unknown,
            Op::Phi | Op::Variable | Op::SelectionMerge | Op::LoopMerge => Effect::Layout,
            _ if inst.is_terminator() => Effect::Layout,
            // Operations on cooperative matrices look pure, but need every invocation.
            op if is_computation(op) && self.computes_on_unmodelled_type(inst) => Effect::Unknown,
            op if is_computation(op) => Effect::Pure,
            Op::Nop
            | Op::Undef
            | Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::ImageTexelPointer
            | Op::ArrayLength
            | Op::ConvertPtrToU
            | Op::ConvertUToPtr
            | Op::PtrEqual
            | Op::PtrNotEqual
            | Op::PtrDiff
            | Op::SampledImage
            | Op::Image
            | Op::ImageQuerySizeLod
            | Op::ImageQuerySize
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => Effect::Pure,
            Op::ImageQueryLod => Effect::Convergent,
            op if is_derivative(op) => Effect::Convergent,
            op if within(op, Op::GroupNonUniformElect, Op::GroupNonUniformQuadSwap) => {
                Effect::Convergent
            }
            Op::Load => self.plain_access(inst, pointer(0), None),
            Op::Store => self.plain_access(inst, None, pointer(0)),
            Op::CopyMemory => self.plain_access(inst, pointer(1), pointer(0)),
            op if is_atomic(op) && self.is_relaxed(inst) => access(pointer(0), pointer(0)),
            Op::ImageSampleImplicitLod
            | Op::ImageSampleDrefImplicitLod
            | Op::ImageSampleProjImplicitLod
            | Op::ImageSampleProjDrefImplicitLod => {
                Effect::Memory(Access { reads: image, writes: None, convergent: true })
            }
            op if is_texel_read(op) => access(image, None),
            Op::ImageWrite => access(None, image),
            Op::ExtInst => match self.glsl_op(inst) {
                Some(Glsl::Modf | Glsl::Frexp) => access(None, pointer(3)),
                Some(
                    Glsl::InterpolateAtCentroid
                    | Glsl::InterpolateAtSample
                    | Glsl::InterpolateAtOffset,
                ) => Effect::Memory(Access { reads: pointer(2), writes: None, convergent: true }),
                Some(_) => Effect::Pure,
                None if self.ext_set(inst).is_some_and(|set| set.contains(".Shader.DebugInfo")) => {
                    Effect::Debug
                }
                None => Effect::Unknown,
            },
            _ => Effect::Unknown,
        }
    }

    fn computes_on_unmodelled_type(&self, inst: &Inst) -> bool {
        let mut values = inst.result.into_iter().chain(inst.id(0));
        values.any(|value| self.value_kind(value) == TypeKind::Other)
    }

    fn plain_access(
        &self,
        inst: &Inst,
        reads: Option<Location>,
        writes: Option<Location>,
    ) -> Effect {
        let first_mask = if inst.op == Op::Load { 1 } else { 2 };
        let mask = MemoryAccess::from_bits_retain(inst.literal(first_mask).unwrap_or(0));
        let is_volatile = mask.contains(MemoryAccess::VOLATILE);
        // Any id after the pointers and the value is a scope of availability or visibility.
        if inst.ids().count() > first_mask {
            return Effect::Unknown;
        }
        let writes = writes.or(reads.filter(|_| is_volatile));
        Effect::Memory(Access { reads, writes, convergent: false })
    }

    /// Whether an atomic orders no other access.
    fn is_relaxed(&self, inst: &Inst) -> bool {
        const ORDERING_BITS: u32 = 0x1e;
        let semantics = inst.id(2).and_then(|id| self.constant_u32(id));
        semantics.is_some_and(|bits| bits & ORDERING_BITS == 0)
    }

    /// Whether an instruction may depend on which invocations reach it together. A call does if
    /// anything that it runs does.
    pub fn is_convergent(&self, inst: &Inst) -> bool {
        match inst.id(0).filter(|_| inst.op == Op::FunctionCall) {
            Some(callee) => self.function_reaches(callee, |inst| self.is_convergent_itself(inst)),
            None => self.is_convergent_itself(inst),
        }
    }

    /// The same, but false for a call.
    pub(crate) fn is_convergent_itself(&self, inst: &Inst) -> bool {
        self.effect(inst).is_convergent(inst.op)
    }

    /// Whether an instruction is pure and has no undefined behaviour for any operands, so that it
    /// may run where it did not before.
    pub fn can_speculate(&self, inst: &Inst) -> bool {
        let is_constant = |id| self.constant_bits(id).is_some();
        let is_safe_divisor = |id| self.constant_u32(id).is_some_and(|n| (1..128).contains(&n));
        self.effect(inst) == Effect::Pure
            && match inst.op {
                Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod => {
                    inst.id(1).is_some_and(is_safe_divisor)
                }
                Op::AccessChain | Op::InBoundsAccessChain => inst.ids().skip(1).all(is_constant),
                Op::ConvertFToS | Op::ConvertFToU => false,
                Op::VectorExtractDynamic | Op::VectorInsertDynamic => false,
                Op::ExtInst => true,
                op => is_computation(op) && !self.promises_no_wrap(inst),
            }
    }

    fn promises_no_wrap(&self, inst: &Inst) -> bool {
        use spirv::Decoration::{NoSignedWrap, NoUnsignedWrap};
        let mut decorations = inst.result.into_iter().flat_map(|id| self.decorations(id));
        decorations.any(|(decoration, _)| matches!(decoration, NoSignedWrap | NoUnsignedWrap))
    }
}
