//! Types, flattened to scalars and laid out in memory.

use std::rc::Rc;

use spirv::{Decoration, StorageClass};
use spvfuzz_ir::{Id, Op, TypeKind};

use super::{MAX_DEPTH, MAX_SCALARS, Program, invalid, unsupported};
use crate::Refusal;
use crate::value::Number;

pub struct Type {
    /// How many registers a value fills.
    pub len: usize,
    pub form: Form,
    /// Whether some struct member within is `RelaxedPrecision`.
    pub has_relaxed: bool,
    depth: usize,
}

pub enum Form {
    Void,
    Number(Number),
    /// An image, a sampler or both.
    Handle,
    /// Not one by address, which is a number.
    Pointer,
    /// `count` is `None` for a runtime array.
    Sequence {
        element: Rc<Type>,
        count: Option<u32>,
        spacing: Spacing,
    },
    Struct {
        members: Vec<Member>,
        is_block: bool,
    },
}

#[derive(Clone, Copy)]
pub enum Spacing {
    Vector,
    Matrix,
    Array(Option<u32>),
    Cooperative,
}

pub struct Member {
    pub ty: Rc<Type>,
    /// Its first scalar among those of the struct.
    pub start: usize,
    pub offset: Option<u32>,
    pub matrix: Option<MatrixLayout>,
    pub relaxed: bool,
    pub coherent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MatrixLayout {
    stride: u32,
    row_major: bool,
}

/// How the parts of a value are spread over memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Scalar after scalar.
    Packed,
    /// In bytes, as decorated. Matrices take their layout from the struct member around them.
    Explicit(Option<MatrixLayout>),
}

/// One scalar of a value.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub offset: u32,
    /// `None` for part of a pointer or a handle.
    pub ty: Option<Number>,
    pub relaxed: bool,
}

fn no_layout() -> Refusal {
    invalid("a buffer's type has no explicit layout")
}

impl Member {
    /// Its offset in the struct, and the layout within it.
    pub fn place(&self, layout: Layout) -> Result<(u32, Layout), Refusal> {
        Ok(match layout {
            Layout::Packed => (self.start as u32, layout),
            Layout::Explicit(_) => {
                (self.offset.ok_or_else(no_layout)?, Layout::Explicit(self.matrix))
            }
        })
    }
}

impl Type {
    /// The type of a scalar, or of the components of a vector, a matrix or an array.
    pub fn number(&self) -> Option<Number> {
        match &self.form {
            Form::Number(number) => Some(*number),
            Form::Sequence { element, .. } => element.number(),
            _ => None,
        }
    }

    /// The distance between the elements of a sequence.
    pub fn stride(&self, layout: Layout) -> Result<u32, Refusal> {
        let Form::Sequence { element, spacing, .. } = &self.form else {
            return Err(invalid("an index goes into a scalar"));
        };
        let Layout::Explicit(matrix) = layout else {
            return Ok(element.len as u32);
        };
        let stride = match (spacing, matrix) {
            (Spacing::Array(stride), _) => *stride,
            (Spacing::Matrix, None) => None,
            (Spacing::Matrix, Some(matrix)) if !matrix.row_major => Some(matrix.stride),
            (Spacing::Vector, Some(matrix)) if matrix.row_major => Some(matrix.stride),
            _ => self.number().map(|number| number.width() / 8),
        };
        stride.ok_or_else(no_layout)
    }

    pub fn is_cooperative(&self) -> bool {
        matches!(self.form, Form::Sequence { spacing: Spacing::Cooperative, .. })
    }

    /// A part of a value, and the index of its first scalar.
    pub fn part(&self, index: u32) -> Option<(&Rc<Self>, usize)> {
        match &self.form {
            Form::Sequence { element, count, .. } if index < (*count)? => {
                Some((element, element.len * index as usize))
            }
            Form::Struct { members, .. } => members.get(index as usize).map(|m| (&m.ty, m.start)),
            _ => None,
        }
    }

    pub fn leaves(&self, layout: Layout) -> Result<Vec<Leaf>, Refusal> {
        let mut leaves = Vec::with_capacity(self.len);
        self.collect(layout, Leaf { offset: 0, ty: None, relaxed: false }, &mut leaves)?;
        Ok(leaves)
    }

    fn collect(&self, layout: Layout, at: Leaf, leaves: &mut Vec<Leaf>) -> Result<(), Refusal> {
        match &self.form {
            _ if self.len == 0 => {}
            Form::Number(number) => leaves.push(Leaf { ty: Some(*number), ..at }),
            Form::Void | Form::Handle | Form::Pointer => {
                leaves.extend(std::iter::repeat_n(at, self.len));
            }
            Form::Sequence { element, count, .. } => {
                let stride = self.stride(layout)?;
                for index in 0..count.unwrap_or(0) {
                    let offset = at.offset.saturating_add(index.saturating_mul(stride));
                    element.collect(layout, Leaf { offset, ..at }, leaves)?;
                }
            }
            Form::Struct { members, .. } => {
                for member in members {
                    let (offset, layout) = member.place(layout)?;
                    let offset = at.offset.saturating_add(offset);
                    let relaxed = at.relaxed || member.relaxed;
                    member.ty.collect(layout, Leaf { offset, relaxed, ..at }, leaves)?;
                }
            }
        }
        Ok(())
    }

