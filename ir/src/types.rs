//! Looking into the types and constants that a module declares.

use spirv::{Op, StorageClass};

use crate::{Id, Inst, Module};

/// The outer layer of a declared type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    Bool,
    Int {
        width: u32,
        signed: bool,
    },
    /// An IEEE 754 float. Other encodings are `Other`.
    Float {
        width: u32,
    },
    Vector {
        component: Id,
        count: u32,
    },
    Matrix {
        column: Id,
        count: u32,
    },
    /// `length` is the id of a constant, perhaps a specialization constant.
    Array {
        element: Id,
        length: Id,
    },
    RuntimeArray {
        element: Id,
    },
    /// See [`Module::members`].
    Struct,
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    /// Its declaration's operands are the return type and then the parameter types.
    Function,
    Image,
    Sampler,
    SampledImage {
        image: Id,
    },
    /// Any other type, or no type at all.
    Other,
}

fn kind_of(inst: &Inst) -> Option<TypeKind> {
    Some(match inst.op {
        Op::TypeVoid => TypeKind::Void,
        Op::TypeBool => TypeKind::Bool,
        Op::TypeInt => TypeKind::Int { width: inst.literal(0)?, signed: inst.literal(1)? != 0 },
        Op::TypeFloat if inst.operands.len() == 1 => TypeKind::Float { width: inst.literal(0)? },
        Op::TypeVector => TypeKind::Vector { component: inst.id(0)?, count: inst.literal(1)? },
        Op::TypeMatrix => TypeKind::Matrix { column: inst.id(0)?, count: inst.literal(1)? },
        Op::TypeArray => TypeKind::Array { element: inst.id(0)?, length: inst.id(1)? },
        Op::TypeRuntimeArray => TypeKind::RuntimeArray { element: inst.id(0)? },
        Op::TypeStruct => TypeKind::Struct,
        Op::TypePointer => TypeKind::Pointer {
            class: StorageClass::from_u32(inst.literal(0)?)?,
            pointee: inst.id(1)?,
        },
        Op::TypeFunction => TypeKind::Function,
        Op::TypeImage => TypeKind::Image,
        Op::TypeSampler => TypeKind::Sampler,
        Op::TypeSampledImage => TypeKind::SampledImage { image: inst.id(0)? },
        _ => return None,
    })
}

impl Module {
    pub fn type_kind(&self, ty: Id) -> TypeKind {
        self.def(ty).and_then(kind_of).unwrap_or(TypeKind::Other)
    }

    /// The kind of the type of a value.
    pub fn value_kind(&self, value: Id) -> TypeKind {
        self.type_of(value).map_or(TypeKind::Other, |ty| self.type_kind(ty))
    }

    /// The member types of a struct. None for any other type.
    pub fn members(&self, ty: Id) -> impl Iterator<Item = Id> + '_ {
        self.def(ty).filter(|inst| inst.op == Op::TypeStruct).into_iter().flat_map(Inst::ids)
    }

    /// How many direct parts a composite type has. `None` unless that is fixed in the module.
    pub fn part_count(&self, ty: Id) -> Option<u32> {
        match self.type_kind(ty) {
            TypeKind::Vector { count, .. } | TypeKind::Matrix { count, .. } => Some(count),
            TypeKind::Array { length, .. } => self.constant_u32(length),
            TypeKind::Struct => Some(self.def(ty)?.operands.len() as u32),
            _ => None,
        }
    }

    /// The type of a composite's part. The index is checked only for a struct.
    pub fn part_type(&self, ty: Id, index: u32) -> Option<Id> {
        match self.type_kind(ty) {
            TypeKind::Vector { component: part, .. }
            | TypeKind::Matrix { column: part, .. }
            | TypeKind::Array { element: part, .. }
            | TypeKind::RuntimeArray { element: part } => Some(part),
            TypeKind::Struct => self.def(ty)?.id(index as usize),
            _ => None,
        }
    }

    /// The component type and count of a vector; any other type with a count of 1.
    pub fn lanes(&self, ty: Id) -> (Id, u32) {
        match self.type_kind(ty) {
            TypeKind::Vector { component, count } => (component, count),
            _ => (ty, 1),
        }
    }

    /// The kind of a scalar type, or of a vector type's component.
    pub fn lane_kind(&self, ty: Id) -> TypeKind {
        self.type_kind(self.lanes(ty).0)
    }

    /// The storage class and pointee type of a pointer value.
    pub fn pointee(&self, pointer: Id) -> Option<(StorageClass, Id)> {
        match self.value_kind(pointer) {
            TypeKind::Pointer { class, pointee } => Some((class, pointee)),
            _ => None,
        }
    }

    /// The bits of a scalar constant, zero-extended. Specialization constants have none.
    pub fn constant_bits(&self, id: Id) -> Option<u64> {
        let inst = self.def(id)?;
        let width = match self.type_kind(inst.ty?) {
            TypeKind::Bool => 1,
            TypeKind::Int { width, .. } | TypeKind::Float { width } => width.clamp(1, 64),
            _ => return None,
        };
        let bits = match inst.op {
            Op::ConstantTrue => 1,
            Op::ConstantFalse | Op::ConstantNull => 0,
            Op::Constant => {
                u64::from(inst.literal(0)?) | u64::from(inst.literal(1).unwrap_or(0)) << 32
            }
            _ => return None,
        };
        Some(bits & (u64::MAX >> (64 - width)))
    }

    /// The value of an integer constant that fits 32 bits.
    pub fn constant_u32(&self, id: Id) -> Option<u32> {
        let is_int = matches!(self.value_kind(id), TypeKind::Int { .. });
        self.constant_bits(id).filter(|_| is_int)?.try_into().ok()
    }
}
