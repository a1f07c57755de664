//! The interpreter as a device.

use spirv::Capability;
use spvfuzz_job::Job;
use spvfuzz_job::expect;
use spvfuzz_job::{DeviceInfo, Outputs};

use crate::run::{Schedules, run};
use crate::{Expected, Judgement, Options, Refusal};

/// Why the interpreter cannot stand in for a device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoSample {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("line {0} expects a value that Vulkan leaves undefined or less precise")]
    Open(u32),
}

/// Gives one result that a conforming device may give.
#[derive(Clone, Debug)]
pub struct Reference {
    info: DeviceInfo,
}

const CAPABILITIES: &[Capability] = {
    use Capability::*;
    &[
        Matrix,
        Shader,
        Geometry,
        GeometryPointSize,
        Tessellation,
        TessellationPointSize,
        MeshShadingEXT,
        ClipDistance,
        CullDistance,
        SampleRateShading,
        StencilExportEXT,
        Float16,
        Float64,
        Int8,
        Int16,
        Int64,
        Int64Atomics,
        AtomicFloat32AddEXT,
        AtomicFloat32MinMaxEXT,
        PhysicalStorageBufferAddresses,
        WorkgroupMemoryExplicitLayoutKHR,
        StorageBuffer16BitAccess,
        UniformAndStorageBuffer16BitAccess,
        StoragePushConstant16,
        StorageInputOutput16,
        StorageBuffer8BitAccess,
        UniformAndStorageBuffer8BitAccess,
        StoragePushConstant8,
        DotProduct,
        DotProductInputAll,
        DotProductInput4x8BitPacked,
        SignedZeroInfNanPreserve,
        DenormPreserve,
        RoundingModeRTE,
        RoundingModeRTZ,
        VariablePointers,
        VariablePointersStorageBuffer,
        CooperativeMatrixKHR,
        VulkanMemoryModel,
        VulkanMemoryModelDeviceScope,
        UniformBufferArrayDynamicIndexing,
        SampledImageArrayDynamicIndexing,
        StorageBufferArrayDynamicIndexing,
        StorageImageArrayDynamicIndexing,
        ShaderNonUniform,
        UniformTexelBufferArrayDynamicIndexing,
        StorageTexelBufferArrayDynamicIndexing,
        UniformBufferArrayNonUniformIndexing,
        SampledImageArrayNonUniformIndexing,
        StorageBufferArrayNonUniformIndexing,
        StorageImageArrayNonUniformIndexing,
        UniformTexelBufferArrayNonUniformIndexing,
        StorageTexelBufferArrayNonUniformIndexing,
        DerivativeControl,
        DemoteToHelperInvocation,
        DrawParameters,
        InterpolationFunction,
        GroupNonUniform,
        GroupNonUniformVote,
        GroupNonUniformArithmetic,
        GroupNonUniformBallot,
        GroupNonUniformShuffle,
        GroupNonUniformShuffleRelative,
        GroupNonUniformClustered,
        GroupNonUniformQuad,
        GroupNonUniformRotateKHR,
        Sampled1D,
        Image1D,
        SampledBuffer,
        ImageBuffer,
        SampledCubeArray,
        ImageCubeArray,
        ImageQuery,
        MinLod,
        ImageGatherExtended,
        InputAttachment,
        StorageImageExtendedFormats,
        StorageImageReadWithoutFormat,
        StorageImageWriteWithoutFormat,
    ]
};

/// `VkShaderStageFlags` for vertex, fragment and compute shaders.
const ALL_STAGES: u32 = 0x01 | 0x10 | 0x20;

impl Reference {
    /// `subgroup_size` is a power of two from 1 to 128. Jobs are refused at any other.
    pub fn new(subgroup_size: u32) -> Self {
        let info = DeviceInfo {
            name: "reference".to_owned(),
            driver: format!("spvfuzz-diff {}", env!("CARGO_PKG_VERSION")),
            api_version: (1, 3, 0),
            subgroup_size,
            subgroup_size_range: (subgroup_size, subgroup_size),
            capabilities: CAPABILITIES.iter().map(|&capability| capability as u32).collect(),
            subgroup_stages: ALL_STAGES,
            sub_pixel_precision_bits: 8,
            sub_texel_precision_bits: 8,
            mipmap_precision_bits: 8,
            loop_cap: None,
            matrix_products: Vec::new(),
            most_fixed_subgroups: None,
        };
        Self { info }
    }

    fn sample(&self, job: &Job, input: usize) -> Result<Outputs, NoSample> {
        let options = Options { fixed_subgroups: true, ..Options::default() };
        let Judgement { outputs: expected, .. } =
            run(job, input, &self.info, &options, Schedules::One)?;
        let outputs = expected.iter().map(|expected| expected.sample().into()).collect();
        // A sample of something left open must not pass for a wrong value.
        let failed = if input == 0 { expect::check(job, &outputs) } else { Vec::new() };
        if !failed.is_empty() {
            let doubts: Vec<_> = expected.iter().map(Expected::doubts).collect();
            let verdicts = expect::check_with_doubts(job, &outputs, &doubts);
            if verdicts.failed.is_empty() {
                return Err(NoSample::Open(failed[0].line));
            }
        }
        Ok(outputs)
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    pub fn run(&self, job: &Job) -> Result<Vec<Outputs>, NoSample> {
        (0..job.input_count()).map(|input| self.sample(job, input)).collect()
    }
}
