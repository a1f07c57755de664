//! The buffers: their layout, access to their members, and the numbers in them.

use spirv::{AddressingModel, Capability, Decoration, MemoryAccess, Op, StorageClass};
use spvfuzz_ir::{Editor, Id, Inst, Operand, Section};

use crate::domain::{Domain, RelatedConstants};
use crate::matrices;
use crate::rng::Rng;
use crate::swarm::Policy;
use crate::ty::{Ty, U32};
use crate::weights;
use crate::writer::{Source, Value, Writer};

/// What outputs hold before they are written. Few results are this by chance.
const UNWRITTEN: u8 = 0x5a;

/// Each is bound at its number. All but `Uniforms` have a row for each invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    Outputs,
    Inputs,
    Uniforms,
    /// More outputs, which are only reached through their address.
    Addressed,
}

impl Buffer {
    pub const ALL: [Self; 4] = [Self::Outputs, Self::Inputs, Self::Uniforms, Self::Addressed];

    pub fn class(self) -> StorageClass {
        if self == Self::Uniforms { StorageClass::Uniform } else { StorageClass::StorageBuffer }
    }
}

struct Member {
    /// As it is computed with, and as it is stored.
    ty: Ty,
    stored: Ty,
    offset: u32,
    /// The length and the stride, of an array.
    array: Option<(u32, u32)>,
    matrix_stride: u32,
    is_row_major: bool,
    domain: Domain,
    related: RelatedConstants,
}

pub struct Record {
    /// Declared last, when the members are known.
    pub variable: Id,
    /// The type of its address.
    pointer: Id,
    members: Vec<Member>,
    size: u32,
    alignment: u32,
}

impl Record {
    pub fn new(edit: &mut Editor<'_>) -> Self {
        let [variable, pointer] = [(); 2].map(|()| edit.fresh_id());
        Self { variable, pointer, members: Vec::new(), size: 0, alignment: 4 }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Lets the member's numbers sit on the edges that these constants make.
    pub fn relate(&mut self, member: usize, related: &RelatedConstants) {
        self.members[member].related.ints.extend(&related.ints);
        self.members[member].related.reals.extend(&related.reals);
    }

    fn stride(&self) -> u32 {
        self.size.next_multiple_of(self.alignment)
    }

    pub fn blank(&self, rows: u32) -> Vec<u8> {
        vec![UNWRITTEN; (self.stride() * rows) as usize]
    }

    pub fn fill(&self, rows: u32, rng: &mut Rng) -> Vec<u8> {
        let mut bytes = vec![0; (self.stride().next_multiple_of(16) * rows) as usize];
        for (row, member) in (0..rows).flat_map(|row| self.members.iter().map(move |it| (row, it)))
        {
            let ((length, stride), size) =
                (member.array.unwrap_or((1, 0)), member.stored.width / 8);
            let Ty { lanes, columns, .. } = member.ty;
            for index in 0..length * lanes * columns {
                let (lane, column, element) =
                    (index % lanes, index / lanes % columns, index / lanes / columns);
                let (major, minor) =
                    if member.is_row_major { (lane, column) } else { (column, lane) };
                let at = row * self.stride()
                    + member.offset
                    + element * stride
                    + major * member.matrix_stride
                    + minor * size;
                let mut bits = rng.input(member.ty, member.domain, &member.related);
                if member.ty.is_float() || member.ty.is_matrix() {
                    bits = crate::domain::encode(
                        crate::domain::decode(bits, member.ty.width),
                        member.stored.width,
                    );
                }
                bytes[at as usize..][..size as usize]
                    .copy_from_slice(&bits.to_le_bytes()[..size as usize]);
            }
        }
        bytes
    }
}

impl Writer<'_> {
    /// A type of 32 bits stands in for one that the buffer cannot hold.
    pub fn stored_type(&mut self, buffer: Buffer, ty: Ty) -> Ty {
        let needed = match (ty.width, buffer == Buffer::Uniforms) {
            (1, _) => return U32.times(ty.lanes),
            (8, false) => Capability::StorageBuffer8BitAccess,
            (8, true) => Capability::UniformAndStorageBuffer8BitAccess,
            (16, false) => Capability::StorageBuffer16BitAccess,
            (16, true) => Capability::UniformAndStorageBuffer16BitAccess,
            _ => return ty,
        };
        if !self.rng.swarm.has(needed) {
            return Ty { width: 32, ..ty };
        }
        self.require(needed);
        ty
    }

