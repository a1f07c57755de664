//! The layout and the state with which an application created a pipeline. It is only compiled.

use serde::{Deserialize, Serialize};

use super::{Blend, DescriptorKind, FixedFunction, Topology};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recording {
    /// What the shaders use besides is added to it.
    pub layout: Vec<RecordedBinding>,
    pub push_constant_bytes: u32,
    /// `None` for a compute pipeline.
    pub draw: Option<RecordedDraw>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedBinding {
    pub set: u32,
    pub binding: u32,
    pub kind: DescriptorKind,
    pub count: u32,
    /// As `VkShaderStageFlags`.
    pub stages: u32,
}

/// Formats, masks and dynamic states are Vulkan's numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordedDraw {
    pub attributes: Vec<RecordedAttribute>,
    pub topology: Option<Topology>,
    /// Its blending is not used, since each attachment has its own.
    pub state: FixedFunction,
    pub raster: Raster,
    /// By location.
    pub color: Vec<Option<RecordedColor>>,
    pub depth_stencil_format: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedAttribute {
    pub location: u32,
    pub format: i32,
    pub offset: u32,
    pub stride: u32,
    pub per_instance: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedColor {
    pub format: i32,
    pub write_mask: u32,
    pub blend: Option<[Blend; 2]>,
}

/// State that a job's own draws leave at its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Raster {
    /// 0 stands for 1.
    pub samples: u32,
    pub min_sample_shading: Option<f32>,
    pub alpha_to_coverage: bool,
    pub culls_front: bool,
    pub culls_back: bool,
    pub is_clockwise: bool,
    pub discards: bool,
    pub dynamic_states: Vec<i32>,
}
