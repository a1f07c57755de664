//! The engine as a whole. Each kind's own tests are in its file.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod hazards;
mod logs;
mod manual;
mod properties;
mod shrinking;

use std::path::PathBuf;

use spvfuzz_engine::{FuzzOptions, Shader};
use spvfuzz_reference::Reference;

fn in_repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The files of the built-in corpus that end so, sorted.
fn corpus(suffix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(in_repository("shaders/built")).unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.to_string_lossy().ends_with(suffix));
    paths.sort();
    paths
}

fn shader(name: &str) -> Shader {
    Shader::from_bytes(&std::fs::read(in_repository("shaders/built").join(name)).unwrap()).unwrap()
}

/// As in a campaign on a device that has everything.
fn options() -> FuzzOptions {
    let donors = corpus(".spv")
        .into_iter()
        .map(|path| Shader::from_bytes(&std::fs::read(path).unwrap()).unwrap());
    let capabilities = Reference::new(8).info().capabilities.clone();
    FuzzOptions::default()
        .donors(donors.collect())
        .opaque_buffer(0, 31)
        .capabilities(capabilities)
        .max_version(1, 6)
}
