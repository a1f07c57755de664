//! Each instruction at each width, at run time and with constant operands.

use std::collections::HashMap;

use rand::RngExt;
use spvfuzz_ir::spirv::Capability;
use spvfuzz_reference::value::Number;

use super::batch::{Outcome, Trial, input, random};
use super::expression::{Expression, Type};
use super::shader::{Controls, GROUP_SIZE, capabilities};

const ROWS: usize = 256;

/// Lines of `NAME... : OPERAND... > RESULT...`, with types as [`Type::parse`] reads them.
pub const INTEGER: &str = "
    OpIAdd OpISub OpIMul OpUDiv OpUMod OpBitwiseAnd OpBitwiseOr OpBitwiseXor UMin UMax : u u > u
    OpSDiv OpSRem OpSMod SMin SMax : i i > i
    OpShiftLeftLogical OpShiftRightLogical OpShiftRightArithmetic : i u > i
    OpIEqual OpINotEqual OpULessThan OpULessThanEqual OpUGreaterThan OpUGreaterThanEqual : u u > b
    OpSLessThan OpSLessThanEqual OpSGreaterThan OpSGreaterThanEqual : i i > b
    OpSNegate OpNot SAbs SSign : i > i
    UClamp : u u u > u
    SClamp : i i i > i
    OpIAddCarry OpISubBorrow OpUMulExtended : u u > u u
    OpSMulExtended : i i > i i
    OpSelect : b u u > u
    OpUDot : u*2 u*2 > u
    OpSDot : i*2 i*2 > i
    OpSUDot : i*2 u*2 > i
    OpUDotAccSat : u*2 u*2 u > u
    OpSDotAccSat : i*2 i*2 i > i
    OpSUDotAccSat : i*2 u*2 i > i";

pub const WORD: &str = "
    OpBitReverse OpBitCount FindILsb FindUMsb FindSMsb : i > i
    OpBitFieldUExtract OpBitFieldSExtract : i u u > i
    OpBitFieldInsert : i i u u > i
    OpBitFieldUExtract : i*2 u u > i*2
    OpIAddCarry : u*2 u*2 > u*2 u*2
    OpLogicalAnd OpLogicalOr OpLogicalEqual OpLogicalNotEqual : b b > b
    OpLogicalNot : b > b
    OpAny OpAll : b*3 > b
    OpSelect : b*2 u*2 u*2 > u*2
    OpSelect : b u*2 u*2 > u*2
    OpShiftLeftLogical : u u64 > u
    OpShiftRightArithmetic : i64 u8 > i64
    OpUDot+PackedVectorFormat4x8Bit OpSDot+PackedVectorFormat4x8Bit : u u > u
    OpSUDotAccSat+PackedVectorFormat4x8Bit : i i i > i
    OpSDot : i8*4 i8*4 > i";

pub const FLOAT: &str = "
    OpFAdd OpFSub OpFMul OpFDiv OpFRem OpFMod FMin FMax NMin NMax Step : f f > f
    OpFNegate Round RoundEven Trunc Floor Ceil Fract FAbs FSign Sqrt InverseSqrt : f > f
    OpFOrdEqual OpFOrdNotEqual OpFOrdLessThan OpFOrdLessThanEqual : f f > b
    OpFOrdGreaterThan OpFOrdGreaterThanEqual OpFUnordEqual OpFUnordNotEqual : f f > b
    OpFUnordLessThan OpFUnordLessThanEqual OpFUnordGreaterThan OpFUnordGreaterThanEqual : f f > b
    OpIsNan OpIsInf : f > b
    FClamp NClamp FMix SmoothStep Fma : f f f > f
    ModfStruct : f > f f
    FrexpStruct : f > f i32
    Ldexp : f i32 > f";

pub const VECTOR: &str = "
    OpDot Distance : f*3 f*3 > f
    Length : f*4 > f
    Length Normalize : f > f
    Normalize : f*3 > f*3
    Cross : f*3 f*3 > f*3
    Reflect : f*2 f*2 > f*2
    FaceForward : f*2 f*2 f*2 > f*2
    Refract : f*2 f*2 f > f*2
    OpVectorTimesScalar : f*2 f > f*2
    OpMatrixTimesScalar : f*2*2 f > f*2*2
    OpMatrixTimesVector : f*2*3 f*3 > f*2
    OpVectorTimesMatrix : f*3 f*3*2 > f*2
    OpMatrixTimesMatrix : f*3*2 f*2*2 > f*3*2
    OpOuterProduct : f*2 f*3 > f*2*3
    Determinant : f*2*2 > f
    Determinant : f*3*3 > f
    Determinant : f*4*4 > f
    MatrixInverse : f*2*2 > f*2*2
    MatrixInverse : f*3*3 > f*3*3";

/// These take no doubles.
pub const ELEMENTARY: &str = "
    Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh : f > f
    Exp Exp2 Log Log2 : f > f
    Pow Atan2 : f f > f";

pub const PACKING: &str = "
    OpQuantizeToF16 : f > f
    PackUnorm4x8 PackSnorm4x8 : f*4 > u
    PackUnorm2x16 PackSnorm2x16 PackHalf2x16 : f*2 > u
    UnpackUnorm4x8 UnpackSnorm4x8 : u > f*4
    UnpackUnorm2x16 UnpackSnorm2x16 UnpackHalf2x16 : u > f*2
    MatrixInverse : f*4*4 > f*4*4
    OpBitcast : f > u
    OpBitcast : i > f
    PackDouble2x32 OpBitcast : u*2 > f64
    UnpackDouble2x32 OpBitcast : f64 > u*2
    OpBitcast : u > u8*4
    OpBitcast : u8*4 > u
    OpBitcast : f16*2 > u";

