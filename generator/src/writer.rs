//! A module that is being written, and the place in it.

use spirv::{BuiltIn, Capability, Decoration, GlslStd450Op, Op, StorageClass};
use spvfuzz_ir::{At, Editor, Id, Inst, Operand, Type, Version};
use spvfuzz_job::{Format, Stage};

use crate::descriptors::BufferArray;
use crate::domain::Domain;
use crate::flow::{Helper, Nest};
use crate::images::Image;
use crate::matrices::Matrix;
use crate::memory::Variable;
use crate::pattern::{Pattern, Weights};
use crate::ranges::Bounded;
use crate::record::{Buffer, Record};
use crate::rng::{Rng, capability_of};
use crate::ty::{Ty, U32};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Constant,
    SpecConstant,
    /// A member of a buffer.
    Input(Buffer, usize),
    Computed,
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub id: Id,
    pub ty: Ty,
    pub domain: Domain,
    /// Whether it is never poison, and as a rule known to the bit.
    pub is_exact: bool,
    pub source: Source,
}

impl Value {
    pub fn exact(id: Id, ty: Ty, domain: Domain) -> Self {
        Self { id, ty, domain, is_exact: true, source: Source::Computed }
    }
}

/// What belongs to one function.
#[derive(Clone)]
pub struct Scope {
    pub function: Id,
    pub block: Id,
    pub returns: Option<Ty>,
    /// The invocation's number, which is its row in the buffers.
    pub row: Id,
    /// Those that dominate `block`.
    pub values: Vec<Value>,
    /// Those of them that came from an earlier stage or went to a varying.
    pub received: Vec<Value>,
    pub variables: Vec<Variable>,
    pub nest: Nest,
    /// Whether some invocations may have left, or be apart for good.
    pub has_diverged: bool,
}

pub struct Writer<'a> {
    pub edit: Editor<'a>,
    pub rng: Rng,
    pub stage: Stage,
    pub weights: Weights,
    pub scope: Scope,
    pub pattern: Pattern,
    /// By [`Buffer`].
    pub records: [Record; 4],
    pub helpers: Vec<Helper>,
    pub images: Vec<Image>,
    pub buffer_array: Option<BufferArray>,
    pub matrix_variables: Vec<(Matrix, Id)>,
    pub invocations: u32,
    /// The invocation's id in its workgroup, in `main`, unless all values have to be uniform.
    pub local_id: Option<Bounded>,
    pub varying: Option<Id>,
    pub frag_coord: Option<Id>,
    /// The formats of the vertex attributes, by location.
    pub attributes: Vec<Format>,
    /// Values that each get a varying of their own.
    pub forwarded: Vec<Value>,
    /// The variables that hold the results of statements before the rasterizer.
    pub kept: Vec<Value>,
    /// Taken by the blocks of workgroup memory, which all overlap, or else by its large arrays.
    pub workgroup_bytes: u32,
    /// (`SpecId`, bits) for the pipeline.
    pub specialization: Vec<(u32, u32)>,
    pub spec_ids: u32,
    pub statements_left: u32,
}

