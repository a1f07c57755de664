//! The scalars within a buffer, and what kind of value each should get.

use spirv::Decoration;
use spvfuzz_ir::{Id, Module, TypeKind};

use super::Error;
use crate::reflect::scalar_type;
use crate::{Buffer, Field, Numeric, ScalarType};

const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Number,
    Diagonal,
    OffDiagonal,
    /// Must stay within 0 to 1.
    Depth,
    /// Part of a normalized or a packed texel, where any of these bits make sense.
    Bits(u32),
    /// The address of something of this type.
    Pointer(Id),
}

#[derive(Clone, Copy)]
pub struct Leaf {
    pub field: Field,
    pub role: Role,
}

/// `role` is for the fields that hold plain numbers.
pub fn of_elements(buffer: &Buffer, role: Role) -> Vec<Leaf> {
    // Without each channel's top exponent bit, no value is infinite or a NaN.
    const FINITE_UFLOATS: u32 = !(1 << 10 | 1 << 21 | 1 << 31);
    let role = buffer.format().map_or(role, |format| match format.numeric() {
        Numeric::Ufloat => Role::Bits(FINITE_UFLOATS),
        Numeric::Sfloat | Numeric::Sint | Numeric::Uint if !format.is_packed() => role,
        _ => Role::Bits(u32::MAX),
    });
    let layout = buffer.element.layout();
    let fields = layout.fields_from(0).take_while(|field| field.bytes().end <= buffer.bytes.len());
    fields.map(|field| Leaf { field, role }).collect()
}

/// The scalars of a block that lie within `length` bytes, which a runtime array fills.
pub fn of_block(module: &Module, ty: Id, length: usize) -> Result<Vec<Leaf>, Error> {
    let mut walk = Walk { module, leaves: Vec::new(), fuel: 8 * length + 4096 };
    let place = Place { start: 0, end: length, matrix_stride: 0, row_major: false, depth: 0 };
    walk.visit(ty, place)
        .ok_or_else(|| Error::unsupported(format!("a block nested over {MAX_NESTING} deep")))?;
    Ok(walk.leaves)
}

#[derive(Clone, Copy)]
struct Place {
    start: usize,
    /// Where the next thing starts.
    end: usize,
    matrix_stride: usize,
    row_major: bool,
    depth: usize,
}

struct Walk<'a> {
    module: &'a Module,
    leaves: Vec<Leaf>,
    /// Ends the walk of types that unfold to far more parts than they have bytes.
    fuel: usize,
}

impl Walk<'_> {
    fn visit(&mut self, ty: Id, outer: Place) -> Option<()> {
        let place = Some(Place { depth: outer.depth + 1, ..outer })
            .filter(|place| place.depth <= MAX_NESTING)?;
        let Some(fuel) = self.fuel.checked_sub(1) else { return Some(()) };
        self.fuel = fuel;
        let module = self.module;
        match module.type_kind(ty) {
            TypeKind::Struct => self.members(ty, place)?,
            TypeKind::Array { element, .. } | TypeKind::RuntimeArray { element } => {
                let stride =
                    module.decoration_value(ty, Decoration::ArrayStride).unwrap_or(1).max(1)
                        as usize;
                let count = module.part_count(ty).map_or(usize::MAX, |count| count as usize);
                for start in (place.start..place.end).step_by(stride).take(count) {
                    self.visit(
                        element,
                        Place { start, end: place.end.min(start + stride), ..place },
                    )?;
                }
            }
            TypeKind::Matrix { column, count } => {
                (0..count as usize).for_each(|index| self.lanes(column, Some(index), place))
            }
            TypeKind::Pointer { pointee, .. } if place.start + 8 <= place.end => {
                let field = Field { offset: place.start, scalar: ScalarType::Uint(64) };
                self.leaves.push(Leaf { field, role: Role::Pointer(pointee) });
            }
            _ => self.lanes(ty, None, place),
        }
        Some(())
    }

    fn members(&mut self, ty: Id, place: Place) -> Option<()> {
        let module = self.module;
        let number = |index, decoration| {
            module.member_decoration_value(ty, index, decoration).unwrap_or(0) as usize
        };
        let members = (0..).zip(module.members(ty));
        let mut members: Vec<_> = members
            .map(|(index, member)| (place.start + number(index, Decoration::Offset), index, member))
            .collect();
        members.sort();
        let ends =
            members.iter().skip(1).map(|&(start, ..)| start.min(place.end)).chain([place.end]);
        members.iter().zip(ends).try_for_each(|(&(start, index, member), end)| {
            let matrix_stride = number(index, Decoration::MatrixStride);
            let row_major = module.member_has_decoration(ty, index, Decoration::RowMajor);
            self.visit(member, Place { start, end, matrix_stride, row_major, depth: place.depth })
        })
    }

    /// A scalar, a vector, or the column of a matrix that has this index.
    fn lanes(&mut self, ty: Id, column: Option<usize>, place: Place) {
        let Some(scalar) = scalar_type(self.module, ty) else { return };
        for row in 0..self.module.lanes(ty).1 as usize {
            let (offset, role) = column.map_or((row * scalar.bytes(), Role::Number), |column| {
                let (major, minor) = if place.row_major { (row, column) } else { (column, row) };
                let role = if row == column { Role::Diagonal } else { Role::OffDiagonal };
                (major * place.matrix_stride + minor * scalar.bytes(), role)
            });
            let field = Field { offset: place.start + offset, scalar };
            self.leaves.extend((field.bytes().end <= place.end).then_some(Leaf { field, role }));
        }
    }
}
