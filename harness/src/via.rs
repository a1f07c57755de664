//! A SPIR-V to SPIR-V compiler under test, in front of another target.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use spvfuzz_ir::{Module, bytes_from_words, words_from_bytes};
use spvfuzz_job::{DeviceInfo, Job, tools};
use spvfuzz_process::{Ended, Limits};

use crate::failure::{Failure, Phase};
use crate::refinement;
use crate::target::{Mode, Output, Target, Test, Usage};

/// The exit status of a Rust program that panicked.
const PANIC_STATUS: i32 = 101;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Via {
    /// As given. It is split into arguments like a shell's words, but no shell runs it.
    pub command: String,
    /// Where it runs, as it may name files by relative paths.
    pub directory: String,
}

impl Via {
    pub fn new(command: &str, directory: &Path) -> Result<Self> {
        ensure!(shlex::split(command).is_some(), "--via has a quote that is not closed");
        ensure!(
            command.contains("{in}") && command.contains("{out}"),
            "--via needs both {{in}} and {{out}}"
        );
        let directory = directory.canonicalize().context("cannot tell where to run --via")?;
        Ok(Self { command: command.to_owned(), directory: directory.display().to_string() })
    }

    fn command(&self, input: &Path, output: &Path) -> Option<Command> {
        let fill = |word: &String| {
            let mut filled = OsString::new();
            for (index, piece) in word.split("{in}").enumerate() {
                filled.extend((index > 0).then_some(input.as_os_str()));
                for (index, text) in piece.split("{out}").enumerate() {
                    filled.extend((index > 0).then_some(output.as_os_str()));
                    filled.push(text);
                }
            }
            filled
        };
        let words = shlex::split(&self.command)?;
        let (program, arguments) = words.split_first()?;
        let directory =
            Some(Path::new(&self.directory)).filter(|path| path.is_dir()).unwrap_or(Path::new("."));
        let program = if program.contains('/') { directory.join(program) } else { program.into() };
        let mut command = Command::new(program);
        command.args(arguments.iter().map(fill)).current_dir(directory);
        Some(command)
    }
}

/// A target behind a compiler.
pub(crate) struct Behind {
    pub via: Via,
    pub env: std::collections::BTreeMap<String, String>,
    /// The least that the compiler gets, since a short limit is meant for a shader's endless loop.
    pub timeout: Duration,
    pub inner: Box<dyn Target>,
}

impl Behind {
    /// The valid module that the compiler makes of `words`.
    fn compile(&self, words: &[u32], test: &Test<'_>) -> Result<Vec<u32>, Failure> {
        let cannot = |what: &str| {
            let what = format!("cannot {what} for --via");
            move |error: std::io::Error| Failure::Internal(format!("{what}: {error}"))
        };
        let folder = tempfile::tempdir().map_err(cannot("make a temporary folder"))?;
        let (input, output) = (folder.path().join("in.spv"), folder.path().join("out.spv"));
        fs::write(&input, bytes_from_words(words)).map_err(cannot("write the input"))?;
        let empty = || Failure::Internal("--via is empty".to_owned());
        let mut command = self.via.command(&input, &output).ok_or_else(empty)?;
        command.envs(&self.env);
        let cannot_run = cannot(&format!("run {}", command.get_program().display()));
        let time = test.timeout.max(self.timeout);
        let limits = Limits { time, resident_bytes: None, stop: test.stop.clone() };
        let ended = spvfuzz_process::run(command, &limits, |line| tracing::info!("--via: {line}"));
        let Ended { status, log, .. } = ended
            .map_err(cannot_run)?
            .map_err(|breach| Failure::of_breach(breach, Phase::Compile))?;
        let log = log.trim().replace(&format!("{}/", folder.path().display()), "");
        failure(status, log).map_or_else(|| read_output(&output), Err)
    }
}

impl Target for Behind {
    fn info(&self) -> &DeviceInfo {
        self.inner.info()
    }

    fn test(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
        let job = self.translate(test)?;
        // `Mode::Run` of one shader is for jobs that the reference has given up on.
        if test.mode == Mode::Bound || (test.mode == Mode::Run && test.shader.is_none()) {
            let bounds = refinement::bounds(&job, self.info());
            refuse(
                refinement::meaning_fault(test.job, &bounds, self.info())
                    .map(Failure::UndefinedOutput),
            )?;
            if test.mode == Mode::Bound && self.inner.gives_bounds() {
                let unjudged = |why| Failure::Unsupported(format!("after --via, {why}"));
                return bounds.map(Output::Bounds).map_err(unjudged);
            }
        }
        self.inner.test(&Test { job: &job, ..test.clone() }).map_err(|failure| match failure {
            // The job that was given kept to the rules, or it would not have come this far.
            Failure::InvalidJob(why) => Failure::Unsupported(format!("after --via, {why}")),
            other => other,
        })
    }

    fn is_hardware(&self) -> bool {
        self.inner.is_hardware()
    }

    fn restart(&mut self) {
        self.inner.restart();
    }

    fn take_usage(&mut self) -> Usage {
        self.inner.take_usage()
    }

    fn inner(&mut self) -> Option<&mut dyn Target> {
        Some(&mut *self.inner)
    }

    fn translate(&self, test: &Test<'_>) -> Result<Job, Failure> {
        let blame = |failure| match failure {
            Failure::Interrupted | Failure::Internal(_) => failure,
            own => Failure::Via(Box::new(own)),
        };
        let mut job = test.job.clone();
        for (index, shader) in job.shaders.iter_mut().enumerate() {
            if test.shader.map_or(!shader.generated, |under_test| under_test == index) {
                shader.words = self.compile(&shader.words, test).map_err(blame)?.into();
            }
        }
        refuse(refinement::interface_fault(test.job, &job).map(Failure::InvalidOutput))
            .map(|()| job)
    }
}

fn refuse(fault: Option<Failure>) -> Result<(), Failure> {
    fault.map_or(Ok(()), |fault| Err(Failure::Via(Box::new(fault))))
}

fn failure(status: ExitStatus, log: String) -> Option<Failure> {
    // A shell script reports its child's signal as 128 plus the number.
    let signal = status
        .signal()
        .or(status.code().filter(|code| (129..160).contains(code)).map(|code| code - 128));
    let cause = match (signal, status.code()) {
        (Some(signal), _) => signal_hook::low_level::signal_name(signal)
            .map_or(format!("signal {signal}"), str::to_owned),
        (_, Some(PANIC_STATUS)) => "panic".to_owned(),
        _ if status.success() => return None,
        _ => {
            let complaint = log.lines().find(|line| line.to_lowercase().contains("error"));
            let said = complaint.or(log.lines().last());
            return Some(Failure::CompileError(said.map_or(status.to_string(), str::to_owned)));
        }
    };
    Some(Failure::Crash { phase: Phase::Compile, cause, log, frames: Vec::new() })
}

fn read_output(path: &Path) -> Result<Vec<u32>, Failure> {
    let invalid = |cause: &dyn ToString| Failure::InvalidOutput(cause.to_string());
    if !path.exists() {
        return Err(invalid(&"it wrote no file"));
    }
    let bytes = spvfuzz_job::files::read(path).map_err(|error| invalid(&error))?;
    let words = words_from_bytes(&bytes).map_err(|error| invalid(&error))?;
    Module::from_words(&words).map_err(|error| invalid(&error))?;
    match tools::validate(&words) {
        Ok(()) => Ok(words),
        Err(error) if error.kind == tools::ErrorKind::Invalid => Err(invalid(&error.message)),
        Err(error) => Err(Failure::Internal(error.to_string())),
    }
}
