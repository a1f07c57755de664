//! The settings of a target, which come from the command line or from a target file.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use spvfuzz_ir::Code;
use spvfuzz_worker::protocol::Environment;

/// These tell the Vulkan loader which drivers to use.
pub const LOADER_VARIABLES: [&str; 3] =
    ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES"];

/// The flags that say more of a target than `--device` does, as they were given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub via: Option<String>,
    pub env: Environment,
    pub launcher: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    pub compiler: Option<String>,
    pub compile_only: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub switches: Vec<String>,
}

/// What a target file says that its compiler does not take.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Restrictions {
    /// The only ones that a variant may add.
    pub capabilities: Option<BTreeSet<u32>>,
    /// Of the newest SPIR-V version that a variant may move to.
    pub spirv_minor: Option<u8>,
    /// Kinds of transformation.
    pub skip: Vec<String>,
    /// Instructions that generated programs do without.
    pub avoid: Vec<Code>,
    /// Words with which the compiler says that it lacks a feature.
    pub unsupported: Vec<String>,
}

/// Reads `KEY=VALUE`.
pub fn parse_variable(pair: &str) -> Result<(String, String)> {
    let parts = pair.split_once('=').filter(|(key, _)| !key.is_empty() && !pair.contains('\0'));
    let (key, value) = parts.with_context(|| format!("`{pair}` is not KEY=VALUE"))?;
    Ok((key.to_owned(), value.to_owned()))
}

pub(crate) fn has_extension(spec: &str, wanted: &str) -> bool {
    Path::new(spec).extension().is_some_and(|own| own.eq_ignore_ascii_case(wanted))
}
