//! From execution modes and decorations to the rules of one float instruction.

use std::collections::BTreeSet;

use spirv::{Decoration, ExecutionMode, FPFastMathMode, FPRoundingMode, GlslStd450Op as Glsl, Op};
use spvfuzz_ir::{Id, Inst, Module, Operand};

use super::Float;
use super::float::Rounding;
use crate::Assumption;
use crate::value::{Number, Scalar};

#[derive(Clone, Copy, Debug, Default)]
struct WidthModes {
    keeps_specials: bool,
    keeps_denormals: bool,
    rounding: Option<Rounding>,
    fast_math: Option<FPFastMathMode>,
}

/// The float controls that an entry point declares, and what its job's features change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Modes {
    /// For 16, 32 and 64 bits.
    widths: [WidthModes; 3],
    /// Set with `maintenance8`.
    pub has_signed_remainders: bool,
    /// Set when any assumption is doubted. See [`crate::Options::doubted`].
    pub(super) is_doubting: bool,
    pub(super) doubts_determinants: bool,
    doubts_doubles: bool,
    doubts_regrouping: bool,
}

fn slot(width: u32) -> Option<usize> {
    [16, 32, 64].iter().position(|&known| known == width)
}

impl Modes {
    pub fn of(module: &Module, entry: Id) -> Self {
        let mut modes = Self::default();
        for (mode, parameters) in module.execution_modes(entry) {
            let width = match parameters.first() {
                Some(&Operand::Id(ty)) => super::number_of(module, ty).map(|ty| ty.width()),
                other => other.map(|operand| operand.word()),
            };
            let Some(own) = width.and_then(slot).map(|slot| &mut modes.widths[slot]) else {
                continue;
            };
            match mode {
                ExecutionMode::SignedZeroInfNanPreserve => own.keeps_specials = true,
                ExecutionMode::DenormPreserve => own.keeps_denormals = true,
                ExecutionMode::RoundingModeRTE => own.rounding = Some(Rounding::NearestEven),
                ExecutionMode::RoundingModeRTZ => own.rounding = Some(Rounding::TowardZero),
                ExecutionMode::FPFastMathDefault => {
                    let flags = parameters.get(1).and_then(|id| module.constant_u32(id.id()?));
                    own.fast_math = Some(FPFastMathMode::from_bits_retain(flags.unwrap_or(!0)));
                }
                _ => {}
            }
        }
        modes
    }

    /// Does without those of these assumptions that are about arithmetic.
    pub(crate) fn doubt(&mut self, doubted: &BTreeSet<Assumption>) {
        self.is_doubting = !doubted.is_empty();
        self.doubts_determinants = doubted.contains(&Assumption::DeterminantPrecision);
        self.doubts_doubles = doubted.contains(&Assumption::DoublePrecision);
        self.doubts_regrouping = doubted.contains(&Assumption::LimitedRegrouping);
    }

    /// The rules for arithmetic that neither decorations nor float controls bear on.
    pub(crate) fn float(&self, width: u32) -> Float {
        Float {
            regroups_freely: self.doubts_regrouping,
            may_be_single: self.doubts_doubles && width == 64,
            ..Float::new(width)
        }
    }

    /// Whether this is a NaN, an infinity or a negative zero that merely moving it need not keep.
    pub(crate) fn may_lose(&self, value: Scalar, ty: Number) -> bool {
        let (Number::Float { width }, Some(bits)) = (ty, value.bits()) else { return false };
        let range = value.float(width);
        (bits == 1 << (width - 1) || range.nan || range.min_abs().is_infinite())
            && !slot(width).is_some_and(|slot| self.widths[slot].keeps_specials)
    }

    /// The rules for the floats of one width in one instruction.
    pub(super) fn rules(&self, module: &Module, inst: &Inst, width: u32) -> Float {
        let own = slot(width).map(|slot| self.widths[slot]).unwrap_or_default();
        let has = |wanted| inst.result.is_some_and(|id| module.has_decoration(id, wanted));
        let value = |wanted| module.decoration_value(inst.result?, wanted);
        let fast_math = value(Decoration::FPFastMathMode).map(FPFastMathMode::from_bits_retain);
        let specials = FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF | FPFastMathMode::NSZ;
        let (mut precise, keeps_specials) = match fast_math.or(own.fast_math) {
            Some(flags) => {
                (specials.contains(flags), !flags.intersects(specials | FPFastMathMode::FAST))
            }
            None => (has(Decoration::NoContraction), own.keeps_specials),
        };
        let mut rounding = own.rounding;
        if let Some(mode) = value(Decoration::FPRoundingMode) {
            precise = true;
            rounding = match FPRoundingMode::from_u32(mode) {
                Some(FPRoundingMode::RTE) => Some(Rounding::NearestEven),
                Some(FPRoundingMode::RTZ) => Some(Rounding::TowardZero),
                _ => None,
            };
        }
        let basic = is_basic(inst.op);
        let tests_class = matches!(inst.op, Op::IsNan | Op::IsInf);
        let plain = self.float(width).relaxed(has(Decoration::RelaxedPrecision));
        let may_be_single = plain.may_be_single && !needs_no_rounding(module, inst);
        Float {
            precise,
            may_be_single,
            rounding: rounding.filter(|_| inst.op != Op::ExtInst && !may_be_single),
            keeps_specials: keeps_specials && (basic || tests_class || inst.op == Op::FDiv),
            keeps_denormals: own.keeps_denormals
                && (basic || module.glsl_op(inst).is_some_and(keeps_denormals)),
            ..plain
        }
    }
}

fn compares(op: Op) -> bool {
    (Op::FOrdEqual as u32..=Op::FUnordGreaterThanEqual as u32).contains(&(op as u32))
}

/// Whether the instruction only moves bits, or Vulkan's table asks for its "correct result".
fn needs_no_rounding(module: &Module, inst: &Inst) -> bool {
    use Glsl::*;
    let is_exact = |op| {
        matches!(op, FAbs | FSign | FMin | FMax | FClamp | NMin | NMax | NClamp)
            || matches!(op, Frexp | FrexpStruct | PackDouble2x32 | UnpackDouble2x32)
    };
    compares(inst.op)
        || matches!(inst.op, Op::FNegate | Op::IsNan | Op::IsInf)
        || module.glsl_op(inst).is_some_and(is_exact)
}

/// Whether the instruction must honour both `SignedZeroInfNanPreserve` and `DenormPreserve`.
fn is_basic(op: Op) -> bool {
    use Op::*;
    let multiplies = (VectorTimesScalar as u32..=Dot as u32).contains(&(op as u32));
    compares(op) || multiplies || matches!(op, FConvert | FNegate | FAdd | FSub | FMul)
}

fn keeps_denormals(op: Glsl) -> bool {
    use Glsl::*;
    matches!(op, FAbs | FSign | Radians | Degrees | FMix | Fma)
        || matches!(op, FMin | FMax | FClamp | NMin | NMax | NClamp)
}
