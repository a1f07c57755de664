//! A storage buffer from which a made-up stage takes its outputs, or in which it records its inputs.

use spirv::{Decoration, Op};
use spvfuzz_ir::{Id, Inst};

use super::neighbour::{Neighbour, Part, widened};
use crate::declare::{buffer_variable, laid_out_struct};
use crate::stages::{StageBuilder, UINT};
use crate::{Binding, Buffer, DataType, Descriptor, DescriptorKind, Element, Job, ScalarType};

/// Each member of a record has room for four lanes.
const MEMBER_BYTES: u32 = 16;

/// An array of records, with a member for each of some scalars and vectors.
pub struct Records {
    variable: Id,
    members: Vec<Id>,
    binding: u32,
    pub bytes: u64,
}

impl Records {
    pub fn new(
        own: &mut StageBuilder,
        name: &str,
        binding: u32,
        members: impl IntoIterator<Item = (ScalarType, u32)>,
        count: u32,
    ) -> Self {
        let members =
            members.into_iter().map(|(scalar, lanes)| own.lanes_type(widened(scalar), lanes));
        let members = Vec::from_iter(members);
        let (mut edit, stride) = (own.edit(), MEMBER_BYTES * members.len() as u32);
        let offsets = members.iter().copied().zip((0..).step_by(MEMBER_BYTES as usize));
        let (record, length) =
            (laid_out_struct(&mut edit, &Vec::from_iter(offsets)), edit.u32(count));
        let array = edit.add_global(Inst::new(Op::TypeArray, [record, length]));
        edit.decorate(array, Decoration::ArrayStride, &[stride]);
        let variable =
            buffer_variable(&mut edit, name, (DescriptorKind::Storage, binding), &[(array, 0)]);
        Self { variable, members, binding, bytes: u64::from(stride) * u64::from(count) }
    }

    /// Adds a buffer of zeros to a job, and gives its binding.
    pub fn bind(&self, name: &str, job: &mut Job) -> Binding {
        let (name, element) = (name.to_owned(), Element::Data(DataType::scalar(UINT)));
        let descriptors = vec![Descriptor::of_buffer(job.buffers.len())];
        job.buffers.push(Buffer {
            name,
            element,
            bytes: vec![0; self.bytes as usize].into(),
            image: None,
        });
        Binding { set: 0, binding: self.binding, kind: DescriptorKind::Storage, descriptors }
    }

    /// Without this, the stages before the rasterizer would need a feature to have the buffer.
    pub fn mark_read_only(&self, own: &mut StageBuilder) {
        let mut edit = own.edit();
        let (_, block) = edit.pointee(self.variable).expect("it is a variable");
        edit.decorate_member(block, 0, Decoration::NonWritable, &[]);
    }

    fn pointer(&self, own: &mut StageBuilder, record: Id, member: usize) -> Id {
        let mut edit = own.edit();
        let (class, _) = edit.pointee(self.variable).expect("it is a variable");
        let ty = edit.pointer_type(class, self.members[member]);
        let path = [self.variable, edit.u32(0), record, edit.u32(member as u32)];
        own.value(Op::AccessChain, ty, path)
    }

    pub fn store(&self, own: &mut StageBuilder, record: Id, member: usize, value: Id) {
        let pointer = self.pointer(own, record, member);
        own.statement(Op::Store, [pointer, value]);
    }

    /// Sets a part from a member.
    pub fn load_into(&self, it: &mut Neighbour<'_>, record: Id, member: usize, part: Part) {
        let pointer = self.pointer(&mut it.own, record, member);
        let value = it.own.value(Op::Load, self.members[member], [pointer]);
        it.store(part, value);
    }
}
