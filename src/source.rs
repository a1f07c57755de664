//! Where the jobs of a corpus come from.

use std::path::{Path, PathBuf};

use anyhow::Context;
use spvfuzz_generator::Features;
use spvfuzz_job::DeviceInfo;
use spvfuzz_job::Job;
use spvfuzz_job::amber;
use spvfuzz_job::corpus::{self, Loaded};

use crate::{builtin, inputs};

#[derive(Clone, Debug)]
pub enum Source {
    Builtin(&'static str),
    File(PathBuf),
    /// The generated program of this number, from 1 on.
    Program(u64, Features),
    /// A path that was found wanting before it was opened.
    Unreadable(corpus::Error),
}

/// What the paths that a user gave hold.
pub struct Corpus {
    pub sources: Vec<Source>,
    /// Files that look like shaders, in forms that are not read.
    pub passed_over: Vec<PathBuf>,
}

impl Corpus {
    /// The files under `paths`, or the built-in corpus if there are none.
    pub fn discover(paths: &[PathBuf]) -> anyhow::Result<Self> {
        if paths.is_empty() {
            let sources = builtin::scripts().map(Source::Builtin).collect();
            return Ok(Self { sources, passed_over: Vec::new() });
        }
        for path in paths {
            path.metadata().with_context(|| path.display().to_string())?;
        }
        let corpus::Found { entries, passed_over } = corpus::discover(paths);
        let source = |entry: corpus::Entry| entry.map_or_else(Source::Unreadable, Source::File);
        Ok(Self { sources: entries.into_iter().map(source).collect(), passed_over })
    }
}

impl Source {
    /// Of the file's own bytes, without the files that it names.
    pub fn hash(&self) -> String {
        let bytes = match self {
            Self::Builtin(name) => builtin::read(name),
            _ => spvfuzz_job::files::read(&self.path()),
        };
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bytes.unwrap_or_default()))
    }

    pub fn path(&self) -> PathBuf {
        match self {
            Self::Builtin(name) => Path::new("builtin").join(name),
            Self::Program(number, _) => format!("generated/program-{number}").into(),
            Self::File(path) | Self::Unreadable(corpus::Error { path, .. }) => path.clone(),
        }
    }

    pub fn label(&self) -> String {
        self.path().display().to_string()
    }

    /// A script's job, or one made from `seed` for a bare shader or a program.
    pub fn load(&self, device: &DeviceInfo, seed: u64) -> Result<Job, corpus::Error> {
        let blame = |amber::Error { kind, line, message }| corpus::Error {
            path: self.path(),
            kind,
            line,
            message,
        };
        match self {
            Self::Unreadable(error) => Err(error.clone()),
            Self::Program(number, features) => {
                let seed = xxhash_rust::xxh3::xxh3_64_with_seed(&number.to_le_bytes(), seed);
                Ok(spvfuzz_generator::generate(seed, features))
            }
            Self::Builtin(name) => {
                let text = builtin::read(name).unwrap_or_default();
                amber::parse_with(&String::from_utf8_lossy(&text), &builtin::read).map_err(blame)
            }
            Self::File(path) => match corpus::load(path)? {
                Loaded::Script(job) => Ok(job),
                Loaded::Module(words) => {
                    inputs::job_for(words, "shader", device, seed).map_err(blame)
                }
            },
        }
    }
}
