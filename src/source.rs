//! Where the jobs of a corpus come from.

use std::path::{Path, PathBuf};

use spvfuzz_job::DeviceInfo;
use spvfuzz_job::Job;
use spvfuzz_job::amber;
use spvfuzz_job::corpus::{self, Loaded};

use crate::{builtin, inputs};

#[derive(Clone, Debug)]
pub enum Source {
    Builtin(&'static str),
    File(PathBuf),
    /// A path that was found wanting before it was opened.
    Unreadable(corpus::Error),
}

impl Source {
    /// The files under `paths`, or the built-in corpus if there are none.
    pub fn discover(paths: &[PathBuf]) -> Vec<Self> {
        if paths.is_empty() {
            return builtin::scripts().map(Self::Builtin).collect();
        }
        corpus::discover(paths)
            .into_iter()
            .map(|entry| entry.map_or_else(Self::Unreadable, Self::File))
            .collect()
    }

    pub fn path(&self) -> PathBuf {
        match self {
            Self::Builtin(name) => Path::new("builtin").join(name),
            Self::File(path) | Self::Unreadable(corpus::Error { path, .. }) => path.clone(),
        }
    }

    pub fn label(&self) -> String {
        self.path().display().to_string()
    }

    /// A script's job, or one made up for a bare shader from `seed`.
    pub fn load(&self, device: &DeviceInfo, seed: u64) -> Result<Job, corpus::Error> {
        let blame = |amber::Error { kind, line, message }| corpus::Error {
            path: self.path(),
            kind,
            line,
            message,
        };
        match self {
            Self::Unreadable(error) => Err(error.clone()),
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
