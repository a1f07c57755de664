//! Statements on variables, arrays, atomics and workgroup memory.

use spirv::{Capability, MemorySemantics, Op, Scope, StorageClass};
use spvfuzz_ir::{Code, Id, Inst, Type};

use crate::domain::{Domain, RelatedConstants};
use crate::leaf::Want;
use crate::record::Buffer;
use crate::swarm::Policy;
use crate::ty::{F32, Kind, Ty, U32};
use crate::weights;
use crate::writer::{Source, Value, Writer};

/// The first nine give the same sum in any order. A compare-exchange has the most operands to
/// get wrong, so it is there three times.
const ATOMICS: [Op; 17] = [
    Op::AtomicIAdd,
    Op::AtomicISub,
    Op::AtomicSMin,
    Op::AtomicSMax,
    Op::AtomicUMin,
    Op::AtomicUMax,
    Op::AtomicAnd,
    Op::AtomicOr,
    Op::AtomicXor,
    Op::AtomicIIncrement,
    Op::AtomicIDecrement,
    Op::AtomicExchange,
    Op::AtomicCompareExchange,
    Op::AtomicCompareExchange,
    Op::AtomicCompareExchange,
    Op::AtomicLoad,
    Op::AtomicStore,
];

/// Doing one of these twice changes nothing more, so a fragment shader may have them.
const REPEATABLE_ATOMICS: [Op; 7] = [
    Op::AtomicSMin,
    Op::AtomicSMax,
    Op::AtomicUMin,
    Op::AtomicUMax,
    Op::AtomicAnd,
    Op::AtomicOr,
    Op::AtomicExchange,
];

const FLOAT_ATOMICS: [(Capability, Op); 3] = [
    (Capability::AtomicFloat32AddEXT, Op::AtomicFAddEXT),
    (Capability::AtomicFloat32MinMaxEXT, Op::AtomicFMinEXT),
    (Capability::AtomicFloat32MinMaxEXT, Op::AtomicFMaxEXT),
];

/// One level of a variable's type.
#[derive(Clone, Copy, Debug)]
enum Layer {
    Array(u32),
    /// A struct, whose second member holds the rest.
    Struct,
}

#[derive(Clone, Debug)]
pub struct Variable {
    class: StorageClass,
    /// From the outside in.
    layers: Vec<Layer>,
    /// The indices that lead to it, within a buffer.
    prefix: Vec<Id>,
    /// What each element is like, under the variable's id.
    pub content: Value,
}

impl Variable {
    pub fn is_private(&self) -> bool {
        self.class == StorageClass::Private
    }
}

