//! The tables of opcodes, with the types of their operands and what they compute.
//!
//! A row reads `code name(sources) -> result [rule] = value;`. Its expression sees each integer as
//! an `i128` and each float as an `f64`, so it gives the exact value. Choosing halves, sign
//! modifiers, denormals, rounding, wrapping and saturation all follow from the types, and are done
//! once for all rows, in `decode` and `execute`.
#![allow(clippy::upper_case_acronyms, reason = "each type shares its name with a constant")]

pub mod memory;
pub mod scalar;
pub mod vector;

use crate::float::Real;

pub const MAX_SOURCES: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
    /// The bits of a float, which are never flushed.
    FloatBits,
    /// An unsigned integer that takes the sign modifiers of a float.
    Bits,
    /// One bit for each lane, in scalar registers.
    Mask,
}

/// Where the decoder finds a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The next source field.
    Field,
    /// The old value of the result's register.
    Result,
    /// The word after the instruction, or the immediate field of SOPK.
    Immediate,
    /// The mask of outcomes for which a comparison holds, which its opcode gives.
    Condition,
    Scc,
    Exec,
    Lane,
    Rounding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
    pub origin: Origin,
    /// An integer result of this type takes `clamp`.
    pub saturates: bool,
}

/// Each name is both the Rust type that a row's expression sees and the constant that describes it.
macro_rules! types {
    ($($name:ident: $rust:ty = $class:ident $bits:literal $origin:ident $saturates:literal;)*) => {$(
        #[allow(dead_code, non_camel_case_types, reason = "some are only results")]
        pub type $name = $rust;
        pub const $name: Type =
            Type { class: Class::$class, bits: $bits, origin: Origin::$origin, saturates: $saturates };
    )*};
}

types! {
    U8: i128 = Unsigned 8 Field false;
    I8: i128 = Signed 8 Field false;
    U16: i128 = Unsigned 16 Field false;
    I16: i128 = Signed 16 Field false;
    U24: i128 = Unsigned 24 Field false;
    I24: i128 = Signed 24 Field false;
    U32: i128 = Unsigned 32 Field false;
    I32: i128 = Signed 32 Field false;
    U64: i128 = Unsigned 64 Field false;
    I64: i128 = Signed 64 Field false;
    SAT_U16: i128 = Unsigned 16 Field true;
    SAT_I16: i128 = Signed 16 Field true;
    SAT_U32: i128 = Unsigned 32 Field true;
    SAT_I32: i128 = Signed 32 Field true;
    B16: i128 = Bits 16 Field false;
    B32: i128 = Bits 32 Field false;
    F16: f64 = Float 16 Field false;
    F32: f64 = Float 32 Field false;
    F64: f64 = Float 64 Field false;
    RAW_F16: i128 = FloatBits 16 Field false;
    RAW_F32: i128 = FloatBits 32 Field false;
    RAW_F64: i128 = FloatBits 64 Field false;
    OLD_U32: i128 = Unsigned 32 Result false;
    OLD_I32: i128 = Signed 32 Result false;
    OLD_U64: i128 = Unsigned 64 Result false;
    OLD_F16: f64 = Float 16 Result false;
    OLD_F32: f64 = Float 32 Result false;
    IMM_U16: i128 = Unsigned 16 Immediate false;
    IMM_I16: i128 = Signed 16 Immediate false;
    IMM_F16: f64 = Float 16 Immediate false;
    IMM_F32: f64 = Float 32 Immediate false;
    EXEC32: i128 = Unsigned 32 Exec false;
    EXEC64: i128 = Unsigned 64 Exec false;
    CONDITION: i128 = Unsigned 8 Condition false;
    LANE: i128 = Unsigned 8 Lane false;
    ROUNDING: i128 = Unsigned 8 Rounding false;
    SCC: bool = Unsigned 1 Scc false;
    FLAG: bool = Mask 1 Field false;
}

/// What an operation does beyond writing its value to its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Plain,
    /// It also writes a flag: the one that the row gives, or else whether the result is not zero.
    Flag,
    /// Its flag says whether the value did not fit the result.
    Carry,
    /// The value goes to EXEC, and the result gets the old EXEC.
    SaveExec,
    /// The value goes to EXEC as well.
    WriteExec,
    /// It is applied to the low halves and to the high halves.
    Packed,
    /// It is applied to two sources, to give the two halves of the result.
    Pair,
    /// Its sources are the low halves of two fields, their high halves, and an addend.
    Dot,
    /// As `Dot`, and a last source has a bit for each factor that is signed.
    IntegerDot,
    /// Each source is a 32-bit float or either half of its field. The result may be a high half.
    Mixed {
        high: bool,
    },
}

