//! One stage of a pipeline: its entry point, specialization, workgroups and subgroups.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Arc;

use ash::vk::{self, PipelineShaderStageCreateFlags as Flags};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass};
use spvfuzz_ir::{Module, Section, TypeKind};

use super::{Checked, Support, at_most, instructions, invalid, require, stages, unsupported};
use spvfuzz_job::reflect::{self, BlockRules, Interface, ReflectError};
use spvfuzz_job::{PipelineStage, Stage, SubgroupControl, SubgroupSize, Topology, rules};

pub struct StagePlan {
    pub stage: vk::ShaderStageFlags,
    pub words: Arc<[u32]>,
    pub entry_point: CString,
    pub interface: Interface,
    pub constants: Vec<vk::SpecializationMapEntry>,
    pub constant_data: Vec<u8>,
    pub flags: Flags,
    pub subgroup_size: Option<u32>,
    /// Each with its first operand, or 0.
    pub modes: Vec<(ExecutionMode, u32)>,
    pub writes_point_size: bool,
}

impl StagePlan {
    /// `module` is what `words` hold.
    pub(super) fn new(
        stage: &PipelineStage,
        module: &Module,
        words: &Arc<[u32]>,
        support: &Support,
    ) -> Checked<Self> {
        let interface =
            Interface::of(module, stage.stage, &stage.entry_point, &stage.specialization);
        let interface = interface.map_err(|error| match error {
            ReflectError::NoEntryPoint { .. } => invalid!("{error}"),
            ReflectError::Unsupported(_) => unsupported!("{error}"),
        })?;
        if let Some(rule) = rules::broken_rules(module, stage).iter().find(|rule| rule.is_certain) {
            return Err(invalid!("{}", rule.text));
        }
        check_block_layout(module, &stage.specialization, |name| support.has(name))?;
        instructions::check(module, stage.stage, &interface, support)?;
        check_workgroup(stage.stage, &interface, support)?;
        let constants = constants(module, &stage.specialization)?;
        let entry = |(index, &id): (u32, _)| vk::SpecializationMapEntry {
            constant_id: id,
            offset: index * 4,
            size: 4,
        };
        let modes = module.execution_modes(interface.functions[0]);
        let modes =
            modes.map(|(mode, operands)| (mode, operands.first().map_or(0, |it| it.word())));
        let mut plan = StagePlan {
            modes: modes.collect(),
            writes_point_size: !matches!(stage.stage, Stage::Compute | Stage::Fragment)
                && reflect::used_built_ins(module, stage.stage, &interface, StorageClass::Output)
                    .contains(&BuiltIn::PointSize),
            stage: vk::ShaderStageFlags::from_raw(stage.stage.flag()),
            words: words.clone(),
            entry_point: CString::new(&*stage.entry_point).map_err(|error| invalid!("{error}"))?,
            interface,
            constants: (0..).zip(constants.keys()).map(entry).collect(),
            constant_data: constants.values().flat_map(|bits| bits.to_ne_bytes()).collect(),
            flags: Flags::empty(),
            subgroup_size: None,
        };
        stages::check_limits(stage.stage, &plan, support)?;
        let has_matrices = module.capabilities().any(|own| own == Capability::CooperativeMatrixKHR);
        if has_matrices
            && (stage.stage != Stage::Compute
                || !reflect::has_matrices(module, &stage.specialization, &support.matrix_products))
        {
            return Err(unsupported!("the device has no cooperative matrices of these shapes"));
        }
        let fully_populated = stage.subgroup.fully_populated || has_matrices;
        plan.control_subgroups(SubgroupControl { fully_populated, ..stage.subgroup }, support)?;
        Ok(plan)
    }

    pub fn has(&self, mode: ExecutionMode) -> bool {
        self.modes.iter().any(|own| own.0 == mode)
    }

    /// What feeds it, if it is a geometry shader.
    pub fn topology(&self) -> Option<Topology> {
        self.modes.iter().find_map(|own| Topology::feeding(own.0))
    }

    pub fn name(&self) -> String {
        format!("{:?}", self.stage).to_lowercase().replace("_ext", "").replace('_', " ")
    }

    fn control_subgroups(&mut self, control: SubgroupControl, support: &Support) -> Checked {
        let (least, most) = support.subgroups.size_range;
        if control.varying_size {
            require(support, "subgroupSizeControl", "a varying subgroup size")?;
            self.flags |= Flags::ALLOW_VARYING_SUBGROUP_SIZE;
        }
        if let Some(required) = control.required_size {
            if control.varying_size {
                return Err(invalid!("the subgroup size cannot be both required and varying"));
            }
            let size = match required {
                SubgroupSize::Min => least,
                SubgroupSize::Max => most,
                SubgroupSize::Exactly(size) => size,
            };
            self.require_subgroup_size(size, support)?;
        }
        if control.fully_populated {
            require(support, "computeFullSubgroups", "filling every subgroup")?;
            if self.stage != vk::ShaderStageFlags::COMPUTE {
                return Err(invalid!("only a compute shader's subgroups can be fully populated"));
            }
            let usual = if control.varying_size { most } else { support.subgroups.size };
            let size = self.subgroup_size.unwrap_or(usual);
            if self.interface.workgroup_size.is_some_and(|[x, ..]| !x.is_multiple_of(size)) {
                return Err(unsupported!("the workgroup's width is no multiple of {size} lanes"));
            }
            self.flags |= Flags::REQUIRE_FULL_SUBGROUPS;
        }
        Ok(())
    }

