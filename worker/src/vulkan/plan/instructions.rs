//! Features that single instructions and execution modes need, beyond their capabilities.

use ash::vk::ShaderFloatControlsIndependence as Independence;
use spirv::{ExecutionMode as Mode, Op, Scope, StorageClass};
use spvfuzz_ir::{Inst, Module, Section, TypeKind};

use super::{Checked, Support, require, unsupported};
use crate::vulkan::support::SUBGROUP_STAGES;
use spvfuzz_job::Stage;
use spvfuzz_job::reflect::Interface;

pub(super) fn check(
    module: &Module,
    stage: Stage,
    interface: &Interface,
    support: &Support,
) -> Checked {
    for (mode, operands) in module.execution_modes(interface.functions[0]) {
        let width = operands.first().map_or(0, |operand| operand.word());
        if let Some(needs) = mode_needs(mode, width) {
            require(support, &needs, format_args!("the execution mode {mode:?}"))?;
        }
    }
    let modes = module.execution_modes(interface.functions[0]);
    let modes = modes.filter_map(|(mode, operands)| Some((mode, operands.first()?.word())));
    check_independence(&Vec::from_iter(modes), support.float_independence)?;
    let code = interface.functions.iter().flat_map(|&function| module.body(function));
    for inst in code.chain(module.section(Section::Globals).iter().copied()) {
        let inst = &module[inst];
        let needs = [
            subgroup_needs(module, inst, stage),
            atomic_needs(module, inst),
            store_needs(module, inst, stage),
            other_needs(module, inst, stage),
        ];
        for needs in needs.iter().flatten() {
            require(support, needs, format_args!("Op{:?}, as it is used here,", inst.op))?;
        }
    }
    Ok(())
}

/// Valid-usage statements 06289 to 06292. A width with no mode may behave either way, so only two
/// modes that are both given can conflict.
fn check_independence(modes: &[(Mode, u32)], independence: [Independence; 2]) -> Checked {
    let opposites = [
        [Mode::DenormPreserve, Mode::DenormFlushToZero],
        [Mode::RoundingModeRTE, Mode::RoundingModeRTZ],
    ];
    for ([one, other], independence) in opposites.into_iter().zip(independence) {
        let tied_widths: &[u32] = match independence {
            Independence::ALL => &[],
            Independence::TYPE_32_ONLY => &[16, 64],
            _ => &[16, 32, 64],
        };
        let width_of = |mode| tied_widths.iter().find(|&&width| modes.contains(&(mode, width)));
        if let (Some(width), Some(other_width)) = (width_of(one), width_of(other)) {
            return Err(unsupported!(
                "the device cannot use {one:?} for {width}-bit floats together with {other:?} for \
                 {other_width}-bit floats"
            ));
        }
    }
    Ok(())
}

fn mode_needs(mode: Mode, width: u32) -> Option<String> {
    Some(match mode {
        Mode::DenormPreserve
        | Mode::DenormFlushToZero
        | Mode::SignedZeroInfNanPreserve
        | Mode::RoundingModeRTE
        | Mode::RoundingModeRTZ => format!("shader{mode:?}Float{width}"),
        Mode::LocalSizeId => "maintenance4".to_owned(),
        Mode::SubgroupUniformControlFlowKHR => "shaderSubgroupUniformControlFlow".to_owned(),
        Mode::MaximallyReconvergesKHR => "shaderMaximalReconvergence".to_owned(),
        _ => return None,
    })
}

fn is_subgroup_operation(op: Op) -> bool {
    (Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32).contains(&(op as u32))
        || op == Op::GroupNonUniformRotateKHR
}

fn subgroup_needs(module: &Module, inst: &Inst, stage: Stage) -> Option<String> {
    let is_barrier = inst.op == Op::ControlBarrier && scope(module, inst) == Some(Scope::Subgroup);
    (is_barrier || is_subgroup_operation(inst.op)).then(|| {
        format!(
            "SubgroupSupportedStages.{}",
            SUBGROUP_STAGES.split(' ').nth(stage as usize).unwrap_or("")
        )
    })
}

