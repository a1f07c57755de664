//! The types that patterns compute with: scalars, vectors and matrices.

use spvfuzz_ir::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub kind: Kind,
    pub width: u32,
    pub lanes: u32,
    pub columns: u32,
}

pub const BOOL: Ty = Ty::of(Kind::Bool, 1);
pub const U32: Ty = Ty::of(Kind::Unsigned, 32);
pub const I32: Ty = Ty::of(Kind::Signed, 32);
pub const HALF: Ty = Ty::of(Kind::Float, 16);
pub const F32: Ty = Ty::of(Kind::Float, 32);
pub const F64: Ty = Ty::of(Kind::Float, 64);

impl Ty {
    pub const fn of(kind: Kind, width: u32) -> Self {
        Self { kind, width, lanes: 1, columns: 1 }
    }

    /// A vector of its scalar, or for 1 the scalar.
    pub const fn times(self, lanes: u32) -> Self {
        Self { lanes, columns: 1, ..self }
    }

    pub const fn matrix(self, columns: u32, lanes: u32) -> Self {
        Self { lanes, columns, ..self }
    }

    pub const fn scalar(self) -> Self {
        self.times(1)
    }

    pub const fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn is_int(self) -> bool {
        matches!(self.kind, Kind::Signed | Kind::Unsigned)
    }

    pub fn is_unsigned(self) -> bool {
        self.kind == Kind::Unsigned
    }

    pub fn is_bool(self) -> bool {
        self.kind == Kind::Bool
    }

    /// A float scalar or vector.
    pub fn is_float(self) -> bool {
        self.kind == Kind::Float && !self.is_matrix()
    }

    pub fn is_scalar(self) -> bool {
        self.lanes == 1
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1 && !self.is_matrix()
    }

    pub fn is_matrix(self) -> bool {
        self.columns > 1
    }

    pub fn scalars(self) -> u32 {
        self.lanes * self.columns
    }

    /// The type and the number of its direct parts.
    pub fn parts(self) -> (Self, u32) {
        if self.is_matrix() {
            (self.times(self.lanes), self.columns)
        } else {
            (self.scalar(), self.lanes)
        }
    }

    pub fn differs_only_in_sign(self, other: Self) -> bool {
        self.is_int() && other.is_int() && self.with_kind(other.kind) == other
    }

    pub fn unsigned_max(self) -> i128 {
        (1 << self.width) - 1
    }

    pub fn signed_max(self) -> i128 {
        self.unsigned_max() / 2
    }

    pub fn signed_min(self) -> i128 {
        -self.signed_max() - 1
    }
}

impl From<Ty> for Type {
    fn from(Ty { kind, width, lanes, columns }: Ty) -> Self {
        let scalar = match kind {
            Kind::Bool => Self::Bool,
            Kind::Float => Self::Float { width },
            _ => Self::Int { width, signed: kind == Kind::Signed },
        };
        let column = scalar.times(lanes);
        if columns > 1 { Self::Matrix(Box::new(column), columns) } else { column }
    }
}
