//! What `--device`, `--env`, `--via` or a target file says a target is, and opening it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use spvfuzz_job::files;
use spvfuzz_process::Stop;
use spvfuzz_reference::Reference;

use crate::target::Target;
use crate::via::{Behind, Via};
use crate::worker::{self, Launcher, Options, Worker};

/// That of lavapipe on most processors.
const REFERENCE_SUBGROUP_SIZE: u32 = 8;

pub type Environment = BTreeMap<String, String>;

/// Makes one more of a target, for another thread. Its process starts with its first test.
pub type Maker = Arc<dyn Fn() -> Box<dyn Target> + Send + Sync>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    /// The target file, as it was named.
    pub file: Option<String>,
    /// An index, part of a name, a driver's manifest, or `reference`.
    pub device: String,
    pub env: Environment,
    pub via: Option<Via>,
}

/// `NAME.toml`. Its paths are relative to its own folder.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TargetFile {
    device: Option<toml::Value>,
    env: Option<toml::Value>,
    via: Option<String>,
}

impl Setup {
    /// `spec` is what `--device` takes. `env` and `via` go before a target file's own.
    pub fn new(spec: &str, env: &Environment, via: Option<&str>) -> Result<Self> {
        let mut setup = match has_extension(spec, "toml") {
            true => Self::read(spec).with_context(|| spec.to_owned())?,
            false => Self { device: spec.to_owned(), ..Self::default() },
        };
        setup.env.extend(env.clone());
        setup.via = via.map(|via| Via::new(via, Path::new("."))).transpose()?.or(setup.via);
        Ok(setup)
    }

    fn read(path: &str) -> Result<Self> {
        let file: TargetFile = toml::from_str(&files::decode_text(&files::read(path.as_ref())?))?;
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
        Ok(Self {
            file: Some(path.to_owned()),
            device,
            env: env.iter().map(|pair| parse_variable(pair)).collect::<Result<_>>()?,
            via: file.via.map(|via| Via::new(&via, &folder)).transpose()?,
        })
    }

    /// Finds the device and tries it out. A `--via` command never gets less than `timeout`.
    pub fn open(&self, launcher: &Launcher, timeout: Duration, stop: &Stop) -> Result<Maker> {
        let device: Maker = if self.device.eq_ignore_ascii_case("reference") {
            Arc::new(|| Box::new(Reference::new(REFERENCE_SUBGROUP_SIZE)))
        } else {
            let launcher = Launcher { env: self.env.clone(), ..launcher.clone() };
            let choice = worker::find_device(&launcher, &self.device, stop)?;
            let first = Worker::start(&launcher, &choice, Options::default(), stop)?.sibling();
            Arc::new(move || Box::new(first.sibling()))
        };
        let (Some(via), env) = (self.via.clone(), self.env.clone()) else { return Ok(device) };
        Ok(Arc::new(move || {
            Box::new(Behind { via: via.clone(), env: env.clone(), timeout, inner: device() })
        }))
    }
}

/// Reads `KEY=VALUE`.
pub fn parse_variable(pair: &str) -> Result<(String, String)> {
    let parts = pair.split_once('=').filter(|(key, _)| !key.is_empty() && !pair.contains('\0'));
    let (key, value) = parts.with_context(|| format!("`{pair}` is not KEY=VALUE"))?;
    Ok((key.to_owned(), value.to_owned()))
}

fn has_extension(spec: &str, wanted: &str) -> bool {
    Path::new(spec).extension().is_some_and(|own| own.eq_ignore_ascii_case(wanted))
}

/// Numbers and truth values may go without quotes.
fn text(key: &str, value: toml::Value) -> Result<String> {
    ensure!(!value.is_array() && !value.is_table(), "`{key}` needs a string");
    Ok(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}
