//! Finds the files of a corpus, and reads each into a job or a bare module.

mod discover;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};

use spvfuzz_ir::{Module, Version, words_from_bytes};

use crate::input_error::Error as Cause;
pub use crate::input_error::ErrorKind;
use crate::tools::{self, Language, Source};
use crate::{Job, PipelineStage, Shader, Stage};
use crate::{amber, files, synth, vkrunner};
pub use discover::{Entry, Found, discover};

pub const FILE_TYPES: &str =
    ".amber, .shader_test, .foz, .spv or .spvasm file, or GLSL such as .comp, .frag or .vert";

#[derive(Clone, Debug, PartialEq)]
pub enum Loaded {
    Script(Job),
    /// A valid module, with no inputs given.
    Module(Vec<u32>),
}

/// Shown as `file:line: cause`, or `file: cause`, where the cause may start with a word offset.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub path: PathBuf,
    pub kind: ErrorKind,
    pub line: Option<u32>,
    pub message: String,
}

impl Error {
    pub fn new(path: &Path, Cause { kind, line, message }: Cause) -> Self {
        Self { path: path.to_owned(), kind, line, message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.path.display(), self.message)
    }
}

#[derive(Clone, Copy)]
enum FileType {
    Script,
    VkRunner,
    Archive,
    Binary,
    Text(Language),
}

impl FileType {
    fn of(path: &Path) -> Result<Self, Cause> {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "amber" | "vkscript" => Ok(Self::Script),
            "shader_test" | "vk_shader_test" => Ok(Self::VkRunner),
            "foz" => Ok(Self::Archive),
            "spv" => Ok(Self::Binary),
            "spvasm" => Ok(Self::Text(Language::Assembly)),
            other => (Stage::of_extension(other).map(|stage| Self::Text(Language::Glsl(stage))))
                .ok_or_else(|| Cause::bad(format!("not a {FILE_TYPES}"))),
        }
    }
}

pub fn is_archive(path: &Path) -> bool {
    matches!(FileType::of(path), Ok(FileType::Archive))
}

/// Whether the file holds a bare module, and so gets a job for each of its entry points.
pub fn is_module(path: &Path) -> bool {
    matches!(FileType::of(path), Ok(FileType::Binary | FileType::Text(_)))
}

/// The entry points of a bare module after the first, each with its index in
/// [`synth::entry_points`]. A file that cannot be read has none, and [`load`] says why.
///
/// This is asked of every file of a corpus, so only a module that seems to have several is parsed.
pub fn later_entry_points(path: &Path) -> Vec<(usize, PipelineStage)> {
    let module = || {
        let words = match FileType::of(path).ok()? {
            FileType::Binary => words_from_bytes(&files::read(path).ok()?).ok()?,
            FileType::Text(Language::Assembly) => {
                let text = files::decode_text(&files::read(path).ok()?);
                text.matches("OpEntryPoint").nth(1)?;
                tools::assemble(&text, Some(Version(1, 6))).ok()?
            }
            _ => return None,
        };
        let shader = Shader { name: String::new(), words: words.into(), generated: false };
        shader.declared(spirv::Op::EntryPoint).nth(1)?;
        Module::from_words(&shader.words).ok()
    };
    module().iter().flat_map(synth::entry_points).enumerate().skip(1).collect()
}

pub fn load(path: &Path) -> Result<Loaded, Error> {
    let bytes = FileType::of(path).and_then(|_| files::read(path).map_err(Cause::bad));
    load_bytes(path, &bytes.map_err(|cause| Error::new(path, cause))?)
}

/// Reads what the file `name` would hold. Other files that it names are looked for beside that.
pub fn load_bytes(name: impl AsRef<Path>, bytes: &[u8]) -> Result<Loaded, Error> {
    let path = name.as_ref();
    let loaded = FileType::of(path).and_then(|file_type| match file_type {
        FileType::Script => amber::parse(&files::decode_text(bytes), path).map(Loaded::Script),
        FileType::Archive => {
            Err(Cause::bad("an archive holds many pipelines, and this takes one shader"))
        }
        FileType::VkRunner => vkrunner::parse(&files::decode_text(bytes), path).map(Loaded::Script),
        FileType::Binary => binary(bytes).map(Loaded::Module),
        FileType::Text(language) => {
            source(&files::decode_text(bytes), language, path).map(Loaded::Module)
        }
    });
    loaded.map_err(|cause| Error::new(path, cause))
}

fn binary(bytes: &[u8]) -> Result<Vec<u32>, Cause> {
    checked(words_from_bytes(bytes).map_err(Cause::bad)?)
}

/// The same words, if they are a valid shader.
pub fn checked(words: Vec<u32>) -> Result<Vec<u32>, Cause> {
    // Our reader goes first: it gives word offsets, and is quick to refuse what is huge.
    let module = Module::from_words(&words).map_err(Cause::bad)?;
    if module.has_capability(spirv::Capability::Kernel) {
        return Err(Cause::unsupported("OpenCL kernels"));
    }
    tools::validate(&words)?;
    Ok(words)
}

fn source(text: &str, language: Language, path: &Path) -> Result<Vec<u32>, Cause> {
    if text.trim().is_empty() {
        return Err(Cause::bad("the file is empty"));
    }
    let folders = [path.parent().unwrap_or(Path::new(""))];
    let version = stated_version(text).filter(|_| language == Language::Assembly);
    let words = Source { text, language, folders: &folders }.build(version)?;
    Module::from_words(&words).map_err(Cause::bad)?;
    Ok(words)
}

/// The version in the comment that a disassembly starts with.
fn stated_version(assembly: &str) -> Option<Version> {
    let mut comments = assembly.lines().map_while(|line| line.trim().strip_prefix(';'));
    let minor = comments.find_map(|comment| comment.trim().strip_prefix("Version: 1."))?;
    minor.parse().ok().filter(|&minor| minor <= 6).map(|minor| Version(1, minor))
}
