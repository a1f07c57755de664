//! Types and constants by value, so that they can be spoken of before a module declares them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use spirv::{Capability, Decoration, Op};

use crate::{Id, Inst, Module, Section, TypeKind};

/// The most scalars that a plain type may hold.
const MAX_SCALARS: u64 = 4096;
const MAX_DEPTH: usize = 16;

/// A plain type (see [`Module::is_plain`]), written as in `array3<vec4<f32>>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Type {
    Bool,
    Int {
        width: u32,
        signed: bool,
    },
    Float {
        width: u32,
    },
    Vector(Box<Type>, u32),
    /// A column type and a count.
    Matrix(Box<Type>, u32),
    Array(Box<Type>, u32),
    Struct(Vec<Type>),
    /// An aggregate of the input that its shape does not single out, such as the second of two
    /// structs with the same members.
    Declared(Id),
}

impl Type {
    pub const U32: Self = Self::Int { width: 32, signed: false };
    pub const I32: Self = Self::Int { width: 32, signed: true };
    pub const F32: Self = Self::Float { width: 32 };

    /// A vector of this scalar, or the scalar itself for a count of 1.
    #[must_use]
    pub fn times(self, count: u32) -> Self {
        if count == 1 { self } else { Self::Vector(Box::new(self), count) }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Bool | Self::Int { .. } | Self::Float { .. })
    }
}

/// A constant of a plain type. Its scalars take `bits` in turn, starting over when those run out:
/// one entry is a splat, and none is all zeros.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Constant {
    #[serde(rename = "type")]
    pub ty: Type,
    pub bits: Vec<u64>,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => write!(f, "bool"),
            Self::Int { width, signed } => write!(f, "{}{width}", if *signed { 'i' } else { 'u' }),
            Self::Float { width } => write!(f, "f{width}"),
            Self::Vector(component, count) => write!(f, "vec{count}<{component}>"),
            Self::Matrix(column, count) => write!(f, "mat{count}<{column}>"),
            Self::Array(element, length) => write!(f, "array{length}<{element}>"),
            Self::Struct(members) => {
                let members: Vec<String> = members.iter().map(Self::to_string).collect();
                write!(f, "struct<{}>", members.join(","))
            }
            Self::Declared(id) => write!(f, "{id}"),
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match parse_type(text, MAX_DEPTH) {
            Some((ty, "")) => Ok(ty),
            _ => Err(format!("`{text}` is not a type")),
        }
    }
}

