//! `NAME.toml`. Its paths are relative to its own folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use spirv::Capability;
use spvfuzz_ir::Code;
use spvfuzz_job::files;

use crate::pass_control::PassControl;
use crate::settings::{Flags, Restrictions, has_extension, parse_variable};

/// How the names end of variables that hold only paths, such as `LD_LIBRARY_PATH` and `VK_DRIVER_FILES`.
const PATH_VARIABLES: [&str; 8] =
    ["PATH", "_FILE", "_FILES", "_FILENAMES", "DIR", "_DIRS", "GCOV_PREFIX", "LD_PRELOAD"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TargetFile {
    device: Option<toml::Value>,
    name: Option<String>,
    env: Option<toml::Value>,
    models: Vec<String>,
    via: Option<String>,
    launcher: Option<String>,
    worker: Option<String>,
    symbols: Option<String>,
    compiler: Option<String>,
    #[serde(alias = "compile-only")]
    compile_only: bool,
    #[serde(alias = "switch")]
    switches: Vec<String>,
    passes: Option<PassControl>,
    unsupported: Vec<String>,
    capabilities: Option<Vec<Capability>>,
    spirv: Option<toml::Value>,
    skip: Vec<String>,
    avoid: Vec<Code>,
}

/// What a target file says.
pub(crate) struct Settings {
    pub device: String,
    pub name: Option<String>,
    pub flags: Flags,
    pub models: Vec<(String, String)>,
    pub symbols: Option<String>,
    pub passes: Option<PassControl>,
    pub restrictions: Restrictions,
    /// The file's folder, where its commands run.
    pub folder: PathBuf,
}

pub(crate) fn read(path: &str) -> Result<Settings> {
    let file: TargetFile = toml::from_str(&files::decode_text(&files::read(path.as_ref())?))?;
    let TargetFile { via, launcher, compiler, compile_only, unsupported, skip, avoid, .. } = file;
    ensure!(file.device.is_none() || compiler.is_none(), "it names both a device and a compiler");
    ensure!(
        file.models.is_empty() || file.name.is_some(),
        "`models` needs a `name` for the compiler, so that a bug has one signature on all of them"
    );
    // A signature is one line, whose parts and note are set apart by these characters.
    let is_plain = |name: &String| {
        !name.is_empty() && name.trim() == name && !name.contains([';', '#', '"', '\n'])
    };
    ensure!(file.name.iter().all(is_plain), "`name` needs a few words, with no `;`, `#` or quote");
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
    let models = file.models.iter().map(|pair| parse_variable(pair)).collect::<Result<_>>()?;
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
    let symbols = file.symbols.map(|symbols| folder.join(symbols).display().to_string());
    if let Some(symbols) = &symbols {
        ensure!(Path::new(symbols).is_dir(), "`symbols` needs a folder, and {symbols} is not one");
    }
    let (worker, switches, passes) = (file.worker, file.switches, file.passes);
    passes.iter().try_for_each(PassControl::check).context("[passes]")?;
    let flags = Flags { env, via, launcher, worker, compiler, compile_only, switches };
    Ok(Settings { device, name: file.name, flags, models, symbols, passes, restrictions, folder })
}

/// A variable's value, with each relative path in it starting at `folder`. Most values are no paths,
/// so a word is taken for one only if its form, its variable or a file of that name says so.
pub(crate) fn with_absolute_paths(key: &str, value: &str, folder: &Path) -> String {
    let holds_paths = PATH_VARIABLES.iter().any(|end| key.ends_with(end));
    let resolve = |word: &str| {
        let path = folder.join(word.strip_prefix("./").unwrap_or(word));
        let is_path = match (holds_paths, word.contains('/')) {
            // The dynamic loader replaces words such as `$ORIGIN`.
            _ if word.is_empty() || word.starts_with('$') => false,
            _ if word.starts_with("./") || word.starts_with("../") => true,
            (true, true) => true,
            (true, false) | (false, true) => path.exists(),
            (false, false) => false,
        };
        if is_path { path.display().to_string() } else { word.to_owned() }
    };
    // The dynamic loader also takes spaces between the libraries to preload.
    let separators = if key == "LD_PRELOAD" { &[':', ' '][..] } else { &[':'] };
    Vec::from_iter(value.split(separators).map(resolve)).join(":")
}

/// Numbers and truth values may go without quotes.
fn text(key: &str, value: toml::Value) -> Result<String> {
    ensure!(!value.is_array() && !value.is_table(), "`{key}` needs a string");
    Ok(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_file_can_be_read() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../targets");
        let paths = folder.read_dir().unwrap().map(|own| own.unwrap().path().display().to_string());
        let paths = Vec::from_iter(paths.filter(|path| has_extension(path, "toml")));
        assert!(!paths.is_empty());
        for path in paths {
            read(&path).with_context(|| path.clone()).unwrap();
        }
    }

    #[test]
    fn only_paths_are_made_absolute() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("shaders/old")).unwrap();
        for (key, value, expected) in [
            ("LD_PRELOAD", "build/a.so libasan.so.8:/b.so", "@/build/a.so:libasan.so.8:/b.so"),
            ("LD_LIBRARY_PATH", "shaders::$ORIGIN/lib", "@/shaders::$ORIGIN/lib"),
            ("DUMP", "./new:../new:shaders/old", "@/new:@/../new:@/shaders/old"),
            ("RADV_DEBUG", "shaders", "shaders"),
            ("EDIT", "s/a b/c/", "s/a b/c/"),
        ] {
            let expected = expected.replace('@', folder.path().to_str().unwrap());
            assert_eq!(with_absolute_paths(key, value, folder.path()), expected);
        }
    }
}
