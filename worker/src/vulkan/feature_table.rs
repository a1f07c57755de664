//! The feature structs and extensions that bear on shaders, as the Vulkan registry lays them out.

use Source::{Core, Extension, Promoted, UpTo1_1};

/// When a device knows a feature struct.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// From this minor version of Vulkan on.
    Core(u32),
    /// With any of these extensions. One that was promoted from a vendor's shares its struct.
    Extension(&'static str),
    /// With the extension, or from Vulkan 1.3 on.
    Promoted(&'static str),
    /// With the extension, but not beside `VkPhysicalDeviceVulkan12Features`.
    UpTo1_1(&'static str),
}

/// Each struct's source, its `sType` and its members in order. A `-` is a member that stays off.
/// Plain numbers and names let this reach structs that are newer than `ash`.
#[rustfmt::skip]
pub(super) const STRUCTS: &[(Source, i32, &str)] = &[
    (Core(1), 1_000_059_000,
        "robustBufferAccess fullDrawIndexUint32 imageCubeArray independentBlend geometryShader
        tessellationShader sampleRateShading dualSrcBlend logicOp multiDrawIndirect
        drawIndirectFirstInstance depthClamp depthBiasClamp fillModeNonSolid depthBounds
        wideLines largePoints alphaToOne multiViewport samplerAnisotropy textureCompressionETC2
        textureCompressionASTC_LDR textureCompressionBC occlusionQueryPrecise
        pipelineStatisticsQuery vertexPipelineStoresAndAtomics fragmentStoresAndAtomics
        shaderTessellationAndGeometryPointSize shaderImageGatherExtended
        shaderStorageImageExtendedFormats shaderStorageImageMultisample
        shaderStorageImageReadWithoutFormat shaderStorageImageWriteWithoutFormat
        shaderUniformBufferArrayDynamicIndexing shaderSampledImageArrayDynamicIndexing
        shaderStorageBufferArrayDynamicIndexing shaderStorageImageArrayDynamicIndexing
        shaderClipDistance shaderCullDistance shaderFloat64 shaderInt64 shaderInt16
        shaderResourceResidency shaderResourceMinLod - - - - - - - - - variableMultisampleRate
        inheritedQueries"),
    (Core(1), 1_000_083_000,
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16
        storageInputOutput16"),
    (Core(1), 1_000_053_001, "multiview"),
    (Extension("VK_KHR_portability_subset"), 1_000_163_000,
        "constantAlphaColorBlendFactors events imageViewFormatReinterpretation
        imageViewFormatSwizzle imageView2DOn3DImage multisampleArrayImage
        mutableComparisonSamplers pointPolygons samplerMipLodBias separateStencilMaskRef
        shaderSampleRateInterpolationFunctions tessellationIsolines tessellationPointMode
        triangleFans vertexAttributeAccessBeyondStride"),
    (Core(1), 1_000_120_000, "variablePointersStorageBuffer variablePointers"),
    (Core(1), 1_000_063_000, "shaderDrawParameters"),
    (Core(2), 51,
        "samplerMirrorClampToEdge - storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess
        storagePushConstant8 shaderBufferInt64Atomics shaderSharedInt64Atomics shaderFloat16
        shaderInt8 descriptorIndexing shaderInputAttachmentArrayDynamicIndexing
        shaderUniformTexelBufferArrayDynamicIndexing
        shaderStorageTexelBufferArrayDynamicIndexing shaderUniformBufferArrayNonUniformIndexing
        shaderSampledImageArrayNonUniformIndexing shaderStorageBufferArrayNonUniformIndexing
        shaderStorageImageArrayNonUniformIndexing shaderInputAttachmentArrayNonUniformIndexing
        shaderUniformTexelBufferArrayNonUniformIndexing
        shaderStorageTexelBufferArrayNonUniformIndexing - - - - - - - - - runtimeDescriptorArray
        - scalarBlockLayout - uniformBufferStandardLayout shaderSubgroupExtendedTypes - - - bufferDeviceAddress -
        - vulkanMemoryModel vulkanMemoryModelDeviceScope
        vulkanMemoryModelAvailabilityVisibilityChains shaderOutputViewportIndex
        shaderOutputLayer subgroupBroadcastDynamicId"),
    (UpTo1_1("VK_KHR_8bit_storage"), 1_000_177_000,
        "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8"),
    (UpTo1_1("VK_KHR_shader_atomic_int64"), 1_000_180_000,
        "shaderBufferInt64Atomics shaderSharedInt64Atomics"),
    (UpTo1_1("VK_KHR_shader_float16_int8"), 1_000_082_000, "shaderFloat16 shaderInt8"),
    (UpTo1_1("VK_EXT_descriptor_indexing"), 1_000_161_001,
        "shaderInputAttachmentArrayDynamicIndexing shaderUniformTexelBufferArrayDynamicIndexing
        shaderStorageTexelBufferArrayDynamicIndexing shaderUniformBufferArrayNonUniformIndexing
        shaderSampledImageArrayNonUniformIndexing shaderStorageBufferArrayNonUniformIndexing
        shaderStorageImageArrayNonUniformIndexing shaderInputAttachmentArrayNonUniformIndexing
        shaderUniformTexelBufferArrayNonUniformIndexing
        shaderStorageTexelBufferArrayNonUniformIndexing - - - - - - - - - runtimeDescriptorArray"),
    (UpTo1_1("VK_EXT_scalar_block_layout"), 1_000_221_000, "scalarBlockLayout"),
    (UpTo1_1("VK_KHR_uniform_buffer_standard_layout"), 1_000_253_000,
        "uniformBufferStandardLayout"),
    (UpTo1_1("VK_KHR_shader_subgroup_extended_types"), 1_000_175_000,
        "shaderSubgroupExtendedTypes"),
    (UpTo1_1("VK_KHR_vulkan_memory_model"), 1_000_211_000,
        "vulkanMemoryModel vulkanMemoryModelDeviceScope
        vulkanMemoryModelAvailabilityVisibilityChains"),
    (Promoted("VK_EXT_shader_demote_to_helper_invocation"), 1_000_276_000,
        "shaderDemoteToHelperInvocation"),
    (Promoted("VK_KHR_shader_terminate_invocation"), 1_000_215_000, "shaderTerminateInvocation"),
    (Promoted("VK_EXT_subgroup_size_control"), 1_000_225_002,
        "subgroupSizeControl computeFullSubgroups"),
    (Promoted("VK_KHR_zero_initialize_workgroup_memory"), 1_000_325_000,
        "shaderZeroInitializeWorkgroupMemory"),
    (Promoted("VK_KHR_shader_integer_dot_product"), 1_000_280_000, "shaderIntegerDotProduct"),
    (Promoted("VK_KHR_maintenance4"), 1_000_413_000, "maintenance4"),
    (Extension("VK_EXT_shader_atomic_float"), 1_000_260_000,
        "shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd shaderBufferFloat64Atomics
        shaderBufferFloat64AtomicAdd shaderSharedFloat32Atomics shaderSharedFloat32AtomicAdd
        shaderSharedFloat64Atomics shaderSharedFloat64AtomicAdd shaderImageFloat32Atomics
        shaderImageFloat32AtomicAdd"),
    (Extension("VK_EXT_shader_atomic_float2"), 1_000_273_000,
        "shaderBufferFloat16Atomics shaderBufferFloat16AtomicAdd shaderBufferFloat16AtomicMinMax
        shaderBufferFloat32AtomicMinMax shaderBufferFloat64AtomicMinMax
        shaderSharedFloat16Atomics shaderSharedFloat16AtomicAdd shaderSharedFloat16AtomicMinMax
        shaderSharedFloat32AtomicMinMax shaderSharedFloat64AtomicMinMax
        shaderImageFloat32AtomicMinMax"),
    (Extension("VK_EXT_shader_image_atomic_int64"), 1_000_234_000, "shaderImageInt64Atomics"),
    (Extension("VK_KHR_shader_clock"), 1_000_181_000, "shaderSubgroupClock shaderDeviceClock"),
    (Extension("VK_EXT_fragment_shader_interlock"), 1_000_251_000,
        "fragmentShaderSampleInterlock fragmentShaderPixelInterlock
        fragmentShaderShadingRateInterlock"),
    (Extension("VK_KHR_fragment_shader_barycentric VK_NV_fragment_shader_barycentric"),
        1_000_203_000, "fragmentShaderBarycentric"),
    (Extension("VK_KHR_fragment_shading_rate"), 1_000_226_003,
        "pipelineFragmentShadingRate primitiveFragmentShadingRate"),
    (Extension("VK_KHR_workgroup_memory_explicit_layout"), 1_000_336_000,
        "workgroupMemoryExplicitLayout workgroupMemoryExplicitLayoutScalarBlockLayout
        workgroupMemoryExplicitLayout8BitAccess workgroupMemoryExplicitLayout16BitAccess"),
    (Extension("VK_KHR_shader_subgroup_uniform_control_flow"), 1_000_323_000,
        "shaderSubgroupUniformControlFlow"),
    (Extension("VK_KHR_shader_maximal_reconvergence"), 1_000_434_000, "shaderMaximalReconvergence"),
    (Extension("VK_KHR_shader_quad_control"), 1_000_235_000, "shaderQuadControl"),
    (Extension("VK_KHR_shader_subgroup_rotate"), 1_000_416_000,
        "shaderSubgroupRotate shaderSubgroupRotateClustered"),
    (Extension("VK_KHR_shader_expect_assume"), 1_000_544_000, "shaderExpectAssume"),
    (Extension("VK_KHR_shader_float_controls2"), 1_000_528_000, "shaderFloatControls2"),
    (Extension("VK_KHR_shader_fma"), 1_000_579_000,
        "shaderFmaFloat16 shaderFmaFloat32 shaderFmaFloat64"),
    (Extension("VK_KHR_shader_bfloat16"), 1_000_141_000,
        "shaderBFloat16Type shaderBFloat16DotProduct"),
    (Extension("VK_EXT_shader_float8"), 1_000_567_000, "shaderFloat8"),
    (Extension("VK_EXT_shader_long_vector"), 1_000_635_000, "longVector"),
    (Extension("VK_KHR_compute_shader_derivatives VK_NV_compute_shader_derivatives"),
        1_000_201_000, "computeDerivativeGroupQuads computeDerivativeGroupLinear"),
    (Extension("VK_EXT_shader_replicated_composites"), 1_000_564_000, "shaderReplicatedComposites"),
    (Extension("VK_KHR_shader_relaxed_extended_instruction"), 1_000_558_000,
        "shaderRelaxedExtendedInstruction"),
    (Extension("VK_INTEL_shader_integer_functions2"), 1_000_209_000, "shaderIntegerFunctions2"),
    (Extension("VK_NV_shader_sm_builtins"), 1_000_154_000, "shaderSMBuiltins"),
    (Extension("VK_NV_shader_atomic_float16_vector"), 1_000_563_000, "shaderFloat16VectorAtomics"),
    (Extension("VK_ARM_shader_core_builtins"), 1_000_497_000, "shaderCoreBuiltins"),
    (Extension("VK_EXT_shader_subgroup_partitioned"), 1_000_662_000, "shaderSubgroupPartitioned"),
    (Extension("VK_EXT_depth_clamp_zero_one VK_KHR_depth_clamp_zero_one"), 1_000_421_000,
        "depthClampZeroOne"),
    (Extension("VK_KHR_cooperative_matrix"), 1_000_506_000,
        "cooperativeMatrix cooperativeMatrixRobustBufferAccess"),
    (Extension("VK_EXT_robustness2 VK_KHR_robustness2"), 1_000_286_000,
        "robustBufferAccess2 robustImageAccess2 nullDescriptor"),
    (Promoted("VK_EXT_image_robustness"), 1_000_335_000, "robustImageAccess"),
    (Extension("VK_KHR_maintenance8"), 1_000_574_000, "maintenance8"),
    (Extension("VK_EXT_mesh_shader"), 1_000_328_000, "taskShader meshShader"),
];

/// These change the code that drivers generate, so they are on only for jobs that need them.
pub(super) const ON_REQUEST: [&str; 10] = [
    "taskShader",
    "meshShader",
    "robustBufferAccess",
    "robustBufferAccess2",
    "robustImageAccess",
    "robustImageAccess2",
    "nullDescriptor",
    "cooperativeMatrixRobustBufferAccess",
    "maintenance8",
    ADDRESSES,
];
pub(super) const ADDRESSES: &str = "bufferDeviceAddress";

/// Extensions to turn on besides those of the structs and those that SPIR-V extensions need.
pub(super) const OTHER_EXTENSIONS: &[&str] = &[
    "VK_KHR_create_renderpass2",
    "VK_KHR_format_feature_flags2",
    "VK_KHR_sampler_mirror_clamp_to_edge",
    "VK_KHR_spirv_1_4",
];

/// What only made-up pipelines use, from Vulkan 1.3 on. Other jobs get a device without it.
#[rustfmt::skip]
pub(super) const MADE_UP_STRUCTS: &[(Source, i32, &str)] = &[
    (Extension("VK_KHR_acceleration_structure"), 1_000_150_013, "accelerationStructure"),
    (Extension("VK_KHR_ray_tracing_pipeline"), 1_000_347_000,
        "rayTracingPipeline - - - rayTraversalPrimitiveCulling"),
    (Extension("VK_KHR_ray_query"), 1_000_348_013, "rayQuery"),
    (Extension("VK_KHR_ray_tracing_maintenance1"), 1_000_386_000, "rayTracingMaintenance1"),
    (Extension("VK_KHR_ray_tracing_position_fetch"), 1_000_481_000, "rayTracingPositionFetch"),
    (Extension("VK_KHR_maintenance5"), 1_000_470_000, "maintenance5"),
];
pub(super) const MADE_UP_EXTENSION: &str = "VK_KHR_deferred_host_operations";
