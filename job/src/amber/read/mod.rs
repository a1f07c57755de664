//! Reads a script in two stages: the text into a [`Script`], which runs no tool and allocates no
//! buffer, and that into a job.

mod bind;
mod buffer;
mod command;
mod contents;
mod expectation;
mod finish;
mod fixed_function;
mod lexer;
mod limits;
mod pipeline;
mod sampler;
mod shader;
mod table;
mod types;

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use super::Error;
use super::structs::Struct;
use crate::files::MAX_FILE_BYTES;
use crate::{Job, Sampler};
use buffer::BufferDraft;
use command::Step;
use finish::Script;
use lexer::{Lexer, Token, unexpected};
use pipeline::PipelineDraft;
use shader::ShaderDraft;
use table::Table;

/// Gives the bytes of a file that the script names.
type ReadFile<'a> = &'a dyn Fn(&str) -> io::Result<Vec<u8>>;

struct Reader<'a> {
    lexer: Lexer<'a>,
    read_file: ReadFile<'a>,
    file_bytes: usize,
    virtual_files: BTreeMap<String, (&'a str, u32)>,
    structs: Table<'a, Rc<Struct>>,
    shaders: Table<'a, ShaderDraft>,
    buffers: Table<'a, BufferDraft>,
    samplers: Table<'a, Sampler>,
    pipelines: Table<'a, PipelineDraft>,
    /// Each with its line.
    steps: Vec<(u32, Step)>,
    /// Holds the features and extensions, until the rest is known.
    job: Job,
}

pub fn read<'a>(text: &'a str, read_file: ReadFile<'a>) -> Result<Script<'a>, Error> {
    if text.len() > MAX_FILE_BYTES {
        return Err(Error::unsupported(format!("a script of over {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let text = text.trim_start_matches('\u{feff}');
    check_header(text)?;
    let mut reader = Reader {
        lexer: Lexer::new(text),
        read_file,
        file_bytes: 0,
        virtual_files: BTreeMap::new(),
        structs: Table::new("struct"),
        shaders: Table::new("shader"),
        buffers: Table::new("buffer"),
        samplers: Table::new("sampler"),
        pipelines: Table::new("pipeline"),
        steps: Vec::new(),
        job: Job::default(),
    };
    reader.statements().map_err(|error| error.at(reader.lexer.line))?;
    reader.finish()
}

fn check_header(text: &str) -> Result<(), Error> {
    if text.trim_start().starts_with("#!amber") {
        return Ok(());
    }
    let is_section = |line: &str| line.starts_with('[') && line.trim_end().ends_with(']');
    Err(match text.lines().position(is_section) {
        Some(index) => Error::unsupported("VkScript syntax").at(index as u32 + 1),
        None => Error::bad("an AmberScript file starts with #!amber").at(1),
    })
}

impl Reader<'_> {
    fn statements(&mut self) -> Result<(), Error> {
        loop {
            match self.lexer.take_past_line_ends() {
                Token::EndOfFile => return Ok(()),
                Token::Word(word) => self.statement(word)?,
                token => return Err(unexpected("a command", token)),
            }
            self.lexer.end_line()?;
        }
    }

    fn statement(&mut self, word: &str) -> Result<(), Error> {
        let mut add_to = |list: &mut Vec<String>| {
            list.push(self.lexer.word("a name")?.to_owned());
            Ok(())
        };
        match word {
            "DEVICE_FEATURE" => add_to(&mut self.job.features),
            "DEVICE_EXTENSION" => add_to(&mut self.job.device_extensions),
            "INSTANCE_EXTENSION" => add_to(&mut self.job.instance_extensions),
            // Each property answers to a capability, which the device is asked for anyway.
            "DEVICE_PROPERTY" => self.lexer.word("a property").map(drop),
            "SET" => {
                self.lexer.require("ENGINE_DATA")?;
                self.lexer.require("fence_timeout_ms")?;
                self.lexer.int::<u32>().map(drop)
            }
            "VIRTUAL_FILE" => self.virtual_file(),
            "SHADER" => self.shader(),
            "STRUCT" => self.struct_type(),
            "BUFFER" => self.buffer(),
            "IMAGE" => self.image(),
            "SAMPLER" => self.sampler(),
            "PIPELINE" => self.pipeline(),
            "DERIVE_PIPELINE" => self.derived_pipeline(),
            "REPEAT" => self.repeat(),
            "ACCELERATION_STRUCTURE" => Err(Error::unsupported("ray tracing")),
            _ => self.command(word),
        }
    }

    /// The bytes of the file that the next token names.
    fn file(&mut self) -> Result<Vec<u8>, Error> {
        let name = self.lexer.text("a file name")?;
        let bytes =
            (self.read_file)(&name).map_err(|cause| Error::bad(format!("{name}: {cause}")))?;
        self.file_bytes = limits::FILE_BYTES.check(self.file_bytes + bytes.len())?;
        Ok(bytes)
    }
}
