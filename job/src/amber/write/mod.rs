//! Writes a job as a script that needs no other file.

mod buffer;
mod command;
mod fixed_function;
mod names;
mod pipeline;
mod requirements;
mod values;

use std::collections::BTreeSet;

use crate::Job;
use crate::tools;
use names::Names;
pub use requirements::lines as requirements;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    #[error("AmberScript cannot express {0}")]
    Inexpressible(String),
    #[error(transparent)]
    Tool(#[from] tools::Error),
}

fn inexpressible<T>(what: impl Into<String>) -> Result<T, WriteError> {
    Err(WriteError::Inexpressible(what.into()))
}

struct Writer<'a> {
    job: &'a Job,
    names: Names,
    lines: Vec<String>,
    /// Commands that finish filling the buffers, and so come before the job's own.
    preamble: Vec<String>,
    extensions: BTreeSet<&'static str>,
}

impl<'a> Writer<'a> {
    /// Writes all that comes after the shaders.
    fn body(job: &'a Job) -> Result<Self, WriteError> {
        let (lines, preamble, extensions) = Default::default();
        let mut writer = Self { job, names: Names::new(job), lines, preamble, extensions };
        writer.extend(job.asks_for("robustImageAccess"), "robust images");
        (0..job.buffers.len()).try_for_each(|index| writer.buffer(index))?;
        (0..job.samplers.len()).for_each(|index| writer.sampler(index));
        (0..job.pipelines.len()).try_for_each(|index| writer.pipeline(index))?;
        writer.lines.push(String::new());
        writer.lines.append(&mut writer.preamble);
        writer.commands()?;
        Ok(writer)
    }

    fn extend(&mut self, is_needed: bool, extension: &'static str) {
        if is_needed {
            self.extensions.insert(extension);
        }
    }
}

/// A script that runs the job on its first input set.
pub fn write(job: &Job) -> Result<String, WriteError> {
    let body = Writer::body(job)?;
    let mut lines = vec!["#!amber".to_owned()];
    if !body.extensions.is_empty() {
        let list = Vec::from_iter(body.extensions.iter().copied()).join(", ");
        lines.push(format!("# Run this with `spvfuzz-diff exec`. Amber itself has no {list}."));
    }
    lines.extend(requirements::lines(job));
    for (&(shader, stage), name) in &body.names.shaders {
        lines.extend([String::new(), pipeline::shader(&job.shaders[shader], stage, name)?]);
    }
    lines.push(String::new());
    lines.extend(body.lines);
    Ok(lines.join("\n") + "\n")
}

/// The extensions of ours that the job's script uses. Amber itself can run it if there are none.
pub fn extensions_needed(job: &Job) -> Result<Vec<&'static str>, WriteError> {
    Ok(Writer::body(job)?.extensions.into_iter().collect())
}
