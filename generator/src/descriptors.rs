//! Arrays of descriptors: the index into one, and statements on an array of buffers.

use rand::RngExt;
use spirv::{Capability, Decoration, Op, StorageClass};
use spvfuzz_ir::{Id, Inst, Operand, Version};
use spvfuzz_job::{
    Binding, DataType, Descriptor, DescriptorKind, Element, Job, Pipeline, ScalarType,
};

use crate::domain::Domain;
use crate::images::END_OF_BINDINGS;
use crate::leaf::Want;
use crate::ty::U32;
use crate::weights;
use crate::writer::{Value, Writer};

/// The bytes of each element of a buffer in an array, which is a vector of four words.
const STRIDE: u32 = 16;

/// Each buffer holds one array with an element for each invocation.
#[derive(Clone, Copy)]
pub struct BufferArray {
    kind: DescriptorKind,
    count: u32,
    variable: Id,
    block: Id,
}

/// What an index needs if it is not a constant, and what more it needs if invocations differ in it.
fn indexing(kind: DescriptorKind) -> [Capability; 2] {
    use Capability::*;
    match kind {
        DescriptorKind::Uniform => {
            [UniformBufferArrayDynamicIndexing, UniformBufferArrayNonUniformIndexing]
        }
        DescriptorKind::Storage => {
            [StorageBufferArrayDynamicIndexing, StorageBufferArrayNonUniformIndexing]
        }
        DescriptorKind::StorageImage => {
            [StorageImageArrayDynamicIndexing, StorageImageArrayNonUniformIndexing]
        }
        DescriptorKind::UniformTexel => {
            [UniformTexelBufferArrayDynamicIndexing, UniformTexelBufferArrayNonUniformIndexing]
        }
        DescriptorKind::StorageTexel => {
            [StorageTexelBufferArrayDynamicIndexing, StorageTexelBufferArrayNonUniformIndexing]
        }
        _ => [SampledImageArrayDynamicIndexing, SampledImageArrayNonUniformIndexing],
    }
}

impl Writer<'_> {
    /// An index into `count` descriptors, and whether invocations may differ in it.
    pub fn descriptor_index(
        &mut self,
        kind: DescriptorKind,
        count: u32,
        may_vary: bool,
    ) -> (Id, bool) {
        let [uniform, varying] = indexing(kind);
        let needed = [uniform, varying, Capability::ShaderNonUniform];
        // Before this version, most of these capabilities need an extension.
        let is_core = self.rng.swarm.version >= Version(1, 5);
        let is_texel = matches!(kind, DescriptorKind::UniformTexel | DescriptorKind::StorageTexel);
        let has = |own: &Capability| self.rng.swarm.has(*own) && (is_core || !is_texel);
        let (can_vary, can_compute) = (is_core && needed.iter().all(has), has(&uniform));
        if may_vary && can_vary && self.rng.chance(weights::VARYING_DESCRIPTOR_INDEX) {
            needed.into_iter().for_each(|own| self.require(own));
            (self.index_below(count), true)
        } else if can_compute && self.rng.chance(weights::UNIFORM_DESCRIPTOR_INDEX) {
            self.require(uniform);
            (self.uniform_below(count), false)
        } else {
            let index = self.rng.below(count);
            (self.edit.u32(index), false)
        }
    }

    pub fn mark_non_uniform(&mut self, ids: &[Id], varies: bool) {
        for &id in ids.iter().filter(|_| varies) {
            self.edit.decorate(id, Decoration::NonUniform, &[]);
        }
    }

    /// Loads, stores or updates the invocation's own element of one of the buffers, or asks its length.
    pub fn buffer_array_statement(&mut self) {
        let array = self.buffer_array.unwrap_or_else(|| self.declare_buffer_array());
        let is_storage = array.kind == DescriptorKind::Storage;
        let (index, varies) = self.descriptor_index(array.kind, array.count, true);
        let class = if is_storage { StorageClass::StorageBuffer } else { StorageClass::Uniform };
        let may_write = is_storage && self.may_update();
        let choice = self.rng.below(6);
        if choice == 0 && is_storage {
            let ty = self.edit.pointer_type(class, array.block);
            let block = self.edit.value(self.here(), Op::AccessChain, ty, [array.variable, index]);
            self.mark_non_uniform(&[block], varies);
            let length = self.emit(Op::ArrayLength, U32, [block.into(), Operand::Literal(0)]);
            return self.keep(Value::exact(length, U32, Domain::Any));
        }
        let is_atomic = choice == 1 && may_write;
        let ty = if is_atomic || self.rng.flip() { U32 } else { U32.times(4) };
        let mut path = vec![index, self.edit.u32(0), self.scope.row];
        path.extend(ty.is_scalar().then(|| self.index_below(4)));
        let pointer = self.pointer(class, ty, array.variable, &path);
        self.mark_non_uniform(&[pointer], varies);
        if is_atomic {
            self.own_atomic(pointer, ty);
        } else if choice == 2 && may_write {
            let value = self.pattern(Want::usual(ty), 2).id;
            self.statement(Op::Store, [pointer, value]);
        } else {
            let loaded = self.emit(Op::Load, ty, [pointer]);
            self.keep(Value::exact(loaded, ty, Domain::Any));
        }
    }

    fn declare_buffer_array(&mut self) -> BufferArray {
        let (element, rows) = (self.type_id(U32.times(4)), self.edit.u32(self.invocations));
        // Every device can bind four storage buffers, and the inputs and outputs take two.
        let (kind, class, count, elements) = if self.rng.flip() {
            let elements = Inst::new(Op::TypeRuntimeArray, [element]);
            (DescriptorKind::Storage, StorageClass::StorageBuffer, 2, elements)
        } else {
            let elements = Inst::new(Op::TypeArray, [element, rows]);
            (DescriptorKind::Uniform, StorageClass::Uniform, 3, elements)
        };
        let elements = self.strided(elements, STRIDE);
        let (block, length) = (self.block_of(elements, 0), self.edit.u32(count));
        let ty = self.edit.add_global(Inst::new(Op::TypeArray, [block, length]));
        let variable = self.descriptor_variable(class, ty, END_OF_BINDINGS);
        *self.buffer_array.insert(BufferArray { kind, count, variable, block })
    }

    pub fn descriptor_variable(&mut self, class: StorageClass, ty: Id, number: u32) -> Id {
        let (variable, (set, binding)) =
            (self.edit.add_global_variable(class, ty, None), self.binding_of(number));
        self.edit.decorate(variable, Decoration::DescriptorSet, &[set]);
        self.edit.decorate(variable, Decoration::Binding, &[binding]);
        variable
    }

    /// Each buffer is one element longer than the one before, so that a wrong descriptor shows in its length.
    pub fn bind_buffer_array(&mut self, job: &mut Job, pipeline: &mut Pipeline) {
        let Some(BufferArray { kind, count, .. }) = self.buffer_array else { return };
        let descriptors = Vec::from_iter((0..count).map(|index| {
            let length = (self.invocations + index) * STRIDE;
            job.buffers.push(spvfuzz_job::Buffer {
                name: format!("element{index}"),
                element: Element::Data(DataType::scalar(ScalarType::Uint(32))),
                bytes: Vec::from_iter((0..length).map(|_| self.rng.source.random::<u8>())).into(),
                image: None,
            });
            Descriptor::of_buffer(job.buffers.len() - 1)
        }));
        pipeline.bindings.push(Binding { set: 0, binding: END_OF_BINDINGS, kind, descriptors });
    }
}
