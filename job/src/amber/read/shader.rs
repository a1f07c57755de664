//! `SHADER` and `VIRTUAL_FILE`, and building the shaders.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::{fs, io};

use spvfuzz_ir::{Version, words_from_bytes};

use super::lexer::{Token, unexpected};
use super::{Reader, limits};
use crate::amber::Error;
use crate::amber::keywords::Keyword;
use crate::tools::{self, Language, Source};
use crate::{Shader, Stage};
use crate::{files, stages};

pub struct ShaderDraft {
    pub name: String,
    pub line: u32,
    /// `None` for `multi`.
    pub stage: Option<Stage>,
    pub code: Code,
}

pub enum Code {
    Generated(Vec<u32>),
    Binary(Vec<u32>),
    /// `first_line` is where the text starts in the script, if it is there.
    Text {
        text: String,
        first_line: Option<u32>,
        language: Language,
        version: Option<Version>,
    },
}

/// A shader type. The inner `None` is `multi`.
pub fn shader_type(word: &str) -> Result<Option<Stage>, Error> {
    match word {
        "multi" => Ok(None),
        _ => Stage::from_word(word)
            .map(Some)
            .ok_or_else(|| unexpected("a shader type", Token::Word(word))),
    }
}

fn target_version(name: &str) -> Result<Version, Error> {
    let minor = match name.as_bytes() {
        &[b's', b'p', b'v', b'1', b'.', minor @ b'0'..=b'6'] => minor - b'0',
        b"vulkan1.0" => 0,
        b"vulkan1.1" => 3,
        b"vulkan1.1spv1.4" => 4,
        b"vulkan1.2" => 5,
        b"vulkan1.3" | b"vulkan1.4" => 6,
        _ => {
            return Err(Error::unsupported(format!(
                "the target environment {}",
                Token::Word(name)
            )));
        }
    };
    Ok(Version(1, minor))
}

fn hex_words(text: &str) -> Result<Vec<u32>, Error> {
    let byte = |word: &str| {
        let digits = word.strip_prefix("0x").unwrap_or(word);
        u8::from_str_radix(digits, 16).map_err(|_| unexpected("a hex byte", Token::Word(word)))
    };
    words_from_bytes(&text.split_whitespace().map(byte).collect::<Result<Vec<_>, _>>()?)
        .map_err(Error::bad)
}

/// Spells a virtual path as Amber does, so that two spellings name one file.
fn virtual_path(path: &str) -> String {
    path.replace('\\', "/").trim_start_matches("./").to_owned()
}

impl Reader<'_> {
    pub(super) fn virtual_file(&mut self) -> Result<(), Error> {
        let path = virtual_path(&self.lexer.text("a path")?);
        if self.virtual_files.contains_key(&path) {
            return Err(Error::bad(format!("there is already a virtual file named {path}")));
        }
        limits::NAMES.check(self.virtual_files.len() + 1)?;
        self.virtual_files.insert(path, self.lexer.text_until_end()?);
        Ok(())
    }

    pub(super) fn shader(&mut self) -> Result<(), Error> {
        let line = self.lexer.line;
        let stage = shader_type(self.lexer.word("a shader type")?)?;
        let name = self.lexer.word("a name for the shader")?;
        let format = self.lexer.word("a shader format")?;
        let code = match format {
            "PASSTHROUGH" if stage == Some(Stage::Vertex) => Code::Generated(stages::passthrough()),
            "PASSTHROUGH" => return Err(Error::bad("only a vertex shader can be PASSTHROUGH")),
            _ => self.code(format, stage).map_err(|error| error.at(line))?,
        };
        self.shaders.declare(name, ShaderDraft { name: name.to_owned(), line, stage, code })
    }

    fn code(&mut self, format: &str, stage: Option<Stage>) -> Result<Code, Error> {
        let language = match (format, stage) {
            ("GLSL", Some(stage)) => Some(Language::Glsl(stage)),
            ("HLSL", Some(stage)) => Some(Language::Hlsl(stage)),
            ("GLSL" | "HLSL", None) => return Err(Error::bad("a multi shader must be SPIR-V")),
            ("SPIRV-ASM", _) => Some(Language::Assembly),
            ("SPIRV-HEX" | "SPIRV-BIN", _) => None,
            ("OPENCL-C", _) => return Err(Error::unsupported("OpenCL C")),
            _ => return Err(unexpected("a shader format", Token::Word(format))),
        };
        let target = self.lexer.accept("TARGET_ENV").then(|| self.lexer.text("an environment"));
        let version = target.map(|name| target_version(&name?)).transpose()?;
        if format == "SPIRV-BIN" {
            self.lexer.require("FILE")?;
            return words_from_bytes(&self.file()?).map(Code::Binary).map_err(Error::bad);
        }
        let (text, first_line) = self.shader_text()?;
        match language {
            Some(language) => Ok(Code::Text { text, first_line, language, version }),
            None => hex_words(&text).map(Code::Binary),
        }
    }

    fn shader_text(&mut self) -> Result<(String, Option<u32>), Error> {
        if self.lexer.accept("FILE") {
            return Ok((files::decode_text(&self.file()?), None));
        }
        let (text, first_line) = if self.lexer.accept("VIRTUAL_FILE") {
            let path = virtual_path(&self.lexer.text("a path")?);
            let unknown = || Error::bad(format!("there is no virtual file named {path}"));
            let (text, first_line) = *self.virtual_files.get(&path).ok_or_else(unknown)?;
            self.file_bytes = limits::FILE_BYTES.check(self.file_bytes + text.len())?;
            (text, first_line)
        } else {
            self.lexer.text_until_end()?
        };
        Ok((text.to_owned(), Some(first_line)))
    }
}

/// Puts the virtual files where `#include` can find them.
pub fn unpack(files: &BTreeMap<String, (&str, u32)>) -> io::Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    let stays_inside =
        |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    for (name, (text, _)) in files.iter().filter(|(name, _)| stays_inside(name)) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        fs::write(path, text)?;
    }
    Ok(folder)
}

impl ShaderDraft {
    pub fn build(&self, passes: &[String], folders: &[&Path]) -> Result<Shader, Error> {
        let words = self.words(passes, folders).map_err(|error| {
            let first_line =
                if let Code::Text { first_line, .. } = self.code { first_line } else { None };
            let (line, message) = match (first_line, error.line) {
                (Some(first), Some(own)) => {
                    (first.saturating_add(own.saturating_sub(1)), error.message)
                }
                _ => (self.line, error.to_string()),
            };
            Error {
                kind: error.kind,
                line: Some(line),
                message: format!("shader {}: {message}", self.name),
            }
        })?;
        let generated = matches!(self.code, Code::Generated(_));
        Ok(Shader { name: self.name.clone(), words: words.into(), generated })
    }

    fn words(&self, passes: &[String], folders: &[&Path]) -> Result<Vec<u32>, Error> {
        let words = match &self.code {
            Code::Generated(words) => words.clone(),
            Code::Binary(words) => tools::validate(words).map(|()| words.clone())?,
            &Code::Text { ref text, language, version, .. } => {
                Source { text, language, folders }.build(version)?
            }
        };
        if passes.is_empty() {
            return Ok(words);
        }
        let words =
            tools::optimize(&words, &passes.iter().map(String::as_str).collect::<Vec<_>>())?;
        tools::validate(&words)?;
        Ok(words)
    }
}
