//! The pure instructions that donated code may hold, and the types that each takes. The rules are
//! those of SPIR-V 1.0 for Vulkan, so they hold in any recipient.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use spvfuzz_ir::spirv::GlslStd450Op as Glsl;
use spvfuzz_ir::{Op, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Opcode {
    Core(Op),
    Glsl(Glsl),
}

#[derive(Debug, PartialEq)]
pub(super) struct Operator {
    pub name: String,
    pub opcode: Opcode,
    rule: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    /// The result and then each operand, by a letter: see [`Operator::fits_letters`].
    Letters(&'static str),
    /// Types written out, for the result and the only operand.
    Exactly(&'static str, &'static str),
    /// See [`fits_shape`].
    Shape,
}

static OPERATORS: LazyLock<Vec<Operator>> = LazyLock::new(|| {
    let core = core_rules().into_iter().flat_map(|(rule, ops)| {
        ops.iter().map(move |&op| Operator {
            name: format!("{op:?}"),
            opcode: Opcode::Core(op),
            rule,
        })
    });
    let glsl = glsl_rules().into_iter().flat_map(|(rule, ops)| {
        ops.iter().map(move |&op| Operator {
            name: format!("glsl.{op:?}"),
            opcode: Opcode::Glsl(op),
            rule,
        })
    });
    core.chain(glsl).collect()
});

#[rustfmt::skip]
fn core_rules() -> Vec<(Rule, &'static [Op])> {
    use {Op::*, Rule::*};
    vec![
        (Letters("ii"), &[SNegate, Not]),
        (Letters("iii"), &[IAdd, ISub, IMul, SDiv, SRem, SMod, BitwiseAnd, BitwiseOr, BitwiseXor]),
        (Letters("u=="), &[UDiv, UMod]),
        (Letters("iiI"), &[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic]),
        (Letters("bii"), &[
            IEqual, INotEqual, ULessThan, SLessThan, UGreaterThan, SGreaterThan, ULessThanEqual,
            SLessThanEqual, UGreaterThanEqual, SGreaterThanEqual,
        ]),
        (Letters("ww"), &[BitCount]),
        (Letters("w="), &[BitReverse]),
        (Letters("w=nn"), &[BitFieldUExtract, BitFieldSExtract]),
        (Letters("w==nn"), &[BitFieldInsert]),
        (Letters("ff"), &[FNegate]),
        (Letters("fff"), &[FAdd, FSub, FMul, FDiv, FRem, FMod]),
        (Letters("bff"), &[
            FOrdEqual, FOrdNotEqual, FOrdLessThan, FOrdGreaterThan, FOrdLessThanEqual,
            FOrdGreaterThanEqual, FUnordEqual, FUnordNotEqual, FUnordLessThan, FUnordGreaterThan,
            FUnordLessThanEqual, FUnordGreaterThanEqual,
        ]),
        (Letters("bf"), &[IsNan, IsInf]),
        (Letters("bb"), &[LogicalNot]),
        (Letters("bbb"), &[LogicalAnd, LogicalOr, LogicalEqual, LogicalNotEqual]),
        (Letters("fI"), &[ConvertSToF, ConvertUToF]),
        (Letters("iF"), &[ConvertFToS]),
        (Letters("uF"), &[ConvertFToU]),
        (Shape, &[
            CopyObject, Select, Any, All, Bitcast, SConvert, UConvert, FConvert, CompositeConstruct,
            CompositeExtract, CompositeInsert, VectorShuffle, VectorExtractDynamic,
            VectorInsertDynamic, VectorTimesScalar, Dot, MatrixTimesScalar, MatrixTimesVector,
            VectorTimesMatrix, MatrixTimesMatrix, OuterProduct, Transpose, IAddCarry, ISubBorrow,
            UMulExtended, SMulExtended,
        ]),
    ]
}

#[rustfmt::skip]
fn glsl_rules() -> Vec<(Rule, &'static [Glsl])> {
    use {Glsl::*, Rule::*};
    vec![
        (Letters("ii"), &[SAbs, SSign]),
        (Letters("iii"), &[SMin, SMax, UMin, UMax]),
        (Letters("iiii"), &[SClamp, UClamp]),
        (Letters("ww"), &[FindILsb, FindSMsb, FindUMsb]),
        (Letters("ff"), &[
            Round, RoundEven, Trunc, FAbs, FSign, Floor, Ceil, Fract, Sqrt, InverseSqrt, Normalize,
        ]),
        (Letters("fff"), &[FMin, FMax, NMin, NMax, Step, Reflect]),
        (Letters("ffff"), &[FClamp, NClamp, FMix, SmoothStep, Fma, FaceForward]),
        (Letters("t="), &[
            Radians, Degrees, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
            Exp, Log, Exp2, Log2,
        ]),
        (Letters("t=="), &[Atan2, Pow]),
        (Exactly("u32", "vec4<f32>"), &[PackSnorm4x8, PackUnorm4x8]),
        (Exactly("u32", "vec2<f32>"), &[PackSnorm2x16, PackUnorm2x16, PackHalf2x16]),
        (Exactly("vec4<f32>", "u32"), &[UnpackSnorm4x8, UnpackUnorm4x8]),
        (Exactly("vec2<f32>", "u32"), &[UnpackSnorm2x16, UnpackUnorm2x16, UnpackHalf2x16]),
        (Shape, &[Length, Distance, Cross, Determinant, MatrixInverse]),
    ]
}

impl Operator {
    pub fn named(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<FxHashMap<&str, &Operator>> =
            LazyLock::new(|| OPERATORS.iter().map(|each| (each.name.as_str(), each)).collect());
        BY_NAME.get(name).copied()
    }

    pub fn of(opcode: Opcode) -> Option<&'static Self> {
        OPERATORS.iter().find(|each| each.opcode == opcode)
    }

    /// The types themselves have to be well formed.
    pub fn accepts(&self, result: &Type, operands: &[&Type], literals: &[u32]) -> bool {
        let takes_literals = matches!(
            self.opcode,
            Opcode::Core(Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle)
        );
        takes_literals != literals.is_empty()
            && match self.rule {
                Rule::Letters(letters) => Self::fits_letters(letters, result, operands),
                Rule::Exactly(to, from) => {
                    result.to_string() == to
                        && matches!(operands, [only] if only.to_string() == from)
                }
                Rule::Shape => fits_shape(self.opcode, result, operands, literals),
            }
    }

    /// `b`, `i`, `u` and `f` are booleans, integers, unsigned integers and floats, `w` integers of
    /// 32 bits and `t` floats of at most 32. All have the result's lanes, and all numbers have one
    /// width unless their letter is a capital. `=` is the result's type and `n` a 32-bit integer.
    fn fits_letters(letters: &str, result: &Type, operands: &[&Type]) -> bool {
        let mut shared_width = None;
        let fits = |(letter, ty): (char, &Type)| match letter {
            '=' => ty == result,
            'n' => is_index(ty),
            _ => {
                let (lane, count) = lanes(ty);
                let has_kind = matches!(
                    (letter, lane),
                    ('b', Type::Bool)
                        | ('i' | 'I', Type::Int { .. })
                        | ('u', Type::Int { signed: false, .. })
                        | ('w', Type::Int { width: 32, .. })
                        | ('f' | 'F', Type::Float { .. })
                        | ('t', Type::Float { width: ..=32 })
                );
                let width = width(ty).filter(|_| letter.is_lowercase());
                has_kind
                    && count == lanes(result).1
                    && width.is_none_or(|width| *shared_width.get_or_insert(width) == width)
            }
        };
        letters.len() == operands.len() + 1
            && letters
                .chars()
                .zip(std::iter::once(result).chain(operands.iter().copied()))
                .all(fits)
    }
}

fn fits_shape(opcode: Opcode, result: &Type, operands: &[&Type], literals: &[u32]) -> bool {
    let Opcode::Core(op) = opcode else { return fits_algebra(opcode, result, operands) };
    let (lane, count) = lanes(result);
    let at_path = |whole| literals.iter().try_fold(whole, |ty, &index| part(ty, Some(index)));
    let resizes = |from| lanes(from).1 == count && width(from) != width(result);
    match (op, operands) {
        (Op::CopyObject, &[only]) => only == result,
        (Op::Select, &[condition, a, b]) => {
            lane.is_scalar()
                && lanes(condition) == (&Type::Bool, count)
                && a == result
                && b == result
        }
        (Op::Any | Op::All, &[only]) => *result == Type::Bool && is_vector_of(only, result),
        (Op::Bitcast, &[from]) => {
            let size = |ty| Some(width(ty)? * lanes(ty).1);
            from != result && size(from).is_some() && size(from) == size(result)
        }
        (Op::SConvert, &[from]) => is_int(result) && is_int(from) && resizes(from),
        (Op::UConvert, &[from]) => is_unsigned(result) && is_int(from) && resizes(from),
        (Op::FConvert, &[from]) => is_float(result) && is_float(from) && resizes(from),
        (Op::CompositeConstruct, parts) if count > 1 => {
            parts.len() > 1
                && parts.iter().all(|each| lanes(each).0 == lane)
                && parts.iter().map(|each| lanes(each).1).sum::<u32>() == count
        }
        (Op::CompositeConstruct, parts) => {
            part_count(result) == Some(parts.len() as u32)
                && parts
                    .iter()
                    .zip(0..)
                    .all(|(&each, index)| part(result, Some(index)) == Some(each))
        }
        (Op::CompositeExtract, &[whole]) => at_path(whole) == Some(result),
        (Op::CompositeInsert, &[object, whole]) => {
            whole == result && at_path(whole) == Some(object)
        }
        (Op::VectorShuffle, &[a, b]) => {
            [a, b, result].iter().all(|each| is_vector_of(each, lane))
                && literals.len() == count as usize
                && literals.iter().all(|&index| index < lanes(a).1 + lanes(b).1)
        }
        (Op::VectorExtractDynamic, &[vector, index]) => {
            is_vector_of(vector, result) && is_index(index)
        }
        (Op::VectorInsertDynamic, &[vector, object, index]) => {
            vector == result && is_vector_of(vector, object) && is_index(index)
        }
        (Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended, &[a, b]) => {
            (if op == Op::SMulExtended { is_int(a) } else { is_unsigned(a) })
                && a == b
                && matches!(result, Type::Struct(members) if members.iter().eq([a, b]))
        }
        _ => fits_algebra(opcode, result, operands),
    }
}

/// Vectors and matrices of floats.
fn fits_algebra(opcode: Opcode, result: &Type, operands: &[&Type]) -> bool {
    use Opcode::{Core, Glsl as Ext};
    let lane = grid(result).0;
    let size =
        |ty| Some(grid(ty)).filter(|each| each.0 == lane).map(|(_, rows, columns)| (rows, columns));
    let sizes: Option<Vec<(u32, u32)>> = operands.iter().map(|&ty| size(ty)).collect();
    let (Type::Float { .. }, Some(sizes), Some(own)) = (lane, sizes, size(result)) else {
        return false;
    };
    match (opcode, &sizes[..]) {
        (Core(Op::VectorTimesScalar), &[a @ (2.., 1), (1, 1)])
        | (Core(Op::MatrixTimesScalar), &[a @ (_, 2..), (1, 1)]) => own == a,
        (Core(Op::Dot), &[a @ (2.., 1), b]) | (Ext(Glsl::Distance), &[a @ (_, 1), b]) => {
            a == b && own == (1, 1)
        }
        (Core(Op::MatrixTimesVector), &[(rows, inner @ 2..), b]) => {
            b == (inner, 1) && own == (rows, 1)
        }
        (Core(Op::VectorTimesMatrix), &[a, (inner, columns @ 2..)]) => {
            a == (inner, 1) && own == (columns, 1)
        }
        (Core(Op::MatrixTimesMatrix), &[(rows, inner @ 2..), (same, columns @ 2..)]) => {
            inner == same && own == (rows, columns)
        }
        (Core(Op::OuterProduct), &[(rows @ 2.., 1), (columns @ 2.., 1)])
        | (Core(Op::Transpose), &[(columns, rows @ 2..)]) => own == (rows, columns),
        (Ext(Glsl::Length), &[(_, 1)]) => own == (1, 1),
        (Ext(Glsl::Cross), &[(3, 1), (3, 1)]) => own == (3, 1),
        (Ext(Glsl::Determinant), &[(rows, columns @ 2..)]) => rows == columns && own == (1, 1),
        (Ext(Glsl::MatrixInverse), &[a @ (rows, columns @ 2..)]) => rows == columns && own == a,
        _ => false,
    }
}

/// The scalar type, rows and columns of a matrix, a vector or a scalar.
fn grid(ty: &Type) -> (&Type, u32, u32) {
    let (column, columns) =
        if let Type::Matrix(column, count) = ty { (&**column, *count) } else { (ty, 1) };
    (lanes(column).0, lanes(column).1, columns)
}

fn lanes(ty: &Type) -> (&Type, u32) {
    if let Type::Vector(lane, count) = ty { (lane, *count) } else { (ty, 1) }
}

fn width(ty: &Type) -> Option<u32> {
    if let Type::Int { width, .. } | Type::Float { width } = lanes(ty).0 {
        Some(*width)
    } else {
        None
    }
}

fn is_vector_of(ty: &Type, lane: &Type) -> bool {
    matches!(ty, Type::Vector(own, _) if **own == *lane)
}

fn is_int(ty: &Type) -> bool {
    matches!(lanes(ty).0, Type::Int { .. })
}

fn is_unsigned(ty: &Type) -> bool {
    matches!(lanes(ty).0, Type::Int { signed: false, .. })
}

/// Of a scalar or a vector.
pub(super) fn is_float(ty: &Type) -> bool {
    matches!(lanes(ty).0, Type::Float { .. })
}

/// Whether a result is an integer or a boolean, or a vector of them.
pub(super) fn is_discrete(ty: &Type) -> bool {
    is_int(ty) || *lanes(ty).0 == Type::Bool
}

pub(super) fn is_index(ty: &Type) -> bool {
    matches!(ty, Type::Int { width: 32, .. })
}

pub(super) fn part_count(ty: &Type) -> Option<u32> {
    match ty {
        Type::Vector(_, count) | Type::Matrix(_, count) | Type::Array(_, count) => Some(*count),
        Type::Struct(members) => Some(members.len() as u32),
        _ => None,
    }
}

/// The type of a composite's part, at an index that is in range or is not known.
pub(super) fn part(ty: &Type, index: Option<u32>) -> Option<&Type> {
    match ty {
        Type::Vector(part, count) | Type::Matrix(part, count) | Type::Array(part, count) => {
            index.is_none_or(|index| index < *count).then_some(part)
        }
        Type::Struct(members) => members.get(index? as usize),
        _ => None,
    }
}
