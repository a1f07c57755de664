//! Turns shader text into a module.

use std::ffi::OsString;
use std::path::Path;

use spvfuzz_ir::{MAX_ID_BOUND, Version};

use super::includes::Includes;
use super::validate::vulkan_environment;
use super::{Error, ErrorKind, Program, validate};
use crate::Stage;

/// Those at which Vulkan's rules change: it takes 1.1 and 1.2 only where it takes 1.3.
const VERSIONS: [Version; 5] =
    [Version(1, 0), Version(1, 3), Version(1, 4), Version(1, 5), Version(1, 6)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Assembly,
    Glsl(Stage),
    Hlsl(Stage),
}

#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub text: &'a str,
    pub language: Language,
    /// Where `#include` looks.
    pub folders: &'a [&'a Path],
}

/// Assembles for a version, with no validation, or else for the lowest that gives a valid module.
/// Numeric ids keep their numbers.
pub fn assemble(text: &str, version: Option<Version>) -> Result<Vec<u32>, Error> {
    Source { text, language: Language::Assembly, folders: &[] }.translate_for(version)
}

/// Compiles for a version, with no validation, or else for the lowest that gives a valid module.
pub fn compile_glsl(text: &str, stage: Stage, version: Option<Version>) -> Result<Vec<u32>, Error> {
    Source { text, language: Language::Glsl(stage), folders: &[] }.translate_for(version)
}

impl Source<'_> {
    /// A valid module of the given version, or else of the lowest at which there is one.
    pub fn build(&self, version: Option<Version>) -> Result<Vec<u32>, Error> {
        if let Some(version) = version {
            let words = self.translate(version)?;
            return validate(&words).map(|()| words);
        }
        let [lowest, higher @ ..] = VERSIONS;
        let mut outcome = self.build(Some(lowest));
        for version in higher {
            let Err(error @ Error { kind: ErrorKind::Invalid, .. }) = &outcome else { break };
            let next = self.build(Some(version));
            // Of several errors, the first that a higher version would not cure says the most.
            if next.is_ok() || asks_for_higher_version(error) {
                outcome = next;
            }
        }
        outcome
    }

    fn translate_for(&self, version: Option<Version>) -> Result<Vec<u32>, Error> {
        version.map_or_else(|| self.build(None), |version| self.translate(version))
    }

    fn translate(&self, version: Version) -> Result<Vec<u32>, Error> {
        let text = self.text.trim_start_matches('\u{feff}').as_bytes();
        let (Language::Glsl(stage) | Language::Hlsl(stage)) = self.language else {
            return run_assembler(text, version);
        };
        let stage = stage.extension();
        let vulkan = vulkan_environment(version).trim_end_matches("spv1.4");
        let spirv = format!("spirv{version}");
        let flags = ["-V", "-S", stage, "--target-env", vulkan, "--target-env", &spirv];
        let mut flags: Vec<OsString> = flags.map(OsString::from).into();
        if matches!(self.language, Language::Hlsl(_)) {
            flags.extend(["-D", "-e", "main", "--auto-map-locations"].map(OsString::from));
        }
        for folder in self.folders {
            let mut include = OsString::from("-I");
            include.push(Path::new(".").join(folder));
            flags.push(include);
        }
        let includes = Includes::of(self.text, self.folders);
        includes.check(false)?;
        Program::Glslang.convert_to_words(text, flags).or_else(|error| {
            if error.message.contains("maximum nesting depth") {
                includes.check(true)?;
            }
            Err(error)
        })
    }
}

fn run_assembler(text: &[u8], version: Version) -> Result<Vec<u32>, Error> {
    let flags = ["--target-env", &format!("spv{version}"), "--preserve-numeric-ids"];
    let words = Program::Assembler.convert_to_words(text, flags)?;
    if words.get(3).is_some_and(|&bound| bound > MAX_ID_BOUND) {
        return Program::Assembler.convert_to_words(text, &flags[..2]);
    }
    Ok(words)
}

fn asks_for_higher_version(error: &Error) -> bool {
    let signs = ["SPIR-V 1.", "SPIR-V version", "requires one of these extensions", ": Invalid "];
    signs.iter().any(|sign| error.message.contains(sign))
}