    fn new(form: Form) -> Self {
        let (len, depth, has_relaxed) = match &form {
            Form::Void => (0, 0, false),
            Form::Number(_) | Form::Handle => (1, 0, false),
            Form::Pointer => (2, 0, false),
            Form::Sequence { element, count, .. } => {
                let len = element.len.saturating_mul(count.unwrap_or(0) as usize);
                (len, element.depth + 1, element.has_relaxed)
            }
            Form::Struct { members, .. } => (
                members.last().map_or(0, |last| last.start.saturating_add(last.ty.len)),
                members.iter().map(|member| member.ty.depth + 1).max().unwrap_or(0),
                members.iter().any(|member| member.relaxed || member.ty.has_relaxed),
            ),
        };
        Self { len, form, has_relaxed, depth }
    }

    /// Fails for a type too large to be held as a value. A buffer's type need not be.
    pub fn check_size(&self) -> Result<(), Refusal> {
        if self.len > MAX_SCALARS {
            return Err(unsupported(format_args!("a value of more than {MAX_SCALARS} scalars")));
        }
        Ok(())
    }
}

impl Program<'_> {
    pub fn ty(&mut self, id: Id) -> Result<Rc<Type>, Refusal> {
        if let Some(known) = self.types.get(&id) {
            return Ok(Rc::clone(known));
        }
        let ty = Rc::new(Type::new(self.nested(|program| program.form(id))?));
        if ty.depth > MAX_DEPTH {
            return Err(unsupported(format_args!("types nested more than {MAX_DEPTH} deep")));
        }
        self.types.insert(id, Rc::clone(&ty));
        Ok(ty)
    }

    pub fn type_of(&mut self, value: Id) -> Result<Rc<Type>, Refusal> {
        let ty = self.module.type_of(value);
        self.ty(ty.ok_or_else(|| invalid(format_args!("{value} is not a value")))?)
    }

    /// The type of a scalar, or of a vector's components.
    pub fn number_of(&mut self, value: Id) -> Result<Number, Refusal> {
        let number = self.type_of(value)?.number();
        number.ok_or_else(|| invalid(format_args!("{value} is not a number")))
    }

    fn form(&mut self, id: Id) -> Result<Form, Refusal> {
        let module = self.module;
        let array_stride = || module.decoration_value(id, Decoration::ArrayStride);
        if let Some(inst) = module.def(id).filter(|it| it.op == Op::TypeCooperativeMatrixKHR) {
            return self.cooperative_form(id, inst);
        }
        let (element, count, spacing) = match module.type_kind(id) {
            TypeKind::Void => return Ok(Form::Void),
            TypeKind::Bool => return Ok(Form::Number(Number::Bool)),
            TypeKind::Int { width: width @ (8 | 16 | 32 | 64), signed } => {
                return Ok(Form::Number(Number::Int { width, signed }));
            }
            TypeKind::Float { width: width @ (16 | 32 | 64) } => {
                return Ok(Form::Number(Number::Float { width }));
            }
            TypeKind::Image | TypeKind::Sampler | TypeKind::SampledImage { .. } => {
                return Ok(Form::Handle);
            }
            TypeKind::Pointer { class: StorageClass::PhysicalStorageBuffer, .. } => {
                return Ok(Form::Number(Number::Int { width: 64, signed: false }));
            }
            TypeKind::Pointer { .. } => return Ok(Form::Pointer),
            TypeKind::Struct => return self.struct_form(id),
            TypeKind::Vector { component, count } => (component, Some(count), Spacing::Vector),
            TypeKind::Matrix { column, count } => (column, Some(count), Spacing::Matrix),
            TypeKind::Array { element, length } => {
                (element, Some(self.constant(length)?), Spacing::Array(array_stride()))
            }
            TypeKind::RuntimeArray { element } => (element, None, Spacing::Array(array_stride())),
            _ => {
                let declaration = module.def(id).map_or(id.to_string(), ToString::to_string);
                return Err(unsupported(format_args!("the type `{declaration}`")));
            }
        };
        Ok(Form::Sequence { element: self.ty(element)?, count, spacing })
    }

    fn struct_form(&mut self, id: Id) -> Result<Form, Refusal> {
        let module = self.module;
        let (mut members, mut start) = (Vec::new(), 0_usize);
        for (index, member) in (0..).zip(module.members(id)) {
            let value = |decoration| module.member_decoration_value(id, index, decoration);
            let has = |decoration| module.member_has_decoration(id, index, decoration);
            let matrix = value(Decoration::MatrixStride)
                .map(|stride| MatrixLayout { stride, row_major: has(Decoration::RowMajor) });
            let (offset, relaxed) = (value(Decoration::Offset), has(Decoration::RelaxedPrecision));
            let ty = self.ty(member)?;
            let next = start.saturating_add(ty.len);
            let coherent = has(Decoration::Coherent) || has(Decoration::Volatile);
            members.push(Member { ty, start, offset, matrix, relaxed, coherent });
            start = next;
        }
        let blocks = [Decoration::Block, Decoration::BufferBlock];
        let is_block = blocks.into_iter().any(|block| module.has_decoration(id, block));
        Ok(Form::Struct { members, is_block })
    }
}
