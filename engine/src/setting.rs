//! What steps may assume about how the shader is run. A log records it, so replay needs no device.

use serde::{Deserialize, Serialize};

use crate::uniforms::KnownUniform;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Setting {
    /// A descriptor that is free for a uniform buffer of the engine's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque_buffer: Option<Descriptor>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub known_uniforms: Vec<KnownUniform>,
    /// SPIR-V capabilities that steps may add.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<u32>,
    /// The SPIR-V version, as (major, minor), up to which steps may raise the module's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_version: Option<(u8, u8)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Descriptor {
    pub set: u32,
    pub binding: u32,
}