    fn require_subgroup_size(&mut self, size: u32, support: &Support) -> Checked {
        require(support, "subgroupSizeControl", "a required subgroup size")?;
        let subgroups = &support.subgroups;
        let (least, most) = subgroups.size_range;
        if !size.is_power_of_two()
            || !(least..=most).contains(&size)
            || !subgroups.required_size_stages.contains(self.stage)
        {
            return Err(unsupported!("the device cannot give this stage subgroups of {size}"));
        }
        self.subgroup_size = Some(size);
        let count = self.interface.workgroup_size.map_or(0, invocations).div_ceil(size.into());
        at_most(count, subgroups.most_in_workgroup, "subgroups in a workgroup")
    }
}

/// `has` says whether the device has a feature.
fn check_block_layout(
    module: &Module,
    specialization: &[(u32, u32)],
    has: impl Fn(&str) -> bool,
) -> Checked {
    let feature = |class| match class {
        StorageClass::Workgroup => Some("workgroupMemoryExplicitLayoutScalarBlockLayout"),
        StorageClass::Uniform
        | StorageClass::StorageBuffer
        | StorageClass::PhysicalStorageBuffer
        | StorageClass::ShaderRecordBufferKHR
        | StorageClass::PushConstant => Some("scalarBlockLayout"),
        _ => None,
    };
    // Most devices and modules need no check, and this runs for every variant.
    if has("scalarBlockLayout")
        && module.extensions().all(|name| name != "SPV_KHR_workgroup_memory_explicit_layout")
    {
        return Ok(());
    }
    let rules_for = |class| {
        let is_extended = class == StorageClass::Uniform && !has("uniformBufferStandardLayout");
        let rules = if is_extended { BlockRules::Extended } else { BlockRules::Base };
        (!has(feature(class)?)).then_some(rules)
    };
    let Some((class, block)) = reflect::misplaced_block(module, specialization, rules_for) else {
        return Ok(());
    };
    let name = module.debug_name(block).unwrap_or_else(|| block.to_string());
    let feature = feature(class).unwrap_or_default();
    Err(unsupported!("the layout of the block `{name}` needs {feature}, which the device lacks"))
}

fn check_workgroup(stage: Stage, interface: &Interface, support: &Support) -> Checked {
    let (core, mesh) = (&support.limits, &support.mesh_limits);
    let (most_bytes, most_size, most_invocations) = match stage {
        Stage::Task => (
            mesh.max_task_shared_memory_size,
            mesh.max_task_work_group_size,
            mesh.max_task_work_group_invocations,
        ),
        Stage::Mesh => (
            mesh.max_mesh_shared_memory_size,
            mesh.max_mesh_work_group_size,
            mesh.max_mesh_work_group_invocations,
        ),
        _ => (
            core.max_compute_shared_memory_size,
            core.max_compute_work_group_size,
            core.max_compute_work_group_invocations,
        ),
    };
    at_most(interface.workgroup_bytes, most_bytes, "bytes of workgroup memory")?;
    let Some(size) = interface.workgroup_size else { return Ok(()) };
    if size.contains(&0) {
        return Err(invalid!("the workgroup size {size:?} is empty"));
    }
    for (size, most) in size.into_iter().zip(most_size) {
        at_most(size, most, "invocations on one axis of a workgroup")?;
    }
    at_most(invocations(size), most_invocations, "invocations in a workgroup")
}

fn invocations(size: [u32; 3]) -> u64 {
    size.into_iter().fold(1, |product, axis| product.saturating_mul(axis.into()))
}

/// One value for each `SpecId`: the last that is given.
fn constants(module: &Module, given: &[(u32, u32)]) -> Checked<BTreeMap<u32, u32>> {
    let constants: BTreeMap<u32, u32> = given.iter().copied().collect();
    let declared =
        module.section_insts(Section::Globals).filter(|inst| inst.op == Op::SpecConstant);
    for id in declared.filter_map(|inst| inst.result) {
        if let Some(spec_id) = module.decoration_value(id, Decoration::SpecId)
            && let TypeKind::Int { width, .. } | TypeKind::Float { width } = module.value_kind(id)
            && width != 32
            && constants.contains_key(&spec_id)
        {
            return Err(invalid!("specialization constant {spec_id} has {width} bits, not 32"));
        }
    }
    Ok(constants)
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::tools;

    use super::*;

    #[test]
    fn a_block_is_refused_unless_the_device_has_a_feature_for_its_layout() {
        let refusals = |block: &str| {
            let glsl = format!(
                "#version 450\n#extension GL_EXT_scalar_block_layout : require
                 layout(binding = 0) {block};\nvoid main() {{}}"
            );
            let words = tools::compile_glsl(&glsl, Stage::Compute, None).unwrap();
            let module = Module::from_words(&words).unwrap();
            ["", "uniformBufferStandardLayout", "scalarBlockLayout"].map(|feature| {
                let refusal = check_block_layout(&module, &[], |name| name == feature).err();
                refusal.is_some_and(|own| own.to_string().contains("`B` needs scalarBlockLayout"))
            })
        };
        assert_eq!(refusals("layout(scalar) buffer B { vec3 v[2]; }"), [true, true, false]);
        assert_eq!(refusals("layout(std430) uniform B { float f[2]; }"), [true, false, false]);
        assert_eq!(refusals("layout(std430) buffer B { float f[2]; }"), [false; 3]);
    }
}