impl Writer<'_> {
    pub fn index_below(&mut self, end: u32) -> Id {
        if self.rng.chance(weights::CONSTANT_INDEX) {
            let index = self.rng.below(end);
            return self.edit.u32(index);
        }
        let want = Want::new(U32, Domain::Ints(0, i128::from(end) - 1));
        self.pattern(Want { has_any_sign: true, ..want }, 1).id
    }

    /// An index that all invocations share. Any other input may be an element whose own index varies.
    pub fn uniform_below(&mut self, end: u32) -> Id {
        let range = Domain::Ints(0, i128::from(end) - 1);
        let member = self.add_member(Buffer::Uniforms, U32, None, range);
        let path = self.path_to(Buffer::Uniforms, self.scope.row, member);
        let uniforms = self.records[Buffer::Uniforms as usize].variable;
        let pointer = self.pointer(StorageClass::Uniform, U32, uniforms, &path);
        self.emit(Op::Load, U32, [pointer])
    }

    pub fn declare_variable(&mut self) {
        self.rng.change_theme();
        let ty = self.rng.plain_type();
        let most_layers = if self.rng.swarm.policy == Policy::Arrays {
            3
        } else {
            self.rng.chance(weights::AGGREGATE_VARIABLE).into()
        };
        let layer = |it: &mut Self| {
            if it.rng.chance(weights::STRUCT_LAYER) {
                Layer::Struct
            } else {
                Layer::Array(it.rng.within(1..=5))
            }
        };
        let mut layers = Vec::from_iter((0..self.rng.within(0..=most_layers)).map(|_| layer(self)));
        let domain = if ty.is_float() { Domain::around_zero(8.0) } else { Domain::Any };
        let fits_buffer = ty.is_int() && ty.width >= 32 && self.may_update();
        let (id, class, prefix) = if fits_buffer && self.rng.chance(weights::VARIABLE_IN_BUFFER) {
            let length = self.rng.within(1..=5);
            let member = self.add_member(Buffer::Outputs, ty, Some(length), domain);
            layers = vec![Layer::Array(length)];
            let prefix = self.path_to(Buffer::Outputs, self.scope.row, member);
            (self.records[Buffer::Outputs as usize].variable, StorageClass::StorageBuffer, prefix)
        } else {
            self.type_id(ty);
            let whole = layers.iter().rev().fold(Type::from(ty), |inner, layer| match layer {
                Layer::Array(length) => Type::Array(Box::new(inner), *length),
                Layer::Struct => Type::Struct(vec![ty.into(), inner]),
            });
            let whole = self.edit.type_id(&whole);
            let count = self.rng.one_of(&[0, 1, 7, 7]);
            let bits = Vec::from_iter(
                (0..count).map(|_| self.rng.number(ty, domain, &RelatedConstants::default())),
            );
            let first = Some(self.edit.constant_of(whole, &bits));
            match self.rng.chance(weights::PRIVATE_VARIABLE) {
                true => (
                    self.edit.add_global_variable(StorageClass::Private, whole, first),
                    StorageClass::Private,
                    Vec::new(),
                ),
                false => (
                    self.edit.add_local_variable(self.scope.function, whole, first),
                    StorageClass::Function,
                    Vec::new(),
                ),
            }
        };
        let content = Value { id, ty, domain, is_exact: !ty.is_float(), source: Source::Computed };
        self.scope.variables.push(Variable { class, layers, prefix, content });
    }

    fn path_into(&mut self, variable: &Variable, layers: usize) -> Vec<Id> {
        // An index that loads from a variable, whose index loads from another, has to end.
        let hidden = std::mem::take(&mut self.scope.variables);
        self.scope.variables.extend(hidden.iter().filter(|own| own.layers.is_empty()).cloned());
        let mut path = variable.prefix.clone();
        path.extend(variable.layers[..layers].iter().map(|layer| match *layer {
            Layer::Array(length) => self.index_below(length),
            Layer::Struct => self.edit.u32(1),
        }));
        self.scope.variables = hidden;
        path
    }

    pub fn load(&mut self, variable: &Variable) -> Value {
        let (Value { id, ty, .. }, path) =
            (variable.content, self.path_into(variable, variable.layers.len()));
        let pointer = self.pointer(variable.class, ty, id, &path);
        Value { id: self.emit(Op::Load, ty, [pointer]), ..variable.content }
    }

    /// Stores to a variable, often something that is made of what it held.
    pub fn assign(&mut self) {
        let Some(variable) = self.rng.any_of(self.scope.variables.iter().cloned()) else {
            return self.declare_variable();
        };
        if !variable.layers.is_empty()
            && variable.prefix.is_empty()
            && self.rng.chance(weights::COPY_WITHIN)
        {
            return self.copy_within(&variable);
        }
        let Value { id, mut ty, domain, is_exact, .. } = variable.content;
        let mut path = self.path_into(&variable, variable.layers.len());
        if ty.is_vector() && self.rng.chance(weights::STORE_TO_COMPONENT) {
            path.push(self.index_below(ty.lanes));
            ty = ty.scalar();
        }
        let pointer = self.pointer(variable.class, ty, id, &path);
        let mut value = self.pattern(Want { is_exact, ..Want::new(ty, domain) }, 2).id;
        if ty.is_int() && self.rng.chance(weights::UPDATE) {
            let (old, op) = (
                self.emit(Op::Load, ty, [pointer]),
                self.rng.one_of(&[Op::IAdd, Op::ISub, Op::BitwiseXor]),
            );
            value = self.emit(op, ty, [value, old]);
        }
        self.statement(Op::Store, [pointer, value]);
    }

    /// Copies a part of an array over another.
    fn copy_within(&mut self, variable: &Variable) {
        let (id, layers) =
            (variable.content.id, self.rng.within(1..=variable.layers.len() as u32) as usize);
        let whole = self.edit.pointee(id).map(|(_, ty)| ty);
        let part = (0..layers)
            .fold(whole, |ty, _| self.edit.part_type(ty?, 1))
            .expect("it has these layers");
        let pointer = self.edit.pointer_type(variable.class, part);
        let [to, from] = [(); 2].map(|()| {
            let path = self.path_into(variable, layers);
            self.edit.value(self.here(), Op::AccessChain, pointer, [id].into_iter().chain(path))
        });
        let loaded = self.edit.value(self.here(), Op::Load, part, [from]);
        self.statement(Op::Store, [to, loaded]);
    }

    /// Some atomics on an invocation's own member, or one on a member that several share.
    pub fn atomics(&mut self) {
        let (needed, op) = self.rng.one_of(&FLOAT_ATOMICS);
        let has_floats = self.rng.swarm.leans_on_features && self.rng.swarm.has(needed);
        if has_floats && self.may_update() && self.rng.flip() {
            self.require(needed);
            return self.float_atomic(op);
        }
        let mut ty = self.rng.int_type(1);
        if ty.width == 64 && self.rng.swarm.has(Capability::Int64Atomics) {
            self.require(Capability::Int64Atomics);
        } else {
            ty.width = 32;
        }
        let (member, is_shared) = (
            self.add_member(Buffer::Outputs, ty, None, Domain::Any),
            self.may_update() && self.rng.chance(weights::SHARED_ATOMIC),
        );
        let mask = self.rng.one_of(&[0, 1, 6]);
        let row = if is_shared {
            self.with_word(Op::BitwiseAnd, self.scope.row, mask)
        } else {
            self.scope.row
        };
        let path = self.path_to(Buffer::Outputs, row, member);
        let pointer = self.pointer(
            StorageClass::StorageBuffer,
            ty,
            self.records[Buffer::Outputs as usize].variable,
            &path,
        );
        if is_shared {
            self.atomic(pointer, ty, &ATOMICS[..9]);
        } else {
            let most = if self.may_update() { 3 } else { 1 };
            (0..self.rng.within(1..=most)).for_each(|_| self.own_atomic(pointer, ty));
        }
    }

    /// An atomic on an integer that no other invocation touches.
    pub fn own_atomic(&mut self, pointer: Id, ty: Ty) {
        if !self.may_update() {
            self.atomic(pointer, ty, &REPEATABLE_ATOMICS);
        } else if let Some(old) = self.atomic(pointer, ty, &ATOMICS) {
            self.output(Value::exact(old, ty, Domain::Any));
        }
    }

    /// Writes one of `ops`, and gives what it reads.
    fn atomic(&mut self, pointer: Id, ty: Ty, ops: &[Op]) -> Option<Id> {
        let [scope, relaxed] = [Scope::Device as u32, 0].map(|word| self.edit.u32(word));
        let op = self.rng.one_of(ops);
        let op = if self.rng.swarm.avoids(Code::Core(op)) { Op::AtomicIAdd } else { op };
        let mut operands = vec![pointer, scope, relaxed];
        match op {
            Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement => {}
            Op::AtomicCompareExchange => {
                let held = self.emit(Op::AtomicLoad, ty, operands.clone());
                let miss = self.pattern(Want::new(ty, Domain::Ints(0, 1)), 1).id;
                let (new, expected) =
                    (self.pattern(Want::usual(ty), 1).id, self.emit(Op::IAdd, ty, [held, miss]));
                operands.extend([relaxed, new, expected]);
            }
            _ => operands.push(self.pattern(Want::usual(ty), 1).id),
        }
        if op == Op::AtomicStore {
            self.edit.insert(self.here(), Inst::new(op, operands));
            return None;
        }
        Some(self.emit(op, ty, operands))
    }

    /// On a member that some invocations share, and that holds a float near 2^54 at first.
    fn float_atomic(&mut self, op: Op) {
        let (member, mask) = (
            self.add_member(Buffer::Outputs, F32, None, Domain::Any),
            self.rng.one_of(&[1, 6, u32::MAX]),
        );
        let row = self.with_word(Op::BitwiseAnd, self.scope.row, mask);
        let (path, outputs) = (
            self.path_to(Buffer::Outputs, row, member),
            self.records[Buffer::Outputs as usize].variable,
        );
        let pointer = self.pointer(StorageClass::StorageBuffer, F32, outputs, &path);
        let value = self.pattern(Want::new(F32, Domain::around_zero(8.0)), 1).id;
        let scale = self.splat(F32, 2f32.powi(53).to_bits().into());
        let scaled = self.emit(Op::FMul, F32, [value, scale]);
        let [scope, relaxed] = [Scope::Device as u32, 0].map(|word| self.edit.u32(word));
        self.emit(op, F32, [pointer, scope, relaxed, scaled]);
    }

    /// An array with an element for each invocation, and the indices that lead to it.
    fn workgroup_array(&mut self, ty: Ty) -> (Id, Vec<Id>) {
        if !self.rng.swarm.has_workgroup_blocks() {
            let array = self.edit.type_id(&Type::Array(Box::new(ty.into()), self.invocations));
            return (
                self.edit.add_global_variable(StorageClass::Workgroup, array, None),
                Vec::new(),
            );
        }
        self.require(Capability::WorkgroupMemoryExplicitLayoutKHR);
        let (element, length) = (self.type_id(ty), self.edit.u32(self.invocations));
        let stride = ty.width / 8 * ty.lanes.next_power_of_two();
        let array = self.strided(Inst::new(Op::TypeArray, [element, length]), stride);
        let offset = self.workgroup_bytes.next_multiple_of(stride);
        self.workgroup_bytes = offset + stride * self.invocations;
        let block = self.block_of(array, offset);
        let variable = self.edit.add_global_variable(StorageClass::Workgroup, block, None);
        self.edit.decorate(variable, spirv::Decoration::Aliased, &[]);
        (variable, vec![self.edit.u32(0)])
    }

    /// Passes a value to another invocation through workgroup memory. All have to be here.
    pub fn exchange(&mut self) {
        let ty = self.rng.plain_type();
        let is_narrow = self.rng.swarm.has_workgroup_blocks() && (ty.width < 32 || ty.is_matrix());
        let ty = if ty.kind == Kind::Bool || is_narrow { U32 } else { ty };
        let value = self.pattern(Want::usual(ty), 2);
        let (shared, prefix) = self.workgroup_array(ty);
        let path = |index| [&prefix[..], &[index]].concat();
        let own = self.pointer(StorageClass::Workgroup, ty, shared, &path(self.scope.row));
        self.statement(Op::Store, [own, value.id]);
        let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let operands = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()]
            .map(|word| self.edit.u32(word));
        self.statement(Op::ControlBarrier, operands);
        let index = self.index_below(self.invocations);
        let other = self.pointer(StorageClass::Workgroup, ty, shared, &path(index));
        let id = self.emit(Op::Load, ty, [other]);
        self.keep(Value { id, source: Source::Computed, ..value });
    }
}
