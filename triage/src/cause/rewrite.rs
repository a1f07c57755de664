//! The changes that experiments make, and that take a known cause out of a shader.

use std::collections::BTreeMap;

use spvfuzz_ir::spirv::GlslStd450Op as Glsl;
use spvfuzz_ir::{
    Code, Editor, Id, Inst, InstRef, Module, Op, Operand, Section, Type, TypeKind, Use,
};
use spvfuzz_job::{DataType, DescriptorKind, DeviceInfo, ScalarType, tools};

use super::{Cause, Need, marks};
use crate::case::Case;
use crate::draft::{Draft, buffer_variable};
use crate::oracle::Oracle;
use crate::reduce;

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

pub fn is_integer_op(name: &str) -> bool {
    SIBLINGS[0].iter().any(|&code| is_named(code, name))
}

fn is_named(code: Code, name: &str) -> bool {
    match code {
        Code::Core(op) => format!("{op:?}") == name,
        Code::Glsl(op) => format!("{op:?}") == name,
    }
}

pub fn siblings(module: &Module, inst: InstRef) -> Vec<Code> {
    let own = code_of(module, &module[inst]);
    let family = SIBLINGS.iter().find(|family| family.contains(&own)).copied().unwrap_or_default();
    family.iter().take(STAND_INS).copied().filter(|&code| code != own).collect()
}

pub fn swap(edit: &mut Editor<'_>, inst: InstRef, code: Code) -> Option<()> {
    let (ty, skipped) = (edit[inst].ty?, usize::from(edit[inst].op == Op::ExtInst));
    let operands = Vec::from_iter(edit[inst].ids().skip(skipped));
    let new = match code {
        Code::Core(op) => Inst::typed(op, ty, operands),
        Code::Glsl(op) => edit.glsl(op, ty, operands),
    };
    edit.replace(inst, new);
    Some(())
}

/// Passes operands through selections on a uniform, so that the compiler knows nothing of them.
pub fn veil(draft: &mut Draft, uses: &[Use]) -> Option<()> {
    let (kind, word) = (DescriptorKind::Uniform, DataType::scalar(ScalarType::Uint(32)));
    let binding = draft.bind("veil", kind, word, 1u32.to_le_bytes().to_vec());
    let mut edit = draft.edit();
    let ([uint, boolean], zero) =
        ([Type::U32, Type::Bool].map(|ty| edit.type_id(&ty)), edit.u32(0));
    let buffer = buffer_variable(&mut edit, "veil", (kind, binding), &[(uint, 0)]);
    let pointer = edit.pointer_type(edit.pointee(buffer)?.0, uint);
    for &usage in uses {
        let (at, value) = (edit.site_of(usage)?, edit[usage.inst].id(usage.operand)?);
        let member = edit.value(at, Op::AccessChain, pointer, [buffer, zero]);
        let loaded = edit.value(at, Op::Load, uint, [member]);
        let mut always = edit.value(at, Op::INotEqual, boolean, [loaded, zero]);
        let ty = edit.type_of(value)?;
        if let (_, lanes @ 2..) = edit.lanes(ty) {
            let vector = edit.vector_type(boolean, lanes);
            always = edit.value(at, Op::CompositeConstruct, vector, vec![always; lanes as usize]);
        }
        let other = edit.constant_of(ty, &[u64::from(marks::number(&edit, value) == Some(0.0))]);
        let veiled = edit.value(at, Op::Select, ty, [always, value, other]);
        edit.set_operand(usage, veiled);
    }
    edit.complete_interfaces();
    Some(())
}

pub fn encode(module: &Module, ty: Id, value: f64) -> u64 {
    match module.lane_kind(ty) {
        TypeKind::Float { width: 16 } => half::f16::from_f64(value).to_bits().into(),
        TypeKind::Float { width: 32 } => (value as f32).to_bits().into(),
        TypeKind::Float { .. } => value.to_bits(),
        _ => value as i64 as u64,
    }
}

/// Gives every scalar type another, in a copy. `None` if that changes nothing.
pub fn retype(draft: &Draft, change: impl Fn(TypeKind) -> TypeKind) -> Option<Draft> {
    let (mut new, old) = (draft.clone(), &draft.module);
    let mut edit = new.edit();
    let mut first: BTreeMap<Vec<u32>, Id> = BTreeMap::new();
    let mut is_changed = false;
    for &inst in old.section(Section::Globals) {
        let Some(id) = old[inst].result else { continue };
        let literals = match (old[inst].op, change(old.type_kind(id))) {
            (Op::TypeInt, TypeKind::Int { width, signed }) => vec![width, signed.into()],
            (Op::TypeFloat, TypeKind::Float { width }) => vec![width],
            (Op::Constant | Op::SpecConstant, _) => recoded(old, &edit, inst)?,
            _ => Vec::new(),
        };
        if !literals.is_empty() {
            edit.modify(inst, |own| {
                own.operands = literals.into_iter().map(Operand::Literal).collect()
            });
            is_changed |= edit[inst].operands != old[inst].operands;
        }
        if matches!(
            old[inst].op,
            Op::TypeInt
                | Op::TypeFloat
                | Op::TypeVector
                | Op::TypeMatrix
                | Op::TypePointer
                | Op::TypeFunction
        ) {
            let key = [old[inst].op as u32].into_iter().chain(edit[inst].words_from(0)).collect();
            let kept = *first.entry(key).or_insert(id);
            if kept != id {
                for user in edit.uses(id).to_vec() {
                    let to = |own| if own == id { kept } else { own };
                    edit.modify(user, |user| {
                        user.ty = user.ty.map(to);
                        user.map_ids(to);
                    });
                }
                edit.remove(inst);
            }
        }
    }
    for inst in marks::subjects(old) {
        let converts =
            matches!(old[inst].op, Op::UConvert | Op::SConvert | Op::FConvert | Op::Bitcast);
        let from = edit[inst].id(0).and_then(|id| edit.type_of(id));
        if converts && from == edit[inst].ty {
            edit.modify(inst, |own| own.op = Op::CopyObject);
        }
    }
    is_changed.then_some(new)
}

