//! What a job needs to know of a device, and what it gets back from one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Bytes;
use crate::reflect::MatrixProduct;

/// What one input set gave: the bytes of each of [`super::Job::observations`], in that order.
pub type Outputs = Vec<Bytes>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub name: String,
    /// The driver's name and version, as it gives them.
    pub driver: String,
    /// Vulkan's (major, minor, patch).
    pub api_version: (u32, u32, u32),
    pub subgroup_size: u32,
    /// The least and the most lanes that a shader's subgroups may really have.
    pub subgroup_size_range: (u32, u32),
    /// Set if a compute pipeline can require full subgroups of one size: how many a workgroup may have.
    pub most_fixed_subgroups: Option<u32>,
    /// The SPIR-V capabilities that a shader may declare.
    pub capabilities: BTreeSet<u32>,
    /// The stages, as `VkShaderStageFlags`, in which subgroup operations work.
    pub subgroup_stages: u32,
    pub sub_pixel_precision_bits: u32,
    pub sub_texel_precision_bits: u32,
    pub mipmap_precision_bits: u32,
    /// Set if a probe showed that the driver cuts loops short after this many iterations in all.
    pub loop_cap: Option<u64>,
    #[serde(default)]
    pub matrix_products: Vec<MatrixProduct>,
}
