//! The features and extensions that Amber must be told to turn on, since it reads none off a module.

use std::collections::BTreeSet;

use spirv::Capability;
use spvfuzz_ir::{Module, Version};

use crate::{AddressMode, Job, Pipeline, Stage};

/// The feature that allows a capability, if Amber has a name for it.
fn feature_for(capability: Capability) -> Option<&'static str> {
    use Capability::*;
    Some(match capability {
        Float64 => "shaderFloat64",
        Int64 => "shaderInt64",
        Int16 => "shaderInt16",
        Float16 => "Float16Int8Features.shaderFloat16",
        Int8 => "Float16Int8Features.shaderInt8",
        Geometry => "geometryShader",
        Tessellation => "tessellationShader",
        TessellationPointSize | GeometryPointSize => "shaderTessellationAndGeometryPointSize",
        ImageGatherExtended => "shaderImageGatherExtended",
        StorageImageMultisample | ImageMSArray => "shaderStorageImageMultisample",
        StorageImageExtendedFormats => "shaderStorageImageExtendedFormats",
        StorageImageReadWithoutFormat => "shaderStorageImageReadWithoutFormat",
        StorageImageWriteWithoutFormat => "shaderStorageImageWriteWithoutFormat",
        UniformBufferArrayDynamicIndexing => "shaderUniformBufferArrayDynamicIndexing",
        SampledImageArrayDynamicIndexing => "shaderSampledImageArrayDynamicIndexing",
        StorageBufferArrayDynamicIndexing => "shaderStorageBufferArrayDynamicIndexing",
        StorageImageArrayDynamicIndexing => "shaderStorageImageArrayDynamicIndexing",
        ClipDistance => "shaderClipDistance",
        CullDistance => "shaderCullDistance",
        ImageCubeArray | SampledCubeArray => "imageCubeArray",
        SampleRateShading | InterpolationFunction => "sampleRateShading",
        SparseResidency => "shaderResourceResidency",
        MinLod => "shaderResourceMinLod",
        MultiViewport => "multiViewport",
        VariablePointers => "VariablePointerFeatures.variablePointers",
        VariablePointersStorageBuffer => "VariablePointerFeatures.variablePointersStorageBuffer",
        VulkanMemoryModel => "VulkanMemoryModelFeatures.vulkanMemoryModel",
        VulkanMemoryModelDeviceScope => "VulkanMemoryModelFeatures.vulkanMemoryModelDeviceScope",
        StorageBuffer8BitAccess => "Storage8BitFeatures.storageBuffer8BitAccess",
        UniformAndStorageBuffer8BitAccess => {
            "Storage8BitFeatures.uniformAndStorageBuffer8BitAccess"
        }
        StoragePushConstant8 => "Storage8BitFeatures.storagePushConstant8",
        StorageBuffer16BitAccess => "Storage16BitFeatures.storageBuffer16BitAccess",
        UniformAndStorageBuffer16BitAccess => {
            "Storage16BitFeatures.uniformAndStorageBuffer16BitAccess"
        }
        StoragePushConstant16 => "Storage16BitFeatures.storagePushConstant16",
        StorageInputOutput16 => "Storage16BitFeatures.storageInputOutput16",
        GroupNonUniform => "SubgroupSupportedOperations.basic",
        GroupNonUniformVote => "SubgroupSupportedOperations.vote",
        GroupNonUniformArithmetic => "SubgroupSupportedOperations.arithmetic",
        GroupNonUniformBallot => "SubgroupSupportedOperations.ballot",
        GroupNonUniformShuffle => "SubgroupSupportedOperations.shuffle",
        GroupNonUniformShuffleRelative => "SubgroupSupportedOperations.shuffleRelative",
        GroupNonUniformClustered => "SubgroupSupportedOperations.clustered",
        GroupNonUniformQuad => "SubgroupSupportedOperations.quad",
        PhysicalStorageBufferAddresses => "BufferDeviceAddressFeatures.bufferDeviceAddress",
        CooperativeMatrixKHR => "CooperativeMatrixFeaturesKHR.cooperativeMatrix",
        _ => return None,
    })
}