impl Writer<'_> {
    pub fn require(&mut self, capability: Capability) {
        use Capability::*;
        self.edit.require_capability(capability);
        let (core_since, extension) = match capability {
            SignedZeroInfNanPreserve | DenormPreserve | RoundingModeRTE | RoundingModeRTZ => {
                (4, "SPV_KHR_float_controls")
            }
            StorageBuffer8BitAccess | UniformAndStorageBuffer8BitAccess => {
                (5, "SPV_KHR_8bit_storage")
            }
            AtomicFloat32AddEXT => (u8::MAX, "SPV_EXT_shader_atomic_float_add"),
            AtomicFloat32MinMaxEXT => (u8::MAX, "SPV_EXT_shader_atomic_float_min_max"),
            PhysicalStorageBufferAddresses => (5, "SPV_KHR_physical_storage_buffer"),
            WorkgroupMemoryExplicitLayoutKHR => {
                (u8::MAX, "SPV_KHR_workgroup_memory_explicit_layout")
            }
            DotProduct => (6, "SPV_KHR_integer_dot_product"),
            GroupNonUniformRotateKHR => (u8::MAX, "SPV_KHR_subgroup_rotate"),
            CooperativeMatrixKHR => (u8::MAX, "SPV_KHR_cooperative_matrix"),
            MeshShadingEXT => (u8::MAX, "SPV_EXT_mesh_shader"),
            StencilExportEXT => (u8::MAX, "SPV_EXT_shader_stencil_export"),
            DemoteToHelperInvocation => (6, "SPV_EXT_demote_to_helper_invocation"),
            _ => return,
        };
        if self.rng.swarm.version < Version(1, core_since) {
            self.edit.require_extension(extension);
        }
    }

    pub fn type_id(&mut self, ty: Ty) -> Id {
        capability_of(ty).into_iter().for_each(|needed| self.require(needed));
        self.edit.type_id(&ty.into())
    }

    pub fn here(&self) -> At {
        At::EndOf(self.scope.block)
    }

    pub fn new_block(&mut self) -> Id {
        self.edit.add_block_after(self.scope.block)
    }

    pub fn emit<T: Into<Operand>>(
        &mut self,
        op: Op,
        ty: Ty,
        operands: impl IntoIterator<Item = T>,
    ) -> Id {
        let inst = Inst::typed(op, self.type_id(ty), operands);
        self.edit.insert_value(self.here(), inst)
    }

    /// Gives an instruction to an id that a phi already uses.
    pub fn define(&mut self, id: Id, op: Op, ty: Ty, operands: &[Id]) {
        let mut inst = Inst::typed(op, self.type_id(ty), operands.iter().copied());
        inst.result = Some(id);
        self.edit.insert(self.here(), inst);
    }

    pub fn emit_glsl(&mut self, op: GlslStd450Op, ty: Ty, operands: &[Id]) -> Id {
        let ty = self.type_id(ty);
        let inst = self.edit.glsl(op, ty, operands.iter().copied());
        self.edit.insert_value(self.here(), inst)
    }

    pub fn statement<const N: usize>(&mut self, op: Op, ids: [Id; N]) {
        self.edit.statement(self.here(), op, ids);
    }

    pub fn splat(&mut self, ty: Ty, bits: u64) -> Id {
        let ty = self.type_id(ty);
        self.edit.constant_of(ty, &[bits])
    }

    /// An operation on a word and a constant.
    pub fn with_word(&mut self, op: Op, left: Id, right: u32) -> Id {
        let right = self.edit.u32(right);
        self.emit(op, U32, [left, right])
    }

    pub fn pointer(&mut self, class: StorageClass, ty: Ty, base: Id, path: &[Id]) -> Id {
        if path.is_empty() {
            return base;
        }
        let pointee = self.type_id(ty);
        let pointer = self.edit.pointer_type(class, pointee);
        self.edit.value(self.here(), Op::AccessChain, pointer, [base].iter().chain(path).copied())
    }

    pub fn built_in(&mut self, class: StorageClass, ty: &Type, built_in: BuiltIn) -> Id {
        let ty = self.edit.type_id(ty);
        let variable = self.edit.add_global_variable(class, ty, None);
        self.edit.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        variable
    }

    pub fn read_built_in(&mut self, built_in: BuiltIn, ty: Ty) -> Id {
        let variable = self.built_in(StorageClass::Input, &ty.into(), built_in);
        if self.stage == Stage::Fragment && ty.is_int() {
            self.edit.decorate(variable, Decoration::Flat, &[]);
        }
        self.emit(Op::Load, ty, [variable])
    }

    pub fn extract(&mut self, ty: Ty, whole: Id, index: u32) -> Id {
        self.emit(Op::CompositeExtract, ty, [Operand::Id(whole), Operand::Literal(index)])
    }
}