fn atomic_needs(module: &Module, inst: &Inst) -> Option<String> {
    let suffix = match inst.op {
        Op::AtomicFAddEXT => "AtomicAdd",
        Op::AtomicFMinEXT | Op::AtomicFMaxEXT => "AtomicMinMax",
        op if is_integer_atomic(op) => "Atomics",
        _ => return None,
    };
    let (class, ty) = module.pointee(inst.id(0)?)?;
    let memory = match class {
        StorageClass::Workgroup => "Shared",
        StorageClass::Image => "Image",
        _ => "Buffer",
    };
    match module.type_kind(ty) {
        TypeKind::Int { width: 64, .. } => Some(format!("shader{memory}Int64Atomics")),
        TypeKind::Float { width } => Some(format!("shader{memory}Float{width}{suffix}")),
        _ => None,
    }
}

/// Loads, stores and exchanges among them take floats too.
fn is_integer_atomic(op: Op) -> bool {
    (Op::AtomicLoad as u32..=Op::AtomicXor as u32).contains(&(op as u32))
}

fn store_needs(module: &Module, inst: &Inst, stage: Stage) -> Option<String> {
    let feature = match stage {
        Stage::Fragment => "fragmentStoresAndAtomics",
        _ if stage < Stage::Fragment => "vertexPipelineStoresAndAtomics",
        _ => return None,
    };
    let writes = match inst.op {
        Op::ImageWrite | Op::ImageTexelPointer => true,
        op if matches!(op, Op::Store | Op::CopyMemory) || is_integer_atomic(op) => {
            matches!(
                module.pointee(inst.id(0)?)?.0,
                StorageClass::StorageBuffer | StorageClass::Uniform
            )
        }
        _ => false,
    };
    writes.then(|| feature.to_owned())
}

fn other_needs(module: &Module, inst: &Inst, stage: Stage) -> Option<String> {
    let is_extended = |ty| match module.lane_kind(ty) {
        TypeKind::Int { width, .. } => width != 32,
        kind => kind == TypeKind::Float { width: 16 },
    };
    let needs = match inst.op {
        Op::Variable
            if inst.id(1).is_some() && inst.literal(0)? == StorageClass::Workgroup as u32 =>
        {
            "shaderZeroInitializeWorkgroupMemory"
        }
        Op::ReadClockKHR if scope(module, inst)? == Scope::Device => "shaderDeviceClock",
        Op::ReadClockKHR => "shaderSubgroupClock",
        Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap
            if !matches!(stage, Stage::Fragment | Stage::Compute) =>
        {
            "quadOperationsInAllStages"
        }
        op if is_subgroup_operation(op) && is_extended(inst.ty?) => "shaderSubgroupExtendedTypes",
        _ => return None,
    };
    Some(needs.to_owned())
}

fn scope(module: &Module, inst: &Inst) -> Option<Scope> {
    Scope::from_u32(module.constant_u32(inst.id(0)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn float_modes_may_differ_only_as_far_as_the_device_allows() {
        let levels = [Independence::ALL, Independence::TYPE_32_ONLY, Independence::NONE];
        let denormals = |widths: [u32; 2]| {
            let modes = [(Mode::DenormPreserve, widths[0]), (Mode::DenormFlushToZero, widths[1])];
            levels.map(|level| check_independence(&modes, [level, Independence::ALL]).is_ok())
        };
        assert_eq!(denormals([16, 32]), [true, true, false]);
        assert_eq!(denormals([64, 16]), [true, false, false]);
        let rounding = |second| {
            let modes = [(Mode::RoundingModeRTE, 32), (second, 64)];
            check_independence(&modes, [Independence::ALL, Independence::NONE]).is_ok()
        };
        assert!(rounding(Mode::RoundingModeRTE) && !rounding(Mode::RoundingModeRTZ));
    }
}