    pub fn add_member(
        &mut self,
        buffer: Buffer,
        ty: Ty,
        length: Option<u32>,
        domain: Domain,
    ) -> usize {
        let stored = self.stored_type(buffer, ty);
        let (rng, record) = (&mut self.rng, &mut self.records[buffer as usize]);
        let policy = rng.swarm.policy;
        let is_odd = policy == Policy::Layouts;
        let mut gap = |unit: u32| {
            if is_odd && rng.chance(weights::GAP) { unit * rng.within(1..=3) } else { 0 }
        };
        let is_row_major = ty.is_matrix() && gap(1) + gap(1) > 0;
        let (major, minor) =
            if is_row_major { (ty.lanes, ty.columns) } else { (ty.columns, ty.lanes) };
        let scalar = stored.width / 8;
        let (mut size, mut alignment) = (scalar * minor, scalar * minor.next_power_of_two());
        let is_aggregate = ty.is_matrix() || length.is_some();
        if is_aggregate && buffer == Buffer::Uniforms {
            alignment = alignment.max(16);
        }
        let matrix_stride = alignment + gap(alignment);
        if ty.is_matrix() {
            size = matrix_stride * major;
        }
        let array =
            length.map(|length| (length, size.next_multiple_of(alignment) + gap(alignment)));
        size = array.map_or(size, |(length, stride)| length * stride);
        if policy == Policy::Matrices {
            alignment = alignment.max(matrices::ALIGNMENT);
        }
        // Since Vulkan 1.1 a vector may start at any scalar, if it crosses no multiple of 16.
        let relaxed = (record.size + gap(scalar)).next_multiple_of(scalar);
        let is_relaxed = is_odd && !is_aggregate && relaxed % 16 + size <= 16;
        let offset = if is_relaxed { relaxed } else { relaxed.next_multiple_of(alignment) };
        record.alignment =
            record.alignment.max(if is_relaxed { alignment.max(16) } else { alignment });
        record.size = offset + size;
        let related = RelatedConstants::default();
        record.members.push(Member {
            ty,
            stored,
            offset,
            array,
            matrix_stride,
            is_row_major,
            domain,
            related,
        });
        record.members.len() - 1
    }

    /// The indices that lead to a member.
    pub fn path_to(&mut self, buffer: Buffer, row: Id, member: usize) -> Vec<Id> {
        let member = self.edit.u32(member as u32);
        if buffer == Buffer::Uniforms { vec![member] } else { vec![self.edit.u32(0), row, member] }
    }

    /// A pointer to a new member for `ty`, which may be in a vector or an array, and the type there.
    fn new_place(&mut self, buffer: Buffer, ty: Ty, domain: Domain) -> (usize, Id, Ty) {
        let nesting = match self.rng.swarm.policy {
            Policy::Layouts => 25,
            Policy::Divergence | Policy::Arrays if buffer == Buffer::Uniforms => 35,
            _ => 0,
        };
        let length = self.rng.chance(nesting).then(|| self.rng.within(1..=5));
        let mut whole = ty;
        if !ty.is_matrix() && self.rng.chance(nesting) {
            let count = self.rng.vector_size();
            whole = if ty.is_scalar() {
                ty.times(count)
            } else if ty.is_float() {
                ty.matrix(count, ty.lanes)
            } else {
                ty
            };
        }
        let member = self.add_member(buffer, whole, length, domain);
        let mut path = self.path_to(buffer, self.scope.row, member);
        let counts = length.into_iter().chain((whole != ty).then(|| whole.parts().1));
        path.extend(counts.map(|count| self.index_below(count)));
        let (stored, variable) =
            (self.stored_type(buffer, ty), self.records[buffer as usize].variable);
        if !self.is_addressed(buffer) {
            return (member, self.pointer(buffer.class(), stored, variable, &path), stored);
        }
        let words = self.edit.u32(0);
        let held = self.pointer(StorageClass::PushConstant, U32.times(2), variable, &[words]);
        let address = self.emit(Op::Load, U32.times(2), [held]);
        let base = self.edit.value(
            self.here(),
            Op::Bitcast,
            self.records[buffer as usize].pointer,
            [address],
        );
        (member, self.pointer(StorageClass::PhysicalStorageBuffer, stored, base, &path), stored)
    }

    /// Its variable is then a push constant with its address.
    pub fn is_addressed(&self, buffer: Buffer) -> bool {
        buffer == Buffer::Addressed
            || (buffer == Buffer::Inputs && self.rng.swarm.reads_by_address())
    }

    pub fn input(&mut self, buffer: Buffer, ty: Ty, domain: Domain) -> Value {
        let (member, pointer, stored) = self.new_place(buffer, ty, domain);
        let mut load = Inst::typed(Op::Load, self.type_id(stored), [pointer]);
        if self.is_addressed(buffer) {
            load = load.with_literals([MemoryAccess::ALIGNED.bits(), stored.width / 8]);
        }
        let loaded = self.edit.insert_value(self.here(), load);
        let is_exact = domain != Domain::Any || ty.is_int() || ty.is_bool();
        Value {
            id: self.convert(loaded, stored, ty),
            ty,
            domain,
            is_exact,
            source: Source::Input(buffer, member),
        }
    }