/// The words of a constant whose type may have changed. The limits of a type stay its limits.
fn recoded(old: &Module, new: &Module, inst: InstRef) -> Option<Vec<u32>> {
    let mut words = old[inst].words_from(0).map(u64::from);
    let bits = words.next()? | words.next().unwrap_or(0) << 32;
    let ty = new[inst].ty?;
    let (bits, width) = match (old.type_kind(old[inst].ty?), new.type_kind(ty)) {
        (TypeKind::Int { width: from, .. }, TypeKind::Int { width, signed }) => {
            let value = (bits << (64 - from)) as i64 >> (64 - from);
            let is_near_limit = from != width && value.unsigned_abs() >> (from - 2) != 0;
            let top = if is_near_limit { (value << (64 - from)) >> (64 - width) } else { value };
            let shifted = top << (64 - width);
            (
                if signed {
                    (shifted >> (64 - width)) as u64
                } else {
                    shifted as u64 >> (64 - width)
                },
                width,
            )
        }
        (from, to @ TypeKind::Float { width }) if from != to => {
            (encode(new, ty, marks::number(old, old[inst].result?)?), width)
        }
        _ => return Some(Vec::new()),
    };
    Some([bits as u32, (bits >> 32) as u32][..width.div_ceil(32) as usize].to_vec())
}

fn is_veiled(mark: &str) -> bool {
    marks::is_about_constant(mark) || mark.starts_with(marks::OF)
}

pub fn is_gentle(need: &Need) -> bool {
    need.marks.iter().any(|mark| marks::is_hint(mark) || is_veiled(mark))
        || SIBLINGS.iter().any(|family| family.iter().any(|&code| is_named(code, &need.name)))
}

/// Whether the shader means what it did.
fn take_out(draft: &mut Draft, cause: &Cause, others: &[Cause]) -> Option<bool> {
    let (sites, module) = (cause.sites(&draft.module), &draft.module);
    let Some(need) = cause.needs.first().filter(|_| !sites.is_empty()) else { return Some(true) };
    if need.marks.iter().any(|mark| marks::is_hint(mark)) {
        sites.into_iter().for_each(|site| reduce::drop_hints(&mut draft.edit(), site));
        return Some(true);
    }
    let is_local = sites.iter().all(|&site| module.block_of(site).is_some());
    if is_local && need.marks.iter().any(|mark| is_veiled(mark)) {
        let uses = sites.iter().flat_map(|&inst| {
            marks::operands(module, inst).into_iter().map(move |(operand, _)| Use { inst, operand })
        });
        let uses = Vec::from_iter(uses);
        return veil(draft, &uses).map(|()| true);
    }
    if !is_gentle(need) {
        *draft = reduce::without(draft.clone(), &sites)?;
        return Some(false);
    }
    for site in sites {
        // A stand-in must not be the trigger of another cause.
        let is_trigger = |module: &Module| {
            let name = marks::name(module, site);
            let mut firsts = others.iter().filter_map(|other| other.needs.first());
            firsts.any(|need| need.name == name && need.marks.is_subset(&marks::of(module, site)))
        };
        let (codes, mut edit) = (siblings(&draft.module, site), draft.edit());
        codes.into_iter().find(|&code| swap(&mut edit, site, code).is_some() && !is_trigger(&edit));
    }
    Some(false)
}

/// The case without what these causes need, and its oracle. `None` if that is invalid or undefined.
pub fn clear(
    (case, oracle): (&Case, &Oracle),
    causes: &[Cause],
    device: &DeviceInfo,
) -> Option<(Case, Oracle)> {
    let mut draft = Draft::open(case, case.shader)?;
    let mut keeps_meaning = true;
    for cause in causes {
        keeps_meaning &= take_out(&mut draft, cause, causes)?;
    }
    let cleared = draft.to_case();
    (cleared.words() == case.words() || tools::validate(cleared.words()).is_ok()).then_some(())?;
    let oracle = match oracle {
        Oracle::Judged(_) if !keeps_meaning => Oracle::judge(&cleared.job, device).ok()?,
        Oracle::Baseline(_) if !keeps_meaning => return None,
        same => same.clone(),
    };
    Some((cleared, oracle))
}
