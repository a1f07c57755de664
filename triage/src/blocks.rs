//! The blocks that a shader reads and writes, and where their parts lie in the job's buffers.

use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::spirv::{Decoration, StorageClass};
use spvfuzz_ir::{Id, Module, Op, Section, TypeKind};

/// A uniform, storage or push constant block that is bound to one buffer.
pub struct Block {
    pub variable: Id,
    pub buffer: usize,
    pub whole: Part,
}

/// The blocks of the open shader, as the last pipeline that uses it binds them.
pub fn blocks(EditableCase { job, module, shader, .. }: &EditableCase) -> Vec<Block> {
    let pipelines = job.commands.iter().rev().filter_map(|command| command.compiles());
    let mut pipelines = pipelines.map(|index| &job.pipelines[index]);
    let pipeline = pipelines.find(|own| own.stages.iter().any(|stage| stage.shader == *shader));
    let block = |variable: Id| {
        let (class, ty) = module.pointee(variable)?;
        let (buffer, offset) = match class {
            _ if module.is_descriptor_array(variable) => return None,
            StorageClass::PushConstant => (pipeline?.push_constants?, 0),
            StorageClass::Uniform | StorageClass::StorageBuffer => {
                let place = [Decoration::DescriptorSet, Decoration::Binding]
                    .map(|decoration| module.decoration_value(variable, decoration));
                let mut bindings = pipeline?.bindings.iter();
                let bound = bindings.find(|own| [own.set, own.binding].map(Some) == place)?;
                let descriptor = bound.descriptors.first()?;
                let start = descriptor.range.offset + u64::from(descriptor.range.dynamic_offset);
                (descriptor.buffer?, start as usize)
            }
            _ => return None,
        };
        Some(Block { variable, buffer, whole: Part { ty, offset, matrix: None } })
    };
    let variables = module.section_insts(Section::Globals).filter(|inst| inst.op == Op::Variable);
    variables.filter_map(|inst| block(inst.result?)).collect()
}

/// A part of a block.
#[derive(Clone, Copy)]
pub struct Part {
    pub ty: Id,
    /// In the buffer.
    pub offset: usize,
    /// The matrix stride of the member that it is in, and whether that is row-major.
    matrix: Option<(usize, bool)>,
}

impl Part {
    pub fn whole(ty: Id) -> Self {
        Self { ty, offset: 0, matrix: None }
    }

    /// The distance between its elements, columns or components. `None` for any other type.
    pub fn stride(self, module: &Module) -> Option<usize> {
        match (module.type_kind(self.ty), self.matrix) {
            (TypeKind::Matrix { .. }, Some((stride, false)))
            | (TypeKind::Vector { .. }, Some((stride, true))) => Some(stride),
            (TypeKind::Matrix { column: ty, .. } | TypeKind::Vector { component: ty, .. }, _) => {
                scalar_bytes(module, ty)
            }
            _ => Some(module.decoration_value(self.ty, Decoration::ArrayStride)? as usize),
        }
    }

    pub fn part(self, module: &Module, index: u32) -> Option<Self> {
        let ty = module.part_type(self.ty, index)?;
        if module.type_kind(self.ty) != TypeKind::Struct {
            let distance = self.stride(module)?.checked_mul(index as usize)?;
            return Some(Self { ty, offset: self.offset.checked_add(distance)?, ..self });
        }
        let value = |name| Some(module.member_decoration_value(self.ty, index, name)? as usize);
        let is_row_major = module.member_has_decoration(self.ty, index, Decoration::RowMajor);
        let matrix = value(Decoration::MatrixStride).map(|stride| (stride, is_row_major));
        Some(Self { ty, offset: self.offset.checked_add(value(Decoration::Offset)?)?, matrix })
    }

    /// The bytes of each component of a scalar or vector, if all are in `buffer`.
    pub fn components<'a>(self, module: &Module, buffer: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        let (length, count) = (scalar_bytes(module, self.ty)?, module.lanes(self.ty).1);
        let component = |index| {
            let own = if count == 1 { self } else { self.part(module, index)? };
            buffer.get(own.offset..)?.get(..length)
        };
        (0..count).map(component).collect()
    }
}

/// The size of a number, or of a vector's component.
pub fn scalar_bytes(module: &Module, ty: Id) -> Option<usize> {
    match module.lane_kind(ty) {
        TypeKind::Int { width, .. } | TypeKind::Float { width } => Some(width as usize / 8),
        _ => None,
    }
}

pub fn member_name(module: &Module, ty: Id, member: u32) -> Option<String> {
    let mut users = module.uses(ty).iter().map(|&user| &module[user]);
    let naming = users.find(|it| it.op == Op::MemberName && it.literal(1) == Some(member))?;
    Some(naming.string(2)).filter(|name| !name.is_empty())
}
