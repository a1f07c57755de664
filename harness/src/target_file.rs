//! `NAME.toml`. Its paths are relative to its own folder.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use spirv::Capability;
use spvfuzz_ir::Code;
use spvfuzz_job::files;

use crate::settings::{Flags, Restrictions, has_extension, parse_variable};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TargetFile {
    device: Option<toml::Value>,
    env: Option<toml::Value>,
    via: Option<String>,
    launcher: Option<String>,
    compiler: Option<String>,
    #[serde(alias = "compile-only")]
    compile_only: bool,
    #[serde(alias = "switch")]
    switches: Vec<String>,
    unsupported: Vec<String>,
    capabilities: Option<Vec<Capability>>,
    spirv: Option<toml::Value>,
    skip: Vec<String>,
    avoid: Vec<Code>,
}

/// What a target file says.
pub(crate) struct Settings {
    pub device: String,
    pub flags: Flags,
    pub restrictions: Restrictions,
    /// The file's folder, where its commands run.
    pub folder: PathBuf,
}

pub(crate) fn read(path: &str) -> Result<Settings> {
    let file: TargetFile = toml::from_str(&files::decode_text(&files::read(path.as_ref())?))?;
    let TargetFile { via, launcher, compiler, compile_only, unsupported, skip, avoid, .. } = file;
    ensure!(file.device.is_none() || compiler.is_none(), "it names both a device and a compiler");
    let folder = std::path::absolute(path)?.with_file_name("");
    let mut device = file.device.map_or(Ok("0".to_owned()), |value| text("device", value))?;
    if has_extension(&device, "json") {
        device = folder.join(device).display().to_string();
    }
    let env = match file.env {
        None => Vec::new(),
        Some(toml::Value::Array(list)) => {
            list.into_iter().map(|pair| text("env", pair)).collect::<Result<_>>()?
        }
        Some(toml::Value::Table(table)) => (table.into_iter())
            .map(|(key, value)| Ok(format!("{key}={}", text(&key, value)?)))
            .collect::<Result<_>>()?,
        Some(pair) => vec![text("env", pair)?],
    };
    let env = env.iter().map(|pair| parse_variable(pair)).collect::<Result<_>>()?;
    let minor = |value| {
        let minor = text("spirv", value)?.strip_prefix("1.").and_then(|minor| minor.parse().ok());
        minor.context("`spirv` needs a version such as \"1.3\"")
    };
    let restrictions = Restrictions {
        capabilities: file.capabilities.map(|list| list.into_iter().map(|it| it as u32).collect()),
        spirv_minor: file.spirv.map(minor).transpose()?,
        skip,
        avoid,
        unsupported,
    };
    let flags = Flags { env, via, launcher, compiler, compile_only, switches: file.switches };
    Ok(Settings { device, flags, restrictions, folder })
}

/// Numbers and truth values may go without quotes.
fn text(key: &str, value: toml::Value) -> Result<String> {
    ensure!(!value.is_array() && !value.is_table(), "`{key}` needs a string");
    Ok(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}
