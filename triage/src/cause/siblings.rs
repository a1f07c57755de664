//! Instructions that can take each other's place.

use spvfuzz_ir::spirv::GlslStd450Op as Glsl;
use spvfuzz_ir::{Code, Inst, InstRef, Module, Op};

macro_rules! codes {
    ($($op:ident)* $(; $($glsl:ident)*)?) => {
        &[$(Code::Core(Op::$op),)* $($(Code::Glsl(Glsl::$glsl),)*)?]
    };
}

/// Instructions that take the same operands. The first four of each are defined for all of them, and
/// stand in for the rest.
const SIBLINGS: [&[Code]; 12] = [
    codes!(IAdd BitwiseXor BitwiseOr IMul ISub BitwiseAnd UDiv SDiv UMod SMod SRem
        ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic; UMin UMax SMin SMax),
    codes!(Not SNegate BitReverse BitCount; SAbs SSign FindILsb FindUMsb FindSMsb),
    codes!(INotEqual ULessThan SGreaterThan UGreaterThanEqual IEqual UGreaterThan SLessThan
        ULessThanEqual SLessThanEqual SGreaterThanEqual),
    codes!(FAdd FMul FSub; FMax FMin NMin NMax Step Pow Atan2),
    codes!(FNegate; FAbs Floor FSign Ceil Trunc Round RoundEven Fract Sin Cos Tan Asin Acos Atan Sinh
        Cosh Tanh Asinh Acosh Atanh Exp Exp2 Log Log2 Sqrt InverseSqrt Radians Degrees Normalize),
    codes!(FOrdLessThan FOrdGreaterThanEqual FUnordNotEqual FOrdEqual FOrdNotEqual FOrdGreaterThan
        FOrdLessThanEqual FUnordEqual FUnordLessThan FUnordLessThanEqual FUnordGreaterThan
        FUnordGreaterThanEqual),
    codes!(LogicalNotEqual LogicalOr LogicalAnd LogicalEqual),
    codes!(FAdd FMul FSub FDiv FMod FRem),
    codes!(UConvert SConvert),
    codes!(ConvertUToF ConvertSToF),
    codes!(ConvertFToS ConvertFToU),
    codes!(; Fma FMix),
];
const STAND_INS: usize = 4;

fn code_of(module: &Module, inst: &Inst) -> Code {
    module.glsl_op(inst).map_or(Code::Core(inst.op), Code::Glsl)
}

/// The instructions that an experiment puts in the place of this one.
pub fn stand_ins(module: &Module, inst: InstRef) -> Vec<Code> {
    let own = code_of(module, &module[inst]);
    let family = SIBLINGS.iter().find(|family| family.contains(&own)).copied().unwrap_or_default();
    family.iter().take(STAND_INS).copied().filter(|&code| code != own).collect()
}