/// Takes the next inputs of a type.
fn operand(ty: Type, taken: &mut HashMap<Number, usize>) -> Expression {
    if let Some((part, count)) = ty.parts() {
        let parts = (0..count).map(|_| operand(part, taken)).collect();
        return Expression::apply("OpCompositeConstruct", ty, parts);
    }
    let next = taken.entry(ty.number).or_default();
    *next += 1;
    Expression::Input(ty.number, *next - 1)
}

pub fn parse(table: &str, widths: &[u32]) -> Vec<Expression> {
    let mut expressions = Vec::new();
    for &width in widths {
        let types = |text: &str| text.split_whitespace().map(|ty| Type::parse(ty, width)).collect();
        for (names, signature) in table.lines().filter_map(|line| line.split_once(':')) {
            let (operands, results) = signature.split_once('>').expect("a result");
            let (operands, types): (Vec<_>, Vec<_>) = (types(operands), types(results));
            let mut taken = HashMap::new();
            let operands: Vec<_> = operands.iter().map(|&ty| operand(ty, &mut taken)).collect();
            expressions.extend(names.split_whitespace().map(|name| Expression::Apply {
                name: name.replace('+', " "),
                types: types.clone(),
                operands: operands.clone(),
            }));
        }
    }
    expressions
}

pub fn conversions() -> Vec<Expression> {
    let mut table = String::new();
    for from in [8, 16, 32, 64] {
        for to in [8, 16, 32, 64] {
            let (u, i, f) = (format!("u{from}"), format!("i{from}"), format!("f{from}"));
            if from != to {
                table += &format!("OpUConvert : {u} > u{to}\n OpSConvert : {i} > i{to}\n");
            }
            if from != to && from > 8 && to > 8 {
                table += &format!("OpFConvert : {f} > f{to}\n");
            }
            if from > 8 {
                table += &format!("OpConvertFToU : {f} > u{to}\n OpConvertFToS : {f} > i{to}\n");
            }
            if to > 8 {
                table += &format!("OpConvertUToF : {u} > f{to}\n OpConvertSToF : {i} > f{to}\n");
            }
        }
    }
    parse(&table, &[32])
}

/// The rows on which the reference says something about an expression.
fn pinned_rows(expression: &Expression, outcomes: &[Outcome]) -> Vec<usize> {
    let own = outcomes.iter().filter(|outcome| std::ptr::eq(outcome.expression, expression));
    own.filter(|outcome| !outcome.allowed.is_any()).map(|outcome| outcome.row).collect()
}

/// Runs each expression three ways: on inputs, with its last input constant, and all constant.
fn check(mut expressions: Vec<Expression>, controls: Controls) {
    expressions.sort_by_cached_key(capabilities);
    let (mut trial, mut random) = (Trial::new(), random(1));
    let outcomes = trial.run(&expressions, ROWS, controls);
    let (mut partly_constant, mut constant) = (Vec::new(), Vec::new());
    for expression in &expressions {
        let rows = pinned_rows(expression, &outcomes);
        assert!(rows.len() >= ROWS / 32, "the reference frees nearly all of {expression}");
        let mut fix = |chosen: &dyn Fn(&Expression) -> bool| {
            let row = rows[random.random_range(0..rows.len())];
            expression.with_constants(&mut |number, index| {
                chosen(&Expression::Input(number, index)).then(|| input(row, number, index))
            })
        };
        constant.extend([fix(&|_| true), fix(&|_| true)]);
        if let [_, _, .., last] = expression.nodes()[..] {
            partly_constant.push(fix(&|input| input == last));
        }
    }
    trial.run(&partly_constant, ROWS / 4, controls);
    trial.run(&constant, GROUP_SIZE, controls);
    trial.finish();
}

#[test]
fn integers() {
    check([parse(INTEGER, &[8, 16, 32, 64]), parse(WORD, &[32])].concat(), Controls::default());
}

#[test]
fn floats() {
    check(parse(FLOAT, &[16, 32, 64]), Controls::default());
}

#[test]
fn vectors_and_matrices() {
    check(parse(VECTOR, &[16, 32, 64]), Controls::default());
}

#[test]
fn elementary_functions() {
    check(parse(ELEMENTARY, &[16, 32]), Controls::default());
}

#[test]
fn conversions_and_packing() {
    check([conversions(), parse(PACKING, &[32])].concat(), Controls::default());
}

#[test]
fn relaxed_precision() {
    let expressions = [INTEGER, FLOAT, ELEMENTARY].map(|table| parse(table, &[32])).concat();
    let mut trial = Trial::new();
    trial.run(&expressions, ROWS, Controls { decoration: Some("RelaxedPrecision"), mode: None });
    trial.finish();
}

#[test]
fn float_controls() {
    let (expressions, mut trial) = (parse(FLOAT, &[32]), Trial::new());
    for mode in [Capability::SignedZeroInfNanPreserve, Capability::RoundingModeRTE] {
        trial.run(
            &expressions,
            ROWS,
            Controls { decoration: Some("NoContraction"), mode: Some(mode) },
        );
    }
    trial.finish();
}
