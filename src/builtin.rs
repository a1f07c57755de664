//! The built-in corpus: the files of `shaders/built`.

use spvfuzz_engine::Shader;

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

pub fn scripts() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|&(name, _)| name).filter(|name| name.ends_with(".amber"))
}

pub fn read(name: &str) -> std::io::Result<Vec<u8>> {
    let found = FILES.iter().find(|(each, _)| *each == name);
    found.map(|(_, bytes)| bytes.to_vec()).ok_or_else(|| std::io::ErrorKind::NotFound.into())
}

/// The default donors of functions.
pub fn donors() -> Vec<Shader> {
    let modules = FILES.iter().filter(|(name, _)| name.ends_with(".spv"));
    modules.filter_map(|(_, bytes)| Shader::from_bytes(bytes).ok()).collect()
}