/// The device extension that goes with a SPIR-V extension, or with a group of features.
fn extension_for(name: &str) -> Option<&'static str> {
    Some(match name {
        "Float16Int8Features" => "VK_KHR_shader_float16_int8",
        "SubgroupSizeControl" => "VK_EXT_subgroup_size_control",
        "ZeroInitializeWorkgroupMemoryFeatures" => "VK_KHR_zero_initialize_workgroup_memory",
        "VariablePointerFeatures" | "SPV_KHR_variable_pointers" => "VK_KHR_variable_pointers",
        "VulkanMemoryModelFeatures" | "SPV_KHR_vulkan_memory_model" => "VK_KHR_vulkan_memory_model",
        "Storage8BitFeatures" | "SPV_KHR_8bit_storage" => "VK_KHR_8bit_storage",
        "Storage16BitFeatures" | "SPV_KHR_16bit_storage" => "VK_KHR_16bit_storage",
        "BufferDeviceAddressFeatures" => "VK_KHR_buffer_device_address",
        "SPV_EXT_shader_atomic_float_min_max" => "VK_EXT_shader_atomic_float2",
        "CooperativeMatrixFeaturesKHR" => "VK_KHR_cooperative_matrix",
        "SPV_KHR_storage_buffer_storage_class" => "VK_KHR_storage_buffer_storage_class",
        "SPV_KHR_float_controls" => "VK_KHR_shader_float_controls",
        "SPV_KHR_float_controls2" => "VK_KHR_shader_float_controls2",
        "SPV_KHR_non_semantic_info" => "VK_KHR_shader_non_semantic_info",
        "SPV_KHR_terminate_invocation" => "VK_KHR_shader_terminate_invocation",
        "SPV_KHR_integer_dot_product" => "VK_KHR_shader_integer_dot_product",
        "SPV_KHR_shader_draw_parameters" => "VK_KHR_shader_draw_parameters",
        "SPV_KHR_shader_clock" => "VK_KHR_shader_clock",
        "SPV_KHR_multiview" => "VK_KHR_multiview",
        "SPV_KHR_shader_ballot" => "VK_EXT_shader_subgroup_ballot",
        "SPV_KHR_subgroup_vote" => "VK_EXT_shader_subgroup_vote",
        "SPV_KHR_subgroup_rotate" => "VK_KHR_shader_subgroup_rotate",
        "SPV_KHR_maximal_reconvergence" => "VK_KHR_shader_maximal_reconvergence",
        "SPV_KHR_subgroup_uniform_control_flow" => "VK_KHR_shader_subgroup_uniform_control_flow",
        "SPV_KHR_workgroup_memory_explicit_layout" => "VK_KHR_workgroup_memory_explicit_layout",
        "SPV_EXT_demote_to_helper_invocation" => "VK_EXT_shader_demote_to_helper_invocation",
        "SPV_EXT_descriptor_indexing" => "VK_EXT_descriptor_indexing",
        "SPV_EXT_shader_atomic_float_add" => "VK_EXT_shader_atomic_float",
        "SPV_GOOGLE_decorate_string" => "VK_GOOGLE_decorate_string",
        "SPV_GOOGLE_hlsl_functionality1" => "VK_GOOGLE_hlsl_functionality1",
        "SPV_GOOGLE_user_type" => "VK_GOOGLE_user_type",
        _ => return None,
    })
}

fn zeroes_workgroup_memory(module: &Module) -> bool {
    let workgroup = Some(spirv::StorageClass::Workgroup as u32);
    let mut globals = module.section_insts(spvfuzz_ir::Section::Globals);
    globals.any(|inst| {
        inst.op == spirv::Op::Variable && inst.literal(0) == workgroup && inst.id(1).is_some()
    })
}

fn pipeline_features(job: &Job, pipeline: &Pipeline) -> Vec<&'static str> {
    let can_store = pipeline.bindings.iter().any(|binding| binding.kind.is_writable());
    let features = pipeline.stages.iter().flat_map(|stage| {
        // Of the shaders that we make up, only one that records other stages' outputs stores.
        let shader = &job.shaders[stage.shader];
        let is_recorder = stage.stage == Stage::Fragment && shader.generated;
        let (stores, control) = (can_store && (!shader.generated || is_recorder), stage.subgroup);
        [
            (stores && stage.stage == Stage::Fragment, "fragmentStoresAndAtomics"),
            (stores && stage.stage < Stage::Fragment, "vertexPipelineStoresAndAtomics"),
            (control.fully_populated, "SubgroupSizeControl.computeFullSubgroups"),
            (
                control.varying_size || control.required_size.is_some(),
                "SubgroupSizeControl.subgroupSizeControl",
            ),
        ]
    });
    let fixed = pipeline.graphics.iter().flat_map(|graphics| graphics.state.features());
    features.chain(fixed).filter_map(|(is_needed, feature)| is_needed.then_some(feature)).collect()
}

fn with_own<'a>(derived: BTreeSet<&'a str>, own: &'a [String]) -> BTreeSet<&'a str> {
    derived.into_iter().chain(own.iter().map(String::as_str)).collect()
}

pub fn lines(job: &Job) -> Vec<String> {
    let modules: Vec<_> =
        job.shaders.iter().filter_map(|it| Module::from_words(&it.words).ok()).collect();
    let capabilities = modules.iter().flat_map(Module::capabilities);
    let mut features: BTreeSet<_> = capabilities.filter_map(feature_for).collect();
    features.extend(job.pipelines.iter().flat_map(|pipeline| pipeline_features(job, pipeline)));
    if modules.iter().any(zeroes_workgroup_memory) {
        features
            .insert("ZeroInitializeWorkgroupMemoryFeatures.shaderZeroInitializeWorkgroupMemory");
    }
    let features = with_own(features, &job.features);
    let mut extensions = BTreeSet::new();
    extensions
        .extend(features.iter().filter_map(|feature| extension_for(feature.split_once('.')?.0)));
    extensions.extend(
        modules.iter().flat_map(Module::extensions).filter_map(|name| extension_for(&name)),
    );
    if job
        .samplers
        .iter()
        .any(|sampler| sampler.address_modes.contains(&AddressMode::MirrorClampToEdge))
    {
        extensions.insert("VK_KHR_sampler_mirror_clamp_to_edge");
    }
    let mut lines = Vec::new();
    match modules.iter().map(Module::version).max() {
        Some(Version(1, 4)) => {
            extensions.extend(["VK_KHR_shader_float_controls", "VK_KHR_spirv_1_4"])
        }
        Some(Version(1, minor @ 5..)) => {
            lines.push(format!("# Needs Vulkan 1.{0}: amber -v 1.{0}", minor - 3))
        }
        _ => {}
    }
    let extensions = with_own(extensions, &job.device_extensions);
    lines.extend(job.instance_extensions.iter().map(|name| format!("INSTANCE_EXTENSION {name}")));
    lines.extend(extensions.iter().map(|name| format!("DEVICE_EXTENSION {name}")));
    lines.extend(features.iter().map(|name| format!("DEVICE_FEATURE {name}")));
    lines
}
