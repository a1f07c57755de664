//! Lays a `STRUCT` out as Amber does, which is close to std140 and std430 but not the same:
//! each member is padded to the struct's alignment, and later scalars may move into that padding.

use std::rc::Rc;

use crate::{DataType, Field, Layout};

#[derive(Clone, Debug)]
pub enum MemberType {
    Data(DataType),
    Struct(Rc<Struct>),
}

#[derive(Clone, Debug)]
pub struct Member {
    pub ty: MemberType,
    pub offset: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Struct {
    pub members: Vec<Member>,
    pub stride: Option<usize>,
    /// The members at every level, each struct among them counted too.
    pub weight: usize,
}

impl Struct {
    /// `None` if an offset or the stride is too small for what comes before it.
    pub fn layout(&self, std140: bool) -> Option<Layout> {
        let mut packer = Packer { std140, ..Packer::default() };
        packer.add_struct(self)?;
        Some(Layout { fields: packer.fields, stride: packer.end, names: Vec::new() })
    }

    fn alignment(&self, std140: bool) -> usize {
        let of_member = |member: &Member| {
            let (natural, is_rounded) = match &member.ty {
                MemberType::Struct(inner) => (inner.alignment(std140), true),
                MemberType::Data(data) => (
                    usize::from(data.rows).next_power_of_two() * data.scalar.bytes(),
                    data.array || data.columns > 1,
                ),
            };
            if std140 && is_rounded { natural.next_multiple_of(16) } else { natural }
        };
        self.members.iter().map(of_member).max().unwrap_or(1)
    }
}

#[derive(Default)]
struct Packer {
    std140: bool,
    fields: Vec<Field>,
    end: usize,
    /// Whether a scalar may move into the padding after the last field.
    padding_is_free: bool,
}

impl Packer {
    fn pad(&mut self, bytes: usize, is_free: bool) {
        self.end += bytes;
        self.padding_is_free = is_free;
    }

    /// This and [`Self::add_data`] give the bytes by which the element grew.
    fn add_struct(&mut self, ty: &Struct) -> Option<usize> {
        let (start, alignment) = (self.end, ty.alignment(self.std140));
        self.padding_is_free = false;
        for member in &ty.members {
            if let Some(offset) = member.offset {
                self.pad(offset.checked_sub(self.end - start)?, false);
            }
            let size = match &member.ty {
                MemberType::Struct(inner) => self.add_struct(inner)?,
                MemberType::Data(data) => self.add_data(*data),
            };
            if (1..alignment).contains(&size) {
                self.pad(alignment - size, true);
            }
        }
        let size = self.end - start;
        match ty.stride {
            Some(stride) => self.pad(stride.checked_sub(size)?, false),
            None if self.std140 && !size.is_multiple_of(16) => self.pad(16 - size % 16, false),
            None => {}
        }
        Some(self.end - start)
    }

    fn add_data(&mut self, data: DataType) -> usize {
        let is_plain_scalar = data.rows == 1 && !data.array;
        let used = self.fields.last().map_or(0, |last| last.bytes().end);
        if is_plain_scalar && self.padding_is_free && self.end - used >= data.scalar.bytes() {
            self.fields.push(Field { offset: used, scalar: data.scalar });
            return 0;
        }
        let Layout { fields, stride, .. } = DataType { std140: self.std140, ..data }.layout();
        let start = self.end;
        self.fields.extend(fields.iter().map(|&f| Field { offset: start + f.offset, ..f }));
        self.pad(stride, data.columns == 1);
        stride
    }
}
