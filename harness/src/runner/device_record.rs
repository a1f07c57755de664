//! A target as findings and summaries record it.

use std::fmt;

use serde::{Deserialize, Serialize};
use spvfuzz_job::DeviceInfo;
use spvfuzz_worker::protocol::Environment;

use crate::command_line::CommandLine;
use crate::pass_control::PassControl;
use crate::settings::LOADER_VARIABLES;
use crate::setup::Setup;

/// Which compiler failed. A bug belongs to the compiler, and stays the same bug in every build.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetId {
    /// It has no version and no folder in it.
    pub compiler: String,
    /// The driver's version, as it gives it. A command has none.
    pub build: Option<String>,
}

/// The two builds of a campaign with `--baseline`, each with the way in which it was named.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Builds {
    pub tested: String,
    pub baseline: String,
}

/// All that it takes to open the same target again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceRecord {
    pub name: String,
    pub driver: String,
    pub vulkan: String,
    /// The target file that named it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The compiler's name in that file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_name: Option<String>,
    #[serde(default, skip_serializing_if = "Environment::is_empty")]
    pub env: Environment,
    /// The driver's manifest, if that named it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub icd: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launcher: Option<CommandLine>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbols: Option<String>,
    /// Set if the target is this command, and not a device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler: Option<CommandLine>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compile_only: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passes: Option<PassControl>,
}

impl DeviceRecord {
    pub(super) fn new(info: &DeviceInfo, setup: &Setup) -> Self {
        let (major, minor, patch) = info.api_version;
        // A user's own build is often chosen by a variable of their shell.
        let is_loaders_choice = setup.is_vulkan() && setup.icd().is_none();
        let inherited = (LOADER_VARIABLES.iter().filter(|_| is_loaders_choice))
            .filter_map(|&name| Some((name.to_owned(), std::env::var(name).ok()?)));
        Self {
            name: info.name.clone(),
            driver: info.driver.clone(),
            vulkan: format!("{major}.{minor}.{patch}"),
            target: setup.file.clone(),
            target_name: setup.name.clone(),
            env: inherited.chain(setup.env.clone()).collect(),
            icd: setup.icd(),
            launcher: setup.launcher.clone(),
            worker: setup.worker.clone(),
            symbols: setup.symbols.clone(),
            compiler: setup.compiler.clone(),
            compile_only: setup.compile_only,
            passes: setup.passes.clone(),
        }
    }

    /// `guilty_via` is the `--via` command, if the fault is in that.
    pub fn id(&self, guilty_via: Option<&CommandLine>) -> TargetId {
        let command = guilty_via.or(self.compiler.as_ref());
        let given = self.target_name.clone().filter(|_| guilty_via.is_none());
        // What follows in brackets may be a version, as in `llvmpipe (LLVM 15.0.6, 256 bits)`.
        let device = self.name.split(" (").next().unwrap_or_default().trim();
        TargetId {
            compiler: given.or(command.map(CommandLine::compiler_name)).unwrap_or(device.into()),
            build: command.is_none().then(|| self.driver.clone()),
        }
    }
}

impl fmt::Display for DeviceRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.compiler {
            Some(_) => f.write_str(&self.name)?,
            None => write!(f, "{} ({}, Vulkan {})", self.name, self.driver, self.vulkan)?,
        }
        self.target.iter().try_for_each(|file| write!(f, " as {file}"))?;
        self.env.iter().try_for_each(|(key, value)| write!(f, ", {key}={value}"))
    }
}