    pub fn output(&mut self, value: Value) {
        // There a whole subgroup shares one row, so its invocations would race.
        if self.rng.swarm.policy == Policy::Matrices {
            return;
        } else if self.is_in_front() {
            return self.keep_for_varying(value);
        }
        let is_addressed = self.rng.swarm.writes_by_address();
        let buffer = if is_addressed { Buffer::Addressed } else { Buffer::Outputs };
        let (_, pointer, stored) = self.new_place(buffer, value.ty, value.domain);
        let mut store = Inst::new(Op::Store, [pointer, self.convert(value.id, value.ty, stored)]);
        if is_addressed {
            store = store.with_literals([MemoryAccess::ALIGNED.bits(), stored.width / 8]);
        }
        self.edit.insert(self.here(), store);
    }

    pub fn convert(&mut self, id: Id, from: Ty, to: Ty) -> Id {
        if from == to {
            id
        } else if from.is_matrix() {
            let columns = Vec::from_iter((0..from.columns).map(|index| {
                let column = self.extract(from.parts().0, id, index);
                self.convert(column, from.parts().0, to.parts().0)
            }));
            self.emit(Op::CompositeConstruct, to, columns)
        } else if from.is_bool() {
            let [one, zero] = [1, 0].map(|bits| self.splat(to, bits));
            self.emit(Op::Select, to, [id, one, zero])
        } else if to.is_bool() {
            let zero = self.splat(from, 0);
            self.emit(Op::INotEqual, to, [id, zero])
        } else {
            let op = if to.is_float() {
                Op::FConvert
            } else if to.is_unsigned() {
                Op::UConvert
            } else {
                Op::SConvert
            };
            self.emit(op, to, [id])
        }
    }

    pub fn declare_buffer(&mut self, buffer: Buffer) {
        let members = std::mem::take(&mut self.records[buffer as usize].members);
        let types = Vec::from_iter(members.iter().map(|member| {
            let element = self.type_id(member.stored);
            let Some((length, stride)) = member.array else { return element };
            let length = self.edit.u32(length);
            self.strided(Inst::new(Op::TypeArray, [element, length]), stride)
        }));
        let mut block = self.edit.add_global(Inst::new(Op::TypeStruct, types));
        for (index, member) in (0..).zip(&members) {
            self.edit.decorate_member(block, index, Decoration::Offset, &[member.offset]);
            if member.ty.is_matrix() {
                let order =
                    if member.is_row_major { Decoration::RowMajor } else { Decoration::ColMajor };
                self.edit.decorate_member(block, index, order, &[]);
                self.edit.decorate_member(
                    block,
                    index,
                    Decoration::MatrixStride,
                    &[member.matrix_stride],
                );
            }
        }
        let record = &mut self.records[buffer as usize];
        record.members = members;
        let (variable, stride) = (record.variable, record.stride());
        if buffer != Buffer::Uniforms {
            let rows = self.strided(Inst::new(Op::TypeRuntimeArray, [block]), stride);
            block = self.edit.add_global(Inst::new(Op::TypeStruct, [rows]));
            self.edit.decorate_member(block, 0, Decoration::Offset, &[0]);
        }
        // The stages before the rasterizer need a feature for any buffer that they could write.
        if buffer == Buffer::Inputs
            && (self.is_in_front() || self.rng.chance(weights::NON_WRITABLE))
        {
            self.edit.decorate_member(block, 0, Decoration::NonWritable, &[]);
        }
        self.edit.decorate(block, Decoration::Block, &[]);
        let mut class = buffer.class();
        if self.is_addressed(buffer) {
            self.require(Capability::PhysicalStorageBufferAddresses);
            let physical = [StorageClass::PhysicalStorageBuffer as u32];
            let mut pointer = Inst::bare(Op::TypePointer).with_literals(physical).with_ids([block]);
            pointer.result = Some(self.records[buffer as usize].pointer);
            self.edit.add_global(pointer);
            let words = self.type_id(U32.times(2));
            (class, block) = (StorageClass::PushConstant, self.block_of(words, 0));
            let model = self.edit.section(Section::MemoryModel)[0];
            let addressing = Operand::Literal(AddressingModel::PhysicalStorageBuffer64 as u32);
            self.edit.modify(model, |inst| inst.operands[0] = addressing);
        }
        let pointer = self.edit.pointer_type(class, block);
        let mut inst = Inst::typed::<Id>(Op::Variable, pointer, []).with_literals([class as u32]);
        inst.result = Some(variable);
        self.edit.add_global(inst);
        if class != StorageClass::PushConstant {
            let (set, binding) = self.binding_of(buffer as u32);
            self.edit.decorate(variable, Decoration::DescriptorSet, &[set]);
            self.edit.decorate(variable, Decoration::Binding, &[binding]);
        }
    }

    pub fn block_of(&mut self, member: Id, offset: u32) -> Id {
        let block = self.edit.add_global(Inst::new(Op::TypeStruct, [member]));
        self.edit.decorate_member(block, 0, Decoration::Offset, &[offset]);
        self.edit.decorate(block, Decoration::Block, &[]);
        block
    }

    pub fn strided(&mut self, array: Inst, stride: u32) -> Id {
        let id = self.edit.add_global(array);
        self.edit.decorate(id, Decoration::ArrayStride, &[stride]);
        id
    }
}