impl From<Type> for String {
    fn from(ty: Type) -> Self {
        ty.to_string()
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

fn parse_type(text: &str, depth: usize) -> Option<(Type, &str)> {
    let (head, mut rest) = text.split_at(text.find(['<', ',', '>']).unwrap_or(text.len()));
    let mut parts = Vec::new();
    if rest.starts_with('<') {
        while parts.is_empty() || rest.starts_with(',') {
            let (part, after) = parse_type(&rest[1..], depth.checked_sub(1)?)?;
            parts.push(part);
            rest = after;
        }
        rest = rest.strip_prefix('>')?;
    }
    let word = head.trim_end_matches(|c: char| c.is_ascii_digit());
    let ty = match (word, head[word.len()..].parse().ok(), parts.len()) {
        ("bool", None, 0) => Type::Bool,
        ("i" | "u", Some(width), 0) => Type::Int { width, signed: word == "i" },
        ("f", Some(width), 0) => Type::Float { width },
        ("%", Some(id), 0) => Type::Declared(Id(id)),
        ("vec", Some(count), 1) => Type::Vector(Box::new(parts.pop()?), count),
        ("mat", Some(count), 1) => Type::Matrix(Box::new(parts.pop()?), count),
        ("array", Some(length), 1) => Type::Array(Box::new(parts.pop()?), length),
        ("struct", None, 1..) => Type::Struct(parts),
        _ => return None,
    };
    Some((ty, rest))
}

impl Module {
    pub(crate) fn index_declarations(&mut self) {
        for index in 0..self.section(Section::Globals).len() {
            let inst = &self[self.section(Section::Globals)[index]];
            if let Some(id) = inst.result.filter(|&id| self.is_shareable(inst, id)) {
                self.declared.entry(self.declaration_key(inst.clone())).or_insert(id);
            }
        }
    }

    fn is_shareable(&self, inst: &Inst, id: Id) -> bool {
        let is_decorated = || self.uses(id).iter().any(|&user| self[user].op.is_annotation());
        match inst.op {
            Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct | Op::TypePointer => {
                !is_decorated()
            }
            Op::Undef => !is_decorated(),
            op => op.is_type() || (is_fixed_constant(op) && !is_decorated()),
        }
    }

    /// An array is keyed by its length's value, whichever constant spells it.
    pub(crate) fn declaration_key(&self, mut inst: Inst) -> Inst {
        inst.result = None;
        if inst.op == Op::TypeArray
            && let Some(length) = inst.id(1).and_then(|length| self.constant_u32(length))
        {
            inst.operands[1] = crate::Operand::Literal(length);
        }
        inst
    }

    /// Whether `id` is a constant whose value the module fixes: no specialization, no `OpUndef`.
    pub fn is_fixed_constant(&self, id: Id) -> bool {
        self.def(id).is_some_and(|inst| {
            is_fixed_constant(inst.op) && inst.ids().all(|part| self.is_fixed_constant(part))
        })
    }

    /// Whether a type is ordinary data of modest size, which can be computed with, merged by a phi
    /// and kept in a `Function` or `Private` variable. That leaves out pointers, opaque types,
    /// types with an explicit layout, and narrow types that the module may only load and store.
    pub fn is_plain(&self, ty: Id) -> bool {
        self.scalar_count(ty).is_some()
    }

    /// How many scalars a plain type holds.
    pub fn scalar_count(&self, ty: Id) -> Option<u64> {
        self.count_scalars(ty, MAX_DEPTH)
    }

    fn count_scalars(&self, ty: Id, depth: usize) -> Option<u64> {
        let count = |part| self.count_scalars(part, depth.checked_sub(1)?);
        let total = match self.type_kind(ty) {
            TypeKind::Bool => 1,
            TypeKind::Int { width, .. } => self.has_arithmetic(width, false).then_some(1)?,
            TypeKind::Float { width } => self.has_arithmetic(width, true).then_some(1)?,
            TypeKind::Vector { component: part, count: parts @ ..=4 }
            | TypeKind::Matrix { column: part, count: parts } => count(part)? * u64::from(parts),
            TypeKind::Array { element, length } if !self.has_layout(ty) => {
                count(element)? * u64::from(self.constant_u32(length)?)
            }
            TypeKind::Struct if !self.has_layout(ty) => {
                self.members(ty).try_fold(0, |sum, member| within_limit(sum + count(member)?))?
            }
            _ => return None,
        };
        within_limit(total)
    }

    /// Whether an aggregate has any decoration but `RelaxedPrecision` on its members.
    fn has_layout(&self, ty: Id) -> bool {
        let relaxed = Some(Decoration::RelaxedPrecision as u32);
        self.uses(ty).iter().map(|&user| &self[user]).any(|inst| {
            inst.op.is_annotation()
                && !(inst.op == Op::MemberDecorate && inst.literal(2) == relaxed)
        })
    }

    fn has_arithmetic(&self, width: u32, float: bool) -> bool {
        match (width, float) {
            (32, _) => true,
            (8, false) => self.has_capability(Capability::Int8),
            (16, false) => self.has_capability(Capability::Int16),
            (64, false) => self.has_capability(Capability::Int64),
            (16, true) => self.has_capability(Capability::Float16),
            (64, true) => self.has_capability(Capability::Float64),
            _ => false,
        }
    }

    /// Whether `ty` is well formed and would be plain in this module.
    pub fn can_declare(&self, ty: &Type) -> bool {
        self.scalars_in(ty, MAX_DEPTH).is_some()
    }

    fn scalars_in(&self, ty: &Type, depth: usize) -> Option<u64> {
        let count = |part| self.scalars_in(part, depth.checked_sub(1)?);
        let total = match ty {
            Type::Bool => 1,
            Type::Int { width, .. } => self.has_arithmetic(*width, false).then_some(1)?,
            Type::Float { width } => self.has_arithmetic(*width, true).then_some(1)?,
            Type::Vector(part, parts @ 2..=4) if part.is_scalar() => {
                count(part)? * u64::from(*parts)
            }
            Type::Matrix(column, columns @ 2..=4) => match &**column {
                Type::Vector(lane, _) if matches!(**lane, Type::Float { .. }) => {
                    count(column)? * u64::from(*columns)
                }
                _ => return None,
            },
            Type::Array(element, length) => count(element)? * u64::from(*length),
            Type::Struct(members) => members.iter().map(count).sum::<Option<u64>>()?,
            Type::Declared(id) => self.count_scalars(*id, depth)?,
            Type::Vector(..) | Type::Matrix(..) => return None,
        };
        within_limit(total)
    }

    /// A plain type by value.
    pub fn describe_type(&self, ty: Id) -> Option<Type> {
        self.scalar_count(ty)?;
        if self.declared.get(&self.declaration_key(self.def(ty)?.clone())) != Some(&ty) {
            return Some(Type::Declared(ty));
        }
        let part = |part| self.describe_type(part).map(Box::new);
        Some(match self.type_kind(ty) {
            TypeKind::Bool => Type::Bool,
            TypeKind::Int { width, signed } => Type::Int { width, signed },
            TypeKind::Float { width } => Type::Float { width },
            TypeKind::Vector { component, count } => Type::Vector(part(component)?, count),
            TypeKind::Matrix { column, count } => Type::Matrix(part(column)?, count),
            TypeKind::Array { element, .. } => Type::Array(part(element)?, self.part_count(ty)?),
            _ => Type::Struct(
                self.members(ty).map(|m| self.describe_type(m)).collect::<Option<_>>()?,
            ),
        })
    }

    /// The id of a type, if the module declares it.
    pub fn find_type(&self, ty: &Type) -> Option<Id> {
        let key = match ty {
            Type::Declared(id) => return Some(*id).filter(|&id| self.is_plain(id)),
            _ => type_key(ty, |part| self.find_type(part))?,
        };
        self.declared.get(&key).copied()
    }

    /// A fixed constant of a plain type by value.
    pub fn describe_constant(&self, id: Id) -> Option<Constant> {
        let ty = self.describe_type(self.type_of(id)?)?;
        let mut bits = Vec::new();
        self.flatten_constant(id, &mut bits)?;
        if bits.iter().all(|&each| each == bits[0]) {
            bits.truncate(1);
        }
        Some(Constant { ty, bits })
    }

    fn flatten_constant(&self, id: Id, bits: &mut Vec<u64>) -> Option<()> {
        let inst = self.def(id)?;
        match inst.op {
            Op::ConstantComposite => {
                inst.ids().try_for_each(|id| self.flatten_constant(id, bits))?
            }
            Op::ConstantNull => bits.extend((0..self.scalar_count(inst.ty?)?).map(|_| 0)),
            _ => bits.push(self.constant_bits(id)?),
        }
        Some(())
    }
}

fn within_limit(scalars: u64) -> Option<u64> {
    (1..=MAX_SCALARS).contains(&scalars).then_some(scalars)
}

fn is_fixed_constant(op: Op) -> bool {
    matches!(
        op,
        Op::Constant
            | Op::ConstantTrue
            | Op::ConstantFalse
            | Op::ConstantComposite
            | Op::ConstantNull
    )
}

/// A type's declaration, but with an array's length as a literal.
pub(crate) fn type_key(ty: &Type, mut part_id: impl FnMut(&Type) -> Option<Id>) -> Option<Inst> {
    let mut repeated =
        |op, part, count| Some(Inst::new(op, [part_id(part)?]).with_literals([count]));
    match ty {
        Type::Bool => Some(Inst::bare(Op::TypeBool)),
        Type::Int { width, signed } => {
            Some(Inst::bare(Op::TypeInt).with_literals([*width, u32::from(*signed)]))
        }
        Type::Float { width } => Some(Inst::bare(Op::TypeFloat).with_literals([*width])),
        Type::Vector(part, count) => repeated(Op::TypeVector, part, *count),
        Type::Matrix(part, count) => repeated(Op::TypeMatrix, part, *count),
        Type::Array(part, length) => repeated(Op::TypeArray, part, *length),
        Type::Struct(members) => {
            let members: Option<Vec<Id>> = members.iter().map(part_id).collect();
            Some(Inst::new(Op::TypeStruct, members?))
        }
        Type::Declared(_) => None,
    }
}