/// What a row's expression gives.
pub enum Value {
    Integer(i128),
    Flagged(i128, bool),
    Real(Real),
}

macro_rules! value_from {
    ($($ty:ty => |$value:ident| $make:expr,)*) => {$(
        impl From<$ty> for Value {
            fn from($value: $ty) -> Self {
                $make
            }
        }
    )*};
}

value_from! {
    i128 => |value| Self::Integer(value),
    i32 => |value| Self::Integer(value.into()),
    u32 => |value| Self::Integer(value.into()),
    u64 => |value| Self::Integer(value.into()),
    bool => |value| Self::Integer(value.into()),
    (i128, bool) => |pair| Self::Flagged(pair.0, pair.1),
    f64 => |value| Self::Real(value.into()),
    Real => |value| Self::Real(value),
}

/// A source as a row's expression sees it. A float arrives as the bits of an `f64`.
trait Source {
    fn from_argument(argument: i128) -> Self;
}

impl Source for i128 {
    fn from_argument(argument: i128) -> Self {
        argument
    }
}

impl Source for f64 {
    fn from_argument(argument: i128) -> Self {
        Self::from_bits(argument as u64)
    }
}

impl Source for bool {
    fn from_argument(argument: i128) -> Self {
        argument != 0
    }
}

#[derive(Clone, Copy)]
pub struct Operation {
    pub code: u32,
    pub name: &'static str,
    pub sources: &'static [Type],
    pub result: Type,
    pub rule: Rule,
    /// For a comparison, the outcomes for which it holds. See [`compare`].
    pub condition: u32,
    pub evaluate: fn(&[i128; MAX_SOURCES]) -> Value,
}

macro_rules! table {
    ($($code:literal $name:ident($($source:ident: $ty:ident),*) -> $result:ident $([$rule:expr])? = $value:expr;)*) => {
        &[$(Operation {
            code: $code,
            name: stringify!($name),
            sources: &[$($ty),*],
            result: $result,
            rule: { let rules = [Rule::Plain $(, $rule)?]; rules[rules.len() - 1] },
            condition: 0,
            evaluate: |&[$($source,)* ..]| {
                $(let $source = <$ty as Source>::from_argument($source);)*
                Value::from($value)
            },
        }),*]
    };
}
use table;

/// Operations by their code.
pub struct Index(Vec<Option<Operation>>);

impl Index {
    fn new(operations: impl IntoIterator<Item = Operation>) -> Self {
        let mut slots = Vec::new();
        for operation in operations {
            let code = operation.code as usize;
            slots.resize(slots.len().max(code + 1), None);
            assert!(slots[code].replace(operation).is_none(), "two rows have the code {code:#x}");
        }
        Self(slots)
    }

    pub fn get(&self, code: u32) -> Option<&Operation> {
        self.0.get(code as usize)?.as_ref()
    }
}

impl Operation {
    /// One of the comparisons that this row stands for. The tables are made once, so the name leaks.
    fn with_condition(self, code: u32, name: String, condition: u32) -> Self {
        Self { code, name: name.leak(), condition, ..self }
    }
}

/// `condition` has a bit for each of less, equal, greater and unordered.
fn compare<T: PartialOrd>(a: T, b: T, condition: i128) -> bool {
    condition >> a.partial_cmp(&b).map_or(3, |order| order as i32 + 1) & 1 == 1
}

fn select(condition: bool, if_true: i128, if_false: i128) -> i128 {
    if condition { if_true } else { if_false }
}

/// A mask of `width` low bits. No value here has more than 64.
fn mask(width: i128) -> i128 {
    (1 << width.min(64)) - 1
}

/// A bit field, extended by its sign.
fn signed_field(value: i128, first: i128, width: i128) -> i128 {
    let unused = 128 - width.min(64);
    if width == 0 { 0 } else { value >> first << unused >> unused }
}

/// The index of the lowest set bit, or -1.
fn lowest_bit(value: i128) -> i128 {
    select(value == 0, -1, value.trailing_zeros().into())
}

/// How many of the `bits` come before the first that differs from the sign, or -1.
fn leading_bits(value: i128, bits: u32) -> i128 {
    let magnitude = select(value < 0, !value, value);
    select(magnitude == 0, -1, (magnitude.leading_zeros() - (128 - bits)).into())
}
